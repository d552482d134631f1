"""Text to instruction words. docs/npu-instructions.md describes the syntax."""

import difflib
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from wavetank.npu.errors import AssemblyError, OperandError
from wavetank.npu.isa.encoding import FORMATS, Field, check_field, check_word, encode, lane_mask
from wavetank.support import files

MAX_NESTING = 64
MAX_VALUE_BITS = 128
_SHOWN_COLUMNS = 100

_TOKEN = re.compile(
    r"(?P<comment>(?:[;#]|//).*)|(?P<number>[0-9]\w*)|(?P<name>\.?[^\W\d]\w*)|(?P<sign><<|>>|\S)"
)
_BLOCK_COMMENT = re.compile(r"(?:[;#]|//).*|/\*(?s:.*?)(?:\*/|\Z)")
# Weakest first, as in C.
_OPERATORS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"|": operator.or_},
    {"&": operator.and_},
    {"<<": operator.lshift, ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": operator.floordiv, "%": operator.mod},
)
_CONSTANT_DIRECTIVES = (".const", ".equ", ".set")


class _Token(NamedTuple):
    kind: str
    text: str
    column: int

    def __str__(self) -> str:
        return "the end of the line" if self.kind == "end" else repr(self.text[:40])


def assemble(text: str | Iterable[str], *, filename: str = "<assembly>") -> list[int]:
    """The words of a program, given as text or as lines. `filename` is for error messages."""
    return [word for _, word in assemble_lines(text, filename)]


def assemble_lines(text: str | Iterable[str], filename: str) -> list[tuple[int, int]]:
    """Each word, after the number of its line."""
    try:
        whole = text if isinstance(text, str) else "\n".join(line.rstrip("\r\n") for line in text)
    except (TypeError, AttributeError):
        raise OperandError(f"assemble takes text or lines of text, not {type(text).__name__}") from None
    whole = files.decode_text(whole.encode(errors="replace")).removesuffix("\x1a")
    constants: dict[str, int] = {}
    return [
        (number, word)
        for number, line in enumerate(_blank_block_comments(whole, filename).split("\n"), 1)
        for word in _Line(line, number, filename, constants).statement()
    ]


def _blank_block_comments(text: str, filename: str) -> str:
    def blank(match: re.Match[str]) -> str:
        if not match[0].startswith("/*"):
            return match[0]
        if not match[0][2:].endswith("*/"):
            line = text.count("\n", 0, match.start()) + 1
            column = match.start() - text.rfind("\n", 0, match.start())
            message = f"{filename}:{line}:{column}: this comment is never closed"
            raise AssemblyError(message, line=line, column=column)
        return re.sub(r"[^\n]", " ", match[0])

    return _BLOCK_COMMENT.sub(blank, text)


def _suggest(word: str, known: Iterable[str]) -> str:
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower()[:100], by_lower, n=1)
    return f"; did you mean {by_lower[close[0]]}?" if close else ""


