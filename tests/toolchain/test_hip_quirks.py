"""Where AMD's headers depart from CUDA's or from arithmetic, ours do too; and they refuse the same code.

The expected values follow from HIP 7's source; conformance/test_headers.py runs those headers themselves.
"""

import re

import numpy as np
import pytest

import wavetank as wt
from tests.toolchain.device import build, check, on
from wavetank import toolchain

NAN, INF = np.nan, np.inf
LANE = np.arange(64)
ZERO = np.zeros(64, "f4")  # Added to a constant, it keeps the compiler from folding the call.
BOTH_WAVES = ("rx5700xt", 32), ("mi300x", 64)


@on(*BOTH_WAVES)
def test_floats(chip):
    third = float(np.float32(1 / 3))
    expected = {
        "__logf(z + 0x1p-140f) / -140 > 0.693f && __logf(z + 0x1p-140f) / -140 < 0.694f": 1,
        "__log10f(z + 1.5f) == log10f(z + 1.5f)": 1,
        "__saturatef(z + NAN)": NAN,
        "__saturatef(z + 1.5f)": 1,
        "__fadd_rn(__fmul_rn(z + 1.0f / 3, 3), -1)": third * 3 - 1,
        "min(int(z) - 1, 7u)": -1,
        "sizeof(min(1, 7u)) + sizeof(min(1u, 7u))": 12,
        "sizeof(rsqrt(z)) + sizeof(rsqrtf(z))": 12,
        "float4(z + 2).x + 10 * float4(z + 2).y": 2,
        "make_vector_type<float, 4>(z + 2).w": 2,
        "make_int2(z + 3, 3) == 3": 1,
        '__float_as_uint(nanf("017")) & 255': 15,
    }
    check(chip, expected, "f8", z=ZERO)


@on(("rx5700xt", 32))
def test_functions_of_the_device_library(libraries, chip):
    expected = {
        "__powf(z - 2, 2)": 4,
        "__powf(z - 0.5f, 3)": -0.125,
        "jn(2, z + 5.0)": 0.04656511627775222,  # Abramowitz and Stegun, table 9.1
        "yn(2, z + 5.0)": 0.36766288260552454,
    }
    check(chip, expected, "f8", rtol=1e-6, z=ZERO)


@on(("rx5700xt", 32), ("rx590", 64))
def test_rounding_up_makes_no_denormal_where_they_are_flushed(chip):
    check(chip, {"__float_as_int(__double2float_ru(z + 1e-300))": chip[0] != "rx590"}, "i4", z=ZERO)


@on(*BOTH_WAVES)
def test_integers(chip):
    expected = {
        "__umul24(n + 0xffffff, 255)": 0xFFFFFF * 255 - 2**32,
        "__sad(n + 2000000000, -2000000000, 1)": 2**32 - 4_000_000_000 + 1,
        "__sad(n + 20, -20, 1)": 41,
        "__bitextract_u32(n + 0xff, 30, 8)": 0x3F << 2,
        "__bitextract_u32(n + 0xff, 4, 8)": 0xF,
        "__fns32(n + 0xf0, 8, 1)": -1,
        "__ffs(n) - 1": -1,
        "amd_mixed_dot(n + 0x21, 0x3f, 100, false)": 100 + 1 * -1 + 2 * 3,
    }
    check(chip, expected, "i8", n=ZERO.astype("i4"))


@on(*BOTH_WAVES)
def test_lanes(chip):
    wave = chip[1]
    lane, odd = LANE % wave, (LANE % 2).astype("u8")
    odd_lanes = np.uint64(0xAAAAAAAAAAAAAAAA >> (64 - wave))
    expected = {
        "i % 2 ? __lanemask_lt() : 0": odd * (odd_lanes & (np.uint64(1) << lane.astype("u8")) - np.uint64(1)),
        "__lanemask_gt() >> 63": 0,
        "__shfl_down(n, -1)": LANE - lane + (lane - 1) % wave,
        "__shfl_up(n, -1)": LANE - lane + (lane + 1) % wave,
        "__match_any(n % 2 ? 0.0f : -0.0f) == __activemask()": 1,
        "__reduce_or_sync(~0ull, 6u + n * 0)": 6,
        "i % 2 ? __reduce_or_sync(__activemask(), 6u + n * 0) : 1": 1,
        "cg::binary_partition(cg::coalesced_threads(), n % 2).meta_group_size()": 1,
    }
    check(
        chip,
        {text: np.asarray(value).astype("u8") for text, value in expected.items()},
        "u8",
        n=LANE.astype("i4"),
    )


