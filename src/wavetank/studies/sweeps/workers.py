"""Runs jobs in processes of their own, so that one that crashes or hangs costs only its row."""

import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from wavetank.studies.sweeps import jobs
from wavetank.studies.sweeps.dependencies import Snapshot, States, SweepContext
from wavetank.studies.sweeps.tracing.trace import Trace

ATTEMPTS = 2  # A process may die for reasons that are not its job's.

Outcome = dict[str, Any]  # "figures" or a "reason", and what `Trace.of_point` adds.
Requests = Sequence[Callable[[], bytes]]  # Jobs, pickled when needed: a function may bring large arrays.


@dataclass(frozen=True)
class WorkerSetup:
    """What the workers of one run of a sweep need to know."""

    context: SweepContext
    timeout: float | None
    traced: jobs.HostCode | None  # What kind of code is to be traced, if anyone needs to know what it reads.
    token: bytes = field(default_factory=lambda: os.urandom(16))  # Tells this run from the next.


class WorkerProcess:
    """One process, which is started again when it has died."""

    def __init__(self, setup: WorkerSetup) -> None:
        self.setup = setup
        self._trace: Trace | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, job: bytes) -> Outcome:
        reason, timeout = "the sweep was stopped", self.setup.timeout
        for _ in range(ATTEMPTS):
            if (process := self._started()) is None:
                break
            late = threading.Event()
            timer = threading.Timer(timeout or 0, _expire, [process, late])
            timer.daemon = True
            if timeout:
                timer.start()
            answer = _exchange(process, job)
            timer.cancel()
            if answer is not None:
                built_from = answer.pop("built_from")
                return answer | (self._trace.of_point(process.pid, built_from) if self._trace else {})
            reason = self._bury(process)
            if late.is_set():
                return {"reason": f"it took longer than the timeout of {timeout:g} s"}
        return {"reason": reason}

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._process is not None:
                _kill(self._process)

    def release(self) -> None:
        """For the thread that ran its jobs, when there are no more."""
        if self._process is not None:
            self._bury(self._process)

    def _started(self) -> "subprocess.Popen[bytes] | None":
        with self._lock:
            if self._process is None and not self._is_closed:
                self._trace = self.setup.traced and Trace(self.setup.context, self.setup.traced)
                traced = self._trace.variables if self._trace else {}
                self._log = tempfile.TemporaryFile()  # noqa: SIM115  `_bury` closes it.
                # Its own session keeps Ctrl-C from it, and lets us end whatever it starts.
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "wavetank.studies.sweeps.worker"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._log,
                    env=os.environ | traced | {"WAVETANK_PROGRESS": "0"},
                    start_new_session=True,
                )
                with suppress(OSError):  # It has died already, which the first exchange will find.
                    _send(self._process, self.setup.context)
            return None if self._is_closed else self._process

    def _bury(self, process: "subprocess.Popen[bytes]") -> str:
        with self._lock, self._log:
            _kill(process)
            for pipe in filter(None, (process.stdin, process.stdout)):
                with suppress(OSError):
                    pipe.close()
            self._process, status = None, process.wait()
            if self._trace:
                self._trace.close()
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            return f"its process died ({str(how).lower()}){jobs.last_words(self._log)}"


def _send(process: "subprocess.Popen[bytes]", message: object) -> None:
    assert process.stdin
    pickle.dump(message, process.stdin)
    process.stdin.flush()


def _exchange(process: "subprocess.Popen[bytes]", job: bytes) -> Outcome | None:
    assert process.stdout
    try:
        _send(process, job)
        outcome: Outcome = json.loads(process.stdout.readline())
    except (OSError, ValueError):
        return None
    return outcome


def _expire(process: "subprocess.Popen[bytes]", late: threading.Event) -> None:
    late.set()
    _kill(process)


def _kill(process: "subprocess.Popen[bytes]") -> None:
    if process.returncode is None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Up to `count` workers on this machine."""

    def __init__(self, setup: WorkerSetup, count: int) -> None:
        self._setup, self._count = setup, count
        self._crew: dict[WorkerProcess, threading.Thread] = {}
        self._stopped = threading.Event()

    def close(self) -> None:
        self._stopped.set()
        for worker, thread in self._crew.items():
            worker.close()
            if thread.is_alive():
                thread.join()

    def changes(self, groups: Sequence[States]) -> list[str | None]:
        return list(map(Snapshot(self._setup.context).first_change, groups))

    def outcomes(self, requests: Requests) -> Iterator[tuple[int, Outcome]]:
        """Each request's number and outcome, as they finish."""
        numbers, done = iter(range(len(requests))), queue.Queue[tuple[int, Outcome] | BaseException]()

        def serve(worker: WorkerProcess) -> None:
            try:
                for number in numbers:
                    if self._stopped.is_set():
                        break
                    done.put((number, worker.run(requests[number]())))
            except BaseException as error:
                done.put(error)
            finally:
                worker.release()

        for _ in range(min(self._count, len(requests))):
            worker = WorkerProcess(self._setup)
            self._crew[worker] = threading.Thread(target=serve, args=[worker], daemon=True)
            self._crew[worker].start()
        for _ in requests:
            if isinstance(item := done.get(), BaseException):
                raise item
            yield item
