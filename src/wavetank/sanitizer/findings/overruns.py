"""The findings that rest on a launch's `Intent`, and the names of its tensors in all the others."""

import re
from collections.abc import Iterable
from dataclasses import replace

from wavetank.code.listing import Action, Listing
from wavetank.engine.dispatch.request import Request
from wavetank.sanitizer.findings import collisions, elements, terms
from wavetank.sanitizer.findings.finding import Finding, Site
from wavetank.sanitizer.findings.places import Names
from wavetank.sanitizer.findings.terms import Case
from wavetank.sanitizer.shadow import undefined
from wavetank.sanitizer.shadow.intents import IntentAllocation, Placed
from wavetank.sanitizer.shadow.log import Entry, Problem

_VERBS = {Action.LOAD: "read", Action.STORE: "write", Action.ATOMIC: "atomic"}
_ARMS = {Problem.CLAMPED_IF_CLEAR: 0, Problem.CLAMPED_IF_SET: 1}
_USES = {
    Problem.UNDEFINED_OUTPUT: "an output",
    Problem.UNDEFINED_ADDRESS: "an address",
    Problem.UNDEFINED_BRANCH: "a branch",
}
_DETAILS = r"( \(element [^)]*\))?(, which has \d+ bytes)?"  # What may follow a place in a message.
_FAR = 1 << 30  # An offset has 32 bits. One that ends further than this from 0 may have had either sign.
_FIXES = {
    Case.CLAMPED: "Guard the access with a test of its index, which must not be negative either.",
    Case.BELOW_BASE: "Keep each offset from the descriptor's base positive, or use a global access.",
    Case.PAST_VIEW: "Guard the access with a test of its index, or pass all of the array that it may reach.",
    Case.IN_GAP: "Compute the address from the view's strides and guard it, or pass a contiguous copy.",
}


