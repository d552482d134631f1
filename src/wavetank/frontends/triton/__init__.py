"""Triton's kernels on a simulated chip. Nothing here imports Triton before it is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from wavetank.frontends.torch import releases
from wavetank.frontends.triton.errors import UnsupportedChip
from wavetank.support.errors import Error

if TYPE_CHECKING:
    from wavetank.runtime import Device

__all__ = ["UnsupportedChip", "on"]


def attach() -> None:
    """Make the simulator Triton's driver for good, on the session's chip."""
    import triton

    # Other packages have that name too. A ROCm build's tensors are for Triton's own driver.
    if hasattr(triton, "backends") and not releases.has_rocm_build():
        from wavetank.frontends.triton import driver

        driver.install()
        driver.replace_amds()
        driver.hold_clocks()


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
