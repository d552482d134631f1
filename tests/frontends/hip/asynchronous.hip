// Work that outlives its call. The first argument names a case, and the second, if any, seeds the host's pauses.
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "expect.h"

#define LOAD(p) __hip_atomic_load(p, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)
#define STORE(p, value) __hip_atomic_store(p, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM)

__global__ void wait_for(int* flag, int* out) {
  while (!LOAD(flag)) {}
  *out = 42;
}
__global__ void wait_and_read(int* flag, int** table, int* out) {
  while (!LOAD(flag)) {}
  *out = **table;
}
__global__ void raise_flag(int* flag) { STORE(flag, 1); }
__global__ void raise_through(int** table) { STORE(*table, 1); }
// Each of two players appends its digit on its turns.
__global__ void take_turns(int* turn, long* log, int player, int rounds) {
  for (int mine = player; mine < 2 * rounds; mine += 2) {
    while (LOAD(turn) != mine) {}
    *log = *log * 10 + player + 1;
    STORE(turn, mine + 1);
  }
}
__global__ void echo(int* ping, int* pong, int rounds) {
  for (int round = 1; round <= rounds; ++round) {
    while (LOAD(ping) != round) {}
    STORE(pong, round);
  }
}
__global__ void count(int* total, int* started, int times) {
  STORE(started, 1);
  for (int i = 0; i < times; ++i) atomicAdd_system(total, 1);
}
__global__ void churn(float* x, int steps) {
  float value = x[blockIdx.x * blockDim.x + threadIdx.x];
  for (int i = 0; i < steps; ++i) value = value * 0.5f + 1;
  x[blockIdx.x * blockDim.x + threadIdx.x] = value;
}
__global__ void take_tickets(int* next, int* log, int owner) {
  for (int i = 0; i < 40; ++i) {
    float value = owner;
    for (int j = 0; j < 3000; ++j) value = value * 0.5f + 1;
    log[atomicAdd(next, 1)] = owner * value;
  }
}
__global__ void set(int* p, int value) { *p = value; }
__global__ void increment(int* p) { ++*p; }
__global__ void relay(int* data, int* ready, int* go, int* out, bool by_swap) {
  if (blockIdx.x == 0) {
    *data = 7;
    STORE(ready, 1);
  } else {
    while (!(by_swap ? atomicCAS_system(go, 1, 1) : LOAD(go))) {}
    __threadfence_system();
    *out = *data;
  }
}
__global__ void peek(int* words) {
  if (blockIdx.x == 0) words[0] = 7, STORE(words + 64, 1);
  else words[192] = LOAD(words + 128), words[193] = words[0];
}
__global__ void pass_on(int* ready, int* go) {
  while (!LOAD(ready)) {}
  STORE(go, 1);
}
__global__ void fill_ends(int* p, int count, int value) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  p[i] = p[2 * count + i] = value;
}
__global__ void meet(int* p) {
  atomicAdd(p, 1);
  cooperative_groups::this_grid().sync();
  if (!blockIdx.x && !threadIdx.x) p[1] = p[0];
}
__global__ void delay(int laps) {
  while (laps--) {
    for (auto start = wall_clock64(); wall_clock64() - start < 50;) __builtin_amdgcn_s_sleep(10);
  }
}
__global__ void greet() { printf("from the device\n"); }

static unsigned seed;
static void dawdle() { usleep(seed ? rand_r(&seed) % 30000 : 0); }

template <class T = int> T* pinned(size_t count = 1) {
  T* p;
  OK(hipHostMalloc((void**)&p, count * sizeof(T)));
  return (T*)memset(p, 0, count * sizeof(T));
}

template <class T = int> T* zeros(size_t count = 1) {
  T* p = on_device<T>(count);
  OK(hipMemset(p, 0, count * sizeof(T)));
  OK(hipDeviceSynchronize());
  return p;
}

static hipStream_t new_stream(unsigned flags = hipStreamNonBlocking) {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

static void raise_on_host(int* flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }
static void spin_until(int* flag, int value = 1) {
  while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) != value) {}
}

static void kernel_waits_for_host() {
  int *flag = pinned(), *out = pinned();
  hipEvent_t before, after;
  float time;
  OK(hipEventCreate(&before));
  OK(hipEventCreate(&after));
  OK(hipEventRecord(before));
  wait_for<<<1, 1>>>(flag, out);
  OK(hipEventRecord(after));
  for (int i = 0; i < 3; ++i) EXPECT(hipStreamQuery(0) == hipErrorNotReady && hipEventQuery(after) == hipErrorNotReady);
  EXPECT(hipEventElapsedTime(&time, before, after) == hipErrorNotReady && *out == 0);
  raise_on_host(flag);
  while (hipEventQuery(after) == hipErrorNotReady) {}
  EXPECT(*out == 42 && hipStreamQuery(0) == hipSuccess);
  EXPECT(hipEventElapsedTime(&time, before, after) == hipSuccess && time > 0);
}

