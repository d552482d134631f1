"""Builds the two hook libraries, once, and puts all three hooks into a process's environment."""

import os
import platform
from pathlib import Path

from wavetank.session import c_libraries, dynamic_loader
from wavetank.support import cache, cached_folders
from wavetank.toolchain import host

LOG_VARIABLE = "WAVETANK_TRACE"
NATIVE_VARIABLE = "WAVETANK_TRACE_NATIVE"  # Python then leaves files to `calls.c`.

_HERE = Path(__file__).parent


def has_native() -> bool:
    return host.is_supported() and platform.libc_ver()[0] == "glibc"


def variables(log: str, native: bool) -> dict[str, str]:
    """What a process needs on top of our own environment, so that it and all that it starts are traced."""
    added, lists = {LOG_VARIABLE: log}, {"PYTHONPATH": str(_HERE / "startup")}
    if native:
        built = _libraries()
        added[NATIVE_VARIABLE] = "1"
        lists |= dynamic_loader.preloading(built / "calls.so") | {"LD_AUDIT": str(built / "loader.so")}
    return added | dynamic_loader.ahead(lists, os.environ)


def _libraries() -> Path:
    sources = [*sorted(_HERE.glob("*.[ch]")), Path(__file__), Path(c_libraries.__file__)]
    key = cache.key(*(path.read_bytes() for path in sources))
    return cached_folders.kept("support", f"tracing-{key}", "calls.so", _build)


def _build(target: Path) -> None:
    with c_libraries.building("the libraries that trace a sweep", _HERE) as builder:
        calls, loader = (
            builder.compile(name, (_HERE / f"{name}.c").read_text()) for name in ("calls", "loader")
        )
        builder.link(target / "calls.so", calls)
        # It gets a namespace of its own, where any library that it needed would be loaded a second time.
        builder.workspace.run(
            "ld.lld", ["-shared", "--no-undefined", loader, "-o", str(target / "loader.so")]
        )
