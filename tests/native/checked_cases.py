"""Faults that a checked build must catch. They would crash a normal one, so `test_checked.py` runs them."""

import itertools
import math
import sys
import threading
from contextlib import suppress
from typing import Annotated

import numpy as np
import pytest

from wavetank.native import U8, U32, Array, Length, Struct, bounded, compiled, ops, primitives, shared
from wavetank.native.failures import CheckFailed
from wavetank.native.types import i32, u32
from wavetank.native.values import call, constant


class Row(Struct):
    fixed: Annotated[Array[U32], Length(3)]
    after: int
    items: Array[int]
    next: "Row | None"

    @compiled
    def put(self, index: int) -> None:
        self.fixed[index] = 7


@shared
def element(items: Array[U32], index: int) -> int:
    return items[index]


@compiled
def through_a_local_and_a_call(row: Row, index: int) -> int:
    fixed = row.fixed
    return element(fixed, index)


@compiled
def item(row: Row, index: int) -> int:
    return row.items[index]


@compiled
def follow(row: Row) -> int:
    return row.next.after


@compiled
def fill(address: int, size: int) -> None:
    primitives.clear(address, size)


@compiled
def move(target: int, source: int, size: int) -> None:
    primitives.copy(target, source, size)


def read_four(address, offset):
    return ops.load(u32.of(4), address, offset)[0]


@compiled
def raw(address: int, offset: int) -> int:
    return read_four(address, offset)


def test_a_failure_names_the_function_the_line_and_the_values():
    row = Row(after=5)
    row.put(2)
    with pytest.raises(CheckFailed) as failure:
        row.put(4)
    line = Row.put.function.__code__.co_firstlineno + 2
    assert str(failure.value).splitlines() == [
        "index 4 in an array of 3",
        f"  in Row.put at checked_cases.py:{line}",
        "    self.fixed[index] = 7",
    ]
    assert (list(row.fixed), row.after) == ([0, 0, 7], 5)


def test_a_length_follows_its_array():
    assert through_a_local_and_a_call(Row(), 2) == 0
    with pytest.raises(CheckFailed, match="index 3 in an array of 3\n  in element"):
        through_a_local_and_a_call(Row(), 3)
    with pytest.raises(CheckFailed, match="index 2 in an array of 2"):
        element(Array.zeros(U32, 2), 2)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Array.zeros(int, 4),
        lambda: Array.of(np.zeros(4, np.int64)),
        lambda: Array.over(int, np.zeros(32, np.uint8)),
    ],
)
def test_a_pointer_stays_in_what_the_host_made(make):
    row = Row(items=make())
    assert item(row, 3) == 0
    with pytest.raises(CheckFailed, match="8 bytes at offset 32 of an allocation of 32"):
        item(row, 4)
    with pytest.raises(CheckFailed, match="index -1"):
        item(row, -1)


def test_a_pointer_column_that_is_filled_by_address():
    rows, rings = Array.zeros(Row, 2), bounded(np.arange(6).reshape(2, 3))
    rows.numpy()["items"] = rings.ctypes.data + 24 * np.arange(2)
    rows.numpy()["next"] = rows.address + rows.element.size * np.arange(1, 3)
    assert (item(rows[1], 2), follow(rows[0])) == (5, 0)
    with pytest.raises(CheckFailed, match="at offset 48 of an allocation of 48"):
        item(rows[1], 3)
    rows.numpy()["next"][1] = rows.address + 2 * rows.element.size
    with pytest.raises(CheckFailed, match="at offset 96 of an allocation of 80"):
        follow(rows[1])


def test_a_null_pointer_and_one_to_freed_memory():
    rows = Array.zeros(Row, 1)
    with pytest.raises(CheckFailed, match="8 bytes at offset 16 of a null pointer"):
        follow(rows[0])
    with pytest.raises(CheckFailed, match="null pointer"):
        item(rows[0], 100_000)
    rows.numpy()["next"] = Row().address
    with pytest.raises(CheckFailed, match="has been freed"):
        follow(rows[0])


