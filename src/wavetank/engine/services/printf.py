"""The buffer that OpenCL's printf, and HIP's buffered printf, write their records to."""

import re
import struct
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TextIO

from wavetank.engine.memory.allocation import Allocation
from wavetank.engine.services.formatting import count_strings, decode, encode, render

_HEADER = struct.Struct("<2I")  # The bytes used, and the room.
_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "72": ":"}
_TO_STDERR, _CONSTANT_FORMAT = 1, 2
_UNWRITTEN = b"\xa5" * 4
_LEAST_BYTES, _MOST_BYTES = 64 << 20, 1 << 30


# Takes the text and whether it is for stderr, where a kernel prints for another process.
destination: ContextVar[Callable[[str, bool], None] | None] = ContextVar("destination", default=None)


class Output:
    """Prints for a kernel, and remembers its last words on stderr."""

    def __init__(self, silent: bool = False) -> None:
        self.silent, self.last_words = silent, ""
        self._destination = destination.get()

    def write(self, text: str, to_stderr: bool) -> None:
        self._send(encode(text), to_stderr)
        if to_stderr or "assert" in text.lower():
            self.last_words = encode(text).decode(errors="replace")

    def notice(self, text: str) -> None:
        self._send(encode(text), True)

    def _send(self, data: bytes, to_stderr: bool) -> None:
        if self._destination and not self.silent:
            self._destination(decode(data), to_stderr)
        elif not self.silent:
            _print(data, sys.stderr if to_stderr else sys.stdout)


def print_here(text: str, to_stderr: bool) -> None:
    """For text that a `destination` cannot deliver."""
    _print(encode(text), sys.stderr if to_stderr else sys.stdout)


def _print(data: bytes, stream: TextIO) -> None:
    if data.isascii() or not hasattr(stream, "buffer"):
        print(data.decode(errors="replace"), end="", file=stream)
    else:
        stream.flush()
        stream.buffer.write(data)
        stream.flush()


class Words:
    """HIP's arguments: 8 bytes each, with strings in place and padded."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def take(self, is_string: bool) -> bytes:
        size = (self._data + b"\0").index(0) + 8 & ~7 if is_string else 8
        taken, self._data = self._data[:size], self._data[size:]
        return taken

    def string(self) -> str:
        return decode(self.take(True).partition(b"\0")[0])


class _Record:
    """OpenCL's arguments, whose sizes the metadata gives.

    LLVM omits the last dword of a string whose length is a multiple of four. All that follows then comes
    early, and the record ends with an unwritten dword for each such string.
    """

    def __init__(self, data: bytes, sizes: list[int], strings: int) -> None:
        self._data, self._sizes, self._strings = data, iter(sizes), strings
        self._short = max(count for count in range(strings + 1) if data.endswith(_UNWRITTEN * count))

    def take(self, is_string: bool) -> bytes:
        size = next(self._sizes, 0)
        if is_string:
            looks_whole = re.fullmatch(rb"[\t\n -\xff]{1,3}\0+|\0\xff+", self._data[size - 4 : size])
            if self._short and (self._short == self._strings or not looks_whole):
                size, self._short = size - 4, self._short - 1
            self._strings -= 1
        taken, self._data = self._data[:size], self._data[size:]
        return taken


class PrintfBuffer:
    @staticmethod
    def size(formats: Sequence[str], free: int) -> int:
        """OpenCL drops what does not fit. On a card HIP's printf has no limit, so it gets far more room.

        Only the pages that get used take host memory.
        """
        is_opencl = any(not entry.startswith("0:0:") for entry in formats)
        return _LEAST_BYTES if is_opencl else max(min(_MOST_BYTES, free // 2), _LEAST_BYTES)

    def __init__(self, buffer: Allocation, formats: Sequence[str], silent: bool = False) -> None:
        self._bytes = buffer.data.data
        self._output = Output(silent)
        self._by_hash: dict[int, str] = {}
        self._by_number: dict[int, tuple[list[int], str]] = {}
        for entry in formats:
            self._learn(entry)
        if any(count_strings(format) for _, format in self._by_number.values()):
            buffer.data[:] = _UNWRITTEN[0]  # For `_Record` to see what a kernel left out.
        self._reset()

    def _learn(self, entry: str) -> None:
        """HIP writes "0:0:hash,format" and OpenCL "number:count:size:size:format"."""
        if found := re.match(r"0:0:([0-9a-fA-F]{1,16}),", entry):
            self._by_hash[int(found[1], 16)] = entry[found.end() :]
        elif found := re.match(r"(\d{1,9}):(\d{1,4}):", entry):
            *sizes, format = entry[found.end() :].split(":", int(found[2]))
            format = re.sub(r"\\(72|[abfnrtv])", lambda escape: _ESCAPES[escape[1]], format)
            self._by_number[int(found[1])] = [int(size) for size in sizes if size.isdecimal()], format

    def _reset(self) -> None:
        _HEADER.pack_into(self._bytes, 0, 0, len(self._bytes))

    def poll(self) -> None:
        """Records may be half written while waves run, so they wait for the end."""

    def finish(self) -> str:
        """Print every record. Returns the kernel's last words."""
        used = min(_HEADER.unpack_from(self._bytes)[0], len(self._bytes) - _HEADER.size)
        data, position = bytes(self._bytes[_HEADER.size :][:used]), 0
        self._reset()
        while position + 4 <= used:
            (control,) = struct.unpack_from("<I", data, position)
            print_record = self._print_opencl if self._by_number else self._print_hip
            # A fault can leave a record reserved but unwritten.
            position += print_record(control, data, position + 4) + 4 if control else 4
        if used > len(self._bytes) - 4096:
            size = len(self._bytes) >> 20
            self._output.notice(f"wavetank: the printf buffer of {size} MiB filled up; the rest is lost\n")
        return self._output.last_words

    def _print_opencl(self, number: int, data: bytes, start: int) -> int:
        sizes, format = self._by_number.get(number, ([], ""))
        record = _Record(data[start : start + sum(sizes)], sizes, count_strings(format))
        self._output.write(render(format, record.take), False)
        return sum(sizes)

    def _print_hip(self, control: int, data: bytes, start: int) -> int:
        size = max((control >> 2) - 4, 0)
        words = Words(data[start : start + size])
        if control & _CONSTANT_FORMAT:
            format = self._by_hash.get(int.from_bytes(words.take(False), "little"), "")
        else:
            format = words.string()
        self._output.write(render(format, words.take), bool(control & _TO_STDERR))
        return size
