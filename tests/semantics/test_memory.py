"""Addressing that the cases of single opcodes do not reach."""

import numpy as np
import pytest

from tests.semantics.bench import FROM_CDNA2, FROM_CDNA3, FROM_RDNA3, RDNA, TARGETS, Bench, machines
from tests.semantics.cases.transfers import load_to_lds
from tests.semantics.kernels import assemble
from tests.semantics.paths import Path, set_descriptor
from tests.semantics.reference.memory import read, write
from wavetank.semantics.state import PRIVATE_BASE, SHARED_BASE

everywhere = pytest.mark.parametrize(("target", "lanes"), machines())


@everywhere
def test_each_lane_of_a_flat_access_picks_its_own_space(target, lanes):
    with Bench(target, lanes, memory=True) as bench:
        for verb in ("load", "store"):
            for w in bench.waves():
                places = [
                    [
                        (w.address, w.memory, 8 * i),
                        (SHARED_BASE, w.lds, 8 * i),
                        (PRIVATE_BASE, w.scratch[i], i % 56 & ~3),
                    ][i % 3]
                    for i in range(lanes)
                ]
                w.m0 = -1
                w.set_vector(12, [base + offset for base, _, offset in places], 64)
                w.execute(
                    "flat_load_dwordx2 v[0:1], v[12:13]"
                    if verb == "load"
                    else "flat_store_dwordx2 v[12:13], v[0:1]"
                )
                if verb == "load":
                    w.write(0, [read(data, offset, 8) for _, data, offset in places], 64)
                    continue
                values = w.vector(0, 2)
                for lane in w.active:
                    write(*places[lane][1:], 8, values[lane])


@pytest.mark.parametrize("target", TARGETS[1:])
def test_the_aperture_operands_address_lds_and_scratch(target):
    with Bench(target, memory=True) as bench:
        for name in ("shared", "private"):
            w = bench.wave()
            w.v[12] = 20
            load = f"s_mov_b64 s[2:3], src_{name}_base; v_mov_b32 v13, s3; flat_load_dword v12, v[12:13]"
            limit = f"s_mov_b64 s[4:5], src_{name}_limit; s_xor_b32 s5, s5, s3"
            w.execute(f"{load}; {limit}; v_mov_b32 v13, 0; s_mov_b32 s3, 0")
            w.v[12] = [read(w.lds if name == "shared" else w.scratch[lane], 20, 4) for lane in range(w.lanes)]
            w.v[13], w.s[2:6], w.scc = 0, [0, 0, 0xFFFFFFFF, 0], 0


@pytest.mark.parametrize(("target", "lanes"), machines(TARGETS[1:]))
def test_scratch_adds_its_vgpr_sgpr_and_offset(target, lanes):
    forms = [("v12", "off", 8), ("off", "s2", 8), ("v12", "off", -4)]
    forms += [("off", "off", 8)] * (target in (*FROM_CDNA3, "gfx1030", *FROM_RDNA3))
    forms += [("v12", "s2", 8)] * (target in FROM_CDNA3 + FROM_RDNA3)
    with Bench(target, lanes, memory=True) as bench:
        for vector, scalar, offset in forms:
            for w in bench.waves():
                w.v[12], w.s[2] = [4 + lane % 5 * 4 for lane in range(lanes)], 16
                w.execute(f"scratch_load_dwordx2 v[0:1], {vector}, {scalar} offset:{offset}")
                starts = [at * (vector != "off") + 16 * (scalar != "off") + offset for at in w.vector(12)]
                w.write(0, [read(w.scratch[lane], at, 8) for lane, at in enumerate(starts)], 64)


@pytest.mark.parametrize(("target", "lanes"), machines(TARGETS[:4] + RDNA[:2]))
def test_loads_straight_to_lds(target, lanes):
    """gfx942 gives its global and scratch ones mnemonics of their own."""
    with Bench(target, lanes, memory=True) as bench:
        for kind in ("buffer",) + ("global", "scratch") * (bench.generation > 8):
            for size in ("sbyte", "ushort", "dword"):
                load_to_lds(bench, f"{kind}_load_{size}", flag="lds")


def test_buffer_loads_straight_to_lds_on_gfx942():
    with Bench("gfx942", memory=True) as bench:
        load_to_lds(bench, "buffer_load_dword", flag="lds")
        w = bench.wave()  # Lanes that are out of range store zeros.
        set_descriptor(w, records=128)
        w.m0, w.v[12] = 0, range(0, 256, 4)
        w.execute("buffer_load_dword v12, s[4:7], 0 offen lds")
        w.lds[:128], w.lds[128:256] = w.memory[:128], 0


def test_wide_buffer_loads_straight_to_lds_on_gfx950():
    with Bench("gfx950", memory=True) as bench:
        for size in (3, 4):
            load_to_lds(bench, f"buffer_load_dwordx{size}", flag="lds")


def test_a_load_to_lds_reaches_all_160_kib():
    start = 160 * 1024 - 1024
    lines = [
        f"s_load_dwordx2 s[4:5], s[0:1], 0; s_mov_b32 m0, {start}; v_lshlrev_b32 v0, 4, v0; s_waitcnt 0",
        f"global_load_lds_dwordx4 v0, s[4:5]; v_add_u32 v1, {start}, v0; s_waitcnt 0",
        "ds_read_b128 v[4:7], v1; s_waitcnt 0; global_store_dwordx4 v0, v[4:7], s[4:5] offset:1024",
    ]
    data = np.arange(512, dtype=np.uint32)
    assemble("gfx950", "; ".join(lines), group_segment_fixed_size=160 * 1024)[1, 64](data)
    assert data.tolist() == [*range(256)] * 2


