import pytest

from wavetank import chips
from wavetank.support.errors import LaunchError


def occupancy(name, **given):
    chip = chips.load(name)
    kernel = {"wave": chip.default_wave, "wgp_mode": True, "vgprs": 8, "sgprs": 16, "lds_bytes": 0}
    return chips.occupancy(chip, **kernel | {"group_size": 64} | given)


@pytest.mark.parametrize(
    ("chip", "kernel", "waves", "threads", "limiter"),
    [
        ("rx5700xt", {"vgprs": 256}, 4, 4, "vgprs"),
        ("rx5700xt", {"vgprs": 256, "wave": 64}, 2, 4, "vgprs"),
        ("rx5700xt", {"vgprs": 64, "wave": 64}, 8, 16, "vgprs"),
        ("rx5700xt", {"vgprs": 65}, 1024 // 72, 14, "vgprs"),
        ("rx5700xt", {"group_size": 256}, 20, 20, "wave_slots"),
        ("rx5700xt", {}, 32 * 2 // 4, 16, "workgroups"),
        ("rx5700xt", {"group_size": 256, "lds_bytes": 40_000}, 3 * 8 // 4, 6, "lds"),
        ("rx5700xt", {"group_size": 256, "lds_bytes": 40_000, "wgp_mode": False}, 8 // 2, 4, "lds"),
        ("rx7900xtx", {"vgprs": 97}, 1536 // 120, 12, "vgprs"),
        ("vega64", {"vgprs": 64}, 4, 16, "vgprs"),
        ("vega64", {"sgprs": 100}, 800 // 112, 28, "sgprs"),
        ("mi300x", {"vgprs": 512}, 1, 4, "vgprs"),
        ("mi355x", {"group_size": 256, "lds_bytes": 160 << 10}, 1, 4, "lds"),
        ("mi355x", {"group_size": 256, "lds_bytes": 32 << 10}, 163_840 // (26 * 1280), 16, "lds"),
    ],
)
def test_limits(chip, kernel, waves, threads, limiter):
    found = occupancy(chip, **kernel)
    assert (found.waves_per_simd, found.threads_per_lane, found.limiter) == (waves, threads, limiter)
    assert found.limits[limiter] == waves


@pytest.mark.parametrize(
    ("chip", "slots", "simds", "wave64_vgprs", "sgprs", "lds_granule"),
    [
        ("rx590", 8, 4, (256, 4), (800, 16), 512),
        ("vega64", 10, 4, (256, 4), (800, 16), 512),
        ("mi210", 8, 4, (512, 8), (800, 16), 512),
        ("mi300x", 8, 4, (512, 8), (800, 16), 512),
        ("rx5700xt", 20, 2, (512, 4), (0, 128), 512),
        ("rx6900xt", 16, 2, (512, 8), (0, 128), 1024),
        ("rx7900xtx", 16, 2, (768, 12), (0, 128), 1024),
    ],
)
def test_the_presets_agree_with_mesa(chip, slots, simds, wave64_vgprs, sgprs, lds_granule):
    """src/amd/common/ac_gpu_info.c. RDNA gives every wave its SGPRs, so they set no limit.

    Mesa leaves out CDNA's AGPRs and gives it Vega's ten wave slots; there the numbers are LLVM's.
    """
    chip = chips.load(chip)
    assert (chip.wave_slots, chip.simds_per_cu, chip.lds_granule) == (slots, simds, lds_granule)
    assert (
        tuple(n * chip.default_wave // 64 for n in (chip.vgprs_per_simd, chip.vgpr_granule)) == wave64_vgprs
    )
    assert (chip.sgprs_per_simd, chip.sgpr_granule) == sgprs


def test_rdna2_allocates_lds_in_whole_kib():
    sizes = {"lds_bytes": 4608, "group_size": 32}
    assert occupancy("rx5700xt", **sizes).groups_per_unit == 131_072 // 4608
    assert occupancy("rx6900xt", **sizes).groups_per_unit == 131_072 // 5120


def test_resident_groups_cover_the_chip():
    assert occupancy("rx5700xt", group_size=256).resident_groups == 20 * 80 // 8


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        ({"vgprs": 256, "group_size": 1024}, "32 waves, and with 256 VGPRs each a WGP holds 16"),
        ({"lds_bytes": 65_537}, "65,537 bytes of LDS"),
        ({"group_size": 1025}, "1 to 1024"),
        ({"wave": 16}, "32 or 64 lanes"),
    ],
)
def test_a_group_that_cannot_fit_is_refused(kernel, reason):
    with pytest.raises(LaunchError, match=reason):
        occupancy("rx5700xt", **kernel)


def test_the_mi100_s_agprs_are_in_a_file_of_their_own():
    assert (chips.load("mi100").vgpr_files, chips.load("mi210").vgpr_files) == (2, 1)
    with pytest.raises(LaunchError, match="16 waves, and with 128 VGPRs each a CU holds 8"):
        occupancy("mi100", vgprs=128 + 128, group_size=1024)
