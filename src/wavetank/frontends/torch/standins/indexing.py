"""Operators that move elements by their positions."""

from typing import Any

import torch

from wavetank.frontends.torch.overloads import Given
from wavetank.frontends.torch.standins import launching, loops, pointwise, stand_in
from wavetank.frontends.torch.standins.launching import require
from wavetank.frontends.torch.standins.loops import Index

_INDICES = (torch.int32, torch.int64)
_LOOK_UP = "result = source_at[checked(index, size) * stride];"


def _along(source: Any, axis: int) -> Given:
    require(source.dim() and source.numel())
    return {"source": source.narrow(axis, 0, 1), "size": source.shape[axis], "stride": source.stride(axis)}


@stand_in("index_select")
def _select(operator: Any, given: Given) -> Any:
    source, index = given["self"], given["index"]
    require(index.dtype in _INDICES and index.dim() == 1)
    result = launching.results(operator, given)
    own, index = (
        _along(source, given["dim"]),
        index[(..., *[None] * (source.dim() - 1 - given["dim"] % max(source.dim(), 1)))],
    )
    loops.elementwise(_LOOK_UP, result.shape, result.dtype, result=result, index=index, **own)
    return result


@stand_in("gather")
def _gather(operator: Any, given: Given) -> Any:
    result, source, index = launching.results(operator, given), given["self"], given["index"]
    require(index.dim() == source.dim() and index.dtype in _INDICES)
    own = _along(source, given["dim"])
    own["source"] = own["source"][tuple(map(slice, index.shape))]
    loops.elementwise(_LOOK_UP, result.shape, result.dtype, result=result, index=index, **own)
    return result


@stand_in("index.Tensor")
def _index(operator: Any, given: Given) -> Any:
    """With integers, for axes that follow each other."""
    source = given["self"]
    indices = {axis: each for axis, each in enumerate(given["indices"]) if each is not None}
    require(indices and source.numel() and max(indices) - min(indices) == len(indices) - 1)
    require(all(each.is_cuda and each.dtype in _INDICES for each in indices.values()))
    result, first, after = launching.results(operator, given), min(indices), max(indices) + 1
    strides = (
        *source.stride()[:first],
        *[0] * (result.dim() - source.dim() + len(indices)),
        *source.stride()[after:],
    )
    own: Given = {"source": source.as_strided(result.shape, strides)} if result.numel() else {}
    for axis, index in indices.items():
        own[f"index{axis}"] = index[(..., *[None] * (source.dim() - after))]
        own |= {f"size{axis}": source.shape[axis], f"stride{axis}": source.stride(axis)}
    offset = " + ".join(f"checked(index{axis}, size{axis}, true) * stride{axis}" for axis in indices)
    loops.elementwise(f"result = source_at[{offset}];", result.shape, result.dtype, result=result, **own)
    return result


@stand_in("embedding_dense_backward")
def _embedding_backward(operator: Any, given: Given) -> Any:
    gradient, rows = given["grad_output"], given["num_weights"]
    require(not given["scale_grad_by_freq"] and rows)
    sums = gradient.new_zeros(rows, gradient.shape[-1], dtype=loops.compute_type(gradient.dtype))
    launching.count(operator, given, sums)
    body = "if (index != skipped) add_to(sums_at + checked(index, size) * stride, gradient);"
    own = {
        "size": rows,
        "stride": sums.stride(0),
        "skipped": given["padding_idx"],
        "index": given["indices"][..., None],
    }
    loops.elementwise(body, gradient.shape, gradient.dtype, gradient=gradient, sums=sums[0], **own)
    return sums.to(gradient.dtype)


@stand_in("cat")
def _concatenate(operator: Any, given: Given) -> Any:
    """Parts of one shape take one launch."""
    parts, result = [each for each in given["tensors"] if each.numel()], launching.results(operator, given)
    axis, start = given["dim"], 0
    if len(parts) == 2 and parts[0].shape == parts[1].shape:
        left, right = result.chunk(2, axis)
        loops.elementwise(
            "left = one; right = two;",
            left.shape,
            result.dtype,
            left=left,
            right=right,
            one=parts[0],
            two=parts[1],
        )
        return result
    for part in parts:
        pointwise.copy(result.narrow(axis, start, part.shape[axis]), part)
        start += part.shape[axis]
    return result


@stand_in("tril", "triu", "tril_", "triu_")
def _triangle(operator: Any, given: Given) -> Any:
    result = launching.results(operator, given)
    body = f"result = across - down {'<=' if 'tril' in operator._opname else '>='} diagonal ? source : 0;"
    own = {"source": given["self"], "down": Index(-2), "across": Index(-1), "diagonal": given["diagonal"]}
    loops.elementwise(body, result.shape, result.dtype, result=result, **own)
    return result


@stand_in("arange.start_out")
def _range(operator: Any, given: Given) -> Any:
    numbers, result = {name: given[name] for name in ("start", "step")}, given["out"]
    require(result.is_floating_point() or all(type(given[name]) is int for name in ("start", "end", "step")))
    result = launching.results(operator, given)
    dtype = torch.float64 if result.is_floating_point() else torch.int64
    loops.elementwise(
        "result = start + step * position;", result.shape, dtype, result=result, position=Index(0), **numbers
    )
    return result
