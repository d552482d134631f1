"""The host's conversions to integers, against the code that LLVM makes for the GPU. Run it under `run`."""

import itertools

import torch

VALUES = torch.tensor([torch.nan, torch.inf, 1e20, 1e19, 3e9, 70000, 40000, 300.5, 2.7], dtype=torch.float64)
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def converted():
    return {
        (source, target): torch.cat([VALUES, -VALUES]).to(source).cuda().to(target).tolist()
        for source, target in itertools.product(FLOATS, INTEGERS)
    }


on_host = converted()
torch.cuda.Event(enable_timing=True).record()  # From here on, operators are kernels.
for pair, expected in converted().items():
    assert on_host[pair] == expected, (pair, on_host[pair], expected)
