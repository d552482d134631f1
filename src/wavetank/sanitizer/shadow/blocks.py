"""Loads and stores of those of 32 VGPRs for which M0 has a bit. They are checked one register at a time."""

from wavetank.code.listing import Action
from wavetank.isa.instruction import Scalar
from wavetank.native import compiled
from wavetank.native.primitives import lowest_bit
from wavetank.sanitizer.shadow import accesses, waits
from wavetank.sanitizer.shadow.state import Checker, InstructionInfo, WaveShadow, exec_of
from wavetank.semantics.state import Op, Wave


@compiled
def check(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, op: Op) -> None:
    """`info` names no data, but for its first register in `data1`. It has each register for a moment."""
    wave, is_load = wave_shadow.wave, info.action == Action.LOAD
    left, size, reached = wave.sgpr[Scalar.M0], wave.access.size, 0
    wave.access.size = 4
    while left:
        dword = lowest_bit(left)
        left &= left - 1
        _advance(wave, dword - reached)
        number, reached = info.data1 + dword, dword
        if number >= c.register_count:  # The wave does not have it.
            break
        waits.check_register(c, wave_shadow, info, number, is_load)
        if is_load:
            waits.expect(c, wave_shadow, number, 1 << info.channel, exec_of(wave))
        info.dst = info.data = number
        info.dst_count, info.data_count = int(is_load), int(not is_load)
        accesses.check(c, wave_shadow, info, op)
    _advance(wave, -reached)
    wave.access.size, info.dst_count, info.data_count = size, 0, 0


@compiled
def _advance(wave: Wave, dwords: int) -> None:
    access = wave.access
    for lane in range(wave.lane_count):
        access.addresses[lane] += dwords * (access.stride if access.swizzled >> lane & 1 else 4)
