"""Describes each instruction to the native checks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.code.listing import Action, Line, Listing
from wavetank.isa import Target
from wavetank.isa.effects import (
    Access,
    Atomic,
    Cache,
    Control,
    Effects,
    Logic,
    Operation,
    Scope,
    Space,
    bits,
)
from wavetank.isa.instruction import Kind, Pipe, Scalar, Select
from wavetank.isa.registers import EXEC, numbers
from wavetank.native import Array
from wavetank.sanitizer.shadow import channels, idioms, single_accesses, transposes
from wavetank.sanitizer.shadow.state import MAX_OPERANDS, InstructionInfo, Trait

DEVICE, LDS = 1, 2  # The bits of `Checker.stores_release`.

_ANY_LANE = frozenset(
    {
        Operation.READ_LANE,
        Operation.WRITE_LANE,
        Operation.SWIZZLE_LANES,
        Operation.SWAP_LANES,
        Operation.MATRIX,
    }
)
_MOVES = frozenset(
    {Operation.MOVE, Operation.SELECT, Operation.SWAP, Operation.PACK, Operation.SHIFT}
    | {Operation.READ_LANE, Operation.READ_FIRST_LANE, Operation.WRITE_LANE}
    | {Operation.PULL_LANES, Operation.PUSH_LANES, Operation.SWIZZLE_LANES, Operation.SWAP_LANES}
)
_ARITHMETIC = frozenset(
    {Operation.ADD, Operation.SUBTRACT, Operation.MULTIPLY, Operation.MULTIPLY_ADD, Operation.TRANSCENDENTAL}
    | {Operation.DOT, Operation.MATRIX, Operation.MIN_MAX, Operation.COMPARE, Operation.CONVERT}
    | {Operation.ARITHMETIC}
)
_MIXING = frozenset({Logic.XOR, Logic.XNOR, Logic.NAND, Logic.NOR})  # Compilers mask bits with the others.
_USES_STATE = frozenset({Operation.GET_PC, Operation.GET_REGISTER, Operation.SET_MODE, Operation.SET_INDEX})
_ADDRESS_ROLES = ("addr", "base", "soffset", "sampler", *(f"addr{number}" for number in range(1, 13)))


class InstructionTable:
    """An `InstructionInfo` for each instruction. They grow with the program, a function at a time."""

    def __init__(self) -> None:
        self.rows: NDArray[Any] = Array.zeros(InstructionInfo, 0).numpy()
        self.stores_release = self.atomics_release = 0
        self._known: dict[Line, tuple[object, ...]] = {}

    def extend(self, listing: Listing) -> None:
        first = len(self.rows)
        lines = listing.lines[first:]
        for line in lines:
            if line not in self._known:
                self._known[line] = _row(line, listing.target, listing.descriptor.wave)
        rows = np.zeros(len(listing), self.rows.dtype)
        rows[:first], rows[first:] = self.rows, [self._known[line] for line in lines]
        for index, traits in idioms.traits(listing, first).items():
            rows["traits"][index] |= traits
        rows["unused"][first:] = [idioms.unused_bytes(listing, index) for index in range(first, len(listing))]
        single_accesses.describe(rows, listing, first)
        for line, traits in zip(lines, rows["traits"][first:].tolist(), strict=True):
            self._add_acquirer(line, traits)
        self.rows = rows

    def _add_acquirer(self, line: Line, traits: int) -> None:
        """Writes need to release only in a space from which some instruction may acquire."""
        spaces = DEVICE | LDS if traits & Trait.FLAT else LDS if line.is_lds else DEVICE
        if line.effects.control in (Control.INDIRECT_CALL, Control.JUMP):  # Its target is not translated yet.
            self.stores_release = DEVICE | LDS
        elif line.action >= Action.LOAD and line.results:
            self.stores_release |= (spaces if traits & Trait.SYNC else 0) | (
                DEVICE if traits & Trait.SCOPED else 0
            )
            self.atomics_release |= spaces if line.action is Action.ATOMIC else 0
        self.atomics_release |= self.stores_release


def _row(line: Line, target: Target, wave: int) -> tuple[object, ...]:
    """In the order of `InstructionInfo`'s fields."""
    is_access = line.action >= Action.LOAD
    address = line.role(*_ADDRESS_ROLES) if is_access else 0
    sources = (
        line.reads if line.instruction.pipe in (Pipe.SALU, Pipe.BRANCH) else line.reads & ~EXEC | line.sources
    )
    block = line.role("dst", "data") if line.effects.block else 0  # `blocks` sees to these.
    groups = [list(numbers(mask)) for mask in (address, sources & ~address & ~block, line.writes & ~block)]
    registers = [number for group in groups for number in group]
    dst = line.role("dst") & ~block if line.action is not Action.NOTHING else 0
    if line.action is Action.BARRIER:
        dst = line.writes
    traits = _access_traits(line, target) if is_access else _other_traits(line, target)
    traits |= Trait.TIMER if line.effects.reads_timer else 0
    data = line.role("data") & ~block
    if traits & Trait.SHUFFLE:
        data = line.role("addr", "src1")
    return (
        *(0, 0, traits, transposes.destinations(line, wave)),
        *(_compared(line), line.action, 0, line.instruction.size, *channels.of(line, target)),
        *(channels.followed(line, target), line.effects.barrier),
        *(len(groups[0]), len(groups[0]) + len(groups[1]), len(registers), dst.bit_count(), data.bit_count()),
        *(0, 0, _lane_offset(line) if traits & Trait.SHUFFLE else 0),
        *(max(_first(dst), 0), _first(data), _first(line.role("data1") | block)),
        *(0, 0, 0, 0, channels.left_by(line, target)),
        np.array(registers + [0] * (MAX_OPERANDS - len(registers)), np.uint16),
    )


