"""Operators that make each element from the same element of their arguments."""

import functools
import re
from collections.abc import Callable
from typing import Any

import torch

from wavetank.frontends.torch.host.precision import takes_reciprocal
from wavetank.frontends.torch.overloads import Given, forms
from wavetank.frontends.torch.standins import launching, loops, stand_in
from wavetank.frontends.torch.standins.launching import require

_TANH = "tanh(C(0.7978845608028654) * (self + C(0.044715) * self * self * self))"
_ERF = "(1 + erf(self * C(0.7071067811865476))) / 2"
_POWERS = {
    2: "self * self",
    3: "self * self * self",
    0.5: "sqrt(self)",
    -0.5: "1 / sqrt(self)",
    -1: "1 / self",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def _gelu_backward(given: Given) -> str:
    if given["approximate"] == "none":
        return f"grad_output * ({_ERF} + self * exp(self * self / -2) * C(0.3989422804014327))"
    slope = "C(0.7978845608028654) * (1 + C(0.134145) * self * self)"
    return f"grad_output * (1 + {_TANH}) * (1 + self * (1 - {_TANH}) * {slope}) / 2"


def _power(given: Given) -> str:
    exponent = given["exponent"]
    special = None if torch.is_tensor(exponent) else _POWERS.get(exponent)
    return f"(exponent, {special})" if special else "pow(self, exponent)"


def _clamp(given: Given) -> str:
    above = "self" if given.get("min") is None else "larger(self, min)"
    return above if given.get("max") is None else f"smaller({above}, max)"


# Each is in terms of its operator's parameters. One that has an argument which is not named here declines.
_FOR_ANY_TYPE: dict[str, str | Callable[[Given], str]] = {
    **{name: f"self {sign} other" for name, sign in _COMPARISONS.items()},
    "add": "self + alpha * other",
    "sub": "self - alpha * other",
    "rsub": "other - alpha * self",
    "mul": "self * other",
    "neg": "-self",
    "abs": "self <= 0 ? 0 - self : self",
    "sign": "(self > 0) - (self < 0)",
    "sgn": "(self > 0) - (self < 0)",
    "maximum": "larger(self, other)",
    "minimum": "smaller(self, other)",
    "where": "condition ? self : other",
    "masked_fill": "mask ? value : self",
    "isnan": "self != self",
    "isneginf": "self == -INF",
    "logical_and": "self && other",
    "logical_or": "self || other",
    "logical_not": "!self",
    "relu": "larger(self, C(0))",
    "threshold": "self <= threshold ? value : self",
    "threshold_backward": "self <= threshold ? 0 : grad_output",
    "addcmul": "self + value * tensor1 * tensor2",
    **dict.fromkeys(("clamp", "clamp_min", "clamp_max"), _clamp),
}
_FOR_INTEGERS = {
    "bitwise_and": "self & other",
    "bitwise_or": "self | other",
    "bitwise_xor": "self ^ other",
    "bitwise_not": "__is_same(C, bool) ? !self : ~self",
}
_FOR_FLOATS: dict[str, str | Callable[[Given], str]] = {
    **{name: f"{name}(self)" for name in ("exp", "exp2", "expm1", "log", "log2", "log1p", "sqrt", "erf")},
    **{name: f"{name}(self)" for name in ("sin", "cos", "tanh", "sigmoid", "floor", "ceil", "trunc")},
    "round": "rint(self)",
    "div": lambda given: "self * other" if takes_reciprocal(given) else "self / other",
    "reciprocal": "1 / self",
    "rsqrt": "1 / sqrt(self)",
    "pow": _power,
    "addcdiv": "self + value * (tensor1 / tensor2)",
    "lerp": "weight < C(0.5) ? self + weight * (end - self) : end - (end - self) * (1 - weight)",
    "sigmoid_backward": "grad_output * (1 - output) * output",
    "tanh_backward": "grad_output * (1 - output * output)",
    "silu": "self * sigmoid(self)",
    "silu_backward": "grad_output * sigmoid(self) * (1 + self * (1 - sigmoid(self)))",
    "gelu": lambda given: f"self * {_ERF}" if given["approximate"] == "none" else f"self * (1 + {_TANH}) / 2",
    "gelu_backward": _gelu_backward,
    "hardtanh": "smaller(larger(self, min_val), max_val)",
    "hardtanh_backward": "self <= min_val || self >= max_val ? 0 : grad_output",
    "leaky_relu": "self > 0 ? self : self * negative_slope",
    "hardsigmoid": "smaller(larger(self + 3, C(0)), C(6)) / 6",
    "hardswish": "self * smaller(larger(self + 3, C(0)), C(6)) / 6",
    "softplus": "self * beta > threshold ? self : log1p(exp(self * beta)) / beta",
    "native_dropout_backward": "grad_output * mask * scale",
}
_ALL = _FOR_ANY_TYPE | _FOR_INTEGERS | _FOR_FLOATS
_TESTS = {*_COMPARISONS, "isnan", "isneginf", "logical_and", "logical_or", "logical_not"}


@functools.cache
def _body(expression: str, names: tuple[str, ...]) -> str | None:
    """Every operand is first converted to the type that they have in common."""
    if not all(re.search(rf"\b{name}\b", expression) for name in names):
        return None
    return "result = " + re.sub(rf"\b({'|'.join(names)})\b(?!\()", r"C(\1_in)", expression) + ";"


@stand_in(*(name for stem in _ALL for name in forms(stem)))
def _pointwise(operator: Any, given: Given) -> Any:
    name, outs = (
        operator._opname.removesuffix("_"),
        {each.name for each in operator._schema.arguments if each.is_out},
    )
    expression = _ALL[name] if isinstance(_ALL[name], str) else _ALL[name](given)  # type: ignore[operator]
    operands = {
        key: each
        for key, each in given.items()
        if key not in outs and key != "approximate" and each is not None
    }
    require(body := _body(str(expression), tuple(operands)))
    result = launching.results(operator, given)
    dtype = (
        _common_type(operands, result) if outs or name in _TESTS or operator._opname != name else result.dtype
    )
    require(
        dtype.is_floating_point
        if name in _FOR_FLOATS
        else name not in _FOR_INTEGERS or not dtype.is_floating_point
    )
    if name in _COMPARISONS and dtype.is_floating_point and not torch.is_tensor(other := operands["other"]):
        operands["other"] = torch.tensor(other, dtype=dtype, device="cpu").item()
    if name == "div" and takes_reciprocal(given):
        operands["other"] = 1 / given["other"]
    loops.elementwise(
        str(body), result.shape, dtype, result=result, **{f"{key}_in": each for key, each in operands.items()}
    )
    return result


def _common_type(operands: Given, result: Any) -> Any:
    first, *others = (
        each for name, each in operands.items() if name not in ("alpha", "value", "condition", "mask")
    )
    kinds = (torch.result_type(first, other) for other in others or [first])
    return functools.reduce(torch.promote_types, kinds)


@stand_in("fill_.Scalar", "zero_")
def _fill(operator: Any, given: Given) -> Any:
    result = launching.results(operator, given)
    try:
        value = torch.full((), given.get("value", 0), dtype=result.dtype, device="cpu")
    except RuntimeError:  # It does not fit.
        raise launching.Declined from None
    loops.elementwise("result = value;", result.shape, result.dtype, result=result, value=value)
    return result


@stand_in("copy_")
def _copy(operator: Any, given: Given) -> Any:
    result, source = given["self"], given["src"]
    require(torch._debug_has_internal_overlap(result) != 1 and not torch._C._is_alias_of(result, source))
    require(
        source.dim() <= result.dim()
        and all(own in (1, size) for own, size in zip(source.shape[::-1], result.shape[::-1], strict=False))
    )
    copy(result, source)
    return result


def copy(result: Any, source: Any) -> None:
    # As in PyTorch, a float reaches an unsigned byte by way of a signed integer.
    body = "result = long(source);" if result.dtype == torch.uint8 else "result = source;"
    loops.elementwise(body, result.shape, result.dtype, claims=False, result=result, source=source)
