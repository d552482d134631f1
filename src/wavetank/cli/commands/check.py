"""wavetank check."""

import dataclasses
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, NoReturn

import typer

from wavetank.cli import status
from wavetank.cli.arguments import options, parsing, programs
from wavetank.cli.arguments.parsing import UsageError
from wavetank.cli.views import outputs
from wavetank.support import output_files

if TYPE_CHECKING:
    from wavetank.cli.arguments.job import Job
    from wavetank.report.check_verdict import Verdict
    from wavetank.runtime import Launch
    from wavetank.runtime.checking import Findings
    from wavetank.sanitizer.findings.suppressions import Suppression
    from wavetank.session.settings import Settings
    from wavetank.studies.portability import Variant
    from wavetank.studies.portable_programs import Study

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
    system: options.SystemOptions,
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
    allow_unchecked: Annotated[
        bool,
        options.option("--allow-unchecked", help="Exit with 0, not 3, if something was not checked."),
    ] = False,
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
    if portable:
        from wavetank.studies import portability

        _check_portable_options(None if program else target, chip, build)
        tolerance = portability.TOLERANCE if tolerance is None else tolerance
    elif tolerance is not None:
        raise UsageError("--tolerance applies only with --portable")
    rules = [rule for path in suppress or () for rule in suppressions.read(path)]
    reports = [outputs.json_report(json), (outputs.json_path(sarif), output_files.SARIF)]
    output_files.check(reports, [target, *(suppress or ())])
    wanted = _Reports(json, sarif, allow_unchecked)
    if program:
        from wavetank.cli.commands import wrapping

        size = None if stack is None else parsing.byte_count(stack, "--stack")
        settings, how = wrapping.prepare(
            program, "check", chip, system, launch, build, sources, [json, sarif], stack_bytes=size
        )
        _report_program(program, _check_program(program, settings, how, tolerance), rules, wanted)

    from wavetank.cli.arguments import job
    from wavetank.report.page import Page
    from wavetank.runtime.checking import UncheckedWarning

    programs.refuse_their_options(sources, system)
    work = job.prepare(target, chip, build, launch, reports, suppress or ())
    set_stack(work.launch, stack)
    way = work.launch.check if tolerance is None else _portably(work, target, build, tolerance)
    with (
        outputs.kernel_output(outputs.STDOUT if wanted.takes_stdout else None),
        warnings.catch_warnings(action="ignore", category=UncheckedWarning),  # The verdict has them.
    ):
        verdict, content = _launch_verdict(work, work.execute(way), rules, portable)
    wanted.write("check", content, verdict, target)
    if not wanted.takes_stdout:
        page = Page()
        verdict.draw(page)
        page.show()
    raise typer.Exit(wanted.status(verdict))


def set_stack(launch: "Launch", stack: str | None) -> None:
    if stack is not None:
        launch.device.stack_bytes = parsing.byte_count(stack, "--stack")


def _check_portable_options(
    target: str | None, chip: options.ChipOptions, build: options.BuildOptions
) -> None:
    """`target` is the file of a single launch."""
    from wavetank import toolchain

    if target and toolchain.SUFFIXES.get(PurePath(target).suffix.lower()) not in ("hip", "opencl"):
        raise UsageError(
            f"--portable builds for every chip, so it needs HIP or OpenCL source, which {target} is not"
        )
    if chip != options.ChipOptions() or build.wave is not None or build.cu_mode:
        raise UsageError(
            "--portable tries every chip and mode, so --device, --set, --wave and --cu-mode cannot apply"
        )


def _portably(
    work: "Job", target: str, build: options.BuildOptions, tolerance: float
) -> Callable[..., "Findings"]:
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

    return lambda *arguments: portability.compare(launch_on, arguments, tolerance)


