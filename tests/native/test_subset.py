"""Each construct of a compiled function computes what Python does, or is refused with its file and line."""

import importlib
import itertools
import math
import os
import random
import re
import textwrap
from pathlib import Path

import pytest

import wavetank
from tests.native import generated
from wavetank.native import Array, Struct, checks, compiled
from wavetank.native.functions import Compiled
from wavetank.native.module import Module
from wavetank.native.statements import NotCompilable

INTEGERS = [0, 1, -1, 2, 5, -6, 63, 1000, -(2**31), 2**40 + 1]
FLOATS = [0.0, -0.0, 1.0, 2.5, -0.75, 1e10, math.inf, -math.inf, math.nan]
LARGE = [0, 3, -7, 2**53, 2**53 + 1, -(2**53) - 1, 2**62 + 511, 2**63 - 1, -(2**63), 10**18 + 9]


@pytest.mark.parametrize("seed", range(2 * int(os.environ.get("WAVETANK_FUZZING", "1"))))
def test_generated_functions_follow_python(tmp_path, seed):
    count, pick = 20, random.Random(seed).choice
    text = generated.Generator(seed).module(count)
    native, python = vars(generated.load(tmp_path, "functions", text)), generated.as_python(text)

    def outcome(names, name, arguments):
        log = names["Log"]()
        result = names[name](log, *arguments)
        return repr(result), log.total, log.fuel, list(log.items)

    compared = 0
    for name, _ in itertools.product([f"f{index}" for index in range(count)], range(25)):
        arguments = pick(INTEGERS), pick(INTEGERS), pick(FLOATS), pick(FLOATS), pick([True, False])
        try:
            expected = outcome(python, name, arguments)
        except generated.Wraps:
            continue
        assert outcome(native, name, arguments) == expected, (tmp_path, name, arguments)
        compared += 1
    assert compared > count * 20


@compiled
def quotient(a: int, b: int) -> float:
    return a / b


@compiled
def relations(a: int, x: float) -> int:
    return (a < x) | (a == x) << 1 | (x <= a) << 2 | (a != x) << 3 | (x < 2**53 + 1) << 4


def test_large_integers_divide_and_compare_without_rounding_first():
    rng = random.Random(0)
    numbers = LARGE + [rng.getrandbits(rng.randrange(1, 64)) * rng.choice([1, -1]) for _ in range(60)]
    for a, b in itertools.product(numbers, numbers):
        assert not b or repr(quotient(a, b)) == repr(a / b)
    for a, x in itertools.product(numbers, [*map(float, numbers), *FLOATS]):
        assert relations(a, x) == relations.function(a, x)


@compiled
def capped_twice(x: float) -> float:
    return min(3.0, min(x, 3.0))


def test_min_keeps_its_first_argument_against_a_nan():
    assert [capped_twice(x) for x in (math.nan, 1.0, 4.0)] == [3.0, 1.0, 3.0]


class Box(Struct):
    flag: bool
    items: Array[int]


@compiled
def truths(box: Box | None, *, wanted: bool = True) -> int:
    if box and wanted:
        box.flag = 2
        return 1 + bool(box.items) + 2 * box.flag
    return 0


def test_the_truth_of_pointers_and_of_numbers_kept_as_bools():
    assert [truths(None), truths(Box()), truths(Box(items=Array.zeros(int, 1)))] == [0, 3, 4]
    assert [truths(Box(), wanted=False), truths(Box(), wanted=2), Box(flag=256).flag] == [0, 3, True]


@compiled
def changing(items: Array[int], stop: int) -> int:
    found: int = 0
    for step in (1, 2, 3):
        if step == stop:
            step += 10
        found: int = found * 100 + step
    return found + step


def test_a_body_may_assign_to_the_variable_of_an_unrolled_loop():
    assert [changing(None, stop) for stop in range(4)] == [changing.function(None, stop) for stop in range(4)]


