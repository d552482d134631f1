"""32-bit indices that wrap to a valid place, and arithmetic that wraps on purpose."""

import numpy as np
import pytest

from tests.sanitizer.rig import CDNA3, RDNA1, RDNA3, device, hip, ints, only

SOURCE = r"""
template <class Index> __device__ void mark(char* p, Index row, Index stride) {
    p[(Index(threadIdx.x) + row) * stride + 1] = 1;
}
__global__ void by_int(char* p, int row, int stride) { mark<int>(p, row, stride); }
__global__ void by_unsigned(char* p, int row, int stride) { mark<unsigned>(p, row, stride); }
__global__ void by_long(char* p, int row, int stride) { mark<long>(p, row, stride); }

#define RANDOM ((threadIdx.x + 1) * 2654435761u)
__global__ void hashed(int* out, int n) { atomicAdd(&out[RANDOM >> 26], n); }
__global__ void reduced(int* out, int n) {
    for (int lap = 0, size = (n + n) * n; lap < n; lap++) {
        int first = (RANDOM ^ out[511 - lap]) % size, second = (RANDOM >> 1 ^ out[500 - lap]) % size;
        atomicAdd(&out[first + 1], 1), atomicAdd(&out[second], 1);
    }
}
__global__ void divided(int* out, int n) { int i = RANDOM / (n * n * 4000000); atomicAdd(&out[i], 1); }
__global__ void backwards(int* out, int n) { out[320 + threadIdx.x * unsigned(-n)] = 1; }
"""
CHIPS = [RDNA1, CDNA3, RDNA3]
ROW, STRIDE = 4, (1 << 30) + 64  # Their product is 256 more than 2^32.


@pytest.mark.parametrize("chip", CHIPS)
def test_a_signed_index_may_not_overflow(chip):
    launch = hip(SOURCE, chip)["by_int"][1, 1]
    assert launch.check(np.zeros(512, np.int8), ROW, 64) == []
    message = only(launch.check(np.zeros(512, np.int8), ROW, STRIDE), "out-of-bounds").message
    assert f"is {ROW * STRIDE:,}, but gives 256" in message


@pytest.mark.parametrize("chip", CHIPS)
def test_an_unsigned_index_may_not_wrap_where_the_whole_number_would_be_in_the_buffer(chip):
    module, large = hip(SOURCE, chip), device(chip).empty((1 << 32) + 512, np.int8)
    assert "wraps" in only(module["by_unsigned"][1, 1].check(large, ROW, STRIDE), "out-of-bounds").message
    assert module["by_long"][1, 1].check(large, ROW, STRIDE) == []
    large.free()
    assert module["by_unsigned"][1, 1].check(np.zeros(512, np.int8), ROW, STRIDE) == []


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", ["hashed", "reduced", "divided", "backwards"])
def test_what_wraps_on_purpose_is_clean(name, chip):
    assert hip(SOURCE, chip)[name][1, 64].check(ints(512), 5) == []
