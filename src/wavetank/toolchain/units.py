"""One source file of a program: its device code for each target, and the host object that holds it."""

import os
import re
from pathlib import Path

from wavetank.binary import bundles
from wavetank.binary.lines import SYSTEM_PREFIX
from wavetank.support import cache, files
from wavetank.toolchain import (
    commands,
    cuda_names,
    device_libraries,
    includes,
    library_repairs,
    options,
    paths,
    prelude,
    printf,
    rdc,
    source,
)
from wavetank.toolchain.build import clean_overlay
from wavetank.toolchain.clang import Clang
from wavetank.toolchain.command_line import CommandLine, Input
from wavetank.toolchain.host import Host
from wavetank.toolchain.options import Options
from wavetank.toolchain.provenance import recording
from wavetank.toolchain.tools import LinkFailed, ToolFailed

_MENTIONS_GPU = re.compile(r"(?i)hip|cuda|roc(prim|wmma|rand)|thrust|__(global|device|host|constant)__")
# A call or a load that two branches share would have the line of neither, or that of the wrong one.
_KEEP_LINES = ("-mllvm", "-enable-tail-merge=false", "-mllvm", "-sink-common-insts=false")


class TranslationUnit:
    """`warnings` collects what the compiler prints."""

    def __init__(self, given: Input, line: CommandLine, host: Host, clang: Clang) -> None:
        self.given, self.line, self.host, self.clang, self.workspace = (
            given,
            line,
            host,
            clang,
            clang.workspace,
        )
        self.warnings: list[str] = []
        self.language = given.language
        self.overlay: list[str] = []
        if self.language.startswith("hip"):
            self._read()
        elif self.language == "assembler":  # No preprocessor runs, so nothing lists its files.
            clang.dependencies.complete = False
        self.targets = [self._options(target) for target in line.targets]

    def _read(self) -> None:
        self._source = source.load(Path(self.given.path), "hip")
        self._included = included = includes.scan(self._source, self.line.flags)
        self.clang.dependencies.tried |= set(included)
        self.overlay = clean_overlay(self.workspace, included)
        if self.language == "hip or c++":
            # Plain C++ needs no device pass, and may have a float3 or a min of its own.
            texts = [*(files.decode_text(data) for data in included.values() if data), *self.line.flags]
            self.language = "hip" if any(map(_MENTIONS_GPU.search, texts)) else "c++"

    def _options(self, target: str) -> Options:
        flags = self.line.flags
        if target.startswith("gfx8") and not any(flag.startswith("-mcode-object-version") for flag in flags):
            flags = [*flags, "-mcode-object-version=4"]  # See _Build._needs_version_4.
        return options.of_program(target, flags)

    @property
    def is_hip(self) -> bool:
        return self.language == "hip"

    def device_code(self) -> dict[str, bytes]:
        make = (
            self._bitcode if self.line.relocatable or "-emit-llvm" in self.line.flags else self._code_object
        )
        return {each.target: make(each) for each in self.targets}

    def host_step(self, stop: str, output: str) -> None:
        """Compile the host's side as far as the flag `stop` says."""
        arguments = [stop, "-fPIE"]
        if self.is_hip:
            arguments += ["--cuda-host-only", "-nogpulib"]
            if stop in ("-c", "-S") and self.line.side != "host":
                arguments += self._embedding(self.device_code())
        if stop == "-c" and not self.language.startswith("assembler"):
            # Findings name the host's lines too. The user's own -g or -g0 comes later, and so wins.
            arguments += ["-gline-tables-only", *self._system_prefixes(), *_KEEP_LINES]
        asked = self.line.dependencies or any(flag.startswith("-Wp,-M") for flag in self.line.flags)
        if not asked and stop not in ("-M", "-MM"):
            self._clang(self.targets[0], arguments, output)
            return
        # A run writes one list of dependencies, so ours takes a run of its own if no device pass has made it.
        if stop in ("-c", "-S") and (not self.is_hip or self.line.side == "host"):
            self._clang(self.targets[0], [*arguments, "-E", "-w"], os.devnull)
        self.clang.dependencies.complete = False
        command = self._command(self.targets[0], [*arguments, *self.line.dependencies])
        self._warn(self.workspace.run("clang", [*command, "-o", output]))

    def preprocess(self, flag: str) -> bytes:
        """The host's side with one more flag. It counts for no warning and no dependency."""
        output = self.workspace.folder / "preprocessed"
        side = ["--cuda-host-only", "-nogpulib"] if self.is_hip else []
        self.workspace.run(
            "clang", [*self._command(self.targets[0], ["-E", "-fPIE", flag, *side]), "-o", str(output)]
        )
        return output.read_bytes()

    def device_step(self, stop: str, target: Options, output: str) -> None:
        # Beside the host's side, `device_code` has fetched them if the code needs them.
        links = stop == "-S" and (self.line.side == "device" or device_libraries.are_at_hand())
        libraries = self._libraries(target, f"{self.given.path} is compiled to text") if links else None
        self._clang(target, [stop, *self._device_flags(target, libraries)], output)

    def _embedding(self, members: dict[str, bytes]) -> list[str]:
        if self.line.relocatable:
            return [
                "-Xclang",
                "-fembed-offload-object=" + self.workspace.write("device.rdc", rdc.pack(members)),
            ]
        bundle = self.workspace.write("device.hipfb", bundles.pack(members))
        return ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", bundle]

    def _code_object(self, target: Options) -> bytes:
        output = str(self.workspace.folder / "device.o")
        self.workspace.aliases[output] = self.given.path
        libraries = None
        if device_libraries.are_at_hand():
            libraries = self._libraries(target, "")
        else:
            try:
                self._clang(
                    target, ["-c", "-fhip-emit-relocatable", *self._device_flags(target, None)], output
                )
                return recording.attach(self.workspace.link_object(output), self.clang.recording)
            except LinkFailed as failure:
                if not (needed := device_libraries.first_function(failure.undefined)):
                    raise
            libraries = self._libraries(target, f"{self.given.path} calls {needed}")
        flags = self._device_flags(target, libraries)
        try:
            self._clang(target, ["-c", "-fhip-emit-relocatable", *flags], output)
        except ToolFailed:
            if "-O0" not in target.flags:
                raise
            # See _Build._clang.
            bitcode = self.workspace.write("device.bc", self._bitcode(target))
            self.clang.generate([*commands.bitcode(target), bitcode], target.target, output)
        return recording.attach(self.workspace.link(output), self.clang.recording)

    def _bitcode(self, target: Options) -> bytes:
        output = self.workspace.folder / "device.bc"
        libraries = self._libraries(target, f"{self.given.path} is compiled to bitcode")
        self._clang(target, ["-c", "-emit-llvm", *self._device_flags(target, libraries)], str(output))
        return output.read_bytes()

    def _libraries(self, target: Options, reason: str) -> device_libraries.Libraries:
        libraries = device_libraries.find(reason, opencl=False)
        self.clang.dependencies.tried |= libraries.unpinned_files
        needs_queue = target.is_gfx8 and target.version == 4
        return library_repairs.with_queue_pointer(libraries) if needs_queue else libraries

    def _device_flags(self, target: Options, libraries: device_libraries.Libraries | None) -> list[str]:
        return [
            *("--cuda-device-only", "--no-gpu-bundle-output", "-fhip-kernel-arg-name"),
            printf.kind_flag(self._source, self._included),
            f"--rocm-device-lib-path={libraries.bitcode}" if libraries else "-nogpulib",
            *commands.plain_traps(target),
            *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", printf.bitcode(self.workspace, target.version)),
            *self._system_prefixes(),
        ]

    def _system_prefixes(self) -> list[str]:
        folders = [paths.HEADERS, paths.zig_library(), *self.host.cxx_folders]
        return [f"-fdebug-prefix-map={folder}={SYSTEM_PREFIX}" for folder in folders]

    def _clang(self, target: Options, arguments: list[str], output: str) -> None:
        command = self._command(target, arguments)
        if "--cuda-device-only" in arguments:
            self._warn(self.clang.generate(command, target.target, output))
        else:
            self._warn(self.clang.run([*command, "-o", output]))

    def _command(self, target: Options, arguments: list[str]) -> list[str]:
        on_device, is_cxx = "--cuda-device-only" in arguments, self.language in ("hip", "c++")
        folders = [
            paths.HEADERS,
            paths.HEADERS / "cuda",
            *([paths.HEADERS / "openmp"] if self.line.openmp else []),
        ]
        return [
            *("-x", self.language, "-O3", "-D__WAVETANK_PROGRAM__", "-D__HIP_PLATFORM_AMD__=1"),
            *("-fno-crash-diagnostics", "-Wno-unused-command-line-argument", *self.overlay),
            *(word for folder in folders for word in ("-idirafter", str(folder))),
            *cuda_names.flags(self.workspace),
            *self.host.flags(is_cxx),
            *(word for folder in self.line.late_folders for word in ("-idirafter", folder)),
            *(self._hip_flags(target) if self.is_hip else []),
            *arguments,
            *(target.flags if self.is_hip else self.line.flags),
            # A full -g can change the schedule, and line tables alone do not.
            *(["-gline-tables-only"] if on_device else []),
            *(["-v"] if self.line.verbose and not on_device else []),
            self.given.path,
        ]

    def _warn(self, text: str) -> None:
        # Each pass repeats the warnings of the one before.
        if text and _gist(text) not in map(_gist, self.warnings):
            self.warnings.append(text)

    def _hip_flags(self, target: Options) -> list[str]:
        first = self.workspace.write("prelude.h", prelude.text(target, self._source, self._included).encode())
        # Both sides must give a static variable or kernel the same name, and other files another.
        identity = cache.key(os.path.abspath(self.given.path), *self.line.flags)
        return [
            *(f"--offload-arch={target.target}", "-nogpuinc", *commands.hip_dialect(target, first)),
            *(["-fgpu-rdc"] if self.line.relocatable else []),
            # One side alone is joined to the other by hand, through the plain name __hip_fatbin.
            "-fuse-cuid=none" if self.line.side and not self.line.relocatable else f"-cuid={identity}",
            "--no-offload-new-driver",
        ]


def _gist(warnings: str) -> str:
    return re.sub(r" when compiling for \S+", "", warnings)
