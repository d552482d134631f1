"""How many workgroups of a kernel fit on a chip at once, and what stops more from fitting."""

from collections.abc import Mapping
from dataclasses import dataclass

from wavetank.chips.schema import Chip
from wavetank.support.errors import LaunchError

MAX_GROUP_SIZE = 1024  # The ABI gives a work-item's index ten bits.


@dataclass(frozen=True)
class Occupancy:
    """What is resident when the grid is large enough to fill the chip."""

    waves_per_simd: int  # On the fullest SIMD.
    threads_per_lane: int
    limiter: str  # The key of `limits` that binds.
    limits: Mapping[str, int]  # Waves per SIMD that each allows: wave_slots, vgprs, sgprs, lds, workgroups.
    max_waves_per_simd: int
    waves_per_group: int
    groups_per_unit: int  # On a WGP in WGP mode, else on a CU.
    resident_groups: int  # On the whole chip.


def occupancy(
    chip: Chip, *, wave: int, wgp_mode: bool, vgprs: int, sgprs: int, lds_bytes: int, group_size: int
) -> Occupancy:
    """The occupancy of a kernel. `vgprs` counts AGPRs too. A group that can never fit is a LaunchError."""
    _check_request(chip, wave, min(vgprs, sgprs, lds_bytes), lds_bytes, group_size)
    cus = chip.cus_per_wgp if wgp_mode else 1
    simds = cus * chip.simds_per_cu
    waves = _ceil(group_size, wave)
    width = wave // chip.default_wave
    registers = {
        "wave_slots": chip.wave_slots,
        "vgprs": chip.vgprs_per_simd // _round_up(max(vgprs, 1) * width, chip.vgpr_granule),
        "sgprs": chip.sgprs_per_simd // _round_up(max(sgprs, 1), chip.sgpr_granule)
        if chip.sgprs_per_simd
        else chip.wave_slots,
    }
    groups = {name: limit * simds // waves for name, limit in registers.items()}
    unlimited = chip.wave_slots * simds
    lds = _round_up(lds_bytes, chip.lds_granule)
    groups["lds"] = (cus * chip.lds_kib_per_cu << 10) // lds if lds else unlimited
    # The limit is one of barriers, which a small enough group does not need.
    needs_barrier = waves >= chip.isa.numbers("barriers")["least_waves"]
    groups["workgroups"] = cus * chip.groups_per_cu if needs_barrier else unlimited

    limiter = min(groups, key=groups.__getitem__)
    if not groups[limiter]:
        unit = "WGP" if cus > 1 else "CU"
        if limiter == "lds":
            reason = f"it needs {lds_bytes:,} bytes of LDS, and a {unit} has {cus * chip.lds_kib_per_cu} KiB"
        else:
            each = {"vgprs": f"{vgprs // chip.vgpr_files} VGPRs each", "sgprs": f"{sgprs} SGPRs each"}
            what = each.get(limiter, "its wave slots")
            reason = f"it has {waves} waves, and with {what} a {unit} holds {registers[limiter] * simds}"
        raise LaunchError(f"a workgroup of {group_size} work-items cannot fit on {chip.name}: {reason}")

    limits = {name: _ceil(count * waves, simds) for name, count in groups.items()} | registers
    waves_per_simd = _ceil(groups[limiter] * waves, simds)
    return Occupancy(
        waves_per_simd=waves_per_simd,
        threads_per_lane=waves_per_simd * wave // chip.simd_lanes,
        limiter=limiter,
        limits={name: min(limit, chip.wave_slots) for name, limit in limits.items()},
        max_waves_per_simd=chip.wave_slots,
        waves_per_group=waves,
        groups_per_unit=groups[limiter],
        resident_groups=groups[limiter] * chip.cus // cus,
    )


def _check_request(chip: Chip, wave: int, least: int, lds_bytes: int, group_size: int) -> None:
    if wave not in chip.isa.waves:
        raise LaunchError(
            f"{chip.name} runs waves of {' or '.join(map(str, chip.isa.waves))} lanes, not {wave}"
        )
    if least < 0:
        raise LaunchError("the numbers of VGPRs, SGPRs and LDS bytes cannot be negative")
    if not 1 <= group_size <= MAX_GROUP_SIZE:
        raise LaunchError(f"a workgroup has 1 to {MAX_GROUP_SIZE} work-items, not {group_size}")
    if lds_bytes > chip.lds_kib_per_group << 10:
        raise LaunchError(
            f"a workgroup cannot fit on {chip.name}: it needs {lds_bytes:,} bytes of LDS, "
            f"and may have {chip.lds_kib_per_group << 10:,}"
        )


def _ceil(value: int, divisor: int) -> int:
    return -(-value // divisor)


def _round_up(value: int, granule: int) -> int:
    return _ceil(value, granule) * granule
