"""A checked kernel's part in the checks between launches."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from wavetank.engine.dispatch.request import Request
from wavetank.record.events import KernelEvent
from wavetank.sanitizer.between.commands import Form, Touch
from wavetank.sanitizer.between.kernel import Touches
from wavetank.sanitizer.between.phases import PhasesOf
from wavetank.sanitizer.checked_run import CheckedRun
from wavetank.sanitizer.intent import Intent
from wavetank.system.ordering import Strand


@contextmanager
def following(strand: Strand | None, run: CheckedRun, event: KernelEvent) -> Iterator[None]:
    """Within the block, others can acquire the kernel's flags. After it, the event has its races too."""
    if strand is None or (command := strand.command) is None:
        yield
        return
    ordering, touches = strand.ordering, Touches(run)
    command.form, command.program = Form.KERNEL, event.request.program
    command.actor.ticks = command.tick = command.tick + 1  # One that has `Phases` needs two.

    def so_far() -> list[Touch]:
        if (found := touches()) and (phases := run.execution.program.derived(PhasesOf)(run)):
            ordering.detector.phases[command] = phases
        return found

    ordering.detector.running[command] = so_far
    try:
        yield
    finally:
        ordering.detector.running.pop(command, None)
    ordering.on_kernel_end(command, so_far())
    event.findings = [*event.findings, *ordering.findings(command, so_far())]


@contextmanager
def naming(request: Request, intent: Intent | None) -> Iterator[None]:
    """Within the block, memory that lasts longer than the launch goes by the name of its argument."""
    slots, earlier = request.program.kernel.stated_arguments or [], {}
    for number, tensor in intent.tensors.items() if intent else ():
        (address,) = struct.unpack_from("<Q", request.arguments, slots[number].offset)
        if (allocation := request.memory.holding(address)) and not allocation.name.startswith("argument"):
            earlier[allocation], allocation.name = allocation.name, tensor.name
    try:
        yield
    finally:
        for allocation, name in earlier.items():
            allocation.name = name
