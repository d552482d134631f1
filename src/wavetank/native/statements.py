"""The statements of compiled functions. Each does what Python would, or is refused."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from wavetank.native import checks, flow, ops
from wavetank.native.arithmetic import combine, integer, kind_of, truth
from wavetank.native.expressions import Expressions, relate
from wavetank.native.module import Site, body
from wavetank.native.scope import Assigned, meet
from wavetank.native.structs import Array, Slot, Struct, has_field, slot_for
from wavetank.native.types import i64
from wavetank.native.values import Value, select

_REFUSALS = (TypeError, NameError, AttributeError, LookupError, ValueError, ArithmeticError)


class NotCompilable(Exception):
    """A compiled function is outside the subset. This is our mistake, never a user's."""


def emit_function(
    function: Callable[..., Any], parameters: dict[str, Slot], arguments: list[Any], result: Slot | None
) -> None:
    """Emit a Python function as the body of the current LLVM function, given its parameters' values."""
    lines, first_line = inspect.getsourcelines(function)
    tree = ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first_line - 1)
    definition, statements = tree.body[0], _Statements(function, result)
    if not isinstance(definition, ast.FunctionDef) or hasattr(function, "__wrapped__"):
        raise statements.refusal(definition.lineno, "only a plain `def` can be compiled")
    if function.__code__.co_freevars:
        raise statements.refusal(definition.lineno, "a closure cannot be compiled")
    for (name, slot), item in zip(parameters.items(), arguments, strict=True):
        statements.scope.declare(name, slot)
        statements.scope.set(name, item)
    body().compiler = inspect.currentframe()
    statements.block(definition.body)
    if not result:
        flow.leave()
    elif statements.scope.assigned is not None:
        raise statements.refusal(definition.end_lineno or 0, "the function may end without a `return`")


@dataclass
class _Loop:
    following: str  # Where `continue` goes.
    after: str  # Where `break` goes.
    at_continue: Assigned = None
    at_break: Assigned = None


