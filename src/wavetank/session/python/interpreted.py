"""Triton's interpreter runs a kernel as Python. That leaves nothing to check, so the verdict names it."""

import functools
import sys
from typing import Any

from wavetank.session.python import attached

MODULE = "triton.runtime.interpreter"


def attach() -> bool:
    """Returns whether the interpreter is loaded and was not being followed."""
    executor = getattr(sys.modules.get(MODULE), "GridExecutor", None)
    if executor is None or hasattr(executor.__call__, "wavetank_follows"):
        return False
    interpret = executor.__call__

    @functools.wraps(interpret)
    def named(self: Any, *arguments: object, **options: Any) -> object:
        __tracebackhide__ = True
        if not options.get("warmup"):
            attached.leave_out(sentence(getattr(self.fn, "__name__", "a kernel")))
        return interpret(self, *arguments, **options)

    vars(named)["wavetank_follows"] = True
    executor.__call__ = named
    return True


def sentence(kernel: str) -> str:
    return f"{kernel} ran in Triton's interpreter, which makes no machine code; unset TRITON_INTERPRET"
