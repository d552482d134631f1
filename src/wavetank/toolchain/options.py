"""The options of one compilation, checked."""

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from wavetank.isa import targets
from wavetank.support.errors import CompileError

_DEFAULT_VERSION = 6
_ONLY_WAVE64_BEFORE = 10
_WAVE_FLAGS = {"-mwavefrontsize64": 64, "-mno-wavefrontsize64": 32}
# These would make something other than one code object for the chosen target.
_REFUSED = re.compile(
    r"-(o|E|S|M|MM|emit-llvm|fsyntax-only|target|fgpu-rdc|flto(=.*)?|-gpu-bundle-output|###)"
    r"|--?(target|mcpu|offload-arch|cuda-gpu-arch|amdgpu-target|output)=.*"
)


@dataclass(frozen=True)
class Options:
    target: str  # may carry features, as in "gfx90a:xnack-"
    wave: int | None
    cu_mode: bool
    defines: tuple[tuple[str, str], ...]
    flags: tuple[str, ...]

    @property
    def processor(self) -> str:
        return self.target.partition(":")[0]

    @property
    def has_wave32(self) -> bool:
        return targets.generation_of(self.processor) >= _ONLY_WAVE64_BEFORE

    @property
    def is_gfx8(self) -> bool:
        return targets.generation_of(self.processor) == 8

    @property
    def lanes(self) -> int:
        return self.wave or (32 if self.has_wave32 else 64)

    @property
    def version(self) -> int:
        chosen = [re.fullmatch(r"-mcode-object-version=(\d)", flag) for flag in self.flags]
        return next((int(match[1]) for match in reversed(chosen) if match), _DEFAULT_VERSION)


def check(target: object, wave: object, cu_mode: object, defines: object, flags: object) -> Options:
    if not isinstance(target, str) or target.partition(":")[0] not in targets.PROCESSORS.values():
        raise CompileError(f"unknown target {target!r}; a target is named like gfx1010 or gfx10-3-generic")
    if isinstance(wave, bool) or not isinstance(wave, numbers.Integral | None) or wave not in (None, 32, 64):
        raise CompileError(f"wave must be 32 or 64, not {wave!r}")
    if not isinstance(cu_mode, numbers.Integral | None) and not _is_boolean(cu_mode):
        raise CompileError(f"cu_mode must be True or False, not {cu_mode!r}")
    checked = _flags(flags)
    lanes = None if wave is None else int(wave)
    lanes = next((_WAVE_FLAGS[flag] for flag in reversed(checked) if flag in _WAVE_FLAGS), lanes)
    options = Options(target, lanes, bool(cu_mode), _defines(defines), checked)
    if lanes == 32 and not options.has_wave32:
        raise CompileError(f"{options.processor} has only wave64; wave32 needs an RDNA target")
    return options


def of_program(target: str, flags: Sequence[str]) -> Options:
    """For a hipcc command line, whose one choice of wave size covers targets that have no choice."""
    options = replace(check(target, None, False, None, ()), flags=_newer_standard(flags))
    lanes = next((_WAVE_FLAGS[flag] for flag in reversed(flags) if flag in _WAVE_FLAGS), None)
    return replace(options, wave=lanes, cu_mode="-mcumode" in flags) if options.has_wave32 else options


def _flags(flags: object) -> tuple[str, ...]:
    if flags is None:
        return ()
    if isinstance(flags, str | bytes) or not isinstance(flags, Iterable):
        raise CompileError(f'flags must be a list of strings, such as ["-O0"], not {flags!r}')
    checked = tuple(flags)
    for flag in checked:
        if not isinstance(flag, str) or "\0" in flag:
            raise CompileError(f"the flag {flag!r} is not a string of text")
        if _REFUSED.fullmatch(flag):
            raise CompileError(
                f"the flag {flag} is not allowed: the result is one code object for the device"
            )
    return _newer_standard(checked)


def _newer_standard(flags: Sequence[str]) -> tuple[str, ...]:
    """Our HIP headers need C++14, which C++11 code also is."""
    return tuple(re.sub(r"^(--?std=(?:c|gnu)\+\+)(11|0x)$", r"\g<1>14", flag) for flag in flags)


def _defines(defines: object) -> tuple[tuple[str, str], ...]:
    if defines is None:
        return ()
    if not isinstance(defines, Mapping):
        raise CompileError(f'defines must be a mapping, such as {{"TILE": 16}}, not {defines!r}')
    return tuple((name, _definition(name, value)) for name, value in defines.items())


def _definition(name: object, value: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", name):
        raise CompileError(f"cannot define {name!r}: it is not a macro name")
    if value is None:
        return "1"
    if _is_boolean(value):
        return str(int(bool(value)))
    if not isinstance(value, str | numbers.Real) or re.search(r"[\0\r\n]", str(value)):
        raise CompileError(f"cannot define {name} as {value!r}: a value is a number or one line of text")
    return str(value)


def _is_boolean(value: object) -> bool:
    """Python's or NumPy's. The latter is known by its attributes, since importing NumPy would slow hipcc."""
    is_scalar = getattr(value, "shape", None) == ()
    return isinstance(value, bool) or (is_scalar and getattr(value, "dtype", None) == "bool")
