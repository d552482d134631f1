"""Writes and launches the kernels that visit each element of some tensors, once or a few times.

A step is C++. Within an `Each`, a tensor's name is its element, or is assigned that, and `name_at` points
there. Elsewhere `name_row` points at the start of the thread's row. `C` is the type to compute in, `count`
the number of columns, and `team` has the sums and extremes over a row.
"""

import functools
import math
import re
import struct
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch

from wavetank.frontends.torch.standins import launching
from wavetank.frontends.torch.standins.launching import C_TYPES, VECTOR_BYTES

_THREADS = 256
_DENSE_ROWS = 32  # Of a workgroup, where threads lie along them.
_SCALARS = {float: ("double", "d"), int: ("long", "q"), bool: ("long", "q")}


class Each(str):
    """A step that is done for every column."""


class Index(NamedTuple):
    """An operand with no memory, whose value is the position along an axis."""

    axis: int


class _Operand(NamedTuple):
    name: str
    type: str | None  # None for an `Index`.
    step: int  # As for `load` in loops.hip.


class _Shape(NamedTuple):
    """All that a kernel's code depends on, besides its steps."""

    row_axes: int
    column_axes: int
    width: int  # The columns that a thread has at once.
    lanes: int
    rows_are_dense: bool
    operands: tuple[_Operand, ...]
    scalars: tuple[tuple[str, str], ...]
    compute: str


_Axis = tuple[int, list[int]]  # Its size, and each operand's stride.


def compute_type(dtype: Any) -> Any:
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def elementwise(body: str, shape: Sequence[int], dtype: Any, claims: bool = True, **given: Any) -> None:
    """The first tensor decides the order of the elements."""
    over_rows([Each(body)], shape, range(len(shape)), dtype, span=0, claims=claims, **given)


