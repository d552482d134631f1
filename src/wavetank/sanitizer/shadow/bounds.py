"""Compares each access with the arrays that its pointer may be derived from.

A stray write is reported at once, and still takes place, since `check` computes what a plain run does. A
stray read only makes its bytes undefined: compilers widen loads, and programs read ahead and drop the value.
"""

from typing import Any

from wavetank.code.listing import Action
from wavetank.native import Array, compiled, ops
from wavetank.native.primitives import below, lowest_bit
from wavetank.native.structs import size_of
from wavetank.native.types import Type, i64, u32, u64
from wavetank.sanitizer.shadow import undefined
from wavetank.sanitizer.shadow.bounds_state import CALLEE_SLOT, DISTANCE_BITS, Extent, Rule
from wavetank.sanitizer.shadow.log import NOBODY, Problem
from wavetank.sanitizer.shadow.state import Checker, InstructionInfo, Trait, WaveShadow, who
from wavetank.semantics.state import MAX_LANES, Wave
from wavetank.toolchain.provenance.facts import Home

_STACK_POINTER = 32  # The SGPR, by LLVM's calling convention.
_FARTHEST = (1 << DISTANCE_BITS - 1) - 1
_MAY_BE_WIDENED = Trait.SEED | Trait.COMPARES | Trait.PAIRED
_WAVE_SHADOW_BYTES = size_of(WaveShadow)


def variable_and_distance(stray: int) -> tuple[int, int]:
    """The distance counts back from the variable's start if it is negative, and else on from its end."""
    return stray >> DISTANCE_BITS, (stray & (1 << DISTANCE_BITS) - 1) - _FARTHEST


def _beyond(type: Type, address: Any, start: Any, last: Any) -> Any:
    """Emit the mask of those among 32 values that lie before `start`, or more than `last` after it."""
    values = ops.load(type.of(32), address, 0, "array") - ops.word(start).to(type)
    return (values > ops.word(last).to(type)).reshape(u32).to(i64)


@compiled
def lanes_beyond(address: int, lanes: int, start: int, last: int) -> int:
    """Among `lanes`, of 32-bit values."""
    found = _beyond(u32, address, start, last)
    if lanes >> 32:
        found |= _beyond(u32, address + 128, start, last) << 32
    return int(found & lanes)


@compiled
def _addresses_beyond(address: int, lanes: int, start: int, last: int) -> int:
    found = _beyond(u64, address, start, last)
    if lanes >> 32:
        found |= _beyond(u64, address + 256, start, last) << 32
    return int(found & lanes)


@compiled
def slots_of(c: Checker, wave_shadow: WaveShadow) -> Array[int]:
    place = (wave_shadow.address - c.wave_shadows.address) // _WAVE_SHADOW_BYTES
    return Array.at(int, c.bounds.slots.address + 8 * place * c.bounds.slot_count)


@compiled
def call(c: Checker, wave_shadow: WaveShadow, rule: Rule) -> None:
    slots = slots_of(c, wave_shadow)
    slots[CALLEE_SLOT] = rule.slot
    for number in range(rule.first, rule.first + rule.count):
        binding = c.bounds.bindings[number]
        slots[binding.slot] = binding.value if binding.value >= 0 else slots[-binding.value]


@compiled
def enter(c: Checker, wave_shadow: WaveShadow, rule: Rule) -> None:
    """After a call that we do not know, such as one through a pointer, the parameters may be anything."""
    slots = slots_of(c, wave_shadow)
    for slot in range(rule.slot + 1, rule.slot + (0 if slots[CALLEE_SLOT] == rule.slot else rule.count)):
        slots[slot] = 0
    slots[CALLEE_SLOT] = 0
    slots[rule.slot] = wave_shadow.wave.sgpr[_STACK_POINTER] // rule.scale + rule.bias - 1 & -rule.bias


