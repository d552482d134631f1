"""Cuts a kernel into the stretches that the JIT compiles one at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from wavetank.isa.effects import Barrier, Control, Effects, Operation
from wavetank.semantics.inlining import Step

LONGEST = 256  # Instructions. LLVM's time grows faster than the length, and a change of stretch is cheap.
_LEAVING = (Control.SLEEP, Control.CALL, Control.INDIRECT_CALL, Control.JUMP, Control.TRAP)


def cut(steps: Sequence[Step], effects: Sequence[Effects]) -> list[list[Step]]:
    """Split where the fewest loops pass, and mark the places at which waves come in."""
    order = {step.position: index for index, step in enumerate(steps)}
    depths = np.zeros(len(steps), np.int64)  # The loops across the gap before each step.
    for index, step in enumerate(steps):
        if step.target in order and step.target is not None and step.target <= step.position:
            depths[order[step.target] + 1 : index + 1] += 1
    bounds = list(_bounds(depths))
    stretch_of = np.repeat(np.arange(len(bounds)), [len(bound) for bound in bounds])
    entries = {bound.start for bound in bounds}
    for index, step in enumerate(steps):
        if _leaves(effects[index]):
            entries.add(index + 1)
        target = order.get(step.target) if step.target is not None else None
        if target is not None and (target <= index or stretch_of[target] != stretch_of[index]):
            entries.add(target)
    entries |= _unreached(steps, effects)
    return [[steps[index]._replace(is_entry=index in entries) for index in bound] for bound in bounds]


def _leaves(effects: Effects) -> bool:
    """Whether a wave leaves the compiled code here, and so may come back in at the next step."""
    waits = bool(effects.barrier & Barrier.WAIT)
    return waits or effects.control in _LEAVING or effects.operation is Operation.SET_MODE


def _unreached(steps: Sequence[Step], effects: Sequence[Effects]) -> set[int]:
    """Steps that neither a branch nor the step before leads to, such as the starts of functions."""
    reached = {step.target for step in steps}
    reached |= {step.following for step, own in zip(steps, effects, strict=True) if own.falls_through}
    return {index for index, step in enumerate(steps) if step.position not in reached}


def _bounds(depths: NDArray[np.int64]) -> Iterator[range]:
    start = 0
    while len(depths) - start > LONGEST:
        gaps = depths[start + LONGEST : start + LONGEST // 8 : -1]  # The furthest wins a tie.
        stop = start + LONGEST - int(gaps.argmin())
        yield range(start, stop)
        start = stop
    yield range(start, len(depths))
