"""Softmax and the norms, each fused as on a GPU: a team reads its row a few times, from the caches."""

from typing import Any

import torch

from wavetank.frontends.torch.overloads import Given
from wavetank.frontends.torch.standins import launching, loops, reductions, stand_in
from wavetank.frontends.torch.standins.launching import require
from wavetank.frontends.torch.standins.loops import Each

_MOMENTS = [
    "C total = 0, squares = 0;",
    Each("total += source;"),
    "C mean = team.sum(total) / count;",
    Each("squares += (source - mean) * (source - mean);"),
    "C variance = team.sum(squares) / count, scale = 1 / sqrt(variance + epsilon);",
    "team.put(means_row, mean), team.put(scales_row, scale);",
]
_NORMALISE = Each("result = (source - mean) * scale * weight + bias;")
_BACKWARD = [
    "C plain = 0, weighted = 0;",
    Each("plain += gradient * weight, weighted += gradient * weight * (source - mean) * scale;"),
    "plain = team.sum(plain) / count, weighted = team.sum(weighted) / count;",
    Each("result = scale * (gradient * weight - plain * is_centred - (source - mean) * scale * weighted);"),
]


def _or(tensor: Any, default: float) -> Any:
    return default if tensor is None else tensor


@stand_in("_softmax", "_log_softmax")
def _softmax(operator: Any, given: Given) -> Any:
    source = given["self"]
    require(source.dim() and source.is_floating_point() and -source.dim() <= given["dim"] < source.dim())
    result = source.new_empty(source.shape, dtype=torch.float32 if given["half_to_float"] else None)
    launching.count(operator, given, result)
    is_log = "log" in operator._opname
    steps = [
        "C peak = -INF, total = 0;",
        Each("peak = larger(peak, source);"),
        "peak = team.most(peak);",
        Each("total += exp(source - peak);"),
        f"total = {'log' if is_log else '1 / '}(team.sum(total));",
        Each("result = source - peak - total;" if is_log else "result = exp(source - peak) * total;"),
    ]
    loops.over_rows(
        steps, source.shape, [given["dim"] % source.dim()], source.dtype, source=source, result=result
    )
    return result


@stand_in("_softmax_backward_data", "_log_softmax_backward_data")
def _softmax_backward(operator: Any, given: Given) -> Any:
    gradient, output = given["grad_output"], given["output"]
    require(output.dim() and gradient.shape == output.shape and -output.dim() <= given["dim"] < output.dim())
    result = output.new_empty(output.shape, dtype=given["input_dtype"])
    launching.count(operator, given, result)
    is_log = "log" in operator._opname
    steps = [
        "C total = 0;",
        Each("total += gradient;" if is_log else "total += gradient * output;"),
        "total = team.sum(total);",
        Each(
            "result = gradient - exp(output) * total;" if is_log else "result = output * (gradient - total);"
        ),
    ]
    tensors = {"output": output, "gradient": gradient, "result": result}
    loops.over_rows(steps, output.shape, [given["dim"] % output.dim()], output.dtype, **tensors)
    return result


def _last_axes(given: Given) -> tuple[range, Any]:
    """Those of a layer's norm, and a blank tensor for a figure of each row."""
    source, shape = given["input"], tuple(given["normalized_shape"])
    first = source.dim() - len(shape)
    require(
        shape
        and first >= 0
        and source.shape[first:] == shape
        and source.is_floating_point()
        and source.numel()
    )
    require(
        all(
            each.shape == shape and each.dtype == source.dtype
            for each in map(given.get, ("weight", "bias"))
            if each is not None
        )
    )
    return range(first, source.dim()), source.new_empty(
        *source.shape[:first], *[1] * len(shape), dtype=loops.compute_type(source.dtype)
    )


@stand_in("native_layer_norm")
def _layer_norm(operator: Any, given: Given) -> Any:
    (axes, means), source = _last_axes(given), given["input"]
    launching.count(operator, given, made := (source.new_empty(source.shape), means, torch.empty_like(means)))
    tensors = dict(zip(("result", "means", "scales"), made, strict=True))
    others = {"weight": _or(given["weight"], 1.0), "bias": _or(given["bias"], 0.0), "epsilon": given["eps"]}
    loops.over_rows(
        [*_MOMENTS, _NORMALISE], source.shape, axes, source.dtype, source=source, **tensors, **others
    )
    return made


@stand_in("_fused_rms_norm")
def _rms_norm(operator: Any, given: Given) -> Any:
    (axes, scales), source = _last_axes(given), given["input"]
    launching.count(operator, given, result := source.new_empty(source.shape))
    steps = [
        "C squares = 0;",
        Each("squares += source * source;"),
        "C scale = 1 / sqrt(team.sum(squares) / count + epsilon);",
        "team.put(scales_row, scale);",
        Each("result = source * scale * weight;"),
    ]
    others = {
        "weight": _or(given["weight"], 1.0),
        "epsilon": _or(given["eps"], torch.finfo(scales.dtype).eps),
    }
    loops.over_rows(
        steps, source.shape, axes, source.dtype, source=source, result=result, scales=scales, **others
    )
    return result, scales


