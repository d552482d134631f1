"""The expressions to compare. `outcomes` explains their form.

A plain function's cases come from AMD's own declarations. Those here are for templates, members, operators,
and functions whose arguments have a range. Many do not compile, and then must not with our headers either.
"""

import itertools
import re
from typing import NamedTuple

from conformance.headers import values


class Group(NamedTuple):
    includes: tuple[str, ...]
    cases: list[str]
    flags: tuple[str, ...] = ()


def each(*patterns, **choices):
    """The patterns, with every combination of the choices' words in place of @name."""
    found = []
    for pattern in patterns:
        names = [name for name in choices if f"@{name}" in pattern]
        for words in itertools.product(*(choices[name].split() for name in names)):
            text = pattern
            for name, word in zip(names, words, strict=True):
                text = text.replace(f"@{name}", word)
            found.append(text)
    return found


# Their declarations do not say enough: an argument has a range, or the result is a time or an address.
_BY_HAND = re.compile(
    r"__fns\d*|r?normf?|nanf?|[jy]nf?|mem(cpy|set)|_*(wall_)?clock(64)?|printf|abort|__shfl.*"
)
_ENUMERATORS = {
    "__hip_saturation_t": ["__HIP_NOSAT", "__HIP_SATFINITE"],
    "__hip_fp8_interpretation_t": ["__HIP_E4M3", "__HIP_E5M2", "__HIP_E4M3_FNUZ", "__HIP_E5M2_FNUZ"],
}


def declared(functions):
    """A call of each overload that AMD declares, with its own parameter types."""
    calls = []
    for function in functions:
        choices = [_arguments(parameter) for parameter in function.parameters]
        is_callable = function.is_plain and not function.name.startswith("operator")
        if is_callable and not _BY_HAND.fullmatch(function.name):
            calls += [f"{function.name}({', '.join(chosen)})" for chosen in itertools.product(*choices)]
    return list(dict.fromkeys(calls))


def _arguments(parameter):
    name = values.alias(re.sub(r"\b(const|struct|enum) | ?[*&]$", "", parameter))
    if name in _ENUMERATORS or not values.layout(name):
        return _ENUMERATORS.get(name, [])
    return [f"&${name}" if parameter.endswith("*") else f"${name}"]


def mistyped(calls, types):
    """The same calls with all their numbers of another type, which shows what each overload set takes."""
    shapes = {re.sub(r"\$\w+", "$@T", call): None for call in calls if "make_" not in call}
    return each(*shapes, T=types)


NUMBERS = "bool char schar uchar short ushort int uint long ulong longlong ulonglong float double"
WORDS = "int uint long ulong longlong ulonglong float double"
SHUFFLES = "__shfl __shfl_up __shfl_down __shfl_xor"
COMPARISONS = "== != < <= > >="
FP8 = "e4m3 e5m2 e4m3_fnuz e5m2_fnuz"

