"""The scalar ALU."""

import itertools

from tests.semantics import samples
from tests.semantics.bench import kernel
from tests.semantics.bench.wave import registers
from tests.semantics.cases import covers
from tests.semantics.reference import operation as arithmetic
from tests.semantics.reference.bits import signed
from tests.semantics.reference.floats import DEFAULT, Mode, Rounding
from tests.semantics.reference.operation import Setting, width
from tests.semantics.reference.scalar import LOGIC, OPERATIONS


@covers(OPERATIONS)
def operation(bench, mnemonic):
    results, sources, _ = OPERATIONS[mnemonic]
    types = tuple({"old": results[0], "simm16": "u16"}.get(type, type) for type in sources)
    rows = samples.rows(types, 64 * bench.depth)
    if "simm16" in sources:  # Its value is part of the instruction, so a few must do.
        at, rest = sources.index("simm16"), [0, 1, 5, 0x7FFF, 0x8000, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1]
        others = [[0, 1] if type == "scc" else rest for type in types[:at] + types[at + 1 :]]
        rows = [
            (*row[:at], k, *row[at:])
            for k in (5, 0x7FFF, 0x8000, 0xFFFF)
            for row in itertools.product(*others)
        ]
    elif types[1:2] == types[:1]:
        rows = rows + [(a, a, *row[2:]) for a, row in zip(samples.edges(types[0]), rows, strict=False)]
    for index, row in enumerate(rows):
        _one(bench.wave(), mnemonic, row, in_place=index < 8 and not {"old", "simm16"} & set(sources))


def _one(w, mnemonic, row, in_place):
    results, sources, compute = OPERATIONS[mnemonic]
    dst, dwords = 2 * in_place, 0 if results == ["scc"] else width(results[0]) // 32
    operands, values = [registers(dst, dwords, "s")] if dwords else [], []
    for index, (type, value) in enumerate(zip(sources, row, strict=True)):
        if type == "scc":
            w.scc = value
        elif type == "simm16":
            operands.append(hex(value))
        elif type == "old":
            type = results[0]
            w.set_scalar(dst, value, dwords)
        else:
            operands.append(registers(2 + 2 * index, width(type) // 32, "s"))
            w.set_scalar(2 + 2 * index, value, width(type) // 32)
        values.append(signed(value, width(type)) if type[0] == "i" else value)
    w.execute(f"{mnemonic} {', '.join(operands)}")
    result = compute(*values)
    if "scc" in results:
        w.scc = int(result[1] if dwords else result)
    if mnemonic.startswith("s_max_") and w.shape.target in ("gfx942", "gfx950", "gfx1151", "gfx1201"):
        w.scc |= values[0] == values[1]  # Their manuals have >=, and the older ones >.
    if dwords:
        w.set_scalar(dst, result[0] if "scc" in results else result, dwords)
    if "nonzero" in results:
        w.scc = int(w.scalar(dst, dwords) != 0)


@covers(r"(?:v_)?s_((?!bitset|pack)\w*_f(?:16|32)(?:_[iuf]\d\d)?|cvt_[iu]32_f32)")
def float_operation(bench, mnemonic, name):
    """The manuals say that these give what their vector counterparts do, and clear the high half."""
    operation = arithmetic.OPERATIONS[f"v_{name.replace('cvt_hi', 'cvt')}"]
    types = tuple(type for type in operation.sources if type != "mode")
    modes = [DEFAULT, Mode((Rounding.UP, Rounding.TO_ZERO), (0, 0))]
    for index, row in enumerate(samples.rows(types, 96 * bench.depth)):
        w, row, mode = bench.wave(0 if index % 2 else None), list(row), modes[index % 3 == 0]
        numbers = [2, 3, 0 if operation.accumulates else 4][: len(row)]
        operands = [f"s{number}" for number in numbers[: len(row) - operation.accumulates]]
        if operation.literal is not None:
            row[operation.literal], operands[operation.literal] = 0xC05EDCBA, "0xc05edcba"
        for number, type, value in zip(numbers, types, row, strict=True):
            shift = 16 * ("cvt_hi" in name)
            w.set_scalar(number, w.scalar(number) & ~((1 << width(type)) - 1 << shift) | value << shift)
        is_compare, w.mode = operation.results == ("mask",), mode.bits
        w.execute(f"{mnemonic} {', '.join(['s0'] * (not is_compare) + operands)}")
        hidden = [None] * (len(operation.sources) - len(row))
        (result,) = arithmetic.evaluate(operation, Setting(bench.generation, mode), (*row, *hidden))
        if is_compare:
            w.scc = int(result)
        elif isinstance(result, int):
            w.s[0] = result
        else:
            w.s[0] = 0
            w.allow_scalar(0, result, bits=width(operation.results[0]))


@covers(r"s_(\w+)_(save|wr)exec_b(32|64)")
def exec_logic(bench, mnemonic, logic, kept, size):
    dwords, everyone = int(size) // 32, (1 << int(size)) - 1
    masks = [0, everyone, bench.random.getrandbits(int(size)), 1 << int(size) - 1]
    for dst, source, exec in itertools.product((0, 2), masks, masks):
        w = bench.wave()
        w.set_scalar(kernel.EXEC, exec, dwords)
        w.set_scalar(2, source, dwords)
        w.execute(f"{mnemonic} {registers(dst, dwords, 's')}, {registers(2, dwords, 's')}")
        result = LOGIC[logic](source, exec) & everyone
        w.set_scalar(dst, exec if kept == "save" else result, dwords)
        w.set_scalar(kernel.EXEC, result, dwords)
        w.scc = int(result != 0)


@covers(r"s_movrel(s|d|sd_2)_b(32|64)")
def relative_move(bench, mnemonic, relative, size):
    dwords = int(size) // 32
    for index in (0, 2, 10, 22):
        w = bench.wave()
        source, dst = {"s": (index, 0), "d": (0, index), "sd_2": (index, 6)}[relative]
        w.m0 = dst << 16 | source | 0x8000FC00 if relative == "sd_2" else index
        w.execute(f"{mnemonic} {registers(2, dwords, 's')}, {registers(6, dwords, 's')}")
        w.set_scalar(2 + dst, w.scalar(6 + source, dwords), dwords)
