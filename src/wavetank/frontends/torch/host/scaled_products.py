"""Products of fp8 and fp4 matrices. The CPU's kernel takes other types and scales than a chip does."""

from typing import Any

import torch

from wavetank.frontends.torch import scaled
from wavetank.frontends.torch.host import substitute
from wavetank.frontends.torch.overloads import by_name

_E2M1 = (0, 0.5, 1, 1.5, 2, 3, 4, 6)


def _values(matrix: Any) -> Any:
    if matrix.dtype != scaled.FP4:
        return matrix.float()
    pairs, sizes = matrix.view(torch.uint8).long(), torch.tensor(_E2M1, dtype=torch.float32, device="cpu")
    return torch.cat([sizes, -sizes])[torch.stack([pairs & 15, pairs >> 4], 2).flatten(1)]


def _sums(problem: scaled.Problem) -> Any:
    left, right = _values(problem.left), _values(problem.right)
    if problem.scaling != scaled.Scaling.BLOCK:
        return left @ right.T * (problem.left_scale * problem.right_scale.T)
    # A scaled value may lie beyond float32, though its products do not.
    sides = (left, problem.left_scale), (right, problem.right_scale)
    left, right = (
        values * scale.float().double().repeat_interleave(scaled.BLOCK, 1) for values, scale in sides
    )
    return (left @ right.T).float()


@substitute(*scaled.OPERATORS)
def _product(operator: Any, *arguments: Any, **options: Any) -> Any:
    given = by_name(operator, arguments, options)
    problem = scaled.problem_of(given)
    result = _sums(problem)
    if problem.bias is not None:
        result += problem.bias.reshape(-1)
    if problem.result_scale is not None:
        result *= problem.result_scale.reshape(())
    if problem.dtype.itemsize == 1:
        result.clamp_(-(largest := torch.finfo(problem.dtype).max), largest)
    return given["out"].resize_(problem.shape).copy_(result) if "out" in given else result.to(problem.dtype)