def test_gfx12_offsets_have_24_bits_and_a_sign():
    with Bench("gfx1201", memory=True) as bench:
        for offset in (-(2**23), 2**23 - 4):
            for text in ("flat_load_b32 v0, v[12:13]", "global_load_b32 v0, v[12:13], off"):
                w = bench.wave()
                w.set_vector(12, [w.address + 4 * lane - offset for lane in range(32)], 64)
                w.execute(f"{text} offset:{offset}")
                w.v[0] = w.memory.view("u4")[:32]
            w = bench.wave()
            w.set_scalar(4, w.address + 8 - offset, 2)
            w.execute(f"s_load_b32 s0, s[4:5], {offset}")
            w.s[0] = read(w.memory, 8, 4)


@pytest.mark.parametrize("target", TARGETS[:2])
def test_m0_limits_lds_on_gfx8_only(target):
    with Bench(target, memory=True) as bench:
        limit = 100 if target == "gfx803" else 256
        for text in ("ds_read_b32 v1, v12", "ds_write_b32 v12, v1", "ds_add_rtn_u32 v1, v12, v1"):
            w = bench.wave()
            w.m0, w.v[12] = 100, range(0, 256, 4)
            w.execute(text)
            words, data = w.lds.view("u4")[: limit // 4], w.v[1].copy()
            if "write" not in text:
                w.v[1] = [*words, *[0] * (64 - len(words))]
            if "read" not in text:
                words[:] = data[: len(words)] + words * ("add" in text)


@everywhere
def test_an_lds_address_wraps_before_its_offset_is_added(target, lanes):
    """LLVM folds an offset into a negative base on every target here."""
    with Bench(target, lanes, memory=True) as bench:
        w = bench.wave()
        w.m0 = -1
        w.set_vector(12, [-4 * lane for lane in range(lanes)])
        w.execute("ds_read_b32 v0, v12 offset:256")
        w.v[0] = w.lds.view("u4")[64 : 64 - lanes : -1]


@pytest.mark.parametrize("target", FROM_CDNA2)
def test_agprs_as_data(target):
    with Bench(target, agprs=8, memory=True) as bench:
        paths = [(Path(bench, "ds", "lds"), "ds_read_b64", "ds_write_b64")]
        paths += [(Path(bench, k), f"{k}_load_dwordx2", f"{k}_store_dwordx2") for k in ("global", "buffer")]
        for path, load, store in paths:
            for w in bench.waves():
                path.aim(w, range(0, 512, 8))
                w.execute(f"{path.text(load, dst='a[2:3]')}; s_waitcnt 0; {path.text(store, data='a[6:7]')}")
                words, values = path.data(w, 0).view("u8"), w.vector(6, 2, "a")
                w.write(2, words[:64].tolist(), 64, file="a")
                words[w.active] = [values[lane] for lane in w.active]


@pytest.mark.parametrize("target", TARGETS[1:])
def test_a_scalar_offset_may_be_negative(target):
    with Bench(target, memory=True) as bench:
        w = bench.wave()
        w.set_scalar(4, w.address + 100, 2)
        w.s[8] = 48
        w.execute("s_load_dwordx2 s[0:1], s[4:5], s8 offset:-0x20")
        w.set_scalar(0, read(w.memory, 116, 8), 2)


@pytest.mark.parametrize("target", TARGETS)
def test_each_part_of_a_scalar_address_loses_its_low_bits(target):
    """The base is 2 and M0 is 6. Only gfx803's pointers, and before gfx12 a descriptor's offsets, carry."""
    is_old = target == "gfx803"
    forms = [("", "s[4:5], 0x6", 8 if is_old else 4), ("", "s[4:5], m0", 8 if is_old else 4)]
    forms += [("buffer_", "s[4:7], 0x6", 4), ("buffer_", "s[4:7], m0", 4)]
    if not is_old:
        forms += [
            ("", "s[4:5], m0 offset:0x3", 4),
            ("buffer_", "s[4:7], m0 offset:0x3", 4 if target == "gfx1201" else 8),
        ]
    has_stores = target not in RDNA[1:]
    if has_stores and not is_old:
        forms += [("scratch_", "s[4:5], 0x6", 4), ("scratch_", "s[4:5], m0 offset:0x3", 6 * 64)]
    with Bench(target, memory=True) as bench:
        for kind, operands, offset in forms:
            verbs = ["load_dword"] + ["store_dword"] * has_stores
            for verb in verbs + ["atomic_swap"] * (has_stores and not is_old and kind != "scratch_"):
                w = bench.wave()
                set_descriptor(w, start=2)
                w.m0 = 6
                w.execute(f"s_{kind}{verb} s0, {operands}")
                if verb == "load_dword":
                    w.set_scalar(0, read(w.memory, offset, 4))
                else:
                    write(w.memory, offset, 4, w.scalar(0))


@everywhere
def test_lds_reads_zeros_and_drops_writes_where_tensile_goes_on_purpose(target, lanes):
    with Bench(target, lanes, memory=True) as bench:
        for text in (
            "ds_read_b64 v[0:1], v12",
            "ds_read2_b32 v[0:1], v12 offset1:1",
            "ds_write_b64 v12, v[0:1]",
        ):
            w = bench.wave()
            w.m0, w.v[12] = 2**32 - 1, [0xF00000 if lane % 2 else 4 * lane for lane in range(w.lanes)]
            w.execute(text)
            if "read" in text:
                w.write(0, [0 if lane % 2 else read(w.lds, 4 * lane, 8) for lane in range(w.lanes)], 64)
            else:
                for lane in range(0, w.lanes, 2):
                    write(w.lds, 4 * lane, 8, w.vector(0, 2)[lane])
