"""Finding OpenMP target regions, which a compiler with no offloading would leave to the host."""

import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from wavetank.toolchain.tools import ToolFailed

if TYPE_CHECKING:
    from wavetank.toolchain.units import TranslationUnit

_TARGET = re.compile(
    rb"^#pragma omp (?:target\b|(?:begin )?metadirective\b.*[:(]\s*target\s*[^\s=])"
    rb"|\[\[\s*(?:using\s+omp\s*:|omp\s*::)[^]]*\bdirective\s*\(\s*target\b",
    re.MULTILINE,
)
_LINE_MARKER = re.compile(rb'^# (\d+) "(.*)".*\n', re.MULTILINE)


def refuse_target_regions(unit: "TranslationUnit") -> None:
    """The preprocessor's output has those of macros and `_Pragma` too, and none that are left out."""
    if unit.line.openmp_on_host or unit.language.startswith("assembler"):
        return
    # Both flags expand macros in directives. The first also defines _OPENMP, as the user expects.
    text = b""
    for flag in ["-fopenmp", "-fopenmp-simd"] if unit.line.openmp else ["-fopenmp-simd"]:
        with suppress(ToolFailed):  # If the source is wrong, the compiler is about to say why.
            text = text or unit.preprocess(flag)
    if found := _TARGET.search(text):
        raise ToolFailed(
            f"{_place(text, found.start(), unit.given.path)}: error: this is an OpenMP target region, and "
            "offloading is not simulated; write it as a HIP kernel, "
            "or pass -foffload=disable to run it on the host"
        )


def _place(text: bytes, offset: int, source: str) -> str:
    markers = list(_LINE_MARKER.finditer(text, 0, offset))
    if not markers:
        return source
    line = int(markers[-1][1]) + text.count(b"\n", markers[-1].end(), offset)
    return f"{os.fsdecode(markers[-1][2])}:{line}"
