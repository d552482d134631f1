"""Building libamdhip64, once, and the loader through which programs that we link find it."""

import functools
import os
import shutil
import sys
from pathlib import Path

from wavetank.support import cache, cached_folders
from wavetank.support.errors import Error
from wavetank.toolchain import paths

MAJORS = (5, 6, 7)
OWN_MAJOR = 6  # That of our headers.
OWN_CODE = 0x100  # As in majors.h.
VARIABLE = "WAVETANK_HIP_RUNTIME"  # Names the folder, in a wrapped program.
PLAIN_NAME = "libamdhip64.so"

_HERE = Path(__file__).parent
_TRANSPORT = _HERE.parent / "transport"
_ROOT = str(_HERE.parents[2])


def python_command(module: str) -> list[str]:
    """A command that calls a module's `main` with this Python and this wavetank, from anywhere.

    Users' programs and SDK folders keep these commands, so the modules that they name must not move.
    """
    code = (
        f"import sys; {_ROOT!a} in sys.path or sys.path.insert(0, {_ROOT!a}); "
        f"from {module} import main; main()"
    )
    return [sys.executable, "-P", "-c", code]


def _owners() -> dict[str, int]:
    """Whose the files are that `python_command` runs."""
    return {path: os.lstat(path).st_uid for path in (sys.executable, _ROOT)}


@functools.cache
def _key() -> str:
    sources = [*_HERE.glob("*.[ch]"), *_HERE.glob("*.txt"), *(paths.HEADERS / "wavetank").glob("api_*.h")]
    sources += [*_TRANSPORT.glob("*.h"), _TRANSPORT / "wire.py", paths.HEADERS / "hip" / "hiprtc.h"]
    sources += [_HERE / "library.py", _HERE / "stubs.py", _HERE.parents[1] / "session" / "c_libraries.py"]
    return cache.key(*python_command(""), repr(_owners()), *(path.read_bytes() for path in sorted(sources)))


def folder() -> Path:
    """It holds the runtime, with a link for each soname, and the loader in the forms that we hand out."""
    return cached_folders.kept("hip", f"runtime-{_key()}", PLAIN_NAME, _build)


def link_arguments() -> list[str]:
    """They leave no path of the cache in the program."""
    from wavetank.toolchain import host

    built = folder()
    # GNU's linker wants to see the libamdhip64 that another library names.
    search = ["-Xlinker", "-rpath-link", "-Xlinker", str(built)] if host.find().compiler else []
    return [str(built / "loader.o"), str(built / "timer.a"), *search]


def forwarder(major: int) -> Path:
    """The loader as a library with that soname, for an SDK."""
    return folder() / f"forwarder.{major}"


def _build(target: Path) -> None:
    from wavetank.frontends.hip import stubs
    from wavetank.frontends.transport.wire import PROTOCOL
    from wavetank.session import c_libraries

    with c_libraries.building("the HIP runtime", _HERE, _TRANSPORT) as builder:
        versions = ["--version-script", builder.workspace.write("map", stubs.versions().encode())]
        server = python_command("wavetank.frontends.hip.standalone")
        rtc = python_command("wavetank.frontends.hip.rtc")
        # With no soname, it is known by whichever names it was asked for.
        builder.link(
            target / PLAIN_NAME,
            *versions,
            "--eh-frame-hdr",  # So that a call's callers can be found.
            builder.compile("runtime", stubs.client(server, rtc, PROTOCOL, OWN_MAJOR)),
            builder.compile("forwarders", stubs.forwarders()),
        )
        finder = python_command("wavetank.frontends.hip.library")
        loader = builder.compile("loader", stubs.loader(finder, _owners(), VARIABLE, OWN_MAJOR))
        shutil.copyfile(loader, target / "loader.o")
        timer = builder.compile("timer", stubs.jump(stubs.TIMER_CALL))
        builder.workspace.run("ar", ["rcsD", str(target / "timer.a"), timer])
        names = [PLAIN_NAME]
        for major in MAJORS:
            names.append(f"{PLAIN_NAME}.{major}")
            os.symlink(PLAIN_NAME, target / names[-1])
            number = builder.compile("major", f"int wavetank_loader_major = {major};")
            builder.link(
                target / f"forwarder.{major}", *versions, "-soname", names[-1], loader, timer, number
            )
        for name in [each.replace("amdhip64", "hiprtc") for each in names]:
            os.symlink(PLAIN_NAME, target / name)
            names.append(name)
        # Loading this gives the runtime all its names, in a process that has no search path for them.
        search = ["--disable-new-dtags", "-rpath", "$ORIGIN"]
        builder.link(target / "names", *search, *map(builder.stand_in, names))


def main() -> None:
    """Tell the loader the folder. With no cache it ends with this process, so wait for the loader."""
    try:
        sys.stdout.buffer.write(os.fsencode(folder()) + b"\0")
    except Error as error:
        sys.exit(f"wavetank: error: {error}")
    sys.stdout.flush()
    sys.stdin.buffer.read(1)
