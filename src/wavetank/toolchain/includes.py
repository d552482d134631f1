"""The user's files that a source may include, found from its text before any tool has run."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from wavetank.support import files
from wavetank.support.errors import CompileError, FileError
from wavetank.toolchain.source import Source

MAX_NESTING = 200

_DIRECTIVE = re.compile(
    r'(?:^[ \t]*#[ \t]*(?:include|embed)|__has_include[ \t]*\(|\.include|\.incbin)[ \t]*[<"]([^>"\n]+)[>"]',
    re.MULTILINE | re.IGNORECASE,
)
_ASSEMBLY_INCLUDE = re.compile(r'\s*\.include\s*"([^"]+)"\s*(?:(?:;|//).*)?', re.IGNORECASE)
_FOLDER_FLAG = re.compile(r"(?:-Wa,)?(?:-I|-iquote|-isystem|-idirafter|--include-directory=?),?(.*)")


def read(path: str) -> bytes | None:
    with suppress(FileError):
        return files.read_bytes(path, files.MAX_TEXT_BYTES)
    return None


def scan(source: Source, flags: Sequence[str]) -> dict[str, bytes | None]:
    """The contents of the source and of each path that it could name, or None where there is no file."""
    folders = [os.path.dirname(source.path), *_folders(flags), *([""] if source.language == "asm" else [])]
    found = {source.path: read(source.path)} if source.is_file else {}
    visited = set()
    pending = [(source.path, source.text)]
    while pending:
        including, text = pending.pop()
        for name in _DIRECTIVE.findall(text):
            for folder in (os.path.dirname(including), *folders):
                path = os.path.join(folder, name)
                if path not in found:
                    found[path] = data = read(path)
                    if data is not None and (real := os.path.realpath(path)) not in visited:
                        visited.add(real)
                        pending.append((path, files.decode_text(data)))
    return found


def mention(pattern: re.Pattern[bytes], source: Source, included: Mapping[str, bytes | None]) -> bool:
    """Whether it occurs in the source, or in a file that `scan` has found."""
    texts = [source.text.encode(errors="replace"), *filter(None, included.values())]
    return any(map(pattern.search, texts))


def paste(source: Source, flags: Sequence[str], texts: Mapping[str, str]) -> str:
    """Assembly with each .include replaced by its file, between line markers.

    Left to itself, the assembler prefers the working directory, and charges included code to the wrong file.
    """
    folders = [os.path.dirname(source.path), *_folders(flags), ""]
    pieces: list[str] = []
    room = files.MAX_TEXT_BYTES

    def add(text: str, stack: tuple[str, ...]) -> None:
        nonlocal room
        room -= len(text)
        if room < 0 or len(stack) > MAX_NESTING:
            raise CompileError(
                f"the includes of {source.name} pass the limit of {files.MAX_TEXT_BYTES:,} bytes "
                f"or {MAX_NESTING} levels"
            )
        for number, line in enumerate(text.split("\n"), 1):
            match = _ASSEMBLY_INCLUDE.fullmatch(line)
            places = (os.path.dirname(stack[-1]), *folders) if match else ()
            candidates = [os.path.join(folder, match[1]) for folder in places if match]
            path = next((path for path in candidates if path in texts), None)
            if path is None:
                pieces.append(line)
            elif list(map(os.path.realpath, stack)).count(os.path.realpath(path)) > 1:
                # An include guard skips the second copy, and so this too.
                pieces.append(f'.error "{match and match[1]} includes itself"')
            else:
                pieces.append(f'# 1 "{path}"')
                add(texts[path], (*stack, path))
                pieces.append(f'# {number + 1} "{stack[-1]}"')

    add(source.text, (source.path,))
    pasted = "\n".join(pieces)
    # The assembler takes the first marker for the main file.
    return pasted if pasted == source.text else f'# 1 "{source.path}"\n{pasted}'


def is_hip_install(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, "hip", "hip_runtime.h"))


def with_installs_last(flags: Sequence[str]) -> list[str]:
    """The flags, with any folder of another HIP install searched after ours, for its libraries."""
    remaining, result = iter(flags), []
    for flag in remaining:
        option = re.fullmatch(r"(-I|-isystem)(.*)", flag)
        if option and (folder := option[2] or next(remaining, "")):
            result += ["-idirafter" if is_hip_install(folder) else option[1], folder]
        else:
            result.append(flag)
    return result


def _folders(flags: Sequence[str]) -> list[str]:
    matches = zip(map(_FOLDER_FLAG.fullmatch, flags), [*flags[1:], ""], strict=False)
    return [match[1] or following for match, following in matches if match]
