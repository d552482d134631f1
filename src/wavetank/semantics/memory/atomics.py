"""What each atomic computes, for LDS, device memory and the scalar unit alike."""

import functools
from collections.abc import Callable, Iterator, Sequence
from operator import invert, xor
from typing import NamedTuple

from wavetank.native import flow, ops
from wavetank.native.types import Type, boolean, f16, f32, f64, i32, i64, u32, u64
from wavetank.native.values import Value, select
from wavetank.semantics import floats, mode, targets
from wavetank.semantics.context import Context, dwords_of
from wavetank.semantics.memory import tails
from wavetank.semantics.memory.places import Device, Place
from wavetank.semantics.state import MAX_LANES
from wavetank.semantics.vector import sources

_COLUMN = 8 * MAX_LANES  # Bytes of working space for one operand of every lane.


class Setting:
    """What a float atomic's treatment of denormals depends on."""

    def __init__(self, place: Place, in_lds: Value) -> None:
        self.c, self.in_lds = place.c, in_lds
        self._reaches_device = isinstance(place, Device)

    def device_has(self, feature: str) -> bool:
        """An LDS instruction does not ask, so that targets which differ in it still share a handler."""
        return self._reaches_device and targets.has(self.c, feature)


class Atomic(NamedTuple):
    type: Type
    function: Callable[..., Value]  # (old, data...) -> new. Float ones first take a Setting.
    operands: int = 1
    reach: Callable[..., Value] | None = None  # (data...) -> the bits of a dword that it may change.

    @property
    def size(self) -> int:
        return self.type.bits // 8

    def data(self, c: Context, role: str, index: int = 0) -> Value:
        return c.qword(role, 2 * index) if self.size == 8 else c.dword(role, index)

    def apply(self, place: Place, data: Sequence[Value]) -> list[Value]:
        """Update memory in lane order. Returns the dwords of what each lane found."""
        space, unsigned = place.access.data.address, self.type.unsigned
        if self.reach and self.size == 4:
            ops.store(self.reach(*(operand.unsigned for operand in data)), space)
            place.locate(space)
        else:
            place.locate()
        for index, operand in enumerate(data, 1):
            ops.store(operand, space, _COLUMN * index)

        def update_lanes(is_locked: bool) -> list[Value]:
            with flow.set_bits(place.lanes) as lane:
                position = self.size * lane
                inputs = [ops.load(self.type, space, _COLUMN * (n + 1) + position) for n in range(len(data))]
                setting = Setting(place, place.in_lds(lane)) if self.type.is_float else None
                old = self.update_at(place.access.hosts[lane], inputs, is_locked, setting)
                ops.store(old, space, position)
            return []

        if (is_shared := place.is_shared()) is None:
            update_lanes(False)
        else:
            flow.choose(is_shared, lambda: update_lanes(True), lambda: update_lanes(False))
        if self.reach:
            with flow.when(place.access.tails != 0):
                tails.put_back(place.c.wave)
        return dwords_of(ops.load(unsigned.of(place.c.lanes), space))

    def update_at(
        self, host: Value, data: Sequence[Value], is_locked: bool, setting: Setting | None = None
    ) -> Value:
        """Update one location, and return what it held. A locked update is atomic against the host's."""
        function = functools.partial(self.function, setting) if setting else self.function
        if not is_locked:
            old = ops.load(self.type, host)
            ops.store(function(old, *data), host)
            return old
        seen = flow.Variable(self.type, ops.load(self.type, host, volatile=True))
        must_try = flow.Variable(boolean, 1)
        with flow.repeat(must_try.get):
            old = seen.get()
            seen.set(ops.compare_exchange(host, old, function(old, *data)))
            must_try.set(seen.get().unsigned != old.unsigned)
        return seen.get()


def _flushed_if(condition: Value, x: Value) -> Value:
    return select(condition, floats.flush(x), x)


def _flush_rules(s: Setting, type: Type, elsewhere: bool) -> tuple[Value, Value]:
    """Whether a sum's inputs and its result are flushed. Only LDS goes by MODE."""
    by_mode = s.in_lds & int(not s.device_has("flat_atomics_ignore_mode"))
    inputs, result = (
        select(by_mode, by_mode.like(int(rule(s.c.form.mode, type))), int(elsewhere))
        for rule in (mode.flushes_inputs, mode.flushes_outputs)
    )
    return inputs, result


def _sum(old: Value, data: Value) -> Value:
    """Of two NaNs, the one in memory stays."""
    return select(
        floats.is_nan(old), floats.quiet(old), (floats.roomy(old) + floats.roomy(data)).to(old.type)
    )


def _float_add(s: Setting, old: Value, data: Value) -> Value:
    if old.type == f64:
        return _sum(old, data)
    # The later manuals say that their L2 flushes too, but LLVM relies on its keeping denormals.
    flushes = old.type == f32 and s.device_has("atomic_add_flushes_f32")
    inputs, result = _flush_rules(s, old.type, flushes)
    return _flushed_if(result, _sum(_flushed_if(inputs, old), _flushed_if(inputs, data)))


def _float_extreme(greatest: bool, s: Setting, old: Value, data: Value) -> Value:
    """Only the comparison sees flushed denormals; the winner is stored as it came."""
    goes_by_mode = s.in_lds | int(not s.device_has("atomic_min_max_ignores_mode"))
    first, second = (select(goes_by_mode, sources.flushed(s.c, x), x) for x in (old, data))
    winner = floats.extreme(first, second, greatest, ieee=True)
    return select(floats.is_nan(winner), winner, select(winner.unsigned == first.unsigned, old, data))


