"""Structs and arrays that the host and native code both use, through the same attributes."""

import ctypes
import functools
import typing
from collections.abc import Callable, Iterator
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from wavetank.native import allocations, checks, ops, types
from wavetank.native.types import Type
from wavetank.native.values import Value, constant

T = TypeVar("T")
Storage = TypeVar("Storage", bound=NDArray[Any])

U8 = Annotated[int, types.u8]
U16 = Annotated[int, types.u16]
U32 = Annotated[int, types.u32]
I8 = Annotated[int, types.i8]
I16 = Annotated[int, types.i16]
I32 = Annotated[int, types.i32]
F32 = Annotated[float, types.f32]

ALIGNMENT = 64  # Of every allocation, and of every inline array that long: a host cache line.
_NO_LIMIT = types.i64.range[1]


class Length(NamedTuple):
    """Makes an array part of its struct."""

    elements: int


class Slot:
    """How one kind of thing is stored, and how it travels in a register."""

    size = 8
    alignment = 8
    stored: Type = types.i64
    register: Type = types.i64
    is_array = False  # Whether it is a pointer to an array.

    def pack(self, item: Any) -> Any:
        """The number, known or emitted, that stands for the item."""
        return item

    def unpack(self, number: Any) -> Any:
        return number

    def emitted(self, item: Any) -> Value:
        """The item in a register."""
        number = self.pack(item)
        if not isinstance(number, Value):
            return constant(self.register, number)
        if self.register == types.boolean and number.type != types.boolean:
            return number != 0
        if number.type.lanes or (number.type.is_float and not self.register.is_float):
            raise TypeError(f"{number.type} does not fit {self.register}")
        return number.to(self.register)

    def held(self, item: Any) -> Value:
        """As `emitted`, for a local, a parameter or a result. Python converts nothing for those."""
        is_bool = item.type == types.boolean if isinstance(item, Value) else isinstance(item, bool)
        if self.register == types.boolean and not is_bool:
            raise TypeError("only a bool fits where a bool is declared, or was first assigned")
        if self.register.is_float and isinstance(item, int) and float(item) != item:
            raise OverflowError(f"a float cannot hold {item}")
        if checks.ENABLED and self.register.is_float and isinstance(item, Value) and item.type == types.i64:
            require_exact(item)
        return self.emitted(item)

    def is_like(self, other: "Slot") -> bool:
        """Whether both read the same bytes as the same thing."""
        return type(self) is type(other) and (self.stored, self.register) == (other.stored, other.register)

    def read(self, base: Any, offset: Any, alias: str) -> Any:
        if isinstance(base, Value):
            return self.unpack(ops.load(self.stored, base, offset, alias).to(self.register))
        return self.unpack(ctype(self.stored).from_address(base + offset).value)

    def write(self, base: Any, offset: Any, alias: str, item: Any) -> None:
        if isinstance(base, Value):
            ops.store(self.emitted(item).to(self.stored), base, offset, alias)
        else:
            ctype(self.stored).from_address(base + offset).value = self.pack(item)


def require_exact(integer: Value) -> None:
    """Emit a check of an int that is kept as a float, where Python would keep the int."""
    checks.require(integer.to(types.f64).to(types.i64) == integer, "a float cannot hold {}", integer)


def _are_alike(first: "type[Struct] | Slot", second: "type[Struct] | Slot") -> bool:
    if isinstance(first, Slot) and isinstance(second, Slot):
        return first.is_like(second)
    return first is second


class NumberSlot(Slot):
    def __init__(self, stored: Type, host_type: type) -> None:
        self.size = self.alignment = stored.bits // 8
        self.stored, self.host_type = stored, host_type
        self.register = types.boolean if host_type is bool else types.f64 if stored.is_float else types.i64

    def unpack(self, number: Any) -> Any:
        return number if isinstance(number, Value) else self.host_type(number)