def over_rows(
    steps: Sequence[str],
    shape: Sequence[int],
    columns: Collection[int],
    dtype: Any,
    span: int | None = None,
    claims: bool = True,
    **given: Any,
) -> None:
    """`given` has numbers, and tensors that broadcast to `shape`, of which the first leads.

    With a `span`, each workgroup has only so many of a row's columns; 0 is one pack for each thread.
    """
    if not math.prod(shape):
        launching.require(
            span == 0 or not math.prod(shape[each] for each in range(len(shape)) if each not in columns)
        )
        return
    launching.require(math.prod(shape[each] for each in columns) < launching.MAX_ELEMENTS)
    arrays = {
        name: each
        for name, each in given.items()
        if isinstance(each, Index) or (torch.is_tensor(each) and each.is_cuda)
    }
    scalars = {
        name: each.item() if torch.is_tensor(each) else each
        for name, each in given.items()
        if name not in arrays
    }
    strides = [_strides(each, shape) for each in arrays.values()]
    rows, inner = (
        _merged(shape, strides, [axis for axis in range(len(shape)) if (axis in columns) is is_column])
        for is_column in (False, True)
    )
    count, row_count = _count(inner), _count(rows)
    are_dense = inner[-1][1][0] != 1 and rows[-1][1][0] == 1 and row_count > 1
    width = 1 if are_dense else _width(steps, arrays, rows, inner)
    wanted = _THREADS // _DENSE_ROWS if are_dense else _THREADS
    lanes = (
        _THREADS if span == 0 else min(wanted, 1 << (-(-min(count, span or count) // width) - 1).bit_length())
    )
    operands = tuple(
        _Operand(
            name,
            C_TYPES[each.dtype] if torch.is_tensor(each) else None,
            _step(each, number, width, rows, inner),
        )
        for number, (name, each) in enumerate(arrays.items())
    )
    kinds = tuple((name, _SCALARS[type(value)][0]) for name, value in scalars.items())
    own = _Shape(
        len(rows), len(inner), width, lanes, are_dense, operands, kinds, C_TYPES[compute_type(dtype)]
    )
    span = count if span is None else span or lanes * width
    grid = -(-count // span), -(-row_count // (_THREADS // lanes))
    arguments = _pack(arrays, scalars, rows, inner, span)
    launching.launch(
        ["loops.hip"],
        _source(tuple((each, isinstance(each, Each)) for each in steps), own),
        grid,
        _THREADS,
        arguments,
        claims,
    )


def _strides(operand: Any, shape: Sequence[int]) -> Sequence[int]:
    if isinstance(operand, Index):
        return [int(axis == operand.axis % len(shape)) for axis in range(len(shape))]
    return list(operand.expand(shape).stride())


def _merged(shape: Sequence[int], strides: list[Sequence[int]], chosen: list[int]) -> list[_Axis]:
    """The fewest axes that do the same, with the leading operand's shortest stride last."""
    axes: list[_Axis] = []
    for axis in sorted(
        (each for each in chosen if shape[each] > 1), key=lambda each: -(strides[0][each] or 1 << 62)
    ):
        size, own = shape[axis], [each[axis] for each in strides]
        if axes and axes[-1][1] == [stride * size for stride in own]:
            size *= axes.pop()[0]
        axes.append((size, own))
    return axes or [(1, [0] * len(strides))]


def _count(axes: list[_Axis]) -> int:
    return math.prod(size for size, _ in axes)


def _step(operand: Any, number: int, width: int, rows: list[_Axis], columns: list[_Axis]) -> int:
    stride = columns[-1][1][number]
    if stride != 1 or isinstance(operand, Index):
        return -1 if stride else 0
    others = [strides[number] for _, strides in (*rows, *columns[:-1])]
    return -1 if any(each % width for each in (operand.data_ptr() // operand.itemsize, *others)) else 1


def _width(steps: Sequence[str], arrays: dict[str, Any], rows: list[_Axis], columns: list[_Axis]) -> int:
    """The most with which the leading operand, and all that are written, move as whole vectors."""
    sizes = [each.itemsize for each in arrays.values() if torch.is_tensor(each)]
    width = math.gcd(columns[-1][0], VECTOR_BYTES // max(sizes[0], 2))
    text = " ".join(each for each in steps if isinstance(each, Each))
    whole = [
        (each, number)
        for number, (name, each) in enumerate(arrays.items())
        if not number or _is_written(name, text)
    ]
    while width > 1 and any(_step(*each, width, rows, columns) != 1 for each in whole):
        width //= 2
    return width


@functools.lru_cache(1024)
def _is_written(name: str, text: str) -> bool:
    return bool(re.search(rf"\b{name} = ", text))


def _pack(
    arrays: dict[str, Any], scalars: dict[str, Any], rows: list[_Axis], columns: list[_Axis], span: int
) -> bytes:
    pointers = [each.data_ptr() for each in arrays.values() if torch.is_tensor(each)]
    words: list[int] = []
    for axes in (rows, columns):
        for size, _ in axes:
            shift = (size - 1).bit_length()
            words += size, ((1 << shift) - size << 32) // size + 1, shift
        words += _count(axes), *(strides[number] for number in range(len(arrays)) for _, strides in axes)
    letters = "".join(_SCALARS[type(each)][1] for each in scalars.values())
    try:
        return struct.pack(
            f"<{len(pointers)}Q{letters}{len(words) + 1}I", *pointers, *scalars.values(), *words, span
        )
    except struct.error:
        raise launching.Declined from None


@functools.cache
def _source(steps: tuple[tuple[str, bool], ...], shape: _Shape) -> str:
    operands, tensors = shape.operands, [each for each in shape.operands if each.type]
    lines = [f"using C = {shape.compute};", "struct Arguments {"]
    lines += [f"  {each.type}* {each.name};" for each in tensors] + [
        f"  {kind} {name};" for name, kind in shape.scalars
    ]
    for axes, size in (("rows", shape.row_axes), ("columns", shape.column_axes)):
        lines += [f"  Axes<{size}> {axes};", *(f"  int {each.name}_{axes}[{size}];" for each in operands)]
    lines += [
        "  unsigned span;\n};\nDEVICE void run(const Arguments& a) {",
        f"  Team<{_THREADS // shape.lanes}, {shape.lanes}, {int(shape.rows_are_dense)}> team(a.rows.count);",
        "  const unsigned count = a.columns.count, first = group_x() * a.span;",
        "  const unsigned last = smaller(count, first + a.span);",
    ]
    is_float = shape.compute in ("float", "double")
    lines += [
        f"  const {'C' if is_float and kind == 'double' else kind} {name} = a.{name};"
        for name, kind in shape.scalars
    ]
    for name, kind, _ in operands:
        lines.append(
            f"  auto {name}_row = {f'a.{name} + ' if kind else ''}a.rows.offset(team.row, a.{name}_rows);"
        )
    for text, is_each in steps:
        lines += _loop(text, shape) if is_each else [f"  {text}"]
    return "\n".join([*lines, "}"])


def _loop(body: str, shape: _Shape) -> list[str]:
    before, within, after, width = [], [], [], shape.width
    for name, kind, step in shape.operands:
        if not re.search(rf"\b{name}(_at)?\b", body):
            continue
        stride = f"a.{name}_columns[{shape.column_axes - 1}]"
        before.append(f"auto {name}_first = {name}_row + a.columns.offset(column, a.{name}_columns);")
        within.append(
            f"auto {name}{'_at' if kind else ''} = {name}_first + i * {stride if step < 0 else step};"
        )
        if _is_written(name, body):
            before.append(f"Pack<{kind}, {width}> {name}_pack;")
            within.append(f"{kind}& {name} = {name}_pack.at[i];")
            after.append(f"if (team.is_live) *(Pack<{kind}, {width}>*){name}_first = {name}_pack;")
        elif kind and re.search(rf"\b{name}\b", body):
            before.append(f"auto {name}_pack = load<{width}, {step}>({name}_first, {stride});")
            within.append(f"Wide<{kind}> {name} = {name}_pack.at[i];")
    return [
        f"  for (unsigned column = first + team.lane * {width}; column < last; "
        f"column += {shape.lanes * width}) {{",
        *(f"    {line}" for line in before),
        f"    UNROLL for (int i = 0; i < {width}; ++i) {{",
        *(f"      {line}" for line in (*within, body)),
        "    }",
        *(f"    {line}" for line in after),
        "  }",
    ]
