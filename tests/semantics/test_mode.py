"""What the MODE register does to arithmetic. conformance/test_opcodes.py tries it on every operation."""

import pytest

from tests.semantics.bench import CDNA, TARGETS, Bench
from tests.semantics.cases import atomics, packed
from tests.semantics.paths import Path
from tests.semantics.reference.floats import F16, F32, Mode, Rounding
from tests.semantics.spelling import present
from tests.semantics.valu import Use, sweep

every_target = pytest.mark.parametrize("target", TARGETS)


@every_target
def test_rounding(target):
    """f32 always gets another mode than f16 and f64 do."""
    names = """v_add_f16 v_fma_f16 v_add_f32 v_fma_f32 v_mul_f64 v_fma_f64 v_cvt_f16_f32 v_cvt_f32_f64
        v_cvt_f32_u32 v_ldexp_f32 v_cvt_pk_u8_f32"""
    with Bench(target) as bench:
        for rounding in Rounding:
            for mnemonic in names.split():
                sweep(bench, Use(mnemonic, mode=Mode(round=(rounding, Rounding((rounding + 1) % 4)))), 256)


@every_target
def test_denormals(target):
    names = "v_add_f16 v_mul_f32 v_fma_f64 v_max_f32 v_cmp_eq_f32 v_cmp_class_f32 v_cvt_f32_f16 v_cvt_f16_f32"
    with Bench(target) as bench:
        for denorm in range(4):
            for mnemonic in names.split():
                sweep(bench, Use(mnemonic, mode=Mode(denorm=(denorm, 3 - denorm))), 256)


@every_target
def test_min_and_max_pass_over_signalling_nans_outside_ieee_mode(target):
    with Bench(target) as bench:
        for mnemonic in ("v_min_f16", "v_max_f32", "v_min_f64", "v_med3_f32"):
            sweep(bench, Use(mnemonic, mode=Mode(ieee=False)))


@pytest.mark.parametrize("target", TARGETS[1:])
def test_fp16_overflow_saturates_but_keeps_true_infinities(target):
    mode = Mode(fp16_overflow=True)
    names = "v_mul_f16 v_fma_f16 v_cvt_f16_f32 v_cvt_f16_u16 v_ldexp_f16 v_exp_f16 v_rcp_f16 v_cvt_pk_fp8_f32"
    with Bench(target) as bench:
        for mnemonic in present(target, names):
            sweep(bench, Use(mnemonic, mode=mode))
        packed.sweep(bench, "v_pk_add_f16", mode=mode)


@every_target
def test_a_new_mode_applies_from_the_next_instruction(target):
    with Bench(target) as bench:
        w = bench.wave()
        w.v[1], w.v[2] = F32.round(1), F32.round(2**-30)
        add, up = "v_add_f32 v{}, v1, v2", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), {}"
        w.execute("; ".join([add.format(3), up.format(1), add.format(4), up.format(0), add.format(5)]))
        w.v[3], w.v[4], w.v[5] = F32.round(1), F32.round(1) + 1, F32.round(1)


@pytest.mark.parametrize("target", [*CDNA, "gfx1030"])
def test_cdna_flushes_denormals_in_float_dots(target):
    with Bench(target) as bench:
        for half, addend, total in ((0x0001, 0, F32.round(2**-24)), (0, 5, 5)):
            w = bench.wave()
            w.v[1], w.v[2], w.v[3] = half, F16.round(1), addend
            w.execute("v_dot2_f32_f16 v0, v1, v2, v3")
            w.v[0] = 0 if target in CDNA else total


@every_target
def test_float_atomics(target):
    names = """ds_add_rtn_f32 ds_min_rtn_f32 ds_max_rtn_f64 ds_cmpst_rtn_f32 ds_add_rtn_f64 ds_pk_add_rtn_f16
        ds_pk_add_rtn_bf16 global_atomic_fmax global_atomic_min_f64 flat_atomic_add_f32 flat_atomic_max_f64
        flat_atomic_pk_add_f16"""
    with Bench(target, memory=True) as bench:
        for mnemonic in present(target, names):
            for path in Path.all(bench, mnemonic)[:2]:
                for denorm in ((0, 0), (1, 2)):
                    atomics.sweep(bench, mnemonic, path, True, Mode((Rounding.UP, Rounding.DOWN), denorm))
