"""The expressions of compiled functions. Each computes what Python would, or is refused."""

import ast
import builtins
import functools
import operator
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from wavetank.native import flow, types
from wavetank.native.arithmetic import BUILTINS, combine, integer, kind_of, number, truth
from wavetank.native.scope import Scope, slot_of
from wavetank.native.structs import Array, Slot, Struct
from wavetank.native.values import Value


def _is_emitted(item: Any) -> bool:
    if isinstance(item, tuple):
        return any(map(_is_emitted, item))
    return isinstance(item, Value | Struct | Array)


class Expressions:
    """Evaluates expressions: at once where they are constant, and by emitting code where not."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.scope = Scope(function)

    def evaluate(self, node: ast.expr) -> Any:
        item = self._evaluate(node)
        if isinstance(item, Struct | Array) and not isinstance(item.address, Value):
            raise TypeError("the host's structs and arrays must come as arguments, or through one")
        return item.item() if isinstance(item, np.generic) else item

    def condition(self, node: ast.expr) -> Value:
        """An expression of which only the truth counts, so that `and` and `or` may have any operands."""
        match node:
            case ast.BoolOp(operation, operands):
                return self._short_circuit(isinstance(operation, ast.And), operands)
        return truth(self.evaluate(node))

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.scope.get(name)
            case ast.Attribute(owner, name):
                return getattr(self.evaluate(owner), name)
            case ast.Subscript(owner, index):
                return self.evaluate(owner)[self.evaluate(index)]
            case ast.Tuple(items) | ast.List(items):
                return tuple(self.evaluate(item) for item in items)
            case ast.BinOp(left, operation, right):
                return combine(operation, self.evaluate(left), self.evaluate(right))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.condition(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return -number(self.evaluate(operand))
            case ast.UnaryOp(ast.Invert(), operand):
                return ~number(self.evaluate(operand))
            case ast.BoolOp(operation, operands):
                return self._deciding_operand(isinstance(operation, ast.And), operands)
            case ast.Compare(left, relations, others):
                return self._compare(self.evaluate(left), relations, others)
            case ast.IfExp(test, if_true, if_false):
                return self._conditional(test, if_true, if_false)
            case ast.Call():
                return self._call(node)
        raise TypeError(f"{type(node).__name__} cannot be compiled")

    def _short_circuit(self, is_and: bool, operands: Sequence[ast.expr]) -> Value:
        first = self.condition(operands[0])
        if len(operands) == 1:
            return first
        result = flow.Variable(types.boolean, first)
        with flow.when(first if is_and else ~first):
            result.set(self._short_circuit(is_and, operands[1:]))
        return result.get()

    def _deciding_operand(self, is_and: bool, operands: Sequence[ast.expr]) -> Value:
        """The value of `and` or `or`. It is for tests such as `flags & BIT and is_new`, and nothing else."""
        item = self.evaluate(operands[0])
        if kind_of(item) not in ((bool,) if len(operands) == 1 else (bool, int)):
            raise TypeError(
                f"the value of `and` or `or` is used, and `{ast.unparse(operands[0])}` is not a bool; "
                "compare it, or write `a if a else b`"
            )
        holds = truth(item)
        if len(operands) == 1:
            return holds
        as_bool, as_int = flow.Variable(types.boolean, holds), flow.Variable(types.i64, integer(item))
        with flow.when(holds if is_and else ~holds):
            rest = self._deciding_operand(is_and, operands[1:])
            as_bool.set(truth(rest))
            as_int.set(number(rest))
        return as_bool.get() if kind_of(item) is kind_of(rest) is bool else as_int.get()

    def _compare(self, left: Any, relations: list[ast.cmpop], others: list[ast.expr]) -> Any:
        right = self.evaluate(others[0])
        first = relate(relations[0], left, right)
        if len(others) == 1:
            return first
        result = flow.Variable(types.boolean, truth(first))
        with flow.when(truth(first)):
            result.set(truth(self._compare(right, relations[1:], others[1:])))
        return result.get()

    def _conditional(self, test: ast.expr, if_true: ast.expr, if_false: ast.expr) -> Any:
        if isinstance(if_true, ast.Constant) and not isinstance(if_false, ast.Constant):
            # The side that is emitted first sets the type, and a constant such as None says too little.
            return self._conditional(ast.UnaryOp(ast.Not(), test), if_false, if_true)
        slots: list[Slot] = []

        def side(node: ast.expr) -> list[Value]:
            item = self.evaluate(node)
            if isinstance(if_false, ast.Constant) and kind_of(if_false.value) is int:
                item = number(item)
            slots.append(slots[0] if slots else slot_of(item))
            return [slots[0].held(item)]

        (result,) = flow.choose(self.condition(test), lambda: side(if_true), lambda: side(if_false))
        return slots[0].unpack(result)

    def _call(self, node: ast.Call) -> Any:
        function = self.evaluate(node.func)
        if function is bool and len(node.args) == 1 and isinstance(node.args[0], ast.BoolOp):
            return self.condition(node.args[0])
        arguments = [self.evaluate(argument) for argument in node.args]
        named = {keyword.arg or "**": self.evaluate(keyword.value) for keyword in node.keywords}
        is_built_in = isinstance(function, BuiltinFunctionType) or any(
            function is each for each in vars(builtins).values()
        )
        # It would run once, during the build, and see the objects that stand for values.
        if function is print or (is_built_in and _is_emitted((*arguments, *named.values()))):
            if function not in BUILTINS:
                raise TypeError(f"{function.__name__}() cannot be compiled")
            function = BUILTINS[function]
        return function(*arguments, **named)


def relate(relation: ast.cmpop, left: Any, right: Any) -> Any:
    if not isinstance(relation, ast.In | ast.NotIn):
        return combine(relation, left, right)
    if not _is_emitted((left, right)):
        return (left in right) == isinstance(relation, ast.In)
    if not isinstance(right, tuple | list | set | frozenset | dict | range | Array):
        raise TypeError(f"`in` cannot search a {type(right).__name__}")
    items = list(right)
    if any(kind_of(item) is float and (isinstance(item, Value) or item != item) for item in items):
        raise TypeError("`in` finds a NaN by its identity, which native code does not have; use `==`")
    found = functools.reduce(operator.or_, (combine(ast.Eq(), left, item) for item in items), False)
    return found if isinstance(relation, ast.In) else ~truth(found)
