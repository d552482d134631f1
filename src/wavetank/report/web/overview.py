"""A whole program as the page's data: its kernels, its transfers, and the timeline of its queues."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from wavetank.record.schema import (
    Advice,
    Command,
    Copy,
    Launch,
    NpuRun,
    Operator,
    Record,
    Span,
    Timeline,
    Track,
)
from wavetank.report import model, program, verdict, words
from wavetank.report.web import packing
from wavetank.report.web.packing import Json

CLOCK_MHZ = 1000  # Chips differ in their clocks, so the timeline counts nanoseconds.
MAX_ROWS = 1000
MAX_SPANS = 12_000
TIMELINE_BYTES = 1_200_000
MAX_NAME = 160
MAX_ADVICE = 5
_NUMBER = re.compile(r"\d+")


def content(record: Record, places: Mapping[int, int]) -> Json:
    """`places` has, by the `id` of each launch or NPU run that the page details, its number there."""
    kernels = program.kernels(record)
    # A launch without details of its own opens those of its kernel.
    links = {id(launch): places.get(id(kernel.shown)) for kernel in kernels for launch in kernel.launches}
    items = sorted(program.queued(record), key=lambda item: item.chip.seconds(item.span.start))
    timeline = _timeline(items[:MAX_SPANS], links | dict(places))
    timeline.dropped = max(len(items) - MAX_SPANS, 0) + program.unplaced(record)
    share = 1.0
    while len(packing.dumps(packed := packing.timeline(timeline, share))) > TIMELINE_BYTES:
        share /= 2
    rows = [_kernel_row(kernel, places) for kernel in kernels] + [
        _row(run.name, run, 1, run.seconds, places) | {"bottleneck": verdict.of_npu_run(run).bottleneck}
        for run in record.npu_runs
    ]
    one_clock = len({item.chip.name for item in items}) == 1
    return {
        "kind": "program",
        "name": "Whole program",
        "clock_mhz": CLOCK_MHZ,
        "seconds": sum(row["seconds"] for row in rows),
        # Two chips' cycles do not count from the same moment.
        "elapsed": program.extent(record)[1] if one_clock and not program.unplaced(record) else 0,
        "stands_in": bool(kernels) and all(kernel.shown.stands_in for kernel in kernels),
        "advice": _advice(record, kernels, places),
        "calls": sum(row["calls"] for row in rows),
        "kernels": sorted(rows, key=lambda row: -row["seconds"])[:MAX_ROWS],
        "kernels_left_out": max(len(rows) - MAX_ROWS, 0),
        "copies": [each._asdict() for each in program.transfers(record.copies)[:MAX_ROWS]],
        "commands": [each._asdict() for each in program.transfers(record.commands)[:MAX_ROWS]],
        "gpus": [each._asdict() for each in program.gpus(record)[:MAX_ROWS]],
        "timeline": packed,
        **_model(record.operators),
    }


def _model(work: list[Operator]) -> Json:
    def rows(parts: list[model.Part]) -> list[Json]:
        return [part._replace(name=part.name[:MAX_NAME])._asdict() for part in parts[:MAX_ROWS]]

    pairs = [replace(each, name=f"{model.place(each)}: {each.name}") for each in work]
    return {
        "notes": model.notes(work),
        "operators": rows(model.by_operator(work)),
        "modules": rows(modules := model.by_module(work)),
        "operators_by_module": rows(model.by_operator(pairs) if modules else []),
    }


def _row(name: str, run: Launch | NpuRun, calls: int, seconds: float, places: Mapping[int, int]) -> Json:
    return {
        "name": name[:MAX_NAME],
        "chip": run.chip.name[:MAX_NAME],
        "calls": calls,
        "seconds": seconds,
        "run": places.get(id(run)),
    }


def _kernel_row(kernel: program.Kernel, places: Mapping[int, int]) -> Json:
    shown = kernel.shown
    row = _row(shown.kernel, shown, kernel.calls, kernel.seconds, places)
    return row | {
        "bottleneck": verdict.of_launch(shown).bottleneck if shown.stalls else "",
        "gpus": words.ranges(launch.gpu for launch in kernel.launches)[:MAX_NAME],
        "could_save": _share(shown.advice[0], shown) if shown.advice else None,
    }


def _share(advice: Advice, launch: Launch) -> float:
    return advice.cycles_saved / (launch.cycles or 1)


def _advice(record: Record, kernels: list[program.Kernel], places: Mapping[int, int]) -> list[Json] | None:
    """The program's own and its kernels' together, by the time saved."""
    if record.advice is None and all(kernel.shown.advice is None for kernel in kernels):
        return None
    cycles, seconds = program.extent(record)
    items = [
        _item(advice, seconds * advice.cycles_saved / (cycles or 1), seconds)
        for advice in record.advice or ()
    ]
    whole = max(seconds, sum(kernel.seconds for kernel in kernels))
    for kernel in kernels:
        link = {"name": kernel.shown.kernel[:MAX_NAME], "run": places.get(id(kernel.shown))}
        for advice in kernel.shown.advice or ():
            items.append(_item(advice, kernel.seconds * _share(advice, kernel.shown), whole) | link)
    return sorted(items, key=lambda item: -item["seconds"])[:MAX_ADVICE]


def _item(advice: Advice, saved: float, whole: float) -> Json:
    texts = {"rule": advice.rule, "message": advice.message, "change": advice.change}
    return {**texts, "seconds": saved, "share": saved / whole if whole else 0}


def _timeline(items: list[program.Queued], links: Mapping[int, int | None]) -> Timeline:
    tracks: dict[tuple[str, str], list[Span]] = defaultdict(list)
    for entry, device, queue, span in items:
        kind = "copy" if isinstance(entry, Copy) else "command" if isinstance(entry, Command) else "kernel"
        details = span.details | {"kind": kind}
        if (run := links.get(id(entry))) is not None:
            details["run"] = run
        start, end = (round(cycle * CLOCK_MHZ / entry.chip.clock_mhz) for cycle in (span.start, span.end))
        tracks[device, queue].append(Span(span.name[:MAX_NAME], start, end, details))
    rows = sorted(
        tracks, key=lambda row: [_NUMBER.sub(lambda found: found[0].zfill(20), name) for name in row]
    )
    return Timeline(
        tracks=[Track(name=queue, group=device, spans=tracks[device, queue]) for device, queue in rows]
    )
