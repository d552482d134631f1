"""`NPU`: the host interface, with whole programs, recordings and compiled layers on top."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from numpy.typing import ArrayLike

from wavetank.npu.compiler.layers import Linear
from wavetank.npu.errors import OperandError
from wavetank.npu.host import HostInterface
from wavetank.npu.isa.encoding import check_words
from wavetank.npu.program import Program, steps_of
from wavetank.npu.steps import Recorder, play


class NPU(HostInterface):
    """A simulated NPU, just reset. `chip` is the path of a chip file, and keywords override its keys."""

    def run(self, words: Iterable[int]) -> None:
        """Execute instruction words in order. A `Fault` stops the run before the instruction at fault."""
        if isinstance(words, Program):
            raise OperandError(
                "a recorded program runs with replay(program); its bare words are program.words"
            )
        for pc, word in enumerate(check_words(words)):
            self._core.step(word, pc)

    @contextmanager
    def record(self) -> Iterator[Program]:
        """Record the block's instructions, with their weights and the state and host data that they meet."""
        program = Program()
        recorder = Recorder(self._core, steps_of(program))
        self._core.observers.append(recorder)
        try:
            yield program
        finally:
            self._core.observers.remove(recorder)
            recorder.before()

    def replay(self, program: Program) -> None:
        """Reset, then repeat a recording."""
        if not isinstance(program, Program):
            raise OperandError(f"replay takes a recorded Program, not {type(program).__name__}; try run()")
        steps = list(steps_of(program))
        self.reset()
        for _ in play(self._core, steps):
            pass

    def linear(
        self,
        weights: ArrayLike,
        bits: int = 8,
        *,
        bias: ArrayLike | None = None,
        group: int | None = None,
        calibration: ArrayLike | None = None,
        name: str = "linear",
    ) -> Linear:
        """Compile y = x @ weights.T + bias for this NPU. See `wavetank.npu.linear`."""
        return Linear(self, weights, bits, group, bias, calibration, name)


def linear(
    weights: ArrayLike,
    bits: int = 8,
    *,
    bias: ArrayLike | None = None,
    group: int | None = None,
    calibration: ArrayLike | None = None,
    name: str = "linear",
    npu: NPU | None = None,
) -> Linear:
    """Compile y = x @ weights.T + bias, for weights [N outputs, K inputs] quantised to 8 or 4 bits.

    `group` is the inputs that share a scale: a multiple of 32, or 0 for all. By default it is 0 for 8 bits
    and 32 for 4. `calibration` is typical inputs [..., K]; it helps where some input channels are much
    larger than others. `name` is the layer's in the profile. Without `npu`, the layer gets one of its own.
    """
    return Linear(npu or NPU(), weights, bits, group, bias, calibration, name)
