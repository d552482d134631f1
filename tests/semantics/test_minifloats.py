"""The modifiers and MODE bits of the conversions to and from narrow floats."""

import pytest

from tests.semantics import cases
from tests.semantics.bench import Bench
from tests.semantics.cases import minifloats
from tests.semantics.reference.floats import F16, F32, Mode
from tests.semantics.valu import Operand, Use, source, sweep

MODES = [Mode(fp16_overflow=True), Mode(round=(3, 3), denorm=(0, 0))]


@pytest.mark.parametrize("mode", MODES)
def test_scaled_conversions_in_other_modes(mode):
    with Bench("gfx950", **cases.FAMILIES["minifloats"]) as bench:
        minifloats.narrow(bench, "v_cvt_scalef32_pk_fp8_f32", None, "pk_", "fp8", "f32", mode)
        minifloats.narrow(bench, "v_cvt_scalef32_sr_bf8_f16", "sr_", None, "bf8", "f16", mode)
        minifloats.widen(bench, "v_cvt_scalef32_pk_f16_bf8", "pk_", "f16", "bf8", mode)
        minifloats.widen(bench, "v_cvt_scalef32_f32_fp8", None, "f32", "fp8", mode)


@pytest.mark.parametrize("mode", MODES)
def test_other_conversions_in_other_modes(mode):
    names = (
        "v_cvt_pk_fp8_f32 v_cvt_sr_bf8_f32 v_cvt_pk_f16_f32 v_cvt_pk_bf16_f32 v_cvt_sr_f16_f32 v_cvt_f32_bf16"
    )
    with Bench("gfx950") as bench:
        for mnemonic in names.split():
            sweep(bench, Use(mnemonic, mode=mode), 128)


def test_signs_halves_and_constants():
    signs = {0: source(0, neg=True), 1: source(1, abs=True)}
    with Bench("gfx950") as bench:
        sweep(bench, Use("v_cvt_pk_bf16_f32", sources=signs), 64)
        sweep(bench, Use("v_cvt_sr_bf16_f32", dst=Operand(high=True)), 64)
        w = bench.wave()
        w.v[1], w.v[2] = F32.round(3), F32.round(-12)
        w.execute("v_cvt_scalef32_pk_fp4_f32 v0, -v1, |v2|, 2.0")
        w.write(0, [0x7B] * 64, 8)  # -1.5 and 6.
        w = bench.wave()
        w.v[1], w.s[0] = 0x7B, F32.round(-7)  # Only its exponent counts.
        w.execute("v_cvt_scalef32_pk_f16_fp4 v0, v1, s0")
        w.v[0] = F16.round(24) << 16 | F16.round(-6)


@pytest.mark.parametrize("byte", range(4))
def test_byte_sel(byte):
    with Bench("gfx1201") as bench:
        w = bench.wave()
        w.v[4], w.v[6] = F32.round(1.5), 0
        w.execute(f"v_cvt_sr_fp8_f32 v0, v4, v6 byte_sel:{byte}")
        w.write(0, [0x3C] * 32, 8, 8 * byte)
        w = bench.wave()
        w.set_vector(4, [0x3E] * 32, 8, 8 * byte)
        w.execute(f"v_cvt_f32_bf8_e64 v0, v4 byte_sel:{byte}")
        w.v[0] = F32.round(1.5)
        w = bench.wave()
        w.v[4], w.v[6] = F32.round(1.5), F32.round(-448)
        w.execute(f"v_cvt_pk_fp8_f32 v0.{'lh'[byte & 1]}, v4, v6 op_sel:[0,0,{byte & 1}]")
        w.write(0, [0xFE3C] * 32, 16, 16 * (byte & 1))