class Overruns:
    def __init__(self, request: Request, intents: IntentAllocation, names: Names, listing: Listing) -> None:
        self._request, self._intents, self._names, self._listing = request, intents, names, listing
        self._found: list[Finding] = []

    def take(self, entry: Entry) -> bool:
        """Whether the entry is one of those that `with_own` reports, if they are findings at all."""
        if entry.problem is Problem.OUTSIDE_TENSOR:
            return self._take_stray(entry, entry.index, entry.where)
        if entry.problem in _USES:
            space, position = undefined.space_and_offset(entry.where)
            return space == undefined.IN_DEVICE and self._take_stray(entry, entry.other_index, position)
        if entry.problem is not Problem.CLAMPED and entry.problem not in _ARMS:
            return False
        arm = _ARMS.get(entry.problem)
        if arm is None or collisions.is_overrun(self._listing, entry.index, entry.other_index, arm):
            self._found.append(self._clamped(entry))
        return True

    def with_own(self, others: Iterable[Finding]) -> list[Finding]:
        """One missing guard can take a line's lanes out of a view, its allocation and its descriptor."""
        folded: dict[object, Finding] = {}
        for number, each in enumerate([*self._found, *others]):
            site, is_overrun = each.sites[0], each.kind == "out-of-bounds" and each.buffer
            key = (site.file, site.line or site.pc, site.role, each.buffer) if is_overrun else number
            earlier = folded.get(key)
            folded[key] = replace(earlier, count=earlier.count + each.count) if earlier else each
        return list(folded.values())

    def renamed(self, finding: Finding, entry: Entry) -> Finding:
        """With its place counted from the tensor that the instruction went through."""
        parts = (
            part
            for each in self._intents.placed.values()
            for part in each.allocation.views or [each.allocation]
        )
        whole = next((part for part in parts if part.name == finding.buffer), None)
        if whole is None or finding.offset is None:
            return finding
        address = whole.address + finding.offset
        placed = self._through(entry.other_index if entry.problem in _USES else entry.index, address)
        if placed is None:
            return finding
        words = elements.place(placed, address)
        other = self._through(entry.other_index, address) if entry.other_index >= 0 else None
        if other and other.tensor.name != placed.tensor.name and elements.holds(other, address):
            words += f", which overlaps {elements.place(other, address)}"
        old = re.escape(f"offset {finding.offset} of {whole.name}") + _DETAILS
        message = re.sub(old, lambda _: words, finding.message, count=1)
        return replace(finding, message=message, buffer=placed.tensor.name, offset=address - placed.address)

    def _through(self, index: int, address: int) -> Placed | None:
        allocation = self._request.memory.nearest(address)
        passed = self._intents.passed_at(index)
        return elements.nearest((each for each in passed if each.allocation is allocation), address)

    def _verb(self, index: int) -> str:
        return _VERBS[self._listing.lines[index].action]

    def _make(
        self,
        entry: Entry,
        message: str,
        case: Case,
        sites: list[Site],
        buffer: str | None,
        offset: int | None,
    ) -> Finding:
        program = self._request.program
        fix = terms.of(program, self._intents.intent.language).fixes.get(case, _FIXES[case])
        kernel = program.kernel.source_name
        return Finding("out-of-bounds", message, fix, kernel, tuple(sites), buffer, offset, entry.count)

    def _take_stray(self, entry: Entry, index: int, position: int) -> bool:
        """`index` is the instruction that may have left its tensor, and `position` is where it went."""
        near = [
            (placed, extent, extent.storage + position - extent.position)
            for placed, extent in self._intents.extents_at(index)
            if 0 <= position - extent.position < extent.storage_size
        ]
        if not near or any(elements.holds(placed, address) for placed, _, address in near):
            return False
        _, extent, address = near[0]  # Native code counts all that lies around them against the first.
        statement, intent = self._intents.statement_at(index), self._intents.intent
        placed = elements.nearest((each for each, _, _ in near), address) or near[0][0]
        if not elements.is_left_on_purpose(near[0][0], extent, statement, intent):
            self._found.append(self._stray(entry, index, placed, address))
        return True

    def _stray(self, entry: Entry, index: int, placed: Placed, address: int) -> Finding:
        offset = address - placed.address
        is_gap = 0 <= offset < placed.span
        where = "between the view's elements" if is_gap else "outside the view, in memory that was not passed"
        message = f"{self._verb(index)} at {elements.place(placed, address)}; that is {where}"
        if entry.problem in _USES:
            message += f", and the value reaches {_USES[entry.problem]}"
            sites = [self._names.site("read", index), self._names.site("use", entry.index, entry.who)]
        else:
            message = f"{entry.detail}-byte {message}"
            sites = [self._names.site(self._verb(index), index, entry.who)]
        return self._make(
            entry, message, Case.IN_GAP if is_gap else Case.PAST_VIEW, sites, placed.tensor.name, offset
        )

    def _clamped(self, entry: Entry) -> Finding:
        base, distance, verb = entry.where, entry.detail >> 8, self._verb(entry.index)
        distance -= 1 << 32 if distance >= (1 << 32) - _FAR else 0
        address, case = base + distance, Case.CLAMPED
        words, buffer, offset = f"offset {distance} of a buffer at {base:#x}", None, None
        if placed := self._through(entry.index, base):
            words, buffer, offset = (
                elements.place(placed, address),
                placed.tensor.name,
                address - placed.address,
            )
            case = Case.BELOW_BASE if elements.holds(placed, address) else case
        elif allocation := self._request.memory.nearest(base):
            view = allocation.view_near(base)
            buffer, offset = view.name, address - view.address
            words = f"offset {offset} of {buffer}, which has {view.size} bytes"
        cause = (
            "lies below its buffer descriptor's base"
            if distance < 0
            else "is past its buffer descriptor's range"
        )
        message = f"{entry.detail & 0xFF}-byte {verb} at {words}; it {cause}, so it "
        message += "gives 0" if verb == "read" else "is dropped"
        message += " (the offset has 32 bits, and may have wrapped)" if distance >= _FAR else ""
        return self._make(
            entry, message, case, [self._names.site(verb, entry.index, entry.who)], buffer, offset
        )
