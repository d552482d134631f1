"""`wavetank sdk`: a folder shaped like a ROCm install, for CMake and for Makefiles that name one."""

import hashlib
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from wavetank.frontends.hip import library
from wavetank.frontends.hip.hipcc import HIP_VERSION, TARGET_VARIABLE
from wavetank.support import cache, files
from wavetank.support.errors import FileError
from wavetank.toolchain import host, paths

_MARK = ".info/wavetank"  # The format's number, and from 2 on the digests of all that we have put there.
_TEMPLATES = Path(__file__).parent / "sdk_files"
_LINKS = (f"lib/{library.PLAIN_NAME}", "lib/libhiprtc.so")  # The runtime has hipRTC's functions too.
_COMPILERS = ("bin/hipcc", "bin/amdclang++", "llvm/bin/clang++")


def write(folder: Path, target: str) -> None:
    """Write or renew the folder. Its compilers build for `target` unless they are told another."""
    host.require()
    root = folder.absolute()
    try:
        if root.exists() and any(root.iterdir()) and not (root / _MARK).exists():
            raise FileError(
                f"cannot write an SDK to {folder}: it holds other files; name a new or empty folder"
            )
        contents = dict(_contents(root, target))
        digests = _check_ours(root, contents)
        for name, data in {_MARK: " ".join(["2", *sorted(digests)]).encode(), **contents}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            files.write_bytes(root / name, data, 0o777 if "bin" in Path(name).parts else 0o666)
        for name in _LINKS:
            (root / name).unlink(missing_ok=True)
            (root / name).symlink_to(f"{library.PLAIN_NAME}.{library.OWN_MAJOR}")
    except OSError as error:
        raise FileError(f"cannot write an SDK to {folder}: {str(error.strerror).lower()}") from None


def headers_key() -> str:
    return cache.key(*(path.read_bytes() for path in sorted(paths.HEADERS.rglob("*.*"))))


def _check_ours(root: Path, contents: dict[str, bytes]) -> set[str]:
    """Refuse to replace a file that the user has changed or added. Returns the digests for the mark."""
    mark = files.read_text(root / _MARK) if (root / _MARK).exists() else ""
    version, *written = mark.split() or ["2"]
    digests = {*written, *map(_digest, contents.values())}
    for path in (root / name for name in (*contents, *_LINKS)):
        if version != "1" and path.exists() and _digest(path.read_bytes()) not in digests:
            raise FileError(
                f"cannot renew the SDK: {path} is not as wavetank wrote it; move or delete that file"
            )
    return digests


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _contents(root: Path, target: str) -> Iterator[tuple[str, bytes]]:
    yield ".info/version", f"{HIP_VERSION}\n".encode()
    for part in ("hip", "wavetank"):
        for header in sorted((paths.HEADERS / part).rglob("*.*")):
            yield f"include/{header.relative_to(paths.HEADERS)}", header.read_bytes()
    for major in library.MAJORS:
        yield f"lib/{library.PLAIN_NAME}.{major}", library.forwarder(major).read_bytes()
    compiler = [*library.python_command("wavetank.frontends.hip.hipcc"), str(root), target]
    for name in _COMPILERS:
        yield name, _script(compiler)
    for tool in ("ar", "ranlib"):
        yield f"llvm/bin/llvm-{tool}", _script([str(paths.zig()), tool])
    values = {
        "ROOT": shlex.quote(str(root)),
        "TARGET": target,
        "VERSION": HIP_VERSION,
        "VARIABLE": TARGET_VARIABLE,
    }
    for template in sorted(path for path in _TEMPLATES.rglob("*") if path.is_file()):
        text = template.read_text()
        for key, value in values.items():
            text = text.replace(f"@{key}@", value)
        name = template.name.removesuffix(".sh")
        package = name.partition("-config")[0]
        yield f"lib/cmake/{package}/{name}" if name.endswith(".cmake") else f"bin/{name}", os.fsencode(text)


def _script(command: list[str]) -> bytes:
    return os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
