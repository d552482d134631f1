"""Puts back the waits that LLVM 22 wrongly drops from fences, barriers and ordered atomics.

The memory model's waits start out "soft", and the pass si-insert-waitcnts erases any that it thinks has
nothing to wait for. It errs in two ways (llvm-project pull requests 220357 and 178316): it decides on its
first visit to a loop, before it has seen what an earlier round leaves in flight; and it does not count
buffer_wbl2.

So the compiler prints each function before and after that pass, and the question is decided again here. Code
that lost nothing is used as the compiler made it. Otherwise the waits go into its assembly.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntFlag
from pathlib import Path
from typing import NamedTuple

from wavetank.binary.targets import generation
from wavetank.isa import counters, targets
from wavetank.toolchain.commands import DEVICE
from wavetank.toolchain.tools import ToolFailed, Workshop

FLAGS = [word for when in ("before", "after") for word in ("-mllvm", f"-print-{when}=si-insert-waitcnts")]

# Both the dumps and the assembly have the same anchors in the same order: the instructions that touch memory,
# barriers, calls and inline assembly. A wait does its job anywhere before the next one.
_ANCHOR = r"(?:DS|FLAT|GLOBAL|SCRATCH|T?BUFFER|IMAGE)_\w+|S_BARRIER"
_DUMP = re.compile(r"# \*\*\* IR Dump (Before|After) SI insert wait.*\n# Machine code for function (\S+):")
_DUMP_END = re.compile(r"\n# End machine code for function .*\n\n?")
_DUMP_LINE = re.compile(
    r"\nbb\.(?P<block>\d+)|\n  successors: (?P<successors>.*)"
    rf"|\n +(?:[^=\n&;]* = )?(?:[a-z][\w-]* )*"
    rf"(?P<name>{_ANCHOR}|SI_CALL|INLINEASM\w*|S_WAITCNT\w*)\b(?P<rest>.*)"
)
_ASSEMBLY_ANCHOR = re.compile(rf"(?i)^\t(?:(?:{_ANCHOR}|s_swappc_b64)\b|;;#ASMSTART(?s:.*?);;#ASMEND)", re.M)
_NO_MEMORY = re.compile(r"DS_(B?PERMUTE|SWIZZLE|NOP)|SCRATCH_|BUFFER_(WBINV|INV|GL)")
_COUNTS_LIKE = {6: "gfx803", 7: "gfx803", 8: "gfx803", 9: "gfx900", 10: "gfx1010", 11: "gfx1100"}


class _Counter(IntFlag):
    NONE = 0
    VM = 1
    LGKM = 2
    VS = 4
    TO_LDS = 8  # Loads straight to LDS. vmcnt counts them, but a fence may wait for these alone.


_BY_NAME = {"vmcnt": _Counter.VM | _Counter.TO_LDS, "lgkmcnt": _Counter.LGKM}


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


class _Losses(NamedTuple):
    anchors: int  # How many the function has.
    waits: dict[int, _Counter]  # What is missing before each.


class Audit:
    """Reads what one run of the compiler prints under `FLAGS`."""

    def __init__(self, processor: str) -> None:
        # A generation's targets all count alike. We can neither run nor mend code for gfx12.
        alike = _COUNTS_LIKE.get(generation(processor.partition(":")[0]))
        self._target = targets.target(alike) if alike else None
        self._losses: dict[str, _Losses] = {}

    @property
    def is_clean(self) -> bool:
        return not self._losses

    def sift(self, printed: str) -> str:
        """Take in the dumps, and return the rest."""
        rest, position, before = [], 0, ""
        while (start := _DUMP.search(printed, position)) and (end := _DUMP_END.search(printed, start.end())):
            rest.append(printed[position : start.start()])
            body, position = printed[start.end() : end.start()], end.end()
            if start[1] == "Before":
                before = body
            elif self._target and "_soft" in before:
                losses = _find_losses(_parse(before, self._target), _parse(body, self._target))
                self._losses |= {start[2]: losses} if losses.waits else {}
        return "".join([*rest, printed[position:]])

    def mended(self, assembly: str) -> str:
        """The compiler's assembly for the same code, with the waits."""
        for name, losses in self._losses.items():
            start = assembly.find(f"\n{name}:")
            end = assembly.find("\n.Lfunc_end", start)
            anchors = list(_ASSEMBLY_ANCHOR.finditer(assembly, start, end))
            if start < 0 or len(anchors) != losses.anchors:
                raise ToolFailed(f"the compiler dropped a fence's wait in {name}, and it cannot be put back")
            for number in sorted(losses.waits, reverse=True):
                place = anchors[number].start()
                assembly = _insert(assembly, place, "".join(_spelled(losses.waits[number])))
        return assembly

    def assemble(self, shop: Workshop, assembly: Path, output: str) -> None:
        text = self.mended(os.fsdecode(assembly.read_bytes()))
        declared = re.search(r'\.amdgcn_target "amdgcn-amd-amdhsa--(\S+)"', text)
        assert declared
        wave64 = ["-mwavefrontsize64"] * (".amdhsa_wavefront_size32 0" in text)
        source = shop.write("mended.s", os.fsencode(text))
        shop.run("clang", [DEVICE, f"-mcpu={declared[1]}", *wave64, "-w", "-c", source, "-o", output])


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
        elif name.startswith("S_WAITCNT"):
            step.drained |= _drained(name, line["rest"], target)
        else:
            step.anchor, step.issued = anchors, _issued(name, line["rest"], target)
            anchors += 1
            block.steps.append(_Step())
    return blocks


