// result = a b + bias, for matrices of fp8 or fp4 with scales. Their tiles hold bytes.

enum Scaling { BY_TENSOR, BY_ROW, BY_BLOCK = 3 };  // As in scaled.py.
enum Format { E4M3, E5M2, E2M1 = 4 };

template <class R> struct ScaledGemm {
  Matrix<Codes> a, b;  // The second is transposed.
  const void *a_scales, *b_scales;
  const R* bias;
  R* result;
  int row_stride, column_stride;
};

constexpr int PARTS = WAVE / 16, UNIT_SCALE = 127;
DEVICE int part_of_lane() { return thread() % WAVE / 16; }

#if __has_builtin(__builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4)
// An instruction takes 128 values of K. A lane has 32 of fp4 in a run, or two runs of 16 of fp8, and one scale.
template <int FORMAT> constexpr int STEP_BYTES = FORMAT == E2M1 ? 64 : 128;
template <int FORMAT> DEVICE Vector<int, 8> operand(const Codes* at) {
  Vector<int, 8> found = {};
  found.lo = read<4>((const int*)at);
  if constexpr (FORMAT != E2M1) found.hi = read<4>((const int*)(at + 64));
  return found;
}
template <int A, int B> DEVICE Fragment<float> on_cores(Vector<int, 8> a, Vector<int, 8> b, Fragment<float> c, int of_a, int of_b) {
  return __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(a, b, c, A, B, 0, of_a, 0, of_b);
}
#else
// A lane's 16 bytes serve two instructions.
template <int FORMAT> constexpr int STEP_BYTES = 16 * PARTS;
template <int FORMAT> DEVICE Vector<int, 4> operand(const Codes* at) { return read<4>((const int*)at); }
#if HAS_MFMA
#define PRODUCT(types, a, b) __builtin_amdgcn_mfma_f32_16x16x32_##types(__builtin_bit_cast(long, a), __builtin_bit_cast(long, b), c, 0, 0, 0)
#else
#define PRODUCT(types, a, b) __builtin_amdgcn_wmma_f32_16x16x16_##types##_w32_gfx12(a, b, c)
#endif
template <int A, int B> DEVICE Fragment<float> on_cores(Vector<int, 2> a, Vector<int, 2> b, Fragment<float> c) {
  if constexpr (A == E4M3) return B == E4M3 ? PRODUCT(fp8_fp8, a, b) : PRODUCT(fp8_bf8, a, b);
  else return B == E4M3 ? PRODUCT(bf8_fp8, a, b) : PRODUCT(bf8_bf8, a, b);
}
template <int A, int B> DEVICE Fragment<float> on_cores(Vector<int, 4> a, Vector<int, 4> b, Fragment<float> c, int, int) {
  return on_cores<A, B>(a.hi, b.hi, on_cores<A, B>(a.lo, b.lo, c));
}
#endif

// That of the lane's block, in the step that starts at byte `k` of a row.
template <int FORMAT, Scaling SCALING> DEVICE int block_scale(const void* scales, Matrix<Codes> of, int row, int k) {
  constexpr int BYTES = FORMAT == E2M1 ? 16 : 32;
  if (SCALING != BY_BLOCK || row >= of.rows || k >= of.depth) return UNIT_SCALE;
  return ((const unsigned char*)scales)[(row * of.depth + k) / BYTES + part_of_lane()];
}

template <int M, int N, int A_LAYOUT, int B_LAYOUT, int A, int B, Scaling SCALING, class R>
DEVICE void scaled_gemm(const ScaledGemm<R>& g) {
  using Own = Block<M, N, Codes>;
  Own own;
  own.template add_up<A_LAYOUT, B_LAYOUT>(g.a, g.b, [&](const Codes* a, const Codes* b, int first_k) {
    int lane = column_of_lane() * Own::ROW + 16 * part_of_lane();
    UNROLL for (int k = 0; k < Own::K; k += STEP_BYTES<A>) {
      UNROLL for (int at = 0; at < M * N; ++at) {
        int m = at / N, n = at % N;
        own.sums[m][n] = on_cores<A, B>(
            operand<A>(a + lane + 16 * m * Own::ROW + k), operand<B>(b + lane + 16 * n * Own::ROW + k), own.sums[m][n],
            block_scale<A, SCALING>(g.a_scales, g.a, own.top + own.down + 16 * m + column_of_lane(), first_k + k),
            block_scale<B, SCALING>(g.b_scales, g.b, own.left + own.across + 16 * n + column_of_lane(), first_k + k));
      }
    }
  });
  own.for_each(g.a.rows, g.b.rows, [&](int row, int column, float sum) {
    auto scale = [](const void* scales, int place) { return ((const float*)scales)[SCALING == BY_ROW ? place : 0]; };
    if constexpr (SCALING != BY_BLOCK) sum *= scale(g.a_scales, row) * scale(g.b_scales, column);
    g.result[row * g.row_stride + column * g.column_stride] = g.bias ? sum + float(g.bias[column]) : sum;
  });
}
