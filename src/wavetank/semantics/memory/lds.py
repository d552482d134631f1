"""Data share instructions: LDS itself, the permutes that use its crossbar, and the global wave barrier."""

import functools
from collections.abc import Callable

from wavetank.isa.instruction import Instruction
from wavetank.native import flow, ops
from wavetank.native.types import i32, i64, u32
from wavetank.native.values import Value, constant, select
from wavetank.semantics import bits, targets
from wavetank.semantics.context import Context, join
from wavetank.semantics.memory import places, transfer
from wavetank.semantics.memory.atomics import ATOMICS, Atomic
from wavetank.semantics.memory.widths import LOADS, STORES, Width
from wavetank.semantics.registry import define
from wavetank.semantics.state import Status
from wavetank.semantics.vector import dpp
from wavetank.semantics.vector.cross_lane import look_up


def _refuse_gds(instruction: Instruction, target: str) -> str | None:
    return "GDS instructions are not simulated" if instruction.modifiers.get("gds") else None


_ALIKE = targets.agreeing_on("lds_limit_in_m0")
_define = functools.partial(define, uses_target=True, alike=_ALIKE, refuse=_refuse_gds)


def _place(c: Context, start: Value, shift: Value | int, size: int, part: int = 0) -> places.Lds:
    """Where M0 is a limit, from there on reads give zero and writes are dropped."""
    offsets = start + shift
    lanes = c.exec & c.ballot(offsets < c.m0) if targets.has(c, "lds_limit_in_m0") else None
    place = places.Lds(c, offsets, size, part, lanes)
    place.terms = places.Terms(start, None, constant(u32, 0) + shift)
    return place


def _single(c: Context, size: int) -> places.Lds:
    start = c.dword("addr") if c.has("addr") else 4 * c.lane_ids + (c.m0 & 0xFFFF)
    return _place(c, start, c.immediate("offset"), size)


def _of_pair(c: Context, size: int, stride: int, part: int) -> places.Lds:
    return _place(c, c.dword("addr"), c.immediate(f"offset{part}") * (size * stride), size, part)


def _found(place: places.Lds, dwords: list[Value]) -> list[Value]:
    return transfer.only_in(place, dwords) if targets.has(place.c, "lds_limit_in_m0") else dwords


def _load(place: places.Lds, size: int) -> list[Value]:
    return _found(place, transfer.load(place, size))


def _read(width: Width, c: Context) -> None:
    width.write(c, _load(_single(c, width.size), width.size))


def _write(width: Width, c: Context) -> None:
    transfer.store(_single(c, width.size), width.size, width.data(c))


def _read_pair(size: int, stride: int, c: Context) -> None:
    c.write([dword for part in (0, 1) for dword in _load(_of_pair(c, size, stride, part), size)])


def _write_pair(size: int, stride: int, c: Context) -> None:
    for part, role in enumerate(("data", "data1")):
        transfer.store(_of_pair(c, size, stride, part), size, c.dwords(role))


def _exchange_pair(size: int, stride: int, c: Context) -> None:
    old = [dword for part in (0, 1) for dword in _load(_of_pair(c, size, stride, part), size)]
    _write_pair(size, stride, c)
    c.write(old)


for names, width in LOADS.items():
    _define(f"ds_{{read,load}}_{names.lds}", functools.partial(_read, width), alike=width.alike(_ALIKE))
for names, width in STORES.items():
    _define(f"ds_{{write,store}}_{names.lds}", functools.partial(_write, width))
_define("ds_{read,load}_addtid_b32", functools.partial(_read, Width(4)))
_define("ds_{write,store}_addtid_b32", functools.partial(_write, Width(4)))
for size in (4, 8):
    for stride, old, new in ((1, "2", "2addr"), (64, "2st64", "2addr_stride64")):
        b = f"b{8 * size}"
        _define(f"ds_{{read{old},load_{new}}}_{b}", functools.partial(_read_pair, size, stride))
        _define(f"ds_{{write{old},store_{new}}}_{b}", functools.partial(_write_pair, size, stride))
        _define(
            f"ds_{{wrxchg{old},storexchg_{new}}}_rtn_{b}", functools.partial(_exchange_pair, size, stride)
        )


def _atomic(atomic: Atomic, roles: tuple[str, ...], c: Context) -> None:
    place = _single(c, atomic.size)
    found = atomic.apply(place, [atomic.data(c, role) for role in roles[: atomic.operands]])
    if c.has("dst"):
        c.write(_found(place, found))


def _atomic_from_lds(atomic: Atomic, c: Context) -> None:
    """The operand is another LDS location, at a distance in the offset or in the address's top bits."""
    address, offset = c.dword("addr"), c.immediate("offset")
    in_address = offset & 0x8000 != 0
    distance = select(in_address, address.signed >> 17, bits.low_bits(offset, 15))
    target = select(in_address, address & 0x1FFFF, address)
    dwords = _load(_place(c, target + 4 * distance, 0, atomic.size), atomic.size)
    atomic.apply(_place(c, target, 0, atomic.size), [join(*dwords) if atomic.size == 8 else dwords[0]])


