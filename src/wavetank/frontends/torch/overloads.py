"""Python functions for PyTorch's operators, under a dispatch key that only the backend calls."""

import collections
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
Given = dict[str, Any]  # An operator's arguments by name.
Guard = Callable[[Given], None]


class Overloads:
    def __init__(self, key: str) -> None:
        self._key = key
        self._functions: dict[str, Callable[..., Any]] = {}
        self._guards: dict[str, list[Guard]] = collections.defaultdict(list)

    def __call__(self, *names: str) -> Callable[[Function], Function]:
        """A decorator. The function gets the operator, such as `aten.add.Tensor`, ahead of its arguments."""

        def add(function: Function) -> Function:
            self._functions.update(dict.fromkeys(names, function))
            return function

        return add

    def guard(self, stem: str, check: Guard) -> None:
        """`check` sees the arguments of each form of the operator first, and may raise."""
        for name in forms(stem):
            self._guards[name].append(check)

    def register(self, wrap: Callable[..., Any] = functools.partial) -> None:
        """`wrap` takes a function and its operator. Those that this release lacks are left out."""
        import torch

        self._library = torch.library.Library("aten", "IMPL")  # They last as long as it does.
        for name, function in (dict.fromkeys(self._guards, _itself) | self._functions).items():
            stem, _, overload = name.partition(".")
            if operator := getattr(getattr(torch.ops.aten, stem, None), overload or "default", None):
                own = _guarded(function, self._guards[name]) if name in self._guards else function
                self._library.impl(name, wrap(own, operator), self._key)


def forms(stem: str) -> Iterator[str]:
    """The names of an operator's overloads, also of those that work in place."""
    import torch

    for packet in (stem, f"{stem}_"):
        if hasattr(torch.ops.aten, packet):
            overloads = getattr(torch.ops.aten, packet).overloads()
            names = (f"{packet}.{each}".removesuffix(".default") for each in overloads)
            yield from (name for name in names if torch._C._dispatch_has_kernel(f"aten::{name}"))


def by_name(operator: Any, arguments: tuple[Any, ...], options: Given) -> Given:
    defaults = _defaults(operator)
    return defaults | dict(zip(defaults, arguments, strict=False)) | options


@functools.cache
def _defaults(operator: Any) -> Given:
    return {each.name: each.default_value for each in operator._schema.arguments}


def _itself(operator: Any, *arguments: Any, **options: Any) -> Any:
    return operator(*arguments, **options)


def _guarded(function: Callable[..., Any], checks: list[Guard]) -> Callable[..., Any]:
    def call(operator: Any, *arguments: Any, **options: Any) -> Any:
        for check in checks:
            check(by_name(operator, arguments, options))
        return function(operator, *arguments, **options)

    return call
