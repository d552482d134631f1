"""Operands and modifiers. The bytes are llvm-mc's for the text beside them; the values are the manuals'."""

import pytest

import wavetank.support.errors
from wavetank import isa
from wavetank.isa import Kind, Pipe, Scalar, Select, Special

PREFIXES = {Kind.VGPR: "v", Kind.AGPR: "a", Kind.SGPR: "s", Kind.SPECIAL: "special"}


def decoded(target, text, code):
    """`target` may end in "/64" for wave64."""
    name, _, wave = target.partition("/")
    data = bytes.fromhex(code)
    assert isa.disassemble(data, name, int(wave or 32)) == [text]
    return isa.decode(b"\xff" * 4 + data + b"\xff" * 4, 4, name, int(wave or 32))


def roles(instruction):
    """Such as "dst=v4*2 src0=s106 src1=0x3c00.h"."""
    words = []
    for operand in sorted(instruction.operands):
        if operand.kind is Kind.CONSTANT:
            place = hex(operand.value)
        else:
            place = f"{PREFIXES[operand.kind]}{operand.number}" + f"*{operand.dwords}" * (operand.dwords > 1)
        words.append(f"{operand.role}={place}" + ".h" * operand.op_sel)
    return " ".join(words)


# fmt: off
ROLES = [
    ("gfx1010", "s_add_u32 s1, s2, -1", "02c10180", "dst=s1 src0=s2 src1=0xffffffff"),
    ("gfx1010", "s_addk_i32 s3, 0xfffe", "feff83b7", "dst=s3 src0=s3"),
    ("gfx1010", "s_cmpk_eq_u32 s3, 0x7", "070083b4", "src0=s3"),
    ("gfx1010", "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3", "010980ba03000000", "src0=0x3"),
    ("gfx1010", "s_movreld_b32 s4, s5", "053084be", "dst=s4 src0=s5"),
    ("gfx1010", "s_mov_b32 m0, null", "7d03fcbe", "dst=s124 src0=s125"),
    ("gfx1100", "s_mov_b32 m0, null", "7c00fdbe", "dst=s124 src0=s125"),
    ("gfx803", "s_mov_b64 flat_scratch, tba", "6c01e6be", "dst=s128*2 src0=s132*2"),
    ("gfx803", "s_mov_b32 ttmp0, tma_hi", "6f00f0be", "dst=s108 src0=s135"),
    ("gfx900", "s_mov_b32 ttmp0, src_shared_base", "eb00ecbe", "dst=s108 src0=special235"),
    ("gfx1010", "v_cndmask_b32_e32 v1, v2, v3, vcc_lo", "02070202", "dst=v1 src0=v2 src1=v3 src2=s106"),
    ("gfx1010/64", "v_cndmask_b32_e64 v1, v2, v3, s[4:5]", "010001d502071200",
     "dst=v1 src0=v2 src1=v3 src2=s4*2"),
    ("gfx900", "v_addc_co_u32_e32 v1, vcc, v2, v3, vcc", "02070238",
     "dst=v1 sdst=s106*2 src0=v2 src1=v3 src2=s106*2"),
    ("gfx1010", "v_mad_u64_u32 v[0:1], s7, v2, v3, v[4:5]", "000776d502071204",
     "dst=v0*2 sdst=s7 src0=v2 src1=v3 src2=v4*2"),
    ("gfx1010", "v_fmac_f32_e32 v1, v2, v3", "02070256", "dst=v1 src0=v2 src1=v3 src2=v1"),
    ("gfx1010", "v_fmac_f32_e64 v1, v2, s3", "01002bd502070000", "dst=v1 src0=v2 src1=s3 src2=v1"),
    ("gfx1010", "v_fmamk_f32 v1, v2, 0x41200000, v3", "0207025800002041",
     "dst=v1 src0=v2 src1=0x41200000 src2=v3"),
    ("gfx1010", "v_fmaak_f32 v1, v2, v3, 0x41200000", "0207025a00002041",
     "dst=v1 src0=v2 src1=v3 src2=0x41200000"),
    ("gfx900", "v_cmpx_lt_f32_e32 vcc, v1, v2", "0105a27c", "sdst=s106*2 src0=v1 src1=v2"),
    ("gfx1010", "v_cmpx_lt_f32_e32 v1, v2", "0105227c", "src0=v1 src1=v2"),
    ("gfx1100", "v_cmpx_lt_f32_e64 v1, s2", "7e0091d401050000", "src0=v1 src1=s2"),
    ("gfx900", "v_cmp_eq_u32_sdwa s[6:7], v1, s2 src0_sel:BYTE_1 src1_sel:DWORD", "f904947d01860186",
     "sdst=s6*2 src0=v1 src1=s2"),
    ("gfx1010", "v_readlane_b32 s1, v2, 3", "010060d702070100", "dst=s1 src0=v2 src1=0x3"),
    ("gfx1010", "v_swap_b32 v1, v2", "02cb027e", "dst=v1 src0=v2"),
    ("gfx1100", "v_add_f16_e32 v1.h, v2.l, v3.h", "02070365", "dst=v1.h src0=v2 src1=v3.h"),
    ("gfx1100", "v_fmac_f16_e32 v1.h, v2.l, v3.l", "0207026d", "dst=v1.h src0=v2 src1=v3 src2=v1.h"),
    ("gfx1010", "v_add_f16_e32 v129, v130, v131", "82070365", "dst=v129 src0=v130 src1=v131"),
    ("gfx900", "v_fma_f16 v1, v2, v3, v4 op_sel:[0,1,0,1]", "015006d202071204",
     "dst=v1.h src0=v2 src1=v3.h src2=v4"),
    ("gfx1010", "v_permlane16_b32 v1, v2, s3, s4 op_sel:[1,1]", "011877d702071000",
     "dst=v1 src0=v2 src1=s3 src2=s4"),
    ("gfx90a", "v_accvgpr_write_b32 a1, v2", "0140d9d302010018", "dst=a1 src0=v2"),
    ("gfx90a", "v_accvgpr_read_b32 v1, a2", "0140d8d302010018", "dst=v1 src0=a2"),
    ("gfx90a", "v_mfma_f32_4x4x4f16 a[0:3], v[4:5], a[6:7], a[8:11]", "0080cad3040d2214",
     "dst=a0*4 src0=v4*2 src1=a6*2 src2=a8*4"),
    ("gfx942", "v_smfmac_f32_16x16x32_f16 a[0:3], v[4:5], v[6:9], v10", "0080e2d3040d2a04",
     "dst=a0*4 src0=v4*2 src1=v6*4 src2=v10"),
    ("gfx1100/64", "v_wmma_i32_16x16x16_iu4 v[0:3], v[4:5], v[6:7], v[8:11]", "004045cc040d221c",
     "dst=v0*4 src0=v4*2 src1=v6*2 src2=v8*4"),
    ("gfx1010", "s_load_dwordx4 s[4:7], s[2:3], 0x10", "010108f4100000fa", "base=s2*2 dst=s4*4"),
    ("gfx900", "s_buffer_load_dword s1, s[4:7], s9", "420020c009000000", "base=s4*4 dst=s1 soffset=s9"),
    ("gfx900", "s_atomic_cmpswap s[0:1], s[2:3], 0x0 glc", "010007c200000000", "base=s2*2 data=s0*2 dst=s0"),
    ("gfx1010", "ds_cmpst_rtn_b64 v[0:1], v2, v[3:4], v[5:6]", "0000c0d902030500",
     "addr=v2 data=v3*2 data1=v5*2 dst=v0*2"),
    ("gfx90a", "ds_read_b64 a[2:3], v1", "0000ecda01000002", "addr=v1 dst=a2*2"),
    ("gfx1010", "ds_gws_init v3 gds", "000066d803000000", "data=v3"),
    ("gfx1010", "global_load_dword v1, v[2:3], off", "008030dc02007d01", "addr=v2*2 dst=v1"),
    ("gfx1100", "global_load_b32 v1, v2, s[4:5]", "000052dc02000401", "addr=v2 base=s4*2 dst=v1"),
    ("gfx1010", "global_atomic_add v[2:3], v4, off", "0080c8dc02047d00", "addr=v2*2 data=v4"),
    ("gfx1010", "global_atomic_cmpswap v1, v[2:3], v[4:5], off glc", "0080c5dc02047d01",
     "addr=v2*2 data=v4*2 dst=v1"),
    ("gfx942", "flat_atomic_add v1, v[2:3], v4 sc0", "000009dd02040001", "addr=v2*2 data=v4 dst=v1"),
    ("gfx900", "global_load_dword v[2:3], off lds", "00a050dc02007f00", "addr=v2*2"),
    ("gfx1010", "scratch_load_dword v1, v2, off", "004030dc02007d01", "addr=v2 dst=v1"),
    ("gfx1010", "scratch_load_dword v1, off, s2", "004030dc00000201", "base=s2 dst=v1"),
    ("gfx1030", "scratch_load_dword v1, off, off", "004030dc00007f01", "dst=v1"),
    ("gfx1100", "scratch_load_b32 v1, v2, s3", "000051dc02008301", "addr=v2 base=s3 dst=v1"),
    ("gfx942", "scratch_store_dword v1, v2, s3", "006070dc01020300", "addr=v1 base=s3 data=v2"),
    ("gfx803", "buffer_store_dword v1, off, s[4:7], 0", "000070e000010180", "base=s4*4 data=v1 soffset=0x0"),
    ("gfx1010", "buffer_load_dword v1, v[2:3], s[4:7], s8 idxen offen", "003030e002010108",
     "addr=v2*2 base=s4*4 dst=v1 soffset=s8"),
    ("gfx1010", "buffer_atomic_cmpswap v[1:2], off, s[4:7], s8 glc", "0040c4e000010108",
     "base=s4*4 data=v1*2 dst=v1 soffset=s8"),
    ("gfx803", "buffer_load_format_d16_xy v[1:2], off, s[4:7], s8", "000024e000010108",
     "base=s4*4 dst=v1*2 soffset=s8"),
    ("gfx900", "buffer_load_format_d16_xy v1, off, s[4:7], s8", "000024e000010108",
     "base=s4*4 dst=v1 soffset=s8"),
    ("gfx1010", "image_load v[0:1], [v4, v2], s[8:15] dmask:0x5 dim:SQ_RSRC_IMG_2D",
     "0a0500f00400020002000000", "addr=v4 addr1=v2 base=s8*8 dst=v0*2"),
]

