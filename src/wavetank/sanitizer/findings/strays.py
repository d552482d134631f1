"""The words for an index that leaves its array, or that wraps."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from wavetank.code import arrays
from wavetank.code.listing import Action, Listing
from wavetank.sanitizer.findings.finding import Finding, Site
from wavetank.sanitizer.findings.places import Names, Place
from wavetank.sanitizer.shadow import bounds, undefined
from wavetank.sanitizer.shadow.bounds_state import Role
from wavetank.sanitizer.shadow.bounds_table import LaunchBounds
from wavetank.sanitizer.shadow.log import Entry, Problem
from wavetank.toolchain.provenance.facts import Formula, Home, Lookup, Variable

_USES = {
    Problem.UNDEFINED_OUTPUT: "an output",
    Problem.UNDEFINED_ADDRESS: "an address",
    Problem.UNDEFINED_BRANCH: "a branch",
}
_GUARD = "Guard the access with a test of its index, or make {name} larger."
_HOMES = {"LDS": Home.LDS, "scratch": Home.SCRATCH}
_WIDEN = "Compute the index in 64 bits: cast one operand to size_t or long before the arithmetic."
_SUBSCRIPTED = re.compile(r"(\w+)\s*\[")


class Strays:
    def __init__(self, names: Names, listing: Listing, launch: LaunchBounds) -> None:
        self._names, self._listing, self._launch = names, listing, launch
        self._arrays = launch.arrays

    @staticmethod
    def _claims(entry: Entry) -> bool:
        is_stray = (
            entry.problem in _USES and undefined.space_and_offset(entry.where)[0] == undefined.IN_NO_ARRAY
        )
        return is_stray or entry.problem is Problem.OVERRUN

    def others(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those that it does not claim, less an overrun's races with the array that it lands in."""
        meant: dict[int, Variable] = {}
        for entry in filter(self._claims, entries):
            if entry.problem is Problem.OVERRUN:
                meant[entry.index] = self._stray(entry.where)[1]
            elif self._launch.native.rules[entry.other_index].role == Role.ACCESS:
                meant[entry.other_index] = self._stray(undefined.space_and_offset(entry.where)[1])[1]

        def is_echo(entry: Entry) -> bool:
            strays = [meant[index] for index in (entry.index, entry.other_index) if index in meant]
            is_placed = bool(strays) and entry.problem >= Problem.EARLY_LDS
            return is_placed and not set(strays) <= set(self._names.place(entry.where).variables)

        return [entry for entry in entries if not self._claims(entry) and not is_echo(entry)]

    def findings(self, entries: Iterable[Entry]) -> list[Finding]:
        """One for each line and array, however many places the value reaches."""
        folded: dict[object, Finding] = {}
        for entry in filter(self._claims, entries):
            if found := self._described(entry):
                subject, finding = found
                earlier = folded.get(key := (subject, finding.sites[0].key))
                folded[key] = replace(earlier, count=earlier.count + entry.count) if earlier else finding
        return list(folded.values())

    def named(self, finding: Finding | None, entry: Entry) -> Finding | None:
        """The finding of an access that has left all of LDS or scratch, with the array that it means."""
        known = self._arrays.provenance
        if not finding or finding.offset is None or entry.problem is not Problem.BAD_ACCESS or not known:
            return finding
        access, home = known.access(finding.pc), _HOMES.get(finding.buffer or "")
        meant = [
            (finding.offset - self._arrays.starts(number)[0], self._arrays.variables[number])
            for pointer in (access.pointers if access else ())
            for number in (pointer if isinstance(pointer, tuple) else ())
            if self._arrays.variables[number].home == home and self._arrays.is_placed(number)
        ]
        offset, variable = min(meant, key=lambda each: abs(each[0]), default=(0, None))
        if variable is None or not variable.size or 0 <= offset < variable.size:
            return finding
        return replace(finding, message=f"{finding.message}; that is {_beyond(variable, offset)}")

    def _described(self, entry: Entry) -> tuple[object, Finding] | None:
        if entry.problem is Problem.OVERRUN:
            return self._write(entry)
        stray, rule = undefined.space_and_offset(entry.where)[1], self._launch.native.rules[entry.other_index]
        if rule.role == Role.ACCESS:
            return self._read(entry, stray)
        return (
            self._wrap(entry) if rule.role == Role.STEP else self._lookup(entry, stray - (stray >> 31 << 32))
        )

    def _write(self, entry: Entry) -> tuple[object, Finding]:
        number, variable, offset = self._stray(entry.where)
        verb = "atomic" if self._listing.lines[entry.index].action is Action.ATOMIC else "write"
        place = self._names.in_home(Home(variable.home), entry.detail)
        message = (
            f"{entry.other_who}-byte {verb} at {_beyond(variable, offset)}{self._landing(variable, place)}"
        )
        sites = [self._access(verb, entry.index, entry.who, number)]
        return number, self._finding(entry, message, variable, sites, self._reported(variable, offset, place))

    def _read(self, entry: Entry, stray: int) -> tuple[object, Finding]:
        number, variable, offset = self._stray(stray)
        message = f"read at {_beyond(variable, offset)}; the value reaches {_USES[entry.problem]}"
        sites = [self._access("read", entry.other_index, -1, number), self._use(entry)]
        place = self._names.in_home(Home(variable.home), self._arrays.starts(number)[0] + offset)
        return number, self._finding(entry, message, variable, sites, self._reported(variable, offset, place))

    def _stray(self, stray: int) -> tuple[int, Variable, int]:
        number, distance = bounds.variable_and_distance(stray)
        variable = self._arrays.variables[number]
        return number, variable, distance if distance < 0 else variable.size + distance

    @staticmethod
    def _landing(variable: Variable, place: Place) -> str:
        if variable.copies > 1:
            return "; it lands in another work-item's private memory"
        return f"; it lands in {place.element}" if place.variables else ""

    @staticmethod
    def _reported(variable: Variable, offset: int, place: Place) -> tuple[str, int]:
        """A variable of the module is a buffer of its own."""
        if variable.home == Home.IMAGE:
            return f"the variable {variable.name}", offset
        return place.buffer, place.offset

    def _access(self, role: str, index: int, who: int, number: int) -> Site:
        """Of an instruction that makes two accesses, the one to this variable."""
        address = self._listing.addresses[index]
        access = self._arrays.provenance.access(address) if self._arrays.provenance else None
        pointers = access.pointers if access else ()
        parts = (part for part, each in enumerate(pointers) if isinstance(each, tuple) and number in each)
        return self._names.site_at(role, address, who, part=next(parts, 0))

    def _use(self, entry: Entry) -> Site:
        return self._names.site("use", entry.index, entry.who)

    def _finding(
        self, entry: Entry, message: str, variable: Variable, sites: list[Site], place: tuple[str, int]
    ) -> Finding:
        kernel, fix = self._listing.kernel.source_name, _GUARD.format(name=variable.name)
        return Finding("out-of-bounds", message, fix, kernel, tuple(sites), *place, entry.count)

    def _lookup(self, entry: Entry, index: int) -> tuple[object, Finding]:
        address = self._listing.addresses[entry.other_index]
        function = self._arrays.provenance and self._arrays.provenance.function(address)
        assert function
        lookup = function.lookups[address]
        verb, name = "write" if lookup.is_write else "read", self._name(lookup, address)
        what = f"{name}[{index}], which has" if name else f"element {index} of an array of"
        use = _USES[entry.problem]
        held = "that array" if lookup.is_write else "the value"
        message = f"{verb} at {what} {lookup.length} elements in registers; {held} reaches {use}"
        sites = (self._names.site(verb, entry.other_index), self._use(entry))
        kernel, fix = self._listing.kernel.source_name, _GUARD.format(name=name or "the array")
        return (name, verb), Finding("out-of-bounds", message, fix, kernel, sites, count=entry.count)

    def _name(self, lookup: Lookup, address: int) -> str:
        """The compiler has forgotten it. A read's column is that of the name, and a write's that of `=`."""
        file, line, column = lookup.place
        text = self._listing.code.quote(address, file, line).text or ""
        found = _SUBSCRIPTED.match(text, max(column - 1, 0))
        if not found and lookup.is_write:
            found = re.search(r"(\w+)\s*\[(?:[^][]|\[[^][]*\])*\]\s*$", text[: max(column - 1, 0)])
        is_flat = found and not re.match(r"\w+\s*\[[^][]*\]\s*[\[.]", text[found.start() :])
        return found[1] if found and is_flat else ""

    def _wrap(self, entry: Entry) -> tuple[object, Finding] | None:
        if entry.problem is not Problem.UNDEFINED_ADDRESS:
            return None
        rule, operands = self._launch.native.rules[entry.other_index], self._launch.native.operands
        a, b = operands[rule.slot], operands[rule.slot + 1]
        sign, exact = ("+", a + b) if rule.formula == Formula.SUM else ("*", a * b)
        wrapped = (exact + 2**31) % 2**32 - 2**31 if rule.is_signed else exact % 2**32
        kind = "a signed 32-bit index overflows" if rule.is_signed else "an unsigned 32-bit index wraps"
        message = f"{kind}: {a:,} {sign} {b:,} is {exact:,}, but gives {wrapped:,}, which reaches an address"
        sites = (self._names.site("index", entry.other_index), self._use(entry))
        return "index", Finding(
            "out-of-bounds", message, _WIDEN, self._listing.kernel.source_name, sites, count=entry.count
        )


def _beyond(variable: Variable, offset: int) -> str:
    words = arrays.element(variable, offset)
    return f"{words}, which has {arrays.extent(variable)}" if variable.size else f"{words}, before its start"
