"""GPR indexing and VSKIP, which change what later vector instructions do."""

import pytest

from tests.semantics.bench import FROM_CDNA3, GCN, Bench
from tests.semantics.paths import Path
from tests.semantics.reference.floats import F32
from wavetank import isa

SRC0, SRC1, SRC2, DST = 1, 2, 4, 8


def indexed(bench, enables, text, index=3):
    """A wave with n in each register vn, and a function that adds the index where it applies."""
    w = bench.wave(bench.some_lanes() | 1)
    for number in range(16):
        w.v[number] = F32.round(number)
    w.s[1] = 0xFFFFFF00 | index
    w.execute(f"s_set_gpr_idx_on s1, {enables}; {text}; s_set_gpr_idx_off")
    w.m0 = w.m0 & ~0xF0FF | enables << 12 | index
    return w, lambda number, role: number + index * bool(enables & role)


@pytest.mark.parametrize("target", GCN)
def test_gpr_indexing(target):
    """The table "Specific Cases" in the Vega manual's chapter on VGPR indexing."""
    mac, madmk = ("v_fmac_f32", "v_fmamk_f32") if target in FROM_CDNA3 else ("v_mac_f32", "v_madmk_f32")
    with Bench(target) as bench:
        for enables in range(16):
            w, at = indexed(bench, enables, "v_fma_f32 v1, v2, v7, v11")
            w.write(at(1, DST), [F32.round(at(2, SRC0) * at(7, SRC1) + at(11, SRC2))] * 64)
            w, at = indexed(bench, enables, f"{mac} v1, v2, v7")
            w.write(at(1, DST), [F32.round(at(2, SRC0) * at(7, SRC1) + at(1, DST))] * 64)
            w, at = indexed(bench, enables, f"{madmk} v1, v2, 0x42c80000, v7")
            w.write(at(1, DST), [F32.round(at(2, SRC0) * 100 + at(7, SRC2))] * 64)
            w, at = indexed(bench, enables, "v_add_f32 v1, 4.0, v7")
            w.write(at(1, DST), [F32.round(4 + at(7, SRC1))] * 64)
            w, at = indexed(bench, enables, "v_readfirstlane_b32 s2, v7")
            w.s[2] = F32.round(at(7, SRC0))
            if "v_dot2c_f32_f16" in isa.mnemonics(target):  # v0 and v3 hold zeros in their low halves.
                w, at = indexed(bench, enables & (SRC2 | DST), "v_dot2c_f32_f16 v1, v0, v0")


@pytest.mark.parametrize("target", ["gfx803", "gfx1010", "gfx1100"])
def test_an_index_past_the_allocation_reads_v0_and_writes_nothing(target):
    with Bench(target) as bench:
        w = bench.wave()
        w.m0 = 200
        w.execute("v_movrels_b32 v1, v2; v_movreld_b32 v3, v2")
        w.v[1] = w.v[0]


@pytest.mark.parametrize("target", GCN)
def test_vskip_skips_vector_memory_too(target):
    with Bench(target, memory=True) as bench:
        w, path = bench.wave(), Path(bench, "flat")
        path.aim(w, range(0, 256, 4))
        skipped = [
            path.text("flat_store_dword", data="v1"),
            "ds_write_b32 v1, v2",
            "v_cmp_eq_u32 vcc, v1, v1",
        ]
        w.execute("; ".join(["s_setvskip 1, 0", *skipped, "s_setvskip 0, 0", "v_mov_b32 v1, 0"]))
        w.v[1] = 0
