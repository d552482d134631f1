"""Writes the figures of docs/accuracy.md: its plots, and the tables between its markers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import mean

from validation import plots, scores
from validation.bench import Prediction
from validation.measurements import PRESETS, RELATIVES, Row
from validation.scores import Point, grouped
from wavetank.support import files

TARGET = 0.10


def write(
    docs: Path, rows: Sequence[Row], results: Mapping[str, Prediction], left_out: Mapping[Row, str]
) -> None:
    points = [Point(row, results[row.key]) for row in rows if row.key in results]
    own = [point for point in points if point.row.device in PRESETS]
    checks = [point for point in own if point.row.split == "check"]
    tables = {
        "summary": _summary(checks) + _missing([row for row in rows if row.key not in results]),
        "check": _by_benchmark(checks),
        "fit": _by_benchmark([point for point in own if point.row.split == "fit"]),
        "latency": _latency(_of(own, "gpu-benches/latency")),
        "relatives": _by_benchmark(
            [
                point
                for point in points
                if point.row.device in RELATIVES and point.row.benchmark != "convolution"
            ]
        ),
        "convolution": _convolution(_of(points, "convolution")),
        "excluded": _excluded(left_out),
    }
    page = (docs / "accuracy.md").read_text()
    for name, table in tables.items():
        start, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->"
        page = re.sub(f"(?<={start}).*?(?={end})", table, page, flags=re.DOTALL)
    files.write_bytes(docs / "accuracy.md", page.encode())
    (docs / "accuracy").mkdir(exist_ok=True)
    _draw(docs / "accuracy", own, _of(points, "convolution"))


def _of(points: Sequence[Point], benchmark: str) -> list[Point]:
    return [point for point in points if point.row.benchmark == benchmark]


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1%}" if value == value else ""  # Latencies have no roofline.
    return str(value)


def _summary(points: Sequence[Point]) -> str:
    devices, rows = grouped(points, lambda row: row.device), []
    for device, preset in PRESETS.items():
        error, roofline = scores.mean_errors(devices[device])
        rows.append(
            [f"`{preset}`", len(devices[device]), error, roofline, "met" if error <= TARGET else "missed"]
        )
    return _table(["Chip", "`check` rows", "Mean error", "Roofline's", f"Goal of {TARGET:.0%}"], rows)


def _missing(rows: Sequence[Row]) -> str:
    counts = Counter(f"{row.device} {row.benchmark} (`{row.split}`)" for row in rows)
    listed = ", ".join(f"{count} of {name}" for name, count in sorted(counts.items()))
    return f"\nThis page is from an incomplete run. Rows not simulated: {listed}.\n" if rows else ""


def _by_benchmark(points: Sequence[Point]) -> str:
    groups = grouped(points, lambda row: (row.device, row.benchmark))
    rows = []
    for (device, benchmark), own in sorted(groups.items()):
        error, roofline = scores.mean_errors(own)
        rows.append([device, benchmark, len(own), error, max(point.error for point in own), roofline])
    return _table(["Device", "Benchmark", "Rows", "Mean error", "Worst", "Roofline's mean"], rows)


def _latency(points: Sequence[Point]) -> str:
    rows = []
    for device, curve in grouped(points, lambda row: row.device).items():
        errors = [point.error for point in scores.plateaus(curve)]
        rows.append([device, f"{len(errors)} of {len(curve)}", mean(errors), max(errors)])
    return _table(["Device (fitted)", "Points on plateaus", "Mean error there", "Worst there"], rows)


def _convolution(points: Sequence[Point]) -> str:
    rows = [
        [device, len(own), f"{scores.rank_correlation(own):.2f}", *scores.median_errors(own)]
        for device, own in grouped(points, lambda row: row.device).items()
    ]
    return _table(["Card", "Configurations", "Rank correlation", "Median error", "Roofline's"], rows)


def _excluded(left_out: Mapping[Row, str]) -> str:
    counts = Counter((reason, row.split) for row, reason in left_out.items())
    rows = ([why, counts[why, "check"], counts[why, "fit"]] for why in dict.fromkeys(left_out.values()))
    return _table(["Left out", "`check` rows", "`fit` rows"], rows)


def _draw(folder: Path, points: Sequence[Point], convolution: Sequence[Point]) -> None:
    def curves(name: str, label: str, x: str, series: str = "", prefix: str = "gpu-benches/") -> None:
        plots.curves(
            folder / f"{name}.png",
            _of(points, prefix + name),
            label,
            lambda row: max(float(row[x]), 0.5),  # Zero has no place on a logarithmic axis.
            lambda row: row[series] if series else "",
            logarithmic=name != "strides",
        )

    for name in ("latency", "cache", "l2-cache"):
        curves(name, "footprint, KiB", "footprint_KiB")
    curves("l2-stream", "two arrays, KiB", "two_array_KiB", "kernel")
    curves("strides", "stride, elements", "stride", "type")
    curves("small-kernels", "elements", "elements")
    curves("roofline", "multiply-adds for each value", "fma_iters")
    curves("mixbench", "multiply-adds for each value", "iters", "type", prefix="")
    plots.curves(
        folder / "stream.png",
        _of(points, "gpu-benches/stream"),
        "threads asked for on each CU or WGP",
        lambda row: int(row["block"]) * int(row["blocks_per_cu"]),
        lambda row: row["kernel"],
    )
    peaks = _of(points, "clpeak") + _of(points, "perftest")
    plots.scatter(folder / "peaks.png", peaks, "", lambda row: f"{row.benchmark}, {row.split}")
    plots.scatter(
        folder / "convolution.png",
        convolution,
        ", ms",
        lambda row: "through LDS" if row["USE_LDS"] == "1" or row.device == "W7800" else "without LDS",
    )
