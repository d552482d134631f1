"""Scaled dot-product attention, in place of AOTriton's."""

import struct
from typing import Any

import torch

from wavetank.frontends.torch.host import attention
from wavetank.frontends.torch.host.attention import Problem
from wavetank.frontends.torch.overloads import Given
from wavetank.frontends.torch.standins import launching, products, reductions, stand_in
from wavetank.frontends.torch.standins.launching import C_TYPES, VECTOR_BYTES, require

_TENSORS = ("query", "key", "value", "bias", "result", "of_result", "of_query", "of_key", "of_value")
_SHAPES = (
    (4, 64),
    (4, 32),
    (2, 32),
    (1, 32),
)  # A workgroup's waves, and the rows of the tiles that it meets.
_LDS_BYTES, _MOST_FEATURES = 64 << 10, 256
_ALL_KEYS = 1 << 30


def _problem(operator: Any, given: Given) -> Problem:
    problem = attention.problem_of(operator, given)
    query, key, value, bias = problem[:4]
    require(query.dtype != torch.float64 and query.is_floating_point() and query.numel() and key.numel())
    require(
        all(each.dim() == 4 and each.dtype == query.dtype and each.stride(3) == 1 for each in problem[:3])
    )
    require(
        key.shape == value.shape and key.shape[::3] == query.shape[::3] and not query.shape[1] % key.shape[1]
    )
    require(query.shape[3] <= _MOST_FEATURES and (bias is None or bias.dtype == query.dtype))
    return problem._replace(bias=None if bias is None else bias.expand(*query.shape[:3], key.shape[2]))


def _launch(function: str, problem: Problem, own: Any, figures: tuple[Any, Any, Any], **tensors: Any) -> None:
    """The workgroups share out the rows of `own`. `figures` are the sums, the deltas and the seed."""
    query, key = problem.query, problem.key
    tensors |= problem._asdict()
    size, features = query.itemsize, max(32, 1 << (query.shape[3] - 1).bit_length())
    is_backward = function != "forward"
    require(
        fitting := [each for each in _SHAPES if _lds_bytes(*each, features, size, is_backward) <= _LDS_BYTES]
    )
    waves, others = fitting[0]
    read = (tensors[name] for name in ("query", "key", "value", "of_result") if name in tensors)
    layout = 2 if any(map(products.layout, read)) else 0
    kind = C_TYPES[query.dtype]
    text = (
        f"using Arguments = Attention<{kind}>;\n"
        "DEVICE void run(const Arguments& a) "
        f"{{ Flash<{kind}, {features}, {waves}, {others}, {layout}>::{function}(a); }}"
    )
    heads = (tensors.get(name) for name in _TENSORS)
    arguments = b"".join(
        bytes(24) if each is None else struct.pack("<Q4i", each.data_ptr(), *each.stride()) for each in heads
    )
    arguments += struct.pack(
        "<3Q2fI6i",
        *(0 if each is None else each.data_ptr() for each in figures),
        problem.scale,
        1 / (1 - problem.dropout) if problem.dropout < 1 else 0,
        min(int(problem.dropout * 2**32), 2**32 - 1),
        *(query.shape[1], query.shape[1] // key.shape[1], query.shape[2], key.shape[2], query.shape[3]),
        _ALL_KEYS if problem.diagonal is None else problem.diagonal,
    )
    grid = -(-own.shape[2] // (16 * waves)), own.shape[1], own.shape[0]
    launching.launch(["tiles.hip", "attention.hip"], text, grid, waves * launching.wave_size(), arguments)


def _lds_bytes(waves: int, others: int, features: int, size: int, is_backward: bool) -> int:
    row, short_row = features * size + VECTOR_BYTES, others * size + VECTOR_BYTES
    return 16 * waves * (row * (1 + is_backward) + short_row) + max(others * row, features * short_row)


@stand_in(*attention.FORWARD)
def _forward(operator: Any, given: Given) -> Any:
    problem = _problem(operator, given)
    require(
        not (problem.dropout and torch.cuda.is_current_stream_capturing())
    )  # Each replay needs a new seed.
    result = attention.blank_like(problem, problem.query)
    sums = result.new_empty(result.shape[:3], dtype=torch.float32)
    made = attention.forward_results(problem, given, result, sums, attention.next_seed(problem))
    launching.count(operator, given, result)
    _launch(
        "forward", problem, problem.query, (sums, None, made[-3 if problem.is_flash else -2]), result=result
    )
    return made


@stand_in(*attention.BACKWARD)
def _backward(operator: Any, given: Given) -> Any:
    problem, sums = _problem(operator, given), given["logsumexp"]
    require(problem.bias is None or not given["grad_input_mask"][3])
    require(sums.shape == problem.query.shape[:3] and sums.is_contiguous())
    gradient = next(iter(given.values()))
    gradient = gradient if gradient.stride(3) == 1 else gradient.contiguous()
    reductions.add_up(deltas := torch.empty_like(sums), gradient, [3], "source * output", output=given["out"])
    made = {f"of_{name}": attention.blank_like(problem, given[name]) for name in ("query", "key", "value")}
    launching.count(operator, given, made)
    for function, own in (("backward<true>", problem.key), ("backward<false>", problem.query)):
        _launch(function, problem, own, (sums, deltas, given["philox_seed"]), of_result=gradient, **made)
    return (*made.values(), *([] if problem.is_flash else [None]))
