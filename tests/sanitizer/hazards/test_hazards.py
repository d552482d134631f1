"""Each pair is reported with one wait state too few, and clean with enough. The numbers are the manuals'."""

import functools

import pytest

from tests.sanitizer.rig import (
    CDNA1,
    CDNA2,
    CDNA3,
    CDNA4,
    GCN,
    RDNA1,
    RDNA2,
    RDNA3,
    RDNA4,
    RDNA35,
    assemble,
    check,
    only,
)

MFMA = "v_mfma_f32_32x32x8f16 v[16:31], v[2:3], v[4:5], v[16:31]"
MFMA_16 = "v_mfma_f32_16x16x16_f16 v[16:19], v[12:13], v[14:15], v[16:19]"
DGEMM = "v_mfma_f64_16x16x4_f64 v[16:23], v[12:13], v[14:15], v[16:23]"
HALF = "v_add_f16_sdwa v3, v0, v1 dst_sel:WORD_{} dst_unused:UNUSED_PRESERVE"
IN_AGPRS = "v_mfma_f32_16x16x4f32 a[0:3], v2, a8, a[4:7]"
SCALED = "v_mfma_f32_16x16x128_f8f6f4 v[16:19], v[4:{}], v[12:15], v[16:19] cbsz:{} blgp:4"
WAIT_STATES = [
    (GCN, 2, "v_mov_b32 v2, v0; @; v_mov_b32_dpp v3, v2 row_shr:1"),
    (GCN, 5, "v_cmpx_ne_u32 vcc, 99, v0; @; v_mov_b32_dpp v3, v2 row_shr:1"),
    (GCN, 5, "v_mov_b32 v2, s0; v_readfirstlane_b32 s0, v2; @; global_store_dword v1, v0, s[0:1]"),
    (GCN, 4, "v_readfirstlane_b32 s4, v0; @; v_readlane_b32 s5, v0, s4"),
    (GCN, 4, "v_cmp_eq_u32 vcc, 0, v0; @; v_div_fmas_f32 v2, v0, v0, v0"),
    (GCN, 1, "v_lshlrev_b32 v1, 4, v0; global_store_dwordx4 v1, v[4:7], s[0:1]; @; v_mov_b32 v6, 0"),
    (GCN, 1, "s_mov_b32 m0, 0; @; s_movrels_b32 s4, s5"),
    (GCN, 2, "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), 0; @; s_getreg_b32 s4, hwreg(HW_REG_MODE)"),
    (CDNA2, 19, f"{MFMA}; @; v_mov_b32 v2, v20"),
    (CDNA2, 2, f"v_mov_b32 v2, 0; @; {MFMA}"),
    (CDNA2, 3, "v_dot4_i32_i8 v2, v0, v0, 0; @; v_mov_b32 v3, v2"),
    (CDNA3, 11, f"{MFMA}; @; v_mov_b32 v2, v20"),
    (CDNA3, 1, "v_rcp_f32 v2, v0; @; v_mov_b32 v3, v2"),
    (CDNA3, 2, "v_readfirstlane_b32 s4, v0; @; v_mov_b32 v2, s4"),
    (CDNA3, 2, "v_readfirstlane_b32 s4, v0; @; v_fma_f32 v2, v0, v0, s4"),
    (CDNA3, 2, "v_cmp_eq_u32_e64 s[4:5], v0, v1; @; v_cndmask_b32_e64 v3, 0, 1, s[4:5]"),
    (CDNA3, 1, f"{HALF.format(1)}; @; {HALF.format(0)}"),
    (CDNA3, 1, "v_fma_mixhi_f16 v3, v0, v1, v1; @; v_add_u32 v4, v3, v0"),
    (CDNA3, 1, "v_cvt_pk_fp8_f32 v3, v0, v1 op_sel:[0,0,1]; @; v_add_u32 v4, v3, v0"),
    (CDNA3, 9, f"{DGEMM}; @; v_mfma_f32_16x16x4_f32 v[24:27], v2, v3, v[18:21]"),
    (CDNA3, 5, f"{MFMA_16}; @; v_mfma_f32_16x16x4_f32 v[16:19], v2, v3, v[16:19]"),
    (CDNA3, 7, f"{MFMA_16}; @; v_mfma_f32_16x16x16_f16 v[16:19], v[16:17], v[14:15], v[16:19]"),
    (GCN, 1, "s_mov_b32 m0, 0; @; ds_write_addtid_b32 v0"),
    (CDNA1, 10, f"{IN_AGPRS}; @; v_accvgpr_read_b32 v3, a1"),
    (CDNA1, 7, f"{IN_AGPRS}; @; v_accvgpr_write_b32 a1, 0"),
    (CDNA1, 5, f"{IN_AGPRS}; @; v_accvgpr_write_b32 a5, 0"),
    (CDNA1, 4, f"{IN_AGPRS}; @; v_mfma_f32_16x16x4f32 a[12:15], v2, a0, a[12:15]"),
    (CDNA1, 1, f"v_accvgpr_write_b32 a4, 0; @; {IN_AGPRS}"),
    (CDNA1, 3, f"v_accvgpr_write_b32 a8, 0; @; {IN_AGPRS}"),
    (CDNA1, 3, "v_accvgpr_write_b32 a0, 0; @; v_accvgpr_read_b32 v3, a0"),
    (CDNA1, 2, "v_mov_b32 v3, 0; @; v_accvgpr_write_b32 a0, v3"),
    (CDNA1, 4, "v_cmpx_ne_u32 vcc, 99, v0; @; v_accvgpr_write_b32 a0, 0"),
    (CDNA4, 12, f"{MFMA}; @; v_mov_b32 v2, v20"),
    (CDNA4, 8, f"{SCALED.format(7, 4)}; @; v_mov_b32 v2, v16"),
    (CDNA4, 12, f"{SCALED.format(11, 0)}; @; v_mov_b32 v2, v16"),
    (CDNA4, 19, f"{DGEMM}; @; v_mov_b32 v16, 0"),
    (CDNA4, 2, "v_mov_b32 v3, 0; @; v_permlane32_swap_b32 v3, v4"),
    (CDNA4, 4, "v_cmpx_ne_u32 vcc, 99, v0; @; v_permlane16_swap_b32 v3, v4"),
    (RDNA4, 1, "s_setprio 1; @; s_getreg_b32 s4, hwreg(HW_REG_STATE_PRIV)"),
]
WMMA = "v_wmma_f32_16x16x16_f16"
ERRATA = [
    (
        RDNA1,
        "VMEMtoScalarWrite",
        "s_waitcnt_depctr 0xffe3",
        "global_store_dword v1, v0, s[0:1]; @; s_mov_b32 s0, 0",
    ),
    (
        RDNA1,
        "SMEMtoVectorWrite",
        "s_mov_b32 null, 0",
        "s_load_dword s4, s[0:1], 0; @; v_readfirstlane_b32 s0, v0",
    ),
    (RDNA1, "VcmpxPermlane", "v_mov_b32 v2, v2", "v_cmpx_ne_u32 99, v0; @; v_permlane16_b32 v2, v0, s4, s5"),
    (RDNA1, "VcmpxExecWAR", "s_waitcnt_depctr 0xfffe", "s_mov_b32 s4, exec_lo; @; v_cmpx_ne_u32 99, v0"),
    (
        RDNA1,
        "LdsBranchVmemWAR",
        "s_waitcnt_vscnt null, 0",
        "ds_write_b32 v1, v0; s_branch 1f; 1: @; global_store_dword v1, v0, s[0:1]",
    ),
    (RDNA3, "VALUTransUse", "s_waitcnt_depctr 0x0fff", "v_rcp_f32 v2, v0; @; v_mov_b32 v3, v2"),
    (
        RDNA3,
        "VALUPartialForwarding",
        "s_waitcnt_depctr 0x0fff",
        "v_mov_b32 v2, 0; s_mov_b64 exec, -1; v_mov_b32 v3, 0; @; v_add_f32 v4, v2, v3",
    ),
    (
        RDNA3,
        "VALUMaskWrite",
        "s_waitcnt_depctr 0xfffe",
        "v_cndmask_b32 v2, 0, 1, s[4:5]; s_mov_b64 s[4:5], 0; @; s_mov_b64 s[6:7], s[4:5]",
    ),
    (
        RDNA3,
        "WMMA",
        "v_nop",
        f"{WMMA} v[8:11], v[16:23], v[24:31], v[8:11]; @; {WMMA} v[32:35], v[8:15], v[24:31], v[32:35]",
    ),
    (RDNA4, "VALUReadSGPR", "s_wait_alu 0xfffe", "v_mov_b32 v2, s5; s_mov_b32 s4, 66; @; s_mov_b32 s6, s4"),
    (
        RDNA4,
        "VALUReadSGPR",
        "s_wait_alu 0xf1ff",
        "v_mov_b32 v2, s5; v_readfirstlane_b32 s4, v0; @; v_mov_b32 v2, s4",
    ),
    (
        RDNA4,
        "VALUReadSGPR",
        "s_wait_alu 0xfffd",
        "v_cndmask_b32 v2, 0, v0; v_cmp_eq_u32 vcc, 0, v0; @; v_cndmask_b32 v2, 0, v0",
    ),
    (RDNA4, "VcmpxPermlane", "v_nop", "v_cmpx_ne_u32 99, v0; @; v_permlane16_var_b32 v2, v0, v0"),
    (
        RDNA4,
        "WMMA",
        "v_nop",
        f"{WMMA} v[8:11], v[16:17], v[24:25], v[8:11]; @; "
        "v_swmmac_f32_16x16x32_f16 v[32:35], v[16:17], v[24:27], v8",
    ),
]
ERRATA += [(RDNA35, *row[1:]) for row in ERRATA if row[0] == RDNA3 and row[1] != "VALUTransUse"]


