"""How each generation adds products to an accumulator, to the bit. docs/matrices.md describes the models.

A model that aligns its terms is written once, for any float type that holds them exactly. f32 does
where all numbers are *ordinary*, and is the fast path. f64 always does, and then infinities and NaNs are seen
to as well.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from wavetank.native import flow, ops
from wavetank.native.types import Type, f16, f32, f64, i32, i64, u32, u64
from wavetank.native.values import Value, emit, intrinsic, select
from wavetank.semantics import floats

_ZERO_EXPONENT = -4096  # A product with a zero in it never sets the alignment.
_FRACTION_BITS = 24  # What is kept of each product, below the largest exponent among them.
# Within these exponents no term, scale or sum of any model leaves the range of f32.
_ORDINARY_FACTORS, _ORDINARY_ADDENDS = (-36, 24), (-70, 90)
# The alignment where all products are zero. Its unit in f32 has the exponent field 0, and so is zero too.
_LEAST_TOP = {32: -103, 64: -900}
_FACTOR_NANS = {"f32": 0xFFC00A3D, "f16": 0xFFC7A000, "bf16": 0xFFFD0000}  # RDNA's, as f32.


class Factor(NamedTuple):
    value: Value
    exponent: Value  # As its own format stores it, so a denormal has that of the smallest normal number.


class Product(NamedTuple):
    value: Value
    exponent: Value  # The sum of the factors', so the value may be up to four times that power of two.


class Summation(NamedTuple):
    """A row of the tables in matrices.txt, for one instruction."""

    model: str
    step: int  # The products that are added to the accumulator at once.
    group: int
    result: str  # A 16-bit accumulator is carried as the f32 of the same value.
    saturates: bool

    @staticmethod
    def parse(entry: str, depth: int, result: str, saturates: bool) -> "Summation":
        model, *sizes = entry.split(":")
        numbers = [depth // 2 if size == "half" else min(int(size), depth) for size in sizes]
        if not numbers or (model == "integer" and not saturates):
            numbers = [depth]
        return Summation(model, numbers[0], numbers[-1], result, saturates)

    @property
    def types(self) -> tuple[Type, ...]:
        """What it takes factors as. Where there are two, the first is for ordinary numbers."""
        if self.model in ("integer", "fused"):
            return ({"i32": i32, "f32": f32, "f64": f64}[self.result],)
        return (f64,) if self.model == "exact" else (f32, f64)

    @property
    def aligns(self) -> bool:
        """Whether it looks at the factors' exponents."""
        return self.model in _ALIGNING

    def factor(self, value: Value, least_exponent: int) -> Factor:
        """From a narrow float's value, as an f32."""
        if self.model == "pairwise":
            value = select(abs(value) < 2.0**least_exponent, 0.0, value)
        elif self.model == "complemented":
            value = floats.flush(value)
        exponent = ops.maximum(_exponent(value), least_exponent)
        return Factor(value, select(value == 0, _ZERO_EXPONENT, exponent))

    def addend(self, value: Value) -> Value:
        """The accumulator before the first step."""
        if self.model == "pairwise":
            return select(floats.is_tiny(value), 0.0, value)
        return floats.flush(value) if self.model == "complemented" else value

    def add(self, a: Sequence[Factor], b: Sequence[Factor], c: Value) -> Value:
        """One step."""
        if self.model == "integer":
            return _integer(self, a, b, c)
        if self.model == "fused":
            return _fused(self, a, b, c)
        products = [Product(y.value * x.value, y.exponent + x.exponent) for x, y in zip(a, b, strict=True)]
        total = _MODELS[self.model](self, products, c)
        if products[0].value.type.bits == 64:
            return _with_specials(self, [*a, *b], products, c, total)
        return select(floats.is_infinite(c), c, total) if self.result == "f16" else total


def scaled(factor: Factor, scale: Value, type: Type) -> Factor:
    """Times a power of two, which is an f32."""
    exponent = select(factor.value == 0, _ZERO_EXPONENT, factor.exponent + _exponent(scale))
    return Factor(factor.value.to(type) * scale.to(type), exponent)


