"""Scalar loads, stores and atomics."""

import itertools

from tests.semantics.bench.wave import registers
from tests.semantics.cases import atomics, covers
from tests.semantics.paths import set_descriptor
from tests.semantics.reference.bits import join
from tests.semantics.reference.memory import Atomic, Transfer, read, write


def _addresses(bench, kind, every_form=True):
    """Yields a wave, its address operands, and the offset that they mean. The low two bits do not count."""
    base, scale = "s[4:7]" if kind == "buffer_" else "s[4:5]", 64 if kind == "scratch_" else 1
    forms = {"0x48": 72, "m0": 8 * scale}
    if bench.generation > 8:
        forms["s8 offset:0x10"] = 24 * scale + 16
    for operand, offset in list(forms.items())[0 if every_form else -1 :]:
        for exec, stray in ((None, 0), (0, 3 * (scale == 1))):
            w = bench.wave(exec)
            set_descriptor(w)
            w.m0, w.s[8] = 8 + stray, 24 + stray
            yield w, f"{base}, {operand}", offset


@covers(r"s_(buffer_|)load_[iu](?:8|16)")
def narrow_load(bench, mnemonic, kind):
    """The base and each offset lose their lowest bit for a short, and none for a byte."""
    transfer = Transfer.of(mnemonic)
    for start, register, immediate in itertools.product((0, 1, 2), (5, 38), (0, 3)):
        w = bench.wave()
        set_descriptor(w, start=start, records=40)
        w.s[8] = register
        w.execute(f"{mnemonic} s1, {'s[4:7]' if kind else 's[4:5]'}, s8 offset:{immediate}")
        base, *offsets = (part - part % transfer.size for part in (start, register, immediate))
        in_range = not kind or sum(offsets) < 40
        w.set_scalar(1, transfer.extended(read(w.memory, base + sum(offsets), transfer.size)) * in_range)


@covers(r"s_(buffer_|scratch_|)(load|store)_[bd]\w+")
def transfer(bench, mnemonic, kind, verb):
    size, dwords = Transfer.of(mnemonic).size, Transfer.of(mnemonic).dwords
    for first in (16, 4) if verb == "load" else (16,):  # The second overwrites the base.
        for w, operands, offset in _addresses(bench, kind):
            w.execute(f"{mnemonic} {registers(first, dwords, 's')}, {operands}")
            if verb == "load":
                w.set_scalar(first, read(w.memory, offset, size), dwords)
            else:
                write(w.memory, offset, size, w.scalar(first, dwords))


@covers(r"s_(buffer_|)atomic_\w+")
def atomic(bench, mnemonic, kind):
    atomic = Atomic.of(mnemonic)
    size, dwords = atomic.size, atomic.size // 4
    for flag in ("", " glc"):
        for _ in range(4):
            for w, operands, offset in _addresses(bench, kind, every_form=False):
                old, *data = atomics.draw(atomic, bench.random)
                write(w.memory, offset, size, old)
                w.set_scalar(16, join(data, 8 * size), dwords * len(data))
                w.execute(f"{mnemonic} {registers(16, dwords * len(data), 's')}, {operands}{flag}")
                write(w.memory, offset, size, atomic.apply(old, data))
                if flag:
                    w.set_scalar(16, old, dwords)
