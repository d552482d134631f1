"""Checks a whole program on every chip and wave size that it can be built for, and compares the runs."""

import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from wavetank.frontends import programs
from wavetank.record.evidence import Origin
from wavetank.record.schema import Record
from wavetank.record.tally import Tally
from wavetank.sanitizer.findings.finding import Finding
from wavetank.session.settings import SOURCE_SUFFIXES, Settings
from wavetank.studies import portability, program_variants
from wavetank.studies.portability import Variant
from wavetank.studies.result_differences import Comparer, Comparison, Mismatch, Name
from wavetank.studies.sweeps.jobs import last_words
from wavetank.support.errors import CompileError

_NAMES_SHOWN = 4
_NO_CODE = "hipErrorNoBinaryForGpu"


@dataclass
class Study:
    outcome: programs.Outcome  # The first run's, with the work of all and the findings of the study.
    variants: list[Variant] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Run(NamedTuple):
    outcome: programs.Outcome
    last_words: str = ""

    @property
    def failure(self) -> str | None:
        faults = self.outcome.tally.faults
        return f"{self.outcome.ending}{self.last_words}" if self.outcome.status else next(iter(faults), None)


def check(
    command: Sequence[str], settings: Settings, tolerance: float, say: Callable[[str], None], **options: Any
) -> Study:
    """`options` are those of `programs.run`. Only the first run shows its output."""
    portability.check_tolerance(tolerance)
    with tempfile.TemporaryDirectory(prefix="wavetank-", ignore_cleanup_errors=True) as folder:
        runner = _Runner(command, replace(settings, results=folder), options, say)
        runner.run_all()
        return _Judge(runner, Comparer(folder, tolerance)).study()


class _Runner:
    def __init__(
        self, command: Sequence[str], settings: Settings, options: dict[str, Any], say: Callable[[str], None]
    ) -> None:
        self._command, self._settings, self._options, self._say = command, settings, options, say
        self._is_source = Path(command[0]).suffix.lower() in SOURCE_SUFFIXES
        self._input = _position_of_input()
        self.runs: dict[Variant, _Run] = {}
        self.unbuilt: dict[Variant, CompileError] = {}
        self.limits: list[str] = []
        self.is_interrupted = False

    def run_all(self) -> None:
        self._first_choice, self.first = self._run_first()
        evidence = self.first.outcome.tally.evidence
        if not evidence.builds:
            return
        own = self._first_choice or Variant(*next(iter(evidence.builds)))
        self.runs[own] = self.first
        # The program that we have built holds one target, but its source has no such limit.
        variants, self.limits = program_variants.plan(
            {Origin("source")} if self._is_source else evidence.origins
        )
        is_by_chip = len({each.device for each in variants}) == len(variants)
        for variant in variants:
            if self.is_interrupted:
                return
            if variant not in (*self.runs, *self.unbuilt) and not (
                is_by_chip and variant.device == own.device
            ):
                self._say(f"checking on {variant.device if is_by_chip else variant}")
                self._add(variant)

    def again(self) -> _Run:
        self._say("running the first build again, to see whether its results repeat")
        return self._run_quietly(self._first_choice)

    def _run_first(self) -> tuple[Variant | None, _Run]:
        """On the program's own choice of chip, or for a source, the first that it builds for."""
        for variant in portability.variants() if self._is_source else [None]:
            try:
                return variant, _Run(self._run(variant))
            except CompileError as error:
                if variant is None:
                    raise
                self.unbuilt[variant] = error
        raise next(iter(self.unbuilt.values()))

    def _add(self, variant: Variant) -> None:
        try:
            run = self._run_quietly(variant)
        except CompileError as error:
            self.unbuilt[variant] = error
            return
        tally = run.outcome.tally
        builds = [Variant(*each) for each in tally.evidence.builds]
        if any(_NO_CODE in message for message in tally.runtime_errors):
            self.limits.append(f"the program loads code that is not built for {variant.device}")
        elif builds and set(builds) <= set(self.runs):
            self.limits.append("the program makes its own choice of chip, wave size or mode")
        elif not self.is_interrupted:
            is_as_asked = variant in builds or not builds
            self.runs[variant if is_as_asked else next(each for each in builds if each not in self.runs)] = (
                run
            )

    def _run_quietly(self, variant: Variant | None) -> _Run:
        """A file can be read again, but a pipe or a terminal cannot."""
        if self._input is not None:
            os.lseek(0, self._input, os.SEEK_SET)
        stdin = subprocess.DEVNULL if self._input is None else None
        with tempfile.TemporaryFile() as output:
            outcome = self._run(variant, stdin=stdin, stdout=output, stderr=subprocess.STDOUT, quiet=True)
            return _Run(outcome, last_words(output))

    def _run(self, variant: Variant | None, **streams: Any) -> programs.Outcome:
        settings, options = self._settings, self._options | streams
        if variant is not None:
            settings = replace(settings, device=variant.device, wave=variant.wave, cu_mode=variant.cu_mode)
            options |= {"wave": variant.wave, "cu_mode": variant.cu_mode} if self._is_source else {}
        outcome = programs.run(self._command, settings, **options)
        self.is_interrupted |= outcome.was_interrupted
        return outcome


def _position_of_input() -> int | None:
    with suppress(OSError):
        return os.lseek(0, 0, os.SEEK_CUR)
    return None


