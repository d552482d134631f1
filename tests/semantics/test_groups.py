"""Instructions that involve several waves."""

import numpy as np
import pytest

import wavetank as wt
from tests.semantics.bench import TARGETS, device
from tests.semantics.kernels import assemble, load, store


def test_a_wave_knows_its_number_in_the_group():
    text = f"s_get_waveid_in_workgroup s4; v_mov_b32 v1, s4; v_lshlrev_b32 v0, 2, v0; {store('v0', 'v1')}"
    out = np.zeros(96, np.uint32)
    assemble("gfx1010", text)[1, 96](out)
    assert out.tolist() == [item // 32 for item in range(96)]


@pytest.mark.parametrize("target", TARGETS[:-1])  # gfx12 has none.
def test_the_global_barrier_holds_every_group_until_the_last_arrives(target):
    """After each barrier, a group reads what the next one wrote before it, and writes that in turn."""
    lines = [
        "s_mov_b32 m0, 0x20000; v_mov_b32 v2, 3",  # The barrier's number, and the waves less one.
        "v_lshlrev_b32_e64 v3, 2, s2; s_add_u32 s3, s2, 1; s_and_b32 s3, s3, 3; v_lshlrev_b32_e64 v5, 2, s3",
        # Group 0 sets the barrier up, and the others wait for its flag.
        f"s_cmp_eq_u32 s2, 0; s_cbranch_scc0 1f; ds_gws_init v2 offset:1 gds; {store(60, 'v2')}",
        f"1: s_sleep 1; {load(60, 'v1')}; v_cmp_eq_u32 vcc, 0, v1; s_cbranch_vccnz 1b",
        "v_or_b32_e64 v1, 8, s2",
    ]
    for row in (0, 16, 32):
        lines += [f"v_or_b32 v4, {row}, v3", store("v4", "v1"), "ds_gws_barrier v2 offset:1 gds; s_waitcnt 0"]
        lines += [f"v_or_b32 v4, {row}, v5", load("v4", "v1")]
    out = np.zeros(16, np.uint32)
    assemble(target, "; ".join(lines), lanes=64)[4, 1](out)
    assert out[:12].tolist() == [8, 9, 10, 11, 9, 10, 11, 8, 10, 11, 8, 9]


_SIGNAL, _WAIT = "s_barrier_signal -1", "s_barrier_wait -1"
_WAVE = "s_bfe_u32 s4, ttmp8, 0x50019"  # Its number in the group: five bits from bit 25.


def on_gfx12(text, waves, lanes=32):
    """Each wave's s5 afterwards. A wave has its number in s4, and v2 is its dword of LDS."""
    text = f"{_WAVE}; v_lshlrev_b32_e64 v2, 2, s4; {text}; v_mov_b32 v1, s5; {store('v2', 'v1')}"
    out = np.zeros(waves, np.uint32)
    assemble("gfx1201", text, lanes, group_segment_fixed_size=256)[1, waves * lanes](out)
    return out.tolist()


@pytest.mark.parametrize("lanes", [32, 64])
def test_a_split_barrier_holds_each_wait_until_all_have_signalled(lanes):
    """In each round a wave writes its value, and then takes the next wave's. The last one dawdles."""
    dawdle = "s_cmp_eq_u32 s4, 3; s_cbranch_scc0 1f; s_sleep 1; s_sleep 1; 1:"
    write = "v_mov_b32 v1, s5; ds_store_b32 v2, v1; s_wait_dscnt 0"
    read = "v_add_nc_u32 v3, 4, v2; v_and_b32 v3, 15, v3; ds_load_b32 v1, v3; s_wait_dscnt 0"
    round = f"{dawdle}; {write}; {_SIGNAL}; {_WAIT}; {read}; {_SIGNAL}; v_readfirstlane_b32 s5, v1; {_WAIT}"
    assert on_gfx12("; ".join(["s_add_co_u32 s5, s4, 10", *[round] * 3]), 4, lanes) == [13, 10, 11, 12]


def test_a_wave_goes_on_between_its_signal_and_its_wait():
    """Wave 1 signals only once it has seen what wave 0 writes after its own signal."""
    first = f"{_SIGNAL}; v_mov_b32 v1, 7; ds_store_b32 v2, v1; s_mov_b32 s5, 1; s_branch 3f"
    poll = "2: s_sleep 1; v_mov_b32 v3, 0; ds_load_b32 v1, v3; s_wait_dscnt 0; v_readfirstlane_b32 s5, v1"
    second = f"{poll}; s_cmp_eq_u32 s5, 0; s_cbranch_scc1 2b; {_SIGNAL}"
    assert on_gfx12(f"s_cmp_eq_u32 s4, 1; s_cbranch_scc1 2f; {first}; {second}; 3: {_WAIT}", 2) == [1, 7]


def test_one_wave_is_the_first_to_signal_in_each_round():
    round = f"s_barrier_signal_isfirst -1; s_wait_kmcnt 0; s_add_co_ci_u32 s5, s5, 0; {_WAIT}"
    assert sum(on_gfx12("; ".join(["s_mov_b32 s5, 0", *[round] * 3]), 5)) == 3


def test_a_wave_that_ends_leaves_the_barrier():
    leave = "s_cmp_eq_u32 s4, 1; s_cbranch_scc0 1f; s_sleep 1; s_endpgm; 1:"
    state = "s_get_barrier_state s5, -1; s_wait_kmcnt 0; s_and_b32 s5, s5, 0xffff"
    assert on_gfx12(f"{leave}; {_SIGNAL}; {_WAIT}; {state}; {_SIGNAL}; {_WAIT}", 3) == [
        2 << 4 | 1,
        0,
        2 << 4 | 1,
    ]


def test_a_wait_without_a_signal_is_a_fault_and_no_hang():
    with pytest.raises(wt.KernelFault, match="barrier that it has not signalled"):
        on_gfx12(f"{_SIGNAL}; {_WAIT}; {_WAIT}", 2)


def test_the_trap_barrier_is_ignored_and_named_ones_are_refused():
    assert on_gfx12("s_mov_b32 s5, 1; s_barrier_wait -2; s_barrier_signal -2", 2) == [1, 1]
    for text in ("s_barrier_signal 3", "s_barrier_signal m0", "s_barrier_wait 1"):
        with pytest.raises(wt.UnsupportedInstruction, match="only the workgroup's barrier"):
            on_gfx12(text, 2)


def test_gfx12_has_the_ids_of_a_group_in_its_trap_registers():
    place = (
        "s_and_b32 s4, ttmp7, 0xffff; s_lshr_b32 s5, ttmp7, 16; s_mul_i32 s5, s5, 3; s_add_co_u32 s4, s4, s5"
    )
    place += "; s_lshl1_add_u32 s4, s4, ttmp9; v_lshlrev_b32_e64 v2, 2, s4"
    out, ids = np.zeros((4, 3, 2), np.uint32), {f"system_sgpr_workgroup_id_{axis}": 1 for axis in "yz"}
    assemble("gfx1201", f"{place}; v_mov_b32 v1, ttmp7; {store('v2', 'v1')}", **ids)[(2, 3, 4), 1](out)
    assert out.tolist() == [[[z << 16 | y] * 2 for y in range(3)] for z in range(4)]


def test_a_kernel_with_dynamic_vgprs_is_refused():
    kernel = assemble("gfx1201", "s_alloc_vgpr 64")
    image = bytearray(kernel.code.data)
    at = image.index(bytes(kernel.code.image(0))[kernel.info.descriptor.address :][:64])
    image[at + 52] |= 1 << 6  # ENABLE_DYNAMIC_VGPR in RSRC2, which the assembler has no directive for.
    with pytest.raises(wt.UnsupportedInstruction, match="dynamic VGPRs"):
        device("gfx1201").load(bytes(image))["k"][1, 32](np.zeros(1))


def test_gfx12_tells_a_wave_its_shader_engine():
    """Groups are dealt out over the chip's four engines, which only the timing model knows."""
    ask = "s_sendmsg_rtn_b32 s4, sendmsg(MSG_RTN_GET_SE_AID_ID); s_wait_kmcnt 0; v_mov_b32 v1, s4"
    out = np.full(64, 99, np.uint32)
    assemble("gfx1201", f"{ask}; v_lshlrev_b32_e64 v2, 2, s2; {store('v2', 'v1')}")[64, 32].profile(out)
    assert set(out.tolist()) == {0, 1, 2, 3}