# The value of src0.
CONSTANTS = [
    ("gfx1010", "v_add_f16_e32 v0, 1.0, v0", "f2000064", 0x3C00),
    ("gfx1010", "v_add_f16_e32 v0, -1, v0", "c1000064", 0xFFFF),
    ("gfx1010", "v_add_f32_e32 v0, -4.0, v0", "f7000006", 0xC0800000),
    ("gfx1010", "v_add_f32_e32 v0, 0.15915494, v0", "f8000006", 0x3E22F983),
    ("gfx1010", "v_rcp_f64_e32 v[0:1], 0.5", "f05e007e", 0x3FE0 << 48),
    ("gfx1010", "v_rcp_f64_e32 v[0:1], 0x40240000", "ff5e007e00002440", 0x40240000 << 32),
    ("gfx1010", "s_mov_b64 s[0:1], -16", "d00480be", 2**64 - 16),
    ("gfx1010", "s_mov_b64 s[0:1], 1.0", "f20480be", 0x3FF0 << 48),
    ("gfx1010", "s_mov_b64 s[0:1], 0x80000000", "ff0480be00000080", 0x80000000),
    ("gfx1010", "s_ashr_i64 s[0:1], 0x80000000, 1", "ff81809100000080", 2**64 - 2**31),
    ("gfx1010", "v_cmp_lt_u64_e32 vcc_lo, 0x80000000, v[0:1]", "ff00c27d00000080", 0x80000000),
    ("gfx1010", "v_cmp_lt_i64_e32 vcc_lo, 0x80000000, v[0:1]", "ff00427d00000080", 2**64 - 2**31),
    ("gfx1010", "v_pk_add_f16 v0, 1.0, v0", "00400fccf2000218", 0x3C00),
    ("gfx1010", "v_pk_add_u16 v0, -2, v0", "00400accc2000218", 0xFFFFFFFE),
    ("gfx1010", "v_pk_add_f16 v0, 0x12345678, v0", "00400fccff00021878563412", 0x12345678),
    ("gfx1100", "v_dot2acc_f32_f16 v0, 1.0, v0", "f2000004", 0x3C003C00),
    ("gfx1100", "v_dot2_bf16_bf16 v0.l, 1.0, v0, v0.l", "000067d6f2000204", 0x3F803F80),
    ("gfx1010", "v_fma_mix_f32 v0, 1.0, v0, v0", "000020ccf2000204", 0x3F800000),
    ("gfx1010", "v_fma_mix_f32 v0, 1.0, v0, v0 op_sel_hi:[1,0,0]", "000020ccf200020c", 0x3C00),
    ("gfx90a", "v_pk_add_f32 v[0:1], 2.0, v[0:1] op_sel_hi:[0,1]", "0040b2d3f4000210", 0x40000000),
]

