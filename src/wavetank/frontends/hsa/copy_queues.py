"""The queues that stand for the copy engines, which HSA's programs do not see."""

from collections.abc import Sequence

from wavetank.frontends.hsa.signals import SharedSignal
from wavetank.frontends.hsa.topology import Agent
from wavetank.frontends.transport.process import Process
from wavetank.sanitizer.between import clocks
from wavetank.system.queue import Queue

_MOST = 32  # For each direction. Beyond these, copies that are not ordered share one.


class CopyQueues:
    def __init__(self, process: Process) -> None:
        self._system = process.system
        # With the signal of the last copy of each, and the least recently used first.
        self._queues: dict[tuple[Agent, str], dict[Queue, SharedSignal | None]] = {}

    def take(
        self,
        agent: Agent,
        name: str,
        awaited: Sequence[SharedSignal] = (),
        completion: SharedSignal | None = None,
    ) -> Queue:
        """Only signals order copies. So it is a queue whose commands this one would come after anyway."""
        queues, system = self._queues.setdefault((agent, name), {}), self._system
        known = system.processor.ordering.known if system.processor.ordering else clocks.NOTHING

        def is_past(queue: Queue) -> bool:
            return not queue.pending and (queue.strand is None or clocks.covers(known, queue.strand.ended))

        followed = (queue for queue, last in queues.items() if last in awaited and last and last.pending)
        queue = next(followed, None) or next(filter(is_past, queues), None)
        if queue is None and len(queues) < _MOST:
            queue = system.queue(system.gpus[agent.gpu], name)
        queue = queue or next(iter(queues))
        queues.pop(queue, None)
        queues[queue] = completion
        return queue
