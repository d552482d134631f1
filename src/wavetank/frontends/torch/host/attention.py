"""Flash and memory-efficient attention, whose results PyTorch's meta kernels lay out."""

from typing import Any, NamedTuple

import numpy as np
import torch

from wavetank.frontends.torch.host import precision, randomness, substitute
from wavetank.frontends.torch.overloads import Given, by_name

FORWARD = ("_scaled_dot_product_flash_attention", "_scaled_dot_product_efficient_attention")
BACKWARD = tuple(f"{name}_backward" for name in FORWARD)

_aten = torch.ops.aten


class Problem(NamedTuple):
    """Tensors are (batch, heads, places, features)."""

    query: Any
    key: Any
    value: Any
    bias: Any
    dropout: float
    diagonal: int | None  # Query i sees the keys up to i and so many more. None if it sees all.
    scale: float
    is_flash: bool


def problem_of(operator: Any, given: Given) -> Problem:
    """`given` has the arguments by name. Flash attention puts a causal mask in the lower right corner."""
    query, key, is_flash = given["query"], given["key"], "flash" in operator._opname
    if given.get("return_debug_mask"):
        raise NotImplementedError("wavetank's attention has no debug mask")
    diagonal = (key.shape[2] - query.shape[2] if is_flash else 0) if given["is_causal"] else None
    scale = query.shape[3] ** -0.5 if given["scale"] is None else given["scale"]
    return Problem(
        query, key, given["value"], given.get("attn_bias"), given["dropout_p"], diagonal, scale, is_flash
    )


def blank_like(problem: Problem, tensor: Any, features: int | None = None) -> Any:
    if problem.is_flash:
        return torch.empty_like(tensor)
    batch, heads, places, own = tensor.shape
    return tensor.new_empty(batch, places, heads, features or own).transpose(1, 2)


def next_seed(problem: Problem) -> int:
    """Of the dropout mask, which the backward pass makes again from it."""
    if not problem.dropout:
        return 0
    generator = randomness.default_generator()
    generator.set_offset((offset := generator.get_offset()) + 4)
    return int(np.random.SeedSequence([generator.initial_seed(), offset]).generate_state(1)[0])


def forward_results(
    problem: Problem, given: dict[str, Any], result: Any, sums: Any, seed: int
) -> tuple[Any, ...]:
    state = [
        sums.new_full((), seed, dtype=torch.int64) if seed else sums.new_empty((), dtype=torch.int64)
        for _ in range(2)
    ]
    if not problem.is_flash:
        return result, sums if given["compute_log_sumexp"] else sums.new_empty(*sums.shape[:2], 0), *state
    return result, sums, None, None, problem.query.shape[2], problem.key.shape[2], *state, result.new_empty(0)


def _kept(problem: Problem, seed: int, shape: tuple[int, ...]) -> Any:
    """What dropout multiplies each weight by. standins/attention.hip has the same hash."""
    bits = np.arange(np.prod(shape)).astype(np.uint32) * np.uint32(0x9E3779B1) + np.uint32(seed)
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        bits = (bits ^ bits >> np.uint32(shift)) * np.uint32(factor)
    is_kept = torch.from_numpy(bits >= min(problem.dropout * 2**32, 2**32 - 1)).view(shape)
    return is_kept * (1 / (1 - problem.dropout) if problem.dropout < 1 else 0)


def _for_each_query_head(problem: Problem, tensor: Any) -> Any:
    return tensor.float().repeat_interleave(problem.query.shape[1] // tensor.shape[1], 1)


def _scores(problem: Problem) -> Any:
    scores = problem.query.float() @ _for_each_query_head(problem, problem.key).mT * problem.scale
    if problem.bias is not None:
        scores += problem.bias
    if problem.diagonal is not None:
        scores.masked_fill_(
            scores.new_ones(scores.shape[2:], dtype=torch.bool).triu(problem.diagonal + 1), -torch.inf
        )
    return scores


def _weights(scores: Any, sums: Any) -> Any:
    """A query that sees no key gets zeros."""
    return (scores - sums.nan_to_num(neginf=0)[..., None]).exp()


def _has_cpu_kernel(problem: Problem) -> bool:
    return not (problem.dropout or problem.diagonal) and problem.query.shape[3] == problem.value.shape[3]


def _with_cpu_kernel(operator: Any, problem: Problem, *tensors: Any) -> Any:
    arguments = *tensors, 0.0, problem.diagonal is not None
    if problem.query.dtype == torch.float16:
        return precision.widened(
            operator, *arguments, attn_mask=problem.bias, scale=problem.scale, kept=range(3)
        )
    return operator(*arguments, attn_mask=problem.bias, scale=problem.scale)


@substitute(*FORWARD)
def _forward(operator: Any, *arguments: Any, **options: Any) -> tuple[Any, ...]:
    problem = problem_of(operator, given := by_name(operator, arguments, options))
    seed = next_seed(problem)
    if _has_cpu_kernel(problem):
        result, sums = _with_cpu_kernel(
            _aten._scaled_dot_product_flash_attention_for_cpu, problem, *problem[:3]
        )
    else:
        weights = _weights(scores := _scores(problem), sums := scores.logsumexp(-1))
        weights *= _kept(problem, seed, weights.shape) if problem.dropout else 1
        result = weights @ _for_each_query_head(problem, problem.value)
    result = blank_like(problem, problem.query, problem.value.shape[3]).copy_(result)
    return forward_results(problem, given, result, sums.contiguous(), seed)


@substitute(*BACKWARD)
def _backward(operator: Any, gradient: Any, *arguments: Any, **options: Any) -> tuple[Any, ...]:
    problem = problem_of(operator, given := by_name(operator, (gradient, *arguments), options))
    wants_bias = problem.bias is not None and given["grad_input_mask"][3]
    result, sums, of_bias = given["out"], given["logsumexp"], None
    if _has_cpu_kernel(problem) and not wants_bias:
        for_cpu = _aten._scaled_dot_product_flash_attention_for_cpu_backward
        found = _with_cpu_kernel(for_cpu, problem, gradient.contiguous(), *problem[:3], result, sums)
    else:
        *found, of_scores = _gradients(problem, gradient.float(), result, sums, int(given["philox_seed"]))
        if wants_bias:  # Its rows are padded to 16 elements.
            *outer, keys = problem.bias.shape
            of_bias = problem.bias.new_empty(*outer, keys + -keys % 16)[..., :keys]
            of_bias.copy_(of_scores.sum_to_size(of_bias.shape))
    results = tuple(
        blank_like(problem, like).copy_(each) for like, each in zip(problem[:3], found, strict=True)
    )
    return results if problem.is_flash else (*results, of_bias)


def _gradients(problem: Problem, gradient: Any, result: Any, sums: Any, seed: int) -> tuple[Any, ...]:
    """Of the query, the key, the value and the scores."""
    key, value = (_for_each_query_head(problem, each) for each in problem[1:3])
    weights = _weights(_scores(problem), sums)
    kept = _kept(problem, seed, weights.shape) if problem.dropout else 1
    of_scores = weights * (gradient @ value.mT * kept - (gradient * result).sum(-1, keepdim=True))
    of_key, of_value = of_scores.mT @ problem.query.float() * problem.scale, (weights * kept).mT @ gradient
    shared = (each.unflatten(1, (problem.key.shape[1], -1)).sum(2) for each in (of_key, of_value))
    return of_scores @ key * problem.scale, *shared, of_scores
