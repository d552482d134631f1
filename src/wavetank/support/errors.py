"""Every error that a user can cause."""


class Error(Exception):
    """The base of all wavetank errors. Its message is complete without a traceback."""

    summary = ""  # One line that can stand for a message of many.


class FileError(Error):
    """A file cannot be read or written."""


class ChipError(Error):
    """An unknown preset, or a chip file with a wrong key or value."""


class CompileError(Error):
    """The source does not compile, or the toolchain lacks something."""


class LoadError(Error):
    """A binary is damaged, foreign, or built for another chip."""


class LaunchError(Error):
    """A kernel name, a launch shape, an argument or an allocation is wrong."""


class UnsupportedInstruction(Error):
    """A wave reached bytes that are no instruction, or an instruction that is not simulated."""


class KernelFault(Error):
    """A kernel did something that stops it, such as an out-of-bounds access.

    The attributes repeat the parts of the message, and are None where they do not apply.
    """

    is_bad_address = False  # It read or wrote where it may not.

    def __init__(
        self,
        message: str,
        *,
        buffer: str | None = None,
        offset: int | None = None,
        work_item: tuple[int, int, int] | None = None,
        workgroup: tuple[int, int, int] | None = None,
        pc: int | None = None,
        source: str | None = None,
    ) -> None:
        super().__init__(message)
        self.buffer = buffer
        self.offset = offset
        self.work_item = work_item
        self.workgroup = workgroup
        self.pc = pc
        self.source = source


class BudgetExceeded(KernelFault):
    """A launch used up its instruction budget."""
