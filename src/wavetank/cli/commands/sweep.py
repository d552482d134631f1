"""wavetank sweep."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wavetank.cli import status
from wavetank.cli.arguments import options

EXAMPLE = """\b
A sweep file. Each list is swept, and the rest stays fixed:
  source = "matmul.hip"          # or: program = ["./app", "{N}"]
  kernel = "matmul_tiled"
  device = ["rx5700xt", "mi300x"]
  grid = "N / TILE, N / TILE"
  block = "TILE, TILE"
  args = ["f32[{N},{N}]=random", "f32[{N},{N}]=random", "f32[{N},{N}]", "{N}"]
  parameters = { N = 256 }
  defines = { TILE = [8, 16, 32] }
  chip = { clock_mhz = [1500, 2000] }
"""


def sweep(
    file: Annotated[str, options.argument("FILE", "The sweep, in TOML; see below.")],
    output: Annotated[
        str | None, options.option("--output", "-o", metavar="FILE", help="The rows. Default: FILE as .csv.")
    ] = None,
    plot: Annotated[
        str | None,
        options.option(
            "--plot", metavar="FILE", help="A .png, .svg or .pdf. Default: the rows' name as .png."
        ),
    ] = None,
    workers: Annotated[
        int | None,
        options.option("--workers", "-j", metavar="N", help="Local processes. Default: one a core."),
    ] = None,
    cluster: Annotated[
        str | None,
        options.option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
    ] = None,
    restart: Annotated[
        bool, options.option("--restart", help="Run every point again, and do not resume.")
    ] = False,
) -> None:
    """Profile every combination of defines, launch shapes and chips, into a CSV file and a plot.

    A sweep resumes, and runs again only what has changed. A point that fails is a row with its reason.
    """
    from wavetank.cli.arguments import sweep_file
    from wavetank.report.page import Page
    from wavetank.studies.sweeps import destinations, running
    from wavetank.support import output_files

    plan = sweep_file.plan(file)
    rows = str(Path(file).with_suffix(".csv")) if output is None else output
    output_files.check_paths([rows])
    picture = destinations.default_plot(rows, plan.inputs) if plot is None else plot
    try:
        results = running.run(plan, rows, picture, workers, cluster, restart)
    except KeyboardInterrupt:
        print("wavetank: the finished points are kept, and the same command resumes", file=sys.stderr)
        raise
    page = Page()
    results.draw(page)
    page.gap()
    page.line(f"Wrote {rows}" + (f" and {picture}" if results.succeeded else ""))
    page.show()
    if not results.succeeded:
        raise typer.Exit(status.FAULT)