REFUSED = {
    "return 0 or 5": "`5` is not a bool",
    "return n and x": "`x` is not a bool",
    "return box or p": "`box` is not a bool",
    "return n ** 2": "unsupported operand",
    "return int(x // 2)": "does not apply",
    "return n // 0": "division by zero",
    "return n << -1": "a shift by -1",
    "return n >> 64": "a shift by 64",
    "return n < 1 << 63": "not a signed 64-bit",
    "return min(n, 1 << 63)": "not a signed 64-bit",
    "return min(n)": "two numbers or more",
    "return box.items[-1]": "no indices from its end",
    "return box.items[x]": "must be an integer",
    "return box.items == box.items": "with `is`",
    "return n is None": "compares pointers",
    "return x in (x, 1.0)": "NaN",
    "return n in 'abc'": "cannot search",
    "return isinstance(n, int)": r"isinstance\(\) cannot",
    "return sum((p, p))": r"sum\(\) cannot",
    "return TABLE.get(n, 0)": r"get\(\) cannot",
    "return HOST.flag": "must come as arguments",
    "return n / 2": "does not fit",
    "return (m := n)": "NamedExpr",
    "print('here')": r"print\(\) cannot",
    "n = 0.5": "is no i64",
    "n = x": "does not fit",
    "p = 2": "only a bool",
    "x = 2**53 + 1": "cannot hold",
    "n: float = 1.0": "another type",
    "box.items = box.bytes": "not of the declared type",
    "box.address = n": "no field",
    "TABLE[0] = n": "only an Array",
    "a, b = n": "cannot be iterated",
    "a, b = n, n, n": "longer",
    "takes(n)": "only a bool",
    "m = TABLE\nTABLE = 1": "`TABLE` may have no value",
    "if p:\n  m = 1\nreturn m  # here": "`m` may have no value",
    "while p:\n  m = 1\nreturn m  # here": "`m` may have no value",
    "for i in range(n):\n  pass\nreturn i  # here": "`i` may have no value",
    "for i in (1, 2):\n  if p:\n    break\nreturn i  # here": "`i` may have no value",
    "for i in range(x):\n  pass": "a float cannot stand",
    "for i in range(0, n, 0):\n  pass": "step of a range is zero",
    "for i in range(n):\n  pass\nelse:\n  pass": "`else`",
    "while p:\n  pass\nelse:\n  pass": "`else`",
    "range = n\nfor i in range(n):  # here\n  pass": "not callable",
    "if p:\n  return 1  # here": "without a `return`",
    "while True:\n  if p:\n    break\n  return 1  # here": "without a `return`",
}
SETTING = """
class Box(Struct):
    flag: bool
    items: Array[int]
    bytes: Array[U8]
HOST, TABLE = Box(), {0: 1}
@compiled
def takes(flag: bool) -> None:
    return
@compiled
def f(box: Box, n: int, x: float, p: bool) -> int:
"""


@pytest.mark.parametrize(("code", "reason"), REFUSED.items())
def test_what_would_differ_from_python_is_refused(tmp_path, code, reason):
    start = generated.HEADER + SETTING
    module = generated.load(tmp_path, "refused", start + textwrap.indent(code, "    "))
    line = start.count("\n") + 1 + code[: max(code.find("# here"), 0)].count("\n")
    with pytest.raises(NotCompilable, match=rf"refused\.py:{line}: in f: .*{reason}"):
        module.f(module.Box(), 1, 1.0, True)


def test_a_closure_and_a_result_that_is_not_declared_are_refused():
    math = 3  # The global of this name must not take its place.

    @compiled
    def closure() -> int:
        return math

    @compiled
    def undeclared() -> None:
        return 1

    with pytest.raises(NotCompilable, match="a closure"):
        closure()
    with pytest.raises(NotCompilable, match="declared to return None"):
        undeclared()


@pytest.mark.parametrize("is_checked", [False, True])
def test_all_of_our_own_code_is_in_the_subset(monkeypatch, is_checked):
    """A function is otherwise refused only when something first calls it."""
    root, functions = Path(wavetank.__file__).parent, {}
    for path in root.rglob("*.py"):
        if re.search(r"^\s*@(compiled|shared)$", path.read_text(), re.MULTILINE):
            name = ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
            for item in vars(importlib.import_module(name)).values():
                members = [item, *(vars(item).values() if isinstance(item, type) else ())]
                functions |= {each.name: each for each in members if isinstance(each, Compiled)}
    monkeypatch.setattr(checks, "ENABLED", is_checked)
    module = Module()
    for function in functions.values():
        if function.name not in module.symbols:
            function._define(module, function.name, "")
    assert len(functions) > 300
    assert ("@check." in module.text()) == is_checked
