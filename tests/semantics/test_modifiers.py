"""neg, abs, clamp and omod; halves of registers; SDWA; and the modifiers of packed math."""

import itertools

import pytest

from tests.semantics.bench import CDNA, FROM_RDNA3, GCN, RDNA, TARGETS, Bench, machines
from tests.semantics.cases import packed
from tests.semantics.reference.approximate import integer_dot
from tests.semantics.reference.floats import F16, F32, Mode
from tests.semantics.spelling import present
from tests.semantics.valu import SELECTS, Instruction, Operand, Use, issue_together, source, sweep

OMOD_APPLIES = Mode(denorm=(0, 0), ieee=False)
SIGNS = {0: source(0, neg=True), 1: source(1, abs=True), 2: source(2, neg=True, abs=True)}
everywhere = pytest.mark.parametrize(("target", "lanes"), machines())


@everywhere
def test_neg_and_abs(target, lanes):
    names = "v_fma_f16 v_fma_f32 v_fma_f64 v_max_f32 v_cvt_i32_f32 v_cvt_f32_f16 v_cmp_lt_f64 v_cmpx_ge_f32"
    with Bench(target, lanes) as bench:
        for mnemonic in present(target, f"{names} v_cndmask_b32 v_cndmask_b16"):
            sweep(bench, Use(mnemonic, "_e64", sources=SIGNS), 128)
        for mnemonic in ("v_cmp_class_f32", "v_ldexp_f32"):
            sweep(bench, Use(mnemonic, "_e64", sources={0: source(0, neg=True, abs=True)}), 128)


@everywhere
def test_float_clamp_and_omod(target, lanes):
    with Bench(target, lanes) as bench:
        for mnemonic in ("v_add_f16", "v_mul_f32", "v_fma_f64", "v_max_f32", "v_rcp_f32"):
            for mode in (Mode(), Mode(dx10_clamp=False)):
                sweep(bench, Use(mnemonic, "_e64", clamp=True, mode=mode), 128)
            for omod, clamp in ((2, False), (4, True), (0.5, False)):
                sweep(bench, Use(mnemonic, "_e64", omod=omod, clamp=clamp, mode=OMOD_APPLIES), 128)
        for ignoring in (Mode(denorm=(0, 0)), Mode(ieee=False)):
            sweep(bench, Use("v_mul_f32", "_e64", omod=4, mode=ignoring), 128)


@everywhere
def test_integer_clamp_saturates(target, lanes):
    names = """v_add_u32 v_sub_u32 v_subrev_u32 v_add_nc_u32 v_sub_nc_u32 v_add_i32 v_sub_nc_i32 v_add_co_u32
        v_subb_co_u32 v_add_co_ci_u32 v_add_u16 v_sub_nc_u16 v_sub_i16 v_add_nc_i16 v_mad_u16 v_mad_i16
        v_mul_u32_u24 v_mul_i32_i24 v_mad_u32_u24 v_mad_i32_i24 v_mad_i32_i16 v_mad_u64_u32 v_mad_i64_i32
        v_sad_u8 v_sad_hi_u8 v_sad_u32 v_msad_u8 v_dot2_i32_i16 v_dot2_u32_u16 v_dot4_i32_i8 v_dot8_u32_u4"""
    with Bench(target, lanes) as bench:
        for mnemonic in present(target, names):
            if "_iu" not in mnemonic:  # Its neg bits choose the signs, which a test below has.
                sweep(bench, Use(mnemonic, "_e64", clamp=True), 256)


@everywhere
def test_masks_in_any_sgprs(target, lanes):
    names = (
        "v_cmp_lt_i32 v_cmpx_lt_i32 v_cndmask_b32 v_addc_u32 v_subb_co_u32 v_sub_co_ci_u32 v_div_scale_f32"
    )
    with Bench(target, lanes) as bench:
        for mnemonic in present(target, names):
            sweep(bench, Use(mnemonic, "_e64"), 64)


