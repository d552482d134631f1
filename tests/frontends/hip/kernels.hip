// Programs with kernels. Each case checks its own results.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <thread>

#include "expect.h"

struct Line { char tag; double slope; short offset; };
__constant__ int table[4];
static __device__ int total = 7;

template <class T> __global__ void fill(Line line, T* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = line.slope * i + line.offset + line.tag;
}
__global__ void add(int* data, int amount) { data[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void sum_table() { atomicAdd(&total, table[threadIdx.x]); }
__global__ void __launch_bounds__(128) reverse(int* data) {
  extern __shared__ int tile[];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}
__global__ void greet(int n) { printf("device %d\n", n); }
__global__ void insist(int n) { assert(n > 0); }
__global__ void spin(volatile int* flag) { while (!*flag) {} }
__global__ void churn(float* out, int steps) {
  float x = threadIdx.x;
  for (int i = 0; i < steps; ++i) x = x * 0.5f + i;
  out[threadIdx.x] = x;
}

void launches() {
  int* data = on_device<int>(128);
  fill<<<2, 64>>>(Line{1, 2.0, -3}, data);
  hipLaunchKernelGGL(reverse, dim3(1), dim3(128), 128 * sizeof(int), 0, data);
  int amount = 10;
  void* arguments[] = {&data, &amount};
  OK(hipLaunchKernel((const void*)add, dim3(1), dim3(1), arguments, 0, 0));
  EXPECT(fetch(data) == 2 * 127 - 2 + 10 && fetch(data + 127) == -2);
  add<<<1, 2048>>>(data, 1);
  EXPECT(hipGetLastError() == hipErrorInvalidConfiguration);
  reverse<<<1, 256, 1024>>>(data);
  EXPECT(hipGetLastError() == hipErrorLaunchFailure);
  reverse<<<1, 64, 65537>>>(data);
  EXPECT(hipGetLastError() == hipErrorInvalidValue);
  EXPECT(hipLaunchKernel((const void*)puts, dim3(1), dim3(1), arguments, 0, 0) == hipErrorInvalidDeviceFunction);
  OK(hipLaunchCooperativeKernel((const void*)add, dim3(2), dim3(64), arguments, 0, 0));
  EXPECT(hipLaunchCooperativeKernel((const void*)add, dim3(1 << 20), dim3(64), arguments, 0, 0) == hipErrorCooperativeLaunchTooLarge);
  EXPECT(fetch(data + 127) == 8);
}

void symbols() {
  int values[] = {1, 20, 300, 4000}, sum;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(table), values, sizeof values));
  OK(hipMemcpyToSymbol(HIP_SYMBOL(table), values, 4, 12));
  sum_table<<<1, 4>>>();
  OK(hipMemcpyFromSymbol(&sum, HIP_SYMBOL(total), 4));
  EXPECT(sum == 7 + 1 + 20 + 300 + 1);
  int* address;
  OK(hipGetSymbolAddress((void**)&address, HIP_SYMBOL(total)));
  add<<<1, 1>>>(address, 1);
  EXPECT(fetch(address) == sum + 1);
  EXPECT(hipMemcpyToSymbol(HIP_SYMBOL(table), values, 16, 4) == hipErrorInvalidValue);
  EXPECT(hipMemcpyToSymbol(HIP_SYMBOL(sum), values, 4) == hipErrorInvalidSymbol);
}

void host_memory() {
  int *pinned, *managed, own[66] = {};
  OK(hipHostMalloc(&pinned, 256));
  OK(hipMallocManaged(&managed, 256));
  OK(hipHostRegister(own + 1, 256, hipHostRegisterMapped));
  OK(hipHostRegister(own + 2, 8, 0));
  for (int* data : {pinned, managed, own + 1}) {
    for (int i = 0; i < 64; ++i) data[i] = i;
    add<<<1, 64>>>(data, 5);
    OK(hipDeviceSynchronize());
    for (int i = 0; i < 64; ++i) EXPECT(data[i] == i + 5);
    OK(hipMemset(data, 0, 8));
    EXPECT(data[1] == 0 && data[2] == 7);
  }
  EXPECT(!own[0] && !own[65]);
  OK(hipHostUnregister(own + 2));
  OK(hipHostUnregister(own + 1));
}

__global__ void add_through(int** table) { **table += 1; }

// The kernel gets the registered memory's address only from other memory.
static hipError_t reach_registered(size_t size, bool asks) {
  int **table, *own = (int*)calloc(size, 1), *seen = own;
  *own = 41;
  OK(hipHostRegister(own, size, hipHostRegisterMapped));
  if (asks) OK(hipHostGetDevicePointer((void**)&seen, own, 0));
  OK(hipHostMalloc(&table, 8));
  *table = seen;
  add_through<<<1, 1>>>(table);
  hipError_t error = hipDeviceSynchronize();
  EXPECT(error || *own == 42);
  return error;
}

