"""The decorators that turn a Python function into machine code."""

import ctypes
import functools
import inspect
import operator
import typing
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import MethodType, NoneType
from typing import Any, TypeVar, cast

from wavetank.native import checks, failures, float_control, flow, linker, ops
from wavetank.native.module import Body, Module, body, emitting
from wavetank.native.structs import Array, Slot, ctype, slot_for
from wavetank.native.types import Type, i64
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
        self._owner: type | None = None
        self._has_keywords = bool(function.__code__.co_kwonlyargcount)

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner = owner

    def __get__(self, struct: object, owner: type) -> Any:
        return self if struct is None else MethodType(self, struct)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        parameters, result = self._slots
        if named or len(arguments) != len(parameters) or self._has_keywords:
            bound = inspect.signature(self.function).bind(*arguments, **named)
            bound.apply_defaults()
            arguments = tuple(bound.arguments.values())
        if emitting():
            values = [slot.held(each) for slot, each in zip(parameters.values(), arguments, strict=True)]
            values += [ops.word(Array.limit_of(arguments[index])) for index in self._limited]
            number = call(self._symbol_in(body().module), result.register if result else None, *values)
        elif checks.ENABLED:
            limits = (Array.limit_of(arguments[index]) for index in self._limited)
            number = failures.call(*self._guarded, *map(operator.call, self._packers, arguments), *limits)
        else:
            number = self._entry(*map(operator.call, self._packers, arguments))
        return result.unpack(number) if result else None

    @functools.cached_property
    def _slots(self) -> tuple[dict[str, Slot], Slot | None]:
        hints = typing.get_type_hints(self.function, include_extras=True)
        if self._owner:
            hints["self"] = self._owner
        returns = hints["return"]
        parameters = {name: slot_for(hints[name]) for name in inspect.signature(self.function).parameters}
        return parameters, None if returns is NoneType else slot_for(returns)

    @functools.cached_property
    def _packers(self) -> list[Callable[[Any], Any]]:
        return [slot.pack for slot in self._slots[0].values()]

    @property
    def _limited(self) -> list[int]:
        """The positions of the arrays whose lengths a checked build passes after the other arguments."""
        return [
            index for index, slot in enumerate(self._slots[0].values()) if checks.ENABLED and slot.is_array
        ]

    @property
    def _registers(self) -> list[Type]:
        return [slot.register for slot in self._slots[0].values()] + [i64] * len(self._limited)

    @functools.cached_property
    def unit(self) -> linker.Unit:
        key = cache.key(self.name, cache.code_key(self.function.__code__.co_filename))
        symbol = f"{self.function.__name__}_{key}"
        return linker.Unit(symbol, functools.partial(self._export, symbol))

    @functools.cached_property
    def _entry(self) -> Any:
        return self._prototype()(linker.load([self.unit])[0])

    @functools.cached_property
    def _guarded(self) -> tuple[Any, int]:
        """A checked build's way in: the guard for this signature, and the function's address."""
        result = self._slots[1]
        returns, kinds = result.register.llvm if result else "void", [each.llvm for each in self._registers]
        symbol = f"guard_{cache.key(cache.code_key(__file__), returns, *kinds)}"
        unit = linker.Unit(symbol, functools.partial(failures.define_guard, symbol, returns, kinds))
        guard, address = linker.load([unit, self.unit])
        return self._prototype(ctypes.c_void_p, ctypes.c_void_p)(guard), address

    def _prototype(self, *first: Any) -> Any:
        result = self._slots[1]
        return ctypes.CFUNCTYPE(
            ctype(result.register) if result else None, *first, *map(ctype, self._registers)
        )

    def _parameters(self) -> list[Value]:
        return [Value(register, f"%p{index}") for index, register in enumerate(self._registers)]

    def _symbol_in(self, module: Module) -> str:
        if self.is_shared:
            module.imports.add(self.name)
            return self.unit.symbol
        if self.name not in module.symbols:
            self._define(module, self.name, "internal ")
        return self.name

    def _export(self, symbol: str, module: Module) -> None:
        result = self._slots[1]
        # The host reads a whole byte where LLVM would set only one bit.
        prefix = "zeroext " if result and result.register.llvm == "i1" else ""
        if self.is_shared or not float_control.IS_GUARDED:
            return self._define(module, symbol, prefix)
        self._define(module, self.name, "internal ", "noinline")
        with self._function(module, symbol, prefix):
            with float_control.defaults():
                returned = call(self.name, result.register if result else None, *self._parameters())
            flow.leave(returned if result else None)

    def _define(self, module: Module, symbol: str, prefix: str, traits: str = "") -> None:
        from wavetank.native.statements import emit_function  # Only a build needs the compiler.

        with self._function(module, symbol, prefix, traits):
            (slots, result), values = self._slots, self._parameters()
            items = [slot.unpack(value) for slot, value in zip(slots.values(), values, strict=False)]
            for index, limit in zip(self._limited, values[len(slots) :], strict=True):
                items[index].limit = limit
            emit_function(self.function, slots, items, result)

    def _function(
        self, module: Module, symbol: str, prefix: str, traits: str = ""
    ) -> AbstractContextManager[Body]:
        result = self._slots[1]
        returns = result.register.llvm if result else "void"
        return module.define(symbol, prefix + returns, [each.llvm for each in self._registers], traits)


def compiled(function: Function) -> Function:
    """Compile a module-level function or a Struct's method. Each caller gets a copy that LLVM may inline."""
    return cast(Function, Compiled(function, is_shared=False))


def shared(function: Function) -> Function:
    """Like `compiled`, but built once and kept out of line: for a large function with many callers."""
    return cast(Function, Compiled(function, is_shared=True))
