"""Matrix instructions against AMD's matrix instruction calculator for layouts, and MMA-Sim for values.

WAVETANK_MATRIX_CALCULATOR names a checkout of ROCm/amd_matrix_instruction_calculator. Without it, the
calculator's stored output serves for the three architectures that ../shared has.
WAVETANK_MMA_SIM names a folder that holds version 2 of the `mmasim` package, unless that is installed.
WAVETANK_MATRIX_OUTPUTS is how many outputs of each instruction are compared with it.
"""

import contextlib
import functools
import importlib
import io
import itertools
import lzma
import os
import re
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from tests.semantics.bench import Bench
from tests.semantics.cases.matrix import HARD_NUMBERS, Options, Use, multiply
from tests.semantics.reference import matrix
from tests.semantics.reference.matrix import Layout, Places, Product, bits_of
from wavetank import isa

STORED = Path(__file__).resolve().parents[2] / "shared" / "isa" / "matrix-layouts"
OUTPUTS = int(os.environ.get("WAVETANK_MATRIX_OUTPUTS", 20_000))
ARCHITECTURES = {"gfx908": "cdna1", "gfx90a": "cdna2", "gfx942": "cdna3"}
ARCHITECTURES |= {"gfx1100": "rdna3", "gfx1151": "rdna3", "gfx1201": "rdna4"}
MACHINES = [(target, 64) for target in ("gfx908", "gfx90a", "gfx942", "gfx950")]
MACHINES += itertools.product(("gfx1100", "gfx1151", "gfx1201"), (32, 64))
_CELL = re.compile(r"v(?:\[\d+:)?(\d+)\]?\{(\d+)\}(?:\.\[\d+:(\d+)\])?")


def outside(module, variable):
    if folder := os.environ.get(variable):
        with mock.patch.object(sys, "path", [folder, *sys.path]):
            return importlib.import_module(module)
    return pytest.importorskip(module, reason=f"needs {module}; {variable} can name its folder")


def mnemonics(target):
    return [name for name in isa.mnemonics(target) if re.match("v_(mfma(?!_ld)|smfmac|wmma|swmmac)_", name)]


def bench_for(target, lanes):
    return Bench(target, lanes, vgprs=80, agprs=80 * target.startswith("gfx9"))


@functools.cache
def stored(architecture):
    with lzma.open(STORED / f"{architecture}.txt.xz", "rt") as file:
        return dict(part.split("\n", 1) for part in file.read().split("### ")[1:])


def is_stored(target):
    has_checkout = "WAVETANK_MATRIX_CALCULATOR" in os.environ
    return not has_checkout and (STORED / f"{ARCHITECTURES[target]}.txt.xz").exists()


def calculator(target, *arguments):
    """What it prints."""
    tool = outside("matrix_calculator", "WAVETANK_MATRIX_CALCULATOR")
    command = ["matrix_calculator", "--architecture", ARCHITECTURES[target], *arguments]
    with mock.patch.object(sys, "argv", command), contextlib.redirect_stdout(io.StringIO()) as output:
        assert tool.parse_and_run() == 0, command
    return output.getvalue()


def their_mnemonics(target):
    if is_stored(target):
        return {heading.split()[0] for heading in stored(ARCHITECTURES[target])}
    return set(re.findall(r"v_\w+", calculator(target, "--list-instructions")))


def places(target, mnemonic, name, lanes):
    """Where a cell lists copies of an element, the first."""
    if is_stored(target):
        text = stored(ARCHITECTURES[target])[f"{mnemonic} matrix {name} wave{lanes}"]
    else:
        wave = ["--wavefront", str(lanes)] * target.startswith("gfx1")
        text = calculator(target, "--instruction", mnemonic, "--register-layout", f"-{name}", "--csv", *wave)
    blocks = []
    for line in text.splitlines():
        if re.match(r"\w\[\w\]\[\w\]", line):
            blocks.append([])
        elif re.match(r"\d+,", line):
            cells = [_CELL.match(cell).groups("0") for cell in line.split(",")[1:]]
            blocks[-1].append([(int(lane), 32 * int(register) + int(bit)) for register, lane, bit in cells])
    return Places(*np.moveaxis(np.array(blocks), 3, 0))


def their_layout(target, mnemonic, lanes):
    a, b, d = (places(target, mnemonic, name, lanes) for name in "ABD")
    product = Product.of(target, mnemonic)
    if not product.is_sparse:
        return Layout(a, b, d)

    def kept(dense, width):
        """It gives the place of a pair for each of its four columns."""
        lane, bit = (np.repeat(part[:, :, ::4], 2, axis=2) for part in dense)
        return Places(lane, bit + np.arange(bit.shape[2]) % 2 * width)

    return Layout(kept(a, bits_of(product.a)), b, d, kept(places(target, mnemonic, "k", lanes), 2))


@pytest.mark.parametrize(("target", "lanes"), [each for each in MACHINES if each[0] in ARCHITECTURES])
def test_the_calculator_has_the_same_instructions_and_layouts_as_the_other_tests(target, lanes):
    assert their_mnemonics(target) == set(mnemonics(target))
    for mnemonic in mnemonics(target):
        ours = Product.of(target, mnemonic).layout(lanes)
        pairs = zip(their_layout(target, mnemonic, lanes), ours, strict=True)
        assert all(np.array_equal(*pair) for pair in pairs), mnemonic


