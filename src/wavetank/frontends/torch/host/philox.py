"""Philox4x32-10 (Salmon and others, 2011), laid over a tensor as PyTorch's GPU kernels lay it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]  # Of 32 bits each. The first axis has the four of one counter.

_MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_LOW, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)
_BLOCK = 256  # Threads.
_CHUNK = 1 << 14  # Counters that fit the host's caches.


def words(seed: int, step: int, threads: NDArray[np.uint64]) -> Words:
    """Each thread has a sequence of its own, and `step` is the place in that."""
    a, b = (np.full_like(threads, part) for part in (step & 0xFFFFFFFF, step >> 32))
    c, d = threads & _LOW, threads >> _HALF
    for turn in range(10):
        low, high = (np.uint64((seed >> 32 * i) + turn * _KEY_STEPS[i] & 0xFFFFFFFF) for i in range(2))
        first, second = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b, c, d = second >> _HALF ^ b ^ low, second & _LOW, first >> _HALF ^ d ^ high, first & _LOW
    return np.stack([a, b, c, d])


def draw(
    generator: Any, count: int, resident_threads: int, convert: Callable[[Words], NDArray[Any]]
) -> NDArray[Any]:
    """`convert` makes four values of a counter's words, or two. The generator moves on as on a GPU.

    The grid has a thread for each element, but no more than the chip holds. In each round, a thread's values
    go to elements that are a whole grid apart.
    """
    sample = convert(np.zeros((4, 1), np.uint64))
    grid = min(count + -count % _BLOCK, resident_threads - resident_threads % _BLOCK)
    rounds, seed, offset = -(-count // (grid * len(sample))), generator.initial_seed(), generator.get_offset()
    generator.set_offset(offset + 4 * rounds)
    values = np.empty((rounds, len(sample), grid), sample.dtype)
    for turn in range(rounds):
        needed = min(grid, count - turn * grid * len(sample))
        for start in range(0, needed, _CHUNK):
            threads = np.arange(start, min(start + _CHUNK, needed), dtype=np.uint64)
            values[turn, :, start : start + len(threads)] = convert(words(seed, offset // 4 + turn, threads))
    return values.reshape(-1)[:count]


def uniform(bits: Words) -> NDArray[np.float32]:
    """Above 0, and up to 1."""
    return bits.astype(np.float32) * np.float32(2**-32) + np.float32(2**-33)


def uniform_double(bits: Words) -> NDArray[np.float64]:
    return (bits[::2] ^ bits[1::2] << np.uint64(21)).astype(np.float64) * 2**-53 + 2**-54


def wide(bits: Words) -> NDArray[np.uint64]:
    return bits[::2] << _HALF | bits[1::2]


def normal(uniforms: NDArray[Any]) -> NDArray[Any]:
    """Box and Muller's, of each pair."""
    radius, angle = np.sqrt(-2 * np.log(uniforms[::2])), uniforms[1::2] * uniforms.dtype.type(2 * np.pi)
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], 1).reshape(uniforms.shape)
