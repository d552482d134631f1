"""What happened when, in tables of fixed size, so that a long run takes no more memory than a short one."""

from typing import Annotated

from wavetank.native import I32, Array, Length, Struct, compiled

MAX_WAVES = 24_000
MAX_GROUPS = 8_000
MAX_CHARGES = 32_000
MAX_SAMPLES = 256
FIRST_INTERVAL = 64


class Event(Struct):
    start: int
    end: int
    what: int  # A workgroup's number.
    where: I32  # A SIMD's number; a CU's for a workgroup.
    wave: I32  # Within its workgroup.


class Log(Struct):
    """The first `room` events of one kind."""

    count: int  # With those that found no room.
    room: int
    events: Array[Event]

    @compiled
    def add(self, start: int, end: int, what: int, where: int, wave: int) -> None:
        if self.count < self.room:
            event = self.events[self.count]
            event.start, event.end, event.what, event.where, event.wave = start, end, what, where, wave
        self.count += 1


class Charge(Struct):
    """Cycles that a traced wave spent at one instruction for one `Reason`."""

    start: int
    end: int
    pc: int
    reason: I32
    simd: I32
    place: I32
    wave: I32  # Within its workgroup.


class ChargeLog(Struct):
    """The first MAX_CHARGES of them."""

    count: int
    entries: Array[Charge]

    @compiled
    def add(self) -> Charge:
        """The entry to fill in. Once the log is full, that is a spare one."""
        entry = self.entries[self.count]
        self.count = min(self.count + 1, MAX_CHARGES)
        return entry


class Sample(Struct):
    cycle: int
    waves: int  # Resident then.
    valu_cycles: int  # So far, likewise the next.
    dram_bytes: int


class Samples(Struct):
    """Evenly spaced samples. When they run out of room, every other one goes and the spacing doubles."""

    due: int
    interval: int
    count: int
    samples: Annotated[Array[Sample], Length(MAX_SAMPLES)]

    @compiled
    def add(self, waves: int, valu_cycles: int, dram_bytes: int) -> None:
        if self.count == MAX_SAMPLES:
            self.count //= 2
            self.interval *= 2
            for index in range(self.count):
                kept = self.samples[2 * index]
                self._set(index, kept.cycle, kept.waves, kept.valu_cycles, kept.dram_bytes)
        self._set(self.count, self.due, waves, valu_cycles, dram_bytes)
        self.count += 1
        self.due += self.interval

    @compiled
    def _set(self, index: int, cycle: int, waves: int, valu_cycles: int, dram_bytes: int) -> None:
        sample = self.samples[index]
        sample.cycle, sample.waves, sample.valu_cycles, sample.dram_bytes = (
            cycle,
            waves,
            valu_cycles,
            dram_bytes,
        )


def log(room: int) -> Log:
    return Log(room=room, events=Array.zeros(Event, room))


def charge_log() -> ChargeLog:
    return ChargeLog(entries=Array.zeros(Charge, MAX_CHARGES + 1))
