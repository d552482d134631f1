"""Packed math and mixed precision."""

from tests.semantics import samples, valu
from tests.semantics.bench.wave import registers
from tests.semantics.cases import covers
from tests.semantics.reference.arithmetic import fused, unfused
from tests.semantics.reference.bits import field
from tests.semantics.reference.floats import DEFAULT, F16, F32, Either
from tests.semantics.reference.operation import OPERATIONS, Operation, Setting, evaluate, width


def _flags(name, bits, count):
    return f" {name}:[{','.join(str(bits >> index & 1) for index in range(count))}]"


@covers(r"v_pk_(?!mov_)\w+")
def packed(bench, mnemonic):
    sweep(bench, mnemonic)
    sweep(bench, mnemonic, count=64, dst=4)


def sweep(
    bench, mnemonic, *, count=512, dst=0, select=(0, 7), neg=(0, 0), clamp=False, mode=DEFAULT, sources=None
):
    """`select` and `neg` have a bit for each source: for the low half of the result, then the high half."""
    operation = OPERATIONS[mnemonic.replace("pk_", "")]
    types = tuple(type for type in operation.sources if type != "mode")
    size = width(types[0])
    dwords, printed = size // 16, len(types) - operation.accumulates
    operands = [(sources or {}).get(index, valu.source(index)) for index in range(printed)]
    operands += [valu.Operand(dst)] * operation.accumulates
    names = [registers(o.number, dwords, o.file) if o.value is None else o.file for o in operands[:printed]]
    text = f"{mnemonic} {', '.join([registers(dst, dwords), *names])}"
    if select != (0, 7):
        text += _flags("op_sel", select[0], printed) + _flags("op_sel_hi", select[1], printed)
    if any(neg):
        text += _flags("neg_lo", neg[0], printed) + _flags("neg_hi", neg[1], printed)
    rows, setting = samples.rows(types, count * bench.depth), Setting(bench.generation, mode, clamp)
    for start in [*range(0, len(rows), bench.lanes), None]:
        w = bench.wave(bench.some_lanes() if start is None else None)
        w.mode = mode.bits
        for index, operand in enumerate(operands):
            lows = range(start or 0, (start or 0) + w.lanes)
            if operand.file == "v":
                w.set_vector(
                    operand.number, [rows[i][index] | rows[~i][index] << size for i in lows], 2 * size
                )
        w.execute(text + " clamp" * clamp)
        wholes = [_whole(w, operand, dwords) for operand in operands]
        for half in (0, 1):
            columns = [
                [
                    field(a, size * (select[half] >> i & 1), size) ^ (neg[half] >> i & 1) << size - 1
                    for a in whole
                ]
                for i, whole in enumerate(wholes)
            ] + [[None] * w.lanes] * ("mode" in operation.sources)
            results = [evaluate(operation, setting, row)[0] for row in zip(*columns, strict=True)]
            w.write(dst + half * size // 32, results, size, half * size % 32)


def _whole(w, operand, dwords):
    if operand.file == "v":
        return w.vector(operand.number, dwords)
    return [w.scalar(operand.number, dwords) if operand.file == "s" else operand.value] * w.lanes


@covers("v_pk_mov_b32")
def move(bench, mnemonic):
    for select in range(4):
        for w in bench.waves():
            w.execute(f"{mnemonic} v[0:1], v[2:3], v[0:1]{_flags('op_sel', select, 2)}")
            low, high = w.vector(2 + select % 2), w.vector(select // 2)
            w.write(0, low)
            w.write(1, high)


@covers(r"v_(?:mad|fma)_mix\w+")
def mix(bench, mnemonic):
    sweep_mix(bench, mnemonic, halves=0b011, high=0b010)
    sweep_mix(bench, mnemonic, halves=0b100, high=0b101, dst=4)


def sweep_mix(bench, mnemonic, *, halves, high, neg=0, abs=0, dst=0, clamp=False, mode=DEFAULT):
    """Each mask has a bit for each source. `high` means nothing for one that is not among the `halves`."""
    types = tuple("f16" if halves >> index & 1 else "f32" for index in range(3))
    shifts = [16 * (halves & high) >> index & 16 for index in range(3)]
    operation = _mixed(mnemonic.startswith("v_fma"), mnemonic[-3:], types)
    names = [f"|v{4 + i}|" if abs >> i & 1 else f"v{4 + i}" for i in range(3)]
    names = ["-" * (neg >> i & 1) + name for i, name in enumerate(names)]
    text = f"{mnemonic} v{dst}, {', '.join(names)}{_flags('op_sel', high, 3)}{_flags('op_sel_hi', halves, 3)}"
    rows = samples.rows(types, 256 * bench.depth)
    for start in range(0, len(rows), bench.lanes):
        w = bench.wave(bench.some_lanes() if start == 64 else None)
        w.mode, columns = mode.bits, list(zip(*rows[start : start + w.lanes], strict=True))
        for i, type in enumerate(types):
            w.set_vector(4 + i, columns[i], width(type), shifts[i])
            sign = 1 << width(type) - 1
            columns[i] = [a & ~(sign * (abs >> i & 1)) ^ sign * (neg >> i & 1) for a in columns[i]]
        w.execute(text + " clamp" * clamp)
        setting = Setting(bench.generation, mode, clamp)
        results = [evaluate(operation, setting, (*row, None))[0] for row in zip(*columns, strict=True)]
        w.write(dst, results, int(mnemonic[-2:]), 16 * ("mixhi" in mnemonic))


def _mixed(is_fused, result, types):
    """The mad of gfx900 is v_mad_f32 on widened sources. Nothing says whether a half is rounded twice."""

    def compute(a, b, c, mode):
        if is_fused:
            exact = fused(a, b, c)
        else:
            exact = unfused(*(F32.rounded(value).flushed() for value in (a, b, c)), mode)
        single = F32.rounded(exact, mode.rounding(F32))
        single = float(single.flushed() if mode.flushes_output(F32) or not is_fused else single)
        return Either([single, exact]) if result == F16.name else single

    return Operation((result,), (*types, "mode"), compute)
