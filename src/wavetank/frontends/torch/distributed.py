"""torch.distributed on the device: Gloo's collectives, which take a GPU's tensors by way of the host."""

import functools
from typing import Any, NoReturn

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from wavetank.frontends.torch import connection

_POINT_TO_POINT = ("send", "recv_", "recv_any_source_")
_IN_PLACE = ("allreduce_", "allreduce_coalesced_", "reduce_")


def install() -> None:
    if not torch.distributed.is_available():
        return
    torch.distributed.distributed_c10d._NCCL_AVAILABLE = False  # It would look for NVIDIA's GPUs.
    connection.backend().wavetank_register_reducer_timer()
    # Gloo's own code for GPUs is partly missing from a CPU build, where it would crash.
    for name in torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"):
        space, _, stem = name.partition("::")
        if space == "c10d" and "barrier" not in stem:
            kernel = _refuse if stem in _POINT_TO_POINT else functools.partial(_staged, stem)
            _library().impl(stem, kernel, "CUDA", allow_override=True)


@functools.cache
def _library() -> Any:
    return torch.library.Library("c10d", "IMPL")


def _refuse(*arguments: object) -> NoReturn:
    raise RuntimeError("Gloo sends and receives only CPU tensors, and wavetank has no RCCL")


def _reads_its_output(name: str, arguments: tuple[Any, ...]) -> bool:
    if name == "broadcast_":
        return bool(torch.distributed.ProcessGroup.unbox(arguments[1]).rank() == arguments[2])
    return name in _IN_PLACE


def _staged(name: str, *arguments: Any, **options: Any) -> Any:
    """A collective writes its first argument, and reads the others."""
    core, reads = torch._C._distributed_c10d, _reads_its_output(name, arguments)
    stage = torch.Tensor.cpu if reads else functools.partial(torch.empty_like, device="cpu")
    output = tree_map_only(torch.Tensor, stage, arguments[0])
    others = tree_map_only(torch.Tensor, torch.Tensor.cpu, arguments[1:])
    answer = getattr(torch.ops.c10d, name)(output, *others, **options)
    has_output = isinstance(answer, tuple)
    core.Work.unbox(answer[1] if has_output else answer).wait()
    for tensor, staged in zip(tree_leaves(arguments[0]), tree_leaves(output), strict=True):
        tensor.detach().copy_(staged)
    (done := torch.futures.Future()).set_result(tree_leaves(arguments[0]))
    work = core._create_work_from_future(done).boxed()
    return (arguments[0], work) if has_output else work
