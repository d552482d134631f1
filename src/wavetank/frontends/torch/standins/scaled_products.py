"""Products of fp8 and fp4 matrices, in place of hipBLASLt's."""

import struct
from typing import Any

import torch

from wavetank.frontends.torch import scaled
from wavetank.frontends.torch.overloads import Given
from wavetank.frontends.torch.standins import launching, products, stand_in
from wavetank.frontends.torch.standins.launching import C_TYPES, require

# As the scaled MFMA numbers them. A chip has either the OCP types or the FNUZ ones.
_FORMATS = {**dict(zip(scaled.OCP + scaled.FNUZ, (0, 1, 0, 1), strict=True)), scaled.FP4: 4}


def _result(problem: scaled.Problem, given: Given) -> Any:
    if (result := given.get("out")) is None:
        return problem.left.new_empty(problem.shape, dtype=problem.dtype)
    inputs = (each for each in problem if torch.is_tensor(each))
    require(result.shape == problem.shape and not any(torch._C._is_alias_of(result, each) for each in inputs))
    return result


@stand_in(*scaled.OPERATORS)
@launching.also_takes(*_FORMATS, scaled.EXPONENT)
def _product(operator: Any, given: Given) -> Any:
    problem = scaled.problem_of(given)
    left, right, *scales = problem[:4]
    require(problem.dtype in C_TYPES and left.numel() and right.numel())
    require(problem.bias is None or problem.bias.is_contiguous())
    result = _result(problem, given)
    launching.count(operator, given, result)
    down, across = products.tile(*problem.shape, 1, left)
    choices = (
        down,
        across,
        *map(products.layout, (left, right)),
        *(_FORMATS[each.dtype] for each in (left, right)),
    )
    text = (
        f"using Arguments = ScaledGemm<{C_TYPES[problem.dtype]}>;\n"
        "DEVICE void run(const Arguments& g) "
        f"{{ scaled_gemm<{', '.join(map(str, choices))}, Scaling({problem.scaling.value})>(g); }}"
    )
    arguments = b"".join(
        struct.pack("<Q4i", each.data_ptr(), *each.shape, *each.stride()) for each in (left, right)
    )
    pointers = (0 if each is None else each.data_ptr() for each in (*scales, problem.bias, result))
    arguments += struct.pack("<4Q2i", *pointers, *result.stride())
    grid = -(-len(left) // (32 * down)), -(-len(right) // (32 * across)), 1
    files = ["tiles.hip", "gemm.hip", "scaled_gemm.hip"]
    launching.launch(files, text, grid, 4 * launching.wave_size(), arguments)
    return result
