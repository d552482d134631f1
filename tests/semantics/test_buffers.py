"""Buffer addressing, and each generation's range checks. What is out of range reads 0 and is not written."""

import pytest

from tests.semantics.bench import GCN, RDNA, TARGETS, Bench, kernel, machines
from tests.semantics.cases import typed
from tests.semantics.paths import set_descriptor
from tests.semantics.reference.formats import Format
from tests.semantics.reference.memory import read, write

ADD_LANE = 1 << 23
everywhere = pytest.mark.parametrize(("target", "lanes"), machines())


def last_dword(bench, check=3):
    """`check` is RDNA's OOB_SELECT."""
    return kernel.RAW_BUFFER[bench.generation] & ~(3 << 28) | (check << 28) * (bench.generation >= 10)


def access(bench, operands, descriptor, place, *, dwords=1, index=None, offset=None):
    """A load, a store and an atomic. `place(lane, dword)` is an offset in memory, or None if out of range."""
    size = f"dwordx{dwords}" if dwords > 1 else "dword"
    data = f"v[0:{dwords - 1}]"
    texts = [f"buffer_load_{size} {data}, {operands}", f"buffer_store_{size} {data}, {operands}"]
    for text in texts + [f"buffer_atomic_swap v0, {operands} {bench.returns}"] * (dwords == 1):
        for exec in (None, bench.some_lanes()):
            w = bench.wave(exec)
            set_descriptor(w, **descriptor)
            for register, function in enumerate(filter(None, (index, offset)), 12):
                w.set_vector(register, [function(lane) for lane in range(w.lanes)])
            w.s[8] = 16
            w.execute(text)
            for lane in w.active:
                for dword in range(dwords):
                    at, value = place(lane, dword), int(w.v[dword][lane])
                    if "store" not in text:
                        w.v[dword][lane] = 0 if at is None else read(w.memory, at, 4)
                    if "load" not in text and at is not None:
                        write(w.memory, at, 4, value)


def below(limit, position):
    return position if position < limit else None


@everywhere
def test_a_raw_buffer_checks_each_dword(target, lanes):
    with Bench(target, lanes, memory=True) as bench:
        for dwords in (1, 3, 4):
            access(
                bench,
                "v12, s[4:7], 0 offen offset:8",
                {"records": 208},
                lambda lane, dword: below(208, 16 * lane + 8 + 4 * dword),
                dwords=dwords,
                offset=lambda lane: 16 * lane,
            )
        # Compilers switch a lane off with an offset that is out of any range.
        access(
            bench,
            "v12, s[4:7], 0 offen",
            {"records": 2**31 - 2},
            lambda lane, _: None if lane % 2 else 4 * lane,
            offset=lambda lane: 2**31 if lane % 2 else 4 * lane,
        )


@pytest.mark.parametrize("target", TARGETS)
def test_the_scalar_offset_counts_against_the_range(target):
    """The RDNA manuals, CLRX for gfx8, and for gfx9 what AMD's rocjitsu measured on gfx950."""
    with Bench(target, memory=True) as bench:
        place = lambda lane, _: below(80, 16 + 4 * lane)  # noqa: E731
        access(bench, "v12, s[4:7], s8 offen", {"records": 80}, place, offset=lambda lane: 4 * lane)


@everywhere
def test_a_structured_buffer_checks_the_index(target, lanes):
    """gfx8 counts the records in bytes, as Mesa's descriptors for it do."""
    with Bench(target, lanes, memory=True) as bench:
        records = 20 * (24 if bench.generation == 8 else 1)
        access(
            bench,
            "v[12:13], s[4:7], 0 idxen offen offset:4",
            {"records": records, "stride": 24, "last": last_dword(bench, 1)},
            lambda lane, dword: 24 * (lane ^ 5) + lane % 3 * 4 + 4 + 4 * dword if lane ^ 5 < 20 else None,
            dwords=2,
            index=lambda lane: lane ^ 5,
            offset=lambda lane: lane % 3 * 4,
        )


