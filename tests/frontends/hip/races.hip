// Each case has a bug, unless `fixed` is set. A comment names the kind of finding that must have a site on its line.
// Usage: races buggy|fixed [CASE]
#include <hip/hip_runtime.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <thread>
#include <vector>

#define REQUIRE(condition) if (!(condition)) printf("line %d fails\n", __LINE__)
#define CASE(name) \
    static void name();                                                  \
    static int name##_listed = (cases.push_back({#name, name}), 0); \
    static void name()
#define ON(stream) 1, N, 0, stream

constexpr int N = 64, BYTES = 4 * N;
static std::vector<std::pair<const char*, void (*)()>> cases;
static bool fixed;
static hipStream_t a, b, blocking;
static hipEvent_t event;
static int *x, *y, *pinned, *managed, sink;

__device__ int table[N];
__managed__ int managed_variable;

__global__ void fill(int* p, int value) { p[threadIdx.x] = value; }
__global__ void copy(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void fill_bytes(char* p, int first) { p[2 * threadIdx.x + first] = 1; }
__global__ void read_table(int* to) { to[threadIdx.x] = table[threadIdx.x]; }
__global__ void count(int* counter) { atomicAdd(counter, 1); }
__global__ void set_variable() { managed_variable = 7; }
__global__ void count_and_copy(int* counter, float* sum, int* to, const int* from) {
    to[atomicAdd(counter, 1) % N] = from[threadIdx.x];
    atomicAdd(sum, 1.0f);
}
__global__ void copy_volatile(int* to, const volatile int* from) { to[threadIdx.x] = from[threadIdx.x]; }
template <int how> __global__ void produce(int* data, int* flag) {
    *data = 42;
    __threadfence_system();
    if (how == 0) __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
    if (how == 1) atomicAdd_system(flag, 1);
    if (how == 2) *flag = 1;
}
template <int how> __global__ void consume(int* out, const int* data, int* flag) {
    if (how == 0) while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
    if (how == 1) while (!atomicAdd_system(flag, 0)) {}
    __threadfence_system();
    *out = *data;
}
__global__ void locked_add(int* lock, int* total) {
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *total += 1;
    __threadfence();
    atomicExch(lock, 0);
}

static void order(hipStream_t first, hipStream_t then) { hipEventRecord(event, first), hipStreamWaitEvent(then, event, 0); }
static void keep(int value) { sink += value; asm volatile("" : : "r"(value) : "memory"); }

// Between streams.

CASE(kernels) {
    fill<<<ON(a)>>>(x, 1);  // race
    if (fixed) order(a, b);
    copy<<<ON(b)>>>(y, x);  // race
}

CASE(work_that_has_long_ended) {
    fill<<<ON(a)>>>(x, 1);  // race
    fill<<<ON(b)>>>(y, 1);
    hipStreamSynchronize(fixed ? a : b);
    copy<<<ON(b)>>>(y, x);  // race
}

CASE(event_recorded_too_soon) {
    hipEventRecord(event, a);
    copy<<<ON(a)>>>(y, x);  // race
    if (fixed) hipEventRecord(event, a);
    hipStreamWaitEvent(b, event, 0);
    hipMemsetAsync(x, 1, BYTES, b);  // race
}

CASE(through_a_third_stream) {
    fill<<<ON(a)>>>(x, 1);  // race
    if (fixed) order(a, blocking);
    order(blocking, b);
    fill<<<ON(b)>>>(x, 2);  // race
}

CASE(single_bytes) {
    fill_bytes<<<ON(a)>>>((char*)x, 0);  // race
    fill_bytes<<<ON(b)>>>((char*)x, fixed ? 1 : 126);  // race
}

CASE(rows) {
    hipMemset2DAsync(x, 32, 1, 16, 8, a);  // race
    hipMemcpy2DAsync(y, 32, (char*)x + (fixed ? 16 : 15), 32, 16, 8, hipMemcpyDeviceToDevice, b);  // race
}

CASE(slices) {
    hipMemset3DAsync({x, 16, 16, 4}, 1, {16, fixed ? 3u : 4u, 4}, a);  // race
    hipMemsetAsync((char*)x + 64 + 48, 1, 16, b);  // race
    keep(0);
}

CASE(symbol) {
    hipMemcpyToSymbolAsync(table, pinned, BYTES, 0, hipMemcpyHostToDevice, a);  // race
    read_table<<<ON(fixed ? a : b)>>>(y);  // race
}

CASE(null_stream) {
    fill<<<ON(fixed ? blocking : a)>>>(x, 1);  // race
    hipMemcpy(y, x, BYTES, hipMemcpyDeviceToDevice);  // race
    fill<<<ON(blocking)>>>(y, 1);
}

CASE(fill_that_does_not_wait) {
    hipMemset(fixed ? x + 1 : x, 0, 16);  // race
    copy<<<ON(a)>>>(y, x);  // race
}

CASE(upload) {
    int pageable[N] = {};
    hipMemcpyAsync(x, fixed ? pageable : pinned, BYTES, hipMemcpyHostToDevice, a);  // race
    copy<<<ON(b)>>>(y, x);  // race
}

CASE(stream_of_a_thread) {
    fill<<<ON(hipStreamPerThread)>>>(x, 1);  // race
    if (fixed) hipStreamSynchronize(0);
    copy<<<ON(blocking)>>>(y, x);  // race
}

CASE(query) {
    fill<<<ON(a)>>>(x, 1);  // race
    while (hipStreamQuery(fixed ? a : blocking) == hipErrorNotReady) {}
    copy<<<ON(b)>>>(y, x);  // race
}

CASE(free_that_waits) {
    int* other;
    hipMalloc(&other, 4);
    fill<<<ON(a)>>>(x, 1);  // race
    hipFree(fixed ? other : nullptr);
    copy<<<ON(b)>>>(y, x);  // race
}

CASE(use_before_allocation) {
    int* p;
    hipMallocAsync(&p, BYTES, a);  // race
    if (fixed) order(a, b);
    fill<<<ON(b)>>>(p, 1);  // race
}

CASE(use_beside_free) {
    int* p;
    hipMalloc(&p, BYTES);
    fill<<<ON(a)>>>(p, 1);  // race
    hipFreeAsync(p, fixed ? a : b);  // race
}

CASE(shared_counter) {
    count_and_copy<<<ON(a)>>>(managed, (float*)managed + 1, x, pinned);  // race
    count_and_copy<<<ON(b)>>>(managed, (float*)managed + 1, y, fixed ? pinned : x);  // race
}

CASE(counter_and_its_reset) {
    hipMemsetAsync(x, 0, 4, a);  // race
    count<<<ON(fixed ? a : b)>>>(x);  // race
}

CASE(volatile_data) {
    fill<<<ON(a)>>>(x, 1);  // race
    copy_volatile<<<ON(fixed ? a : b)>>>(y, x);  // race
}

CASE(other_threads) {
    fill<<<ON(a)>>>(x, 1);  // race
    std::thread([] { if (fixed) hipStreamSynchronize(a); }).join();
    std::thread([] {
        copy<<<ON(b)>>>(y, x);  // race
    }).join();
}

CASE(host_function) {
    fill<<<ON(a)>>>(managed, 1);  // race
    if (fixed) order(a, b);
    hipLaunchHostFunc(b, [](void*) { keep(managed[3]); }, nullptr);  // race
    hipStreamSynchronize(a);
}

// With the host.

CASE(host_reads) {
    fill<<<ON(a)>>>(managed, 1);  // race
    if (fixed) hipEventRecord(event, a), hipEventSynchronize(event);
    keep(managed[N - 1]);  // race
}

CASE(host_reads_late) {
    hipMemcpyAsync(pinned, x, BYTES, hipMemcpyDeviceToHost, a);  // race
    fill<<<ON(b)>>>(y, 1);
    hipStreamSynchronize(fixed ? a : b);
    keep(pinned[1]);  // race
}

CASE(host_writes) {
    hipMemcpyAsync(x, pinned, BYTES, hipMemcpyHostToDevice, a);  // race
    keep(pinned[0]);
    if (fixed) hipStreamSynchronize(a);
    pinned[5] = 1;  // race
}

CASE(host_writes_a_neighbour) {
    hipMemsetAsync((char*)pinned + 7, 1, 2, a);  // race
    ((char*)pinned)[9] = 1;
    memcpy((char*)pinned + (fixed ? 3 : 4), &sink, 4);  // race
}

CASE(host_reads_a_sum) {
    count<<<ON(a)>>>(managed);  // race
    if (fixed) hipStreamSynchronize(a);
    keep(*managed);  // race
}

CASE(host_copies) {
    static char copied[1 << 16];
    fill<<<ON(a)>>>(pinned + 9000, 1);  // race
    memcpy(copied, pinned, fixed ? 36000 : 36001);  // race
    keep(copied[sink & 1]);
}

CASE(host_loop) {
    fill<<<ON(a)>>>(pinned + 9000, 1);  // race
    for (int lap = 0; lap < 3; ++lap)
        for (int i = 0; i < (1 << 18); ++i) if (!fixed || i < 9000 || i >= 9000 + N) keep(pinned[i]);  // race
}

CASE(managed_variable_read) {
    set_variable<<<1, 1, 0, a>>>();  // race
    if (fixed) hipDeviceSynchronize();
    keep(managed_variable);  // race
}

CASE(loop_until_unchanged) {
    int laps = 0;
    do {
        *managed = 0;
        if (++laps < 3) fill<<<ON(a)>>>(managed, 1);  // race
        if (fixed) hipStreamSynchronize(a);
    } while (*managed);  // race
}

CASE(registered_heap) {
    std::vector<int> data(3000);
    hipHostRegister(data.data(), 4 * data.size(), 0);
    hipMemcpyAsync(data.data(), x, BYTES, hipMemcpyDeviceToHost, a);  // race
    usleep(100), keep(data[N]), keep(data[2000]);
    if (fixed) hipStreamSynchronize(a);
    keep(data[0]);  // race
    hipHostUnregister(data.data());
}

CASE(registered_stack) {
    int data[N] = {};
    hipHostRegister(data, BYTES, 0);
    fill<<<ON(a)>>>(data, 3);  // race
    REQUIRE(access("/", F_OK) == 0);
    if (fixed) hipStreamSynchronize(a);
    keep(data[7]);  // race
    hipHostUnregister(data);
    REQUIRE(data[N - 1] == 3);
}

CASE(system_calls) {
    FILE* file = tmpfile();
    fill<<<ON(a)>>>(pinned + 5000, 1);  // race
    REQUIRE(fwrite(pinned, 4, fixed ? 5000 : 5001, file) >= 5000);  // race
    rewind(file);
    REQUIRE(fread(pinned, 4, 5000, file) == 5000);
    iovec part = {pinned + 5000 + N, 100};
    REQUIRE(preadv(fileno(file), &part, 1, 0) == 100 && pread(fileno(file), pinned + 4990, 40, 0) == 40);
    fclose(file);
}

CASE(result_after_the_hosts_flag) {
    consume<0><<<1, 1, 0, a>>>(pinned + 2, pinned + 1, pinned);  // race
    pinned[1] = 42;
    *(volatile int*)pinned = 1;
    if (fixed) hipStreamSynchronize(a);
    keep(pinned[2]);  // race
}

CASE(read_after_a_host_function_is_sent) {
    hipMemcpyAsync(pinned, x, BYTES, hipMemcpyDeviceToHost, a);  // race
    hipLaunchHostFunc(a, [](void*) { keep(pinned[0]); }, nullptr);
    if (fixed) hipStreamSynchronize(a);
    keep(pinned[1]);  // race
}

// Misuse.

CASE(device_memory) {
    int* p;
    hipMalloc(&p, BYTES);
    keep(fixed ? *pinned : *p);  // misuse
}

CASE(blank_download) {
    int *p, *q, data[N];
    hipMalloc(&p, BYTES), hipMalloc(&q, BYTES);
    hipMemset(p + (fixed ? 31 : 32), 0, 4);
    hipMemcpy(q, p, BYTES, hipMemcpyDeviceToDevice);
    hipMemcpy(data, q, BYTES / 2, hipMemcpyDeviceToHost);  // uninitialized
}

CASE(refused_calls) {
    int* p;
    hipMalloc(&p, BYTES);
    fill<<<1, fixed ? N : 2048>>>(p, 1);  // misuse
    hipMemcpy(p, pinned, BYTES + !fixed, hipMemcpyHostToDevice);  // misuse
    hipFree(p);
    hipFree(fixed ? nullptr : p);  // misuse
    keep(hipGetLastError());
}

// These are correct either way.

CASE(probes) {
    int* p;
    void* device;
    hipPointerAttribute_t attributes;
    hipPointerGetAttributes(&attributes, &p);
    REQUIRE(hipMalloc(&p, 1ull << 46) == hipErrorOutOfMemory);
    REQUIRE(hipHostGetDevicePointer(&device, &p, 0) != hipSuccess);
    REQUIRE(hipDeviceCanAccessPeer(&sink, 0, 1) != hipSuccess);
}

CASE(flags_between_kernels) {
    consume<0><<<1, 1, 0, b>>>(y, x + 1, x);
    copy<<<1, 1, 0, b>>>(y + 1, x + 2);
    fill<<<1, 1, 0, a>>>(x + 2, 5);
    produce<0><<<1, 1, 0, a>>>(x + 1, x);
    produce<1><<<1, 1, 0, a>>>(x + 5, x + 4);
    consume<1><<<1, 1, 0, b>>>(y, x + 5, x + 4);
}

CASE(lock_between_kernels) {
    locked_add<<<1, 1, 0, a>>>(x, x + 1);
    locked_add<<<1, 1, 0, b>>>(x, x + 1);
}

CASE(flag_by_a_copy) {
    pinned[0] = 1, pinned[1] = 42;
    consume<0><<<1, 1, 0, a>>>(y, x + 1, x);
    hipMemcpyAsync(x + 1, pinned + 1, 4, hipMemcpyHostToDevice, b);
    hipMemcpyAsync(x, pinned, 4, hipMemcpyHostToDevice, b);
}

CASE(host_polls_by_copies) {
    produce<1><<<1, 1, 0, a>>>(x + 1, x);
    int values[2] = {};
    while (!values[0]) hipMemcpyWithStream(values, x, 4, hipMemcpyDeviceToHost, b);
    hipMemcpyWithStream(values + 1, x + 1, 4, hipMemcpyDeviceToHost, b);
    REQUIRE(values[1] == 42);
}

// Its line says nothing of what it is for.
__attribute__((noinline)) static int peek(const int* p) { return keep(0), *p; }

CASE(host_polls) {
    produce<2><<<1, 1, 0, a>>>(pinned + 1, pinned);
    while (!peek(pinned)) {}
    REQUIRE(pinned[1] == 42);
}

CASE(host_polls_a_flag_that_is_set) {
    produce<1><<<1, 1, 0, a>>>(pinned + 1, pinned);
    produce<2><<<1, 1, 0, blocking>>>(managed + 1, managed);
    fill<<<ON(b)>>>(y, 1);
    hipStreamSynchronize(b);
    REQUIRE(__atomic_load_n(pinned, __ATOMIC_ACQUIRE) && pinned[1] == 42);
    volatile int* flag = managed;
    for (;;) {
        if (*flag) break;
    }
    REQUIRE(managed[1] == 42);
}

CASE(host_feeds_a_waiting_kernel) {
    consume<1><<<1, 1, 0, a>>>(y, pinned + 100000, pinned);
    for (int i = 1; i <= 100000; ++i) pinned[i] = i, keep(0);
    *(volatile int*)pinned = 1;
}

CASE(host_atomics) {
    count<<<ON(a)>>>(managed);
    for (int i = 0; i < 100000; ++i) __atomic_fetch_add(managed, 1, __ATOMIC_RELAXED);
    hipStreamSynchronize(a);
    REQUIRE(*managed == 100000 + N);
}

CASE(host_function_tells_the_host) {
    static std::atomic<bool> done;
    fill<<<ON(a)>>>(pinned, 4);
    hipLaunchHostFunc(a, [](void*) { std::fill_n(pinned + N, 100000, pinned[0]), done = true; }, nullptr);
    while (!done) {}
    REQUIRE(pinned[0] + pinned[N + 99999] == 8);
}

CASE(host_function_waits_for_the_host) {
    static std::atomic<bool> may_go;
    hipLaunchHostFunc(a, [](void*) { while (!may_go) usleep(100); }, nullptr);
    copy<<<ON(a)>>>(y, pinned);
    copy<<<ON(a)>>>(y, x);
    pinned[0] = 1;
    fill<<<ON(b)>>>(x, 1);
    hipStreamSynchronize(b);
    may_go = true;
}

CASE(streams_that_end) {
    hipStream_t own;
    hipStreamCreateWithFlags(&own, hipStreamNonBlocking);
    fill<<<ON(own)>>>(managed, 1);
    hipStreamDestroy(own);
    REQUIRE(managed[0] == 1);
    std::thread([] { fill<<<ON(hipStreamPerThread)>>>(managed, 2); }).join();
    REQUIRE(managed[0] == 2);
}

CASE(threads_with_a_part_each) {
    std::vector<std::thread> threads;
    for (int t = 0; t < 3; ++t) threads.emplace_back([t] {
        sigset_t all;
        sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, nullptr);
        int* part = pinned + t * N;
        for (int lap = 0; lap < 3; ++lap) {
            std::fill_n(part, N, lap);
            fill<<<ON(hipStreamPerThread)>>>(part, t);
            hipStreamSynchronize(hipStreamPerThread);
            REQUIRE(std::count(part, part + N, t) == N);
        }
    });
    for (auto& thread : threads) thread.join();
}

