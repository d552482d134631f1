"""A target's wait counters and cache bits, and what they make of an instruction's effects."""

from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

from wavetank.isa import effect_words, tables
from wavetank.isa.effects import Access, Cache, Control, Effects, Event, Operation, Scope, Space
from wavetank.isa.instruction import Pipe
from wavetank.isa.targets import Target
from wavetank.support.errors import ChipError

_UNCOUNTED = "-"


class _Policy(NamedTuple):
    pipe: Pipe
    accesses: frozenset[Access]
    modifiers: tuple[tuple[str, int], ...]
    meaning: str
    value: str


class MemoryModel:
    """The rows of tables/memory_model.txt for one target."""

    def __init__(self, target: Target) -> None:
        base = target.base
        rows = {
            heading: [words for bases, *words in rows if base in bases.split(",")]
            for heading, rows in tables.sections("memory_model")
        }
        if lacking := [heading for heading in ("counters", "policies", "assembly") if not rows[heading]]:
            raise ChipError(f"the memory model has no {' or '.join(lacking)} for {base}")
        self.counters = tuple(counter for counter, *_ in rows["counters"] if counter != _UNCOUNTED)
        listed = [(name, counter) for counter, *names in rows["counters"] for name in names]
        self._counters = {Event[name.lstrip("~").upper()]: counter for name, counter in listed}
        self._unordered = {Event[name[1:].upper()] for name, _ in listed if name.startswith("~")}
        self._policies = [_policy(*row) for row in rows["policies"]]
        self._bits = {name for policy in self._policies for name, _ in policy.modifiers}
        self._bits |= {"lds", "gds", "d16", "simm16", *self.counters}
        self._assembly = rows["assembly"]
        self._timers = [
            (kind.upper(), int(mask), target.numbers(table)[key]) for kind, mask, table, key in rows["timers"]
        ]
        self._resolved: dict[tuple[object, ...], Effects] = {}

    def counter(self, event: Event) -> str | None:
        """The one that counts such events, if any does."""
        counter = self._counters[event]
        return None if counter == _UNCOUNTED else counter

    def is_in_order(self, event: Event) -> bool:
        """Whether such events end in the order of their issue, so that a count above 0 proves something."""
        return event not in self._unordered

    def wait_for(self, *counters: str) -> str:
        """`waits`, as words for a message."""
        return " and ".join(self.waits(*counters))

    def waits(self, *counters: str) -> list[str]:
        """The assembly that waits until these are 0, with one instruction for those that can share it."""
        operands: dict[str, list[str]] = {}
        for counter in dict.fromkeys(counters):
            ((mnemonic, *own),) = self._spelled(counter)
            operands.setdefault(mnemonic, []).extend(own)
        return [" ".join([mnemonic, *own]) for mnemonic, own in operands.items()]

    def barrier(self) -> list[str]:
        """The assembly of the workgroup's barrier: one instruction, or its signal and its wait."""
        return [" ".join(words) for words in self._spelled("barrier")]

    def acquire(self, scope: Scope) -> list[str]:
        """The assembly after which a load sees what others in a scope have released."""
        return [" ".join(words) for words in self._spelled(scope.name.lower())]

    def _spelled(self, purpose: str) -> list[list[str]]:
        if found := [words for own, *words in self._assembly if own == purpose]:
            return found
        raise ChipError(f"the memory model has no assembly for {purpose}")

    def resolve(self, opcode: Effects, pipe: Pipe, modifiers: Mapping[str, int], returns: bool) -> Effects:
        """An instruction's effects, from those of its opcode. It `returns` if it has a destination."""
        # The tables keep each opcode's effects, so their identity is a key that is quick to hash.
        key = id(opcode), id(pipe), returns, *[each for each in modifiers.items() if each[0] in self._bits]
        if (found := self._resolved.get(key)) is None:
            found = self._resolved[key] = self._resolve(opcode, pipe, modifiers, returns)
        return found

    def _resolve(self, opcode: Effects, pipe: Pipe, modifiers: Mapping[str, int], returns: bool) -> Effects:
        effects = opcode
        if opcode.access is not Access.NONE:
            effects = self._access(opcode, pipe, modifiers, returns)
        elif opcode.operation is Operation.WAIT or opcode.control is Control.END:
            effects = opcode._replace(
                waits=MappingProxyType(self._waits(modifiers, opcode.control is Control.END))
            )
        if "simm16" in modifiers and self._names_timer(opcode, modifiers["simm16"]):
            effects = effects._replace(reads_timer=True)
        return effects

    def _waits(self, modifiers: Mapping[str, int], ends: bool) -> dict[str, int]:
        """The decoder makes a modifier of each count. A wait without any is for all, as an end is."""
        if ends or "simm16" not in modifiers:
            return dict.fromkeys(self.counters, 0)
        return {counter: modifiers[counter] for counter in self.counters if counter in modifiers}

    def _names_timer(self, opcode: Effects, immediate: int) -> bool:
        kinds = opcode.operation.name, opcode.access.name
        return any(kind in kinds and immediate & mask == value for kind, mask, value in self._timers)

    def _access(self, effects: Effects, pipe: Pipe, modifiers: Mapping[str, int], returns: bool) -> Effects:
        if modifiers.get("gds") and effects.touches_memory:
            effects = effects._replace(space=Space.GDS)
        if modifiers.get("lds"):
            effects = effects._replace(direct_lds=True)
        if modifiers.get("d16"):
            effects = effects._replace(d16=True, partial=returns)
        for policy in self._policies:
            applies = policy.pipe is pipe and effects.access in policy.accesses
            if applies and all(modifiers.get(name, 0) == value for name, value in policy.modifiers):
                effects = _with_policy(effects, policy)
        events = _events(effects, pipe, returns)
        return effects._replace(events=events, counters=tuple(filter(None, map(self.counter, events))))


