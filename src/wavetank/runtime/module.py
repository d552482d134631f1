"""Loaded code: its kernels and its variables."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wavetank.binary import CodeObject, KernelInfo, Variable
from wavetank.runtime import conversions, geometry
from wavetank.runtime.code import Executable, Function
from wavetank.runtime.context import Context
from wavetank.runtime.launch import Launch
from wavetank.support.errors import LaunchError

_NAMES_SHOWN = 20
_LAUNCHES_KEPT = 64
Named = TypeVar("Named", KernelInfo, Variable)


class Module(Executable):
    """Made by `Device.compile` and `Device.load`."""

    def __init__(self, device: Context, codes: Sequence[CodeObject]) -> None:
        super().__init__(device, codes)
        self._found: dict[str, Kernel] = {}
        self._kernels = {info: Kernel(self, code, info) for code in codes for info in code.kernels.values()}

    def __repr__(self) -> str:
        return f"<wavetank.Module {self.codes[0].name} on {self.device.name}>"

    def __getitem__(self, name: str) -> "Kernel":
        """A kernel by its name in the source, with or without namespaces and types, or by its symbol."""
        if (kernel := self._found.get(str(name))) is None:
            info = _find(name, "kernel", list(self._kernels), self.codes[0].name)
            kernel = self._found[str(name)] = self._kernels[info]
        return kernel

    def __contains__(self, name: str) -> bool:
        return bool(_matches(name, list(self._kernels)))

    def __iter__(self) -> Iterator[str]:
        return (kernel.name for kernel in self.kernels)

    @property
    def kernels(self) -> list["Kernel"]:
        return [kernel for kernel in self._kernels.values() if kernel.info.kind == "normal"]

    def write(self, name: str, data: Any) -> None:
        """Set a `__constant__` or `__device__` variable, or the start of one."""
        variable, memory = self._variable(name)
        dtype = variable.dtype
        array = conversions.to_array(data, None if dtype is None else dtype.base, f"the variable {name}")
        if array.nbytes > variable.size:
            raise LaunchError(
                f"the variable {name} has {variable.size:,} bytes, but the data has {array.nbytes:,}"
            )
        with self.device.lock:
            memory[: array.nbytes] = np.frombuffer(array.tobytes(), np.uint8)

    def read(self, name: str, dtype: DTypeLike | None = None) -> NDArray[Any]:
        """A copy of a variable, as a flat array of `dtype` or else in its own type and shape."""
        variable, memory = self._variable(name)
        if dtype is None and variable.dtype is None:
            raise LaunchError(f"the type of the variable {name} is not known; give a dtype")
        try:
            with self.device.lock:
                array = np.frombuffer(memory.copy(), variable.dtype if dtype is None else dtype)
        except (TypeError, ValueError) as error:
            raise LaunchError(
                f"cannot read the {variable.size} bytes of {name} as {dtype}: {error}"
            ) from None
        return array if dtype is not None else array.reshape(array.shape[1:])

    def _variable(self, name: str) -> tuple[Variable, NDArray[np.uint8]]:
        owners = {variable: code for code in self.codes for variable in code.variables.values()}
        variable = _find(name, "variable", list(owners), self.codes[0].name)
        return variable, self.image(owners[variable]).data[variable.address :][: variable.size]


class Kernel(Function):
    """Index it to get a launch: `kernel[grid, block]` or `kernel[grid, block, lds_bytes]`."""

    def __init__(self, module: Module, code: CodeObject, info: KernelInfo) -> None:
        super().__init__(module, code, info)
        self._launches: dict[object, Launch] = {}

    def __repr__(self) -> str:
        return f"<wavetank.Kernel {self.info.signature}>"

    def __getitem__(self, shape: Any) -> Launch:
        if not isinstance(shape, tuple) or len(shape) not in (2, 3):
            raise LaunchError(f"launch {self.name} as kernel[grid, block] or kernel[grid, block, lds_bytes]")
        key = geometry.key(shape)
        if (launch := self._launches.get(key)) is None:
            if len(self._launches) >= _LAUNCHES_KEPT:
                self._launches.clear()
            launch = Launch(self, geometry.of_groups(*shape[:2]), *shape[2:])
            if key:
                self._launches[key] = launch
        return launch

    def __call__(self, *arguments: object) -> None:
        raise LaunchError(f"give {self.name} its launch shape first: kernel[grid, block](arguments)")

    def ndrange(self, global_size: Any, local_size: Any, offset: Any = None, lds_bytes: int = 0) -> Launch:
        """A launch as OpenCL gives it: `global_size` counts work-items, so the last groups may be partial."""
        return Launch(self, geometry.of_items(global_size, local_size, offset), lds_bytes)


def _squeezed(name: str) -> str:
    return "".join(name.split())


def _matches(name: str, candidates: Sequence[Named]) -> list[Named]:
    """Those with that symbol; else with that full name; else with that name once the trimmings are gone."""
    if exact := [each for each in candidates if each.name == name]:
        return exact
    wanted = _squeezed(str(name))
    spellings: list[Callable[[Named], str]] = [
        lambda each: getattr(each, "signature", each.name),
        lambda each: each.source_name,
        lambda each: each.source_name.partition("<")[0],
    ]
    for qualified in (True, False):
        for spell in spellings:
            texts = ((each, _squeezed(spell(each))) for each in candidates)
            if found := [
                each
                for each, text in texts
                if (text == wanted if qualified else text.endswith(f"::{wanted}"))
            ]:
                return found
    return []


def _find(name: str, kind: str, candidates: Sequence[Named], file: str) -> Named:
    found = _matches(name, candidates)
    # Each source file of a fat binary has its own copy of a template that they share.
    if len({each.name for each in found}) == 1:
        return found[0]
    shown = [
        getattr(each, "signature", each.name) if found else each.source_name for each in found or candidates
    ]
    listed = ", ".join(shown[:_NAMES_SHOWN]) + (
        f" and {len(shown) - _NAMES_SHOWN} more" if len(shown) > _NAMES_SHOWN else ""
    )
    if found:
        raise LaunchError(f"{name!r} could be any of these {kind}s: {listed}")
    raise LaunchError(f"{file} has no {kind} {name!r}; it has {listed or 'none'}")
