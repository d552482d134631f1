"""The NPU's state, and what each instruction does to it.

Every instruction checks everything before it changes anything, so a fault leaves the state as it was.
"""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.npu.chip import NpuChip
from wavetank.npu.errors import Fault
from wavetank.npu.isa.encoding import (
    ADDRESS_BITS,
    POINTER_BITS,
    SELECT_CLEAR,
    SELECT_SHAPE,
    Flags,
    NpuInstruction,
)
from wavetank.npu.isa.words import (
    BLOCK,
    WORD_ELEMENTS,
    Bits,
    first_non_finite,
    from_bf16,
    pack_rows,
    row_words,
    unpack_rows,
)
from wavetank.npu.sim import arithmetic
from wavetank.npu.sim.effects import HOST, L2, MEMORY_TITLES, CopyEffect, Effect, MatmulEffect, StridedRegion
from wavetank.npu.sim.packets import ENGINES, Packet, PacketLayout

HOST_WORDS = 1 << ADDRESS_BITS
TABLE_ENTRIES = 1 << POINTER_BITS
_SIDES = (HOST, L2)  # By direction bit.
# Plain integers are much quicker to test than enum members.
_ALIGN, _ACCM, _SCALE, _UPDATE = map(int, (Flags.ALIGN, Flags.ACCM, Flags.SCALE, Flags.UPDATE))


