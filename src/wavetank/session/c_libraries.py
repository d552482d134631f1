"""Building the thin C libraries that go into a program's processes, with the bundled compiler."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wavetank.support import progress
from wavetank.support.errors import CompileError
from wavetank.toolchain import host, paths
from wavetank.toolchain.tools import ToolFailed, Workspace, new_workspace


class Builder:
    def __init__(self, workspace: Workspace, includes: tuple[Path, ...]) -> None:
        self.workspace, self._includes = workspace, includes

    def compile(self, name: str, text: str) -> str:
        """Returns the path of the object."""
        source = self.workspace.write(f"{name}.c", text.encode())
        return self._object(name, source, f"-I{paths.HEADERS}", *host.bundled().flags(cxx=False))

    def compile_cxx(self, source: Path, *flags: str) -> str:
        """The `flags` must name its standard library."""
        return self._object(source.stem, str(source), *flags)

    def _object(self, name: str, source: str, *own: str) -> str:
        flags = ["-c", "-O1", "-w", "-fPIC", "-fvisibility=hidden", "-fno-stack-protector", *own]
        output = f"{self.workspace.folder}/{name}.o"
        self.workspace.run("clang", [*flags, *(f"-I{each}" for each in self._includes), source, "-o", output])
        return output

    def link(self, output: Path, *arguments: str) -> None:
        """Every process has the C library, but before glibc 2.34 that lacks `dlopen` and threads."""
        needed = [self.stand_in("libdl.so.2"), self.stand_in("libpthread.so.0")]
        self.workspace.run(
            "ld.lld", ["-shared", "-Bsymbolic", "-znodelete", *arguments, *needed, "-o", str(output)]
        )

    def stand_in(self, soname: str) -> str:
        """An empty library. One that is linked with it needs `soname`."""
        output, empty = self.workspace.folder / soname, self.workspace.folder / "empty.o"
        if not empty.exists():
            self.compile("empty", "")
        if not output.exists():
            self.workspace.run("ld.lld", ["-shared", "-soname", soname, str(empty), "-o", str(output)])
        return str(output)


@contextmanager
def building(what: str, *includes: Path) -> Iterator[Builder]:
    with progress.task(f"Building {what}"), new_workspace() as workspace:
        try:
            yield Builder(workspace, includes)
        except ToolFailed as failure:
            raise CompileError(f"cannot build {what}:\n{failure}") from None
