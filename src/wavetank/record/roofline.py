"""A launch's arithmetic and traffic, beside the most that its chip can do in a cycle."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from wavetank.chips import Chip
from wavetank.isa.effects import Effects, Operation
from wavetank.isa.instruction import Instruction, Pipe
from wavetank.record.schema import Cache, Work
from wavetank.timing import matrices

DWORD = 4

_FLOPS = {
    Operation.ADD: 1,
    Operation.SUBTRACT: 1,
    Operation.MULTIPLY: 1,
    Operation.TRANSCENDENTAL: 1,
    Operation.MULTIPLY_ADD: 2,
}
_INTEGER = frozenset({*_FLOPS, Operation.LOGIC, Operation.SHIFT, Operation.ARITHMETIC})


class Executed(NamedTuple):
    instruction: Instruction
    executions: int
    lanes: int  # The active ones, over all its executions.


def arithmetic(chip: Chip, code: Iterable[Executed]) -> list[Work]:
    """By kind, the greatest first. Moves, compares, conversions, minima and maxima count as nothing."""
    amounts: Counter[str] = Counter()
    peaks = _vector_peaks(chip)
    for instruction, executions, lanes in code:
        if instruction.pipe is Pipe.MATRIX:
            operations, sparse = _matrix_operations(instruction.effects), instruction.effects.sparse
            kind = f"{'sparse' if sparse else 'matrix'} {matrices.source_type(instruction.effects)}"
            amounts[kind] += operations * executions
            cycles, _ = matrices.cycles(chip, instruction)
            peaks[kind] = max(peaks.get(kind, 0), operations / cycles)
            continue
        for half in instruction.halves if instruction.pipe is not Pipe.SALU else ():
            kind, operations = _lane_operations(half.effects)
            amounts[kind] += operations * lanes
            peaks.setdefault(kind, operations * chip.default_wave / chip.valu_cycles)
    simds = chip.cus * chip.simds_per_cu
    return [
        Work(name=kind, amount=amount, peak_per_cycle=peaks[kind] * simds)
        for kind, amount in amounts.most_common()
        if amount
    ]


def float_operations(instruction: Instruction, lanes: int) -> int:
    """Those of one execution. Products of small integers count, as they do a float's job."""
    if instruction.pipe is Pipe.MATRIX:
        return _matrix_operations(instruction.effects)
    halves = instruction.halves if instruction.pipe is not Pipe.SALU else ()
    each_lane = (_lane_operations(half.effects) for half in halves)
    return lanes * sum(operations for kind, operations in each_lane if kind != "integer")


def memory(
    chip: Chip, caches: Iterable[Cache], counters: Mapping[str, int], shared_lds: bool = False
) -> list[Work]:
    """LDS, and the levels that vector memory goes through. The peaks are those for reads."""
    per_cycle = 1000 / chip.clock_mhz
    # Of all that the dies read, half crosses each side of the I/O dies, on as many links as there are dies.
    links = 2 * chip.io_dies * chip.io_link_gbps if chip.io_links else chip.infinity_cache_gbps
    peaks = {
        "L1": chip.l1_bytes_per_cycle * chip.shader_engines * chip.arrays_per_engine,
        chip.cu_cache.upper(): DWORD * chip.vector_banks * chip.cus,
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
    lanes = chip.default_wave / chip.valu_cycles
    return {
        "f64": 2 * chip.default_wave / chip.double_cycles,
        "f32": 2 * lanes * chip.f32_per_lane,
        "f16": 2 * lanes * chip.f16_per_lane,
        "integer": lanes,
    }


def _lane_operations(effects: Effects) -> tuple[str, int]:
    if effects.operation is Operation.DOT:
        return "f16" if effects.type == "f16" else f"{effects.type} dot", 2 * effects.elements
    if effects.is_float and effects.operation in _FLOPS:
        return effects.type, _FLOPS[effects.operation] * effects.elements
    # An integer instruction counts once, whatever it does, so that its roof is the rate of issue.
    return "integer", int(effects.operation in _INTEGER and not effects.is_float)


def _matrix_operations(effects: Effects) -> int:
    """Those of one wave. A sparse product counts as the dense one that it stands for."""
    assert effects.shape is not None
    return 2 * math.prod(effects.shape)
