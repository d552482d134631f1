"""Wider sweeps with the reference of tests/semantics: wave64 on RDNA, and each wrapper on each operation."""

import functools

import pytest

from tests.semantics import cases, division
from tests.semantics.bench import RDNA, TARGETS, Bench
from tests.semantics.cases import packed, typed
from tests.semantics.coverage import prove
from tests.semantics.reference.dpp import Dpp, controls
from tests.semantics.reference.floats import Mode, Rounding
from tests.semantics.reference.formats import formats
from tests.semantics.reference.operation import OPERATIONS, float_format, width
from tests.semantics.valu import Operand, Use, operation_of, source, sweep
from wavetank import isa
from wavetank.isa.opcodes import opcodes

MODES = [
    Mode((Rounding.UP, Rounding.DOWN), (0, 3), ieee=False),
    Mode((Rounding.DOWN, Rounding.TO_ZERO), (1, 2), fp16_overflow=True),
    Mode((Rounding.TO_ZERO, Rounding.UP), (2, 1)),
    Mode(denorm=(3, 0), fp16_overflow=True),
]


@functools.cache
def operations(target):
    """The operand slots and traits of each lane-by-lane operation that no earlier target has."""
    earlier = {name for other in TARGETS[: TARGETS.index(target)] for name in isa.mnemonics(other)}
    found = {op.mnemonic: op.form for table in opcodes(isa.target(target)).values() for op in table.values()}
    return {name: form for name, form in found.items() if name in OPERATIONS and name not in earlier}


WITH_NEW_OPERATIONS = [target for target in TARGETS if operations(target)]


def is_repetitive(mnemonic):
    """Compares differ only in their relation, so a few stand for all."""
    return mnemonic.startswith("v_cmp") and mnemonic.split("_")[2] not in ("lt", "neq", "class")


@pytest.mark.parametrize("target", RDNA)
@pytest.mark.parametrize("family", cases.FAMILIES)
def test_wave64(family, target):
    prove(family, target, lanes=64)


@pytest.mark.parametrize("family", ["scalar", "vector", "packed", "atomics", "images"])
@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_more_values(family, target):
    prove(family, target, depth=3)


@pytest.mark.parametrize("target", WITH_NEW_OPERATIONS)
def test_every_float_operation_in_other_modes(target):
    with Bench(target) as bench:
        for mode in MODES:
            mode = mode._replace(fp16_overflow=mode.fp16_overflow and target != "gfx803")
            for mnemonic in operations(target):
                operation = OPERATIONS[mnemonic]
                if any(map(float_format, operation.results + operation.sources)) and not is_repetitive(
                    mnemonic
                ):
                    sweep(bench, Use(mnemonic, mode=mode), 256)
            for mnemonic in isa.mnemonics(target):
                if mnemonic.startswith("v_pk_") and "_f" in mnemonic:
                    packed.sweep(bench, mnemonic, count=128, mode=mode)


@pytest.mark.parametrize("target", WITH_NEW_OPERATIONS)
def test_every_operation_with_its_vop3_modifiers(target):
    with Bench(target) as bench:
        for mnemonic, form in operations(target).items():
            operation = operation_of(target, mnemonic)
            if "VOP3" not in isa.mnemonics(target)[mnemonic] or is_repetitive(mnemonic):
                continue
            signs = {
                index: source(index, neg=index != 1, abs=index > 0 and "div_scale" not in mnemonic)
                for index, type in enumerate(operation.sources)
                if float_format(type) and ":" not in type and "div_scale" not in mnemonic
            }
            is_float = bool(float_format(operation.results[0]))
            use = Use(mnemonic, "_e64", sources=signs, mode=Mode(denorm=(0, 0), ieee=False))
            sweep(bench, use, 128, omod=2 if is_float and "omod" in form.traits else 1)
            if is_float and "clamp" in form.traits:
                sweep(bench, use, 128, clamp=True, mode=Mode())


def short_32_bit_operations(target):
    for mnemonic, form in operations(target).items():
        operation = operation_of(target, mnemonic)
        is_narrow = all(slot.dwords == 1 for slot in form.slots) and operation.literal is None
        if form.encoding in ("VOP1", "VOP2") and is_narrow and "no_dpp" not in form.traits:
            yield mnemonic, operation


@pytest.mark.parametrize("target", TARGETS)
def test_every_operation_with_dpp(target):
    with Bench(target) as bench:
        for mnemonic, _ in short_32_bit_operations(target):
            sweep(bench, Use(mnemonic, "_dpp", dpp=Dpp("row_ror", 5, bank_mask=0b1011)), 64)
        for dpp in controls(target):
            sweep(bench, Use("v_mov_b32", "_dpp", dpp=dpp), 1)


@pytest.mark.parametrize("target", ["gfx1100", "gfx1201"])
def test_every_operation_with_dpp_in_vop3(target):
    with Bench(target) as bench:
        for mnemonic, form in operations(target).items():
            has_form = "VOP3" in isa.mnemonics(target)[mnemonic] and "no_dpp" not in form.traits
            if has_form and all(slot.dwords == 1 for slot in form.slots) and not is_repetitive(mnemonic):
                for dpp in (Dpp("row_ror", 5, bank_mask=0b1011), Dpp("dpp8", (7, 0, 0, 5, 2, 3, 6, 1))):
                    sweep(bench, Use(mnemonic, "_e64_dpp", dpp=dpp), 64)


@pytest.mark.parametrize("target", ["gfx803", "gfx900", "gfx950", "gfx1010"])
def test_every_operation_with_sdwa(target):
    with Bench(target) as bench:
        for mnemonic, operation in short_32_bit_operations(target):
            if not operation.accumulates and "pkrtz" not in mnemonic:
                sources = {index: source(index, select=("WORD_1", "BYTE_1")[index]) for index in (0, 1)}
                dst = Operand(select="WORD_1" if width(operation.results[0]) == 16 else "DWORD")
                sweep(bench, Use(mnemonic, "_sdwa", dst, sources, unused="PRESERVE"), 64)


@pytest.mark.parametrize("target", ["gfx900", "gfx1030", "gfx1100", "gfx1201"])
def test_every_format_in_an_instruction(target):
    with Bench(target, memory=True) as bench:
        for format in formats(bench.generation):
            count = len(format.widths)
            for verb in ("load", "store"):
                typed.transfer(bench, f"tbuffer_{verb}_format_{'xyzw'[:count]}", format, count)


@pytest.mark.parametrize("target", TARGETS)
def test_many_quotients(target):
    division.check(target, 100_000)
    division.check(target, 100_000, flush=True)
