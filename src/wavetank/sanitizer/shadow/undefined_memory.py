"""Carries undefined bits between registers and LDS, scratch or device memory."""

from wavetank.native import U32, Array, compiled
from wavetank.native.primitives import clear
from wavetank.sanitizer.shadow import unwritten
from wavetank.sanitizer.shadow.log import Problem
from wavetank.sanitizer.shadow.state import Buffer, Checker, InstructionInfo, Trait, WaveShadow
from wavetank.sanitizer.shadow.undefined import (
    ALL,
    COMPUTED,
    IN_DEVICE,
    IN_LDS,
    IN_SCRATCH,
    bits_in,
    dwords_read,
    origin_at,
    receive,
    report,
    stored_bits,
)
from wavetank.semantics.state import Region


@compiled
def _position(start: int, byte: int, stride: int) -> int:
    """Scratch has its dwords `stride` apart."""
    inside = (start & 3) + byte
    return (start & ~3) + (inside >> 2) * stride + (inside & 3)


@compiled
def store(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, start: int, stride: int, lane: int, first: int
) -> None:
    """One lane has stored the registers from `first` on to LDS or scratch."""
    shadow, size = c.shadow, wave_shadow.wave.access.size
    for dword in range((size + 3) // 4):
        length = min(size - 4 * dword, 4)
        bits = stored_bits(wave_shadow, info, first, dword, lane, length) if wave_shadow.tainted else 0
        if length == 4 and not start & 3 and not bits:
            define_memory(c, start + dword * stride, 1)
            continue
        for byte in range(length):
            position = _position(start, 4 * dword + byte, stride)
            shadow.defined[position] = ~bits >> 8 * byte
            if bits >> 8 * byte & 0xFF:
                shadow.origins[position >> 2] = wave_shadow.registers[first + dword].origin


@compiled
def define_memory(c: Checker, start: int, dwords: int) -> None:
    words = Array.at(U32, c.shadow.defined.address + start)
    for dword in range(dwords):
        words[dword] = ALL


@compiled
def is_defined(c: Checker, start: int, length: int) -> bool:
    """True only if the whole dwords around these bytes are."""
    words, every = Array.at(U32, c.shadow.defined.address), ALL
    for dword in range(start >> 2, start + length + 3 >> 2):
        every &= words[dword]
    return every == ALL


@compiled
def load(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, start: int, stride: int, lane: int, first: int
) -> None:
    """One lane has loaded the registers from `first` on from LDS or scratch."""
    shadow, size = c.shadow, wave_shadow.wave.access.size
    for dword in range(dwords_read(wave_shadow, info, first)):
        if not start & 3 and is_defined(c, start + dword * stride, 4):
            continue
        bits, origin = 0, 0
        for byte in range(min(size - 4 * dword, 4)):
            position = _position(start, 4 * dword + byte, stride)
            bits |= (shadow.defined[position] ^ 0xFF) << 8 * byte
            if bits and not origin:
                origin = _origin_of(c, wave_shadow, position)
        if bits:
            receive(wave_shadow, info, first + dword, lane, bits, origin)


@compiled
def _origin_of(c: Checker, wave_shadow: WaveShadow, position: int) -> int:
    if c.shadow.origins[position >> 2]:
        return c.shadow.origins[position >> 2]
    if position < c.shadow.lds_end:
        offset = position - wave_shadow.group_shadow.lds
        return origin_at(c, IN_LDS, offset) | (offset >= wave_shadow.wave.lds_size)
    offset = position - wave_shadow.scratch
    return origin_at(c, IN_SCRATCH, offset // (4 * wave_shadow.wave.lane_count) * 4 + (offset & 3))


@compiled
def update(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, start: int, lane: int) -> None:
    """One lane's atomic in LDS."""
    shadow, size = c.shadow, wave_shadow.wave.access.size
    origin = 0
    if not is_defined(c, start, size):
        load(c, wave_shadow, info, start, 4, lane, info.dst)
        origin = _origin_of(c, wave_shadow, start)
    if info.traits & Trait.REPLACES:
        store(c, wave_shadow, info, start, 4, lane, info.data)
        return
    if not origin and info.data_count and bits_in(wave_shadow, info.data, lane):
        origin = wave_shadow.registers[info.data].origin
        clear(shadow.defined.address + start, size)
    if origin:
        shadow.origins[start >> 2] = origin | COMPUTED


@compiled
def load_device(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    region: Region,
    buffer: Buffer,
    start: int,
    size: int,
    lane: int,
    first: int,
) -> None:
    """One lane has loaded bytes that may be unwritten, or lie just past the end, as widened loads do."""
    for dword in range(min((size + 3) // 4, dwords_read(wave_shadow, info, first))):
        bits, origin = 0, 0
        for byte in range(min(size - 4 * dword, 4)):
            offset = start + 4 * dword + byte
            if offset >= region.size or unwritten.is_unwritten(buffer, region.host, region.size, offset):
                bits |= 0xFF << 8 * byte
                if not origin:
                    origin = origin_at(c, IN_DEVICE, buffer.position + offset) | (offset >= region.size)
        if bits:
            receive(wave_shadow, info, first + dword, lane, bits, origin)


@compiled
def copy_to_lds(c: Checker, region: Region, buffer: Buffer, start: int, size: int, position: int) -> None:
    """One lane has loaded bytes that may be unwritten straight to that position in LDS."""
    for byte in range(min(size, region.size - start)):
        if unwritten.is_unwritten(buffer, region.host, region.size, start + byte):
            c.shadow.defined[position + byte] = 0
            c.shadow.origins[position + byte >> 2] = origin_at(c, IN_DEVICE, buffer.position + start + byte)


@compiled
def update_device(
    c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, buffer: Buffer, offset: int, lane: int
) -> None:
    """One lane's atomic. `originals` has what it found, if that may have been unwritten."""
    host, end = c.shadow.originals.address + buffer.position, offset + wave_shadow.wave.access.size
    for byte in range(offset, offset if info.traits & Trait.REPLACES else end):
        if unwritten.is_unwritten(buffer, host, end, byte):
            origin = origin_at(c, IN_DEVICE, buffer.position + byte)
            report(c, wave_shadow, Problem.UNDEFINED_OUTPUT, lane, origin)
            return
