"""Which release of Triton compiles for which chip. On the wrong one it may abort the whole process."""

import functools
import os
import re
from collections.abc import Callable
from typing import Any

import triton

from wavetank import chips
from wavetank.frontends.triton.errors import UnsupportedChip
from wavetank.runtime import Device
from wavetank.session.python import attached
from wavetank.support.errors import CompileError

OLDEST = (3, 8)
ALWAYS = ("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201")
_UNTIL_3_8 = ("gfx1030", "gfx1010")
_USES_BUFFERS = os.environ.get("AMDGCN_USE_BUFFER_OPS", "1").lower() not in ("0", "false", "off", "no", "n")
_HALF_DOT = re.compile(r"tt\.dot .* : tensor<[\dx]*xf16")


@functools.cache
def release() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", triton.__version__)[:2]))


def targets() -> tuple[str, ...]:
    return ALWAYS + _UNTIL_3_8 if release() == OLDEST else ALWAYS


def check(device: Device) -> None:
    if release() < OLDEST:
        raise CompileError(f"wavetank needs Triton 3.8 or later, and this is {triton.__version__}")
    if device.target.base not in targets():
        presets = [name for name in chips.presets() if chips.load(name).target in targets()]
        older = ", or install Triton 3.8" if device.target.base in _UNTIL_3_8 else ""
        raise UnsupportedChip(
            f"Triton {triton.__version__} does not compile for {device.name} ({device.target.name}); "
            f"use {', '.join(presets[:-1])} or {presets[-1]}{older}"
        )
    if device.target.base == "gfx1010":
        _guard_dots()


def prepare(device: Device) -> None:
    """Before each compile. Triton gives gfx1010 the buffer descriptors of GCN, which there reach nothing."""
    if release() == OLDEST and _USES_BUFFERS:
        wanted = device.target.base != "gfx1010"
        if triton.knobs.amd.use_buffer_ops != wanted:
            triton.knobs.amd.use_buffer_ops = wanted
        if not wanted:
            attached.session().notice(
                "Triton's buffer instructions are wrong for gfx1010, so AMDGCN_USE_BUFFER_OPS=0 is in effect"
            )


@functools.cache
def _guard_dots() -> None:
    from triton.backends.amd.compiler import HIPBackend

    lower: Callable[..., Any] = HIPBackend.make_ttgir

    def guarded(module: Any, metadata: Any, options: Any) -> Any:
        if options.arch == "gfx1010" and _HALF_DOT.search(str(module)):
            raise CompileError(
                f"Triton {triton.__version__} aborts on a tl.dot of float16 for gfx1010; "
                "convert the operands to float32, or use rx6900xt"
            )
        return lower(module, metadata, options)

    HIPBackend.make_ttgir = staticmethod(guarded)
