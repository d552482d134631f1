// result = alpha * a b + beta * added, for each of a batch with two axes. Four waves share a tile, two by two.

struct Strides { int outer, inner, row, column; };  // Those of `b` are its transpose's.

template <class T, class R> struct Gemm {
  const T *a, *b, *added;
  R* result;
  double alpha, beta;
  Strides of_a, of_b, of_added, of_result;
  int rows, columns, depth, inner_batch;
};

// A workgroup's part of a product. Each wave has M x N fragments.
template <int M, int N, class T> struct Block {
  static constexpr int K = 8 * PACK<T>, ROW = PITCH<T, K>, THREADS = 4 * WAVE;
  int top = group_x() * 32 * M, left = group_y() * 32 * N;
  int down = thread() / WAVE / 2 * 16 * M, across = thread() / WAVE % 2 * 16 * N;
  Fragment<T> sums[M][N] = {};

  // `step` gets the wave's rows of two tiles, and their place along K. Meanwhile the next two are fetched.
  template <int A_LAYOUT, int B_LAYOUT, class Step> DEVICE void add_up(Matrix<T> a, Matrix<T> b, Step step) {
    static SHARED T a_tile[32 * M * ROW], b_tile[32 * N * ROW];
    Tile<T, 32 * M, K, THREADS, A_LAYOUT> next_a;
    Tile<T, 32 * N, K, THREADS, B_LAYOUT> next_b;
    next_a.fetch(a, top, 0), next_b.fetch(b, left, 0);
    for (int k = K; k < a.depth + K; k += K) {
      next_a.put(a_tile), next_b.put(b_tile);
      barrier();
      if (k < a.depth) next_a.fetch(a, top, k), next_b.fetch(b, left, k);
      [[clang::always_inline]] step(a_tile + down * ROW, b_tile + across * ROW, k - K);
      barrier();
    }
  }
  template <class Use> DEVICE void for_each(int rows, int columns, Use use) const {
    UNROLL for (int at = 0; at < M * N * SUMS; ++at) {
      int m = at / (N * SUMS), sum = at / N % SUMS, n = at % N;
      int row = top + down + 16 * m + row_of(sum), column = left + across + 16 * n + column_of_lane();
      if (row < rows && column < columns) [[clang::always_inline]] use(row, column, sums[m][n][sum]);
    }
  }
};

template <int M, int N, int A_LAYOUT, int B_LAYOUT, class T, class R> DEVICE void gemm(const Gemm<T, R>& g) {
  int outer = group_z() / g.inner_batch, inner = group_z() % g.inner_batch;
  auto start = [=](Strides of) { return outer * of.outer + inner * of.inner; };
  Matrix<T> a{g.a + start(g.of_a), g.rows, g.depth, g.of_a.row, g.of_a.column};
  Matrix<T> b{g.b + start(g.of_b), g.columns, g.depth, g.of_b.row, g.of_b.column};
  using Own = Block<M, N, T>;
  Own own;
  own.template add_up<A_LAYOUT, B_LAYOUT>(a, b, [&](const T* left, const T* right, int) { multiply<Own::K>(own.sums, left, right); });

  Wide<T> alpha = g.alpha, beta = g.beta;
  own.for_each(g.rows, g.columns, [&](int row, int column, Wide<T> sum) {
    auto place = [=](Strides of) { return start(of) + row * of.row + column * of.column; };
    Wide<T> value = alpha * sum;
    g.result[place(g.of_result)] = g.added ? value + beta * Wide<T>(g.added[place(g.of_added)]) : value;
  });
}
