"""Programs in LLVM's MIR: their instructions, what llc's hazard recognizer adds, and their machine code."""

import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

LLC = "llc-22"
LABEL = "label"  # In a program, where its branches lead.
BRANCHES = (
    "S_BRANCH %label",
    "S_CBRANCH_SCC1 %label, implicit $scc",
    "S_CBRANCH_EXECZ %label, implicit $exec",
)
END = "S_ENDPGM 0"

Program = tuple[str, ...]

_SLOT = re.compile(r"\b([vas]\d+|m|lo|hi)\b")
_CHOICE = re.compile(r"\{(.*?)\}")
_FILES = {"v": "vgpr", "a": "agpr", "s": "sgpr"}


class Machine(NamedTuple):
    target: str
    wave: int

    def __str__(self) -> str:
        return f"{self.target}:{self.wave}"


class Slot(NamedTuple):
    """An operand that can be any register of its file."""

    file: str
    width: int
    half: str = ""

    def name(self, first: int | str) -> str:
        if isinstance(first, str):
            return f"${first}" if self.width == 2 or first == "m0" else f"${first}_lo"
        names = [f"{_FILES[self.file]}{first + n}" for n in range(self.width)]
        return "$" + "_".join(names) + (f"_{self.half}16" if self.half else "")


class Template(NamedTuple):
    text: str  # With {0} for the first slot.
    slots: tuple[Slot, ...]

    def filled(self, registers: Sequence[int | str]) -> str:
        return self.text.format(*map(Slot.name, self.slots, registers))


def templates(machine: Machine) -> list[Template]:
    found, applies = [], False
    for line in Path(__file__).with_name("instructions.txt").read_text().splitlines():
        if line[:1].isalpha():
            applies = bool({machine.target, str(machine)} & set(line.split()))
        elif applies and line.startswith(" "):
            found += [_template(row.strip(), machine.wave) for row in _choices(line)]
    return found


def _choices(row: str) -> Iterator[str]:
    parts = _CHOICE.split(row)
    for n in range(parts[1].count(",") + 1 if parts[1:] else 1):
        yield "".join(part.split(",")[n] if index % 2 else part for index, part in enumerate(parts))


def _template(row: str, wave: int) -> Template:
    row, has_access, access = row.partition(" :: ")
    text, _, implicit = row.partition("; ")
    slots: list[Slot] = []

    def place(match: re.Match[str]) -> str:
        named = {"m": Slot("s", wave // 32), "lo": Slot("v", 1, "lo"), "hi": Slot("v", 1, "hi")}
        slots.append(named.get(match[0]) or Slot(match[0][0], int(match[0][1:])))
        return f"{{{len(slots) - 1}}}"

    text = re.sub(r"=(\d)", r"{\1}", _SLOT.sub(place, text))
    words = [
        f"implicit-def ${each[1:]}" if each[0] == ">" else f"implicit ${each}" for each in implicit.split()
    ]
    joint = ", " if " " in text.rpartition(" = ")[2] else " "
    return Template(text + (joint if words else "") + ", ".join(words) + has_access + access, tuple(slots))


class Invalid(Exception):
    """LLVM's verifier has refused these instructions."""


def llc(machine: Machine, body: Iterable[str], *options: str) -> str:
    """XNACK is off, as it is on our devices."""
    source = "---\nname: f\nbody: |\n" + "".join(f"  {line}\n" for line in body) + "...\n"
    features = f"-mattr=-xnack,+wavefrontsize{machine.wave}"
    command = [LLC, "-x=mir", "-mtriple=amdgcn", f"-mcpu={machine.target}", features, *options, "-o", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    if refused := re.findall(r"^- instruction: (.*)", _as_written(done.stderr), re.MULTILINE):
        raise Invalid(*refused)
    assert not done.returncode, done.stderr[:1000] + done.stderr[-3000:]
    return _as_written(done.stdout)


def _as_written(printed: str) -> str:
    return re.sub(r"(implicit(?:-def)? \$vcc)_lo", r"\1", printed.replace("early-clobber ", ""))


def guarded(machine: Machine, programs: Sequence[Program]) -> list[Program]:
    """As the recognizer leaves them. All are blocks of one function, in which none leads to another."""
    body, labels, count = [], set(), 0
    for program in programs:
        lines, starts = [], [n for n, line in enumerate(program) if line == LABEL or line in BRANCHES]
        label = count + 1 + starts.index(program.index(LABEL)) if starts else None
        labels.add(label)
        for line in ("", *program, END):
            lines += [line.replace("label", f"bb.{label}")] if line not in ("", LABEL) else []
            if line in ("", LABEL) or line in BRANCHES:
                lines.append(f"bb.{count}:")
                count += 1
        body += lines
    output = llc(machine, body, "-run-pass=post-RA-hazard-rec,amdgpu-wait-sgpr-hazards")
    found: list[Program] = []
    lines = []
    for line in map(str.strip, output.partition("\nbody:")[2].splitlines()[1:-1]):
        if line.startswith("bb."):
            lines += [LABEL] if int(line[3:-1]) in labels else []
        elif line == END:
            found.append(tuple(lines))
            lines = []
        elif line and not line.startswith("successors"):
            lines.append(re.sub(r"%bb\.\d+", "%label", line))
    return found


def encodings(machine: Machine, instructions: Iterable[str]) -> dict[str, bytes]:
    """The machine code that llc gives each, with no passes after the recognizer that would add to it.

    Those that it refuses, such as a load into EXEC, are left out.
    """
    lines = sorted(set(instructions) - {LABEL, *BRANCHES, END})
    options = "-start-after=amdgpu-wait-sgpr-hazards", "-amdgpu-enable-delay-alu=0", "-show-mc-encoding"
    try:
        output = llc(machine, ["bb.0:", *lines, END], *options)
    except Invalid as invalid:
        lines = sorted(set(lines) - set(invalid.args))
        output = llc(machine, ["bb.0:", *lines, END], *options)
    codes = [
        bytes(int(byte, 16) for byte in each.split(",")) for each in re.findall(r"encoding: \[(.*)\]", output)
    ]
    return dict(zip([*lines, END], codes, strict=True))
