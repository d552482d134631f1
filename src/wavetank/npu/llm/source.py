"""A model's files, from a folder or from the Hugging Face hub."""

import importlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wavetank.npu.errors import ModelError
from wavetank.npu.llm.settings import JsonConfig
from wavetank.support import files
from wavetank.support.errors import Error

CONFIG = "config.json"
REPLACEMENT = "\ufffd"  # What a bad byte, or part of a character, decodes to.
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def need(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise Error(
            f"language models need {module.partition('.')[0]}, which is not installed; "
            "install wavetank with its llm extra, for example: pip install '.[llm]'"
        ) from None


def first_line(error: Exception) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]


def read_exactly(path: files.PathLike) -> str:
    return decode_exactly(files.read_bytes(path, files.MAX_TEXT_BYTES), os.fspath(path))


def decode_exactly(data: bytes, name: str) -> str:
    """Text that becomes tokens must not have a byte replaced. A U+FFFD that is spelled out may stay."""
    text = files.decode_text(data)
    if text.count(REPLACEMENT) > data.count(REPLACEMENT.encode()):
        raise ModelError(f"{name} has bytes that are not UTF-8; save it as UTF-8")
    return text


class ModelFiles:
    """Finds files by name. From the hub, it downloads each one when it is first asked for."""

    def __init__(self, name_or_folder: files.PathLike, ignored_keys: Iterable[str]) -> None:
        self.name, self.ignored_keys = os.fspath(name_or_folder), frozenset(ignored_keys)
        self._absent: set[str] = set()
        self.is_local = os.path.isdir(self.name)
        if os.path.isfile(self.name):
            raise ModelError(f"{self.name} is a file; name the folder with {CONFIG} and the weights instead")
        if self.is_local:
            self._folder = Path(self.name).absolute()
        elif _HUB_NAME.fullmatch(self.name):
            # The client asks the hub for its newest commit, and names the file's folder after that.
            config = self._download(CONFIG, commit=None)
            assert config is not None
            self._folder = config.parent
        else:
            raise ModelError(
                f"there is no folder {self.name!r}, and that is not a name on the Hugging Face hub"
            )

    def find(self, filename: str) -> Path | None:
        if (path := self._folder / filename).exists() or (self.is_local and path.is_symlink()):
            return path
        if self.is_local or filename in self._absent:
            return None
        hub, commit = need("huggingface_hub"), self._folder.name
        is_known_absent = hub.try_to_load_from_cache(self.name, filename, revision=commit) is not None
        return None if is_known_absent or hub.constants.HF_HUB_OFFLINE else self._download(filename, commit)

    def get(self, filename: str) -> Path:
        if path := self.find(filename):
            return path
        raise ModelError(f"{self.name} has no {filename}")

    def table(self, filename: str, *, required: bool = True) -> dict[str, Any]:
        path = self.get(filename) if required else self.find(filename)
        try:
            table = json.loads(read_exactly(path)) if path else {}
        except (ValueError, RecursionError) as error:
            raise ModelError(f"{filename} of {self.name} is not valid JSON: {first_line(error)}") from None
        if not isinstance(table, dict):
            raise ModelError(f"{filename} of {self.name} does not hold a JSON object")
        return table

    def settings(self, filename: str, *, required: bool = True) -> JsonConfig:
        return JsonConfig(self.table(filename, required=required), filename, self.name, self.ignored_keys)

    def _download(self, filename: str, commit: str | None) -> Path | None:
        hub = need("huggingface_hub")
        try:
            return Path(hub.hf_hub_download(self.name, filename, revision=commit))
        except Exception as error:  # The client passes on whatever its HTTP library raises.
            # The client wraps a 404 that lacks the hub's own error code, as a mirror's does.
            responses = (getattr(each, "response", None) for each in (error, error.__cause__))
            if commit and any(getattr(response, "status_code", 0) == 404 for response in responses):
                self._absent.add(filename)
                return None
            hint = " (HF_HUB_OFFLINE=1 uses only the files in the cache)" if commit else ""
            raise ModelError(
                f"there is no folder {self.name!r}, and the Hugging Face hub did not give its {filename}: "
                f"{first_line(error)}{hint}"
            ) from None
