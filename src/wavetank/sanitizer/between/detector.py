"""Compares each command, as it ends, with those that ended before it and are not ordered with it."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from wavetank.engine.memory.allocation import Allocation
from wavetank.sanitizer.between import clocks, runs
from wavetank.sanitizer.between.clocks import Actor, Clock
from wavetank.sanitizer.between.commands import CONFLICTS, SOURCES, Command, Form, Kind, Origin, Touch
from wavetank.sanitizer.between.history import Buffer, Hit
from wavetank.sanitizer.between.phases import Phases

_HOST_HITS = 128  # Of one touch. A race of the host's may prove to be a poll, so the latest is not enough.


class Side(NamedTuple):
    command: Command
    kind: Kind
    instruction: int  # Its index in a kernel's program.
    size: int  # Of the run of bytes that has the race.


class Race(NamedTuple):
    first: Side  # In the order in which the program gave them.
    second: Side
    allocation: Allocation
    offset: int
    allocated: Origin | None
    is_beside_flag: bool = False  # A flag joins the two, but one access lies outside what that orders.


class Detector:
    def __init__(self) -> None:
        self._buffers: WeakKeyDictionary[Allocation, Buffer] = WeakKeyDictionary()
        self._used: defaultdict[Actor, WeakSet[Buffer]] = defaultdict(WeakSet)
        # The kernels that have begun, each with a way to what it has touched so far.
        self.running: dict[Command, Callable[[], Sequence[Touch]]] = {}
        self.phases: WeakKeyDictionary[Command, Phases] = WeakKeyDictionary()
        self._wholes: WeakKeyDictionary[Command, Command] = WeakKeyDictionary()  # By their parts.
        self.version = 0  # It grows with what the device has done.

    def buffer(self, allocation: Allocation) -> Buffer:
        if (found := self._buffers.get(allocation)) is None:
            found = self._buffers[allocation] = Buffer()
        return found

    def alias(self, allocation: Allocation, earlier: Allocation) -> None:
        """Both stand for the same bytes."""
        self._buffers[allocation] = self.buffer(earlier)

    def commit(self, command: Command, touches: Sequence[Touch]) -> list[Race]:
        unaided = command.known
        self.acquire(command, touches)
        if (phases := self.phases.get(command)) is None:
            return self._commit(command, touches)
        parts = phases.split(command, unaided, touches)
        self._wholes.update((part, command) for part, _ in parts)
        return [race for part, own in parts for race in self._commit(part, own)]

    def _commit(self, command: Command, touches: Sequence[Touch]) -> list[Race]:
        races = [race for touch in touches for race in self._races(command, touch)]
        for touch in touches:
            buffer = self.buffer(touch.allocation)
            buffer.add(command, touch)
            self._used[command.actor].add(buffer)
        self.version += command.form not in (Form.HOST, Form.UNSEEN)
        return races

    def acquire(self, command: Command, touches: Iterable[Touch]) -> None:
        """Order a command after those that have written its flags, and after all that they knew by then."""
        pending, reached = [touches], {command}
        while pending:
            for touch in pending.pop():
                for writer, kind, *_ in self.writers(touch, command.known) if touch.kind in SOURCES else ():
                    if writer is not command:
                        command.acquire(self._published(writer, kind))
                        if writer in self.running and writer not in reached:
                            reached.add(writer)
                            pending.append(self.running[writer]())

    def _published(self, writer: Command, kind: Kind) -> Clock:
        """A plain write may be a kernel's last, so one that is polled stands for all of it."""
        if writer in self.phases and kind is not Kind.WRITE:
            return clocks.join(writer.known, {writer.actor: writer.tick - 1})
        return writer.after

    def writers(self, touch: Touch, known: Clock) -> Iterator[Side]:
        """The commands beyond the clock whose writes the touch may have acquired."""
        kinds = SOURCES[touch.kind]
        for kind, track, seen in self.buffer(touch.allocation).unordered(kinds, known):
            for hit in itertools.islice(track.hits(touch.runs, seen), 1):
                yield _side(hit, kind)
        for command, so_far in self.running.items():
            if command.tick > known.get(command.actor, 0):
                for other in so_far():
                    is_alike = other.allocation is touch.allocation and other.kind in kinds
                    if is_alike and len(met := runs.meeting(other.runs, touch.runs)[0]):
                        yield _own_side(command, other, int(met[0]))

    def settle(self, clock: Clock) -> None:
        """All that is still to end comes after this clock, so what it covers can race no more."""
        for actor, tick in clock.items():
            if tick > actor.settled:
                actor.settled = tick
                if left := [buffer for buffer in self._used.pop(actor, ()) if buffer.prune(actor)]:
                    self._used[actor].update(left)

    def _races(self, command: Command, touch: Touch) -> Iterator[Race]:
        """Waiting for an actor's latest command mends its earlier ones too, so one race stands for all."""
        buffer = self.buffer(touch.allocation)
        for kind, track, seen in buffer.unordered(CONFLICTS[touch.kind], command.known):
            for hit in itertools.islice(track.hits(touch.runs, seen), _HOST_HITS):
                other = hit.command
                if other.actor is command.actor or (_is_hosts(other) and _is_hosts(command)):
                    break
                if other.follows(command):  # It has acquired a flag of this one's.
                    continue
                sides = _side(hit, kind), _own_side(command, touch, hit.other)
                first, second = sides if other.serial < command.serial else sides[::-1]
                is_beside_flag = self._has_flag_of(command, other) or self._has_flag_of(other, command)
                yield Race(first, second, touch.allocation, hit.offset, buffer.origin, is_beside_flag)
                if not _is_hosts(other):
                    break

    def _has_flag_of(self, reader: Command, writer: Command) -> bool:
        reader, writer = self._wholes.get(reader, reader), self._wholes.get(writer, writer)
        return clocks.seen(reader.known, writer.actor) >= writer.tick - (writer in self.phases)


def _is_hosts(command: Command) -> bool:
    return command.form in (Form.HOST, Form.UNSEEN)


def _side(hit: Hit, kind: Kind) -> Side:
    return Side(hit.command, kind, hit.instruction, hit.size)


def _own_side(command: Command, touch: Touch, run: int) -> Side:
    index = 0 if touch.indices is None else int(touch.indices[run])
    return Side(command, touch.kind, index, int(touch.runs.stops[run] - touch.runs.starts[run]))
