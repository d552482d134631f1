"""Python's rules for bool, int and float, in compiled functions. Emitters' other values keep their own."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from wavetank.native import checks, flow, ops
from wavetank.native.structs import Array, Struct, require_exact, slot_for
from wavetank.native.types import boolean, f64, i64, u64
from wavetank.native.values import Value, constant, intrinsic, select, unify

Operator = Callable[[Any, Any], Any]

PLAIN_TYPES = {boolean: bool, i64: int, f64: float}
_RELATIONS: dict[type, Operator] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPERATORS: dict[type, Operator] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    **_RELATIONS,
}
_LOGICAL = (ast.BitAnd, ast.BitOr, ast.BitXor)
_WRAPPING = (ast.Add, ast.Sub, ast.Mult, ast.LShift, *_LOGICAL)  # Low bits depend only on low bits.
_EXACT = 1 << 53  # A double holds every integer up to this.


def kind_of(item: Any) -> type | None:
    """bool, int or float, known or emitted; None for anything else."""
    if isinstance(item, Value):
        return PLAIN_TYPES.get(item.type)
    return next((kind for kind in (bool, int, float) if isinstance(item, kind)), None)


def truth(item: Any) -> Value:
    if isinstance(item, Struct | Array):
        item = item.address
    if not isinstance(item, Value):
        return constant(boolean, bool(item))
    return item if item.type == boolean else item != 0


def number(item: Any) -> Any:
    """A bool as the int that it is in arithmetic."""
    if kind_of(item) is not bool:
        return item
    return item.to(i64) if isinstance(item, Value) else int(item)


def integer(item: Any) -> Value:
    if isinstance(item, float) or (isinstance(item, Value) and item.type.is_float):
        raise TypeError("a float cannot stand for an integer")
    _check_range(item)
    return ops.word(item)


def combine(operation: ast.AST, left: Any, right: Any) -> Any:
    if isinstance(operation, ast.Is | ast.IsNot):
        return combine(
            ast.Eq() if isinstance(operation, ast.Is) else ast.NotEq(), *map(_address, (left, right))
        )
    if isinstance(left, Struct | Array) or isinstance(right, Struct | Array):
        raise TypeError("compare pointers with `is`")
    function, kinds = _OPERATORS[type(operation)], {kind_of(left), kind_of(right)}
    if not _are_plain(left, right) or (isinstance(operation, _LOGICAL) and kinds == {bool}):
        return function(left, right)
    if isinstance(operation, ast.Div | ast.FloorDiv | ast.Mod) and not isinstance(right, Value) and not right:
        raise ZeroDivisionError("division by zero")
    if float in kinds:
        return _combine_floats(operation, left, right)
    if not isinstance(operation, _WRAPPING):
        _check_range(left, right)
    if isinstance(operation, ast.Div):
        return _divide_integers(ops.word(left), right)
    if isinstance(operation, ast.LShift | ast.RShift):
        _check_shift(right)
    return function(ops.word(left), number(right))


def _address(item: Any) -> Any:
    if item is not None and not isinstance(item, Struct | Array):
        raise TypeError("`is` compares pointers and None")
    return 0 if item is None else item.address


def _are_plain(*items: Any) -> bool:
    """Whether all are numbers of Python's, and one at least is emitted."""
    return any(isinstance(item, Value) for item in items) and all(map(kind_of, items))


def _check_range(*items: Any) -> None:
    for item in items:
        if isinstance(item, int) and not i64.range[0] <= item <= i64.range[1]:
            raise OverflowError(
                f"{item:#x} is not a signed 64-bit integer, and wrapping it changes the result"
            )


def _check_shift(count: Any) -> None:
    if not isinstance(count, Value):
        if not 0 <= count < 64:
            raise ValueError(f"a shift by {count}")
    elif checks.ENABLED:
        checks.require(ops.word(count).unsigned < 64, "a shift by {}", ops.word(count))


def _double(item: Any) -> Value:
    return slot_for(float).emitted(item)


def _combine_floats(operation: ast.AST, left: Any, right: Any) -> Any:
    if type(operation) in _RELATIONS:
        relation = _RELATIONS[type(operation)]
        if _may_round(left):
            return _compare_exactly(relation, left, _double(right))
        if _may_round(right):
            return _compare_exactly(lambda a, b: relation(b, a), right, _double(left))
    if isinstance(operation, ast.Div):
        return _divide(_double(left), _double(right))
    return _OPERATORS[type(operation)](_double(left), _double(right))


