// Two threads fill an array each in their own streams. One waits for its work, and the other leaves an event.
#include "common.h"

#include <thread>

int main() {
    hipStream_t sum = new_stream(), second = new_stream();
    hipEvent_t filled = new_event();
    int *x = on_device(N), *y = on_device(N), *result = pinned(N);
    std::thread one([&] {
        hipStream_t own = new_stream();
        count_from<<<ON(own, N)>>>(x, 0);
        hipStreamSynchronize(own);
    });
    std::thread two([&] {
        count_from<<<ON(second, N)>>>(y, 7);
        hipEventRecord(filled, second);
    });
    one.join(), two.join();
    hipStreamWaitEvent(sum, filled, 0);
    add<<<ON(sum, N)>>>(result, x, y);
    hipStreamSynchronize(sum);
    return differs(result, N, [](int i) { return 2 * i + 7; });
}