_MATHS = [
    *each("@F($uint % 8, $@T)", F="jn yn", T="double"),
    *each("@F($uint % 8, $float)", F="jnf ynf"),
    *each("@F($uint % 4, &$@T3.x)", F="norm rnorm normf rnormf", T="float double"),
    *each('@F("@S")', F="nan nanf", S="5 017 019 0x1f 99999999999999999 z"),
    *each("@F($@A, $@B)", F="min max", A="short int uint ulong float", B="int uint ulong double"),
    *each("@F($@A, $@B)", F="fmin fdim pow isless std::pow std::fmax", A="int float", B="uint float double"),
    *each(
        "@F($@T)",
        F="std::abs std::sqrt std::exp std::isnan std::signbit std::fpclassify",
        T="int float double",
    ),
    *each("@F($int, $int % 99)", F="ldexp scalbn scalbln"),
    *(
        "frexp($int, &$int)",
        "modf($int, &$double)",
        "remquo($int, $float, &$int)",
        "fma($int, $float, $float)",
    ),
    *("std::min($float, $float)", "min(warpSize, $int)", "min(threadIdx.x, $int)", "max($float, 0)"),
    # Whether the compiler may fuse across a function's edge.
    *each("@A(@M($@T, $@T), $@T)", A="__fadd_rn __fsub_rn fdimf", M="__fmul_rn", T="float"),
    *("__dadd_rn(__dmul_rn($double, $double), $double)", "modff($float * $float, &$float)"),
    *each("@F($float) + $float", F="__expf __logf __log10f __tanf __fsqrt_rn rsqrtf expf"),
]
_BITS = [
    *each("@F($@T, $uint % 32, $int % 12)", F="__fns __fns32", T="uint ulonglong"),
    "__fns64($ulonglong, $uint % 64, $int % 40)",
    "({ auto a = $ulonglong; memcpy(&a, &$ulonglong, $uint % 9); a; })",
    "({ auto a = $ulonglong; memset(&a, $int, $uint % 9); a; })",
    *each("decltype(@F())()", F="clock clock64 __clock __clock64 wall_clock64"),
    *('decltype(printf(""))()', "abort()"),
    *each("@V.@A", V="threadIdx blockIdx blockDim gridDim", A="x y z"),
    *each(
        "int(HIP_@T)",
        T="R_8I C_16F R_32U C_16BF C_4U R_16U C_64U R_8F_E5M2 R_8F_E5M2_FNUZ LIBRARY_PATCH_LEVEL",
    ),
    *("dim3(blockDim).x", "hipThreadIdx_x + hipBlockDim_x", "int(warpSize)", "$uint % warpSize"),
]
_ATOMICS = each(
    "({ __shared__ @T place[256]; place[i % 256] = $@T; @F(place + i % 256, $@T) + place[i % 256]; })",
    F="atomicAdd atomicSub atomicMin atomicMax unsafeAtomicAdd unsafeAtomicMax safeAtomicAdd safeAtomicMin",
    T="int float double",
)
_PART = "(i % 64 * 0x9e3779b9u >> 30)"  # Sorts the lanes into four scattered parts.
_MASKS = {
    "whole": "{call}",
    "the first lanes": "__lane_id() < 11 ? {call} : 0",
    "scattered lanes": f"{_PART} ? {{call}} : 0",
    "one lane": "__lane_id() == 5 ? {call} : 0",
}


def _with_masks(calls):
    """Each call with several sets of active lanes, and with a different mask in each part of a wave."""
    named = [call.replace("MASK", "__activemask()") for call in calls]
    parted = [call.replace("MASK", f"__match_any({_PART})") for call in calls if "MASK" in call]
    return [form.format(call=call) for call in named for form in _MASKS.values()] + parted


