"""Which instructions used the results of which, along the path that a surveyed wave took."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from wavetank.advice.sites import Site
from wavetank.isa.instruction import Kind, Operand, Pipe, Scalar

_ADDRESS_ROLES = ("addr", "base", "soffset")
Register = tuple[Kind, int]


class Dataflow:
    def __init__(self, path: Iterable[Site]) -> None:
        self.sources: defaultdict[Site, set[tuple[Site, str]]] = defaultdict(set)  # With the operand's role.
        self.users: defaultdict[Site, set[tuple[Site, str]]] = defaultdict(set)
        # The longest chain of vector loads, each needing the last one's result, that ends in each.
        self.chained_loads: defaultdict[Site, int] = defaultdict(int)
        writers: dict[Register, tuple[Site, int]] = {}
        operands: dict[Site, tuple[list[tuple[Register, str]], list[Register]]] = {}
        for site in path:
            if site not in operands:
                operands[site] = _reads(site), _writes(site)
            (reads, writes), chain = operands[site], 0
            for register, role in reads:
                if register in writers:
                    writer, length = writers[register]
                    self.sources[site].add((writer, role))
                    self.users[writer].add((site, role))
                    chain = max(chain, length)
            if site.is_load and site.pipe is Pipe.VMEM:
                chain += 1
                self.chained_loads[site] = max(self.chained_loads[site], chain)
            writers.update(dict.fromkeys(writes, (site, chain)))

    def is_loaded(self, site: Site, role: str) -> bool:
        """Whether an operand is computed from what vector memory or LDS held."""
        pending, seen = [source for source, own in self.sources[site] if own == role], set()
        while pending:
            if (source := pending.pop()).pipe in (Pipe.VMEM, Pipe.LDS):
                return True
            if source not in seen:
                seen.add(source)
                pending += [each for each, _ in self.sources[source]]
        return False

    def addressing(self, accesses: Iterable[Site]) -> set[Site]:
        """The arithmetic that serves only to make the addresses of these instructions."""
        accesses = set(accesses)
        pending = [
            source for site in accesses for source, role in self.sources[site] if role in _ADDRESS_ROLES
        ]
        found: set[Site] = set()
        while pending:
            if (site := pending.pop()).is_alu and site not in found:
                found.add(site)
                pending += [source for source, _ in self.sources[site]]

        def serves_others(site: Site) -> bool:
            return any(
                user not in found and not (user in accesses and role in _ADDRESS_ROLES)
                for user, role in self.users[site]
            )

        pending = list(found)
        while pending:
            if (site := pending.pop()) in found and serves_others(site):
                found.remove(site)
                pending += [source for source, _ in self.sources[site]]
        return found


def _registers(operand: Operand) -> Iterator[Register]:
    if operand.kind in (Kind.VGPR, Kind.AGPR, Kind.SGPR) and operand[1:3] != (Kind.SGPR, Scalar.NULL):
        yield from ((operand.kind, operand.number + index) for index in range(operand.dwords))


def _reads(site: Site) -> list[tuple[Register, str]]:
    named = [(register, each.role) for each in site.instruction.reads for register in _registers(each)]
    implicit = site.instruction.implicit_reads
    return named + [((Kind.SGPR, int(each)), "implicit") for each in implicit if each != Scalar.EXEC]


def _writes(site: Site) -> list[Register]:
    named = [register for each in site.instruction.writes for register in _registers(each)]
    return named + [(Kind.SGPR, int(each)) for each in site.instruction.implicit_writes]
