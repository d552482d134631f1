"""The NPU's chip file: the numbers of one design."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from wavetank.chips import checks, loading
from wavetank.chips.schema import Rule
from wavetank.npu.isa.encoding import ADDRESS_BITS, LANE_BITS
from wavetank.support import files
from wavetank.support.errors import ChipError

DEFAULT_FILE = Path(__file__).with_name("default.toml")


def _key(doc: str, low: float = 0, high: float = 0) -> Any:
    return field(metadata={"rule": Rule(doc, low, high)})


@dataclass(frozen=True)
class NpuChip:
    """A validated NPU design. Each attribute is a key of its chip file."""

    name: str = _key("The name in reports. It defaults to the file's name.")
    clock_mhz: float = _key("The core clock, in which all cycles count.", 1, 100_000)
    port_clock_mhz: float = _key("The clock of the weight ports and the host port.", 1, 100_000)
    array_rows: int = _key("Inputs that the systolic array holds weights for.", 1, 4096)
    array_columns: int = _key("Outputs that the systolic array holds weights for.", 1, 4096)
    lanes: int = _key("Vector lanes.", 1, 4096)
    lane_macs: int = _key("Multiply-accumulates of one lane in a cycle.", 1, 4096)
    weight_ports: int = _key("Weight ports of each engine.", 1, 64)
    weight_port_bits: int = _key("The width of a weight port.", 8, 65_536)
    host_port_bits: int = _key("The width of the host copy port.", 8, 65_536)
    l2_port_bits: int = _key("The width of L2's copy port, and of its compute port.", 8, 65_536)
    l2_words: int = _key("The 128-bit words of L2.", 64, 1 << ADDRESS_BITS)
    array_weight_cache_kib: float = _key("How far the GEMM weight stream may run ahead.", 0, 1 << 20)
    lane_weight_cache_kib: float = _key("Likewise for GEMV, for each enabled lane.", 0, 1 << 20)

    def enabled_lanes(self, mask: int) -> int:
        """Bit i of the lanes field enables lanes i, i + 4 and so on; 0 enables all."""
        if not mask:
            return self.lanes
        return sum(len(range(bit, self.lanes, LANE_BITS)) for bit in range(LANE_BITS) if mask >> bit & 1)


_FIELDS = {key.name: key for key in fields(NpuChip)}


def load(path: files.PathLike | None, overrides: Mapping[str, Any]) -> NpuChip:
    """The default design, changed by a chip file and then by `overrides`."""
    keys = dict(_default())
    if path is not None:
        if not isinstance(path, str | os.PathLike):
            raise ChipError(f"an NPU's chip is the path of a chip file, not {type(path).__name__}")
        keys |= _from_file(Path(path))
    return NpuChip(**keys | _checked(overrides))


def to_toml(chip: NpuChip) -> str:
    """A chip file with every key and its meaning. It leaves out the name, so that a copy takes its file's."""
    lines = [f"format = {loading.FORMAT}"]
    for name, key in _FIELDS.items():
        if name != "name":
            lines.append(f"{f'{name} = {getattr(chip, name)}':30} # {key.metadata['rule'].doc}")
    return "\n".join(lines) + "\n"


@functools.cache
def _default() -> dict[str, Any]:
    return _from_file(DEFAULT_FILE)


def _from_file(path: Path) -> dict[str, Any]:
    table = loading.read_table(path)
    try:
        return _checked({"name": path.stem} | table)
    except ChipError as error:
        raise ChipError(f"{path}: {error}") from None


def _checked(table: Mapping[str, Any]) -> dict[str, Any]:
    for name in table.keys() - _FIELDS.keys():
        hint = checks.suggestion(name, _FIELDS) or f"; an NPU's keys are {', '.join(_FIELDS)}"
        raise ChipError(f"unknown key {name!r:.60}{hint}")
    return {
        name: checks.by_rule(name, value, _FIELDS[name].metadata["rule"], _FIELDS[name].type)
        for name, value in table.items()
    }