static void streams_take_turns() {
  int* turn = zeros();
  long* log = zeros<long>();
  take_turns<<<1, 1, 0, new_stream()>>>(turn, log, 1, 8);
  dawdle();
  take_turns<<<1, 1, 0, new_stream(hipStreamDefault)>>>(turn, log, 0, 8);
  OK(hipDeviceSynchronize());
  EXPECT(fetch(log) == 1212121212121212);
}

static void kernel_waits_for_a_copy() {
  int *flag = zeros(), *out = zeros(), one = 1;
  hipStream_t waiting = new_stream(), other = new_stream();
  wait_for<<<1, 1, 0, waiting>>>(flag, out);
  for (int i = 0; i < 3; ++i) EXPECT(hipStreamQuery(waiting) == hipErrorNotReady);
  OK(hipMemcpyAsync(flag, &one, 4, hipMemcpyHostToDevice, other));
  OK(hipStreamSynchronize(waiting));
  EXPECT(fetch(out) == 42);
}

static void host_polls() {
  int *ping = pinned(), *pong = pinned(), *late = pinned(), **table = zeros<int*>();
  echo<<<1, 1>>>(ping, pong, 20);
  for (int round = 1; round <= 20; ++round) {
    __atomic_store_n(ping, round, __ATOMIC_RELEASE);
    spin_until(pong, round);
  }
  OK(hipMemcpy(table, &late, sizeof late, hipMemcpyHostToDevice));
  raise_through<<<1, 1>>>(table);
  spin_until(late);
}

static void allocates_meanwhile() {
  int *flag = pinned(), **table = pinned<int*>(), *out = pinned(), seven = 7;
  hipStream_t waiting = new_stream(), other = new_stream();
  wait_and_read<<<1, 1, 0, waiting>>>(flag, table, out);
  for (int i = 0; i < 3; ++i) EXPECT(hipStreamQuery(waiting) == hipErrorNotReady);
  for (int i = 0; i < 100; ++i) OK(hipMalloc(table, 4));
  OK(hipMemcpyAsync(*table, &seven, 4, hipMemcpyHostToDevice, other));
  raise_on_host(flag);
  OK(hipStreamSynchronize(waiting));
  EXPECT(*out == 7);
}

static void another_thread_frees_it() {
  int *flag = zeros(), *out = zeros();
  hipStream_t waiting = new_stream();
  wait_for<<<1, 1, 0, waiting>>>(flag, out);
  std::thread helper([=] {
    usleep(2000);
    hipStream_t own = new_stream();
    raise_flag<<<1, 1, 0, own>>>(flag);
    OK(hipStreamSynchronize(own));
  });
  OK(hipStreamSynchronize(waiting));
  helper.join();
  EXPECT(fetch(out) == 42);
}

static void atomics_with_the_host() {
  int *total = pinned(), *started = pinned(), added = 0;
  count<<<4, 64>>>(total, started, 300);
  std::atomic<bool> ended{false};
  std::thread adder([&] {
    spin_until(started);
    for (; !ended; ++added) __atomic_fetch_add(total, 1, __ATOMIC_RELAXED);
  });
  OK(hipDeviceSynchronize());
  ended = true;
  adder.join();
  EXPECT(*total == 4 * 64 * 300 + added);
}

static void host_functions() {
  static int *flag = pinned(), *value = pinned();
  static std::atomic<int> seen{0};
  hipStream_t waiting = new_stream(), stream = new_stream();
  wait_for<<<1, 1, 0, waiting>>>(flag, pinned());
  set<<<1, 1, 0, stream>>>(value, 5);
  OK(hipLaunchHostFunc(stream, [](void*) { usleep(3000), *value *= 2, raise_on_host(flag); }, nullptr));
  increment<<<1, 1, 0, stream>>>(value);
  OK(hipDeviceSynchronize());
  EXPECT(*value == 11);
  increment<<<1, 1, 0, stream>>>(value);
  OK(hipLaunchHostFunc(stream, [](void*) { seen = *value; }, nullptr));
  while (!seen) {}
  EXPECT(seen == 12);
}

