import random

import numpy as np
import pytest

from tests.npu.support import EXAMPLE, EXAMPLE_WORDS
from wavetank.npu import AssemblyError, Fault, OperandError, assemble, decode, disassemble, encode
from wavetank.npu.isa.encoding import FORMATS

LOWEST_BITS = {
    "GEMV": {"dest": 43, "src": 26, "size_ptr": 14, "shape_ptr": 8, "lanes": 3},
    "GEMM": {"dest": 43, "src": 26, "size_ptr": 14, "shape_ptr": 8, "lanes": 3},
    "MEMCPY": {"from": 59, "dest": 41, "src": 24, "aux": 7, "shape_ptr": 1, "async": 0},
    "MEMSET": {"select": 58, "entry": 52, "a": 35, "b": 18, "c": 1},
}


def test_the_worked_example():
    assert assemble(EXAMPLE) == assemble(EXAMPLE.splitlines()) == EXAMPLE_WORDS


def test_each_field_has_its_place():
    for opcode, (mnemonic, places) in enumerate(LOWEST_BITS.items()):
        fixed, base = ({"to": 1}, 1 << 58) if mnemonic == "MEMCPY" else ({}, 0)
        for name, bit in places.items():
            assert encode(mnemonic, **{name: 1}, **fixed) == opcode << 60 | base | 1 << bit


@pytest.mark.parametrize("mnemonic", FORMATS)
def test_a_value_outside_its_field_is_rejected(mnemonic):
    for field in FORMATS[mnemonic]:
        for value in (-1, 1 << field.bits, 1.0, "1", None):
            with pytest.raises(OperandError, match=field.name):
                encode(mnemonic, **{field.name: value})


def test_any_word_round_trips():
    draw = random.Random(1).getrandbits
    # Clearing the reserved bits of each format makes most of these real instructions.
    words = [draw(bits) & ~mask for bits in (64, 62, 62) for mask in (0, 0x300087, 1) for _ in range(150)]
    text = disassemble(np.array(words, np.uint64))
    assert assemble(text) == words
    assert {line.split()[0] for line in text.splitlines()} == {*FORMATS, ".word"}


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        (4 << 60, "opcode 4"),
        (1, "reserved bit 0"),
        (1 << 7, "reserved bit 7"),
        (1 << 60 | 1 << 21, "reserved bit 21"),
        (2 << 60, "host to the host"),
        (3 << 60 | 1, "reserved bit 0"),
        (0x38 << 56, "select 2"),
        (0x3C << 56 | 2, "select 3"),
    ],
)
def test_words_that_are_no_instruction(word, cause):
    with pytest.raises(Fault, match=cause):
        decode(word)
    assert cause in disassemble([word])


def test_constants_comments_and_loose_spelling():
    text = (
        "\ufeff.const K = 0x300 ; inputs\r\n"
        "N = K * 3 - (1 << 4) / 2  # outputs\r\n"
        ".equ BOTH, ALIGN | scale\r\n"
        "/* two\r\nlines */ memset SELECT=Weight entry=010 a=K b=N // no commas\r\n"
        "\tGemm src=1_000, dest=0b11, flags=BOTH|accm, size_ptr=1, shape_ptr=2, lanes={0, 3},\r\n"
        "memcpy from=l2, to=cpu, dest=1, src=2, shape_ptr=3, async\r\n"
        ".word 1, 2"
    )
    assert assemble(text) == [
        encode("MEMSET", select=1, entry=10, a=768, b=2296),
        encode("GEMM", dest=3, src=1000, flags=56, size_ptr=1, shape_ptr=2, lanes=9),
        encode("MEMCPY", from_=1, to=0, dest=1, src=2, shape_ptr=3, async_=1),
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        ("GEMX dest=0", 1, "did you mean GEM"),
        ("  MEMSET select=0, a=0x20000", 22, "a must be from 0 to 131071"),
        ("MEMSET select=0, entry=64", 24, "from 0 to 63, not 64"),
        ("MEMSET select=0, a=-1", 20, "not -1"),
        ("MEMSET select=2", 1, "select 2 does not exist"),
        ("MEMSET select=0, a=1, a=2", 23, "given twice"),
        ("MEMSET select=0, entyr=1", 18, "did you mean entry"),
        ("MEMSET select=wieght", 15, "did you mean weight"),
        ("MEMSET select=", 15, "expected a value"),
        ("MEMSET select=0x", 15, "not a number"),
        ("MEMSET 0, 1", 8, "it takes select="),
        ("GEMV dest=0", 1, "needs src=, size_ptr=, shape_ptr="),
        ("GEMV lanes={0,4}", 15, "a lane must be from 0 to 3"),
        ("GEMV lanes=16", 12, "reserved"),
        ("GEMV flags=1", 12, "reserved"),
        ("MEMCPY from=host to=host dest=0 src=0 shape_ptr=0", 1, "host to the host"),
        ("K = 2", 1, "already defined"),
        ("N = 1 / (K - 1)", 7, "division by zero"),
        ("N = 1 << 9999", 7, "cannot shift"),
        ("N = 1 2", 7, "expected the end"),
        ("N = " + "(" * 999, 69, "nests"),
        ("N = " + "9" * 9999, 5, "not a number"),
        (".word 1 << 64", 7, "instruction word"),
        ("  /* open", 3, "never closed"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_have_a_line_and_a_column(line, column, message):
    with pytest.raises(AssemblyError, match=message) as caught:
        assemble(f"K = 1\n\n{line}\n", filename="a.s")
    assert (caught.value.line, caught.value.column) == (3, column)
    assert str(caught.value).startswith(f"a.s:3:{column}: ")


def test_a_constant_cannot_silently_stand_for_a_named_value():
    with pytest.raises(AssemblyError, match="both a constant"):
        assemble("WEIGHT = 0\nMEMSET select=WEIGHT")
