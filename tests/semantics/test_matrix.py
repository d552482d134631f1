"""How matrix instructions and float dot products round. conformance/test_matrix.py has their modifiers."""

import itertools

import pytest

from tests import thorough
from tests.semantics.bench import CDNA, Bench
from tests.semantics.cases.matrix import HARD_NUMBERS, Options, any_numbers, multiply
from tests.semantics.reference.floats import BF16, F16, F32, Mode
from tests.semantics.valu import Instruction, Use

# An instruction for each way of summing that a target has.
SUMS = {
    "gfx908": "v_mfma_f32_16x16x16f16 v_mfma_f32_4x4x2bf16",
    "gfx90a": "v_mfma_f32_16x16x16f16 v_mfma_f32_16x16x8bf16 v_mfma_f32_4x4x4bf16_1k v_mfma_f64_4x4x4f64",
    "gfx942": """v_mfma_f32_16x16x16_f16 v_mfma_f32_4x4x4_16b_bf16 v_mfma_f32_16x16x8_xf32
        v_mfma_f32_16x16x32_bf8_bf8 v_mfma_f32_16x16x4_f32 v_smfmac_f32_16x16x32_bf16""",
    "gfx950": "v_mfma_f32_16x16x32_bf16 v_mfma_f32_16x16x32_bf8_fp8 v_mfma_scale_f32_16x16x128_f8f6f4",
    "gfx1100": """v_wmma_f32_16x16x16_f16 v_wmma_f32_16x16x16_bf16 v_wmma_f16_16x16x16_f16
        v_wmma_bf16_16x16x16_bf16""",
    "gfx1201": """v_wmma_f32_16x16x16_f16 v_wmma_f32_16x16x16_bf16 v_wmma_f16_16x16x16_f16
        v_swmmac_bf16_16x16x32_bf16 v_wmma_f32_16x16x16_bf8_fp8 v_swmmac_f32_16x16x32_bf8_bf8""",
}
SATURATING = {
    "gfx942": "v_mfma_f32_4x4x4_16b_bf16 v_mfma_f32_16x16x4_f32 v_mfma_i32_16x16x32_i8",
    "gfx90a": "v_mfma_f32_16x16x8bf16 v_mfma_i32_16x16x16i8",  # Its manual has no such rule.
    "gfx1100": "v_wmma_f16_16x16x16_f16",
    "gfx1201": "v_wmma_f16_16x16x16_f16",
}


def matrix_bench(target):
    return Bench(target, vgprs=80, agprs=80 * (target in CDNA))


@pytest.mark.parametrize("target", thorough.but_for(["gfx942", "gfx1201"], list(SUMS)))
def test_sums_are_those_of_the_published_models(target):
    with matrix_bench(target) as bench:
        for mnemonic, draw in itertools.product(SUMS[target].split(), HARD_NUMBERS):
            multiply(bench, mnemonic, Options(), draw=draw)


@pytest.mark.parametrize("target", thorough.but_for(["gfx942"], list(SATURATING)))
def test_fp16_ovfl_saturates_where_the_manual_says(target):
    with matrix_bench(target) as bench:
        for mnemonic in SATURATING[target].split():
            draw = any_numbers(3, 63 if target in CDNA else 6, edges=0.01)
            multiply(bench, mnemonic, Options(fp16_overflow=True), draw=draw)


@pytest.mark.parametrize("target", ["gfx908", "gfx90a", "gfx942"])
def test_sixteen_ones_are_not_lost_beside_a_large_sum(target):
    """One at a time, each would be rounded away."""
    with matrix_bench(target) as bench:
        w = bench.wave()
        w.v[0:4], w.a[0:4] = F16.round(1) * 0x10001, F32.round(2**24)
        w.execute("v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[0:3]")
        w.a[0:4] = F32.round(2**24 + 16)


@pytest.mark.parametrize(("target", "flushes"), [("gfx90a", True), ("gfx942", False)])
def test_only_cdna2_flushes_in_16_bit_products(target, flushes):
    """Chapter 7 of each manual. Both take either spelling."""
    with Bench(target) as bench:
        for half, addend, total in ((1, 0, F32.round(2**-24)), (0, 5, 5)):
            w = bench.wave()
            w.v[0:4], w.v[4:8] = 0, addend
            w.v[0], w.v[2] = half, F16.round(1)
            w.execute("v_mfma_f32_4x4x4f16 v[8:11], v[0:1], v[2:3], v[4:7]")
            w.v[8:12] = 0 if flushes else total


