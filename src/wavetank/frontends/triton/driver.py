"""Triton's driver interface, over a simulated device."""

import dataclasses
import functools
import importlib
import linecache
from collections.abc import Callable
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from wavetank import binary
from wavetank.chips.residency import MAX_GROUP_SIZE
from wavetank.frontends.torch import connection, properties
from wavetank.frontends.triton import autotuning, benchmarks, events, pairings
from wavetank.frontends.triton.launcher import Function, Launcher
from wavetank.runtime import Device
from wavetank.session import clocks
from wavetank.session.python import attached
from wavetank.session.settings import TORCH_CHIP

_SLOW_FLUSH_SECONDS = 1.0


class Driver(DriverBase):  # type: ignore[misc]
    """With no device of its own, it uses the session's."""

    def __init__(self, device: Device | None = None) -> None:
        self._device = device
        self._checked: Device | None = None
        # Triton caches kernels by the device's number, so each kind of chip needs one of its own. Those
        # caches outlive a driver, so the numbers are kept with Triton's own record of its drivers.
        self._numbers: dict[tuple[str, int], int] = vars(triton.runtime.driver).setdefault(
            "wavetank_numbers", {}
        )
        self.utils, self.launcher_cls = _Utilities(self), Launcher
        autotuning.separate_chips()

    @property
    def device(self) -> Device:
        device = self._device or attached.session().device(default=TORCH_CHIP)
        if device is not self._checked:
            pairings.check(device)
            self._checked = device
        return device

    @property
    def launches_here(self) -> bool:
        """On a device of this process: for CPU tensors, a chip of the caller's or a block of a test's."""
        if not connection.has_tensors():
            return True
        return (self._device is not None or attached.is_in_block()) and not connection.is_capturing()

    @classmethod
    def is_active(cls) -> bool:
        return True

    def map_python_to_cpp_type(self, ty: str) -> str:
        from triton.backends.amd.driver import ty_to_cpp

        return str(ty_to_cpp(ty))

    def get_current_target(self) -> Any:
        return GPUTarget("hip", self.device.target.name, self.device.chip.default_wave)

    def get_current_device(self) -> int:
        pairings.prepare(self.device)  # Triton asks this first in every launch.
        chip = self.device.chip
        return self._numbers.setdefault((chip.target, chip.lds_kib_per_group), len(self._numbers))

    def set_current_device(self, device: object) -> None:
        """PyTorch's current device counts, and not Triton's number for its kind."""

    def get_current_stream(self, device: object = None) -> int:
        return connection.current_stream() if connection.is_open() else 0

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        found = properties.of_chip(self.device.chip)
        return found.major, found.minor

    def get_active_torch_device(self) -> Any:
        import torch

        return (
            torch.device("cuda", torch.cuda.current_device())
            if connection.is_claimed()
            else torch.device("cpu")
        )

    def get_device_interface(self) -> Any:
        return importlib.import_module("torch.cuda") if connection.is_open() else events

    def get_benchmarker(self) -> Callable[..., Any]:
        return benchmarks.trial

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def clear_cache(self, cache: object) -> None:
        """Triton's own `do_bench` repeats until its time is up. A slow flush leaves room for one run."""
        self.device.flush_caches()
        attached.session().seconds += _SLOW_FLUSH_SECONDS


class _Utilities:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver

    def get_device_properties(self, number: object = None) -> dict[str, object]:
        device = self._driver.device
        found = properties.of_chip(device.chip)
        return {
            "arch": device.target.name,
            "max_shared_mem": found.shared_memory_per_block,
            "max_num_regs": found.regs_per_multiprocessor,
            "multiprocessor_count": found.multi_processor_count,
            "sm_clock_rate": found.clock_rate,
            "mem_clock_rate": found.memory_clock_rate,
            "mem_bus_width": found.memory_bus_width,
            "warpSize": found.warp_size,
            "max_threads_per_sm": found.max_threads_per_multi_processor,
            "cooperativeLaunch": 1,
        }

    def load_binary(self, name: str, data: bytes, shared: int, number: object) -> tuple[object, ...]:
        """The module, the function, its registers, its spilled dwords and its largest workgroup."""
        code = binary.CodeObject(data, name, functools.partial(_sources, binary.CodeObject(data, name)))
        info = next(each for each in code.kernels.values() if each.name == name)
        return code, Function(code, info), info.vgprs, info.descriptor.scratch_bytes // 4, MAX_GROUP_SIZE

    def unload_module(self, module: object) -> None:
        """The garbage collector does it."""


def _sources(code: binary.CodeObject) -> dict[str, str]:
    """The text that Triton compiled, which it too took from `linecache`. That has a notebook's cells."""
    lines = (code.line(address) for span in code.code for address in span[::4])
    texts = {file: "".join(linecache.getlines(file)) for file in {line.file for line in lines if line}}
    return {file: text for file, text in texts.items() if text}


def replace_benchmarks() -> Callable[[], None]:
    """Returns a function that puts Triton's own back."""
    names = [name for name in dir(triton.testing) if name.startswith("do_bench")]
    originals = {name: getattr(triton.testing, name) for name in names}
    for name in names:
        setattr(triton.testing, name, benchmarks.graph if "cudagraph" in name else benchmarks.do_bench)
    return lambda: vars(triton.testing).update(originals)


def replace_amds() -> None:
    """PyTorch says that it has an AMD GPU, so Inductor makes the driver of that name the active one."""
    from triton.backends import backends

    backends["amd"] = dataclasses.replace(backends["amd"], driver=Driver)


def hold_clocks() -> None:
    """Compiling, tuning and Triton's own way to a launch take the program no time."""
    from triton.compiler import CompiledKernel

    triton.compile = triton.compiler.compile = clocks.held(triton.compiler.compile)
    for kind in (triton.JITFunction, triton.runtime.Autotuner):
        kind.run = clocks.held(kind.run)
    CompiledKernel.__getitem__ = clocks.held(CompiledKernel.__getitem__)


def install(device: Device | None = None) -> Callable[[], None]:
    """Returns a function that undoes it."""
    drivers = triton.runtime.driver
    earlier = getattr(drivers, "_active", None)  # Reading `active` would look for a GPU.
    restore_benchmarks = replace_benchmarks()
    drivers.set_active(Driver(device))

    def restore() -> None:
        drivers.set_active(earlier)
        restore_benchmarks()

    return restore
