"""Convolutions in one or two dimensions as products with their unfolded source, and pooling.

MIOpen has that method too, but often a faster one, so these times are high rather than low.
"""

from typing import Any, NamedTuple

import torch

from wavetank.frontends.torch.host import convolution as layouts
from wavetank.frontends.torch.overloads import Given
from wavetank.frontends.torch.standins import launching, loops, products, reductions, stand_in
from wavetank.frontends.torch.standins.launching import require
from wavetank.frontends.torch.standins.loops import Index

_INSIDE = "y >= 0 && y < height && x >= 0 && x < width"
_ELEMENT = "source_at[y * row_stride + x * column_stride]"
# For each tap of a window that covers the element at (down, across), and that window's place (y, x).
_COVERING = (
    "for (int tap_y = 0; tap_y < taps_y; ++tap_y) for (int tap_x = 0; tap_x < taps_x; ++tap_x) {{ "
    "int y = down + pad_y - tap_y * gap_y, x = across + pad_x - tap_x * gap_x; "
    "if (y % step_y || x % step_x) continue; y /= step_y, x /= step_x; "
    f"if ({_INSIDE}) {{}}; }}}}"
)


class Window(NamedTuple):
    """Each has a figure for the height and one for the width."""

    taps: tuple[int, ...]
    step: tuple[int, ...]
    pad: tuple[int, ...]
    gap: tuple[int, ...]

    @property
    def constants(self) -> str:
        """A kernel is built for its window, so that it divides by none of these at run time."""
        named = (
            f"{name}_{axis} = {each}"
            for name, pair in self._asdict().items()
            for axis, each in zip("yx", pair, strict=True)
        )
        return f"constexpr int {', '.join(named)}; "


def _pair(values: list[int], dimensions: int, neutral: int) -> tuple[int, ...]:
    return (neutral, values[0]) if dimensions == 1 else (values[0], values[-1])


def _plane(tensor: Any) -> Given:
    """For code that finds its own way over the last two axes."""
    sizes = {"height": tensor.shape[-2], "width": tensor.shape[-1]}
    return {
        "source": tensor[..., :1, :1],
        "row_stride": tensor.stride(-2),
        "column_stride": tensor.stride(-1),
        **sizes,
    }


def _window(given: Given) -> Window:
    source, weight = given["input"], given["weight"]
    dimensions = source.dim() - 2
    require(dimensions in (1, 2) and weight.dim() == source.dim())
    require(source.dtype == weight.dtype and source.numel() and weight.numel() and source.is_floating_point())
    channels = weight.shape[0] if given["transposed"] else weight.shape[1] * given["groups"]
    require(channels == source.shape[1] and not weight.shape[0] % given["groups"])
    parts = (weight.shape[2:], 1), (given["stride"], 1), (given["padding"], 0), (given["dilation"], 1)
    return Window(*(_pair(values, dimensions, neutral) for values, neutral in parts))


def _planar(tensor: Any) -> Any:
    return tensor.unsqueeze(2) if tensor.dim() == 3 else tensor


def _grouped(tensor: Any, groups: int) -> Any:
    """(batch, group, channel, place)."""
    return tensor.flatten(2).unflatten(1, (groups, -1))


def _unfolded(source: Any, window: Window, places: tuple[int, ...]) -> Any:
    """(batch, channel and tap, height, width)."""
    if window == Window((1, 1), (1, 1), (0, 0), window.gap) and source.shape[2:] == places:
        return source
    result = source.new_empty(*source.shape[:2], *window.taps, *places)
    find = "int y = down * step_y - pad_y + tap_y * gap_y, x = across * step_x - pad_x + tap_x * gap_x; "
    body = f"{window.constants}{find}result = {_INSIDE} ? C({_ELEMENT}) : 0;"
    indices = {name: Index(axis) for axis, name in enumerate(("tap_y", "tap_x", "down", "across"), 2)}
    loops.elementwise(
        body,
        result.shape,
        result.dtype,
        claims=False,
        result=result,
        **indices,
        **_plane(source[:, :, None, None]),
    )
    return result.flatten(1, 3)


def _blank(like: Any, shape: Any, given: Given) -> Any:
    layout = layouts.memory_format(given["input"], given["weight"])
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=layout)


def _weights(given: Given) -> Any:
    """(group, output channel, channel and tap)."""
    return given["weight"].flatten(1).unflatten(0, (given["groups"], -1))


@stand_in("convolution")
def _forward(operator: Any, given: Given) -> Any:
    window, source, bias = _window(given), given["input"], given["bias"]
    result = _blank(source, launching.results(operator, given).shape, given)
    require(bias is None or (bias.shape == result.shape[1:2] and bias.dtype == result.dtype))
    (_fold if given["transposed"] else _convolve)(_planar(result), _planar(source), window, given, bias)
    return result


