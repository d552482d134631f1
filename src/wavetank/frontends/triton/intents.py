"""What `check` can learn from Triton about a launch."""

import re
from pathlib import Path
from typing import Any

from triton.runtime.cache import get_cache_manager

from wavetank.frontends.triton import statements, unwritten
from wavetank.runtime import foreign
from wavetank.sanitizer.intent import Clamping, Intent, Tensor

Parameter = tuple[str, str, Any]  # Its name, Triton's name of its type, and its value.

# Triton's descriptors reach just under 2 GiB from a pointer, whatever lies there. It gives a masked lane the
# offset after that (BufferOpsEmitter.cpp in its AMD backend).
_CLAMPING = Clamping(mask_offset=1 << 31)
_STRIDE_NAME = re.compile(r"stride|offset|^ld[a-z]$", re.IGNORECASE)


def tensor_of(value: Any) -> Any:
    """None if it is no tensor. `triton.reinterpret` wraps one."""
    tensor = getattr(value, "base", value)
    return tensor if hasattr(tensor, "untyped_storage") else None


class Description:
    """What all launches of one compiled kernel have in common."""

    def __init__(self, source: Any, metadata: Any, parameters: list[Parameter]) -> None:
        self._language = "gluon" if getattr(getattr(source, "fn", None), "is_gluon", bool)() else "triton"
        is_pointer = [kind.startswith("*") for _, kind, _ in parameters]
        ir = _gpu_ir(source, metadata)
        self._statements = statements.read(ir, is_pointer)
        # Only with Gluon's scatter does an author choose a thread's place in shared memory.
        self._has_replicas = "ttg.local_scatter" not in ir if ir else self._language == "triton"
        names = getattr(getattr(source, "fn", None), "arg_names", ())
        self._strides = frozenset(
            abs(value)
            for path, value in getattr(source, "constants", {}).items()
            if type(value) is int and path[0] < len(names) and _STRIDE_NAME.search(names[path[0]])
        ) - {1}  # Triton makes any argument of 1 a constant, and every address is a multiple of that.

    def intent(self, parameters: list[Parameter], is_here: bool) -> Intent:
        tensors, numbers = {}, {}
        for number, (name, kind, value) in enumerate(parameters):
            if (tensor := tensor_of(value)) is not None and kind.startswith("*"):
                tensors[number] = _describe(name, tensor, is_here)
            elif isinstance(value, int):
                numbers[number] = value
        named = frozenset(number for number in numbers if _STRIDE_NAME.search(parameters[number][0]))
        return Intent(
            self._language,
            _CLAMPING,
            tensors,
            numbers,
            self._strides,
            self._statements,
            stride_arguments=named,
            has_replicas=self._has_replicas,
        )


def _describe(name: str, tensor: Any, is_here: bool) -> Tensor:
    """PyTorch's device has its own record of what is written."""
    bits = unwritten.bits_of(tensor.untyped_storage()) if is_here else None
    return Tensor(
        f"argument '{name}'",
        tensor.element_size(),
        tuple(tensor.shape),
        tensor.stride(),
        foreign.dtype_of(tensor),
        bits,
    )


def _gpu_ir(source: Any, metadata: Any) -> str:
    """A launcher is given only the metadata, so it looks in Triton's cache, which may not keep the IR."""
    path = get_cache_manager(metadata.hash).get_file(f"{source.name[:150]}.ttgir")
    return Path(path).read_text(encoding="utf-8") if path else ""
