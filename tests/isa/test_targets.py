"""Targets, their relatives, and what runs where. The facts are from LLVM's AMDGPUUsage."""

import dataclasses
from pathlib import Path

import pytest

from wavetank import isa
from wavetank.isa.targets import BASES, NAMES, all_tables
from wavetank.support.errors import Error, UnsupportedInstruction


@pytest.mark.parametrize(
    ("given", "name", "base", "generation", "waves"),
    [
        ("gfx803", "gfx803", "gfx803", 8, (64,)),
        ("gfx906:sramecc+:xnack-", "gfx906", "gfx900", 9, (64,)),
        ("GFX90A", "gfx90a", "gfx90a", 9, (64,)),
        ("gfx9-4-generic", "gfx9-4-generic", "gfx942", 9, (64,)),
        ("gfx1012", "gfx1012", "gfx1010", 10, (32, 64)),
        ("gfx1036", "gfx1036", "gfx1030", 10, (32, 64)),
        ("gfx11-generic", "gfx11-generic", "gfx1100", 11, (32, 64)),
    ],
)
def test_facts(given, name, base, generation, waves):
    target = isa.target(given)
    assert (target.name, target.base, target.generation, target.waves) == (name, base, generation, waves)
    assert isa.target(target) is target
    with pytest.raises(dataclasses.FrozenInstanceError):
        target.generation = 12


@pytest.mark.parametrize(
    ("feature", "bases"),
    [
        ("packed_work_item_ids", "gfx90a gfx942 gfx950 gfx1100 gfx1151 gfx1201"),
        ("architected_scratch", "gfx942 gfx950 gfx1100 gfx1151 gfx1201"),
        ("kernarg_preload", "gfx90a gfx942 gfx950"),
        ("agprs", "gfx908 gfx90a gfx942 gfx950"),
        ("architected_sgprs", "gfx1201"),
    ],
)
def test_abi_features(feature, bases):
    assert [base for base in BASES if isa.target(base).has(feature)] == bases.split()


@pytest.mark.parametrize("name", NAMES)
def test_features_agree_with_opcodes(name):
    features, mnemonics = isa.target(name).features, isa.mnemonics(name)
    witnesses = {
        "dot": "v_dot4_u32_u8",
        "fma_mix": "v_fma_mix_f32",
        "mad_mix": "v_mad_mix_f32",
        "fp8": "v_cvt_f32_fp8",
        "xf32": "v_mfma_f32_16x16x8_xf32",
        "images": "image_load",
        "packed_f32": "v_pk_add_f32",
        "vopd": "v_dual_mov_b32",
        "salu_float": "s_add_f32",
        "split_barriers": "s_barrier_signal",
    }
    assert features & witnesses.keys() == {
        feature for feature, opcode in witnesses.items() if opcode in mnemonics
    }


def test_the_docs_name_every_target_and_table():
    page = (Path(__file__).parents[2] / "docs" / "disassembly.md").read_text(encoding="utf-8")
    assert [word for word in (*NAMES, *(f"`{table}`" for table in all_tables())) if word not in page] == []


def test_one_opcode_means_different_things_to_relatives():
    code = bytes.fromhex("0000a0d301050e04")
    assert isa.decode(code, 0, "gfx900").mnemonic == "v_mad_mix_f32"
    assert isa.decode(code, 0, "gfx906").mnemonic == "v_fma_mix_f32"
    with pytest.raises(UnsupportedInstruction, match="gfx9-generic"):
        isa.decode(code, 0, "gfx9-generic")


def test_mnemonics_come_with_their_encodings():
    assert isa.mnemonics("gfx906")["v_fmac_f32"] == ("VOP2", "VOP3")
    assert isa.mnemonics("gfx1012")["v_dot2c_f32_f16"] == ("VOP2",)
    assert isa.mnemonics("gfx1100")["global_load_b32"] == ("GLOBAL",)
    assert "global_load_dword" not in isa.mnemonics("gfx803")


@pytest.mark.parametrize(
    ("binary", "chip", "expected"),
    [
        ("gfx90a:xnack-", "gfx90a", True),
        ("gfx9-generic", "gfx906", True),
        ("gfx9-generic", "gfx90a", False),
        ("gfx9-4-generic", "gfx942", True),
        ("gfx10-1-generic", "gfx1030", False),
        ("gfx10-3-generic", "gfx1032", True),
        ("gfx1030", "gfx1032", False),
        ("gfx1030", "gfx10-3-generic", False),
        ("gfx1200", "gfx1100", False),
        ("gfx9-generic", "gfx908", False),
        ("gfx9-4-generic", "gfx950", True),
        ("gfx942", "gfx950", False),
        ("gfx11-generic", "gfx1151", True),
        ("gfx11-generic", "gfx1201", False),
        ("gfx12-generic", "gfx1200", True),
    ],
)
def test_runs_on(binary, chip, expected):
    assert isa.runs_on(binary, chip) is expected


def test_an_unknown_target_lists_the_known_ones():
    with pytest.raises(Error, match=r"'gfx1250'.*gfx803.*gfx906.*gfx1100"):
        isa.target("gfx1250")
    with pytest.raises(Error, match=r"suffix.*xnack-"):
        isa.target("gfx900:fast")
    with pytest.raises(Error, match="'sm_90'"):
        isa.runs_on("gfx900", "sm_90")
