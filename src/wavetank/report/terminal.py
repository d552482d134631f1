"""The terminal view of a whole record."""

from dataclasses import replace
from typing import Any

from wavetank.record.schema import Record
from wavetank.report import (
    model,
    program,
    terminal_gpu,
    terminal_model,
    terminal_npu,
    terminal_parts,
    terminal_queues,
    words,
)
from wavetank.report.page import INDENT, Column, Page

DETAILED_KERNELS = 3
DETAILED_NPU_RUNS = 20
LISTED_KERNELS = 40


def draw(page: Page, record: Record) -> None:
    kernels, gpus = program.kernels(record), program.gpus(record)
    if sum(kernel.calls for kernel in kernels) > 1:
        _kernel_list(page, kernels, bool(gpus))
    if notes := model.notes(record.operators):
        page.gap()
        for note in notes:
            page.paragraph(note, "dim", indent=INDENT)
        terminal_model.draw(page, record.operators)
    if gpus:
        _gpu_list(page, gpus)
    _transfer_list(page, "Copies", program.transfers(record.copies))
    _transfer_list(page, "Other commands", program.transfers(record.commands))
    if gpus or record.commands or (record.copies and record.launches):
        terminal_queues.draw(page, record)
    if record.advice:
        terminal_gpu.advice(page, record, record.advice, program.extent(record)[0])
    for kernel in [each for each in kernels if not each.shown.stands_in][:DETAILED_KERNELS] or kernels[:1]:
        terminal_gpu.draw(page, record, kernel.shown, kernel.calls)
    for run in record.npu_runs[:DETAILED_NPU_RUNS]:
        terminal_npu.draw(page, run)
    terminal_parts.more(page, len(record.npu_runs) - DETAILED_NPU_RUNS, "NPU run")
    if not (record.launches or record.copies or record.commands or record.npu_runs or record.operators):
        page.paragraph("Nothing was profiled.")


def _kernel_list(page: Page, kernels: list[program.Kernel], names_gpus: bool) -> None:
    total = sum(kernel.seconds for kernel in kernels)
    page.title("Kernels", f"({words.duration(total)} in all)")
    kernels = _with_stand_ins_as_one(kernels)
    rows: list[tuple[Any, ...]] = []
    for kernel in kernels[:LISTED_KERNELS]:
        share = kernel.seconds / total if total else 0.0
        rows.append(
            (
                kernel.shown.kernel,
                kernel.shown.chip.name,
                *([words.ranges(launch.gpu for launch in kernel.launches)] if names_gpus else []),
                words.number(kernel.calls),
                words.duration(kernel.seconds),
                page.bar(share, 12),
                words.percent(share),
            )
        )
    names = [Column("kernel", least=12), Column("chip", least=8), *([Column("GPUs")] if names_gpus else [])]
    numbers = [Column("launches", right=True), Column("time", right=True), Column(), Column(right=True)]
    page.table(names + numbers, rows)
    terminal_parts.more(page, len(kernels) - len(rows), "kernel")


def _with_stand_ins_as_one(kernels: list[program.Kernel]) -> list[program.Kernel]:
    """The table of operators has each."""
    if not (ours := [kernel for kernel in kernels if kernel.shown.stands_in]):
        return kernels
    together = program.Kernel(
        replace(ours[0].shown, kernel="aten::*"),
        [launch for kernel in ours for launch in kernel.launches],
        sum(kernel.calls for kernel in ours),
        sum(kernel.seconds for kernel in ours),
    )
    return [*(kernel for kernel in kernels if not kernel.shown.stands_in), together]


def _gpu_list(page: Page, gpus: list[program.GpuWork]) -> None:
    page.title("GPUs", "(sent and received are the bytes of copies between them)")
    titles = ("GPU", "launches", "in kernels", "in copies", "sent", "received")
    page.table(
        [Column(title, right=True) for title in titles],
        (
            (
                *map(words.number, (each.gpu, each.launches)),
                *map(words.duration, (each.kernel_seconds, each.copy_seconds)),
                *map(words.size, (each.sent_bytes, each.received_bytes)),
            )
            for each in gpus
        ),
    )


def _transfer_list(page: Page, title: str, kinds: list[program.Transfers]) -> None:
    if not kinds:
        return
    page.title(title)
    page.table(
        [Column("kind", least=12), *(Column(title, right=True) for title in ("count", "size", "time"))],
        (
            (each.kind, words.number(each.calls), words.size(each.bytes), words.duration(each.seconds))
            for each in kinds
        ),
    )
