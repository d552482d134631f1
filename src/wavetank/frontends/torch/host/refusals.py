"""What the CPU's kernels take and a GPU's refuse, so that a script fails here if it would there.

The lists follow PyTorch's manual for `use_deterministic_algorithms`, its tests of that, and OpInfo's types.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._prims_common import alert_not_deterministic

from wavetank.frontends.torch.host import precision, substitute
from wavetank.frontends.torch.overloads import Given

_MAX_MODE = 2  # Of an embedding bag.


def _of_dimensions(name: str, *counts: int) -> list[str]:
    return [f"{name}{count}d" for count in counts]


def _always(given: Given) -> bool:
    return True


_BACKWARD_BY_ATOMICS = (
    "avg_pool3d",
    *_of_dimensions("_adaptive_avg_pool", 2, 3),
    *_of_dimensions("adaptive_max_pool", 2, 3),
    *_of_dimensions("fractional_max_pool", 2, 3),
    *_of_dimensions("grid_sampler_", 2, 3),
    *_of_dimensions("replication_pad", 1, 2, 3),
    *_of_dimensions("reflection_pad", 1, 3),
    *(f"upsample_{mode}" for mode in ("linear1d", "bilinear2d", "bicubic2d", "trilinear3d")),
    *(f"_upsample_{mode}2d_aa" for mode in ("bilinear", "bicubic")),
    "_ctc_loss",
)
# The simulator's order of atomics is always the same, but a GPU's is not.
_NOT_DETERMINISTIC: dict[str, Callable[[Given], Any]] = {
    **{f"{name}_backward": _always for name in _BACKWARD_BY_ATOMICS},
    "_embedding_bag_dense_backward": lambda given: given["mode"] == _MAX_MODE,
    "nll_loss2d_forward": lambda given: given["reduction"] != 0,
    "put": lambda given: given["accumulate"],
    "histc": lambda given: given["self"].is_floating_point(),
    "bincount": lambda given: given["weights"] is not None,
    "median": lambda given: "dim" in given,
    "nanmedian": lambda given: "dim" in given,
    "scatter_reduce": lambda given: given["reduce"] == "prod",
    "index_reduce": _always,
}


def _is_integer(dtype: Any) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex)


# Each has the name that a GPU's error gives it.
_NOT_FOR_INTEGERS = {
    **dict.fromkeys(("mm", "addmm", "addbmm"), "addmm_cuda"),
    **dict.fromkeys(("bmm", "baddbmm"), "baddbmm_cuda"),
    "addmv": "addmv_impl_cuda",
    **{name: name for name in ("dot", "vdot", "convolution", *_of_dimensions("avg_pool", 2, 3))},
    **{f"{name}_with_indices": name for name in _of_dimensions("max_pool", 2, 3)},
    **{
        name: name
        for mode in ("bilinear", "bicubic")
        for name in (f"upsample_{mode}2d", f"_upsample_{mode}2d_aa")
    },
}
_NOT_FOR_NARROW_FLOATS = ("histc", "igamma", "igammac")


def _alert(name: str, applies: Callable[[Given], Any], given: Given) -> None:
    if applies(given):
        alert_not_deterministic(f"{name.lstrip('_')}_cuda")


def _refuse(name: str, lacks: Callable[[Any], bool], given: Given) -> None:
    tensors = [each for key, each in given.items() if torch.is_tensor(each) and key not in ("out", "indices")]
    if all(lacks(each.dtype) and each.numel() for each in tensors):
        raise NotImplementedError(f"\"{name}\" not implemented for '{precision.type_name(tensors[0])}'")


for _stem, _applies in _NOT_DETERMINISTIC.items():
    substitute.guard(_stem, functools.partial(_alert, _stem, _applies))
for _stem, _name in _NOT_FOR_INTEGERS.items():
    substitute.guard(_stem, functools.partial(_refuse, _name, _is_integer))
for _stem in _NOT_FOR_NARROW_FLOATS:
    substitute.guard(_stem, functools.partial(_refuse, _stem, precision.NARROW.__contains__))
