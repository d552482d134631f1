"""The copies between devices that `torch.nn.parallel` and `torch.cuda.comm` are built on."""

import functools
from collections.abc import Sequence
from typing import Any

import torch


def _broadcast(tensor: Any, devices: Sequence[int]) -> list[Any]:
    return [tensor.to(device, non_blocking=True) for device in devices]


def _broadcast_out(tensor: Any, targets: Sequence[Any]) -> list[Any]:
    return [target.copy_(tensor, non_blocking=True) for target in targets]


def _broadcast_coalesced(tensors: Sequence[Any], devices: Sequence[int], buffer_size: int) -> list[list[Any]]:
    if any(tensor.get_device() != devices[0] for tensor in tensors):
        raise RuntimeError(f"All tensors must be on devices[0]: {devices[0]}")
    return [[tensor.to(device, non_blocking=True) for tensor in tensors] for device in devices]


def _scatter(
    tensor: Any, devices: Sequence[int], sizes: Sequence[int] | None, axis: int, streams: Sequence[Any] | None
) -> list[Any]:
    chunks, moved = tensor.split(list(sizes), axis) if sizes else tensor.chunk(len(devices), axis), []
    for chunk, device, stream in zip(chunks, devices, streams or [None] * len(devices), strict=False):
        with torch.cuda.stream(stream):
            moved.append(chunk.to(device, non_blocking=True))
    return moved


def _scatter_out(tensor: Any, targets: Sequence[Any], axis: int, streams: Sequence[Any] | None) -> list[Any]:
    chunks = tensor.split([target.shape[axis] for target in targets], axis)
    for chunk, target, stream in zip(chunks, targets, streams or [None] * len(targets), strict=True):
        with torch.cuda.stream(stream):
            target.copy_(chunk, non_blocking=True)
    return list(targets)


def _gather(tensors: Sequence[Any], axis: int, index: int | None) -> Any:
    device = "cuda" if index is None else "cpu" if index < 0 else index
    return torch.cat([tensor.to(device) for tensor in tensors], axis)


def _gather_out(tensors: Sequence[Any], target: Any, axis: int) -> Any:
    return torch.cat([tensor.to(target.device) for tensor in tensors], axis, out=target)


def _nccl_reduce(tensors: Sequence[Any], target: Any, root: int, operation: int, *unused: object) -> None:
    if operation != torch.cuda.nccl.SUM:
        raise NotImplementedError("wavetank's GPUs have only the sum of torch.cuda.nccl.reduce")
    target.copy_(functools.reduce(torch.add, (each.to(target.device) for each in tensors)))


def bindings() -> dict[str, object]:
    functions = _broadcast, _broadcast_out, _broadcast_coalesced, _scatter, _scatter_out, _gather, _gather_out
    return {function.__name__: function for function in (*functions, _nccl_reduce)}
