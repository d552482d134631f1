"""An atomic on a byte or a half is one on its dword that leaves the rest alone, which may be unwritten.

Compilers make it from a loop of compare-and-swap, or pad the operand with bits that change nothing.
"""

from wavetank.engine.memory.written import BLANK
from wavetank.native import U32, Array, compiled
from wavetank.native.primitives import lowest_bit
from wavetank.sanitizer.shadow import atomics, undefined, unwritten
from wavetank.sanitizer.shadow.state import (
    Buffer,
    Checker,
    InstructionInfo,
    Trait,
    WaveShadow,
    exec_of,
    values_of,
)
from wavetank.sanitizer.shadow.undefined import ALL, COMPUTED
from wavetank.semantics.state import Region

_PIECEWISE = Trait.COMPARES | Trait.KEEPS_AT_ZERO | Trait.KEEPS_AT_ONE | Trait.PAIRED
_SIGNS = 0x80008000


@compiled
def spared_bits(
    wave_shadow: WaveShadow, info: InstructionInfo, region: Region, buffer: Buffer, offset: int, lane: int
) -> int:
    """The bits of its dword that were unwritten, if one lane's atomic was only about the others."""
    access = wave_shadow.wave.access
    if access.size != 4 or not info.traits & _PIECEWISE or info.traits & Trait.SCALAR:
        return 0
    bits, found = 0, access.data.address + 4 * lane
    for byte in range(4):
        is_outside = offset + byte >= region.size
        if is_outside or unwritten.is_unwritten(buffer, found - offset, offset + 4, offset + byte):
            bits |= 0xFF << 8 * byte
    return bits if bits != 0 and bits != ALL and _leaves_alone(wave_shadow, info, lane, bits) else 0


@compiled
def _leaves_alone(wave_shadow: WaveShadow, info: InstructionInfo, lane: int, bits: int) -> bool:
    wave = wave_shadow.wave
    is_operand_lost = info.dst_count != 0 and info.dst == info.data
    if not (info.traits & Trait.COMPARES or is_operand_lost):
        operand = values_of(wave, info.data)[lane] ^ (ALL if info.traits & Trait.KEEPS_AT_ONE else 0)
        return not operand & bits & ~(_SIGNS if info.traits & Trait.PAIRED else 0)
    found = Array.at(U32, wave.access.data.address)[lane]
    changed = found ^ Array.at(U32, wave.access.hosts[lane])[0]
    if changed or (found ^ BLANK) & bits or atomics.has_failed(wave_shadow, info, lane):
        return not changed & bits
    # The fill is a NaN, which comes out of arithmetic as it went in.
    operand = info.data + (info.data_count - 1 if is_operand_lost else 0)
    return wave_shadow.registers[operand].origin | COMPUTED != wave_shadow.last_computed


@compiled
def is_retry_test(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> bool:
    """Whether it compares what a swap found with what it expected, both with the same undefined rest."""
    if info.compared != ALL or info.traits & Trait.SCALAR:
        return False
    first, second, count = 0, 0, 0
    for position in range(info.read_count):
        if wave_shadow.registers[info.registers[position]].origin:
            first, second, count = second, info.registers[position], count + 1
    if count != 2 or not (_is_swapped(c, wave_shadow, first) or _is_swapped(c, wave_shadow, second)):
        return False
    lanes = exec_of(wave_shadow.wave)
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        bits = undefined.bits_in(wave_shadow, first, lane)
        if bits == ALL or bits != undefined.bits_in(wave_shadow, second, lane):
            return False
    return True


@compiled
def _is_swapped(c: Checker, wave_shadow: WaveShadow, number: int) -> bool:
    origin = wave_shadow.registers[number].origin
    return (
        not undefined.is_of_race(origin) and c.infos[undefined.index_of(origin)].traits & Trait.COMPARES != 0
    )
