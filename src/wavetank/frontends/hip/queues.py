"""A process's streams and events. Work is done when it is asked for; these order it in simulated time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wavetank.frontends.hip.wire import HipError

if TYPE_CHECKING:
    from wavetank.runtime import Device, Event, Stream

NULL, LEGACY, PER_THREAD = 0, 1, 2


@dataclass
class Queue:
    stream: "Stream"
    non_blocking: bool = False
    priority: int = 0


@dataclass
class Marker:
    """A hipEvent_t."""

    timed: bool
    event: "Event | None" = None  # Its last recording.


class Queues:
    def __init__(self, device: "Device", handles: Iterator[int]) -> None:
        self._device, self._handles = device, handles
        self._queues = {NULL: Queue(device.stream("null stream"))}
        self._of_threads: dict[int, int] = {}
        self._created = 0
        self.markers: dict[int, Marker] = {}

    def __getitem__(self, handle: int) -> Queue:
        return self._find(handle, "ContextIsDestroyed")

    def _find(self, handle: int, if_missing: str) -> Queue:
        if handle not in self._queues:
            raise HipError(if_missing, f"{handle:#x} is no stream, or one that has been destroyed")
        return self._queues[handle]

    def create(self, non_blocking: bool = False, priority: int = 0) -> int:
        self._created += 1
        handle = next(self._handles)
        self._queues[handle] = Queue(self._device.stream(f"stream {self._created}"), non_blocking, priority)
        return handle

    def destroy(self, handle: int) -> None:
        if not self[handle].non_blocking:
            self._queues[NULL].stream.wait(self[handle].stream)
        del self._queues[handle]

    def resolve(self, handle: int, thread: int, per_thread: bool) -> int:
        if handle == PER_THREAD or (handle == NULL and per_thread):
            if thread not in self._of_threads:
                self._of_threads[thread] = self.create()
            return self._of_threads[thread]
        return NULL if handle == LEGACY else handle

    def enter(self, handle: int, if_missing: str) -> "Stream":
        """The stream, ready for a command. The null stream and the blocking ones wait for each other."""
        queue = self._find(handle, if_missing)
        if handle == NULL:
            for other in self._queues.values():
                if other is not queue and not other.non_blocking:
                    queue.stream.wait(other.stream)
        elif not queue.non_blocking:
            queue.stream.wait(self._queues[NULL].stream)
        return queue.stream

    def marker(self, handle: int) -> Marker:
        if handle not in self.markers:
            raise HipError("InvalidHandle")
        return self.markers[handle]
