"""What the source says about machine code that we compiled, and that the code itself no longer shows.

Which array an instruction means, whether its access is atomic, and whether a product is signed, are all in
LLVM's IR. So a build keeps the optimized module (`recording`). The first check runs the code generator on it
again, with a tag on each instruction (`replay`), and reads the tags in its dumps (`analysis`). The facts hold
for a function only if the replay has made the very same bytes. They are kept in the cache.
"""

import functools
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

import msgpack

from wavetank.binary import CodeObject
from wavetank.isa import Target
from wavetank.support import cache, progress
from wavetank.toolchain import inputs
from wavetank.toolchain.provenance import recording
from wavetank.toolchain.provenance.facts import Access, Call, Function, IndexStep, Lookup, Unset, Variable

_SECTION = "debug"


class Provenance:
    """The facts about one code object. Those of a function are unpacked when they are first needed."""

    def __init__(self, variables: list[Variable], packed: dict[int, bytes | None]) -> None:
        self.variables, self._packed = variables, packed
        self._entries = sorted(packed)
        self._functions: dict[int, Function] = {}

    def entry_of(self, address: int) -> int | None:
        """The start of the function that holds an address."""
        after = bisect_right(self._entries, address)
        return self._entries[after - 1] if after else None

    def entries_among(self, addresses: Iterable[int]) -> list[int]:
        return sorted(self._packed.keys() & set(addresses))

    def function(self, address: int) -> Function | None:
        """The one that holds an address, unless its replay failed."""
        entry = self.entry_of(address)
        if entry is None or (packed := self._packed[entry]) is None:
            return None
        if entry not in self._functions:
            self._functions[entry] = _function(*_unpacked(packed))
        return self._functions[entry]

    def access(self, address: int) -> Access | None:
        """None for what the source does not ask for, such as a spill, and for assembly and intrinsics."""
        function = self.function(address)
        return function.accesses.get(address) if function else None


@functools.lru_cache(maxsize=16)
def of(code: CodeObject, target: Target) -> Provenance | None:
    """None unless we compiled it from HIP or OpenCL. `target` is the one that runs it."""
    if code.section(recording.SECTION) is None:
        return None
    key = cache.key(inputs.toolchain_key(), target.name, code.data)
    if (stored := cache.read(_SECTION, key)) is None:
        cache.write(_SECTION, key, stored := _packed(_analyse(code, target)))
    found = _unpacked(stored)
    return found and Provenance([Variable(*each) for each in found[0]], found[1])


def _analyse(code: CodeObject, target: Target) -> tuple[list[Variable], dict[int, bytes | None]] | None:
    from wavetank.toolchain.provenance.analysis import UNREADABLE, Analysis
    from wavetank.toolchain.tools import ToolFailed

    if (recorded := recording.read(code)) is None:
        return None
    with progress.task("Finding the source's arrays"):
        try:
            analysis = Analysis(code, recorded, target)
        except (ToolFailed, *UNREADABLE):
            return [], dict.fromkeys(each.address for each in code.functions)
        functions = {address: each and _packed(each) for address, each in analysis.functions()}
    return analysis.variables.all, functions


def _packed(value: object) -> bytes:
    return bytes(msgpack.packb(value, unicode_errors="surrogateescape"))


def _unpacked(data: bytes) -> Any:
    return msgpack.unpackb(data, use_list=False, strict_map_key=False, unicode_errors="surrogateescape")


def _function(accesses: Any, calls: Any, steps: Any, lookups: Any, unset: Any, *rest: Any) -> Function:
    return Function(
        {address: Access(*each) for address, each in accesses.items()},
        {address: Call(*each) for address, each in calls.items()},
        {address: IndexStep(*each) for address, each in steps.items()},
        {address: Lookup(*each) for address, each in lookups.items()},
        tuple(Unset(*each) for each in unset),
        *rest,
    )
