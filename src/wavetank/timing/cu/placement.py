"""Lays a launch's workgroup places and wave slots over the SIMDs."""

import numpy as np

from wavetank.chips import Chip
from wavetank.timing.cu.fetch import Window
from wavetank.timing.cu.parts import Counter, Die, Place, TimedWave
from wavetank.timing.cu.registers import Register
from wavetank.timing.cu.waits import WaitCounter
from wavetank.timing.hardware import ComputeUnits, Numbers, Table, Topology
from wavetank.timing.memory.port import Port


class Placement:
    """Places fill in order: one on each CU or WGP, across dies and engines, before any has two."""

    def __init__(
        self, chip: Chip, units: ComputeUnits, wgp_mode: bool, places: int, waves: int, registers: int
    ) -> None:
        where = Topology(chip)
        place = np.arange(places)
        turn, unit = np.divmod(place, where.units)
        hosts = 1 if wgp_mode else where.cus_per_unit
        turn, cu_in_unit = np.divmod(turn, hosts)
        self.cu: Numbers = unit * where.cus_per_unit + cu_in_unit  # The first CU of each place.
        self.die, self.engine = where.die[self.cu], where.engine[self.cu]

        # The waves of one group after another go round the SIMDs, and round a WGP's CUs in turn.
        cus = where.cus_per_unit // hosts
        slot, simd = np.divmod(turn[:, None] * waves + np.arange(waves), cus * chip.simds_per_cu)
        simd = simd % cus * chip.simds_per_cu + simd // cus
        count, wave = places * waves, np.arange(places * waves)
        self._dispatchers, self._engines = Table(Port, where.dies), Table(Port, chip.shader_engines)
        dies = np.arange(where.dies)
        self.dies = Table(Die, where.dies, dispatcher=self._dispatchers.at(dies), next_group=dies)
        self._windows, self._counters = Table(Window, count), Table(WaitCounter, count * len(Counter))
        self._registers = Table(Register, count * registers)
        self.places = Table(
            Place, places, die=self.dies.at(self.die), engine=self._engines.at(self.engine), index=place
        )
        self.residents = Table(
            TimedWave,
            count,
            simd=units.simds.at(self.cu[:, None] * chip.simds_per_cu + simd).ravel(),
            registers=self._registers.at(wave * registers),
            window=self._windows.at(wave),
            counters=self._counters.at(wave * len(Counter)),
            place=self.places.at(wave // waves),
            # One SIMD shows how waves take turns, and one workgroup how they meet at barriers.
            traced=((place == 0)[:, None] | (self.cu == 0)[:, None] & (simd == 0)).ravel(),
            hardware_id=_hardware_ids(chip, unit, cu_in_unit[:, None] * chip.simds_per_cu + simd, slot),
        )
        self.places.rows["waves"] = self.residents.at(place * waves)


def _hardware_ids(chip: Chip, unit: Numbers, simd: Numbers, slot: Numbers) -> Numbers:
    """What HW_ID reads, by the fields in the ISA guides. The high dword is gfx942's XCC_ID."""
    unit = unit[:, None]
    in_array, array = np.divmod(unit, chip.shader_engines * chip.arrays_per_engine)
    array, engine = np.divmod(array, chip.shader_engines)
    engine, die = np.divmod(engine, chip.dies)
    if chip.rdna:
        ids = slot & 31 | (simd & 3) << 8 | (in_array & 15) << 10 | (array & 1) << 16 | (engine & 7) << 18
    else:
        ids = slot & 15 | (simd & 3) << 4 | (in_array & 15) << 8 | (array & 1) << 12 | (engine & 7) << 13
    packed: Numbers = (ids | die << 32).ravel()
    return packed
