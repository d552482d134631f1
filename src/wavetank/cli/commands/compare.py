"""wavetank compare."""

from typing import Annotated

import typer

from wavetank.cli import status
from wavetank.cli.arguments import options, parsing
from wavetank.cli.arguments.compare_options import Several, SharedOptions, VariedOptions
from wavetank.cli.arguments.parsing import UsageError
from wavetank.cli.views import outputs
from wavetank.support import output_files


@options.grouped
def compare(
    choices: VariedOptions,
    shared: SharedOptions,
    targets: Annotated[
        Several, options.argument("[TARGET]...", "Files of kernels, whole programs or saved .json profiles.")
    ] = None,
    gemm: Annotated[
        str | None, options.option("--gemm", metavar="M,N,K", help="Compare a matrix product with the NPU.")
    ] = None,
    gemv: Annotated[
        str | None, options.option("--gemv", metavar="N,K", help="The same, for one row.")
    ] = None,
    npu: Annotated[
        str | None, options.option("--npu", metavar="FILE", help="The NPU's chip file, for those two.")
    ] = None,
    threshold: Annotated[
        str | None,
        options.option(
            "--threshold",
            metavar="PERCENT",
            help="Exit with 1 if any takes that much longer than the first: 5%.",
        ),
    ] = None,
    json: options.Json = None,
) -> None:
    """Time a kernel on several chips, wave sizes or modes, or several versions of it, side by side."""
    from wavetank.cli.commands import compare_runs
    from wavetank.report import page, side_by_side

    share = None if threshold is None else _share(threshold)
    report = outputs.json_report(json)
    output_files.check([report], [*(targets or ()), *compare_runs.listed(choices.devices), npu])
    with outputs.kernel_output(json):
        if gemm is None and gemv is None and npu is None:
            result = compare_runs.compare(targets or [], choices, shared, report)
        else:
            result = compare_runs.product(_sizes(gemm, gemv, targets), choices, shared, npu)
    failed = [] if share is None else result.regressions(share)
    gate = {"threshold": share, "regressions": [entry.label for entry in failed]}
    outputs.write_json(json, "comparison", result.as_dict() | gate)
    if json != outputs.STDOUT:
        sheet, first = page.Page(), result.entries[0]
        result.draw(sheet)
        if share is not None:
            verdict = "Failed" if failed else "Passed"
            sheet.heading(f"{verdict}: the limit is {share * 100:+g}% of the time of {first.label}.")
        for entry in failed:
            sheet.bullet(f"{entry.label}: {side_by_side.relation(entry.seconds, first.seconds)}")
        sheet.show()
    if failed:
        raise typer.Exit(status.FAULT)


def _share(text: str) -> float:
    value = parsing.number(text.strip().removesuffix("%"))
    if value is None or not -100 < value < 1e9:
        raise UsageError(f"--threshold is a percentage above -100, such as 5%, not {text!r}")
    if 0 < abs(value) < 1 and "%" not in text:
        raise UsageError(f"--threshold {text} is ambiguous: write {value:g}% or {value * 100:g}%")
    return value / 100


def _sizes(gemm: str | None, gemv: str | None, targets: Several) -> list[int]:
    if targets or (gemm is None) == (gemv is None):
        raise UsageError("a comparison with the NPU takes either --gemm M,N,K or --gemv N,K, and no TARGET")
    sizes = parsing.sizes(gemm if gemm is not None else f"1,{gemv}".replace("x", ","))
    if sizes is None or len(sizes) != 3 or min(sizes) < 1:
        wanted = (
            "--gemm takes M,N,K, such as 64,768,768" if gemv is None else "--gemv takes N,K, such as 768,768"
        )
        raise UsageError(f"{wanted}, not {gemm if gemv is None else gemv!r}")
    return sizes