static void registered_flags() {
  static int words[3];
  OK(hipHostRegister(words, sizeof words, hipHostRegisterMapped));
  echo<<<1, 1>>>(words, words + 2, 5);
  for (int round = 1; round <= 5; ++round) {
    __atomic_store_n(words, round, __ATOMIC_RELEASE);
    spin_until(words + 2, round);
  }
  OK(hipHostUnregister(words));
}

static void order_between_streams() {
  int *value = zeros(), *flag = pinned(), *out = pinned();
  hipStream_t first = new_stream(), second = new_stream(), blocking = new_stream(hipStreamDefault);
  hipEvent_t ready;
  OK(hipEventCreateWithFlags(&ready, hipEventDisableTiming));
  wait_for<<<1, 1, 0, first>>>(flag, value);
  OK(hipEventRecord(ready, first));
  OK(hipStreamWaitEvent(second, ready, 0));
  increment<<<1, 1, 0, second>>>(value);
  OK(hipEventRecord(ready, second));
  OK(hipStreamWaitEvent(blocking, ready, 0));
  OK(hipEventDestroy(ready));
  increment<<<1, 1, 0, blocking>>>(value);
  OK(hipStreamDestroy(blocking));
  OK(hipMemcpyAsync(out, value, 4, hipMemcpyDeviceToHost, 0));
  OK(hipFreeAsync(value, 0));
  for (int i = 0; i < 4; ++i) EXPECT(hipStreamQuery(0) == hipErrorNotReady && *out == 0);
  raise_on_host(flag);
  OK(hipStreamSynchronize(0));
  EXPECT(*out == 44);
}

static void frees_in_order() {
  size_t free, total;
  OK(hipMemGetInfo(&free, &total));
  for (int i = 0; i < 4; ++i) {
    int* most;
    OK(hipMallocAsync(&most, total / 3 * 2, 0));
    set<<<1, 1>>>(most, i);
    OK(hipFreeAsync(most, 0));
    EXPECT(hipFreeAsync(most, 0) == hipErrorInvalidValue);
  }
}

static void floods_a_stream() {
  int* value = zeros();
  for (int i = 0; i < 20000; ++i) OK(hipMemsetD32Async(value, i, 1, 0));
  EXPECT(fetch(value) == 19999);
}

// Copies, kernels and host functions of three streams, with the host's pauses among them.
static void pipeline() {
  const int size = 16 * 256;
  float *host = pinned<float>(3 * size), *device = zeros<float>(3 * size);
  int *next = zeros(), *log = zeros(120), tickets[120];
  hipStream_t streams[] = {new_stream(), new_stream(), new_stream()};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < size; ++j) host[i * size + j] = j;
    dawdle();
    OK(hipMemcpyAsync(device + i * size, host + i * size, 4 * size, hipMemcpyHostToDevice, streams[i]));
    churn<<<16, 256, 0, streams[i]>>>(device + i * size, 200 * (3 - i));
    dawdle();
    take_tickets<<<1, 1, 0, streams[i]>>>(next, log, i + 1);
    OK(hipMemcpyAsync(host + i * size, device + i * size, 4 * size, hipMemcpyDeviceToHost, streams[i]));
  }
  while (hipStreamQuery(streams[1]) == hipErrorNotReady) usleep(seed ? rand_r(&seed) % 500 : 0);
  churn<<<16, 256, 0, streams[1]>>>(device + size, 50);
  OK(hipDeviceSynchronize());
  OK(hipMemcpy(tickets, log, sizeof tickets, hipMemcpyDeviceToHost));
  for (int ticket : tickets) printf("%d", ticket / 2);
  EXPECT(host[3 * size - 1] == 2);
  printf("\n");
}

static void polls_between_queries() {
  int* flag = pinned();
  hipStream_t idle = new_stream();
  raise_flag<<<1, 1, 0, new_stream()>>>(flag);
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) {
    OK(hipStreamQuery(idle));
    OK(hipStreamSynchronize(idle));
  }
}

static void relays() {
  for (bool by_swap : {false, true}) {
    int *words = zeros(256), *shared = pinned(256);
    relay<<<2, 1, 0, new_stream()>>>(words, words + 64, words + 128, words + 192, by_swap);
    pass_on<<<1, 1, 0, new_stream()>>>(words + 64, words + 128);
    OK(hipDeviceSynchronize());
    relay<<<2, 1>>>(shared, shared + 64, shared + 128, shared + 192, by_swap);
    spin_until(shared + 64);
    raise_on_host(shared + 128);
    EXPECT(fetch(words + 192) == 7 && shared[192] == 7);
  }
}

