"""Adds a wrapped script's NPU runs to its profile. A run lasts until its NPU is reset or dropped."""

import functools
import itertools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wavetank.session import clocks
from wavetank.session.python import attached

if TYPE_CHECKING:
    from wavetank.npu.sim.core import Core

_UNCHECKED = "the program used the NPU, which has faults of its own but none of these checks"

_numbers = itertools.count(1)


def attach() -> None:
    import importlib

    if attached.is_wrapped():
        npu = importlib.import_module("wavetank.npu.device").NPU
        npu.__init__, npu.reset = clocks.held(_following(npu.__init__)), clocks.held(_ending(npu.reset))


def _following(make: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(make)
    def follow(npu: Any, *arguments: object, **options: object) -> None:
        make(npu, *arguments, **options)
        if attached.session().mode == "check" and attached.session().settings.own_checks:
            attached.leave_out(_UNCHECKED)  # A test of the NPU is not failed for it.
        if attached.session().mode == "profile":
            clocks.follow(npu)
            weakref.finalize(npu, _add, npu._core)

    return follow


def _ending(reset: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(reset)
    def end(npu: Any) -> None:
        _add(npu._core)
        reset(npu)

    return end


def _add(core: "Core") -> None:
    from wavetank.npu import profile
    from wavetank.record import schema

    if core.tally.instructions and attached.session().mode == "profile":
        run = profile.summarise(core, f"NPU run {next(_numbers)}")
        attached.session().add(schema.Record(npu_runs=[run]))
