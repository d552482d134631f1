"""The opcode and encoding tables, as text. README.md gives their format."""

from collections.abc import Iterator
from pathlib import Path


def sections(*names: str) -> Iterator[tuple[str, list[list[str]]]]:
    """Each heading of these tables, with the words of the indented rows below it."""
    heading = ""
    rows: list[list[str]] = []
    texts = (Path(__file__).with_name(f"{name}.txt").read_text(encoding="ascii") for name in names)
    for line in "".join(texts).splitlines():
        if line.startswith(" "):
            rows.append(line.split())
        elif line and not line.startswith("#"):
            if rows:
                yield heading, rows
            heading, rows = line, []
    yield heading, rows
