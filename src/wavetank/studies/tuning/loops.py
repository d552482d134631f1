"""Fits short loops into a wave's fetch window, by aligning them and by setting the prefetch mode.

The window has `fetch_lines` lines, of which some are fetched ahead of the PC. A loop is never fetched again
if it lies within the others: two lines by default, and three when s_inst_prefetch asks for just one ahead.
"""

import struct
from collections import defaultdict
from collections.abc import Sequence

from wavetank import chips
from wavetank.binary import CodeObject
from wavetank.code.fetch_window import LEAST_AHEAD, most_bytes
from wavetank.code.flow import Flow, Loop
from wavetank.code.listing import Line
from wavetank.isa import Scalar
from wavetank.isa.effects import Operation
from wavetank.isa.opcodes import opcodes
from wavetank.studies.tuning import Declined, objects
from wavetank.studies.tuning.values import adds_dwords

_DWORD = 4
_SOPP = 0xBF80_0000
_MOST_NOPS = 6  # Longer padding is jumped over.
_END_PADDING = 64  # Dwords. The manuals ask for them, since the prefetcher reads past the last instruction.
_BAD_BRANCH = 0x3F  # Dwords. A target with the Offset3fBug misses such a branch.


def candidates(flow: Flow, chip: chips.Chip) -> list[Loop]:
    """The loops that could lie within the window, less those inside another such."""
    short = [loop for loop in flow.loops if len(loop.span) <= most_bytes(chip)]
    return [loop for loop in short if not any(loop.body < other.body for other in short)]


