"""Another implementation's memory dump against ours."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.npu.isa.words import Bits, from_bf16
from wavetank.npu.rtl import images
from wavetank.npu.rtl.bench import NOBODY, Testbench
from wavetank.npu.sim.effects import MEMORY_TITLES
from wavetank.support import files
from wavetank.support.errors import FileError


class Tolerance(NamedTuple):
    """Two BF16 values agree if they are within `ulps` steps, or within `absolute + relative * |ours|`."""

    ulps: int = 0
    absolute: float = 0.0
    relative: float = 0.0

    def agrees(self, ours: Bits, theirs: Bits) -> NDArray[np.bool_]:
        same: NDArray[np.bool_] = ours == theirs
        if not any(self):
            return same
        with np.errstate(invalid="ignore", over="ignore"):
            a, b = from_bf16(ours).astype(np.float64), from_bf16(theirs).astype(np.float64)
            near = (steps(ours, theirs) <= self.ulps) | (abs(a - b) <= self.absolute + self.relative * abs(a))
        return same | (near & np.isfinite(a) & np.isfinite(b))


class DumpComparison(NamedTuple):
    matches: bool
    text: str


def steps(ours: Bits, theirs: Bits) -> NDArray[np.int32]:
    """How many representable values apart they are. The two zeros are one value."""
    a, b = (np.where(bits >> 15, -1, 1) * (bits & 0x7FFF).astype(np.int32) for bits in (ours, theirs))
    distance: NDArray[np.int32] = abs(a - b)
    return distance


def read_dump(bench: Testbench, memory: str, path: files.PathLike) -> images.MemoryImage:
    dump = images.read_image(path, images.WORDS, len(bench.memories[memory]), dump=True)
    if not len(dump.rows):
        raise FileError(f"{path} holds no words, so there is nothing to compare")
    return dump


def compare(
    bench: Testbench, memory: str, dump: images.MemoryImage, name: str, tolerance: Tolerance
) -> DumpComparison:
    """Only the words that the dump gives are compared."""
    count, title = len(dump.rows), MEMORY_TITLES[memory]
    ours, written = bench.memories[memory][:count], bench.writers[memory] != NOBODY
    agrees = tolerance.agrees(ours, dump.rows)
    compared, wrong = dump.given.copy(), dump.given & ~agrees.all(axis=1)
    # A memory without a reset holds x wherever nothing was stored, which is no mistake.
    unknown = list(dump.unknown)
    stored = written[:count] | bench.loaded[memory][:count] & ours.any(axis=1)
    compared[unknown] = wrong[unknown] = stored[unknown]
    if not compared.any():
        return DumpComparison(
            False, f"{name} holds only unknown (x or z) words, so nothing in {title} was compared."
        )
    seen = int((written[:count] & compared).sum())
    if not wrong.any() and written.any() and not seen:
        return DumpComparison(False, f"{name} gives none of the words that the program wrote in {title}.")
    if not wrong.any():
        within = " within the tolerance" if (ours != dump.rows)[compared].any() else ""
        text = f"{name} matches {title}{within} in all {int(compared.sum()):,} words compared."
        if unseen := int(written.sum()) - seen:
            text += f" It leaves out {unseen:,} of the words that the program wrote."
        return DumpComparison(True, text)
    address = int(wrong.argmax())
    lines = [
        f"{name} differs from {title} in {int(wrong.sum()):,} of {int(compared.sum()):,} words. "
        f"The first is word 0x{address:05X}:",
        f"  ours    {_hex(ours[address])}",
        f"  theirs  {dump.unknown.get(address) or _hex(dump.rows[address])}",
    ]
    if address not in dump.unknown:
        lines.append(_element(ours[address], dump.rows[address], int(agrees[address].argmin())))
    return DumpComparison(False, "\n".join([*lines, bench.writer(memory, address)]))


def _element(ours: Bits, theirs: Bits, index: int) -> str:
    a, b = (f"{from_bf16(word)[index]:g} (0x{word[index]:04X})" for word in (ours, theirs))
    return f"Element {index} is {a} in ours and {b} in theirs, {steps(ours, theirs)[index]:,} ulp apart."


def _hex(word: Bits) -> str:
    return images.to_hex(word.tobytes(), images.WORDS).strip()
