"""Fused operators that PyTorch calls for CUDA tensors alone."""

from collections.abc import Callable
from typing import Any

import torch

from wavetank.frontends.torch.host import precision, substitute


def _in_float32(*names: str) -> Callable[[Callable[..., Any]], None]:
    def add(function: Any) -> None:
        substitute(*names)(lambda operator, *arguments: precision.widened(function, *arguments))

    return add


def _biased(gates: Any, bias: Any) -> Any:
    return gates if bias is None else gates + bias


@_in_float32("_thnn_fused_lstm_cell")
def _lstm(from_input: Any, from_hidden: Any, cell: Any, bias: Any = None, hidden_bias: Any = None) -> Any:
    entry, forget, new, out = (_biased(from_input, bias) + _biased(from_hidden, hidden_bias)).chunk(4, 1)
    entry, forget, new, out = gates = entry.sigmoid(), forget.sigmoid(), new.tanh(), out.sigmoid()
    cell = forget * cell + entry * new
    return out * cell.tanh(), cell, torch.cat(gates, 1)


@_in_float32("_thnn_fused_lstm_cell_backward_impl")
def _lstm_backward(of_hidden: Any, of_cell: Any, before: Any, cell: Any, gates: Any, has_bias: bool) -> Any:
    if of_hidden is None and of_cell is None:
        return None, None, None
    (entry, forget, new, out), squashed = gates.chunk(4, 1), cell.tanh()
    of_hidden, of_cell = (0 if each is None else each for each in (of_hidden, of_cell))
    of_cell = of_cell + of_hidden * out * (1 - squashed**2)
    parts = (
        of_cell * new * entry * (1 - entry),
        of_cell * before * forget * (1 - forget),
        of_cell * entry * (1 - new**2),
        of_hidden * squashed * out * (1 - out),
    )
    return (of_gates := torch.cat(parts, 1)), of_cell * forget, of_gates.sum(0) if has_bias else None


@_in_float32("_thnn_fused_gru_cell")
def _gru(from_input: Any, from_hidden: Any, hidden: Any, bias: Any = None, hidden_bias: Any = None) -> Any:
    ours, theirs = _biased(from_input, bias).chunk(3, 1), _biased(from_hidden, hidden_bias).chunk(3, 1)
    reset, update = (ours[0] + theirs[0]).sigmoid(), (ours[1] + theirs[1]).sigmoid()
    new = (ours[2] + reset * theirs[2]).tanh()
    return new + update * (hidden - new), torch.cat([reset, update, new, hidden, theirs[2]], 1)


@_in_float32("_thnn_fused_gru_cell_backward")
def _gru_backward(gradient: Any, saved: Any, has_bias: bool) -> Any:
    reset, update, new, hidden, recalled = saved.chunk(5, 1)
    of_update, of_new = (
        gradient * (hidden - new) * update * (1 - update),
        gradient * (1 - update) * (1 - new**2),
    )
    of_reset = of_new * recalled * reset * (1 - reset)
    of_gates = [torch.cat([of_reset, of_update, last], 1) for last in (of_new, of_new * reset)]
    return *of_gates, gradient * update, *(each.sum(0) if has_bias else None for each in of_gates)


@substitute("_fused_rms_norm")
def _rms_norm(operator: Any, source: Any, shape: Any, weight: Any, epsilon: float | None) -> Any:
    result, scale = operator(source, shape, weight, epsilon)
    return result.contiguous(), scale.contiguous()


@_in_float32("_fused_rms_norm_backward")
def _rms_norm_backward(gradient: Any, source: Any, shape: Any, scale: Any, weight: Any, wanted: Any) -> Any:
    axes, normal = list(range(-len(shape), 0)), source * scale
    scaled = gradient if weight is None else gradient * weight
    of_source = (scaled - normal * (scaled * normal).mean(axes, keepdim=True)) * scale
    has_weight = wanted[1] and weight is not None
    return of_source.contiguous() if wanted[0] else None, (gradient * normal).sum_to_size(
        shape
    ) if has_weight else None


@substitute(
    *(f"_use_{library}_ctc_loss{form}" for library in ("cudnn", "miopen") for form in ("", ".Tensor"))
)
def _use_library(operator: Any, *arguments: object) -> bool:
    return False