@stand_in("native_layer_norm_backward", "_fused_rms_norm_backward")
def _norm_backward(operator: Any, given: Given) -> Any:
    (axes, like), source, wanted = _last_axes(given), given["input"], given["output_mask"]
    gradient, made = given["grad_out"], [source.new_empty(source.shape) if wanted[0] else None]
    require(gradient.shape == source.shape and given["rstd"].shape == like.shape)
    launching.count(operator, given, made)
    own = {"mean": given.get("mean", 0.0), "scale": given["rstd"]}
    if wanted[0]:
        others = {
            "weight": _or(given["weight"], 1.0),
            "is_centred": float("mean" in given),
            "result": made[0],
        }
        loops.over_rows(
            _BACKWARD, source.shape, axes, source.dtype, source=source, gradient=gradient, **own, **others
        )
    for is_wanted, term in zip(wanted[1:], ("source * (input - mean) * scale", "source"), strict=False):
        made.append(source.new_empty(given["normalized_shape"]) if is_wanted else None)
        if is_wanted:
            reductions.add_up(made[-1], gradient, range(axes[0]), term, input=source, **own)
    return tuple(made)


def _by_channel(source: Any, **tensors: Any) -> Given:
    require(source.dim() > 1 and source.numel() > source.shape[1] and source.is_floating_point())
    require(all(each.shape == source.shape[1:2] for each in tensors.values() if torch.is_tensor(each)))
    shape = (-1, *[1] * (source.dim() - 2))
    return {name: each.view(shape) if torch.is_tensor(each) else each for name, each in tensors.items()}


@stand_in("native_batch_norm")
def _batch_norm(operator: Any, given: Given) -> Any:
    source, running = given["input"], {name: given[name] for name in ("running_mean", "running_var")}
    has_running = all(each is not None for each in running.values())
    require(has_running or (given["training"] and all(each is None for each in running.values())))
    means = source.new_empty(
        source.shape[1:2] if given["training"] else 0, dtype=loops.compute_type(source.dtype)
    )
    launching.count(operator, given, made := (torch.empty_like(source), means, torch.empty_like(means)))
    own = _by_channel(
        source,
        weight=_or(given["weight"], 1.0),
        bias=_or(given["bias"], 0.0),
        **running if has_running else {},
    )
    own |= {"epsilon": given["eps"], "result": made[0]}
    if not given["training"]:
        body = "result = (source - running_mean) / sqrt(running_var + epsilon) * weight + bias;"
        loops.elementwise(body, source.shape, source.dtype, source=source, **own)
        return made
    update = "team.put(running_{0}_row, C(*running_{0}_row) * (1 - momentum) + {1} * momentum);"
    updates = [update.format("mean", "mean"), update.format("var", "variance * count / (count - 1)")]
    steps, axes = [*_MOMENTS, *(updates if has_running else []), _NORMALISE], [0, *range(2, source.dim())]
    own |= _by_channel(source, means=means, scales=made[2])
    loops.over_rows(steps, source.shape, axes, source.dtype, source=source, momentum=given["momentum"], **own)
    return made


@stand_in("native_batch_norm_backward")
def _batch_norm_backward(operator: Any, given: Given) -> Any:
    source, weight = given["input"], given["weight"]
    require(given["train"] and weight is not None and given["save_mean"] is not None)
    launching.count(
        operator,
        given,
        made := (torch.empty_like(source), torch.empty_like(weight), torch.empty_like(weight)),
    )
    own = _by_channel(
        source,
        weight=weight,
        mean=given["save_mean"],
        scale=given["save_invstd"],
        of_weight=made[1],
        of_bias=made[2],
    )
    steps = [
        "C plain = 0, weighted = 0;",
        Each("plain += gradient, weighted += gradient * (source - mean) * scale;"),
        "plain = team.sum(plain), weighted = team.sum(weighted);",
        "team.put(of_bias_row, plain), team.put(of_weight_row, weighted);",
        Each("result = weight * scale * (gradient - (plain + (source - mean) * scale * weighted) / count);"),
    ]
    axes = [0, *range(2, source.dim())]
    loops.over_rows(
        steps,
        source.shape,
        axes,
        source.dtype,
        source=source,
        gradient=given["grad_out"],
        result=made[0],
        **own,
    )
    return tuple(
        each if is_wanted else None for each, is_wanted in zip(made, given["output_mask"], strict=True)
    )
