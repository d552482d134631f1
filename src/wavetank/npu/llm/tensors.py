"""The weights in one or more safetensors files, read one tensor at a time."""

import math
import os
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  (It teaches NumPy, and so safetensors, the name "bfloat16".)
import numpy as np

from wavetank.npu.errors import ModelError
from wavetank.npu.isa.words import Floats
from wavetank.npu.llm.source import ModelFiles, first_line, need

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_FLOAT_TYPES = ("F64", "F32", "F16", "BF16")
# Older releases of `transformers` saved these masks and frequencies, which it now always computes.
_BUFFER = re.compile(r".*\.(attn\.(masked_)?bias|rotary_emb\.inv_freq)")

Shape = tuple[int, ...]


class _Header(NamedTuple):
    path: Path
    full_name: str
    dtype: str
    shape: Shape


class Tensors:
    """Names leave out `prefix`, which a network has under a head, and lacks when it is saved bare."""

    def __init__(self, source: ModelFiles, prefix: str) -> None:
        self._model = source.name
        self._headers: dict[str, _Header] = {}
        self._stamps: dict[Path, tuple[int, ...]] = {}
        for path in _weight_files(source):
            with self._open(path) as stored:
                for full_name in stored.keys():  # noqa: SIM118  (It is no dict.)
                    name, part = full_name.removeprefix(prefix), stored.get_slice(full_name)
                    if name in self._headers:
                        raise ModelError(f"{self._model} stores the tensor {name} twice")
                    self._headers[name] = _Header(path, full_name, part.get_dtype(), tuple(part.get_shape()))

    def __contains__(self, name: str) -> bool:
        return name in self._headers

    def check(self, shapes: Iterable[tuple[str, Shape]]) -> None:
        """Hold the headers to the tensors that the configuration calls for. It reads no weights."""
        spare = dict(self._headers)
        for name, shape in shapes:
            if (header := spare.pop(name, None)) is None:
                raise ModelError(f"{self._model} lacks the tensor {name}, which its config.json calls for")
            if header.dtype not in _FLOAT_TYPES:
                raise ModelError(f"{self._model} is not supported: {name} is stored as {header.dtype}")
            if header.shape != shape:
                raise ModelError(
                    f"{name} of {self._model} has shape {header.shape}, but config.json implies {shape}"
                )
        if unused := [name for name in spare if not _BUFFER.fullmatch(name)]:
            more = f" and {len(unused) - 1:,} more" if unused[1:] else ""
            warnings.warn(
                f"{self._model} stores the tensor {unused[0]!r:.100}{more}, for which its config.json has no "
                "place; such tensors are left out, as in transformers",
                stacklevel=1,
            )

    def read(self, name: str) -> Floats:
        header = self._headers[name]
        # The file is mapped afresh each time, so that pages already read do not stay in memory.
        with self._open(header.path) as stored, np.errstate(over="ignore"):
            tensor: Floats = stored.get_tensor(header.full_name).astype(np.float32, copy=False)
        if not (math.isfinite(tensor.min()) and math.isfinite(tensor.max())):
            raise ModelError(f"{name} of {self._model} holds an infinity or a NaN")
        return tensor

    def _open(self, path: Path) -> Any:
        safetensors = need("safetensors")
        try:
            status = path.stat()
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
            if self._stamps.setdefault(path, stamp) != stamp:
                raise ModelError(f"{path} changed while {self._model} was being loaded; load it again")
            return safetensors.safe_open(path, framework="numpy")
        except (safetensors.SafetensorError, OSError) as error:
            raise ModelError(f"{path} is damaged or is no safetensors file: {first_line(error)}") from None


def _weight_files(source: ModelFiles) -> list[Path]:
    if source.find("adapter_config.json"):
        raise ModelError(
            f"{source.name} is not supported: it has an adapter (adapter_config.json); "
            "merge that into the weights"
        )
    if whole := source.find(_WEIGHTS):
        return [whole]
    shards = source.table(_INDEX, required=False).get("weight_map")
    if not isinstance(shards, dict):
        raise ModelError(f"{source.name} has no {_WEIGHTS}; other weight formats are not supported")
    names = sorted(set(map(str, shards.values())))
    if stray := [name for name in names if os.path.basename(name) != name]:
        raise ModelError(f"{_INDEX} of {source.name} names {stray[0]!r}, which is outside the model's folder")
    return [source.get(name) for name in names]
