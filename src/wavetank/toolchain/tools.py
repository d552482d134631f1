"""Running clang and lld in a scratch folder."""

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from wavetank.support.errors import CompileError
from wavetank.toolchain import paths

TIME_LIMIT_SECONDS = 1800

_MAX_MESSAGE = 20_000
# These are meant for the host's compiler. A program's command line takes in those that apply to it.
_HOST_VARIABLES = re.compile(r"CPATH|\w+_INCLUDE_PATH|CCC_\w+|HIP_\w+|ROCM_PATH|DEPENDENCIES_OUTPUT")

OutputFilter = Callable[[str], str]  # Takes a report out of what a tool printed, and returns the rest.


class ToolFailed(Exception):
    """Its text is what the tool printed."""

    @property
    def first_error(self) -> str:
        """The line of the tool's first error, in the form that clang and lld give one; or nothing."""
        return next((line for line in str(self).splitlines() if "error:" in line), "")


class LinkFailed(ToolFailed):
    """`undefined` has the symbols that the object uses and does not define, which a library may supply."""

    def __init__(self, message: str, undefined: list[str]) -> None:
        super().__init__(message)
        self.undefined = undefined


class Workspace:
    """A scratch folder whose path never shows in a message."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.aliases = {f"{paths.HEADERS}{os.sep}": "", f"{paths.zig_library()}{os.sep}": ""}

    def write(self, name: str, data: bytes) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return str(path)

    def run(
        self, tool: str, arguments: Sequence[str], stdin: bytes = b"", filters: Sequence[OutputFilter] = ()
    ) -> str:
        """Run one of the bundled tools. Returns its warnings."""
        environment = {name: text for name, text in os.environ.items() if not _HOST_VARIABLES.fullmatch(name)}
        return self.execute(tool, [str(paths.zig()), tool, *arguments], environment, stdin, filters)

    def execute(
        self,
        tool: str,
        command: Sequence[str],
        environment: dict[str, str],
        stdin: bytes = b"",
        filters: Sequence[OutputFilter] = (),
        log: Path | None = None,
    ) -> str:
        """`log` takes what the tool prints on stdout, which otherwise goes with its messages."""
        # LLVM prints its dumps a word at a time. Through a pipe, each would wake this process.
        with tempfile.TemporaryFile(dir=self.folder) as errors:
            try:
                done = subprocess.run(
                    command,
                    input=stdin,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=environment | {"TMPDIR": str(self.folder)},
                    timeout=TIME_LIMIT_SECONDS,
                )
            except subprocess.TimeoutExpired:
                raise ToolFailed(f"{tool} did not finish in {TIME_LIMIT_SECONDS} s") from None
            errors.seek(0)
            done.stderr = errors.read()
        if log:
            log.write_bytes(done.stdout)
        printed = os.fsdecode(done.stderr if log else done.stdout + done.stderr)
        for take_out in filters:
            printed = take_out(printed)
        message = self._readable(os.fsencode(printed).decode(errors="replace"))
        if done.returncode < 0:
            cause = f"signal {-done.returncode} ({signal.strsignal(-done.returncode)})"
            raise ToolFailed(f"{message}\n{tool} was stopped by {cause}".strip())
        if done.returncode:
            raise ToolFailed(message or f"{tool} ended with status {done.returncode}")
        return message

    def link(self, *arguments: str, filters: Sequence[OutputFilter] = ()) -> bytes:
        output = self.folder / "linked"
        # Nothing can override a symbol on the device, so code may refer to any of them directly.
        self.run(
            "ld.lld",
            ["-shared", "--no-undefined", "-Bsymbolic", "--threads=1", *arguments, "-o", str(output)],
            filters=filters,
        )
        return output.read_bytes()

    def link_object(self, path: str) -> bytes:
        try:
            return self.link(path)
        except ToolFailed as failure:
            raise LinkFailed(str(failure), _undefined_symbols(path)) from None

    def _readable(self, message: str) -> str:
        message = message.partition("PLEASE submit a bug report")[0]
        for path, alias in sorted(self.aliases.items(), key=lambda item: -len(item[0])):
            message = message.replace(path, alias)
        message = message.replace(f"{self.folder}{os.sep}", "")
        message = re.sub(r"(?m)^zig: ", "clang: ", message)
        # The messages quote the source, which must not be able to steer a terminal.
        message = re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "", message).strip()
        return message if len(message) <= _MAX_MESSAGE else f"{message[:_MAX_MESSAGE]}\n[cut short]"


def _undefined_symbols(path: str) -> list[str]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    try:
        with open(path, "rb") as stream:
            table = ELFFile(stream).get_section_by_name(".symtab")
            symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
            return [symbol.name for symbol in symbols if symbol.name and symbol["st_shndx"] == "SHN_UNDEF"]
    except (ELFError, FileNotFoundError):  # The user's flags can make the compiler write something else.
        return []


@contextmanager
def new_workspace() -> Iterator[Workspace]:
    try:
        with tempfile.TemporaryDirectory(prefix="wavetank-", ignore_cleanup_errors=True) as folder:
            yield Workspace(Path(folder).resolve())
    except OSError as error:
        raise CompileError(f"cannot run the compiler: {error.strerror or error}") from None
