"""The one rule for the files that users have us write: each replaces only our own file of its kind.

Reports say in their first bytes that they are ours. Arrays, pictures and listings have no place for that, so
they get a stamp in an extended attribute, which holds only while their contents stay as we wrote them.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from wavetank.support import files
from wavetank.support.errors import FileError
from wavetank.support.files import PathLike

_HEAD_BYTES = 1 << 16
_ATTRIBUTE = "user.wavetank"
_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr)|/(?:dev|proc/self)/fd/(\d+)")


class Kind(NamedTuple):
    noun: str  # Completes "it is not ...". Stamps hold it too.
    signature: bytes | None = None  # A pattern for the start of such a file. Without one, it gets a stamp.


Output = tuple[PathLike | None, Kind]

_JSON = rb'\s*\{\s*"format":\s*"wavetank-'
PROFILE = Kind("a report from wavetank", _JSON)
# A saved profile is an input of other commands, and may have taken hours.
JSON_REPORT = Kind("a report of that kind from wavetank", _JSON + rb'(?!profile")[\w-]+"')
SARIF = Kind(
    "a SARIF report from wavetank", rb'\s*\{\s*"\$schema":.{,200}"driver":\s*\{\s*"name":\s*"wavetank"'
)
HTML = Kind(
    "an HTML report from wavetank",
    rb"<!DOCTYPE html>.{,200}'sha256-.{,2000}<link rel=\"icon\" href=\"data:,\">\s*<style>",
)
# The first packet describes track 1 on sequence 1.
TRACE = Kind("a trace from wavetank", rb"\x0a.{1,3}\x50\x01\xe2\x03.{1,3}\x08\x01\x12")
ARRAY = Kind("an array or an image as wavetank saved it")
CODE_OBJECT = Kind("a code object as wavetank saved it")
NPU_IMAGE = Kind("an NPU program or memory as wavetank wrote it")
NPU_LISTING = Kind("an NPU listing as wavetank wrote it")
# A build may have used another compiler before, and what a compiler made can be made again.
COMPILED = Kind("a compiled file", rb"\x7fELF|!<(arch|thin)>\n|BC\xc0\xde|CCOB|CPCH|__CLANG_OFFLOAD_BUNDLE__")
# Every line is a rule, and none has a recipe. The head of a long list may end within a target's name.
_RULE = rb"[^\s#:=;](?:\\\n|[^\n:=;])*+:(?!=)(?:\\\n|[^\n;])*+\n*+"
MAKE_RULES = Kind("a list of dependencies", rb"(?:%b)++[^\s;]*\Z" % _RULE)
COMPILER_TEXT = Kind("the compiler's output as it wrote it")


def check(outputs: Iterable[Output], inputs: Iterable[PathLike | None] = (), *, remedy: str = "") -> None:
    """Raise ahead of the work what `write` would, and refuse an output that is named twice or is an input.

    A path that is None is skipped. `remedy` is the way to replace such a file after all.
    """
    named = [(path, kind) for path, kind in outputs if path is not None]
    check_paths([path for path, _ in named], inputs, remedy=remedy)
    for path, kind in named:
        if not may_replace(path, kind):
            raise FileError(
                f"cannot write {path}: a file of that name exists, and is not {kind.noun}; "
                f"choose another name, or {remedy or 'delete that file'}"
            )


def check_paths(
    paths: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = (), *, remedy: str = ""
) -> None:
    """The part of `check` that still holds when the user has asked for files to be replaced."""
    taken = {_identity(path): path for path in inputs if path is not None}
    seen = set()
    for path in paths:
        if path is None:
            continue
        _check_writable(path)
        if _is_stream(path):
            continue  # It loses nothing by being written twice.
        if (identity := _identity(path)) in taken:
            hint = f"; {remedy}" if remedy else ""
            raise FileError(f"cannot write {path}: it would replace the input {taken[identity]}{hint}")
        if identity in seen:
            raise FileError(f"cannot write {path}: two outputs have that name")
        seen.add(identity)


def may_replace(path: PathLike, kind: Kind) -> bool:
    """Whether nothing would be lost but our own earlier output of that kind."""
    try:
        if _is_stream(path) or not os.path.getsize(path):
            return True
        if kind.signature is None:
            return _stamp_of(Path(os.path.realpath(path))) == _stamp(path, kind)
        with open(path, "rb") as stream:
            return bool(re.match(kind.signature, stream.read(_HEAD_BYTES), re.DOTALL))
    except OSError as error:
        return isinstance(error, FileNotFoundError)


@contextmanager
def writing(path: PathLike, kind: Kind, *, overwrite: bool = False, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole. `mode` is that of a new file."""
    if overwrite:
        check_paths([path])
    else:
        check([(path, kind)])
    if _is_stream(path):
        with files.reporting("write", path), _open_stream(path) as stream:
            yield stream
        return
    with files.replacing(path, mode) as stream:
        yield stream
        if kind.signature is None:
            stream.flush()
            _put_stamp(stream, Path(os.path.realpath(path)), _stamp(stream.name, kind))


def write(path: PathLike, kind: Kind, data: bytes, *, mode: int = 0o666) -> None:
    with writing(path, kind, mode=mode) as stream:
        stream.write(data)


def _stamp(path: PathLike, kind: Kind) -> bytes:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, lambda: hashlib.sha256(kind.noun.encode())).hexdigest().encode()


def _put_stamp(draft: BinaryIO, target: Path, stamp: bytes) -> None:
    try:
        os.setxattr(draft.fileno(), _ATTRIBUTE, stamp)
    except (OSError, AttributeError):  # The file system or the platform has no extended attributes.
        files.write_bytes(_beside(target), stamp)


def _stamp_of(path: Path) -> bytes | None:
    with suppress(OSError, AttributeError):
        return os.getxattr(path, _ATTRIBUTE)
    with suppress(OSError):
        return _beside(path).read_bytes()
    return None


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.wavetank")


def _is_stream(path: PathLike) -> bool:
    """A pipe or a device is written to and not replaced. So is stdout, even where it leads to a file."""
    return bool(_DESCRIPTOR.fullmatch(os.fspath(path))) or (os.path.exists(path) and not os.path.isfile(path))


def _open_stream(path: PathLike) -> BinaryIO:
    if named := _DESCRIPTOR.fullmatch(os.fspath(path)):
        return open({"stdout": 1, "stderr": 2}.get(named[1]) or int(named[2]), "wb", closefd=False)
    return open(path, "wb")


def _identity(path: PathLike) -> object:
    """The same for all names of one file, through links and on case-blind file systems."""
    try:
        found = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return found.st_dev, found.st_ino


def _check_writable(path: PathLike) -> None:
    if not os.fspath(path):
        raise FileError("the name of an output file is empty")
    if os.path.isdir(path) or os.fspath(path).endswith(("/", os.sep)):
        raise FileError(f"cannot write {path}: it is a folder")
    with files.reporting("write", path), suppress(FileNotFoundError):
        os.stat(path)
        if _is_stream(path):
            return
        if not os.access(path, os.W_OK):
            raise FileError(f"cannot write {path}: permission denied")
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise FileError(f"cannot write {path}: there is no folder {os.path.dirname(path) or folder}")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise FileError(f"cannot write {path}: its folder is read-only")
