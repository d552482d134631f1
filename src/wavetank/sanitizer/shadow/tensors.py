"""Finds accesses that leave the tensor that was passed, though they stay in its allocation.

A read there cannot fault, and a kernel may go on to discard it. So it gives undefined bits, which are
reported if they matter.
"""

from wavetank.code.listing import Action
from wavetank.native import U8, Array, compiled
from wavetank.native.primitives import below, lowest_bit
from wavetank.sanitizer.shadow import undefined
from wavetank.sanitizer.shadow.intent_state import Extent, Reach
from wavetank.sanitizer.shadow.log import NOBODY, Problem
from wavetank.sanitizer.shadow.state import Checker, InstructionInfo, Trait, WaveShadow, who


@compiled
def room(extent: Extent, address: int) -> int:
    """How many of the tensor's bytes follow each other from this address on. It is 0 outside."""
    offset = address - extent.start
    if offset < 0:
        return 0
    for dimension in range(extent.dimensions):
        stride = extent.strides[dimension]
        offset -= min(offset // stride, extent.counts[dimension] - 1) * stride
    return max(extent.run - offset, 0)


@compiled
def _outsider(reach: Reach, address: int, size: int) -> Extent | None:
    """The tensor around which these bytes lie, unless they all belong to one that the statement may touch."""
    found: Extent | None = None
    for number in range(reach.count):
        extent = reach.extents[number]
        if room(extent, address) >= size:
            extent.first_inside = min(extent.first_inside, address)
            extent.last_inside = max(extent.last_inside, address + size - 1)
            return None
        if found is None and below(address - extent.storage, extent.storage_size):
            found = extent
    return found


@compiled
def check(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, reach: Reach) -> None:
    access = wave_shadow.wave.access
    lanes = access.lanes & ~access.swizzled
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        size = access.size_of(lane)
        is_outside = _outsider(reach, access.addresses[lane], size) is not None
        if is_outside and not (size == 4 and _is_widened(wave_shadow, info, reach, lane)):
            _check_bytes(c, wave_shadow, info, reach, lane, size)


@compiled
def _is_widened(wave_shadow: WaveShadow, info: InstructionInfo, reach: Reach, lane: int) -> bool:
    """An atomic on a byte or a half loads its whole dword, and swaps that for one with the same rest."""
    if not info.traits & (Trait.SEED | Trait.COMPARES):
        return False
    access, is_partly_inside = wave_shadow.wave.access, False
    found, left = Array.at(U8, access.data.address + 4 * lane), Array.at(U8, access.hosts[lane])
    for byte in range(4):
        if _outsider(reach, access.addresses[lane] + byte, 1) is None:
            is_partly_inside = True
        elif info.action == Action.ATOMIC and found[byte] != left[byte]:
            return False
    return is_partly_inside


@compiled
def _check_bytes(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, reach: Reach, lane: int, size: int
) -> None:
    start, is_reported = wave_shadow.wave.access.addresses[lane], False
    for byte in range(size - info.unused):
        address = start + byte
        extent = _outsider(reach, address, 1)
        if extent is None:
            continue
        extent.first_outside = min(extent.first_outside, address)
        extent.last_outside = max(extent.last_outside, address)
        position = extent.position + address - extent.storage
        if info.action == Action.LOAD and byte < 4 * info.dst_count:
            _spoil(c, wave_shadow, info, lane, byte, position)
        elif not is_reported:
            is_reported = True
            entry = c.log.add(
                Problem.OUTSIDE_TENSOR, c.index, who(wave_shadow, lane), NOBODY, NOBODY, position
            )
            entry.detail = wave_shadow.wave.access.size


@compiled
def _spoil(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, lane: int, byte: int, position: int
) -> None:
    number, shift = info.dst + byte // 4, 8 * (byte % 4) + (16 if info.traits & Trait.HIGH_HALF else 0)
    bits = undefined.bits_in(wave_shadow, number, lane) | 0xFF << shift & undefined.ALL
    origin = undefined.origin_at(c, undefined.IN_DEVICE, position) | undefined.COMPUTED
    undefined.set_bits(wave_shadow, number, lane, bits, origin)