MODIFIERS = [
    ("gfx1010", "s_branch 65533", "fdff82bf", {"simm16": 65533, "branch": -12}),
    ("gfx1010", "s_call_b64 s[0:1], 5", "050000bb", {"simm16": 5, "branch": 20}),
    ("gfx803", "s_waitcnt lgkmcnt(0)", "7f008cbf", {"simm16": 0x7F, "lgkmcnt": 0}),
    ("gfx900", "s_waitcnt vmcnt(17)", "714f8cbf", {"simm16": 0x4F71, "vmcnt": 17}),
    ("gfx1010", "s_waitcnt expcnt(2) lgkmcnt(15)", "2fcf8cbf",
     {"simm16": 0xCF2F, "expcnt": 2, "lgkmcnt": 15}),
    ("gfx1100", "s_waitcnt vmcnt(1) lgkmcnt(2)", "270489bf", {"simm16": 0x427, "vmcnt": 1, "lgkmcnt": 2}),
    ("gfx1010", "s_waitcnt_vscnt null, 0x0", "0000fdbb", {"simm16": 0, "vscnt": 0}),
    ("gfx1010", "s_waitcnt_vscnt null, 0x3f", "3f00fdbb", {"simm16": 63}),
    ("gfx1010", "s_load_dword s0, s[0:1], s2 offset:-0x4 glc", "000001f4fcff1f04", {"offset": -4, "glc": 1}),
    ("gfx1010", "v_add_f32_e64 v0, v1, v2 clamp div:2", "008003d501050218", {"clamp": 1, "omod": 3}),
    ("gfx1010", "v_permlane16_b32 v1, v2, s3, s4 op_sel:[0,1]", "011077d702071000", {"bound_ctrl": 1}),
    ("gfx900", "v_mov_b32_dpp v0, v1 quad_perm:[0,0,0,0] row_mask:0x0 bank_mask:0x3", "fa02007e01000003",
     {"dpp_ctrl": 0, "bank_mask": 3}),
    ("gfx1010", "v_mov_b32_dpp v0, v1 dpp8:[1,0,0,0,0,0,0,7] fi:1", "ea02007e010100e0",
     {"dpp8": 1 | 7 << 21, "fi": 1}),
    ("gfx90a", "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, 0 cbsz:1 abid:2 blgp:3", "0091c2d300030262",
     {"cbsz": 1, "abid": 2, "blgp": 3}),
    ("gfx1010", "ds_read2_b32 v[0:1], v2 offset0:1 offset1:255", "01ffdcd802000000",
     {"offset0": 1, "offset1": 255}),
    ("gfx1010", "ds_write_b32 v0, v1 offset:65535 gds", "ffff36d800010000", {"offset": 65535, "gds": 1}),
    ("gfx1010", "global_load_dword v0, v[0:1], off offset:-2048 dlc", "009830dc00007d00",
     {"offset": -2048, "dlc": 1}),
    ("gfx900", "flat_load_dword v0, v[0:1] offset:4095", "ff0f50dc00000000", {"offset": 4095}),
    ("gfx942", "global_load_dword v0, v[0:1], off sc0 nt sc1", "008053de00007f00",
     {"glc": 1, "sc0": 1, "slc": 1, "nt": 1, "sc1": 1}),
    ("gfx942", "global_load_lds_dword v[0:1], off", "0080a8dc00007f00", {"lds": 1}),
    ("gfx900", "tbuffer_load_format_x v0, off, s[0:3], 0 format:[BUF_NUM_FORMAT_SINT]", "000088ea00000080",
     {"dfmt": 1, "nfmt": 5}),
    ("gfx1010", "tbuffer_load_format_x v0, off, s[0:3], 0 format:[BUF_FMT_32_FLOAT]", "0000b0e800000080",
     {"format": 22}),
]