@on(*BOTH_WAVES)
def test_half_and_bfloat16(chip):
    setup = """auto h = [=](float x) { return __half(z + x); };
    auto b = [=](float x) { return __hip_bfloat16(z + x); };
    __half2 p(h(1), h(5)), q(h(1), h(2)); __hip_bfloat162 r(b(1), b(9)), s(b(2), b(3))"""
    expected = {
        **{f"__half2{name}_{mode}(h(2.7))": 2 for name in ("int", "short", "uint") for mode in ("rn", "ru")},
        "__half2int_rd(h(-0.5))": 0,
        "__half2int_rn(hrint(h(2.7)))": 3,
        "float(__int2half_rz(int(z) + 70000))": INF,
        "float(__float2half_rz(z + 70000))": 65504,
        "__hisinf(h(-INFINITY))": 1,
        "float(__hisinf2(__half2(h(INFINITY), h(1))).x)": -1,
        "__hne(h(NAN), h(1))": 1,
        "(h(NAN) <= h(1)) + 2 * __hle(h(NAN), h(1))": 1,
        "float(__hadd_sat(h(NAN), h(1)))": NAN,
        "(p != q) + 2 * (p <= q) + 4 * __hble2(p, q)": 3,
        "__hbne2(__half2(h(NAN), h(1)), q)": 1,
        "__hbequ2(__half2(h(NAN), h(2)), q)": 0,
        "(r < s) + 2 * __hblt2(r, s)": 1,
        "float(__hgt2(s, r).y) + float(__hisnan2(r).y)": 2,
        "hip_bfloat16(z + NAN) >= hip_bfloat16(1)": 1,
    }
    check(chip, expected, "f4", setup=setup, z=ZERO)


@on(*BOTH_WAVES)
def test_fp8(chip):
    if chip[0] in ("mi355x", "rx9070xt"):
        pytest.skip("the chip has only the OCP formats")
    in_hardware = chip[0] == "mi300x"
    expected = {
        "__hip_fp8_e4m3_fnuz(z + 1000).__x": 0x7F,
        "__hip_fp8x2_e4m3_fnuz(make_float2(z + 1000, 0)).__x": 0x80 if in_hardware else 0x7F,
        "__hip_cvt_float_to_fp8(z + 241, __HIP_NOSAT, __HIP_E4M3_FNUZ)": 0x7F if in_hardware else 0x80,
        "__hip_fp8_e4m3_fnuz(z + 0x1p-71f).__x": 0 if in_hardware else 8,
        "__hip_fp8_e4m3_fnuz(z + 0x1p-50f).__x": 0,
        "__hip_fp8x4_e4m3_fnuz(__half2(z + 1, 0), __half2(0, 0)).__x": 0x40 << 16,
        "(signed char)__hip_fp8_e4m3_fnuz(z + 200)": 127,
    }
    check(chip, expected, "i8", z=ZERO)


def kernel(statement):
    return f"__global__ void k(int* out) {{ int v = *out; __half h = v; {statement}; }}\n"


ONLY_CUDA_HAS = [
    "*out = __dp4a(v, v, 0)",
    "atomicAdd_block(out, 1)",
    "atomicAdd(&h, h)",
    "__hmax2(__half2(h, h), __half2(h, h))",
    "__float2bfloat16_rn(v)",
    "*out = __ldcg(out)",
    "uint3 index = threadIdx",
    "cooperative_groups::this_grid().num_blocks()",
    "cooperative_groups::inclusive_scan(cooperative_groups::coalesced_threads(), v)",
]
NEITHER_HAS = [
    "__shared__ int lanes[warpSize]",
    "h * 2.0f",
    "h.data",
    "make_int2(v, v).data",
    "__shfl(make_int2(v, v), 0)",
    "atomicAdd((long long*)out, 1)",
    "out[min(threadIdx.x, v)]",
    "__reduce_add_sync(~0ull, 1.0f)",
    "__ffsll(uint64_t(v))",
]