def _drained(name: str, operands: str, target: targets.Target) -> _Counter:
    immediate = re.search(r" (-?\d+)\b", operands)
    if immediate and name.startswith("S_WAITCNT_VSCNT"):
        return _Counter.NONE if int(immediate[1]) else _Counter.VS
    if not immediate or name not in ("S_WAITCNT", "S_WAITCNT_soft"):
        return _Counter.NONE
    waits = counters.waits(int(immediate[1]), target)
    # For loads to LDS, the pass works out how many later loads may stay in flight.
    found = _Counter.TO_LDS if "vmcnt" in waits else _Counter.NONE
    return found | sum(counter for name, counter in _BY_NAME.items() if waits.get(name) == 0)


def _issued(name: str, operands: str, target: targets.Target) -> _Counter:
    """Only what another wave could notice."""
    if name.startswith(("S_", "SI_", "INLINEASM")) or _NO_MEMORY.match(name) or "addrspace 5)" in operands:
        return _Counter.NONE
    if name.startswith("DS_"):
        return _Counter.LGKM
    if "_LDS" in name:
        return _Counter.VM | _Counter.TO_LDS
    returns = "_LOAD" in name or "_RTN" in name or not re.search("_STORE|_ATOMIC", name)
    counter = _Counter.VM if returns or "vscnt" not in target.features else _Counter.VS
    return counter | _Counter.LGKM if name.startswith("FLAT_") else counter


def _find_losses(before: dict[int, _Block], after: dict[int, _Block]) -> _Losses:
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
    return _Losses(sum(len(block.steps) - 1 for block in after.values()), waits)


def _spelled(missing: _Counter) -> Iterator[str]:
    if names := [f"{name}(0)" for name, counter in _BY_NAME.items() if missing & counter]:
        yield f"\ts_waitcnt {' '.join(names)}\n"
    if missing & _Counter.VS:
        yield "\ts_waitcnt_vscnt null, 0x0\n"


def _insert(assembly: str, place: int, waits: str) -> str:
    """A clause may hold no wait. It is only a hint, so one that reaches the place becomes a no-op."""
    start = assembly.rfind("\ts_clause ", 0, place)
    if start >= 0:
        end = assembly.index("\n", start)
        between = len(re.findall(r"\n\t[a-z]", assembly[end:place]))
        if between <= int(assembly[start:end].split()[1], 0):
            assembly = assembly[:start] + "\ts_nop 0".ljust(end - start) + assembly[end:]
    return assembly[:place] + waits + assembly[place:]
