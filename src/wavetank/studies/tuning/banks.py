"""Moves values to other registers, so that the sources of an instruction lie in different banks."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from wavetank import chips, isa
from wavetank.binary import CodeObject
from wavetank.code.flow import Flow
from wavetank.isa import Scalar
from wavetank.isa.registers import FIRST_VGPR
from wavetank.studies.tuning import Declined, objects, values
from wavetank.studies.tuning.values import Value, first_register, operands_of
from wavetank.support.errors import UnsupportedInstruction

_MOST_ROUNDS = 8
_BUFFERED = 1 / 16  # The weight of a conflict that the SIMD's buffers are likely to hide.
_SHORT_COUNT = 127  # A greater count takes another byte of the metadata, which has no room for it.
_MOST_VGPRS = 255


def reassign(
    flow: Flow, chip: chips.Chip, executions: Mapping[int, int], vector: bool
) -> tuple[CodeObject, str]:
    """Reassign the VGPRs or the SGPRs. `executions` counts how often the instruction at each address ran.

    Returns the new code object, and what was done.
    """
    found = values.find(flow)
    search = Search(flow, chip, found, vector)
    search.weigh(executions)
    before = search.conflicts()
    search.improve()
    if not (moved := [value for value in search.values if value.shift]):
        raise Declined("no conflict can be removed" if before else "no two sources share a bank")
    summary = f"{len(moved):,} of {len(search.values):,} values moved"
    return rewritten(flow, found), summary


def rewritten(flow: Flow, found: list[dict[int, Value]]) -> CodeObject:
    """The code object with every value in its new place."""
    patches = {
        flow.addresses[index]: _encoded(flow, index, own)
        for index, own in enumerate(found)
        if any(value.shift for value in own.values())
    }
    tops = [max(value.points) + value.shift + 1 for own in found for value in own.values() if value.shift]
    vgprs = max((top - FIRST_VGPR for top in tops if top > FIRST_VGPR), default=0)
    sgprs = max((top for top in tops if top <= FIRST_VGPR), default=0)
    return objects.patched(flow.code, flow.kernel, patches, vgprs, sgprs)


class Search:
    """Hill climbing over one kind of register. A value moves to free registers, or pushes one other aside."""

    def __init__(self, flow: Flow, chip: chips.Chip, found: list[dict[int, Value]], vector: bool) -> None:
        self._flow, self._chip, self._found, self._vector = flow, chip, found, vector
        every = dict.fromkeys(value for own in found for value in own.values())
        self.values = [value for value in every if value.is_vector == vector]
        self._room = range(FIRST_VGPR, FIRST_VGPR + _vgpr_room(flow, chip)) if vector else range(Scalar.VCC)
        self._period = chip.vgpr_banks if vector else 2 * chip.sgpr_banks
        # For each value: its register, another value, that one's register, and what sharing a bank costs.
        self._rivals: dict[Value, dict[tuple[int, Value, int], float]] = defaultdict(
            lambda: defaultdict(float)
        )
        self._tenants: dict[int, dict[Value, int]] = defaultdict(dict)
        self._taken: dict[int, int] = {}
        for value in self.values:
            self._enter(value)

    def weigh(self, executions: Mapping[int, int]) -> None:
        for weight, sources in self._sources(executions):
            for first, second in itertools.permutations(sources, 2):
                fresh = sources[first] and sources[second]
                self._rivals[first[0]][first[1], *second] += weight * (1 if fresh else _BUFFERED)

    def conflicts(self) -> float:
        return sum(self._cost(value, value.shift) for value in self.values)

    def improve(self) -> None:
        for _ in range(_MOST_ROUNDS):
            costs = {value: self._cost(value, value.shift) for value in self.values if not value.pinned}
            order = sorted((value for value in costs if costs[value]), key=lambda value: -costs[value])
            if not sum(self._better(value) for value in order):
                break

    def free_shifts(self, value: Value) -> list[int]:
        """Where it could go, once it has been lifted out of its own registers."""
        self._leave(value)
        shifts = [shift for shift in self._shifts(value) if self._is_free(value, shift)]
        self._enter(value)
        return shifts

    def move(self, value: Value, shift: int) -> None:
        self._leave(value)
        value.shift = shift
        self._enter(value)

    def _better(self, value: Value) -> bool:
        now, home = self._cost(value, value.shift), value.shift
        options = [(cost, shift) for cost, shift in self._ranked(value) if cost < now]
        self._leave(value)
        for _, shift in options:
            if self._is_free(value, shift):
                value.shift = shift
                break
        else:
            for cost, shift in options:
                if self._push_aside(value, shift, now - cost):
                    break
        self._enter(value)
        return value.shift != home

    def _push_aside(self, value: Value, shift: int, gain: float) -> bool:
        """Take the place of a single other value, if that can go where it costs less than is gained."""
        blockers = self._blockers(value, shift)
        other = next(blockers)
        if other.pinned or any(each is not other for each in blockers):
            return False
        home, value.shift = value.shift, shift
        allowed = self._cost(other, other.shift) + gain
        self._leave(other)
        self._enter(value)
        ranked = itertools.takewhile(lambda option: option[0] < allowed, self._ranked(other))
        refuge = next((place for _, place in ranked if self._is_free(other, place)), None)
        self._leave(value)
        if refuge is None:
            value.shift = home
        else:
            other.shift = refuge
        self._enter(other)
        return refuge is not None

    def _ranked(self, value: Value) -> list[tuple[float, int]]:
        """Its shifts, cheapest first. Among equals the lowest lead, so the count grows only at need."""
        costs = [self._cost(value, shift) for shift in range(self._period)]
        return sorted((costs[shift % self._period], shift) for shift in self._shifts(value))

    def _shifts(self, value: Value) -> range:
        low, high = (
            self._room.start - min(value.points),
            min(self._room.stop, value.ceiling or self._room.stop),
        )
        return (
            range(0) if value.pinned else range(low + -low % value.step, high - max(value.points), value.step)
        )

    def _cost(self, value: Value, shift: int) -> float:
        period, width = self._period, 1 if self._vector else 2
        return sum(
            weight
            for (register, other, its), weight in self._rivals[value].items()
            if (register + shift) % period // width
            == (its + (shift if other is value else other.shift)) % period // width
        )

    def _is_free(self, value: Value, shift: int) -> bool:
        return not any(points & self._all_at(register + shift) for register, points in value.points.items())

    def _blockers(self, value: Value, shift: int) -> Iterator[Value]:
        for register, points in value.points.items():
            yield from (other for other, held in self._tenants[register + shift].items() if held & points)

    def _all_at(self, register: int) -> int:
        if register not in self._taken:
            points = 0
            for held in self._tenants[register].values():
                points |= held
            self._taken[register] = points
        return self._taken[register]

    def _enter(self, value: Value) -> None:
        for register, points in value.points.items():
            self._tenants[register + value.shift][value] = points
            self._taken.pop(register + value.shift, None)

    def _leave(self, value: Value) -> None:
        for register in value.points:
            del self._tenants[register + value.shift][value]
            self._taken.pop(register + value.shift, None)

    def _sources(self, executions: Mapping[int, int]) -> Iterator[tuple[int, dict[tuple[Value, int], bool]]]:
        """For each VALU instruction that ran: how often, and whether each source needs its bank."""
        flow, chip = self._flow, self._chip
        buffered_until: Counter[int] = Counter()
        valus = (index for index, line in enumerate(flow.lines) if line.is_valu and not line.is_matrix)
        for number, index in enumerate(valus, 1):
            line, sources = flow.lines[index], {}
            touched = []
            for place, value in self._found[index].items():
                operand = operands_of(line)[place]
                first, written = first_register(operand) or 0, operand.role in ("dst", "sdst")
                for register in (
                    range(first, first + operand.dwords) if value.is_vector == self._vector else ()
                ):
                    stay = chip.destination_cache // 2 * self._vector if written else chip.source_buffer
                    touched.append((written, register, stay))
                    if not written:
                        sources[value, register] = number > buffered_until[register]
            for _, register, stay in sorted(touched):
                buffered_until[register] = number + stay
            if weight := executions.get(flow.addresses[index], 0):
                yield weight, sources


def _vgpr_room(flow: Flow, chip: chips.Chip) -> int:
    """The most VGPRs that let as many waves fit on a SIMD as before."""
    descriptor = flow.descriptor

    def waves(vgprs: int) -> int:
        shape = {"wave": descriptor.wave, "sgprs": descriptor.sgprs, "lds_bytes": 0, "group_size": 1}
        return chips.occupancy(chip, wgp_mode=descriptor.wgp_mode, vgprs=vgprs, **shape).limits["vgprs"]

    room, granule = descriptor.vgprs, objects.vgpr_granule(descriptor)
    while room + granule <= _MOST_VGPRS and waves(room + granule) == waves(descriptor.vgprs):
        room += granule
    most = _SHORT_COUNT if flow.kernel.vgprs <= _SHORT_COUNT else _MOST_VGPRS
    return min(room, max(most, flow.kernel.vgprs))


def _encoded(flow: Flow, index: int, own: dict[int, Value]) -> bytes:
    """The instruction with its new registers. The decoder confirms that it says so."""
    line, address = flow.lines[index], flow.addresses[index]
    operands = operands_of(line)
    word = int.from_bytes(flow.image[address : flow.end(index)], "little")
    fields = {operands[place].bits: value.shift for place, value in own.items()}
    word += sum(shift << bits[0] for bits, shift in fields.items() if bits)
    wanted = [
        operand._replace(number=operand.number + own[place].shift) if place in own else operand
        for place, operand in enumerate(operands)
    ]
    try:
        data = word.to_bytes(line.instruction.size, "little")
        decoded = isa.decode(data, 0, flow.target, flow.descriptor.wave)
    except (OverflowError, UnsupportedInstruction):
        decoded = None
    if decoded != line.instruction._replace(operands=tuple(wanted)):
        raise Declined(f"{line.name} at {address:#x} cannot name the registers that were chosen")
    return data
