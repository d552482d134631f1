"""What run, check and profile share when TARGET is a whole program."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import PurePath
from typing import Any, NoReturn

import typer

from wavetank.cli import status
from wavetank.cli.arguments import parsing
from wavetank.cli.arguments.options import BuildOptions, ChipOptions, LaunchOptions, SystemOptions
from wavetank.cli.arguments.parsing import UsageError
from wavetank.cli.arguments.programs import Program
from wavetank.cli.views import outputs
from wavetank.frontends import programs
from wavetank.frontends.programs import Outcome
from wavetank.record.tally import Tally
from wavetank.report import model, words
from wavetank.report.page import Column, Page
from wavetank.session import elf_files
from wavetank.session.session import to_stderr
from wavetank.session.settings import MAX_GPUS, SOURCE_SUFFIXES, Mode, Settings
from wavetank.support import output_files

_KERNELS_SHOWN, _COPIES_SHOWN = 20, 32
_REAL_CLOCKS = (
    "The program's own clocks measured the simulator, not the chip. "
    "Under wavetank profile they count simulated time."
)


def execute(
    program: Program,
    mode: Mode,
    chip: ChipOptions,
    system: SystemOptions,
    launch: LaunchOptions,
    build: BuildOptions,
    sources: Sequence[str] | None,
    reports: Sequence[str | None],
    **settings: Any,
) -> Outcome:
    chosen, options = prepare(program, mode, chip, system, launch, build, sources, reports, **settings)
    return programs.run(program.command, chosen, **options)


def prepare(
    program: Program,
    mode: Mode,
    chip: ChipOptions,
    system: SystemOptions,
    launch: LaunchOptions,
    build: BuildOptions,
    sources: Sequence[str] | None,
    reports: Sequence[str | None],
    **settings: Any,
) -> tuple[Settings, dict[str, Any]]:
    """What `programs.run` takes. `reports` are the values of the options that name outputs."""
    target = program.command[0]
    if launch != LaunchOptions(budget=launch.budget, threads=launch.threads):
        raise UsageError(
            f"{target} makes its own launches, so --kernel, --grid, --block, --lds, --arg, --seed and --save "
            "cannot apply"
        )
    if launch.threads is not None and launch.threads < 1:
        raise UsageError(f"--threads must be a whole number from 1, not {launch.threads}")
    if PurePath(target).suffix.lower() not in SOURCE_SUFFIXES:
        _refuse_build_options(target, build, sources)
    written = [outputs.json_path(path) for path in reports]
    output_files.check_paths(written, [*program.command, chip.device, *(sources or ())])
    if program.ours:
        to_stderr(f"{program.ours[0]} goes to {target}; wavetank's own options come before the program")
    chosen = Settings(
        mode,
        chip.device,
        parsing.overrides(chip.overrides),
        parsing.defines(build.defines),
        threads=launch.threads,
        budget=None if launch.budget is None else parsing.count(launch.budget, "--budget"),
        **vars(system),
        **settings,
    )
    built = {
        "sources": sources or (),
        "flags": build.compiler_flags,
        "wave": build.wave,
        "cu_mode": build.cu_mode,
    }
    return chosen, built | {"stdout": 2 if outputs.STDOUT in reports else None}


def _refuse_build_options(target: str, build: BuildOptions, sources: Sequence[str] | None) -> None:
    if sources or build != BuildOptions(defines=build.defines):
        raise UsageError(
            f"{target} is not a HIP source, so -I, -O, --flag, --source, --wave and --cu-mode cannot apply"
        )
    if build.defines and elf_files.mentions(target, b".hip_fatbin"):
        raise UsageError(f"{target} is compiled already, so -D cannot apply")


def summary(program: Program, outcome: Outcome) -> dict[str, object]:
    """The fields that the JSON of a program's run and of its check have in common."""
    tally = outcome.tally
    return {
        "command": program.command,
        "status": outcome.status,
        "signal": outcome.signal,
        "kernels": [
            {"name": name, "device": chip, "launches": count, "instructions": tally.instructions[name, chip]}
            | ({"gpus": gpus} if (gpus := _launches_by_gpu(tally, name, chip)) else {})
            for (name, chip), count in tally.launches.items()
        ],
        "copies": [
            {"kind": kind, "count": count, "bytes": tally.copied_bytes[kind]}
            | ({"gpus": _copies_by_gpu(tally, kind)} if tally.copies_on else {})
            for kind, count in tally.copies.items()
        ],
        "operators": list(map(asdict, tally.record.operators)),
        "host_arithmetic_share": model.host_share(tally.record.operators),
        "faults": [{"message": message, "count": count} for message, count in tally.faults.items()],
    }


