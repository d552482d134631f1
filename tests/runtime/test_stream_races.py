"""Races between the Python API's streams, under the checks of a script or a test."""

import numpy as np
import pytest

import wavetank as wt
from wavetank.frontends import testing

SOURCE = 'extern "C" __global__ void add(int* y, const int* x) { y[threadIdx.x] += x[threadIdx.x]; }'
ORDERS = {
    "a wait": lambda first, second: second.wait(first),
    "an event": lambda first, second: second.wait(first.record()),
    "the host": lambda first, second: first.synchronize(),
    "the clock": lambda first, second: first.device.clock.synchronize(),
}


@pytest.fixture
def parts():
    gpu = wt.Device("rx5700xt")
    return gpu, gpu.compile(SOURCE, "hip")["add"][1, 32], gpu.zeros(64, np.int32), gpu.zeros(64, np.int32)


def report_of(work):
    try:
        with testing.no_findings():
            work()
    except testing.Failure as failure:
        return " ".join(str(failure).split())
    return ""


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("order", [None, *ORDERS])
def test_a_launch_must_wait_for_an_upload_in_another_stream(parts, order, timed):
    gpu, add, x, y = parts
    copy, compute = gpu.stream("copy", timed=timed), gpu.stream("compute", timed=timed)

    def work():
        copy.upload(x, np.ones(64, np.int32))
        ORDERS.get(order, lambda *streams: None)(copy, compute)
        compute.launch(add, y, x)
        assert compute.download(y)[0] == 1

    report = report_of(work)
    if order:
        assert report == ""
        return
    assert "add in stream 'compute' reads what upload in stream 'copy' writes" in report
    assert "copy.upload(x, np.ones(64, np.int32))" in report


@pytest.mark.parametrize(("start", "is_race"), [(31, True), (32, False)])
def test_only_the_bytes_that_a_kernel_touches_count_on_a_peer_too(parts, start, is_race):
    gpu, add, _, y = parts
    first, second = gpu.peer().stream(timed=False), gpu.stream(timed=False)
    there = first.device.zeros(64, np.int32)

    def work():
        first.write(there, [1], start)
        second.launch(add, y, there)

    assert ("offset 124" in report_of(work)) == is_race


@pytest.mark.parametrize(("left", "is_race"), [(7, True), (8, False)])
def test_boxes_of_an_image_race_if_they_overlap(parts, left, is_race):
    gpu, add, x, y = parts
    image, first, second = (
        gpu.image((16, 16), "rgba8_unorm"),
        gpu.stream(timed=False),
        gpu.stream(timed=False),
    )

    def work():
        add(y, x)
        first.fill(image, 1, (0, 0, 8, 16))
        second.fill(image, 0, (left, 0, 8, 16))

    assert ("write-after-write race" in report_of(work)) == is_race


def test_what_the_host_has_read_and_work_in_no_stream_come_after_the_streams(parts):
    gpu, add, x, y = parts
    first, second = gpu.stream(timed=False), gpu.stream(timed=False)

    def work():
        first.launch(add, y, x)
        first.download(y)
        second.launch(add, x, y)
        x.numpy()
        first.fill(x, 1)
        add(y, x)
        second.copy(x, y)

    assert report_of(work) == ""


HASHING = """
extern "C" __global__ void clear(int* table) { table[threadIdx.x] = 0; }
extern "C" __global__ void insert(int* table) {
    for (int at = threadIdx.x; atomicCAS(table + at, 0, threadIdx.x + 1);) at = (at + 1) % 64;
}
"""


@pytest.mark.parametrize("waits", [False, True])
def test_a_hash_table_s_swaps_are_no_lock(parts, waits):
    gpu, _, table, _ = parts
    module, first, second = gpu.compile(HASHING, "hip"), gpu.stream(timed=False), gpu.stream(timed=False)

    def work():
        first.launch(module["clear"][1, 64], table)
        if waits:
            second.wait(first)
        second.launch(module["insert"][1, 32], table)
        gpu.clock.synchronize()

    assert ("race" in report_of(work)) != waits
