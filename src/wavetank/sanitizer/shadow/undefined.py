"""Keeps the undefined bits of registers, and reports those that matter.

Reading them is no bug: compilers widen loads, speculate them, and copy the padding of structs.
"""

from wavetank.code.listing import Action
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import U16, Array, compiled
from wavetank.native.primitives import clear, lowest_bit
from wavetank.sanitizer.shadow.log import NOBODY, Problem
from wavetank.sanitizer.shadow.state import (
    BITS_READ,
    Buffer,
    Checker,
    InstructionInfo,
    Trait,
    WaveShadow,
    bits_of,
    exec_of,
    values_of,
    who,
    width_of,
)
from wavetank.semantics.memory.images.state import Use, texture_of

ALL = 0xFFFFFFFF

# An origin is an instruction's index, an offset, a space, a bit that is always set, and COMPUTED.
COMPUTED = 1  # The bits are more than a copy, so they cannot be padding.
IN_LDS, IN_SCRATCH, IN_DEVICE, IN_NO_LANE, IN_INACTIVE_LANE, IN_NO_ARRAY = range(6)
IN_RACE = 7  # In place of the index and the offset it has bits as `Checker.used_loads` does.
_OFFSET_SHIFT, _OFFSET_BITS = 5, 38
_INDEX_SHIFT = _OFFSET_SHIFT + _OFFSET_BITS
MAX_SUSPECTS = (63 - _OFFSET_SHIFT) // 2


def space_and_offset(origin: int) -> tuple[int, int]:
    return origin >> 2 & 7, origin >> _OFFSET_SHIFT & (1 << _OFFSET_BITS) - 1


@compiled
def origin_at(c: Checker, space: int, offset: int) -> int:
    return c.index << _INDEX_SHIFT | (offset & (1 << _OFFSET_BITS) - 1) << _OFFSET_SHIFT | space << 2 | 2


@compiled
def index_of(origin: int) -> int:
    return origin >> _INDEX_SHIFT & 0x1FFFFF


@compiled
def of_race(loads: int) -> int:
    return loads << _OFFSET_SHIFT | IN_RACE << 2 | 2 | COMPUTED


@compiled
def is_of_race(origin: int) -> bool:
    return origin >> 2 & 7 == IN_RACE


@compiled
def merged(first: int, second: int) -> int:
    """One origin is enough for a message, but a replay must not lose sight of any racing load."""
    if is_of_race(second):
        return first | second if is_of_race(first) else second
    return first if first else second


@compiled
def report(c: Checker, wave_shadow: WaveShadow, problem: int, lane: int, origin: int) -> None:
    if is_of_race(origin) and problem == Problem.UNDEFINED_BRANCH and c.detours[c.index]:
        wave_shadow.steered |= origin >> _OFFSET_SHIFT
    elif is_of_race(origin):
        c.used_loads |= origin >> _OFFSET_SHIFT
    else:
        c.log.add(problem, c.index, who(wave_shadow, lane), index_of(origin), NOBODY, origin)


@compiled
def bits_in(wave_shadow: WaveShadow, register: int, lane: int) -> int:
    if not wave_shadow.registers[register].origin:
        return 0
    return bits_of(wave_shadow, register)[lane if register >= FIRST_VGPR else 0]


@compiled
def set_bits(wave_shadow: WaveShadow, number: int, lane: int, bits: int, origin: int) -> None:
    """Call `tidy` once all lanes are set."""
    register = wave_shadow.registers[number]
    if bits and not register.origin:
        clear(bits_of(wave_shadow, number).address, 4 * width_of(wave_shadow.wave, number))
        wave_shadow.tainted += 1
    if bits:
        register.origin = merged(register.origin, origin)
    if register.origin:
        bits_of(wave_shadow, number)[lane] = bits


@compiled
def define(wave_shadow: WaveShadow, number: int) -> None:
    wave_shadow.tainted -= wave_shadow.registers[number].origin != 0
    wave_shadow.registers[number].origin = 0


@compiled
def tidy(wave_shadow: WaveShadow, number: int) -> None:
    if wave_shadow.registers[number].origin:
        bits, any_bits = bits_of(wave_shadow, number), 0
        for lane in range(width_of(wave_shadow.wave, number)):
            any_bits |= bits[lane]
        if not any_bits:
            define(wave_shadow, number)


@compiled
def lanes_with_bits(wave_shadow: WaveShadow, number: int) -> int:
    if not wave_shadow.registers[number].origin:
        return 0
    if number < FIRST_VGPR:
        return -1
    bits, lanes = bits_of(wave_shadow, number), 0
    for lane in range(wave_shadow.wave.lane_count):
        lanes |= (bits[lane] != 0) << lane
    return lanes


