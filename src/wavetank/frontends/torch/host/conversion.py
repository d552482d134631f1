"""Floats that do not fit an integer. x86 gives its most negative one, and a GPU's conversions saturate."""

from typing import Any

import torch

from wavetank.frontends.torch.host import substitute

_WORD = 1 << 32
_INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
_ALWAYS_FITS = 1 << 15  # Below this, both wrap alike.


@substitute("copy_")
def _copy(operator: Any, target: Any, source: Any, *rest: Any) -> Any:
    is_conversion = source.is_floating_point() and target.dtype in _INTEGERS
    if is_conversion and not (source.float().abs() < _ALWAYS_FITS).all():
        source = _as_on_gpu(source, target.dtype)
    return operator(target, source, *rest)


def _as_on_gpu(source: Any, dtype: Any) -> Any:
    """As LLVM's code for it, before the cut to size. PyTorch goes to an unsigned byte by way of int64."""
    if source.dtype == torch.float16:
        return _saturated(source.double(), torch.int16 if dtype in (torch.int8, torch.int16) else torch.int32)
    if dtype in (torch.uint8, torch.int64):
        return _two_words(source.double(), is_double=source.dtype == torch.float64)
    return _saturated(source.double(), torch.int32)


def _saturated(values: Any, dtype: Any) -> Any:
    """As `v_cvt_i32_f32` and its kin."""
    return values.nan_to_num(0).clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).long()


def _two_words(values: Any, is_double: bool) -> Any:
    """No instruction makes 64 bits. LLVM converts each half, of a double or of a float's magnitude."""
    whole = values.trunc() if is_double else values.trunc().abs()
    high = (whole / _WORD).floor()
    low = _saturated(whole - high * _WORD, torch.uint32)
    joined = _saturated(high, torch.int32 if is_double else torch.uint32) << 32 | low
    return joined if is_double else torch.where(values.signbit(), -joined, joined)