def fit(flow: Flow, chip: chips.Chip, chosen: Sequence[Loop]) -> CodeObject:
    """The code object with these loops fitted. Other loops that fitted before still do."""
    placement = _Placement(flow, chip)
    for loop in candidates(flow, chip):
        lines = max(chip.fetch_lines - chip.fetch_ahead, -(-len(loop.span) // chip.icache_line))
        if loop in chosen or _lines(loop.span.start, len(loop.span), chip) <= lines:
            placement.windows[min(loop.body)] = loop, lines
        if loop in chosen and needs_prefetch(loop, chip):
            placement.set_prefetch(loop)
    base = objects.free_address(flow.code)
    body, origins = placement.emit(base)
    return objects.moved(flow, body, origins, filler=placement.word("s_code_end"), padding=_END_PADDING)


def needs_prefetch(loop: Loop, chip: chips.Chip) -> bool:
    return len(loop.span) > (chip.fetch_lines - chip.fetch_ahead) * chip.icache_line


def _lines(start: int, size: int, chip: chips.Chip) -> int:
    return (start % chip.icache_line + size - 1) // chip.icache_line + 1


def _add_literal_to(lines: list[Line], low: int) -> bool:
    """Whether they add a 64-bit literal to the pair of SGPRs from `low`, the second with the carry."""
    shapes = [
        (
            Scalar.SCC in line.instruction.implicit_reads,
            [each.number for each in line.instruction.operands if not each.literal],
        )
        for line in lines
    ]
    return all(map(adds_dwords, lines)) and shapes == [(False, [low] * 2), (True, [low + 1] * 2)]


def _extends_sign(line: Line, high: int) -> bool:
    """RDNA 4 gives the PC's 48 bits with zeros above them, so the compiler makes an address of it first."""
    is_unary = line.effects.operation is Operation.SHIFT and len(line.instruction.reads) == 1
    return is_unary and line.sources == line.results == 1 << high


class _Placement:
    """Before each instruction come its lead, which only a wave that falls through runs, then any padding,
    and then its landing, where branches to it arrive."""

    def __init__(self, flow: Flow, chip: chips.Chip) -> None:
        self.flow, self.chip = flow, chip
        # By a loop's first instruction: the loop, and the lines that it may span.
        self.windows: dict[int, tuple[Loop, int]] = {}
        self._leads: dict[int, bytes] = defaultdict(bytes)
        self._landings: dict[int, bytes] = defaultdict(bytes)
        self._table = opcodes(flow.target)["SOPP"]
        self._opcodes = {each.mnemonic: number for number, each in self._table.items()}

    def word(self, name: str, operand: int = 0) -> bytes:
        return struct.pack("<I", _SOPP | self._opcodes[name] << 16 | operand)

    def set_prefetch(self, loop: Loop) -> None:
        """Ask for the shorter distance on every way in, and for the usual one on every way out."""
        flow = self.flow
        name = next(
            each.mnemonic
            for each in self._table.values()
            if each.form.effects.operation is Operation.PREFETCH
        )
        short, usual = self.word(name, LEAST_AHEAD), self.word(name, self.chip.fetch_ahead)
        for outside in set(flow.predecessors[loop.header]) - loop.body:
            if flow.branch_target(outside) == loop.header:
                self._landings[outside] += short
            else:
                self._leads[loop.header] += short
        headers = {other.header for other in flow.loops if not loop.body < other.body}
        exits = {(index, to) for index in loop.body for to in flow.successors[index] if to not in loop.body}
        for index, outside in sorted(exits):
            if flow.branch_target(index) != outside:
                self._leads[outside] = usual + self._leads[outside]
            elif outside not in headers and not self._landings[outside].startswith(usual):
                self._landings[outside] = usual + self._landings[outside]

    def emit(self, base: int) -> tuple[bytes, list[tuple[int, int]]]:
        """The code for that address, and the old address of the instruction that each offset belongs to."""
        flow = self.flow
        while True:
            body, labels, places = self._place()
            distances = {
                index: (labels[target] - places[index]) // _DWORD - 1
                for index in range(len(flow))
                if (target := flow.branch_target(index)) is not None
            }
            bad = [index for index, distance in distances.items() if distance == _BAD_BRANCH]
            if not bad or not flow.target.has("offset_3f_bug"):
                break
            self._leads[bad[0] + 1] += self.word("s_nop")
        for index, distance in distances.items():
            if not -0x8000 <= distance < 0x8000:
                raise Declined(f"the branch at {flow.addresses[index]:#x} would no longer reach its target")
            struct.pack_into("<h", body, places[index], distance)
        for index, line in enumerate(flow.lines):
            if line.effects.operation is Operation.GET_PC:
                self._retarget(body, places, index, base + places[index] - flow.addresses[index])
        return bytes(body), list(zip(labels, flow.addresses, strict=True))

    def _place(self) -> tuple[bytearray, list[int], list[int]]:
        flow, body = self.flow, bytearray()
        labels, places = [], []
        for index, address in enumerate(flow.addresses):
            body += flow.image[flow.end(index - 1) : address] if index else b""  # What no wave reaches.
            body += self._leads[index]
            if index in self.windows:
                body += self._padding(len(body), *self.windows[index])
            labels.append(len(body))
            body += self._landings[index]
            places.append(len(body))
            body += flow.image[address : flow.end(index)]
        return body, labels, places

    def _padding(self, offset: int, loop: Loop, lines: int) -> bytes:
        inside = range(min(loop.body), max(loop.body) + 1)
        added = sum(len(self._leads[i]) for i in inside[1:]) + sum(len(self._landings[i]) for i in inside)
        if _lines(offset, len(loop.span) + added, self.chip) <= lines:
            return b""
        count, nop = -offset % self.chip.icache_line // _DWORD, self.word("s_nop")
        return nop * count if count <= _MOST_NOPS else self.word("s_branch", count - 1) + nop * (count - 1)

    def _retarget(self, body: bytearray, places: list[int], index: int, moved_by: int) -> None:
        """The compiler finds a variable by adding two literals to the PC, which has now moved."""
        flow = self.flow
        low = flow.lines[index].instruction.writes[0].number
        nearby = range(index + 1, min(index + 8, len(flow)))
        users = (i for i in nearby if flow.lines[i].sources >> low & 3)
        uses = [i for i in users if not _extends_sign(flow.lines[i], low + 1)][:2]
        straight = all(flow.predecessors[i] == [i - 1] for i in range(index + 1, max(uses, default=0) + 1))
        if not straight or not _add_literal_to([flow.lines[i] for i in uses], low):
            raise Declined(f"s_getpc_b64 at {flow.addresses[index]:#x} ties the code to its address")
        fields = [slice(places[i] + _DWORD, places[i] + 2 * _DWORD) for i in uses]
        offset = int.from_bytes(body[fields[0]] + body[fields[1]], "little") - moved_by
        data = (offset % 2**64).to_bytes(2 * _DWORD, "little")
        body[fields[0]], body[fields[1]] = data[:_DWORD], data[_DWORD:]
