"""Tells the lanes that a buffer descriptor is meant to drop from the overruns that it hides.

A compiler masks a lane with `select(mask, offset, mask_offset)`, where the last is out of every range. Any
other dropped lane is an overrun. So is one whose own offset has wrapped round to `mask_offset`: there both
arms of the select are equal, which is rare enough to be logged, and then judged from the code.
"""

from typing import Any

from wavetank.isa.instruction import Scalar
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import compiled, ops
from wavetank.native.primitives import below, lowest_bit
from wavetank.native.structs import size_of
from wavetank.native.types import i64, u32
from wavetank.sanitizer.shadow.intent_state import (
    ABSENT,
    SCALAR_RESULT,
    Collision,
    InstructionIntent,
    IntentShadow,
    Select,
)
from wavetank.sanitizer.shadow.log import NOBODY, Problem
from wavetank.sanitizer.shadow.state import (
    Checker,
    InstructionInfo,
    Trait,
    WaveShadow,
    exec_of,
    values_of,
    who,
)
from wavetank.semantics.memory.regions import region_of
from wavetank.semantics.state import Op, Wave

_BASE_BITS = 48  # Every target's descriptor starts with so many bits of an address.
_WAVE_SHADOW_BYTES = size_of(WaveShadow)


def _equal(address: Any, value: Any) -> Any:
    """Emit the mask of those among 32 dwords that have this value."""
    return (ops.load(u32.of(32), address, 0, "array") == ops.word(value).to(u32)).reshape(u32).to(i64)


@compiled
def _lanes_with(wave: Wave, register: int, value: int) -> int:
    if register == ABSENT:
        return -1
    values = values_of(wave, register)
    if register < FIRST_VGPR:
        return -1 if values[0] == value else 0
    lanes: int = _equal(values.address, value)
    if wave.lane_count == 64:
        lanes |= _equal(values.address + 128, value) << 32
    return lanes


@compiled
def _collision(c: Checker, intent: IntentShadow, wave_shadow: WaveShadow, register: int) -> Collision:
    place = (wave_shadow.address - c.wave_shadows.address) // _WAVE_SHADOW_BYTES
    return intent.collisions[place * c.register_count + register]


@compiled
def note_select(c: Checker, intent: IntentShadow, wave_shadow: WaveShadow, select: Select) -> None:
    """Call it before the select executes, since its result may replace an arm."""
    wave, is_vector = wave_shadow.wave, select.result >= FIRST_VGPR
    lanes = _lanes_with(wave, select.if_clear, intent.mask_offset)
    if lanes:
        lanes &= _lanes_with(wave, select.if_set, intent.mask_offset)
    collision = _collision(c, intent, wave_shadow, select.result if is_vector else SCALAR_RESULT)
    if lanes:
        collision.wave, collision.index = wave_shadow.number + 1, c.index
        collision.lanes = lanes & exec_of(wave) if is_vector else -1
        collision.condition = wave.sgpr[select.condition] | wave.sgpr[select.condition + 1] << 32
        if select.condition == Scalar.SCC:
            collision.condition = -(collision.condition & 1)
    elif collision.lanes and collision.index == c.index:
        collision.lanes = 0


@compiled
def check(
    c: Checker,
    intent: IntentShadow,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    op: Op,
    own: InstructionIntent,
) -> None:
    """A buffer instruction has executed. Its handler has left an address for the dropped lanes too."""
    wave = wave_shadow.wave
    access = wave.access
    lanes = (1 if info.traits & Trait.SCALAR else exec_of(wave)) & ~access.lanes | access.clipped
    base = (wave.sgpr[own.descriptor] | wave.sgpr[own.descriptor + 1] << 32) & (1 << _BASE_BITS) - 1
    masked = 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        offset = access.addresses[lane] - base
        if own.may_mask and offset == intent.mask_offset:
            masked |= 1 << lane
        elif access.clipped >> lane & 1:
            if access.size - info.unused > access.room[lane]:
                _report(c, wave_shadow, lane, NOBODY, base, offset + access.room[lane], 0)
        elif not _has_faulted(wave, op, own, lane, offset):
            _report(c, wave_shadow, lane, NOBODY, base, offset, 0)
    if masked and own.offset != ABSENT:
        _report_collision(c, intent, wave_shadow, own.offset, masked, base)
        _report_collision(c, intent, wave_shadow, SCALAR_RESULT, masked, base)


@compiled
def _has_faulted(wave: Wave, op: Op, own: InstructionIntent, lane: int, offset: int) -> bool:
    """Whether the lane passed the range check and was left out for a fault, which has its own finding."""
    if offset + wave.access.size > wave.sgpr[own.descriptor + 2]:
        return False
    region = region_of(wave, op, wave.access.addresses[lane])
    is_inside = below(wave.access.addresses[lane] + wave.access.size - 1 - region.start, region.writable_size)
    return not is_inside or offset % min(wave.access.size, 8) != 0


@compiled
def _report_collision(
    c: Checker, intent: IntentShadow, wave_shadow: WaveShadow, register: int, masked: int, base: int
) -> None:
    collision = _collision(c, intent, wave_shadow, register)
    lanes = masked & collision.lanes if collision.wave == wave_shadow.number + 1 else 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        arm = collision.condition >> lane & 1
        _report(c, wave_shadow, lane, collision.index, base, intent.mask_offset, arm)


@compiled
def _report(
    c: Checker, wave_shadow: WaveShadow, lane: int, select: int, base: int, offset: int, arm: int
) -> None:
    problem = Problem.CLAMPED
    if select != NOBODY:
        problem = Problem.CLAMPED_IF_SET if arm else Problem.CLAMPED_IF_CLEAR
    entry = c.log.add(problem, c.index, who(wave_shadow, lane), select, NOBODY, base)
    if entry.count == 1:
        entry.detail = offset << 8 | wave_shadow.wave.access.size
