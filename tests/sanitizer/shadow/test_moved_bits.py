"""Undefined bits follow their values through transposes, swaps of lanes, blocks and loads to LDS."""

import numpy as np
import pytest

from tests.sanitizer.rig import CDNA4, RDNA4, WAIT, assemble, check, device, kinds, only, twins


def output_of(register, lane, mask):
    """Stores some bits of one lane."""
    return f"""s_nop 4; v_readlane_b32 s4, v{register}, {lane}; s_and_b32 s4, s4, {mask}; s_nop 4
        v_mov_b32 v20, s4; v_xor_b32 v20, v20, v0; global_store_dword v1, v20, s[0:1] offset:2048"""


# Of each 16 lanes, lane n reads the elements from n * count on, of a matrix with 16 columns; lane c gets
# column c. So the second element that lane 17 reads is in row (count + 1) // 16 of column (count + 1) % 16.
@pytest.mark.parametrize(("bits", "size"), [(4, 8), (6, 12), (8, 8), (16, 8)])
def test_a_transposing_read_of_lds(bits, size):
    row, column = divmod(8 * size // bits + 1, 16)
    element, field = (1 << bits) - 1 << bits, (1 << bits) - 1 << bits * row
    body = f"""v_lshlrev_b32 v2, 4, v0; v_mov_b32 v9, {element}; v_cmp_eq_u32 vcc, 17, v0
        ds_read_b32 v4, v2; {WAIT}; v_and_b32 v4, v4, v9; v_mov_b32 v5, 0; v_mov_b32 v6, 0; v_mov_b32 v7, 0
        v_cndmask_b32 v4, 0, v4, vcc; ds_write_b128 v2, v[4:7]
        ds_read_b{8 * size}_tr_b{bits} v[12:{11 + size // 4}], v2; {WAIT}; @"""
    others = output_of(12, 16 + column, ~field & 0xFFFFFFFF), output_of(12, 16 + (column ^ 1), -1)
    found, _ = twins(CDNA4, body, output_of(12, 16 + column, field), "; ".join(others), threads=64)
    assert only(found, "uninitialized").buffer == "LDS"


@pytest.mark.parametrize(("wave", "register", "lane"), [(32, 15, 2), (64, 13, 34)])
def test_a_transposing_load_of_unwritten_memory(wave, register, lane):
    """Row 7 of the first 8 x 8 halves is unwritten: the last element of each column, and of no other."""
    dwords = 128 // wave
    body = f"""v_lshlrev_b32 v2, 4, v0; global_load_tr_b128 v[12:{11 + dwords}], v2, s[0:1]; {WAIT}
        v_readlane_b32 s4, v{register}, {lane}; s_and_b32 s4, s4, @; v_mov_b32 v20, s4
        global_store_b32 v1, v20, s[0:1] offset:2048"""
    fill = """v_lshlrev_b32 v2, 4, v0; v_cmpx_ne_u32 7, v0; v_mov_b32 v4, 0; v_mov_b32 v5, 0; v_mov_b32 v6, 0
        v_mov_b32 v7, 0; global_store_b128 v2, v[4:7], s[0:1]"""
    uses = (body.replace("@", f"{mask}; s_mul_i32 s4, s4, 3") for mask in (0xFFFF0000, 0xFFFF))
    filler, bad, good = assemble(RDNA4, fill, *uses, wave=wave)
    data = device(RDNA4).empty(1024, np.int32)
    assert check(filler, wave, data=data) == check(good, wave, data=data) == []
    assert only(check(bad, wave, data=data), "uninitialized").offset in range(112, 128)


@pytest.mark.parametrize(
    ("chip", "load"),
    [(CDNA4, "ds_read_b64_tr_b16 v[4:5], v2"), (RDNA4, "global_load_tr_b64 v[4:5], v2, s[0:1]")],
)
def test_a_transposing_load_needs_every_lane(chip, load):
    (kernel,) = assemble(chip, f"v_lshlrev_b32 v2, 3, v0; {load}; {WAIT}")
    assert "lane 20 switched off" in only(check(kernel, 20), "fault").message
    assert check(kernel, 64) == []


@pytest.mark.parametrize("distance", [16, 32])
def test_a_swap_of_lanes_moves_them_both_ways(distance):
    """The upper lanes of the first register change places with the lower ones of the second."""
    body = (
        f"""ds_read_b32 v4, v1; v_mov_b32 v5, 0; {WAIT}; s_nop 1; v_permlane{distance}_swap_b32 v4, v5; @"""
    )
    clean = f"{output_of(4, distance, -1)}; {output_of(5, distance, -1)}"
    found, _ = twins(CDNA4, body, output_of(5, 0, -1), clean, threads=64)
    assert kinds(found) == ["uninitialized"]


def test_a_swap_of_lanes_waits_for_both_registers():
    body = "global_load_dword v4, v1, s[0:1]; @; v_permlane32_swap_b32 v4, v5"
    assert kinds(twins(CDNA4, body, "", WAIT, threads=64)[0]) == ["missing-wait"]


def test_a_function_of_three_inputs_that_ignores_one():
    body = f"ds_read_b32 v4, v1; {WAIT}; v_bitop3_b32 v5, v0, v1, v4 bitop3:@; {output_of(5, 3, -1)}"
    assert kinds(twins(CDNA4, body, "0x96", "0x3c", threads=64)[0]) == ["uninitialized"]


@pytest.mark.parametrize("dwords", [3, 4])
def test_a_wide_load_to_lds(dwords):
    """Each lane has 16 bytes of LDS, of which a load of 12 leaves the last four alone."""
    load = f"v_lshlrev_b32 v2, 4, v0; s_mov_b32 m0, 0; s_nop 0; global_load_lds_dwordx{dwords} v2, s[0:1]"
    read = f"ds_read_b32 v4, v2 offset:#; {WAIT}; global_store_dword v1, v4, s[0:1] offset:2048"
    found, data = twins(CDNA4, f"{load}; @; {read.replace('#', '8')}", "", WAIT, threads=64)
    assert "straight to LDS" in only(found, "missing-wait").message
    assert data[512:576].tolist() == list(range(2, 256, 4))
    (last,) = assemble(CDNA4, f"{load}; {WAIT}; {read.replace('#', '12')}")
    assert kinds(check(last, 64)) == (["uninitialized"] if dwords == 3 else [])
    unwritten = check(last, 64, data=device(CDNA4).empty(1024, np.int32))
    assert only(unwritten, "uninitialized").buffer == ("LDS" if dwords == 3 else "argument 0")


BLOCK = "v_lshlrev_b32 v2, 6, v0; s_mov_b32 m0, 0b1001"


def test_a_block_load_fills_only_the_registers_that_m0_names():
    body = f"""{BLOCK}; v_mov_b32 v41, 7; global_load_block v[40:71], v2, s[0:1]; @
        global_store_b32 v1, v3, s[0:1] offset:2048"""
    found, data = twins(
        RDNA4, body, "v_mov_b32 v3, v43", f"v_mov_b32 v3, v41; {WAIT}; v_add_nc_u32 v3, v43, v3"
    )
    assert only(found, "missing-wait").message.startswith("v43 is read")
    assert data[512:544].tolist() == [16 * lane + 3 + 7 for lane in range(32)]


def test_a_block_store_leaves_its_holes_alone():
    """Two groups store to the same blocks, each with a mask of its own."""
    body = """v_lshlrev_b32 v2, 6, v0; s_lshl_b32 m0, 0b101, s2; s_or_b32 m0, m0, @
        v_mov_b32 v8, s2; v_mov_b32 v9, s2; v_mov_b32 v10, s2; v_mov_b32 v11, s2
        global_store_block v2, v[8:39], s[0:1]"""
    found, data = twins(RDNA4, body, "4", "0", groups=2)
    assert only(found, "race").offset == 8
    assert data[:5].tolist() == [0, 1, 0, 1, 4]


def test_a_load_to_lds_races_as_a_write():
    body = f"""ds_write_b32 v1, v0; {WAIT}; s_barrier; ds_read_b32 v4, v1; {WAIT}; @
        s_mov_b32 m0, 0; v_and_b32 v2, 255, v1; global_load_lds_dword v2, s[0:1] offset:256
        global_store_dword v1, v4, s[0:1] offset:2048"""
    found, _ = twins(CDNA4, body, "", "s_barrier; v_cmpx_gt_u32 vcc, 64, v0", threads=128)
    race = next(each for each in found if "read" in each.message)
    assert {site.role.removeprefix("other ") for site in race.sites} == {"read", "write"}
