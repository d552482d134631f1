// Two streams each smooth half of a row. They share only the cell on either side of the seam.
#include "common.h"

__global__ void smooth(int* out, const int* in, int first) {
    int i = first + ITEM;
    out[i] = i == 0 || i == 2 * N - 1 ? in[i] : (in[i - 1] + in[i + 1]) / 2;
}

int main() {
    hipStream_t left = new_stream(), right = new_stream();
    hipEvent_t left_done = new_event(), right_done = new_event();
    int *now = managed(2 * N), *next = managed(2 * N);
    for (int i = 0; i < 2 * N; ++i) now[i] = i;
    for (int step = 0; step < 4; ++step, std::swap(now, next)) {
        hipStreamWaitEvent(left, right_done, 0);
        hipStreamWaitEvent(right, left_done, 0);
        smooth<<<ON(left, N)>>>(next, now, 0);
        smooth<<<ON(right, N)>>>(next, now, N);
        hipEventRecord(left_done, left), hipEventRecord(right_done, right);
    }
    hipEventSynchronize(left_done);
    hipEventSynchronize(right_done);
    return differs(now, 2 * N, [](int i) { return i; });
}
