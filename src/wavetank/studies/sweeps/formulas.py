"""The arithmetic of sweep files, such as "cdiv(N, TILE)". It is Python's syntax, but it runs no code."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from wavetank.chips.checks import suggestion
from wavetank.support.errors import Error

MAX_LENGTH = 400

_LARGEST = 1 << 64
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "cdiv": lambda a, b: -(-a // b)}
_CONSTANTS = {"true": True, "false": False}
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: lambda a, b: a ** min(b, 128),  # Anything near that is too large, and is refused.
    ast.LShift: lambda a, b: a << min(b, 128),
    ast.RShift: operator.rshift,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_NODES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.And, ast.Or, ast.Compare, ast.IfExp, ast.Load, *_OPERATORS)

Values = Mapping[str, Any]


def check(text: str, names: Iterable[str]) -> None:
    """Raise now for what would be wrong at every point."""
    known, tree = [*names, *_CONSTANTS], _parsed(text)
    functions = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node not in functions and node.id not in known:
            hint = suggestion(node.id, known) or "; give it under [parameters] or [defines]"
            raise Error(f"{text!r} uses the unknown name {node.id}{hint}")


def check_template(text: str, names: Iterable[str]) -> None:
    for match in _PLACEHOLDER.finditer(text):
        if match[1] is not None:
            check(match[1], names)


def evaluate(text: str, values: Values) -> Any:
    """A number, a truth value or a string; or, if it has commas, a tuple of them."""
    tree = _parsed(text)
    try:
        if isinstance(tree, ast.Tuple):
            return tuple(_value(each, values) for each in tree.elts)
        return _value(tree, values)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise Error(f"cannot work out {text!r}: {error}") from None


def filled(template: str, values: Values) -> str:
    """The text with each {formula} replaced by its value. {{ and }} stand for braces."""

    def replace(match: re.Match[str]) -> str:
        return match[0][0] if match[1] is None else spelt(evaluate(match[1], values))

    return _PLACEHOLDER.sub(replace, template)


def spelt(value: object) -> str:
    """As on a command line."""
    if isinstance(value, tuple | list):
        return ",".join(map(spelt, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


@functools.lru_cache(maxsize=1024)
def _parsed(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise Error(f"a formula has at most {MAX_LENGTH} characters, and {text[:20]!r}... has {len(text):,}")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Error(f"{text!r} is not a formula, such as 'N / TILE' or 'cdiv(N, 256)'") from None
    for node in ast.walk(tree):
        if not _is_allowed(node) and not (node is tree and isinstance(node, ast.Tuple)):
            raise Error(
                f"{text!r} goes beyond numbers, names, + - * / // % ** << >>, comparisons, "
                "and, or, not, if-else, min, max and cdiv"
            )
    return tree


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float | str)
    return isinstance(node, (ast.Name, *_NODES))


def _value(node: ast.expr, values: Values) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return values[name] if name in values else _CONSTANTS[name]
        case ast.BoolOp(op, parts):
            return (all if isinstance(op, ast.And) else any)(_value(part, values) for part in parts)
        case ast.IfExp(test, then, otherwise):
            return _value(then if _value(test, values) else otherwise, values)
        case ast.Compare(left, ops, rights):
            sides = [_value(side, values) for side in (left, *rights)]
            return all(_OPERATORS[type(op)](*sides[place : place + 2]) for place, op in enumerate(ops))
        case ast.UnaryOp(op, operand):
            return _OPERATORS[type(op)](_value(operand, values))
        case ast.BinOp(left, op, right):
            return _computed(_OPERATORS[type(op)], [left, right], values)
    assert isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    return _computed(_FUNCTIONS[node.func.id], node.args, values)


def _computed(function: Callable[..., Any], operands: list[ast.expr], values: Values) -> int | float:
    numbers = [_value(operand, values) for operand in operands]
    for number in numbers:
        if not isinstance(number, int | float):
            raise TypeError(f"{number!r} is not a number")
    result = function(*numbers)
    if isinstance(result, complex) or not abs(result) <= _LARGEST:
        raise ValueError("the result is out of range")
    return int(result) if result == int(result) else float(result)
