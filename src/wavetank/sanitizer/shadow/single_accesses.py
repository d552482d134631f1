"""Accesses that go wrong by themselves, and in silence: misaligned scalar ones, and dropped float atomics."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.code.listing import Action, Line, Listing
from wavetank.engine.memory.allocation import Allocation
from wavetank.isa import Kind, Operand, Target
from wavetank.isa.effects import Atomic, Logic, Operation, Space
from wavetank.native import Array, compiled
from wavetank.native.primitives import lowest_bit
from wavetank.sanitizer.shadow.log import NOBODY, Problem
from wavetank.sanitizer.shadow.state import Checker, InstructionInfo, Trait, WaveShadow, exec_of, who

LOW_BITS = 3  # Those that the scalar unit drops for a dword or more.
_NO_REGISTER = -1
_TIMES_EIGHT = 3  # As a shift.
_NEARBY = 32  # Instructions on either side of a load.
_BASE, _OFFSETS = 1, 2  # The bits of `InstructionInfo.summed`.


def describe(rows: NDArray[Any], listing: Listing, first: int) -> None:
    """Fill in what these checks need of each `InstructionInfo` from `first` on."""
    for index, line in enumerate(listing.lines[first:], first):
        if line.is_smem and line.action >= Action.LOAD:
            _describe_address(rows[index], listing, index)
        elif line.action is Action.ATOMIC and _is_dropped_on_fine_grained(line, listing.target):
            rows["traits"][index] |= Trait.NEEDS_COARSE_GRAIN


def _describe_address(row: Any, listing: Listing, index: int) -> None:
    line = listing.lines[index]
    base, offset = (line.instruction.operand(role) for role in ("base", "soffset"))
    if line.effects.space is Space.SCRATCH:  # Its offset counts 64 bytes at a time.
        offset = None
    row["traits"] |= Trait.DROPS_LOW_BITS
    row["base"], row["soffset"] = _register(listing, index, base), _register(listing, index, offset)
    row["low_bits"] = line.modifiers.get("offset", 0) & LOW_BITS
    if line.effects.space is Space.BUFFER and not listing.target.has("wide_offsets"):
        row["summed"] = _OFFSETS
    elif not listing.target.has("smem_aligns_each_part"):
        row["summed"] = _BASE | _OFFSETS


def _register(listing: Listing, index: int, operand: Operand | None) -> int:
    """The SGPR that holds the low bits of a part of the address, unless the code sees to those itself."""
    if operand is None or not listing.lines[index].sources >> operand.number & 1:
        return _NO_REGISTER
    is_meant = any(_picks_a_byte(line, operand.number) for line in _around(listing, index, operand.number))
    return _NO_REGISTER if is_meant else operand.number


def _around(listing: Listing, index: int, register: int) -> Iterator[Line]:
    """Its neighbours in straight code, for as long as they see the same value in a register."""
    before = after = index
    for _ in range(_NEARBY):
        if (
            listing.addresses[before] != listing.end(before - 1)
            or listing.lines[before - 1].writes >> register & 1
        ):
            break
        before -= 1
        yield listing.lines[before]
    for _ in range(_NEARBY):
        if listing.lines[after].writes >> register & 1 or (following := listing.following(after)) is None:
            break
        after = following
        yield listing.lines[after]


def _picks_a_byte(line: Line, register: int) -> bool:
    """Mesa loads a byte through its unaligned address, and makes a shift of the bits that were dropped."""
    effects = line.effects
    if not line.is_salu or not line.sources >> register & 1:
        return False
    constants = [each.value for each in line.instruction.reads if each.kind is Kind.CONSTANT]
    if effects.logic is Logic.AND:
        return LOW_BITS in constants
    return effects.operation is Operation.SHIFT and _TIMES_EIGHT in constants


@compiled
def note_address(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    """Call it before a scalar access, which may overwrite its own address."""
    wave = wave_shadow.wave
    c.base_bits = wave.sgpr[info.base] & LOW_BITS if info.base != _NO_REGISTER else 0
    c.offset_bits = wave.sgpr[info.soffset] & LOW_BITS if info.soffset != _NO_REGISTER else 0


@compiled
def check_alignment(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    """Call it after the access. One of a half drops only one bit, and one of a byte none."""
    dropped = min(wave_shadow.wave.access.size - 1, LOW_BITS)
    lost = (c.offset_bits & dropped) + (info.low_bits & dropped)
    lost = (c.base_bits & dropped) + (lost & dropped if info.summed & _OFFSETS else lost)
    lost = lost & dropped if info.summed & _BASE else lost
    if lost and exec_of(wave_shadow.wave):  # Code that no lane needs may run all the same, with any address.
        entry = c.log.add(Problem.LOW_BITS, c.index, who(wave_shadow, 0), NOBODY, NOBODY, lost)
        if entry.count == 1:
            entry.detail = dropped << 4 | c.base_bits << 2 | c.offset_bits


def _is_dropped_on_fine_grained(line: Line, target: Target) -> bool:
    """AMD's "Hardware atomics operation support" says so of sums, minima and maxima."""
    is_arithmetic = line.effects.is_float and line.effects.atomic in (Atomic.ADD, Atomic.MIN, Atomic.MAX)
    return line.is_vmem and is_arithmetic and not target.has("fine_grained_float_atomics")


def fine_grained_edges(allocations: Iterable[Allocation]) -> Array[int]:
    """The addresses at which fine-grained memory starts and stops, in turn, after their number."""
    edges = [each.address + edge for each in allocations for stretch in each.fine_grained for edge in stretch]
    return Array.of(np.array([len(edges), *edges], np.int64))


@compiled
def check_grain(c: Checker, wave_shadow: WaveShadow) -> None:
    """Call it after an atomic that fine-grained memory drops."""
    access = wave_shadow.wave.access
    lanes = access.lanes if c.fine_grained[0] else 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        if _count_up_to(c.fine_grained, access.addresses[lane]) & 1:
            address = access.addresses[lane]
            c.log.add(Problem.DROPPED_ATOMIC, c.index, who(wave_shadow, lane), NOBODY, NOBODY, address)


@compiled
def _count_up_to(edges: Array[int], address: int) -> int:
    low, high = 0, edges[0]
    while low < high:
        middle = (low + high) // 2
        if edges[1 + middle] <= address:
            low = middle + 1
        else:
            high = middle
    return low
