"""aiter's flash attention, forward and backward, against NumPy. An argument chooses among them by name."""

import re
import sys

import ml_dtypes
import numpy as np
from launching import Buffer, judge, launch, table

HEADS, LENGTH = 2, 512
TYPES = {"bf16": ml_dtypes.bfloat16, "fp16": np.float16, "fp8bf16": ml_dtypes.float8_e4m3fn}
random = np.random.default_rng(0)


def tensor(features, dtype):
    return Buffer(random.normal(size=(HEADS, LENGTH, features)).astype(dtype))


def blank(dtype, *features):
    return Buffer(np.zeros((HEADS, LENGTH, *features), dtype))


def strides(buffer):
    """In bytes: of a head, of the one batch, and of a row."""
    return buffer.array.strides[0], buffer.array.nbytes, buffer.array.strides[1]


def by_row(buffer):
    head, batch, row = strides(buffer)
    return row, head, batch


def weights_of(row, query, key):
    """The softmax, and the log of its sums."""
    scores = query.read() @ key.read().mT * row["hdim_q"] ** -0.5
    powers = np.tril(np.exp(scores)) if row["mask"] else np.exp(scores)
    return powers / powers.sum(2, keepdims=True), np.log(powers.sum(2))


def starts(row):
    """Of the sequences, for a kernel that takes several of different lengths."""
    return Buffer(np.array([0, LENGTH], "i4")) if row["mode"] else 0


def forward(row):
    dtype, tile, is_fp8 = TYPES[row["dtype"]], row["ts_qo"], row["dtype"] == "fp8bf16"
    query, key, value = (tensor(row[name], dtype) for name in ("hdim_q", "hdim_q", "hdim_v"))
    result, sums, bounds = blank(ml_dtypes.bfloat16, row["hdim_v"]), blank("f4"), starts(row)
    # With a mask, a workgroup takes a tile from each end.
    tiles = LENGTH // tile // (2 if row["mask"] else 1)
    row_bytes, *others = by_row(query)
    launch(
        row,
        (HEADS, 1, tiles) if row["mode"] else (tiles, HEADS, 1),
        256 if row["hdim_q"] == 192 else 512,
        *(
            result,
            query,
            key,
            value,
            sums,
            row["hdim_q"] ** -0.5,
            LENGTH,
            row_bytes,
            tile * row_bytes,
            *others,
            1,
        ),
        *(*by_row(key), 3 if row["mask"] else 5, 1, LENGTH, row["hdim_q"], row["hdim_v"], HEADS),
        *(*by_row(value), *by_row(result), bounds, bounds, 4 * LENGTH, bounds, bounds),
        *(*[Buffer(np.ones(1, "f4")) if is_fp8 else 0] * 3, *[0] * 6),
    )
    weights, logs = weights_of(row, query, key)
    # The kernels round the weights to the type of the values.
    pairs = [(result.read(), weights @ value.read())]
    return judge(row, 2**-4 if is_fp8 else 2**-7, *pairs, *([] if is_fp8 else [(sums.read(), logs)]))


def backward(row):
    dtype, wide, narrow, tile = TYPES[row["dtype"]], row["hdim_q"], row["hdim_v"], row["ts"]
    query, key, value, of_result = (tensor(features, dtype) for features in (wide, wide, narrow, narrow))
    weights, logs = weights_of(row, query, key)
    of_weights = of_result.read() @ value.read().mT
    deltas = (weights * of_weights).sum(2)
    of_scores = weights * (of_weights - deltas[..., None]) * wide**-0.5
    of_query, of_key, of_value, bounds = (
        blank("f4", wide),
        blank(dtype, wide),
        blank(dtype, narrow),
        starts(row),
    )
    tiles = -(-LENGTH // tile)
    launch(
        row,
        (-(-tiles // 2) if row["mask"] else tiles, HEADS, 1),
        256,
        *(of_query, of_key, of_value, query, key, value, of_result),
        *(Buffer(logs.astype("f4")), Buffer(deltas.astype("f4")), wide**-0.5, float(np.log2(np.e))),
        *(LENGTH, tile * strides(key)[2], *strides(query), 1, *strides(key), strides(of_key)[2]),
        *(LENGTH, wide, narrow, HEADS, *strides(value), *strides(of_result), *strides(of_key)[:2]),
        *(*strides(of_value), 4 * LENGTH, *[bounds] * 4, LENGTH, 0, 0),
    )
    return judge(
        row,
        2**-6,
        (of_query.read(), of_scores @ key.read()),
        (of_key.read(), of_scores.mT @ query.read()),
        (of_value.read(), weights.mT @ of_result.read()),
    )


# The others sum the queries' gradient in a layout of their own, or have a sliding window.
plain = [row for row in table("fmha_v3_bwd/fmha_bwd_dqdkdv.csv") if row["atomic32"] and row["mask"] < 3]
cases = [*((forward, row) for row in table("fmha_v3_fwd/fmha_fwd.csv")), *((backward, row) for row in plain)]
verdicts = [run(row) for run, row in cases if re.search(sys.argv[1], row["co_name"])]
sys.exit(not verdicts or not all(verdicts))
