"""The JIT against the interpreter. WAVETANK_JIT=always puts every other test through it as well."""

from pathlib import Path

import numpy as np
import pytest

import wavetank as wt
from wavetank.engine import runner
from wavetank.engine.jit import tier as jit

SOURCE = Path(__file__).with_name("tiers.hip")


def inputs(name):
    values = np.random.default_rng(1).random(512, np.float32)
    if name == "nans":
        values.view(np.uint32)[::7] = 0x7F800001 + 0x80000101 * np.arange(74, dtype=np.uint32)
    return values


def outcome(kernel, n):
    out = np.zeros(512, np.float32)
    try:
        result = kernel[4, 128](out, inputs(kernel.name), n).instructions
    except wt.KernelFault as fault:
        result = str(fault)
    return result, out.tobytes()


@pytest.mark.parametrize("device", ["rx5700xt", "mi300x"])
@pytest.mark.parametrize("name", ["diverge", "nans", "race", "overrun"])
def test_both_tiers_give_the_same_bits_counts_and_faults(monkeypatch, device, name):
    monkeypatch.setenv("WAVETANK_JIT", "0")
    kernel = wt.Device(device, threads=1).compile(SOURCE)[name]
    expected, compiler = outcome(kernel, 20), runner.history(kernel.program).jit
    compiler.compile_all(kernel.program)
    assert outcome(kernel, 20) == expected
    assert compiler.builds == 1
    assert compiler.tier.fuel[0] > 0  # Compiled code has run.


def test_a_budget_stops_both_tiers_at_one_instruction(monkeypatch):
    stops = []
    for setting in ("0", "always"):
        monkeypatch.setenv("WAVETANK_JIT", setting)
        kernel = wt.Device(instruction_budget=5001).compile(SOURCE)["in_place"]
        stops.append(outcome(kernel, 1000))
    assert "budget of 5,001" in stops[0][0]
    assert stops[0] == stops[1]


def test_only_hot_code_is_compiled(monkeypatch):
    monkeypatch.delenv("WAVETANK_JIT", raising=False)
    gpu = wt.Device(threads=1)
    kernel = gpu.compile(SOURCE)["in_place"]
    compiler = runner.history(kernel.program).jit
    outcome(kernel, 10)
    assert compiler.builds == 0
    result, data = outcome(kernel, 100_000)
    assert compiler.builds == 1
    assert compiler.tier.samples * jit.SAMPLE_PERIOD < result / 2
    np.testing.assert_array_equal(np.frombuffer(data, np.float32), 2 * inputs(""))  # x/2 + 1 settles at 2.


def test_code_that_fails_to_build_stays_interpreted(monkeypatch):
    def refuse(*_):
        raise RuntimeError("LLVM IR parsing error")

    monkeypatch.delenv("WAVETANK_JIT", raising=False)
    monkeypatch.setattr(jit.Jit, "_install", refuse)
    with pytest.warns(UserWarning, match="stays interpreted"):
        _, data = outcome(wt.Device(threads=1).compile(SOURCE)["in_place"], 50_000)
    np.testing.assert_array_equal(np.frombuffer(data, np.float32), 2 * inputs(""))
