"""Loads that transpose. What one lane reads goes to the registers of others, and so do its undefined bits."""

import functools
import itertools

import numpy as np

from wavetank.code.listing import Line
from wavetank.isa import effects, transposes
from wavetank.native import U16, Array, compiled
from wavetank.native.primitives import lowest_bit
from wavetank.sanitizer.shadow.log import NOBODY, Problem
from wavetank.sanitizer.shadow.state import BITS_READ, Checker, WaveShadow, exec_of, who
from wavetank.semantics.state import MAX_LANES


def destinations(line: Line, wave: int) -> int:
    """As `InstructionInfo.destinations`."""
    if not line.effects.transposed:
        return 0
    return _table(line.is_lds, effects.bits(line.effects.type), line.results.bit_count(), wave).address


@functools.cache  # This also keeps the table alive.
def _table(is_lds: bool, bits: int, dwords: int, wave: int) -> Array[U16]:
    elements, table = 32 * dwords // bits, np.zeros((MAX_LANES, BITS_READ), np.uint16)
    origin = transposes.in_lds(elements) if is_lds else transposes.in_global_memory(bits)
    for lane, element in itertools.product(range(wave), range(elements)):
        reader, read = origin(lane, element)
        table[reader, bits * read : bits * (read + 1)] = lane * BITS_READ + bits * element + np.arange(bits)
    return Array.of(table.ravel())


@compiled
def check_lanes(c: Checker, wave_shadow: WaveShadow) -> None:
    """The manuals define the result only if all lanes are on."""
    active = exec_of(wave_shadow.wave)
    if 0 < active.bit_count() < wave_shadow.wave.lane_count:
        lane = who(wave_shadow, lowest_bit(active))
        c.log.add(Problem.PARTIAL_TRANSPOSE, c.index, lane, NOBODY, NOBODY, lowest_bit(~active))