@pytest.mark.parametrize("target", ["gfx90a", "gfx942"])
def test_f32_products_flush_their_factors_as_mode_says(target):
    with Bench(target) as bench:
        for denorm in (0, 3):
            w = bench.wave()
            w.mode = Mode(denorm=(denorm, 3)).bits
            w.v[0], w.v[1] = 1, F32.round(2**100)
            w.execute("v_mfma_f32_4x4x1f32 v[8:11], v0, v1, 0")
            w.v[8:12] = F32.round(2**-49) if denorm else 0


def test_xf32_keeps_ten_bits_of_mantissa():
    with Bench("gfx942") as bench:
        w = bench.wave()
        w.v[0], w.v[1], w.v[2:4] = F32.round(1 + 2**-10 + 2**-12), 0, F32.round(1)
        w.execute("v_mfma_f32_16x16x8_xf32 v[8:11], v[0:1], v[2:3], 0")
        w.v[8:12] = F32.round(4 * (1 + 2**-10))


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_rdnas_dots_of_any_bits_in_any_mode(target):
    """Each factor keeps few of its exponent's bits half of the time, so that results are tiny too."""
    modes = [Mode(), Mode(round=(3, 3), denorm=(0, 0), fp16_overflow=True)]
    names = ["v_dot2_f32_f16", "v_dot2_f32_bf16", "v_dot2_f16_f16", "v_dot2_bf16_bf16"]
    with Bench(target) as bench:
        for mnemonic, mode in itertools.product(names, modes):
            instruction, bits = Instruction(bench, Use(mnemonic, mode=mode)), bench.random.getrandbits
            size = 32 if "f32" in mnemonic else 16
            for factors, addends in [(-1, -1), (0x9FFF9FFF, 0x80FF83FF), (0xA7FFA7FF, 0x80008001)] * 3:
                rows = [(bits(32) & factors, bits(32) & factors, bits(size) & addends) for _ in range(32)]
                instruction.apply(bench.wave(), rows)


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_on_rdna_neg_hi_takes_the_size_of_a_dots_addend(target):
    """As AMD's rocjitsu measured. All terms end up with one sign, so RDNA 3 loses nothing."""
    with Bench(target) as bench:
        w = bench.wave()
        w.v[1], w.v[2] = F16.round(3) << 16 | F16.round(2), F16.round(-7) << 16 | F16.round(5)
        w.v[3] = F32.round(-100)
        w.execute("v_dot2_f32_f16 v0, v1, v2, v3 neg_lo:[1,0,1] neg_hi:[0,0,1]")
        w.v[0] = F32.round(-2 * 5 - 3 * 7 - 100)


@pytest.mark.parametrize(
    ("target", "text", "total"),
    [
        ("gfx950", "v_dot2c_f32_bf16_e64 v0, -v1, v2", -2 * 4 + 8 * 16),
        ("gfx950", "v_dot2c_f32_bf16_e64 v0, v1, |v2|", 2 * 4 - 8 * 16),
        ("gfx1201", "v_dot2_bf16_bf16 v0.l, -v1, v2, 0", -2 * 4 - 8 * 16),
    ],
)
def test_the_signs_of_a_dot_that_is_not_packed(target, text, total):
    with Bench(target) as bench:
        w = bench.wave()
        w.v[0], w.v[1], w.v[2] = 0, BF16.round(8) << 16 | BF16.round(2), BF16.round(16) << 16 | BF16.round(4)
        w.execute(text)
        w.v[0] = (F32 if "f32" in text else BF16).round(total)


def test_a_constant_scale_is_the_exponent_of_a_float():
    """The CDNA4 manual allows one, though LLVM does not. Here A and B are fp4, with scales of 0.5 and -4."""
    with Bench("gfx950", vgprs=20) as bench:
        w = bench.wave()
        w.v[:12] = 0x22222222  # Ones.
        w.execute(f".long 0xD3AC0000, {0xF7 << 9 | 0xF0}, 0xD3AD0C10, 0x82021100")
        w.v[16:20] = F32.round(128 * 0.5 * 4)
