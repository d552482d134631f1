"""Triton's kernels on a simulated chip. Nothing here imports Triton before it is needed."""

import importlib.util
import runpy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank.frontends.triton.errors import UnsupportedChip
from wavetank.support.errors import Error

if TYPE_CHECKING:
    from wavetank.runtime import Device

__all__ = ["UnsupportedChip", "on"]


def attach() -> None:
    """Make the simulator Triton's driver for good, on the session's chip."""
    import triton

    if hasattr(triton, "backends") and not _has_rocm_build():  # Other packages have that name too.
        from wavetank.frontends.triton import driver

        driver.install()
        driver.replace_amds()
        driver.hold_clocks()


def _has_rocm_build() -> bool:
    """Of PyTorch, which need not be imported yet. Its tensors are for Triton's own driver, over HSA."""
    spec = importlib.util.find_spec("torch")
    version = Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    return bool(version and version.is_file() and runpy.run_path(str(version)).get("hip"))


@contextmanager
def on(device: "Device | str") -> Iterator["Device"]:
    """Within the block, Triton compiles for this device, or for this preset, and launches on it."""
    from wavetank.runtime import Device

    try:
        import triton  # noqa: F401
    except ImportError:
        raise Error("Triton is not installed; pip install 'wavetank[triton]'") from None
    from wavetank.frontends.triton import driver

    chosen = device if isinstance(device, Device) else Device(device)
    restore = driver.install(chosen)
    try:
        yield chosen
    finally:
        restore()
