"""Moves A, B, C and D between a wave's registers and plain arrays, through all their modifiers."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from wavetank.isa.decoder.matrix import CHOSEN_FORMATS
from wavetank.isa.instruction import Kind
from wavetank.native import flow, ops
from wavetank.native.types import Type, boolean, f16, f32, f64, i32, u32
from wavetank.native.values import Value, constant
from wavetank.semantics import bits, floats, targets
from wavetank.semantics.context import Context, dwords_of
from wavetank.semantics.vector import minifloats, results, sources, staging, sums
from wavetank.semantics.vector.matrix.layouts import Layout
from wavetank.semantics.vector.staging import Array, Index
from wavetank.semantics.vector.sums import Factor, Summation

_SCALE_BLOCK = 32  # The values along K that share a scale.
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


class Factors:
    """A or B, with `width` factors for each k. Their exponents are kept only if they will be looked at."""

    def __init__(self, type: Type, depth: int, width: int, has_exponents: bool) -> None:
        self.width = width
        self._values = Array(type, depth * width)
        self._exponents = Array(i32, depth * width) if has_exponents else None

    def read(self, k: Index, first: Index, lanes: int = 0) -> Factor:
        index = k * self.width + first
        value = self._values.read(index, lanes)
        exponent = self._exponents.read(index, lanes) if self._exponents else constant(i32, 0)
        return Factor(value, exponent)

    def write(self, k: Index, factor: Factor) -> None:
        self._values.write(k * self.width, factor.value)
        if self._exponents:
            self._exponents.write(k * self.width, factor.exponent)


class Source(NamedTuple):
    """A, whose index is 0, or B."""

    c: Context
    layout: Layout
    rule: Summation
    side: int

    @property
    def role(self) -> str:
        return f"src{self.side}"

    @property
    def format(self) -> str:
        named = self.layout.shape.formats[self.side]
        return CHOSEN_FORMATS[self.c.modifier(("cbsz", "blgp")[self.side])] if named == "f8f6f4" else named

    @property
    def bits(self) -> int:
        return int(self.format.lstrip("bfipux"))

    @property
    def depth(self) -> int:
        return self.layout.shape.depth if self.side else self.layout.shape.products

    def stage(self, type: Type) -> tuple[Factors, Value]:
        """Its factors as `type`, and whether all of them are ordinary."""
        spread, width = self.layout.spread(self.depth, self.bits), self.layout.width
        staged = Factors(type, self.depth, width, self.rule.aligns)
        scales = self._scales()
        are_ordinary = flow.Variable(boolean.of(width), 1)
        with flow.count(spread.items) as item:
            value = self._value(item)
            for group in range(len(spread.turns)):
                k, own = spread.k(item, group), value.shuffle(range(group * width, (group + 1) * width))
                scale = scales.read(k // _SCALE_BLOCK * width, width) if scales else None
                factor = self._factor(own, type, scale)
                if len(self.rule.types) > 1:
                    may_be_tiny = bool(scales) or sums.reaches_tiny(self._least_exponent)
                    are_ordinary.set(are_ordinary.get() & sums.is_ordinary_factor(factor, may_be_tiny))
                staged.write(k, factor)
        return staged, ops.reduce("and", are_ordinary.get())

    @property
    def _least_exponent(self) -> int:
        return -126 if self.format == "xf32" else minifloats.named(self.c, self.format).least_exponent

    def _factor(self, value: Value, type: Type, scale: Value | None) -> Factor:
        if self.rule.model in ("integer", "fused"):
            return Factor(value, constant(i32, 0))
        factor = self.rule.factor(value, self._least_exponent)
        if scale is None:
            return factor._replace(value=factor.value.to(type))
        return sums.scaled(factor, scale, type)

    def _scales(self) -> Array | None:
        """Each block of K has a group of lanes. A scale that is no VGPR is the exponent of a float."""
        role = f"scale{self.side}"
        if not self.c.has(role):
            return None
        operand, scales = self.c.operands[role], Array(f32, self.c.lanes)
        first_bit = 8 * (operand.op_sel + 2 * operand.op_sel_hi) if operand.kind is Kind.VGPR else 23
        scales.write(0, minifloats.scale_factor(self.c.dword(role) >> first_bit & 0xFF))
        return scales

    def _value(self, item: Value) -> Value:
        c, format = self.c, self.format
        if format == "f64":
            return _negated_f64(c, self.side, c.qword(self.role).view(f64))
        code = self._code(item)
        if format[0] == "i":  # The neg bit makes an "iu" operand signed.
            is_signed = format == "i8" or c.operands[self.role].neg
            return bits.low_bits(code.view(i32 if is_signed else u32), self.bits).signed
        if self.bits == 32:
            return (code & _XF32_MASK).view(f32) if format == "xf32" else sources.flushed(c, code.view(f32))
        return minifloats.named(c, format).decode(code)

    def _code(self, item: Value) -> Value:
        """The item in the low bits."""
        code = staging.item(self.c, self.role, item, self.bits)
        code ^= constant(u32, self._negation) >> item * self.bits
        return code.shuffle(list(map(self._lane, range(self.c.lanes))))

    @property
    def _negation(self) -> int:
        """Of each half. A sparse product negates B by the half that A's factor is in, so A may take it."""
        if self.bits != 16 or (self.side and self.layout.shape.is_sparse):
            return 0
        flips = 0
        for role in ("src0", "src1") if self.layout.shape.is_sparse else (self.role,):
            flips ^= self.c.operands[role].neg << 15 | self.c.operands[role].neg_hi << 31
        return flips

    def _lane(self, lane: int) -> int:
        """The lane that a lane reads, after any broadcast."""
        shape = self.layout.shape
        if shape.family != "mfma" or shape.variant == "f8f6f4":
            return lane if self.side else self.layout.lane_of_a(lane)
        if self.side:
            return _B_PATTERNS[self.c.modifier("blgp")](lane)
        span = 64 >> min(self.c.modifier("cbsz"), 6)
        return (lane % span + span * self.c.modifier("abid")) % 64

    def stage_indices(self) -> Array:
        """For each factor of a sparse A, the k of B that it multiplies. Two bits choose among four."""
        c, spread, width = self.c, self.layout.spread(self.depth, self.bits), self.layout.width
        chosen = c.modifier("index_key") or (0 if c.modifier("cbsz") & 3 else c.modifier("abid"))
        packed = c.dword("src2") >> 2 * spread.items * chosen % 32
        indices = Array(u32, self.depth * width)
        with flow.count(spread.items) as item:
            for group in range(len(spread.turns)):
                k, own = spread.k(item, group), packed.shuffle(range(group * width, (group + 1) * width))
                indices.write(k * width, (own >> 2 * item & 3) + (k // 2 * 4).to(u32))
        return indices


def _negated_f64(c: Context, bit: int, value: Value) -> Value:
    """An f64 product has no broadcasts. From CDNA 3 on, BLGP's bits negate A, B and C."""
    return -value if c.modifier("blgp") >> bit & 1 and targets.has(c, "mfma_f64_neg") else value


class Accumulator:
    """C, which becomes D. Its rows lie one after the other, block by block."""

    def __init__(self, c: Context, layout: Layout, rule: Summation) -> None:
        self._c, self._layout, self._result = c, layout, layout.shape.result
        self._items = [rule.addend(item) for item in self._read()]
        n = layout.shape.size
        self.values = Array(self._items[0].type.of(0), layout.blocks * layout.rows * n)
        for index, (item, lane) in self._rows():
            self.values.write(index, self._items[item].shuffle(range(lane, lane + n)))

    def is_ordinary(self) -> Value:
        return ops.reduce("and", sums.are_ordinary_addends(self._items))

    def _rows(self) -> Iterator[tuple[int, tuple[int, int]]]:
        layout = self._layout
        for position in range(layout.blocks * layout.rows):
            yield position * layout.shape.size, layout.place(*divmod(position, layout.rows))

    def _read(self) -> list[Value]:
        c, shape = self._c, self._layout.shape
        role, count = "dst" if shape.is_sparse else "src2", c.operands["dst"].dwords
        if self._result == "f64":
            items = [c.qword(role, first if c.is_vgpr(role) else 0) for first in range(0, count, 2)]
            return [_negated_f64(c, 2, item.view(f64)) for item in items]
        dwords = [c.dword(role, index if c.is_vgpr(role) else 0) for index in range(count)]
        if self._result == "i32":
            return [dword.signed for dword in dwords]
        if self._result != "f32":
            shifts = (0, 16) if self._layout.packs_halves else (self._half * c.is_vgpr(role),)
            format = minifloats.named(c, self._result)
            dwords = [format.decode(dword >> shift).unsigned for dword in dwords for shift in shifts]
        if shape.formats[0] not in ("f16", "bf16"):  # Cards ignore the modifiers of an 8-bit product's C.
            return [dword.view(f32) for dword in dwords]
        operand = c.operands["src2"]
        return [sources.signed_as(dword, f32, operand.neg_hi, operand.neg) for dword in dwords]

    @property
    def _half(self) -> int:
        return 16 * self._c.operands["src2"].op_sel

    def write(self) -> None:
        """The matrix cores ignore EXEC."""
        c, n = self._c, self._layout.shape.size
        rows = {place: self.values.read(index, n) for index, place in self._rows()}
        items = [
            ops.concatenate([rows[item, lane] for lane in range(0, c.lanes, n)])
            for item in range(len(self._items))
        ]
        c.write(self._dwords(items), c.exec.like(-1))

    def _dwords(self, items: list[Value]) -> list[Value]:
        if self._result not in ("f16", "bf16"):
            return [dword for item in items for dword in dwords_of(item)]
        halves = [
            item.to(f16) if self._result == "f16" else floats.halves(item.unsigned)[1] for item in items
        ]
        if self._layout.packs_halves:
            return list(map(floats.pair, halves[::2], halves[1::2]))
        pairs = zip(self._c.dwords("dst"), halves, strict=True)
        return [results.insert(old, half, self._half, 16) for old, half in pairs]
