"""Sets our search against llc's guards. It must pass what llc has guarded, and nothing with a guard less."""

import functools
import struct
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import NamedTuple

from conformance.hazards import mir
from conformance.hazards.mir import BRANCHES, END, LABEL, Machine, Program
from wavetank import chips, isa
from wavetank.code.graph import Decoder
from wavetank.code.listing import Line, Listing
from wavetank.sanitizer.hazards import search

CHIPS = {chip.target: chip for chip in map(chips.load, chips.presets())}
# With the VGPR after each eighth in use, llc has no cause to move the amount of a 64-bit shift.
_USES_VGPRS = tuple(f"$vgpr{number} = V_MOV_B32_e32 0, implicit $exec" for number in range(8, 256, 8))


class Miss(NamedTuple):
    """We pass a program with one of llc's guards taken out, or made a wait state shorter."""

    machine: Machine
    program: Program
    guard: str
    before: list[Line]  # What can run before the guard's place, the nearest first. `after` is likewise.
    after: list[Line]
    distances: list[int]  # Of those before, in instructions.

    @property
    def second(self) -> Line:
        return self.after[0]


class Extra(NamedTuple):
    """We report a program as llc has left it."""

    machine: Machine
    program: Program
    message: str
    first: Line
    second: Line


class Outcome(NamedTuple):
    programs: int
    guards: int
    disagreements: list[Miss | Extra]


class _Weakened(NamedTuple):
    original: int
    program: Program
    guard: str
    place: int  # The number of instructions before it.


def compare(machine: Machine, programs: Sequence[Program]) -> Outcome:
    code = mir.encodings(machine, (line for program in programs for line in program))
    programs = [each for each in programs if all(x in code or x in (LABEL, *BRANCHES) for x in each)]
    guarded = mir.guarded(machine, [_USES_VGPRS, *programs])[1:]
    weakened = [
        each for n, pair in enumerate(zip(programs, guarded, strict=True)) for each in _weaken(n, *pair)
    ]
    everything = [*guarded, *(each.program for each in weakened)]
    code |= mir.encodings(machine, {line for program in everything for line in program} - set(code))
    listing, spans = _listing(machine, everything, code)
    owners = [number for number, span in enumerate(spans) for _ in span]
    found: list[list[search.Hazard]] = [[] for _ in spans]
    for hazard in search.find(listing, CHIPS[machine.target]):
        found[owners[hazard.second]].append(hazard)
    lines, disagreements = listing.lines, list[Miss | Extra]()
    for program, hazards in zip(guarded, found, strict=False):
        disagreements += [
            Extra(machine, program, x.message, lines[x.first], lines[x.second]) for x in hazards
        ]
    for number, each in enumerate(weakened, len(guarded)):
        if not found[number]:
            place = spans[number][each.place]
            before, after = (_nearest(edges, place) for edges in (listing.predecessors, listing.successors))
            sides = [lines[n] for n in before], [lines[n] for n in (place, *after)]
            disagreements.append(
                Miss(machine, guarded[each.original], each.guard, *sides, [*before.values()])
            )
    return Outcome(len(programs), len(weakened), disagreements)


def _weaken(number: int, bare: Program, guarded: Program) -> Iterator[_Weakened]:
    for position in _guards(bare, guarded):
        line = guarded[position]
        count = int(line.split()[1]) if line.startswith("S_NOP") else 0
        before = (*guarded[:position], *([f"S_NOP {count - 1}"] if count else []))
        yield _Weakened(number, (*before, *guarded[position + 1 :]), line, len(before) - before.count(LABEL))


def _guards(bare: Program, guarded: Program) -> list[int]:
    """The positions of those that must be needed."""
    left, found = list(bare), []
    for position, line in enumerate(guarded):
        if left and line == left[0]:
            left.pop(0)
        else:
            found.append(position)
    if left:  # llc has merged one of the program's own waits into a guard.
        assert any("DEPCTR" in line for line in bare), f"llc has changed {left[0]} in {guarded}"
        return []
    # In a loop, a guard can make an earlier one needless.
    is_loop = LABEL in bare and any(line in BRANCHES for line in bare[bare.index(LABEL) :])
    return found[-1:] if is_loop else found


def _nearest(edges: list[list[int]], start: int) -> dict[int, int]:
    """The distance of each instruction that the edges lead to."""
    found, pending = {}, [(start, 0)]
    for index, distance in pending:
        fresh = {each: distance + 1 for each in edges[index] if each not in found}
        found |= fresh
        pending += fresh.items()
    return found


def _listing(
    machine: Machine, programs: Sequence[Program], code: dict[str, bytes]
) -> tuple[Listing, list[range]]:
    """Of all the programs, one after another, with the indices of each."""
    target, image, addresses, spans = isa.target(machine.target), bytearray(), list[int](), []
    for program in programs:
        first, branch, label = len(addresses), None, 0
        for line in (*program, END):
            if line == LABEL:
                label = len(image)
                continue
            addresses.append(len(image))
            branch = len(image) if line in BRANCHES else branch
            image += code.get(line) or _branch(target, line)
        if branch is not None:
            struct.pack_into("<h", image, branch, (label - branch) // 4 - 1)
        spans.append(range(first, len(addresses)))
    decoder = Decoder(bytes(image), target, machine.wave)
    descriptor = SimpleNamespace(wave=machine.wave, accum_offset=256, vgprs=512)
    kernel = SimpleNamespace(descriptor=descriptor, stated_arguments=None)
    instructions = [decoder.decode(address) for address in addresses]
    decoded = SimpleNamespace(
        code=None, kernel=kernel, target=target, addresses=addresses, instructions=instructions
    )
    return Listing(decoded), spans


@functools.cache
def _branch(target: isa.Target, line: str) -> bytes:
    """With a distance of 0."""
    words = (struct.pack("<I", 0xBF80_0000 | opcode << 16) for opcode in range(128))
    return next(word for word in words if isa.text(word, 0, target) == f"{line.split()[0].lower()} 0")