class BoolSlot(NumberSlot):
    def __init__(self) -> None:
        super().__init__(types.u8, bool)

    def pack(self, item: Any) -> Any:
        """Without it, only the low bit or byte of a number would count."""
        return item if isinstance(item, Value) else int(item) != 0


class PointerSlot(Slot):
    """Points to a struct, or to an array's first element."""

    def __init__(self, target: "type[Struct] | Slot") -> None:
        self.target, self.is_array = target, isinstance(target, Slot)

    def is_like(self, other: Slot) -> bool:
        return isinstance(other, PointerSlot) and _are_alike(self.target, other.target)

    def pack(self, item: Any) -> Any:
        if item is None:
            return 0
        if not isinstance(item, Array if isinstance(self.target, Slot) else self.target):
            raise TypeError(f"a {type(item).__name__} is not what this pointer points to")
        is_tested = checks.ENABLED or isinstance(item.address, Value)  # The host's launches must be quick.
        if is_tested and isinstance(item, Array) and not _are_alike(self.target, item.element):
            raise TypeError("the array's elements are not of the declared type")
        return item.address

    def unpack(self, number: Any) -> Any:
        if not isinstance(number, Value) and not number:
            return None
        return Array(self.target, number) if isinstance(self.target, Slot) else self.target.at(number)


class InlineSlot(Slot):
    """A struct, or an array of `length` elements, stored in place."""

    def __init__(self, target: "type[Struct] | Slot", length: int = 1) -> None:
        self.target, self.length = target, length

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.length * (self.target.size if isinstance(self.target, Slot) else size_of(self.target))

    @property
    def alignment(self) -> int:  # type: ignore[override]
        return ALIGNMENT if self.size >= ALIGNMENT else 8

    def is_like(self, other: Slot) -> bool:
        if not isinstance(other, InlineSlot):
            return False
        return self.length == other.length and _are_alike(self.target, other.target)

    def read(self, base: Any, offset: Any, alias: str) -> Any:
        if checks.ENABLED and isinstance(base, Value):
            checks.access(base, ops.word(offset), ops.word(self.size))
        address = base + (ops.word(offset) if isinstance(base, Value) else offset)
        if isinstance(self.target, Slot):
            return Array(self.target, address, self.length)
        return self.target.at(address)

    def write(self, base: Any, offset: Any, alias: str, item: Any) -> None:
        raise TypeError("assign to the parts of an inline struct or array")


@functools.cache
def ctype(type: Type) -> Any:
    return np.ctypeslib.as_ctypes_type(_dtype(type))


def _dtype(type: Type) -> np.dtype[Any]:
    return np.dtype(f"{type.kind}{max(type.bits // 8, 1)}")


