"""The releases of PyTorch that the device works with."""

import importlib.util
import runpy
from pathlib import Path

TESTED = ((2, 13), (2, 14))
OLDEST = (2, 9)  # The backend uses interfaces that came with it.
GET_TESTED = "wavetank is tested with PyTorch 2.13 and 2.14; run: pip install 'torch==2.14.*'"


def number(release: str) -> tuple[int, ...]:
    return tuple(int(each) for each in release.split(".")[:2])


def is_tested(release: str) -> bool:
    return number(release) in TESTED


def version_file() -> Path | None:
    """That of the installed PyTorch, which need not be imported yet."""
    spec = importlib.util.find_spec("torch")
    path = Path(spec.origin).with_name("version.py") if spec and spec.origin else None
    return path if path and path.is_file() else None


def has_rocm_build() -> bool:
    """It brings AMD's own runtime, and so reaches the simulator through HSA."""
    return bool((path := version_file()) and runpy.run_path(str(path)).get("hip"))
