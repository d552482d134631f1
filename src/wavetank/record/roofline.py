"""A launch's arithmetic and traffic, beside the most that its chip can do in a cycle."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wavetank import isa
from wavetank.chips import Chip
from wavetank.isa.instruction import Instruction, Pipe
from wavetank.record.schema import Cache, Work

DWORD = 4

_FLOAT = re.compile(
    r"v_(?:dual_)?(?P<packed>pk_)?"
    r"(?:(?P<fused>fma|fmac|mad|mac|(?:fma|mad)[am]k|div_fmas)|add|sub|subrev|mul|rcp|rsq|sqrt|exp|log|sin|cos)"
    r"(?:_legacy|_dx9_zero|_iflag|_mix|_mixlo|_mixhi)?_(?P<type>f16|f32|f64)"
)
_DOT = re.compile(r"v_(?:dual_)?dot(?P<terms>\d)\w*_(?P<type>[a-z]+\d+)")
_INTEGER = re.compile(
    r"v_(?!(?:dual_|pk_)?(?:cvt|cmp|mov|cndmask|read|write|perm|swap|acc|min|max|med))\w+_[iub]\d\d"
)
_MATRIX = re.compile(r"_(?P<m>\d+)x(?P<n>\d+)x(?P<k>\d+)(?:_\d+b)?_?(?P<type>[a-z]+\d+)")


class Executed(NamedTuple):
    instruction: Instruction
    executions: int
    lanes: int  # The active ones, over all its executions.


def arithmetic(chip: Chip, wave: int, code: Iterable[Executed]) -> list[Work]:
    """By kind, the greatest first. Moves, compares, conversions, minima and maxima count as nothing."""
    amounts: Counter[str] = Counter()
    peaks = _vector_peaks(chip)
    for instruction, executions, lanes in code:
        if instruction.pipe is Pipe.MATRIX:
            kind, operations = _matrix_operations(instruction, wave)
            amounts[kind] += operations * executions
            cycles, _ = chip.matrix_cycles[instruction.mnemonic]
            peaks[kind] = max(peaks.get(kind, 0), operations / cycles)
            continue
        for half in filter(None, (instruction, instruction.partner)):
            kind, operations = _lane_operations(half.mnemonic)
            amounts[kind] += operations * lanes
            peaks.setdefault(kind, operations * chip.default_wave / chip.valu_cycles)
    simds = chip.cus * chip.simds_per_cu
    return [
        Work(name=kind, amount=amount, peak_per_cycle=peaks[kind] * simds)
        for kind, amount in amounts.most_common()
        if amount
    ]


def memory(
    chip: Chip, caches: Iterable[Cache], counters: Mapping[str, int], shared_lds: bool = False
) -> list[Work]:
    """LDS, and the levels that vector memory goes through. The peaks are those for reads."""
    per_cycle = 1000 / chip.clock_mhz
    # Of all that the dies read, half crosses each side of the I/O dies, on as many links as there are dies.
    links = 2 * chip.io_dies * chip.io_link_gbps if chip.io_links else chip.infinity_cache_gbps
    peaks = {
        "L1": chip.l1_bytes_per_cycle * chip.shader_engines * chip.arrays_per_engine,
        "L0" if chip.rdna else "L1": DWORD * chip.vector_banks * chip.cus,
        "L2": chip.l2_bytes_per_cycle * chip.l2_channels * chip.dies,
        "Infinity Cache": min(chip.infinity_cache_gbps, links) * per_cycle,
        "DRAM": chip.dram_gbps * per_cycle,
    }
    lds = counters.get("lds_bytes_read", 0) + counters.get("lds_bytes_written", 0)
    dwords = min(chip.lds_banks, chip.lds_wgp_dwords / 2) if shared_lds else chip.lds_banks
    return [Work(name="LDS", amount=lds, peak_per_cycle=DWORD * dwords * chip.cus)] + [
        Work(name=cache.name, amount=cache.bytes_read + cache.bytes_written, peak_per_cycle=peaks[cache.name])
        for cache in caches
        if cache.name in peaks
    ]


def _vector_peaks(chip: Chip) -> dict[str, float]:
    """Operations a cycle on one SIMD, with multiply-adds in their widest form."""
    base = isa.target(chip.target).base
    lanes = chip.default_wave / chip.valu_cycles
    return {
        "f64": 2 * chip.default_wave / chip.double_cycles,
        "f32": 2 * lanes * (2 if chip.dual_issue or base in ("gfx90a", "gfx942") else 1),
        "f16": 2 * lanes * (1 if base == "gfx803" else 2),
        "integer": lanes,
    }


@functools.cache
def _lane_operations(mnemonic: str) -> tuple[str, int]:
    if match := _FLOAT.fullmatch(mnemonic):
        kind = "f32" if "_mix" in mnemonic else match["type"]
        return kind, (2 if match["fused"] else 1) * (2 if match["packed"] else 1)
    if match := _DOT.fullmatch(mnemonic):
        return "f16" if match["type"] == "f16" else f"{match['type']} dot", 2 * int(match["terms"])
    # An integer instruction counts once, whatever it does, so that its roof is the rate of issue.
    return "integer", int(bool(_INTEGER.fullmatch(mnemonic)))


def _matrix_operations(instruction: Instruction, wave: int) -> tuple[str, int]:
    """Those of one wave. A sparse product counts as the dense one that it stands for."""
    match = _MATRIX.search(instruction.mnemonic)
    assert match is not None, instruction.mnemonic
    results = int(match["m"]) * int(match["n"])
    if "wmma" not in instruction.mnemonic:  # An MFMA may multiply several blocks, and fills its result.
        results = instruction.writes[0].dwords * wave // (2 if match["type"] == "f64" else 1)
    kind = "sparse" if "smfmac" in instruction.mnemonic else "matrix"
    return f"{kind} {match['type']}", 2 * results * int(match["k"])
