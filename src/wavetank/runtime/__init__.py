"""Devices, modules, kernels and launches."""

import importlib
from typing import TYPE_CHECKING, Any

from wavetank.runtime.arguments import Local
from wavetank.runtime.arrays import DeviceArray
from wavetank.runtime.device import Device
from wavetank.runtime.images import Image, Sampler
from wavetank.runtime.launch import Launch, Result
from wavetank.runtime.module import Kernel, Module
from wavetank.runtime.streams import Event, Stream

if TYPE_CHECKING:
    from wavetank.debugger.stepping import Debugger
    from wavetank.runtime.profiling import Profile
    from wavetank.sanitizer.findings.finding import Finding

__all__ = [
    "Debugger",
    "Device",
    "DeviceArray",
    "Event",
    "Finding",
    "Image",
    "Kernel",
    "Launch",
    "Local",
    "Module",
    "Profile",
    "Result",
    "Sampler",
    "Stream",
]

_LAZY = {
    "Debugger": "debugger.stepping",
    "Finding": "sanitizer.findings.finding",
    "Profile": "runtime.profiling",
}


def __getattr__(name: str) -> Any:
    """The timing model and the checks load on first use."""
    if name in _LAZY:
        return getattr(importlib.import_module(f"wavetank.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'wavetank.runtime' has no attribute {name!r}")
