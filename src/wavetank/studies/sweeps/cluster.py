"""Runs jobs on a Dask cluster. Each of its threads keeps a worker process, just as a local sweep does."""

import itertools
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from wavetank.session.children import joining
from wavetank.session.python import attached
from wavetank.studies.sweeps import dependencies
from wavetank.studies.sweeps.dependencies import Snapshot, States
from wavetank.studies.sweeps.workers import Outcome, Requests, WorkerProcess, WorkerSetup
from wavetank.support.errors import Error
from wavetank.version import __version__

CONNECT_SECONDS = 10
IN_FLIGHT = 1000  # Points that the scheduler knows of at a time.

_own = threading.local()


class Cluster:
    """`target` is a scheduler's address, or a Dask client or cluster object."""

    def __init__(self, setup: WorkerSetup, target: object) -> None:
        # Each machine has its own installed packages, and the user's modules are shared.
        shared = (each for each in setup.context.search_path if not dependencies.is_installed(each + os.sep))
        self._setup = replace(setup, context=replace(setup.context, search_path=tuple(shared)))
        self._target, self._stack = target, ExitStack()

    def close(self) -> None:
        self._stack.close()

    def changes(self, groups: Sequence[States]) -> list[str | None]:
        """As a worker sees them, since that is where the points would run."""
        with self._translated():
            future = self._client.submit(find_changes, __version__, _Sealed(self._setup, groups), pure=False)
            found: list[str | None] = future.result()
            return found

    def outcomes(self, requests: Requests) -> Iterator[tuple[int, Outcome]]:
        """The scheduler gives the points of a worker that dies to the others."""
        if requests and (checker := attached.checker()) is not None and not self._are_workers_watched():
            checker.tally.add_unchecked(
                "a sweep ran on a cluster that the program did not start", len(requests)
            )
        waiting, numbers = iter(range(len(requests))), dict[Any, int]()
        with self._translated():
            finished = self._dask.as_completed(loop=self._client.loop)
            while True:
                for number in itertools.islice(waiting, IN_FLIGHT - len(numbers)):
                    sealed = _Sealed(self._setup, requests[number]())
                    future = self._client.submit(run_point, __version__, sealed, pure=False)
                    numbers[future] = number
                    finished.add(future)
                if not numbers:
                    return
                future = next(finished)
                try:
                    outcome = self._checked(future.result())
                except self._dask.KilledWorker:
                    outcome = {"reason": "each Dask worker that took it died"}
                yield numbers.pop(future), outcome

    def _are_workers_watched(self) -> bool:
        with self._translated():
            folders = set(self._client.run(joining.folder).values())
        return None not in folders and folders == {joining.folder()}

    def _checked(self, outcome: Outcome) -> Outcome:
        """A folder that is a copy, and not shared, may be out of date."""
        context, read = self._setup.context, outcome.get("software", {}) | outcome.get("inputs", {})
        present, roots = Snapshot(context), (context.folder, *context.search_path)
        shared = tuple(f"{kind}:{root}{os.sep}" for root in roots for kind in ("file", "build"))
        for name, state in read.items():
            path = name.partition(":")[2]
            is_users = name.startswith(shared) and not dependencies.is_installed(path)
            was_read = state not in (None, dependencies.UNSTEADY) and path not in outcome["wrote"]
            if is_users and was_read and present.state(name) != state:
                return {"reason": f"the worker's {context.shown(path)} differs from the one here"}
        return outcome

    @cached_property
    def _dask(self) -> Any:
        try:
            import distributed
        except ImportError:
            raise Error('a cluster needs Dask: pip install "wavetank[dask]"') from None
        return distributed

    @cached_property
    def _client(self) -> Any:
        if isinstance(self._target, self._dask.Client):
            return self._target
        try:
            client = self._dask.Client(self._target, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise Error(f"cannot reach a Dask scheduler at {self._target}: {error}") from None
        self._stack.callback(client.close)
        return client

    @contextmanager
    def _translated(self) -> Iterator[None]:
        dask = self._dask
        try:
            yield
        except (CancelledError, OSError, dask.client.ClosedClientError, dask.KilledWorker) as error:
            raise Error(f"the Dask scheduler was lost ({error}); run the sweep again to resume it") from None
        except (ImportError, AttributeError) as error:
            raise Error(f"the cluster's workers need wavetank {__version__} installed ({error})") from None


class _Sealed:
    """Dask would look through plain containers for tasks and keys."""

    def __init__(self, setup: WorkerSetup, contents: Any) -> None:
        self.setup, self.contents = setup, contents


def run_point(version: str, sealed: _Sealed) -> Outcome:
    if reason := _unfit(version, sealed.setup):
        return {"reason": reason}
    worker: WorkerProcess | None = getattr(_own, "worker", None)
    if worker is None or worker.setup.token != sealed.setup.token:
        if worker is not None:  # It holds the modules of another sweep, as they were then.
            worker.release()
        worker = _own.worker = WorkerProcess(_localised(sealed.setup))
    return worker.run(sealed.contents)


def find_changes(version: str, sealed: _Sealed) -> list[str | None]:
    reason, present = _unfit(version, sealed.setup), Snapshot(_localised(sealed.setup).context)
    return [reason or present.first_change(states) for states in sealed.contents]


def _unfit(version: str, setup: WorkerSetup) -> str | None:
    if version != __version__:
        return f"the worker has wavetank {__version__}, and the sweep was started with {version}"
    if not os.path.isdir(setup.context.folder):
        return f"the worker cannot see the folder {setup.context.folder}, which must be shared with it"
    return None


def _localised(setup: WorkerSetup) -> WorkerSetup:
    search_path = dict.fromkeys([*setup.context.search_path, *map(os.path.abspath, sys.path)])
    return replace(setup, context=replace(setup.context, search_path=tuple(search_path)))
