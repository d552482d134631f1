"""The blocks in a range of reserved addresses.

Adjacent mappings with the same access are one block, so that kernels, copies and checks see one range.
"""

from collections.abc import Iterator
from typing import NamedTuple

from wavetank.engine.memory import written
from wavetank.engine.memory.allocation import Allocation, Written
from wavetank.frontends.transport.access import Access
from wavetank.frontends.transport.block import Block, Kind
from wavetank.frontends.transport.pages import Bytes
from wavetank.frontends.transport.process import Process
from wavetank.frontends.transport.spans import Spans
from wavetank.frontends.transport.watch.guards import common


class Nature(NamedTuple):
    """A block has that of its first mapping."""

    access: Access
    kind: Kind
    gpu: int
    is_fine: bool


class _Piece(NamedTuple):
    span: range
    nature: Nature


class Reservation:
    def __init__(self, process: Process, span: range, data: Bytes, is_ours: bool) -> None:
        """`data` is the simulator's view of it. Unless it `is_ours`, the program has chosen the addresses."""
        self._process, self.span, self._data, self.is_ours = process, span, data, is_ours
        self._number = process.blocks.next_number()
        self._ranges: Spans[tuple[Block, Nature]] = Spans()

    def part(self, span: range) -> Bytes:
        return self._data[span.start - self.span.start :][: len(span)]

    def share(self, span: range) -> None:
        """A mapping's memory can be written by other ways too."""
        for block, _ in self._ranges.meeting(span.start, span.stop):
            own = block.allocation
            written.mark(own, span.start - own.address, len(span))
            own.is_shared = True
            self._process.system.memory.allow(own, own.readers, own.writers)

    def change(self, span: range, nature: Nature | None, is_blank: bool = False) -> None:
        """A mapping has come or changed, or with no `nature` has gone."""
        old = self._ranges.meeting(span.start - 1, span.stop + 1)
        before = [_Piece(range(block.span.start, span.start), own) for block, own in old[:1]]
        after = [_Piece(range(span.stop, block.span.stop), own) for block, own in old[-1:]]
        wanted = list(_joined([*before, *([_Piece(span, nature)] if nature else []), *after]))
        for block, own in old:
            if (block.span, own) in wanted:
                wanted.remove(_Piece(block.span, own))
            else:
                self._ranges.remove(block.span.start)
                self._process.blocks.release(block)
        for piece in wanted:
            self._add(
                piece, [block.allocation for block, _ in old if common(block.span, piece.span)], is_blank
            )

    def _add(self, piece: _Piece, parts: list[Allocation], is_blank: bool) -> None:
        process, own, for_host = self._process, self._allocation(piece), bool(piece.nature.access.host)
        own.is_shared = for_host or any(each.is_shared for each in parts)
        block = Block(piece.nature.kind, own, 0, self._number, "mapped", for_host=for_host)
        self._ranges.add(piece.span, (block, piece.nature))
        process.blocks.adopt(block)
        if own.readers:
            process.system.memory.place(own)
        if process.is_checked:
            own.written = None if for_host else _written(piece.span, parts, is_blank)
            if parts and parts[0].address == own.address:  # Offsets in its history then still hold.
                process.system.check_order().detector.alias(own, parts[0])
            process.guards.open(block)
            process.watch.allocated(block, process.caller)

    def _allocation(self, piece: _Piece) -> Allocation:
        span, (access, kind, gpu, is_fine) = piece
        data, offset = self.part(span), span.start - self.span.start
        data.flags.writeable = bool(access.writers or access.host >> 1)
        place = f" at offset {offset}" if offset else ""
        own = Allocation(
            f"the mapped range{place} of reservation {self._number}", data, span.start, 0, gpu=gpu
        )
        own.readers, own.writers = access.readers | access.writers, access.writers
        own.on_host, own.takes_room = kind != "device", False
        own.fine_grained = ((0, len(span)),) if is_fine else ()
        return own


def _joined(pieces: list[_Piece]) -> Iterator[_Piece]:
    last = None
    for piece in filter(lambda piece: piece.span, pieces):
        if last and (last.span.stop, last.nature.access) == (piece.span.start, piece.nature.access):
            piece = _Piece(range(last.span.start, piece.span.stop), last.nature)
        elif last:
            yield last
        last = piece
    if last:
        yield last


def _written(span: range, parts: list[Allocation], is_blank: bool) -> Written | None:
    """What was known of the allocations that it is made from. `is_blank` is said of the rest."""
    if not is_blank and all(each.written is None for each in parts):
        return None
    result = Written(len(span))
    if not is_blank:
        result.bits[:] = 0xFF
    for each in parts:
        part = common(span, range(each.address, each.address + each.size))
        bits = result.bits[(part.start - span.start) // 8 :][: len(part) // 8]
        bits[:] = each.written.bits[(part.start - each.address) // 8 :][: len(bits)] if each.written else 0xFF
    return result
