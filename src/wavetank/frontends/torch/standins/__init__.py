"""Kernels that stand in for AMD's libraries and PyTorch's own GPU code, so that operators take time.

They are plain kernels of the usual designs, and run on the timing model as any other does. An operator that
has none, or whose stand-in declines its arguments, runs on the host and is counted there.
"""

import functools
import importlib
import pkgutil

from wavetank.frontends.torch import connection
from wavetank.frontends.torch.overloads import Overloads

# As in backend/on_host.h.
stand_in = Overloads("TESTING_ONLY_GenericWrapper")


def has_matrix_cores() -> bool:
    target = connection.chip().isa
    return target.has("mfma") or target.has("wmma")


@functools.cache
def register() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    stand_in.register(importlib.import_module(f"{__name__}.launching").entry)
