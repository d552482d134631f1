"""Short programs, made with no knowledge of any hazard: operands meet in every way that they can."""

import itertools
import random
from collections.abc import Iterator, Sequence

from conformance.hazards.mir import BRANCHES, LABEL, Program, Slot, Template

Registers = list[int | str]

_NAMED = ("vcc", "exec", "m0")
_APART = {"v": 120, "a": 64, "s": 48}  # Where the second instruction's own registers start.


def _alignment(slot: Slot) -> int:
    return min(1 << (slot.width - 1).bit_length(), 4 if slot.file == "s" else 2)


def _named(slot: Slot) -> tuple[str, ...]:
    return _NAMED[: 4 - slot.width] if slot.file == "s" and slot.width <= 2 else ()


def _own_registers(template: Template, first: dict[str, int]) -> Registers:
    free, found = dict(first), Registers()
    for slot in template.slots:
        found.append(free[slot.file])
        free[slot.file] += slot.width + -slot.width % 4
    return found


def _with(registers: Registers, position: int, register: int | str) -> Registers:
    return [*registers[:position], register, *registers[position + 1 :]]


def _meetings(first: Template, second: Template) -> Iterator[tuple[Registers, Registers]]:
    """Apart; laid out alike; each operand as a named register; and each two at either end of one."""
    start = dict.fromkeys(_APART, 0)
    ours, theirs = _own_registers(first, start), _own_registers(second, _APART)
    yield ours, theirs
    yield ours, _own_registers(second, start)
    for position, slot in enumerate(first.slots):
        yield from ((_with(ours, position, name), theirs) for name in _named(slot))
    for position, slot in enumerate(second.slots):
        yield from ((ours, _with(theirs, position, name)) for name in _named(slot))
    for (i, one), (j, other) in itertools.product(enumerate(first.slots), enumerate(second.slots)):
        if one.file == other.file:
            low, step = int(ours[i]), _alignment(other)
            places = {low, (low + one.width - 1) // step * step}
            yield from ((ours, _with(theirs, j, place)) for place in sorted(places))
            shared = [name for name in _named(one) if name in _named(other)]
            yield from ((_with(ours, i, name), _with(theirs, j, name)) for name in shared)


def pairs(templates: Sequence[Template], share: float, rng: random.Random) -> Iterator[Program]:
    """That share of all the ways in which two instructions can meet."""
    for first, second in itertools.product(templates, repeat=2):
        for ours, theirs in _meetings(first, second):
            if rng.random() < share:
                yield first.filled(ours), second.filled(theirs)


def sequences(templates: Sequence[Template], count: int, rng: random.Random) -> Iterator[Program]:
    """Each has a few kinds of instruction and a few registers, so that they meet often. Some branch."""
    templates = [each for each in templates if "S_RFE" not in each.text]  # LLVM takes it to fall through.
    plain = [each for each in templates if any(word in each.text for word in ("_MOV_B", "V_ADD_F32_e32"))]
    for _ in range(count):
        kinds = rng.sample(templates, rng.randint(1, 3)) + rng.sample(plain, rng.randint(0, 3))
        places = rng.sample((0, 1, 2, 3, 4, 8, 16), rng.randint(2, 4))
        names = rng.sample(_NAMED, rng.randint(0, 2))
        lines = []
        for template in rng.choices(kinds, k=rng.randint(3, 9)):
            registers: Registers = []
            for slot in template.slots:
                choices = [place - place % _alignment(slot) for place in places]
                registers.append(
                    rng.choice([*choices, *(name for name in names * 2 if name in _named(slot))])
                )
            lines.append(template.filled(registers))
        if rng.random() < 0.3:
            for line in (rng.choice(BRANCHES), LABEL):
                lines.insert(rng.randint(1, len(lines)), line)
        yield tuple(lines)
