"""Compares an atomic with the earlier plain accesses, and lets it acquire and release."""

from wavetank.code.listing import Action
from wavetank.native import U8, U32, Array, compiled
from wavetank.sanitizer.shadow import lines, ordering
from wavetank.sanitizer.shadow.cells import cell_at, split_ends, width_of_cell
from wavetank.sanitizer.shadow.lines import FLAGGED, SPECIAL
from wavetank.sanitizer.shadow.ordering import SITE_BITS
from wavetank.sanitizer.shadow.races import (
    acquire,
    are_alike,
    is_flag,
    is_foreign,
    is_left_over,
    is_ordered,
    may_be_atomic,
    may_be_lock,
    remember,
    remember_spared,
    seeds,
)
from wavetank.sanitizer.shadow.state import (
    LINE_BITS,
    Checker,
    InstructionInfo,
    Trait,
    WaveShadow,
    values_of,
)

_ALL_BYTES = 0b1111


@compiled
def compare_flag(c: Checker, wave_shadow: WaveShadow, info: InstructionInfo, start: int, lane: int) -> None:
    """A value that the launch did not leave there has come from the host or another kernel."""
    shadow, wave = c.shadow, wave_shadow.wave
    split_ends(shadow, start, start + wave.access.size)
    cell = cell_at(shadow, start)
    value = values_of(wave, info.dst)[lane] & (1 << 8 * width_of_cell(shadow, cell)) - 1
    if value != shadow.values[cell] and shadow.reads[cell] != c.stamp:
        shadow.values[cell], shadow.heads[cell] = value, ordering.from_outside(c)


@compiled
def has_failed(wave_shadow: WaveShadow, info: InstructionInfo, lane: int) -> bool:
    """Whether it is a compare-and-swap of device memory that is known to have stored nothing."""
    if not info.traits & Trait.COMPARES or not info.dst_count or info.traits & Trait.SCALAR:
        return False
    wave, compared = wave_shadow.wave, info.data + info.data_count // 2
    return info.dst != compared and values_of(wave, info.dst)[lane] != values_of(wave, compared)[lane]


@compiled
def update(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    start: int,
    length: int,
    lane: int,
    is_shared: bool,
) -> None:
    """One lane's atomic."""
    shadow, position = c.shadow, start
    memory = Array.at(U8, wave_shadow.wave.access.hosts[lane])
    spared = _unchanged_bytes(wave_shadow, lane) if info.traits & Trait.SPARES else 0
    if spared and spared != _ALL_BYTES:
        split_ends(shadow, start + 1, start + 1)
    first = cell_at(shadow, start)
    if is_left_over(c, first) and shadow.heads[first]:
        shadow.heads[first] = 0
    # What the host has stored since then must not pass for the wave's own.
    is_kept = is_shared and has_failed(wave_shadow, info, lane)
    while position < start + length:
        cell, value = cell_at(shadow, position), 0
        is_spared = spared >> position - start & 1 != 0
        _check_atomic(c, wave_shadow, info, position, cell, lane, Trait.NARROW if is_spared else 0)
        if is_spared:
            remember_spared(c, wave_shadow, cell, lane)
        else:
            remember(c, wave_shadow, cell, lane)
        if info.traits & Trait.SYNC and not c.in_lds:  # The footprint must keep it past the lock's release.
            shadow.flag_reads[cell] = c.index + 1
            shadow.lines[position >> LINE_BITS] |= FLAGGED
        for byte in range(width_of_cell(shadow, cell)):
            value |= memory[position - start + byte] << 8 * byte
        if not is_kept:
            c.changes += shadow.values[cell] != value
            shadow.values[cell] = value
        position += width_of_cell(shadow, cell)
    shadow.lines[start >> LINE_BITS] |= SPECIAL
    if not c.in_lds:
        lines.write(c, start >> LINE_BITS)
    if info.dst_count:
        acquire(c, wave_shadow, first)
    if c.atomics_release >> c.in_lds & 1:
        ordering.release_atomic(c, wave_shadow, first)


@compiled
def _unchanged_bytes(wave_shadow: WaveShadow, lane: int) -> int:
    """A bit for each. The code does not say which part of its dword an atomic means, but its effect does."""
    access, unchanged = wave_shadow.wave.access, 0
    changed = Array.at(U32, access.data.address)[lane] ^ Array.at(U32, access.hosts[lane])[0]
    for byte in range(4):
        unchanged |= 0 if changed >> 8 * byte & 0xFF else 1 << byte
    return unchanged


@compiled
def _check_atomic(
    c: Checker,
    wave_shadow: WaveShadow,
    info: InstructionInfo,
    position: int,
    cell: int,
    lane: int,
    ignored: int,
) -> None:
    """Compares it with the accesses that lack the traits `ignored`."""
    shadow = c.shadow
    stamp, site = shadow.writes[cell], shadow.write_sites[cell]
    writer = c.infos[site >> SITE_BITS]
    is_lock = may_be_lock(info, writer, shadow.reads[cell] < c.floor)
    is_harmless = is_lock or may_be_atomic(c, wave_shadow, writer, stamp)
    if is_foreign(c, wave_shadow, stamp) and not (is_harmless or writer.traits & ignored):
        is_ordered(c, wave_shadow, position, lane, stamp, site)
    for slot in range(2):
        stamp = shadow.others[cell] if slot else shadow.reads[cell]
        site = shadow.other_sites[cell] if slot else shadow.read_sites[cell]
        other = c.infos[site >> SITE_BITS]
        is_read = is_foreign(c, wave_shadow, stamp) and other.action == Action.LOAD and not seeds(other, info)
        is_plain = is_read and not (is_flag(c, other) or other.traits & ignored)
        is_race = is_plain and not is_ordered(c, wave_shadow, position, lane, stamp, site)
        if is_race and are_alike(c, wave_shadow, cell):
            break
