"""A script for `check --portable`. Each kernel's name says whether its results may be reported."""

import os
import sys

import numpy as np

import wavetank as wt

SOURCE = """
__global__ void bad_mask(int* out) { out[threadIdx.x] = __popc((unsigned)__ballot(threadIdx.x >= 32)); }
__global__ void bad_unwritten(int* out) { if (__ballot(1) == 0xffffffff && !threadIdx.x) *out = 1; }
__global__ void bad_seeded(const float* in, float* out) { out[threadIdx.x] = in[__lane_id()]; }
__global__ void bad_on_device(int* out) { out[threadIdx.x] = __lane_id(); }
__global__ void good_copy(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void good_partials(const float* in, float* partials) {
    float sum = in[threadIdx.x];
    for (int distance = warpSize / 2; distance; distance /= 2) sum += __shfl_xor(sum, distance);
    if (!__lane_id()) partials[threadIdx.x / warpSize] = sum;
}
__global__ void good_total(const float* partials, float* total) { *total = partials[0] + partials[1]; }
__global__ void good_timer(long* ticks) { *ticks = clock64() + warpSize; }
__global__ void good_pointer(long* out) { *out = (long)out + warpSize; }
__global__ void good_append(int* count, int* out) { out[atomicAdd(count, 1)] = threadIdx.x ^ warpSize % 64; }
__global__ void good_sized(int* out) { out[blockIdx.x] = gridDim.x; }
__global__ void noise(const float* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }
__global__ void constant_noise(int* out) { *out = NOISE; }
"""

noise = int.from_bytes(os.urandom(3)) if "noisy" in sys.argv else 0
gpu = wt.Device()
kernels = gpu.compile(SOURCE, "hip", defines={"NOISE": noise})
values = np.random.default_rng().random(64, np.float32)


def zeros(dtype, count=64):
    return np.zeros(count, dtype)


if noise:
    kernels["noise"][1, 64](values + noise, zeros("f"))
    kernels["constant_noise"][1, 1](zeros("i"))
    sys.exit()
kernels["bad_mask"][1, 64](zeros("i"))
kernels["bad_unwritten"][1, 64](zeros("i"))
kernels["bad_seeded"][1, 64](np.random.rand(64).astype("f"), zeros("f"))
kernels["bad_on_device"][1, 64](array := gpu.zeros(64, np.int32))
array.numpy()
kernels["good_copy"][1, 64](values, np.empty(1000, "f"))
kernels["good_partials"][1, 64](values, partials := zeros("f", 2))
kernels["good_total"][1, 1](partials, zeros("f", 1))
kernels["good_timer"][1, 1](zeros("l"))
kernels["good_pointer"][1, 1](zeros("l"))
kernels["good_append"][1, 64](zeros("i", 1), zeros("i"))
kernels["good_sized"][gpu.chip.cus, 1](zeros("i", gpu.chip.cus))
