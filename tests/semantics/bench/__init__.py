"""Runs instructions on waves whose whole state a test sets, and compares the whole state afterwards.

    with Bench("gfx900") as bench:
        w = bench.wave()            # Everything in it is random, so a stray write shows.
        w.v[1] = 5
        w.execute("v_not_b32 v0, v1")
        w.v[0] = 0xFFFFFFFA         # From here on, the test says what the instruction should do.

Nothing runs until the block ends. Then all its instructions are assembled into one kernel, which has a
workgroup for each wave.
"""

import functools
import itertools
import random
from collections import Counter
from contextlib import suppress

import numpy as np

import wavetank as wt
from tests.semantics.bench import kernel
from tests.semantics.bench.kernel import MEMORY_BYTES, Shape
from tests.semantics.bench.wave import Wave
from wavetank.engine import runner

PRESETS = {
    "gfx803": "rx590",
    "gfx900": "vega64",
    "gfx908": "mi100",
    "gfx90a": "mi210",
    "gfx942": "mi300x",
    "gfx950": "mi355x",
    "gfx1010": "rx5700xt",
    "gfx1030": "rx6900xt",
    "gfx1100": "rx7900xtx",
    "gfx1151": "radeon8060s",
    "gfx1201": "rx9070xt",
}
TARGETS = list(PRESETS)
GCN, CDNA, RDNA = TARGETS[:6], TARGETS[2:6], TARGETS[6:]
FROM_CDNA2, FROM_CDNA3, FROM_RDNA3 = CDNA[1:], CDNA[2:], RDNA[2:]
# LLVM 22 takes v0.l and v0.h for gfx12 only if it is asked to.
_TRUE16 = ["-Xclangas", "-target-feature", "-Xclangas", "+real-true16"]
_FAILURES_SHOWN = 60
_NOISE = np.random.default_rng(0).integers(0, 2**32, 1 << 17, np.uint32)


def machines(targets=TARGETS):
    """Each target with each of its wave sizes."""
    return [(target, lanes) for target in targets for lanes in ((32, 64) if target in RDNA else (64,))]


@functools.cache
def device(target):
    return wt.Device(PRESETS[target], instruction_budget=10**8)


class Bench:
    """With `memory`, up to `room` waves each have global memory, LDS and scratch. `depth` scales sweeps."""

    def __init__(self, target, lanes=None, *, vgprs=16, agprs=0, memory=False, room=768, depth=1):
        self.target, self.generation, self.depth = target, int(target[3:-2]), depth
        self.lanes = lanes or (32 if target in RDNA else 64)
        self.everyone = (1 << self.lanes) - 1
        self.vcc = "vcc" if self.lanes == 64 else "vcc_lo"
        # The flag with which an atomic returns the old value.
        self.returns = {**dict.fromkeys(FROM_CDNA3, "sc0"), "gfx1201": "th:TH_ATOMIC_RETURN"}.get(
            target, "glc"
        )
        self.random = random.Random(0)
        self.subject = None  # The mnemonic that the waves made from now on are a case of.
        self.proven = set()  # The subjects that ran, in a case that would have failed without them.
        self.shape = Shape(target, self.lanes, vgprs, agprs, memory)
        self._waves = []
        self._memory = device(target).zeros((room if memory else 1, MEMORY_BYTES), "u1")

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        if kind is None:
            self._check()

    def mask(self, number):
        """The name of a lane mask in SGPRs."""
        return f"s[{number}:{number + 1}]" if self.lanes == 64 else f"s{number}"

    def wave(self, exec=None):
        start = self.random.randrange(len(_NOISE) // 2)
        address = self._memory.address + len(self._waves) * MEMORY_BYTES
        wave = Wave(self.shape, _NOISE[start : start + self.shape.dwords].copy(), address, self.subject)
        wave.exec = self.everyone if exec is None else exec & self.everyone
        self._waves.append(wave)
        return wave

    def some_lanes(self):
        return self.random.getrandbits(self.lanes)

    def waves(self):
        """Waves with all lanes on, with some, with few, and with none."""
        few = self.some_lanes() & self.some_lanes() & ~1
        for exec in (self.everyone, self.some_lanes(), few, 0):
            yield self.wave(exec)

    def _check(self):
        waves = self._waves
        assert waves and all(wave.text for wave in waves), "a wave executed nothing"
        texts = list(dict.fromkeys(wave.text for wave in waves))
        source, flags = kernel.source(self.shape, texts), _TRUE16 * (self.generation == 12)
        module = device(self.target).compile(source, lang="asm", wave=self.lanes, flags=flags)
        slots = {text: slot for slot, text in enumerate(texts)}
        state = np.stack([wave.before for wave in waves])
        state[:, kernel.SLOT] = [slots[wave.text] for wave in waves]
        jit = runner.history(module["bench"].program).jit
        if jit.is_eager:  # WAVETANK_JIT=always can compile a slot only after a wave has been there.
            jit.is_eager = False
            self._run(module["bench"], state.copy())
            jit.is_eager = True
        failures = self._run(module["bench"], state)
        wrong = Counter()
        for wave, after in zip(waves, state, strict=True):
            if (wave.text not in failures or wave.text in wrong) and (faults := wave.differences(after)):
                failures.setdefault(wave.text, faults[0])
                wrong[wave.text] += len(faults)
        shown = [f"{text}\n    {why} [{wrong[text]} wrong]" for text, why in failures.items()]
        summary = f"{len(shown)} of {len(texts)} are wrong on {self.target}, wave{self.lanes}:"
        assert not shown, "\n".join([summary, *shown[:_FAILURES_SHOWN]])
        present = dict(zip(texts, kernel.mnemonics(self.shape, module["bench"], len(texts)), strict=True))
        self.proven = {w.subject for w in waves if w.subject in present[w.text] and w.is_telling()}

    def _run(self, code, state):
        """Updates the state, and returns the errors by instruction. One launch does if none raises any."""
        if not any(wave.error for wave in self._waves):
            with suppress(wt.Error):
                state[:] = self._with_memory(state.copy(), code[len(state), self.lanes])
                return {}
        errors = {}
        self._with_memory(state, lambda state: errors.update(self._launch_each(code, state)))
        return errors

    def _with_memory(self, state, launch):
        if not self.shape.memory:
            launch(state)
            return state
        memory, columns = np.zeros(self._memory.shape, "u1"), self.shape.parts["memory"]
        memory[: len(state)] = state[:, columns].view("u1")
        self._memory.write(memory)
        launch(state)
        state[:, columns] = self._memory.numpy()[: len(state)].view("u4")
        return state

    def _launch_each(self, code, state):
        errors, start = {}, 0
        for (text, expected), run in itertools.groupby((wave.text, wave.error) for wave in self._waves):
            count = len(list(run))
            try:
                code[count, self.lanes](state[start : start + count])
                if expected:
                    errors[text] = f"it did not raise {expected}"
            except wt.Error as error:
                if not (expected and isinstance(error, expected[0]) and expected[1] in str(error)):
                    errors[text] = f"{type(error).__name__}: {str(error).splitlines()[0]}"
            start += count
        return errors
