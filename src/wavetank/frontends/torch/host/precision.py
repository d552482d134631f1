"""Where a GPU differs from the CPU in the types that it takes, gives or sums in."""

from collections.abc import Collection
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from wavetank.frontends.torch.host import substitute
from wavetank.frontends.torch.overloads import Given, by_name, forms

NARROW = (torch.float16, torch.bfloat16)
_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.complex32: torch.complex64}


def widened(operator: Any, *arguments: Any, kept: Collection[int] = (), **options: Any) -> Any:
    """In float32, with the results rounded to the narrow type of the arguments, but for those `kept`."""
    tensors = (each for each in (*arguments, *options.values()) if isinstance(each, torch.Tensor))
    if (narrow := next((each.dtype for each in tensors if each.dtype in _WIDER), None)) is None:
        return operator(*arguments, **options)
    real = narrow.to_real()

    def narrowed(result: Any) -> Any:
        is_wide = isinstance(result, torch.Tensor) and result.dtype in _WIDER.values()
        if is_wide and result.is_complex():  # ROCm transforms bfloat16 in float32, and leaves it so.
            return result.to(torch.complex32) if real == torch.float16 else result
        return result.to(real) if is_wide else result

    arguments, options = tree_map_only(
        torch.Tensor, lambda each: each.to(_WIDER.get(each.dtype, each.dtype)), (arguments, options)
    )
    results = operator(*arguments, **options)
    if not isinstance(results, tuple):
        return narrowed(results)
    return tuple(each if index in kept else narrowed(each) for index, each in enumerate(results))


# The CPU lacks these for one of the narrow types, or sums them in it.
_WITH_BACKWARD = (
    "avg_pool3d",
    "grid_sampler_2d",
    "grid_sampler_3d",
    "multi_margin_loss",
    "_upsample_bilinear2d_aa",
    "_upsample_bicubic2d_aa",
)
substitute(
    *(name + way for name in _WITH_BACKWARD for way in ("", "_backward")),
    *(f"multilabel_margin_loss_{way}" for way in ("forward", "backward")),
    *(f"{name}_backward" for name in ("native_layer_norm", "native_group_norm", "embedding_dense")),
    *(f"_fft_{kind}" for kind in ("c2c", "r2c", "c2r")),
)(widened)


@substitute("native_layer_norm")
def _layer_norm(operator: Any, source: Any, shape: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    for each in (weight, bias):
        if each is not None and each.dtype != source.dtype:
            raise RuntimeError(f"expected scalar type {type_name(source)} but found {type_name(each)}")
    return widened(operator, source, shape, weight, bias, epsilon, kept=(1, 2))


@substitute("native_batch_norm")
def _batch_norm(operator: Any, source: Any, *arguments: Any) -> Any:
    """Its saved figures are in float32, whatever the parameters are in."""
    if source.dtype not in NARROW:
        return operator(source, *arguments)
    wide = [each if each is None else each.float() for each in arguments[:4]]
    result, *saved = operator(source.float(), *wide, *arguments[4:])
    for running, updated in zip(arguments[2:4], wide[2:], strict=True):
        if running is not updated:
            running.copy_(updated)
    return result.to(source.dtype), *saved


@substitute("native_batch_norm_backward")
def _batch_norm_backward(operator: Any, gradient: Any, source: Any, weight: Any, *rest: Any) -> Any:
    kept = () if weight is None or weight.dtype == source.dtype else (1, 2)
    return widened(operator, gradient, source, weight, *rest, kept=kept)


@substitute("_softmax", "_log_softmax")
def _softmax(operator: Any, source: Any, axis: int, half_to_float: bool) -> Any:
    return operator(source.float() if half_to_float else source, axis, False)


@substitute("_softmax_backward_data", "_log_softmax_backward_data")
def _softmax_backward(operator: Any, gradient: Any, result: Any, axis: int, dtype: Any) -> Any:
    return operator(gradient, result.to(gradient.dtype), axis, gradient.dtype).to(dtype)


@substitute("mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "dot")
def _product(operator: Any, *tensors: Any, **options: Any) -> Any:
    """The CPU's float16 gives the same results, a hundred times slower."""
    if all(each.dtype == torch.float16 for each in tensors):
        return widened(operator, *tensors, **options)
    return operator(*tensors, **options)


@substitute(*(f"{name}.dtype{form}" for name in ("mm", "addmm", "bmm", "baddbmm") for form in ("", "_out")))
def _product_as(operator: Any, *arguments: Any, out: Any = None, **options: Any) -> Any:
    *tensors, dtype = arguments
    if dtype != tensors[-1].dtype and not (dtype == torch.float32 and tensors[-1].dtype in NARROW):
        raise RuntimeError("out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs")
    wide = (each.to(_WIDER.get(each.dtype, each.dtype)) for each in tensors)
    result = operator.overloadpacket.default(*wide, **options).to(dtype)
    return result if out is None else out.resize_(result.shape).copy_(result)


def takes_reciprocal(given: Given) -> bool:
    """A GPU divides by a number by multiplying, which can differ in the last bit."""
    return not torch.is_tensor(given["other"]) and given["other"] != 0 and given.get("rounding_mode") is None


@substitute(*forms("div"))
def _divide(operator: Any, *arguments: Any, **options: Any) -> Any:
    if not takes_reciprocal(given := by_name(operator, arguments, options)):
        return operator(*arguments, **options)
    source, factor = given["self"], 1 / given["other"]
    return (
        source.mul_(factor) if operator._opname == "div_" else torch.mul(source, factor, out=given.get("out"))
    )


@substitute("histc", "histc.out")
def _count_in_bins(operator: Any, source: Any, *arguments: Any, out: Any = None) -> Any:
    """The CPU takes no integers."""
    counts = torch.histc(source if source.is_floating_point() else source.double(), *arguments)
    return counts.to(source.dtype) if out is None else out.resize_(counts.shape).copy_(counts)


def type_name(tensor: Any) -> str:
    """As PyTorch's errors have it: "Long"."""
    return str(tensor.type()).rpartition(".")[2].removesuffix("Tensor")