_REDUCTIONS = " ".join(each("__reduce_@O_sync", O="add min max and or xor"))
_WAVES = [
    *each("@F($@T, $int % 70)", "@F_sync(~0ull, $@T, $int % 9)", F=SHUFFLES, T=f"{NUMBERS} float2"),
    *each("@F($int, $int % 70, $int % 70)", "@F($int, $int % 9, 1 << $uint % 7)", "@F($int, -1)", F=SHUFFLES),
    *each("@F($int, $int)", "@F_sync(~0ull, $int, 3, 8)", "@F_sync(-1l, $int, 1)", F=SHUFFLES),
    *each("__match_any(@T($uint % 3 - 1) * 0)", "__match_all(@T(i / 96), &$int)", T=NUMBERS),
    *each("@F(~0ull, $@T)", F=_REDUCTIONS, T="short int uint longlong float"),
    *("__match_all($float, &$int)", "__hip_ds_swizzle($uint, 0x041f)", "__hip_ds_swizzlef($float, 0x801b)"),
    *(
        "__hip_ds_swizzle_N<31>($int)",
        "__hip_ds_swizzlef_N<31>($int)",
        "__hip_move_dpp_N<27, 15, 15, 1>($int)",
    ),
    "__hip_move_dpp($int, 0x111, 15, 15, true)",
    *_with_masks(each("@F($int + 1, $int % 70)", "@F_sync(MASK, $int + 1, $int % 9)", F=SHUFFLES)),
    *_with_masks(each("@F()", F="__activemask __lanemask_lt __lanemask_gt __lanemask_eq __lane_id")),
    *_with_masks(each("@F($uint % 40)", "@F(!($uint % 40))", F="__any __all __ballot")),
    *_with_masks(each("@F_sync(MASK, $uint % 40)", F="__any __all __ballot __match_any")),
    *_with_masks(["__match_any($ulong % 5)", "__match_all_sync(MASK, i / 8 % 64 > 9 ? 1 : 2, &$int)"]),
    *_with_masks([*each("@F(MASK, $uint)", F=_REDUCTIONS), "(__syncwarp(MASK), 1)"]),
    # A mask that is not the set of active lanes.
    *each("@F_sync(@M, $int, 1)", F=SHUFFLES, M="0ull 0xffffffffull 0xffull"),
    *each("@F_sync(@M, $uint)", F="__any __all __ballot __match_any __reduce_add", M="0ull 0xffffffffull"),
    *("i % 2 ? __shfl_sync(~0ull, $int, 1) : 0", "__syncwarp(1ull)", "__ballot_sync(i % 2 ? ~0ull : 1, 1)"),
]
_VECTOR_TYPES = "char4 uchar2 short3 int1 int2 uint4 ulong2 float1 float2 float3 float4 double2"
_VECTORS = [
    *each(
        "$@V @O $@V", "$@V @O= $@V", "$@V @O $long", "$int @O $@V", V="char4 uint3 float2", O="+ - * & | ^"
    ),
    *each(
        "$@V @O make_@V(3, 5)",
        "$@V @O= make_@V(3, 5)",
        "$@V @O 3",
        "$@V @O= 3",
        V="short2 uint2 float2",
        O="+ / % << >>",
    ),
    *each("77 @O make_int2(3, 5)", O="/ % << >>"),
    *each("$@V @O $@V", "$@V @O $int", "$long @O $@V", V="int1 uchar2 float1", O="== != <"),
    *each("@O$@V", V=_VECTOR_TYPES, O="- ~ ++ --"),
    *each("$@V@O", V="char4 float3", O="++ -- [1]"),
    *each("@V($float)", "@V{$short}", "@V()", "@V($int2)", "sizeof(@V) * 100 + alignof(@V)", V=_VECTOR_TYPES),
    *each("get_native_vector($@V)[1]", "__ldg(&$@V)", V="char4 short3 ushort4 float4 double4"),
    *(
        "float2($double, $ulong)",
        "float4{$int, 2.5, 3u, $short}",
        "float4(1, 2)",
        "make_vector_type<float, 3>($int)",
    ),
    *("$float2 + $int2", "$float2 * $double", "$short2 * 2.5", "float2::value_type($int)"),
]

CORE = Group(("hip_runtime.h",), [*_MATHS, *_BITS, *_ATOMICS, *_WAVES, *_VECTORS])

