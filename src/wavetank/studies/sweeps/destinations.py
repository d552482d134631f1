"""Where a sweep's rows and plot go, and the folder that keeps the rows which new ones displace."""

import csv
import io
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from wavetank.session.session import to_stderr
from wavetank.studies.sweeps import journal
from wavetank.support import files, output_files
from wavetank.support.errors import FileError
from wavetank.support.files import PathLike
from wavetank.support.output_files import Kind

ROWS = Kind("the result of a sweep", rb"[^\n]*\bwavetank_version\W{1,3}schema_version\b")
PLOT = Kind("a sweep's plot as wavetank drew it")

_MAX_ROWS_BYTES = 1 << 32
_PROVENANCE = ("wavetank_version", "schema_version")


def checked(rows: PathLike | None, plot: PathLike | None, inputs: Sequence[PathLike]) -> list[str]:
    """The real paths of all that a sweep may write. It refuses any clash, before a point runs."""
    paths = [] if plot is None else [Path(plot)]
    if rows is not None and Path(rows).suffix.lower() != ".csv":
        output_files.check_paths([rows])
        raise FileError(f"cannot write {rows}: the results are a .csv file")
    output_files.check([(rows, ROWS), (plot, PLOT)], inputs)
    if rows is not None:
        paths += [Path(rows), journal.beside(Path(rows))]
        output_files.check_paths(paths, inputs)
        paths.append(_earlier(Path(rows)))
    return [os.path.realpath(path) for path in paths]


def default_plot(rows: str, inputs: Sequence[PathLike]) -> str:
    """Named after the rows, but beside any picture of the user's that has that name."""
    suffixes = itertools.chain([".png", ".plot.png"], (f".plot{number}.png" for number in itertools.count(2)))
    taken = set(map(os.path.realpath, inputs))
    names = (str(Path(rows).with_suffix(suffix)) for suffix in suffixes)
    return next(
        name
        for name in names
        if not os.path.exists(name)
        or (
            os.path.isfile(name)
            and os.path.realpath(name) not in taken
            and output_files.may_replace(name, PLOT)
        )
    )


def write_rows(path: PathLike, data: bytes) -> None:
    """If the file there has a result that `data` lacks, it is kept whole in a folder beside it."""
    output_files.check([(path, ROWS)])
    if os.path.isfile(path) and not _holds_all(data, old := files.read_bytes(path, _MAX_ROWS_BYTES)):
        folder = _earlier(Path(path))
        with files.reporting("write", folder):
            folder.mkdir(exist_ok=True)
        names = (folder / f"{number}.csv" for number in itertools.count(1))
        copy = next(name for name in names if not os.path.lexists(name))
        output_files.write(copy, ROWS, old, mode=os.stat(path).st_mode & 0o666)
        to_stderr(f"{path} had other rows, which are now in {copy}")
    output_files.write(path, ROWS, data)


def _earlier(rows: Path) -> Path:
    suffixes = itertools.chain([".earlier"], (f".earlier{number}" for number in itertools.count(2)))
    return next(
        name for name in map(rows.with_suffix, suffixes) if name.is_dir() or not os.path.lexists(name)
    )


def _holds_all(new: bytes, old: bytes) -> bool:
    try:
        (old_columns, old_rows), (columns, rows) = _contents(old), _contents(new)
    except (csv.Error, ValueError):  # A spreadsheet has saved it in a form of its own.
        return new == old
    return old_columns <= columns and old_rows <= rows


def _contents(data: bytes) -> tuple[set[str], set[frozenset[tuple[str, str]]]]:
    """The columns, among which may be the user's own, and the cells of each point that succeeded."""
    header, *lines = list(csv.reader(io.StringIO(files.decode_text(data)))) or [[]]
    rows = (list(zip(header, line, strict=True)) for line in lines if line)
    return set(header), {
        frozenset((name, cell) for name, cell in row if cell and name not in _PROVENANCE)
        for row in rows
        if ("status", "failed") not in row
    }
