"""The fast machine against a plain, slow reading of the specification."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.npu.sim import plain
from wavetank.npu import NPU, Fault, encode, from_bf16, to_bf16
from wavetank.npu.sim import arithmetic
from wavetank.npu.sim.packets import Packet

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)
EXPONENTS = [(0, 0), (0, 3), (120, 134), (100, 150), (0, 254), (250, 254), (60, 70)]


def finite(random, shape, exponents):
    low, high = exponents
    return (random.integers(low, high + 1, shape) << 7 | random.integers(0, 65536, shape) & 0x807F).astype(
        np.uint16
    )


@seeded
@given(
    st.tuples(st.integers(1, 6), st.integers(1, 35), st.integers(1, 140)),
    st.sampled_from([None, 0, 32, 64, 96, 256]),
    st.tuples(*[st.sampled_from(EXPONENTS)] * 3),
    st.booleans(),
    st.booleans(),
    st.integers(0, 1 << 32),
)
def test_kernels(sizes, g, exponents, aligned, accumulates, seed):
    (m, n, k), random = sizes, np.random.default_rng(seed)
    rows = finite(random, (m, k), exponents[0]) if aligned else random.integers(0, 65536, (m, k), np.uint16)
    weights = random.integers(-8, 8, (n, k))
    scales = None if g is None else finite(random, (n, plain.ceil(k, g) if g else 1), exponents[1])
    old = finite(random, (m, n), exponents[2]) if accumulates else None
    packet = Packet.from_weights(weights, None if scales is None else from_bf16(scales))
    expected = [
        [
            plain.output(
                rows[i].tolist(),
                weights[j].tolist(),
                None if scales is None else scales[j].tolist(),
                g,
                aligned,
                int(old[i, j]) if accumulates else None,
            )
            for j in range(n)
        ]
        for i in range(m)
    ]
    assert arithmetic.product(rows, aligned, packet, g or 0, old).tolist() == expected
    assert packet.to_bytes() == plain.packet(weights.tolist(), None if scales is None else scales.tolist())


@seeded
@given(st.floats(allow_nan=False) | st.floats(allow_nan=False, width=32))
def test_rounding(x):
    assert to_bf16(np.float64(x)) == plain.to_bf16(x)


class Pair:
    """Both machines, driven alike."""

    def __init__(self, seed):
        self.random, self.npu, self.plain, self.outcomes = (
            np.random.default_rng(seed),
            NPU(),
            plain.Plain(),
            set(),
        )
        for side, memory in enumerate((self.npu.host, self.npu.l2)):
            memory[:400] = finite(self.random, (400, 8), (120, 134))
            memory[self.random.integers(400), 3] = 0x7F80
            memory[390:400] = self.random.integers(0, [9, 60, 9, 60], (10, 4), np.uint32).view(np.uint16)
            self.plain.memory[side] = dict(enumerate(memory[:400].tolist()))

    def pick(self, usual, *rare):
        return int(
            self.random.choice(rare) if rare and self.random.random() < 0.04 else self.random.choice(usual)
        )

    def address(self):
        return self.pick(range(330), 114_680, 114_687, 131_071)

    def step(self, mnemonic, stray=0, **fields):
        word, expected, found = encode(mnemonic, **fields) | stray, None, None
        try:
            self.plain.step(word)
        except plain.PlainFault as fault:
            (expected,) = fault.args
        try:
            self.npu.run([word])
        except Fault as fault:
            found = fault.kind
        assert (found, self.npu.cycles) == (expected, self.plain.cycles)
        self.outcomes.add(found or mnemonic)

    def copy(self):
        x, y, z = self.pick(range(1, 40), 0), self.pick([1, 2, 3, 5]), self.pick([1, 1, 2, 3])
        self.step("MEMSET", select=0, entry=1, a=x, b=y, c=z)
        source, target = [(0, 1), (1, 0), (1, 1)][self.pick(range(3))]
        aux = self.pick([0] * 10 + [*range(390, 400)], 120_000, 5)
        places = {"dest": self.address(), "src": self.address(), "aux": aux}
        self.step("MEMCPY", from_=source, to=target, shape_ptr=1, async_=self.pick([0, 1, 1, 1]), **places)

    def product(self):
        opcode, k, n = self.pick([0, 1]), self.pick(range(1, 70)), self.pick(range(1, 20))
        g, flags = self.pick([0, 32, 64], 16), 4 * self.pick(range(16))
        y, z = (self.pick([1, 2, 3]), self.pick([1, 2])) if opcode else (self.pick([1], 2), 1)
        self.step("MEMSET", select=0, entry=2, a=self.pick([k], k + 1), b=y, c=z)
        self.step("MEMSET", select=1, entry=3, a=k, b=self.pick([n], n + 1, 0), c=g)
        weights = self.random.integers(-8, 8, (n, k))
        scales = finite(self.random, (n, plain.ceil(k, g) if g else 1), (120, 130)) if flags & 8 else None
        self.npu.push_weights(
            ("gemv", "gemm")[opcode], weights, None if scales is None else from_bf16(scales)
        )
        self.plain.queues[opcode].append(
            plain.packet(weights.tolist(), None if scales is None else scales.tolist())
        )
        places = {"dest": self.address(), "src": self.address(), "size_ptr": 3, "shape_ptr": 2}
        stray = self.pick([0], 1, 4, 1 << 7, 1 << 20, 1 << 62)
        self.step(("GEMV", "GEMM")[opcode], stray, flags=flags, lanes=self.pick(range(16)), **places)
        assert [self.npu.queued("gemv"), self.npu.queued("gemm")] == list(map(len, self.plain.queues))
        self.npu.discard_weights()
        self.plain.queues = [[], []]


@pytest.mark.parametrize("seed", range(6))
def test_random_programs_give_the_same_state_faults_and_cycles(seed):
    pair = Pair(seed)
    for _ in range(400):
        pair.copy() if pair.random.random() < 0.7 else pair.product()
    for memory, words in zip((pair.npu.host, pair.npu.l2), pair.plain.memory, strict=True):
        expected = np.zeros_like(memory)
        expected[list(words)] = list(words.values())
        assert np.array_equal(memory, expected)
    assert [
        list(map(tuple, table.tolist())) for table in (pair.npu.shape_ram, pair.npu.weight_ram)
    ] == pair.plain.tables
    assert pair.outcomes >= {"GEMV", "GEMM", "MEMCPY", "address", "shape"}
    assert sum(pair.npu.profile().cycles_by_reason.values()) == pair.plain.cycles