@compiled
def check_access(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, rule: Rule) -> None:
    """Call it after the other checks of the access, which say what else is undefined."""
    access = wave_shadow.wave.access
    if rule.is_named and rule.slot:
        slots_of(c, wave_shadow)[rule.slot] = wave_shadow.wave.sgpr[rule.sources[0]] // rule.scale
    if rule.is_guess and rule.is_named:
        rule.is_guess = not _is_inside(c, wave_shadow, rule.pointers[0])
        if rule.is_guess:
            return
    elif rule.is_guess:
        _pin(c, wave_shadow.wave, rule)
    for part in range(access.lds_parts if access.lds_lanes else 1):
        first = rule.pointers[part]
        first = first if first >= 0 else slots_of(c, wave_shadow)[-first]
        if not first:
            continue
        extent, lanes = c.bounds.extents[first], access.lds_lanes
        if lanes and extent.home == Home.LDS and not extent.stride and extent.size >= access.size:
            offsets = access.offsets.address + 4 * MAX_LANES * part
            lanes = lanes_beyond(offsets, lanes, extent.start, extent.size - access.size)
        others = access.lanes
        if others and extent.home == Home.IMAGE and extent.size >= access.size:
            others = _addresses_beyond(
                access.addresses.address, others, extent.start, extent.size - access.size
            )
        if lanes | others:
            _check_lanes(c, wave_shadow, info, first, part, lanes | others)


@compiled
def _pin(c: Checker, wave: Wave, rule: Rule) -> None:
    """The base lies in one symbol, but may be a neighbour's with a constant folded into it. Either way
    the instruction means one variable alone: that one if some lane is in it, or else the first lane's."""
    lanes, addresses, guess = wave.access.lanes, wave.access.addresses, c.bounds.extents[rule.pointers[0]]
    if not lanes:
        return
    rule.is_guess = False
    if _addresses_beyond(addresses.address, lanes, guess.start, guess.size - 1) != lanes:
        return
    rule.pointers[0] = 0
    for number in range(1, 1 + c.bounds.symbol_count):
        if below(
            addresses[lowest_bit(lanes)] - c.bounds.extents[number].start, c.bounds.extents[number].size
        ):
            rule.pointers[0] = number


@compiled
def _is_inside(c: Checker, wave_shadow: WaveShadow, extent: int) -> bool:
    """Whether some lane's access starts in a private array."""
    wave, lanes = wave_shadow.wave, wave_shadow.wave.access.lanes
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        position = _in_scratch(wave, wave.access.addresses[lane])
        if position >= 0 and not _stray_bytes(c, wave_shadow, extent, int(Home.SCRATCH), position, lane) & 1:
            return True
    return False


@compiled
def _in_scratch(wave: Wave, address: int) -> int:
    """The offset in its lane's scratch, or -1."""
    swizzled = address - wave.scratch.start
    if not below(swizzled, wave.scratch.size):
        return -1
    return (swizzled >> lowest_bit(wave.lane_count) & ~3) + (swizzled & 3)