@pytest.mark.parametrize(("target", "lanes"), machines(TARGETS[1:]))
def test_halves_of_registers(target, lanes):
    """op_sel, which gfx11 writes as .l and .h."""
    names = "v_fma_f16 v_mad_u16 v_med3_i16 v_div_fixup_f16 v_add_i16 v_sub_nc_u16"
    with Bench(target, lanes) as bench:
        for mnemonic in present(target, names):
            for dst, *halves in ((1, 0, 1, 0), (0, 1, 0, 1)):
                sources = {i: source(i, high=bool(half)) for i, half in enumerate(halves)}
                sweep(bench, Use(mnemonic, "_e64", dst=Operand(4, high=bool(dst)), sources=sources), 64)
        for mnemonic in ("v_mad_i32_i16", "v_pack_b32_f16"):
            sweep(bench, Use(mnemonic, "_e64", sources={1: source(1, high=True)}), 64)


@pytest.mark.parametrize(("target", "lanes"), machines(FROM_RDNA3))
@pytest.mark.parametrize("suffix", ["_e32", "_e64"])
def test_true_16_bit_registers(target, lanes, suffix):
    high, first = Operand(high=True), {0: source(0, high=True)}
    with Bench(target, lanes) as bench:
        for mnemonic in (
            "v_sub_f16",
            "v_fmac_f16",
            "v_mov_b16",
            "v_sqrt_f16",
            "v_cvt_f16_u16",
            "v_ldexp_f16",
        ):
            sweep(bench, Use(mnemonic, suffix, dst=high), 64)
            sweep(bench, Use(mnemonic, suffix, sources={**first, 1: source(1, high=True)}), 64)
        for mnemonic in ("v_cvt_f32_f16", "v_cvt_i32_i16", "v_cmp_gt_f16", "v_cmp_class_f16"):
            sweep(bench, Use(mnemonic, suffix, sources=first), 64)
        for mnemonic in ("v_cvt_f16_f32", "v_sat_pk_u8_i16"):
            sweep(bench, Use(mnemonic, suffix, dst=high), 64)
        if suffix == "_e64":
            for mnemonic in ("v_dot2_f16_f16", "v_dot2_bf16_bf16"):
                sweep(bench, Use(mnemonic, suffix, dst=high, sources={2: source(2, high=True)}), 64)
            sweep(bench, Use("v_cndmask_b16", suffix, dst=high, sources=first), 64)


def test_fp8_results_go_to_the_part_that_op_sel_names():
    with Bench("gfx942") as bench:
        sweep(bench, Use("v_cvt_pk_fp8_f32", dst=Operand(high=True), sources=SIGNS), 64)
        for byte in range(4):
            w = bench.wave()
            w.v[4], w.v[6] = F32.round(1.5), 0
            w.execute(f"v_cvt_sr_fp8_f32 v0, v4, v6 op_sel:[0,0,{byte & 1},{byte >> 1}]")
            w.write(0, [0x44] * 64, 8, 8 * byte)
            w = bench.wave()
            w.set_vector(4, [0x44] * 64, 8, 8 * byte)
            w.execute(f"v_cvt_f32_fp8_sdwa v0, v4 src0_sel:BYTE_{byte}")
            w.v[0] = F32.round(1.5)


@pytest.mark.parametrize(("target", "lanes"), machines(GCN + RDNA[:2]))
def test_sdwa(target, lanes):
    selects = list(SELECTS)
    with Bench(target, lanes) as bench:
        for index, select in enumerate(selects):
            sources = {
                0: source(0, select=selects[index - 1], sext=True),
                1: source(1, select=selects[index - 3]),
            }
            for unused in ("PAD", "SEXT", "PRESERVE"):
                sweep(bench, Use("v_xor_b32", "_sdwa", Operand(select=select), sources, unused=unused), 1)
        words = {0: source(0, select="WORD_1", neg=True), 1: source(1, select="WORD_0", abs=True)}
        for unused, select in itertools.product(("PAD", "PRESERVE"), ("WORD_0", "WORD_1")):
            sweep(bench, Use("v_sub_f16", "_sdwa", Operand(select=select), words, unused=unused), 64)
        sweep(bench, Use("v_mul_f32", "_sdwa", sources=SIGNS, clamp=True), 64)
        sweep(bench, Use("v_cvt_f32_f16", "_sdwa", sources=words), 64)
        sweep(bench, Use("v_cvt_f16_f32", "_sdwa", Operand(select="WORD_1")), 64)
        narrow = {0: source(0, select="BYTE_2", sext=True), 1: source(1, select="BYTE_1")}
        integers = "v_cmp_lt_i16 v_cmp_gt_i32 v_mul_i32_i24 v_add_co_ci_u32"
        # From gfx10 on, a 16-bit sum has only the long encoding.
        for mnemonic in present(target, integers + " v_add_u16" * (bench.generation < 10)):
            sweep(bench, Use(mnemonic, "_sdwa", sources=narrow), 64)
        if bench.generation > 8:
            sweep(bench, Use("v_or_b32", "_sdwa", sources={0: Operand(4, "s", select="BYTE_3")}), 64)
            sweep(bench, Use("v_add_f32", "_sdwa", omod=2, mode=OMOD_APPLIES), 64)