@functools.cache
def slot_for(annotation: Any, element: bool = False) -> Slot:
    """How a field, a parameter or an array `element` with this annotation is stored."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated and isinstance(arguments[1], Length):
        return InlineSlot(slot_for(typing.get_args(arguments[0])[0], True), arguments[1].elements)
    if origin is Annotated:
        return NumberSlot(arguments[1], arguments[0])
    if origin in (UnionType, typing.Union):
        return slot_for(next(option for option in arguments if option is not NoneType))
    if origin is Array:
        return PointerSlot(slot_for(arguments[0], True))
    if issubclass(annotation, Struct):
        return InlineSlot(annotation) if element else PointerSlot(annotation)
    if issubclass(annotation, Enum):
        return NumberSlot(types.i64, annotation)
    if annotation is bool:
        return BoolSlot()
    return NumberSlot({int: types.i64, float: types.f64}[annotation], annotation)


class _Memory:
    """A view of memory. On the host it owns, or shares, whatever keeps that memory alive."""

    __slots__ = ("_kept", "address")
    address: int

    def _read(self, slot: Slot, offset: Any, alias: str) -> Any:
        item = slot.read(self.address, offset, alias)
        if isinstance(item, _Memory) and not isinstance(self.address, Value):
            kept = self._kept.get(self.address + offset)
            if isinstance(slot, InlineSlot):
                item._kept = self._kept
            elif kept is not None and kept.address == item.address:
                return kept
        return item

    def _write(self, slot: Slot, offset: Any, alias: str, item: Any) -> None:
        slot.write(self.address, offset, alias, item)
        if isinstance(slot, PointerSlot) and not isinstance(self.address, Value):
            self._kept[self.address + offset] = item

    def _allocate(self, size: int) -> None:
        storage = np.zeros(size + ALIGNMENT, np.uint8)
        start = -(-storage.ctypes.data // ALIGNMENT) * ALIGNMENT
        self._view(start, allocations.known().add_padded(storage, start, size) if checks.ENABLED else storage)

    def _view(self, address: int, storage: object = None) -> None:
        self.address = address
        self._kept: dict[int, Any] = {0: storage}


class Struct(_Memory):
    """Subclass it with annotated fields. A new one is all zeros, apart from the keyword arguments."""

    __slots__ = ()

    def __init_subclass__(cls) -> None:
        for name in cls.__annotations__:
            if name == "address":
                raise TypeError("`address` is where the struct itself lies")
            setattr(cls, name, _Field(cls, name))

    def __init__(self, **fields: Any) -> None:
        self._allocate(size_of(type(self)))
        for name, item in fields.items():
            if name not in _layout(type(self))[0]:
                raise TypeError(f"{type(self).__name__} has no field {name}")
            setattr(self, name, item)

    @classmethod
    def at(cls, address: Any) -> Self:
        view = object.__new__(cls)
        view._view(address)
        return view


class _Field:
    def __init__(self, owner: type[Struct], name: str) -> None:
        self.owner, self.name, self.alias = owner, name, f"{owner.__name__}.{name}"

    @functools.cached_property
    def _place(self) -> tuple[Slot, int, Any]:
        """The slot, the offset and, for a plain integer, a short cut to it: launches use those the most."""
        slot, offset = _layout(self.owner)[0][self.name]
        is_integer = isinstance(slot, NumberSlot) and slot.host_type is int
        return slot, offset, ctype(slot.stored).from_address if is_integer else None

    def __get__(self, struct: Struct | None, owner: type) -> Any:
        if struct is None:
            return self
        slot, offset, integer_at = self._place
        if integer_at and type(struct.address) is int:
            return integer_at(struct.address + offset).value
        return struct._read(slot, offset, self.alias)

    def __set__(self, struct: Struct, item: Any) -> None:
        slot, offset, integer_at = self._place
        if integer_at and type(struct.address) is int:
            integer_at(struct.address + offset).value = item
        else:
            struct._write(slot, offset, self.alias, item)


def _lay_out(struct: type[Struct]) -> tuple[dict[str, tuple[Slot, int]], int]:
    """Each field's slot and offset, and the size. It is worked out late, so structs may name each other."""
    fields, end, widest = {}, 0, 8
    hints = typing.get_type_hints(struct, include_extras=True)
    for name in (name for name in hints if name != "address"):
        slot = slot_for(hints[name])
        offset = end + -end % slot.alignment
        fields[name], end, widest = (slot, offset), offset + slot.size, max(widest, slot.alignment)
    return fields, end + -end % widest


_layout: Callable[..., tuple[dict[str, tuple[Slot, int]], int]] = functools.cache(_lay_out)


def size_of(struct: type[Struct]) -> int:
    return _layout(struct)[1]


def offset_of(struct: type[Struct], field: str) -> int:
    return _layout(struct)[0][field][1]


def has_field(struct: type[Struct], name: str) -> bool:
    return name in _layout(struct)[0]


def bounded(array: Storage, spare: int = 0) -> Storage:
    """A contiguous array that native code gets only the address of. A checked build learns its bounds.

    `spare` is the bytes after it that belong to the same memory, and may be read on purpose.
    """
    if checks.ENABLED:
        allocations.known().add(array, spare)
    return array


