"""A recorded program: instruction words with everything else that it takes to run them again."""

from wavetank.npu import program_file
from wavetank.npu.isa.disassembler import disassemble
from wavetank.npu.sim.packets import Packet
from wavetank.npu.steps import Push, Step
from wavetank.support import files


class Program:
    """What `NPU.record` gives and `NPU.replay` takes."""

    def __init__(self) -> None:
        self._steps: list[Step] = []

    @property
    def words(self) -> list[int]:
        return [step for step in self._steps if isinstance(step, int)]

    @property
    def packets(self) -> list[tuple[str, Packet]]:
        """The weight packets that the words consume, in order: each is the arguments of `push_weights`."""
        return [step for step in self._steps if isinstance(step, Push)]

    def save(self, path: files.PathLike) -> None:
        """Write one file, by convention NAME.wtnpu, that `load` and `wavetank npu run` read."""
        program_file.save(self._steps, path)

    @classmethod
    def load(cls, path: files.PathLike) -> "Program":
        program = cls()
        program._steps = program_file.load(path)
        return program

    def __str__(self) -> str:
        return disassemble(self.words)

    def __repr__(self) -> str:
        return f"<Program of {len(self.words):,} instructions and {len(self.packets):,} weight packets>"


def steps_of(program: Program) -> list[Step]:
    return program._steps
