"""What can go wrong when programming the NPU."""

from typing import Literal

from wavetank.support.errors import CompileError, Error, KernelFault

FaultKind = Literal["encoding", "address", "shape", "weights", "value"]


class OperandError(Error, ValueError):
    """An argument does not fit its field, or an array is not what the call takes."""


class AssemblyError(CompileError):
    """A mistake in NPU assembly. `line` and `column` count from 1."""

    def __init__(self, message: str, *, line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.line = line
        self.column = column


class Fault(KernelFault):
    """An instruction that the NPU refuses. The machine is as it was before that instruction.

    `pc` is the instruction's place in its program, counted from 0, and `word` is the instruction.
    """

    def __init__(self, message: str, *, kind: FaultKind, pc: int | None = None, word: int | None = None):
        super().__init__(message, pc=pc)
        self.kind = kind
        self.word = word


class HostHazard(Error):
    """The host touched words of its window that an async copy may still be using."""


class ModelError(Error):
    """A language model cannot be found, read or run, or a prompt does not suit it."""