@stand_in("convolution_backward")
def _backward(operator: Any, given: Given) -> Any:
    """A transposed convolution is the gradient of a plain one, so the two sides change places."""
    window, weight, groups = _window(given), given["weight"], given["groups"]
    source, gradient, wanted = _planar(given["input"]), _planar(given["grad_output"]), given["output_mask"]
    shapes = given["input"].shape, weight.shape
    made = [
        _blank(source, shape, given) if is_wanted else None
        for shape, is_wanted in zip(shapes, wanted, strict=False)
    ]
    launching.count(operator, given, made)
    if wanted[0]:
        (_convolve if given["transposed"] else _fold)(_planar(made[0]), gradient, window, given)
    if wanted[1]:  # Each image has a product of its own, which keeps the chip busy.
        image, features = (gradient, source) if given["transposed"] else (source, gradient)
        parts = source.new_empty(len(source), *_weights(given).shape, dtype=loops.compute_type(source.dtype))
        columns = _grouped(_unfolded(image, window, features.shape[2:]), groups)
        products.multiply(parts, _grouped(features, groups), columns.mT)
        reductions.add_up(made[1], parts.view(len(source), *weight.shape), [0])
    made.append(gradient.new_empty(gradient.shape[1]) if wanted[2] else None)
    if wanted[2]:
        reductions.add_up(made[2], gradient, [0, 2, 3])
    return tuple(made)


def _convolve(result: Any, source: Any, window: Window, given: Given, bias: Any = None) -> None:
    groups = given["groups"]
    columns = _grouped(_unfolded(source, window, result.shape[2:]), groups)
    added = None if bias is None else bias.unflatten(0, (groups, -1))[..., None]
    products.multiply(_grouped(result, groups), _weights(given), columns, added)


def _fold(result: Any, features: Any, window: Window, given: Given, bias: Any = None) -> None:
    """The gradient of the unfolded source, with each element's parts added up."""
    weights, places = _weights(given).mT, features.shape[2:]
    parts = result.new_empty(*result.shape[:2], *window.taps, *places)
    by_group = _grouped(features, given["groups"])
    products.multiply(parts.view(len(result), *weights.shape[:2], -1), weights, by_group)
    add = "total += C(source_at[(tap_y * taps_x + tap_x) * tap_stride + y * row_stride + x])"
    body = f"{window.constants}C total = bias; {_COVERING.format(add)} result = total;"
    own: Given = _plane(parts[:, :, 0, 0]) | {
        "bias": 0 if bias is None else bias[:, None, None],
        "tap_stride": places[0] * places[1],
        "down": Index(2),
        "across": Index(3),
    }
    loops.elementwise(body, result.shape, result.dtype, result=result, **own)


def _pooling_window(given: Given) -> Window:
    require(given["self"].is_floating_point() and given["self"].numel())
    parts = given["kernel_size"], given["stride"] or given["kernel_size"], given["padding"], given["dilation"]
    return Window(*(_pair([each] if isinstance(each, int) else each, 2, 0) for each in parts))


@stand_in("max_pool2d_with_indices")
def _pool(operator: Any, given: Given) -> Any:
    result, places = launching.results(operator, given)
    body = (
        f"{_pooling_window(given).constants}C best = -INF; int found = -1; "
        "for (int tap = 0; tap < taps_y * taps_x; ++tap) { "
        "int y = down * step_y - pad_y + tap / taps_x * gap_y; "
        "int x = across * step_x - pad_x + tap % taps_x * gap_x; "
        f"if (!({_INSIDE})) continue; C value = {_ELEMENT}; "
        "if (value > best || value != value || found < 0) best = value, found = y * width + x; } "
        "result = best; place = found;"
    )
    own: Given = _plane(given["self"]) | {"down": Index(-2), "across": Index(-1)}
    loops.elementwise(body, result.shape, result.dtype, result=result, place=places, **own)
    return result, places


@stand_in("max_pool2d_with_indices_backward")
def _pool_backward(operator: Any, given: Given) -> Any:
    window, result = _pooling_window(given), launching.results(operator, given)
    gradient, places = given["grad_output"].contiguous(), given["indices"].contiguous()
    add = f"if (places_at[y * row_stride + x] == down * row_length + across) total += C({_ELEMENT})"
    body = f"{window.constants}C total = 0; {_COVERING.format(add)} result = total;"
    own: Given = _plane(gradient) | {"places": places[..., :1, :1], "row_length": result.shape[-1]}
    loops.elementwise(
        body, result.shape, result.dtype, result=result, down=Index(-2), across=Index(-1), **own
    )
    return result
