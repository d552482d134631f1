"""Arrays of ml_dtypes' narrow floats as arguments and results."""

import ml_dtypes
import numpy as np
import pytest

import wavetank as wt

FP4, FP6, FP8, E8M0 = (
    ml_dtypes.float4_e2m1fn,
    ml_dtypes.float6_e2m3fn,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e8m0fnu,
)
SOURCE = """
#include <hip/hip_fp8.h>
#include <stdint.h>
typedef int i8 __attribute__((ext_vector_type(8)));
typedef float f4 __attribute__((ext_vector_type(4)));
typedef float f2 __attribute__((ext_vector_type(2)));

// A is 16 x 128 in fp4, and B's transpose the same in fp6. Each 32 values have a scale.
__global__ void product(const int* a, const int* b, const uint8_t* sa, const uint8_t* sb, float* d) {
  int i = threadIdx.x % 16, block = threadIdx.x / 16, at = 4 * i + block;
  i8 x = {}, y = {};
  for (int k = 0; k < 4; k++) x[k] = a[4 * at + k];
  for (int k = 0; k < 6; k++) y[k] = b[6 * at + k];
  f4 sum =
      __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(x, y, f4{}, 4, 2, 1, sa[at] << 8, 2, sb[at] << 16);
  for (int k = 0; k < 4; k++) d[16 * (4 * block + k) + i] = sum[k];
}
#define EACH_BYTE(F) F(0) F(1) F(2) F(3)
__global__ void there_and_back(const f2* in, unsigned* packed, f2* out, float scale) {
  unsigned word = 0;
  in += 4 * threadIdx.x, out += 4 * threadIdx.x;
#define NARROW(n) word = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32(word, in[n].x, in[n].y, scale, n);
#define WIDEN(n) out[n] = __builtin_amdgcn_cvt_scalef32_pk_f32_fp4(word, scale, n);
  EACH_BYTE(NARROW) EACH_BYTE(WIDEN)
  packed[threadIdx.x] = word;
}
__global__ void typed(float* singles, __hip_fp8_e5m2* bytes) {}
"""


@pytest.fixture(scope="module")
def module():
    return wt.Device("mi355x").compile(SOURCE, lang="hip")


def test_the_first_value_has_the_lowest_bits():
    assert wt.pack(np.array([0.5, -6, 1, 2], FP4)).tobytes() == bytes([0xF1, 0x42])
    codes = np.array([[1, 2, 3, 63]], np.uint8)
    assert wt.pack(codes.view(FP6)).tobytes() == (1 | 2 << 6 | 3 << 12 | 63 << 18).to_bytes(3, "little")


@pytest.mark.parametrize(("dtype", "length"), [(FP4, 4), (FP6, 6), (ml_dtypes.float6_e3m2fn, 6), (FP8, 8)])
def test_a_packed_array_keeps_its_type(dtype, length, tmp_path):
    values = np.random.default_rng(0).normal(size=(8, 3, 2)).astype(dtype).T
    packed = wt.pack(values)
    assert (packed.shape, packed.nbytes) == ((2, 3, length), 6 * length)
    np.save(tmp_path / "a.npy", packed)
    for unpacked in (wt.unpack(np.load(tmp_path / "a.npy")), wt.unpack(packed.view(np.uint8), dtype)):
        assert unpacked.dtype == dtype
        assert np.array_equal(unpacked, values)


def test_what_cannot_be_packed_is_refused():
    with pytest.raises(wt.LaunchError, match="packs 4 at a time, but the last axis has 6"):
        wt.pack(np.zeros(6, FP6))
    with pytest.raises(wt.LaunchError, match="cannot pack float32"):
        wt.pack(np.zeros(4, np.float32))
    with pytest.raises(wt.LaunchError, match="unpacks 3 bytes at a time"):
        wt.unpack(b"four", FP6)
    with pytest.raises(wt.LaunchError, match="give the dtype"):
        wt.unpack(np.zeros(4, np.uint8))


def test_a_block_scaled_product(module):
    generator = np.random.default_rng(0)
    a, b = (generator.normal(0, 2, (16, 128)).astype(dtype) for dtype in (FP4, FP6))
    scales = (2.0 ** generator.integers(-1, 2, (2, 16, 4))).astype(E8M0)
    d = np.zeros((16, 16), np.float32)
    module["product"][1, 64](wt.pack(a), module.device.array(wt.pack(b)), *scales, d)
    x, y = (
        each.astype(float) * scale.astype(float).repeat(32, 1)
        for each, scale in zip((a, b), scales, strict=True)
    )
    assert np.array_equal(d, x @ y.T)


def test_a_packed_result(module):
    values = np.random.default_rng(0).normal(0, 8, 512).astype(np.float32)
    packed, back = module.device.array(wt.pack(np.zeros(512, FP4))), np.zeros_like(values)
    module["there_and_back"][1, 64](values, packed, back, 4.0)
    assert np.array_equal(wt.unpack(packed), (values / 4).astype(FP4))
    assert np.array_equal(back, 4 * (values / 4).astype(FP4).astype(np.float32))


def test_narrow_floats_serve_only_integers_and_their_own_type(module):
    launch = module["typed"][1, 1]
    launch(None, np.zeros(4, ml_dtypes.float8_e5m2))
    with pytest.raises(wt.LaunchError, match="float8_e5m2, not of float8_e4m3fn"):
        launch(None, np.zeros(4, FP8))
    with pytest.raises(wt.LaunchError, match="float32, not of packed float4_e2m1fn"):
        launch(wt.pack(np.zeros(8, FP4)), None)
    with pytest.raises(wt.LaunchError, match=r"a byte for each value; pass wt\.pack"):
        module["there_and_back"][1, 1](None, np.zeros(8, FP4), None, 1.0)


@pytest.mark.parametrize(
    ("dtype", "held", "not_held"), [(FP4, 6.9, 7), (FP4, -6, np.nan), (FP8, 464, np.inf), (E8M0, 1, 0)]
)
def test_a_number_that_a_type_lacks_is_refused(module, dtype, held, not_held):
    array = module.device.zeros(2, dtype)
    array.write(held)
    with pytest.raises(wt.LaunchError, match="cannot hold"):
        array.write(not_held)


def test_pytorchs_fp4_is_packed_already(module):
    torch = pytest.importorskip("torch")
    packed = torch.zeros(4, dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    module["there_and_back"][1, 1](np.ones(8, np.float32), packed, np.zeros(8, np.float32), 1.0)
    assert packed.view(torch.uint8).tolist() == [0x22] * 4
