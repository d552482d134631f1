"""Where the lanes of one memory instruction go. Making a place records it in the wave's `Access`."""

from typing import Any, NamedTuple

from wavetank.native import flow, ops
from wavetank.native.types import Type, boolean, i32, i64, u32
from wavetank.native.values import Value, constant, select, vector
from wavetank.semantics.context import Context, join
from wavetank.semantics.memory import lane_moves
from wavetank.semantics.memory.regions import region_of
from wavetank.semantics.state import MAX_LANES

ROW = 16  # Lanes. Testing 32 at a time would miss the two rows of a 16x16 tile.


class Window(NamedTuple):
    """A stretch of host memory that the lanes probably lie in."""

    start: Value
    size: Value
    host: Value
    marks: Value | None = None
    is_volatile: bool = False  # The host may poll it or change it, so each access must happen, in order.


class Terms(NamedTuple):
    """Positions as the registers hold them. They are quicker to test, and accesses share the test."""

    low: Value
    high: Value | None
    shift: Value  # One number for all lanes.


def _rows_step_by(values: Value, step: int) -> Value:
    lanes = values.type.lanes
    firsts = values.shuffle([lane - lane % ROW for lane in range(lanes)])
    expected = firsts + vector(values.type, [lane % ROW * step for lane in range(lanes)])
    return (values != expected).reshape(Type("u", lanes)) == 0


class Place:
    linear: Value  # Whether each lane's bytes are in one piece, all of which counts.
    in_scratch: Value | None = None  # Whether they lie as in scratch instead; None if they never do.
    terms: Terms | None = None

    def __init__(self, c: Context, positions: Value, lanes: Value, size: Value | int) -> None:
        self.c, self.positions, self.lanes = c, positions, lanes
        self.linear = constant(boolean, 1)
        self.access = c.wave.access
        c.record(size=size)

    def position(self, lane: int) -> Value:
        if self.terms is None:
            return self.positions[lane].to(i64)
        low, high, shift = self.terms
        start = low[lane] if high is None else join(low[lane], high[lane])
        return (start.to(self.positions.type.of(0)) + shift).to(i64)

    def steps_by(self, step: int) -> Value:
        """Whether lanes are `step` apart in each row."""
        if self.terms is None:
            return _rows_step_by(self.positions, step)
        low, high, _ = self.terms
        found = _rows_step_by(low, step)
        if step and self.positions.type.bits == 64:
            for lane in range(0, self.c.lanes, ROW):
                found &= low[lane] <= 2**32 - ROW * step  # Or the low dword wraps within the row.
        return found if high is None else found & _rows_step_by(high, 0)

    def window(self, store: bool) -> Window:
        raise NotImplementedError

    def move(self, store: bool) -> None:
        """Go through memory a lane at a time."""
        raise NotImplementedError

    def locate(self, reach: Any = 0) -> None:
        self.c.require(lane_moves.locate(self.c.wave, self.c.op, reach))

    def in_lds(self, lane: Value) -> Value:
        """Known once the place has been located."""
        return constant(boolean, isinstance(self, Lds))

    def is_shared(self) -> Value | None:
        """Once located: whether a host program may be using a lane's memory. None if it never can."""
        return None


class Lds(Place):
    def __init__(
        self, c: Context, offsets: Value, size: int, part: int = 0, lanes: Value | None = None
    ) -> None:
        active = c.exec if lanes is None else lanes
        super().__init__(c, offsets.unsigned, active, size)
        self.part = part
        c.record(lanes=0, lds_lanes=active, lds_parts=part + 1, swizzled=0)
        if not c.is_inline:
            ops.store(offsets, self.access.offsets.address, 4 * MAX_LANES * part, "array")

    def window(self, store: bool) -> Window:
        return Window(constant(i64, 0), self.c.wave.lds_size, self.c.wave.lds)

    def move(self, store: bool) -> None:
        self.c.require(lane_moves.move_lds(self.c.wave, self.part, store))


class Device(Place):
    def __init__(self, c: Context, addresses: Value, size: Value | int, lanes: Value | None = None) -> None:
        super().__init__(c, addresses.signed, c.exec if lanes is None else lanes, size)
        c.record(lanes=self.lanes, lds_lanes=0, swizzled=0, clipped=0, addresses=addresses)

    def swizzle(self, enabled: Value, element: Value | int, stride: Value | int) -> None:
        self.c.record(swizzled=select(enabled, self.lanes, 0), element=element, stride=stride)
        as_scratch = (ops.word(element) == 4) & (ops.word(stride) == 4 * self.c.lanes)
        self.linear, self.in_scratch = self.linear & ~enabled, self.linear & enabled & as_scratch

    def clip(self, lanes: Value, room: Value) -> None:
        """These lanes have only `room` bytes in range. It must come before `swizzle`."""
        self.c.record(clipped=lanes, room=room.to(u32))
        self.linear &= lanes == 0

    def window(self, store: bool) -> Window:
        region = self.c.wave.memory.regions[self.c.op.hint]
        marks = region.write_marks if store else region.read_marks
        return window_of(region, store)._replace(marks=marks, is_volatile=True)

    def is_shared(self) -> Value:
        """Nearly always, all lanes lie in the region that locating them has left as the hint."""
        wave, op, lanes = self.c.wave, self.c.op, self.access.lanes
        region = wave.memory.regions[op.hint]
        outside = self.c.ballot((self.positions - region.start).unsigned >= region.size).to(i64) & lanes
        found = flow.Variable(boolean, region.is_shared & (outside != lanes))
        with flow.set_bits(outside) as lane:
            address: Any = self.access.addresses[lane]
            found.set(found.get() | region_of(wave, op, address).is_shared)
        return found.get()

    def move(self, store: bool) -> None:
        self.c.require(lane_moves.move(self.c.wave, self.c.op, store, 0))


class Flat(Device):
    """Addresses that may also lie in the LDS or the scratch aperture."""

    def move(self, store: bool) -> None:
        self._split()
        super().move(store)
        self.c.require(lane_moves.move_lds(self.c.wave, 0, store))

    def locate(self, reach: Any = 0) -> None:
        self._split()
        super().locate(reach)

    def in_lds(self, lane: Value) -> Value:
        found: Value = self.access.lds_lanes >> lane & 1 != 0
        return found

    def _split(self) -> None:
        self.access.lds_parts = 1
        offset: Any = self.c.immediate("offset").to(i32)
        lane_moves.split_flat(self.c.wave, offset)


def window_of(region: Any, store: bool) -> Window:
    return Window(region.start, region.writable_size if store else region.size, region.host)
