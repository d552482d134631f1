"""The reports that a command writes to a file or to stdout."""

import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING

from wavetank.support import output_files
from wavetank.support.errors import FileError
from wavetank.support.output_files import Kind, Output
from wavetank.version import __version__

if TYPE_CHECKING:
    from wavetank.record.schema import Record

STDOUT = "-"
SCHEMA_VERSION = 1

_SUFFIXES = {"--json": (".json",), "--trace": (".pftrace",), "--html": (".html", ".htm")}


def json_path(option: str | None) -> str | None:
    """The file that --json names, if it names one."""
    return None if option == STDOUT else option


def json_report(option: str | None) -> Output:
    return json_path(option), output_files.JSON_REPORT


def kernel_output(json: str | None) -> AbstractContextManager[object]:
    """Sends what a kernel prints to stderr while stdout is kept for JSON."""
    return redirect_stdout(sys.stderr) if json == STDOUT else nullcontext()


def write_json(option: str | None, kind: str, content: Mapping[str, object]) -> None:
    """Write a command's result where --json says, if anywhere."""
    import json

    header = {"format": f"wavetank-{kind}", "schema_version": SCHEMA_VERSION, "wavetank_version": __version__}
    text = json.dumps(header | dict(content), indent=2, allow_nan=False)
    write_text(option, output_files.JSON_REPORT, f"{text}\n")


def profile_paths(json: str | None, trace: str | None, html: str | None = None) -> list[Output]:
    """The files that --json, --trace and --html name, unless a name promises another format."""
    paths = {"--json": json, "--trace": trace, "--html": html}
    for option, path in paths.items():
        if path == STDOUT and option != "--json":
            raise FileError(f"{option} needs a file, such as run{_SUFFIXES[option][0]}")
        for other, suffixes in _SUFFIXES.items():
            if other != option and path is not None and path.lower().endswith(suffixes):
                raise FileError(
                    f"cannot write {path}: {option} writes another format than that name says; use {other}"
                )
    return [(json_path(json), output_files.PROFILE), (trace, output_files.TRACE), (html, output_files.HTML)]


def write_profile(record: "Record", json: str | None, trace: str | None, html: str | None = None) -> None:
    from wavetank import report
    from wavetank.record import storage
    from wavetank.report import perfetto

    if trace is not None:
        output_files.write(trace, output_files.TRACE, perfetto.trace(record))
    if html is not None:
        output_files.write(html, output_files.HTML, report.html(record).encode())
    if json is not None:
        write_text(json, output_files.PROFILE, storage.to_json(record))


def write_text(option: str | None, kind: Kind, text: str) -> None:
    if option == STDOUT:
        print(text, end="")
    elif option is not None:
        output_files.write(option, kind, text.encode())
