"""Takes a sweep from its points to its rows, and resumes one that was interrupted."""

import functools
import json
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wavetank import chips
from wavetank.session.session import to_stderr
from wavetank.session.settings import DEFAULT_CHIP
from wavetank.studies.sweeps import destinations, jobs, journal, plot, resuming, space, workers
from wavetank.studies.sweeps.cluster import Cluster
from wavetank.studies.sweeps.dependencies import SweepContext
from wavetank.studies.sweeps.results import SweepResults
from wavetank.studies.sweeps.table import SCHEMA_VERSION, VERSION_COLUMNS, Row
from wavetank.studies.sweeps.workers import Outcome, Pool
from wavetank.support import cache, progress
from wavetank.support.errors import Error, FileError
from wavetank.support.files import PathLike
from wavetank.support.numbers import whole
from wavetank.version import __version__

MAX_WORKERS = 1024
MAX_TIMEOUT = 10**6


@dataclass
class SweepPlan:
    title: str
    folder: str  # Where its relative paths start.
    points: list[space.Point]
    job: Callable[[space.Point], jobs.SweepJob]  # An `Error` from it fails that point alone.
    timeout: float | None = None
    x: str | None = None
    y: str = "seconds"
    file: str | None = None  # That describes it.

    @functools.cached_property
    def jobs(self) -> "list[jobs.SweepJob | Error]":
        found: list[jobs.SweepJob | Error] = []
        for point in self.points:
            try:
                found.append(self.job(point))
            except Error as error:
                found.append(error)
        return found

    @functools.cached_property
    def inputs(self) -> list[str]:
        """The files that it names."""
        words = {word for job in self.jobs if not isinstance(job, Error) for word in job.words()}
        paths = [self.file or "", *(os.path.join(self.folder, word) for word in sorted(words))]
        return list(filter(os.path.isfile, paths))


def run(
    plan: SweepPlan,
    output: PathLike | None = None,
    picture: PathLike | None = None,
    processes: int | None = None,
    cluster: object = None,
    restart: bool = False,
) -> SweepResults:
    _check(plan, processes, cluster)
    if picture is not None:
        plot.check(picture, list(plan.points[0]), plan.x)
    written = destinations.checked(output, picture, plan.inputs)
    sweep = _Sweep(plan)
    setup = sweep.setup(written, is_traced=output is not None or cluster is not None)
    pool = Pool(setup, processes or workers.cores()) if cluster is None else Cluster(setup, cluster)
    with nullcontext() if output is None else journal.opened(Path(output)) as log, closing(pool):
        if log is not None and restart:
            log.restart()
        elif log is not None:
            sweep.resume(log, pool)
        try:
            sweep.finish(log, pool)
        except BaseException:
            if output is not None and sweep.outcomes:
                with suppress(FileError):  # The journal has it all, and the first error matters more.
                    sweep.results().save(output)
            raise
        found = sweep.results()
        if output is not None:
            found.save(output)
    if picture is not None and found.succeeded:
        found.save(picture, x=plan.x, y=plan.y)
    return found


def _check(plan: SweepPlan, processes: object, cluster: object) -> None:
    if processes is not None:
        whole(processes, "workers", 1, MAX_WORKERS)
        if cluster is not None:
            raise Error("workers counts local processes, so it cannot go with a cluster")
    if plan.timeout is not None and not (
        isinstance(plan.timeout, int | float) and 0 < plan.timeout <= MAX_TIMEOUT
    ):
        raise Error(
            f"timeout is a number of seconds, above 0 and up to {MAX_TIMEOUT:,}, not {plan.timeout!r}"
        )


class _Sweep:
    def __init__(self, plan: SweepPlan) -> None:
        self._plan, self._resumed = plan, 0
        self._chips: dict[str, dict[str, Any]] = {}
        self._jobs = {number: job for number, job in enumerate(plan.jobs) if not isinstance(job, Error)}
        self._identities = {number: self._identity(job) for number, job in self._jobs.items()}
        self.outcomes: dict[int, Outcome] = {
            number: {"reason": str(job)} for number, job in enumerate(plan.jobs) if isinstance(job, Error)
        }

    def setup(self, written: list[str], is_traced: bool) -> workers.WorkerSetup:
        search_path = tuple(os.path.abspath(each) for each in sys.path if isinstance(each, str))
        context = SweepContext(self._plan.folder, search_path, tuple(sys.argv), tuple(written))
        code = next((job.CODE for job in self._jobs.values()), None)
        return workers.WorkerSetup(context, self._plan.timeout, code if is_traced else None)

    def resume(self, log: journal.SweepJournal, pool: Pool | Cluster) -> None:
        entries, notice = resuming.resume(log, self._plan.points, self._identities, pool.changes)
        self.outcomes |= {number: {"figures": entry["figures"]} for number, entry in entries.items()}
        self._resumed = len(entries)
        if notice:
            to_stderr(notice)

    def finish(self, log: journal.SweepJournal | None, pool: Pool | Cluster) -> None:
        left = [number for number in self._jobs if number not in self.outcomes]
        total = len(self._plan.points)
        if not left:
            return
        requests = [functools.partial(pickle.dumps, self._jobs[number]) for number in left]
        with closing(pool), progress.task(self._plan.title, total) as task:
            task.done, task.note = len(self.outcomes), f"{len(self.outcomes):,} of {total:,} points"
            for place, outcome in pool.outcomes(requests):
                number = left[place]
                # An interrupt often comes during the journal's write, and the CSV must have that row too.
                self.outcomes[number] = {key: outcome[key] for key in ("figures", "reason") if key in outcome}
                if "figures" in outcome and log is not None:
                    known = {name: outcome[name] for name in ("figures", "doubt", "inputs", "software")}
                    log.add({"point": self._plan.points[number], "job": self._identities[number], **known})
                task.done, task.note = len(self.outcomes), f"{len(self.outcomes):,} of {total:,} points"

    def results(self) -> SweepResults:
        rows = [self._row(number) for number in sorted(self.outcomes)]
        return SweepResults(list(self._plan.points[0]), rows, self._resumed, self._plan.title)

    def _identity(self, job: jobs.SweepJob) -> resuming.Identity:
        parts = {
            "wavetank's release": __version__,
            "the sweep's folder": self._plan.folder,
            "the chip": self._chip(job),
            job.NOUN: job.identity(),
        }
        return {name: cache.key(json.dumps(part, sort_keys=True)) for name, part in parts.items()}

    def _chip(self, job: jobs.SweepJob) -> dict[str, Any]:
        """Its keys; none if they do not go together, which the job itself will report."""
        name = repr((job.device, job.overrides))
        if name not in self._chips:
            self._chips[name] = {}
            with suppress(Error):
                device = space.located(job.device or DEFAULT_CHIP, self._plan.folder)
                self._chips[name] = chips.load(device, **job.overrides).as_dict()
        return self._chips[name]

    def _row(self, number: int) -> Row:
        outcome, job = self.outcomes[number], self._jobs.get(number)
        if "figures" in outcome:
            details = {"status": "ok", "reason": "", **outcome["figures"]}
        else:
            chip = jobs.prefixed("chip", self._chip(job) if job and job.device else {})
            details = {"status": "failed", "reason": outcome["reason"], **chip}
        versions = dict(zip(VERSION_COLUMNS, (__version__, SCHEMA_VERSION), strict=True))
        return self._plan.points[number] | details | versions