def _launch_verdict(
    work: "Job", findings: "Findings", rules: "Sequence[Suppression]", portable: bool
) -> "tuple[Verdict, dict[str, object]]":
    from wavetank.report.check_verdict import Verdict
    from wavetank.sanitizer.findings import suppressions
    from wavetank.studies import portability

    kernel, notes = work.launch.kernel, []
    if portable:
        variants = portability.variants_for(work.arguments)
        if lacking := portability.left_out(work.arguments):
            notes.append(f"Left out for want of image instructions: {', '.join(lacking)}.")
    else:
        variants = [portability.Variant.of(work.launch.device.chip, kernel.info)]
    found, suppressed = suppressions.split(findings, rules)
    verdict = Verdict(
        f"{kernel.name} on {_where(variants)}", found, suppressed, Counter(findings.unchecked), notes
    )
    return verdict, {"kernel": kernel.name, "checked_on": [variant._asdict() for variant in variants]}


class _Reports(NamedTuple):
    """What the options ask of the verdict."""

    json: str | None
    sarif: str | None
    allows_unchecked: bool

    @property
    def takes_stdout(self) -> bool:
        return outputs.STDOUT in (self.json, self.sarif)

    def write(self, kind: str, content: Mapping[str, object], verdict: "Verdict", target: str) -> None:
        import json

        outputs.write_json(self.json, kind, {**content, **verdict.as_json()})
        text = json.dumps(verdict.sarif(target), indent=2)
        outputs.write_text(self.sarif, output_files.SARIF, f"{text}\n")

    def status(self, verdict: "Verdict") -> int:
        if verdict.findings or verdict.has_faults:
            return status.FAULT
        return status.UNCHECKED if verdict.unchecked and not self.allows_unchecked else status.FINE


def _check_program(
    program: programs.Program, settings: "Settings", how: dict[str, Any], tolerance: float | None
) -> "Study":
    """With a `tolerance`, on every chip."""
    from wavetank.frontends import programs as running
    from wavetank.session.session import to_stderr
    from wavetank.studies import portable_programs

    if tolerance is None:
        return portable_programs.Study(running.run(program.command, settings, **how))
    return portable_programs.check(program.command, settings, tolerance, to_stderr, **how)


def _program_verdict(name: str, study: "Study", rules: "Sequence[Suppression]") -> "Verdict":
    from wavetank.report import check_verdict
    from wavetank.sanitizer.findings import suppressions

    outcome, tally = study.outcome, study.outcome.tally
    unchecked = Counter([] if tally.launches else [check_verdict.NO_LAUNCH]) + tally.unchecked
    if outcome.status:
        unchecked[f"{name} {outcome.ending}, so it may not have made all its launches"] += 1
    elif outcome.was_interrupted:
        unchecked[f"{name} was interrupted, so it may not have made all its launches"] += 1
    found, suppressed = suppressions.split(tally.findings, rules)
    subject = f"{name} on {_where(study.variants)}" if study.variants else name
    notes = [*study.notes, *check_verdict.notes_on(tally)]
    return check_verdict.Verdict(subject, found, suppressed, unchecked, notes, bool(tally.faults))


def _where(variants: "Sequence[Variant]") -> str:
    return f"{len(variants)} chips, wave sizes and modes" if len(variants) > 1 else str(variants[0])


def _report_program(
    program: programs.Program, study: "Study", rules: "Sequence[Suppression]", wanted: _Reports
) -> NoReturn:
    from wavetank.cli.commands import wrapping

    outcome, verdict = study.outcome, _program_verdict(wrapping.name(program), study, rules)
    content = wrapping.summary(program, outcome) | {"host_operators": dict(outcome.tally.host_operators)}
    content |= {"checked_on": [variant._asdict() for variant in study.variants]} if study.variants else {}
    wanted.write("program-check", content, verdict, program.command[0])
    page = wrapping.new_page()
    wrapping.draw_work(page, program, outcome, with_host=False)
    wrapping.draw_faults(page, outcome)
    verdict.draw(page)
    wrapping.leave(page, outcome.status or wanted.status(verdict))