@pytest.mark.parametrize(("target", "lanes"), machines(TARGETS[1:]))
def test_packed_math(target, lanes):
    with Bench(target, lanes) as bench:
        for mnemonic in present(target, "v_pk_fma_f16 v_pk_max_f16 v_pk_fma_f32"):
            packed.sweep(bench, mnemonic, count=128, select=(0b101, 0b001), neg=(0b001, 0b110), dst=4)
            packed.sweep(bench, mnemonic, count=128, clamp=True)
        for mnemonic in ("v_pk_add_i16", "v_pk_sub_u16", "v_pk_mad_i16", "v_pk_mad_u16"):
            packed.sweep(bench, mnemonic, count=128, select=(0b010, 0b100), clamp=True)


@pytest.mark.parametrize(("target", "lanes"), machines(TARGETS[1:]))
def test_mixed_precision(target, lanes):
    with Bench(target, lanes) as bench:
        for kind in ("_f32", "lo_f16", "hi_f16"):
            mnemonic = f"v_{'mad' if target == 'gfx900' else 'fma'}_mix{kind}"
            packed.sweep_mix(bench, mnemonic, halves=0b111, high=0b100, neg=0b011, abs=0b110)
            packed.sweep_mix(bench, mnemonic, halves=0b000, high=0b010, neg=0b100, clamp=True)


@pytest.mark.parametrize("target", [*CDNA, "gfx1030"])
def test_a_float_dot_negates_each_half(target):
    with Bench(target) as bench:
        w = bench.wave()
        w.v[1], w.v[2], w.v[3] = (
            F16.round(3) << 16 | F16.round(2),
            F16.round(7) << 16 | F16.round(5),
            F32.round(100),
        )
        w.execute("v_dot2_f32_f16 v0, v1, v2, v3 neg_lo:[1,0,1] neg_hi:[0,0,1]")
        w.v[0] = F32.round(-2 * 5 + 3 * 7 - 100)


@pytest.mark.parametrize("count", [4, 8])
def test_neg_makes_a_mixed_sign_dot_signed(count):
    with Bench("gfx1100") as bench:
        for first, second in itertools.product((0, 1), repeat=2):
            w = bench.wave()
            w.execute(f"v_dot{count}_i32_iu{32 // count} v0, v1, v2, v3 neg_lo:[{first},{second},0]")
            w.write(0, list(map(integer_dot(count, first, second), w.vector(1), w.vector(2), w.vector(3))))


@pytest.mark.parametrize("target", FROM_RDNA3)
def test_vopd_halves_share_a_literal_or_take_sgprs(target):
    with Bench(target) as bench:
        literal = {0: Operand(file="0xc05edcba", value=0xC05EDCBA), 1: Operand(7)}
        for x, y in (
            (Use("v_fmaak_f32"), Use("v_mul_f32", dst=Operand(1), sources=literal)),
            (
                Use("v_cndmask_b32"),
                Use("v_and_b32", dst=Operand(1), sources={0: Operand(5, "s"), 1: Operand(7)}),
            ),
        ):
            halves = [Instruction(bench, use) for use in (x, y)]
            for w in bench.waves():
                issue_together(w, halves)


def test_a_scalar_s_transcendental_takes_the_modifiers_of_vop3():
    uses = {"-s2": -0.25, "|s3|": 0.125, "s2 mul:2": 0.5, "s3 clamp": 0.0, "0.5": 2.0}
    with Bench("gfx1201") as bench:
        for format, (operand, result) in itertools.product((F16, F32), uses.items()):
            w = bench.wave(0)
            w.s[2], w.s[3] = format.round(4), format.round(-8)
            w.execute(f"v_s_rcp_{format.name} s0, {operand}")
            w.s[0] = format.round(result)
