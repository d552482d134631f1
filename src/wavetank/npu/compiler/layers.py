"""A linear layer as NPU instructions: quantised once, tiled for each number of rows, and run."""

import functools
import threading
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from wavetank.npu.compiler import quantise, tiling
from wavetank.npu.errors import OperandError
from wavetank.npu.host import HostInterface
from wavetank.npu.isa.encoding import Flags, check_integer
from wavetank.npu.isa.words import BLOCK, Floats, floats
from wavetank.npu.sim.costs import Costs
from wavetank.npu.sim.packets import ENGINES

# The table entries that a layer uses. The weight RAM's is PRODUCT_ENTRY too.
PRODUCT_ENTRY, LOAD_ENTRY = 0, 1
_FIRST_PASS = int(Flags.ALIGN | Flags.SCALE)
_ACCM, _UPDATE = int(Flags.ACCM), int(Flags.UPDATE)
# BF16 rounds anything from here up to infinity.
_BF16_OVERFLOW = float(np.uint32(0x7F7F8000).view(np.float32))
# A call takes all of an NPU's memory, so threads that share a model take turns.
_TURN = threading.RLock()


class Linear:
    """Call it on inputs [..., K] for float32 results [..., N]. `wavetank.npu.linear` makes one.

    A call uses all of L2 and the host window, shape entries 0 and 1, and weight entry 0.
    """

    def __init__(
        self,
        npu: HostInterface,
        weights: ArrayLike,
        bits: int,
        group: int | None,
        bias: ArrayLike | None,
        samples: ArrayLike | None,
        name: str,
    ) -> None:
        matrix = _finite("weights", weights)
        if matrix.ndim != 2 or not matrix.size:
            raise OperandError(f"weights must be a matrix [N outputs, K inputs], not of shape {matrix.shape}")
        self.npu, self.bits, self.name = npu, check_bits(bits), name
        default = 0 if bits == 8 else BLOCK
        self.group = check_integer("group", default if group is None else group, tiling.MAX_SIZE)
        if self.group % BLOCK:
            raise OperandError(f"group must be a multiple of {BLOCK}, or 0, not {group}")
        self.outputs, self.inputs = matrix.shape
        self._bias = None if bias is None else _finite("bias", bias).copy()
        if self._bias is not None and self._bias.shape != (self.outputs,):
            raise OperandError(f"bias must have shape ({self.outputs},), not {self._bias.shape}")
        self.smoothing = None if samples is None else self._calibrate(matrix, samples)
        self._pieces = tiling.input_spans(self.inputs, npu.chip.l2_words)
        self._passes = [
            quantise.passes(
                matrix[:, piece], bits, self.group, self.smoothing.factors[piece] if self.smoothing else None
            )
            for piece in self._pieces
        ]
        self._costs = Costs(npu.chip)
        self._plans: dict[int, tiling.TilePlan] = {}
        self._tile_passes: dict[tuple[int, int, int], list[quantise.Pass]] = {}

    def __repr__(self) -> str:
        return f"<Linear {self.name!r}: {self.inputs} -> {self.outputs}, {self.bits}-bit weights>"

    def __call__(self, x: ArrayLike) -> Floats:
        array = _finite("the input", x)
        rows = self._rows("the input", array)
        if self.smoothing:
            rows = _finite("the input", (rows - self.smoothing.mean) / self.smoothing.factors)
        result = np.empty((len(rows), self.outputs), np.float32)
        if len(rows):
            with _TURN:
                self._run(rows, result)
        if self._bias is not None:
            result += self._bias
        return result.reshape(*array.shape[:-1], self.outputs)

    def _rows(self, role: str, array: Floats) -> Floats:
        if array.shape[-1:] != (self.inputs,):
            raise OperandError(
                f"{role} of {self.name} must have shape [..., {self.inputs}], not {array.shape}; "
                f"its weights are [N outputs, K inputs] = [{self.outputs}, {self.inputs}]"
            )
        return array.reshape(-1, self.inputs)

    def _calibrate(self, matrix: Floats, samples: ArrayLike) -> quantise.Smoothing:
        rows = self._rows("the calibration", _finite("calibration", samples))
        if len(rows) < 2:
            raise OperandError(
                f"calibration needs at least 2 rows of inputs, but {self.name} got {len(rows)}"
            )
        smoothing = quantise.Smoothing.measure(matrix, rows)
        self._bias = matrix @ smoothing.mean + (0 if self._bias is None else self._bias)
        return smoothing

    def _run(self, rows: Floats, result: Floats) -> None:
        if any(map(self.npu.queued, ENGINES)):
            raise OperandError(
                f"{self.name} needs empty weight queues; use those packets, or discard_weights()"
            )
        if len(rows) not in self._plans:
            whole = len(self._pieces) == 1
            self._plans[len(rows)] = tiling.plan(
                self._costs, len(rows), self.outputs, self._pieces[0].stop, whole
            )
        plan = self._plans[len(rows)]
        self.npu.synchronize()
        with self.npu.layer(self.name, f"{self.inputs} -> {self.outputs}"):
            try:
                _Pipeline(self.npu, plan, rows, result).run(list(self._steps(plan, len(rows))))
            except BaseException:
                self.npu.discard_weights()
                raise

    def _steps(self, plan: tiling.TilePlan, m: int) -> Iterator["_Tile"]:
        for rows in tiling.spans(m, plan.rows):
            for outputs in tiling.spans(self.outputs, plan.outputs):
                for number, inputs in enumerate(self._pieces):
                    yield _Tile(rows, inputs, outputs, self._passes_for(number, outputs))

    def _passes_for(self, piece: int, outputs: slice) -> list[quantise.Pass]:
        key = (piece, outputs.start, outputs.stop)
        if key not in self._tile_passes:
            self._tile_passes[key] = [
                quantise.Pass(packet.part(outputs.start, outputs.stop), group)
                for packet, group in self._passes[piece]
            ]
        return self._tile_passes[key]


