"""The lines of source through which an instruction was reached, and which of them is the user's."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import replace

from wavetank.binary.lines import SYSTEM_FILE
from wavetank.code import image_addresses
from wavetank.code.listing import Listing
from wavetank.engine.program import Program
from wavetank.sanitizer.findings.finding import Site
from wavetank.toolchain import provenance
from wavetank.toolchain.provenance.facts import Stack

# Projects keep copies of libraries in their own trees.
_LIBRARY_FOLDER = re.compile(
    r"(^|/)(rocprim|hipcub|cub|(roc)?thrust|rocwmma|(roc|hip)rand|ck|ck_tile|cutlass|cute"
    r"|third[_-]?party|3rdparty|external|vendor|_deps|(site|dist)-packages)/"
)
_DEEPEST = 16  # Real calls that are followed.


class Stacks:
    """`has_run` tells whether the launch has executed the instruction with an index."""

    def __init__(self, program: Program, has_run: Callable[[int], bool]) -> None:
        self._program, self._code, self._has_run = program, program.code, has_run
        self._inlined: dict[tuple[int, int], Stack] = {}
        self._listing: Listing | None = None
        self._calls: dict[int, int] = {}

    def located(self, site: Site, part: int = 0) -> Site:
        stack = self._stack(site.pc, part)
        own = _users_depth(stack)
        if own is None:
            return self.listed(site)
        lines = tuple(self._code.quote(site.pc, *place) for place in stack)
        user = lines[own]
        return replace(
            site, file=user.file, line=user.line, text=user.text, inside=lines[:own], callers=lines[own + 1 :]
        )

    def listed(self, site: Site) -> Site:
        """With the line that listings, profiles and breakpoints give it."""
        line = self._code.line(site.pc)
        return replace(site, file=line.file, line=line.line, text=line.text) if line else site

    def _stack(self, pc: int, part: int) -> Stack:
        stack = self._own_stack(pc, part)
        for _ in range(_DEEPEST):
            if (call := self._only_call(pc)) is None:
                break
            pc, stack = call, stack + self._own_stack(call, 0)
        return stack

    def _own_stack(self, pc: int, part: int) -> Stack:
        """The line table has no line for accesses that were merged, and one for a whole clause."""
        if (pc, part) not in self._inlined:
            known = provenance.of(self._code, self._program.target)
            access = known.access(pc) if known else None
            exact = access.stacks[min(part, len(access.stacks) - 1)] if access else ()
            self._inlined[pc, part] = exact or tuple(self._code.stack(pc))
        return self._inlined[pc, part]

    def _only_call(self, pc: int) -> int | None:
        """No wave's own calls are recorded. But if just one that ran can lead to a function, it was that."""
        starts = [each.address for each in self._code.functions if 0 <= pc - each.address < each.size]
        if not starts or starts[0] == self._program.kernel.entry:
            return None
        if self._listing is None or len(self._listing) < len(self._program.instructions):
            self._listing = Listing(self._program, self._listing)
            self._calls = image_addresses.call_targets(self._listing)
        calls = [
            index
            for index, line in enumerate(self._listing.lines)
            if self._calls.get(index, starts[0] if line.effects.is_call else None) == starts[0]
            and self._has_run(index)
        ]
        return self._listing.addresses[calls[0]] if len(calls) == 1 else None


def _users_depth(stack: Stack) -> int | None:
    """The user's files are the outermost that is no library's, and those in and below its folder."""
    files = [file for file, _ in stack]
    outer = [file for file in files if not SYSTEM_FILE.search(file)]
    if not outer:
        return None
    home = posixpath.dirname(outer[-1])

    def is_own(file: str) -> bool:
        if SYSTEM_FILE.search(file) or posixpath.isabs(file) != posixpath.isabs(home):
            return False
        inside = posixpath.relpath(file, home or posixpath.curdir)
        return not inside.startswith("../") and not _LIBRARY_FOLDER.search(inside)

    return next(depth for depth, file in enumerate(files) if is_own(file))
