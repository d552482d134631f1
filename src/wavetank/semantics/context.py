"""An emitter's view of the instruction and the wave: operands, EXEC and the ways to go on."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from wavetank.isa.instruction import Kind, Operand, Scalar, Special
from wavetank.native import flow, ops
from wavetank.native.types import Type, boolean, i32, i64, u32, u64
from wavetank.native.values import Value, constant, select, vector
from wavetank.semantics import mode
from wavetank.semantics.form import Form
from wavetank.semantics.state import (
    OP_BYTES,
    PRIVATE_BASE,
    SGPR_OFFSET,
    SHARED_BASE,
    VGPR_OFFSET,
    Fault,
    Op,
    Path,
    Status,
    Wave,
)

_INDEX_ENABLES = {"src0": 12, "src1": 13, "src2": 14, "dst": 15}  # Bits of M0.


def join(low: Value, high: Value) -> Value:
    """Two dwords as one 64-bit number in each lane."""
    lanes = low.type.lanes
    if not lanes:
        return low.unsigned.to(u64) | high.to(u64) << 32
    return low.shuffle([lane + half for lane in range(lanes) for half in (0, lanes)], high).reshape(
        u64.of(lanes)
    )


def dwords_of(value: Value) -> list[Value]:
    """A 32-bit or 64-bit number's dwords, low first."""
    lanes = value.type.lanes
    if value.type.bits == 32:
        return [value.view(u32)]
    if not lanes:
        return [value.view(u64).to(u32), (value.view(u64) >> 32).to(u32)]
    halves = value.reshape(u32.of(2 * lanes))
    return [halves.shuffle(range(half, 2 * lanes, 2)) for half in (0, 1)]


