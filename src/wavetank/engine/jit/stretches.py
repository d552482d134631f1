"""Cuts a kernel into the stretches that the JIT compiles one at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from wavetank.semantics.inlining import Step
from wavetank.semantics.registry import DEFINITIONS

LONGEST = 256  # Instructions. LLVM's time grows faster than the length, and a change of stretch is cheap.
_STOPS = frozenset({"s_barrier", "s_sleep", "s_swappc_b64", "s_call_b64"})  # Waves come back after these.


def cut(steps: Sequence[Step]) -> list[list[Step]]:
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
        if step.form.name in _STOPS or _changes_table(step):
            entries.add(index + 1)
        target = order.get(step.target) if step.target is not None else None
        if target is not None and (target <= index or stretch_of[target] != stretch_of[index]):
            entries.add(target)
    entries |= _unreached(steps)
    return [[steps[index]._replace(is_entry=index in entries) for index in bound] for bound in bounds]


def _changes_table(step: Step) -> bool:
    return DEFINITIONS[step.form.name].ends_flow and step.target is None and step.form.name != "s_endpgm"


def _unreached(steps: Sequence[Step]) -> set[int]:
    """Steps that neither a branch nor the step before leads to, such as the starts of functions."""
    reached = {step.target for step in steps}
    reached |= {step.following for step in steps if not DEFINITIONS[step.form.name].ends_flow}
    return {index for index, step in enumerate(steps) if step.position not in reached}


def _bounds(depths: NDArray[np.int64]) -> Iterator[range]:
    start = 0
    while len(depths) - start > LONGEST:
        gaps = depths[start + LONGEST : start + LONGEST // 8 : -1]  # The furthest wins a tie.
        stop = start + LONGEST - int(gaps.argmin())
        yield range(start, stop)
        start = stop
    yield range(start, len(depths))