class _Line:
    """A recursive-descent parser for one statement."""

    def __init__(self, text: str, number: int, filename: str, constants: dict[str, int]) -> None:
        self.text, self.number, self.filename, self.constants = text, number, filename, constants
        self.tokens = [
            _Token(str(match.lastgroup), match[0], match.start() + 1)
            for match in _TOKEN.finditer(text)
            if match.lastgroup != "comment"
        ]
        end = self.tokens[-1].column + len(self.tokens[-1].text) if self.tokens else 1
        self.tokens.append(_Token("end", "", end))
        self.position = 0
        self.depth = 0

    @property
    def next(self) -> _Token:
        return self.tokens[self.position]

    def statement(self) -> list[int]:
        if self.next.kind == "end":
            return []
        head = self.take()
        words: list[int] = []
        if head.kind == "name" and self.next.text == "=":
            self.constant(head)
        elif head.text.lower() in _CONSTANT_DIRECTIVES:
            self.constant(self.take())
        elif head.text.lower() == ".word":
            while not words or self.accept(","):
                with self.blame(self.next):
                    words.append(check_word(self.expression({})))
        elif head.text.upper() in FORMATS:
            words.append(self.instruction(head))
        else:
            known = (*FORMATS, ".const", ".word")
            hint = _suggest(head.text, known) or f"; a line starts with one of {', '.join(known)}"
            raise self.error(head, f"unknown instruction {head}{hint}")
        if self.next.kind != "end":
            raise self.error(self.next, f"expected the end of the line, not {self.next}")
        return words

    def constant(self, name: _Token) -> None:
        if name.kind != "name" or name.text.startswith("."):
            raise self.error(name, f"expected a name for the constant, not {name}")
        if name.text in self.constants:
            raise self.error(name, f"the constant {name} is already defined")
        _ = self.accept("=") or self.accept(",")
        flags = next(field for field in FORMATS["GEMV"] if field.name == "flags")
        self.constants[name.text] = self.expression(flags.symbols)

    def instruction(self, head: _Token) -> int:
        mnemonic = head.text.upper()
        fields = {field.name: field for field in FORMATS[mnemonic]}
        values: dict[str, int] = {}
        while self.next.kind != "end":
            name = self.take()
            field = fields.get(name.text.lower())
            if field is None:
                hint = _suggest(name.text, fields) or f"; it takes {', '.join(f'{key}=' for key in fields)}"
                raise self.error(name, f"{mnemonic} has no operand {name}{hint}")
            if field.name in values:
                raise self.error(name, f"{field.name} is given twice")
            values[field.name] = self.operand(field)
            self.accept(",")
        if missing := [name for name, field in fields.items() if not field.optional and name not in values]:
            raise self.error(head, f"{mnemonic} needs {', '.join(f'{name}=' for name in missing)}")
        with self.blame(head):
            return encode(mnemonic, **values)

    def operand(self, field: Field) -> int:
        if field.name == "async" and self.next.text != "=":
            return 1
        self.expect("=")
        with self.blame(self.next):
            if field.name == "lanes" and self.accept("{"):
                return self.lane_set()
            return check_field(field, self.expression(field.symbols))

    def lane_set(self) -> int:
        mask = 0
        while not mask or self.accept(","):
            with self.blame(self.next):
                mask |= lane_mask([self.expression({})])
        self.expect("}")
        return mask

    def expression(self, symbols: Mapping[str, int], level: int = 0) -> int:
        if level == len(_OPERATORS):
            return self.atom(symbols)
        value = self.expression(symbols, level + 1)
        while self.next.text in _OPERATORS[level]:
            sign = self.take()
            right = self.expression(symbols, level + 1)
            if sign.text in "/%" and right == 0:
                raise self.error(sign, "division by zero")
            if sign.text in ("<<", ">>") and not 0 <= right <= MAX_VALUE_BITS:
                raise self.error(sign, f"cannot shift by {right}")
            value = self.bounded(sign, _OPERATORS[level][sign.text](value, right))
        return value

    def atom(self, symbols: Mapping[str, int]) -> int:
        token = self.take()
        if token.kind == "number":
            return self.literal(token)
        if token.kind == "name":
            return self.lookup(token, symbols)
        if token.text not in ("(", "-", "+"):
            raise self.error(token, f"expected a value, not {token}")
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(token, f"the expression nests more than {MAX_NESTING} deep")
        if token.text == "(":
            value = self.expression(symbols)
            self.expect(")")
        else:
            value = self.atom(symbols) * (-1 if token.text == "-" else 1)
        self.depth -= 1
        return value

    def literal(self, token: _Token) -> int:
        try:
            # Leading zeros pad a decimal number; they do not make it octal.
            return self.bounded(token, int(token.text, 10 if token.text.isdecimal() else 0))
        except ValueError:
            raise self.error(token, f"{token} is not a number; write 42, 0x2A or 0b101010") from None

    def lookup(self, token: _Token, symbols: Mapping[str, int]) -> int:
        constant, symbol = self.constants.get(token.text), symbols.get(token.text.lower())
        if None not in (constant, symbol) and constant != symbol:
            raise self.error(token, f"{token} is both a constant and a value of this operand; rename it")
        value = symbol if constant is None else constant
        if value is None:
            hint = _suggest(token.text, [*symbols, *self.constants])
            if symbols and not hint:
                hint = f"; this operand knows {', '.join(symbols)}"
            raise self.error(token, f"{token} is not defined{hint}")
        return value

    def bounded(self, token: _Token, value: int) -> int:
        if value.bit_length() > MAX_VALUE_BITS:
            raise self.error(token, f"this value has more than {MAX_VALUE_BITS} bits")
        return value

    def take(self) -> _Token:
        token = self.next
        self.position += token.kind != "end"
        return token

    def accept(self, text: str) -> bool:
        return self.next.text == text and bool(self.take())

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.error(self.next, f"expected {text!r}, not {self.next}")

    @contextmanager
    def blame(self, token: _Token) -> Iterator[None]:
        try:
            yield
        except OperandError as error:
            raise self.error(token, str(error)) from None

    def error(self, token: _Token, message: str) -> AssemblyError:
        start = max(0, token.column - _SHOWN_COLUMNS)
        shown = "".join(c if c.isprintable() else " " for c in self.text[start : start + 2 * _SHOWN_COLUMNS])
        return AssemblyError(
            f"{self.filename}:{self.number}:{token.column}: {message}\n"
            f"  {shown.rstrip()}\n  {'^':>{token.column - start}}",
            line=self.number,
            column=token.column,
        )
