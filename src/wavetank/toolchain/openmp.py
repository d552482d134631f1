"""Finding OpenMP target regions, which a compiler with no offloading would leave to the host."""

import os
import re
from typing import TYPE_CHECKING

from wavetank.toolchain.tools import ToolFailed

if TYPE_CHECKING:
    from wavetank.toolchain.units import Unit

_TARGET = re.compile(
    rb"^#pragma omp (?:target\b|(?:begin )?metadirective\b.*[:(]\s*target\s*[^\s=])"
    rb"|\[\[\s*(?:using\s+omp\s*:|omp\s*::)[^]]*\bdirective\s*\(\s*target\b",
    re.MULTILINE,
)
_LINE_MARKER = re.compile(rb'^# (\d+) "(.*)".*\n', re.MULTILINE)


def refuse_target_regions(unit: "Unit") -> None:
    """The preprocessor's output has those of macros and `_Pragma` too, and none that are left out."""
    if unit.line.openmp_on_host or unit.language.startswith("assembler"):
        return
    output, warnings = unit.shop.folder / "preprocessed", list(unit.warnings)
    # Both expand macros in directives. The first defines _OPENMP, as the compiler that the user meant would.
    mode = "-fopenmp" if unit.line.openmp else "-fopenmp-simd"
    try:
        unit.host_step("-E", str(output), [mode])
    except ToolFailed:
        if not unit.line.openmp:
            return  # The compiler is about to say why.
        unit.host_step("-E", str(output), ["-fopenmp-simd"])
    unit.warnings[:] = warnings
    text = output.read_bytes()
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
