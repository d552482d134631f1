"""The terminal view of a comparison: whole records against the first of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from rich.text import Text

from wavetank.record.schema import Launch, NpuRun, Record
from wavetank.report import comparison, model, words
from wavetank.report.page import Column, Page

KERNEL_ROWS = 20
_LABEL_WIDTH, _COLUMN_WIDTH = 26, 13


@dataclass(frozen=True)
class Entry:
    """One of the things compared. Its time is that of its kernels and NPU runs, without copies."""

    label: str
    record: Record

    @property
    def work(self) -> list[Launch | NpuRun]:
        return [*self.record.launches, *self.record.npu_runs]

    @property
    def _longest(self) -> list[Launch | NpuRun]:
        """GPUs work side by side, so the time is that of the one whose kernels take longest."""
        by_gpu: dict[int, list[Launch | NpuRun]] = {}
        for each in self.work:
            by_gpu.setdefault(each.gpu if isinstance(each, Launch) else 0, []).append(each)
        return max(by_gpu.values(), key=lambda work: sum(each.seconds for each in work), default=[])

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self._longest)

    @property
    def cycles(self) -> int:
        return sum(each.cycles for each in self._longest)

    @property
    def kernels(self) -> dict[str, float]:
        """The seconds of each kernel or NPU run, by name."""
        totals: dict[str, float] = {}
        for each in self._longest:
            name = each.kernel if isinstance(each, Launch) else each.name
            totals[name] = totals.get(name, 0) + each.seconds
        return totals


def draw(page: Page, entries: Sequence[Entry], notes: Sequence[str]) -> None:
    # Long labels would not fit above a column, so the columns then go by letter.
    room = max((page.width - _LABEL_WIDTH) // len(entries) - 3, _COLUMN_WIDTH - 1)
    lettered = any(len(entry.label) > room for entry in entries)
    names = [_letter(number) if lettered else entry.label for number, entry in enumerate(entries)]
    _draw_times(page, entries, names if lettered else [])
    if any(len(entry.work) > 1 for entry in entries):
        _draw_kernels(page, entries, names)
    elif all(entry.record.launches for entry in entries):
        _draw_launches(page, entries, names)
    else:
        _draw_units(page, entries)
    about = ((each.label, note) for each in entries for note in model.notes(each.record.operators))
    notes = [
        *notes,
        *dict.fromkeys(note if note is model.STAND_INS else f"{label}: {note}" for label, note in about),
    ]
    if notes:
        page.heading("Notes")
    for note in notes:
        page.bullet(note)


def relation(seconds: float, baseline: float) -> str:
    """How a time stands to another, in words."""
    if seconds == baseline:
        return "the same"
    if seconds >= 2 * baseline or baseline >= 2 * seconds:
        ratio = max(seconds, baseline) / (min(seconds, baseline) or 1e-300)
        return f"{words.significant(ratio)}x as {'long' if seconds > baseline else 'fast'}"
    change = seconds / baseline - 1
    return f"{change:+.{1 if abs(change) >= 0.001 else 3}%} time"


def _letter(number: int) -> str:
    return chr(ord("A") + number % 26) + str(number // 26 or "")


def _draw_times(page: Page, entries: Sequence[Entry], letters: Sequence[str]) -> None:
    longest, first = max(entry.seconds for entry in entries), entries[0]
    columns = [Column(least=12, wrap=True), Column("Time", right=True), Column(least=4)]
    columns += [Column("Cycles", right=True), Column("Against the first", right=True)]
    rows: list[list[str | Text]] = [
        [
            *letters[number : number + 1],
            entry.label,
            words.duration(entry.seconds),
            page.bar(entry.seconds / longest, 10),
            words.brief(entry.cycles),
            relation(entry.seconds, first.seconds) if number else "",
        ]
        for number, entry in enumerate(entries)
    ]
    page.title("Comparison")
    page.table([Column(style="bold"), *columns] if letters else columns, rows)


def _pages(page: Page, count: int) -> list[slice]:
    """As many columns at a time as fit."""
    tables = -(-count // max((page.width - _LABEL_WIDTH) // _COLUMN_WIDTH, 2))
    step = -(-count // tables)
    return [slice(start, start + step) for start in range(0, count, step)]


def _draw_launches(page: Page, entries: Sequence[Entry], names: Sequence[str]) -> None:
    launches = [entry.record.launches[0] for entry in entries]
    for part in _pages(page, len(entries)):
        page.gap()
        named = [replace(each, kernel=name) for each, name in zip(launches[part], names[part], strict=True)]
        comparison.draw(page, *named, bars=len(named) == len(entries))
    fastest = min(range(1, len(entries)), key=lambda number: entries[number].seconds)
    pair = [replace(launches[number], kernel=entries[number].label) for number in (0, fastest)]
    slower = max(entries[0], entries[fastest], key=lambda entry: entry.seconds)
    comparison.draw_explanation(page, slower.record, *pair)


def _draw_kernels(page: Page, entries: Sequence[Entry], names: Sequence[str]) -> None:
    times = [entry.kernels for entry in entries]
    weights: Counter[str] = Counter()
    for each in times:
        weights.update(each)
    shown = [name for name, _ in weights.most_common(KERNEL_ROWS)]
    cut = f", the longest {KERNEL_ROWS} of {len(weights):,}" if len(weights) > KERNEL_ROWS else ""
    page.heading(f"Time by kernel{cut}")
    for part in _pages(page, len(entries)):
        columns = [Column(least=16), *(Column(name, right=True) for name in names[part])]
        page.table(
            columns,
            [
                [name, *(words.duration(each[name]) if name in each else "-" for each in times[part])]
                for name in shown
            ],
        )


def _draw_units(page: Page, entries: Sequence[Entry]) -> None:
    """A GPU and the NPU have no unit in common, so each lists its own."""
    rows = []
    for entry in entries:
        busiest = sorted(entry.work[0].units, key=lambda unit: -unit.utilisation)[:3]
        rows.append((entry.label, ", ".join(f"{unit.name} {unit.utilisation:.0%}" for unit in busiest)))
    page.heading("Busiest units")
    page.facts(rows)
