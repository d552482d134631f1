// A host function in a stream of its own works on a download, and a third stream uploads its result.
#include "common.h"

static void negate(void* values) {
    for (int i = 0; i < N; ++i) static_cast<int*>(values)[i] *= -1;
}

int main() {
    hipStream_t before = new_stream(), host = new_stream(), after = new_stream();
    hipEvent_t downloaded = new_event(), negated = new_event();
    int *x = on_device(N), *y = on_device(N), *stage = pinned(N), *result = managed(N);
    count_from<<<ON(before, N)>>>(x, 0);
    hipMemcpyAsync(stage, x, BYTES, hipMemcpyDeviceToHost, before);
    hipEventRecord(downloaded, before);
    hipStreamWaitEvent(host, downloaded, 0);
    hipLaunchHostFunc(host, negate, stage);
    hipEventRecord(negated, host);
    hipStreamWaitEvent(after, negated, 0);
    hipMemcpyAsync(y, stage, BYTES, hipMemcpyHostToDevice, after);
    scale<<<ON(after, N)>>>(result, y, 2);
    hipStreamSynchronize(after);
    return differs(result, N, [](int i) { return -2 * i; });
}
