// Uploads, kernels and downloads each have a stream, and pass chunks through two pairs of buffers.
#include "common.h"

int main() {
    constexpr int CHUNKS = 6;
    hipStream_t up = new_stream(), work = new_stream(), down = new_stream();
    int *source = pinned(CHUNKS * N), *result = pinned(CHUNKS * N);
    int *in[] = {on_device(N), on_device(N)}, *out[] = {on_device(N), on_device(N)};
    hipEvent_t loaded = new_event(), computed[] = {new_event(), new_event()}, drained[] = {new_event(), new_event()};
    for (int i = 0; i < CHUNKS * N; ++i) source[i] = i;
    for (int chunk = 0, slot = 0; chunk < CHUNKS; ++chunk, slot ^= 1) {
        hipStreamWaitEvent(up, computed[slot], 0);
        hipMemcpyAsync(in[slot], source + chunk * N, BYTES, hipMemcpyHostToDevice, up);
        hipEventRecord(loaded, up);
        hipStreamWaitEvent(work, loaded, 0);
        hipStreamWaitEvent(work, drained[slot], 0);
        scale<<<ON(work, N)>>>(out[slot], in[slot], 3);
        hipEventRecord(computed[slot], work);
        hipStreamWaitEvent(down, computed[slot], 0);
        hipMemcpyAsync(result + chunk * N, out[slot], BYTES, hipMemcpyDeviceToHost, down);
        hipEventRecord(drained[slot], down);
    }
    hipStreamSynchronize(down);
    return differs(result, CHUNKS * N, [](int i) { return 3 * i; });
}
