"""The register file of a SIMD: when results can be used, and conflicts between its banks."""

from typing import Annotated

from wavetank.native import U32, Array, Length, Struct, compiled
from wavetank.timing.costs import BANKS, Cost
from wavetank.timing.params import TimingParams

STAMP = 0xFFFF_FFFF
LONG_AGO = 1 << 20  # Stamps count from here, so that a register's first stamp of 0 is too old to hit.


class Register(Struct):
    """One of a wave's registers. The stamps stand in for searching the SIMD's two small buffers."""

    ready: int
    read_at: U32  # The number of the VALU instruction that last read it.
    written_at: U32  # The number of the last write to it, among those to its half of the destination cache.


class RegisterFile(Struct):
    instructions: int
    writes: Annotated[Array[int], Length(2)]
    free: Annotated[Array[int], Length(BANKS)]  # Of each bank, in reads rather than cycles.

    @compiled
    def read(
        self, params: TimingParams, registers: Array[Register], cost: Cost, now: int, passes: int
    ) -> int:
        """The cycle by which the banks have given this instruction's sources."""
        self.instructions += 1
        number = self.instructions + LONG_AGO
        earliest = (now - params.gather_cycles) * params.bank_ports
        last = 0
        for index in range(cost.banked):
            register, bank = registers[cost.registers[index]], cost.banks[index]
            buffered = number - register.read_at & STAMP <= params.source_buffer
            age = self.writes[bank & 1] + LONG_AGO - register.written_at & STAMP
            register.read_at = number
            if not buffered and age >= params.destination_cache + 1 - (bank & 1) >> 1:
                self.free[bank] = max(self.free[bank], earliest) + passes
                last = max(last, self.free[bank])
        return last if params.bank_ports == 1 else (last + params.bank_ports - 1) // params.bank_ports

    @compiled
    def write(self, registers: Array[Register], cost: Cost) -> None:
        """Put the vector results in the destination cache."""
        for index in range(cost.reads, cost.reads + cost.cached):
            half = cost.banks[index] & 1
            self.writes[half] += 1
            registers[cost.registers[index]].written_at = self.writes[half] + LONG_AGO


@compiled
def sources_ready(registers: Array[Register], cost: Cost) -> int:
    ready = 0
    for index in range(cost.reads):
        ready = max(ready, registers[cost.registers[index]].ready)
    return ready


@compiled
def some_sources_ready(registers: Array[Register], cost: Cost, chosen: int) -> int:
    """`chosen` has a bit for each."""
    ready = 0
    for index in range(cost.reads):
        if chosen >> index & 1:
            ready = max(ready, registers[cost.registers[index]].ready)
    return ready


@compiled
def set_results(registers: Array[Register], cost: Cost, issued: int) -> None:
    end = cost.reads + cost.writes
    for index in range(cost.reads, end):
        register = registers[cost.registers[index]]
        register.ready = issued + (cost.latency if index < end - cost.far else cost.far_latency)
        register.read_at = 0
