"""The names that a compiled function sees, and which of its locals are sure to have a value."""

import builtins
from collections.abc import Callable
from typing import Any

from wavetank.native import checks, flow, types
from wavetank.native.arithmetic import kind_of
from wavetank.native.structs import Array, PointerSlot, Slot, Struct, slot_for
from wavetank.native.values import Value, constant

Assigned = (
    frozenset[str] | None
)  # The locals that every path to a point has set; None if no path leads there.


def meet(*paths: Assigned) -> Assigned:
    """Where paths join."""
    live = [path for path in paths if path is not None]
    return frozenset.intersection(*live) if live else None


class _VectorSlot(Slot):
    """For a local that holds an emitter's value, of whatever type."""

    def __init__(self, type: types.Type) -> None:
        self.register = type

    def held(self, item: Any) -> Value:
        return constant(self.register, 0).like(item)


def slot_of(item: Any) -> Slot:
    """The kind of local that can hold this item."""
    if isinstance(item, Struct):
        return PointerSlot(type(item))
    if isinstance(item, Array):
        return PointerSlot(item.element)
    if kind := kind_of(item):
        return slot_for(kind)
    if isinstance(item, Value):
        return _VectorSlot(item.type)
    raise TypeError(f"a local cannot hold {item!r}; annotate it, or make it a global")


class Local:
    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self.variable = flow.Variable(slot.register)
        self.limit = flow.Variable(types.i64) if checks.ENABLED and slot.is_array else None

    def get(self) -> Any:
        item = self.slot.unpack(self.variable.get())
        if self.limit:
            item.limit = self.limit.get()
        return item

    def set(self, item: Any) -> None:
        self.variable.set(self.slot.held(item))
        if self.limit:
            self.limit.set(Array.limit_of(item))


class Scope:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._globals, self._local_names = function.__globals__, function.__code__.co_varnames
        self.locals: dict[str, Local] = {}
        self.constants: dict[str, Any] = {}  # The variables of the unrolled loops in hand.
        self.assigned: Assigned = frozenset()

    def get(self, name: str) -> Any:
        if name in self.constants:
            return self.constants[name]
        if name in self._local_names:
            if name not in self.locals or not self.has_value(name):
                raise UnboundLocalError(f"`{name}` may have no value here")
            return self.locals[name].get()
        for names in (self._globals, vars(builtins)):
            if name in names:
                return names[name]
        raise NameError(f"`{name}` is not defined")

    def has_value(self, name: str) -> bool:
        return self.assigned is None or name in self.assigned

    def declare(self, name: str, slot: Slot) -> None:
        if name not in self.locals:
            self.locals[name] = Local(slot)
        elif not self.locals[name].slot.is_like(slot):
            raise TypeError(f"`{name}` has another type already")

    def set(self, name: str, item: Any) -> None:
        if name not in self.locals:
            self.declare(name, slot_of(item))
        self.locals[name].set(item)
        if self.assigned is not None:
            self.assigned |= {name}
