// Flash attention (Dao, 2023), forward and backward. A workgroup owns some queries or keys, 16 for each wave, and
// goes through all the others a tile at a time, so the scores never reach memory.

template <class T> struct Heads {
  T* data;
  int batch_stride, head_stride, row_stride, column_stride;

  DEVICE T* at(int head) const { return data + group_z() * batch_stride + head * head_stride; }
};

template <class T> struct Attention {
  Heads<T> query, key, value, bias, result, of_result, of_query, of_key, of_value;
  float *sums, *deltas;  // For each query: the log of its weights' sum, and its result times that's gradient.
  const long* seed;
  float scale, keep_scale;
  unsigned dropped;  // A weight is dropped if its hash is below this.
  int heads, group, queries, keys, features, diagonal;  // A query sees so many keys beyond its own place.

  DEVICE Matrix<T> rows_of(const Heads<T>& of, int head, int rows) const { return {of.at(head), rows, features, of.row_stride, 1}; }
  DEVICE int figure(int head, int row) const { return (group_z() * heads + head) * queries + row; }

  DEVICE float score(float product, int head, int row, int column) const {
    if (row >= queries || column >= keys || column > row + diagonal) return -INF;
    return product * scale + (bias.data ? float(bias.at(head)[row * bias.row_stride + column * bias.column_stride]) : 0);
  }
  // As in host/attention.py.
  DEVICE float kept(int head, int row, int column) const {
    if (!dropped) return 1;
    unsigned bits = (unsigned(figure(head, row)) * keys + column) * 0x9E3779B1 + unsigned(*seed);
    bits = (bits ^ bits >> 16) * 0x7FEB352D, bits = (bits ^ bits >> 15) * 0x846CA68B;
    return (bits ^ bits >> 16) >= dropped ? keep_scale : 0;
  }
};

DEVICE float fast_exp(float x) { return __builtin_amdgcn_exp2f(x * 1.4426950408889634f); }

