"""The base of `torch.cuda.CUDAGraph`: a HIP graph, with a pool of memory that only such graphs use."""

import ctypes
import itertools
import os
import sys
import warnings
from contextlib import suppress
from typing import Any, Self

import torch

from wavetank.frontends.torch import connection

Pool = tuple[int, int]

_MODES = ("global", "thread_local", "relaxed")
_NODES_AT_ONCE = 4096
_pools = itertools.count(1)


class GraphBase:
    _graph = _executable = 0
    _pool: Pool | None = None

    def __new__(cls, keep_graph: bool = False) -> Self:
        return super().__new__(cls)

    def __init__(self, keep_graph: bool = False) -> None:
        self._keeps_graph = keep_graph
        self._host_nodes: list[int] = []
        # The subclass has a `__del__` of its own in some releases.
        self._farewell = _Farewell()

    def capture_begin(self, pool: Pool | None = None, capture_error_mode: str = "global") -> None:
        if self._executable:
            raise RuntimeError(
                "This CUDAGraph instance already owns a captured graph. "
                "To capture a new graph, create a new instance."
            )
        if capture_error_mode not in _MODES:
            raise RuntimeError(
                f"Unknown capture error mode. Expected one of {_MODES}, got {capture_error_mode}"
            )
        if not (stream := connection.current_stream()):
            raise RuntimeError(
                "CUDA graphs must be captured on a non-default stream. "
                "(However, after capture, it's ok to replay them on the default stream.)"
            )
        self._stream, self._device = stream, torch.cuda.current_device()
        self._pool = pool if pool and any(pool) else (next(_pools), 0)
        connection.do("flush_frees")
        connection.call("hipStreamBeginCapture", stream, _MODES.index(capture_error_mode))
        connection.request("begin_capture", stream, max(self._pool))
        self._farewell.pool, self._farewell.nodes = max(self._pool), self._host_nodes
        connection.shared().captures += 1

    def capture_end_pre(self) -> None:
        if connection.current_stream() != self._stream:
            raise RuntimeError("Capture must end on the same stream it began on.")
        connection.shared().captures -= 1
        connection.do("flush_frees")
        while nodes := connection.request("end_capture", self._stream, _NODES_AT_ONCE):
            self._host_nodes += nodes
        self._graph = self._farewell.graph = connection.word_from("hipStreamEndCapture", self._stream, at=1)
        if not connection.word_from("hipGraphGetNodes", self._graph, 0, at=2):
            message = (
                "The CUDA Graph is empty. This usually means that the graph was attempted to be captured"
            )
            warnings.warn(f"{message} on wrong device or stream.", stacklevel=3)

    def capture_end_post(self) -> None:
        """The graph is kept in any case."""

    def capture_end(self) -> None:
        GraphBase.capture_end_pre(self)
        if not self._keeps_graph:
            GraphBase.instantiate(self)

    @property
    def _has_graph_exec(self) -> bool:
        return bool(self._executable)

    def instantiate(self) -> None:
        if not self._graph:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        if self._executable:
            connection.call("hipGraphExecDestroy", self._executable)
        self._executable = connection.word_from("hipGraphInstantiateWithFlags", self._graph, 0)
        self._farewell.executable = self._executable

    def replay(self) -> None:
        if not self._executable:
            GraphBase.instantiate(self)
        with torch.cuda.device(self._device):
            connection.locate()
            connection.call("hipGraphLaunch", self._executable, stream := connection.current_stream())
            # Its host operators may need Python's lock, which a later wait might hold.
            if self._host_nodes:
                connection.call("torchAwait", stream)
                connection.do("take_replay_error")

    def reset(self) -> None:
        self._farewell, self._host_nodes = _Farewell(), []
        self._graph = self._executable = 0

    def pool(self) -> Pool:
        if self._pool is None or not self._graph:
            raise RuntimeError("Called CUDAGraph::pool() without a preceding successful capture.")
        return self._pool

    def pools(self) -> list[Pool]:
        return [GraphBase.pool(self)]

    def register_generator_state(self, generator: Any) -> None:
        """A replay draws from each generator as it is by then, so none needs registering."""

    def enable_debug_mode(self) -> None:
        """The graph is kept in any case."""

    def debug_dump(self, path: str) -> None:
        name = ctypes.create_string_buffer(os.fsencode(path))
        connection.call("hipGraphDebugDotPrint", self._graph, ctypes.addressof(name), 1)

    def raw_cuda_graph(self) -> int:
        return self._graph

    def raw_cuda_graph_exec(self) -> int:
        return self._executable


class _Farewell:
    """What a graph holds in the simulator. Errors are left out, as a fault may have ended all of it."""

    def __init__(self) -> None:
        self.graph = self.executable = self.pool = 0
        self.nodes: list[int] = []
        self._pid = os.getpid()

    def __del__(self) -> None:
        if not self.pool or sys.is_finalizing() or os.getpid() != self._pid:
            return
        with suppress(RuntimeError):
            connection.request("release_pool", self.pool)
            for call, handle in (("hipGraphExecDestroy", self.executable), ("hipGraphDestroy", self.graph)):
                if handle:
                    connection.call(call, handle)
        for node in self.nodes:
            connection.backend().wavetank_forget(ctypes.c_void_p(node))


def bindings() -> dict[str, object]:
    # Inductor imports the last two for its own graphs whenever it is reset, and a CPU build lacks them.
    return {
        "_CUDAGraph": GraphBase,
        "_graph_pool_handle": lambda: (0, next(_pools)),
        "_cuda_CUDAAllocator_AllocatorState": type("AllocatorState", (), {}),
        "_set_cached_tensors_enabled": lambda is_enabled: None,
    }
