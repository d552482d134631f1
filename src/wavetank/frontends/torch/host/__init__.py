"""Operators whose CPU kernel is missing, or does not do what a GPU's does.

Each function gets CPU tensors over the device's bytes, and the arguments of its operator.
"""

import functools
import importlib
import pkgutil

from wavetank.frontends.torch.overloads import Overloads

# As in backend/on_host.h.
substitute = Overloads("TESTING_ONLY_GenericMode")


@functools.cache
def register() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    substitute.register()