_SCALARS = "__half __hip_bfloat16 hip_bfloat16"
_PAIRS = "__half2 __hip_bfloat162"
_OPERATORS = f"+ - * / += -= *= /= {COMPARISONS}"
_NARROW = [
    *each("$@T @O $@T", "@U$@T", "$@T@S", T=f"{_SCALARS} {_PAIRS}", O=_OPERATORS, U="+ - ! ++ --", S="++ --"),
    *each("$@T @O $@N", "$@N @O $@T", T=_SCALARS, N="int float double", O="* += <"),
    *each(
        "$@T * $@T + $@T", "__hadd(__hmul($@T, $@T), $@T)", "__hadd_rn(__hmul_rn($@T, $@T), $@T)", T=_SCALARS
    ),
    *each(
        "$@T * $@T + $@T", "__hadd2_rn(__hmul2_rn($@T, $@T), $@T)", "$@T * 2", "$@T.y", "$@T.data", T=_PAIRS
    ),
    *each("@T($@N)", "@N($@T)", "$@T = $@N", T=_SCALARS, N=f"{NUMBERS} _Float16 __bf16"),
    *each("@F($@T, $@N)", F="__hadd __hmul __hgt", T="__half __hip_bfloat16", N="int float"),
    *each("@A($@B)", A=_SCALARS, B=_SCALARS),
    *each("@T($@T_raw)", "@T_raw($@T)", "$@T = $@T_raw", T=f"__half __hip_bfloat16 {_PAIRS}"),
    *each("@T($float, $int)", "float2($@T)", "({ float2 both = $@T; both; })", T=_PAIRS),
    *each("sizeof(@T) * 100 + alignof(@T)", "@T{}", T=f"{_SCALARS} {_PAIRS} __half2_raw __hip_bfloat162_raw"),
    *each(
        "$@T.data",
        "@F($@T)",
        "max($@T, $@T)",
        T=_SCALARS,
        F="sqrtf fabs abs isnan std::isnan std::isinf std::iszero",
    ),
    *each(
        "({ volatile @T kept; kept = @T_raw($@T); @T(@T_raw(kept)); })",
        "({ volatile @T kept; kept = $@T; 1; })",
        "({ volatile @T kept = $@T; float(kept); })",
        T="__half __hip_bfloat16",
    ),
    *each("@F($@T, 3)", "@F_sync(~0ull, $@T, 3, 8)", F=SHUFFLES, T=f"{_SCALARS} {_PAIRS}"),
    *each("@F(&$@T, $@T)", F="atomicAdd", T=f"__half __hip_bfloat16 {_PAIRS}"),
    *each("hip_bfloat16@F($float, hip_bfloat16::truncate)", F="::round_to_bfloat16"),
    *("hip_bfloat16($float, hip_bfloat16::truncate)", "hip_bfloat16::round_to_bfloat16($float)"),
    *("__half2_raw($__half2).y.x", "half2($__half2)", "half($float)"),
]
FP8_CASES = [
    *each("__hip_fp8_@F($@N)", "@N($__hip_fp8_@F)", F=FP8, N=f"{NUMBERS} __half __hip_bfloat16"),
    *each("__hip_fp8x2_@F($@N)", "@N($__hip_fp8x2_@F)", F=FP8, N=f"float2 double2 {_PAIRS}"),
    *each("__hip_fp8x4_@F($@N)", "@N($__hip_fp8x4_@F)", F=FP8, N="float4 double4"),
    *each("__hip_fp8x4_@F($@N, $@N)", F=FP8, N=_PAIRS),
    *each("({ float2 both = $__hip_fp8x2_@F; both; })", "({ __half one = $__hip_fp8_@F; one; })", F=FP8),
    *each("$__hip_fp8_@F @O $__hip_fp8_@F", "$__hip_fp8_@F @O $float", F="e4m3 e5m2_fnuz", O="* =="),
    *each(
        "__hip_fp8_@F::__we * 10 + __hip_fp8x4_@F::__wm", "int(__hip_fp8x2_@F::__default_interpret)", F=FP8
    ),
    *("HIP_FP8_TYPE_OCP", "HIP_FP8_TYPE_FNUZ", "HIP_FP8_CVT_FAST_PATH"),
]
_GROUPS = {
    "block": "cg::this_thread_block()",
    "grid": "cg::this_grid()",
    "tile": "cg::tiled_partition<8>(cg::this_thread_block())",
    "nested": "cg::tiled_partition<2>(cg::tiled_partition<16>(cg::this_thread_block()))",
    "erased": "cg::thread_block_tile<32>(cg::tiled_partition<32>(cg::this_thread_block()))",
    "dynamic": "cg::tiled_partition(cg::this_thread_block(), 4)",
    "coalesced": "cg::coalesced_threads()",
    "split": f"cg::binary_partition(cg::tiled_partition<16>(cg::this_thread_block()), {_PART} & 1)",
    "cut": f"cg::tiled_partition(cg::binary_partition(cg::coalesced_threads(), {_PART}), 4)",
}
_USES = [
    *each("g.@M()", M="size num_threads thread_rank cg_type is_valid meta_group_rank meta_group_size"),
    *each("g.@M().x", M="group_dim group_index thread_index"),
    *each("cg::@F(g)", F="group_size thread_rank is_valid"),
    *each("g.@M($float, $int % 11)", M="shfl shfl_up shfl_down shfl_xor"),
    *each("g.@M($uint % 5)", M="any all ballot match_any"),
    *("g.match_all(i / 12, $int)", "cg::thread_group(g).size()", "cg::thread_group(g).thread_rank()"),
]
_COOPERATION = [
    *(f"({{ auto g = {group}; {use}; }})" for group in _GROUPS.values() for use in _USES),
    *(
        f"({{ auto g = {group}; g.sync(); cg::sync(g); }})"
        for name, group in _GROUPS.items()
        if name != "grid"
    ),
    *(f"cg::tiled_partition({group}, 2).thread_rank()" for name, group in _GROUPS.items() if name != "grid"),
    *each("cg::tiled_partition<@N>(cg::this_thread_block()).thread_rank()", N="1 3 64 128"),
    *each("cg::tiled_partition(cg::@G(), @N).size()", G="this_thread_block coalesced_threads", N="0 3 128"),
    "cg::this_thread().size()",
]
_COMPLEX = ["$float2 * $float2", "hipComplex(make_hipDoubleComplex($double, 1))"]

