// Barriers, fences and clocks.
#pragma once

#include "wave.h"

__WT_DEVICE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__WT_DEVICE void __named_sync() { __builtin_amdgcn_s_barrier(); }

__WT_DEVICE void __syncwarp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
template <class Mask>
__WT_DEVICE void __syncwarp(Mask mask) {
  __wavetank::lanes(mask);
  __syncwarp();
}

// Every wave clears the count, since any of them may have ended already.
__WT_DEVICE int __syncthreads_count(int predicate) {
  __shared__ int count;
  bool leader = __lane_id() == __wavetank::first_lane(__activemask());
  int in_wave = __popcll(__ballot(predicate));
  if (leader) __hip_atomic_store(&count, 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  if (leader) __hip_atomic_fetch_add(&count, in_wave, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  int total = count;
  __syncthreads();
  return total;
}
__WT_DEVICE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
__WT_DEVICE int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

__WT_DEVICE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__WT_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__WT_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

// Shader cycles. RDNA 3 has only a 20-bit counter, which wraps.
__WT_DEVICE long long clock64() {
#if defined(__GFX8__) || defined(__GFX9__) || defined(__GFX10__)
  return __builtin_amdgcn_s_memtime();
#else
  return __builtin_readcyclecounter();
#endif
}
__WT_DEVICE long long __clock64() { return clock64(); }
__WT_DEVICE long long __clock() { return clock64(); }
__WT_DEVICE long long clock() { return clock64(); }
__WT_DEVICE long long wall_clock64() { return __builtin_readsteadycounter(); }
