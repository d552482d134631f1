"""Buffer instructions that convert between a data format and 32-bit or 16-bit components."""

import functools
from typing import Any

from wavetank.isa.images import ONE, RED
from wavetank.native import flow
from wavetank.native.types import f32, i64, u16, u32
from wavetank.native.values import Value, constant, select
from wavetank.semantics import floats, targets
from wavetank.semantics.context import Context
from wavetank.semantics.memory import buffer, flat, places, transfer
from wavetank.semantics.memory.formats import Format, look_up
from wavetank.semantics.memory.images.state import Use, texture_of
from wavetank.semantics.memory.widths import in_half
from wavetank.semantics.registry import define

_ALIKE = targets.agreeing_on(*buffer.ASKED, "format_numbers", "wide_lds_window")


def _locate(c: Context, own_format: bool) -> tuple[places.Device, Format, list[Value]]:
    """The lanes, the format, and what each register component takes."""
    descriptor, target = buffer.Descriptor(c), targets.asking(c, "unified_formats", "format_numbers")
    if own_format:
        apart = c.modifier("dfmt") << 3 | c.modifier("nfmt")
        number = c.modifier("format") if target.has("unified_formats") else apart
        format = Format(look_up(target, constant(u32, number)))
        selectors = [constant(i64, RED + index) for index in range(4)]
    else:
        format = Format(look_up(target, descriptor.format))
        selectors = [descriptor.field("selectors") >> 3 * index & 7 for index in range(4)]
    return (
        buffer.locate(c, format.size.to(i64), True, descriptor.is_bound & format.is_valid),
        format,
        selectors,
    )


def _load(own_format: bool, count: int, half: int | None, c: Context) -> None:
    place, format, selectors = _locate(c, own_format)
    _note_channels(c, format, selectors[:count], half)
    dwords = transfer.only_in(place, transfer.gather(place, 4))
    stored = [format.decode(dwords, index) for index in range(count if own_format else 4)]
    one = select(format.is_integer, 1, constant(f32, 1).unsigned)
    components = []
    for selector in selectors[:count]:
        component = select(selector == ONE, one, 0).splat(c.lanes)
        for index, candidate in enumerate(stored):
            component = select(selector == RED + index, candidate, component)
        components.append(component)
    if c.modifier("lds"):
        flat.to_lds(place, components)
    else:
        c.write(components if half is None else _pack(c, [format.to_half(x) for x in components], half))


def _note_channels(c: Context, format: Format, selectors: list[Value], half: int | None) -> None:
    """For `check`, which follows them to their registers as it does an image's."""
    texture: Any = texture_of(c.wave.access)
    use = 0 if half is None else Use.HALF_DATA | (0 if targets.has(c, "unpacked_d16") else Use.PAIRED_DATA)
    texture.use, texture.dmask = use, (1 << len(selectors)) - 1
    texture.entry = format.entry.to(i64)
    texture.selectors = sum(selector.to(i64) << 3 * index for index, selector in enumerate(selectors))


def _pack(c: Context, halves: list[Value], first_half: int) -> list[Value]:
    if targets.has(c, "unpacked_d16"):
        return [half.to(u32) for half in halves]
    if len(halves) == 1:
        return [in_half(c, halves[0], first_half)]
    spare = floats.halves(c.dword("dst", len(halves) // 2 % 2))[1]
    padded = [*halves, spare.like(0) if targets.has(c, "d16_zeroes_unused_bits") else spare]
    return [floats.pair(*padded[index : index + 2]) for index in range(0, len(halves), 2)]


def _store(own_format: bool, count: int, half: int | None, c: Context) -> None:
    place, format, selectors = _locate(c, own_format)
    components = c.dwords("data")
    if half is not None:
        packed = [part for dword in components for part in floats.halves(dword)][half:]
        halves = [dword.to(u16) for dword in components] if targets.has(c, "unpacked_d16") else packed
        components = [format.from_half(part) for part in halves[:count]]
    stored = [components[0].like(0)] * 4
    for selector, component in reversed(list(zip(selectors, components, strict=False))):
        stored = [select(selector == RED + n, component, old) for n, old in enumerate(stored)]
    with flow.when(place.lanes != 0):
        transfer.scatter(place, format.encode(stored))


_define = functools.partial(define, uses_target=True, refuse=buffer.refuse_fault_flags)
for action, emit in {"load": _load, "store": _store}.items():
    for family in ("buffer", "tbuffer"):
        for count in (1, 2, 3, 4):
            name, of_count = f"{family}_{action}", functools.partial(emit, family == "tbuffer", count)
            _define(f"{name}_format_{'xyzw'[:count]}", functools.partial(of_count, None), alike=_ALIKE)
            _define(f"{name}_{{format_d16,d16_format}}_{'xyzw'[:count]}", functools.partial(of_count, 0))
    _define(f"buffer_{action}_{{format_d16_hi,d16_hi_format}}_x", functools.partial(emit, False, 1, 1))
