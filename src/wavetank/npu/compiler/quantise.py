"""Real weights to the INT4 packets of a linear layer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wavetank.npu.isa.words import BLOCK, Floats, from_bf16, pad_columns, to_bf16
from wavetank.npu.sim.packets import HIGHEST_WEIGHT, LOWEST_WEIGHT, Packet, PacketLayout, pack_beats

_RADIX = 16
# The largest magnitude whose two signed nibbles both fit INT4 with either sign.
_HIGHEST_8_BIT = HIGHEST_WEIGHT * _RADIX + HIGHEST_WEIGHT
_ROWS_AT_ONCE_BYTES = 1 << 19  # Temporaries of this size stay in the host's cache.

Nibbles = NDArray[np.int8]


def for_model(bits: int, is_vocabulary: bool) -> tuple[int, int]:
    """The bits and the group for a layer of a whole model.

    With one scale for each output, a few large weights would coarsen all the others.
    The vocabulary projection is the most sensitive layer, since nothing after it averages its errors out.
    """
    return (8, BLOCK) if is_vocabulary else (8, 4 * BLOCK) if bits == 8 else (4, BLOCK)


class Pass(NamedTuple):
    """One GEMV or GEMM of a layer. The layer's result is the sum of its passes."""

    packet: Packet
    group: int


class Smoothing(NamedTuple):
    """A change of variables, x' = (x - mean) / factors, after which all input channels weigh alike."""

    mean: Floats
    factors: Floats
    weight_growth: float  # The norm of the balanced weights over that of the weights.

    @classmethod
    def measure(cls, weights: Floats, samples: Floats) -> "Smoothing":
        inputs, columns = _floored(samples.std(axis=0, dtype=np.float64)), _floored(_deviation(weights))
        factors = np.sqrt(inputs / columns).astype(np.float32)
        growth = np.linalg.norm(columns * factors) / np.linalg.norm(columns)
        return cls(samples.mean(axis=0), factors, float(growth))

    def error_ratio(self, x: Floats) -> float:
        """Estimates the rounding error on `x` over the unsmoothed one: it follows both operands' norms."""
        with np.errstate(all="ignore"):
            balanced = (x.astype(np.float64) - self.mean) / self.factors
            return float(self.weight_growth * np.linalg.norm(balanced) / np.linalg.norm(x.astype(np.float64)))


def condense(samples: Floats) -> Floats:
    """Two rows with the samples' mean and deviation, which is all that smoothing takes from them."""
    with np.errstate(all="ignore"):
        mean, deviation = samples.mean(axis=0, dtype=np.float64), samples.std(axis=0, dtype=np.float64)
        return np.array([mean - deviation, mean + deviation], np.float32)


def mean_row(weights: Floats) -> Floats:
    """Taking this from a vocabulary's weights takes the offset that all logits share from its results."""
    mean: Floats = weights.mean(axis=0, dtype=np.float64).astype(np.float32)
    return mean


def passes(weights: Floats, bits: int, group: int, factors: Floats | None) -> list[Pass]:
    """Quantise `weights * factors`, a few rows at a time. A `group` of 0 is a whole row."""
    outputs, inputs = weights.shape
    split, width = _split_8_bit if bits == 8 else _split_4_bit, min(group or inputs, inputs)
    step = max(1, _ROWS_AT_ONCE_BYTES // (4 * inputs))
    pieces = []
    for first in range(0, outputs, step):
        rows = weights[first : first + step]
        padded = pad_columns(rows if factors is None else rows * factors, width)
        parts = split(padded.reshape(len(rows), -1, width))
        pieces.append(
            [(pack_beats(part.reshape(len(rows), -1)[:, :inputs]), to_bf16(scales)) for part, scales in parts]
        )
    layout = PacketLayout.of(inputs, outputs, group, scaled=True)
    return [
        Pass(Packet.from_parts(layout, *map(np.concatenate, zip(*part, strict=True))), group)
        for part in zip(*pieces, strict=True)
    ]


def _split_8_bit(groups: Floats) -> list[tuple[Nibbles, Floats]]:
    """The low nibbles go first, so that the small sum is the one that is rounded twice."""
    scales = _scales(np.abs(groups).max(axis=2, keepdims=True) / _HIGHEST_8_BIT)
    whole = np.clip(np.rint(groups / scales), -_HIGHEST_8_BIT, _HIGHEST_8_BIT).astype(np.int8)
    high = (whole + _RADIX // 2) >> 4
    return [(whole - _RADIX * high, scales), (high, _RADIX * scales)]


def _split_4_bit(groups: Floats) -> list[tuple[Nibbles, Floats]]:
    """Each scale is signed, so that the largest weight lands on -8."""
    largest = np.take_along_axis(groups, np.abs(groups).argmax(axis=2, keepdims=True), axis=2)
    scales = _scales(largest / LOWEST_WEIGHT)
    return [(np.clip(np.rint(groups / scales), LOWEST_WEIGHT, HIGHEST_WEIGHT).astype(np.int8), scales)]


def _scales(wanted: ArrayLike) -> Floats:
    rounded = from_bf16(to_bf16(wanted))
    return np.where(rounded == 0, np.float32(1), rounded)


def _deviation(weights: Floats) -> NDArray[np.float64]:
    """Of each column about zero, without a temporary as large as the weights."""
    squares: NDArray[np.float64] = np.einsum("nk,nk->k", weights, weights, dtype=np.float64)
    return np.sqrt(squares / len(weights))


def _floored(deviations: NDArray[np.float64]) -> NDArray[np.float64]:
    """A channel that was quiet in the samples may speak later, and must not be blown up."""
    floor = float(np.median(deviations)) / 8 or float(deviations.max()) or 1.0
    return np.maximum(deviations, floor)