class Context:
    is_inline = False  # Whether the instruction is one of many in a function of the JIT.

    def __init__(self, form: Form, wave: Value, op: Value) -> None:
        self.form = form
        self.lanes = form.wave
        self.mask_type = Type("u", form.wave)
        self.operands = {operand.role: operand for operand in form.operands}
        self.modifiers = dict(form.modifiers)
        self.indices: dict[str, Value | None] = {}  # Added to these roles' VGPR numbers.
        # Their fields are emitted values here, and not the integers that their annotations promise.
        self.wave: Any = Wave.at(wave)
        self.op: Any = Op.at(op)

    def for_partner(self, form: Form) -> "Context":
        """The other half of a VOPD pair."""
        return Context(form, self.wave.address, self.op.address)

    # What is fixed in the handler.

    def has(self, role: str) -> bool:
        return role in self.operands

    def is_vgpr(self, role: str) -> bool:
        return role in self.operands and self.operands[role].kind is Kind.VGPR

    def modifier(self, name: str) -> int:
        return self.modifiers.get(name, 0)

    def immediate(self, name: str) -> Value:
        """An offset or a 16-bit immediate as a signed dword; 0 if the instruction has none."""
        slot = dict(self.form.immediates).get(name)
        return constant(i32, 0) if slot is None else self._parameter(slot, i32)

    def _parameter(self, slot: int, type: Type = u32) -> Value:
        return ops.load(type, self.op.parameters.address, 4 * slot, "Op.parameters")

    # Scalar registers.

    def sgpr(self, number: int | Value, type: Type = u32) -> Value:
        return ops.load(type, self.wave.address, SGPR_OFFSET + 4 * number, "sgpr")

    def set_sgpr(self, number: int | Value, value: Value) -> None:
        ops.store(value, self.wave.address, SGPR_OFFSET + 4 * number, "sgpr")

    def sgpr_number(self, role: str) -> Value:
        return (self._parameter(self.operands[role].number).to(i64) - SGPR_OFFSET) >> 2

    def scalar(self, role: str, type: Type = u32, dword: int = 0) -> Value:
        """An SGPR, constant or special operand; 0 if the instruction has none in that role."""
        operand = self.operands.get(role)
        if operand is None:
            return constant(type, 0)
        if type.bits > 32 * operand.dwords:
            return self.scalar(role).to(type.unsigned).view(type)
        if operand.kind is Kind.SGPR:
            return ops.load(type, self.wave.address, self._parameter(operand.number) + 4 * dword, "sgpr")
        if operand.kind is Kind.CONSTANT:
            return self._parameter(operand.number + dword, type) if dword < 2 else constant(type, 0)
        return (self._special(operand) >> 32 * dword).to(type.unsigned).view(type)

    def _special(self, operand: Operand) -> Value:
        apertures = {Special.SHARED_BASE: SHARED_BASE, Special.PRIVATE_BASE: PRIVATE_BASE}
        for code, base in apertures.items():
            if operand.value in (code, code + 1):  # Each limit follows its base.
                return constant(u64, base + 0xFFFFFFFF * (operand.value - code))
        if operand.value == Special.SCC:
            return self.scc.to(u64)
        return ((self.exec if operand.value == Special.EXECZ else self.vcc) == 0).to(u64)

    def set_scalar(self, role: str, value: Value, dword: int = 0) -> None:
        if self.operands[role].kind is Kind.SGPR:  # The hardware drops a write to anything else.
            offset = self._parameter(self.operands[role].number) + 4 * dword
            ops.store(value, self.wave.address, offset, "sgpr")

    @property
    def exec(self) -> Value:
        return self.sgpr(Scalar.EXEC, self.mask_type)

    @property
    def vcc(self) -> Value:
        return self.sgpr(Scalar.VCC, self.mask_type)

    @property
    def m0(self) -> Value:
        return self.sgpr(Scalar.M0)

    @property
    def scc(self) -> Value:
        return self.sgpr(Scalar.SCC) != 0

    def set_scc(self, condition: Value) -> None:
        self.set_sgpr(Scalar.SCC, condition.to(u32))

    # Lanes.

    @property
    def lane_ids(self) -> Value:
        return vector(u32, range(self.lanes))

    def spread(self, mask: Value) -> Value:
        """A lane mask as one boolean for each lane."""
        return mask.to(self.mask_type).reshape(boolean.of(self.lanes))

    def ballot(self, conditions: Value) -> Value:
        return conditions.splat(self.lanes).reshape(self.mask_type)

    # Vector registers.

    def vgpr_offset(self, role: str) -> Value:
        """Where a VGPR operand lies in the wave."""
        operand, index = self.operands[role], self.indices.get(role)
        offset = self._parameter(operand.number).to(i64)
        if index is None and self.form.mode & mode.GPR_INDEXING and role in _INDEX_ENABLES:
            index = select(self.m0 >> self._index_enable(role) & 1 != 0, self.m0 & 0xFF, 0)
        if index is None:
            return offset
        offset += index.to(i64) * (4 * self.lanes)
        end: Value = VGPR_OFFSET + self.wave.dispatch.vgprs * (4 * self.lanes)
        # Past the allocation the hardware reads v0 and drops writes.
        return select(
            offset + 4 * self.lanes * operand.dwords <= end, offset, end if role == "dst" else VGPR_OFFSET
        )

    def _index_enable(self, role: str) -> int:
        """An accumulator is indexed as the destination that it is."""
        accumulates = re.match(r"v_(f?mac|pk_fmac|dot\dc)_", self.form.name)
        return _INDEX_ENABLES["dst" if role == "src2" and accumulates else role]

    def vgpr(self, offset: Value, dword: int = 0) -> Value:
        return ops.load(u32.of(self.lanes), self.wave.address, offset + 4 * self.lanes * dword, "vgpr")

    def dword(self, role: str, dword: int = 0) -> Value:
        """One dword of any operand in every lane."""
        if self.is_vgpr(role):
            return self.vgpr(self.vgpr_offset(role), dword)
        return self.scalar(role, u32, dword).splat(self.lanes)

    def dwords(self, role: str) -> list[Value]:
        return [self.dword(role, dword) for dword in range(self.operands[role].dwords)]

    def qword(self, role: str, dword: int = 0) -> Value:
        if self.is_vgpr(role):
            return join(self.dword(role, dword), self.dword(role, dword + 1))
        return self.scalar(role, u64, dword).splat(self.lanes)

    def write(self, dwords: Sequence[Value], mask: Value | None = None, offset: Value | None = None) -> None:
        """Write the destination VGPRs, or those at `offset`, in the lanes of EXEC or of `mask`."""
        lanes = self.exec if mask is None else mask
        start = self.vgpr_offset("dst") if offset is None else offset
        new = [dword.view(u32).splat(self.lanes) for dword in dwords]

        def blend() -> list[Value]:
            self.take(Path.SOME_LANES)
            active = self.spread(lanes)
            return [select(active, dword, self.vgpr(start, index)) for index, dword in enumerate(new)]

        # With all lanes on, the write need not wait for the register's old value.
        merged = blend() if self.is_inline else flow.choose(lanes == -1, lambda: new, blend)
        for index, dword in enumerate(merged):
            place = start + 4 * self.lanes * index
            ops.store(self._in_both_halves(dword, lanes, place), self.wave.address, place, "vgpr")

    def _in_both_halves(self, dword: Value, written: Value, offset: Value) -> Value:
        """A shared VGPR has 32 lanes, which we keep twice. The high half runs last, so its writes stay."""
        if not (first := self.modifier("first_shared_vgpr")):
            return dword
        low, high = (dword.shuffle([lane % 32 + half for lane in range(64)]) for half in (0, 32))
        by_high = self.spread(written).shuffle([lane | 32 for lane in range(64)])
        return select(offset >= VGPR_OFFSET + 4 * self.lanes * first, select(by_high, high, low), dword)

    # What differs between a handler and the JIT.

    def take(self, path: Path) -> None:
        with flow.when(flow.rarely(self.op.paths & path == 0)):
            self.op.paths |= path

    def has_room_for(self, path: Path) -> bool:
        """Whether the code for a fast path is wanted."""
        return True

    def slowly(self, general: Callable[[], Sequence[Value]], like: Sequence[Value] = ()) -> Sequence[Value]:
        """Emit the general way through memory, which gives values of the types of those in `like`."""
        hint = self.op.hint
        values = general()
        with flow.when(self.op.hint == hint):  # A fast path may only have lacked the right region.
            self.take(Path.BY_LANE)
        return values

    def record(self, **fields: Value | int) -> None:
        """Set fields of the wave's `Access`. An array takes a vector or its first element."""
        for name, value in fields.items():
            if name in ("addresses", "room") and isinstance(value, Value):
                ops.store(value, getattr(self.wave.access, name).address, alias="array")
            else:
                setattr(self.wave.access, name, value)

    def float_result(self, value: Value) -> None:
        """Told of each float that an operation gives."""

    # Control.

    @property
    def next_op(self) -> Value:
        address: Value = self.op.address + self.form.size // 4 * OP_BYTES
        return address

    @property
    def next_pc(self) -> Value:
        table = self.wave.table
        address: Value = table.start + (self.next_op - table.ops.address) // (OP_BYTES // 4)
        return address

    def branch(self) -> None:
        """Go to the instruction's own target, which translation has checked."""
        flow.leave(self.next_op + self.immediate("branch").to(i64) * (OP_BYTES // 4))

    def jump(self, address: Value) -> None:
        table = self.wave.table
        offset = address.view(i64) - table.start
        with flow.when(flow.rarely((offset.unsigned >= table.size) | (offset & 3 != 0))):
            self.fail(Fault.WILD_JUMP, address)
        flow.leave(table.ops.address + offset * (OP_BYTES // 4))

    def stop(self, status: Status, again: bool = False) -> None:
        """Return to the scheduler, to go on after this instruction or to execute it `again`."""
        self.wave.op = Op.at(self.op.address if again else self.next_op)
        self.wave.status = status
        flow.leave(constant(i64, 0))

    def fail(self, fault: Fault, detail: Value | int = 0) -> None:
        self.wave.fault, self.wave.detail = fault, detail
        self.wave.fault_lane = ops.trailing_zeros(self.exec) & (self.lanes - 1)
        self.stop(Status.FAULTED, again=True)

    def require(self, succeeded: Any) -> None:
        """Stop if a compiled helper has recorded a fault."""
        with flow.when(flow.rarely(~succeeded)):
            self.stop(Status.FAULTED, again=True)