def is_ordinary_factor(factor: Factor, may_be_tiny: bool) -> Value:
    low, high = _ORDINARY_FACTORS
    is_small = abs(factor.value) < 2.0 ** (high + 1)
    if not may_be_tiny:
        return is_small
    return is_small & ((factor.exponent >= low) | (factor.exponent == _ZERO_EXPONENT))


def reaches_tiny(least_exponent: int) -> bool:
    return least_exponent < _ORDINARY_FACTORS[0]


def are_ordinary_addends(addends: Sequence[Value]) -> Value:
    """Less one, a zero's bits are the greatest, and so it is not taken for tiny."""
    low, high = (exponent + 127 << 23 for exponent in _ORDINARY_ADDENDS)
    sizes = [floats.magnitude(addend) for addend in addends]
    least = functools.reduce(ops.minimum, (size - 1 for size in sizes))
    return (functools.reduce(ops.maximum, sizes) < high) & (least >= low)


def _exponent(x: Value) -> Value:
    return floats.exponent(x) - 127


def _total(terms: Iterable[Value]) -> Value:
    return functools.reduce(operator.add, terms)


def _integer(rule: Summation, a: Sequence[Factor], b: Sequence[Factor], c: Value) -> Value:
    products = _total(y.value * x.value for x, y in zip(a, b, strict=True))
    return ops.clip(c.to(i64) + products.to(i64), *i32.range).to(i32) if rule.saturates else c + products


def _fused(rule: Summation, a: Sequence[Factor], b: Sequence[Factor], c: Value) -> Value:
    for x, y in zip(a, b, strict=True):
        total = ops.fma(y.value, x.value, c)
        if rule.saturates:
            are_finite = floats.is_finite(c) & floats.is_finite(y.value) & floats.is_finite(x.value)
            total = select(are_finite, saturated(total), total)
        c = total
    return c


def saturated(x: Value) -> Value:
    return select(floats.is_infinite(x), floats.with_sign(floats.largest(x), x), x)


def _exact(rule: Summation, products: Sequence[Product], c: Value) -> Value:
    """CDNA 1. Sums that keep their errors are repeated until the last term is the total, rounded to f64."""
    terms = [flow.Variable(term.type, term) for term in (*(p.value for p in products), c.to(f64))]
    unsettled = flow.Variable(u32, 1)
    with flow.repeat(lambda: unsettled.get() != 0):
        before = [term.get() for term in terms]
        after = _distilled(before)
        for term, value in zip(terms, after, strict=True):
            term.set(value)
        # Ordered comparisons, so that a NaN keeps no loop going.
        has_errors = _any(abs(error) > 0 for error in after[:-1])
        has_moved = _any(abs(new - old) > 0 for new, old in zip(after, before, strict=True))
        unsettled.set(ops.reduce("or", has_errors & has_moved).to(u32))
    total, error = terms[-1].get() + 0.0, terms[-2].get()
    # Rounded to odd, the total still tells which side of an f32's tie it is on.
    truncated = total.unsigned - (floats.is_negative(error) != floats.is_negative(total)).to(u64)
    return select(error == 0, total, (truncated | 1).view(f64)).to(f32)


def _distilled(terms: Sequence[Value]) -> list[Value]:
    """Terms with the same exact sum: the errors of each addition, and then the rounded sum."""
    total, errors = terms[0], []
    for term in terms[1:]:
        rounded = total + term
        taken = rounded - total
        errors.append(total - (rounded - taken) + (term - taken))
        total = rounded
    return [*errors, total]


def _any(conditions: Iterable[Value]) -> Value:
    return functools.reduce(operator.or_, conditions)


def _pairwise(rule: Summation, products: Sequence[Product], c: Value) -> Value:
    """CDNA 2: a tree of f32 additions, each of which flushes."""
    flush: Callable[[Value], Value] = floats.flush if products[0].value.type.bits == 64 else lambda x: x
    terms = [flush(product.value.to(f32)) for product in products]
    while len(terms) > 1:
        terms = [flush(left + right) for left, right in zip(terms[::2], terms[1::2], strict=True)]
    return flush(c + terms[0])