# The pipe, and the implicit reads and writes.
EFFECTS = [
    ("gfx1010", "s_addc_u32 s0, s1, s2", "01020082", "SALU: SCC -> SCC"),
    ("gfx1010", "s_and_saveexec_b32 s0, vcc_lo", "6a3c80be", "SALU: EXEC -> EXEC SCC"),
    ("gfx1010", "s_cbranch_vccz 1", "010086bf", "BRANCH: VCC ->"),
    ("gfx1010", "s_swappc_b64 s[0:1], s[2:3]", "022180be", "BRANCH: ->"),
    ("gfx1010", "s_barrier", "00008abf", "CONTROL: ->"),
    ("gfx1010", "v_cmpx_eq_u64_e32 v[0:1], v[2:3]", "0005e47d", "VALU_64: EXEC -> EXEC"),
    ("gfx1010", "v_div_fmas_f64 v[0:1], v[0:1], v[0:1], v[0:1]", "000070d500010204", "DOUBLE: EXEC VCC ->"),
    ("gfx1010", "v_mul_lo_u32 v0, v0, v0", "000069d500010200", "VALU_QUARTER: EXEC ->"),
    ("gfx1010", "v_rcp_f32_e32 v0, v0", "0055007e", "TRANS: EXEC ->"),
    ("gfx1010", "v_writelane_b32 v0, s0, 1", "000061d700020100", "VALU: ->"),
    ("gfx1010", "v_movrels_b32_e32 v0, v1", "0187007e", "VALU: EXEC M0 ->"),
    ("gfx942", "v_mfma_f64_4x4x4_4b_f64 v[0:1], v[2:3], v[4:5], 0", "0000efd302090202", "MATRIX: EXEC ->"),
    ("gfx803", "ds_read_b32 v0, v1", "00006cd801000000", "LDS: EXEC M0 ->"),
    ("gfx900", "ds_read_b32 v0, v1", "00006cd801000000", "LDS: EXEC ->"),
    ("gfx1010", "flat_load_dword v0, v[0:1]", "000030dc00007d00", "VMEM: EXEC FLAT_SCRATCH ->"),
    ("gfx900", "buffer_load_dword off, s[0:3], 0 lds", "000051e000000080", "VMEM: EXEC M0 ->"),
]
# fmt: on


