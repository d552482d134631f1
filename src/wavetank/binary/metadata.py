"""The MessagePack note that describes a code object's kernels (AMDGPUUsage, "Code Object Metadata")."""

from typing import Any, TypeVar

import msgpack

from wavetank.binary.elf import Elf

T = TypeVar("T")

_NT_AMDGPU_METADATA = 32
_MAX_NUMBER = 1 << 32


class Metadata:
    """A map from the note. A value of the wrong type is a LoadError."""

    def __init__(self, elf: Elf, values: object) -> None:
        if not isinstance(values, dict):
            raise elf.damaged("its metadata holds something else where a map belongs")
        self._elf = elf
        self._values: dict[Any, Any] = values

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def optional(self, key: str, kind: type[T]) -> T | None:
        return self._checked(key, self._values[key], kind) if key in self._values else None

    def required(self, key: str, kind: type[T]) -> T:
        return self._checked(key, self._values.get(key), kind)

    def get(self, key: str, default: T) -> T:
        return self._checked(key, self._values.get(key, default), type(default))

    def items(self, key: str, kind: type[T]) -> list[T]:
        return [self._checked(key, item, kind) for item in self.optional(key, list) or []]

    def maps(self, key: str) -> list["Metadata"]:
        return [Metadata(self._elf, item) for item in self.items(key, dict)]

    def _checked(self, key: str, value: object, kind: type[T]) -> T:
        if not isinstance(value, kind) or (isinstance(value, int) and not 0 <= value < _MAX_NUMBER):
            raise self._elf.damaged(f"its metadata has a missing or wrong {key}")
        return value


def notes(elf: Elf) -> list[Metadata]:
    """One note for each translation unit that was linked in."""
    found = []
    for owner, kind, data in elf.notes():
        if owner == b"AMDGPU" and kind == _NT_AMDGPU_METADATA:
            try:
                # Tensile's metadata has maps with integer keys.
                values = msgpack.unpackb(data, unicode_errors="replace", strict_map_key=False)
            except (ValueError, TypeError, msgpack.UnpackException):
                raise elf.damaged("its metadata is not valid MessagePack") from None
            found.append(Metadata(elf, values))
    return found
