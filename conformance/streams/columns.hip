// Two streams download the halves of each row into a registered vector, so their bytes interleave.
#include "common.h"

int main() {
    constexpr int WIDTH = 32, PITCH = 4 * WIDTH;
    hipStream_t left = new_stream(), right = new_stream();
    hipEvent_t made = new_event(), arrived = new_event();
    int* image = on_device(N);
    std::vector<int> result(N);
    hipHostRegister(result.data(), BYTES, 0);
    count_from<<<ON(left, N)>>>(image, 0);
    hipEventRecord(made, left);
    hipMemcpy2DAsync(result.data(), PITCH, image, PITCH, PITCH / 2, N / WIDTH, hipMemcpyDeviceToHost, left);
    hipStreamWaitEvent(right, made, 0);
    int *to = result.data() + WIDTH / 2, *from = image + WIDTH / 2;
    hipMemcpy2DAsync(to, PITCH, from, PITCH, PITCH / 2, N / WIDTH, hipMemcpyDeviceToHost, right);
    hipEventRecord(arrived, right);
    hipStreamSynchronize(left);
    while (hipEventQuery(arrived) == hipErrorNotReady) {}
    int status = differs(result.data(), N, [](int i) { return i; });
    hipHostUnregister(result.data());
    return status;
}
