"""wavetank tune."""

from typing import Annotated

import typer

from wavetank.cli import status
from wavetank.cli.arguments import options
from wavetank.cli.arguments.parsing import UsageError
from wavetank.cli.views import outputs
from wavetank.support import output_files


@options.grouped
def tune(
    target: Annotated[str, options.argument("FILE", "A source file or a binary.")],
    chip: options.ChipOptions,
    launch: options.LaunchOptions,
    build: options.BuildOptions,
    output: Annotated[
        str | None,
        options.option(
            "--output", "-o", metavar="FILE", help="Write the code object there, if it is faster."
        ),
    ] = None,
    json: options.Json = None,
) -> None:
    """Remove a compiled kernel's register bank conflicts, and align its short loops.

    A change is kept only if the outputs stay bit-identical, check is clean and the cycles fall. The exit
    status is 1 if none was.
    """
    from wavetank.cli.arguments import job
    from wavetank.report.words import printable
    from wavetank.studies.tuning import api

    if launch.saves:
        raise UsageError("tune leaves the arrays as they were, so --save does not apply")
    reports = [(output, output_files.CODE_OBJECT), outputs.json_report(json)]
    work = job.prepare(target, chip, build, launch, reports)
    result = work.execute(lambda *arguments: api.tune(work.launch, *arguments))
    written = output if result.improved else None
    if written is not None:
        result.save(written)
    content = {
        "kernel": work.launch.kernel.name,
        "chip": work.launch.device.name,
        "improved": result.improved,
        "declined": result.declined,
        "cycles_before": result.before.cycles,
        "cycles_after": result.after.cycles,
        "steps": [step._asdict() for step in result.steps],
        "output": written,
    }
    outputs.write_json(json, "tuning", content)
    if json != outputs.STDOUT:
        print(result)
        if output is not None:
            print(printable(f"Wrote {output}." if written else f"{output} was not written."))
        elif result.improved:
            print("Add --output FILE to keep the tuned code object.")
    if not result.improved:
        raise typer.Exit(status.FAULT)
