// y = x @ w.T on the operands that the NPU takes: x is bfloat16 [M, K], and w is int4 [N, K] with a bfloat16
// scale for each 32 weights. K is a multiple of 32. One source serves every chip, so it uses no matrix cores.
#include <hip/hip_runtime.h>

__device__ float low(unsigned pair) { return __uint_as_float(pair << 16); }
__device__ float high(unsigned pair) { return __uint_as_float(pair & 0xffff0000); }
__device__ float weight(unsigned eight, int i) { return (int)(eight << (28 - 4 * i)) >> 28; }

// Each 32 work-items make one output, and each of them takes 32 weights at a time.
extern "C" __global__ __launch_bounds__(256) void gemv(
    const uint4 *x, const uint4 *w, const unsigned short *scales, float *y, int m, int n, int k) {
  int output = blockIdx.x * 8 + threadIdx.x / 32, groups = k / 32;
  if (output >= n) return;
  float sum = 0;
  for (int group = threadIdx.x % 32; group < groups; group += 32) {
    uint4 packed = w[output * groups + group];
    unsigned eights[4] = {packed.x, packed.y, packed.z, packed.w};
    float part = 0;
    for (int i = 0; i < 4; i++) {
      uint4 eight = x[group * 4 + i];
      unsigned pairs[4] = {eight.x, eight.y, eight.z, eight.w};
      for (int j = 0; j < 4; j++)
        part += low(pairs[j]) * weight(eights[i], 2 * j) + high(pairs[j]) * weight(eights[i], 2 * j + 1);
    }
    sum += part * low(scales[output * groups + group]);
  }
  for (int distance = 16; distance; distance /= 2) sum += __shfl_xor(sum, distance, 32);
  if (threadIdx.x % 32 == 0) y[output] = sum;
}

// A workgroup makes a TILE x TILE block of y, from slices of x and of dequantised w in LDS.
constexpr int EACH = TILE / 16;

extern "C" __global__ __launch_bounds__(256) void gemm(
    const uint4 *x, const unsigned *w, const unsigned short *scales, float *y, int m, int n, int k) {
  __shared__ __attribute__((aligned(16))) float xs[32][TILE + EACH], ws[32][TILE + EACH];
  int top = blockIdx.y * TILE, left = blockIdx.x * TILE, groups = k / 32;
  int row = threadIdx.x / 16 * EACH, column = threadIdx.x % 16 * EACH;
  int line = threadIdx.x / 4 % TILE, part = threadIdx.x % 4;
  int input = min(top + line, m - 1) * groups, output = min(left + line, n - 1) * groups;
  float sums[EACH][EACH] = {};
  uint4 eight = x[input * 4 + part];
  unsigned weights = w[output * 4 + part], scale = scales[output];
  for (int group = 0; group < groups; group++) {
    unsigned pairs[4] = {eight.x, eight.y, eight.z, eight.w};
    if (threadIdx.x < 4 * TILE)
      for (int i = 0; i < 8; i++) {
        xs[part * 8 + i][line] = i % 2 ? high(pairs[i / 2]) : low(pairs[i / 2]);
        ws[part * 8 + i][line] = weight(weights, i) * low(scale);
      }
    __syncthreads();
    int next = min(group + 1, groups - 1);  // Its loads are in flight while this slice is multiplied.
    eight = x[(input + next) * 4 + part], weights = w[(output + next) * 4 + part], scale = scales[output + next];
#pragma unroll 8
    for (int step = 0; step < 32; step++)
      for (int i = 0; i < EACH; i++)
        for (int j = 0; j < EACH; j++) sums[i][j] += xs[step][row + i] * ws[step][column + j];
    __syncthreads();
  }
  for (int i = 0; i < EACH; i++)
    for (int j = 0; j < EACH; j++)
      if (top + row + i < m && left + column + j < n) y[(top + row + i) * n + left + column + j] = sums[i][j];
}
