"""The machine and its clock together: the one place where an instruction word is executed."""

from typing import Protocol

from wavetank.npu.chip import NpuChip
from wavetank.npu.errors import Fault
from wavetank.npu.isa.disassembler import describe
from wavetank.npu.isa.encoding import decode
from wavetank.npu.sim.counters import LayerLabel, PerfCounters
from wavetank.npu.sim.effects import Effect
from wavetank.npu.sim.machine import FunctionalModel
from wavetank.npu.sim.timing import TimingModel


class Observer(Protocol):
    def before(self) -> None:
        """An instruction is about to run, and may fault."""

    def executed(self, word: int, effect: Effect, label: LayerLabel) -> None: ...

    def synchronized(self, label: LayerLabel) -> None: ...

    def reset(self) -> None: ...


class Core:
    def __init__(self, chip: NpuChip) -> None:
        self.chip = chip
        self.machine = FunctionalModel(chip)
        self.clock = TimingModel(chip)
        self.tally = PerfCounters()
        self.label = LayerLabel("", "")
        self.observers: list[Observer] = []

    def step(self, word: int, pc: int) -> Effect:
        for observer in self.observers:
            observer.before()
        try:
            effect = self.machine.execute(decode(word))
        except Fault as fault:
            raise blame(fault, word, pc) from None
        self.tally.add(word, effect, self.clock.schedule(effect), self.label)
        for observer in self.observers:
            observer.executed(word, effect, self.label)
        return effect

    def synchronize(self) -> None:
        self.tally.wait(self.clock.synchronize(), self.label)
        for observer in self.observers:
            observer.synchronized(self.label)

    def reset(self) -> None:
        self.machine.reset()
        self.clock = TimingModel(self.chip)
        self.tally = PerfCounters()
        for observer in self.observers:
            observer.reset()


def blame(fault: Fault, word: int, pc: int) -> Fault:
    """The same fault, naming its instruction."""
    text = describe(word).partition("  ;")[0]
    message = f"{fault.kind} fault at instruction {pc} ({text}): {fault}"
    return Fault(message, kind=fault.kind, pc=pc, word=word)
