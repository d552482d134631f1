"""A weight-stationary systolic array, stepped one cycle at a time.

It is far too slow to run programs on. It is the reference for the GEMM formula in `costs`: the cycles
here are counted until the last result leaves the array, and are never worked out.
"""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
_EMPTY = -1


class SystolicArray:
    """Inputs move right and partial sums move down, one cell each cycle. Weights stay in their cells."""

    def __init__(self, rows: int, columns: int) -> None:
        self.rows, self.columns = rows, columns
        self.cycles = 0
        self._weights = np.zeros((rows, columns), np.int64)
        self._inputs = np.zeros((rows, columns), np.int64)
        self._sums = np.zeros((rows, columns), np.int64)
        self._tags = np.full((rows, columns), _EMPTY)  # The input row that each cell is working on.

    def multiply(self, inputs: Integers, weights: Integers) -> Integers:
        """For inputs [M, K] and weights [N, K], the sums [M, fold along K, N] that leave the array."""
        (m, k), n = inputs.shape, len(weights)
        inputs = np.pad(inputs, ((0, 0), (0, -k % self.rows)))
        weights = np.pad(weights, ((0, -n % self.columns), (0, -k % self.rows)))
        sums = np.zeros((m, inputs.shape[1] // self.rows, len(weights)), np.int64)
        for first in range(0, n, self.columns):
            outputs = slice(first, first + self.columns)
            for fold in range(sums.shape[1]):
                block = slice(fold * self.rows, (fold + 1) * self.rows)
                self._load(weights[outputs, block].T)
                self._stream(inputs[:, block], sums[:, fold, outputs])
        return sums[:, :, :n]

    def _load(self, weights: Integers) -> None:
        for row in weights[::-1]:
            self._weights = np.vstack([row, self._weights[:-1]])
            self.cycles += 1

    def _stream(self, inputs: Integers, results: Integers) -> None:
        cells = np.arange(self.rows)
        entering = -cells  # Each array row runs one cycle behind the row above it.
        remaining = results.size
        while remaining:
            valid = (entering >= 0) & (entering < len(inputs))
            self._step(np.where(valid, inputs[entering * valid, cells], 0), np.where(valid, entering, _EMPTY))
            (done,) = np.nonzero(self._tags[-1] != _EMPTY)
            results[self._tags[-1, done], done] = self._sums[-1, done]
            remaining -= len(done)
            entering = entering + 1

    def _step(self, inputs: Integers, tags: Integers) -> None:
        self._inputs = np.column_stack([inputs, self._inputs[:, :-1]])
        self._tags = np.column_stack([tags, self._tags[:, :-1]])
        above = np.vstack([np.zeros(self.columns, np.int64), self._sums[:-1]])
        self._sums = above + self._inputs * self._weights
        self.cycles += 1
