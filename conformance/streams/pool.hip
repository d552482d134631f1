// A temporary is allocated in one stream, filled in a second, read in a third and freed in the first.
#include "common.h"

int main() {
    hipStream_t owner = new_stream(), writer = new_stream(), reader = new_stream();
    hipEvent_t event = new_event();
    int* result = pinned(3 * N);
    for (int round = 0; round < 3; ++round) {
        int* temporary;
        hipMallocAsync((void**)&temporary, BYTES, owner);
        hipEventRecord(event, owner);
        hipStreamWaitEvent(writer, event, 0);
        count_from<<<ON(writer, N)>>>(temporary, round * N);
        hipEventRecord(event, writer);
        hipStreamWaitEvent(reader, event, 0);
        scale<<<ON(reader, N)>>>(result + round * N, temporary, 5);
        hipEventRecord(event, reader);
        hipStreamWaitEvent(owner, event, 0);
        hipFreeAsync(temporary, owner);
    }
    hipStreamSynchronize(owner);
    return differs(result, 3 * N, [](int i) { return 5 * i; });
}
