"""A quick trial of the device, for a release of PyTorch that has not been tested. It runs once for each."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from wavetank.frontends.hip.library import python_command
from wavetank.frontends.torch import connection, library, releases
from wavetank.session.python import attached
from wavetank.support import cache

_VARIABLE = "WAVETANK_TORCH_SELF_TEST"  # Set in the process that makes it.
_SECONDS = 300


def require_pass() -> None:
    """It has a process of its own, since a changed interface of PyTorch's may crash that."""
    key = cache.key("self-test", library.folder(Path(torch.__file__).parent).name, cache.code_key(__file__))
    if _VARIABLE in os.environ:
        return
    if not cache.read("support", key):
        if failure := _failure():
            connection.fail(
                f"PyTorch {torch.__version__} fails the self-test: {failure}\n{releases.GET_TESTED}"
            )
            connection.backend()
        cache.write("support", key, b"passed")
    attached.session().notice(
        f"PyTorch {torch.__version__} is an untested release, which has passed a self-test"
    )


def _failure() -> str | None:
    command, environment = python_command(__name__), os.environ | {_VARIABLE: "1"}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        return f"it took over {_SECONDS} s"
    return (
        (done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}") if done.returncode else None
    )


def _trials() -> Iterator[tuple[str, bool]]:
    def gradient(device: str) -> object:
        torch.manual_seed(0)
        model = torch.nn.Sequential(
            torch.nn.Conv1d(2, 4, 3), torch.nn.LayerNorm(8), torch.nn.Linear(8, 8)
        ).to(device)
        hidden = model(torch.randn(3, 2, 10).to(device))[None]
        torch.nn.functional.scaled_dot_product_attention(
            hidden, hidden, hidden, is_causal=True
        ).square().sum().backward()
        return model[0].weight.grad.cpu()

    yield "a small model's gradient", torch.allclose(gradient("cuda"), gradient("cpu"), 1e-3, 1e-3)
    ones = torch.ones(128, device="cuda")
    yield "memory statistics", torch.cuda.memory_allocated() >= ones.nbytes
    with torch.autocast("cuda", torch.float16):
        yield "autocast", (ones[None] @ ones[:, None]).dtype == torch.float16
    state = torch.get_rng_state()
    yield (
        "generators",
        bool(torch.rand(4, device="cuda").std() > 0) and torch.equal(state, torch.get_rng_state()),
    )
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        ones += 1
    graph.replay()
    yield "streams and graphs", ones.sum().item() == 256


def main() -> None:
    """It leaves no trace in the program's report."""
    torch.cuda.init()
    connection.request("leave_out_of_report")
    connection.shared().stands_in = False
    for name, holds in _trials():
        if not holds:
            sys.exit(f"wrong result in {name}")
