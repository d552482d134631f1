"""The links between I/O dies."""

import numpy as np
import pytest

from tests.timing import rig
from wavetank.timing.memory.port import Timetable

WAIT = "s_waitcnt vmcnt(0)\n"
LINK = 4  # Bytes a cycle.


def chip(io_dies, **keys):
    """A cycle is a nanosecond, and the links are far slower than all else."""
    small = {
        "cus": 4,
        "dies": 4,
        "shader_engines": 4,
        "l2_kib": 32,
        "infinity_cache_mib": 0,
        "tlb_entries": 0,
    }
    plain = {"clock_mhz": 1000, "dram_refresh_ns": 0, "io_link_gbps": LINK, "io_link_write_share": 0.5}
    return rig.device("mi300x", io_dies=io_dies, **small | plain | keys)


def bytes_per_cycle(gpu, access):
    """Each die sweeps a MiB of its own, in which all I/O dies have an equal part."""
    start = "v_lshlrev_b32 v1, 4, v0\nv_lshl_add_u32 v1, s10, 20, v1\n"
    (kernel,) = rig.assemble(gpu, [start + rig.looped(f"{access}\nv_add_u32 v1, 4096, v1")])
    data = np.zeros(1 << 20, np.uint32)
    short, long = (rig.profile(kernel, groups=4, threads=256, data=data, number=n) for n in (64, 256))
    return 4 * 192 * 4096 / (long.cycles - short.cycles)


@pytest.mark.parametrize(("io_dies", "share"), [(2, 1 / 4), (4, 1 / 8)])
def test_a_stream_runs_at_the_rate_of_its_share_of_each_link(io_dies, share):
    # Half of all bytes cross each axis, which has two one-way links in a row of two, and four in a square.
    read = bytes_per_cycle(chip(io_dies), "global_load_dwordx4 v[4:7], v1, s[0:1]")
    written = bytes_per_cycle(chip(io_dies), "global_store_dwordx4 v1, v[4:7], s[0:1]")
    assert (read, written) == pytest.approx((LINK / share, 0.5 * LINK / share), rel=0.05)


def test_latency_grows_with_distance_around_the_stated_mean():
    def latencies(gpu):
        load = "v_mov_b32 v1, {}\nglobal_load_dword v4, v1, s[0:1]\n" + WAIT
        kernels = rig.assemble(gpu, [load.format(0x8000 + 4096 * stripe) for stripe in range(4)])
        return np.array([rig.profile(kernel, threads=1).cycles for kernel in kernels])

    flat, hopping = (latencies(chip(4, io_link_gbps=1000, io_hop_ns=ns)) for ns in (0, 100))
    # The arguments' load moves all four alike.
    added = np.sort(hopping - flat)
    assert (added - added.mean()).tolist() == [-100, 0, 0, 100]


def test_a_timetable_gives_an_early_request_the_room_before_a_late_one():
    link = Timetable(shift=4)
    assert [link.book(1600, 10.0) for _ in range(4)] == [1600, 1610, 1620, 1630]
    assert [link.book(160, 40.0), link.book(160, 1.0)] == [160, 200]
    assert link.busy == 81


def test_the_chip_file_says_which_address_bits_choose_the_io_die():
    """By so high a bit, all the data lies on one I/O die, and half of it crosses the one link from there."""
    access = "global_load_dwordx4 v[4:7], v1, s[0:1]"
    assert bytes_per_cycle(chip(2, io_die_hash=1 << 39), access) == pytest.approx(2 * LINK, rel=0.05)
