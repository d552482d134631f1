"""The settings that let `torch.compile`'s Inductor work through our Triton driver."""

import math
import sys
from collections.abc import Callable
from typing import Any

from wavetank.frontends.torch import connection
from wavetank.session import clocks
from wavetank.session.python import attached

_DEFAULTS = {
    # These call NVIDIA's or AMD's driver from C++ that only those builds have.
    "use_static_cuda_launcher": False,
    "use_static_triton_launcher": False,
    # Each trial is a compilation and a timed run, and one of these tries every GEMM of a model twice.
    "triton.autotune_pointwise": False,
    "shape_padding": False,
}
_NO_GRAPHS = "torch.compile's kernels are launched one by one, since its own CUDA graphs are not simulated"


def attach() -> None:
    """It is called after each of the modules that it changes."""
    if not connection.is_open():
        return
    for name, value in _DEFAULTS.items():
        # What is set in the usual way holds for one thread, and the backward pass has another.
        if entry := getattr(sys.modules.get("torch._inductor.config"), "_config", {}).get(name):
            entry.default = value
    if benchmarker := getattr(sys.modules.get("torch._inductor.runtime.benchmarking"), "benchmarker", None):
        benchmarker.benchmark_gpu = benchmarker.benchmark_gpu_with_cuda_graph = _benchmark
    if hasattr(compiling := sys.modules.get("torch._inductor.compile_fx"), "cudagraphify"):
        vars(compiling)["cudagraphify"] = _without_graphs
    tuner = getattr(sys.modules.get("torch._inductor.runtime.triton_heuristics"), "CachingAutotuner", None)
    if tuner and attached.session().mode == "check":
        # It saves outputs before its trials. A clone of unwritten memory is no finding, but a copy out is.
        tuner.copy_args_to_cpu_if_needed = lambda *arguments, **options: {}


@clocks.held
def _benchmark(function: Callable[[], object], *arguments: object, **options: Any) -> float | list[float]:
    from wavetank.frontends.triton import benchmarks

    function()
    time = benchmarks.measure_trial(function, with_operators=True)
    time = math.inf if math.isnan(time) else time
    return [time] if options.get("return_mode") == "all" else time


def _without_graphs(model: Callable[..., Any], *arguments: object, **options: object) -> Callable[..., Any]:
    attached.session().notice(_NO_GRAPHS)
    return model
