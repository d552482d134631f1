"""MFMA, SMFMAC and WMMA: D = A x B + C, a whole row of D at a time.

Each operand is first unpacked into items: one number of the accumulator's type for each lane. In every
layout a row of B or D is then contiguous, so the product is a run of broadcasts and vector FMAs.
"""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from wavetank.isa.instruction import Kind
from wavetank.native import flow, ops
from wavetank.native.types import Type, f16, f32, f64, i32, i64, u16
from wavetank.native.values import Value
from wavetank.semantics import floats, targets
from wavetank.semantics.context import Context, dwords_of
from wavetank.semantics.registry import define, expand
from wavetank.semantics.vector import fp8, results, sources
from wavetank.semantics.vector.dot import unpack

Index = Value | int
_ACCUMULATORS = {"f32": f32, "f64": f64, "i32": i32, "f16": f32, "bf16": f32}
_XF32_MASK = ~0x1FFF  # It keeps 10 bits of mantissa.
_B_PATTERNS: list[Callable[[int], int]] = [  # By BLGP.
    lambda lane: lane,
    lambda lane: lane % 32,
    lambda lane: lane % 32 + 32,
    lambda lane: (lane + 16) % 64,
    lambda lane: lane % 16,
    lambda lane: lane % 16 + 16,
    lambda lane: lane % 16 + 32,
    lambda lane: lane % 16 + 48,
]


class Shape(NamedTuple):
    result: str
    size: int  # M and N.
    depth: int  # K.
    formats: tuple[str, str]  # Of A and B.

    @staticmethod
    def of(mnemonic: str) -> "Shape":
        found = re.fullmatch(r"v_\w+?_(\w+?)_(\d+)x\d+x(\d+)_?(?:\d+b_)?(\w+?)(?:_1k)?", mnemonic)
        assert found, mnemonic
        formats = found[4].split("_")
        return Shape(found[1], int(found[2]), int(found[3]), (formats[0], formats[-1]))

    @property
    def accumulator(self) -> Type:
        return _ACCUMULATORS[self.result]


