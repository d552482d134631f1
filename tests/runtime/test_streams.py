"""Streams: what their commands do, and when."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wavetank as wt
from wavetank.record import schema, storage
from wavetank.timing.engines import Engine

SAXPY = Path(__file__).parents[2] / "examples" / "saxpy.hip"
N = 1024
ONES = np.ones(N, np.float32)


@pytest.fixture
def gpu():
    return wt.Device("rx5700xt")


def saxpy(gpu, groups=N // 64):
    n = 64 * groups
    return gpu.compile(SAXPY)["saxpy"][groups, 64], 2.0, gpu.zeros(n), gpu.zeros(n), n


@pytest.mark.parametrize("timed", [True, False])
def test_commands_move_the_right_bytes(gpu, timed):
    stream, (launch, a, x, y, n) = gpu.stream(timed=timed), saxpy(gpu)
    other = gpu.zeros(N)
    stream.upload(x, np.arange(N, dtype=np.float32))
    stream.fill(y, 1)
    stream.write(y, [5, 6], start=N - 2)
    result = stream.launch(launch, a, x, y, n)
    stream.copy(other, y)
    assert stream.download(other).tolist() == [2 * i + 1 for i in range(N - 2)] + [2 * N + 1, 2 * N + 4]
    assert isinstance(result, wt.Profile if timed else wt.Result)
    assert (stream.record().cycle > 0) == timed


@pytest.mark.parametrize("timed", [True, False])
def test_commands_on_images(gpu, timed):
    stream, (image, other) = gpu.stream(timed=timed), (gpu.image((10, 20), "rgba8_uint") for _ in range(2))
    stream.clear(image, (1, 2, 3, 4))
    stream.fill(image, 9, box=(15, 2, 100, 3))
    stream.barrier(image)
    stream.copy(other, image)
    stream.present(other)
    expected = np.full((10, 20, 4), (1, 2, 3, 4), np.uint8)
    expected[2:5, 15:] = 9
    np.testing.assert_array_equal(stream.download(other), expected)
    stream.upload(other, expected[::-1])
    np.testing.assert_array_equal(other.numpy(), expected[::-1])


@pytest.mark.parametrize(("format", "one"), [("rgba8_unorm", 255), ("rgba16_float", 1), ("rgba8_uint", 1)])
def test_a_colour_is_what_a_shader_would_write(gpu, format, one):
    gpu.stream().clear(image := gpu.image((1, 1), format), (0, 0, 0, 1))
    assert image.numpy().tolist() == [[[0, 0, 0, one]]]


def test_untimed_streams_load_no_timing():
    program = (
        "import sys, wavetank as wt; gpu = wt.Device(); s = gpu.stream(timed=False); a = gpu.zeros(4);"
        "s.upload(a, 1); s.wait(s.record()); s.synchronize(); s.download(a);"
        "print([m for m in sys.modules if m.startswith(('wavetank.timing', 'wavetank.record.schema'))]);"
        "s = gpu.stream(); s.upload(a, 1); print('wavetank.timing.cu.core' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\nFalse\n"


def test_a_copy_takes_its_latency_and_its_bytes():
    gpu = wt.Device("rx5700xt", clock_mhz=1000, pcie_gbps=16, pcie_efficiency=0.5, copy_latency_ns=1000)
    stream = gpu.stream("mine")
    before = stream.record()
    assert stream.upload(gpu.zeros(N), ONES) == (0, 1000 + 4 * N // 8)
    assert stream.record().since(before) == pytest.approx(1.512e-6)
    (row,) = gpu.clock.record.copies
    assert (row.kind, row.queue, row.bytes, row.start, row.cycles) == (
        "host to device",
        "mine",
        4096,
        0,
        1512,
    )
    assert gpu.clock.counters["upload_bytes"] == 4096


@pytest.mark.parametrize("engines", [1, 2])
def test_uploads_take_turns_and_a_download_needs_the_second_engine(engines):
    gpu = wt.Device("rx5700xt", copy_engines=engines)
    first, second = (gpu.stream().upload(gpu.zeros(N), ONES) for _ in range(2))
    gpu.stream().download(gpu.zeros(N))
    assert second.start == first.end
    assert gpu.clock.record.copies[-1].start == (0 if engines == 2 else second.end)


def test_events_and_the_host_hold_commands_back(gpu):
    one, two, array = gpu.stream(), gpu.stream(), gpu.zeros(N)
    upload = one.upload(array, ONES)
    event = one.record()
    later = one.upload(array, ONES)
    assert two.fill(array, 0).start == 0
    two.wait(event)
    assert two.fill(array, 0).start == upload.end
    one.synchronize()
    assert gpu.stream().fill(array, 0).start == later.end
    gpu.clock.synchronize()
    assert gpu.stream().record().cycle == gpu.clock.cycles > later.end


@pytest.mark.parametrize(("groups", "at_once"), [(5, 4), (10, 2), (11, 1)])
def test_kernels_run_together_while_the_20_wgps_suffice(gpu, groups, at_once):
    profiles = [gpu.stream().launch(*saxpy(gpu, groups)) for _ in range(5)]
    assert [profile.start for profile in profiles].count(0) == at_once
    assert [launch.start for launch in gpu.clock.record.launches] == [each.start for each in profiles]


def test_kernels_that_each_need_most_of_dram_take_turns():
    gpu = wt.Device("rx5700xt", dram_gbps=0.5, dram_channels=1)
    first, second = (gpu.stream().launch(*saxpy(gpu, 8)) for _ in range(2))
    assert second.start == first.cycles


def test_a_later_command_takes_a_gap_that_is_long_enough():
    engine = Engine()
    assert [engine.book(10, 10), engine.book(25, 10), engine.book(0, 10)] == [10, 25, 0]
    assert [engine.book(0, 6), engine.book(0, 5), engine.book(0, 1, 0.5), engine.book(0, 3, 0.5)] == [
        35,
        20,
        41,
        41,
    ]
    engine.forget_before(42)
    assert [engine.book(42, 1, 0.5), engine.book(42, 1), engine.book(45, 0)] == [42, 44, 45]


def test_the_record_is_saved_whole(tmp_path):
    gpu = wt.Device("vega64")
    stream, (launch, *arguments) = gpu.stream(), saxpy(gpu)
    stream.upload(arguments[1], ONES)
    stream.launch(launch, *arguments)
    gpu.clock.save(tmp_path / "all.json")
    assert storage.load(tmp_path / "all.json") == gpu.clock.record
    assert "saxpy" in str(gpu.clock)
    gpu.clock.clear()
    assert (gpu.clock.record, gpu.clock.counters["l2_flushes"]) == (schema.Record(), 0)


WRONG = {
    "upload takes a device array or an image": lambda s, array, image: s.upload(ONES, ONES),
    "has the shape": lambda s, array, image: s.upload(array, ONES[:5]),
    "another device": lambda s, array, image: s.download(wt.Device().zeros(1)),
    "alike": lambda s, array, image: s.copy(array, image),
    "one value": lambda s, array, image: s.fill(array, ONES),
    "clear takes an image": lambda s, array, image: s.clear(array),
    "a colour is": lambda s, array, image: s.clear(image, "red"),
    "channels up to 1": lambda s, array, image: s.clear(image, (128, 0, 0, 255)),
    "a box is": lambda s, array, image: s.fill(image, 0, box=(1, 2)),
    "number of a box": lambda s, array, image: s.fill(image, 0, box=(1, 2, -3, 4)),
    "do not fit": lambda s, array, image: s.write(array, [1, 2], start=N - 1),
    "use upload": lambda s, array, image: s.write(array, np.ones(1 << 15, np.float32)),
    "present takes an image": lambda s, array, image: s.present(array),
    "event or a stream": lambda s, array, image: s.wait(3),
    "launches kernel": lambda s, array, image: s.launch(print),
    "no kind of copy": lambda s, array, image: s.place_copy("sideways", 4),
    "been freed": lambda s, array, image: (array.free(), s.fill(array, 0)),
}


@pytest.mark.parametrize("words", WRONG)
def test_a_wrong_command_is_named_and_takes_no_time(gpu, words):
    with pytest.raises(wt.LaunchError, match=words):
        WRONG[words](gpu.stream(), gpu.zeros(N), gpu.image((8, 8)))
    assert (gpu.clock.cycles, gpu.clock.record) == (0, schema.Record())
