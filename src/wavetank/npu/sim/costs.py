"""The cycles that each unit needs for one instruction's work."""

from fractions import Fraction

from wavetank.npu.chip import NpuChip
from wavetank.npu.isa.words import WORD_BYTES, ceil_div, row_words

ISSUE_CYCLES = 1


class Rate:
    """A port's bytes per core cycle, as an exact ratio: amounts are counted in 1/`parts` of a byte."""

    def __init__(self, chip: NpuChip, bits: int, clock_mhz: float) -> None:
        rate = Fraction(bits, 8) * Fraction(str(clock_mhz)) / Fraction(str(chip.clock_mhz))
        self.per_cycle, self.parts = rate.numerator, rate.denominator

    def cycles(self, size: int) -> int:
        return ceil_div(size * self.parts, self.per_cycle)


class Costs:
    def __init__(self, chip: NpuChip) -> None:
        self.chip = chip
        self.weight_port = Rate(chip, chip.weight_ports * chip.weight_port_bits, chip.port_clock_mhz)
        self.host_port = Rate(chip, chip.host_port_bits, chip.port_clock_mhz)
        self.l2_port = Rate(chip, chip.l2_port_bits, chip.clock_mhz)

    def compute(self, engine: str, m: int, n: int, k: int, lanes: int) -> int:
        chip = self.chip
        if engine == "gemv":
            adder_stages = (chip.lane_macs - 1).bit_length()
            return ceil_div(k, chip.lane_macs) * ceil_div(n, lanes) + adder_stages
        rows, columns = chip.array_rows, self.array_columns(lanes)
        # Each fold shifts its weights in, then the skewed input rows pass through and drain.
        fold = rows + (m + rows + columns - 2)
        return ceil_div(k, rows) * ceil_div(n, columns) * fold - ISSUE_CYCLES

    def array_columns(self, lanes: int) -> int:
        return max(1, self.chip.array_columns * lanes // self.chip.lanes)

    def traffic(self, m: int, n: int, k: int, accumulates: bool) -> int:
        """Of L2's compute port."""
        return self.l2_port.cycles(WORD_BYTES * m * (row_words(k) + row_words(n) * (1 + accumulates)))

    def copy(self, words: int, crosses_host_port: bool) -> int:
        inside = self.l2_port.cycles(WORD_BYTES * words)
        return max(inside, self.host_port.cycles(WORD_BYTES * words)) if crosses_host_port else inside

    def peak_macs(self, engine: str) -> int:
        chip = self.chip
        return chip.lanes * chip.lane_macs if engine == "gemv" else chip.array_rows * chip.array_columns

    def weight_cache_bytes(self, engine: str, lanes: int) -> int:
        chip = self.chip
        return int(
            1024 * (chip.lane_weight_cache_kib * lanes if engine == "gemv" else chip.array_weight_cache_kib)
        )
