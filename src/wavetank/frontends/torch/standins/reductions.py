"""Sums, extremes and losses."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from wavetank.frontends.torch.overloads import Given
from wavetank.frontends.torch.standins import launching, loops, stand_in
from wavetank.frontends.torch.standins.launching import require
from wavetank.frontends.torch.standins.loops import Each, Index

_LEAST_SPAN = 4096  # Of the columns that one workgroup has, where several share a row.
_NO_REDUCTION, _MEAN = 0, 1  # Of a loss.


class _Fold(NamedTuple):
    join: str  # The team's function.
    term: str = "C(source)"
    end: str = "total"


_SUM = _Fold("sum")
_FOLDS = {
    "sum": _SUM,
    "mean": _Fold("sum", end="total / size"),
    **dict.fromkeys(("amax", "max"), _Fold("most")),
    **dict.fromkeys(("amin", "min"), _Fold("least")),
    "any": _Fold("most", "source != 0"),
    "all": _Fold("least", "source != 0"),
}
_NORMS = {
    2: _Fold("sum", "C(source) * C(source)", "sqrt(total)"),
    1: _Fold("sum", "C(source < 0 ? -source : source)"),
}
_JOINS = {"sum": "total + {}", "most": "larger(total, C({}))", "least": "smaller(total, C({}))"}


def _axes(source: Any, chosen: int | Sequence[int] | None) -> list[int]:
    listed = [chosen] if isinstance(chosen, int) else chosen or range(source.dim())
    return sorted(each % source.dim() for each in listed) if source.dim() else []


def kept(result: Any, shape: Sequence[int], axes: Sequence[int]) -> Any:
    """With an axis of one element for each that has been reduced."""
    if result.dim() == len(shape):
        return result
    for axis in axes:
        result = result.unsqueeze(axis)
    return result


def fold(how: _Fold, result: Any, source: Any, axes: Sequence[int], **more: Any) -> None:
    """Few long rows are cut into parts, which a second launch joins."""
    size, dtype = math.prod(source.shape[axis] for axis in axes), loops.compute_type(result.dtype)
    parts = min(size // _LEAST_SPAN, 4 * launching.multiprocessors() // max(result.numel(), 1))
    result = kept(result, source.shape, axes)
    if parts < 2:
        steps = _steps(how, f"team.put(result_row, {how.end});")
        loops.over_rows(
            steps, source.shape, axes, dtype, source=source, result=result, size=float(size), **more
        )
        return
    span = -(-size // (parts * _LEAST_SPAN)) * _LEAST_SPAN
    partial = result.new_empty(*result.shape, -(-size // span), dtype=dtype)
    steps = _steps(how, "team.put(result_row + group_x(), total);")
    loops.over_rows(steps, source.shape, axes, dtype, span, source=source, result=partial[..., 0], **more)
    steps = _steps(_Fold(how.join), f"team.put(result_row, {how.end});")
    loops.over_rows(
        steps,
        partial.shape,
        [result.dim()],
        dtype,
        source=partial,
        result=result[..., None],
        size=float(size),
    )


def _steps(how: _Fold, end: str) -> list[str]:
    start = (
        "C total = 0;" if how.join == "sum" else f"C total = {how.term.replace('source', '(*source_row)')};"
    )
    return [
        start,
        Each(f"total = {_JOINS[how.join].format(how.term)};"),
        f"total = team.{how.join}(total);",
        end,
    ]


@stand_in("sum.dim_IntList", "mean.dim", "amax", "amin", "max", "min", "any", "any.dim", "all", "all.dim")
def _reduce(operator: Any, given: Given) -> Any:
    result, source = launching.results(operator, given), given["self"]
    fold(_FOLDS[operator._opname], result, source, _axes(source, given.get("dim")))
    return result


@stand_in("linalg_vector_norm")
def _norm(operator: Any, given: Given) -> Any:
    require(given["ord"] in _NORMS)
    result, source = launching.results(operator, given), given["self"]
    fold(_NORMS[given["ord"]], result, source, _axes(source, given["dim"]))
    return result


def add_up(result: Any, source: Any, axes: Sequence[int], term: str = "C(source)", **more: Any) -> None:
    fold(_Fold("sum", term), result, source, axes, **more)


@stand_in("argmax", "argmin", "max.dim", "min.dim")
def _extreme(operator: Any, given: Given) -> Any:
    """The first of equals counts."""
    made, source = launching.results(operator, given), given["self"]
    if given["dim"] is None:
        require(source.is_contiguous() and not given["keepdim"])
        source = source.view(-1)
    require(source.dim())
    (axis,) = axes = _axes(source, given["dim"])
    names = ("result", "place") if isinstance(made, tuple) else ("place",)
    outputs = {
        name: kept(each, source.shape, axes)
        for name, each in zip(names, made if len(names) > 1 else [made], strict=True)
    }
    steps = [
        *_steps(_Fold("most" if "max" in operator._opname else "least"), "unsigned found = count;"),
        Each("if (source == total || source != source) found = smaller(found, unsigned(position));"),
        "team.put(place_row, team.least(found));",
        "team.put(result_row, total);" if "result" in outputs else "",
    ]
    loops.over_rows(steps, source.shape, axes, source.dtype, source=source, position=Index(axis), **outputs)
    return made


@stand_in("var.correction", "std.correction")
def _variance(operator: Any, given: Given) -> Any:
    result, source = launching.results(operator, given), given["self"]
    axes, lost = (
        _axes(source, given["dim"]),
        1.0 if given["correction"] is None else float(given["correction"]),
    )
    require(math.prod(source.shape[axis] for axis in axes) > lost)
    steps = [
        *_steps(_SUM, "C mean = total / count, squares = 0;"),
        Each("squares += (source - mean) * (source - mean);"),
        "C variance = team.sum(squares) / (count - lost);",
        f"team.put(result_row, {'sqrt(variance)' if operator._opname == 'std' else 'variance'});",
    ]
    loops.over_rows(
        steps,
        source.shape,
        axes,
        result.dtype,
        source=source,
        result=kept(result, source.shape, axes),
        lost=lost,
    )
    return result


@stand_in("mse_loss")
def _squared_error(operator: Any, given: Given) -> Any:
    source, target = given["self"], given["target"]
    require(
        given["reduction"] != _NO_REDUCTION and source.shape == target.shape and source.is_floating_point()
    )
    result = launching.results(operator, given)
    how = _Fold(
        "sum",
        "C(source - target) * C(source - target)",
        "total / size" if given["reduction"] == _MEAN else "total",
    )
    fold(how, result, source, range(source.dim()), target=target)
    return result


@stand_in("mse_loss_backward")
def _squared_error_backward(operator: Any, given: Given) -> Any:
    result, source = launching.results(operator, given), given["self"]
    scale = 2 / (max(source.numel(), 1) if given["reduction"] == _MEAN else 1)
    operands = {"source": source, "target": given["target"], "gradient": given["grad_output"], "scale": scale}
    loops.elementwise(
        "result = scale * (source - target) * gradient;",
        result.shape,
        result.dtype,
        result=result,
        **operands,
    )
    return result


def _loss_operands(given: Given) -> Given:
    source = given["self"]
    require(
        source.dim() == 2
        and source.numel()
        and given["weight"] is None
        and given["reduction"] != _NO_REDUCTION
    )
    require(given["target"].dtype == torch.int64)
    return {
        "ignored": given["ignore_index"],
        "classes": source.shape[1],
        "is_mean": given["reduction"] == _MEAN,
    }


@stand_in("nll_loss_forward")
def _likelihood(operator: Any, given: Given) -> Any:
    numbers, source, target = _loss_operands(given), given["self"], given["target"]
    loss, weight = launching.results(operator, given)
    steps = [
        "C total = 0, seen = 0;",
        Each("if (target != ignored) total -= C(scores_at[checked(target, classes) * stride]), seen += 1;"),
        "total = team.sum(total), seen = team.sum(seen);",
        "team.put(loss_row, is_mean ? total / seen : total), team.put(weight_row, seen);",
    ]
    tensors = {"target": target, "scores": source[:, 0], "loss": loss, "weight": weight}
    loops.over_rows(steps, target.shape, [0], source.dtype, **tensors, stride=source.stride(1), **numbers)
    return loss, weight


@stand_in("nll_loss_backward")
def _likelihood_backward(operator: Any, given: Given) -> Any:
    numbers, result = _loss_operands(given), launching.results(operator, given)
    body = "result = target == position && target != ignored ? -gradient / (is_mean ? weight : 1) : 0;"
    tensors = {
        "target": given["target"][:, None],
        "gradient": given["grad_output"],
        "weight": given["total_weight"],
    }
    loops.elementwise(
        body, result.shape, result.dtype, result=result, position=Index(1), **tensors, **numbers
    )
    return result
