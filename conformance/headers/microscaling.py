"""The cases for fp8, fp6, fp4 and AMD's extension. AMD's headers for them cannot all be included together."""

from conformance.headers.cases import FP8_CASES, NUMBERS, Group, each

_FROM = {"float": "float", "double": "double", "halfraw": "__half_raw", "bfloat16raw": "__hip_bfloat16_raw"}
_PAIRS = "float2 double2 __half2 __hip_bfloat162"
_RAW = "__half __half_raw __hip_bfloat16 __hip_bfloat16_raw"


def _small(bits, kinds):
    fp, formats = f"fp{bits}", kinds.lower()
    pairs = {
        name: kind.replace("_raw", "2_raw") if "raw" in kind else kind + "2" for name, kind in _FROM.items()
    }
    calls = [
        *(f"__hip_cvt_{name}_to_{fp}(${kind}, __HIP_@K, hipRoundNearest)" for name, kind in _FROM.items()),
        *(f"__hip_cvt_{name}2_to_{fp}x2(${kind}, __HIP_@K, hipRoundZero)" for name, kind in pairs.items()),
        f"__hip_cvt_{fp}_to_halfraw($uchar, __HIP_@K)",
        f"__hip_cvt_{fp}x2_to_halfraw2($ushort, __HIP_@K)",
        "int(__HIP_@K) * 10 + hipRoundMinInf",
    ]
    one, two, four = (f"__hip_{fp}{count}_@F" for count in ("", "x2", "x4"))
    return [
        *each(*calls, K=kinds),
        *each(f"{one}($@N)", f"@N(${one})", F=formats, N=f"{NUMBERS} {_RAW}"),
        *each(f"{two}($@N)", f"@N(${two})", F=formats, N=f"{_PAIRS} __half2_raw __hip_bfloat162_raw"),
        *each(f"{four}($@N)", f"@N(${four})", F=formats, N="float4 double4"),
        *each(f"{four}($@N, $@N)", F=formats, N="__half2 __hip_bfloat162"),
        *each(f"({{ {one} made = $float; made; }})", f"${one} * $float", f"sizeof({four})", F=formats),
    ]


def _of(name):
    return {"fp16": "$_Float16", "bf16": "$__bf16", "float": "$float"}.get(name, f"$__amd_{name}_storage_t")


_KINDS = {"fp8": "E4M3 E5M2", "fp6": "E2M3 E3M2", "fp4": "E2M1"}
_FLOATS = ("float", "fp16", "bf16")
_SCALES = "$schar $schar%5"  # Any, and those that leave most values in range.


def _conversions():
    for fp, count in [("fp8", ""), *((fp, f"x{n}") for fp in ("fp8", "fp4") for n in (2, 8)), ("fp6", "x32")]:
        for name in _FLOATS:
            wide, narrow = name + count, fp + count
            whole = "unpadded({})".format if fp == "fp6" else str
            yield from each(
                f"__amd_cvt_{narrow}_to_{wide}({_of(narrow)}, __AMD_OCP_@K)",
                f"__amd_cvt_{narrow}_to_{wide}_scale({_of(narrow)}, __AMD_OCP_@K, @S)",
                f"__amd_cvt_{wide}_to_{narrow}({_of(wide)}, __AMD_OCP_@K)",
                f"__amd_cvt_{wide}_to_{narrow}_sr({_of(wide)}, __AMD_OCP_@K, $uint)",
                whole(f"__amd_cvt_{wide}_to_{narrow}_scale({_of(wide)}, __AMD_OCP_@K, @S)"),
                whole(f"__amd_cvt_{wide}_to_{narrow}_sr_scale({_of(wide)}, __AMD_OCP_@K, $uint, $schar%5)"),
                K=_KINDS[fp],
                S=_SCALES,
            )


def _classes():
    for fp, count in (("fp8", ""), ("fp8", "x2"), ("fp4", "x2"), ("fp6", "x32")):
        name, whole = f"__hipext_ocp_{fp}{count}_@F", "unpadded({}.__x)".format if fp == "fp6" else str
        halves = {"x2": ["$float, $float"], "x32": [f"{_of('floatx16')}, {_of('floatx16')}"]}
        given = [*(_of(each + count) for each in _FLOATS), *halves.get(count, [])]
        rests = ("", ", (signed char)($schar % 5)", ", $uint", ", $uint, (signed char)($schar % 5)")
        yield from each(
            *(whole(f"{name}({values}{rest})") for values in given for rest in rests),
            *(f"${name}.get_scaled_{each}{count}($schar % 5)" for each in _FLOATS),
            f"({{ {name} made = {given[0]}; made; }})",
            f"int({name}::__default_interpret)",
            F=_KINDS[fp].lower(),
        )


_PACKING = [
    *each("__amd_create_@Tx2($uchar, $uchar)", "__amd_extract_@T($ushort, i % 3)", T="fp8 fp4"),
    *each("__amd_create_@Tx8($ushort, $ushort, $ushort, $ushort)", T="fp8 fp4"),
    *each("__amd_extract_@Tx2($__amd_@Tx8_storage_t, i % 4)", T="fp8 fp4"),
    *each("__amd_cvt_float_to_@T_sr($float, $uint)", T="fp16 bf16"),
    "__amd_cvt_float_float_to_fp16x2_sr($float, $float, $uint)",
    "__amd_scale_to_float($schar)",
    "HIP_ENABLE_GFX950_OCP_BUILTINS * 10 + HIP_ENABLE_HOST_OCP_CONVERSIONS",
    f"__amd_cvt_floatx2_to_float2({_of('floatx2')})",
    *each(
        f"unpadded(__amd_cvt_floatx16_floatx16_to_fp6x32_scale({_of('floatx16')}, {_of('floatx16')}, "
        "__AMD_OCP_@K, $schar % 5))",
        K=_KINDS["fp6"],
    ),
    *each("float($__hipext_ocp_fp8_@F)", "__amd_floatx2_storage_t($__hipext_ocp_fp8x2_@F)", F="e4m3 e5m2"),
]
_SAME_BITS = (
    ("fp16", "half", "__half"),
    ("fp16x2", "half2", "__half2"),
    ("bf16", "hipbf16", "__hip_bfloat16"),
    ("bf16x2", "hipbf162", "__hip_bfloat162"),
)
_CASTS = [
    case
    for own, name, kind in _SAME_BITS
    for case in (f"__amd_cvt_{own}_to_{name}({_of(own)})", f"__amd_cvt_{name}_to_{own}(${kind})")
]

GROUPS = {
    "fp8": Group(("hip_runtime.h", "hip_fp8.h"), FP8_CASES),
    "fp4": Group(("hip_runtime.h", "hip_fp4.h"), _small(4, _KINDS["fp4"])),
    "fp6": Group(("hip_runtime.h", "hip_fp6.h"), _small(6, _KINDS["fp6"])),
    "ocp": Group(("hip_runtime.h", "hip_ext_ocp.h"), [*_conversions(), *_classes(), *_PACKING, *_CASTS]),
}
