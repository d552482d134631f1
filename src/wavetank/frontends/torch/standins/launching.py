"""What all stand-ins share: their results' shapes, their compiling and their launch."""

import functools
import threading
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from wavetank import toolchain
from wavetank.frontends.torch import arithmetic, connection, kernels
from wavetank.frontends.torch.messages import Launch
from wavetank.frontends.torch.overloads import Function, Given, by_name
from wavetank.runtime import properties
from wavetank.session import clocks
from wavetank.session.python import attached
from wavetank.support.errors import CompileError

C_TYPES = {
    torch.float16: "_Float16",
    torch.bfloat16: "__bf16",
    torch.float32: "float",
    torch.float64: "double",
    torch.bool: "bool",
    torch.uint8: "unsigned char",
    torch.int8: "signed char",
    torch.int16: "short",
    torch.int32: "int",
    torch.int64: "long",
}
VECTOR_BYTES = 16
MAX_ELEMENTS = 1 << 31  # Offsets have 32 bits.

_HERE = Path(__file__).parent
_SHAPES_KEPT = 4096


class Declined(Exception):
    """The operator runs on the host instead. It must come before any of its arguments is written."""


def require(condition: object) -> None:
    if not condition:
        raise Declined


class _Call(threading.local):
    """The operator that a thread is in."""

    name = ""
    arithmetic = 0  # What no launch has been given yet.

    def __init__(self) -> None:
        self.shapes: dict[object, Any] = {}  # What meta kernels have returned. Many are slow.


_call = _Call()


def also_takes(*dtypes: Any) -> Callable[[Function], Function]:
    """A decorator, for a stand-in that knows more types than `C_TYPES`."""

    def mark(function: Function) -> Function:
        vars(function)["dtypes"] = {*C_TYPES, *dtypes}
        return function

    return mark


def entry(function: Callable[..., Any], operator: Any) -> Callable[..., Any]:
    """The function gets the operator, and its arguments by name."""
    dtypes = vars(function).get("dtypes", C_TYPES)

    @clocks.held
    def call(*arguments: Any, **options: Any) -> Any:
        given = by_name(operator, arguments, options)
        outer = _call.name, _call.arithmetic
        try:
            require(all(_is_plain(each, dtypes) for each in tree_leaves(given)))
            _call.name, _call.arithmetic = outer[0] or operator._opname, 0
            return function(operator, given)
        except Declined:
            connection.backend().wavetank_decline()
            raise
        finally:
            _call.name, _call.arithmetic = outer

    return call


def _is_plain(value: Any, dtypes: Container[Any]) -> bool:
    if isinstance(value, torch.Tensor):
        is_marked = value.is_conj() or value.is_neg() or value._is_zerotensor()
        size = max(value.untyped_storage().nbytes() // value.itemsize, value.numel())
        return value.dtype in dtypes and not is_marked and size < MAX_ELEMENTS
    return not isinstance(value, complex)


def results(operator: Any, given: Given) -> Any:
    """New tensors as the operator would return them, or those that it writes. The host raises its errors."""
    key = (
        operator,
        *map(_signature, tree_leaves(given)),
        *(len(each) for each in given.values() if isinstance(each, list)),
    )
    if key not in _call.shapes:
        if len(_call.shapes) == _SHAPES_KEPT:
            _call.shapes.clear()
        try:
            _call.shapes[key] = operator(**tree_map_only(torch.Tensor, _meta, given))
        except Exception:
            raise Declined from None
    written = [given[each.name] for each in operator._schema.arguments if each.is_write]
    if not operator._schema.returns or operator._schema.returns[0].alias_info is None:
        made = tree_map_only(torch.Tensor, _on_device, _call.shapes[key])
    else:
        made = _as_target(written, tree_leaves(_call.shapes[key]), given)
    count(operator, given, made)
    return made


def _as_target(written: list[Any], shapes: list[Any], given: Given) -> Any:
    """A kernel may write in place only where each element is read by the thread that writes it."""
    for target, like in zip(written, shapes, strict=True):
        require(target.shape == like.shape or not target.numel())
        target.resize_(like.shape)
        require(torch._debug_has_internal_overlap(target) != 1)
        others = (each for each in tree_leaves(given) if isinstance(each, torch.Tensor))
        require(
            all(
                each.is_set_to(target)
                for each in others
                if each.is_cuda and torch._C._is_alias_of(each, target)
            )
        )
    return written[0] if len(written) == 1 else tuple(written)


def count(operator: Any, given: Given, made: Any) -> None:
    """The operator's arithmetic goes to the next launch that claims it."""
    inputs = [given[each.name] for each in operator._schema.arguments if not each.is_out]
    packing = 2 if any(getattr(each, "dtype", None) == torch.float4_e2m1fn_x2 for each in inputs) else 1
    _call.arithmetic = arithmetic.of(operator._opname, _shapes_of(inputs), _shapes_of(made), packing)


def _shapes_of(values: Any) -> list[tuple[int, ...]]:
    return [
        tuple(each.shape) for each in tree_leaves(values) if isinstance(each, torch.Tensor) and each.is_cuda
    ]


def _signature(value: Any) -> object:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype, value.is_cuda
    return type(value), value


def _meta(tensor: Any) -> Any:
    return (
        torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
        if tensor.is_cuda
        else tensor
    )


def _on_device(like: Any) -> Any:
    require(like.dtype in C_TYPES and like.numel() < MAX_ELEMENTS)
    return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device="cuda")


@functools.cache
def wave_size() -> int:
    return connection.chip().default_wave


@functools.cache
def multiprocessors() -> int:
    return properties.multiprocessors(connection.chip())


def launch(
    files: Sequence[str], text: str, grid: tuple[int, ...], block: int, arguments: bytes, claims: bool = True
) -> None:
    """`text` follows those files of this folder, and must leave a struct `Arguments` and a function `run`."""
    if all(grid):
        own, _call.arithmetic = (_call.arithmetic, 0) if claims else (0, _call.arithmetic)
        kernel = _kernel(_call.name or "sleep", tuple(files), text, block)
        kernels.launch(Launch(kernel, grid, block, 0, connection.current_stream(), arguments, arithmetic=own))


@functools.cache
def _kernel(name: str, files: tuple[str, ...], text: str, block: int) -> int:
    chip = connection.chip()
    lines = [
        *(f'#include "{_HERE / file}"' for file in ("common.hip", *files)),
        text,
        f"namespace aten {{ KERNEL({block}) {name}(Arguments arguments) {{ run(arguments); }} }}\n",
    ]
    defines = {
        "WAVE": wave_size(),
        "HAS_MFMA": int(chip.isa.has("mfma")),
        "HAS_WMMA": int(chip.isa.has("wmma")),
        "WMMA_COPIES_INPUTS": int(chip.isa.has("wmma_copies_inputs")),
    }
    try:
        code = toolchain.compile(
            "\n".join(lines), target=chip.target, lang="hip", defines=defines, flags=["-nogpuinc"]
        )
    except CompileError as error:
        attached.session().notice(
            f"aten::{name} stays on the host, since its stand-in cannot be built: {error}"
        )
        raise Declined from None
    return kernels.load(code, next(iter(code.kernels.values())), [])
