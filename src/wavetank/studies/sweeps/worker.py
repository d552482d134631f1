"""A worker process: it reads pickled jobs from stdin, and answers each with a line of JSON."""

import json
import os
import pickle
import queue
import signal
import sys
import threading
import types
from contextlib import suppress
from typing import IO, Any

from wavetank.studies.sweeps import jobs
from wavetank.studies.sweeps.dependencies import SweepContext
from wavetank.studies.sweeps.tracing import hooks, log
from wavetank.support.errors import Error
from wavetank.toolchain import inputs

IDLE_SECONDS = 60  # A cluster's workers outlive a sweep, and these processes need not.
MAX_REASON = 2000

_LOG = os.environ.get(hooks.LOG_VARIABLE)


def main() -> None:
    # A job's own input and output must not reach the two pipes.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1):
        os.dup2(nowhere, descriptor)
    context: SweepContext = pickle.load(requests)
    sys.path[:], sys.argv = context.search_path, list(context.argv)
    sys.__class__ = _NotingSys
    pending: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(requests, pending), daemon=True).start()
    while True:
        try:
            job = pending.get(timeout=IDLE_SECONDS)
        except queue.Empty:
            os._exit(0)
        with inputs.collecting() as built_from:
            outcome = _outcome(context.folder, job)
        _note("end")
        print(json.dumps(outcome | {"built_from": built_from}), file=answers, flush=True)


class _NotingSys(types.ModuleType):
    """A point depends on the sweep's command line only if it looks at it."""

    @property
    def argv(self) -> Any:
        _note("argv")
        return vars(self)["argv"]

    @argv.setter
    def argv(self, words: list[str]) -> None:
        vars(self)["argv"] = words


def _note(kind: str) -> None:
    if _LOG:
        log.add(_LOG, kind)


def _listen(requests: IO[bytes], pending: "queue.Queue[Any]") -> None:
    """When whoever started us is gone, even in the middle of a job, we go too, with all that we started."""
    try:
        while True:
            pending.put(pickle.load(requests))
    finally:
        with suppress(OSError):
            os.unlink(_LOG or "")
        if hasattr(os, "killpg"):
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(0)


def _outcome(folder: str, job: bytes) -> dict[str, Any]:
    try:
        os.chdir(folder)
        return {"figures": jobs.figures(pickle.loads(job).run())}
    except Error as error:
        return {"reason": str(error)[:MAX_REASON]}
    except (Exception, SystemExit) as error:
        return {"reason": f"{type(error).__name__}: {error}".removesuffix(": ")[:MAX_REASON]}


if __name__ == "__main__":
    main()
