"""wavetank check."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from wavetank.cli import status
from wavetank.cli.arguments import options, parsing, programs
from wavetank.cli.arguments.parsing import UsageError
from wavetank.cli.views import outputs
from wavetank.support import output_files

if TYPE_CHECKING:
    from wavetank.cli.arguments.job import Job
    from wavetank.frontends.programs import Outcome
    from wavetank.runtime import Finding, Launch

Target = Annotated[
    str, options.argument("TARGET", "A source file, a code object, an offload bundle or a fat binary.")
]
Stack = Annotated[
    str | None,
    options.option(
        "--stack", metavar="BYTES", help="Each work-item's dynamic stack. Default: 1KiB, as in HIP."
    ),
]


@options.grouped
def check(
    context: typer.Context,
    target: options.Target,
    chip: options.ChipOptions,
    launch: options.LaunchOptions,
    build: options.BuildOptions,
    sources: options.Sources = None,
    portable: Annotated[
        bool,
        options.option(
            "--portable", help="Check on every chip, wave size and mode, and compare the outputs."
        ),
    ] = False,
    tolerance: Annotated[
        float | None,
        options.option(
            "--tolerance", metavar="SHARE", help="How far --portable lets floats differ. Default: 1e-4."
        ),
    ] = None,
    stack: Stack = None,
    suppress: Annotated[
        list[str] | None,
        options.option("--suppress", metavar="FILE", help="Ignore the findings that this file lists."),
    ] = None,
    json: options.Json = None,
    sarif: Annotated[
        str | None,
        options.option("--sarif", metavar="FILE", help="Write the findings as SARIF; - is stdout."),
    ] = None,
) -> None:
    """Run a program or a kernel, and report races, overruns, missing waits and other bugs."""
    from wavetank.sanitizer.findings import suppressions

    if json == sarif == outputs.STDOUT:
        raise UsageError("only one of --json and --sarif can go to stdout")
    program = programs.program(context)
    if portable and program:
        raise UsageError(
            f"--portable compares one launch's outputs; check {target} with each --device instead"
        )
    if portable:
        _check_portable_options(target, chip, build)
    elif tolerance is not None:
        raise UsageError("--tolerance applies only with --portable")
    rules = [rule for path in suppress or () for rule in suppressions.read(path)]
    reports = [outputs.json_report(json), (outputs.json_path(sarif), output_files.SARIF)]
    output_files.check(reports, [target, *(suppress or ())])
    if program:
        from wavetank.cli.commands import wrapping

        size = None if stack is None else parsing.byte_count(stack, "--stack")
        outcome = wrapping.execute(
            program, "check", chip, launch, build, sources, [json, sarif], stack_bytes=size
        )
        _report_program(program, outcome, *suppressions.split(outcome.tally.findings, rules), json, sarif)

    from wavetank.cli.arguments import job

    programs.refuse_sources(sources)
    work = job.prepare(target, chip, build, launch, reports, suppress or ())
    set_stack(work.launch, stack)
    way = _portably(work, target, build, tolerance) if portable else work.launch.check
    printed = outputs.STDOUT if outputs.STDOUT in (json, sarif) else None
    with outputs.kernel_output(printed):
        found, suppressed = suppressions.split(work.execute(way), rules)
    _report(work, target, found, suppressed, portable, json, sarif)
    if found:
        raise typer.Exit(status.FAULT)


def set_stack(launch: "Launch", stack: str | None) -> None:
    if stack is not None:
        launch.device.stack_bytes = parsing.byte_count(stack, "--stack")


def _check_portable_options(target: str, chip: options.ChipOptions, build: options.BuildOptions) -> None:
    from wavetank import toolchain

    if toolchain.SUFFIXES.get(PurePath(target).suffix.lower()) not in ("hip", "opencl"):
        raise UsageError(
            f"--portable builds for every chip, so it needs HIP or OpenCL source, which {target} is not"
        )
    if chip != options.ChipOptions() or build.wave is not None or build.cu_mode:
        raise UsageError(
            "--portable tries every chip and mode, so --device, --set, --wave and --cu-mode cannot apply"
        )


def _portably(
    work: "Job", target: str, build: options.BuildOptions, tolerance: float | None
) -> Callable[..., "list[Finding]"]:
    from wavetank.cli.arguments import kernel_file
    from wavetank.runtime import Launch
    from wavetank.studies import portability

    first = work.launch

    def launch_on(variant: portability.Variant) -> Launch:
        chosen = dataclasses.replace(build, wave=variant.wave, cu_mode=variant.cu_mode)
        limits = {
            "instruction_budget": first.device.instruction_budget,
            "stack_bytes": first.device.gpu.stack_bytes,
        }
        module = kernel_file.load(target, options.ChipOptions(variant.device), chosen, **limits)
        return Launch(module[first.kernel.info.name], first.geometry, first.lds_bytes)

    share = portability.TOLERANCE if tolerance is None else tolerance
    return lambda *arguments: portability.compare(launch_on, arguments, share)


def _report(
    work: "Job",
    target: str,
    found: "list[Finding]",
    suppressed: "list[Finding]",
    portable: bool,
    json_path: str | None,
    sarif_path: str | None,
) -> None:
    from wavetank.report import findings as view
    from wavetank.report.page import Page
    from wavetank.studies import portability

    kernel = work.launch.kernel
    own = kernel.info.descriptor
    is_cu_mode = work.launch.device.chip.has("wgp") and not own.wgp_mode
    variants = (
        portability.variants_for(work.arguments)
        if portable
        else [portability.Variant(work.launch.device.name, own.wave, is_cu_mode)]
    )
    content = {"kernel": kernel.name, "checked_on": [variant._asdict() for variant in variants]}
    _write("check", content, target, found, suppressed, json_path, sarif_path)
    if outputs.STDOUT not in (json_path, sarif_path):
        page = Page()
        where = f"{len(variants)} chips, wave sizes and modes" if portable else str(variants[0])
        view.draw(page, f"{kernel.name} on {where}", found, len(suppressed))
        if portable and (lacking := portability.left_out(work.arguments)):
            page.paragraph(f"Left out for want of image instructions: {', '.join(lacking)}.", "dim")
        page.show()


def _report_program(
    program: programs.Program,
    outcome: "Outcome",
    found: "list[Finding]",
    suppressed: "list[Finding]",
    json_path: str | None,
    sarif_path: str | None,
) -> NoReturn:
    from wavetank.cli.commands import wrapping
    from wavetank.report import findings as view

    summary = wrapping.summary(program, outcome)
    _write("program-check", summary, program.command[0], found, suppressed, json_path, sarif_path)
    page = wrapping.new_page()
    wrapping.draw_work(page, program, outcome)
    if outcome.tally.launches:
        view.draw(page, wrapping.name(program), found, len(suppressed))
    else:
        page.paragraph("Nothing was checked.", "bold")
    wrapping.conclude(page, program, outcome, bool(found))


def _write(
    kind: str,
    content: Mapping[str, object],
    target: str,
    found: "list[Finding]",
    suppressed: "list[Finding]",
    json_path: str | None,
    sarif_path: str | None,
) -> None:
    import json

    from wavetank.report import findings as view

    lists = {"findings": list(map(view.as_json, found)), "suppressed": list(map(view.as_json, suppressed))}
    outputs.write_json(json_path, kind, {**content, **lists})
    text = json.dumps(view.sarif(found, suppressed, target), indent=2)
    outputs.write_text(sarif_path, output_files.SARIF, f"{text}\n")
