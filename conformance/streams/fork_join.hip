// One stream makes an input, four work on a quarter each, and the first gathers them.
#include "common.h"

int main() {
    hipStream_t first = new_stream();
    hipEvent_t forked = new_event();
    int *in = on_device(4 * N), *out = on_device(4 * N), *result = pinned(4 * N);
    count_from<<<ON(first, 4 * N)>>>(in, 0);
    hipEventRecord(forked, first);
    for (int part = 0; part < 4; ++part) {
        hipStream_t worker = new_stream();
        hipEvent_t done = new_event();
        hipStreamWaitEvent(worker, forked, 0);
        scale<<<ON(worker, N)>>>(out + part * N, in + part * N, part);
        hipEventRecord(done, worker);
        hipStreamWaitEvent(first, done, 0);
    }
    hipMemcpyAsync(result, out, 4 * BYTES, hipMemcpyDeviceToHost, first);
    hipStreamSynchronize(first);
    return differs(result, 4 * N, [](int i) { return i / N * i; });
}
