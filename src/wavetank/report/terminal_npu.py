"""The terminal view of one NPU run."""

import dataclasses
import re

from wavetank.record.schema import Layer, NpuRun
from wavetank.report import terminal_parts, words
from wavetank.report.page import Column, Page

LAYER_ROWS = 16
INSTRUCTION_ROWS = 6


def draw(page: Page, run: NpuRun) -> None:
    page.title(run.name, terminal_parts.on_chip(run.chip))
    work = words.counted(run.instructions, "instruction")
    if macs := sum(layer.macs for layer in run.layers):
        work += f", {words.counted(macs, 'multiply-accumulate')}"
    page.facts(
        [("Time", f"{words.duration(run.seconds)} ({words.counted(run.cycles, 'cycle')})"), ("Work", work)]
    )
    terminal_parts.units(page, run.units)
    terminal_parts.stalls(page, "Where the cycles went", run.stalls)
    if run.layers:
        _layers(page, run)
    if run.code and len(run.layers) <= 1:
        _instructions(page, run)
    terminal_parts.caveats(page, run)


def _layers(page: Page, run: NpuRun) -> None:
    shown = layers = run.layers if len(run.layers) <= LAYER_ROWS else _merged(run.layers)
    if len(shown) > LAYER_ROWS:
        shown = sorted(shown, key=lambda layer: -layer.cycles)[:LAYER_ROWS]
    page.heading("Layers" if shown is layers else "Longest layers")
    numbers = (Column(title, right=True) for title in ("calls", "time", "share", "MAC use"))
    page.table(
        [
            Column("layer", least=10, wrap=True),
            Column("shape", least=14),
            *numbers,
            Column("bottleneck", least=13, wrap=True),
        ],
        (_layer_row(run, layer) for layer in shown),
    )
    terminal_parts.more(page, len(layers) - len(shown), "layer")


def _merged(layers: list[Layer]) -> list[Layer]:
    """One row, such as "h.*.mlp", for the like layers of a model's repeated blocks."""
    groups: dict[tuple[str, str, str], list[Layer]] = {}
    for layer in layers:
        name = re.sub(r"(?<=\.)\d+(?=\.)", "*", layer.name)
        groups.setdefault((name, layer.shape, layer.bottleneck), []).append(layer)
    return [group[0] if len(group) == 1 else _sum(name, group) for (name, _, _), group in groups.items()]


def _sum(name: str, group: list[Layer]) -> Layer:
    cycles = sum(layer.cycles for layer in group)
    used = sum((layer.utilisation or 0) * layer.cycles for layer in group)
    return dataclasses.replace(
        group[0],
        name=name,
        cycles=cycles,
        calls=sum(layer.calls for layer in group),
        utilisation=None if group[0].utilisation is None else used / (cycles or 1),
    )


def _layer_row(run: NpuRun, layer: Layer) -> tuple[str, ...]:
    return (
        layer.name,
        layer.shape,
        words.number(layer.calls),
        words.duration(run.chip.seconds(layer.cycles)),
        words.percent(layer.cycles / (run.cycles or 1)),
        "" if layer.utilisation is None else words.percent(layer.utilisation),
        layer.bottleneck,
    )


def _instructions(page: Page, run: NpuRun) -> None:
    partial = f" among the first {len(run.code):,}" if len(run.code) < run.instructions else ""
    page.heading(f"Longest instructions{partial}")
    page.table(
        [
            Column("cycles", right=True),
            Column("bottleneck", least=13),
            Column("index", right=True),
            Column("instruction", least=16, wrap=True),
        ],
        (
            (
                words.number(instruction.cycles),
                instruction.bottleneck,
                str(instruction.index),
                instruction.text,
            )
            for instruction in sorted(run.code, key=lambda instruction: -instruction.cycles)[
                :INSTRUCTION_ROWS
            ]
        ),
    )
