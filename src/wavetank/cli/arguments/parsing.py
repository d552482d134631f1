"""The small languages of option values: shapes, sizes, counts and KEY=VALUE pairs."""

import re
from collections.abc import Iterable
from contextlib import suppress

from wavetank.support.errors import Error

_LARGEST = 1 << 63
_SIZE = re.compile(r"(.+?)\s*(k|kb|kib|b|)", re.IGNORECASE)


class UsageError(Error):
    """The command line is wrong."""


def number(text: str) -> int | float | None:
    """A number as Python or C writes it, or None. Leading zeros do not make it octal."""
    text = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    with suppress(ValueError):
        return int(text.rstrip("ul"), 0 if re.match(r"[-+]?0[xb]", text) else 10)
    with suppress(ValueError):
        return float(re.sub(r"(?<=[\d.])f$", "", text))
    return None


def whole(text: str) -> int | None:
    """A whole number, which may be written as 1e6, or None."""
    value = number(text)
    if value is None or not abs(value) < _LARGEST or value != int(value):
        return None
    return int(value)


def count(text: str, option: str) -> int:
    value = whole(text)
    if value is None or value < 1:
        raise UsageError(f"{option} must be a whole number from 1, such as 1000000 or 1e6, not {text!r}")
    return value


def byte_count(text: str, option: str) -> int:
    value = whole(text)
    if value is None and (match := _SIZE.fullmatch(text.strip())) and (value := whole(match[1])) is not None:
        value *= 1024 if match[2].lower().startswith("k") else 1
    if value is None or value < 0:
        raise UsageError(f"{option} must be a number of bytes, such as 4096 or 4KiB, not {text!r}")
    return value


def sizes(text: str) -> list[int] | None:
    """The numbers of 16,16 or 16x16 or (16, 16), or None."""
    bare = text.strip().strip("()[]").strip().removesuffix(",")
    if re.search(r",0\d\d(,|$)", bare):
        return None  # 1,024 is a thousand with its separator, and not 1 by 24.
    separator = "," if "," in bare or bare.lower().startswith("0x") else "[xX\N{MULTIPLICATION SIGN}]"
    values = [whole(part) for part in re.split(separator, bare)]
    found = [value for value in values if value is not None]
    return found if len(found) == len(values) else None


def dimensions(text: str, option: str) -> tuple[int, ...]:
    values = sizes(text)
    if values is None or len(values) > 3 or min(values) < 1:
        raise UsageError(
            f"{option} must be one to three whole numbers from 1, such as 256 or 16,16, not {text!r}"
        )
    return tuple(values)


def pair(text: str, option: str, form: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key.strip() or not equals or not value:
        raise UsageError(f"{option} takes {form}, not {text!r}")
    return key.strip(), value


def overrides(texts: Iterable[str] | None) -> dict[str, object]:
    """The chip keys of --set. The chip's own checks then judge each value."""
    keys: dict[str, object] = {}
    for text in texts or ():
        key, value = pair(text, "--set", "KEY=VALUE, such as cus=20")
        keys[key.lower().replace("-", "_")] = _chip_value(value.strip())
    return keys


def _chip_value(text: str) -> object:
    import tomllib

    if (value := number(text)) is not None:
        return value
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    with suppress(ValueError, RecursionError):
        return tomllib.loads(f"value = {text}")["value"]
    return text


def defines(texts: Iterable[str] | None) -> dict[str, str]:
    """As for any C compiler, a macro with no value is 1."""
    parts = (text.partition("=") for text in texts or ())
    return {name: value if equals else "1" for name, equals, value in parts}
