"""What keeps a DRAM channel from its requests: refresh, and turning its bus between reads and writes."""

from wavetank.chips import Chip
from wavetank.native import Struct, compiled


class Dram(Struct):
    refresh_cycles: int
    refresh_interval: int
    stagger: int  # Between the refreshes of neighbouring channels.
    refresh_share: (
        float  # The efficiencies already count refresh, so requests go this much faster in between.
    )
    turn_cycles: int
    turn_interval: int

    @compiled
    def refresh_left(self, channel: int, cycle: int) -> int:
        if self.refresh_cycles == 0:
            return 0
        return max(self.refresh_cycles - (cycle + channel * self.stagger) % self.refresh_interval, 0)


def dram_timing(chip: Chip) -> Dram:
    def cycles(ns: float) -> int:
        return round(ns * chip.clock_mhz / 1000)

    interval = max(cycles(chip.dram_refresh_interval_ns), 1)
    refresh = min(cycles(chip.dram_refresh_ns), interval - 1)
    return Dram(
        refresh_cycles=refresh,
        refresh_interval=interval,
        stagger=interval // (chip.dram_refresh_groups or chip.dram_channels),
        refresh_share=refresh / interval,
        turn_cycles=cycles(chip.dram_turn_ns),
        turn_interval=cycles(chip.dram_turn_interval_ns),
    )
