"""The terminal's timeline: a row of letters for each queue."""

from collections import defaultdict

from wavetank.record.schema import Command, Copy, Record
from wavetank.report import program, terminal_parts, words
from wavetank.report.page import INDENT, Column, Page

MAX_QUEUES = 12
MAX_NUDGE = 4
IDLE = "."
_LETTERS = {"L2 flush": "F", "decompress": "D", "barrier": "B", "present": "P", "clear": "Z"}


def draw(page: Page, record: Record) -> None:
    chips: dict[str, list[program.Queued]] = defaultdict(list)
    for item in program.queued(record):
        if item.chip.target != "npu":
            chips[item.chip.name].append(item)
    for items in chips.values():
        _chip(page, items)
    if chips and (left_out := program.unplaced(record)):
        page.paragraph(f"{words.counted(left_out, 'later call')} not shown", "dim", indent=INDENT)


def _chip(page: Page, items: list[program.Queued]) -> None:
    first, last = min(item.span.start for item in items), max(item.span.end for item in items)
    chip, length = items[0].chip, max(last - first, 1)
    queues = list(dict.fromkeys(item.queue for item in items))
    columns = [Column(least=8)]
    width = max(page.room(columns, [[queue[:24]] for queue in queues[:MAX_QUEUES]]), 20)
    shown = queues[:MAX_QUEUES]
    rows = {
        queue: _row([item for item in items if item.queue == queue], first, length, width) for queue in shown
    }
    legend = dict(_letter(item.entry) for item in items if item.queue in shown)
    page.title("Queues", f"of {chip.name} ({words.duration(chip.seconds(last - first))} from start to end)")
    page.table([*columns, Column()], [(queue[:24], row) for queue, row in rows.items()])
    terminal_parts.more(page, len(queues) - len(rows), "queue")
    page.paragraph(
        ", ".join(f"{letter} {meaning}" for letter, meaning in legend.items()), "dim", indent=INDENT
    )


def _row(items: list[program.Queued], first: int, length: int, width: int) -> str:
    cells = [IDLE] * width
    free = 0  # The first cell after the latest command.
    # Commands go on top, and may be nudged apart, so that a flush shows however brief it is.
    for item in sorted(items, key=lambda item: (isinstance(item.entry, Command), item.span.start)):
        letter, _ = _letter(item.entry)
        start = (item.span.start - first) * width // length
        end = (item.span.end - first) * width // length
        if isinstance(item.entry, Command):
            if start < free and cells[free - 1] != letter:
                start = min(free, start + MAX_NUDGE)
            free = min(max(end, start + 1), width)
        start = min(start, width - 1)
        count = max(end - start, 1)
        cells[start : start + count] = letter * count
    return "".join(cells)


def _letter(entry: program.Entry) -> tuple[str, str]:
    if isinstance(entry, Command):
        return (_LETTERS[entry.kind], entry.kind) if entry.kind in _LETTERS else ("o", "other")
    return ("=", "copy") if isinstance(entry, Copy) else ("#", "kernel")
