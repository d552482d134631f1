"""From the text of an --arg to a kernel argument."""

import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wavetank.cli.arguments import array_files, parsing
from wavetank.cli.arguments.array_files import Array
from wavetank.cli.arguments.parsing import UsageError
from wavetank.runtime import conversions, packing
from wavetank.support.errors import LaunchError

MAX_DIMENSIONS = 32
RANDOM_INTEGERS = (0, 100)

_TYPES = {
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    **{"e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2", "e8m0": "float8_e8m0fnu"},
    **{"e4m3fnuz": "float8_e4m3fnuz", "e5m2fnuz": "float8_e5m2fnuz"},
    **{"fp6": "float6_e2m3fn", "bf6": "float6_e3m2fn", "fp4": "float4_e2m1fn"},
    "bool": "bool",
}
_C_TYPES = {"half": "f16", "float": "f32", "double": "f64", "int": "i32", "uint": "u32", "unsigned": "u32"}
_SHORT_NAMES = {long: short for short, long in _TYPES.items()}
_WORDS = {"true": True, "false": False}
_TYPED = re.compile(r"(?P<type>\w+)\s*(?:\[(?P<shape>[^\]]*)\])?\s*(?:=\s*(?P<fill>.*))?", re.DOTALL)
_CALL = re.compile(r"(?P<name>[a-z]+)\s*(?:\((?P<numbers>.*)\))?")
_CHUNK = 1 << 20  # Fills are made in float64, a piece at a time, so that they need no second array.


class ParsedArgument(NamedTuple):
    text: str
    value: object
    path: str | None = None  # The file that it was read from.


def parse_all(
    texts: Sequence[str], seed: int, parse_one: Callable[[str, tuple[int, int]], ParsedArgument] | None = None
) -> list[ParsedArgument]:
    if seed < 0:
        raise UsageError(f"--seed cannot be negative, as {seed} is")
    values = []
    for position, text in enumerate(texts):
        try:
            # Each argument has its own stream, so that changing one leaves the others as they were.
            values.append((parse_one or parse)(text, (seed, position)))
        except UsageError as error:
            raise UsageError(f"--arg {text!r}: {error}") from None
    return values


def type_name(dtype: np.dtype[Any]) -> str:
    return "struct" if dtype.names else _SHORT_NAMES.get(dtype.name, dtype.name)


def parse(text: str, seed: tuple[int, int]) -> ParsedArgument:
    word = text.strip().lower()
    if word in ("null", "nullptr"):
        return ParsedArgument(text, None)
    if (scalar := _WORDS.get(word, parsing.number(word))) is not None:
        return ParsedArgument(text, scalar)
    members = [_WORDS.get(part.strip(), parsing.number(part)) for part in word.strip("(){}[]").split(",")]
    if None not in members:
        return ParsedArgument(text, tuple(members))
    match = _TYPED.fullmatch(text.strip())
    typed = match and (match["shape"] is not None or match["fill"] is not None)
    if match and typed and not (word.endswith(".npy") and os.path.exists(text)):
        return _typed(text, match, seed)
    if word.endswith((".npy", ".npz")) or os.path.isfile(text):
        if word.endswith(array_files.RAW_SUFFIXES):
            raise UsageError(f"raw bytes need a type and a shape, as in 'f32[1024]=@{text}'")
        array = array_files.read_npy(text)
        return ParsedArgument(text, array if array.ndim else array[()], text)
    raise UsageError(
        "expected a .npy or .png file, an array such as 'f32[512,512]=random', "
        "a number, or a typed number such as u32=7"
    )


def _typed(text: str, match: re.Match[str], seed: tuple[int, int]) -> ParsedArgument:
    dtype, fill = dtype_named(match["type"]), match["fill"]
    if match["shape"] is None:
        numbers = _numbers(fill, dtype)
        # Several numbers are passed by value. As an array they would be taken for a pointer.
        return ParsedArgument(
            text, numbers[0] if len(numbers) == 1 else numbers.view([("", dtype)] * len(numbers))[0]
        )
    array = _zeros(match["shape"], dtype)
    if fill is not None and fill.startswith("@"):
        array = _in_memory(array)
        array_files.read_raw(fill[1:], array)
        return ParsedArgument(text, array, fill[1:])
    if fill is not None:
        _fill(array.reshape(-1), fill.lower(), seed)
    return ParsedArgument(text, _in_memory(array))


def _in_memory(array: Array) -> Array:
    try:
        return packing.pack(array) if packing.needs_packing(array.dtype) else array
    except LaunchError as error:
        raise UsageError(str(error)) from None


def dtype_named(name: str) -> np.dtype[Any]:
    short = _C_TYPES.get(name.lower()) or _SHORT_NAMES.get(name.lower(), name.lower())
    if short not in _TYPES:
        raise UsageError(f"unknown type {name!r}; the types are {', '.join(_TYPES)}")
    is_numpys = re.fullmatch(r"bool|(u?int|float)\d+", _TYPES[short])
    return np.dtype(_TYPES[short]) if is_numpys else packing.named(_TYPES[short])


