"""One compilation, from a source to a linked code object."""

import json
import os
import posixpath
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from wavetank.binary import CodeObject
from wavetank.isa.effects import Control
from wavetank.support import files, progress
from wavetank.support.errors import CompileError, LoadError
from wavetank.toolchain import (
    commands,
    cuda_names,
    device_libraries,
    includes,
    library_repairs,
    prelude,
    printf,
)
from wavetank.toolchain.clang import Clang
from wavetank.toolchain.inputs import Inputs
from wavetank.toolchain.options import Options
from wavetank.toolchain.provenance import recording
from wavetank.toolchain.source import Source
from wavetank.toolchain.tools import LinkFailed, ToolFailed, Workspace, new_workspace

_GENERIC_POINTERS = re.compile(r"--?(cl-)?std=cl([23]|c\+\+).*", re.IGNORECASE)


class BuiltCode(NamedTuple):
    data: bytes
    typed: bytes | None  # a second build with full debug information, if some type is known only from that
    sources: dict[str, str]  # by their paths in the line table
    inputs: Inputs
    warnings: str


def build(source: Source, options: Options) -> BuiltCode:
    with progress.task(f"Compiling {os.path.basename(source.name)}"), new_workspace() as workspace:
        try:
            return _Build(source, options, workspace).run()
        except ToolFailed as failure:
            reported = CompileError(f"cannot compile {source.name} for {options.target}:\n{failure}")
            reported.summary = failure.first_error
            raise reported from None
        except LoadError as error:
            raise CompileError(str(error)) from None


def link(code: CodeObject) -> bytes:
    with new_workspace() as workspace:
        path = workspace.write("input.o", code.data)
        workspace.aliases[path] = code.name
        try:
            return workspace.link(path)
        except ToolFailed as failure:
            raise LoadError(f"cannot link {code.name}:\n{failure}") from None