// D is the number of features with its padding. LAYOUT is ALONG_K or ALONG_K_SINGLY.
template <class T, int D, int WAVES, int OTHERS, int LAYOUT> struct Flash {
  static constexpr int OWN = 16 * WAVES, THREADS = WAVES * WAVE, ROW = PITCH<T, D>, SHORT_ROW = PITCH<T, OTHERS>;
  static constexpr int OTHER_TILE = OTHERS * ROW > D * SHORT_ROW ? OTHERS * ROW : D * SHORT_ROW;
  using Scores = Fragment<T>[1][OTHERS / 16];
  using Features = Fragment<T>[1][D / 16];

  const Attention<T>& a;
  T *other_tile, *weight_tile;
  int first = group_x() * OWN, wave_row = thread() / WAVE * 16;

  DEVICE int own_row(int sum) const { return first + wave_row + row_of(sum); }

  DEVICE void stage_own(T* tile, Matrix<T> from) const {
    Tile<T, OWN, D, THREADS, LAYOUT> next;
    next.fetch(from, first, 0), next.put(tile);
  }
  // Each own row times each of a tile of others.
  DEVICE void products(Scores& found, const T* own_tile, Matrix<T> others, int start) const {
    Tile<T, OTHERS, D, THREADS, LAYOUT> next;
    next.fetch(others, start, 0);
    barrier();
    next.put(other_tile);
    barrier();
    multiply<D>(found, own_tile + wave_row * ROW, other_tile);
  }
  DEVICE void add_weighted(Features& total, const Scores& weights, Matrix<T> others, int start) const {
    Tile<T, D, OTHERS, THREADS, LAYOUT + 1> next;
    next.fetch(others.transposed(), 0, start);
    barrier();
    UNROLL for (int at = 0; at < OTHERS / 16 * SUMS; ++at) {
      weight_tile[(wave_row + row_of(at % SUMS)) * SHORT_ROW + at / SUMS * 16 + column_of_lane()] = weights[0][at / SUMS][at % SUMS];
    }
    next.put(other_tile);
    barrier();
    multiply<OTHERS>(total, weight_tile + wave_row * SHORT_ROW, other_tile);
  }
  DEVICE void store(const Heads<T>& to, int head, int rows, const Features& total, float factor) const {
    UNROLL for (int at = 0; at < D / 16 * SUMS; ++at) {
      int row = own_row(at % SUMS), column = at / SUMS * 16 + column_of_lane();
      if (row < rows && column < a.features) to.at(head)[row * to.row_stride + column * to.column_stride] = total[0][at / SUMS][at % SUMS] * factor;
    }
  }

  DEVICE static void forward(const Attention<T>& a) {
    static SHARED T queries[OWN * ROW], others[OTHER_TILE], weights[OWN * SHORT_ROW];
    Flash own{a, others, weights};
    int head = group_y();
    own.stage_own(queries, a.rows_of(a.query, head, a.queries));
    Features total = {};
    Fragment<T> peak = -INF, sum = 0;
    for (int start = 0; start < smaller(a.keys, own.first + OWN + a.diagonal); start += OTHERS) {
      Scores s = {};
      own.products(s, queries, a.rows_of(a.key, head / a.group, a.keys), start);
      UNROLL for (int i = 0; i < SUMS; ++i) {
        float highest = peak[i];
        UNROLL for (int n = 0; n < OTHERS / 16; ++n) {
          highest = __builtin_fmaxf(highest, s[0][n][i] = a.score(s[0][n][i], head, own.own_row(i), start + 16 * n + column_of_lane()));
        }
        UNROLL for (int bits = 1; bits < 16; bits *= 2) highest = __builtin_fmaxf(highest, from_lane(highest, bits));
        float base = highest == -INF ? 0 : highest, shrink = fast_exp(peak[i] - base);
        peak[i] = highest, sum[i] *= shrink;
        UNROLL for (int n = 0; n < D / 16; ++n) total[0][n][i] *= shrink;
        UNROLL for (int n = 0; n < OTHERS / 16; ++n) {
          float weight = fast_exp(s[0][n][i] - base);
          sum[i] += weight, s[0][n][i] = weight * a.kept(head, own.own_row(i), start + 16 * n + column_of_lane());
        }
      }
      own.add_weighted(total, s, a.rows_of(a.value, head / a.group, a.keys), start);
    }
    UNROLL for (int i = 0; i < SUMS; ++i) {
      UNROLL for (int bits = 1; bits < 16; bits *= 2) sum[i] += from_lane(float(sum[i]), bits);
      float share = sum[i] == 0 ? 0 : 1 / sum[i];  // A query that sees no key gets zeros.
      UNROLL for (int n = 0; n < D / 16; ++n) total[0][n][i] *= share;
      if (!column_of_lane() && own.own_row(i) < a.queries) a.sums[a.figure(head, own.own_row(i))] = sum[i] == 0 ? 0 : peak[i] + log(float(sum[i]));
    }
    own.store(a.result, head, a.queries, total, 1);
  }

  // The gradient of the queries, or those of the keys and values. Each makes the weights again.
  template <bool OF_KEYS> DEVICE static void backward(const Attention<T>& a) {
    static SHARED T scored[OWN * ROW], valued[OWN * ROW], others[OTHER_TILE], weights[OWN * SHORT_ROW];
    Flash own{a, others, weights};
    int own_head = group_y(), own_rows = OF_KEYS ? a.keys : a.queries, other_rows = OF_KEYS ? a.queries : a.keys;
    own.stage_own(scored, a.rows_of(OF_KEYS ? a.key : a.query, own_head, own_rows));
    own.stage_own(valued, a.rows_of(OF_KEYS ? a.value : a.of_result, own_head, own_rows));
    int from = OF_KEYS ? larger(own.first - a.diagonal, 0) / OTHERS * OTHERS : 0;
    int to = OF_KEYS ? a.queries : smaller(a.keys, own.first + OWN + a.diagonal);
    Features of_scored = {}, of_valued = {};
    for (int member = 0; member < (OF_KEYS ? a.group : 1); ++member) {
      int head = OF_KEYS ? own_head * a.group + member : own_head, other_head = OF_KEYS ? head : head / a.group;
      Matrix<T> scoring = a.rows_of(OF_KEYS ? a.query : a.key, other_head, other_rows);
      Matrix<T> valuing = a.rows_of(OF_KEYS ? a.of_result : a.value, other_head, other_rows);
      for (int start = from; start < to; start += OTHERS) {
        Scores s = {}, d = {};
        own.products(s, scored, scoring, start);
        own.products(d, valued, valuing, start);
        UNROLL for (int at = 0; at < OTHERS / 16 * SUMS; ++at) {
          int n = at / SUMS, i = at % SUMS, other = start + 16 * n + column_of_lane();
          int row = OF_KEYS ? other : own.own_row(i), column = OF_KEYS ? own.own_row(i) : other;
          int figure = a.figure(head, smaller(row, a.queries - 1));
          float weight = fast_exp(a.score(s[0][n][i], head, row, column) - a.sums[figure]), kept = a.kept(head, row, column);
          s[0][n][i] = weight * kept, d[0][n][i] = weight * (d[0][n][i] * kept - a.deltas[figure]);
        }
        own.add_weighted(of_scored, d, scoring, start);
        if constexpr (OF_KEYS) own.add_weighted(of_valued, s, valuing, start);
      }
    }
    own.store(OF_KEYS ? a.of_key : a.of_query, own_head, own_rows, of_scored, a.scale);
    if constexpr (OF_KEYS) own.store(a.of_value, own_head, own_rows, of_valued, 1);
  }
};
