"""The common distributions, from the GPU's own sequence. The others seed a CPU generator from that."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from wavetank.frontends.torch import connection, properties
from wavetank.frontends.torch.host import philox, substitute

_WIDE_RANGE = 1 << 28  # From here on, an integer takes 64 random bits, which keeps its bias small.


def default_generator() -> Any:
    return torch.cuda.default_generators[connection.backend().wavetank_current_device()]


@functools.cache
def _resident_threads() -> int:
    chip = properties.of_chip(connection.chip())
    return int(chip.multi_processor_count * chip.max_threads_per_multi_processor)


def _drawn(like: Any, generator: Any, convert: Callable[[philox.Words], NDArray[Any]]) -> Any:
    """In the order of the tensor's memory."""
    order = sorted(range(like.dim()), key=lambda axis: -like.stride(axis))
    values = torch.from_numpy(philox.draw(generator, like.numel(), _resident_threads(), convert))
    return values.view([like.shape[axis] for axis in order]).permute(
        [order.index(each) for each in sorted(order)]
    )


def _uniform(like: Any) -> Callable[[philox.Words], NDArray[Any]]:
    return philox.uniform_double if like.dtype == torch.float64 else philox.uniform


def _checked(operator: Any, tensor: Any, *arguments: object) -> bool:
    """The CPU's kernel judges the arguments. Returns whether there is anything to draw."""
    operator(
        tensor if tensor.numel() < 2 or 0 in tensor.stride() else tensor.new_empty(1),
        *arguments,
        generator=torch.Generator(),
    )
    return bool(tensor.numel())


@substitute("uniform_")
def _fill_uniform(operator: Any, tensor: Any, low: float = 0, high: float = 1, *, generator: Any) -> Any:
    if _checked(operator, tensor, low, high):
        own = torch.view_as_real(tensor) if tensor.is_complex() else tensor
        values = _drawn(own, generator, _uniform(own)).mul_(high - low).add_(low).to(own.dtype)
        own.copy_(values.masked_fill_(values == high, low))
    return tensor


@substitute("normal_")
def _fill_normal(operator: Any, tensor: Any, mean: float = 0, deviation: float = 1, *, generator: Any) -> Any:
    if _checked(operator, tensor, mean, deviation):
        own, deviation = (
            (torch.view_as_real(tensor), deviation / 2**0.5) if tensor.is_complex() else (tensor, deviation)
        )
        own.copy_(
            _drawn(own, generator, lambda bits: philox.normal(_uniform(own)(bits))).mul_(deviation).add_(mean)
        )
    return tensor


@substitute("bernoulli_.float")
def _fill_bernoulli(operator: Any, tensor: Any, chance: float = 0.5, *, generator: Any) -> Any:
    if _checked(operator, tensor, chance):
        tensor.copy_((_drawn(tensor, generator, _uniform(tensor)) < chance) | (chance == 1))
    return tensor


@substitute("random_.from")
def _fill_integers(operator: Any, tensor: Any, low: int, high: int | None, *, generator: Any) -> Any:
    if not _checked(operator, tensor, low, high):
        return tensor
    if high is None or tensor.is_floating_point():
        seed = int(_drawn(tensor.new_empty(1), generator, philox.wide).view(torch.int64))
        return operator(tensor, low, high, generator=torch.Generator().manual_seed(seed))

    def convert(bits: philox.Words) -> NDArray[np.int64]:
        own = philox.wide(bits) if high - low >= _WIDE_RANGE else bits
        return (own % np.uint64(high - low) + np.uint64(low % 2**64)).view(np.int64)

    return tensor.copy_(_drawn(tensor, generator, convert))


@substitute("native_dropout")
def _dropout(operator: Any, source: Any, chance: float, is_training: bool | None) -> tuple[Any, Any]:
    """The CPU's would draw from the CPU's generator."""
    mask = torch.ones_like(source, dtype=torch.bool)
    if is_training is False or not source.numel():
        return source.clone(), mask
    mask.copy_(_drawn(mask, default_generator(), philox.uniform) < 1 - chance)
    return source.mul(mask).mul_(0 if chance == 1 else 1 / (1 - chance)), mask
