"""Each design of stand-in, forward and backward, against the CPU in float64. Arguments choose cases."""

import sys

import torch
from torch.nn import functional

TOLERANCES = {torch.float32: 1e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float64: 1e-12}
attend = functional.scaled_dot_product_attention
LABELS, MASK = torch.arange(40) * 7 % 300, torch.arange(70 * 90).view(70, 90) % 3 > 0

# The type, a function, and the shapes of its arguments.
CASES = {
    "gemm": (torch.bfloat16, functional.linear, (70, 136), (200, 136), (200,)),
    "gemm_odd": (torch.float32, torch.matmul, (2, 37, 45), (2, 45, 19)),
    "gemm_large_tiles": (torch.float16, torch.matmul, (20, 256, 16), (20, 16, 256)),
    "gemm_double": (torch.float64, torch.mm, (33, 20), (20, 8)),
    "gemv": (torch.float16, functional.linear, (1, 256), (72, 256)),
    "flash": (
        torch.bfloat16,
        lambda *parts: attend(*parts, is_causal=True, enable_gqa=True),
        *((2, heads, 100, 64) for heads in (4, 2, 2)),
    ),
    "masked_attention": (
        torch.float32,
        lambda *parts: attend(*parts, attn_mask=MASK.to(parts[0].device)),
        *((1, 2, places, 22) for places in (70, 90, 90)),
    ),
    "wide_attention": (torch.float16, attend, *[(1, 1, 40, 256)] * 3),
    "pointwise": (
        torch.float32,
        lambda a, b: functional.silu(a.mT * b) - a.mT.clamp(min=0) / 3,
        (5, 12, 7),
        (12,),
    ),
    "layer_norm": (
        torch.bfloat16,
        lambda x, *rest: functional.layer_norm(x, [600], *rest),
        (9, 600),
        (600,),
        (600,),
    ),
    "rms_norm": (
        torch.float32,
        lambda x, weight: functional.rms_norm(x, [48], weight, 1e-5),
        (3, 5, 48),
        (48,),
    ),
    "loss": (
        torch.float32,
        lambda x: functional.cross_entropy(x, LABELS.to(x.device), ignore_index=7),
        (40, 300),
    ),
    "column_softmax": (torch.float32, lambda x: x.softmax(0), (70, 50)),
    "long_sums": (torch.float32, lambda x: x.sum() + x.amax(1).sum() + x.mean(0).norm(), (3, 20000)),
    "embedding": (torch.float16, lambda x: functional.embedding(LABELS.to(x.device) % 9, x), (9, 24)),
    "transposed": (
        torch.float32,
        lambda *parts: functional.conv_transpose2d(*parts, 2, 1, 1, 2),
        (2, 6, 5, 4),
        (6, 5, 3, 3),
        (10,),
    ),
    "convolution": (
        torch.float32,
        lambda *parts: functional.conv2d(*parts, 2, 1, 1, 2),
        (2, 6, 11, 9),
        (20, 3, 3, 3),
        (20,),
    ),
    "batch_norm": (
        torch.float32,
        lambda x, *rest: functional.max_pool2d(functional.batch_norm(x, None, None, *rest, True), 3, 2, 1),
        *((3, 5, 9, 8), (5,), (5,)),
    ),
}


def outcome(function, tensors, device, dtype):
    given = [each.to(device, dtype, copy=True).requires_grad_() for each in tensors]
    result = function(*given)
    weights = (torch.arange(result.numel()) % 7 / 4 - 0.5).view(result.shape).to(device, dtype)
    return [each.cpu().double() for each in (result, *torch.autograd.grad(result, given, weights))]


torch.manual_seed(0)
for name in sys.argv[1:] or CASES:
    dtype, function, *shapes = CASES[name]
    tensors = [torch.randn(shape).to(dtype) for shape in shapes]
    pairs = zip(
        outcome(function, tensors, "cuda", dtype),
        outcome(function, tensors, "cpu", torch.float64),
        strict=True,
    )
    for number, (found, expected) in enumerate(pairs):
        error = ((found - expected).abs().max() / expected.abs().max()).item()
        assert error < TOLERANCES[dtype], f"{name}: result {number} is off by {error}"
