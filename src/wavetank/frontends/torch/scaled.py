"""The products of fp8 and fp4 matrices that a chip has under ROCm 7.0, as `torch._scaled_mm` checks them."""

from enum import IntEnum
from typing import Any, NamedTuple

import torch

from wavetank.frontends.torch import connection
from wavetank.frontends.torch.overloads import Given

OPERATORS = tuple(name + form for name in ("_scaled_mm", "_scaled_mm_v2") for form in ("", ".out"))
OCP = (torch.float8_e4m3fn, torch.float8_e5m2)
FNUZ = (torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)
FP4, EXPONENT = torch.float4_e2m1fn_x2, torch.float8_e8m0fnu
BLOCK = 32  # The values along K that share a scale.

_HALVES = (torch.bfloat16, torch.float16)


class Scaling(IntEnum):
    """As PyTorch's ScalingType numbers them. Its others are NVIDIA's alone."""

    TENSOR = 0
    ROW = 1
    BLOCK = 3


class Problem(NamedTuple):
    """Both matrices have K as their last axis. Their scales have a row for each of theirs, or one for all."""

    left: Any
    right: Any
    left_scale: Any
    right_scale: Any
    scaling: Scaling
    bias: Any
    result_scale: Any
    dtype: Any

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), len(self.right)


def _require(condition: object, message: str, kind: type[Exception] = RuntimeError) -> None:
    if not condition:
        raise kind(message)


def _depth(matrix: Any) -> int:
    return int(matrix.shape[1]) * (2 if matrix.dtype == FP4 else 1)


def problem_of(given: Given) -> Problem:
    """Raises what a GPU would."""
    _require(
        connection.chip().has("fp8"),
        "torch._scaled_mm is only supported on CUDA devices with compute capability >= 9.0 or 8.9, "
        f"or ROCm MI300+; {connection.chip().name} has no fp8 instructions",
    )
    left, right = given["self"], given["mat2"]
    _require(left.dim() == right.dim() == 2, "mat1 and mat2 must be matrices")
    sizes = " and ".join("x".join(map(str, each.shape)) for each in (left, right))
    _require(left.shape[1] == right.shape[0], f"mat1 and mat2 shapes cannot be multiplied ({sizes})")
    _require(not (right.shape[0] % 16 or right.shape[1] % 16), f"K and N must be divisible by 16 ({sizes})")
    dtype = given["out"].dtype if "out" in given else given["out_dtype"] or left.dtype
    _require(given["out_dtype"] in (None, dtype), "out_dtype must match output matrix type")
    scaling, of_left, of_right = (_stated if "recipe_a" in given else _inferred)(given, left, right.T)
    extras = given["bias"], given.get("scale_result")
    problem = Problem(left, right.T, of_left, of_right, scaling, *extras, dtype)
    _check_types(problem)
    _check_extras(problem)
    has_fp4 = FP4 in (left.dtype, right.dtype)
    _require(
        not (has_fp4 and given["use_fast_accum"]), "`use_fast_accum` is not supported for Float4_e2m1fn_x2"
    )
    return problem if dtype.itemsize == 1 else problem._replace(result_scale=None)


