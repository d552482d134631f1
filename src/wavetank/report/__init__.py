"""Views of a record: text for a terminal, an HTML page, JSON, and a Perfetto trace.

`terminal` and its `terminal_*` parts draw on a `page`, as do `findings`, `comparison` and `side_by_side`.
`web` and `perfetto` write the other formats. All share `verdict`, `program` and `words`, so that they agree.
"""

import io
from pathlib import PurePath
from typing import TextIO

from wavetank.record import schema, storage
from wavetank.support import files, output_files
from wavetank.support.errors import FileError

__all__ = ["SavedProfile", "check_format", "html", "is_html", "load", "notebook", "save", "show", "text"]

_HTML_SUFFIXES = (".html", ".htm")
_TRACE_SUFFIXES = (".pftrace", ".perfetto-trace")


def show(record: schema.Record, stream: TextIO | None = None) -> None:
    """Print the terminal report, to suit the width, colours and encoding of `stream` (stdout)."""
    from wavetank.report import page, terminal

    sheet = page.Page(stream)
    terminal.draw(sheet, record)
    sheet.show()


def text(record: schema.Record, width: int = 80) -> str:
    """The terminal report as a string, without colour."""
    from wavetank.report import page, terminal

    sheet = page.Page(io.StringIO(), width=width, plain=True)
    terminal.draw(sheet, record)
    return sheet.text()


def html(record: schema.Record) -> str:
    """The interactive report, as one document that needs no other file and no network."""
    from wavetank.report import web

    return web.document(record, text(record))


def notebook(record: schema.Record) -> str:
    """The interactive report as an element of another page, which is what Jupyter's `_repr_html_` wants."""
    from wavetank.report import web

    return web.framed(html(record))


def check_format(path: files.PathLike) -> None:
    """Raise the error that `save` would for this file's suffix, so that a long run need not come first."""
    if PurePath(path).suffix.lower() not in (".json", *_HTML_SUFFIXES, *_TRACE_SUFFIXES):
        raise FileError(
            f"cannot write {path}: the suffix chooses the format, and must be .html, .json or .pftrace"
        )


def is_html(path: files.PathLike) -> bool:
    """Whether `save` would write the interactive report there."""
    return PurePath(path).suffix.lower() in _HTML_SUFFIXES


def save(record: schema.Record, path: files.PathLike) -> None:
    """Write the .html report, a .json file that `load` reads back, or a .pftrace file for Perfetto."""
    from wavetank.report import perfetto

    check_format(path)
    if PurePath(path).suffix.lower() in _TRACE_SUFFIXES:
        output_files.write(path, output_files.TRACE, perfetto.trace(record))
    elif is_html(path):
        output_files.write(path, output_files.HTML, html(record).encode())
    else:
        output_files.write(path, output_files.PROFILE, storage.to_json(record).encode())


def load(path: files.PathLike) -> "SavedProfile":
    """The profile in a .json file of this or an earlier release."""
    return SavedProfile(storage.load(path))


class SavedProfile:
    """Prints, saves and shows in a notebook as the profile that was saved did."""

    def __init__(self, record: schema.Record) -> None:
        self.record = record

    def save(self, path: files.PathLike) -> None:
        """Write it in the format that the suffix names: .html, .json or .pftrace."""
        save(self.record, path)

    def __str__(self) -> str:
        return text(self.record)

    def __repr__(self) -> str:
        launches = sum(launch.calls for launch in self.record.launches)
        return f"<wavetank saved profile: {launches:,} launches, {len(self.record.npu_runs):,} NPU runs>"

    def _repr_html_(self) -> str:
        return notebook(self.record)
