"""Functions in LLVM's machine IR, read from its dumps."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from wavetank.toolchain.provenance.syntax import NAME

_DUMP = re.compile(r"# \*\*\* IR Dump \w+ .*\((\S+)\) \*\*\*:\n# Machine code for function (.*?): \w+[,\n]")
_END = "\n# End machine code for function "
_LINE = re.compile(r"\n +([^=\n&;]* = )?(?:[a-z][\w-]* )*([A-Z]\w+)(.*)")
_SOURCE_LINE = re.compile(r":(\d+):\d+$")
_MEMORY = re.compile(
    r"(DS|FLAT|GLOBAL|SCRATCH|T?BUFFER|IMAGE)_|S_(LOAD|STORE|BUFFER|SCRATCH|ATOMIC|DCACHE|PREFETCH|GL1|ATC|MEM)"
)
_ASSEMBLY = re.compile(r' &"?([^"]*)')
_LABELS = re.compile(r"^\s*(?:[^\s:;]+:\s*)*")
_OPERAND = re.compile(
    r'\((?:[a-z-]+ |"[^"]*" )*?(?P<verbs>load store|load|store) [^(]*(?:syncscope\("[^"]*"\)[^(]*)?'
    rf"\((?:<(?P<count>\d+) x )?(?P<letter>[sp])(?P<bits>\d+)>?\)"
    rf"(?: (?:from|into|on) (?P<pointer>%ir\.{NAME}|%stack\.[\w.$-]+|@{NAME}|`[^`]*`)(?P<offset> [+-] )?)?"
)
_COPY_LOOP = re.compile(r"\d+\.(\w+-mem(cpy|set)-expansion|loadstoreloop|memmove_\w+_loop)")
_FRAME_OBJECT = re.compile(r"\n  fi#(\d+): size=\d+, align=(\d+), at location \[SP([+-]\d+)?\]")
_SLOT = re.compile(r"%stack\.(\d+)(?:\.([\w.$-]+))?")


class MemoryOperand(NamedTuple):
    is_load: bool
    pointer: str | None  # A value of the IR.
    size: int
    is_piece: bool  # Of an access that starts elsewhere.


class Instruction(NamedTuple):
    results: str
    opcode: str
    text: str
    line: int  # Of the source; 0 if it has none.

    @property
    def is_memory(self) -> bool:
        """Whether it goes to the LDS, vector memory or scalar memory unit."""
        return bool(_MEMORY.match(self.opcode))

    @property
    def assembled_accesses(self) -> int:
        """How many memory instructions the text of inline assembly shows."""
        found = _ASSEMBLY.match(self.text) if self.opcode.startswith("INLINEASM") else None
        lines = found[1].replace("\\09", " ").upper().split("\\0A") if found else []
        return sum(bool(_MEMORY.match(_LABELS.sub("", line))) for line in lines)

    @property
    def reads_constants(self) -> bool:
        return ", addrspace 4)" in self.text

    @property
    def memory_operands(self) -> list[MemoryOperand]:
        """None at all, unless each can be read."""
        text = self.text.partition(" :: ")[2]
        found = [
            MemoryOperand(each["verbs"] == "load", each["pointer"], _size(each), bool(each["offset"]))
            for each in _OPERAND.finditer(text)
        ]
        return found if len(found) == text.count("), (") + 1 else []


def _size(operand: re.Match[str]) -> int:
    bits = int(operand["bits"]) if operand["letter"] == "s" else 32 if operand["bits"] in "2356" else 64
    return -(-bits * int(operand["count"] or 1) // 8)


def dumps(printed: str) -> dict[str, dict[str, str]]:
    """By function, and then by pass."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    position = 0
    while (start := _DUMP.search(printed, position)) and (position := printed.find(_END, start.end())) > 0:
        found[start[2]][start[1]] = printed[start.end() : position]
    return found


def instructions(dump: str) -> Iterator[Instruction]:
    for results, opcode, text in _LINE.findall(dump):
        place = _SOURCE_LINE.search(text, len(text) - 24)
        yield Instruction(results, opcode, text, int(place[1]) if place else 0)


def in_copy_loops(dump: str) -> Iterator[Instruction]:
    """Those of the loops that the code generator makes of memcpy, memmove and memset. They have no line."""
    for block in dump.split("\nbb."):
        if _COPY_LOOP.match(block):
            yield from (each for each in instructions(block) if not each.line)


class Frame(NamedTuple):
    offsets: dict[str, int]  # Of each alloca, by its name.
    alignment: int


def frame(unshared: str, shared: str, final: str) -> Frame:
    """From the dumps before and after arrays with separate lives come to share a slot, and the last."""
    objects = {number: (int(align), int(at or 0)) for number, align, at in _FRAME_OBJECT.findall(final)}
    before, after = _slots(unshared), _slots(shared)
    pairs = zip(before, after, strict=True) if len(before) == len(after) else ()
    offsets = {name: objects[slot][1] for (_, name), (slot, _) in pairs if name and slot in objects}
    return Frame(offsets, max((alignment for alignment, _ in objects.values()), default=1))


def _slots(dump: str) -> list[tuple[str, str]]:
    lines = (line for line in dump.split("\n") if "%stack." in line and "LIFETIME_" not in line)
    return [slot for line in lines for slot in _SLOT.findall(line.partition(" :: ")[0])]
