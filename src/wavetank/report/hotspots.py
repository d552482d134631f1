"""Where in a kernel its wave cycles went."""

from collections import Counter
from dataclasses import dataclass, field

from wavetank.record.schema import Launch, Record


@dataclass(slots=True)
class SourceLine:
    """The instructions of one source line together. Those without a line share one with no file."""

    file: str | None
    line: int | None
    cycles: Counter[str] = field(default_factory=Counter)  # By `Stall.reason`.

    @property
    def total_cycles(self) -> int:
        return self.cycles.total()


def hottest_lines(launch: Launch) -> list[SourceLine]:
    """Every line that took any cycles, those with most first."""
    lines: dict[tuple[str | None, int | None], SourceLine] = {}
    for instruction in launch.code:
        place = (
            (instruction.file, instruction.line) if instruction.file and instruction.line else (None, None)
        )
        lines.setdefault(place, SourceLine(*place)).cycles.update(instruction.cycles)
    return sorted((line for line in lines.values() if line.total_cycles), key=lambda line: -line.total_cycles)


def source_text(record: Record, line: SourceLine) -> str:
    """What the line says, or nothing if the record lacks its file."""
    # Not splitlines(), which also breaks at form feeds and the like, where a compiler does not.
    lines = record.sources.get(line.file or "", "").split("\n")
    return lines[line.line - 1].strip() if line.line and 0 < line.line <= len(lines) else ""
