"""`wavetank.compare_gemm`: one matrix product on GPUs and on the NPU, from the same operands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.npu import NPU, from_bf16, to_bf16
from wavetank.record import schema
from wavetank.report import words
from wavetank.report.side_by_side import Entry
from wavetank.runtime import Device
from wavetank.studies.comparing import Comparison, labels
from wavetank.support.errors import Error
from wavetank.support.files import PathLike
from wavetank.support.numbers import whole

MAX_ELEMENTS = 1 << 26  # Of each matrix.
MAX_PRODUCTS = 1 << 36
TOLERANCE = 0.02  # Of the largest result. The NPU aligns its inputs by blocks, and rounds to bfloat16.

_SOURCE = Path(__file__).with_name("products.hip")
_GROUP, _BLOCK, _GEMV_OUTPUTS = 32, 256, 8  # As in that file.
_NOTE = (
    "Both multiply bfloat16 inputs by int4 weights. The GPU runs a portable kernel without matrix cores, on "
    "operands in its DRAM, and pays for a launch. The NPU's time includes its weight stream and host copies, "
    "and is estimated from design figures."
)


def compare_gemm(
    m: int,
    n: int,
    k: int,
    device: PathLike | Device | Sequence[PathLike | Device] = "rx5700xt",
    npu: NPU | None = None,
) -> Comparison:
    """Time [m, k] times [k, n] on GPUs and on the NPU, which is reset. With m = 1 it is a GEMV."""
    m, n, k = (whole(size, name, 1) for size, name in zip((m, n, k), "mnk", strict=True))
    if max(m, n) * (k + _GROUP) > MAX_ELEMENTS or m * n > MAX_ELEMENTS or m * n * k > MAX_PRODUCTS:
        raise Error(
            f"{m:,} x {n:,} x {k:,} is too large: the limits are {MAX_ELEMENTS:,} elements in a matrix "
            f"and {MAX_PRODUCTS:,} multiplications"
        )
    given = device if isinstance(device, Sequence) and not isinstance(device, str) else [device]
    gpus = [each if isinstance(each, Device) else Device(each) for each in given]
    product = _Product(m, n, k)
    records = [*map(product.on_gpu, gpus), product.on_npu(npu or NPU())]
    names = labels([(gpu.name,) for gpu in gpus] + [("NPU",)])
    entries = [Entry(*pair) for pair in zip(names, records, strict=True)]
    rates = ", ".join(f"{each.label} {words.brief(2 * m * n * k / each.seconds)}" for each in entries)
    notes = [f"Operations a second: {rates}. Every result agrees with NumPy.", _NOTE]
    return Comparison(entries, notes)


class _Product:
    """Random operands that both can hold exactly. The GPU's are padded with zeros to whole groups."""

    def __init__(self, m: int, n: int, k: int) -> None:
        self.sizes, rng, groups = (m, n, k), np.random.default_rng(0), -(-k // _GROUP)
        self.x = np.zeros((m, groups * _GROUP), np.uint16)
        self.x[:, :k] = to_bf16(rng.standard_normal((m, k), np.float32))
        nibbles = rng.integers(-8, 8, (n, groups, _GROUP), np.int8)
        nibbles[:, :, 0] = -8  # The NPU's compiler scales each group so that its largest weight is -8.
        scales = 2 ** rng.integers(-7, -4, (n, groups, 1)).astype(np.float32)
        self.weights = (nibbles * scales).reshape(n, -1)[:, :k]
        self.packed = (nibbles[..., ::2] & 15 | nibbles[..., 1::2] << 4).view(np.uint32)
        self.scales = to_bf16(scales)
        self.inputs = from_bf16(self.x[:, :k])
        self.expected = self.inputs @ self.weights.T

    def on_gpu(self, gpu: Device) -> schema.Record:
        m, n, _ = self.sizes
        tile = 64 if -(-m // 64) * -(-n // 64) >= gpu.chip.cus else 32
        module = gpu.compile(_SOURCE, defines={"TILE": tile})
        if m == 1:
            launch = module["gemv"][-(-n // _GEMV_OUTPUTS), _BLOCK]
        else:
            launch = module["gemm"][(-(-n // tile), -(-m // tile)), _BLOCK]
        y = np.zeros((m, n), np.float32)
        operands = self.x.view(np.uint32), self.packed, self.scales
        profile = launch.profile(*operands, y, m, n, self.x.shape[1], sample=True, snapshot=False)
        self._verify(y, gpu.name)
        return profile.record

    def on_npu(self, npu: NPU) -> schema.Record:
        name = "gemv" if self.sizes[0] == 1 else "gemm"
        npu.reset()
        self._verify(npu.linear(self.weights, bits=4, name=name)(self.inputs), "the NPU")
        return npu.profile(name).record

    def _verify(self, result: NDArray[Any], where: str) -> None:
        error = float(np.abs(result - self.expected).max() / np.abs(self.expected).max())
        if not error <= TOLERANCE:
            raise Error(f"the product on {where} is off by {error:.1%} of its largest element")
