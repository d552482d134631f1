"""The edges of the control-flow graph, and the one walk that finds its instructions."""

from collections.abc import Callable, Iterator

from wavetank import isa
from wavetank.isa import Instruction

Edges = Callable[[int, Instruction], list[int]]


class Decoder:
    """Decodes the instructions of one image. Equal bytes give the same object, which others may go by."""

    def __init__(self, image: bytes, target: isa.Target, wave: int) -> None:
        self._image, self._target, self._wave = image, target, wave
        self._known: dict[bytes, Instruction] = {}

    def decode(self, address: int) -> Instruction:
        """No encoding is the start of another, so bytes that decoded once decode the same way again."""
        for size in (4, 8):
            if known := self._known.get(self._image[address : address + size]):
                return known
        instruction = isa.decode(self._image, address, self._target, self._wave)
        return self._known.setdefault(self._image[address : address + instruction.size], instruction)


def onward(address: int, instruction: Instruction) -> list[int]:
    """Where a wave may go next, as far as the code says: first the next instruction, then any target.

    A call leads to the instruction after it, as well as to a function that it names.
    """
    found = [address + instruction.size] if instruction.effects.falls_through else []
    target = instruction.target(address)
    return found if target is None or target in found else [*found, target]


def within_function(address: int, instruction: Instruction) -> list[int]:
    """As `onward`, but calls are stepped over."""
    return [address + instruction.size] if instruction.effects.is_call else onward(address, instruction)


def reachable(
    entry: int, decode: Callable[[int], Instruction | None], edges: Edges = onward
) -> Iterator[tuple[int, Instruction]]:
    """Each instruction that paths from `entry` reach, once. A path ends where `decode` gives None."""
    seen, pending = set(), [entry]
    while pending:
        if (address := pending.pop()) in seen:
            continue
        seen.add(address)
        if (instruction := decode(address)) is not None:
            yield address, instruction
            pending += edges(address, instruction)[::-1]