TYPES = Group(
    (
        *("hip_runtime.h", "hip_fp16.h", "hip_bf16.h", "hip_bfloat16.h", "hip_fp8.h", "hip_complex.h"),
        *("hip_cooperative_groups.h", "hip_math_constants.h"),
    ),
    [*_NARROW, *FP8_CASES, *_COOPERATION, *_COMPLEX],
)

_DIRECTED = "rn rz rd ru"
# What macros and flags change. The first has only the headers that Triton has too.
OPTIONS = {
    "extra functions": Group(
        CORE.includes,
        [
            *_with_masks(each("@F(MASK, $@T)", F=_REDUCTIONS, T="int ulonglong float")),
            *each("@F(~0ull, $@T)", F=_REDUCTIONS, T="short long longlong double"),
            *each("__f@O_@R($float, $float)", "__d@O_@R($double, $double)", O="add sub mul", R=_DIRECTED),
            *each("__fmaf_@R($float, $float, $float)", "__fma_@R($double, $double, $double)", R=_DIRECTED),
            "__fadd_rn(__fmul_rn($float, $float), $float)",
        ],
        ("-DHIP_ENABLE_EXTRA_WARP_SYNC_TYPES", "-DOCML_BASIC_ROUNDED_OPERATIONS"),
    ),
    "fast": Group(
        CORE.includes,
        [
            *each("@F($float)", F="sinf cosf log2f logf expf tanf sin"),
            *each("@F(&$@T, $@T)", F="atomicAdd atomicSub atomicMin atomicMax_system", T="float double"),
            *("__shfl_sync(1ull, $int, 1)", "__any_sync(5ull, $int)"),
        ],
        ("-fgpu-approx-transcendentals", "-munsafe-fp-atomics", "-DNDEBUG"),
    ),
    "unoptimised": Group(CORE.includes, each("@F(~0ull, $uint)", F=_REDUCTIONS), ("-O0",)),
    "bare half": Group(
        ("hip_runtime.h", "hip_fp16.h"),
        [
            *each("$@T @O $@T", "-$@T", T="__half __half2", O="+ < *="),
            *("__half($float)", "float($__half)", "__hadd($__half, $__half)", "hexp($__half)"),
        ],
        ("-D__HIP_NO_HALF_OPERATORS__", "-D__HIP_NO_HALF_CONVERSIONS__"),
    ),
    "half reductions": Group(
        ("hip_runtime.h", "hip_fp16.h"),
        [
            f"{_PART} ? __reduce_{name}_sync(__activemask(), $__half) : __half()"
            for name in ("add", "min", "max")
        ],
        ("-DHIP_ENABLE_EXTRA_WARP_SYNC_TYPES",),
    ),
}

