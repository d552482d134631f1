"""Puts back the waits that LLVM 22 wrongly drops from fences, barriers and ordered atomics.

The memory model's waits start out "soft", and the pass si-insert-waitcnts erases any that it thinks has
nothing to wait for. It errs in two ways (llvm-project pull requests 220357 and 178316): it decides on its
first visit to a loop, before it has seen what an earlier round leaves in flight; and it does not count
buffer_wbl2. The question is decided again here, from the function before and after that pass.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntFlag
from typing import NamedTuple

from wavetank.isa import counters, memory_model, targets
from wavetank.isa.effects import Event
from wavetank.toolchain.tools import ToolFailed

PASS = "si-insert-waitcnts"

# Both the dumps and the assembly have the same anchors in the same order: the instructions that touch memory,
# barriers, calls and inline assembly. A wait does its job anywhere before the next one.
_ANCHOR = r"(?:DS|FLAT|GLOBAL|SCRATCH|T?BUFFER|IMAGE)_\w+|S_BARRIER\w*"
_DUMP_LINE = re.compile(
    r"\nbb\.(?P<block>\d+)|\n  successors: (?P<successors>.*)"
    rf"|\n +(?:[^=\n&;]* = )?(?:[a-z][\w-]* )*"
    rf"(?P<name>{_ANCHOR}|SI_CALL|INLINEASM\w*|S_WAIT(?:CNT|_[A-Z]+CNT)\w*)\b(?P<rest>.*)"
)
_ASSEMBLY_ANCHOR = re.compile(rf"(?i)^\t(?:(?:{_ANCHOR}|s_swappc_b64)\b|;;#ASMSTART(?s:.*?);;#ASMEND)", re.M)
_NO_MEMORY = re.compile(r"DS_(B?PERMUTE|SWIZZLE|NOP)|SCRATCH_|BUFFER_(WBINV|INV|GL)|GLOBAL_INV")


class _Counter(IntFlag):
    """What can be in flight. The target's memory model says which wait counter counts each."""

    NONE = 0
    LOAD = 1
    LDS = 2
    STORE = 4
    SAMPLE = 8
    TO_LDS = 16  # Loads straight to LDS. They count as loads, but a fence may wait for these alone.


_EVENTS = {
    _Counter.LOAD: Event.LOAD,
    _Counter.TO_LDS: Event.LOAD,
    _Counter.LDS: Event.LDS,
    _Counter.STORE: Event.STORE,
    _Counter.SAMPLE: Event.SAMPLE,
}
_COUNT_BITS = 8  # Of each count, where an instruction names two.


@dataclass
class _Step:
    """The waits up to an anchor or the end of a block, and then what the anchor puts in flight."""

    needed: _Counter = _Counter.NONE
    drained: _Counter = _Counter.NONE
    anchor: int | None = None
    issued: _Counter = _Counter.NONE


@dataclass
class _Block:
    successors: list[int] = field(default_factory=list)
    steps: list[_Step] = field(default_factory=lambda: [_Step()])


class DroppedWaits(NamedTuple):
    anchors: int  # How many the function has.
    waits: dict[int, _Counter]  # What is missing before each.


def find(before: str, after: str, target: targets.Target) -> DroppedWaits | None:
    """From the dumps of one function."""
    if "_soft" not in before and "_lds_direct" not in before:
        return None
    losses = _find_losses(_parse(before, target), _parse(after, target))
    return losses if losses.waits else None


def mended(assembly: str, function: str, losses: DroppedWaits, target: targets.Target) -> str:
    start = assembly.find(f"\n{function}:")
    end = assembly.find("\n.Lfunc_end", start)
    anchors = list(_ASSEMBLY_ANCHOR.finditer(assembly, start, end))
    if start < 0 or len(anchors) != losses.anchors:
        raise ToolFailed(f"the compiler dropped a fence's wait in {function}, and it cannot be put back")
    body = assembly[start:end]
    for number in sorted(losses.waits, reverse=True):
        body = _insert(body, anchors[number].start() - start, "".join(_spelled(losses.waits[number], target)))
    return assembly[:start] + body + assembly[end:]