def _may_round(item: Any) -> bool:
    return kind_of(item) is int and (isinstance(item, Value) or float(item) != item)


def _is_large(value: Value) -> Value:
    return (value + _EXACT).unsigned > 2 * _EXACT


def _compare_exactly(relation: Operator, item: Any, double: Value) -> Value:
    """Rounding keeps the order of an int and a float, but may make them equal."""
    whole = integer(item)
    result = flow.Variable(boolean, relation(whole.to(f64), double))
    with flow.when(flow.rarely(_is_large(whole))), flow.when(whole.to(f64) == double):
        result.set(
            select(double == 2.0**63, constant(boolean, relation(0, 1)), relation(whole, double.to(i64)))
        )
    return result.get()


def _divide(dividend: Value, divisor: Value) -> Value:
    if checks.ENABLED:
        checks.require(divisor != 0, "{:f} divided by zero", dividend.view(i64))
    return dividend / divisor


def _divide_integers(dividend: Value, item: Any) -> Value:
    """Python rounds the true quotient once, where converting large operands first would round thrice."""
    divisor = ops.word(item)
    result = flow.Variable(f64, _divide(dividend.to(f64), divisor.to(f64)))
    if isinstance(item, Value) or abs(item).bit_count() != 1:
        with flow.when(flow.rarely(_is_large(dividend) | _is_large(divisor))):
            magnitude = _long_division(abs(dividend).unsigned, abs(divisor).unsigned)
            result.set(select((dividend ^ divisor) < 0, -magnitude, magnitude))
    return result.get()


def _long_division(dividend: Value, divisor: Value) -> Value:
    """Of magnitudes up to 2**63. It finds 62 bits, and sets the last if any more would be set."""
    bits, up, down = 62, ops.leading_zeros(dividend), ops.leading_zeros(divisor)
    rest, unit, quotient = (
        flow.Variable(u64, dividend << up >> 1),
        divisor << down >> 1,
        flow.Variable(u64, 0),
    )
    with flow.count(bits):
        fits = rest.get() >= unit
        quotient.set(quotient.get() << 1 | fits.to(u64))
        rest.set(select(fits, rest.get() - unit, rest.get()) << 1)
    scale = (down - up + (1023 - (bits - 1)) << 52).view(f64)
    return (quotient.get() | (rest.get() != 0).to(u64)).signed.to(f64) * scale


def _extreme(pick: Callable[[Value, Value], Value], *items: Any) -> Value:
    """A later item wins only if it compares as better, which decides for a NaN and for the two zeros."""
    if len(items) < 2:
        raise TypeError("min and max take two numbers or more")
    has_floats = all(map(kind_of, items)) and any(kind_of(item) is float for item in items)
    if has_floats:
        values = [_double(item) for item in items]
    else:
        values = [integer(item) for item in items] if all(map(kind_of, items)) else list(items)
    best = values[0]
    for value in values[1:]:
        first, second = unify(best, value)
        if first.type.is_float:
            # LLVM 22 takes min(3.0, min(x, 3.0)) for min(x, 3.0), even of a NaN. The fence costs nothing.
            best = intrinsic("arithmetic.fence", pick(second, first))
        else:
            best = pick(first, second)
    if has_floats and checks.ENABLED:
        for item in filter(_may_round, items):
            with flow.when(best == _double(item)):
                require_exact(ops.word(item))
    return best


def _to_int(item: Value) -> Value:
    if checks.ENABLED and item.type == f64:
        checks.require((item >= -(2.0**63)) & (item < 2.0**63), "int({:f}) does not fit", item.view(i64))
    return item.to(i64)


# What stands in for a built-in function whose arguments are not all known.
BUILTINS: dict[Any, Callable[..., Any]] = {
    min: lambda *items: _extreme(ops.minimum, *items),
    max: lambda *items: _extreme(ops.maximum, *items),
    abs: lambda item: abs(number(item)),
    int: _to_int,
    float: lambda item: item.to(f64),
    bool: truth,
    len: len,
}
