"""Listings, and what becomes of bytes that no compiler made."""

import random

import numpy as np
import pytest

from wavetank import isa
from wavetank.isa import Kind
from wavetank.isa.targets import BASES
from wavetank.support.errors import Error, UnsupportedInstruction

# From llvm-mc, for gfx1010.
CODE = bytes.fromhex("ff02007e78563412 0105027c 000081bf")
LISTING = ["v_mov_b32_e32 v0, 0x12345678", "v_cmp_lt_f32_e32 vcc_lo, v1, v2", "s_endpgm"]


@pytest.mark.parametrize(
    "convert", [bytes, bytearray, memoryview, lambda code: np.frombuffer(code, np.uint32)]
)
def test_any_buffer_is_listed_and_decoded_by_byte_offset(convert):
    assert isa.disassemble(convert(CODE), "gfx1010") == LISTING
    assert isa.text(convert(CODE), 8, "gfx1010") == LISTING[1]
    assert isa.decode(convert(CODE), 12, isa.target("gfx1010"), 32).mnemonic == "s_endpgm"


def test_the_wave_size_sets_the_width_of_lane_masks():
    assert isa.text(CODE, 8, "gfx1010", 64) == "v_cmp_lt_f32_e32 vcc, v1, v2"
    assert isa.disassemble(bytes.fromhex("0105827c"), "gfx900") == ["v_cmp_lt_f32_e32 vcc, v1, v2"]


def test_a_listing_goes_on_after_data():
    lines = isa.disassemble(b"\xef\xbe\xad\xfe" + CODE + CODE[:4] + b"\x01\x02", "gfx1010")
    assert lines == [".long 0xfeadbeef", *LISTING, ".long 0x7e0002ff", ".byte 0x01, 0x02"]
    assert isa.disassemble(b"", "gfx1010") == []


@pytest.mark.parametrize(
    ("target", "code", "expected"),
    [
        ("gfx1030", "ff02109affffffff", "s_pack_hh_b32_b16 s16, lit(0xffffffff), s2"),
        ("gfx1100", "0a0803d47cd40000", "v_cmp_le_f16_e64 s10, null, vcc_lo op_sel:[1,0,0]"),
        ("gfx1100", "7e1287d47cd4e823", "v_cmpx_o_f16_e64 -null, |vcc_lo| op_sel:[0,1]"),
        ("gfx1100", "05085dd601070c00", "v_cndmask_b16 v5.l, v1.h, s3, s3"),
        ("gfx942", "0040aad300000010", "v_dot8_i32_i4 v0, s0, s0, s0"),
        ("gfx942", "810295c000000000", "s_memrealtime s[10:11]"),
        ("gfx942", "010d85be", "s_bcnt1_i32_b64 s5, s[0:1]"),  # Encoded as s1.
        ("gfx803", "050072d2fad40000", "v_interp_mov_f32_e64 v5, invalid_param_106, attr58.w"),
    ],
)
def test_llvms_text_where_its_own_tests_are_silent(target, code, expected):
    assert isa.disassemble(bytes.fromhex(code), target) == [expected]


@pytest.mark.parametrize("function", [isa.decode, isa.text])
@pytest.mark.parametrize("offset", [-4, len(CODE), 10**30])
def test_an_offset_outside_the_code(function, offset):
    with pytest.raises(UnsupportedInstruction, match="outside the 16 bytes"):
        function(CODE, offset, "gfx1010", 32)


def test_bad_arguments():
    with pytest.raises(Error, match="32 or 64, not 16"):
        isa.disassemble(CODE, "gfx1010", 16)
    with pytest.raises(Error, match="must be bytes, not str"):
        isa.disassemble("000081bf", "gfx1010")


def random_code(rng):
    """Half of it has many zeros, which gets further into the decoder than noise does."""
    value = rng.getrandbits(160)
    if rng.random() < 0.5:
        value &= rng.getrandbits(160) & rng.getrandbits(160) | 0xFFFC0000
    if rng.random() < 0.5:
        value |= 0xC0000000
    return value.to_bytes(20, "little")[: rng.choice((3, 4, 8, 12, 20, 20))]


@pytest.mark.parametrize("target", BASES)
def test_random_bytes_decode_or_are_refused(target):
    rng = random.Random(target)
    encodings = set()
    for _ in range(6000):
        code, wave = random_code(rng), rng.choice((32, 64))
        text = isa.text(code, 0, target, wave)
        try:
            instruction = isa.decode(code, 0, target, wave)
        except UnsupportedInstruction:
            continue
        encodings.add(instruction.encoding)
        assert text.startswith(instruction.mnemonic)
        assert isa.decode(code[: instruction.size], 0, target, wave) == instruction
        for operand in instruction.reads + instruction.writes:
            assert operand.bits is None or sum(operand.bits) <= 8 * instruction.size
            if operand.kind is Kind.CONSTANT:
                assert 0 <= operand.value < 1 << 32 * operand.dwords
            else:
                assert operand.number + operand.dwords <= 256
    assert len(encodings) >= 14
