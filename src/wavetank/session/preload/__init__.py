"""The library that every process of a wrapped program loads first: for clocks, OpenMP regions and guards."""

import functools
import os
import struct
from collections.abc import Mapping
from pathlib import Path

from wavetank.session import dynamic_loader
from wavetank.session.settings import Mode
from wavetank.support import cache, cached_folders
from wavetank.toolchain import host

_HERE = Path(__file__).parent
_VARIABLE = "WAVETANK_CLOCKS"
_NAMES: dict[Mode, str] = {
    "run": "libwavetank-real-time.so",
    "check": "libwavetank-guards.so",
    "profile": "libwavetank-simulated-time.so",
}
# The start of clock.c's `Table`: whether time is simulated, and how often a clock measured the simulator.
_HEADER = struct.Struct("<2q")
_TABLE_BYTES = 64 << 20  # The file is sparse.


class Preload:
    """For one program. `private` is a folder that lasts as long as that runs."""

    def __init__(self, private: str, mode: Mode) -> None:
        self._table, self._mode = Path(private, "clocks"), mode
        with open(self._table, "xb") as table:
            table.write(_HEADER.pack(mode == "profile" and host.is_supported(), 0))
            table.truncate(_TABLE_BYTES)

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        if not host.is_supported():
            return {}
        added = dynamic_loader.preloading(folder() / _NAMES[self._mode])
        return dynamic_loader.ahead(added, environment) | {_VARIABLE: os.fspath(self._table)}

    @property
    def measured_simulator(self) -> bool:
        """Whether a process read a real clock before and after some of the simulator's work, or may have."""
        with open(self._table, "rb") as table:
            return not host.is_supported() or bool(_HEADER.unpack(table.read(_HEADER.size))[1])


@functools.cache
def _key() -> str:
    sources = [*_HERE.glob("*.[ch]"), Path(__file__), _HERE.parent / "c_libraries.py"]
    return cache.key(*(path.read_bytes() for path in sorted(sources)))


def folder() -> Path:
    return cached_folders.kept("hip", f"preload-{_key()}", _NAMES["profile"], _build)


def _build(target: Path) -> None:
    from wavetank.session import c_libraries

    sizes = f'#define TABLE_VARIABLE "{_VARIABLE}"\n#define TABLE_BYTES {_TABLE_BYTES}\n'
    with c_libraries.building("the library for programs' clocks", _HERE) as builder:
        *common, locks, waits, guards, calls = (
            builder.compile(name, sizes + (_HERE / f"{name}.c").read_text())
            for name in ("clock", "readers", "openmp", "python_locks", "waits", "guards", "guarded_calls")
        )
        builder.link(target / _NAMES["run"], *common, locks)
        builder.link(target / _NAMES["check"], "--eh-frame-hdr", *common, locks, guards, calls)
        builder.link(target / _NAMES["profile"], *common, waits)
