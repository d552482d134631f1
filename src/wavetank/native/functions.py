"""The decorators that turn a Python function into machine code."""

import ctypes
import functools
import inspect
import sys
import typing
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import MethodType, NoneType
from typing import Any, TypeVar, cast

from wavetank.native import float_control, flow, linker
from wavetank.native.module import Body, Module, body, emitting
from wavetank.native.structs import Slot, ctype, slot_for
from wavetank.native.values import Value, call
from wavetank.support import cache

Function = TypeVar("Function", bound=Callable[..., Any])


class Compiled:
    """Called by the host, it runs as machine code. Called while code is emitted, it emits a call."""

    def __init__(self, function: Callable[..., Any], is_shared: bool) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.is_shared = is_shared
        self.name = f"{function.__module__}:{function.__qualname__}"

    def __get__(self, struct: object, owner: type) -> Any:
        return self if struct is None else MethodType(self, struct)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        parameters, result = self._slots
        if named or len(arguments) != len(parameters):
            bound = inspect.signature(self.function).bind(*arguments, **named)
            bound.apply_defaults()
            arguments = bound.args
        pairs = zip(parameters.values(), arguments, strict=True)
        if emitting():
            values = [slot.emitted(argument) for slot, argument in pairs]
            number = call(self._symbol_in(body().module), result.register if result else None, *values)
        else:
            number = self._entry(*(slot.pack(argument) for slot, argument in pairs))
        return result.unpack(number) if result else None

    @functools.cached_property
    def _slots(self) -> tuple[dict[str, Slot], Slot | None]:
        hints = typing.get_type_hints(self.function, include_extras=True)
        if "." in self.function.__qualname__:
            hints["self"] = getattr(
                sys.modules[self.function.__module__], self.function.__qualname__.split(".")[0]
            )
        returns = hints["return"]
        parameters = {name: slot_for(hints[name]) for name in inspect.signature(self.function).parameters}
        return parameters, None if returns is NoneType else slot_for(returns)

    @functools.cached_property
    def unit(self) -> linker.Unit:
        key = cache.key(self.name, cache.code_key(self.function.__code__.co_filename))
        symbol = f"{self.function.__name__}_{key}"
        return linker.Unit(symbol, functools.partial(self._export, symbol))

    @functools.cached_property
    def _entry(self) -> Any:
        parameters, result = self._slots
        kinds = [ctype(slot.register) for slot in parameters.values()]
        (address,) = linker.load([self.unit])
        return ctypes.CFUNCTYPE(ctype(result.register) if result else None, *kinds)(address)

    def _symbol_in(self, module: Module) -> str:
        if self.is_shared:
            module.imports.add(self.name)
            return self.unit.symbol
        if self.name not in module.symbols:
            self._define(module, self.name, "internal ")
        return self.name

    def _export(self, symbol: str, module: Module) -> None:
        parameters, result = self._slots
        # The host reads a whole byte where LLVM would set only one bit.
        prefix = "zeroext " if result and result.register.llvm == "i1" else ""
        if self.is_shared or not float_control.IS_GUARDED:
            return self._define(module, symbol, prefix)
        self._define(module, self.name, "internal ", "noinline")
        with self._function(module, symbol, prefix):
            values = [Value(slot.register, f"%p{index}") for index, slot in enumerate(parameters.values())]
            with float_control.defaults():
                returned = call(self.name, result.register if result else None, *values)
            flow.leave(returned if result else None)

    def _define(self, module: Module, symbol: str, prefix: str, traits: str = "") -> None:
        from wavetank.native.statements import emit_function  # Only a build needs the compiler.

        with self._function(module, symbol, prefix, traits):
            emit_function(self.function, *self._slots)

    def _function(
        self, module: Module, symbol: str, prefix: str, traits: str = ""
    ) -> AbstractContextManager[Body]:
        parameters, result = self._slots
        returns = result.register.llvm if result else "void"
        return module.define(
            symbol, prefix + returns, [slot.register.llvm for slot in parameters.values()], traits
        )


def compiled(function: Function) -> Function:
    """Compile a module-level function or a Struct's method. Each caller gets a copy that LLVM may inline."""
    return cast(Function, Compiled(function, is_shared=False))


def shared(function: Function) -> Function:
    """Like `compiled`, but built once and kept out of line: for a large function with many callers."""
    return cast(Function, Compiled(function, is_shared=True))
