"""A simulated GPU."""

import copy
import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from wavetank import binary, chips, isa, toolchain
from wavetank.isa.targets import are_relatives
from wavetank.runtime import arrays, images, watching
from wavetank.runtime.context import Context
from wavetank.runtime.images import Sampler
from wavetank.runtime.module import Module
from wavetank.runtime.streams import Stream
from wavetank.support import files
from wavetank.support.errors import ChipError, LoadError
from wavetank.system.system import System

if TYPE_CHECKING:
    from wavetank.runtime.streams.timeline import Timeline


class Device(Context):
    """A preset or the path of a chip file, with any of its keys overridden.

    `instruction_budget` stops a launch after that many wave-instructions. `stack_bytes` is each work-item's
    stack in a kernel that recurses or calls through pointers. `threads` is the most host threads for a run.
    """

    def __init__(
        self,
        chip: files.PathLike | chips.Chip = "rx5700xt",
        *,
        threads: int | None = None,
        instruction_budget: int | None = None,
        stack_bytes: int | None = None,
        **overrides: object,
    ) -> None:
        chosen = chips.load(chip, **overrides)
        if (watcher := watching.current()) and not isinstance(chip, chips.Chip):
            chosen = watcher.chip(chosen, overrides)
        super().__init__(System(chosen))
        self.threads, self.instruction_budget = threads, instruction_budget
        if stack_bytes is not None:
            self.stack_bytes = stack_bytes
        self._first, self._stream_numbers = self, itertools.count()

    def __repr__(self) -> str:
        return f"<wavetank.Device {self.name} ({self.target.name})>"

    def peer(self) -> "Device":
        """Another GPU of this kind, with these settings. The two share their addresses and their clock."""
        other = copy.copy(self)
        Context.__init__(other, self.system)
        other.threads, other.instruction_budget = self.threads, self.instruction_budget
        other.gpu.stack_bytes, other.gpu.overreads = self.gpu.stack_bytes, self.gpu.overreads
        return other

    @watching.watched(watching.Call.COMPILE)
    def compile(
        self,
        source: files.PathLike,
        lang: str | None = None,
        *,
        wave: int | None = None,
        cu_mode: bool = False,
        defines: Mapping[str, Any] | None = None,
        flags: Sequence[str] = (),
    ) -> Module:
        """Compile a .hip, .cu, .cl or .s file, or source text in `lang`: "hip", "opencl" or "asm"."""
        options: dict[str, Any] = {"wave": wave, "cu_mode": cu_mode, "defines": defines, "flags": flags}
        build = functools.partial(toolchain.compile, source, target=self.target.name, lang=lang, **options)
        module = self.load(build())
        # Advice rebuilds it later, when a loop may have changed the caller's dict or list.
        kept = {"defines": dict(defines or {}), "flags": copy.copy(flags)}
        module.recompile = functools.partial(build, **kept)
        return module

    @watching.watched(watching.Call.LOAD)
    def load(self, source: files.PathLike | bytes | binary.CodeObject) -> Module:
        """Load a code object, an offload bundle or a fat binary, from a path or from bytes."""
        if isinstance(source, binary.CodeObject):
            found = [source]
        elif isinstance(source, bytes | bytearray | memoryview):
            found = binary.read(bytes(source), "the binary", self.runs)
        elif isinstance(source, str) or hasattr(source, "__fspath__"):
            found = binary.read(
                files.read_bytes(source, binary.MAX_BINARY_BYTES), Path(source).name, self.runs
            )
        else:
            raise LoadError(f"a binary is a path or bytes, not {type(source).__name__}")
        return Module(self, [toolchain.linked(code) for code in self._choose(found)])

    def array(self, data: ArrayLike, dtype: DTypeLike | None = None) -> arrays.DeviceArray:
        """A copy of the data that stays on the device between launches."""
        return arrays.copy_of(self, data, dtype)

    def zeros(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> arrays.DeviceArray:
        return arrays.zeros(self, shape, dtype)

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> arrays.DeviceArray:
        """An array that nothing has written, as hipMalloc gives. `check` reports any use of its values."""
        return arrays.empty(self, shape, dtype)

    def stream(self, name: str | None = None, *, timed: bool = True) -> Stream:
        """A queue of launches and copies. Timed streams overlap on the device's `clock`."""
        name = f"stream {next(self._stream_numbers)}" if name is None else str(name)
        with self.lock:  # Two threads must not each make a clock.
            return Stream(self, name, self.clock if timed else None)

    @functools.cached_property
    def clock(self) -> "Timeline":
        """When each command of the timed streams ran."""
        from wavetank.runtime.streams.timeline import Timeline

        return Timeline(self.system) if self._first is self else self._first.clock

    def image(
        self,
        source: images.Source,
        format: str | None = None,
        *,
        kind: str | None = None,
        levels: images.Levels = 1,
        tiled: bool = True,
        dcc: bool = True,
    ) -> images.Image:
        """An image from an array or a PNG file, or of zeros from a tuple such as (height, width)."""
        return images.make(self, source, format, kind, levels, tiled, dcc)

    sampler = Sampler

    def runs(self, target: str) -> bool:
        """Whether code that is built for that target runs here."""
        return _runs_on(target, self.target.name)

    def _choose(self, found: list[binary.CodeObject]) -> list[binary.CodeObject]:
        """The code objects for this chip. Those built for it come before generic ones."""
        fitting = [code for code in found if code.target == self.target.name]
        fitting = fitting or [code for code in found if self.runs(code.target)]
        if not fitting:
            targets = sorted({code.target for code in found})
            raise LoadError(
                f"{found[0].name} is built for {', '.join(targets)}, but {self.name} is {self.target.name}; "
                + _advice(targets)
            )
        return fitting


def _runs_on(built_for: str, chip: str) -> bool:
    try:
        return isa.runs_on(built_for, chip)
    except ChipError:
        return False


def _advice(targets: list[str]) -> str:
    presets = {name: chips.load(name).target for name in chips.presets()}
    if fitting := [name for name, own in presets.items() if any(_runs_on(target, own) for target in targets)]:
        return f"use the preset {' or '.join(fitting)}"
    for target in targets:
        for name, own in presets.items():
            if _runs_on(target, target) and are_relatives(target, own):
                return f'use the preset {name} with target="{target}"'
    return "no preset fits it"