// The second group reads a flag that nothing sets, so it is not behind the first one's write.
static void relays_nothing() { peek<<<2, 1>>>(pinned(256)); }

static void registers_more() {
  alignas(4096) static int words[3072];
  OK(hipHostRegister(words, 8192, 0));
  set<<<1, 1>>>(words, 5);
  OK(hipHostRegister(words + 1024, 8192, 0));
  OK(hipDeviceSynchronize());
  EXPECT(*words == 5);
}

static void counts_in_registered_memory() {
  const int count = 8192;
  static int words[3 * count];
  volatile int* own = words + count + count / 2;
  int counted = 0;
  std::atomic<bool> ended{false};
  OK(hipHostRegister(words, sizeof words, 0));
  std::thread counter([&] {
    for (; !ended; ++counted) *own = *own + 1;
  });
  for (int round = 1; round <= 5; ++round) fill_ends<<<count / 256, 256>>>(words, count, round);
  OK(hipDeviceSynchronize());
  ended = true;
  counter.join();
  EXPECT(*own == counted && words[0] == 5 && words[3 * count - 1] == 5);
}

static void copies_on_the_host() {
  int* words = pinned(2);
  words[0] = 5;
  OK(hipMemcpyAsync(words + 1, words, 4, hipMemcpyHostToHost, new_stream()));
  EXPECT(words[1] == 5);
}

static void a_handler_frees_it() {
  static int* flag = pinned();
  signal(SIGALRM, [](int) { raise_on_host(flag); });
  wait_for<<<1, 1>>>(flag, pinned());
  ualarm(300000, 0);
  OK(hipDeviceSynchronize());
}

static void reads_a_time_too_soon() {
  hipEvent_t before, after;
  float time;
  int* value = zeros();
  OK(hipEventCreate(&before));
  OK(hipEventCreate(&after));
  OK(hipEventRecord(before));
  set<<<1, 1>>>(value, 1);
  OK(hipEventRecord(after));
  EXPECT(hipEventElapsedTime(&time, before, after) == hipErrorNotReady);
  OK(hipDeviceSynchronize());
  OK(hipEventRecord(after));
  OK(hipEventElapsedTime(&time, before, after));
}

static void delays() { delay<<<1, 1>>>(500); }

static void cooperates_on_two_streams() {
  int each, units;
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each, meet, 256, 0));
  OK(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0));
  int* words[] = {zeros(2), zeros(2)};
  for (int*& own : words) {
    void* arguments[] = {&own};
    OK(hipLaunchCooperativeKernel((void*)meet, each * units, 256, arguments, 0, new_stream()));
  }
  OK(hipDeviceSynchronize());
  for (int* own : words) EXPECT(fetch(own + 1) == each * units * 256);
}

static void floods_beside_the_null_stream() {
  int* values = zeros(16);
  hipStream_t streams[16];
  for (auto& stream : streams) stream = new_stream(hipStreamDefault);
  OK(hipMemset(values, 0, 64));
  for (int i = 0; i < 16 * 1100; ++i) OK(hipMemsetD32Async(values + i % 16, i, 1, streams[i % 16]));
  EXPECT(fetch(values + 15) == 16 * 1100 - 1);
}

// The seed chooses what the host does between two launches that could overlap.
static void is_slow_between_launches() {
  float *one = zeros<float>(256), *other = zeros<float>(256);
  volatile float* host = pinned<float>(2048);
  hipStream_t first = new_stream(), second = new_stream();
  churn<<<1, 256, 0, first>>>(one, 300);
  OK(hipMemcpyAsync((float*)host, one, 1024, hipMemcpyDeviceToHost, first));
  if (seed == 1) for (int i = 0; i < 700; ++i) usleep(1000), host[1024] = host[1024] + 1;
  if (seed == 2) usleep(100000), (void)hipStreamQuery(first);
  if (seed == 3) usleep(600000), (void)hipStreamQuery(first);
  churn<<<1, 256, 0, second>>>(other, 300);
}