@cache
def of(target: Target) -> MemoryModel:
    """Raises `ChipError` for a target that the table does not describe."""
    return MemoryModel(target)


def _policy(pipe: str, accesses: str, modifiers: str, meaning: str) -> _Policy:
    settings = [each.split("=") for each in modifiers.split(",") if each != "-"]
    return _Policy(
        Pipe(pipe),
        frozenset(Access[name.upper()] for name in accesses.split(",")),
        tuple((name, int(value)) for name, value in settings),
        *meaning.partition("=")[::2],
    )


def _with_policy(effects: Effects, policy: _Policy) -> Effects:
    match policy.meaning:
        case "bypasses":
            return effects._replace(bypasses=effects.bypasses | effect_words.caches(policy.value))
        case "spares":
            return effects._replace(invalidates=effects.invalidates & ~effect_words.caches(policy.value))
        case "scope":
            return effects._replace(scope=Scope[policy.value.upper()])
        case "streams":
            return effects._replace(streams=True)
    raise ValueError(f"{policy.meaning!r} is no cache policy")


def _events(effects: Effects, pipe: Pipe, returns: bool) -> tuple[Event, ...]:
    access = effects.access
    if access is Access.MESSAGE:
        return (Event.MESSAGE,)
    # The loads of a pixel shader's parameters share the counter of exports.
    if access is Access.EXPORT or effects.operation is Operation.INTERPOLATE:
        return (Event.EXPORT,)
    if effects.invalidates == Cache.INSTRUCTION:
        return ()
    if pipe is Pipe.SMEM:
        return (Event.SCALAR,)
    if pipe is Pipe.LDS:
        return (Event.GDS if effects.space is Space.GDS or access is Access.GWS else Event.LDS,)
    if pipe is not Pipe.VMEM:
        raise ValueError(f"no counter counts an access of the kind {access.name} in the pipe {pipe.name}")
    if access is Access.CACHE:
        return (Event.WRITE_BACK if effects.writes_back else Event.INVALIDATE,)
    if effects.traces_rays:
        return (Event.BVH,)
    if effects.sampled:
        return (Event.SAMPLE,)
    event = Event.LOAD if returns or access is Access.LOAD else Event.STORE
    return (event, Event.FLAT_LDS) if effects.space is Space.FLAT else (event,)
