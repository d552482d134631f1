"""The general way through memory, a lane at a time, between the wave's `Access` and host memory.

Every byte is checked here. A function that returns False has recorded a fault in the wave.
"""

from wavetank.isa.instruction import Scalar
from wavetank.native import U8, Array, compiled, ops, shared
from wavetank.native.primitives import below, lowest_bit
from wavetank.native.types import Type, u32, u64
from wavetank.semantics.memory import marks, tails
from wavetank.semantics.memory.regions import page_end, region_of
from wavetank.semantics.state import MAX_LANES, PRIVATE_BASE, SHARED_BASE, Fault, Op, Region, Wave

SIZES = (4, 8, 16, 2, 1, 12)  # Of a lane's access, the commonest first.
_ROW = 4 * MAX_LANES  # The bytes between a lane's dwords in `Access.data`.
_LDS_READ_SLACK = 15  # Compilers widen an aligned read to 16 bytes, which may pass the end of LDS.
# Out of range, LDS reads zeros and drops writes. That is nearly always a bug, but AMD's Tensile goes to this
# address on purpose, to clear registers and to switch lanes off.
_LDS_VOID, _LDS_VOID_BYTES = 0xF00000, 0x100000


def _copy(target: int, target_step: int, source: int, source_step: int, size: int) -> None:
    """Emit the copy of one lane's dwords. The size is a constant."""
    for dword in range(-(-size // 4)):
        piece = ops.load(Type("u", 8 * min(size, 4)), source, source_step * dword, "lane data")
        ops.store(piece, target, target_step * dword, "lane data")


def _load_whole(staged: int, host: int, size: int) -> None:
    """Emit a load of one lane's adjacent dwords, in pairs: the host may be writing a 64-bit number there."""
    for dword in range(0, size // 4, 2):
        piece = ops.load(u64 if size - 4 * dword >= 8 else u32, host, 4 * dword, "lane data", volatile=True)
        for half in range(piece.type.bits // 32):
            ops.store((piece >> 32 * half).to(u32), staged, _ROW * (dword + half), "lane data")


def _store_whole(staged: int, host: int, size: int) -> None:
    """Emit the opposite of `_load_whole`."""
    for dword in range(0, size // 4, 2):
        piece = ops.load(u32, staged, _ROW * dword, "lane data")
        if size - 4 * dword >= 8:
            piece = piece.to(u64) | ops.load(u32, staged, _ROW * (dword + 1), "lane data").to(u64) << 32
        ops.store(piece, host, 4 * dword, "lane data", volatile=True)


@compiled
def _move_whole(staged: int, host: int, size: int, store: bool) -> None:
    for known in (4, 8, 12, 16):
        if known == size:
            if store:
                _store_whole(staged, host, known)
            else:
                _load_whole(staged, host, known)


@compiled
def _fail(wave: Wave, fault: Fault, lane: int, address: int) -> bool:
    wave.fault, wave.fault_lane, wave.detail = fault, lane, address
    return False


@compiled
def _move_bytes(wave: Wave, op: Op, region: Region, lane: int, store: bool, slack: int) -> bool:
    """One lane that is unaligned in a swizzle, clipped, or at or past the end of its region."""
    access = wave.access
    address = access.addresses[lane]
    staged = Array.at(U8, access.data.address + 4 * lane)
    room = access.size_of(lane)
    moved = 0
    for byte in range(access.size):
        if byte < moved:
            continue
        position, slot = address + byte, byte // 4 * _ROW + byte % 4
        if access.swizzled >> lane & 1:
            position += (address % access.element + byte) // access.element * (access.stride - access.element)
        if byte and not store and position - region.start >= region.size:
            region = region_of(wave, op, position)  # Another view of the same array may lie there.
        offset, host = position - region.start, Array.at(U8, region.host)
        limit = region.writable_size if store else region.size
        width = min(room - byte, limit - offset, access.element if access.swizzled >> lane & 1 else 8)
        width = 8 if width >= 8 and position & 7 == 0 else 4 if width >= 4 and position & 3 == 0 else 0
        if width and offset >= 0 and byte & 3 == 0:  # Aligned numbers stay whole even here.
            marks.mark(region.write_marks if store else region.read_marks, offset, width)
            _move_whole(staged.address + slot, region.host + offset, width, store)
            moved = byte + width
        elif byte >= room:
            if not store:
                staged[slot] = 0
        elif below(offset, limit):
            marks.mark(region.write_marks if store else region.read_marks, offset, 1)
            if store:
                host[offset] = staged[slot]
            else:
                staged[slot] = host[offset]
        elif store or not _may_read_past(wave, region, address, position, slack):
            return _fail(wave, Fault.WRITE if store else Fault.READ, lane, position)
        else:
            staged[slot] = host[offset] if offset < region.size + region.backing else 0
    return True


@compiled
def _may_read_past(wave: Wave, region: Region, first: int, position: int, slack: int) -> bool:
    """Whether a read that starts at `first` may have a byte at `position`, which is outside the region."""
    end = region.start + region.size
    if position < end:
        return False
    if wave.dispatch.reads_whole_pages and region is not wave.scratch and position < page_end(region):
        return True
    # Compilers round a read up to a whole dword, so that much may lie past the end.
    return first < end and position < (end + 3 & ~3) + slack


@compiled
def _move_plain(wave: Wave, region: Region, lanes: int, step: int, store: bool) -> int:
    """Move lanes whose dwords are `step` apart until one is not inside the region. Returns those left."""
    access = wave.access
    addresses, staged, start, host = access.addresses, access.data.address, region.start, region.host
    limit = region.writable_size if store else region.size
    alignment = 0 if step == 4 else 3
    for size in SIZES:
        if size == access.size:
            last = limit - (size - 1) // 4 * step - min(size, 4)
            while lanes:
                lane = lowest_bit(lanes)
                offset = addresses[lane] - start
                if offset < 0 or offset > last or offset & alignment > 4 - min(size, 4):
                    break
                if size > 4 and step == 4:
                    _move_whole(staged + 4 * lane, host + offset, size, store)
                elif store:
                    _copy(host + offset, step, staged + 4 * lane, _ROW, size)
                else:
                    _copy(staged + 4 * lane, _ROW, host + offset, step, size)
                lanes &= lanes - 1
    return lanes


@compiled
def _mark_plain(wave: Wave, region: Region, lanes: int, step: int, store: bool) -> None:
    access, bitmap = wave.access, region.write_marks if store else region.read_marks
    while bitmap and lanes:
        offset = access.addresses[lowest_bit(lanes)] - region.start
        for dword in range(access.size + 3 >> 2):
            marks.mark(bitmap, offset + step * dword, min(access.size, 4))
        lanes &= lanes - 1


@shared
def move(wave: Wave, op: Op, store: bool, slack: int) -> bool:
    """Load or store `Access.lanes`. A load may pass the end of its region by `slack` bytes."""
    access = wave.access
    lanes = access.lanes
    regular = access.clipped == 0 and (
        access.swizzled == 0 or (access.swizzled == lanes and access.element == 4)
    )
    while lanes:
        lane = lowest_bit(lanes)
        region = region_of(wave, op, access.addresses[lane])
        left, step = lanes, access.stride if access.swizzled else 4
        if regular:
            left = _move_plain(wave, region, lanes, step, store)
        if left != lanes:
            _mark_plain(wave, region, lanes & ~left, step, store)
            lanes = left
        elif _move_bytes(wave, op, region, lane, store, slack):
            lanes &= lanes - 1
        else:
            return False
        if store and region.is_shared and _has_one_address(wave):
            ops.fence()  # It may be a flag. The host must see it before the kernel reads the host's.
    return True


@compiled
def _has_one_address(wave: Wave) -> bool:
    """Going by the first lane and the last. A fence would cost scattered stores too much."""
    access = wave.access
    last = 63 if access.lanes < 0 else access.lanes.bit_length() - 1
    return access.addresses[lowest_bit(access.lanes)] == access.addresses[last]


@shared
def move_lds(wave: Wave, part: int, store: bool) -> bool:
    """Load or store `Access.lds_lanes` at their first or their second address."""
    access = wave.access
    lanes, staged, lds, first = access.lds_lanes, access.data.address, wave.lds, part * MAX_LANES
    limit = wave.lds_size if store else wave.lds_size + _LDS_READ_SLACK & ~_LDS_READ_SLACK
    for size in SIZES:
        if size == access.size:
            while lanes:
                lane = lowest_bit(lanes)
                offset = access.offsets[first + lane]
                if offset + size > limit or offset >= wave.lds_size:
                    if not below(offset - _LDS_VOID, _LDS_VOID_BYTES):
                        return _fail(wave, Fault.LDS_WRITE if store else Fault.LDS_READ, lane, offset)
                    access.lds_lanes &= ~(1 << lane)
                    for dword in range(0 if store else (size + 3) // 4):
                        access.data[dword * MAX_LANES + lane] = 0
                elif store:
                    _copy(lds + offset, 4, staged + 4 * lane, _ROW, size)
                else:
                    _copy(staged + 4 * lane, _ROW, lds + offset, 4, size)
                lanes &= lanes - 1
    return True


@shared
def split_flat(wave: Wave, offset: int) -> None:
    """Send each lane of a flat access to its space, which the address decides before `offset` is added."""
    access = wave.access
    low, high = wave.sgpr[Scalar.FLAT_SCRATCH], wave.sgpr[Scalar.FLAT_SCRATCH + 1]
    scratch = wave.scratch.start + (high << 8) if wave.dispatch.relative_flat_scratch else low | high << 32
    access.element, access.stride = 4, 4 * wave.lane_count
    lanes = access.lanes
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        aperture, inside = access.addresses[lane] - offset >> 32 << 32, access.addresses[lane] & 0xFFFFFFFF
        if aperture == SHARED_BASE:
            access.offsets[lane] = inside
            access.lds_lanes |= 1 << lane
            access.lanes &= ~(1 << lane)
        elif aperture == PRIVATE_BASE:
            signed = inside << 32 >> 32
            access.addresses[lane] = scratch + (signed >> 2) * access.stride + 4 * lane + (signed & 3)
            access.swizzled |= 1 << lane


@shared
def locate(wave: Wave, op: Op, reach: int) -> bool:
    """Put the host address of each lane's atomic in `Access.hosts`.

    `reach` is 0, or the address of a dword for each lane, with the bits that its atomic may change.
    """
    access = wave.access
    lanes, access.tails = access.lanes | access.lds_lanes, 0
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        is_shared = False
        if access.lds_lanes >> lane & 1:
            address = access.offsets[lane]
            host, room = wave.lds + address, wave.lds_size - address
            if room < access.size and not tails.is_spared(host, room, reach, lane):
                return _fail(wave, Fault.LDS_WRITE, lane, address)
        else:
            address = access.addresses[lane]
            region = region_of(wave, op, address)
            offset = address - region.start
            host, room = region.host + offset, region.writable_size - offset
            if offset < 0 or (room < access.size and not tails.is_spared(host, room, reach, lane)):
                return _fail(wave, Fault.WRITE, lane, address + (room if 0 < room < access.size else 0))
            marks.mark(region.write_marks, offset, min(access.size, room))
            is_shared = region.is_shared  # A locked update of the whole dword is then the safe one.
        is_tail = room < access.size and not is_shared
        access.hosts[lane] = tails.stand_in(access, lane, host, room) if is_tail else host
        if address & access.size - 1 or (access.swizzled >> lane & 1 and access.size > access.element):
            return _fail(wave, Fault.MISALIGNED_ATOMIC, lane, address)
    return True
