"""The opcodes of one target, read from the tables."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from wavetank.isa import effect_words, tables, targets
from wavetank.isa.effects import Effects
from wavetank.isa.encodings import layouts
from wavetank.isa.instruction import Pipe, Scalar
from wavetank.isa.targets import BASES, Target

_TABLES = ("scalar", "vector", "compare", "matrix", "dual", "lds", "memory", "image", "graphics")
_SUB_ENCODINGS = ("GLOBAL", "SCRATCH", "MTBUF")  # They may share the layout of another.
_SCALAR_PIPES = dict.fromkeys(("SOP1", "SOP2", "SOPC", "SOPK", "SOPP"), Pipe.SALU) | {"SMEM": Pipe.SMEM}
_PIPES = (
    _SCALAR_PIPES
    | dict.fromkeys(("FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF", "MIMG"), Pipe.VMEM)
    | {"DS": Pipe.LDS, "LDSDIR": Pipe.LDS, "EXP": Pipe.EXPORT}
)

# How near relatives differ from their base: the mnemonics that they lack, and those that they share with
# another base.
_DOT = r"v_dot[248]_.*"
_DIFFERENCES = {
    "gfx904": ("v_mad_mix.*", "gfx90a", "v_fma_mix.*"),
    "gfx906": ("v_mad_mix.*", "gfx90a", f"v_fma_mix.*|v_fmac_f32|v_xnor_b32|{_DOT}"),
    "gfx9-generic": ("v_mad_mix.*", "", ""),
    "gfx9-4-generic": (".*_(fp8|bf8|xf32).*", "", ""),
    "gfx1011": ("", "gfx1030", "v_dot.*"),
    "gfx1012": ("", "gfx1030", "v_dot.*"),
    "gfx1013": ("", "gfx1030", "image_bvh.*|image_msaa_load"),
}


class Slot(NamedTuple):
    """One operand of a signature."""

    role: str
    type: str  # Of one element, such as f16; or a way to print an immediate, such as hwreg.
    width: int  # Of one element, in bits; 0 for a lane mask or an immediate.
    dwords: int
    file: str  # What alone will do: "v", "vk" (that or a constant), "s" or "a". Empty if anything does.
    negatable: bool  # It takes neg and abs.


class Form(NamedTuple):
    """What the opcodes under one heading share, with the effects of one row."""

    encoding: str  # The shortest one: VOP2 also for the VOP3 form of a VOP2 opcode.
    slots: tuple[Slot, ...]  # In the order in which they are printed.
    traits: frozenset[str]
    pipe: Pipe
    reads: tuple[Scalar, ...]
    writes: tuple[Scalar, ...]
    words: str  # They are read only for the opcodes that a kernel has, which keeps start-up short.

    @property
    def effects(self) -> Effects:
        return effect_words.parse(self.words, self.encoding)


class Opcode(NamedTuple):
    mnemonic: str
    form: Form


@cache
def opcodes(target: Target) -> dict[str, dict[int, Opcode]]:
    """Every opcode of a target, by encoding and number."""
    lacks, donor, gains = _DIFFERENCES.get(target.name, ("", "", ""))
    rows = [row for row in _column(target.base) if not (lacks and re.fullmatch(lacks, row[1].mnemonic))]
    if donor:
        rows += [row for row in _column(donor) if re.fullmatch(gains, row[1].mnemonic)]
    vop3_offsets = target.numbers("vop3_opcodes")
    table: dict[str, dict[int, Opcode]] = {name: {} for name in (*layouts(target), *_SUB_ENCODINGS)}
    for number, opcode in rows:
        encoding = opcode.form.encoding
        table[encoding][number] = opcode
        if encoding in vop3_offsets and "no_vop3" not in opcode.form.traits:
            table["VOP3"][vop3_offsets[encoding] + number] = opcode
    return table


def _column(base: str) -> Iterator[tuple[int, Opcode]]:
    column, target = 1 + BASES.index(base), targets.target(base)
    has_global = target.has("global_memory")  # Without it, a heading stands for FLAT alone.
    for table in _TABLES:
        for heading, rows in tables.sections(table):
            present = [row for row in rows if row[column] != "-"]
            if not present:
                continue
            encodings, _, signature = heading.partition(":")
            for encoding in encodings.split()[: None if has_global else 1]:
                for row in present:
                    yield from _row(row, column, target.generation, encoding, signature)


def _row(
    row: list[str], column: int, generation: int, encoding: str, signature: str
) -> Iterator[tuple[int, Opcode]]:
    if ":" not in row:
        raise ValueError(f"the row of {row[0]} has no effects")
    colon, first = row.index(":"), int(row[column])
    pattern = row[0]
    for since, name in (word.split("=") for word in row[1 + len(BASES) : colon]):
        if int(since.removeprefix("gfx")) <= generation:
            pattern = name
    pattern = pattern.replace("*", encoding.lower())
    words = " ".join(row[colon + 1 :])
    if "{" not in pattern:
        yield first, Opcode(pattern, _form(encoding, signature, words))
        return
    head, choices, tail = re.split("[{}]", pattern)
    for number, choice in enumerate(choices.split(","), first):
        yield number, Opcode(head + choice + tail, _form(encoding, signature, words.replace("%", choice)))


@cache
def _form(encoding: str, signature: str, words: str) -> Form:
    return Form(encoding, *_heading(encoding, signature), words)


@cache
def _heading(
    encoding: str, signature: str
) -> tuple[tuple[Slot, ...], frozenset[str], Pipe, tuple[Scalar, ...], tuple[Scalar, ...]]:
    operands, _, rest = signature.partition(";")
    traits = frozenset(rest.split())
    settings = dict(trait.split("=") for trait in traits if "=" in trait)
    reads, writes = (
        [Scalar[name.upper()] for name in settings[key].split(",")] if key in settings else []
        for key in ("reads", "writes")
    )
    if encoding not in _SCALAR_PIPES and "ignores_exec" not in traits:
        reads.append(Scalar.EXEC)
    if encoding in ("FLAT", "SCRATCH"):
        reads.append(Scalar.FLAT_SCRATCH)
    pipe = Pipe(settings["pipe"]) if "pipe" in settings else _PIPES.get(encoding, Pipe.VALU)
    return tuple(map(_slot, operands.split())), traits, pipe, tuple(reads), tuple(writes)


@cache
def _slot(text: str) -> Slot:
    role, _, rest = text.partition(":")
    file, _, rest = rest.rpartition(".")
    rest, _, takes = rest.partition("+")
    element, _, count = rest.partition("*")
    if role == "simm16" or element in ("mask", "attr", "slot"):
        return Slot(role, element, 0, 1, file, False)
    bits, _, packed = element.lstrip("bfik").partition("x")
    width = int(bits) * int(packed or 1)
    negatable = takes == "neg" or (element.startswith(("f", "bf")) and takes != "int")
    return Slot(role, element, width, max(width // 32, 1) * int(count or 1), file, negatable)
