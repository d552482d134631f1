"""What `check` can learn from Triton about a launch."""

import inspect
import linecache
import re
from pathlib import Path
from typing import Any

from triton.runtime.cache import get_cache_manager

from wavetank.frontends.torch import unwritten
from wavetank.frontends.triton import statements
from wavetank.isa.effects import Access
from wavetank.sanitizer.findings.finding import Finding, Site
from wavetank.sanitizer.intent import Clamping, Intent, Tensor

Parameter = tuple[str, str, Any]  # Its name, Triton's name of its type, and its value.

# Triton's descriptors reach just under 2 GiB from a pointer, whatever lies there. It gives a masked lane the
# offset after that (BufferOpsEmitter.cpp in its AMD backend).
_CLAMPING = Clamping(mask_offset=1 << 31)
_STRIDE_NAME = re.compile(r"stride|offset|^ld[a-z]$", re.IGNORECASE)
_LIBRARIES = re.compile(r"/(triton/(runtime|compiler|testing)|wavetank/(frontends|session))\b")
_MOVE = 'Make the tensor with device="cuda", or pass its .cuda().'


def tensor_of(value: Any) -> Any:
    """None if it is no tensor. `triton.reinterpret` wraps one."""
    tensor = getattr(value, "base", value)
    return tensor if hasattr(tensor, "untyped_storage") else None


def misplacement(name: str) -> str:
    return (
        f"argument '{name}' is a CPU tensor; on a GPU, Triton raises ValueError: "
        '"Pointer argument cannot be accessed from Triton (cpu tensor?)"'
    )


class Description:
    """What all launches of one compiled kernel have in common."""

    def __init__(self, source: Any, metadata: Any, parameters: list[Parameter]) -> None:
        self._name = metadata.name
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

    def intent(self, parameters: list[Parameter], misplaced: list[str]) -> Intent:
        tensors, numbers = {}, {}
        for number, (name, kind, value) in enumerate(parameters):
            if (tensor := tensor_of(value)) is not None and kind.startswith("*"):
                tensors[number] = _describe(name, tensor)
            elif isinstance(value, int):
                numbers[number] = value
        findings = tuple(self._misuse(name) for name in misplaced)
        named = frozenset(number for number in numbers if _STRIDE_NAME.search(parameters[number][0]))
        return Intent(
            self._language,
            _CLAMPING,
            tensors,
            numbers,
            self._strides,
            self._statements,
            findings,
            stride_arguments=named,
            has_replicas=self._has_replicas,
        )

    def uses(self, parameters: list[Parameter]) -> list[tuple[str, Any, bool]]:
        """Each tensor with its name, and whether the kernel may write to it."""
        writes = [each.pointers for key, each in self._statements.items() if key[2] is not Access.LOAD]
        is_known = bool(self._statements) and None not in writes
        return [
            (name, tensor, not is_known or any(number in (each or ()) for each in writes))
            for number, (name, _, value) in enumerate(parameters)
            if (tensor := tensor_of(value)) is not None
        ]

    def _misuse(self, name: str) -> Finding:
        frame = inspect.currentframe()
        while frame and _LIBRARIES.search(frame.f_code.co_filename):
            frame = frame.f_back
        site = Site("launch", 0, self._name)
        if frame:
            file, line = frame.f_code.co_filename, frame.f_lineno
            site = Site("launch", 0, self._name, file, line, linecache.getline(file, line).rstrip() or None)
        return Finding("misuse", misplacement(name), _MOVE, self._name, (site,), f"argument '{name}'")


def _describe(name: str, tensor: Any) -> Tensor:
    bits = unwritten.bits_of(tensor.untyped_storage())
    return Tensor(f"argument '{name}'", tensor.element_size(), tuple(tensor.shape), tensor.stride(), bits)


def _gpu_ir(source: Any, metadata: Any) -> str:
    """A launcher is given only the metadata, so it looks in Triton's cache, which may not keep the IR."""
    path = get_cache_manager(metadata.hash).get_file(f"{source.name[:150]}.ttgir")
    return Path(path).read_text(encoding="utf-8") if path else ""
