"""PyTorch's own OpInfo samples on "cuda" and on "cpu", forward and backward, under `wavetank run`.

An entry is an operator in one type that a GPU has it in. Each agrees, raises or is wrong. Those whose results
are random or undefined are left out. Where the CPU lacks a narrow type, or sums in it, its float32 result
is the reference. With `--operators kernels`, this tests the stand-ins.
"""

import argparse
import collections
import json
import random
import re
import warnings
from unittest import mock

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

UNDEFINED = re.compile(r"(new_)?empty.*|resize(_as)?_|as_strided.*|jiterator.*")
# Of each value, plus as much of the largest. It is 1e-4 for wider floats.
TOLERANCES = {torch.bfloat16: 2**-5, torch.float16: 2**-8}


def moved(value, device, dtype=None):
    if isinstance(value, torch.Tensor):
        wide = dtype if dtype and value.is_floating_point() else value.dtype
        return value.detach().to(device, wide, copy=True).requires_grad_(value.requires_grad)
    if isinstance(value, torch.dtype) and dtype and value in TOLERANCES:
        return dtype
    is_device = isinstance(value, torch.device) or (isinstance(value, str) and value.startswith("cuda"))
    return device if is_device else value


def evaluate(op, given, has_backward):
    """The results, and then the gradients for weights that are the same on every device."""
    source, arguments, options = given
    results = tree_leaves(op(source, *arguments, **options))
    outputs = [
        each for each in results if getattr(each, "requires_grad", False) and each.layout == torch.strided
    ]
    inputs = [each for each in tree_leaves(given) if getattr(each, "requires_grad", False)]
    if not (has_backward and outputs and inputs):
        return results
    outputs = [each.abs() if each.is_complex() else each for each in outputs]  # A phase may be arbitrary.
    weights = [
        ((torch.arange(each.numel()) % 7 - 2) / 4).view(each.shape).to(each.device, each.dtype)
        for each in outputs
    ]
    return [*results, *torch.autograd.grad(outputs, inputs, weights, allow_unused=True)]


def difference(found, expected, has_same_types, least=1e-4):
    if len(found) != len(expected):
        return f"{len(found)} results, not {len(expected)}"
    for ours, theirs in zip(found, expected, strict=True):
        if not isinstance(ours, torch.Tensor) or not isinstance(theirs, torch.Tensor):
            if ours != theirs and not (ours != ours and theirs != theirs):
                return f"{ours}, not {theirs}"
            continue
        ours, theirs = (each.detach().cpu().to_dense().resolve_conj() for each in (ours, theirs))
        share = TOLERANCES.get(ours.dtype, least) if ours.is_floating_point() or ours.is_complex() else 0
        size = float(theirs.cdouble().abs().nan_to_num(0, 0, 0).max()) if theirs.numel() else 0
        try:
            torch.testing.assert_close(
                ours,
                theirs,
                rtol=share,
                atol=share * max(size, 0.01),
                equal_nan=True,
                check_dtype=has_same_types,
            )
        except AssertionError as error:
            return " ".join(str(error).split())[:200]
    return None


def judge(op, dtype, most):
    has_backward = op.supports_autograd and dtype in op.supported_backward_dtypes("cuda")
    on_cpu = dtype in op.supported_dtypes("cpu") and (
        not has_backward or dtype in op.supported_backward_dtypes("cpu")
    )
    samples = list(op.sample_inputs("cuda", dtype, requires_grad=has_backward))
    verdict = "random" if samples else "agrees"
    for sample in random.Random(0).sample(samples, min(most, len(samples))):
        given = sample.input, sample.args, sample.kwargs
        alike, wide = (tree_map(lambda each: moved(each, "cpu", own), given) for own in (None, torch.float32))  # noqa: B023
        found, has_drawn = evaluate_on_gpu(op, given, has_backward)
        if has_drawn:
            continue
        verdict = "agrees" if verdict == "random" else verdict
        if on_cpu and not (problem := difference(found, evaluate(op, alike, has_backward), True)):
            continue
        if on_cpu and dtype not in TOLERANCES:
            return "wrong", problem
        # A wide result may still have narrow steps: stft applies its window in the type of its input.
        least = 1e-4 if on_cpu else TOLERANCES.get(dtype, 1e-4)
        if problem := difference(found, evaluate(op, wide, has_backward), False, least):
            return "wrong", problem
        verdict = "agrees with float32" if on_cpu else verdict
    return verdict, "" if verdict in ("agrees", "random") else "The CPU's own result is less exact."


def evaluate_on_gpu(op, given, has_backward):
    """Also whether it drew random numbers. OpInfo's wrapper for such operators would hide that."""
    with mock.patch("torch.cuda.set_rng_state"):
        torch.cuda.manual_seed(0)
        return evaluate(op, given, has_backward), torch.cuda.default_generators[0].get_offset() > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1000, help="The most for each entry.")
    parser.add_argument("--share", type=float, default=1, help="Of the operators, chosen with a fixed seed.")
    parser.add_argument("--only", default="", help="A pattern for their names.")
    parser.add_argument("--types", default="float32,bfloat16")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    counts, chooser = collections.Counter(), random.Random(0)
    for op in op_db:
        if (
            chooser.random() > options.share
            or UNDEFINED.fullmatch(op.name)
            or not re.search(options.only, op.full_name)
        ):
            continue
        for dtype in (getattr(torch, name) for name in options.types.split(",")):
            if dtype in op.supported_dtypes("cuda"):
                try:
                    verdict, reason = judge(op, dtype, options.samples)
                except Exception as error:
                    verdict, reason = "raises", " ".join(f"{type(error).__name__}: {error}".split())[:200]
                counts[verdict] += 1
                if reason:
                    print(verdict, op.full_name, dtype, reason, flush=True)
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
