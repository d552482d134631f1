"""The bytes of a program's results, in a folder that all its runs share. Equal ones are kept once."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_ALIGNMENT = 8  # Of the widest number.


class Content(NamedTuple):
    start: int  # The offset of `data` in its buffer.
    data: NDArray[np.uint8]
    runs: NDArray[np.int64]  # The start and stop in the buffer of each stretch that counts.

    @classmethod
    def of(cls, whole: NDArray[np.uint8], runs: NDArray[np.int64], item_bytes: int) -> "Content":
        """From the first to the last element that the runs touch. They may overlap, and be in any order."""
        if not len(runs):
            return cls(0, whole[:0], runs)
        runs = runs[np.argsort(runs[:, 0])]
        reach = np.maximum.accumulate(runs[:, 1])
        is_first = np.r_[True, runs[1:, 0] > reach[:-1]]
        runs = np.stack([runs[is_first, 0], reach[np.r_[is_first[1:], True]]], axis=1)
        step = int(np.lcm(item_bytes, _ALIGNMENT))
        start, stop = int(runs[0, 0]) // step * step, -(-int(runs[-1, 1]) // step) * step
        return cls(start, whole[start:stop], runs)

    def mask(self, start: int, stop: int) -> NDArray[np.bool_]:
        """Which of these bytes of the buffer count. They include all that do."""
        steps = np.zeros(stop - start + 1, np.int8)
        steps[self.runs[:, 0] - start], steps[self.runs[:, 1] - start] = 1, -1
        return np.cumsum(steps[:-1], dtype=np.int8).view(bool)


def store(folder: str, content: Content) -> str:
    digest = hashlib.sha256(content.runs.tobytes())
    digest.update(np.ascontiguousarray(content.data).data)
    path = Path(folder, digest.hexdigest()[:32])
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}-{id(content)}")
        parts: dict[str, Any] = content._asdict()
        with open(draft, "wb") as file:
            np.savez(file, **parts)
        draft.replace(path)
    return path.name


def load(folder: str, name: str) -> Content:
    with np.load(Path(folder, name)) as parts:
        return Content(int(parts["start"]), parts["data"], parts["runs"])