@compiled
def _check_lanes(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, first: int, part: int, lanes: int
) -> None:
    wave, marked, origin = wave_shadow.wave, 0, 0
    access, rule = wave.access, c.bounds.rules[c.index]
    whole = -1 if access.size >= 64 else (1 << access.size) - 1
    # Headers and programs also widen an atomic on a half by themselves.
    is_widened = rule.is_widened != 0 or (access.size == 4 and info.traits & _MAY_BE_WIDENED != 0)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        home, position = int(Home.IMAGE), access.addresses[lane]
        if access.lds_lanes >> lane & 1:
            home, position = int(Home.LDS), access.offsets[MAX_LANES * part + lane]
        elif _in_scratch(wave, position) >= 0:
            home, position = int(Home.SCRATCH), _in_scratch(wave, position)
        stray = _stray_bytes(c, wave_shadow, first, home, position, lane) & whole
        if not stray or ((is_widened or rule.is_named) and stray != whole):
            continue
        where = _nearest(c, wave_shadow, first, home, position + lowest_bit(stray), lane)
        if info.action != Action.LOAD:
            entry = c.log.add(Problem.OVERRUN, c.index, who(wave_shadow, lane), NOBODY - part, NOBODY, where)
            if entry.count == 1:
                entry.detail = position + lowest_bit(stray)
                entry.other_who = access.size
        else:
            origin = (
                origin
                if origin
                else undefined.origin_at(c, undefined.IN_NO_ARRAY, where) | undefined.COMPUTED
            )
            marked |= 1 << lane
            _undefine(wave_shadow, info, info.dst + part * access.size // 4, lane, stray, origin)
    for dword in range(min((access.size + 3) // 4, info.dst_count) if marked else 0):
        claim(wave_shadow, info.dst + part * access.size // 4 + dword, marked, origin)


@compiled
def _stray_bytes(c: Checker, wave_shadow: WaveShadow, first: int, home: int, position: int, lane: int) -> int:
    """A bit for each byte from `position` on that no extent holds. With no extent in that home, none."""
    stray, has_home, number = -1, False, first
    while True:
        extent = c.bounds.extents[number]
        if extent.home == home:
            has_home = True
            low = _start(c, wave_shadow, extent, lane) - position
            stray &= ~(_bits_below(low + extent.size) & ~_bits_below(low))
        if extent.is_last:
            return stray if has_home else 0
        number += 1


@compiled
def _bits_below(count: int) -> int:
    return 0 if count <= 0 else -1 if count >= 64 else (1 << count) - 1


@compiled
def _nearest(c: Checker, wave_shadow: WaveShadow, first: int, home: int, position: int, lane: int) -> int:
    """As `variable_and_distance` takes it."""
    best, variable, number = 1 << 62, 0, first
    while True:
        extent = c.bounds.extents[number]
        offset = position - _start(c, wave_shadow, extent, lane)
        distance = offset if offset < 0 else offset - extent.size
        if extent.home == home and abs(distance) < abs(best):
            best, variable = distance, extent.variable
        if extent.is_last:
            return variable << DISTANCE_BITS | max(min(best, _FARTHEST), -_FARTHEST) + _FARTHEST
        number += 1


@compiled
def _start(c: Checker, wave_shadow: WaveShadow, extent: Extent, lane: int) -> int:
    if extent.frame:
        return extent.start + slots_of(c, wave_shadow)[extent.frame]
    if not extent.stride:
        return extent.start
    # LLVM numbers the copies with z as the fastest index.
    group, item = wave_shadow.wave.group, wave_shadow.wave.index * wave_shadow.wave.lane_count + lane
    x, y, z = item % group.width, item // group.width % group.height, item // (group.width * group.height)
    return extent.start + extent.stride * ((x * group.height + y) * group.depth + z)


@compiled
def _undefine(
    wave_shadow: WaveShadow, info: InstructionInfo, first: int, lane: int, stray: int, origin: int
) -> None:
    for dword in range(undefined.dwords_read(wave_shadow, info, first)):
        bits = 0
        for byte in range(4):
            bits |= (stray >> 4 * dword + byte & 1) * 0xFF << 8 * byte
        if bits:
            is_kept = wave_shadow.wave.access.size >= 4 and not info.destinations
            known = undefined.bits_in(wave_shadow, first + dword, lane) if is_kept else 0
            undefined.receive(wave_shadow, info, first + dword, lane, bits | known, origin)


@compiled
def claim(wave_shadow: WaveShadow, register: int, lanes: int, origin: int) -> None:
    """What lies beyond an array is often unwritten too. Unless other lanes are too, blame the index."""
    undefined_lanes = undefined.lanes_with_bits(wave_shadow, register)
    if undefined_lanes == -1 and lanes == 1:
        undefined_lanes = 1
    if undefined_lanes and not undefined_lanes & ~lanes:
        wave_shadow.registers[register].origin = origin