def test_gfx12_scales_the_stride():
    with Bench("gfx1201", memory=True) as bench:
        for code, scale in enumerate((1, 4, 8, 32)):
            descriptor = {"records": 20, "stride": 4, "last": last_dword(bench, 1) | code << 18}
            place = lambda lane, _, scale=scale: 4 * scale * lane if lane < 20 else None  # noqa: E731
            access(bench, "v12, s[4:7], 0 idxen", descriptor, place, index=lambda lane: lane)


@pytest.mark.parametrize("target", RDNA)
def test_oob_select(target):
    checks = {
        0: lambda index, offset, records: index < records and offset < 16,
        1: lambda index, offset, records: index < records,
        2: lambda index, offset, records: records > 0,
        3: lambda index, offset, records: offset + 4 <= records,
    }
    with Bench(target, memory=True) as bench:
        for check, in_range in checks.items():
            for records in (0, 12):
                access(
                    bench,
                    "v[12:13], s[4:7], 0 idxen offen",
                    {"records": records, "stride": 16, "last": last_dword(bench, check)},
                    lambda lane, _, in_range=in_range, records=records: (
                        32 * lane + lane % 6 * 4 if in_range(2 * lane, lane % 6 * 4, records) else None
                    ),
                    index=lambda lane: 2 * lane,
                    offset=lambda lane: lane % 6 * 4,
                )


@everywhere
def test_swizzled(target, lanes):
    """Only gfx8, and those from gfx11 on, can choose the size of an element."""
    with Bench(target, lanes, memory=True) as bench:
        sizes = {4: (1, 0), 16: (3, 0)} if bench.generation >= 11 else {4: (2, 0)}
        sizes = {4: (2, 1 << 19), 16: (2, 3 << 19)} if bench.generation == 8 else sizes
        for element, (swizzle, size_field) in sizes.items():
            for code, by_lane in enumerate((False, True, False, True)):
                group = 8 << code

                def place(lane, dword, element=element, group=group):
                    offset = 16 * (lane % 2) + 4 * dword
                    row = lane // group * 32 + offset // element * element
                    return 16 + row * group + lane % group * element + offset % element

                last = last_dword(bench, 2) | size_field | code << 21
                # With the lane added, GCN takes the data format as more bits of the stride.
                last = last & ~((15 << 15) * (target in GCN)) | ADD_LANE if by_lane else last
                access(
                    bench,
                    "v12, s[4:7], s8 offen" if by_lane else "v[12:13], s[4:7], s8 idxen offen",
                    {"records": 64, "stride": 32, "swizzle": swizzle, "last": last},
                    place,
                    dwords=element // 4,
                    index=None if by_lane else lambda lane: lane,
                    offset=lambda lane: 16 * (lane % 2),
                )


@pytest.mark.parametrize("target", TARGETS)
def test_a_descriptor_without_a_format_is_unbound(target):
    with Bench(target, memory=True) as bench:
        access(bench, "v12, s[4:7], 0 offen", {"last": 0}, lambda *_: None, offset=lambda lane: 4 * lane)


@pytest.mark.parametrize("target", TARGETS)
def test_the_descriptor_selects_the_components_of_a_load(target):
    with Bench(target, memory=True) as bench:
        for kind in ("UNORM", "SINT"):
            typed.transfer(bench, "buffer_load_format_xyzw", Format("8_8_8_8", kind), 4, selects=(6, 5, 4, 7))
            typed.transfer(bench, "buffer_load_format_xyzw", Format("16_16", kind), 4, selects=(5, 4, 0, 1))


@pytest.mark.parametrize("target", TARGETS)
def test_a_scalar_load_checks_each_dword(target):
    with Bench(target, memory=True) as bench:
        for stride, records in ((0, 40), (8, 40 if target == "gfx803" else 5)):
            w = bench.wave()
            set_descriptor(w, records=records, stride=stride)
            w.execute("s_buffer_load_dwordx4 s[0:3], s[4:7], 0x20")
            w.set_scalar(0, read(w.memory, 32, 8), 4)