def _parse(dump: str, target: targets.Target) -> dict[int, _Block]:
    blocks: dict[int, _Block] = {}
    block, anchors = _Block(), 0
    for line in _DUMP_LINE.finditer(dump):
        step, name = block.steps[-1], line["name"]
        if line["block"]:
            block = blocks[int(line["block"])] = _Block()
        elif not name:
            block.successors = list(map(int, re.findall(r"%bb\.(\d+)", line["successors"].partition(";")[0])))
        elif name == "S_WAITCNT_lds_direct":
            step.needed |= _Counter.TO_LDS
        elif name.endswith("_soft"):
            step.needed |= _drained(name, line["rest"], target) & ~_Counter.TO_LDS
        elif name.startswith("S_WAIT"):
            step.drained |= _drained(name, line["rest"], target)
        else:
            step.anchor, step.issued = anchors, _issued(name, line["rest"])
            anchors += 1
            block.steps.append(_Step())
    return blocks


def _drained(name: str, operands: str, target: targets.Target) -> _Counter:
    immediate = re.search(r" (-?\d+)\b", operands)
    waits = _counts(name.removesuffix("_soft"), int(immediate[1]), target) if immediate else {}
    found = _Counter.NONE
    for kind, event in _EVENTS.items():
        count = waits.get(memory_model.of(target).counter(event) or "")
        # For loads to LDS, the pass works out how many later loads may stay in flight.
        if count == 0 or (count is not None and kind is _Counter.TO_LDS):
            found |= kind
    return found


def _counts(name: str, immediate: int, target: targets.Target) -> dict[str, int]:
    """The counters that a wait names, in its operand or else in its opcode."""
    if name == "S_WAITCNT":
        return counters.waits(immediate, target)
    named = reversed(name.lower().split("_")[2:])
    return {each: immediate >> _COUNT_BITS * n & (1 << _COUNT_BITS) - 1 for n, each in enumerate(named)}


def _issued(name: str, operands: str) -> _Counter:
    """Only what another wave could notice."""
    if name.startswith(("S_", "SI_", "INLINEASM")) or _NO_MEMORY.match(name) or "addrspace 5)" in operands:
        return _Counter.NONE
    if name.startswith("DS_"):
        return _Counter.LDS
    if "_LDS" in name:
        return _Counter.LOAD | _Counter.TO_LDS
    if re.match("IMAGE_(SAMPLE|GATHER|GET_LOD|MSAA)", name):
        return _Counter.SAMPLE
    returns = "_LOAD" in name or "_RTN" in name or not re.search("_STORE|_ATOMIC|GLOBAL_WB", name)
    counter = _Counter.LOAD if returns else _Counter.STORE
    may_be_lds = name.startswith("FLAT_") and not re.search(r"addrspace [14]\)", operands)
    return counter | _Counter.LDS if may_be_lds else counter


def _find_losses(before: dict[int, _Block], after: dict[int, _Block]) -> DroppedWaits:
    """A forward data flow of what is in flight, and of what a fence has asked for and not yet got."""
    for number, block in after.items():
        for step, original in zip(block.steps, before.get(number, block).steps, strict=True):
            step.needed = original.needed
    entries = dict.fromkeys(after, (_Counter.NONE, _Counter.NONE))
    waits: dict[int, _Counter] = {}
    pending = dict.fromkeys(reversed(after))
    while pending:
        number, _ = pending.popitem()
        flying, owed = entries[number]
        for step in after[number].steps:
            owed = (owed | flying & step.needed) & ~step.drained
            flying &= ~(step.needed | step.drained)
            if step.anchor is not None:
                waits |= {step.anchor: owed} if owed else {}
                flying, owed = flying | step.issued, _Counter.NONE
        for successor in after[number].successors:
            merged = (entries[successor][0] | flying, entries[successor][1] | owed)
            if merged != entries[successor]:
                entries[successor], pending[successor] = merged, None
    return DroppedWaits(sum(len(block.steps) - 1 for block in after.values()), waits)


def _spelled(missing: _Counter, target: targets.Target) -> Iterator[str]:
    model = memory_model.of(target)
    names = (model.counter(event) for kind, event in _EVENTS.items() if missing & kind)
    return (f"\t{wait}\n" for wait in model.waits(*filter(None, names)))


def _insert(assembly: str, place: int, waits: str) -> str:
    """A clause may hold no wait. It is only a hint, so one that reaches the place becomes a no-op."""
    start = assembly.rfind("\ts_clause ", 0, place)
    if start >= 0:
        end = assembly.index("\n", start)
        between = len(re.findall(r"\n\t[a-z]", assembly[end:place]))
        if between <= int(assembly[start:end].split()[1], 0):
            assembly = assembly[:start] + "\ts_nop 0".ljust(end - start) + assembly[end:]
    return assembly[:place] + waits + assembly[place:]