def _as_rows(scaling: Scaling, matrix: Any, scale: Any, is_padded: bool) -> Any:
    """None if the scale is not one of that kind for the matrix."""
    rows, blocks = len(matrix), -(-_depth(matrix) // BLOCK)
    if scaling == Scaling.BLOCK:
        size = -(-rows // 128) * 128 * -(-blocks // 4) * 4 if is_padded else rows * blocks
        fits = scale.dtype == EXPONENT and scale.numel() == size and scale.is_contiguous()
        return scale.view(-1)[: rows * blocks].view(rows, blocks) if fits else None
    if scale.dtype != torch.float32 or matrix.dtype == FP4:
        return None
    if scaling == Scaling.TENSOR:
        return scale.view(1, 1) if scale.numel() == 1 else None
    return scale if scale.shape == (rows, 1) and scale.is_contiguous() else None


def _fitted(scaling: Scaling, matrices: tuple[Any, Any], scales: tuple[Any, Any], is_padded: bool) -> Any:
    if scaling == Scaling.ROW and scales[1].dim() == 2:
        scales = scales[0], scales[1].T
    found = [_as_rows(scaling, *pair, is_padded) for pair in zip(matrices, scales, strict=True)]
    return None if any(each is None for each in found) else (scaling, *found)


def _invalid(left: Any, right: Any, scales: tuple[Any, Any]) -> str:
    got = " and ".join(f"{each.dtype} of {tuple(each.shape)}" for each in scales)
    return (
        f"Invalid scaling configuration: the scales are {got}. With ROCm they are float32 singletons; or "
        f"contiguous float32 of ({len(left)}, 1) and (1, {len(right)}); or contiguous float8_e8m0fnu, one "
        f"for each {BLOCK} values along K, which `_scaled_mm` wants padded to whole tiles of 128 by 4"
    )


def _inferred(given: Given, left: Any, right: Any) -> Any:
    scales = given["scale_a"], given["scale_b"]
    found = next(filter(None, (_fitted(each, (left, right), scales, True) for each in Scaling)), None)
    _require(found, _invalid(left, right, scales))
    return found


def _stated(given: Given, left: Any, right: Any) -> Any:
    recipes = [*given["recipe_a"], *given["recipe_b"]]
    is_known = len(recipes) == len(given["scale_a"]) + len(given["scale_b"]) == 2 and recipes[0] in set(
        Scaling
    )
    _require(
        is_known and recipes[0] == recipes[1],
        "ROCm scales both matrices by TensorWise, by RowWise or by BlockWise1x32",
        NotImplementedError,
    )
    _require(not any([*given["swizzle_a"], *given["swizzle_b"]]), "scales must not be swizzled", ValueError)
    _require(
        list(given["contraction_dim"]) in ([], [1, 0], [-1, -2]), "contraction_dim must be (1, 0)", ValueError
    )
    scales = given["scale_a"][0], given["scale_b"][0]
    found = _fitted(Scaling(recipes[0]), (left, right), scales, False)
    _require(found, _invalid(left, right, scales), ValueError)
    return found


def _check_types(problem: Problem) -> None:
    chip, types = connection.chip(), (problem.left.dtype, problem.right.dtype)
    own = tuple(getattr(torch, f"float8_{name}") for name in chip.isa.table("eight_bit_floats").values())
    if problem.scaling == Scaling.BLOCK:
        lack = "Block-wise scaling for Float8_e8m0fnu is only supported on gfx950"
        _require(chip.has("mfma_scale"), lack, NotImplementedError)
        _require(
            not (len(problem.left) % 16 or _depth(problem.left) % 128),
            "M, N must be multiples of 16 and K must be multiple of 128 for block-wise scaling",
            ValueError,
        )
        _require(
            problem.dtype in _HALVES,
            "Block-wise scaling only supports BFloat16 or Half output types",
            ValueError,
        )
    if problem.scaling == Scaling.ROW:
        _require(types[1] == own[0], f"Expected b.dtype() == {own[0]}, got: {types[1]}", ValueError)
        wrong = f"hipblaslt rowwise _scaled_mm only supports BFloat16 output but got {problem.dtype}"
        _require(problem.dtype == torch.bfloat16, wrong, ValueError)
    _require(
        (types == (FP4, FP4) or set(types) <= set(own)) and problem.dtype in (*own, *_HALVES, torch.float32),
        f"HIPBLAS_STATUS_NOT_SUPPORTED: no product of {types[0]} and {types[1]} gives {problem.dtype} on "
        f"{chip.name}, whose fp8 types are {own[0]} and {own[1]}",
    )


def _check_extras(problem: Problem) -> None:
    if (scale := problem.result_scale) is not None:
        _require(scale.numel() == 1 and scale.dtype == torch.float32, "scale_result must be a float scalar")
    if (bias := problem.bias) is not None:
        _require(
            bias.numel() == len(problem.right),
            f"Bias must be size {len(problem.right)} but got {bias.numel()}",
        )
        _require(problem.dtype != torch.float32, "Bias is not supported when out_dtype is set to Float32")
        allowed = (problem.dtype,) if problem.dtype in _HALVES else _HALVES
        _require(
            bias.dtype in allowed, f"Bias must be {' or '.join(map(str, allowed))}, but got {bias.dtype}"
        )
