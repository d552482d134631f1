"""Random small functions in the subset, and a way to import source text, since the compiler reads files."""

import ast
import importlib.util
import random
import re

HEADER = "from typing import Annotated\nfrom wavetank.native import *\n"
_NAMES = {int: "abn", float: "xy", bool: "pq"}
_CONSTANTS = {int: "0 1 2 3 -1 -7 12 255", float: "0.0 -0.0 0.5 -1.25 3.0 1e3", bool: "True False"}
_RELATION = "[<|<=|==|!=|>|>=]"
# I, F and B stand for an expression of that type, N for an int or a bool, and X for any of them.
_EXPRESSIONS = {
    int: [
        *(
            "N [+|-|*] N",
            "I [&|^] N",
            "N | I",
            "N [//|%] (N * 2 + 1)",
            "N [//|%] [4|7|-3|-8]",
            "N [<<|>>] (N & 7)",
        ),
        *("[-|~]N", "abs(N)", "[min|max](I, N)", "[min|max](N, I, N)", "abs(N).[bit_length|bit_count]()"),
        *("I if X else I", "I if X [and|or] X else N", "int(B)", "int(min(9e9, abs(F)))", "I [and|or] B"),
        *(
            "note(log, N)",
            "log.items[N & 3]",
            "log.total",
            "weigh(N, N)",
            "weigh(second=N, first=N)",
            "weigh(N)",
        ),
    ],
    float: [
        *("F [+|-|*] X", "N [+|-|*] F", "X / (abs(X) + 1)", "N / (N * 2 + 1)", "-F", "abs(F)", "float(X)"),
        *("[min|max](F, F)", "[min|max](F, F, F)", "float([min|max](X, F))", "F if X else F"),
    ],
    bool: [
        *(
            f"X {_RELATION} X",
            f"X {_RELATION} X {_RELATION} X",
            "not X",
            "not (X [and|or] X)",
            "B [&|^] B",
            "B | B",
        ),
        *("B [and|or] B", "B and B or B", "bool(X)", "bool(X [and|or] X)", "X [in|not in] (1, N, 3)"),
    ],
}
_STATEMENTS = [
    *("[a|b|n] = I", "[x|y] = F", "[p|q] = B", "[a|b] [+|-|*|^]= N", "[x|y] [+|*]= X", "a = b = I"),
    *("a, b = I, I", "a, b = b, a", "x, (p, n) = F, (B, I)", "n, log.items[n & 3] = I, I"),
    *("log.items[note(log, N) & 3] [=|+=] I", "log.total += note(log, N)", "note(log, N)"),
]
_LOOPS = [
    *("for [n|a] in range(N & 3)", "for n in range(N % 5, N % 4, [-1|2|-2])"),
    *("for b in range(N & 3, N & 3, (N & 2) - 1)", "for [n|b] in (2, -5)", "while fuel(log) and X"),
]
_PRELUDE = """
class Log(Struct):
    total: int
    fuel: int
    items: Annotated[Array[int], Length(4)]

@compiled
def note(log: Log, value: int) -> int:
    log.total = (log.total * 31 + value) % 1000003
    return log.total % 11

@compiled
def fuel(log: Log) -> bool:
    log.fuel += 1
    return log.fuel < 5

@compiled
def weigh(first: int, second: int = 5) -> int:
    return first * 3 - second
"""
_START = """
@compiled
def f{}(log: Log, a: int, b: int, x: float, y: float, p: bool) -> float:
    n, q = 2, False
"""
_END = "    log.items[0] += a * 5 + b * 3 + n + p * 7 + q * 11\n    return x if log.total & 1 else y\n"


class Wraps(Exception):
    """An int has left 64 bits, where native code is not meant to follow."""


def load(folder, name, text):
    (path := folder / f"{name}.py").write_text(text)
    spec = importlib.util.spec_from_file_location(name, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def as_python(text):
    """The names that the text defines if nothing in it is compiled."""

    def fits(value):
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise Wraps
        return value

    class Watch(ast.NodeTransformer):
        def visit_BinOp(self, node):
            return ast.Call(ast.Name("fits", ast.Load()), [self.generic_visit(node)], [])

        visit_UnaryOp = visit_Call = visit_BinOp

        def visit_AugAssign(self, node):
            after = (
                [ast.parse(f"fits({node.target.id})").body[0]] if isinstance(node.target, ast.Name) else []
            )
            return [self.generic_visit(node), *after]

    names = {"fits": fits}
    tree = Watch().visit(ast.parse(text.replace("@compiled\n", "")))
    exec(compile(ast.fix_missing_locations(tree), "generated", "exec"), names)
    return names


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def module(self, count):
        functions = (_START.format(index) + self._block(1, 5, False) + _END for index in range(count))
        return HEADER + _PRELUDE + "".join(functions)

    def _fill(self, pattern, depth):
        pattern = re.sub(r"\[([^]\[]*\|[^]\[]*)\]", lambda m: self.random.choice(m[1].split("|")), pattern)
        kinds = {"I": [int], "F": [float], "B": [bool], "N": [int, int, bool], "X": [int, float, bool]}
        return re.sub(
            r"\b[IFBNX]\b", lambda m: self._expression(self.random.choice(kinds[m[0]]), depth), pattern
        )

    def _expression(self, kind, depth):
        if depth and self.random.random() < 0.7:
            return f"({self._fill(self.random.choice(_EXPRESSIONS[kind]), depth - 1)})"
        return f"({self.random.choice([*_NAMES[kind] * 4, *_CONSTANTS[kind].split()])})"

    def _block(self, level, count, in_loop):
        return "".join(self._statement(level, in_loop) for _ in range(count))

    def _statement(self, level, in_loop):
        indent, chance = "    " * level, self.random.random() if level < 3 else 1
        if chance < 0.2:
            return f"{indent}{self._fill(self.random.choice(_LOOPS), 1)}:\n{self._block(level + 1, 2, True)}"
        if chance < 0.35:
            then, otherwise = (self._block(level + 1, 1, in_loop) for _ in range(2))
            return f"{indent}if {self._fill('X', 2)}:\n{then}{indent}else:\n{otherwise}"
        if in_loop and self.random.random() < 0.3:
            return f"{indent}{self._fill('if X: [break|continue]', 1)}\n"
        return f"{indent}{self._fill(self.random.choice(_STATEMENTS), 2)}\n"
