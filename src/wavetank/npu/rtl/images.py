"""Files of fixed-width words: raw little-endian binary, or hex as Verilog's $readmemh reads it."""

import re
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.support import files, output_files
from wavetank.support.errors import FileError

HEX_SUFFIXES = (".hex", ".mem", ".memh", ".vmem")
BINARY_SUFFIXES = (".bin", ".raw", ".img")
MAX_FILE_BYTES = 1 << 30

_COMMENT = re.compile(r"//.*|/\*(?s:.*?)(?:\*/|\Z)")
_TOKEN = re.compile(r"\S+")
_NUMBER = re.compile(r"(@?)(?:0[xX](?=_*[0-9a-fA-F][0-9a-fA-F_]*\Z))?([0-9a-fA-FxXzZ][0-9a-fA-FxXzZ_]*)")
_UNKNOWN = re.compile(r"[xXzZ]")


class ImageFormat(NamedTuple):
    """What a file holds."""

    noun: str
    size: int  # Of one, in bytes.


INSTRUCTIONS, WORDS = ImageFormat("instruction", 8), ImageFormat("word", 16)
BEATS, SCALES = ImageFormat("beat", 16), ImageFormat("scale", 2)


class MemoryImage(NamedTuple):
    """A row of 16-bit elements for each address up to the last one that a file gives."""

    rows: NDArray[np.uint16]
    given: NDArray[np.bool_]  # False in the gaps that @address leaves.
    unknown: dict[int, str]  # The text of each word with x or z digits. Its row is zero.


def is_hex(path: files.PathLike) -> bool:
    suffix = PurePath(path).suffix.lower()
    if suffix not in (*HEX_SUFFIXES, *BINARY_SUFFIXES):
        raise FileError(
            f"{path}: the suffix chooses the format; use {', '.join(HEX_SUFFIXES)} for $readmemh hex, "
            f"or {', '.join(BINARY_SUFFIXES)} for binary"
        )
    return suffix in HEX_SUFFIXES


def read_image(
    path: files.PathLike, kind: ImageFormat, capacity: int, *, dump: bool = False, gaps: bool = True
) -> MemoryImage:
    """At most `capacity` words. Only a `dump` may have unknown digits."""
    if is_hex(path):
        return _HexFile(path, kind, capacity, dump, gaps).parse()
    data = files.read_bytes(path, MAX_FILE_BYTES)
    count, rest = divmod(len(data), kind.size)
    if rest:
        raise FileError(
            f"{path} has {len(data):,} bytes, which is no whole number of {kind.size}-byte {kind.noun}s"
        )
    if count > capacity:
        raise FileError(f"{path} has {count:,} {kind.noun}s; at most {capacity:,} fit")
    return MemoryImage(
        np.frombuffer(data, "<u2").reshape(count, kind.size // 2), np.ones(count, np.bool_), {}
    )


def read_stream(path: files.PathLike, kind: ImageFormat) -> NDArray[np.uint16]:
    """Words that follow one another from the first, with no gap."""
    return read_image(path, kind, MAX_FILE_BYTES // kind.size, gaps=False).rows


def write(path: files.PathLike, words: NDArray[Any], kind: ImageFormat) -> None:
    data = np.ascontiguousarray(words).tobytes()
    output_files.write(path, output_files.NPU_IMAGE, to_hex(data, kind).encode() if is_hex(path) else data)


def to_hex(data: bytes, kind: ImageFormat) -> str:
    """A line for each word, most significant digit first."""
    flipped = np.frombuffer(data, np.uint8).reshape(-1, kind.size)[:, ::-1].tobytes()
    return flipped.hex("\n", kind.size) + "\n" if data else ""


class _HexFile:
    def __init__(
        self, path: files.PathLike, kind: ImageFormat, capacity: int, dump: bool, gaps: bool
    ) -> None:
        self.path, self.kind, self.capacity, self.dump, self.gaps = path, kind, capacity, dump, gaps
        self.text = files.read_text(path, MAX_FILE_BYTES).removesuffix("\x1a")

    def parse(self) -> MemoryImage:
        text = _COMMENT.sub(self._blank, self.text)
        return self._parse_regular(text) or self._parse_any(text)

    def _parse_regular(self, text: str) -> MemoryImage | None:
        """The quick way, for a file that has only whole words, as programs write it."""
        tokens, size = text.split(), self.kind.size
        if len(tokens) > self.capacity or set(map(len, tokens)) != {2 * size}:
            return None
        try:
            flipped = np.frombuffer(bytes.fromhex(text), ">u2").reshape(-1, size // 2)
        except ValueError:
            return None
        return MemoryImage(flipped[:, ::-1].astype(np.uint16), np.ones(len(tokens), np.bool_), {})

    def _parse_any(self, text: str) -> MemoryImage:
        size, address = self.kind.size, 0
        data, given = bytearray(), bytearray()
        unknown: dict[int, str] = {}
        for token in _TOKEN.finditer(text):
            is_address, digits = self._digits(token)
            if is_address:
                address = int(digits, 16)
                continue
            if address >= self.capacity:
                raise self._error(
                    token, f"address 0x{address:X} is past the last {self.kind.noun}, 0x{self.capacity - 1:X}"
                )
            if address > len(given) and not self.gaps:
                raise self._error(
                    token, f"the file leaves out {self.kind.noun} 0x{len(given):X}; it may have no gaps"
                )
            if address >= len(given):
                given += bytes(address + 1 - len(given))
                data += bytes(len(given) * size - len(data))
            unknown.pop(address, None)
            if _UNKNOWN.search(digits):
                unknown[address], digits = digits.lower(), "0"
            data[address * size : (address + 1) * size] = int(digits, 16).to_bytes(size, "little")
            given[address] = True
            address += 1
        return MemoryImage(
            np.frombuffer(data, "<u2").reshape(-1, size // 2), np.frombuffer(given, np.bool_), unknown
        )

    def _digits(self, token: re.Match[str]) -> tuple[bool, str]:
        shown, most = repr(token[0][:40]), 2 * self.kind.size
        # Where a dump's word has just enough characters, "0x" is a zero and an unknown digit, not a prefix.
        if self.dump and len(token[0]) == most and _NUMBER.fullmatch("00" + token[0]):
            return False, token[0].replace("_", "") or "0"
        if not (number := _NUMBER.fullmatch(token[0])):
            raise self._error(token, f"{shown} is not a hex number")
        is_address, digits = bool(number[1]), number[2].replace("_", "")
        if _UNKNOWN.search(digits) and (is_address or not self.dump):
            raise self._error(token, f"{shown} has unknown (x or z) digits")
        if len(digits) > (16 if is_address else most):
            what = "an address" if is_address else f"one {self.kind.noun} of {4 * most} bits ({most} digits)"
            raise self._error(token, f"{shown} is too long for {what}")
        return is_address, digits

    def _blank(self, comment: re.Match[str]) -> str:
        if comment[0].startswith("/*") and not comment[0][2:].endswith("*/"):
            raise self._error(comment, "this comment is never closed")
        return re.sub(r"[^\n]", " ", comment[0])

    def _error(self, token: re.Match[str], message: str) -> FileError:
        line, column = (
            self.text.count("\n", 0, token.start()) + 1,
            token.start() - self.text.rfind("\n", 0, token.start()),
        )
        return FileError(f"{self.path}:{line}:{column}: {message}")
