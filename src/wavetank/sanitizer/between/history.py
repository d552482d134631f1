"""What has been done to a buffer by commands that something may yet race with."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.sanitizer.between import clocks, runs
from wavetank.sanitizer.between.clocks import Actor, Clock
from wavetank.sanitizer.between.commands import Command, Kind, Origin, Touch
from wavetank.sanitizer.between.runs import Numbers, Runs


class Hit(NamedTuple):
    """Where an earlier command's bytes meet some others."""

    command: Command
    instruction: int
    size: int  # Of its run.
    other: int  # Which of the other runs.
    offset: int


class Layer(NamedTuple):
    """Runs, each with the command that last touched it."""

    runs: Runs
    ticks: Numbers
    commands: NDArray[Any]
    indices: Numbers

    @classmethod
    def of(cls, command: Command, touch: Touch) -> "Layer":
        count = len(touch.runs.starts)
        indices = np.zeros(count, np.int64) if touch.indices is None else touch.indices
        return cls(touch.runs, np.full(count, command.tick), np.full(count, command, object), indices)

    def over(self, older: "Layer", settled: int) -> "Layer":
        left, sources = runs.without(older.runs, self.runs)
        is_live = older.ticks[sources] > settled
        left, sources = left.at(is_live), sources[is_live]
        columns = zip((*left, *(each[sources] for each in older[1:])), (*self.runs, *self[1:]), strict=True)
        joined = [np.concatenate(pair) for pair in columns]
        order = np.argsort(joined[0], kind="stable")
        starts, stops, *rest = (column[order] for column in joined)
        return Layer(Runs(starts, stops), *rest)

    def hits(self, others: Runs, seen: int) -> Iterator[Hit]:
        """The first for each command after so many, the latest command first."""
        if self.runs.starts[0] >= others.stops[-1] or self.runs.stops[-1] <= others.starts[0]:
            return
        own, theirs = runs.meeting(self.runs, others)
        ticks, firsts = np.unique(self.ticks[own], return_index=True)
        for first in firsts[ticks > seen][::-1]:
            row, other = own[first], int(theirs[first])
            start, stop = int(self.runs.starts[row]), int(self.runs.stops[row])
            offset = max(start, int(others.starts[other]))
            yield Hit(self.commands[row], int(self.indices[row]), stop - start, other, offset)


class Track:
    """One actor's accesses of one kind. A later one replaces an earlier: what follows it follows both.

    Each layer is under half the size of the one before it, so many small commands cost n log n in all.
    """

    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self.latest = 0

    def add(self, command: Command, touch: Touch) -> None:
        top, layers, self.latest = Layer.of(command, touch), self.layers, command.tick
        if layers and all(map(np.array_equal, layers[-1].runs, top.runs)):
            layers.pop()
        while layers and 2 * len(top.ticks) >= len(layers[-1].ticks):
            top = top.over(layers.pop(), command.actor.settled)
        layers.append(top)

    def hits(self, others: Runs, seen: int) -> Iterator[Hit]:
        for layer in reversed(self.layers):
            yield from layer.hits(others, seen)


class Buffer:
    """An allocation's history. It does not keep the allocation alive."""

    def __init__(self) -> None:
        self.origin: Origin | None = None  # Where it was allocated.
        self.tracks: dict[Kind, dict[Actor, Track]] = {}

    def add(self, command: Command, touch: Touch) -> None:
        tracks = self.tracks.setdefault(touch.kind, {})
        if command.actor not in tracks:
            tracks[command.actor] = Track()
        tracks[command.actor].add(command, touch)

    def unordered(self, kinds: Iterable[Kind], known: Clock) -> Iterator[tuple[Kind, Track, int]]:
        """The tracks that have commands which the clock does not cover, with how many it does."""
        for kind in sorted(self.tracks.keys() & kinds):
            for actor, track in self.tracks[kind].items():
                if track.latest > (seen := clocks.seen(known, actor)):
                    yield kind, track, seen

    def in_use(self, kinds: Iterable[Kind], known: Clock) -> Runs:
        """The bytes of those commands."""
        found = self.unordered(kinds, known)
        return runs.union(
            [each.runs.at(each.ticks > seen) for _, track, seen in found for each in track.layers]
        )

    def prune(self, actor: Actor) -> bool:
        """Drop what is settled of an actor's. Returns whether any is left."""
        for tracks in self.tracks.values():
            if actor in tracks and tracks[actor].latest <= actor.settled:
                del tracks[actor]
        return any(actor in tracks for tracks in self.tracks.values())
