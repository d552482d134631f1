"""Keeps account of what one worker process has read, and gives each of its points its share."""

import tempfile
from contextlib import suppress
from typing import Any

from wavetank.studies.sweeps.dependencies import UNSTEADY, Snapshot, States, SweepContext
from wavetank.studies.sweeps.jobs import HostCode
from wavetank.studies.sweeps.tracing import hooks, log
from wavetank.studies.sweeps.tracing.activity import Activity
from wavetank.support import cache_folder
from wavetank.toolchain import inputs

# The C library and the linker read these by themselves.
_C_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "LANG", "LC_ALL", "LC_CTYPE", "LC_NUMERIC", "TZ")


class Trace:
    def __init__(self, context: SweepContext, code: HostCode) -> None:
        self._context, self._code = context, code
        self._log = tempfile.NamedTemporaryFile(prefix="wavetank-", suffix=".trace")  # noqa: SIM115
        self.variables = hooks.variables(self._log.name, code != HostCode.OURS and hooks.has_native())
        # What a process has imported or learnt of its environment serves all its later points.
        names = ["wavetank:", "python:", *(f"variable:{name}" for name in (*_C_VARIABLES, *inputs.VARIABLES))]
        self._software: States = dict(zip(names, map(Snapshot(context).state, names), strict=True))
        self._own: States = {}
        self._wrote: set[str] = set()
        self._doubt: str | None = None
        self._is_hooked = False

    def close(self) -> None:
        with suppress(FileNotFoundError):  # A worker removes it too, in case it outlives us.
            self._log.close()

    def of_point(self, worker: int, built_from: inputs.Inputs) -> dict[str, Any]:
        """What goes with the figures of the point that has just ended. Call it after a failure too."""
        if self._code != HostCode.FUNCTION:
            self._own, self._wrote, self._doubt = {}, set(), None
        activity = Activity(self._context, str(worker), log.take(self._log.name), built_from, self._log.name)
        for name, state in activity.states():
            group = self._software if self._context.is_software(name) else self._own
            group[name] = state if group.get(name, state) == state else UNSTEADY
        self._wrote |= activity.written
        self._is_hooked |= activity.has_hooked_worker()
        self._doubt = self._doubt or self._blindness() or next(activity.doubts(), None)
        states = {"software": dict(self._software), "inputs": dict(self._own)}
        return states | {"doubt": self._doubt, "wrote": set(self._wrote)}

    def _blindness(self) -> str | None:
        if self._code == HostCode.OURS or self._is_hooked:
            return None
        if hooks.has_native():
            return f"the libraries that trace it could not be loaded from {cache_folder.directory()}"
        return "what a program or a function reads can be seen only on x86-64 Linux with glibc"
