"""Convolutions, with their results laid out as MIOpen lays them."""

from typing import Any

import torch
from torch._prims_common import suggest_memory_format

from wavetank.frontends.torch.host import precision, substitute


def memory_format(source: Any, weight: Any) -> Any:
    """Channels come last if they do in either."""
    formats = {suggest_memory_format(source), suggest_memory_format(weight)} - {torch.contiguous_format}
    return formats.pop() if formats else torch.contiguous_format


def _run(operator: Any, source: Any, weight: Any, *arguments: Any) -> Any:
    if source.dtype != weight.dtype:
        kinds = (f"torch.cuda.{precision.type_name(each)}Tensor" for each in (source, weight))
        raise RuntimeError("Input type ({}) and weight type ({}) should be the same".format(*kinds))
    return precision.widened(operator, *arguments) if source.dtype == torch.float16 else operator(*arguments)


@substitute("convolution")
def _forward(operator: Any, source: Any, weight: Any, *rest: Any) -> Any:
    result = _run(operator, source, weight, source, weight, *rest)
    return result.contiguous(memory_format=memory_format(source, weight))


@substitute("convolution_backward")
def _backward(operator: Any, gradient: Any, source: Any, weight: Any, *rest: Any) -> Any:
    *others, of_bias = _run(operator, source, weight, gradient, source, weight, *rest)
    layout = memory_format(source, weight)
    return *(each if each is None else each.contiguous(memory_format=layout) for each in others), of_bias
