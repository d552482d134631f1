"""The decoder against LLVM: its decoder tests, its opcode records, and its view of the near relatives."""

import json
import lzma
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from wavetank import isa
from wavetank.isa import Pipe
from wavetank.isa.targets import BASES, NAMES

DATA = Path(__file__).resolve().parents[2] / "shared" / "isa"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/isa")
# Those for which it has LLVM's tests and records. test_generated_rows.py has the others.
RECORDED = [base for base in BASES if (DATA / "opcodes" / f"{base}.jsonl.xz").exists()]

PIPES = {
    "WriteTrans32": Pipe.TRANS,
    "WriteTrans64": Pipe.DOUBLE_TRANS,
    "WriteDouble": Pipe.DOUBLE,
    "WriteDoubleAdd": Pipe.DOUBLE,
    "WriteDoubleCvt": Pipe.DOUBLE,
    "WriteIntMul": Pipe.VALU_QUARTER,
    "WriteQuarterRate32": Pipe.VALU_QUARTER,
    "WriteFloatFMA": Pipe.VALU,
    "WriteFloatCvt": Pipe.VALU,
    "WriteBranch": Pipe.BRANCH,
    "WriteBarrier": Pipe.CONTROL,
    "WriteSMEM": Pipe.SMEM,
    "WriteLDS": Pipe.LDS,
    "WriteVMEM": Pipe.VMEM,
}


def lines(path):
    return lzma.decompress(path.read_bytes()).decode().splitlines()


def records(name):
    return [json.loads(line) for line in lines(DATA / "opcodes" / f"{name}.jsonl.xz")]


def usable_rows(target):
    for path in sorted((DATA / "decode-tests").glob(f"{target}.*tsv.xz")):
        for line in lines(path)[1:]:
            _, wave, code, llvm19, llvm22, *_ = line.split("\t")
            if llvm22 != "!":
                yield int(wave), bytes.fromhex(code), llvm19 if llvm22 == "=" else llvm22


@pytest.mark.parametrize("target", RECORDED)
def test_every_usable_row_prints_as_llvm_does(target):
    rows = list(usable_rows(target))
    wrong = [
        (code.hex(), expected, found)
        for wave, code, expected in rows
        if (found := isa.disassemble(code, target, wave)) != [expected]
    ]
    print(f"{target}: {len(rows) - len(wrong)} of {len(rows)} rows")
    assert len(rows) > 30_000
    assert not wrong[:10], f"{len(wrong)} rows differ"


@pytest.mark.parametrize("target", RECORDED)
def test_every_opcode_decodes_to_its_mnemonic(target):
    known = isa.mnemonics(target)
    opcodes = records(target)
    print(f"{target}: {len(opcodes)} opcodes, {len(known)} mnemonics")
    for record in opcodes:
        code = bytes.fromhex(record["example_hex"])
        instruction = isa.decode(code, 0, target)
        assert instruction.size == len(code), record["mnemonic"]
        instruction = instruction.partner or instruction
        encoding = record["encoding"].removesuffix("_Y")
        assert (instruction.mnemonic, instruction.encoding) == (record["mnemonic"], encoding)
        assert encoding in known[instruction.mnemonic]
        scheduling_class = record.get("sched", [""])[0]
        assert instruction.pipe == PIPES.get(scheduling_class, instruction.pipe), record["mnemonic"]


@pytest.mark.parametrize("target", RECORDED)
def test_we_have_no_opcode_that_llvm_lacks(target):
    theirs = {(record["mnemonic"], record["encoding"].removesuffix("_Y")) for record in records(target)}
    ours = {
        (mnemonic, encoding)
        for mnemonic, encodings in isa.mnemonics(target).items()
        for encoding in encodings
    }
    assert {encoding for _, encoding in ours - theirs} <= {"EXP", "VINTRP", "VINTERP", "LDSDIR"}


@pytest.mark.parametrize("target", RECORDED)
def test_every_form_prints_as_llvm_does(target):
    for record in records(target) + records(f"{target}.forms"):
        assert isa.disassemble(bytes.fromhex(record["example_hex"]), target) == [record["example_text"]]


def llvm_accepts(target, texts):
    """The lines of assembly whose instruction LLVM knows on a target."""
    command = ["llvm-mc-22", "-triple=amdgcn", f"-mcpu={target}"]
    errors = subprocess.run(
        command, input="\n".join(texts), capture_output=True, text=True, check=False
    ).stderr
    refused = {
        int(number) for number in re.findall(r"<stdin>:(\d+):\d+: error: .*not supported on this GPU", errors)
    }
    return {text for number, text in enumerate(texts, 1) if number not in refused}


@pytest.mark.skipif(not shutil.which("llvm-mc-22"), reason="needs llvm-mc-22")
@pytest.mark.parametrize(
    "name", [name for name in NAMES if name not in BASES and isa.target(name).base in RECORDED]
)
def test_a_relative_differs_from_its_base_as_llvm_says(name):
    target = isa.target(name)
    family = [base for base in RECORDED if isa.target(base).generation == target.generation]
    texts = sorted({record["example_text"] for base in family for record in records(base)})
    theirs, their_base = (
        {re.sub("_e(32|64)$", "", text.split()[0]) for text in llvm_accepts(each, texts)}
        for each in (name, target.base)
    )
    ours, our_base = (set(isa.mnemonics(each)) for each in (name, target.base))
    assert len(theirs) > 500
    assert (ours - our_base, our_base - ours) == (theirs - their_base, their_base - theirs)
