"""The decoder against LLVM 22, on rows that are made for the purpose, and the names of renamed opcodes.

Every opcode is tried, and the variants of a seeded tenth. WAVETANK_DECODE_ALL=1 varies them all.
"""

import os
import re
import shutil
import subprocess

import pytest

from conformance.decoding import llvm, rows
from tests.semantics import spelling
from wavetank import isa
from wavetank.isa.targets import BASES, NAMES

pytestmark = pytest.mark.skipif(not shutil.which(llvm.ASSEMBLER), reason=f"needs {llvm.ASSEMBLER}")

SHARE = 1 if os.environ.get("WAVETANK_DECODE_ALL") else 0.1
GENERATED = ("gfx908", "gfx950", "gfx1151", "gfx1201")
# The manual has them, and LLVM 22 only with a feature that is off for gfx12.
TRUE16_ONLY = {"v_mov_b16", "v_swap_b16"}


def mnemonics_in(texts):
    names = {name for text in texts for name in re.findall(r"(?:^|:: )(\w+)", text)}
    return {re.sub("(_e32|_e64)?(_dpp|_sdwa)?$", "", name) for name in names}


def expected_mnemonics(name, wave):
    own = set(isa.mnemonics(name)) - (TRUE16_ONLY if isa.target(name).generation == 12 else set())
    return {each for each in own if wave == 32 or not each.startswith("v_dual_")}


@pytest.mark.parametrize(
    ("name", "wave"), [(name, wave) for name in GENERATED for wave in isa.target(name).waves]
)
def test_every_row_prints_as_llvm_does(name, wave):
    found = rows.generated(name, isa.target(name).generation, wave, SHARE)
    wrong = [
        (code.hex(), text, ours)
        for code, text in found.items()
        if (ours := isa.disassemble(code, name, wave)) != [text]
    ]
    print(f"{name}, wave{wave}: {len(found) - len(wrong):,} of {len(found):,} rows")
    assert not wrong[:10], f"{len(wrong)} rows differ"
    assert mnemonics_in(found.values()) == expected_mnemonics(name, wave)


@pytest.mark.parametrize(
    "name", [name for name in NAMES if isa.target(name).base in GENERATED and name not in BASES]
)
def test_a_relative_has_the_opcodes_of_its_base(name):
    found = rows.generated(name, isa.target(name).generation, 32, share=0)
    assert mnemonics_in(found.values()) == expected_mnemonics(name, 32)


@pytest.mark.parametrize("name", BASES)
def test_no_opcode_is_hidden_from_a_test_by_a_new_name(name):
    """LLVM's assembler takes a renamed opcode's old names. It must take none that we cannot follow."""
    lost = [
        each for each in spelling.everything() if not spelling.spelled(name, each) and "v_dual_" not in each
    ]
    command = [llvm.ASSEMBLER, "-triple=amdgcn", f"-mcpu={name}"]
    errors = subprocess.run(
        command, input="\n".join(lost), capture_output=True, text=True, check=False
    ).stderr
    refused = re.findall(
        r"<stdin>:(\d+):\d+: error: (?:instruction not supported|invalid instruction)", errors
    )
    assert len(lost) > 400
    assert sorted(set(lost) - {lost[int(number) - 1] for number in refused}) == []
