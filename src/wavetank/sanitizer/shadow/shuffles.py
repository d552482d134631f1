"""Shuffles that name a lane which has nothing to give. What they get is a bug only if it is used."""

from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import compiled
from wavetank.native.primitives import lowest_bit
from wavetank.sanitizer.shadow import undefined
from wavetank.sanitizer.shadow.state import Checker, InstructionInfo, Trait, WaveShadow, exec_of, values_of
from wavetank.sanitizer.shadow.undefined import ALL, COMPUTED, IN_INACTIVE_LANE, IN_NO_LANE


@compiled
def look(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    """Call it before the shuffle executes, since it may overwrite the lanes' names."""
    wave, active = wave_shadow.wave, exec_of(wave_shadow.wave)
    c.missing_lanes = c.starved_lanes = 0
    if info.data < FIRST_VGPR:
        source = info.offset if info.data < 0 else values_of(wave, info.data)[0]
        c.missing_lanes = int(wave.lane_count <= source < 64)
        c.inactive_lane = source & wave.lane_count - 1
        c.starved_lanes = int(info.traits & Trait.NEEDS_ACTIVE != 0 and not active >> c.inactive_lane & 1)
        return
    names = values_of(wave, info.data)
    if wave.lane_count == 32:
        for lane in range(32):
            c.missing_lanes |= (names[lane] >> 7 == 1) << lane
        c.missing_lanes &= active
    lanes = 0 if active.bit_count() == wave.lane_count or info.traits & Trait.FETCHES_INACTIVE else active
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        source = names[lane] + info.offset >> 2 & c.shuffle_reach - 1 | lane & -c.shuffle_reach
        if not active >> source & 1:
            c.inactive_lane = c.inactive_lane if c.starved_lanes else source
            c.starved_lanes |= 1 << lane


@compiled
def mark(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    """Call it once the shuffle has executed."""
    lanes, number = c.missing_lanes | c.starved_lanes, info.registers[info.read_count]
    origin = undefined.origin_at(c, IN_NO_LANE if c.missing_lanes else IN_INACTIVE_LANE, c.inactive_lane)
    while lanes:
        undefined.set_bits(wave_shadow, number, lowest_bit(lanes), ALL, origin | COMPUTED)
        lanes &= lanes - 1
