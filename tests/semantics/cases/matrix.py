"""MFMA, SMFMAC, WMMA and SWMMAC, and the moves to and from AGPRs."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from tests.semantics.bench.wave import registers
from tests.semantics.cases import covers
from tests.semantics.reference import matrix, sums
from tests.semantics.reference.floats import FORMATS, AnyNan, Mode
from tests.semantics.reference.matrix import Places, Product, bits_of

A, B, C, D = 0, 8, 16, 48  # First registers.
SCALES, INDEX = 40, 48  # The instructions that have these leave them free.
# The products after which `clamp` saturates, as AMD's rocjitsu found on cards. RDNA 4 does after half of K.
_RDNA3_CLAMPS = {"iu8": 2, "iu4": 4}


@dataclass(frozen=True)
class Options:
    files: str = "vvv"  # Of A, of B, and of C and D.
    in_place: bool = False
    constant: float | None = None  # For C.
    cbsz: int = 0
    abid: int = 0
    blgp: int = 0
    index_key: int = 0
    neg: int = 0  # RDNA's neg_lo or an f64 product's neg: a bit for each source.
    neg_hi: int = 0
    high: bool = False
    clamp: bool = False
    scale_bytes: tuple = (0, 0)
    fp16_overflow: bool = False

    def text(self, is_rdna):
        if self.neg and not is_rdna:
            return f"neg:[{self.neg & 1},{self.neg >> 1 & 1},{self.neg >> 2}]"
        flags = ["op_sel:[0,0,1]"] * self.high
        if any(self.scale_bytes):
            a, b = self.scale_bytes
            flags += [f"op_sel:[{a & 1},{b & 1},0] op_sel_hi:[{a >> 1},{b >> 1},0]"]
        numbers = ("cbsz", "abid", "blgp", "index_key")
        flags += [f"{name}:{getattr(self, name)}" for name in numbers if getattr(self, name)]
        for name, bits in (("neg_lo", self.neg), ("neg_hi", self.neg_hi)):
            flags += [f"{name}:[{bits & 1},{bits >> 1 & 1},{bits >> 2}]"] * bool(bits)
        return " ".join(flags + ["clamp"] * self.clamp)


def small_numbers(generator, type, shape, role):
    """Their sums are exact in any order, and in every result type."""
    if type == "i32":
        ends = generator.choice([-(2**31) + 9, -5, 70000, 2**31 - 9], shape)
        return matrix.encode(ends + generator.integers(-9, 9, shape), type)
    if type[0] == "i":
        return generator.integers(0, 1 << bits_of(type), shape, np.uint64)
    if type == "e8m0":
        return generator.integers(125, 130, shape, np.uint64)
    return matrix.encode(generator.integers(-3, 4, shape) * (1.0 if role != "c" else 7.0), type)


def any_numbers(spread, center=0, edges=0.0):
    """Full mantissas, with exponents up to `spread` from `center`, and that share of edge values."""

    def draw(generator, type, shape, role):
        if type[0] == "i":
            return small_numbers(generator, type, shape, role)
        if type == "e8m0":
            codes = np.clip(127 + center + generator.integers(-spread, spread + 1, shape), 0, 254)
            return np.where(generator.random(shape) < edges, 255, codes).astype(np.uint64)
        limits = matrix.limits(type)
        exponents = center * (2 if role == "c" else 1) + generator.integers(-spread, spread + 1, shape)
        exponents = np.clip(exponents, limits.minexp - limits.nmant - 1, limits.maxexp - 1)
        sizes = np.minimum(np.ldexp(generator.uniform(1, 2, shape), exponents), float(limits.max))
        # Short mantissas make ties and cancellations likely.
        sizes = np.where(generator.random(shape) < 0.3, np.ldexp(1.0, exponents), sizes)
        ends = [0, 0, 0, limits.smallest_subnormal, limits.smallest_normal, limits.max, np.inf, np.nan]
        chosen = generator.choice(np.array(ends, float), shape)
        sizes = np.where(generator.random(shape) < edges * (4 if role == "c" else 1), chosen, sizes)
        return matrix.encode(sizes * generator.choice([-1, 1], shape), type)

    return draw


# Like sizes; unlike ones; those with zeros, infinities and NaNs; denormal results; overflow; everything.
HARD_NUMBERS = [
    *(any_numbers(2), any_numbers(12), any_numbers(6, edges=0.04)),
    *(any_numbers(6, -68), any_numbers(3, 62), any_numbers(140, edges=0.01)),
]


@covers(r"v_(?:mfma(?!_ld)|smfmac|wmma|swmmac)_\w+")
def product(bench, mnemonic):
    multiply(bench, mnemonic, Options())
    # MFMA ignores EXEC.
    multiply(bench, mnemonic, Options(in_place=True), exec=None if bench.generation > 9 else 0xF0)


def multiply(bench, mnemonic, options, *, exec=None, draw=small_numbers):
    """One instruction, against NumPy if its sums are exact, and otherwise against the reference's models."""
    use = Use(bench, mnemonic, options, exec, draw)
    p = use.product
    if p.result == "i32":
        return use.expect(matrix.encode(use.integers(), "i32"))
    if draw is not small_numbers or p.has_copies or p.a in ("f32", "f64"):  # For RDNA 3, nothing is exact.
        return use.expect(use.modelled())
    a, b = (use.values(side) * use.scales(side) for side in (0, 1))
    return use.expect(matrix.encode((a * b).sum(3) + matrix.decode(use.addend(), p.result) + 0.0, p.result))


