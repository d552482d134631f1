import numpy as np
import pytest

from tests.npu.support import state
from wavetank.npu import NPU, Flags, OperandError, decode, from_bf16, linear, to_bf16


def bf16(x):
    return from_bf16(to_bf16(x))


def data(m, n, k):
    random = np.random.default_rng(m + n + k)
    # Small integers lose nothing to alignment, so NumPy can give the exact result.
    return random.integers(-60, 60, (m, k)).astype(np.float32), random.standard_normal((n, k), np.float32)


def by_the_recipe(x, weights, bits):
    x = x.astype(np.float64)
    if bits == 8:
        s = bf16(np.abs(weights).max(axis=1, keepdims=True) / 119)
        q = np.round(weights / s).astype(np.float64)
        hi = np.floor((q + 8) / 16)
        return bf16(bf16(x @ ((q - 16 * hi) * s).T) + x @ (16 * hi * s).T)
    restored = np.empty(weights.shape)
    for start in range(0, weights.shape[1], 32):
        group = weights[:, start : start + 32]
        s = bf16(group[np.arange(len(group)), np.abs(group).argmax(axis=1)] / -8)[:, None]
        restored[:, start : start + 32] = np.clip(np.round(group / s), -8, 7) * s
    return bf16(x @ restored.T)


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize(
    ("l2_words", "m", "n", "k"),
    [
        (114_688, 1, 1, 1),
        (114_688, 7, 45, 77),
        (114_688, 2, 140_001, 9),  # More outputs than a size field holds.
        (114_688, 140_000, 3, 5),
        (114_688, 700, 900, 520),
        (64, 1, 1000, 100),
        (64, 33, 70, 90),
        (500, 41, 333, 40),
    ],
)
def test_any_shape_gives_the_recipes_bits(bits, l2_words, m, n, k):
    x, weights = data(m, n, k)
    assert np.array_equal(NPU(l2_words=l2_words).linear(weights, bits)(x), by_the_recipe(x, weights, bits))


@pytest.mark.parametrize(("l2_words", "m", "n", "k"), [(114_688, 3, 5, 300_001), (64, 9, 170, 500)])
def test_rows_too_long_for_one_instruction(l2_words, m, n, k):
    x, weights = data(m, n, k)
    exact = x @ weights.T
    assert np.abs(NPU(l2_words=l2_words).linear(weights)(x) - exact).max() < 0.03 * np.abs(exact).max()


def test_the_instructions_of_a_small_layer():
    layer = linear(data(1, 40, 64)[1], bias=np.arange(40))
    with layer.npu.record() as program:
        y = layer(np.zeros(64))
    instructions = list(map(decode, program.words))
    assert [name for name, _ in instructions if name != "MEMSET"] == ["MEMCPY", "GEMV", "GEMV", "MEMCPY"]
    assert [fields["flags"] for name, fields in instructions if name == "GEMV"] == [
        Flags.ALIGN | Flags.SCALE,
        60,
    ]
    assert y.tolist() == list(range(40))
    assert layer(np.zeros((2, 0, 64))).shape == (2, 0, 40)
    assert layer(np.zeros((2, 3, 64))).shape == (2, 3, 40)


def test_a_tiled_layer_hides_its_copies_and_replays():
    (x, weights), npu, again = data(2000, 600, 600), NPU(), NPU()
    with npu.record() as program:
        npu.linear(weights)(x)
    again.replay(program)
    assert state(again) == state(npu)
    profile = npu.profile()
    copying = profile.utilisation["host port"] * profile.cycles
    assert copying >= 2000 * 150 * 1.6
    assert profile.cycles_by_reason["copies"] < copying / 4


def test_calibration_tames_huge_channels():
    x, weights = data(200, 64, 128)
    x[:, 3] += 30_000
    x[:, 9] *= 100
    weights[:, 9] /= 100
    exact = x[100:] @ weights.T
    plain, calibrated = (
        np.abs(linear(weights, calibration=c)(x[100:]) - exact).mean() for c in (None, x[:100])
    )
    assert calibrated < plain / 10


def test_groups_keep_one_large_weight_from_drowning_the_rest():
    weights, x = np.full((1, 70), 119 / 128), np.arange(70) >= 64
    weights[0, 0] = 1000
    assert [linear(weights, group=group)(x * 1.0)[0] for group in (0, 64)] == [0, bf16(6 * 119 / 128)]


def test_zero_and_tiny_weights():
    weights = np.array([[0, 0], [1e-44, -1e-45], [1e-38, 1e-39]], np.float32)
    for bits in (8, 4):
        layer = linear(weights, bits, calibration=np.ones((2, 2)) if bits == 4 else None)
        assert layer([1, 1]) == pytest.approx(weights.sum(axis=1), rel=0.1, abs=1e-40)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linear(np.ones((2, 3)), bits=6), "bits must be 8 or 4"),
        (lambda: linear(np.ones((2, 3)), group=48), "multiple of 32"),
        (lambda: linear(np.ones(3)), "must be a matrix"),
        (lambda: linear([["a"]]), "real numbers"),
        (lambda: linear([[1, np.nan]]), r"\[0, 1\] is nan"),
        (lambda: linear(np.ones((2, 3)), bias=[1]), r"bias must have shape \(2,\)"),
        (lambda: linear(np.ones((2, 3)), calibration=np.ones(3)), "at least 2 rows"),
        (lambda: linear(np.ones((2, 3)))(np.ones(2)), r"shape \[..., 3\]"),
        (lambda: linear(np.ones((2, 3)))([1, 2, 1e39]), r"\[2\] is inf"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(OperandError, match=message):
        call()


def test_a_layer_does_not_take_packets_that_are_not_its_own():
    layer = linear(np.ones((2, 3)))
    layer.npu.push_weights("gemv", [[1]])
    with pytest.raises(OperandError, match="empty weight queues"):
        layer(np.ones(3))
    assert layer.npu.queued("gemv") == 1
