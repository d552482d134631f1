"""Evaluating HIP expressions on a simulated device."""

import functools
import os

import numpy as np
import pytest

import wavetank as wt
from tests import thorough

EVERY_CHIP = [
    ("rx590", 64),
    ("vega64", 64),
    ("rx5700xt", 32),
    ("rx5700xt", 64),
    ("rx6900xt", 32),
    ("rx7900xtx", 32),
    ("rx7900xtx", 64),
    ("radeon8060s", 32),
    ("rx9070xt", 32),
    ("rx9070xt", 64),
    ("mi100", 64),
    ("mi210", 64),
    ("mi300x", 64),
    ("mi355x", 64),
]
HEADERS = "".join(
    f"#include <hip/hip_{name}.h>\n" for name in ("fp16", "bf16", "bfloat16", "fp8", "cooperative_groups")
)
CUDA_HEADERS = "".join(f"#include <{name}.h>\n" for name in ("cuda_fp16", "cuda_bf16", "cooperative_groups"))
C_TYPES = {
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float16": "half",
    "bfloat16": "__hip_bfloat16",
    "float32": "float",
    "float64": "double",
}

device = functools.cache(wt.Device)


def on(*chips):
    """Run a test on these chips, or on all of them if WAVETANK_TEST_EVERY_CHIP is set."""
    usual = thorough.but_for(chips[:1], chips)
    chosen = EVERY_CHIP if os.environ.get("WAVETANK_TEST_EVERY_CHIP") else usual
    return pytest.mark.parametrize("chip", chosen, ids=lambda chip: f"{chip[0]}-wave{chip[1]}")


def build(chip, text, cuda=False, **options):
    headers = HEADERS + (CUDA_HEADERS if cuda else "")
    return device(chip[0]).compile(headers + text, lang="hip", wave=chip[1], **options)


def evaluate(chip, expressions, dtype, setup="", block=None, flags=(), cuda=False, includes=(), **inputs):
    """Each expression's value in each work-item `i`, which sees its own element of every input."""
    count = len(next(iter(inputs.values())))
    parameters = "".join(f", const {C_TYPES[array.dtype.name]}* {name}_" for name, array in inputs.items())
    loads = "".join(f"auto {name} = {name}_[i];\n" for name in inputs)
    stores = "".join(f"out[{row * count} + i] = {text};\n" for row, text in enumerate(expressions))
    module = build(
        chip,
        "".join(f"#include <hip/{name}>\n" for name in includes)
        + f"""namespace cg = cooperative_groups;
        __global__ void k({C_TYPES[np.dtype(dtype).name]}* out{parameters}) {{
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          {loads} {setup}; {stores}
        }}""",
        cuda,
        flags=flags,
    )
    out, block = np.zeros((len(expressions), count), dtype), block or min(count, 256)
    module["k"][count // block, block](out, *inputs.values())
    return dict(zip(expressions, out, strict=True))


def check(chip, expected, dtype, rtol=0.0, atol=0.0, **options):
    """`expected` maps expressions to their values."""
    wrong = []
    for text, found in evaluate(chip, expected, dtype, **options).items():
        wanted = np.broadcast_to(np.asarray(expected[text]), found.shape).astype(dtype)
        if found.dtype.kind in "iu":
            same = found == wanted
        else:
            with np.errstate(invalid="ignore"):  # HIP decodes an fp8 NaN to a signalling one.
                same = np.isclose(found.astype("f8"), wanted.astype("f8"), rtol, atol, equal_nan=True)
        if not same.all():
            at = np.flatnonzero(~same)[0]
            wrong.append(f"{text} in work-item {at}: {found[at]!r}, not {wanted[at]!r}")
    assert not wrong, "\n".join(wrong)
