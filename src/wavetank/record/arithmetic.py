"""How many floating-point operations a launch has made."""

from weakref import WeakKeyDictionary

from wavetank.engine.program import Program
from wavetank.record.events import KernelEvent

_TRIPS = 16  # That a loop is taken to make.


class Arithmetic:
    def __init__(self) -> None:
        self._densities: WeakKeyDictionary[Program, tuple[int, float]] = WeakKeyDictionary()

    def of(self, event: KernelEvent) -> int:
        """A launch that was not timed has only its number of instructions, so it gets an estimate."""
        from wavetank.record import listing, roofline

        program = event.request.program
        if event.outcome is not None:
            return sum(
                roofline.float_operations(instruction, lanes // executions) * executions
                for instruction, executions, lanes in listing.executed(program, event.outcome)
            )
        size, density = self._densities.get(program, (0, 0.0))
        if size != len(program.addresses):  # It grows as calls are decoded.
            size, density = self._densities[program] = len(program.addresses), _density(program)
        return round(density * event.instructions)


def _density(program: Program) -> float:
    """The operations of an average instruction, where those in loops weigh more."""
    from wavetank.record import roofline

    code = dict(zip(program.addresses, program.instructions, strict=True))
    jumps = ((each.target(address), address) for address, each in sorted(code.items()))
    ends = {start: end for start, end in jumps if start is not None and start <= end}
    operations = count = 0
    for address, instruction in code.items():
        weight = _TRIPS ** min(sum(start <= address <= end for start, end in ends.items()), 3)
        operations += weight * roofline.float_operations(instruction, program.kernel.descriptor.wave)
        count += weight
    return operations / count
