// Products of tiles in LDS, on the matrix cores where a chip has them for the type. A tile's rows lie along K.

template <class T> constexpr int PACK = 16 / sizeof(T);
template <class T, int K> constexpr int PITCH = K + PACK<T>;  // The padding spreads rows over the banks.

// A wave's 16 x 16 sums. Each lane has some rows of one column.
constexpr int SUMS = 256 / WAVE;
template <class T> using Fragment = Vector<Wide<T>, SUMS>;
DEVICE int column_of_lane() { return thread() % 16; }
DEVICE int row_of(int sum) {
  int part = thread() % WAVE / 16;
  return WMMA_COPIES_INPUTS ? 2 * sum + part : SUMS * part + sum;
}

template <class T> struct Matrix {
  const T* data;
  int rows, depth, row_stride, k_stride;

  DEVICE Matrix transposed() const { return {data, depth, rows, k_stride, row_stride}; }
};

enum Layout { ALONG_K, ALONG_ROWS, ALONG_K_SINGLY, ALONG_ROWS_SINGLY };  // How its elements lie in memory.

// A tile on its way from memory to LDS, in the registers of a workgroup. Beyond the matrix it has zeros.
template <class T, int ROWS, int K, int THREADS, int LAYOUT> struct Tile {
  static constexpr int WIDTH = LAYOUT < ALONG_K_SINGLY ? PACK<T> : 1, PACKS = ROWS * K / WIDTH;
  static constexpr int TURNS = (PACKS + THREADS - 1) / THREADS;
  static constexpr bool IS_ALONG_K = LAYOUT % 2 == 0;
  Vector<T, WIDTH> held[TURNS];

  // Of a transposed tile, neighbouring threads have four packs of one K, so that their stores meet in few banks.
  DEVICE static bool find(int turn, int& row, int& k) {
    constexpr int ABREAST = WIDTH == 1 ? ROWS : ROWS / WIDTH < 4 ? ROWS / WIDTH : 4;
    int pack = turn * THREADS + thread();
    row = IS_ALONG_K ? pack / (K / WIDTH) : (pack % ABREAST + pack / (ABREAST * K) * ABREAST) * WIDTH;
    k = IS_ALONG_K ? pack % (K / WIDTH) * WIDTH : pack / ABREAST % K;
    return PACKS % THREADS == 0 || pack < PACKS;
  }
  DEVICE void fetch(Matrix<T> from, int first_row, int first_k) {
    UNROLL for (int turn = 0, row, k; turn < TURNS; ++turn) {
      held[turn] = 0;
      if (find(turn, row, k) && (row += first_row) < from.rows && (k += first_k) < from.depth) {
        held[turn] = *(const Vector<T, WIDTH>*)(from.data + row * from.row_stride + k * from.k_stride);
      }
    }
  }
  DEVICE void put(T* tile) const {
    UNROLL for (int turn = 0, row, k; turn < TURNS; ++turn) {
      if (!find(turn, row, k)) continue;
      if constexpr (IS_ALONG_K) *(Vector<T, WIDTH>*)(tile + row * PITCH<T, K> + k) = held[turn];
      else UNROLL for (int i = 0; i < WIDTH; ++i) tile[(row + i) * PITCH<T, K> + k] = held[turn][i];
    }
  }
};

