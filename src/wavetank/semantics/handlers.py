"""Builds the native handler of each form."""

import functools
from collections.abc import Sequence

from wavetank.native import flow, linker
from wavetank.native.module import Module
from wavetank.native.types import i32, i64
from wavetank.native.values import Value, call, constant
from wavetank.semantics import mode
from wavetank.semantics.context import Context
from wavetank.semantics.form import Form
from wavetank.semantics.registry import DEFINITIONS
from wavetank.support import cache

_LLVM_ROUNDING = {
    mode.Rounding.TO_ZERO: 0,
    mode.Rounding.NEAREST: 1,
    mode.Rounding.UP: 2,
    mode.Rounding.DOWN: 3,
}
_ARGUMENTS = (Value(i64, "%p0"), Value(i64, "%p1"))


def addresses(forms: Sequence[Form]) -> list[int]:
    """Each form's handler, built or loaded as needed."""
    return linker.load([_unit(form) for form in forms])


@functools.cache
def _unit(form: Form) -> linker.Unit:
    symbol = f"{form.name}_{cache.key(cache.code_key(__file__), repr(form))}"
    return linker.Unit(symbol, functools.partial(_define, form, symbol))


def _define(form: Form, symbol: str, module: Module) -> None:
    rounding = _rounding(form)
    if rounding is mode.Rounding.NEAREST:
        return _define_body(form, symbol, module)
    # LLVM would move arithmetic across a change of the host's rounding, unless a call lies between them.
    _define_body(form, "body", module, "internal ", "noinline")
    with module.define(symbol, "i64", ["i64", "i64"]):
        call("llvm.set.rounding", None, constant(i32, _LLVM_ROUNDING[rounding]))
        result = call("body", i64, *_ARGUMENTS)
        call("llvm.set.rounding", None, constant(i32, _LLVM_ROUNDING[mode.Rounding.NEAREST]))
        flow.leave(result)


def has_own_rounding(form: Form) -> bool:
    return _rounding(form) is not mode.Rounding.NEAREST


def _rounding(form: Form) -> mode.Rounding:
    if rounds := DEFINITIONS[form.name].rounds:
        return mode.rounding(form.mode, rounds)
    return _rounding(form.partner) if form.partner else mode.Rounding.NEAREST


def _define_body(form: Form, symbol: str, module: Module, linkage: str = "", traits: str = "") -> None:
    with module.define(symbol, linkage + "i64", ["i64", "i64"], traits):
        context = Context(form, *_ARGUMENTS)
        DEFINITIONS[form.name].emit(context)
        flow.leave(context.next_op)