class Array(_Memory, Generic[T]):
    """Elements in a row. The host checks indices where it knows the length, and so does a checked build."""

    __slots__ = ("element", "length", "limit")
    limit: Value  # In a checked build, the length of one that came through a local or a parameter.

    def __init__(self, element: Slot, address: Any, length: int | None = None) -> None:
        self._view(address)
        self.element, self.length = element, length

    @staticmethod
    def zeros(element: Any, length: int) -> "Array[Any]":
        """A new array. Pages that are never touched take no memory."""
        array: Array[Any] = Array(slot_for(element, True), 0, length)
        array._allocate(length * array.element.size)
        return array

    @staticmethod
    def of(data: NDArray[Any]) -> "Array[Any]":
        """A contiguous NumPy array of numbers, without a copy."""
        if not data.flags.c_contiguous:
            raise ValueError("the array is not contiguous")
        stored = Type(data.dtype.kind, 8 * data.itemsize)
        array: Array[Any] = Array(NumberSlot(stored, float if stored.is_float else int), 0, data.size)
        array._view(data.ctypes.data, bounded(data))
        return array

    @staticmethod
    def over(element: Any, storage: NDArray[Any]) -> "Array[Any]":
        """As many elements as fit in a NumPy array's bytes."""
        slot = slot_for(element, True)
        array: Array[Any] = Array(slot, 0, storage.nbytes // slot.size)
        array._view(storage.ctypes.data, bounded(storage))
        return array

    @staticmethod
    def at(element: Any, address: Any) -> "Array[Any]":
        return Array(slot_for(element, True), address)

    @staticmethod
    def limit_of(array: "Array[Any] | None") -> Value | int:
        """What indices must stay below, as far as a checked build knows."""
        if array is not None and array.length is not None:
            return array.length
        return getattr(array, "limit", _NO_LIMIT)

    def numpy(self) -> NDArray[Any]:
        """A view of the same memory. An array of structs gives records of their number fields."""
        size = len(self) * self.element.size
        raw: Any = (ctypes.c_char * size).from_address(self.address)
        raw.owner = self
        return np.frombuffer(raw, _slot_dtype(self.element))

    def __len__(self) -> int:
        if self.length is None:
            raise TypeError("this array's length is not known")
        return self.length

    def __iter__(self) -> Iterator[T]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> T:
        item: T = self._read(self.element, self._offset(index), "array")
        return item

    def __setitem__(self, index: int, item: T) -> None:
        self._write(self.element, self._offset(index), "array", item)

    def _offset(self, index: Any) -> Any:
        if isinstance(index, float) or (isinstance(index, Value) and index.type.is_float):
            raise TypeError("an index must be an integer")
        if not isinstance(index, Value):
            if index < 0:
                raise IndexError(f"index {index}: an Array has no indices from its end")
            if self.length is not None and index >= self.length:
                raise IndexError(f"index {index} in an array of {self.length}")
        if checks.ENABLED and isinstance(self.address, Value):
            position, limit = ops.word(index), ops.word(Array.limit_of(self))
            checks.require(position >= 0, "index {}", position)
            checks.require(position < limit, "index {} in an array of {}", position, limit)
        return (ops.word(index) if isinstance(index, Value) else int(index)) * self.element.size


def _slot_dtype(slot: Slot) -> np.dtype[Any]:
    if not isinstance(slot, InlineSlot):
        return _dtype(slot.stored)
    if isinstance(slot.target, Slot):
        return np.dtype((_slot_dtype(slot.target), slot.length))
    return _struct_dtype(typing.cast(Any, slot.target))


@functools.cache
def _struct_dtype(struct: type[Struct]) -> np.dtype[Any]:
    fields, size = _layout(struct)
    formats, offsets = [_slot_dtype(slot) for slot, _ in fields.values()], [at for _, at in fields.values()]
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})
