"""Tells from its code that a kernel's workgroups do not wait for each other."""

from collections.abc import Callable, Iterable

from wavetank.code import graph
from wavetank.isa import Instruction, Pipe
from wavetank.isa.effects import Access, Control, Operation, Space
from wavetank.support.errors import Error

# Sleep is a sign of waiting, and the others lead to code that we cannot see.
_UNSEEN = (Control.SLEEP, Control.INDIRECT_CALL, Control.JUMP, Control.FORK_JOIN)


def is_independent(instructions: Iterable[Instruction]) -> bool:
    """A wave can see another group's progress only by an atomic, or by a load that goes past its cache."""
    return not any(map(_may_depend, instructions))


def reachable(entry: int, decode: Callable[[int], Instruction]) -> list[Instruction]:
    def if_valid(address: int) -> Instruction | None:
        try:
            return decode(address)
        except Error:  # A wave that gets here ends the launch.
            return None

    return [instruction for _, instruction in graph.reachable(entry, if_valid)]


def _may_depend(instruction: Instruction) -> bool:
    effects = instruction.effects
    if effects.control in _UNSEEN or effects.reads_timer or effects.operation is Operation.GET_REGISTER:
        return True
    # The accesses of images leave no marks by which a conflict could be found.
    if effects.access is Access.GWS or effects.space is Space.IMAGE:
        return True
    if instruction.pipe not in (Pipe.VMEM, Pipe.SMEM) or not instruction.operand("dst"):
        return False
    return effects.access is Access.ATOMIC or effects.is_volatile
