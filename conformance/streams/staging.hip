// The host fills two pinned buffers in turn, each once its last upload has ended.
#include "common.h"

int main() {
    constexpr int CHUNKS = 5;
    hipStream_t streams[] = {new_stream(), new_stream()};
    hipEvent_t sent[] = {new_event(), new_event()};
    int *stages[] = {pinned(N), pinned(N)}, *all = on_device(CHUNKS * N);
    for (int chunk = 0, slot = 0; chunk < CHUNKS; ++chunk, slot ^= 1) {
        hipEventSynchronize(sent[slot]);
        for (int i = 0; i < N; ++i) stages[slot][i] = chunk * N + i;
        hipMemcpyAsync(all + chunk * N, stages[slot], BYTES, hipMemcpyHostToDevice, streams[slot]);
        hipEventRecord(sent[slot], streams[slot]);
        scale<<<ON(streams[slot], N)>>>(all + chunk * N, all + chunk * N, 2);
    }
    hipStreamSynchronize(streams[0]);
    hipStreamSynchronize(streams[1]);
    std::vector<int> result(CHUNKS * N);
    hipMemcpy(result.data(), all, CHUNKS * BYTES, hipMemcpyDeviceToHost);
    return differs(result.data(), CHUNKS * N, [](int i) { return 2 * i; });
}
