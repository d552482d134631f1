// What every stand-in starts with. It includes none of HIP's headers, which would double the time to compile.
#define DEVICE __attribute__((device, always_inline)) inline
#define KERNEL(threads) __attribute__((global, amdgpu_flat_work_group_size(threads, threads))) void
#define SHARED __attribute__((shared, aligned(16)))
#define UNROLL _Pragma("unroll")

template <class T> constexpr bool is_narrow = __is_same(T, _Float16) || __is_same(T, __bf16);
template <class T, bool = is_narrow<T>> struct Widened { using Type = T; };
template <class T> struct Widened<T, true> { using Type = float; };
using Codes = char;  // A byte of fp8 or fp4. PyTorch's integers are signed or unsigned char.
template <> struct Widened<Codes> { using Type = float; };
template <class T> using Wide = typename Widened<T>::Type;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));

constexpr float INF = __builtin_inff();

DEVICE int thread() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE int group_x() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE int group_y() { return __builtin_amdgcn_workgroup_id_y(); }
DEVICE int group_z() { return __builtin_amdgcn_workgroup_id_z(); }

DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// The value of the lane whose number differs in these bits.
template <class T> DEVICE T from_lane(T value, int bits) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof value);
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute((thread() % WAVE ^ bits) * 4, word);
  __builtin_memcpy(&value, words, sizeof value);
  return value;
}

// As PyTorch's, these two give NaN if either is.
template <class T> DEVICE T larger(T a, T b) { return a > b || a != a ? a : b; }
template <class T> DEVICE T smaller(T a, T b) { return a < b || a != a ? a : b; }

#define FROM_LIBRARY(name)                                            \
  extern "C" __attribute__((device)) float __ocml_##name##_f32(float);   \
  extern "C" __attribute__((device)) double __ocml_##name##_f64(double); \
  DEVICE double name(double x) { return __ocml_##name##_f64(x); }
#define LIBRARY(name) FROM_LIBRARY(name) DEVICE float name(float x) { return __ocml_##name##_f32(x); }
// These need AMD's device libraries only for doubles, so that most models download nothing.
#define BUILT_IN(name) FROM_LIBRARY(name) DEVICE float name(float x) { return __builtin_##name##f(x); }
BUILT_IN(exp) BUILT_IN(exp2) BUILT_IN(log) BUILT_IN(log2) BUILT_IN(sqrt)
BUILT_IN(floor) BUILT_IN(ceil) BUILT_IN(trunc) BUILT_IN(rint)
LIBRARY(sin) LIBRARY(cos) LIBRARY(tanh) LIBRARY(erf) LIBRARY(log1p) LIBRARY(expm1)

extern "C" __attribute__((device)) float __ocml_pow_f32(float, float);
extern "C" __attribute__((device)) double __ocml_pow_f64(double, double);
DEVICE float pow(float x, float y) { return __ocml_pow_f32(x, y); }
DEVICE double pow(double x, double y) { return __ocml_pow_f64(x, y); }
template <class T> DEVICE T sigmoid(T x) { return 1 / (1 + exp(-x)); }
