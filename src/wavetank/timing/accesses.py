"""Takes what a memory instruction touched to the pipeline that serves it, and notes when it will end."""

from typing import Annotated

from wavetank.native import U32, Array, Length, Struct, compiled
from wavetank.native.primitives import lowest_bit
from wavetank.semantics.memory.images.state import TAPS, recall, texture_of
from wavetank.semantics.state import Access
from wavetank.timing import hierarchy, relief, texture
from wavetank.timing.cache import Cache
from wavetank.timing.conflicts import HALF, HALF_MASK, LANES, Banks
from wavetank.timing.costs import Cost, Issue, Stale, Transfer
from wavetank.timing.figures import Figures
from wavetank.timing.hierarchy import BLOCK
from wavetank.timing.lds import Lds
from wavetank.timing.parts import Counter, Resident
from wavetank.timing.reasons import Reason
from wavetank.timing.relief import Relief
from wavetank.timing.vector import Coalescer, VectorPipe, address_cycles

SCRATCH_BASE = 1 << 43  # Where the caches see it. No other address has this bit.


class Extent(Struct):
    """An allocation, and what must be added to its addresses to give those that the caches see."""

    start: int
    end: int
    shift: int


class Router(Struct):
    figures: Figures
    banks: Banks
    lines: Coalescer
    extents: Array[Extent]  # By address.
    extent_count: int
    addresses: Annotated[Array[int], Length(LANES)]
    low_halves: Annotated[Array[U32], Length(LANES)]

    @compiled
    def extent_of(self, address: int) -> Extent:
        low, high = 0, self.extent_count - 1
        while low < high:
            middle = low + high + 1 >> 1
            if self.extents[middle].start <= address:
                low = middle
            else:
                high = middle - 1
        return self.extents[low]

    @compiled
    def _translate(self, access: Access, offset: int) -> None:
        lanes = access.lanes
        extent = self.extent_of(access.addresses[lowest_bit(lanes)])
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            address = access.addresses[lane]
            if not extent.start <= address < extent.end:
                extent = self.extent_of(address)
            self.addresses[lane] = self.low_halves[lane] = address + offset + extent.shift

    @compiled
    def scalar(self, resident: Resident, cost: Cost, now: int) -> None:
        simd, access, cycle = resident.simd, resident.wave.access, resident.cycle
        cache, lines = simd.scalar_cache, self.lines
        done = cycle + cache.latency
        if cost.transfer != Transfer.NONE and access.lanes:
            self._translate(access, 0)
            lines.count = 0
            lines.gather(self.addresses, 1, access.size, 1 << cache.line_shift)
            for index in range(lines.count):
                done = max(done, self._scalar_line(cache, simd.vector.l2, cost, index, cycle, now))
            cycles = access.size / self.figures.scalar_bytes_per_cycle
            start = simd.scalar_return.book(now, cycles)
            done = max(done, start + cache.latency + max(int(cycles) - self.figures.issue_cycles, 0))
        resident.counters[Counter.LGKM].add(cycle, done, Reason.SMEM_WAIT, False)

    @compiled
    def _scalar_line(self, cache: Cache, l2: Cache, cost: Cost, index: int, cycle: int, now: int) -> int:
        request = self.lines.requests[index]
        block = request.line & -BLOCK
        if cost.transfer == Transfer.LOAD:
            return hierarchy.read(cache, block, cache.sectors_of(request.line), cycle, now, cost.hints)
        if cost.transfer == Transfer.STORE:
            return hierarchy.write(cache, block, request.sectors(), cycle, now, 0) + l2.latency
        return hierarchy.atomic(l2, block, request.sectors(), self.figures.l2_atomic_cycles, cycle, now)

    @compiled
    def lds(self, resident: Resident, cost: Cost, now: int) -> None:
        leaves = self._through_lds(resident, cost, cost.dwords)
        arbiter = resident.simd.arbiters[Issue.LDS]
        assert arbiter is not None
        arbiter.enqueue(now, leaves)
        done = self._lds_result(resident, leaves)
        resident.counters[Counter.LGKM].add(resident.cycle, done, Reason.LDS_WAIT, False)

    @compiled
    def _through_lds(self, resident: Resident, cost: Cost, dwords: int) -> int:
        figures, simd, access = self.figures, resident.simd, resident.wave.access
        lanes, cycles = resident.wave.lane_count, 0
        if cost.transfer == Transfer.NONE:
            cycles = lanes // figures.lds_banks
        else:
            active, conflicts = access.lds_lanes, simd.lds.conflict_cycles
            if figures.rdna and (active >> HALF == 0 or active & HALF_MASK == 0):
                lanes = HALF
            for part in range(max(access.lds_parts, 1)):
                offsets: Array[U32] = Array.at(U32, access.offsets.address + 4 * LANES * part)
                cycles += self._lds_part(simd.lds, cost, offsets, active, access.size)
            if cost.relief & Relief.NO_CONFLICTS:
                cycles -= simd.lds.conflict_cycles - conflicts
                simd.lds.conflict_cycles = conflicts
        sends = cost.transfer != Transfer.LOAD
        return simd.lds.serve(figures, simd.pair, resident.cycle, max(cycles, 1), lanes * dwords, sends)

    @compiled
    def _lds_part(self, lds: Lds, cost: Cost, offsets: Array[U32], lanes: int, size: int) -> int:
        lds.count_bytes(lanes.bit_count() * size, cost.transfer)
        slow = 0 if cost.relief & Relief.ALIGNED else lds.lane_by_lane(self.figures, offsets, lanes, size)
        if slow:
            return slow
        return lds.bank_cycles(self.figures, self.banks, offsets, lanes, size, cost.transfer)

    @compiled
    def _lds_result(self, resident: Resident, leaves: int) -> int:
        """The latency includes the time that the simplest read spends on the bus."""
        least = self.figures.default_wave // self.figures.lds_pair_dwords
        return max(leaves - least, resident.cycle) + self.figures.lds_latency

    @compiled
    def vector(self, resident: Resident, cost: Cost, now: int) -> None:
        pipe, access, cycle = resident.simd.vector, resident.wave.access, resident.cycle
        if cost.relief & Relief.STAGED and not relief.pays(resident, cost):
            self._staged(resident, now)
            return
        touches = cost.transfer != Transfer.NONE
        self.lines.count = 0
        if cost.texture >= texture.Path.IMAGE:
            done = self._image(pipe, access, cost, cycle)
        else:
            cycles = self._coalesce(access, cost, pipe.cache.line_shift) if touches and access.lanes else 1
            done = pipe.serve(self.figures, self.lines, cost.transfer, cost.hints, cycles, cycle)
        if self.lines.count and self.lines.requests[0].line & SCRATCH_BASE:
            pipe.scratch_requests += self.lines.count
        if not touches:
            done = max(done, cycle + pipe.l2.latency)
        elif access.lds_lanes and cost.flat:
            shared = self._lds_result(resident, self._through_lds(resident, cost, access.size + 3 >> 2))
            done = max(done, shared) if access.lanes else shared
        arbiter = resident.simd.arbiters[Issue.VMEM]
        assert arbiter is not None
        arbiter.enqueue(now, pipe.free)
        returns = cost.transfer == Transfer.LOAD or cost.transfer == Transfer.RETURNING
        reason = Reason.LOAD_WAIT if returns else Reason.STORE_WAIT
        counter = Counter.VS if self.figures.rdna and not returns else Counter.VM
        resident.counters[counter].add(cycle, done, reason, True)
        if cost.flat:
            # A store leaves lgkmcnt once it is known not to be for LDS.
            known = done if returns else min(done, pipe.free + self.figures.lds_latency)
            resident.counters[Counter.LGKM].add(cycle, known, reason, False)

    @compiled
    def _staged(self, resident: Resident, now: int) -> None:
        """Time a load as a read of LDS without conflicts."""
        figures, simd, wave = self.figures, resident.simd, resident.wave
        dwords = wave.lane_count * (wave.access.size + 3 >> 2)
        cycles = max(dwords // figures.lds_banks, 1)
        leaves = simd.lds.serve(figures, simd.pair, resident.cycle, cycles, dwords, False)
        arbiter = simd.arbiters[Issue.VMEM]
        assert arbiter is not None
        arbiter.enqueue(now, leaves)
        done = self._lds_result(resident, leaves)
        resident.counters[Counter.VM].add(resident.cycle, done, Reason.LDS_WAIT, True)

    @compiled
    def _image(self, pipe: VectorPipe, access: Access, cost: Cost, cycle: int) -> int:
        figures, lines, state = self.figures, self.lines, texture_of(access)
        for tap in range(TAPS):
            if state.tap_reads[tap]:
                lanes = recall(access, tap)
                self._translate(access, 0)
                lines.gather(self.addresses, lanes, access.size, 1 << pipe.cache.line_shift)
        is_sample = cost.texture == texture.Path.SAMPLE
        is_point = is_sample and texture.is_point_sample(state)
        pipe.samples += is_sample
        pipe.point_samples += is_point
        if not is_sample or (is_point and cost.relief & Relief.AS_LOAD):
            cycles = texture.image_cycles(figures, state, cost.dwords, lines.count)
            return pipe.serve(figures, lines, cost.transfer, cost.hints, cycles, cycle)
        cycles, earlier = texture.sample_cycles(figures, state, lines.count), pipe.sampled
        done = pipe.serve(figures, lines, cost.transfer, cost.hints, cycles, cycle, figures.texture_latency)
        if cost.relief & Relief.PASSED:
            pipe.sampled = earlier
        return done - figures.texture_latency if cost.relief & Relief.OVERLAPPED else done

    @compiled
    def _coalesce(self, access: Access, cost: Cost, line_shift: int) -> int:
        """Gather the requests, and return the cycles that the addresses take."""
        size = max(min(access.element, access.size) if access.swizzled else access.size, 1)
        cycles = 0
        for piece in range((access.size + size - 1) // size):
            self._translate(access, piece * access.stride)
            if cost.relief & Relief.COALESCED and not access.swizzled:
                relief.pack(self.lines, self.addresses, self.low_halves, access.lanes, size, 1 << line_shift)
            elif cost.relief & Relief.ALIGNED:
                relief.align(self.addresses, self.low_halves, access.lanes, size, 1 << line_shift)
            cycles += address_cycles(
                self.figures, self.banks, self.low_halves, access.lanes, size, line_shift, cost.dwords
            )
            self.lines.gather(self.addresses, access.lanes, size, 1 << line_shift)
        if cost.relief & Relief.MERGED:
            for index in range(self.lines.count):
                self.lines.requests[index].lanes = 1
        return cycles


@compiled
def invalidate(resident: Resident, caches: int) -> None:
    first = resident.simd.vector.cache
    array = first.below
    if caches & Stale.FIRST:
        first.invalidate()
    if caches & Stale.ARRAY and array is not None and not array.writes_back:
        array.invalidate()
    if caches & Stale.SCALAR:
        resident.simd.scalar_cache.invalidate()
    if caches & Stale.CODE:
        resident.simd.icache.invalidate()
