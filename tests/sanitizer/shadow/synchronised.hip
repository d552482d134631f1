// Kernels that synchronise correctly without barriers alone. `check` must pass them all.
#include <hip/hip_runtime.h>

#define AGENT __HIP_MEMORY_SCOPE_AGENT

extern "C" __global__ void spin_lock(int* lock, int* total) {
    if (threadIdx.x % warpSize == 0) {
        while (atomicCAS(lock, 0, 1) != 0) __builtin_amdgcn_s_sleep(1);
        __threadfence();
        *total += 1;
        __threadfence();
        atomicExch(lock, 0);
    }
}

__device__ void put(int* flag, int value) { __hip_atomic_store(flag, value, __ATOMIC_RELEASE, AGENT); }
__device__ int get(int* flag) { return __hip_atomic_load(flag, __ATOMIC_ACQUIRE, AGENT); }

// The whole group works while its first work-item holds the lock.
extern "C" __global__ void ticket_lock(int* lock, int* totals) {
    int ticket;
    if (threadIdx.x == 0) {
        ticket = atomicAdd(lock, 1);
        while (get(lock + 1) != ticket) {}
    }
    __syncthreads();
    totals[(threadIdx.x + blockIdx.x) % blockDim.x] += 1;
    __syncthreads();
    if (threadIdx.x == 0) put(lock + 1, ticket + 1);
}

extern "C" __global__ void lds_lock(int* totals) {
    __shared__ int lock, total;
    if (threadIdx.x == 0) lock = total = 0;
    __syncthreads();
    if (threadIdx.x % warpSize == 0) {
        while (atomicCAS(&lock, 0, 1) != 0) {}
        __threadfence_block();
        total += warpSize;
        __threadfence_block();
        atomicExch(&lock, 0);
    }
    __syncthreads();
    if (threadIdx.x == 0) totals[blockIdx.x] = total;
}

// The last wave hands its work-items' numbers to the first.
extern "C" __global__ void lds_flag(int* out) {
    __shared__ int data[32];
    __shared__ volatile int ready;
    if (threadIdx.x == 0) ready = 0;
    __syncthreads();
    if (threadIdx.x >= blockDim.x - 32) {
        data[threadIdx.x % 32] = threadIdx.x;
        __threadfence_block();
        ready = 1;
    } else if (threadIdx.x < 32) {
        while (!ready) {}
        __threadfence_block();
        out[threadIdx.x] = data[threadIdx.x];
    }
}

template <bool fenced>
__device__ void last_block(const int* in, int* partial, unsigned* count, int* out) {
    __shared__ int sum;
    __shared__ bool is_last;
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    atomicAdd(&sum, in[blockIdx.x * blockDim.x + threadIdx.x]);
    __syncthreads();
    if (threadIdx.x == 0) {
        partial[blockIdx.x] = sum;
        if (fenced) __threadfence();
        is_last = atomicInc(count, gridDim.x) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last) {
        for (int i = threadIdx.x; i < gridDim.x; i += blockDim.x) atomicAdd(out, partial[i]);
        if (threadIdx.x == blockDim.x - 1) *count = 0;
    }
}
extern "C" __global__ void last_block_fenced(const int* in, int* partial, unsigned* count, int* out) {
    last_block<true>(in, partial, count, out);
}
// This one is wrong.
extern "C" __global__ void last_block_unfenced(const int* in, int* partial, unsigned* count, int* out) {
    last_block<false>(in, partial, count, out);
}

// Each tile publishes its own sum (status 1), looks back, and then publishes its prefix (status 2).
extern "C" __global__ void look_back(int* data, int* ticket, int* status, int* sums, int* prefixes) {
    __shared__ int tile, before, values[128];
    int t = threadIdx.x;
    if (t == 0) tile = atomicAdd(ticket, 1);
    __syncthreads();
    values[t] = data[tile * 128 + t];
    __syncthreads();
    int sum = 0;
    for (int i = 0; i <= t; i++) sum += values[i];
    if (t == 127) {
        sums[tile] = sum;
        put(status + tile, 1);
        // Early tiles dawdle, so that later ones meet both statuses.
        for (int i = tile; i < 4; i++) __builtin_amdgcn_s_sleep(1);
        int total = 0;
        for (int i = tile - 1; i >= 0; i--) {
            int state;
            while (!(state = get(status + i))) {}
            total += state == 2 ? prefixes[i] : sums[i];
            if (state == 2) break;
        }
        prefixes[tile] = total + sum;
        put(status + tile, 2);
        before = total;
    }
    __syncthreads();
    data[tile * 128 + t] = before + sum;
}

// The same with status and value in one word, and no fence.
extern "C" __global__ void packed_look_back(volatile unsigned long long* tiles, int* out) {
    if (threadIdx.x) return;
    tiles[blockIdx.x] = 1ull << 32 | 1;
    int total = 0;
    for (int i = blockIdx.x - 1; i >= 0; i--) {
        unsigned long long word;
        while (!(word = tiles[i])) {}
        total += int(word);
        if (word >> 32 == 2) break;
    }
    tiles[blockIdx.x] = 2ull << 32 | (total + 1);
    out[blockIdx.x] = total;
}

// The same again, with a lane for each of the tiles before.
extern "C" __global__ void window_look_back(volatile unsigned long long* tiles, int* out) {
    int tile = blockIdx.x, lane = threadIdx.x, total = 0;
    if (lane >= warpSize) return;
    if (lane == 0) tiles[tile] = 1ull << 32 | 1;
    for (int i = tile; i < 4; i++) __builtin_amdgcn_s_sleep(1);
    unsigned long long word;
    do word = lane < tile ? tiles[tile - 1 - lane] : 2ull << 32;
    while (__any(word == 0));
    total = lane < __ffsll(__ballot(word >> 32 == 2)) ? int(word) : 0;
    for (int distance = warpSize / 2; distance; distance /= 2) total += __shfl_xor(total, distance);
    if (lane == 0) tiles[tile] = 2ull << 32 | (total + 1), out[tile] = total;
}

extern "C" __global__ void float_atomics(float* total, double* largest) {
    atomicAdd(total + threadIdx.x % 2, 1.0f);
    unsigned long long *word = (unsigned long long*)largest, seen = *word, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(word, assumed, __double_as_longlong(fmax(__longlong_as_double(assumed), 1.0 * blockIdx.x)));
    } while (seen != assumed);
}

extern "C" __global__ void same_value(int* found, char* bytes) {
    __shared__ int any;
    any = 1;
    *found = any;
    bytes[threadIdx.x % 4 * 32 + threadIdx.x / 4 + blockIdx.x * 128] = threadIdx.x;
    bytes[1024 + threadIdx.x % 32 * 4 + threadIdx.x / 32 + blockIdx.x * 128] = threadIdx.x;
}

extern "C" __global__ void early_return(int* out, int n) {
    __shared__ int values[128];
    if (threadIdx.x >= n) return;
    values[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = values[n - 1 - threadIdx.x];
}

struct Padded {
    char tag;
    short small;
    double large;
    unsigned low : 3, high : 9;
};
extern "C" __global__ void padding(Padded* out, int* sums, int n) {
    __shared__ Padded items[128];
    __shared__ int some[128];
    int t = threadIdx.x;
    items[t].tag = t, items[t].small = t, items[t].large = t, items[t].low = 1, items[t].high = t;
    if (t < n) some[t] = t;
    __syncthreads();
    Padded other = items[127 - t];
    out[t] = other;
    int speculated = ((volatile int*)some)[t];
    sums[t] = other.tag + other.small + other.low + other.high + (t < n ? speculated : 0);
}
