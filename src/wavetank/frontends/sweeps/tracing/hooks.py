"""Builds the two hook libraries, once, and puts all three hooks into a process's environment."""

import os
import platform
from pathlib import Path

from wavetank.frontends import c_libraries
from wavetank.native import cache, folders
from wavetank.toolchain import host

LOG_VARIABLE = "WAVETANK_TRACE"
NATIVE_VARIABLE = "WAVETANK_TRACE_NATIVE"  # Python then leaves files to `calls.c`.

_HERE = Path(__file__).parent


def has_native() -> bool:
    return host.is_supported() and platform.libc_ver()[0] == "glibc"


def variables(log: str, native: bool) -> dict[str, str]:
    """What a process needs on top of our own environment, so that it and all that it starts are traced."""
    added = {LOG_VARIABLE: log, "PYTHONPATH": _ahead(_HERE / "startup", "PYTHONPATH")}
    if native:
        built = _libraries()
        added |= {
            NATIVE_VARIABLE: "1",
            "LD_PRELOAD": _ahead(built / "calls.so", "LD_PRELOAD"),
            "LD_AUDIT": _ahead(built / "loader.so", "LD_AUDIT"),
            # A program with AddressSanitizer would refuse to start behind another library.
            "ASAN_OPTIONS": _ahead("verify_asan_link_order=0", "ASAN_OPTIONS"),
        }
        if " " in str(built):  # LD_PRELOAD has no way to quote.
            added["LD_PRELOAD"] = _ahead("calls.so", "LD_PRELOAD")
            added["LD_LIBRARY_PATH"] = _ahead(built, "LD_LIBRARY_PATH")
    return added


def _ahead(first: object, variable: str) -> str:
    return os.pathsep.join(filter(None, [str(first), os.environ.get(variable)]))


def _libraries() -> Path:
    key = cache.key(*((_HERE / name).read_bytes() for name in ("calls.c", "loader.c", "log.h", "hooks.py")))
    return folders.kept("support", f"tracing-{key}", "calls.so", _build)


def _build(target: Path) -> None:
    with c_libraries.building("the libraries that trace a sweep", _HERE) as builder:
        calls, loader = (
            builder.compile(name, (_HERE / f"{name}.c").read_text()) for name in ("calls", "loader")
        )
        builder.link(target / "calls.so", calls)
        # It gets a namespace of its own, where any library that it needed would be loaded a second time.
        builder.shop.run("ld.lld", ["-shared", "--no-undefined", loader, "-o", str(target / "loader.so")])