def clean_overlay(workspace: Workspace, included: dict[str, bytes | None]) -> list[str]:
    """Show clang clean UTF-8 at the files' own paths, so that includes and messages stay right."""
    # A file with no byte-order mark stays as it is: it may be data for #embed, and strings keep their bytes.
    marked = (b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")
    texts = {
        path: files.decode_text(data) for path, data in included.items() if data and data.startswith(marked)
    }
    entries = [
        {
            "type": "file",
            "name": os.path.abspath(path),
            "external-contents": workspace.write(f"clean/{number}", text.encode()),
        }
        for number, (path, text) in enumerate(texts.items())
    ]
    overlay = json.dumps({"version": 0, "use-external-names": False, "roots": entries}, ensure_ascii=False)
    return ["-ivfsoverlay", workspace.write("overlay.json", os.fsencode(overlay))]


class _Build:
    def __init__(self, source: Source, options: Options, workspace: Workspace) -> None:
        self.source = source
        self.options = options
        self.workspace = workspace
        self.clang = Clang(workspace, options.flags)
        self.included = includes.scan(source, options.flags)
        self.library_headers: Path | None = None
        self.warnings = ""
        self.uses_libraries = False
        self.command: tuple[list[str], bytes] = ([], b"")
        self.object = str(workspace.folder / "compiled.o")
        workspace.aliases |= {source.path: source.name, self.object: source.name}

    def run(self) -> BuiltCode:
        make = {"hip": self._hip, "opencl": self._opencl, "asm": self._assembly}[self.source.language]
        data = make()
        if self._needs_version_4(data):
            self.options = replace(self.options, flags=(*self.options.flags, "-mcode-object-version=4"))
            data = make()
        typed = self._typed(data)
        self.clang.dependencies.tried |= set(self.included)
        return BuiltCode(data, typed, self._sources(), self.clang.dependencies.inputs(), self.warnings)

    def _needs_version_4(self, data: bytes) -> bool:
        """From v5 on, clang 22 makes a called function on gfx8 read the apertures through a null pointer."""
        chosen = any(flag.startswith("-mcode-object-version") for flag in self.options.flags)
        if chosen or self.source.language == "asm" or not self.options.is_gfx8:
            return False
        from wavetank import isa

        code = CodeObject(data, self.source.name)
        image = code.image(0)
        found = (
            each for span in code.code for each in isa.instructions(image[span.start : span.stop], "gfx803")
        )
        return any(each.effects.control is Control.INDIRECT_CALL for each in found)

    def _hip(self) -> bytes:
        first = prelude.text(self.options, self.source, self.included)
        path = self.workspace.write("prelude.h", first.encode())
        extra = [*self._printf("-mlink-builtin-bitcode"), *clean_overlay(self.workspace, self.included)]
        extra += cuda_names.flags(self.workspace)
        kind = printf.kind_flag(self.source, self.included)
        try:
            return self._compile([kind, *commands.hip(self.options, path, None), *extra])
        except LinkFailed as failure:
            if not (needed := device_libraries.first_function(failure.undefined)):
                raise
        libraries = self._libraries(f"{self.source.name} calls {needed}")
        return self._compile([kind, *commands.hip(self.options, path, libraries), *extra])

    def _opencl(self) -> bytes:
        libraries = self._libraries(f"{self.source.name} is OpenCL", opencl=True)
        if any(map(_GENERIC_POINTERS.fullmatch, self.options.flags)):
            libraries = library_repairs.with_generic_pointers(libraries)
        arguments = [
            *commands.opencl(self.options, libraries),
            *clean_overlay(self.workspace, self.included),
        ]
        try:
            return self._compile(arguments)
        except LinkFailed as failure:
            # Calls to it are made after the libraries have been linked and trimmed.
            if printf.FUNCTION not in failure.undefined:
                raise
        return self._compile([*arguments, *self._printf("-mlink-bitcode-file")])

    def _assembly(self) -> bytes:
        # The assembler reads only real files, so it gets a clean copy.
        folder, name = os.path.split(self.source.path)
        text = includes.paste(self.source, self.options.flags, _texts(self.included))
        self.clang.dependencies.note_assembly(self.included, text)
        main = self.workspace.write(f"copy/{name}", text.encode(errors="surrogateescape"))
        self.workspace.aliases[main] = self.source.name
        renamed = f"-fdebug-prefix-map={os.path.dirname(main)}={folder or os.curdir}"
        return self._compile(
            [renamed, *commands.assembly(replace(self.source, text=text), self.options)], main
        )

    def _compile(self, arguments: list[str], main: str | None = None) -> bytes:
        stdin = b""
        if main is None and self.source.is_file:
            main = self.source.path
        elif main is None:
            main, stdin = "-", f'#line 1 "{self.source.name}"\n{self.source.text}'.encode()
        flags = self.options.flags
        if self.source.language == "hip" and "-nogpuinc" not in flags:
            flags = tuple(includes.with_installs_last(flags))
        self.command = ([*arguments, *flags, main], stdin)
        self.warnings = self._clang()
        if not os.path.exists(self.object):
            raise ToolFailed(f"with the flags {' '.join(self.options.flags)} the compiler makes no code")
        return recording.attach(self.workspace.link_object(self.object), self.clang.recording)

    def _clang(self, *more: str) -> str:
        arguments, stdin = self.command
        try:
            return self.clang.generate(
                [*arguments, *more], self.options.target, self.object, stdin, record=not more
            )
        except ToolFailed:
            if not self.uses_libraries or "-O0" not in self.options.flags:
                raise
        # The libraries branch on the target, and -O0 keeps the branches with other targets' instructions.
        # A second step optimises them away, and leaves the user's functions alone: they are marked optnone.
        bitcode = str(self.workspace.folder / "compiled.bc")
        warnings = self.clang.run([*arguments, *more, "-emit-llvm", "-o", bitcode], stdin)
        self.clang.generate([*commands.bitcode(self.options), bitcode], self.options.target, self.object)
        return warnings

    def _typed(self, data: bytes) -> bytes | None:
        code = CodeObject(data, self.source.name)
        described = not code.variables and all(kernel.self_describing for kernel in code.kernels.values())
        if described or self.source.language == "asm":
            return None
        try:
            self._clang(*commands.WITH_TYPES)
            return self.workspace.link(self.object)
        except ToolFailed:
            return None  # The code itself is fine; a launch will ask for NumPy scalars.

    def _libraries(self, reason: str, opencl: bool = False) -> device_libraries.Libraries:
        libraries = device_libraries.find(reason, opencl)
        self.uses_libraries = True
        if libraries.headers:
            self.library_headers = libraries.headers
            self.workspace.aliases[f"{libraries.headers}{os.sep}"] = ""
        self.clang.dependencies.tried |= libraries.unpinned_files
        if self.options.is_gfx8 and self.options.version == 4:
            return library_repairs.with_queue_pointer(libraries)
        return libraries

    def _printf(self, flag: str) -> list[str]:
        return ["-Xclang", flag, "-Xclang", printf.bitcode(self.workspace, self.options.version)]

    def _sources(self) -> dict[str, str]:
        """The texts of the user's files, by their paths in the line table."""
        read = (path for path in self.clang.dependencies.users() if Path(path).parent != self.library_headers)
        found = {path: includes.read(path) for path in read} | self.included
        texts = {path: text for path, text in _texts(found).items() if "\0" not in text}
        texts[self.source.path] = self.source.text
        return {posixpath.normpath(path): text for path, text in texts.items()}


def _texts(contents: dict[str, bytes | None]) -> dict[str, str]:
    return {path: files.decode_text(data) for path, data in contents.items() if data is not None}
