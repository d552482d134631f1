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
    tears: int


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


@compiled
def flip(host: Host, address: int) -> None:
    """Write numbers whose halves are equal."""
    while not stopped(host):
        host.count += 1
        ops.store(ops.word((host.count & 0xFF) * 0x01010101_01010101), address, volatile=True)


@compiled
def look_for_tears(host: Host, address: int) -> None:
    while not stopped(host):
        seen = ops.load(i64, address, volatile=True)
        host.count += 1
        host.tears += (seen ^ seen >> 32) & 0xFFFFFFFF != 0


def shared(dtype, count=1):
    array = device(TARGET).zeros(count, dtype)
    rows = device(TARGET).memory.rows
    rows["is_shared"][rows["start"] == array.address] = True
    return array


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
        ("s_atomic_add s8, s[4:5], 0", add_u32, "u4", 1),
        ("s_atomic_add_x2 s[8:9], s[4:5], 0", add_u64, "u8", 1),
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


def test_lanes_in_private_and_shared_memory_at_once():
    counter, private = shared("u4"), device(TARGET).zeros(1, "u4")
    # The last lane leaves the private array as the instruction's hint.
    low, high = private.address & 0xFFFFFFFF, private.address >> 32
    aim = f"s_lshl_b64 exec, 1, 63; v_mov_b32 v4, {low}; v_mov_b32 v5, {high}; s_mov_b64 exec, -1"
    with running(add_u32, counter) as host:
        rounds = launch_for_a_while(looping("flat_atomic_add v[4:5], v2", aim), counter)
    assert (counter.numpy()[0], private.numpy()[0]) == (host.count + 63 * rounds, rounds)


# A buffer of 8 bytes, which cuts an access of 16 short.
SHORT_BUFFER = "s_mov_b64 s[12:13], s[4:5]; s_mov_b32 s14, 8; s_mov_b32 s15, 0x20000"
SCATTERED = "v_lshlrev_b32 v1, 4, v0"
CONTIGUOUS = "v_lshlrev_b32 v1, 3, v0"
tiers = pytest.mark.parametrize("jit", ["0", "always"])


@tiers
@pytest.mark.parametrize(
    ("before", "text"),
    [
        ("", "global_load_dwordx2 v[6:7], v1, s[4:5]"),
        (CONTIGUOUS, "global_load_dwordx2 v[6:7], v1, s[4:5]"),
        (SCATTERED, "global_load_dwordx2 v[6:7], v1, s[4:5]"),
        (SHORT_BUFFER, "buffer_load_dwordx4 v[6:9], off, s[12:15], 0"),
        ("", "s_load_dwordx2 s[10:11], s[4:5], 0; s_waitcnt 0; v_mov_b32 v6, s10; v_mov_b32 v7, s11"),
    ],
)
def test_no_load_is_torn(monkeypatch, jit, before, text):
    monkeypatch.setenv("WAVETANK_JIT", jit)
    note = "s_waitcnt 0; v_cmp_eq_u32 vcc, v6, v7; s_cmp_eq_u64 vcc, exec; s_cbranch_scc1 whole"
    report = "v_mov_b32 v10, 0; global_store_dword v10, v2, s[4:5] offset:2040; whole:"
    array = shared("u8", 256)
    with running(flip, array):
        launch_for_a_while(looping(f"{text}; {note}; {report}", before), array)
    assert array.numpy()[-1] == 0


@pytest.mark.parametrize(
    ("before", "text"),
    [
        (CONTIGUOUS, "global_store_dwordx2 v1, v[6:7], s[4:5]"),
        ("s_mov_b64 exec, 1", "global_store_dwordx2 v1, v[6:7], s[4:5]"),
        (SHORT_BUFFER, "buffer_store_dwordx4 v[6:9], off, s[12:15], 0"),
        ("", "s_mov_b32 s7, s6; s_store_dwordx2 s[6:7], s[4:5], 0"),
    ],
)
def test_no_store_is_torn(before, text):
    array = shared("u8", 256)
    with running(look_for_tears, array) as host:
        launch_for_a_while(looping(f"v_mov_b32 v6, s6; v_mov_b32 v7, s6; {text}", before), array)
    assert (host.tears, array.numpy()[0]) == (0, 0x1_00000001)


@tiers
@pytest.mark.parametrize(
    "poll",
    [
        "global_load_dword v6, v1, s[4:5] glc; s_waitcnt 0; v_readfirstlane_b32 s10, v6",
        "s_load_dword s10, s[4:5], 0 glc; s_waitcnt 0",
    ],
)
def test_a_kernel_that_spins_sees_the_host_and_the_host_sees_it(monkeypatch, jit, poll):
    monkeypatch.setenv("WAVETANK_JIT", jit)
    signal = "v_lshlrev_b32 v7, 2, v0; global_store_dword v7, v2, s[4:5] offset:4"
    wait = f"spin:; {signal}; {poll}; s_cmp_eq_u32 s10, 0; s_cbranch_scc1 spin"
    array = shared("u4", 65)
    memory = array.allocation.data

    def answer():
        end = time.monotonic() + 60
        while not memory[1] and time.monotonic() < end:
            time.sleep(0.001)
        memory[0] = 7 if memory[1] else 1

    (thread := threading.Thread(target=answer)).start()
    looping("v_mov_b32 v6, s10; global_store_dword v7, v6, s[4:5] offset:4", wait)[1, 64](array)
    thread.join()
    assert set(memory) == {7}
