// A 15 x 15 filter over 4096 x 4096 outputs. A work-item computes TILE_X x TILE_Y of them, a block apart.
// It uses no header, so that any clang can build it.
//
// Unless the blocks fit EXACTly, loads and stores are guarded. The compiler then moves the arithmetic down to the
// stores and spills what it loaded, which decides the time. So the guards stand where the measured kernels have them.
constexpr int SIZE = 4096, FILTER = 15, INPUT = SIZE + FILTER - 1;
constexpr int COVER_X = BLOCK_X * TILE_X, COVER_Y = BLOCK_Y * TILE_Y;
constexpr int PATCH_X = COVER_X + FILTER - 1, PATCH_Y = COVER_Y + FILTER - 1;
constexpr int PITCH = PADDING && BLOCK_X % 32 != 0 ? PATCH_X + ((BLOCK_X - PATCH_X) & 31) : PATCH_X;
constexpr bool EXACT = SIZE % COVER_X == 0 && SIZE % COVER_Y == 0;

#define DEVICE __attribute__((device, always_inline))

__attribute__((constant)) float weights[FILTER * FILTER];

DEVICE bool inside(int row, int column, int size) { return EXACT || (row < size && column < size); }
// READ_ONLY selects no cache on these chips, but its way of forming the address lets the compiler merge more loads.
DEVICE float load_if(bool wanted, const float *input, int row, int column) {
  if (!wanted) return 0.0f;
  return READ_ONLY ? (input + row * INPUT)[column] : input[row * INPUT + column];
}

extern "C" __attribute__((global)) void convolution(float *output, const float *input) {
  int y = __builtin_amdgcn_workitem_id_y(), x = __builtin_amdgcn_workitem_id_x();
  int top = __builtin_amdgcn_workgroup_id_y() * COVER_Y, left = __builtin_amdgcn_workgroup_id_x() * COVER_X;
#if USE_LDS
  __attribute__((shared)) float patch[PATCH_Y][PITCH];
#pragma unroll
  for (int row = y; row < PATCH_Y; row += BLOCK_Y)
#pragma unroll
    for (int column = x; column < PATCH_X; column += BLOCK_X) {
      bool wanted = inside(top + row, left + column, INPUT);
      if (ZERO_FILL || wanted) patch[row][column] = load_if(wanted, input, top + row, left + column);
    }
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#endif

  float sums[TILE_Y][TILE_X] = {};
#pragma unroll
  for (int i = 0; i < FILTER; i++)
#pragma unroll
    for (int j = 0; j < FILTER; j++)
#pragma unroll
      for (int down = 0; down < TILE_Y; down++)
#pragma unroll
        for (int across = 0; across < TILE_X; across++) {
#if USE_LDS
          float value = patch[y + down * BLOCK_Y + i][x + across * BLOCK_X + j];
#else
          int column = left + x + across * BLOCK_X, row = top + y + down * BLOCK_Y;
          float value = load_if(inside(row, column, INPUT), input, row + i, column + j);
#endif
          sums[down][across] += value * weights[i * FILTER + j];
        }

#pragma unroll
  for (int down = 0; down < TILE_Y; down++)
#pragma unroll
    for (int across = 0; across < TILE_X; across++) {
      int row = top + y + down * BLOCK_Y, column = left + x + across * BLOCK_X;
      if (inside(row, column, SIZE)) output[row * SIZE + column] = sums[down][across];
    }
}
