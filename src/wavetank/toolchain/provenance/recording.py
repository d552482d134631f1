"""What a build keeps for `check`: the module as the code generator got it, in a section that is not loaded.

Nothing is analysed here, so that those who never check pay only for printing and packing the text.
"""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgpack

from wavetank.binary import CodeObject, compression, elf
from wavetank.support.errors import LoadError

SECTION = ".wavetank.ir.1"
FIRST_PASS = "pre-isel-intrinsic-lowering"
# The order of a value's uses steers the code generator, so the text must have it.
DUMP_FLAGS = ("-mllvm", f"-print-before={FIRST_PASS}", "-mllvm", "-preserve-ll-uselistorder")

_SIZE_BYTES = 8
_END_OF_METADATA = re.compile(r"\n(?![!\n])")
_FOR_CODE_GENERATOR = re.compile(
    r"-O\w*|-m[\w=-]+|-f(no-)?(fast-math|unsafe-math-optimizations|fp-(contract|model)=[\w-]+|(function|data)-sections)"
    r"|-f(no-)?(omit-frame-pointer|optimize-sibling-calls|jump-tables|global-isel)"
)
# A binary may come from anyone, so its flags must not make the compiler use a file.
_TUNING = re.compile(r"(?!.*(file|dir|output|path|load=|dump|print|dot|view))--?[\w-]+(=[\w-]+)?")
_CONTRACTS = ("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations")
_SHOWS_UNSET = ("-Wall", "-Wmost", "-Weverything", "-Wuninitialized", "-Werror=uninitialized")
_ONLY_UNSET = (
    *("-Wuninitialized", "-Wno-error=uninitialized", "-Wno-sometimes-uninitialized", "-Wno-static-self-init"),
    *("-Wno-uninitialized-const-reference", "-Wno-uninitialized-const-pointer"),
)
# A warning, from the files that included its own to the last of its notes.
_UNSET_WARNING = re.compile(
    r"^(?:In file included from .*\n)*(?P<file>.*):(?P<line>\d+):\d+: warning: (?P<message>.*) "
    r"\[-Wuninitialized\]\n(?P<notes>(?:(?:In file included from .*\n)*.*: note: .*\n| .*\n)*)",
    re.MULTILINE,
)
_COUNT = re.compile(r"^(\d+) warnings?( generated.*\n| and (?=\d))", re.MULTILINE)


class Recording(NamedTuple):
    module: str
    flags: Sequence[str]  # Those that the code generator heeds.
    is_mended: bool  # See `repairs`.
    # Each use of an uninitialized variable: its name, file and line, and the template's instance if any.
    unset: Sequence[tuple[str, str, int, str]]
    digest: bytes = b""  # Of the machine code, which a tool may have changed since.


class Recorder:
    """Listens to one compilation."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments, self._module = arguments, ""
        self._unset: list[tuple[str, str, int, str]] = []
        self._hides_unset = not any(flag in _SHOWS_UNSET for flag in arguments)

    @property
    def flags(self) -> list[str]:
        """For clang, ahead of the user's. Names change no code, and tell which private array is which."""
        return [*DUMP_FLAGS, "-fno-discard-value-names", *(_ONLY_UNSET if self._hides_unset else ())]

    def sift(self, printed: str) -> str:
        """Take in the module and the warnings that we asked for, and return the rest."""
        self._module, printed = take_module(printed, FIRST_PASS)
        if "[-Wuninitialized]" not in printed:
            return printed
        self._unset = list(_unset(printed))
        if not self._hides_unset:
            return printed
        printed, hidden = _UNSET_WARNING.subn("", printed)
        return _COUNT.sub(lambda count: _recounted(int(count[1]) - hidden, count[2]), printed)

    def recording(self, repair_flags: Sequence[str], is_mended: bool) -> Recording | None:
        flags = [*_code_generator_flags(self._arguments), *repair_flags]
        return Recording(self._module, flags, is_mended, self._unset) if self._module else None


def take_module(printed: str, name: str) -> tuple[str, str]:
    """The module that was printed before or after a pass, and all else."""
    title = printed.find(f"({name}) ***\n")
    metadata = printed.find("\n!llvm.module.flags = ", title)
    if title < 0 or metadata < 0:
        return "", printed
    end = found.end() if (found := _END_OF_METADATA.search(printed, metadata + 1)) else len(printed)
    # The first lines name the source, which may be a scratch file.
    module = printed[printed.index("\ntarget ", title) + 1 : end]
    return module, printed[: printed.rfind("\n", 0, title) + 1] + printed[end:]


def attach(linked: bytes, recording: Recording | None) -> bytes:
    if recording is None:
        return linked
    import zlib

    code = CodeObject(linked, "the compiler's output")
    packed = msgpack.packb(recording._replace(digest=_digest(code)), unicode_errors="surrogateescape")
    contents = len(packed).to_bytes(_SIZE_BYTES, "little") + zlib.compress(packed, 1)
    return elf.with_section(linked, SECTION, contents)


def read(code: CodeObject) -> Recording | None:
    """None for another compiler's code, and for ours once it has been changed or damaged."""
    contents = code.section(SECTION)
    if contents is None:
        return None
    size = int.from_bytes(contents[:_SIZE_BYTES], "little")
    try:
        packed, _ = compression.expand(elf.Reader(contents, code.name), "zlib", contents[_SIZE_BYTES:], size)
        recording = Recording(*msgpack.unpackb(packed, unicode_errors="surrogateescape"))
        recording = recording._replace(flags=list(_code_generator_flags(recording.flags)))
    except (LoadError, TypeError, ValueError):
        return None
    return recording if recording.digest == _digest(code) else None


def _digest(code: CodeObject) -> bytes:
    return hashlib.sha256(code.section(".text") or b"").digest()


def _code_generator_flags(arguments: Sequence[str]) -> Iterator[str]:
    words = iter(arguments)
    for word in words:
        if word == "-mllvm":
            option = next(words, "")
            yield from (word, option) if _TUNING.fullmatch(option) else ()
        elif word == "-Xclang":
            next(words, "")  # Target features are in the module, as attributes of its functions.
        elif word in _CONTRACTS:
            yield "-ffp-contract=fast"
        elif _FOR_CODE_GENERATOR.fullmatch(word):
            yield word


def _unset(printed: str) -> Iterator[tuple[str, str, int, str]]:
    for warning in _UNSET_WARNING.finditer(printed):
        if use := re.fullmatch(r"variable '(.*)' is uninitialized when used here", warning["message"]):
            instance = re.search(r"note: in instantiation of .*? '(.*)' requested here", warning["notes"])
            file = os.path.normpath(warning["file"])
            yield use[1], file, int(warning["line"]), instance[1] if instance else ""


def _recounted(count: int, rest: str) -> str:
    return f"{count} warning{'' if count == 1 else 's'}{rest}" if count else ""