def nops(count):
    return "s_nop 0;" * count


@functools.cache
def kernels(chip):
    """By body. One module for a chip keeps the compiler's share of the time small."""
    bodies = [
        body.replace("@", nops(n)) for own, need, body in WAIT_STATES if own == chip for n in (need - 1, need)
    ]
    bodies += [body.replace("@", text) for own, _, cure, body in ERRATA if own == chip for text in ("", cure)]
    return dict(zip(bodies, assemble(chip, *bodies, wave=32 if chip == RDNA1 else 64), strict=True))


@pytest.mark.parametrize(("chip", "needed", "body"), WAIT_STATES)
def test_wait_states(chip, needed, body):
    found = only(check(kernels(chip)[body.replace("@", nops(needed - 1))]), "hazard")
    assert f"needs {needed} wait state" in found.message
    assert found.message.endswith(f"there are {needed - 1}")
    assert check(kernels(chip)[body.replace("@", nops(needed))]) == []


@pytest.mark.parametrize(("chip", "name", "cure", "body"), ERRATA)
def test_errata(chip, name, cure, body):
    found = only(check(kernels(chip)[body.replace("@", "")]), "hazard")
    assert name in found.message and (chip != RDNA4 or cure in found.fix)
    assert check(kernels(chip)[body.replace("@", cure)]) == []