def _launches_by_gpu(tally: Tally, kernel: str, chip: str) -> list[dict[str, int]]:
    counts = ((gpu, tally.launches_on[kernel, chip, gpu]) for gpu in range(MAX_GPUS))
    return [{"gpu": gpu, "launches": count} for gpu, count in counts if count]


def _copies_by_gpu(tally: Tally, kind: str) -> list[dict[str, int]]:
    return [
        dict(zip(("gpu", "to_gpu"), key[1], strict=False), count=count, bytes=tally.copied_bytes_on[key])
        for key, count in sorted(tally.copies_on.items())
        if key[0] == kind
    ]


def name(program: Program) -> str:
    return PurePath(program.command[0]).name


def new_page() -> Page:
    return Page(sys.stderr or open(os.devnull, "w"))


def draw_work(page: Page, program: Program, outcome: Outcome, with_host: bool = True) -> None:
    """A check's verdict tells of the host's work itself."""
    tally = outcome.tally
    launches = words.counted(tally.launches.total(), "launch", "launches")
    page.title(f"wavetank: {name(program)}", f"made {launches}" if tally.launches else "launched no kernel")
    if tally.launches:
        _draw_kernels(page, tally)
    if tally.copies:
        page.gap()
        page.table(
            [Column("copy"), Column("count", right=True), Column("size", right=True)],
            ((kind, words.number(count), words.size(size)) for kind, count, size in _copy_rows(tally)),
        )
    if with_host and (sentence := model.on_host(tally.record.operators, "and not as kernels")):
        page.gap()
        page.paragraph(sentence, "dim", indent=2)


def _draw_kernels(page: Page, tally: Tally) -> None:
    kernels = sorted(tally.launches, key=tally.instructions.__getitem__, reverse=True)
    names = [
        Column("kernel", least=12),
        Column("chip", least=8),
        *([Column("GPUs")] if tally.launches_on else []),
    ]
    rows = []
    for key in kernels[:_KERNELS_SHOWN]:
        gpus = words.ranges(each["gpu"] for each in _launches_by_gpu(tally, *key))
        figures = words.number(tally.launches[key]), words.number(tally.instructions[key])
        rows.append((*(*key, gpus)[: len(names)], *figures))
    page.table([*names, Column("launches", right=True), Column("wave-instructions", right=True)], rows)
    if len(kernels) > _KERNELS_SHOWN:
        page.paragraph(f"and {len(kernels) - _KERNELS_SHOWN:,} more, which --json lists", "dim", indent=2)


def _copy_rows(tally: Tally) -> list[tuple[str, int, int]]:
    """By GPU, unless some have none or that would be too long."""
    if tally.copies_on.total() == tally.copies.total() and len(tally.copies_on) <= _COPIES_SHOWN:
        counts = sorted(tally.copies_on.items())
        return [(words.copy_kind(*key), count, tally.copied_bytes_on[key]) for key, count in counts]
    return [(kind, count, tally.copied_bytes[kind]) for kind, count in tally.copies.items()]


def profile_page(program: Program, outcome: Outcome) -> Page:
    from wavetank.report import terminal

    page, record = new_page(), outcome.tally.record
    if record.launches or record.npu_runs:
        page.title(f"wavetank: {name(program)}", "in simulated time, which leaves out the host's")
        terminal.draw(page, record)
    else:
        draw_work(page, program, outcome)
    return page


def draw_faults(page: Page, outcome: Outcome) -> None:
    for message, count in outcome.tally.faults.items():
        page.title(
            "error" if message in outcome.tally.runtime_errors else "kernel fault",
            f"({count:,} times)" if count > 1 else "",
        )
        for line in message.splitlines():
            page.paragraph(line.strip(), "red", indent=2)
    if outcome.measured_simulator and outcome.tally.launches:
        page.gap()
        page.paragraph(_REAL_CLOCKS, "dim")


def conclude(page: Page, program: Program, outcome: Outcome) -> NoReturn:
    """Say how the program ended, show the page, and exit."""
    draw_faults(page, outcome)
    if outcome.status:
        page.gap()
        page.paragraph(f"{name(program)} {outcome.ending}.", "bold")
    leave(page, outcome.status or (status.FAULT if outcome.tally.faults else status.FINE))


def leave(page: Page, code: int) -> NoReturn:
    with suppress(OSError):  # The program's status matters more than a closed stderr.
        page.show()
    raise typer.Exit(code)