def _first(mask: int) -> int:
    return next(numbers(mask), -1)


def _compared(line: Line) -> int:
    effects = line.effects
    if effects.condition in ("vccz", "vccnz"):
        return 1
    in_part = any(each.select is not Select.DWORD or each.op_sel for each in line.instruction.operands)
    if not effects.tests_equality or in_part:
        return 0
    return 0xFFFF if bits(effects.type) == 16 else 0xFFFFFFFF


def _traits(conditions: dict[int, object]) -> int:
    return sum(trait for trait, holds in conditions.items() if holds)


def _cache_traits(effects: Effects) -> int:
    """Where no cache lies between the CU's own and L2, an acquire for the device counts for both levels."""
    own = effects.invalidates & Cache.VECTOR
    # This invalidates the CU's cache wherever that is needed: when a workgroup is split between CUs.
    for_group = effects.scope is Scope.WORKGROUP and not effects.writes_back
    return _traits(
        {
            Trait.INVALIDATES_L0: own or for_group,
            Trait.INVALIDATES_L1: effects.invalidates & Cache.ARRAY
            or (own and effects.scope >= Scope.DEVICE),
            Trait.INVALIDATES_SCALAR: effects.invalidates & Cache.SCALAR,
            Trait.UNCOUNTED: not effects.counters,
            Trait.WRITES_BACK: effects.writes_back & Cache.L2 and effects.scope >= Scope.DEVICE,
        }
    )


