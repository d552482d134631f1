"""Matrix instructions: what their names say, where their elements lie, and their products."""

import re
from typing import NamedTuple

import ml_dtypes
import numpy as np

from tests.semantics.reference import minifloats

DTYPES = {
    **{"f64": np.float64, "f32": np.float32, "xf32": np.float32, "f16": np.float16, "i32": np.int32},
    **{"bf16": ml_dtypes.bfloat16, "i8": np.int8, "iu8": np.uint8, "iu4": np.uint8, **minifloats.DTYPES},
}
CHOSEN_TYPES = ("fp8", "bf8", "fp6", "bf6", "fp4")  # By an F8F6F4 instruction's cbsz for A, and blgp for B.
_NAME = (
    r"v_(mfma|smfmac|wmma|swmmac)_(?:scale_)?(\w+?)_(\d+)x\d+x(\d+)_?(?:\d+b_)?"
    r"(f8f6f4|[a-z]+\d+)(?:_1k|_(fp8|bf8))?"
)


def bits_of(type):
    return int(re.search(r"\d+", type)[0])


class Places(NamedTuple):
    """The lane and the first bit, counted across its registers, of each [block, row, column]."""

    lane: np.ndarray
    bit: np.ndarray


class Layout(NamedTuple):
    """For a sparse A, `a` has the stored half of the columns, and `index` the two bits of each."""

    a: Places
    b: Places
    d: Places
    index: Places | None = None


class Product(NamedTuple):
    target: str
    family: str
    result: str
    size: int  # M and N, which are equal.
    depth: int  # K.
    a: str
    b: str
    blocks: int

    @classmethod
    def of(cls, target, mnemonic, cbsz=0, blgp=0):
        family, result, size, depth, a, b = re.fullmatch(_NAME, mnemonic).groups()
        size, depth, blocks = int(size), int(depth), 1
        if named := re.search(r"_(\d+)b_", mnemonic):
            blocks = int(named[1])
        elif re.search(r"x\d+[a-z]+\d+(_1k)?$", mnemonic):  # The older names leave the blocks out.
            per_lane = 1 if a in ("f32", "f64") else 2 if a == "bf16" and "_1k" not in mnemonic else 4
            blocks = 64 * per_lane // (size * depth)
        if a == "f8f6f4":
            a, b = CHOSEN_TYPES[cbsz], CHOSEN_TYPES[blgp]
        elif b and target == "gfx942":
            a, b = a + "z", b + "z"
        return cls(target, family, result, size, depth, a, b or a, blocks)

    @property
    def is_sparse(self):
        return self.family in ("smfmac", "swmmac")

    @property
    def has_copies(self):
        """Whether every 16 lanes hold the same A and B."""
        return self.target.startswith("gfx11")

    def layout(self, lanes):
        """Chapter 7 of the CDNA3 and CDNA4 manuals, 7.9 of the RDNA3 manual and 7.12 of the RDNA4 manual."""
        a = self._input(self.depth // 2 if self.is_sparse else self.depth, bits_of(self.a), lanes)
        b = self._input(self.depth, bits_of(self.b), lanes)
        index = Places(a.lane, a.bit // bits_of(self.a) * 2) if self.is_sparse else None
        return Layout(a, Places(*(part.transpose(0, 2, 1) for part in b)), self._output(lanes), index)

    def _input(self, depth, bits, lanes):
        block, i, k = np.indices((self.blocks, self.size, depth))
        if self.target == "gfx1201":
            quarter, within = divmod(k, depth // 4)
            low, high = (quarter % 2, quarter // 2) if bits == 16 else (quarter // 2, quarter % 2)
            if lanes == 64 and depth * bits > 64:
                return Places(i + 16 * low + 32 * high, within * bits)
            return Places(i + 16 * low, (high * (depth // 4) + within) * bits)
        per_lane = depth if self.has_copies else depth * self.size * self.blocks // 64
        half = 0
        if per_lane * bits == 256 and not self.has_copies:  # The second four registers have K's upper half.
            per_lane, (half, k) = per_lane // 2, divmod(k, depth // 2)
        lane = i + self.size * (block + self.blocks * (k // per_lane))
        return Places(lane, k % per_lane * bits + 128 * half)

    def _output(self, lanes):
        n = self.size
        block, i, j = np.indices((self.blocks, n, n))
        if self.has_copies:
            return Places(j + 16 * (i % (lanes // 16)), i // (lanes // 16) * 32)
        if self.target == "gfx1201" and lanes == 32:
            return Places(j + 16 * (i // 8), i % 8 * bits_of(self.result))
        if self.target == "gfx1201":
            return Places(j + 16 * (i // 8) + 32 * (i // 4 % 2), i % 4 * bits_of(self.result))
        if self.result == "f64":  # With four blocks, AMD's matrix calculator differs from the manual.
            return Places(j + 4 * block + 16 * (i % 4), i // 4 * 64)
        side_by_side = -(-256 // (n * n))
        rows = 64 // side_by_side // n
        item = i % 4 + 4 * (i // (4 * rows) + n // (4 * rows) * (block // side_by_side))
        return Places(j + n * (i // 4 % rows + rows * (block % side_by_side)), item * 32)


def gather(registers, places, bits):
    """Raw elements, from registers indexed [register][lane]."""
    words = np.vstack([registers, registers[:1]]).astype(np.uint64)
    pair = words[places.bit // 32, places.lane] | words[places.bit // 32 + 1, places.lane] << np.uint64(32)
    return pair >> (places.bit % 32).astype(np.uint64) & np.uint64((1 << bits) - 1)


def scatter(registers, places, bits, raw):
    """A field may run on into the next register."""
    shift, field = (places.bit % 32).astype(np.uint64), np.uint64((1 << bits) - 1)
    for word in range(1 + (32 % bits != 0)):
        mask, new = (
            (each << shift >> np.uint64(32 * word)).astype(np.uint32) for each in (field, raw & field)
        )
        np.bitwise_and.at(registers, (places.bit // 32 + word, places.lane), ~mask)
        np.bitwise_or.at(registers, (places.bit // 32 + word, places.lane), new)


def limits(type):
    return ml_dtypes.finfo(DTYPES[type])


def decode(raw, type, is_signed=False):
    dtype = np.dtype(DTYPES[type])
    with np.errstate(invalid="ignore"):
        values = raw.astype(f"u{dtype.itemsize}").view(dtype).astype(np.float64)
    return values - (values >= 1 << bits_of(type) - 1) * 2.0 ** bits_of(type) if is_signed else values


def encode(values, type):
    dtype = np.dtype(DTYPES[type])
    with np.errstate(all="ignore"):
        narrowed = (values.astype(np.int64) if dtype.kind in "iu" else values).astype(dtype)
    return narrowed.view(f"u{dtype.itemsize}").astype(np.uint64)


def broadcast_a(lane, cbsz, abid):
    return lane % (64 >> cbsz) + (64 >> cbsz) * abid


def broadcast_b(lane, blgp):
    return [lane, lane % 32, lane % 32 + 32, (lane + 16) % 64, *(lane % 16 + 16 * i for i in range(4))][blgp]