class _Tile(NamedTuple):
    rows: slice
    inputs: slice
    outputs: slice
    passes: list[quantise.Pass]


class _Pipeline:
    """Runs the steps while the next input is copied in and the last result is copied out.

    Each buffer has the same address in the host window as in L2. The host never has to wait before the
    end: an instruction that uses a buffer is interlocked behind that buffer's last copy, so once it has
    run, the host's side of the buffer is free too.
    """

    def __init__(self, npu: HostInterface, plan: tiling.TilePlan, x: Floats, result: Floats) -> None:
        self.npu, self.x, self.result = npu, x, result
        self.input_buffers, self.output_buffers = deque(plan.input_buffers), deque(plan.output_buffers)
        self.leaving: dict[int, _Tile] = {}  # By buffer: the results that the host has yet to read.

    def run(self, steps: list[_Tile]) -> None:
        fresh = [index == 0 or step[:2] != steps[index - 1][:2] for index, step in enumerate(steps)]
        loads = map(self._load, (step for step, is_fresh in zip(steps, fresh, strict=True) if is_fresh))
        source = upcoming = next(loads)
        for step, is_fresh in zip(steps, fresh, strict=True):
            if is_fresh:
                source, upcoming = upcoming, next(loads, upcoming)
            self._multiply(step, source, self.output_buffers[0])
            if step.inputs.stop == self.x.shape[1]:
                self._unload(step, self.output_buffers[0])
                self.output_buffers.rotate()
        self.npu.synchronize()
        for address in list(self.leaving):
            self._collect(address)

    def _load(self, step: _Tile) -> int:
        address, tile = self.input_buffers[0], self.x[step.rows, step.inputs]
        self.input_buffers.rotate()
        self.npu.write_host(address, tile)
        self.npu.memset_shape(entry=LOAD_ENTRY, a=tile.shape[1], b=len(tile), c=1)
        self.npu.memcpy_host_2_div_async(dest=address, src=address, shape_ptr=LOAD_ENTRY)
        return address

    def _multiply(self, step: _Tile, source: int, target: int) -> None:
        npu = self.npu
        m, k, n = (span.stop - span.start for span in (step.rows, step.inputs, step.outputs))
        engine, product = ("gemv", npu.GEMV) if m == 1 else ("gemm", npu.GEMM)
        multiply = functools.partial(
            product, dest=target, src=source, size_ptr=PRODUCT_ENTRY, shape_ptr=PRODUCT_ENTRY
        )
        npu.memset_weight(entry=PRODUCT_ENTRY, a=k, b=n, c=step.passes[0].group)
        npu.memset_shape(entry=PRODUCT_ENTRY, a=k, b=m, c=1)
        for number, (packet, _) in enumerate(step.passes, 1):
            accumulates, is_last = number > 1 or step.inputs.start > 0, number == len(step.passes)
            npu.push_weights(engine, packet)
            multiply(flags=_FIRST_PASS | (_ACCM if accumulates else 0) | (_UPDATE if is_last else 0))

    def _unload(self, step: _Tile, address: int) -> None:
        if address in self.leaving:
            self._collect(address)
        self.npu.memcpy_div_2_host_async(dest=address, src=address, shape_ptr=PRODUCT_ENTRY)
        self.leaving[address] = step

    def _collect(self, address: int) -> None:
        step = self.leaving.pop(address)
        tile = self.result[step.rows, step.outputs]
        tile[:] = self.npu.read_host(address, tile.shape)


def check_bits(bits: int) -> int:
    if not isinstance(bits, int | np.integer) or bits not in (4, 8):
        raise OperandError(f"bits must be 8 or 4, not {bits!r:.60}")
    return int(bits)


def _finite(name: str, values: ArrayLike) -> Floats:
    array = floats(name, values)
    # A NaN fails both comparisons.
    if array.size and not (array.min() > -_BF16_OVERFLOW and array.max() < _BF16_OVERFLOW):
        place = np.argwhere(~(np.abs(array) < _BF16_OVERFLOW))[0].tolist()
        raise OperandError(f"{name} must be finite in BF16, but {place} is {array[tuple(place)]}")
    return array
