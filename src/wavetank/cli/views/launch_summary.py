"""The result of `wavetank run`, as data for JSON and as text."""

import hashlib
import math
import textwrap
from typing import Any

import numpy as np

from wavetank.cli.arguments.array_files import Array
from wavetank.cli.arguments.job import Job
from wavetank.cli.arguments.values import type_name
from wavetank.report import words
from wavetank.report.page import Column, Page
from wavetank.runtime import packing

FIRST_VALUES = 8


def digests(job: Job) -> list[str]:
    return [hashlib.sha256(array.reshape(-1).view(np.uint8).data).hexdigest() for _, _, array in job.contents]


def summarise(job: Job, instructions: int, before: list[str]) -> dict[str, Any]:
    contents = [(index, name, _values(array)) for index, name, array in job.contents]
    arrays = [
        {
            "index": index,
            "name": name,
            "type": type_name(array.dtype),
            "shape": list(array.shape),
            "changed": old != new,
            "sha256": new,
            **_statistics(array),
        }
        for (index, name, array), old, new in zip(contents, before, digests(job), strict=True)
    ]
    kernel, geometry, chip = job.launch.kernel, job.launch.geometry, job.launch.device.chip
    return {
        "kernel": kernel.name,
        "device": chip.name,
        "target": chip.target,
        "grid": geometry.grid,
        "block": geometry.block,
        "wave_size": kernel.info.descriptor.wave,
        "instructions": instructions,
        "arrays": arrays,
    }


def show(summary: dict[str, Any]) -> None:
    page = Page()
    page.title(summary["kernel"], f"on {summary['device']} ({summary['target']})")
    page.facts(
        [
            ("Launch", words.launch_shape(summary["grid"], summary["block"], summary["wave_size"])),
            ("Work", words.counted(summary["instructions"], "wave-instruction")),
        ]
    )
    if summary["arrays"]:
        page.heading("Arrays afterwards")
        names = [
            Column("#", right=True),
            Column("name", least=8),
            Column("type", least=16),
            Column("changed"),
        ]
        values = [Column("min", right=True), Column("max", right=True), Column("first values", least=12)]
        rows = [_row(array) for array in summary["arrays"]]
        room = page.room(names + values[:-1], rows)
        rows = [
            [*row, _first_values(array, room)] for row, array in zip(rows, summary["arrays"], strict=True)
        ]
        page.table(names + values, rows)
    for array in summary["arrays"]:
        if array["changed"] and array["not_finite"]:
            count = words.counted(array["not_finite"], "value that is", "values that are")
            page.paragraph(
                f"Warning: {array['name'] or array['index']} has {count} NaN or infinite.", "yellow"
            )
    page.show()


def _values(array: Array) -> Array:
    return array if packing.element_of(array.dtype) is None else packing.unpack(array)


def _statistics(array: Array) -> dict[str, Any]:
    """JSON has no NaN or infinity, so the extremes leave those out and `first` spells them as text."""
    flat = array.reshape(-1)
    if flat.dtype.name == "bfloat16" or packing.bits_of(flat.dtype):
        flat = flat.astype(np.float32)
    if flat.dtype.kind not in "biuf":
        return {"min": None, "max": None, "not_finite": 0, "first": []}
    finite = flat if (mask := np.isfinite(flat)).all() else flat[mask]
    return {
        "min": finite.min().item() if finite.size else None,
        "max": finite.max().item() if finite.size else None,
        "not_finite": flat.size - finite.size,
        "first": [value if math.isfinite(value) else str(value) for value in flat[:FIRST_VALUES].tolist()],
    }


def _row(array: dict[str, Any]) -> list[str]:
    return [
        str(array["index"]),
        array["name"] or "",
        f"{array['type']}[{','.join(map(str, array['shape']))}]",
        "yes" if array["changed"] else "no",
        _short(array["min"]),
        _short(array["max"]),
    ]


def _first_values(array: dict[str, Any], room: int) -> str:
    """As many as fit whole."""
    more = ["…"] if math.prod(array["shape"]) > len(array["first"]) > 0 else []
    return textwrap.shorten(" ".join([*map(_short, array["first"]), *more]), max(room, 12), placeholder=" …")


def _short(value: float | str | None) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
