"""The floating-point operations of PyTorch's operators, from the shapes of their tensors.

A multiply-add counts as two, and any other step on an element as one. Moving data counts as nothing.
"""

import math
import re
from collections.abc import Sequence

Shapes = Sequence[tuple[int, ...]]

_MOVES = re.compile(
    r"_?(copy|to_copy|clone|cat|fill|zero|arange|eye|index(_select|_put.*|_copy|_fill)?|gather|scatter|embedding"
    r"|masked_(fill|select)|where|flip|roll|tri[lu]|nonzero|repeat_interleave|take|put|(reflection|replication)_pad.d"
    r"|eq|ne|[lg][te]|all|any|equal|is(nan|in)|(logical|bitwise)_\w+|sort|topk|unique\w*|randperm|random)_?"
)
_PRODUCTS = re.compile(r"_?(add|b|badd|addb|int_|scaled_)?m[mv](_|_v2)?|v?dot|addmm_activation")
_FACTORISATIONS = re.compile(r"_?linalg_(?!vector_norm|cross).*|.*(cholesky|triangular_solve|geqrf|ormqr).*")
# For each element of the largest tensor.
_STEPS = {"softmax": 4, "norm": 5, "fused_adam": 12, "gelu": 5, "silu": 4, "sigmoid": 3}


def of(name: str, inputs: Shapes, outputs: Shapes, packing: int = 1) -> int:
    """`name` has no namespace or overload. The tensors are those on the device, in their order.

    An element of a product's factors holds `packing` values.
    """
    if _MOVES.fullmatch(name) or not inputs:
        return 0
    if _PRODUCTS.fullmatch(name):
        return packing * _product(*(inputs[1:3] if "add" in name else inputs[:2]))
    if name == "convolution":
        return _convolution(inputs[0], inputs[1], outputs[0])
    if name == "convolution_backward":
        return _convolution(inputs[1], inputs[2], inputs[0]) * sum(len(each) > 1 for each in outputs)
    if name.startswith("_scaled_dot_product"):
        return _attention(*inputs[1:4]) * 5 // 2 if "backward" in name else _attention(*inputs[:3])
    if name in ("_native_multi_head_attention", "_transformer_encoder_layer_fwd"):
        rows = math.prod(inputs[0]) // min(shape[-1] for shape in inputs[1:] if len(shape) == 2)
        return 2 * rows * sum(math.prod(shape) for shape in inputs[1:] if len(shape) == 2)
    largest = max(map(math.prod, (*inputs, *outputs)))
    if _FACTORISATIONS.fullmatch(name):
        return largest * min(inputs[0][-2:], default=1)
    if name.startswith("_fft"):
        return 5 * largest * max(inputs[0], default=1).bit_length()
    if name.startswith("_fused_adam"):
        largest = sum(map(math.prod, inputs)) // 4
    return largest * next((steps for part, steps in _STEPS.items() if part in name), 1)


def _product(left: tuple[int, ...], right: tuple[int, ...] = (), *others: tuple[int, ...]) -> int:
    return 2 * math.prod(left) * (right[-1] if len(right) > 1 else 1)


def _convolution(source: tuple[int, ...], weight: tuple[int, ...], result: tuple[int, ...]) -> int:
    """Each weight meets each place of the result; or, if it is transposed, of the source."""
    is_transposed = weight[0] == source[1] and (weight[0] != result[1] or result[2:] > source[2:])
    return 2 * source[0] * math.prod(weight) * math.prod((source if is_transposed else result)[2:])


def _attention(query: tuple[int, ...], key: tuple[int, ...], value: tuple[int, ...]) -> int:
    """As PyTorch's own counter has it, with the part that a causal mask leaves out."""
    return 2 * math.prod(query[:-1]) * key[-2] * (query[-1] + value[-1])