def _whole(x: Value) -> Value:
    """Rounded toward zero. Any i32 will do for an infinity or a NaN, which spares the tests of `to`."""
    type = i32.of(x.type.lanes)
    return emit(type, f"freeze {emit(type, f'fptosi {x} to {type.llvm}')}")


def _floor(x: Value) -> Value:
    return _whole(floats.rounded("floor", x))


def _top(products: Sequence[Product]) -> Value:
    highest = functools.reduce(ops.maximum, (product.exponent for product in products))
    return ops.maximum(highest, _LEAST_TOP[products[0].value.type.bits])


def _aligned_sum(products: Sequence[Product], cut: Callable[[Value], Value]) -> tuple[Value, Value]:
    """The sum in units of the last bit that is kept, and the largest exponent."""
    top = _top(products)
    scale = floats.power_of_two(_FRACTION_BITS - top, products[0].value.type)
    return _total(cut(product.value * scale) for product in products), top


def _shifted(units: Value, distance: Value) -> Value:
    return units >> ops.minimum(distance.unsigned, 31)


def _truncated(rule: Summation, products: Sequence[Product], c: Value) -> Value:
    """CDNA 3's 16-bit and XF32 sums."""
    return _add_late(*_aligned_sum(products, _whole), c, products[0].value.type)


def _interleaved(rule: Summation, products: Sequence[Product], c: Value) -> Value:
    """CDNA 3's 8-bit sums, which align the even and the odd products apart."""
    groups = [_aligned_sum(products[first::2], _whole) for first in (0, 1)]
    top = ops.maximum(groups[0][1], groups[1][1])
    units = _total(_shifted(units, top - own) for units, own in groups)
    is_far_below = ops.maximum(_exponent(c), -126) < top - (_FRACTION_BITS + 1)
    return _add_late(units, top, select(is_far_below, 0.0, c), products[0].value.type)


def _add_late(units: Value, top: Value, c: Value, type: Type) -> Value:
    """C is rounded down to 24 bits below the larger exponent and the products' sum to 32. Their total is
    rounded down to 31 bits below its own exponent, and then to the nearest f32."""
    exponent = ops.maximum(top if type.bits == 32 else ops.maximum(top, -126), _exponent(c))
    distance = ops.minimum((exponent - top).unsigned, 31)  # From there on the products cannot change C.
    whole = _floor(c.to(type) * floats.power_of_two(_FRACTION_BITS - exponent, type)) + (units >> distance)
    kept = ops.leading_zeros(whole ^ whole >> 31 | 1 << 23)  # Of the 8 bits below `whole`.
    if type.bits == 64:  # A denormal total counts as having the least exponent.
        kept = ops.minimum(kept, exponent + 126 + 7)
    fraction = intrinsic("fshr", units, units.like(0), distance) & ~(distance.like(-1) >> kept)
    # Both parts are exact as f32, so their sum is rounded once.
    low = ((whole & 0xFF) << 8 | fraction.unsigned >> 24).to(type)
    total = ops.fma(low, 2.0**-8, (whole & ~0xFF).to(type))
    return (total * floats.power_of_two(exponent - _FRACTION_BITS, type)).to(f32)


def _least_addend_exponent(rule: Summation) -> int:
    return -14 if rule.result == "f16" else -126


def _grid(rule: Summation, top: Value, c: Value) -> Value:
    """The exponent of the last bit that RDNA keeps of any term."""
    return ops.maximum(top - _FRACTION_BITS, ops.maximum(_exponent(c), _least_addend_exponent(rule)) - 26)


