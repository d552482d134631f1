"""C's printf, with OpenCL's vectors, for arguments that a kernel has stored."""

import math
import re
import struct
import sys
from collections.abc import Callable
from fractions import Fraction

MAX_FIELD = 4096  # Characters of width or precision.

_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\*|\d+)?(?:\.(?P<precision>\*|\d*))?(?:v(?P<lanes>2|3|4|8|16))?"
    r"(?P<length>hh|hl|h|ll|l|j|z|t|L)?(?P<kind>[diouxXeEfFgGaAcsp%])"
)
_INTEGER_BYTES = {"hh": 1, "h": 2, "hl": 4, None: 4}
_FLOAT_CODES = {2: "<e", 4: "<f", 8: "<d"}


def render(format: str, take: Callable[[bool], bytes]) -> str:
    """`take(is_string)` gives the bytes of the next argument, or none if they have run out."""
    return _CONVERSION.sub(lambda found: _convert(found, take), format)


def decode(data: bytes) -> str:
    """A kernel prints bytes, which need not be UTF-8. `encode` gives the same ones back."""
    return data.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def count_strings(format: str) -> int:
    return sum(found["kind"] == "s" for found in _CONVERSION.finditer(format))


def _convert(found: re.Match[str], take: Callable[[bool], bytes]) -> str:
    kind, flags = found["kind"], found["flags"]
    if kind == "%":
        return "%"
    width = _number(found["width"], take, MAX_FIELD)
    precision = _number(found["precision"], take, sys.maxsize if kind == "s" else MAX_FIELD)
    if width is not None and width < 0:
        flags, width = flags + "-", -width
    field = _Field(flags, width or 0, None if precision is None or precision < 0 else precision)
    data = take(kind == "s")
    if kind == "s":
        return field.string(data.partition(b"\0")[0][: field.precision])
    if not data:
        return found[0]
    lanes = int(found["lanes"] or 1)
    size = max(len(data) // (4 if lanes == 3 else lanes), 1)
    parts = [data[size * lane : size * (lane + 1)] for lane in range(lanes)]
    if kind in "eEfFgGaA":
        numbers = [
            struct.unpack(_FLOAT_CODES[size], part)[0] if len(part) in _FLOAT_CODES else 0.0 for part in parts
        ]
        return ",".join(field.real(number, kind) for number in numbers)
    kept = 8 if kind == "p" else _INTEGER_BYTES.get(found["length"], 8)
    return ",".join(
        field.integer(int.from_bytes(part[:kept], "little", signed=kind in "di"), kind) for part in parts
    )


def _number(text: str | None, take: Callable[[bool], bytes], most: int) -> int | None:
    if text is None:
        return None
    number = int.from_bytes(take(False)[:4], "little", signed=True) if text == "*" else int(text[:9] or 0)
    return max(min(number, most), -most)


class _Field:
    def __init__(self, flags: str, width: int, precision: int | None) -> None:
        self.flags, self.width, self.precision = flags, width, precision

    def pad(self, text: str, prefix: str = "", zeros: bool = False) -> str:
        if "-" in self.flags:
            return (prefix + text).ljust(self.width)
        if zeros and "0" in self.flags:
            return prefix + text.rjust(self.width - len(prefix), "0")
        return (prefix + text).rjust(self.width)

    def string(self, data: bytes) -> str:
        """C's widths count bytes."""
        return decode(data.ljust(self.width) if "-" in self.flags else data.rjust(self.width))

    def _sign(self, negative: bool) -> str:
        return "-" if negative else "+" if "+" in self.flags else " " if " " in self.flags else ""

    def integer(self, number: int, kind: str) -> str:
        if kind == "c":
            return self.string(bytes([number & 0xFF]))
        if kind == "p":
            return self.pad(hex(number) if number else "(nil)")
        digits = format(abs(number), kind if kind in "oxX" else "d") if number or self.precision != 0 else ""
        digits, prefix = digits.zfill(self.precision or 0), self._sign(number < 0) if kind in "di" else ""
        if "#" in self.flags and kind == "o" and not digits.startswith("0"):
            digits = "0" + digits
        elif "#" in self.flags and kind in "xX" and number:
            prefix = "0" + kind
        return self.pad(digits, prefix, zeros=self.precision is None)

    def real(self, number: float, kind: str) -> str:
        prefix, finite = self._sign(math.copysign(1, number) < 0), math.isfinite(number)
        if kind in "aA" and finite:
            prefix, text = prefix + "0x", self._hexadecimal(abs(number))
        else:
            precision = 6 if self.precision is None else self.precision
            text = f"%{'#' if '#' in self.flags else ''}.{precision}{kind.lower().replace('a', 'f')}" % abs(
                number
            )
        padded = self.pad(text, prefix, zeros=finite)
        return padded.upper() if kind.isupper() else padded

    def _hexadecimal(self, number: float) -> str:
        mantissa, _, exponent = number.hex()[2:].partition("p")
        whole, _, fraction = mantissa.partition(".")
        if self.precision is None:
            fraction = fraction.rstrip("0")
        else:
            scaled = round(Fraction(int(whole + fraction, 16) * 16**self.precision, 16 ** len(fraction)))
            digits = f"{scaled:0{self.precision + 1}x}"
            whole, fraction = digits[0], digits[1:]
        return f"{whole}{'.' if fraction or '#' in self.flags else ''}{fraction}p{exponent}"