@compiled
def check_addresses(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    active = 1 if info.traits & Trait.SCALAR else exec_of(wave_shadow.wave)
    for position in range(info.address_count):
        number = info.registers[position]
        lanes = lanes_with_bits(wave_shadow, number) & active
        if lanes:
            report(
                c,
                wave_shadow,
                Problem.UNDEFINED_ADDRESS,
                lowest_bit(lanes),
                wave_shadow.registers[number].origin,
            )
            if not c.is_replay:
                return


@compiled
def check_jump(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    """A branch on VCC is decided as soon as one defined bit is set."""
    origin, is_decided = 0, False
    for position in range(info.read_count):
        number = info.registers[position]
        origin = merged(wave_shadow.registers[number].origin, origin)
        is_decided = (
            is_decided or values_of(wave_shadow.wave, number)[0] & ~bits_in(wave_shadow, number, 0) != 0
        )
    if origin and not (is_decided and info.compared):
        report(c, wave_shadow, Problem.UNDEFINED_BRANCH, lowest_bit(exec_of(wave_shadow.wave)), origin)


@compiled
def stored_bits(
    wave_shadow: WaveShadow, info: InstructionInfo, first: int, dword: int, lane: int, length: int
) -> int:
    bits = bits_in(wave_shadow, first + dword, lane) if dword < info.data_count else 0
    return (bits >> 16 if info.traits & Trait.HIGH_HALF else bits) & (1 << 8 * length) - 1


@compiled
def check_output(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    buffer: Buffer,
    offset: int,
    size: int,
    lane: int,
    spared: int,
) -> None:
    """A copy may carry padding. Where the type does not say which bytes are, a part of a store may be.

    `spared` are the bits of each dword that an atomic leaves as they were.
    """
    origin, is_whole = 0, True
    for dword in range(min((size + 3) // 4, info.data_count)):
        length = min(size - 4 * dword, 4)
        bits = stored_bits(wave_shadow, info, info.data, dword, lane, length) & ~spared
        is_whole = is_whole and bits == (1 << 8 * length) - 1
        if not bits:
            continue
        origin = wave_shadow.registers[info.data + dword].origin
        matters = origin & COMPUTED != 0 or info.action == Action.ATOMIC
        for byte in range(length if buffer.element else 0):
            if bits >> 8 * byte & 0xFF and buffer.members[(offset + 4 * dword + byte) % buffer.element]:
                matters = True
        if matters:
            report(c, wave_shadow, Problem.UNDEFINED_OUTPUT, lane, origin)
            if not c.is_replay:
                return
    if origin and is_whole and not buffer.element:
        report(c, wave_shadow, Problem.UNDEFINED_OUTPUT, lane, origin)


@compiled
def check_texel(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, lane: int) -> None:
    """Nothing in a texel is padding, but its format may have fewer channels than a store sends."""
    texture = texture_of(wave_shadow.wave.access)
    channels = (8 << texture.size_shift) // max(texture.entry & 63, 8)
    shift, mask = 1 if texture.use & Use.PAIRED_DATA else 0, 0xFFFF if texture.use & Use.HALF_DATA else ALL
    for component in range(min(channels, texture.dmask.bit_count(), info.data_count << shift)):
        number = info.data + (component >> shift)
        if bits_in(wave_shadow, number, lane) >> 16 * (component & shift) & mask:
            report(c, wave_shadow, Problem.UNDEFINED_OUTPUT, lane, wave_shadow.registers[number].origin)
            return


@compiled
def dwords_read(wave_shadow: WaveShadow, info: InstructionInfo, first: int) -> int:
    """Those of one lane that a load hands on, the first of them to that register unless it transposes."""
    count = (wave_shadow.wave.access.size + 3) // 4
    return count if info.destinations else min(count, info.dst + info.dst_count - first)


@compiled
def receive(
    wave_shadow: WaveShadow, info: InstructionInfo, number: int, lane: int, bits: int, origin: int
) -> None:
    """A lane has read a dword with these undefined bits, which a plain load would put in that register."""
    size = wave_shadow.wave.access.size
    if info.destinations and bits:
        _scatter(wave_shadow, info, lane * BITS_READ + 32 * (number - info.dst), bits, origin)
        return
    if info.traits & Trait.SIGNED and bits >> 8 * size - 1:
        bits |= ALL << 8 * size & ALL
    if info.traits & Trait.LOW_HALF:
        bits = bits_in(wave_shadow, number, lane) & 0xFFFF0000 | bits & 0xFFFF
    elif info.traits & Trait.HIGH_HALF:
        bits = bits_in(wave_shadow, number, lane) & 0xFFFF | bits << 16 & ALL
    set_bits(wave_shadow, number, lane, bits, origin)


@compiled
def _scatter(wave_shadow: WaveShadow, info: InstructionInfo, first: int, bits: int, origin: int) -> None:
    while bits:
        place = Array.at(U16, info.destinations)[first + lowest_bit(bits)]
        bits &= bits - 1
        lane, number = place // BITS_READ, info.dst + place % BITS_READ // 32
        set_bits(wave_shadow, number, lane, bits_in(wave_shadow, number, lane) | 1 << place % 32, origin)


@compiled
def forget_results(wave_shadow: WaveShadow, info: InstructionInfo) -> None:
    """Take what an instruction returns as defined."""
    active = 1 if info.traits & Trait.SCALAR else exec_of(wave_shadow.wave)
    for number in range(info.dst, info.dst + info.dst_count):
        if wave_shadow.registers[number].origin:
            for lane in range(width_of(wave_shadow.wave, number)):
                if active >> lane & 1:
                    receive(wave_shadow, info, number, lane, 0, 0)
            tidy(wave_shadow, number)
