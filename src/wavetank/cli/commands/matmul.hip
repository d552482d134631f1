// C = A * B for square, row-major matrices, written twice. Launch with TILE x TILE workgroups.
#include <hip/hip_runtime.h>

#ifndef TILE
#define TILE 16
#endif

// Each work-item reads a whole row of A and a whole column of B from global memory.
__global__ void matmul_naive(const float* a, const float* b, float* c, int n) {
    int row = blockIdx.y * TILE + threadIdx.y;
    int col = blockIdx.x * TILE + threadIdx.x;
    if (row >= n || col >= n) return;

    float sum = 0.0f;
    for (int k = 0; k < n; k++) {
        sum += a[row * n + k] * b[k * n + col];
    }
    c[row * n + col] = sum;
}

// The workgroup copies a tile of each matrix to LDS, where every element is then used TILE times.
__global__ void matmul_tiled(const float* a, const float* b, float* c, int n) {
    __shared__ float tile_a[TILE][TILE];
    __shared__ float tile_b[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y;
    int col = blockIdx.x * TILE + x;

    float sum = 0.0f;
    for (int k0 = 0; k0 < n; k0 += TILE) {
        // Work-items past the edge load zeros, since all must reach the barriers.
        tile_a[y][x] = row < n && k0 + x < n ? a[row * n + k0 + x] : 0.0f;
        tile_b[y][x] = k0 + y < n && col < n ? b[(k0 + y) * n + col] : 0.0f;
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            sum += tile_a[y][k] * tile_b[k][x];
        }
        __syncthreads();
    }
    if (row < n && col < n) c[row * n + col] = sum;
}
