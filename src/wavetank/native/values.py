"""Numbers and vectors whose operators emit LLVM instructions."""

from collections.abc import Sequence

from wavetank.native import checks
from wavetank.native.module import body
from wavetank.native.types import Type, boolean, i32, i64

_FLOAT_PREDICATES = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge"}


class Value:
    """A scalar or a vector in the function being emitted.

    Both sides of an operator have one width. A Python number takes the other side's type, a scalar spreads
    over a vector, and the left side decides signedness. Shift counts are taken modulo the width.
    """

    __slots__ = ("name", "type")

    def __init__(self, type: Type, name: str) -> None:
        self.type = type
        self.name = name

    def __str__(self) -> str:
        return f"{self.type.llvm} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("an emitted value is not known yet; use select() or flow.when()")

    def __hash__(self) -> int:
        return hash(self.name)

    def like(self, number: "Number") -> "Value":
        """A number, or a value of the same width, with this value's type and lanes."""
        if not isinstance(number, Value):
            return constant(self.type, number)
        return unify(self, number)[1]

    def to(self, type: Type) -> "Value":
        """Convert each element. A float saturates to an integer's range, and NaN gives 0."""
        source, target = self.type, type.of(self.type.lanes)
        if source.llvm == target.llvm:
            return Value(target, self.name)
        sign = "s" if (target if source.is_float else source).kind == "i" else "u"
        if source.is_float and not target.is_float:
            # LLVM's own saturating conversion handles a vector one lane at a time.
            low, high = target.range
            inside = emit(target, f"fpto{sign}i {self} to {target.llvm}")
            edge = select(self > 0, constant(target, high), select(self < 0, constant(target, low), 0))
            return select((self > low) & (self < high + 1), inside, edge)
        if source.kind == "u" and source.bits == 32 and target.is_float and target.bits >= 32:
            # Hosts without an unsigned conversion subtract a bias, which gives -0 when rounding down.
            return (self >> 16).signed.to(type) * 65536 + (self & 0xFFFF).signed.to(type)
        if source.is_float:
            operation = "fpext" if target.bits > source.bits else "fptrunc"
        elif target.is_float:
            operation = f"{sign}itofp"
        else:
            operation = "trunc" if target.bits < source.bits else "sext" if sign == "s" else "zext"
        return emit(target, f"{operation} {self} to {target.llvm}")

    def view(self, type: Type) -> "Value":
        """Each element's bits as another type of the same width."""
        return self.reshape(type.of(self.type.lanes))

    def reshape(self, type: Type) -> "Value":
        """All the bits as another type of the same total size."""
        if type.llvm == self.type.llvm:
            return Value(type, self.name)
        return emit(type, f"bitcast {self} to {type.llvm}")

    @property
    def unsigned(self) -> "Value":
        return self.view(self.type.unsigned)

    @property
    def signed(self) -> "Value":
        return self.view(self.type.signed)

    def splat(self, lanes: int) -> "Value":
        """A scalar in every lane; a vector as it is."""
        if self.type.lanes or not lanes:
            return self
        one = self.type.of(1)
        return emit(one, f"insertelement {one.llvm} poison, {self}, i32 0").shuffle([0] * lanes)

    def shuffle(self, indices: Sequence[int], other: "Value | None" = None) -> "Value":
        """Pick lanes from this vector and, counting on, from `other`."""
        second = self if other is None else other
        return emit(self.type.of(len(indices)), f"shufflevector {self}, {second}, {vector(i32, indices)}")

    def __getitem__(self, lane: "Value | int") -> "Value":
        index = lane if isinstance(lane, Value) else constant(i32, lane)
        return emit(self.type.of(0), f"extractelement {self}, {index}")

    def bit_count(self) -> "Value":
        return intrinsic("ctpop", self)

    def bit_length(self) -> "Value":
        return self.type.bits - intrinsic("ctlz", self, constant(boolean, 0))

    def _binary(self, other: "Number", signed: str, unsigned: str = "", floating: str = "") -> "Value":
        left, right = unify(self, other)
        operation = {"i": signed, "u": unsigned or signed, "f": floating}[left.type.kind]
        if not operation:
            raise TypeError(f"this operator does not apply to {left.type}")
        return emit(left.type, f"{operation} {left}, {right.name}")

    def _compare(self, other: "Number", relation: str) -> "Value":
        left, right = unify(self, other)
        if left.type.is_float:
            operation = f"fcmp {_FLOAT_PREDICATES[relation]}"
        else:
            sign = "" if relation in ("eq", "ne") else "s" if left.type.kind == "i" else "u"
            operation = f"icmp {sign}{relation}"
        return emit(boolean.of(left.type.lanes), f"{operation} {left}, {right.name}")

    def _count(self, count: "Value | int") -> "Value":
        amount = count.to(self.type) if isinstance(count, Value) else self.like(count)
        return amount & (self.type.bits - 1)

    def __add__(self, other: "Number") -> "Value":
        return self._binary(other, "add", floating="fadd")

    def __sub__(self, other: "Number") -> "Value":
        return self._binary(other, "sub", floating="fsub")

    def __mul__(self, other: "Number") -> "Value":
        return self._binary(other, "mul", floating="fmul")

    def __truediv__(self, other: "Number") -> "Value":
        return self._binary(other, "", floating="fdiv")

    def __floordiv__(self, other: "Value | int") -> "Value":
        if isinstance(other, int) and other > 0 and other.bit_count() == 1:
            return self >> (other.bit_length() - 1)
        self._check_division(other)
        quotient = self._binary(other, "sdiv", "udiv")
        return quotient - self._rounds_up(other).to(quotient.type)

    def __mod__(self, other: "Value | int") -> "Value":
        if isinstance(other, int) and other > 0 and other.bit_count() == 1:
            return self & (other - 1)
        self._check_division(other)
        rest = self._binary(other, "srem", "urem")
        return select(self._rounds_up(other), rest + other, rest)

    def _check_division(self, other: "Value | int") -> None:
        """The host traps on a zero divisor, and on the one quotient that overflows."""
        if not checks.ENABLED or self.type.is_float:
            return
        dividend, divisor = unify(self, other)
        traps = divisor == 0
        if self.type.kind == "i":
            traps |= (dividend == self.type.range[0]) & (divisor == -1)
        if traps.type.lanes:
            lanes = traps.reshape(Type("u", traps.type.lanes))
            checks.require(
                lanes == 0, "a division by zero, or one that overflows, in lanes {}", lanes.to(i64)
            )
        else:
            checks.require(~traps, "{} divided by {}", dividend.to(i64), divisor.to(i64))

    def _rounds_up(self, divisor: "Value | int") -> "Value":
        """Whether the machine's division, which truncates, differs from Python's."""
        rest = self._binary(divisor, "srem", "urem")
        return (rest != 0) & ((rest ^ divisor) < 0)

    def __and__(self, other: "Value | int") -> "Value":
        return self._binary(other, "and")

    def __or__(self, other: "Value | int") -> "Value":
        return self._binary(other, "or")

    def __xor__(self, other: "Value | int") -> "Value":
        return self._binary(other, "xor")

    def __lshift__(self, count: "Value | int") -> "Value":
        return self._binary(self._count(count), "shl")

    def __rshift__(self, count: "Value | int") -> "Value":
        return self._binary(self._count(count), "ashr", "lshr")

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> "Value":
        return self.like(other) / self

    def __rlshift__(self, other: int) -> "Value":
        return self.like(other) << self

    def __invert__(self) -> "Value":
        return self ^ -1

    def __neg__(self) -> "Value":
        return emit(self.type, f"fneg {self}") if self.type.is_float else 0 - self

    def __abs__(self) -> "Value":
        return intrinsic("fabs", self) if self.type.is_float else select(self < 0, -self, self)

    def __eq__(self, other: "Number") -> "Value":  # type: ignore[override]
        return self._compare(other, "eq")

    def __ne__(self, other: "Number") -> "Value":  # type: ignore[override]
        return self._compare(other, "ne")

    def __lt__(self, other: "Number") -> "Value":
        return self._compare(other, "lt")

    def __le__(self, other: "Number") -> "Value":
        return self._compare(other, "le")

    def __gt__(self, other: "Number") -> "Value":
        return self._compare(other, "gt")

    def __ge__(self, other: "Number") -> "Value":
        return self._compare(other, "ge")


