"""What CDNA 4 adds, by its whitepaper, its ISA guide and the LDS phases that nod-ai/amd-shark-ai measured."""

import numpy as np
import pytest

from tests.timing import rig

GPU = "mi355x"
LDS = 160 << 10
FORMATS = {"fp8": (0, 8), "bf8": (1, 8), "fp6": (2, 6), "bf6": (3, 6), "fp4": (4, 4)}  # Code and registers.


def conflict_cycles(access, offsets):
    body = f"v_lshlrev_b32 v1, 2, v0\nglobal_load_dword v1, v1, s[0:1]\ns_waitcnt vmcnt(0)\n{access}"
    profile = rig.run(rig.device(GPU), body, data=np.array(offsets, np.uint32), lds=LDS)
    return profile.counters["lds_conflict_cycles"]


@pytest.mark.parametrize(
    ("access", "stride", "expected"),
    [
        ("ds_read_b32 v2, v1", 4, 0),
        ("ds_read_b32 v2, v1", 128, 31),
        ("ds_read_b32 v2, v1", 256, 63),
        ("ds_read_b64 v[2:3], v1", 256, 2 * 31),
        ("ds_read_b64_tr_b16 v[2:3], v1", 8, 0),
        ("ds_read_b64_tr_b16 v[2:3], v1", 256, 2 * 31),
        ("ds_write_b32 v1, v2", 128, 2 * 31),
    ],
)
def test_reads_have_64_banks_and_writes_32(access, stride, expected):
    assert conflict_cycles(access, (128 << 10) + stride * np.arange(64)) == expected


def test_lanes_of_a_wide_read_conflict_only_within_their_phase():
    with_lane_0 = {*range(1, 4), *range(12, 16), *range(20, 28)}
    others = (1, 4, 11, 12, 16, 20, 27, 28, 32)
    # All other lanes read one address, which is in banks of its own.
    offsets = {lane: np.select([np.arange(64) == 0, np.arange(64) == lane], [0, 256], 16) for lane in others}
    found = {lane for lane in others if conflict_cycles("ds_read_b128 v[4:7], v1", offsets[lane])}
    assert found == with_lane_0.intersection(others)


@pytest.mark.parametrize(
    ("access", "gain"),
    [("ds_read_b128 v[4:7], v1", 2), ("ds_write_b128 v1, v[4:7]", 1)],
    ids=("read", "write"),
)
def test_reads_move_256_bytes_a_cycle_which_is_twice_as_many_as_on_cdna3(access, gain):
    setup = "v_lshlrev_b32 v1, 4, v0"
    new, old = (
        rig.cycles_each(rig.device(name), rig.repeated(access, 4), setup=setup, threads=256, lds=4096)
        for name in (GPU, "mi300x")
    )
    assert old / new == pytest.approx(gain, rel=0.02)
    assert gain == 1 or 4 * 256 * 16 / new == pytest.approx(256, rel=0.02)


def test_a_wide_load_to_lds_is_awaited_as_a_load_and_takes_the_banks():
    body = "v_lshlrev_b32 v1, 4, v0\ns_mov_b32 m0, 0\nglobal_load_lds_dwordx4 v1, s[0:1]\ns_waitcnt vmcnt(0)"
    profile = rig.run(rig.device(GPU, cus=8), body, lds=1024)
    assert profile.counters["lds_bytes_written"] == profile.counters["l1_bytes_read"] == 64 * 16
    assert rig.stalled(profile, "load_wait") > rig.device(GPU).chip.l2_latency
    assert rig.utilisation(profile, "LDS") * 8 * profile.cycles == pytest.approx(64 * 4 / 32)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("v_exp_f32 v2, v1", 16 / 2),
        ("v_permlane32_swap_b32 v2, v3", 2 * 4),
        ("v_cvt_scalef32_pk_fp4_f32 v2, v3, v4, v5", 4),
        ("v_cvt_scalef32_pk32_f32_fp6 v[32:63], v[8:13], v1", 32 / 2 * 4),
    ],
    ids=lambda each: str(each).split()[0],
)
def test_the_valu_is_held_for_each_pass(body, expected):
    assert rig.cycles_each(rig.device(GPU), body) == expected


@pytest.mark.parametrize(
    ("a", "b", "scaled", "cycles", "kind"),
    [
        ("fp8", "fp8", False, 32, "fp8"),
        ("fp4", "bf8", True, 32, "bf8"),
        ("fp8", "fp4", False, 32, "fp8"),
        ("fp4", "bf6", False, 16, "fp6"),
        ("fp4", "fp4", True, 16, "fp4"),
    ],
)
def test_a_product_takes_twice_as_long_if_either_format_has_8_bits(a, b, scaled, cycles, kind):
    (cbsz, first), (blgp, second) = FORMATS[a], FORMATS[b]
    operands = f"v[32:35], v[8:{7 + first}], v[16:{15 + second}], v[32:35]{', v1, v2' if scaled else ''}"
    body = f"v_mfma{'_scale' if scaled else ''}_f32_16x16x128_f8f6f4 {operands} cbsz:{cbsz} blgp:{blgp}"
    gpu = rig.device(GPU)
    assert rig.cycles_each(gpu, body) == cycles
    (work,) = rig.run(gpu, body).record.launches[0].roofline.arithmetic
    assert (work.name, work.peak_per_cycle) == (f"matrix {kind}", 1024 * 2 * 16 * 16 * 128 / cycles)
