"""All the data that the page is drawn from, within a size that can be mailed and opens at once."""

from collections import defaultdict

from wavetank.record.schema import Launch, NpuRun, Record
from wavetank.report import program
from wavetank.report.web import overview, packing, runs
from wavetank.report.web.packing import Json, Numbering

RUN_BYTES = 6_000_000
SOURCE_BYTES = 1_500_000
MAX_RUNS = 200
MAX_LINE = 400  # Characters. These two apply only to a source that is too large to keep whole.
CONTEXT_LINES = 10


def title(record: Record) -> str:
    entries = _runs(record)
    if _is_program(record):
        return "wavetank profile"
    (run,) = entries
    return f"{run.kernel if isinstance(run, Launch) else run.name} on {run.chip.name} - wavetank"


def encoded(record: Record) -> str:
    files, room = Numbering(), RUN_BYTES
    places: dict[int, int] = {}
    texts: list[str] = []
    candidates = _runs(record)[:MAX_RUNS]
    for number, run in enumerate(candidates):
        # The more important may take more, but each leaves most of the room to those that follow.
        text = _fitted(run, files, room // min(len(candidates) - number, 3))
        if len(text) > room and texts:
            break
        places[id(run)] = number
        texts.append(text)
        room -= len(text)
    rest = {
        "version": record.wavetank_version,
        "program": overview.content(record, places) if _is_program(record) else None,
        "sources": _sources(record, candidates, files),
    }
    return f'{{"runs":[{",".join(texts)}],{packing.dumps(rest)[1:]}'


def _is_program(record: Record) -> bool:
    calls = sum(launch.calls for launch in record.launches) + len(record.npu_runs)
    return calls != 1 or len(_runs(record)) != 1 or bool(record.copies or record.commands or record.operators)


def _runs(record: Record) -> list[Launch | NpuRun]:
    """Those worth a page: each kernel's longest launch and the NPU runs, by time, and then other launches.

    The user's own kernels come before stand-ins.
    """
    kernels = program.kernels(record)
    timed: list[tuple[float, Launch | NpuRun]] = [(kernel.seconds, kernel.shown) for kernel in kernels]
    timed += [(run.seconds, run) for run in record.npu_runs]
    others = [
        each for kernel in kernels for each in kernel.launches if each.code and each is not kernel.shown
    ]
    first = [
        run for _, run in sorted(timed, key=lambda pair: (getattr(pair[1], "stands_in", False), -pair[0]))
    ]
    return first + sorted(others, key=lambda launch: -launch.seconds)


def _fitted(run: Launch | NpuRun, files: Numbering, room: int) -> str:
    """As much of the run as fits. Nothing may be left, but its totals always are."""
    spans = sum(len(track.spans) for track in run.timeline.tracks)
    for cut in runs.cuts():
        least = spans * cut.timeline * 6 + len(run.code) * cut.code * 60  # Spares hopeless attempts.
        if least <= room and len(text := packing.dumps(runs.content(run, files, cut))) <= room:
            return text
    return packing.dumps(runs.content(run, files, runs.Cut(0, 0)))


def _sources(record: Record, shown: list[Launch | NpuRun], files: Numbering) -> list[Json]:
    used: dict[str | None, set[int]] = defaultdict(set)
    for run in shown:
        for row in run.code if isinstance(run, Launch) else ():
            used[row.file].add(row.line or 0)
    found, room = [], SOURCE_BYTES
    for path in map(str, files):
        text = record.sources.get(path)
        if text is not None and len(packing.dumps(text)) > room // 2:
            text = _excerpts(text, used[path])
        size = len(packing.dumps(text))
        found.append({"path": path, "text": text if size <= room else None})
        room -= size if size <= room else 0
    return found


def _excerpts(text: str, used: set[int]) -> str:
    """The text with all lines blank but those near the `used` ones."""
    near = {line + step for line in used for step in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    lines = text.split("\n")[: max(near, default=0)]
    return "\n".join(line[:MAX_LINE] if number in near else "" for number, line in enumerate(lines, 1))