class _Judge:
    def __init__(self, runner: _Runner, comparer: Comparer) -> None:
        self._runner, self._runs, self._comparer = runner, runner.runs, comparer
        self._tally, self._notes = Tally(), list[str]()

    def study(self) -> Study:
        first, runs = self._runner.first.outcome, self._runs
        if not runs:
            return Study(first)
        self._add_work()
        comparison = self._comparer.compare({each: run.outcome.tally.evidence for each, run in runs.items()})
        failures = {each: run.failure for each, run in runs.items() if run.failure}
        if self._runner.first.failure and len(failures) == len(runs):
            failures = {}  # That is no matter of the chip.
        if (comparison.mismatches or failures) and not self._runner.is_interrupted:
            self._leave_out_unsteady(comparison, failures)
        findings = {each: run.outcome.tally.findings for each, run in runs.items()}
        self._tally.add_findings(
            [
                *portability.merged(findings),
                *(self._mismatch(each) for each in comparison.mismatches.values()),
                *self._failures(failures),
            ]
        )
        self._explain(comparison)
        return Study(replace(first, tally=self._tally), list(runs), list(dict.fromkeys(self._notes)))

    def _add_work(self) -> None:
        tally, gaps = self._tally, defaultdict[str, list[Variant]](list)
        for variant, run in self._runs.items():
            own = run.outcome.tally
            tally.merge(Tally(own.launches, own.instructions, own.copies, own.copied_bytes))
            sentences = list(own.unchecked)
            sentences += [] if own.launches or run.failure else ["no kernel was launched"]
            sentences += ["there were too many results to compare them all"] if own.evidence.is_cut else []
            for sentence in sentences:
                gaps[sentence].append(variant)
        own = self._runner.first.outcome.tally
        record = Record(operators=own.record.operators)
        tally.merge(Tally(faults=own.faults, runtime_errors=own.runtime_errors, record=record))
        for sentence, where in gaps.items():
            is_everywhere = len(where) == len(self._runs)
            tally.add_unchecked(sentence if is_everywhere else f"on {self._listed(where)}, {sentence}")

    def _leave_out_unsteady(self, comparison: Comparison, failures: dict[Variant, str]) -> None:
        """What differs between two runs of one build proves nothing about the others."""
        first, again = self._runner.first.outcome, self._runner.again().outcome
        unsteady = self._comparer.unsteady(first.tally.evidence, again.tally.evidence)
        if names := [name for name in comparison.mismatches if name in unsteady]:
            self._tally.add_unchecked(
                f"{_named(names)} could not be compared, since two runs of one build differ too; "
                "give the program a fixed seed and the same input each time"
            )
        for name in names:
            del comparison.mismatches[name]
        if failures and again.status != first.status:
            failures.clear()
            self._tally.add_unchecked(
                f"the builds could not be compared: run again, the first {again.ending}"
            )

    def _mismatch(self, mismatches: list[Mismatch]) -> Finding:
        result, first, other, difference = mismatches[0]
        differing = list(dict.fromkeys(each.other for each in mismatches if each.first == first))
        ours, theirs = difference.values
        message = (
            f"{result.buffer} differs between {first} and {self._listed(differing)}: element "
            f"{difference.element} is {ours} on the first and {theirs} on {other}"
        )
        fix = portability.FIX + (
            " Or else the result depends on the order of atomics." if result.has_atomics else ""
        )
        place = result.buffer, difference.offset, difference.elements
        return Finding("wave-size", message, fix, result.kernel, (result.site,), *place)

    def _failures(self, failures: dict[Variant, str]) -> Iterator[Finding]:
        kernel, entry = next(iter(self._runner.first.outcome.tally.evidence.builds.values()))
        base = Finding("wave-size", "", "", kernel, (entry,))
        unbuilt = {
            each: error.summary or str(error).splitlines()[0] for each, error in self._runner.unbuilt.items()
        }
        yield from portability.failures(unbuilt, base)
        if failures:
            variant, failure = next(iter(failures.items()))
            message = f"the program fails only on {self._listed(failures)}; on {variant}: {failure}"
            yield replace(
                base, message=message, fix=f"Run it with --device {variant.device} to see its output."
            )

    def _explain(self, comparison: Comparison) -> None:
        runner, notes, limits = self._runner, self._notes, list(dict.fromkeys(self._runner.limits))
        if runner.is_interrupted:
            self._tally.add_unchecked("it was interrupted, so the remaining builds did not run")
        elif len(self._runs) == 1:
            self._tally.add_unchecked(
                "; ".join(["only one build could run, so nothing was compared", *limits])
            )
            return
        notes += [f"Not varied: {limit}." for limit in limits]
        why = "the program's launches or their inputs differ"
        if lone := [name for name in comparison.unlike if name not in comparison.compared]:
            self._tally.add_unchecked(
                f"{_named(lone)} could not be compared, since {why} in every run, as when it seeds from "
                "the clock or sizes its work from the device"
            )
        if partly := [name for name in comparison.unlike if name in comparison.compared]:
            notes.append(
                f"Compared only between some builds: {_named(partly)}. Between the others {why}, as when it "
                "sizes its work from the device."
            )
        if comparison.timed:
            notes.append(f"Not compared, since a kernel reads a timer: {_named(comparison.timed)}.")
        if comparison.reordered:
            notes.append(f"The same values in another order, after atomics: {_named(comparison.reordered)}.")
        if not any(run.outcome.tally.evidence.results for run in self._runs.values()):
            notes.append("The host got no results from any kernel, so only the findings were compared.")

    def _listed(self, chosen: Iterable[Variant]) -> str:
        return portability.listed(list(chosen), list(self._runs))


def _named(names: Iterable[Name]) -> str:
    shown = [f"{buffer} of {kernel}" for kernel, buffer in names]
    more = f" and {len(shown) - _NAMES_SHOWN:,} more" if len(shown) > _NAMES_SHOWN else ""
    return ", ".join(shown[:_NAMES_SHOWN]) + more
