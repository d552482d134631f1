"""wavetank demo."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavetank.cli import status
from wavetank.cli.arguments import options, parsing
from wavetank.cli.views import outputs
from wavetank.support import output_files

if TYPE_CHECKING:
    from wavetank import Device
    from wavetank.record.schema import Record
    from wavetank.report.page import Page

SOURCE = Path(__file__).with_name("matmul.hip")
KERNELS = ("matmul_naive", "matmul_tiled")
TILE = 16
SIZE = 256
MAX_SIZE = 4096
TOLERANCE = 1e-4


def demo(
    device: Annotated[
        str,
        options.option(
            "--device",
            "-d",
            metavar="CHIP",
            help=f"A preset or a chip file. Default: {options.DEFAULT_CHIP}.",
        ),
    ] = options.DEFAULT_CHIP,
    overrides: options.Overrides = None,
    size: Annotated[
        int, options.option("--size", metavar="N", help=f"The matrices' rows and columns. Default: {SIZE}.")
    ] = SIZE,
    json: options.Json = None,
    trace: options.Trace = None,
    html: options.Html = None,
) -> None:
    """Profile a naive and a tiled matmul, and see why one is faster."""
    from wavetank import Device, chips
    from wavetank.report.page import Page

    if not 1 <= size <= MAX_SIZE:
        raise parsing.UsageError(f"--size must be from 1 to {MAX_SIZE}, not {size}")
    output_files.check(outputs.profile_paths(json, trace, html), [device])
    chip = chips.load(device, **parsing.overrides(overrides))
    record, errors = _multiply(Device(chip), size, advise=html is not None)
    outputs.write_profile(record, json, trace, html)
    correct = all(error <= TOLERANCE for error in errors)
    if json != outputs.STDOUT:
        page = Page()
        _checks(page, record, errors, size)
        if correct:
            chosen = [] if device == options.DEFAULT_CHIP else ["--device", device]
            chosen += [f"--set={text}" for text in overrides or ()]
            _findings(page, record)
            _next_steps(page, record, size, chosen, html)
        page.show()
    raise typer.Exit(status.FINE if correct else status.FAULT)


def _multiply(gpu: "Device", size: int, advise: bool) -> "tuple[Record, list[float]]":
    """Both kernels' profiles in one record, and each one's largest error relative to NumPy."""
    import numpy as np

    from wavetank.record.schema import Record

    module = gpu.compile(SOURCE, defines={"TILE": TILE})
    # Arrays of their own, and not views of one, so that they lie as in the command that the demo suggests.
    a, b = map(np.copy, np.random.default_rng(0).random((2, size, size), dtype=np.float32))
    expected = a.astype(np.float64) @ b.astype(np.float64)
    tiles = -(-size // TILE)
    record, errors = Record(), []
    for name in KERNELS:
        c = np.zeros_like(a)
        gpu.flush_caches()  # Or the second kernel would find the matrices where the first left them.
        profile = module[name][(tiles, tiles), (TILE, TILE)].profile(a, b, c, size)
        errors.append(float(np.max(np.abs(c / expected - 1))))
        if advise:
            profile.advise(what_ifs=True)
        record.launches += profile.record.launches
        record.sources |= profile.record.sources
    return record, errors


def _checks(page: "Page", record: "Record", errors: list[float], size: int) -> None:
    from wavetank.report.terminal_parts import on_chip

    chip = record.launches[0].chip
    page.title(f"{size}x{size} matrix multiply", on_chip(chip))
    page.paragraph(
        f"Two HIP kernels were compiled to {chip.target} machine code and run, cycle by cycle, on a "
        f"simulated {chip.description or chip.name}.",
        indent=2,
    )
    page.gap()
    verdicts = [
        page.cell("matches NumPy", "green") if error <= TOLERANCE else page.cell("DIFFERS from NumPy", "red")
        for error in errors
    ]
    page.facts(
        (name, verdict + page.cell(f" (largest relative error {error:.1e})", "default"))
        for name, verdict, error in zip(KERNELS, verdicts, errors, strict=True)
    )


def _findings(page: "Page", record: "Record") -> None:
    from wavetank.report import comparison, terminal_parts

    naive, tiled = record.launches
    page.gap()
    comparison.draw(page, naive, tiled)
    comparison.draw_explanation(page, record, naive, tiled)
    terminal_parts.caveats(page, tiled)


def _next_steps(page: "Page", record: "Record", size: int, chip_options: list[str], html: str | None) -> None:
    import shlex

    if html is None:
        again = [*chip_options, *(["--size", str(size)] if size != SIZE else []), "--html", "demo.html"]
        page.heading("For the full report, with advice, timelines and a roofline:")
        page.line(f"  wavetank demo {shlex.join(again)}")
    else:
        page.heading("Open the full report in a browser:")
        page.line(f"  {Path(html).absolute().as_uri()}")
    naive, _ = record.launches
    matrix = f"f32[{size},{size}]"
    page.heading("To see one kernel line by line:")
    page.line(f"  wavetank profile {shlex.join([str(SOURCE), *chip_options])} \\")
    page.line(f"    --kernel {naive.kernel} --grid {naive.grid[0]},{naive.grid[1]} --block {TILE},{TILE} \\")
    page.line(f"    -a '{matrix}=random' -a '{matrix}=random' -a '{matrix}' -a {size}")