class Use:
    """Draws the operands and executes the instruction. Factors are indexed [block, row, column, product]."""

    def __init__(self, bench, mnemonic, options, exec=None, draw=small_numbers):
        if bench.target == "gfx908":
            options = replace(options, files=options.files[:2] + "a")
        self.mnemonic, self.options, self.w = mnemonic, options, bench.wave(exec)
        self.product = p = Product.of(bench.target, mnemonic, options.cbsz, options.blgp)
        layout = p.layout(bench.lanes)
        self.layout = layout._replace(d=Places(layout.d.lane, layout.d.bit + 16 * options.high))
        self.dst = C if options.in_place or p.is_sparse else D
        self.banks = [getattr(self.w, f)[first:] for f, first in zip(options.files, (A, B, C), strict=True)]
        self.w.mode = Mode(fp16_overflow=options.fp16_overflow).bits
        self._fill(np.random.default_rng(bench.random.getrandbits(32)), draw)
        self.w.execute(f"{mnemonic} {', '.join(self._operands())} {options.text(bench.generation > 9)}")

    def _fill(self, generator, draw):
        p, w = self.product, self.w
        for bank, places, type, role in zip(
            self.banks, self.layout, (p.a, p.b, p.result), "abc", strict=False
        ):
            matrix.scatter(bank, places, bits_of(type), draw(generator, type, places.lane.shape, role))
        if p.has_copies:
            w.v[:C] = np.tile(w.v[:C, :16], w.lanes // 16)
        if p.is_sparse:
            pairs = [low | high << 2 for low, high in itertools.combinations(range(4), 2)]
            w.v[INDEX] = sum(generator.choice(pairs, w.lanes).astype("u4") << 4 * i for i in range(8))
        if "scale" in self.mnemonic:
            w.v[SCALES : SCALES + 2] = sum(draw(generator, "e8m0", (2, 64), "s") << 8 * i for i in range(4))

    def _operands(self):
        p, options = self.product, self.options
        pairs = zip(self.layout, (p.a, p.b, p.result), strict=False)
        sizes = [(places.bit.max() + bits_of(type) + 31) // 32 for places, type in pairs]
        a, b, c = (registers(*each) for each in zip((A, B, C), sizes, options.files, strict=True))
        third = f"v{INDEX}" if p.is_sparse else c if options.constant is None else str(options.constant)
        scales = [f"v{SCALES + side}" for side in (0, 1)]
        return [
            registers(self.dst, sizes[2], options.files[2]),
            a,
            b,
            third,
            *scales * ("scale" in self.mnemonic),
        ]

    def codes(self, side):
        p, options, (lane, bit) = self.product, self.options, self.layout[side]
        if p.family == "mfma" and "f8f6f4" not in self.mnemonic:
            broadcast = matrix.broadcast_b(lane, options.blgp)
            lane = broadcast if side else matrix.broadcast_a(lane, options.cbsz, options.abid)
        codes = matrix.gather(self.banks[side], Places(lane, bit), bits_of((p.a, p.b)[side]))
        if not side:
            return np.broadcast_to(codes[:, :, None], (p.blocks, p.size, p.size, codes.shape[2]))
        codes = np.broadcast_to(codes.transpose(0, 2, 1)[:, None], (p.blocks, p.size, p.size, p.depth))
        return np.take_along_axis(codes, self._kept()[:, :, None], 3) if p.is_sparse else codes

    def _kept(self):
        """The k of each value of a sparse A. One register holds as many sets of indices as fit."""
        (lane, bit), options = self.layout.index, self.options
        first = (options.index_key or (0 if options.cbsz else options.abid)) * (int(bit.max()) + 2) % 32
        chosen = matrix.gather(self.w.v[INDEX:], Places(lane, bit + first), 2).astype(int)
        return np.arange(chosen.shape[2]) // 2 * 4 + chosen

    def values(self, side):
        type, codes = (self.product.a, self.product.b)[side], self.codes(side)
        low, high = self.options.neg >> side & 1, self.options.neg_hi >> side & 1
        if type[0] == "i":
            return matrix.decode(codes, type, low)
        values = matrix.decode(codes >> 13 << 13 if type == "xf32" else codes, type)
        is_high = np.arange(codes.shape[3]) % 2 * (bits_of(type) == 16)
        return np.where(np.where(is_high, high, low), -values, values)

    def scales(self, side):
        """Each 32 of K have a group of lanes."""
        p = self.product
        if "scale" not in self.mnemonic:
            return np.ones(self.codes(side).shape)
        _, i, j, k = np.indices((1, p.size, p.size, p.depth))
        words = self.w.v[SCALES + side][(j if side else i) + k // 32 * p.size]
        codes = (words >> 8 * self.options.scale_bytes[side] & 255).astype(int)
        return np.where(codes < 255, 2.0 ** (codes - 127), np.nan)

    def addend(self):
        """C's bits."""
        type, options = self.product.result, self.options
        codes = matrix.gather(self.banks[2], self.layout.d, bits_of(type))
        if options.constant is not None:
            codes = matrix.encode(np.full(codes.shape, float(options.constant)), type)
        sign = 1 << bits_of(type) - 1 if bits_of(self.product.a) != 8 else 0  # Cards ignore these for fp8.
        return codes & ~np.uint64(sign * (options.neg_hi >> 2)) ^ np.uint64(sign * (options.neg >> 2))

    def integers(self):
        p, products = self.product, self.values(0) * self.values(1)
        total, count = matrix.decode(self.addend(), "i32"), products.shape[3]
        if not self.options.clamp and not (self.options.fp16_overflow and p.target in ("gfx942", "gfx950")):
            return total + products.sum(3)
        step = _RDNA3_CLAMPS[p.a] if p.has_copies else count // 2 if p.target == "gfx1201" else count
        for first in range(0, count, step):
            total = np.clip(total + products[..., first : first + step].sum(3), -(2**31), 2**31 - 1)
        return total

    def _factors(self, side):
        """A list for each element of D."""
        type, values = (self.product.a, self.product.b)[side], self.values(side)
        rows = (each.reshape(-1, values.shape[3]).tolist() for each in (values, self.scales(side)))
        return [
            list(map(sums.Factor.of, row, itertools.repeat(type), by)) for row, by in zip(*rows, strict=True)
        ]

    def modelled(self):
        p, addend = self.product, self.addend()
        settings = {"is_1k": "_1k" in self.mnemonic, "fp16_overflow": self.options.fp16_overflow}
        totals = [
            sums.add(p.target, p.a, a, b, FORMATS[p.result].number(c), **settings).bits
            for a, b, c in zip(self._factors(0), self._factors(1), addend.ravel().tolist(), strict=True)
        ]
        return np.array(totals, np.uint64).reshape(addend.shape)

    def expect(self, codes):
        """A fused multiply-add may give any NaN."""
        p, places, file = self.product, self.layout.d, self.options.files[2]
        matrix.scatter(getattr(self.w, file)[self.dst :], places, bits_of(p.result), codes)
        if p.a in ("f32", "f64"):
            is_nan, nan = np.isnan(matrix.decode(codes, p.result)), AnyNan(FORMATS[p.result])
            for bit in np.unique(places.bit[is_nan]).tolist():
                lanes = places.lane[is_nan & (places.bit == bit)].tolist()
                self.w.set_vector(self.dst + bit // 32, [nan] * 64, bits_of(p.result), 0, lanes, file)


@covers(r"v_accvgpr_(read|write|mov)_b32")
def accumulator_move(bench, mnemonic, kind):
    dst, source = {"read": "va", "write": "av", "mov": "aa"}[kind]
    for w in bench.waves():
        w.execute(f"{mnemonic} {dst}1, {source}2")
        w.write(1, w.vector(2, file=source), file=dst)
