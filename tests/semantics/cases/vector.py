"""Vector operations that work lane by lane."""

from tests.semantics import samples, valu
from tests.semantics.cases import covers
from tests.semantics.reference.operation import OPERATIONS


@covers(OPERATIONS)
def operation(bench, mnemonic):
    use = valu.Use(mnemonic)
    valu.sweep(bench, use, 256 if mnemonic.startswith("v_cmp") else 512)
    # The manuals forbid a quad SAD to overwrite its sources.
    if OPERATIONS[mnemonic].results[0] != "mask" and "qsad" not in mnemonic:
        valu.sweep(bench, use, 64, dst=valu.source(0))


@covers(r"v_dual_(\w+)")
def dual(bench, mnemonic, name):
    """Each half reads what the other writes, and must get the old value."""
    for first in (False,) if name in ("add_nc_u32", "lshlrev_b32", "and_b32") else (False, True):
        subject = valu.Instruction(bench, valu.Use(f"v_{name}", dst=valu.Operand(1)))
        other = valu.Use("v_sub_f32", dst=valu.source(0), sources={0: valu.Operand(1), 1: valu.Operand(11)})
        if name == "fmamk_f32":  # Its second VGPR takes the port of an addend.
            other = valu.Use("v_mov_b32", dst=valu.source(0), sources={0: valu.Operand(1)})
        halves = [subject, valu.Instruction(bench, other)][:: 1 if first else -1]
        rows = samples.rows(subject.sampled_types, 128)
        for start in range(0, len(rows), 32):
            w = bench.wave(bench.some_lanes() if start == 32 else None)
            subject.set_inputs(w, rows[start : start + 32])
            valu.issue_together(w, halves)