def test_rdna2_has_none_of_the_errata_of_rdna1():
    bodies = [body.replace("@", "") for chip, _, _, body in ERRATA if chip == RDNA1]
    assert [check(kernel) for kernel in assemble(RDNA2, *bodies)] == [[]] * len(bodies)


def test_a_hazard_across_a_branch_counts_only_if_it_ran():
    body = "s_cmp_eq_u32 s2, 1; s_cbranch_scc0 2f; v_mov_b32 v2, v0; s_branch 1f"
    (kernel,) = assemble(GCN, f"{body}; 1: v_mov_b32_dpp v3, v2 row_shr:1; 2:")
    assert check(kernel) == []
    assert only(check(kernel, groups=2), "hazard").count == 1


@pytest.mark.parametrize(
    ("chip", "body"),
    [
        (CDNA3, "s_mov_b64 s[6:7], 0; s_mov_b32 m0, 0; buffer_load_dword off, s[4:7], 0 lds"),
        (CDNA4, "v_readlane_b32 s8, v0, 0; s_and_b32 s8, s8, 255; v_mov_b32 v2, s8"),
        (RDNA3, "v_cmpx_eq_u32 v0, v0; v_nop; v_permlane64_b32 v2, v0"),
    ],
)
def test_what_the_manuals_allow_and_llvm_guards(chip, body):
    (kernel,) = assemble(chip, f"s_mov_b64 s[4:5], 0; {body}", wave=64)
    assert check(kernel) == []


def test_a_branch_by_0x3f():
    """The assembler works round this one, so the branch is given as a number."""
    (kernel,) = assemble(RDNA1, ".long 0xbf82003f; .rept 63; s_nop 0; .endr")
    assert "Offset3f" in only(check(kernel), "hazard").message


def test_rdna35_reads_a_transcendental_result_at_once():
    assert check(*assemble(RDNA35, "v_rcp_f32 v2, v0; v_mov_b32 v3, v2")) == []


def test_an_sgpr_is_at_risk_only_once_the_valu_has_read_its_pair():
    write = "s_mov_b32 s4, 66; s_mov_b32 s8, s4"
    again = "s_add_co_u32 s9, s9, 1; s_cmp_lt_u32 s9, 2; s_cbranch_scc1 1b"
    bodies = (
        f"v_mov_b32 v2, s6; {write}",
        f"{write}; v_mov_b32 v2, s5",
        f"1: {write}; v_mov_b32 v2, s5; {again}",
    )
    assert [len(check(kernel)) for kernel in assemble(RDNA4, *bodies)] == [0, 0, 1]


def test_a_constant_as_the_accumulator_on_cdna1():
    """The assembler refuses it, so it is given as numbers: v_mfma_f32_4x4x1f32 a[0:3], v0, v1, 1.0."""
    (kernel,) = assemble(CDNA1, "s_nop 1; .long 0xd3c20000, 0x03ca0300")
    assert "MFMAInlineLiteral" in only(check(kernel), "hazard").message
