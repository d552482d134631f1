// A table of running sums, in tiles. Each row has a stream, and a tile needs those above it and to its left.
#include "common.h"

constexpr int SIDE = 3;

__global__ void tile(int* own, const int* above, const int* left) {
    own[ITEM] = above || left ? (above ? above[ITEM] : 0) + (left ? left[ITEM] : 0) : ITEM;
}

int main() {
    int *table = on_device(SIDE * SIDE * N), *result = pinned(N);
    hipEvent_t done[SIDE] = {new_event(), new_event(), new_event()};
    hipStream_t out = new_stream();
    for (int row = 0; row < SIDE; ++row) {
        hipStream_t stream = new_stream();
        for (int column = 0; column < SIDE; ++column) {
            int* own = table + (row * SIDE + column) * N;
            hipStreamWaitEvent(stream, done[column], 0);
            tile<<<ON(stream, N)>>>(own, row ? own - SIDE * N : nullptr, column ? own - N : nullptr);
            hipEventRecord(done[column], stream);
        }
    }
    hipEventSynchronize(done[SIDE - 1]);
    hipMemcpyAsync(result, table + (SIDE * SIDE - 1) * N, BYTES, hipMemcpyDeviceToHost, out);
    while (hipStreamQuery(out) == hipErrorNotReady) {}
    return differs(result, N, [](int i) { return 6 * i; });  // The paths through the table: 4 choose 2.
}
