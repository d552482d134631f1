"""The NPU against outside vectors: pccx's encodings and alignment RTL, and SCALE-Sim's cycle counts."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

from tests.npu.support import multiply
from wavetank.npu import NPU, Flags, assemble, decode, disassemble, encode, from_bf16, to_bf16
from wavetank.npu.sim import arithmetic
from wavetank.npu.sim.systolic import SystolicArray

FOLDER = Path(__file__).parents[3] / "shared" / "npu"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="../shared/npu is absent")


def rows(name, count):
    with (FOLDER / name).open(newline="") as file:
        table = list(csv.DictReader(file))
    assert len(table) == count
    return table


def test_encodings():
    for row in rows("encodings.csv", 57):
        mnemonic, word = row.pop("op"), int(row.pop("word"), 16)
        fields = {key.removesuffix("_dev"): int(text) for key, text in row.items() if text.isdecimal()}
        assert encode(mnemonic, **fields) == word
        assert decode(word) == (mnemonic, fields)
        text = f"{mnemonic} {', '.join(f'{key}={value}' for key, value in fields.items())}"
        assert assemble(text) == assemble(disassemble([word])) == [word]


def test_alignment():
    npu = NPU()
    npu.memset_shape(entry=0, a=32, b=1, c=1)
    npu.memset_weight(entry=0, a=32, b=32, c=0)
    for row in rows("align-vectors.csv", 40):
        inputs, outputs = (text.split() for text in row.values())
        bits, expected = np.array([[int(x, 16) for x in inputs]], np.uint16), list(map(int, outputs))
        assert arithmetic.align(bits, True)[0].ravel().tolist() == expected
        # An aligned integer has at most eight significant bits, so an identity matrix shows it exactly.
        npu.l2[:4] = bits.reshape(4, 8)
        npu.push_weights("gemv", np.eye(32, dtype=int))
        npu.GEMV(dest=4, src=0, flags=Flags.ALIGN, size_ptr=0, shape_ptr=0)
        values = np.array(expected) * 2.0 ** (int((bits >> 7 & 0xFF).max()) - 146)
        assert np.array_equal(from_bf16(npu.l2[4:8]).ravel(), from_bf16(to_bf16(values)))


@pytest.mark.parametrize("index", range(8))
def test_scalesim_cycles(index):
    row = rows("scalesim.csv", 8)[index]
    m, n, k, cycles = (int(row[key]) for key in ("M", "N", "K", "compute_cycles"))
    npu, array, random = NPU(), SystolicArray(32, 32), np.random.default_rng(0)
    # Its compute cycles leave out L2's port, which bounds the small shapes.
    assert multiply(npu, "gemm", m, n, k) == 1 + max(cycles, m * (-(-k // 8) + -(-n // 8)))
    assert npu.profile().layers[0].busy["systolic array"] == cycles
    inputs, weights = random.integers(-999, 999, (m, k)), random.integers(-8, 8, (n, k))
    assert np.array_equal(array.multiply(inputs, weights).sum(axis=1), inputs @ weights.T)
    assert array.cycles == 1 + cycles  # SCALE-Sim reports the last cycle's number, counting from 0.


def test_the_specifications_worked_example():
    table = re.findall(
        r"^\| ([0-9A-F]{16}) \|.*\| (\d+) \|$", (FOLDER / "specification.md").read_text("utf-8"), re.M
    )
    npu = NPU()
    npu.write_host(0, [1, -2.5, 0.375])
    assert arithmetic.align(npu.host[:1], True)[0].ravel()[:3].tolist() == [262144, -655360, 98304]
    npu.push_weights("gemv", [[1, 2, 3], [-8, 7, 0]], [0.5, 0.25])
    for word, cycles in table:
        before = npu.cycles
        npu.run([int(word, 16)])
        assert npu.cycles - before == int(cycles)
    assert (len(table), npu.host[0, :2].tolist()) == (5, [0xBFB8, 0xC0CC])
