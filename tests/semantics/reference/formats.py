"""The data formats of typed buffers."""

from fractions import Fraction
from typing import NamedTuple

from tests.semantics.reference.bits import field, join, signed
from tests.semantics.reference.convert import to_normalized
from tests.semantics.reference.floats import F16, F32, AnyNan, Rounding

LAYOUTS = ["8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2", "2_10_10_10", "8_8_8_8"]
LAYOUTS += ["32_32", "16_16_16_16", "32_32_32", "32_32_32_32"]
KINDS = {"UNORM": 0, "SNORM": 1, "USCALED": 2, "SSCALED": 3, "UINT": 4, "SINT": 5, "FLOAT": 7}


class Format(NamedTuple):
    layout: str
    kind: str

    @property
    def widths(self):
        """A name starts with the highest bits."""
        return [int(bits) for bits in reversed(self.layout.split("_"))]

    @property
    def size(self):
        return sum(self.widths) // 8

    def code(self, generation):
        """As bits 12 to 18 of a descriptor's last dword have it."""
        if generation >= 10:
            return 1 + formats(generation).index(self)
        return (1 + LAYOUTS.index(self.layout)) << 3 | KINDS[self.kind]

    def text(self, generation):
        if generation >= 10:
            return f"format:[BUF_FMT_{self.layout}_{self.kind}]"
        return f"format:[BUF_DATA_FORMAT_{self.layout},BUF_NUM_FORMAT_{self.kind}]"

    def one(self, result):
        return 1 if self.kind.endswith("INT") else result.round(1)

    def unpack(self, element, result):
        """The bits of each component in a register: an integer, or a float of the format `result`."""
        widths = self.widths
        return [self._widen(field(element, sum(widths[:i]), n), n, result) for i, n in enumerate(widths)]

    def pack(self, components, source):
        widths = self.widths
        parts = [self._narrow(bits, n, source) for bits, n in zip(components, widths, strict=True)]
        return sum(join([part], widths[i]) << sum(widths[:i]) for i, part in enumerate(parts))

    def _widen(self, bits, width, result):
        if self.kind == "FLOAT":
            if width == result.bits == 32:
                return bits
            # The 10- and 11-bit floats are halves without a sign or their lowest bits.
            value = F32.number(bits) if width == 32 else F16.number(bits << max(15 - width, 0))
            return AnyNan(result, quiet=False) if value != value else result.round(value, Rounding.TO_ZERO)
        value = signed(bits, width) if self.kind[0] == "S" else bits
        if self.kind.endswith("NORM"):
            value = max(Fraction(value, (1 << width - (self.kind[0] == "S")) - 1), -1)
        return value if self.kind.endswith("INT") else result.round(value)

    def _narrow(self, bits, width, source):
        """Except for the normalized kinds, only for values that the format holds exactly."""
        if self.kind.endswith("INT"):
            return signed(bits, source.bits) if self.kind[0] == "S" else bits
        value = source.number(bits)
        if self.kind.endswith("NORM"):
            return to_normalized(value, width, self.kind[0] == "S")
        if self.kind == "FLOAT":
            return F32.round(value) if width == 32 else F16.round(value) >> max(15 - width, 0)
        return int(value)


def formats(generation):
    """In the order in which gfx10 and gfx11 number them."""
    found = []
    for layout in LAYOUTS:
        kinds = (
            list(KINDS)[4:] if "32" in layout else list(KINDS)[: 7 if "16" in layout or "11" in layout else 6]
        )
        if generation >= 11 and "11" in layout:
            kinds = ["FLOAT"]
        elif generation >= 11 and layout == "10_10_10_2":
            kinds = [kind for kind in kinds if "SCALED" not in kind]
        found += [Format(layout, kind) for kind in kinds]
    return found
