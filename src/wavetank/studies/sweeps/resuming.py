"""Which rows of a journal are what a new run would give, and why the others are not."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from wavetank.report import words
from wavetank.studies.sweeps import space
from wavetank.studies.sweeps.dependencies import States
from wavetank.studies.sweeps.journal import RESTART, Entry, SweepJournal

Identity = Mapping[str, str]  # A digest for each part of a job, by the words that name it in a reason.
Changes = Callable[[Sequence[States]], list[str | None]]  # For each, something in it that has changed.


class Resumed(NamedTuple):
    entries: dict[int, Entry]  # By the number of their point.
    notice: str | None  # On the points that have a row, and run again.


def resume(
    log: SweepJournal, points: Sequence[space.Point], identities: Mapping[int, Identity], changes: Changes
) -> Resumed:
    wanted = {_text(identity) for identity in identities.values()}
    by_job: dict[str, list[Entry]] = defaultdict(list)
    by_point: dict[str, object] = {}
    for entry in log.entries():
        if entry == RESTART:
            by_job.clear()
            by_point.clear()
            continue
        by_point[_text(entry["point"])] = entry.get("job")
        if _text(entry.get("job")) in wanted:
            by_job[_text(entry["job"])].append(entry)
    objections = _objections([entry for entries in by_job.values() for entry in entries], log, changes)
    kept, reasons = {}, Counter[str]()
    for number, identity in identities.items():
        entries = by_job.get(_text(identity), [])
        if fresh := [entry for entry in entries if not objections[id(entry)]]:
            kept[number] = fresh[-1]
        elif entries:
            reasons[str(objections[id(entries[-1])])] += 1
        elif (point := _text(points[number])) in by_point:
            reasons[_difference(by_point[point], identity)] += 1
    return Resumed(kept, _notice(reasons))


def _objections(entries: list[Entry], log: SweepJournal, changes: Changes) -> dict[int, str | None]:
    """By the id of each entry."""
    keys = list({entry.get("software", "") for entry in entries} & log.software.keys())
    groups = [log.software[key] for key in keys] + [entry["inputs"] for entry in entries]
    found = changes(groups) if groups else []
    software = dict(zip(keys, found, strict=False))
    return {
        id(entry): entry.get("doubt") or own or software.get(entry.get("software"), "the journal is damaged")
        for entry, own in zip(entries, found[len(keys) :], strict=True)
    }


def _difference(old: object, new: Identity) -> str:
    if not isinstance(old, dict):
        return "an earlier release did not record all that they read"
    return f"{next((part for part in new if old.get(part) != new[part]), 'the job')} changed"


def _notice(reasons: Counter[str]) -> str | None:
    if not reasons:
        return None
    (reason, count), total = reasons.most_common(1)[0], reasons.total()
    others = f" (and for {total - count:,} of them, something else)" if count < total else ""
    return f"running {words.counted(total, 'point')} again: {reason}{others}"


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True)
