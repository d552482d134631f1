// Work that outlives its call. The first argument names a case, and the second, if any, seeds the host's pauses.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <atomic>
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

int main(int argc, char** argv) {
  seed = argc > 2 ? atoi(argv[2]) : 0;
  CASE(kernel_waits_for_host) CASE(streams_take_turns) CASE(kernel_waits_for_a_copy) CASE(host_polls)
  CASE(allocates_meanwhile) CASE(another_thread_frees_it) CASE(atomics_with_the_host) CASE(host_functions)
  CASE(registered_flags) CASE(order_between_streams) CASE(frees_in_order) CASE(floods_a_stream) CASE(pipeline)
  CASE(exits_early) CASE(waits_for_each_other) CASE(faults_beside_another) CASE(polls_after_a_fault)
  return 64;
}
