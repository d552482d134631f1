// Where a work-item is in its grid.
#pragma once

#include "api_types.h"
#include "traits.h"

// Since HIP 7 this is no constant expression, and only device code can read it.
struct __wavetank_warpSize {
  __WT_DEVICE operator int() const noexcept { return __WAVETANK_WAVE__; }
};
extern const __device__ __attribute__((weak)) __wavetank_warpSize warpSize;

namespace __wavetank {
// From code object v5 on, the hidden arguments start with the number of whole workgroups.
__WT_DEVICE uint32_t group_count(int axis, uint32_t items, uint32_t group_size) {
#if __WAVETANK_CODE_OBJECT__ >= 5
  return ((const __attribute__((address_space(4))) uint32_t*)__builtin_amdgcn_implicitarg_ptr())[axis];
#else
  return items / group_size;
#endif
}
}  // namespace __wavetank

// Each member is a property, so reading it costs only that one register or load.
#define __WT_COORDINATES(name, read)                                          \
  struct __wavetank_##name {                                                  \
    __declspec(property(get = get_x)) uint32_t x;                             \
    __declspec(property(get = get_y)) uint32_t y;                             \
    __declspec(property(get = get_z)) uint32_t z;                             \
    static __WT_DEVICE uint32_t get_x() { return read(x, 0); }                \
    static __WT_DEVICE uint32_t get_y() { return read(y, 1); }                \
    static __WT_DEVICE uint32_t get_z() { return read(z, 2); }                \
    __WT_DEVICE operator dim3() const { return {get_x(), get_y(), get_z()}; } \
    template <class T, __wavetank::if_cuda_uint3<T> = 0>                      \
    __WT_DEVICE operator T() const { return {get_x(), get_y(), get_z()}; }    \
  };                                                                          \
  extern const __device__ __attribute__((weak)) __wavetank_##name name;

#define __WT_ITEM(axis, index) __builtin_amdgcn_workitem_id_##axis()
#define __WT_GROUP(axis, index) __builtin_amdgcn_workgroup_id_##axis()
#define __WT_GROUP_SIZE(axis, index) __builtin_amdgcn_workgroup_size_##axis()
#define __WT_GROUP_COUNT(axis, index) \
  __wavetank::group_count(index, __builtin_amdgcn_grid_size_##axis(), __WT_GROUP_SIZE(axis, index))

__WT_COORDINATES(threadIdx, __WT_ITEM)
__WT_COORDINATES(blockIdx, __WT_GROUP)
__WT_COORDINATES(blockDim, __WT_GROUP_SIZE)
__WT_COORDINATES(gridDim, __WT_GROUP_COUNT)

#define hipThreadIdx_x (threadIdx.x)
#define hipThreadIdx_y (threadIdx.y)
#define hipThreadIdx_z (threadIdx.z)
#define hipBlockIdx_x (blockIdx.x)
#define hipBlockIdx_y (blockIdx.y)
#define hipBlockIdx_z (blockIdx.z)
#define hipBlockDim_x (blockDim.x)
#define hipBlockDim_y (blockDim.y)
#define hipBlockDim_z (blockDim.z)
#define hipGridDim_x (gridDim.x)
#define hipGridDim_y (gridDim.y)
#define hipGridDim_z (gridDim.z)

__WT_DEVICE unsigned __mbcnt_lo(unsigned mask, unsigned start) { return __builtin_amdgcn_mbcnt_lo(mask, start); }
__WT_DEVICE unsigned __mbcnt_hi(unsigned mask, unsigned start) { return __builtin_amdgcn_mbcnt_hi(mask, start); }
__WT_DEVICE unsigned __lane_id() {
  unsigned low = __mbcnt_lo(~0u, 0);
  return __WAVETANK_WAVE__ == 32 ? low : __mbcnt_hi(~0u, low);
}

namespace __wavetank {
__WT_DEVICE unsigned rank_in_group() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
__WT_DEVICE unsigned group_size() { return blockDim.x * blockDim.y * blockDim.z; }

// Appends a field of a hardware register to the low end of `number`.
template <unsigned hwreg, unsigned offset, unsigned bits>
__WT_DEVICE unsigned with_field(unsigned number) {
  return number << bits | __builtin_amdgcn_s_getreg((bits - 1) << 11 | offset << 6 | hwreg);
}
}  // namespace __wavetank

// A number for the CU that runs this wave. Not every number is used.
__WT_DEVICE unsigned __smid() {
  using __wavetank::with_field;
#if defined(__GFX11__) || defined(__GFX12__) || defined(__gfx908__) || defined(__gfx90a__)
  constexpr unsigned engine_bits = 3;
#else
  constexpr unsigned engine_bits = 2;
#endif
#if !defined(__GFX8__) && !defined(__GFX9__)
  constexpr unsigned hw_id1 = 23;
  unsigned array = with_field<hw_id1, 16, 1>(with_field<hw_id1, 18, engine_bits>(0));
  return with_field<hw_id1, 8, 1>(with_field<hw_id1, 10, 4>(array));
#else
  constexpr unsigned hw_id = 4;
  unsigned die = 0;
#if defined(__gfx942__) || defined(__gfx950__)
  constexpr unsigned xcc_id = 20;
  die = with_field<xcc_id, 0, 4>(0);
#endif
  return with_field<hw_id, 8, 4>(with_field<hw_id, 13, engine_bits>(die));
#endif
}
