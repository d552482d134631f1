// HIP's cooperative groups, and the partition, reductions and scans that only CUDA has.
#pragma once
#include <cuda_runtime.h>
#include <hip/hip_cooperative_groups.h>

namespace cooperative_groups {

template <class _Group, class _Label>
__WT_DEVICE coalesced_group labeled_partition(const _Group& parent, _Label label) {
  uint64_t lanes = parent.__lanes & __wavetank::peers(label);
  unsigned leader = __wavetank::first_lane(lanes);
  uint64_t leaders = parent.__lanes & __ballot(leader == __lane_id());
  return coalesced_group(lanes, __popcll(leaders & ((1ull << leader) - 1)), __popcll(leaders));
}

#define __WT_COMBINER(name, result)                                       \
  template <class _Tp>                                                    \
  struct name {                                                           \
    __WT_DEVICE _Tp operator()(_Tp a, _Tp b) const { return result; }     \
  };
__WT_COMBINER(plus, a + b)
__WT_COMBINER(less, b < a ? b : a)
__WT_COMBINER(greater, a < b ? b : a)
__WT_COMBINER(bit_and, a & b)
__WT_COMBINER(bit_or, a | b)
__WT_COMBINER(bit_xor, a ^ b)

template <class _Group, class _Tp, class _Combine = plus<_Tp>>
__WT_DEVICE _Tp inclusive_scan(const _Group& group, _Tp value, _Combine combine = {}) {
  for (unsigned step = 1; step < group.size(); step *= 2) {
    _Tp earlier = group.shfl_up(value, step);
    if (group.thread_rank() >= step) value = combine(earlier, value);
  }
  return value;
}

template <class _Group, class _Tp, class _Combine = plus<_Tp>>
__WT_DEVICE _Tp exclusive_scan(const _Group& group, _Tp value, _Combine combine = {}) {
  _Tp earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() ? earlier : _Tp{};
}

template <class _Tp, class _Combine>
__WT_DEVICE _Tp reduce(const coalesced_group& group, _Tp value, _Combine combine) {
  return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}

template <unsigned _Size, class _Tp, class _Combine>
__WT_DEVICE _Tp reduce(const __tile<_Size>& tile, _Tp value, _Combine combine) {
  for (unsigned step = _Size / 2; step; step /= 2) value = combine(value, tile.shfl_xor(value, step));
  return value;
}

}  // namespace cooperative_groups