static void times_a_poll() {
  int* flag = pinned();
  auto start = std::chrono::steady_clock::now();
  raise_flag<<<1, 1>>>(flag);
  spin_until(flag);
  printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

static void asks_before_it_sends_the_rest() {
  int *flag = zeros(), *out = zeros();
  wait_for<<<1, 1>>>(flag, out);
  for (int i = 0; i < 2; ++i) EXPECT(hipStreamQuery(0) == hipErrorNotReady);
  raise_flag<<<1, 1, 0, new_stream()>>>(flag);
  EXPECT(fetch(out) == 42);
}

static void dies_early() {
  greet<<<1, 1>>>();
  _exit(3);
}

static void exits_early() { greet<<<1, 1>>>(); }

static void waits_for_each_other() {
  int *one = zeros(), *other = zeros();
  wait_for<<<1, 1, 0, new_stream()>>>(one, other);
  wait_for<<<1, 1, 0, new_stream()>>>(other, one);
  OK(hipDeviceSynchronize());
}

static void faults_beside_another() {
  int* never = zeros();
  hipStream_t waiting = new_stream();
  wait_for<<<1, 1, 0, waiting>>>(never, never);
  set<<<1, 1, 0, new_stream()>>>(never + 4096, 1);
  EXPECT(hipStreamSynchronize(waiting) == hipErrorIllegalAddress);
  OK(hipDeviceReset());
  int* value = zeros();
  increment<<<1, 1>>>(value);
  EXPECT(fetch(value) == 1);
}

static void polls_after_a_fault() {
  int* flag = pinned();
  set<<<1, 1>>>(nullptr, 1);
  raise_flag<<<1, 1>>>(flag);
  spin_until(flag);
}

// The seed chooses the call.
static void waits_in_a_host_function() {
  static int* value = zeros();
  static hipStream_t own = new_stream(), other = new_stream();
  static hipEvent_t after;
  static std::atomic<bool> is_all_sent;
  increment<<<1, 1, 0, other>>>(value);
  OK(hipLaunchHostFunc(own, [](void*) {
    while (!is_all_sent) usleep(100);
    int copy;
    hipError_t error = seed == 0   ? hipStreamSynchronize(other)
                       : seed == 1 ? hipStreamSynchronize(own)
                       : seed == 2 ? hipEventSynchronize(after)
                       : seed == 3 ? hipMemcpyWithStream(&copy, value, sizeof copy, hipMemcpyDeviceToHost, own)
                                   : hipFree(value);
    printf("%s\n", hipGetErrorName(error));
  }, nullptr));
  OK(hipEventCreate(&after));
  OK(hipEventRecord(after, own));
  is_all_sent = true;
  (void)hipDeviceSynchronize();
}

// The buffer shares its page. With seed 0 a host function reads it, with 1 the main thread does while a function runs, and
// with 2 and 3 the kernel is before and after the function in one stream.
static void reads_registered_memory_by_a_host_function() {
  alignas(4096) static int page[1024];
  static std::atomic<bool> has_started, may_end;
  hipStream_t own = new_stream(), other = new_stream();
  OK(hipHostRegister(page + 8, 64, 0));
  may_end = seed != 1;
  if (seed == 0 || seed == 2) set<<<1, 1, 0, seed ? own : other>>>(page + 8, 1);
  OK(hipLaunchHostFunc(own, [](void*) {
    if (seed != 1) page[512] = page[8];
    for (has_started = true; !may_end;) usleep(100);
  }, nullptr));
  while (!has_started) usleep(100);
  if (seed == 1 || seed == 3) set<<<1, 1, 0, seed == 3 ? own : other>>>(page + 8, 1);
  if (seed == 1) page[512] = page[8];
  may_end = true;
  OK(hipHostUnregister(page + 8));
}

int main(int argc, char** argv) {
  seed = argc > 2 ? atoi(argv[2]) : 0;
  CASE(kernel_waits_for_host) CASE(streams_take_turns) CASE(kernel_waits_for_a_copy) CASE(host_polls)
  CASE(allocates_meanwhile) CASE(another_thread_frees_it) CASE(atomics_with_the_host) CASE(host_functions)
  CASE(registered_flags) CASE(order_between_streams) CASE(frees_in_order) CASE(floods_a_stream) CASE(pipeline)
  CASE(exits_early) CASE(waits_for_each_other) CASE(faults_beside_another) CASE(polls_after_a_fault)
  CASE(polls_between_queries) CASE(relays) CASE(relays_nothing) CASE(registers_more) CASE(counts_in_registered_memory)
  CASE(copies_on_the_host) CASE(a_handler_frees_it) CASE(delays) CASE(cooperates_on_two_streams)
  CASE(floods_beside_the_null_stream) CASE(is_slow_between_launches) CASE(times_a_poll)
  CASE(asks_before_it_sends_the_rest) CASE(dies_early) CASE(reads_a_time_too_soon)
  CASE(waits_in_a_host_function) CASE(reads_registered_memory_by_a_host_function)
  return 64;
}
