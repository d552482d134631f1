"""Occupancy as AMD's runtime reckons it. Programs size their grids by this, though a chip may hold more."""

from wavetank.chips.residency import MAX_GROUP_SIZE
from wavetank.runtime.code import Function


def _rounded_up(value: int, unit: int) -> int:
    """By a mask, as AMD's runtime does it. So with a granule of 24 VGPRs, 116 become 136."""
    return (value + unit - 1) & ~(unit - 1)


class Occupancy:
    """It gives a WGP the LDS of one workgroup, and heeds neither launch bounds nor the count of barriers."""

    def __init__(self, kernel: Function, dynamic_lds: int) -> None:
        chip, info = kernel.module.device.chip, kernel.info
        self._wave = info.descriptor.wave
        runtime = chip.isa.table("hip")
        widening = self._wave // chip.default_wave
        # Where AGPRs have a file of their own, the chip's numbers count both, and the kernel's the fuller.
        parts = widening * chip.vgpr_files
        vgprs = _rounded_up(max(info.vgprs, 1), chip.vgpr_granule // parts)
        waves = min(int(runtime["waves_per_simd"]), chip.vgprs_per_simd // parts // vgprs)
        if chip.sgprs_per_simd and info.sgprs:
            sgprs = _rounded_up(info.sgprs, int(runtime["sgpr_granule"]))
            waves = min(waves, chip.sgprs_per_simd // sgprs)
        cus = chip.cus_per_wgp if info.descriptor.wgp_mode else 1
        self._units, self._threads = chip.cus // cus, cus * chip.simds_per_cu * waves * self._wave
        lds = info.descriptor.lds_bytes + dynamic_lds
        self._by_lds = (chip.lds_kib_per_group << 10) // lds if lds else self._threads

    def blocks(self, size: int) -> int:
        """On one CU or WGP."""
        return (
            min(self._threads // _rounded_up(size, self._wave), self._by_lds) if size <= MAX_GROUP_SIZE else 0
        )

    def grid(self, size: int) -> int:
        return self._units * self.blocks(size)

    def best_size(self, limit: int) -> int:
        largest = limit if 0 < limit < MAX_GROUP_SIZE else MAX_GROUP_SIZE
        return max(min(self._threads, _rounded_up(largest, self._wave)), self._wave)
