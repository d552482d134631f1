"""DPP and DPP8."""

from dataclasses import replace

import pytest

from tests.semantics.bench import FROM_CDNA2, FROM_CDNA3, FROM_RDNA3, Bench, machines
from tests.semantics.reference.dpp import Dpp, controls
from tests.semantics.valu import Operand, Use, source, sweep

ROTATE, SHIFT = Dpp("row_ror", 3), Dpp("row_shr", 2, row_mask=0b1011, bank_mask=0b1101)


@pytest.mark.parametrize(("target", "lanes"), machines())
def test_every_control_with_masks_bound_ctrl_and_fi(target, lanes):
    with Bench(target, lanes) as bench:
        for control in controls(target, counts=(1, 6, 15)):
            variants = [
                control,
                replace(control, row_mask=control.row_mask & 0b1101, bank_mask=6, bound_ctrl=True),
            ]
            variants = variants[:1] if control.control == "dpp8" else variants
            variants += [replace(each, fi=True) for each in variants if bench.generation >= 10]
            for dpp in variants:
                sweep(bench, Use("v_mov_b32", "_dpp", dpp=dpp, dst=source(0) if dpp.fi else source(1)), 1)


@pytest.mark.parametrize(("target", "lanes"), machines())
def test_only_the_first_source_moves_and_modifiers_apply_after(target, lanes):
    signs = {0: source(0, neg=True), 1: source(1, abs=True)}
    carry = {8: "v_addc_u32", 9: "v_addc_co_u32"}.get(int(target[3:-2]), "v_add_co_ci_u32")
    accumulate = "v_mac_f32" if target in ("gfx803", "gfx900") else "v_fmac_f32"
    with Bench(target, lanes) as bench:
        for dpp in (SHIFT, replace(SHIFT, bound_ctrl=True)):
            for mnemonic in ("v_sub_f32", "v_mul_f16", accumulate):
                sweep(bench, Use(mnemonic, "_dpp", dpp=dpp, sources=signs), 64)
            for mnemonic in ("v_cndmask_b32", "v_lshlrev_b32"):
                sweep(bench, Use(mnemonic, "_dpp", dpp=dpp), 64)
        sweep(bench, Use(carry, "_dpp", dpp=ROTATE), 64)


@pytest.mark.parametrize("target", FROM_CDNA2)
def test_64_bit_sources(target):
    with Bench(target) as bench:
        for mnemonic in ("v_ceil_f64", "v_fmac_f64") + ("v_mov_b64",) * (target in FROM_CDNA3):
            sweep(bench, Use(mnemonic, "_dpp", dpp=Dpp("row_newbcast", 5, bank_mask=7)), 64)


@pytest.mark.parametrize("target", ["gfx1151", "gfx1201"])
def test_the_second_source_of_vop3_may_be_an_sgpr(target):
    with Bench(target) as bench:
        sweep(bench, Use("v_sub_f32", "_e64_dpp", dpp=ROTATE, sources={1: Operand(4, "s")}), 64)


@pytest.mark.parametrize(("target", "lanes"), machines(FROM_RDNA3))
def test_from_gfx11_on_it_is_in_compares_and_vop3(target, lanes):
    with Bench(target, lanes) as bench:
        for dpp in (SHIFT, Dpp("dpp8", (1, 2, 3, 4, 5, 6, 7, 0), fi=True)):
            for mnemonic in ("v_cmp_lt_f32", "v_cmpx_ge_u32"):
                sweep(bench, Use(mnemonic, "_dpp", dpp=dpp), 64)
            sweep(
                bench, Use("v_fma_f32", "_e64_dpp", dpp=dpp, sources={2: source(2, neg=True)}, clamp=True), 64
            )
            sweep(bench, Use("v_cmp_ne_i16", "_e64_dpp", dpp=dpp, sources={0: source(0, high=True)}), 64)
            sweep(bench, Use("v_add_f16", "_dpp", dpp=dpp, dst=source(2, high=True)), 64)
