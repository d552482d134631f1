"""What memory instructions move, as their names say, and what atomics compute."""

import re
from typing import NamedTuple

from tests.semantics.reference.bits import join, signed, split
from tests.semantics.reference.floats import DEFAULT, FORMATS, plus
from tests.semantics.reference.operation import width

_BYTES = {"byte": 1, "short": 2, "dword": 4}


class Transfer(NamedTuple):
    size: int  # In bytes.
    is_signed: bool
    half: int | None  # The half of the register that a d16 instruction uses.

    @classmethod
    def of(cls, mnemonic):
        half = int("_hi" in mnemonic) if "_d16" in mnemonic else None
        if old := re.search(r"_([us]?)(byte|short|dword)x?(\d*)", mnemonic):
            return cls(_BYTES[old[2]] * int(old[3] or 1), old[1] == "s", half)
        kind, bits = re.search(r"_([bui])(\d+)", mnemonic).groups()
        return cls(int(bits) // 8, kind == "i", half)

    @property
    def dwords(self):
        return max(self.size // 4, 1)

    def extended(self, value):
        return signed(value, 8 * self.size) if self.is_signed else value


def read(data, offset, size):
    return int.from_bytes(data[offset : offset + size].tobytes(), "little")


def write(data, offset, size, value):
    data[offset : offset + size] = memoryview((value % (1 << 8 * size)).to_bytes(size, "little"))


_INTEGER = {
    "swap": lambda old, a: a,
    "add": lambda old, a: old + a,
    "sub": lambda old, a: old - a,
    "rsub": lambda old, a: a - old,
    "csub": lambda old, a: max(old - a, 0),
    "sub_clamp": lambda old, a: max(old - a, 0),
    "cond_sub": lambda old, a: old - a if old >= a else old,
    "min": min,
    "max": max,
    "and": lambda old, a: old & a,
    "or": lambda old, a: old | a,
    "xor": lambda old, a: old ^ a,
    "inc": lambda old, a: 0 if old >= a else old + 1,
    "dec": lambda old, a: a if old == 0 or old > a else old - 1,
    "mskor": lambda old, a, b: old & ~a | b,
    "wrap": lambda old, a, b: old - a if old >= a else old + b,
    "cmpswap": lambda old, a, b: a if old == b else old,
    "cmpst": lambda old, a, b: b if old == a else old,
    "condxchg32": lambda old, a: join(
        [
            new - 2**31 if new >> 31 else kept
            for kept, new in zip(split(old, 32, 2), split(a, 32, 2), strict=True)
        ],
        32,
    ),
}
_ALIASES = {"wrxchg": "swap", "storexchg": "swap", "write": "swap", "cmpstore": "cmpswap"}


class Atomic(NamedTuple):
    """Floats follow "Float Memory Atomics" in the RDNA3 and CDNA3 manuals."""

    operation: str
    type: str
    packed: bool
    in_lds: bool
    target: str = ""

    @classmethod
    def of(cls, mnemonic):
        name = re.sub(r"^ds_|.*atomic_|_rtn|_src2", "", mnemonic)
        in_lds = mnemonic.startswith("ds_")
        if new := re.fullmatch(r"(pk_)?(\w+)_((?:[buif]|bf)\d\d)", name):
            return cls(_ALIASES.get(new[2], new[2]), re.sub(r"^b(?=\d)", "u", new[3]), bool(new[1]), in_lds)
        kind, operation, wide = re.fullmatch(r"(?:([suf])(?=min|max|cmpswap))?([a-z]+)(_x2)?", name).groups()
        return cls(operation, {"s": "i", "f": "f"}.get(kind, "u") + ("64" if wide else "32"), False, in_lds)

    @property
    def size(self):
        return max(width(self.type) // 8, 4)

    @property
    def operands(self):
        return 2 if self.operation in ("mskor", "wrap", "cmpswap", "cmpst") else 1

    def apply(self, old, data, mode=DEFAULT):
        if self.packed:
            pairs = zip(split(old, 16, 2), split(data[0], 16, 2), strict=True)
            return join([self._float(mode, *pair) for pair in pairs], 16)
        if self.type in FORMATS:
            return self._float(mode, old, *data)
        values = [signed(a, 8 * self.size) if self.type[0] == "i" else a for a in (old, *data)]
        return _INTEGER[self.operation](*values)

    def _float(self, mode, *values):
        format = FORMATS[self.type]
        flushes_input, flushes_output = mode.flushes_input(format), mode.flushes_output(format)
        if self.operation == "add" and not (self.in_lds and self.type != "f64"):
            # All the manuals have L2 flush f32, but LLVM counts on denormals there after gfx90a.
            flushes_input = flushes_output = (self.type, self.target) in (
                ("f32", "gfx908"),
                ("f32", "gfx90a"),
            )
        elif not self.in_lds and self.target in ("gfx90a", "gfx942", "gfx950", "gfx1201"):
            flushes_input = False
        numbers = [format.number(value) for value in values]
        seen = [number.flushed() if flushes_input else number for number in numbers]
        if self.operation == "add":
            if nans := [number for number in seen if number != number]:
                return nans[0].quieted().bits
            total = format.rounded(plus(*seen))
            return (total.flushed() if flushes_output else total).bits
        if self.operation in ("cmpswap", "cmpst"):
            old, new, wanted = seen if self.operation == "cmpswap" else (seen[0], seen[2], seen[1])
            return (new if old == wanted else old).bits
        if self.operation.endswith("_num"):
            real = [number for number in seen if number == number] or [seen[1].quieted()]
            return _INTEGER[self.operation[:3]](real, key=lambda number: format.rank(number.bits)).bits
        if signalling := [number for number in numbers if number.is_signalling]:
            return signalling[0].quieted().bits
        real = [index for index in (0, 1) if seen[index] == seen[index]] or [1]
        return values[_INTEGER[self.operation](real, key=lambda index: format.rank(seen[index].bits))]
