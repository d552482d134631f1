"""`do_bench` in simulated time. A simulation repeats exactly, so one run from cold caches is the measure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import triton

from wavetank.frontends.torch import connection
from wavetank.session.python import attached
from wavetank.session.python.accounting import ScriptSession
from wavetank.session.session import Session

_CAUSE = "Triton benchmarks kernels"
_MODES = ("min", "max", "mean", "median", "all")


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """The milliseconds that the kernels of `fn` take. It is called once before, so that it can autotune."""
    if return_mode not in _MODES:
        raise ValueError(f"return_mode is one of {', '.join(_MODES)}, not {return_mode!r}")
    fn()
    for tensor in grad_to_none or ():
        tensor.grad = None
    return _shaped(
        _measure(attached.session(), fn, is_trial=False, with_operators=True), quantiles, return_mode
    )


def graph(
    fn: Callable[[], object],
    rep: float = 20,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """A graph only saves time on the host, which is left out in any case."""
    return do_bench(fn, 0, rep, grad_to_none, quantiles, return_mode)


def trial(fn: Callable[[], object], *, quantiles: Sequence[float], **options: object) -> float | list[float]:
    return _shaped(measure_trial(fn), quantiles)


def measure_trial(fn: Callable[[], object], with_operators: bool = False) -> float:
    """One configuration of an autotuner. Those that lose would crowd a profile, so it gets none of them."""
    session = attached.session()
    if session.mode == "check":
        return _measure(session, fn, True, with_operators)
    aside = ScriptSession(replace(session.settings, mode="run"), say=session.notice, parent=session)
    aside.timing, aside.outer = session.timing, getattr(session, "outer", None)
    attached.replace(aside)
    try:
        return _measure(aside, fn, True, with_operators)
    finally:
        attached.replace(session)


def _measure(session: Session, fn: Callable[[], object], is_trial: bool, with_operators: bool) -> float:
    driver = triton.runtime.driver.active
    if driver.launches_here:
        driver.device.flush_caches()
        start = session.seconds
        with session.timed(_CAUSE):
            fn()
        seconds = session.seconds - start
    else:
        seconds = _on_torch_device(fn, is_trial, with_operators)
    if not seconds and not is_trial:
        session.notice("PyTorch's own operators run on the host here, so do_bench gives nan for them")
    return round(seconds * 1000, 12) or math.nan  # The rounding hides when it began.


def _on_torch_device(fn: Callable[[], object], is_trial: bool, with_operators: bool) -> float:
    import torch

    shared = connection.shared()
    earlier = shared.stands_in
    torch.cuda.synchronize()
    connection.request("start_measuring", _CAUSE, is_trial)
    shared.stands_in = earlier or (with_operators and shared.stands_in_when_timed)
    try:
        fn()
    finally:
        shared.stands_in = earlier
        torch.cuda.synchronize()
        seconds = float(connection.request("stop_measuring"))
    return seconds


def _shaped(time: float, quantiles: Sequence[float] | None, mode: str = "mean") -> float | list[float]:
    if quantiles is not None:
        return time if len(quantiles) == 1 else [time] * len(quantiles)
    return [time] if mode == "all" else time