@pytest.mark.parametrize(("target", "text", "code", "expected"), ROLES)
def test_roles(target, text, code, expected):
    instruction = decoded(target, text, code)
    assert roles(instruction) == expected
    assert instruction.size == len(code) // 2


@pytest.mark.parametrize(("target", "text", "code", "expected"), CONSTANTS)
def test_constants_have_the_bits_that_the_hardware_supplies(target, text, code, expected):
    operand = decoded(target, text, code).operand("src0")
    assert (operand.kind, operand.value, operand.literal) == (Kind.CONSTANT, expected, "0x" in text)


@pytest.mark.parametrize(("target", "text", "code", "expected"), MODIFIERS)
def test_modifiers(target, text, code, expected):
    assert decoded(target, text, code).modifiers == expected


@pytest.mark.parametrize(("target", "text", "code", "expected"), EFFECTS)
def test_pipes_and_implicit_registers(target, text, code, expected):
    instruction = decoded(target, text, code)
    reads, writes = (
        sorted(name.name for name in names)
        for names in (instruction.implicit_reads, instruction.implicit_writes)
    )
    assert " ".join([f"{instruction.pipe.name}:", *reads, "->", *writes]) == expected


def test_sdwa_selects_belong_to_their_operands():
    instruction = decoded(
        "gfx900",
        "v_add_u32_sdwa v1, sext(v2), s3 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE"
        " src0_sel:BYTE_2 src1_sel:WORD_0",
        "f906026802150a84",
    )
    assert [operand.select for operand in instruction.operands] == [
        Select.WORD_1,
        Select.BYTE_2,
        Select.WORD_0,
    ]
    assert [operand.sext for operand in instruction.operands] == [False, True, False]
    assert roles(instruction) == "dst=v1 src0=v2 src1=s3"
    assert instruction.modifiers == {"sdwa": 1, "dst_unused": 2}


