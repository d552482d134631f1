"""A device outlives faults, Ctrl-C, other threads and many launches."""

import gc
import itertools
import os
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import wavetank as wt
from tests.alone import alone

SAXPY = Path(__file__).parents[2] / "examples" / "saxpy.hip"
N = 64


def saxpy(chip="rx5700xt"):
    return wt.Device(chip).compile(SAXPY)["saxpy"][1, N]


def assert_works(launch):
    x, y = np.arange(N, dtype=np.float32), launch.device.array(np.ones(N, np.float32))
    launch(2.0, x, y, N)
    assert y.numpy().tolist() == [2 * i + 1 for i in range(N)]


def cycles(launch):
    return launch.profile(2.0, np.ones(N, np.float32), np.ones(N, np.float32), N).cycles


def is_free_for_another_thread(device):
    def take():
        if taken := device.lock.acquire(blocking=False):
            device.lock.release()
        return taken

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(take).result()


@pytest.mark.parametrize("way", ["__call__", "profile", "estimate"])
def test_a_device_works_after_a_fault(way):
    launch, short = saxpy(), np.ones(N // 2, np.float32)
    before = cycles(launch)
    mapped = len(launch.device.memory.allocations)
    with pytest.raises(wt.KernelFault, match="out-of-bounds"):
        getattr(launch, way)(2.0, short, short.copy(), N)
    assert len(launch.device.memory.allocations) == mapped
    assert is_free_for_another_thread(launch.device)
    assert cycles(launch) == before
    assert_works(launch)


def interrupt(step, action):
    """Raise KeyboardInterrupt at a place where Python looks for signals. False if it ended first."""
    steps = itertools.count()

    def watch(frame, event, argument):
        if event in ("call", "c_return") and next(steps) == step:
            raise KeyboardInterrupt

    gc.disable()  # A finalizer would swallow it.
    try:
        sys.setprofile(watch)
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
        gc.enable()
    return next(steps) > step


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("way", "stride"), [("__call__", 1), ("profile", 37), ("check", 149)])
def test_a_device_works_after_ctrl_c_anywhere_in_a_launch(way, stride):
    launch, x = saxpy(), np.ones(N, np.float32)
    kept = launch.device.array(x)
    getattr(launch, way)(0.0, x, kept, N)
    before = cycles(launch)
    for step in itertools.count(0, stride):
        if not interrupt(step, lambda: getattr(launch, way)(0.0, x, kept, N)):
            break
        assert_works(launch)
    assert step > 50
    assert is_free_for_another_thread(launch.device)
    assert kept.numpy().tolist() == [1] * N
    assert cycles(launch) == before
    assert all(each.persistent for each in launch.device.memory.allocations)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("way", ["__call__", "profile"])
def test_a_kernel_works_after_ctrl_c_in_its_first_launch(way):
    """That is when its code is loaded and translated."""
    warm, x = saxpy(), np.ones(N, np.float32)
    before = cycles(warm)
    for step in itertools.count(0, 29 if os.environ.get("WAVETANK_SOAK") else 499):
        launch = warm.device.load(warm.kernel.code)["saxpy"][1, N]
        if not interrupt(step, lambda launch=launch: getattr(launch, way)(0.0, x, x, N)):
            break
        assert_works(launch)
        assert cycles(launch) == before
    assert step > 1000


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_device_works_after_ctrl_c_anywhere_in_making_or_freeing_an_array():
    launch = saxpy()
    assert_works(launch)
    for step in itertools.count():
        first, last = launch.device.zeros(N), launch.device.array(np.ones(N, np.float32))
        if not interrupt(step, lambda first=first: (first.free(), launch.device.zeros(N))):
            break
        launch(2.0, np.ones(N, np.float32), last, N)
        assert last.numpy().tolist() == [3] * N
    assert step > 20


def work(chip, start):
    start.wait()
    launch = saxpy(chip)
    for _ in range(20):
        assert_works(launch)
    assert launch.check(2.0, np.ones(N, np.float32), np.ones(N, np.float32), N) == []
    return [cycles(launch) for _ in range(5)]


def test_two_devices_in_two_threads_give_what_each_gives_alone():
    chips, start = ["rx5700xt", "vega64"], threading.Barrier(2)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as pool:
            together = list(pool.map(work, chips, [start] * 2))
    finally:
        sys.setswitchinterval(interval)
    assert together == [work(chip, threading.Barrier(1)) for chip in chips]


def test_two_threads_share_one_device():
    launch, x = saxpy(), np.ones(N, np.float32)
    total = launch.device.zeros(N)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: launch(1.0, x, total, N), range(200)))
    assert total.numpy().tolist() == [200] * N


def held(device):
    gc.collect()
    device.check_room("nothing", 0)  # It releases the arrays that were collected.
    own = Path("/proc/self")
    return {
        "allocations": len(device.memory.allocations),
        "objects": len(gc.get_objects()),
        "blocks": sys.getallocatedblocks(),
        "threads": threading.active_count(),
        "files": len(os.listdir(own / "fd")) if own.exists() else 0,
        "mappings": len((own / "maps").read_text().splitlines()) if own.exists() else 0,
        "pages": int((own / "statm").read_text().split()[1]) if own.exists() else 0,
    }


def growth_over(way, count):
    """That of each thing held, in each of three rounds of so many launches."""
    kernel, x = saxpy().kernel, np.ones(N, np.float32)
    device = kernel.module.device

    def launch(times):
        for index in range(times):
            getattr(kernel[1, N], way)(2.0, x, x.copy() if index % 10 else device.zeros(N), N)

    for _ in range(300):  # Fills the list of freed addresses, which has a bound.
        device.zeros(N)
    launch(30)
    states = [held(device)]
    for _ in range(3):
        launch(count)
        states.append(held(device))
    return {name: np.diff([state[name] for state in states]).tolist() for name in states[0]}


@pytest.mark.parametrize(("way", "count"), [("__call__", 10_000), ("profile", 150), ("check", 150)])
def test_many_launches_leak_nothing(way, count):
    """WAVETANK_SOAK=1 makes each round ten thousand launches."""
    rounds = alone(growth_over, way, 10_000 if os.environ.get("WAVETANK_SOAK") else count)
    assert rounds["allocations"] == rounds["files"] == [0, 0, 0]
    assert sum(rounds["threads"]) <= 0
    # A leak grows in every round, and what is set up on first need does not.
    growth = {name: min(amounts) for name, amounts in rounds.items()}
    assert max(growth["objects"], growth["mappings"]) < 100, growth
    assert growth["blocks"] < 1000, growth
    assert growth["pages"] < 2000, growth


def test_a_device_that_nothing_refers_to_is_freed():
    launch = saxpy()
    launch.device.stream().launch(launch, 2.0, np.ones(N, np.float32), launch.device.zeros(N), N)
    device = weakref.ref(launch.device)
    del launch
    gc.collect()
    gc.collect()
    assert device() is None