def rdna_variants(product, lanes):
    found = []
    if product.is_sparse:
        sets = 32 // (int(product.layout(lanes).index.bit.max()) + 2)
        found += [Options(index_key=key) for key in range(1, sets)]
    if product.result == "i32":
        found += [Options(neg=neg, clamp=neg != 1) for neg in range(4)]
        return found + [Options(constant=-7)] * (not product.is_sparse)
    if product.is_sparse:
        return found + [Options(neg=0b01, neg_hi=0b10), Options(neg=0b10, neg_hi=0b11)] * (
            bits_of(product.a) == 16
        )
    if bits_of(product.a) == 8:
        return [Options(constant=2.0), Options(neg=0b100, neg_hi=0b100)]
    found += [Options(constant=2.0), Options(neg=0b101, neg_hi=0b010), Options(neg=0b110, neg_hi=0b111)]
    has_halves = product.has_copies and product.result != "f32"
    return found + [replace(each, high=True) for each in [Options(), *found] if has_halves]


def format_variants(mnemonic):
    """Every format for A and for B. With scales, every byte of them too."""
    found = [Options(cbsz=cbsz, blgp=(2 * cbsz + 1) % 5) for cbsz in range(5)]
    if "scale" not in mnemonic:
        return found
    return [replace(each, scale_bytes=(each.cbsz % 4, (each.cbsz + 1) % 4)) for each in found]


def cdna_variants(product, mnemonic, generator):
    found = [Options("aaa"), Options("vaa", in_place=True), Options("avv")]
    if product.is_sparse:
        sets = 32 // (int(product.layout(64).index.bit.max()) + 2)
        return [*found, *(Options(abid=abid) for abid in range(1, max(sets, 2))), Options(cbsz=1, abid=1)]
    if product.target != "gfx908":  # It has no constants here.
        found += [Options("vva", constant=-7 if product.result == "i32" else 0.5)]
    if "f8f6f4" in mnemonic:
        return found + format_variants(mnemonic)
    if product.result == "f64":  # BLGP's bits negate from CDNA 3 on.
        return found + [Options(neg=neg) for neg in (1, 2, 4, 7) if product.target != "gfx90a"]
    sizes = range(1, product.blocks.bit_length())
    found += [Options(cbsz=cbsz, abid=generator.randrange(1, 1 << cbsz)) for cbsz in sizes]
    patterns = range(1, 8) if "16x16x4" in mnemonic else [generator.randrange(1, 8)]
    return found + [Options(blgp=blgp) for blgp in patterns]


@pytest.mark.parametrize(("target", "lanes"), MACHINES)
def test_modifiers(target, lanes):
    inherited = set(mnemonics("gfx942")) if target == "gfx950" else set()
    own = [name for name in mnemonics(target) if name not in inherited]
    with bench_for(target, lanes) as bench:
        for bench.subject in own:
            product = Product.of(target, bench.subject)
            if bench.generation > 9:
                variants = rdna_variants(product, lanes)
            else:
                variants = cdna_variants(product, bench.subject, bench.random)
            for options in variants:
                multiply(bench, bench.subject, options)
    assert bench.proven == set(own)


def their_results(model, use, tally):
    import torch

    def tensor(codes, dtype):
        return torch.from_numpy(codes.astype(f"u{dtype.itemsize}").view(f"i{dtype.itemsize}")).view(dtype)

    a, b = tensor(use.codes(0), model.a_type), tensor(use.codes(1), model.b_type)
    c = tensor(use.addend(), model.c_type)
    d = model.dpa(a, b, c)
    if bits_of(use.product.a) == 8:
        # Beside a large sum it drops even an infinite or NaN C. AMD's rocjitsu saw an MI300X keep them.
        plain = (a.double() * b.double()).sum(-1) + c
        dropped = d.isfinite() & ~plain.isfinite()
        d = torch.where(dropped, plain.float(), d)
        tally["corrected"] += int(dropped.sum())
    tally["outputs"] += d.numel()
    codes = d.contiguous().numpy().view(f"u{d.dtype.itemsize}").astype(np.uint64)
    nan = matrix.encode(np.array(-np.nan), use.product.result)  # Its own NaN is a placeholder.
    return np.where(d.isnan().numpy(), nan, codes)


@pytest.mark.parametrize("target", ["gfx908", "gfx90a", "gfx942"])
def test_values_are_those_of_mma_sim(target):
    simulator = outside("mmasim.amd", "WAVETANK_MMA_SIM")
    dense_floats = [name for name in mnemonics(target) if re.match(r"v_mfma_f\d\d_", name)]
    listed = simulator.isa_mfma.arch_mfma_suffix[ARCHITECTURES[target].upper()]
    assert {f"v_mfma_{suffix}" for suffix in listed} == set(dense_floats)
    tally = Counter()
    with bench_for(target, 64) as bench:
        for bench.subject in dense_floats:
            model = simulator.MFMA(ARCHITECTURES[target].upper(), bench.subject.removeprefix("v_mfma_"))
            enough, draws = tally["outputs"] + OUTPUTS, itertools.cycle(HARD_NUMBERS)
            while tally["outputs"] < enough:
                use = Use(bench, bench.subject, Options(), draw=next(draws))
                use.expect(their_results(model, use, tally))
    print(f"{target}: {len(dense_floats)} instructions, {dict(tally)}")
