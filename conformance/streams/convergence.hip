// Two streams halve their values until a count in managed memory says that none is left.
#include "common.h"

__global__ void halve(int* values, int* left) {
    if (values[ITEM] /= 2) atomicAdd(left, 1);
}

int main() {
    hipStream_t a = new_stream(), b = new_stream();
    int *values = on_device(2 * N), *left = managed(1), rounds = 0;
    count_from<<<ON(0, 2 * N)>>>(values, 0);
    hipStreamSynchronize(0);
    for (bool is_done = false; !is_done && rounds < 20; ++rounds) {
        *left = 0;
        halve<<<ON(a, N)>>>(values, left);
        halve<<<ON(b, N)>>>(values + N, left);
        hipDeviceSynchronize();
        is_done = *left == 0;
    }
    return rounds != 11;
}
