"""Inline constants, literals, SGPRs and special registers as operands."""

import pytest

from tests.semantics.bench import CDNA, FROM_CDNA2, RDNA, TARGETS, Bench, machines
from tests.semantics.cases import packed
from tests.semantics.reference.floats import F16, F32, F64
from tests.semantics.valu import Operand, Use, constant, sweep

INTEGERS = (0, 1, 64, -1, -16)
FLOATS = (0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0)
ONE_OVER_TWO_PI = {F16: 0x3118, F32: 0x3E22F983, F64: 0x3FC45F306DC9C882}  # From the manuals.
everywhere = pytest.mark.parametrize(("target", "lanes"), machines())


def inline(format):
    """An integer keeps its bits in a float's place, and the other way round."""
    found = [constant(value, value % (1 << format.bits)) for value in INTEGERS]
    found += [constant(value, format.round(value)) for value in FLOATS]
    return [*found, constant("0.15915494309189532", ONE_OVER_TWO_PI[format])]


@everywhere
def test_vector_constants(target, lanes):
    literals = {F16: constant("0x4567", 0x4567), F32: constant("0x40490fdb", 0x40490FDB)}
    cases = {"v_add_f16": F16, "v_add_f32": F32, "v_xor_b32": F32, "v_add_f64": F64, "v_cmp_lt_u64": F64}
    with Bench(target, lanes) as bench:
        for mnemonic, format in cases.items():
            for operand in filter(None, [*inline(format), literals.get(format)]):
                sweep(bench, Use(mnemonic, sources={0: operand}), 1)
        for value in INTEGERS:
            sweep(bench, Use("v_max_i16", sources={0: constant(value, value % 2**16)}), 1)
            sweep(bench, Use("v_lshrrev_b64", sources={1: constant(value, value % 2**64)}), 1)
        sweep(bench, Use("v_fma_f32", "_e64", sources={1: constant(4.0, F32.round(4), neg=True)}), 1)
        # A literal is the high half of an f64.
        sweep(bench, Use("v_fract_f64", sources={0: constant("0x400921fb", 0x400921FB << 32)}), 1)
        if target in RDNA:
            sweep(bench, Use("v_fma_f32", "_e64", sources={0: literals[F32], 2: literals[F32]}), 1)
            sweep(bench, Use("v_lshrrev_b64", sources={1: constant("0x87654321", 0x87654321)}), 1)
            sweep(bench, Use("v_ashrrev_i64", sources={1: constant(-100, -100 % 2**64)}), 1)


@pytest.mark.parametrize("target", TARGETS)
def test_scalar_constants(target):
    with Bench(target) as bench:
        for operand in [*inline(F32), constant("0x87654321", 0x87654321)]:
            w = bench.wave()
            w.execute(f"s_mov_b32 s1, {operand.file}")
            w.s[1] = operand.value
        for operand in [*inline(F64), constant("0x87654321", 0x87654321)]:
            w = bench.wave()
            w.execute(f"s_mov_b64 s[2:3], {operand.file}")
            w.set_scalar(2, operand.value, 2)
        w = bench.wave()
        w.execute("s_ashr_i64 s[2:3], -100, 1")
        w.set_scalar(2, -50, 2)
        w.scc = 1


@pytest.mark.parametrize(("target", "lanes"), machines(TARGETS[1:]))
def test_packed_constants(target, lanes):
    """As LLVM's getInlineEncodingV216 has it: a float fills the low half, and an integer the dword."""
    with Bench(target, lanes) as bench:
        for select in ((0, 7), (0, 6)):
            cases = [("v_pk_add_f16", constant(2.0, 0x4000)), ("v_pk_add_u16", constant(-3, 0xFFFFFFFD))]
            cases += [("v_pk_add_u16", constant(5, 5)), ("v_pk_mul_f16", Operand(4, "s"))]
            cases += [("v_pk_sub_i16", constant("0x12345678", 0x12345678))] * (target in RDNA)
            cases += [("v_pk_add_f32", Operand(4, "s"))] * (target in FROM_CDNA2)
            cases += [("v_pk_mul_f32", constant(2.0, F32.round(2)))] * (
                target in FROM_CDNA2 and select == (0, 6)
            )
            for mnemonic, operand in cases:
                packed.sweep(bench, mnemonic, count=1, select=select, sources={0: operand})


@everywhere
def test_sgprs_feed_every_lane(target, lanes):
    with Bench(target, lanes) as bench:
        for mnemonic in ("v_sub_f16", "v_sub_f32", "v_mul_f64", "v_cmp_gt_i64", "v_mad_u64_u32"):
            sweep(bench, Use(mnemonic, sources={0: Operand(4, "s")}), 128)
        sweep(bench, Use("v_fma_f64", "_e64", sources={2: Operand(4, "s", neg=True)}), 128)


@everywhere
def test_special_registers(target, lanes):
    with Bench(target, lanes) as bench:
        for name in ("m0", "exec_lo", "vcc_hi", "src_scc") + ("src_vccz", "src_execz") * (
            bench.generation < 11
        ):
            for exec, vcc in ((None, 0), (0, 5), (6, 7 << 32)):
                w = bench.wave(exec)
                w.vcc = vcc
                w.execute(f"s_mov_b32 s1, {name}; v_mov_b32 v1, {name}")
                values = {"m0": w.m0, "exec_lo": w.exec % 2**32, "vcc_hi": vcc >> 32, "src_scc": w.scc}
                values |= {"src_vccz": not vcc & bench.everyone, "src_execz": not w.exec}
                w.s[1] = values[name]
                w.write(1, [int(values[name])] * w.lanes)


@pytest.mark.parametrize(("target", "lanes"), machines(RDNA))
def test_null_reads_as_zero_and_takes_any_write(target, lanes):
    with Bench(target, lanes) as bench:
        w = bench.wave()
        w.execute(
            "v_add_co_u32 v1, null, v2, v3; s_mov_b32 null, -1; s_mov_b64 s[2:3], null; v_mov_b32 v4, null"
        )
        w.v[1], w.v[4], w.s[2:4] = w.v[2] + w.v[3], 0, 0


@everywhere
def test_a_mask_may_overwrite_the_mask_that_it_reads(target, lanes):
    carry = {8: "v_addc_u32", 9: "v_addc_co_u32"}.get(int(target[3:-2]), "v_add_co_ci_u32")
    with Bench(target, lanes) as bench:
        for w in bench.waves():
            w.v[1] = [0xFFFFFFFF * (lane % 3 == 0) for lane in range(lanes)]
            w.execute(f"{carry} v1, {bench.mask(2)}, v1, 0, {bench.mask(2)}")
            sums = [value + (w.scalar(2, 2) >> lane & 1) for lane, value in enumerate(w.vector(1))]
            w.write(1, sums)
            w.set_mask(2, [lane for lane in w.active if sums[lane] >> 32])


@pytest.mark.parametrize("target", CDNA)
def test_agprs_take_constants_and_sgprs(target):
    with Bench(target, agprs=8) as bench:
        for w in bench.waves():
            source = "s3" if target in FROM_CDNA2 else "v3"  # gfx908's takes no SGPR.
            w.v[3] = w.s[3]
            w.execute(f"v_accvgpr_write_b32 a0, 1.0; v_accvgpr_write_b32 a7, {source}")
            w.write(0, [F32.round(1)] * 64, file="a")
            w.write(7, [w.scalar(3)] * 64, file="a")
