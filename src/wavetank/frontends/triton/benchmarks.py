"""`do_bench` in simulated time. A simulation repeats exactly, so one run from cold caches is the measure."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import triton

from wavetank.session.python import attached
from wavetank.session.session import Session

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
    return _shaped(_measure(attached.session(), fn), quantiles, return_mode)


def graph(
    fn: Callable[[], object],
    rep: float = 20,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """A graph only saves time on the host, which is not simulated."""
    return do_bench(fn, 0, rep, grad_to_none, quantiles, return_mode)


def trial(fn: Callable[[], object], *, quantiles: Sequence[float], **options: object) -> float | list[float]:
    """One configuration of the autotuner. Those that lose would crowd a profile, so it gets none of them."""
    session = attached.session()
    if session.mode == "check":
        return _shaped(_measure(session, fn), quantiles)
    aside = Session(replace(session.settings, mode="run"), say=session.notice, parent=session)
    aside.timing = session.timing
    attached.replace(aside)
    try:
        return _shaped(_measure(aside, fn), quantiles)
    finally:
        attached.replace(session)


def _measure(session: Session, fn: Callable[[], object]) -> float:
    triton.runtime.driver.active.device.flush_caches()
    start = session.seconds
    with session.timed("Triton benchmarks kernels"):
        fn()
    if session.seconds == start:
        session.notice("PyTorch's own operations run on the host, so do_bench gives nan for them")
        return math.nan
    return round((session.seconds - start) * 1000, 12)  # The rounding hides when it began.


def _shaped(time: float, quantiles: Sequence[float] | None, mode: str = "mean") -> float | list[float]:
    if quantiles is not None:
        return time if len(quantiles) == 1 else [time] * len(quantiles)
    return [time] if mode == "all" else time
