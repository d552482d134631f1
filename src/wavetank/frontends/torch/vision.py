"""torchvision's operators. Those that it has for CUDA are NVIDIA's code, so they run on the host."""

import ctypes

from wavetank.frontends.torch import connection
from wavetank.frontends.torch.traits import Trait


def attach() -> None:
    if connection.is_open():
        import torch

        for name in torch._C._dispatch_get_registrations_for_dispatch_key("CPU"):
            if name.startswith("torchvision::"):
                connection.backend().wavetank_register(
                    name.encode(), b"", ctypes.c_int64(Trait.CHECKS_EVERY_DEVICE)
                )
