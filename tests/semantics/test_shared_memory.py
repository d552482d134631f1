"""Kernels against a host thread that uses the same memory at the same time, with the host's own atomics."""

import threading
import time
from contextlib import contextmanager

import pytest

from tests.semantics.bench import device
from tests.semantics.kernels import assemble
from wavetank.native import Struct, compiled, ops
from wavetank.native.module import body
from wavetank.native.types import i64

TARGET = "gfx90a"  # It has scalar atomics, and float ones of both widths.
ROUNDS = 2000
OVERLAP = 0.15  # Seconds.


class Host(Struct):
    stop: int
    count: int


def stopped(host):
    return ops.load(i64, host.address, volatile=True) != 0


def locked(operation, address, operand):
    """LLVM's atomicrmw is what C11's atomics compile to, and the simulator does not use it."""
    body().compute(f"atomicrmw {operation} {ops.pointer(address)}, {operand} seq_cst")


@compiled
def add_u32(host: Host, address: int) -> None:
    while not stopped(host):
        locked("add", address, "i32 1")
        host.count += 1


@compiled
def add_u64(host: Host, address: int) -> None:
    while not stopped(host):
        locked("add", address, "i64 1")
        host.count += 1


@compiled
def add_f64(host: Host, address: int) -> None:
    while not stopped(host):
        locked("fadd", address, "double 1.0")
        host.count += 1


def shared(dtype, count=1):
    return device(TARGET).zeros(count, dtype)


@contextmanager
def running(work, array, offset=0):
    host = Host()
    thread = threading.Thread(target=work, args=(host, array.allocation.data.ctypes.data + offset))
    thread.start()
    try:
        while thread.is_alive() and not host.count:
            time.sleep(0.001)
        yield host
    finally:
        host.stop = 1
        thread.join()


def looping(text, before=""):
    """s[4:5] and v[4:5] hold the array's address, v1 is 0, and v[2:3] and s[8:9] are 1."""
    start = "s_load_dwordx2 s[4:5], s[0:1], 0; s_waitcnt 0; v_mov_b32 v4, s4; v_mov_b32 v5, s5"
    numbers = (
        f"v_mov_b32 v1, 0; v_mov_b32 v2, 1; v_mov_b32 v3, 0; s_mov_b64 s[8:9], 1; s_mov_b32 s6, {ROUNDS}"
    )
    end = "s_waitcnt 0; s_sub_u32 s6, s6, 1; s_cmp_lg_u32 s6, 0; s_cbranch_scc1 again"
    return assemble(TARGET, f"{start}; {numbers}; {before}; again:; {text}; {end}")


def launch_for_a_while(kernel, array, lanes=64):
    """Returns how many rounds it made."""
    kernel[1, lanes](array)  # The first launch may build code.
    launches, end = 1, time.monotonic() + OVERLAP
    while time.monotonic() < end:
        kernel[1, lanes](array)
        launches += 1
    return launches * ROUNDS


@pytest.mark.parametrize(
    ("text", "work", "dtype", "each"),
    [
        ("global_atomic_add v1, v2, s[4:5]", add_u32, "u4", 64),
        ("flat_atomic_add_x2 v[4:5], v[2:3]", add_u64, "u8", 64),
        ("v_cvt_f64_u32 v[6:7], 1; global_atomic_add_f64 v1, v[6:7], s[4:5]", add_f64, "f8", 64),
        # These two change nothing, so they must not put an old value back.
        ("global_atomic_or v1, v1, s[4:5]", add_u32, "u4", 0),
        ("v_mov_b32 v3, -1; global_atomic_cmpswap v1, v[2:3], s[4:5]", add_u32, "u4", 0),
    ],
)
def test_no_atomic_is_lost(text, work, dtype, each):
    kernel, counter = looping(text), shared(dtype)
    with running(work, counter) as host:
        rounds = launch_for_a_while(kernel, counter)
    assert counter.numpy()[0] == host.count + each * rounds


@pytest.mark.parametrize(
    "text",
    [
        "global_store_byte v1, v2, s[4:5] offset:3",
        "global_store_short v1, v2, s[4:5] offset:2",
        "v_lshlrev_b32 v6, 2, v0; s_mov_b64 exec, -3; global_store_dword v6, v2, s[4:5]",
        "v_mul_u32_u24 v6, 12, v0; global_store_dwordx3 v6, v[2:4], s[4:5] offset:8",
    ],
)
def test_a_store_leaves_its_neighbours_to_the_host(text):
    kernel, array = looping(text), shared("u4", 256)
    with running(add_u32, array, offset=4) as host:
        launch_for_a_while(kernel, array)
    assert array.numpy()[1] == host.count
