// Included ahead of a program. The waits on the line that $WITHOUT names do nothing, and each that runs prints its place.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>

static inline bool is_removed(const char* file, int line) {
    const char* without = getenv("WITHOUT");
    std::string place = std::string(file) + ":" + std::to_string(line);
    if (!without) printf("\nwaits at %s\n", place.c_str());
    return without && place == without;
}

#define UNLESS_REMOVED(call) (is_removed(__FILE_NAME__, __LINE__) ? hipSuccess : call)
#define hipDeviceSynchronize() UNLESS_REMOVED(hipDeviceSynchronize())
#define hipStreamSynchronize(...) UNLESS_REMOVED(hipStreamSynchronize(__VA_ARGS__))
#define hipEventSynchronize(...) UNLESS_REMOVED(hipEventSynchronize(__VA_ARGS__))
#define hipStreamWaitEvent(...) UNLESS_REMOVED(hipStreamWaitEvent(__VA_ARGS__))
#define hipStreamQuery(...) UNLESS_REMOVED(hipStreamQuery(__VA_ARGS__))
#define hipEventQuery(...) UNLESS_REMOVED(hipEventQuery(__VA_ARGS__))
