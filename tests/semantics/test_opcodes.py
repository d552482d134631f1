"""Every mnemonic of every target either runs in a value case on that target, or is refused."""

import random
from contextlib import suppress

import pytest

import wavetank as wt
from tests import thorough
from tests.semantics import cases, table
from tests.semantics.bench import TARGETS, Bench
from tests.semantics.coverage import prove
from wavetank import isa
from wavetank.isa.encodings import layouts
from wavetank.isa.opcodes import opcodes
from wavetank.semantics import left_out


@pytest.mark.parametrize("target", TARGETS)
def test_every_mnemonic_has_a_case_or_is_left_out(target):
    names = isa.mnemonics(target)
    assert [name for name in names if bool(cases.family_of(name)) == bool(left_out.family(name))] == []


@pytest.mark.parametrize("target", thorough.but_for(["gfx950", "gfx1010", "gfx1201"], TARGETS))
@pytest.mark.parametrize("family", cases.FAMILIES)
def test_values(family, target):
    prove(family, target)


def some_use_of(target, mnemonic):
    """The dwords of an instruction with that mnemonic, found by trying its other bits at random."""
    encoding, generator = isa.mnemonics(target)[mnemonic][0], random.Random(0)
    own = layouts(isa.target(target))
    is_sampled = "VSAMPLE" in own and ("msaa" in mnemonic or "gather" in mnemonic)
    layout = own["VSAMPLE" if is_sampled else "FLAT" if encoding == "GLOBAL" else encoding]
    number = next(n for n, op in opcodes(isa.target(target))[encoding].items() if op.mnemonic == mnemonic)
    position, width = layout.fields.get("op", (0, 0))
    prefix_at, bits = 32 - len(layout.prefix), 8 * layout.size
    fixed = (1 << 32) - (1 << prefix_at) | (1 << width) - 1 << position
    for attempt in range(20000):
        rest = generator.getrandbits(bits) & generator.getrandbits(bits) if attempt else 0
        word = rest & ~fixed | int(layout.prefix, 2) << prefix_at | number % (1 << width) << position
        with suppress(wt.UnsupportedInstruction):
            if isa.decode(word.to_bytes(layout.size, "little"), 0, target, 64).mnemonic == mnemonic:
                return ", ".join(hex(word >> shift & 0xFFFFFFFF) for shift in range(0, bits, 32))
    raise AssertionError(f"found no encoding of {mnemonic}")


@pytest.mark.parametrize("target", TARGETS)
def test_what_is_left_out_is_refused_by_name(target):
    names = {name for name in isa.mnemonics(target) if left_out.family(name)}
    with Bench(target, 64, vgprs=4) as bench:
        for bench.subject in sorted(names):
            w = bench.wave()
            w.execute(f".long {some_use_of(target, bench.subject)}")
            w.error = wt.UnsupportedInstruction, left_out.reason(bench.subject)
    assert bench.proven == names


@pytest.mark.parametrize("target", ["gfx900", "gfx1030"])
def test_uses_that_are_left_out_are_refused(target):
    uses = {
        "ds_add_u32 v0, v1 gds": "GDS",
        "buffer_load_dword v[0:1], off, s[4:7], 0 tfe": "tfe",
        "v_mov_b32 v0, src_lds_direct": "pixel shaders",
        "s_getreg_b32 s0, hwreg(HW_REG_TRAPSTS)": "hardware register 3",
        "s_setreg_b32 hwreg(HW_REG_TRAPSTS), s0": "hardware register 3",
    }
    with Bench(target) as bench:
        for text, words in uses.items():
            w = bench.wave()
            w.execute(text)
            w.error = wt.UnsupportedInstruction, words


def test_the_table_in_the_docs_is_current():
    page = table.PAGE.read_text()
    assert page == table.updated(page), "run python -m tests.semantics.table"
