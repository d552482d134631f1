// For the kernels that loops.py writes. A tensor's axes are rows or columns, and a team of lanes has each row.

// Division by a constant, after Granlund and Montgomery. It holds below 2^31.
struct Divisor { unsigned size, factor, shift; };

template <int N> struct Axes {
  Divisor inner[N];  // The last has the fastest index. The first is not divided by.
  unsigned count;

  DEVICE int offset(unsigned index, const int (&strides)[N]) const {
    int sum = 0;
    UNROLL for (int axis = N - 1; axis > 0; --axis) {
      unsigned rest = ((unsigned long)index * inner[axis].factor >> 32) + index >> inner[axis].shift;
      sum += (index - rest * inner[axis].size) * strides[axis], index = rest;
    }
    return sum + index * strides[0];
  }
};

template <class T, int N> struct alignas(sizeof(T) * N) Pack { T at[N]; };

// STEP is the stride from one element to the next, where it is 0 or 1, and otherwise -1.
template <int N, int STEP, class T> DEVICE Pack<T, N> load(const T* from, int stride) {
  if constexpr (STEP == 1) return *(const Pack<T, N>*)from;
  Pack<T, N> pack;
  UNROLL for (int i = 0; i < N; ++i) pack.at[i] = from[STEP ? i * stride : 0];
  return pack;
}

// Neighbouring threads have neighbouring columns; or, if the rows are what lies together in memory, neighbouring rows.
template <int ROWS, int LANES, bool ROWS_ARE_DENSE> struct Team {
  static constexpr int STEP = ROWS_ARE_DENSE ? ROWS : 1, REACH = STEP * LANES;
  unsigned row, lane;
  bool is_live;  // A spare team works on the last row too, so that all meet at the barriers.

  DEVICE Team(unsigned rows) {
    row = group_y() * ROWS + (ROWS_ARE_DENSE ? thread() % ROWS : thread() / LANES);
    lane = ROWS_ARE_DENSE ? thread() / ROWS : thread() % LANES;
    is_live = row < rows;
    row = is_live ? row : rows - 1;
  }

  template <class T, class Join> DEVICE T joined(T value, Join join) const {
    UNROLL for (int bits = STEP; bits < REACH && bits < WAVE; bits *= 2) value = join(value, from_lane(value, bits));
    if constexpr (REACH > WAVE && LANES > 1) {
      constexpr int APART = STEP > WAVE ? STEP : WAVE;
      static SHARED T parts[ROWS * LANES];
      parts[thread()] = value;
      barrier();
      int first = thread() / REACH * REACH + thread() % APART;
      value = parts[first];
      UNROLL for (int other = APART; other < REACH; other += APART) value = join(value, parts[first + other]);
      barrier();
    }
    return value;
  }
  template <class T> DEVICE T sum(T value) const { return joined(value, [](T a, T b) -> T { return a + b; }); }
  template <class T> DEVICE T most(T value) const { return joined(value, larger<T>); }
  template <class T> DEVICE T least(T value) const { return joined(value, smaller<T>); }

  template <class T, class V> DEVICE void put(T* to, V value) const {
    if (is_live && !lane) *to = value;
  }
};

// As on a GPU, an index that is out of range stops the program.
DEVICE long checked(long index, long size, bool may_wrap = false) {
  if (index >= size || index < (may_wrap ? -size : 0)) __builtin_trap();  // An index is out of range.
  return index < 0 ? index + size : index;
}

template <class T, class V> DEVICE void add_to(T* sum, V value) {
  __scoped_atomic_fetch_add(sum, T(value), __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