def _other_traits(line: Line, target: Target) -> int:
    effects = line.effects
    if line.action is Action.CACHE:
        return _cache_traits(effects)
    if line.action is Action.BARRIER:
        return Trait.SCALAR
    if line.instruction.pipe is Pipe.BRANCH:
        return Trait.JUMP
    if effects.operation is Operation.WAIT_ALU:
        return 0 if target.fields("depctr")["vm_vsrc"].of(line.modifiers["simm16"]) else Trait.SENDS
    scalar = Trait.SCALAR if line.is_salu or line.is_smem else 0
    is_alu = (line.is_valu or line.is_salu) and effects.access is Access.NONE
    is_permute = effects.access is Access.CROSSBAR and effects.operation is not Operation.NOP
    if not (is_alu or is_permute) or effects.operation in _USES_STATE:
        return scalar
    halves = [half.effects for half in line.instruction.halves]
    return scalar | _traits(
        {
            Trait.PURE: True,
            Trait.MOVES: all(map(_only_moves, halves)),
            Trait.FLOAT: all(map(_is_wide_float, halves)),
            Trait.PAIRED: effects.elements == 2,
            Trait.RELATIVE: effects.relative,
            Trait.ANY_LANE: (line.is_valu and effects.operation in _ANY_LANE) or line.is_dpp,
            Trait.SHUFFLE: _names_a_lane(line),
            Trait.FETCHES_INACTIVE: effects.fetches_inactive,
            Trait.MIXES: len(halves) == 1 and effects.operation in _ARITHMETIC,
        }
    )


def _only_moves(effects: Effects) -> bool:
    return effects.operation in _MOVES or (
        effects.operation is Operation.LOGIC and effects.logic not in _MIXING
    )


def _is_wide_float(effects: Effects) -> bool:
    """Whether it computes on f32 or f64, and each dword of its result is all or part of one number."""
    return effects.type in ("f32", "xf32", "f64") and bits(effects.result) >= 32


def _names_a_lane(line: Line) -> bool:
    if line.effects.operation is not Operation.READ_LANE:
        return line.effects.operation is Operation.PULL_LANES
    lane = line.instruction.operand("src1")
    if lane is None or not line.results or line.results >> Scalar.EXEC:
        return False
    return lane.kind is Kind.CONSTANT or bool(line.role("src1"))


def _lane_offset(line: Line) -> int:
    lane = line.instruction.operand("src1")
    offset = (
        lane.value if lane is not None and lane.kind is Kind.CONSTANT else line.modifiers.get("offset", 0)
    )
    return offset & 0xFFFF


def _access_traits(line: Line, target: Target) -> int:
    effects = line.effects
    is_image = effects.space is Space.IMAGE
    compares = effects.atomic is Atomic.COMPARE_SWAP
    replaces = effects.atomic in (Atomic.SWAP, Atomic.FLAGGED_SWAP)
    return _scope_traits(line) | _traits(
        {
            Trait.HIGH_HALF: effects.high_half,
            Trait.LOW_HALF: effects.d16 and not (effects.high_half or effects.formatted or is_image),
            Trait.SCALAR: line.is_smem,
            Trait.FLAT: effects.space is Space.FLAT,
            Trait.NARROW: effects.narrow,
            Trait.SIGNED: effects.signed,
            Trait.LIMITED_BY_M0: line.is_lds and target.has("lds_limit_in_m0") and line.role("addr"),
            Trait.REPLACES: replaces,
            Trait.CONVERTS: effects.formatted or (is_image and effects.access is Access.STORE),
            Trait.IMAGE: is_image,
            Trait.BLOCK: effects.block,
            Trait.COMPARES: compares,
            Trait.KEEPS_AT_ZERO: effects.atomic in (Atomic.OR, Atomic.XOR),
            Trait.KEEPS_AT_ONE: effects.atomic is Atomic.AND,
            Trait.PAIRED: effects.atomic is Atomic.ADD and effects.elements == 2,
            Trait.SYNC: compares or (replaces and line.results),
        }
    )


def _scope_traits(line: Line) -> int:
    effects = line.effects
    if line.action is Action.ATOMIC:
        return Trait.UNCACHED
    if line.action is Action.LOAD:
        uncached = bool(effects.bypasses & (Cache.VECTOR | Cache.SCALAR))
    else:
        uncached = effects.scope >= Scope.DEVICE
    return _traits({Trait.UNCACHED: uncached, Trait.SCOPED: effects.scope > Scope.WAVE})