# Code that people write, mostly for CUDA, and that AMD's headers are known to refuse.
REFUSED = [
    *each("@F_sync(@M, $int, 1)", F=SHUFFLES, M="0xffffffff -1"),
    *each("@F_sync(0xffffffff, $uint)", F="__any __all __ballot __match_any __reduce_add __reduce_or"),
    *("__match_all_sync(0xffffffff, $int, &$int)", "__syncwarp(0xffffffff)", "__shfl($float2, 1)"),
    *("({ constexpr int size = warpSize; size; })", "({ __shared__ int lanes[warpSize]; lanes[0]; })"),
    *("({ uint3 index = threadIdx; index.x; })", "(&$int)[min(threadIdx.x, 0)]", "__match_any($short)"),
    *("__dp4a($int, $int, $int)", "__trap()", "__exp2f($float)", "umin($uint, $uint)", "llmax($long, $long)"),
    *each("__f@O_@R($float, $float)", O="add mul div", R="rz rd ru"),
    *(
        "__int2double_rz($int)",
        "__ffs($long)",
        "__ffsll($ulong)",
        "memmove(&$int, &$int, 4)",
        "__ldcg(&$int)",
    ),
    *("sincos($float, &$float, &$float)", "__ldg(&$float3)", "__reduce_add_sync(~0ull, $float)"),
    *each("@F(&$@T, 1)", F="atomicAdd atomicExch atomicOr", T="short long longlong"),
    *("atomicAdd_block(&$int, 1)", "atomicInc_system(&$uint, 1)", "atomicAdd((volatile int*)&$int, 1)"),
    *(
        "$float4.data",
        "$int2 <<= 1",
        "-$uint2",
        "float2($double2)",
        "({ constexpr int least = min(1, 2); least; })",
    ),
]
REFUSED_WITH_TYPES = [
    *(
        "$__half * 2.0f",
        "$__half + 1",
        "$__half > 0",
        "$__hip_bfloat16 * 2.0f",
        "$__half.data",
    ),
    *(
        "atomicAdd(&$__half, $__half)",
        "__hmax2($__half2, $__half2)",
        "htanh($__half)",
        "__double2half($double)",
    ),
    *("__hfma_relu($__half, $__half, $__half)", "__float2bfloat16_rn($float)", "__floats2bfloat162_rn(1, 2)"),
    *("__bfloat162int_rn($__hip_bfloat16)", "make_bfloat162($__hip_bfloat16, $__hip_bfloat16)"),
    *(
        "__hadd_sat($__hip_bfloat16, $__hip_bfloat16)",
        "__shfl($__hip_bfloat162, 1)",
        "__ldg(&$__hip_bfloat16)",
    ),
    *("__hip_fp8_e4m3_fnuz($longlong)", "$__hip_fp8_e4m3_fnuz * 2.0f", "cg::this_grid().num_blocks()"),
    *each("cg::@F(cg::coalesced_threads(), $int)", F="labeled_partition inclusive_scan"),
    "cg::reduce(cg::coalesced_threads(), $int, [](int a, int b) { return a + b; })",
]

# AMD's device functions that we lack, so that a call does not compile.
LACKING = {
    r"__(amdgcn_)?get_dynamicgroupbaseptr|__local_to_generic|__to_local": "left from HCC",
    r"__hipMap\w+|__hipGetPixelAddr": "the steps of AMD's texture functions",
}
# What an expression cannot compare: it needs the host, or AMD's leaves part of the result unset.
UNCOMPARED = re.compile(r"malloc|free|(tex|surf)\w+|this_multi_grid|num_grids|grid_rank|__hip_hc_\w+")
# What AMD's headers declare for their own use.
INTERNAL = re.compile(
    r"__make_mantissa\w*|__get_[xyz]|__hip_get_\w+|__barrier|__work_group_barrier"
    r"|__hip_readfirstlane|__reduce_op_sync|hip_cas_\w+|make_vector_type_impl"
    r"|__clamp_01|\w*float_to_bfloat16|new_tiled_group|build_mask"
    r"|__assert_?fail|__asan_\w+|__cxa_\w+|__(mul|div)[sd]c3"
)
# And ours, with the members that only CUDA's headers switch on.
OUR_INTERNAL = re.compile(
    r"get_[xyz]|__(self|ranks_of|is_whole|member|tile_of)|dim_(threads|blocks)|num_blocks|block_(rank|index)"
)