def _complemented(rule: Summation, products: Sequence[Product], c: Value) -> Value:
    """RDNA 3. A term whose sign is not C's is subtracted as a ones' complement, so it loses a unit."""
    type = products[0].value.type
    grid = _grid(rule, _top(products), c)
    scale = floats.with_sign(floats.power_of_two(-grid, type), c.to(type))
    terms = [product.value * scale for product in products]
    units = _whole(c.to(type) * scale) + _total(_whole(x) - floats.is_negative(x).to(i32) for x in terms)
    if rule.result == "f16":
        return _to_half(rule, select(floats.is_negative(c), -units, units), grid)
    total = units.to(f32).to(type) * floats.with_sign(floats.power_of_two(grid, type), scale)
    return _to_result(rule, select(abs(total) < 2.0**-126, 0.0, total).to(f32))


def _floored(rule: Summation, products: Sequence[Product], c: Value) -> Value:
    """RDNA 4. Each group is aligned on its own and then with C, always rounding down."""
    type = products[0].value.type
    groups = [_aligned_sum(products[i : i + rule.group], _floor) for i in range(0, len(products), rule.group)]
    grid = _grid(rule, functools.reduce(ops.maximum, (top for _, top in groups)), c)
    addend = c.to(type) * floats.power_of_two(-grid, type)
    is_lost = (abs(addend) < 1) & (grid > _least_addend_exponent(rule))
    units = select(is_lost, 0, _floor(addend))
    units += _total(_shifted(units, grid + _FRACTION_BITS - top) for units, top in groups)
    if rule.result == "f16":
        return _to_half(rule, units, grid)
    return _to_result(rule, (units.to(type) * floats.power_of_two(grid, type)).to(f32) + 0.0)


def _to_half(rule: Summation, units: Value, grid: Value) -> Value:
    half = floats.narrow(units.to(f64) * floats.power_of_two(grid, f64), f16)
    return (saturated(half) if rule.saturates else half).to(f32) + 0.0


def _to_result(rule: Summation, total: Value) -> Value:
    """A bf16 is the f32, cut short."""
    return (total.unsigned & 0xFFFF0000).view(f32) if rule.result == "bf16" else total


def _with_specials(
    rule: Summation, factors: Sequence[Factor], products: Sequence[Product], c: Value, total: Value
) -> Value:
    """The total, except where an infinity or a NaN takes part."""
    values = [product.value for product in products]
    plain = _total(values) + c.to(f64)
    if rule.model in ("complemented", "floored"):
        special = _rdna_special(rule, factors, _total(values), c, plain)
        return select(floats.is_finite(plain), total, special)
    if rule.model == "pairwise":
        return select(floats.is_nan(total), floats.invalid(total), total)
    limited = plain
    if rule.model != "exact":  # CDNA 3 makes a product infinite if it is beyond f32.
        limited = _total(select(abs(x) < 2.0**128, x, x * float("inf")) for x in values) + c.to(f64)
    total = select(floats.is_finite(limited), total, limited.to(f32))
    if rule.saturates:
        total = select(floats.is_finite(plain), saturated(total), total)
    return select(floats.is_nan(total), floats.invalid(total), total)


def _rdna_special(
    rule: Summation, factors: Sequence[Factor], products: Value, c: Value, plain: Value
) -> Value:
    """A NaN among the factors goes before an invalid product, and that before a NaN in C."""
    factor_nan = floats.from_bits(c, _FACTOR_NANS[rule.result])
    invalid = factor_nan if rule.group == 4 else floats.invalid(c)  # The 8-bit formats have only the one.
    special = select(floats.is_nan(c), floats.quiet(c), select(floats.is_nan(plain), invalid, plain.to(f32)))
    special = select(floats.is_nan(products), invalid, special)
    return select(_any(floats.is_nan(factor.value) for factor in factors), factor_nan, special)


_Model = Callable[[Summation, Sequence[Product], Value], Value]
_ALIGNING: dict[str, _Model] = {
    "truncated": _truncated,
    "interleaved": _interleaved,
    "complemented": _complemented,
    "floored": _floored,
}
_MODELS: dict[str, _Model] = {"exact": _exact, "pairwise": _pairwise, **_ALIGNING}
