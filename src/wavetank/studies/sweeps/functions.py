"""A function as workers get it, and a digest that is the same wherever they would get the same."""

import ctypes
import hashlib
import io
import pickle
import re
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import cloudpickle

from wavetank.studies.sweeps import module_settings
from wavetank.support.errors import Error

_ATOMS = (type(None), bool, int, float, complex, str, type(...), type(NotImplemented))
# Neither where code stands in its file, nor what else happens to be imported, changes what it does.
_CODE_PARTS = (
    "code",
    "consts",
    "names",
    "varnames",
    "freevars",
    "cellvars",
    "name",
    "flags",
    "exceptiontable",
)
_CODE_COUNTS = ("argcount", "posonlyargcount", "kwonlyargcount")
_INCIDENTAL_KEYS = ("_cloudpickle_submodules", "__firstlineno__", "__slotnames__")
# cloudpickle draws a random id for each type that it sends whole, and passes it to one of these.
_TRACKED = ("_make_skeleton_class", "_make_skeleton_enum", "_make_typevar")
_TRACKING_ID = re.compile("[0-9a-f]{32}")


class PackedFunction(NamedTuple):
    data: bytes
    digest: str

    def unpack(self) -> Callable[..., object]:
        parts: tuple[Callable[..., object], module_settings.ModuleSettings] = pickle.loads(self.data)
        function, settings = parts
        module_settings.apply(settings)
        return function


def pack(function: Callable[..., object]) -> PackedFunction:
    """All that it refers to goes with it, except for modules, which a worker imports from their files."""
    try:
        walk = _Walk()
        parts = function, module_settings.collect(walk.of(function).named, walk.words)
        return PackedFunction(cloudpickle.dumps(parts), walk.of(parts[1]).digest.hexdigest()[:32])
    except Exception as error:  # Each type that refuses has an error of its own.
        raise Error(
            f"the function cannot be sent to a worker ({error}). Make devices, modules and device arrays "
            "inside it, from the device that it is given"
        ) from None


class _Walk:
    """Takes an object apart as pickling does. A pickle's own bytes differ from one process to the next."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.named: list[Any] = []  # The modules, functions and classes that travel as their names.
        self.words: set[str] = set()  # The names and strings in what travels whole.
        self._pickler = cloudpickle.Pickler(io.BytesIO())
        self._seen: dict[int, tuple[int, object]] = {}  # It holds each object, so that no id is used twice.

    def of(self, root: object) -> "_Walk":
        pending = [iter([root])]
        while pending:
            for value in pending[-1]:
                pending.append(iter(self._parts(value)))
                break
            else:
                pending.pop()
                self._add("end")
        return self

    def _add(self, text: str) -> None:
        self.digest.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))

    def _parts(self, value: Any) -> Iterable[object]:
        kind = type(value)
        self._add(kind.__name__)
        if kind in _ATOMS:
            self._add(hex(value) if kind is int else repr(value))
            self.words.update([value] if kind is str else ())
            return ()
        if kind in (bytes, bytearray, pickle.PickleBuffer):
            self._add(hashlib.sha256(value.raw() if kind is pickle.PickleBuffer else value).hexdigest())
            return ()
        if kind is tuple:  # Whether two equal ones are one object is the compiler's choice.
            return tuple(value)
        if kind is types.CodeType:
            return [getattr(value, f"co_{part}") for part in (*_CODE_PARTS, *_CODE_COUNTS)]
        if kind is not frozenset:
            if id(value) in self._seen:
                return [self._seen[id(value)][0]]
            self._seen[id(value)] = len(self._seen), value
        if kind in (set, frozenset):
            return sorted(value, key=_order)
        if kind is dict:
            return [
                pair for pair in value.items() if not (type(pair[0]) is str and pair[0] in _INCIDENTAL_KEYS)
            ]
        return list(value) if kind is list else self._reduced(value)

    def _reduced(self, value: Any) -> Iterable[object]:
        if type(value).__module__ == "torch.storage":
            return _storage(value)
        parts = self._pickler.reducer_override(value)
        if parts is NotImplemented and not isinstance(value, type | types.FunctionType):
            reducer = self._pickler.dispatch_table.get(type(value))
            parts = reducer(value) if reducer else value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if parts is NotImplemented or isinstance(parts, str):
            self.named.append(value)
            name = value.__qualname__ if parts is NotImplemented else parts
            return getattr(value, "__module__", None), name
        if isinstance(value, types.ModuleType):
            self.named.append(value)
        maker, arguments, *rest = parts
        if getattr(maker, "__name__", None) in _TRACKED:
            arguments = [
                each for each in arguments if not (type(each) is str and _TRACKING_ID.fullmatch(each))
            ]
        return [
            maker,
            tuple(arguments),
            *(list(each) if isinstance(each, Iterator) else each for each in rest),
        ]


def _storage(storage: Any) -> list[object]:
    """The memory of a tensor, whose pickle would hold its address."""
    with warnings.catch_warnings(action="ignore"):  # PyTorch pickles through a class that it deprecates.
        memory = storage.untyped().cpu()
    return [ctypes.string_at(memory.data_ptr(), memory.nbytes()), getattr(storage, "dtype", None)]


def _order(member: object) -> tuple[str, str]:
    """The order of a set follows hashes, which differ between processes."""
    return type(member).__name__, re.sub(r" at 0x\w+", "", repr(member))
