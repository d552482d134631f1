"""What the user asked to compile: a file, or text."""

import os
import re
from dataclasses import dataclass

from wavetank.support import files
from wavetank.support.errors import CompileError

SUFFIXES = {
    ".hip": "hip",
    ".cu": "hip",
    ".cpp": "hip",
    ".cc": "hip",
    ".cxx": "hip",
    ".cl": "opencl",
    ".s": "asm",
    ".asm": "asm",
}
_TEXT_NAMES = {"hip": "source.hip", "opencl": "source.cl", "asm": "source.s"}
LANGUAGES = tuple(_TEXT_NAMES)

_CHOICES = 'lang="hip", "opencl" or "asm"'


@dataclass(frozen=True)
class Source:
    name: str  # as the user knows it
    path: str  # absolute for a file; text has a made-up name in the working directory
    language: str
    text: str

    @property
    def is_file(self) -> bool:
        return os.path.isabs(self.path)


def load(source: files.PathLike, language: str | None) -> Source:
    if language is not None and (not isinstance(language, str) or language.lower() not in LANGUAGES):
        raise CompileError(f"unknown language {language!r}; use {_CHOICES}")
    language = language and language.lower()
    if not isinstance(source, str | os.PathLike):
        raise CompileError(f"the source must be a path or text, not {type(source).__name__}")
    if isinstance(source, str) and _is_text(source, language):
        if language is None:
            raise CompileError(f"source text needs its language: pass {_CHOICES}")
        data = source.encode(errors="replace")
        if len(data) > files.MAX_TEXT_BYTES:
            raise CompileError(f"the source has {len(data):,} bytes; the limit is {files.MAX_TEXT_BYTES:,}")
        name = _TEXT_NAMES[language]
        return _checked(Source(name, name, language, files.decode_text(data)))
    name = os.fsdecode(source)
    text = files.read_text(name)
    language = language or SUFFIXES.get(os.path.splitext(name)[1].lower())
    if language is None and "\0" not in text:
        raise CompileError(
            f"cannot tell the language of {name}: name it .hip, .cu, .cpp, .cl or .s, or pass {_CHOICES}"
        )
    return _checked(Source(name, absolute(name), language or "", text))


def absolute(path: str) -> str:
    """Unlike abspath, this keeps the meaning of a ".." that follows a symbolic link."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def _is_text(source: str, language: str | None) -> bool:
    if "\n" in source or "\r" in source:
        return True
    if os.path.exists(source):
        return False
    if re.search(r"[;{}]", source):
        return True
    return language is not None and not re.search(r"\.[A-Za-z]+$", source)


def _checked(source: Source) -> Source:
    if "\0" in source.text:
        raise CompileError(f"{source.name} is binary data, not source code; use load for a code object")
    return source