#if HAS_MFMA
// The order along K is free as long as both sides agree, so a lane reads 16 bytes for several instructions.
template <class T> constexpr bool has_cores = !__is_same(T, double);
template <class T> constexpr int LANE_K = PACK<T>;
template <class T> constexpr int STEP_K = 4 * PACK<T>;
DEVICE Fragment<float> on_cores(Vector<float, 4> a, Vector<float, 4> b, Fragment<float> c) {
  UNROLL for (int i = 0; i < 4; ++i) c = __builtin_amdgcn_mfma_f32_16x16x4f32(a[i], b[i], c, 0, 0, 0);
  return c;
}
#if __has_builtin(__builtin_amdgcn_mfma_f32_16x16x32_f16)
DEVICE Fragment<float> on_cores(Vector<_Float16, 8> a, Vector<_Float16, 8> b, Fragment<float> c) {
  return __builtin_amdgcn_mfma_f32_16x16x32_f16(a, b, c, 0, 0, 0);
}
DEVICE Fragment<float> on_cores(Vector<__bf16, 8> a, Vector<__bf16, 8> b, Fragment<float> c) {
  return __builtin_amdgcn_mfma_f32_16x16x32_bf16(a, b, c, 0, 0, 0);
}
#else
DEVICE Fragment<float> on_cores(Vector<_Float16, 8> a, Vector<_Float16, 8> b, Fragment<float> c) {
  c = __builtin_amdgcn_mfma_f32_16x16x16f16(a.lo, b.lo, c, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_16x16x16f16(a.hi, b.hi, c, 0, 0, 0);
}
DEVICE Fragment<float> on_cores(Vector<__bf16, 8> a, Vector<__bf16, 8> b, Fragment<float> c) {
  auto left = __builtin_bit_cast(Vector<short, 8>, a), right = __builtin_bit_cast(Vector<short, 8>, b);
#ifndef __gfx908__
  c = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(left.lo, right.lo, c, 0, 0, 0);
  return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(left.hi, right.hi, c, 0, 0, 0);
#else
  UNROLL for (int i = 0; i < 8; i += 2) c = __builtin_amdgcn_mfma_f32_16x16x8bf16({left[i], left[i + 1]}, {right[i], right[i + 1]}, c, 0, 0, 0);
  return c;
#endif
}
#endif
#elif WMMA_COPIES_INPUTS
// Both halves of a wave have all 16 of K.
template <class T> constexpr bool has_cores = is_narrow<T>;
template <class T> constexpr int LANE_K = 16;
template <class T> constexpr int STEP_K = 16;
DEVICE Fragment<float> on_cores(Vector<_Float16, 16> a, Vector<_Float16, 16> b, Fragment<float> c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, b, c);
}
DEVICE Fragment<float> on_cores(Vector<__bf16, 16> a, Vector<__bf16, 16> b, Fragment<float> c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(__builtin_bit_cast(Vector<short, 16>, a), __builtin_bit_cast(Vector<short, 16>, b), c);
}
#elif HAS_WMMA
// Each half of a wave has 8 of K.
template <class T> constexpr bool has_cores = is_narrow<T>;
template <class T> constexpr int LANE_K = 8;
template <class T> constexpr int STEP_K = 16;
DEVICE Fragment<float> on_cores(Vector<_Float16, 8> a, Vector<_Float16, 8> b, Fragment<float> c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, b, c);
}
DEVICE Fragment<float> on_cores(Vector<__bf16, 8> a, Vector<__bf16, 8> b, Fragment<float> c) {
  return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(__builtin_bit_cast(Vector<short, 8>, a), __builtin_bit_cast(Vector<short, 8>, b), c);
}
#else
template <class T> constexpr bool has_cores = false;
template <class T> constexpr int LANE_K = 0;
template <class T> constexpr int STEP_K = 0;
#endif

template <int N, class T> DEVICE Vector<T, N> read(const T* at) {
  Vector<T, N> found;
  __builtin_memcpy(&found, __builtin_assume_aligned(at, 16), sizeof found);
  return found;
}

// A wave adds the product of 16 M rows of `a` and 16 N rows of `b` to its sums.
template <int K, int M, int N, class T> DEVICE void multiply(Fragment<T> (&sums)[M][N], const T* a, const T* b) {
  constexpr int ROW = PITCH<T, K>;
  b += column_of_lane() * ROW;
  if constexpr (has_cores<T>) {
    int own = thread() % WAVE / 16 * LANE_K<T> % STEP_K<T>;
    a += column_of_lane() * ROW + own, b += own;
    UNROLL for (int k = 0; k < K; k += STEP_K<T>) {
      UNROLL for (int m = 0; m < M; ++m) {
        auto left = read<LANE_K<T>>(a + 16 * m * ROW + k);
        UNROLL for (int n = 0; n < N; ++n) sums[m][n] = on_cores(left, read<LANE_K<T>>(b + 16 * n * ROW + k), sums[m][n]);
      }
    }
  } else {
    _Pragma("unroll 1") for (int k = 0; k < K; k += PACK<T>) {
      UNROLL for (int at = 0; at < M * SUMS; ++at) {
        auto left = read<PACK<T>>(a + (at / SUMS * 16 + row_of(at % SUMS)) * ROW + k);
        UNROLL for (int n = 0; n < N; ++n) {
          auto right = read<PACK<T>>(b + 16 * n * ROW + k);
          UNROLL for (int i = 0; i < PACK<T>; ++i) sums[at / SUMS][n][at % SUMS] += Wide<T>(left[i]) * Wide<T>(right[i]);
        }
      }
    }
  }
}