CASE(own_fault_handler) {
    static sigjmp_buf back;
    int* closed = (int*)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, [](int) { siglongjmp(back, 1); });
    fill<<<ON(a)>>>(pinned, 1);
    static int faults;
    if (sigsetjmp(back, 1)) ++faults;
    else pinned[N] = 2, keep(*closed);
    REQUIRE(faults == 1 && pinned[N] == 2);
    signal(SIGSEGV, SIG_DFL);
}

CASE(child_process) {
    fill<<<ON(a)>>>(pinned, 1);
    pid_t child = fork();
    if (!child) _exit(pinned[N] + 3);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 3);
}

CASE(arguments_in_managed_memory) {
    fill<<<ON(a)>>>(managed, 1);
    int** p = (int**)(managed + N);
    REQUIRE(hipMalloc(p, BYTES) == hipSuccess);
    void* arguments[] = {p, managed + 2 * N};
    REQUIRE(hipLaunchKernel((void*)fill, 1, N, arguments, 0, b) == hipSuccess);
}

int main(int count, char** words) {
    fixed = !strcmp(words[1], "fixed");
    hipStreamCreateWithFlags(&a, hipStreamNonBlocking), hipStreamCreateWithFlags(&b, hipStreamNonBlocking);
    hipStreamCreate(&blocking), hipEventCreate(&event);
    hipMalloc(&x, 2 * BYTES), hipMalloc(&y, BYTES), hipHostMalloc(&pinned, 1 << 20), hipMallocManaged(&managed, 4096);
    for (auto [name, run] : cases) {
        if (count > 2 && strcmp(words[2], name)) continue;
        memset(pinned, 0, 1 << 20), memset(managed, 0, 4096), hipMemset(x, 0, 2 * BYTES), hipDeviceSynchronize();
        run();
        hipDeviceSynchronize();
    }
    printf("done\n");
}