Number = Value | float


def emit(type: Type, expression: str) -> Value:
    return Value(type, body().compute(expression))


def constant(type: Type, number: float) -> Value:
    element = type.spell(number)
    return Value(type, f"splat ({type.of(0).llvm} {element})" if type.lanes else element)


def vector(type: Type, numbers: Sequence[float]) -> Value:
    """A constant with these lanes."""
    elements = ", ".join(f"{type.of(0).llvm} {type.spell(number)}" for number in numbers)
    return Value(type.of(len(numbers)), f"<{elements}>")


def unify(left: Number, right: Number) -> tuple[Value, Value]:
    """Both sides with one type. At least one is a Value."""
    if not isinstance(left, Value):
        assert isinstance(right, Value), "two Python numbers have no type"
        return constant(right.type, left), right
    if not isinstance(right, Value):
        return left, constant(left.type, right)
    lanes = max(left.type.lanes, right.type.lanes)
    left, right = left.splat(lanes), right.splat(lanes)
    if left.type.llvm != right.type.llvm:
        raise TypeError(f"cannot combine {left.type} with {right.type}")
    return left, Value(left.type, right.name)


def select(condition: Value, if_true: Number, if_false: Number) -> Value:
    first, second = (side.splat(condition.type.lanes) for side in unify(if_true, if_false))
    return emit(first.type, f"select {condition}, {first}, {second}")


def call(name: str, result: Type | None, *arguments: Value | str) -> Value:
    """Call a function by its symbol. A string argument is LLVM text, type first."""
    returns = result.llvm if result else "void"
    kinds = ", ".join(a.type.llvm if isinstance(a, Value) else a.split()[0] for a in arguments)
    body().module.symbols.setdefault(name, f'declare {returns} @"{name}"({kinds}) nounwind')
    text = f'call {returns} @"{name}"({", ".join(map(str, arguments))})'
    if result:
        return emit(result, text)
    body().add(text)
    return Value(boolean, "poison")


def intrinsic(name: str, first: Value, *others: Value) -> Value:
    """An LLVM intrinsic that is overloaded on, and returns, its first argument's type."""
    return call(f"llvm.{name}.{first.type.suffix}", first.type, first, *others)
