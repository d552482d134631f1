"""A record as versioned JSON, and back."""

import dataclasses
import functools
import json
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from wavetank.record.schema import Launch, NpuRun, Record
from wavetank.support import files
from wavetank.support.errors import FileError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = "wavetank-profile"
SCHEMA_VERSION = 1
MAX_FILE_BYTES = 1 << 30
_MAX_NUMBER = 1 << 64
_GPU_SECTIONS = ("launches", "copies", "commands")


def to_json(record: Record) -> str:
    """The text of a saved profile."""
    document = {"format": FORMAT, "schema_version": SCHEMA_VERSION, **plain(record)}
    _drop_repeated_keys(document)
    return json.dumps(document, default=plain, allow_nan=False, separators=(",", ":")) + "\n"


def load(path: files.PathLike) -> Record:
    """The record in a saved profile of this or an earlier release."""
    return from_json(files.read_text(path, MAX_FILE_BYTES), str(path))


def from_json(text: str, name: str = "the profile") -> Record:
    """The record in the text of a saved profile. Errors call it `name`."""
    import pydantic

    try:
        document = json.loads(text, parse_int=_integer, parse_float=_real, parse_constant=_refuse)
        _check_header(document, name)
        (record,) = _adapter().validate_python([document])
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg'].lower()}"
    except RecursionError:
        problem = "it is nested too deeply"
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise FileError(f"{name} is cut short or is not JSON: {error.msg.lower()} ({place})") from None
    except ValueError as error:
        problem = str(error)
    else:
        problem = next(_impossibilities(record), "")
        if not problem:
            _restore_keys(record, document)
            return record
    raise FileError(f"{name} is damaged: {problem}")


def plain(value: Any) -> Any:
    """The outermost layer of a value, in types that JSON has."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # A NumPy scalar or array.
        return value.tolist()
    raise TypeError(f"a record cannot hold a {type(value).__name__}")


def _drop_repeated_keys(document: dict[str, Any]) -> None:
    """A chip's keys would be most of a long program's file. Launches with `code` keep theirs even so."""
    first: dict[str, Any] = {}
    for section in _GPU_SECTIONS:
        document[section] = list(map(plain, document[section]))
        for entry in document[section]:
            chip = entry["chip"]
            if chip.keys == first.get(chip.name) and not entry.get("code"):
                entry["chip"] = {name: value for name, value in plain(chip).items() if name != "keys"}
            first.setdefault(chip.name, chip.keys)


def _restore_keys(record: Record, document: dict[str, Any]) -> None:
    first: dict[str, Any] = {}
    for section in _GPU_SECTIONS:
        for entry, saved in zip(getattr(record, section), document.get(section, ()), strict=True):
            keys = first.setdefault(entry.chip.name, entry.chip.keys)
            if "keys" not in saved["chip"]:
                entry.chip.keys = keys


@functools.cache
def _adapter() -> "TypeAdapter[list[Record]]":
    from pydantic import TypeAdapter

    # A list, because pydantic takes no settings for a bare dataclass.
    return TypeAdapter(list[Record], config={"allow_inf_nan": False})


def _integer(text: str) -> int:
    if len(text) > len(str(-_MAX_NUMBER)) or abs(int(text)) >= _MAX_NUMBER:
        _refuse(text)
    return int(text)


def _real(text: str) -> float:
    if not math.fabs(value := float(text)) < _MAX_NUMBER:
        _refuse(text)
    return value


def _refuse(text: str) -> NoReturn:
    raise ValueError(f"the number {text[:30]} is out of range")


def _check_header(document: Any, name: str) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise FileError(f'{name} is not a saved profile: it lacks "format": "{FORMAT}"')
    version = document.get("schema_version")
    if type(version) is not int or version < 1:
        raise ValueError("schema_version must be a whole number from 1")
    if version > SCHEMA_VERSION:
        raise FileError(
            f"{name} has schema version {version}, and this release reads up to {SCHEMA_VERSION}; "
            "upgrade wavetank to open it"
        )


def _impossibilities(record: Record) -> Iterator[str]:
    """Values of the right type that no run could give, and that no view could draw."""
    for index, operator in enumerate(record.operators):
        if min(operator.calls, operator.seconds, operator.arithmetic) < 0:
            yield f"operators.{index}: its calls, seconds and arithmetic cannot be negative"
    for section in (*_GPU_SECTIONS, "npu_runs"):
        for index, item in enumerate(getattr(record, section)):
            where = f"{section}.{index}"
            if item.chip.clock_mhz < 1e-6:
                yield f"{where}.chip.clock_mhz: it must be above 0"
            if item.start < 0 or item.cycles < 0:
                yield f"{where}: its start and cycles cannot be negative"
            if section in _GPU_SECTIONS and min(item.gpu, item.process) < 0:
                yield f"{where}: its gpu and process cannot be negative"
            if isinstance(item, Launch) and min(*item.grid, *item.block, item.wave_size) < 1:
                yield f"{where}: its grid, block and wave_size must be at least 1"
            accesses = [row.lds_access for row in item.code] if isinstance(item, Launch) else []
            if any(access and min(access.banks, access.lanes_per_phase) < 1 for access in accesses):
                yield f"{where}.code: an LDS access must have at least one bank, and one lane in a phase"
            if isinstance(item, Launch | NpuRun):
                spans = (span for track in item.timeline.tracks for span in track.spans)
                if any(not 0 <= span.start <= span.end for span in spans):
                    yield f"{where}.timeline: a span starts before cycle 0, or ends before it starts"
                if any(cycle < 0 for series in item.timeline.series for cycle, _ in series.points):
                    yield f"{where}.timeline: a series starts before cycle 0"
