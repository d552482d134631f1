// A constant changes between the launches of two streams, one of which the null stream orders by itself.
#include "common.h"

__constant__ int factor;
__global__ void multiples(int* out) { out[ITEM] = factor * ITEM; }

int main() {
    hipStream_t apart = new_stream(), blocking;
    hipStreamCreate(&blocking);
    int* out = on_device(6 * N);
    for (int round = 0; round < 3; ++round) {
        hipMemcpyToSymbol(factor, &round, sizeof round);
        multiples<<<ON(apart, N)>>>(out + 2 * round * N);
        multiples<<<ON(blocking, N)>>>(out + (2 * round + 1) * N);
        hipStreamSynchronize(apart);
        hipStreamSynchronize(blocking);  // Needless: the next copy is in the null stream, which waits for this one.
    }
    std::vector<int> result(6 * N);
    hipMemcpy(result.data(), out, 6 * BYTES, hipMemcpyDeviceToHost);
    return differs(result.data(), 6 * N, [](int i) { return i / (2 * N) * (i % N); });
}