def refused(chip, statements, **options):
    """The statements that the compiler reports, each in a kernel of its own."""
    kernels = [kernel(text).replace(" k(", f" k{number}(") for number, text in enumerate(statements)]
    try:
        build(chip, "#line 1001\n" + "".join(kernels), flags=["-w", "-fno-caret-diagnostics"], **options)
    except wt.CompileError as error:
        lines = {int(line) for line in re.findall(r"source\.hip:(1\d{3}):\d+: error", str(error))}
        assert lines, error
        return [text for line, text in enumerate(statements, 1001) if line in lines]
    return []


@on(("rx5700xt", 32))
def test_cudas_own_names_need_cudas_headers(chip):
    assert refused(chip, ONLY_CUDA_HAS + NEITHER_HAS) == ONLY_CUDA_HAS + NEITHER_HAS
    assert refused(chip, ONLY_CUDA_HAS + NEITHER_HAS, cuda=True) == NEITHER_HAS


@on(("mi300x", 64), ("mi355x", 64), ("rx9070xt", 32))
def test_a_chip_that_converts_fp8_has_only_its_own_formats(chip):
    ocp, fnuz = statements = ["__hip_fp8_e5m2 ocp(1.0f)", "__hip_fp8_e5m2_fnuz fnuz(1.0f)"]
    foreign = {"mi300x": [ocp], "mi355x": [fnuz], "rx9070xt": [fnuz]}
    assert refused(chip, statements) == foreign.get(chip[0], [])


SUM = """__global__ void k(int* out) {
  int v = 1;
  for (int d = warpSize / 2; d; d /= 2) v += __shfl_down_sync(MASK, v, d);
  *out = __shfl_sync(MASK, v, 0);
}"""


def wave_sum(chip, mask, **options):
    out = np.zeros(1, "i4")
    build(chip, SUM, defines={"MASK": mask}, **options)["k"][1, chip[1]](out)
    return out[0]


@pytest.mark.parametrize("cuda", [False, True])
@on(*BOTH_WAVES)
def test_a_32_bit_mask_needs_wave32_and_cudas_headers(chip, cuda):
    assert wave_sum(chip, "~0ull", cuda=cuda) == chip[1]
    if cuda and chip[1] == 32:
        assert wave_sum(chip, "0xffffffff", cuda=cuda) == 32
    else:
        with pytest.raises(wt.CompileError, match="must be a 64-bit integer"):
            wave_sum(chip, "0xffffffff", cuda=cuda)


@on(("rx7900xtx", 32), ("mi300x", 64))
def test_a_mask_that_is_not_the_active_lanes_traps(chip):
    with pytest.raises(wt.KernelFault, match=r"(?s)trap.*source\.hip"):
        wave_sum(chip, "0xffffull")
    assert wave_sum(chip, "0xffffull", flags=["-DNDEBUG"]) == chip[1]


@on(("rx5700xt", 64), ("rx7900xtx", 64))
def test_a_shuffle_that_hipcc_would_get_wrong_on_rdna_is_a_warning(chip):
    def warnings(width):
        text = kernel(f"*out = __shfl_xor(v + threadIdx.x, 1, {width}) + __shfl(v + threadIdx.x, v, {width})")
        return toolchain.compile(
            "#include <hip/hip_fp16.h>\n" + text, target=target, lang="hip", wave=64
        ).warnings

    target = wt.Device(chip[0]).target.name
    has_halves = not wt.Device(chip[0]).target.has("wave_wide_bpermute")
    assert warnings(64).count("warning: a shuffle may cross the halves") == has_halves
    assert warnings(32) == ""


@on(("rx5700xt", 32))
def test_only_cuda_converts_between_dim3_and_uint3(chip):
    statements = ["dim3 shape = make_uint3(1, 2, 3)", "uint3 place = dim3(1, 2, 3)"]
    assert refused(chip, statements) == statements
    assert refused(chip, statements, cuda=True) == []