class _Statements(Expressions):
    def __init__(self, function: Callable[..., Any], result: Slot | None) -> None:
        super().__init__(function)
        self.name, self.file = function.__qualname__, function.__code__.co_filename
        self.result = result
        self.loops: list[_Loop] = []

    def refusal(self, line: int, reason: object) -> NotCompilable:
        return NotCompilable(f"{self.file}:{line}: in {self.name}: {reason}")

    def block(self, statements: list[ast.stmt]) -> None:
        outer = body().site
        for statement in statements:
            body().site = Site(self.name, self.file, statement.lineno)
            try:
                self.statement(statement)
            except _REFUSALS as error:
                raise self.refusal(statement.lineno, f"{type(error).__name__}: {error}") from error
        body().site = outer

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Expr(value):
                self.evaluate(value)
            case ast.Assign(targets, value):
                item = self.evaluate(value)
                for target in targets:
                    self.assign(target, item)
            case ast.AnnAssign(ast.Name(name), annotation, value):
                self.scope.declare(name, slot_for(self.evaluate(annotation)))
                if value:
                    self.scope.set(name, self.evaluate(value))
            case ast.AugAssign(target, operation, value):
                get, put = self.place(target)
                put(combine(operation, get(), self.evaluate(value)))
            case ast.If(test, then, otherwise):
                self.branch(self.condition(test), then, otherwise)
            case ast.While(test, inside, []):
                is_endless = isinstance(test, ast.Constant) and bool(test.value)
                self.loop(lambda: self.condition(test), lambda: self.block(inside), is_endless)
            case ast.For(target, ast.Call(name, bounds, []), inside, []) if self.evaluate(name) is range:
                self.count(target, [self.evaluate(bound) for bound in bounds], inside)
            case ast.For(ast.Name(name), items, inside, []):
                self.unroll(name, self.evaluate(items), inside)
            case ast.For(orelse=[_, *_]) | ast.While():
                raise TypeError("a loop's `else` cannot be compiled")
            case ast.Continue() | ast.Break():
                self.leave_pass(isinstance(node, ast.Break))
            case ast.Return(value):
                self.leave(self.evaluate(value) if value else None)
            case ast.Assert(test):
                if checks.ENABLED:
                    self.check(test)
            case ast.Pass():
                pass
            case _:
                raise TypeError(f"this {type(node).__name__} statement cannot be compiled")

    def assign(self, target: ast.expr, item: Any) -> None:
        if not isinstance(target, ast.Tuple):
            return self.place(target)[1](item)
        for part, element in zip(target.elts, tuple(_iterable(item)), strict=True):
            self.assign(part, element)

    def place(self, target: ast.expr) -> tuple[Callable[[], Any], Callable[[Any], None]]:
        """How to read and write a target, whose own parts are evaluated only once."""
        match target:
            case ast.Name(name):
                return lambda: self.scope.get(name), lambda item: self.scope.set(name, item)
            case ast.Attribute(owner, name):
                struct = self.evaluate(owner)
                if not isinstance(struct, Struct) or not has_field(type(struct), name):
                    raise AttributeError(f"no field {name}")
                return lambda: getattr(struct, name), lambda item: setattr(struct, name, item)
            case ast.Subscript(owner, index):
                array, position = self.evaluate(owner), self.evaluate(index)
                if not isinstance(array, Array):
                    raise TypeError("only an Array's elements can be assigned to")
                return lambda: array[position], lambda item: array.__setitem__(position, item)
        raise TypeError(f"cannot assign to a {type(target).__name__}")

    def leave(self, item: Any) -> None:
        if not self.result and item is not None:
            raise TypeError("the function is declared to return None")
        flow.leave(self.result.held(item) if self.result else None)
        self.scope.assigned = None

    def branch(self, condition: Value, then: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        before, ends = self.scope.assigned, []

        def side(statements: list[ast.stmt]) -> list[Value]:
            self.scope.assigned = before
            self.block(statements)
            ends.append(self.scope.assigned)
            return []

        flow.choose(condition, lambda: side(then), lambda: side(otherwise))
        self.scope.assigned = meet(*ends)

    def loop(self, condition: Callable[[], Value], inside: Callable[[], None], is_endless: bool) -> None:
        test, start, after = (body().fresh(name) for name in ("test", "loop", "after"))
        before = self.scope.assigned
        flow.jump(test, test)
        flow.fork(condition(), start, after)
        self.loops.append(_Loop(test, after))
        inside()
        self.scope.assigned = meet(self.loops.pop().at_break, None if is_endless else before)
        flow.jump(test, after)

    def leave_pass(self, is_break: bool) -> None:
        loop = self.loops[-1]
        if is_break:
            loop.at_break = meet(loop.at_break, self.scope.assigned)
        else:
            loop.at_continue = meet(loop.at_continue, self.scope.assigned)
        flow.jump(loop.after if is_break else loop.following)
        self.scope.assigned = None

    def count(self, target: ast.expr, bounds: list[Any], inside: list[ast.stmt]) -> None:
        start, stop, step = {1: (0, *bounds, 1), 2: (*bounds, 1)}.get(len(bounds), bounds)
        index, end, stride = flow.Variable(i64, integer(start)), integer(stop), integer(step)
        if not isinstance(step, Value) and not step:
            raise ValueError("the step of a range is zero")
        if isinstance(step, Value) and checks.ENABLED:
            checks.require(stride != 0, "the step of a range is zero")

        def goes_on() -> Value:
            if isinstance(step, Value):
                return select(stride < 0, index.get() > end, index.get() < end)
            return index.get() > end if step < 0 else index.get() < end

        def one_pass() -> None:
            self.assign(target, index.get())
            index.set(index.get() + stride)
            self.block(inside)

        self.loop(goes_on, one_pass, False)

    def unroll(self, name: str, items: Any, inside: list[ast.stmt]) -> None:
        """The variable is a constant of each pass, unless the body assigns to it."""
        names = (node for statement in inside for node in ast.walk(statement) if isinstance(node, ast.Name))
        is_changed = any(node.id == name and isinstance(node.ctx, ast.Store) for node in names)
        scope, loop = self.scope, _Loop("", body().fresh("after"))
        self.loops.append(loop)
        for item in _iterable(items):
            loop.following, loop.at_continue = body().fresh("next"), None
            if is_changed or name in scope.locals:
                scope.set(name, item)
            if not is_changed:
                scope.constants[name] = item
            self.block(inside)
            scope.constants.pop(name, None)
            scope.assigned = meet(scope.assigned, loop.at_continue)
            flow.jump(loop.following, loop.following)
        scope.assigned = meet(scope.assigned, self.loops.pop().at_break)
        flow.jump(loop.after, loop.after)

    def check(self, test: ast.expr) -> None:
        """A live `assert`. It shows both sides of a comparison, or else the locals that the test names."""
        shown: dict[str, Any]
        match test:
            case ast.Compare(left, [relation], [right]):
                sides = self.evaluate(left), self.evaluate(right)
                holds = truth(relate(relation, *sides))
                shown = {ast.unparse(left): sides[0], ast.unparse(right): sides[1]}
            case _:
                holds = self.condition(test)
                names = (node.id for node in ast.walk(test) if isinstance(node, ast.Name))
                shown = {name: self.scope.get(name) for name in names if name in self.scope.locals}
        message, values = "an assertion failed", list[Value]()
        for text, item in shown.items():
            if isinstance(item, Value) and kind_of(item) and len(values) < checks.MOST_VALUES:
                label = text.replace("{", "{{").replace("}", "}}")
                message += f", {label} = " + ("{:f}" if item.type.is_float else "{}")
                values.append(item.view(i64) if item.type.is_float else ops.word(item))
        checks.require(holds, message, *values)


def _iterable(items: Any) -> Iterable[Any]:
    if isinstance(items, Value):  # Python would index its lanes without end.
        raise TypeError("a number cannot be iterated over")
    found: Iterable[Any] = items
    return found
