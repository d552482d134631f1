"""Views of one array lie as far apart for a kernel as they do on the host."""

import mmap

import numpy as np
import pytest

import wavetank as wt

SOURCE = """struct Span { const float* begin; const float* end; };
__global__ void where(const void* a, const void* b, long* out) { out[0] = long(a), out[1] = long(b); }
__global__ void total(const float* begin, const float* end, float* out) {
  float sum = 0;
  for (auto p = begin; p < end; p++) sum += p[threadIdx.x];
  *out = sum;
}
__global__ void length(int unused, Span span, long* out) { *out = span.end - span.begin; }
__global__ void put(float* a, const float* b, int at) { a[at] = 7; }
__global__ void wide(const float4* a, const float* b, float4* out) { out[threadIdx.x] = a[threadIdx.x]; }
__global__ void shift(float* to, const float* from) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = from[i] + 1;
}
"""


@pytest.fixture(scope="module")
def module():
    return wt.Device(instruction_budget=100_000).compile(SOURCE, lang="hip")


def floats(count=16):
    return np.arange(count, dtype=np.float32)


def read_only(view):
    view.flags.writeable = False
    return view


def addresses(module, a, b):
    out = np.zeros(2, np.int64)
    module["where"][1, 1](a, b, out)
    return out.tolist()


def distance(module, a, b):
    first, second = addresses(module, a, b)
    return second - first


PAIRS = {
    "inside": lambda x: (x, x[8:]),
    "same start": lambda x: (x, x[:8]),
    "overlapping": lambda x: (x[2:10], x[6:]),
    "side by side": lambda x: (x[:8], x[8:]),
    "apart": lambda x: (x[12:], x[:3]),
    "rows": lambda x: tuple(x.reshape(4, 4)[::3]),
    "types": lambda x: (x[:2], x.view(np.uint8)[33:]),
    "read-only": lambda x: (read_only(x[:]), x[4:6]),
    "empty end": lambda x: (x, np.ndarray(0, x.dtype, x, x.nbytes)),
    "empty and apart": lambda x: (x[:2], np.ndarray(0, x.dtype, x, 40)),
    "strided": lambda x: (x[:2], np.lib.stride_tricks.as_strided(x[9:], (2,), (4,))),
    "memoryview": lambda x: (x[:2], memoryview(x)[9:]),
}


@pytest.mark.parametrize("name", PAIRS)
def test_distances(module, name):
    a, b = PAIRS[name](floats())
    assert distance(module, a, b) == np.asarray(b).ctypes.data - a.ctypes.data


@pytest.mark.parametrize("make", [bytes, bytearray, lambda size: mmap.mmap(-1, size)])
def test_parts_of_a_buffer(module, make):
    data = make(20_000)
    assert distance(module, np.frombuffer(data, np.uint8, 4, 4), memoryview(data)[15_000:]) == 14_996


def test_tensors(module):
    torch = pytest.importorskip("torch")
    x, y = torch.zeros(16), floats()
    assert distance(module, x[:2], x[9:]) == 36
    assert distance(module, x[1:], x[16:]) == 60
    assert distance(module, x.numpy()[:2], x.bfloat16().new_empty(0).set_(x.untyped_storage())[20:]) == 40
    assert distance(module, y[:2], torch.from_numpy(y)[9:]) == 36


def test_other_arrays_stay_far_apart(module):
    assert abs(distance(module, floats(), floats())) > 1 << 32


def test_a_view_is_aligned_as_in_an_array_that_starts_a_page(module):
    x = floats(4000)
    assert [each % 4096 for each in addresses(module, x[3:], floats()[:5])] == [12, 0]
    assert addresses(module, x[1027:], None)[0] % 4096 == 12
    assert addresses(module, np.frombuffer(bytes(99), np.float32, 8, 3), None)[0] % 4096 == 0


def test_pointers_in_a_struct(module):
    x, out = floats(), np.zeros(1, np.int64)
    module["length"][1, 1](0, (x[1:2], x[11:]), out)
    assert out[0] == 10


@pytest.mark.parametrize("way", ["run", "check", "profile", "sample", "debug"])
def test_a_walk_from_one_view_to_another(module, way):
    x, out, launch = floats(), np.zeros(1, np.float32), module["total"][1, 1]
    arguments = x[2:8], x[8:], out
    if way == "run":
        launch(*arguments)
    elif way == "check":
        assert not launch.check(*arguments)
    elif way == "debug":
        with launch.debug(*arguments) as debugger:
            debugger.resume()
    else:
        assert launch.profile(*arguments, sample=way == "sample").what_ifs
    assert out[0] == sum(range(2, 8))


@pytest.mark.parametrize(
    ("views", "at", "buffer", "offset", "words"),
    [
        (lambda x: (x[:4], x[12:]), 4, "a", 16, "out-of-bounds"),
        (lambda x: (x[4:8], x[6:12]), -1, "a", -4, "out-of-bounds"),
        (lambda x: (x[4:8], x[6:12]), 8, "b", 24, "element 6 of 6"),
        (lambda x: (x[:4], read_only(x[4:])), 4, "b", 0, "read-only"),
        (lambda x: (x[4:8], read_only(x[:])), -1, "b", 12, "read-only"),
    ],
)
def test_only_what_was_passed_can_be_written(module, views, at, buffer, offset, words):
    x, launch = floats(), module["put"][1, 1]
    with pytest.raises(wt.KernelFault, match=words) as caught:
        launch(*views(x), at)
    assert (caught.value.buffer, caught.value.offset) == (f"argument '{buffer}'", offset)
    assert [(each.buffer, each.offset) for each in launch.check(*views(x), at)] == [
        (f"argument '{buffer}'", offset)
    ]
    np.testing.assert_array_equal(x, floats())
    launch(*views(x), 3)
    assert np.count_nonzero(x != floats()) <= 1
    assert views(x)[0][3] == 7


def test_a_load_may_span_two_views(module):
    x, out = floats(), np.zeros(16, np.float32)
    module["wide"][1, 4](read_only(x[:6]), x[6:], out)
    np.testing.assert_array_equal(out, x)


def test_a_race_through_overlapping_views(module):
    x = floats(256)
    (race,) = module["shift"][2, 64].check(x[64:192], x[:128])
    assert (race.kind, race.buffer, race.offset) == ("race", "argument 'to'", 0)
    assert not module["shift"][2, 64].check(x[128:], x[:128])
