"""One of a model's JSON files. Values are checked as they are read, and an unread key is an error."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from wavetank.npu.errors import ModelError

MAX_SIZE = 1 << 24  # Of any count.


class JsonConfig:
    """As in `transformers`, a default stands in for a missing key, and not for a null."""

    def __init__(self, table: dict[str, Any], place: str, model: str, ignored_keys: frozenset[str]) -> None:
        self.table = {key: value for key, value in table.items() if key not in ignored_keys}
        self.place, self.model, self._ignored_keys = place, model, ignored_keys
        self._read: set[str] = set()

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        return self.table.get(key, default)

    def size(self, key: str, default: int | None = None, *, least: int = 1) -> int:
        value = self.get(key, default)
        if type(value) is not int or not least <= value <= MAX_SIZE:
            raise self.wrong(key, f"a whole number from {least} to {MAX_SIZE:,}")
        return value

    def optional_size(self, key: str, default: int | None = None, *, least: int = 1) -> int | None:
        return None if self.get(key, default) is None else self.size(key, default, least=least)

    def number(self, key: str, default: float | None = None) -> float:
        value = self.get(key, default)
        if type(value) not in (int, float) or not 0 < value < math.inf:
            raise self.wrong(key, "a number above 0")
        return float(value)

    def share(self, key: str, default: float) -> float:
        value = self.get(key)
        if value is not None and (type(value) not in (int, float) or not 0 <= value <= 1):
            raise self.wrong(key, "a number from 0 to 1")
        return default if value is None else float(value)

    def flag(self, key: str, default: bool) -> bool:
        if not isinstance(value := self.get(key, default), bool):
            raise self.wrong(key, "true or false")
        return value

    def tokens(self, key: str) -> list[int]:
        value = self.get(key)
        tokens = value if isinstance(value, list) else [] if value is None else [value]
        if any(type(token) is not int for token in tokens):
            raise self.wrong(key, "a token's number, or a list of them")
        return tokens

    def choice(self, key: str, choices: Sequence[str], default: str | None = None) -> str:
        value = self.get(key, default)
        if value not in choices:
            raise ModelError(
                f"{self.model} is not supported: its {key} is {value!r:.80}, "
                f"and wavetank runs only {', '.join(choices)}"
            )
        return str(value)

    def section(self, key: str) -> "JsonConfig":
        if not isinstance(table := self.get(key) or {}, dict):
            raise self.wrong(key, "a JSON object")
        return JsonConfig(table, f"{key} in {self.place}", self.model, self._ignored_keys)

    def require(self, neutral: Mapping[str, Any]) -> None:
        """Allow these keys only the value at which they do nothing."""
        for key, value in neutral.items():
            if self.get(key) not in (None, value):
                raise self._unsupported([key])

    def finish(self, inert: Collection[str] = ()) -> None:
        """Refuse what was not read, but for nulls and for keys that never change a result."""
        unread = self.table.keys() - self._read - set(inert)
        if keys := sorted(key for key in unread if self.table[key] is not None):
            raise self._unsupported(keys)

    def wrong(self, key: str, wanted: str) -> ModelError:
        found = f"not {self.table[key]!r:.80}" if key in self.table else "but it is missing"
        return ModelError(f"{key} in {self.place} of {self.model} must be {wanted}, {found}")

    def _unsupported(self, keys: list[str]) -> ModelError:
        listed = ", ".join(f"{key:.60} = {self.table[key]!r:.60}" for key in keys[:10])
        return ModelError(
            f"{self.model} is not supported: {self.place} has {listed}, which wavetank would ignore; "
            "to run without a key, name it with --ignore-key, or in ignore_keys from Python"
        )
