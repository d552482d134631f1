"""aiter's products of fp4 with block scales, against NumPy. An argument chooses among them by name."""

import re
import sys

import ml_dtypes
import numpy as np
from launching import Buffer, judge, launch, table

K, BLOCK = 1024, 32
random = np.random.default_rng(0)


def matrix(rows):
    """Its codes in pairs, its scales in the kernels' order, and its values."""
    codes = random.integers(0, 16, (rows, K), "u1")
    scales = random.integers(125, 129, (-(-rows // 256) * 256, K // BLOCK), "u1")
    values = codes.view(ml_dtypes.float4_e2m1fn).astype("f8") * np.exp2(scales[:rows] - 127.0).repeat(
        BLOCK, 1
    )
    tiled = scales.reshape(-1, 2, 16, K // BLOCK // 8, 2, 4).transpose(0, 3, 5, 2, 4, 1)
    return codes[:, ::2] | codes[:, 1::2] << 4, tiled, values


def is_right(row):
    # The one kernel for plain weights stores whole tiles, whatever M is.
    m, n = row["tile_M"] + (8 if row["bpreshuffle"] else row["tile_M"]), 2 * row["tile_N"]
    (a, a_scales, left), (b, b_scales, right) = matrix(m), matrix(n)
    if row["bpreshuffle"]:
        b = b.reshape(n // 16, 16, -1, 16).swapaxes(1, 2)
    result = Buffer(np.zeros((-(-m // 32) * 32, n), ml_dtypes.bfloat16))
    launch(
        row,
        (2, 2, 1),
        256,
        *(result, 0, Buffer(a), Buffer(b), 1.0, 0.0, n, 0, n, 0, K, 0, K, 0, m, n, K),
        *(Buffer(a_scales), Buffer(b_scales), K // BLOCK, 0, K // BLOCK, 0, 0),
    )
    # The sums are exact, so only the rounding to bfloat16 is left.
    return judge(row, 2**-7, (result.read()[:m], left @ right.T))


chosen = [row for row in table("f4gemm/f4gemm_bf16_per1x32Fp4.csv") if re.search(sys.argv[1], row["co_name"])]
sys.exit(not chosen or not all([*map(is_right, chosen)]))