def _number_extreme(greatest: bool, s: Setting, old: Value, data: Value) -> Value:
    old, data = (_flushed_if(_flush_rules(s, old.type, False)[0], x) for x in (old, data))
    return floats.extreme_number(data, old, greatest)


def _float_compare_swap(s: Setting, old: Value, new: Value, expected: Value) -> Value:
    old, new, expected = (sources.flushed(s.c, value) for value in (old, new, expected))
    return select(old == expected, new, old)


def _add_halves(s: Setting, old: Value, data: Value) -> Value:
    pairs = zip(floats.halves(old.unsigned), floats.halves(data.unsigned), strict=True)
    return floats.pair(*(_float_add(s, a.view(f16), b.view(f16)) for a, b in pairs))


def _add_bfloats(s: Setting, old: Value, data: Value) -> Value:
    inputs, result = _flush_rules(s, f16, False)
    sums = [
        _sum(*(_flushed_if(inputs, floats.from_bfloat(half)) for half in pair))
        for pair in zip(floats.halves(old.unsigned), floats.halves(data.unsigned), strict=True)
    ]
    return floats.pair(*(floats.to_bfloat(_flushed_if(result, total)) for total in sums))


def _magnitudes(pair: Value) -> Value:
    """Adding a zero of either sign leaves a half alone."""
    return pair & 0x7FFF7FFF


def _of_width(u: Type, i: Type, f: Type) -> dict[str, Atomic]:
    b = f"b{u.bits}"
    return {
        f"swap_{b}": Atomic(u, lambda old, data: data),
        f"cmpswap_{b}": Atomic(u, lambda old, new, expected: select(old == expected, new, old), 2, xor),
        f"add_{u}": Atomic(u, lambda old, data: old + data),
        f"sub_{u}": Atomic(u, lambda old, data: old - data),
        f"rsub_{u}": Atomic(u, lambda old, data: data - old),
        f"inc_{u}": Atomic(u, lambda old, limit: select(old >= limit, 0, old + 1)),
        f"dec_{u}": Atomic(u, lambda old, limit: select((old == 0) | (old > limit), limit, old - 1)),
        f"and_{b}": Atomic(u, lambda old, data: old & data, reach=invert),
        f"or_{b}": Atomic(u, lambda old, data: old | data, reach=lambda data: data),
        f"xor_{b}": Atomic(u, lambda old, data: old ^ data, reach=lambda data: data),
        f"mskor_{b}": Atomic(u, lambda old, mask, data: old & ~mask | data, 2),
        **{f"min_{t}": Atomic(t, ops.minimum) for t in (i, u)},
        **{f"max_{t}": Atomic(t, ops.maximum) for t in (i, u)},
        f"add_{f}": Atomic(f, _float_add),
        f"min_{f}": Atomic(f, functools.partial(_float_extreme, False)),
        f"max_{f}": Atomic(f, functools.partial(_float_extreme, True)),
        f"min_num_{f}": Atomic(f, functools.partial(_number_extreme, False)),
        f"max_num_{f}": Atomic(f, functools.partial(_number_extreme, True)),
        f"cmpswap_{f}": Atomic(f, _float_compare_swap, 2),
    }


def _exchange_flagged(old: Value, data: Value) -> Value:
    """Each dword is written, without its top bit, if that bit is set."""
    flags = data & 0x80000000_80000000
    written = (flags >> 31) * 0xFFFFFFFF
    return old & ~written | data & written & ~flags


# By gfx11's names for device memory.
ATOMICS = {
    **_of_width(u32, i32, f32),
    **_of_width(u64, i64, f64),
    "{csub,sub_clamp}_u32": Atomic(u32, lambda old, data: select(old < data, 0, old - data)),
    "cond_sub_u32": Atomic(u32, lambda old, data: select(old < data, old, old - data)),
    "wrap_b32": Atomic(u32, lambda old, a, b: select(old >= a, old - a, old + b), 2),
    "condxchg32_b64": Atomic(u64, _exchange_flagged),
    "pk_add_f16": Atomic(f32, _add_halves, reach=_magnitudes),
    "pk_add_bf16": Atomic(f32, _add_bfloats, reach=_magnitudes),
}
_LDS_ONLY = ("rsub", "mskor", "wrap", "condxchg32")


def in_device_memory() -> Iterator[tuple[str, Atomic]]:
    """Each atomic with its spellings. Before gfx11 a type was a prefix, and 64 bits the suffix _x2."""
    for name, atomic in ATOMICS.items():
        action, _, type = name.rpartition("_")
        if action in _LDS_ONLY:
            continue
        if (action.endswith("add") and type[0] != "u") or action.endswith("_num"):
            yield name, atomic
            continue
        prefix = {"i": "s", "u": "u", "f": "f"}[type[0]] if action in ("min", "max") or type[0] == "f" else ""
        suffix = "_x2" if atomic.size == 8 else ""
        yield f"{{{name},{prefix}{action}{suffix}}}", atomic


def update(atomic: Atomic, place: Place) -> list[Value]:
    """A flat or buffer atomic, whose operands follow each other in one register tuple."""
    return atomic.apply(place, [atomic.data(place.c, "data", index) for index in range(atomic.operands)])