def test_raw_addresses():
    data = Array.zeros(U8, 40)
    fill(data.address + 8, 32)
    fill(0, 0)
    move(data.address, data.address + 20, 20)
    assert raw(data.address + 30, -6) == 0
    for attempt, message in [
        (lambda: fill(data.address + 8, 33), "33 bytes at offset 8 of an allocation of 40"),
        (lambda: fill(data.address, -1), "a size of -1 bytes"),
        (lambda: move(data.address, data.address + 30, 11), "11 bytes at offset 30"),
        (lambda: move(data.address, data.address + 4, 5), "a copy of 5 bytes between addresses 4 apart"),
        (lambda: raw(data.address, 25), "16 bytes at offset 25 of an allocation of 40\n  in read_four"),
        (lambda: raw(data.address, -1), "at offset -1 of"),
    ]:
        with pytest.raises(CheckFailed, match=message):
            attempt()


def test_a_view_does_not_narrow_the_array_that_it_lies_in():
    whole = bounded(np.arange(8))
    part, row = Array.of(whole[2:4]), Row()
    row.items = Array.at(int, part.address)
    assert item(row, 5) == 7
    with pytest.raises(CheckFailed):
        item(row, 6)


@compiled
def compute(case: int, a: int, b: int, x: float) -> float:
    if case == 0:
        return a // b
    if case == 1:
        return a % b
    if case == 2:
        return a / x
    if case == 3:
        return int(x)
    if case == 4:
        return a << b
    if case == 5:
        return max(a, x)
    if case == 6:
        assert a + 1 < x
    if case == 7:
        assert a and b
    for _ in range(0, 4, b):
        pass
    return a


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 7, 0, 0), "7 divided by 0"),
        ((0, -(2**63), -1, 0), "-9223372036854775808 divided by -1"),
        ((1, 7, 0, 0), "7 divided by 0"),
        ((2, 7, 0, 0), "7.0 divided by zero"),
        ((3, 0, 0, math.nan), r"int\(nan\)"),
        ((4, 1, -1, 0), "a shift by -1"),
        ((4, 1, 64, 0), "a shift by 64"),
        ((5, 2**53 + 1, 0, 0), "a float cannot hold 9007199254740993"),
        ((6, 2, 0, 2.5), r"an assertion failed, a \+ 1 = 3, x = 2.5"),
        ((7, 2, 0, 0), "an assertion failed, a = 2, b = 0"),
        ((8, 0, 0, 0), "the step of a range is zero"),
        ((8, 2**53 + 1, 1, 0), "a float cannot hold"),
    ],
)
def test_arithmetic_and_assertions(arguments, message):
    with pytest.raises(CheckFailed, match=message):
        compute(*arguments)
    assert compute(arguments[0], 6, 3, 8.0) == compute.function(arguments[0], 6, 3, 8.0)


@compiled
def fail_while_rounding_up(divisor: int) -> int:
    call("llvm.set.rounding", None, constant(i32, 2))
    return 5 // divisor


def test_a_failure_leaves_the_hosts_rounding_as_it_was():
    tiny = 2.0**-60
    with pytest.raises(CheckFailed):
        fail_while_rounding_up(0)
    assert 1 + tiny == 1


def test_each_thread_gets_its_own_failure():
    seen = {}

    def work(index):
        for _ in range(200):
            with pytest.raises(CheckFailed) as failure:
                Row().put(index)
            seen.setdefault(index, []).append(str(failure.value).split()[1])

    threads = [threading.Thread(target=work, args=(index,)) for index in (3, 4, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == {index: [str(index)] * 200 for index in (3, 4, 5)}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_anywhere_loses_no_check_and_invents_none():
    def interrupt(frame, event, argument):
        if event in ("call", "c_return") and next(steps) == step:
            raise KeyboardInterrupt

    kept = Row(items=Array.zeros(int, 4))
    item(kept, 0)
    for step in itertools.count():
        steps = itertools.count()
        with suppress(KeyboardInterrupt, CheckFailed):
            try:
                sys.setprofile(interrupt)
                item(Row(items=Array.of(np.zeros(4, np.int64))), 4)
            finally:
                sys.setprofile(None)
        if next(steps) <= step:
            break
        longer = np.ones(5, np.int64)  # It may lie where the array above did.
        assert item(Row(items=Array.at(int, longer.ctypes.data)), 4) == 1
        with pytest.raises(CheckFailed):
            item(kept, 4)
    assert step > 50


def test_bytes_after_an_array_may_be_declared_spare():
    whole = np.arange(8)
    part = bounded(whole[:2], spare=8)
    row = Row(items=Array.at(int, part.ctypes.data))
    assert item(row, 2) == 2
    with pytest.raises(CheckFailed):
        item(row, 3)