def test_packed_math_negates_each_half():
    _, first, second = decoded(
        "gfx1010",
        "v_pk_mul_f16 v0, v1, v2 op_sel:[1,0] op_sel_hi:[0,1] neg_lo:[0,1] neg_hi:[1,0]",
        "004910cc01050250",
    ).operands
    assert (first.op_sel, first.op_sel_hi, first.neg, first.neg_hi) == (True, False, False, True)
    assert (second.op_sel, second.op_sel_hi, second.neg, second.neg_hi) == (False, True, True, False)


def test_mix_has_abs_where_packed_math_has_neg_hi():
    source = decoded(
        "gfx906", "v_fma_mix_f32 v0, -|v1|, v2, v3 op_sel:[1,0,0] op_sel_hi:[1,0,0]", "0009a0d301050e2c"
    ).operand("src0")
    assert (source.neg, source.abs, source.neg_hi, source.op_sel, source.op_sel_hi) == (
        True,
        True,
        False,
        True,
        True,
    )


def test_a_vopd_pair_shares_its_literal():
    x = decoded(
        "gfx1100",
        "v_dual_fmaak_f32 v4, v1, v2, 0x1234 :: v_dual_cndmask_b32 v7, 0x1234, v3",
        "010552c8ff06060434120000",
    )
    assert (x.mnemonic, x.size, x.pipe) == ("v_dual_fmaak_f32", 12, Pipe.VALU)
    assert roles(x) == "dst=v4 src0=v1 src1=v2 src2=0x1234"
    assert roles(x.partner) == "dst=v7 src0=0x1234 src1=v3 src2=s106"
    assert [operand.number for operand in x.writes] == [4, 7]


def test_bits_locate_an_operand_and_are_none_where_it_is_implied():
    instruction = decoded("gfx1010", "v_cndmask_b32_e32 v1, src_scc, v3, vcc_lo", "fd060202")
    assert [operand.bits for operand in instruction.operands] == [(17, 8), (0, 9), (9, 8), None]
    assert (instruction.operand("src0").number, instruction.operand("src2").number) == (
        Special.SCC,
        Scalar.VCC,
    )


@pytest.mark.parametrize(
    ("target", "wave", "code", "cause"),
    [
        ("gfx1010", 32, "ffffffff", "no encoding"),
        ("gfx1010", 32, "01000000", "v_illegal"),
        ("gfx1010", 32, "0000ffbf", "no SOPP opcode 127"),
        ("gfx1010", 32, "ff02007e", "ends inside"),  # v_mov_b32 without its literal.
        ("gfx1010", 32, "000003d5", "ends inside"),  # Half a VOP3 instruction.
        ("gfx1010", 32, "0000", "ends inside"),
        ("gfx1010", 32, "005ffe7f", "2 registers from v255"),  # v_rcp_f64.
        ("gfx1010", 32, "00001bd501050220", "neg or abs"),  # v_and_b32 with neg.
        ("gfx1010", 32, "fa02007e004201ff", "dpp_ctrl 0x142"),  # row_bcast:15.
        ("gfx1010", 32, "0104007e", "as src0"),  # v_readfirstlane_b32 of an SGPR.
        ("gfx900", 64, "000001d1ff00000078563412", "literal"),  # VOP3 has none before gfx10.
        ("gfx1100", 32, "f902007e00060600", "operand code 249"),  # SDWA.
        ("gfx1100", 64, "000110ca01010000", "wave32"),  # VOPD.
    ],
)
def test_what_is_no_instruction_is_named(target, wave, code, cause):
    data = bytes.fromhex(code)
    with pytest.raises(wavetank.support.errors.UnsupportedInstruction, match=cause) as error:
        isa.decode(data, 0, target, wave)
    assert target in str(error.value)
    assert data[:4].hex(" ") in str(error.value)
