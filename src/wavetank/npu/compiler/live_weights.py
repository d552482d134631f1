"""A product with weights that their owner may change between calls."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from wavetank.npu.compiler import quantise
from wavetank.npu.compiler.layers import Linear
from wavetank.npu.host import HostInterface
from wavetank.npu.isa.words import Floats

# A calibration is set aside for an input on which it would multiply the rounding error by more than this.
_MAX_CALIBRATED_ERROR = 2


class LiveWeights:
    """Computes x @ weights.T on an NPU, and quantises again whenever the weights have changed.

    It compares them with a copy, because an edit through a view leaves no other trace.
    """

    def __init__(
        self, npu: HostInterface, bits: int, name: str, samples: Floats | None, is_vocabulary: bool
    ) -> None:
        self.npu, self.name, self._is_vocabulary = npu, name, is_vocabulary
        self.bits, self._group = quantise.for_model(bits, is_vocabulary)
        self._samples = None if samples is None else quantise.condense(samples)
        self._quantised: _Quantised | None = None

    def __call__(self, x: Floats, weights: Floats) -> Floats:
        return self.follow(weights)(x)

    def follow(self, weights: Floats) -> "_Quantised":
        if self._quantised is None or not np.array_equal(self._quantised.weights, weights):
            fits = self._samples is not None and self._samples.shape[1:] == weights.shape[1:]
            self._quantised = _Quantised(
                functools.partial(
                    Linear, self.npu, bits=self.bits, group=self._group, bias=None, name=self.name
                ),
                weights.copy(order="K"),
                self._samples if fits else None,
                self._is_vocabulary,
            )
        return self._quantised

    def __deepcopy__(self, memo: dict[int, Any]) -> "LiveWeights":
        """A copy of a model stays on its device, so its cycles are in the same profile."""
        return copy.copy(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_quantised": None}


class _Quantised:
    def __init__(
        self, compile: Callable[..., Linear], weights: Floats, samples: Floats | None, is_vocabulary: bool
    ) -> None:
        self._compile, self.weights = compile, weights
        # Logits share a large offset, which would cost them most of BF16's precision. The host adds it.
        self._shared = quantise.mean_row(weights) if is_vocabulary else None
        self._layer = compile(self._centred(), samples=samples)

    def __call__(self, x: Floats) -> Floats:
        # Changes anywhere before this layer can move its inputs far from those of the calibration.
        smoothing = self._layer.smoothing
        misfits = (
            smoothing
            and x.shape[-1:] == smoothing.mean.shape
            and smoothing.error_ratio(x) > _MAX_CALIBRATED_ERROR
        )
        y = (self._uncalibrated if misfits else self._layer)(x)
        return y if self._shared is None else y + (x @ self._shared)[..., None]

    @functools.cached_property
    def _uncalibrated(self) -> Linear:
        return self._compile(self._centred(), samples=None)

    def _centred(self) -> Floats:
        return self.weights if self._shared is None else self.weights - self._shared