class _Items:
    """Unpacked items in the handler's working space."""

    def __init__(self, address: Value, items: Sequence[Value]) -> None:
        self.address, self.type, self.count = address, items[0].type, len(items)
        self.item_bytes = self.type.lanes * self.type.bits // 8
        for index, item in enumerate(items):
            ops.store(item, address, index * self.item_bytes)
        self.end = address + self.count * self.item_bytes

    def _offset(self, item: Index, lane: Index) -> Value:
        return ops.word(item) * self.item_bytes + ops.word(lane) * (self.type.bits // 8)

    def read(self, item: Index, lane: Index, lanes: int = 0) -> Value:
        return ops.load(self.type.of(lanes), self.address, self._offset(item, lane))

    def write(self, item: Index, lane: Index, row: Value) -> None:
        ops.store(row, self.address, self._offset(item, lane))

    def all(self) -> list[Value]:
        return [self.read(item, 0, self.type.lanes) for item in range(self.count)]


def _half_to_float(half: Value, format: str, flush: bool = False) -> Value:
    value = half.view(f16) if format == "f16" else floats.from_bfloat(half)
    return (floats.flush(value) if flush else value).to(f32)


def _flushes(c: Context, format: str) -> bool:
    """CDNA2 flushes denormals in and out of its 16-bit products, whatever MODE says."""
    return format in ("f16", "bf16") and targets.has(c, "mfma_flushes_denormals")


def _unpack(c: Context, role: str, format: str) -> list[Value]:
    operand = c.operands[role]
    if format == "f64":
        return [c.qword(role).view(f64)]
    items: list[Value] = []
    for dword in c.dwords(role):
        if format in ("f16", "bf16"):
            signed = dword ^ (operand.neg << 15 | operand.neg_hi << 31)
            items += [_half_to_float(half, format, _flushes(c, format)) for half in floats.halves(signed)]
        elif format in fp8.FORMATS:
            items += [fp8.FORMATS[format].decode(byte) for byte in unpack(dword, 8, False)]
        elif format[0] == "i":  # The neg bit makes an "iu" operand signed.
            items += unpack(dword, int(format[-1]), format == "i8" or operand.neg)
        else:
            items.append(
                (dword & _XF32_MASK).view(f32) if format == "xf32" else sources.flushed(c, dword.view(f32))
            )
    return items


def _addend(c: Context, role: str, type: Type) -> list[Value]:
    """C's registers. A constant stands in all of them."""
    step = type.bits // 32
    positions = range(0, c.operands["dst"].dwords, step)
    if c.operands[role].kind is not Kind.VGPR:
        return [c.scalar(role, type).splat(c.lanes)] * len(positions)
    return [(c.qword(role, dword) if step == 2 else c.dword(role, dword)).view(type) for dword in positions]


def _accumulate(total: Value, a: Value, b: Value) -> Value:
    return ops.fma(b, a, total) if total.type.is_float else total + b * a


def _write(c: Context, items: Sequence[Value]) -> None:
    """The matrix cores ignore EXEC."""
    c.write([dword for item in items for dword in dwords_of(item)], c.exec.like(-1))


def _place_in_d(shape: Shape, block: Index, row: Index) -> tuple[Index, Index]:
    """The item and first lane of a row of an MFMA result, by the layout rule in the CDNA3 manual."""
    n, height = shape.size, 1 if shape.result == "f64" else 4
    if (n, height) == (4, 1):
        return 0, 4 * block + 16 * row
    blocks_per_item = max(64 * height // (n * n), 1)
    rows_per_item = 64 // blocks_per_item // n
    groups = n // (height * rows_per_item)
    item = row % height + height * (row // (height * rows_per_item) + groups * (block // blocks_per_item))
    return item, n * (row // height % rows_per_item + rows_per_item * (block % blocks_per_item))


def _dense_inputs(c: Context, shape: Shape) -> list[list[Value]]:
    a, b = _unpack(c, "src0", shape.formats[0]), _unpack(c, "src1", shape.formats[1])
    addend, blgp = _addend(c, "src2", shape.accumulator), c.modifier("blgp")
    if shape.result == "f64":  # It has no broadcasts. On CDNA3, BLGP's bits negate A, B and C.
        negated = blgp if targets.has(c, "mfma_f64_neg") else 0
        return [[-x if negated >> bit & 1 else x for x in items] for bit, items in enumerate((a, b, addend))]
    if _flushes(c, shape.formats[0]):
        addend = [floats.flush(item) for item in addend]
    span = 64 >> min(c.modifier("cbsz"), 6)
    a = [x.shuffle([(lane % span + span * c.modifier("abid")) % 64 for lane in range(64)]) for x in a]
    return [a, [x.shuffle([_B_PATTERNS[blgp](lane) for lane in range(64)]) for x in b], addend]


def _stage(c: Context, operands: Sequence[Sequence[Value]]) -> list[_Items]:
    staged: list[_Items] = []
    for items in operands:
        staged.append(_Items(staged[-1].end if staged else c.wave.access.data.address, items))
    return staged


def _dense(mnemonic: str, c: Context) -> None:
    shape = Shape.of(mnemonic)
    a, b, d = _stage(c, _dense_inputs(c, shape))
    n, blocks = shape.size, 64 * d.count // shape.size**2
    with flow.count(blocks * n) as position:
        block, row = position // n, position % n
        total = d.read(*_place_in_d(shape, block, row), n)
        for k in range(shape.depth):
            item, lane = k % a.count, n * (block + blocks * (k // a.count))
            total = _accumulate(total, a.read(item, lane + row), b.read(item, lane, n))
        total = floats.flush(total) if _flushes(c, shape.formats[0]) else total
        d.write(*_place_in_d(shape, block, row), total)
    _write(c, d.all())


def _sparse(mnemonic: str, c: Context) -> None:
    """A holds two of every four values along K, and src2 has two bits for the place of each."""
    shape = Shape.of(mnemonic)
    kept = _unpack(c, "src0", shape.formats[0])
    index_bits = 2 * len(kept)
    chosen_set = 0 if c.modifier("cbsz") & 3 else c.modifier("abid") % (32 // index_bits)
    places = [c.dword("src2") >> index_bits * chosen_set]
    dense, addend = _unpack(c, "src1", shape.formats[1]), _addend(c, "dst", shape.accumulator)
    a, b, d, indices = _stage(c, [kept, dense, addend, places])
    n = shape.size
    with flow.count(n) as row:
        total = d.read(*_place_in_d(shape, 0, row), n)
        for lane in range(0, 64, n):
            for item in range(a.count):
                place = 4 * (item // 2) + (indices.read(0, lane + row) >> 2 * item & 3)
                total = _accumulate(total, a.read(item, lane + row), b.read(place, lane, n))
        d.write(*_place_in_d(shape, 0, row), total)
    _write(c, d.all())


def _wave_addend(c: Context, shape: Shape) -> list[Value]:
    operand, addend = c.operands["src2"], _addend(c, "src2", shape.accumulator)
    if shape.result == "i32":
        return [item.like(0) for item in addend]  # C comes last, so that clamp can saturate the sum.
    if shape.result != "f32":
        shift = 16 * (operand.op_sel and operand.kind is Kind.VGPR)
        addend = [_half_to_float((item.unsigned >> shift).to(u16), shape.result) for item in addend]
    return [sources.signed_as(item.unsigned, f32, operand.neg_hi, operand.neg) for item in addend]


def _wave_results(c: Context, shape: Shape, totals: list[Value]) -> list[Value]:
    if shape.result == "i32":
        pairs = zip(totals, _addend(c, "src2", i32), strict=True)
        return [results.finish(c, total.to(i64) + addend.to(i64), i32, False) for total, addend in pairs]
    if shape.result == "f32":
        return totals
    halves = [total.to(f16) if shape.result == "f16" else floats.to_bfloat(total) for total in totals]
    shift = 16 * c.operands["src2"].op_sel
    return [results.insert(old, half, shift, 16) for old, half in zip(c.dwords("dst"), halves, strict=True)]


def _wave_product(mnemonic: str, c: Context) -> None:
    """Each 16 lanes hold a copy of A and B, and compute their own rows of D from it."""
    shape = Shape.of(mnemonic)
    inputs = [_unpack(c, role, format) for role, format in zip(("src0", "src1"), shape.formats, strict=True)]
    a, b, d = _stage(c, [*inputs, _wave_addend(c, shape)])
    with flow.count(16) as row:
        total, copy = d.read(0, 16 * row, 16), 16 * row % c.lanes
        for k in range(16):
            total = _accumulate(total, a.read(k, copy + row), b.read(k, copy, 16))
        d.write(0, 16 * row, total)
    _write(c, _wave_results(c, shape, d.all()))


_FAMILIES: dict[Callable[[str, Context], None], str] = {
    # CDNA2's spelling, then CDNA3's.
    _dense: """
        v_mfma_f32_{32x32x1,16x16x1,4x4x1,32x32x2,16x16x4}f32 v_mfma_f64_{16x16x4,4x4x4}f64
        v_mfma_f32_{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}{f16,bf16_1k}
        v_mfma_f32_{32x32x2,16x16x2,4x4x2,32x32x4,16x16x8}bf16
        v_mfma_i32_{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}i8
        v_mfma_f32_{32x32x1_2b,16x16x1_4b,4x4x1_16b,32x32x2,16x16x4}_f32 v_mfma_f64_{16x16x4,4x4x4_4b}_f64
        v_mfma_f32_{32x32x4_2b,16x16x4_4b,4x4x4_16b,32x32x8,16x16x16}_{f16,bf16}
        v_mfma_i32_{32x32x4_2b,16x16x4_4b,4x4x4_16b,32x32x16,16x16x32}_i8
        v_mfma_f32_{16x16x8,32x32x4}_xf32 v_mfma_f32_{16x16x32,32x32x16}_{bf8,fp8}_{bf8,fp8}
    """,
    _sparse: """
        v_smfmac_f32_{16x16x32,32x32x16}_{f16,bf16} v_smfmac_i32_{16x16x64,32x32x32}_i8
        v_smfmac_f32_{16x16x64,32x32x32}_{bf8,fp8}_{bf8,fp8}
    """,
    _wave_product: """
        v_wmma_{f32,f16}_16x16x16_f16 v_wmma_{f32,bf16}_16x16x16_bf16 v_wmma_i32_16x16x16_iu{8,4}
    """,
}
for emit, names in _FAMILIES.items():
    for name in expand(names):
        define(name, functools.partial(emit, name), uses_mode=name.endswith("f32"), uses_target=True)
