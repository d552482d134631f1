"""Which bits of an instruction's results are undefined.

The instruction's own handler runs several times, with other values in the undefined bits. A bit that comes
out the same each time is defined. So masks, selects, shuffles and packed halves need no rules of their own.
"""

from wavetank.isa.instruction import Scalar
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import U16, U32, Array, compiled
from wavetank.native.primitives import call_address, copy, lowest_bit
from wavetank.sanitizer.shadow import narrow_atomics, undefined
from wavetank.sanitizer.shadow.log import Problem
from wavetank.sanitizer.shadow.state import (
    Checker,
    InstructionInfo,
    Trait,
    WaveShadow,
    bits_of,
    exec_of,
    values_of,
    width_of,
)
from wavetank.sanitizer.shadow.undefined import ALL, COMPUTED
from wavetank.semantics.mode import GPR_INDEXING
from wavetank.semantics.state import MAX_LANES

_TRIALS = 6
_LARGE = 0x7B7B7B7B  # Large and positive in every format.


@compiled
def _row(space: Array[U32], position: int) -> Array[U32]:
    return Array.at(U32, space.address + 4 * MAX_LANES * position)


@compiled
def propagate(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    """Call it before the instruction executes."""
    wave, registers = wave_shadow.wave, Array.at(U16, info.registers.address)
    reads, first_write, count = info.read_count, info.read_count, info.register_count
    if info.traits & Trait.RELATIVE or wave.mode & GPR_INDEXING:
        registers, reads, first_write, count = c.every_register, c.register_count, 0, c.register_count
    active, origin, is_touched = exec_of(wave), 0, False
    for position in range(count):
        number = registers[position]
        if wave_shadow.registers[number].origin:
            is_touched = True
            if position < reads and (not origin or undefined.lanes_with_bits(wave_shadow, number) & active):
                own = wave_shadow.registers[number].origin | (info.traits & Trait.MOVES == 0) * COMPUTED
                origin = undefined.merged(own, origin)
    if not is_touched:
        return
    # However often an update is tried, it comes to the same, and what it leaves in memory stays undefined.
    is_sure = info.traits & Trait.RETRIES != 0 or narrow_atomics.is_retry_test(c, wave_shadow, info)
    _try_out(c, wave_shadow, registers, first_write, count, 1 if is_sure else _TRIALS)
    # A race does not depend on the data, so a product with zero or a narrow test must not hide it.
    is_strict = undefined.is_of_race(origin) and info.traits & Trait.MIXES != 0
    unsure = 0
    if (is_strict or info.compared) and not is_sure:
        unsure = _unsure_lanes(wave_shadow, info, ALL if is_strict else info.compared)
    for position in range(first_write, count):
        _settle(c, wave_shadow, info, registers[position], position, origin, unsure)
    for number in (Scalar.EXEC, Scalar.EXEC + 1):
        if wave_shadow.registers[number].origin:
            lane = lowest_bit(bits_of(wave_shadow, number)[0]) + 32 * (number - Scalar.EXEC)
            undefined.report(
                c, wave_shadow, Problem.UNDEFINED_BRANCH, lane, wave_shadow.registers[number].origin
            )
            undefined.define(wave_shadow, number)


@compiled
def _try_out(
    c: Checker, wave_shadow: WaveShadow, registers: Array[U16], first_write: int, count: int, trials: int
) -> None:
    """Leaves the bits of each result that were ever one in `ones`, and ever zero in `zeros`."""
    wave = wave_shadow.wave
    for position in range(count):
        number = registers[position]
        copy(_row(c.saved, position).address, values_of(wave, number).address, 4 * width_of(wave, number))
    for trial in range(trials):
        for position in range(count):
            if wave_shadow.registers[registers[position]].origin:
                _disturb(wave_shadow, registers[position], trial)
        call_address(wave.op.handler, wave.address, wave.op.address)
        keep = ALL if trial else 0
        for position in range(first_write, count):
            values, ones, zeros = (
                values_of(wave, registers[position]),
                _row(c.ones, position),
                _row(c.zeros, position),
            )
            for lane in range(width_of(wave, registers[position])):
                ones[lane], zeros[lane] = ones[lane] & keep | values[lane], zeros[lane] & keep | ~values[lane]
        for position in range(count):
            number = registers[position]
            copy(values_of(wave, number).address, _row(c.saved, position).address, 4 * width_of(wave, number))


@compiled
def _disturb(wave_shadow: WaveShadow, number: int, trial: int) -> None:
    values, bits = values_of(wave_shadow.wave, number), bits_of(wave_shadow, number)
    pattern = 0 if trial == 0 else ALL if trial == 1 else _LARGE
    step = 0
    if trial > 2:
        pattern = step = (number * _TRIALS + trial) * 0x1E3779B97F4A7C15 >> 24 & ALL | 1
    for lane in range(width_of(wave_shadow.wave, number)):
        values[lane] = values[lane] & ~bits[lane] | pattern + lane * step & bits[lane]


@compiled
def _unsure_lanes(wave_shadow: WaveShadow, info: InstructionInfo, mask: int) -> int:
    """Trials would hardly ever hit the one value that a test for equality looks for."""
    lanes = 0
    for position in range(info.read_count):
        for lane in range(wave_shadow.wave.lane_count):
            lanes |= (undefined.bits_in(wave_shadow, info.registers[position], lane) & mask != 0) << lane
    return lanes & (1 if info.traits & Trait.SCALAR else exec_of(wave_shadow.wave))


@compiled
def _settle(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    number: int,
    position: int,
    origin: int,
    unsure: int,
) -> None:
    wave, register = wave_shadow.wave, wave_shadow.registers[number]
    ones, zeros, bits = _row(c.ones, position), _row(c.zeros, position), bits_of(wave_shadow, number)
    smeared = exec_of(wave) if info.traits & Trait.FLOAT and number >= FIRST_VGPR else 0
    extra = unsure >> 32 * (number & 1) * (wave.lane_count == 64) & ALL if number < FIRST_VGPR else 0
    if unsure and info.traits & Trait.SCALAR:
        extra = 1 if number == Scalar.SCC else ALL
    any_bits, is_new = 0, False
    for lane in range(width_of(wave, number)):
        found = ones[lane] & zeros[lane] | extra
        if (found and smeared >> lane & 1) or (number >= FIRST_VGPR and unsure >> lane & 1):
            found = ALL
        is_new = is_new or (found != 0 and (not register.origin or found != bits[lane]))
        any_bits |= found
        bits[lane] = found
    if not any_bits:
        undefined.define(wave_shadow, number)
    elif origin and (is_new or origin & COMPUTED or not info.traits & Trait.RELATIVE):
        wave_shadow.tainted += register.origin == 0
        register.origin = undefined.merged(origin, register.origin)
        if origin & COMPUTED and any_bits & (ALL if info.traits & Trait.PAIRED else 0xFFFF):
            wave_shadow.last_computed = origin
