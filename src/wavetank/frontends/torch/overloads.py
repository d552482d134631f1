"""Python functions for PyTorch's operators, under a dispatch key that only the backend calls."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Overloads:
    def __init__(self, key: str) -> None:
        self._key = key
        self._functions: dict[str, Callable[..., Any]] = {}

    def __call__(self, *names: str) -> Callable[[Function], Function]:
        """A decorator. The function gets the operator, such as `aten.add.Tensor`, ahead of its arguments."""

        def add(function: Function) -> Function:
            self._functions.update(dict.fromkeys(names, function))
            return function

        return add

    def register(self, wrap: Callable[..., Any] = functools.partial) -> None:
        """`wrap` takes a function and its operator. Those that this release lacks are left out."""
        import torch

        self._library = torch.library.Library("aten", "IMPL")  # They last as long as it does.
        for name, function in self._functions.items():
            stem, _, overload = name.partition(".")
            if operator := getattr(getattr(torch.ops.aten, stem, None), overload or "default", None):
                self._library.impl(name, wrap(function, operator), self._key)
