"""Records' bulky parts in few bytes of JSON. assets/unpack.js is the other half."""

import dataclasses
import json
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from wavetank.record.schema import Timeline
from wavetank.record.storage import plain

Json = dict[str, Any]


class Numbering(dict[Hashable, int]):
    """Gives each distinct value the next number."""

    def __missing__(self, key: Hashable) -> int:
        self[key] = len(self)
        return self[key]


def dumps(value: Any) -> str:
    """ASCII without a "<", so that nothing in it can end the element that holds it."""
    return json.dumps(value, default=plain, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")


def columns(rows: Sequence[Any]) -> dict[str, list[Any]]:
    """Dataclasses of one kind, as a list for each field."""
    names = [field.name for field in dataclasses.fields(rows[0])] if rows else []
    return {name: [getattr(row, name) for row in rows] for name in names}


def timeline(whole: Timeline, share: float = 1) -> Json:
    """Each track keeps this share of its spans, the earliest. Spans that say the same share a label."""
    labels, keys, tracks = Numbering(), Numbering(), []
    dropped = whole.dropped
    for track in whole.tracks:
        spans = sorted(track.spans, key=lambda span: span.start)[: int(len(track.spans) * share)]
        dropped += len(track.spans) - len(spans)
        if spans:
            tracks.append(
                {
                    "name": track.name,
                    "group": track.group,
                    "kind": track.kind,
                    "steps": _differences(span.start for span in spans),
                    "lengths": [span.end - span.start for span in spans],
                    "labels": [
                        labels[span.name, keys[tuple(span.details)], *span.details.values()] for span in spans
                    ],
                }
            )
    series = whole.series if share else []
    return {
        "tracks": tracks,
        "labels": list(labels),
        "keys": list(keys),
        "series": series,
        "dropped": dropped,
    }


def _differences(values: Iterable[int]) -> list[int]:
    found, previous = [], 0
    for value in values:
        found.append(value - previous)
        previous = value
    return found