class FunctionalModel:
    def __init__(self, chip: NpuChip) -> None:
        self.chip = chip
        self.host = np.zeros((HOST_WORDS, WORD_ELEMENTS), np.uint16)
        self.l2 = np.zeros((chip.l2_words, WORD_ELEMENTS), np.uint16)
        self.shape_ram = np.zeros((TABLE_ENTRIES, 3), np.uint32)
        self.weight_ram = np.zeros((TABLE_ENTRIES, 3), np.uint32)
        self.memories = {HOST: self.host, L2: self.l2}
        self.stores: dict[str, NDArray[Any]] = {
            **self.memories,
            "shape_ram": self.shape_ram,
            "weight_ram": self.weight_ram,
        }
        self.queues: dict[str, deque[Packet]] = {engine: deque() for engine in ENGINES}

    def reset(self) -> None:
        for store in self.stores.values():
            store.fill(0)
        for queue in self.queues.values():
            queue.clear()

    def execute(self, instruction: NpuInstruction) -> Effect:
        mnemonic, fields = instruction
        if mnemonic == "MEMSET":
            self._memset(fields)
            return None
        return self._memcpy(fields) if mnemonic == "MEMCPY" else self._product(mnemonic.lower(), fields)

    def check_region(self, role: str, region: StridedRegion) -> StridedRegion:
        size = len(self.memories[region.memory])
        if region.stop > size:
            raise Fault(
                f"the {role} reaches from word 0x{region.start:05X} to 0x{region.stop - 1:05X}, "
                f"but {MEMORY_TITLES[region.memory]} ends at 0x{size - 1:05X}",
                kind="address",
            )
        return region

    def check_copy(self, source: StridedRegion, target: StridedRegion) -> None:
        self.check_region("source", source)
        self.check_region("destination", target)
        # Counting first keeps a huge shape with tiny pitches from being listed row by row.
        crowded = target.words > target.stop - target.start
        if crowded or (
            target.words > target.width and np.diff(np.sort(target.row_starts())).min() < target.width
        ):
            raise Fault(
                f"the destination rows overlap: they have {target.width} words each, "
                f"at row pitch {target.row_pitch} and plane pitch {target.plane_pitch}",
                kind="address",
            )

    def _memset(self, fields: dict[str, int]) -> None:
        if fields["select"] == SELECT_CLEAR:
            self.shape_ram.fill(0)
            self.weight_ram.fill(0)
        else:
            table = self.shape_ram if fields["select"] == SELECT_SHAPE else self.weight_ram
            table[fields["entry"]] = fields["a"], fields["b"], fields["c"]

    def _memcpy(self, fields: dict[str, int]) -> CopyEffect:
        x, y, z = self._shape(fields["shape_ptr"])
        source = StridedRegion(_SIDES[fields["from"]], fields["src"], row_words(x) * y * z)
        target = StridedRegion(_SIDES[fields["to"]], fields["dest"], source.width)
        also_read: tuple[StridedRegion, ...] = ()
        if fields["aux"]:
            also_read = (self.check_region("pitch word", StridedRegion(L2, fields["aux"], 1)),)
            pitches = self.l2[fields["aux"]].view(np.uint32).tolist()
            source = StridedRegion(source.memory, source.start, row_words(x), y, z, *pitches[:2])
            target = StridedRegion(target.memory, target.start, row_words(x), y, z, *pitches[2:])
        self.check_copy(source, target)
        # NumPy reads an overlapping source completely before it writes, as the NPU does.
        self.memories[target.memory][target.addresses()] = self.memories[source.memory][source.addresses()]
        return CopyEffect(bool(fields["async"]), (source, *also_read), target)

    def _product(self, engine: str, fields: dict[str, int]) -> MatmulEffect:
        flags, src, dest = fields["flags"], fields["src"], fields["dest"]
        lanes = self._lanes(fields["lanes"])
        m, n, k, g = self.sizes(engine, fields["shape_ptr"], fields["size_ptr"])
        source = self.check_region("input", StridedRegion(L2, src, m * row_words(k)))
        target = self.check_region("output", StridedRegion(L2, dest, m * row_words(n)))
        packet = self._next_packet(engine, k, n, g, bool(flags & _SCALE))
        rows = unpack_rows(self.l2, src, m, k)
        old = unpack_rows(self.l2, dest, m, n) if flags & _ACCM else None
        if flags & _ALIGN:
            _check_finite("input", rows, src)
        if not packet.finite:
            _check_finite("scale", packet.scales(), None)
        if old is not None:
            _check_finite("accumulated value", old, dest)

        self.l2[target.addresses()] = pack_rows(
            arithmetic.product(rows, bool(flags & _ALIGN), packet, g, old)
        )
        self.queues[engine].popleft()
        if flags & _UPDATE:
            self.shape_ram[fields["shape_ptr"], 0] = n
        return MatmulEffect(engine, m, n, k, lanes, old is not None, packet, (source,), target)

    def _lanes(self, mask: int) -> int:
        if lanes := self.chip.enabled_lanes(mask):
            return lanes
        raise Fault(f"it enables none of this chip's {self.chip.lanes} lanes", kind="encoding")

    def _shape(self, entry: int) -> list[int]:
        shape: list[int] = self.shape_ram[entry].tolist()
        if 0 in shape:
            raise Fault(f"shape entry {entry} is (X, Y, Z) = {tuple(shape)}; none may be zero", kind="shape")
        return shape

    def sizes(self, engine: str, shape_ptr: int, size_ptr: int) -> tuple[int, int, int, int]:
        """M, N, K and G of a GEMV or GEMM."""
        x, y, z = self._shape(shape_ptr)
        k, n, g = self.weight_ram[size_ptr].tolist()
        if not k or not n:
            problem = f"weight entry {size_ptr} is (K, N, G) = {(k, n, g)}; K and N may not be zero"
        elif x != k:
            problem = f"shape entry {shape_ptr} has X = {x}, but weight entry {size_ptr} has K = {k}"
        elif engine == "gemv" and y * z != 1:
            problem = f"GEMV takes one row, but shape entry {shape_ptr} has Y x Z = {y} x {z}; use GEMM"
        elif g % BLOCK:
            problem = f"weight entry {size_ptr} has G = {g}, which is not a multiple of {BLOCK}"
        else:
            return y * z, n, k, g
        raise Fault(problem, kind="shape")

    def _next_packet(self, engine: str, k: int, n: int, g: int, scaled: bool) -> Packet:
        if not self.queues[engine]:
            raise Fault(f"the {engine} weight queue is empty", kind="weights")
        packet, layout = self.queues[engine][0], PacketLayout.of(k, n, g, scaled)
        if packet.layout.size != layout.size:
            raise Fault(
                f"the oldest {engine} packet has {packet.layout}, but (K, N, G) = {(k, n, g)} with the "
                f"scale flag {'set' if scaled else 'clear'} takes {layout}",
                kind="weights",
            )
        return packet.laid_out(layout)


def _check_finite(role: str, rows: Bits, address: int | None) -> None:
    if place := first_non_finite(rows):
        row, column = place
        message = f"{role} [{row}, {column}] is {from_bf16(rows[row, column])}"
        if address is not None:
            message += (
                f" (L2 word 0x{address + row * row_words(rows.shape[1]) + column // WORD_ELEMENTS:05X})"
            )
        raise Fault(message, kind="value")
