// Gradients are averaged bucket by bucket in a second stream while later ones are computed, and then applied.
#include "common.h"

int main() {
    constexpr int BUCKETS = 3;
    hipStream_t compute = new_stream(), exchange = new_stream();
    hipEvent_t ready = new_event(), averaged = new_event();
    int *weights = on_device(BUCKETS * N), *gradients = on_device(BUCKETS * N), *result = pinned(BUCKETS * N);
    count_from<<<ON(compute, BUCKETS * N)>>>(weights, 0);
    for (int step = 0; step < 2; ++step) {
        for (int first = 0; first < BUCKETS * N; first += N) {
            scale<<<ON(compute, N)>>>(gradients + first, weights + first, 1);
            hipEventRecord(ready, compute);
            hipStreamWaitEvent(exchange, ready, 0);
            scale<<<ON(exchange, N)>>>(gradients + first, gradients + first, 2);
        }
        hipEventRecord(averaged, exchange);
        hipStreamWaitEvent(compute, averaged, 0);
        add<<<ON(compute, BUCKETS * N)>>>(weights, weights, gradients);
    }
    hipMemcpyAsync(result, weights, BUCKETS * BYTES, hipMemcpyDeviceToHost, compute);
    hipStreamSynchronize(exchange);  // Needless: the compute stream has waited for all of its work.
    hipStreamSynchronize(compute);
    return differs(result, BUCKETS * N, [](int i) { return 9 * i; });
}