_DATA, _SWAPPED = ("data", "data1"), ("data1", "data")
# Before gfx11 the value to compare with came first.
_SPELLINGS = {"swap": {"{wrxchg,storexchg}": _DATA}, "cmpswap": {"cmpst": _SWAPPED, "cmpstore": _DATA}}
for name, atomic in ATOMICS.items():
    action, _, type = name.rpartition("_")
    for spelling, roles in _SPELLINGS.get(action, {action: _DATA}).items():
        emit = functools.partial(_atomic, atomic, roles)
        _define(f"ds_{spelling}{{,_rtn}}_{type}", emit, uses_mode=atomic.type.is_float)
    if atomic.operands == 1:
        emit = functools.partial(_atomic_from_lds, atomic)
        _define(f"ds_{action.replace('swap', 'write')}_src2_{type}", emit, uses_mode=atomic.type.is_float)


def _count_lanes(sign: int, c: Context) -> None:
    """One atomic adds the number of active lanes to a counter, and all of them get its old value."""
    offset = ((c.m0 & 0xFFFF) + c.immediate("offset")).splat(c.lanes)
    change = (c.exec.bit_count().to(i32) * sign).splat(c.lanes)
    (old,) = ATOMICS["add_u32"].apply(places.Lds(c, offset, 4, lanes=(c.exec != 0).to(c.mask_type)), [change])
    c.write([old[0]])


_define("ds_append", functools.partial(_count_lanes, 1))
_define("ds_consume", functools.partial(_count_lanes, -1))


def _touch_no_memory(c: Context) -> None:
    c.record(lanes=0, lds_lanes=0)


def _named_lanes(c: Context) -> Value:
    """Before RDNA 4, RDNA permutes each half of a wave64 alone."""
    reach = c.lanes if targets.has(c, "wave_wide_bpermute") else 32
    return (c.dword("addr") + c.immediate("offset")) >> 2 & reach - 1 | c.lane_ids & -reach


def _pull(fetches_inactive: bool, c: Context) -> None:
    _touch_no_memory(c)
    offered = c.dword("data") if fetches_inactive else select(c.spread(c.exec), c.dword("data"), 0)
    c.write([look_up(c, offered, _named_lanes(c))])


def _push(c: Context) -> None:
    _touch_no_memory(c)
    space, targets, data = c.wave.access.data.address, _named_lanes(c), c.dword("data")
    ops.store(data.like(0), space)
    with flow.set_bits(c.exec) as lane:
        ops.store(data[lane], space, 4 * targets[lane])
    c.write([ops.load(data.type, space)])


def _swizzle_route(pattern: int) -> Callable[[int], int]:
    """The source of each of 32 lanes."""
    mask, middle, top = pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31
    if pattern >= 0xE000:  # The steps of an FFT.
        return lambda lane: int(f"{lane:05b}"[::-1], 2) >> mask.bit_count() | lane & mask
    if pattern >= 0xC000:
        rotation = -middle if top & 1 else middle
        return lambda lane: lane & mask | (lane + rotation) & ~mask & 31
    if pattern >= 0x8000:
        return lambda lane: lane & ~3 | pattern >> 2 * (lane & 3) & 3
    return lambda lane: (lane & mask | middle) ^ top


def _swizzle(c: Context) -> None:
    _touch_no_memory(c)
    route = _swizzle_route(c.modifier("offset"))
    values = c.dword("addr" if c.has("addr") else "data")
    c.write([dpp.pull(c, values, [lane & 32 | route(lane & 31) for lane in range(c.lanes)])])


_PERMUTE_ALIKE = targets.agreeing_on("wave_wide_bpermute")
_define("ds_bpermute_b32", functools.partial(_pull, False), alike=_PERMUTE_ALIKE)
_define("ds_bpermute_fi_b32", functools.partial(_pull, True), alike=_PERMUTE_ALIKE)
_define("ds_permute_b32", _push, alike=_PERMUTE_ALIKE)
_define("ds_swizzle_b32", _swizzle, static=("offset",))
define("ds_nop", _touch_no_memory)


def _sync_operands(c: Context) -> tuple[Value, Value]:
    """The barrier's number, and the count of waves, less one, that the first active lane gives."""
    _touch_no_memory(c)
    number = ((c.m0 >> 16) + c.immediate("offset") & 63).to(i64)
    return number, c.dword("data" if c.has("data") else "addr")[ops.trailing_zeros(c.exec) & c.lanes - 1]


def _initialise_sync(c: Context) -> None:
    number, count = _sync_operands(c)
    c.wave.dispatch.sync_counts[number] = count


def _sync(c: Context) -> None:
    """A wave that must wait executes the instruction again until the round has changed."""
    number, count = _sync_operands(c)
    counts, rounds = c.wave.dispatch.sync_counts, c.wave.dispatch.sync_rounds
    with flow.when(c.wave.sync_round == 0):
        c.wave.sync_round = rounds[number] + 1
        is_last = counts[number] <= 0
        rounds[number] += is_last.to(i64)
        counts[number] = select(is_last, count.to(i64), counts[number] - 1)
    with flow.when(c.wave.sync_round > rounds[number]):
        c.stop(Status.YIELDED, again=True)
    c.wave.sync_round = 0


define("ds_gws_init", _initialise_sync)
define("ds_gws_barrier", _sync)