def _zeros(text: str, dtype: np.dtype[Any]) -> Array:
    shape = parsing.sizes(text)
    if shape is None or min(shape) < 1 or len(shape) > MAX_DIMENSIONS:
        raise UsageError(f"a shape is 1 to {MAX_DIMENSIONS} whole numbers from 1, such as [512,512]")
    size, memory = math.prod(shape) * dtype.itemsize, array_files.host_memory()
    if size > memory:
        raise UsageError(f"the array takes {size:,} bytes, and this machine has {memory:,}")
    return np.zeros(shape, dtype)


def _fill(flat: Array, fill: str, seed: tuple[int, int]) -> None:
    call = _CALL.fullmatch(fill)
    name = call["name"] if call and call["name"] not in ("inf", "nan", *_WORDS) else None
    if call is None or name is None:
        numbers = _numbers(fill, flat.dtype)
        if len(numbers) not in (1, flat.size):
            raise UsageError(f"it lists {len(numbers):,} values for {flat.size:,} elements")
        flat[:] = numbers
    elif fill not in ("zeros", "zero"):
        make = _generator(name, call["numbers"], flat, seed)
        for start in range(0, flat.size, _CHUNK):
            stop = min(start + _CHUNK, flat.size)
            flat[start:stop] = make(start, stop)


def _generator(
    name: str, numbers: str | None, flat: Array, seed: tuple[int, int]
) -> Callable[[int, int], Any]:
    """A function from a range of indices to their values."""
    dtype = flat.dtype
    if name in ("random", "rand"):
        return _uniform(numbers, dtype, np.random.default_rng(seed))
    if name in ("normal", "randn"):
        if dtype.kind in "biu":
            raise UsageError("normal fills floating-point arrays only; use random(LOW,HIGH)")
        if dtype.name == _TYPES["e8m0"]:
            raise UsageError("e8m0 has only positive powers of two; use random(LOW,HIGH)")
        mean, deviation = _two(numbers, "normal(MEAN,DEVIATION)", dtype) if numbers else (0, 1)
        if deviation < 0:
            raise UsageError("the deviation cannot be negative")
        rng = np.random.default_rng(seed)
        return lambda start, stop: rng.normal(mean, deviation, stop - start)
    if name in ("ones", "one") and not numbers:
        return lambda start, stop: 1
    if name in ("arange", "iota") and not numbers:
        _convert(flat.size - 1, dtype)
        return np.arange
    raise UsageError(
        "unknown fill; the fills are zeros, ones, arange, random, random(LOW,HIGH), normal, "
        "normal(MEAN,DEVIATION), a number, a list of numbers and @FILE"
    )


def _uniform(
    numbers: str | None, dtype: np.dtype[Any], rng: np.random.Generator
) -> Callable[[int, int], Any]:
    if dtype.kind not in "biu":
        low, high = _two(numbers, "random(LOW,HIGH)", dtype) if numbers else (0, 1)
        if not 0 < high - low < math.inf:
            raise UsageError("LOW must be less than HIGH, by a finite amount")
        return lambda start, stop: rng.uniform(low, high, stop - start)
    usual = (0, 2) if dtype.kind == "b" else RANDOM_INTEGERS
    low, high = _two(numbers, "random(LOW,HIGH)", None) if numbers else usual
    if low >= high:
        raise UsageError("LOW must be less than HIGH, which is left out")
    if high != int(high):
        raise UsageError(f"HIGH must be a whole number for {type_name(dtype)}, not {high}")
    first, last = (int(_convert(value, dtype)) for value in (low, int(high) - 1))
    return lambda start, stop: rng.integers(first, last, stop - start, dtype, endpoint=True)


def _two(text: str, form: str, dtype: np.dtype[Any] | None) -> tuple[float, float]:
    values = [_number(part) for part in text.split(",")]
    if len(values) != 2 or not all(abs(value) < math.inf for value in values):
        raise UsageError(f"expected {form}, with two finite numbers")
    for value in values if dtype is not None else ():
        _convert(value, dtype)
    return values[0], values[1]


def _numbers(text: str, dtype: np.dtype[Any]) -> Array:
    return np.array([_convert(_number(part), dtype) for part in text.strip("[]{}").split(",")], dtype)


def _number(text: str) -> int | float:
    value = _WORDS.get(text.strip().lower(), parsing.number(text))
    if value is None:
        hint = "; a file of raw bytes is given as =@FILE" if os.path.isfile(text) else ""
        raise UsageError(f"{text.strip()!r} is not a number{hint}")
    return value


def _convert(value: int | float, dtype: Any) -> Any:
    """Round to a floating-point type if need be, but never wrap, truncate or overflow."""
    if dtype.kind in "biu":
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not low <= value <= high or value != int(value):
            raise UsageError(
                f"{value} does not fit {type_name(dtype)}, which holds whole numbers from {low} to {high}"
            )
        return dtype.type(int(value))
    number = float(str(value + 0)) if isinstance(value, int) else value
    if not conversions.fits(number, dtype) or (math.isinf(number) and isinstance(value, int)):
        is_large = 1 < abs(value) < math.inf and conversions.fits(-1 if value < 0 else 1, dtype)
        raise UsageError(f"{value} {'is too large for' if is_large else 'is no value of'} {type_name(dtype)}")
    return dtype.type(number)
