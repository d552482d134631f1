"""The bits of floating-point numbers, and the hardware's rules for them."""

from wavetank.native import ops
from wavetank.native.types import Type, f16, f32, f64, i32, u16, u32
from wavetank.native.values import Value, constant, intrinsic, select

FLOATS = (f16, f32, f64)
_MANTISSA_BITS = {16: 10, 32: 23, 64: 52}


def mantissa_bits(type: Type) -> int:
    return _MANTISSA_BITS[type.bits]


def bias(type: Type) -> int:
    return (1 << (type.bits - mantissa_bits(type) - 2)) - 1


def infinity_bits(type: Type) -> int:
    return (2 * bias(type) + 1) << mantissa_bits(type)


def sign_bit(type: Type) -> int:
    return 1 << (type.bits - 1)


def quiet_bit(type: Type) -> int:
    return 1 << (mantissa_bits(type) - 1)


def from_bits(like: Value, pattern: int) -> Value:
    return constant(like.type.unsigned, pattern).view(like.type)


def invalid(like: Value) -> Value:
    """The NaN that an invalid operation gives."""
    return from_bits(like, sign_bit(like.type) | infinity_bits(like.type) | quiet_bit(like.type))


def largest(like: Value) -> Value:
    return from_bits(like, infinity_bits(like.type) - 1)


def magnitude(x: Value) -> Value:
    return x.unsigned & ~sign_bit(x.type)


def exponent(x: Value) -> Value:
    """The biased exponent field."""
    return (magnitude(x) >> mantissa_bits(x.type)).to(i32)


def is_negative(x: Value) -> Value:
    return x.signed < 0


def is_nan(x: Value) -> Value:
    return magnitude(x) > infinity_bits(x.type)


def is_infinite(x: Value) -> Value:
    return magnitude(x) == infinity_bits(x.type)


def is_finite(x: Value) -> Value:
    return magnitude(x) < infinity_bits(x.type)


def is_signalling(x: Value) -> Value:
    return is_nan(x) & (x.unsigned & quiet_bit(x.type) == 0)


def is_tiny(x: Value) -> Value:
    """Zero or denormal."""
    return x.unsigned & infinity_bits(x.type) == 0


def quiet(x: Value) -> Value:
    return (x.unsigned | quiet_bit(x.type)).view(x.type)


def quieted(x: Value) -> Value:
    """A NaN made quiet, and any other value as it is."""
    return select(is_nan(x), quiet(x), x)


def with_sign(x: Value, source: Value) -> Value:
    return (magnitude(x) | source.unsigned & sign_bit(x.type)).view(x.type)


def flush(x: Value) -> Value:
    """A denormal becomes a zero of its sign."""
    return select(is_tiny(x), x.unsigned & sign_bit(x.type), x.unsigned).view(x.type)


def roomy(x: Value) -> Value:
    """f16 as f32, where a sum, product or quotient that is rounded again is still rounded correctly."""
    return x.to(f32) if x.type.bits == 16 else x


def fused(a: Value, b: Value, c: Value) -> Value:
    """a * b + c with one rounding. For f16 the result is an f64, which is still to be narrowed."""
    if a.type.bits == 16:
        return a.to(f32).to(f64) * b.to(f32).to(f64) + c.to(f32).to(f64)
    return ops.fma(a, b, c)


def narrow(x: Value, type: Type) -> Value:
    """Round once to a float type."""
    if (x.type.bits, type.bits) != (64, 16):
        return x.to(type)
    # Few hosts convert f64 to f16. Going through an f32 that is rounded to odd gives the same result.
    single = x.to(f32)
    back = single.to(f64)
    truncated = single.unsigned - (abs(back) > abs(x)).to(u32)
    return (truncated | (back != x).to(u32)).view(f32).to(f16)


def truncate_to_half(x: Value) -> Value:
    """An f32 rounded toward zero."""
    half = x.to(f16)
    return (half.unsigned - (abs(half.to(f32)) > abs(x)).to(u16)).view(f16)


def from_bfloat(bits: Value) -> Value:
    return (bits.unsigned.to(u32) << 16).view(f32)


def to_bfloat(x: Value) -> Value:
    """The bits of an f32 rounded to the nearest bfloat16."""
    rounded = x.unsigned + 0x7FFF + (x.unsigned >> 16 & 1)
    return (select(is_nan(x), quiet(x).unsigned, rounded) >> 16).to(u16)


def halves(dword: Value) -> tuple[Value, Value]:
    return dword.to(u16), (dword.unsigned >> 16).to(u16)


def pair(low: Value, high: Value) -> Value:
    """Two 16-bit values in a dword."""
    return low.unsigned.to(u32) | high.unsigned.to(u32) << 16


def power_of_two(power: Value, type: Type) -> Value:
    """The power must be in the type's normal range."""
    return ((power + bias(type)).to(type.unsigned) << mantissa_bits(type)).view(type)


def scale(x: Value, power: Value) -> Value:
    """x * 2**power with one rounding. For f16 and f32 the result is an f64, still to be narrowed."""
    if x.type.bits < 64:
        return roomy(x).to(f64) * power_of_two(ops.clip(power.to(i32), -400, 400), f64)
    for _ in range(2):
        # A step down stops 53 bits short of the denormals, so that only the last product rounds.
        step = select(power > 1023, 1023, select(power < -1022, power.like(53 - 1022), 0))
        x, power = x * power_of_two(step, f64), power - step
    return x * power_of_two(ops.clip(power, -1022, 1023), f64)


def split(x: Value) -> tuple[Value, Value]:
    """frexp: a mantissa in [0.5, 1) and a power. Zero, infinity and NaN come back unchanged, with 0."""
    x = roomy(x)
    tiny, special = is_tiny(x), ~is_finite(x) | (x == 0)
    normal = select(tiny, x * 2.0**60, x)
    power = exponent(normal) - (bias(x.type) - 1) - select(tiny, constant(i32, 60), 0)
    half = (bias(x.type) - 1) << mantissa_bits(x.type)
    mantissa = (normal.unsigned & ~infinity_bits(x.type) | half).view(x.type)
    return select(special, x, mantissa), select(special, 0, power)


def rounded(how: str, x: Value) -> Value:
    """An integral value, by floor, ceil, trunc or roundeven."""
    return intrinsic(how, roomy(x))


def extreme(a: Value, b: Value, greatest: bool, ieee: bool) -> Value:
    """max or min. A NaN loses, except a signalling one in IEEE mode; -0 is less than +0."""
    first, second = (x.signed ^ (x.signed >> (x.type.bits - 1)).unsigned >> 1 for x in (a, b))
    picks_first = first > second if greatest else first < second
    result = select(~is_nan(a) & (is_nan(b) | picks_first), a, b)
    if ieee:
        result = select(is_signalling(a), quiet(a), select(is_signalling(b), quiet(b), result))
    return result


def extreme_number(a: Value, b: Value, greatest: bool) -> Value:
    """IEEE 754's maximumNumber or minimumNumber: any NaN loses, and of two the first is made quiet."""
    return select(is_nan(a) & is_nan(b), quiet(a), extreme(a, b, greatest, ieee=False))


def extreme_or_nan(a: Value, b: Value, greatest: bool) -> Value:
    """IEEE 754's maximum or minimum: a NaN wins, and a signalling one before a quiet one."""
    takes_first = is_nan(a) & (is_signalling(a) | ~is_signalling(b))
    return select(takes_first, quiet(a), select(is_nan(b), quiet(b), extreme(a, b, greatest, ieee=False)))