void registered() {
  OK(reach_registered(4096, false));
  OK(reach_registered(4 << 20, true));
}

void registered_unasked() { EXPECT(reach_registered(4 << 20, false) == hipErrorIllegalAddress); }

__global__ void handshake(int* own, volatile int* flags) {
  own[0] = own[2] = 1;
  flags[0] = 1;
  while (!flags[1]) {}
}

// While a kernel writes two elements, another thread writes the one between them.
void registered_neighbours() {
  static int own[3];
  volatile int* flags;
  OK(hipHostRegister(own, sizeof own, 0));
  OK(hipHostMalloc((void**)&flags, 8));
  flags[0] = flags[1] = 0;
  std::thread other([&] {
    while (!flags[0]) usleep(1000);
    own[1] = 7;
    __sync_synchronize();
    flags[1] = 1;
  });
  handshake<<<1, 1>>>(own, flags);
  OK(hipDeviceSynchronize());
  other.join();
  EXPECT(own[0] == 1 && own[1] == 7 && own[2] == 1);
}

void occupancy() {
  hipDeviceProp_t p;
  hipFuncAttributes attributes;
  int blocks, size;
  OK(hipGetDeviceProperties(&p, 0));
  OK(hipFuncGetAttributes(&attributes, (const void*)reverse));
  EXPECT(attributes.maxThreadsPerBlock == 128 && attributes.sharedSizeBytes == 0 && attributes.numRegs > 0);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 0));
  EXPECT(blocks == 8);  // AMD's runtime counts on at most 2,048 work-items.
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, 64, 32768));
  EXPECT(blocks == int(p.maxSharedMemoryPerMultiProcessor / 32768));
  OK(hipOccupancyMaxPotentialBlockSize(&blocks, &size, add, 0, 0));
  EXPECT(blocks * size == p.multiProcessorCount * 2048);
}

static void count_to(int steps) {
  int* data = on_device<int>(64);
  OK(hipMemset(data, 0, 256));
  for (int i = 0; i < steps; ++i) add<<<1, 64, 0, hipStreamPerThread>>>(data, 1);
  OK(hipGetLastError());
  EXPECT(fetch(data + 63) == steps);
}

void threads() {
  std::thread all[4];
  for (int i = 0; i < 4; ++i) all[i] = std::thread(count_to, 10 + i);
  for (auto& thread : all) thread.join();
}

void forks() {
  int status;
  if (!fork()) count_to(3), exit(0);
  count_to(4);
  EXPECT(wait(&status) > 0 && status == 0);
  EXPECT(wait(&status) < 0);
}

void prints() {
  puts("before");
  greet<<<1, 1>>>(5);
  OK(hipDeviceSynchronize());
  puts("after");
}

// Prints the milliseconds of two kernels in one stream, in two, and in two of which one is the null stream.
void overlap() {
  float* out = on_device<float>(128);
  hipStream_t a, b;
  hipEvent_t start, stop;
  OK(hipStreamCreate(&a));
  OK(hipStreamCreate(&b));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  churn<<<1, 64>>>(out, 1);
  for (hipStream_t second : {a, b, hipStream_t(0)}) {
    float time;
    OK(hipEventRecord(start, 0));
    churn<<<1, 64, 0, a>>>(out, 5000);
    churn<<<1, 64, 0, second>>>(out + 64, 5000);
    OK(hipEventRecord(stop, 0));
    OK(hipEventSynchronize(stop));
    OK(hipEventElapsedTime(&time, start, stop));
    printf("%g ", time);
  }
}

void overruns() {
  int* data = on_device<int>(60);
  OK(hipMemset(data, 0, 240));
  add<<<1, 64>>>(data, 1);
  printf("%s\n", hipGetErrorName(hipDeviceSynchronize()));
  OK(hipDeviceReset());
  count_to(1);
}

void asserts() {
  insist<<<1, 1>>>(0);
  EXPECT(hipDeviceSynchronize() == hipErrorLaunchFailure);
}

void reads_blank() { add<<<1, 64>>>(on_device<int>(64), 1); }

void crashes() {
  count_to(2);
  raise(SIGSEGV);
}

void dies_in_a_kernel() {
  int* flag = on_device<int>(1);
  OK(hipMemset(flag, 0, 4));
  ualarm(500000, 0);
  spin<<<1, 1>>>(flag);
}

int main(int, char** argv) {
  CASE(launches) CASE(symbols) CASE(host_memory) CASE(occupancy) CASE(threads) CASE(forks) CASE(prints) CASE(overlap)
  CASE(registered) CASE(registered_unasked) CASE(registered_neighbours)
  CASE(overruns) CASE(asserts) CASE(reads_blank) CASE(crashes) CASE(dies_in_a_kernel)
  return 64;
}
