"""A wave's fetch window: the few lines of code around its PC."""

from typing import Annotated

from wavetank.native import Array, Length, Struct, compiled
from wavetank.timing.memory import hierarchy
from wavetank.timing.memory.cache import SECTOR_SHIFT, Cache
from wavetank.timing.params import TimingParams

MAX_LINES = 8


class Window(Struct):
    """Each line has one place here, so fetching ahead pushes out the line furthest behind."""

    current: int  # The line that the last instruction ended in; -1 if there is none.
    ahead: int
    lines: Annotated[Array[int], Length(MAX_LINES)]
    ready: Annotated[Array[int], Length(MAX_LINES)]

    @compiled
    def flush(self) -> None:
        self.current = -1
        for place in range(MAX_LINES):
            self.lines[place] = -1

    @compiled
    def enter(self, params: TimingParams, icache: Cache, line: int, cycle: int, now: int) -> int:
        """Move to a line in `cycle`, and return when it is there."""
        refill = self.current < 0 and not params.fetch_survives_branch
        self.current = line
        for wanted in range(line, line + self.ahead + 1):
            place = wanted & params.fetch_lines - 1
            if self.lines[place] != wanted:
                self.lines[place] = wanted
                self.ready[place] = fetch_line(icache, wanted << icache.line_shift, cycle, now)
                if refill:
                    # A wave fetches a sector at a time, and one with nothing to run goes first. So a
                    # tight loop pays for neither whole lines nor those ahead.
                    unused = (1 << icache.line_shift - SECTOR_SHIFT) - int(wanted == line)
                    icache.ports[0].free -= unused * icache.read_cycles
                    icache.ports[0].busy -= unused * icache.read_cycles
        return self.ready[line & params.fetch_lines - 1]


@compiled
def preload(caches: Array[Cache], count: int, start: int, end: int) -> None:
    """Read a stretch of code through each of these caches."""
    for index in range(count):
        shift = caches[index].line_shift
        for line in range(start >> shift, (end - 1 >> shift) + 1):
            fetch_line(caches[index], line << shift, 0, 0)


@compiled
def fetch_line(icache: Cache, address: int, cycle: int, now: int) -> int:
    return hierarchy.read(icache, address & -hierarchy.BLOCK, icache.sectors_of(address), cycle, now, 0)
