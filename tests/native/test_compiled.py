"""Compiled functions against the same functions run by Python."""

import itertools
import os
import subprocess
import sys
from enum import IntEnum
from typing import Annotated

import numpy as np
import pytest

from wavetank.native import F32, I8, U32, Array, Length, Struct, compiled, ops, primitives
from wavetank.native.statements import NotCompilable
from wavetank.native.types import f32, f64


class Colour(IntEnum):
    RED = 0
    BLUE = 7


class Node(Struct):
    value: I8
    seen: bool
    colour: Colour
    next: "Node | None"
    recent: Annotated[Array[U32], Length(3)]

    @compiled
    def last(self) -> "Node":
        node = self
        while node.next is not None:
            node.seen = True
            node = node.next
        node.colour = Colour.BLUE
        node.recent[2] += node.value
        return node


@compiled
def arithmetic(a: int, b: int) -> int:
    quotient, rest = a // b, a % b
    total = quotient * 1000 + rest + (a // 4) * 7 + a % 8 - abs(a) + min(a, b, 3) + (a > b) + (a >> 1)
    if -5 < a <= b or not (a & 1 and b != 3):
        total ^= 0x55
    elif a in (7, 9):
        total = -total
    return total + (int(a / 2) if b > 0 else ~b) + abs(a).bit_length() + abs(b).bit_count()


@compiled
def loops(n: int) -> float:
    total = 0.0
    for i in range(n, 0, -2):
        if i == 5:
            continue
        for j in range(1, i):
            if j * j > i:
                break
            total += j / 4
    for weight in (1, 2.5):
        total += weight * factorial(min(n, 10))
    return total


@compiled
def factorial(n: int) -> int:
    return 1 if n < 2 else n * factorial(n - 1)


@compiled
def smallest(nodes: Array[Node], count: int) -> Node | None:
    best: Node | None = None
    for i in range(count):
        if best is None or nodes[i].value < best.value:
            best = nodes[i]
    return best


@compiled
def sum_of_squares(data: Array[F32], count: int) -> float:
    total = ops.load(f32.of(8), data.address) * 0
    for i in range(count):
        row = ops.load(f32.of(8), data.address, 32 * i)
        total = ops.fma(row, row, total)
    primitives.clear(data.address, 4)
    return total[3].to(f64)


@compiled
def uses_a_list(n: int) -> int:
    return len({n})


def test_arithmetic_follows_python():
    for a, b in itertools.product([-17, -4, 0, 1, 7, 9, 1 << 40], [-3, 1, 3, 12]):
        assert arithmetic(a, b) == arithmetic.function(a, b)


def test_loops_and_recursion_follow_python():
    assert factorial(n=5) == 120
    assert [loops(n) for n in range(14)] == [loops.function(n) for n in range(14)]


def test_the_host_and_native_code_share_structs():
    head = Node(value=1, next=Node(value=2, next=Node(value=-3)))
    last = head.last()
    assert (last.value, last.colour, last.seen, head.seen) == (-3, Colour.BLUE, False, True)
    assert list(head.next.next.recent) == [0, 0, 2**32 - 3]


def test_arrays_of_structs():
    nodes = Array.zeros(Node, 4)
    nodes.numpy()["value"] = [5, -2, 9, 0]
    assert smallest(nodes, 4).address == nodes[1].address
    assert smallest(nodes, 0) is None
    with pytest.raises(IndexError):
        nodes[4]


def test_vectors_in_locals():
    data = np.arange(24, dtype=np.float32) + 1
    assert sum_of_squares(Array.of(data), 3) == 4**2 + 12**2 + 20**2
    assert data[0] == 0


def test_python_outside_the_subset_names_its_line():
    with pytest.raises(NotCompilable, match=r"test_compiled.py:\d+.*Set"):
        uses_a_list(1)


def test_an_edit_or_a_damaged_cache_entry_is_rebuilt(tmp_path):
    script = tmp_path / "script.py"

    def answer(number):
        script.write_text(
            f"from wavetank.native import compiled\n@compiled\ndef f() -> int: return {number}\nprint(f())"
        )
        environment = {**os.environ, "WAVETANK_CACHE": str(tmp_path / "cache")}
        return int(subprocess.check_output([sys.executable, script], env=environment))

    assert (answer(1), answer(2)) == (1, 2)
    for entry in (tmp_path / "cache").glob("native/*/*"):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert answer(2) == 2
