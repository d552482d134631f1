"""Conversions of the floats of 8 bits and fewer that move several values, or take a scale."""

import math

from tests.semantics import samples, valu
from tests.semantics.bench.wave import registers
from tests.semantics.cases import covers
from tests.semantics.reference import minifloats
from tests.semantics.reference.bits import join, split
from tests.semantics.reference.floats import DEFAULT, F16, F32, FORMATS, times
from tests.semantics.reference.operation import Setting, evaluate, width

SOURCE, SECOND, DST, SEED, SCALE = 0, 16, 32, 64, 65  # First registers.
_COUNTS = {None: 1, "pk_": 2, "pk32_": 32, "2xpk16_": 32}


@covers(r"v_cvt_pk_f32_(fp8|bf8)")
def widen_pair(bench, mnemonic, format):
    single = valu.operation_of(bench.target, f"v_cvt_f32_{format}")
    if bench.generation == 9:
        forms = ((" v[0:1], v0", 0), ("_sdwa v[0:1], v0 src0_sel:WORD_1", 16))
    else:
        forms = ((" v[0:1], v0.l", 0), ("_e32 v[0:1], v0.h", 16), ("_e64 v[0:1], v0.h op_sel:[1,0]", 16))
    for form, shift in forms:
        for start in range(0, 256, bench.lanes):
            w = bench.wave(bench.some_lanes() if shift else None)
            pairs = [(start + lane, 255 - start - lane) for lane in range(w.lanes)]
            w.set_vector(0, [low | high << 8 for low, high in pairs], 16, shift)
            w.execute(mnemonic + form)
            for half in (0, 1):
                w.write(half, [evaluate(single, Setting(9), (pair[half],))[0] for pair in pairs])


def _wave(bench, number, mode):
    """The first has all lanes on and scales of 1. A scale's sign and mantissa are random."""
    w, choose = bench.wave(bench.some_lanes() if number % 2 else None), bench.random.choice
    ends = [0, 1, 110, 140, 254, 255]
    exponents = [choose(ends) if lane % 8 == 0 else choose(range(123, 132)) for lane in range(64)]
    exponents = exponents if number else [127] * 64
    w.set_vector(SCALE, exponents, 8, 23)
    w.mode = mode.bits
    return w, [2.0 ** (exponent - 127) if exponent < 255 else math.nan for exponent in exponents]


def _op_sel(*bits):
    return f" op_sel:[{','.join(str(int(bit)) for bit in bits)}]" * any(bits)


def _dwords(bits):
    return -(-bits // 32)


@covers(r"v_cvt_scalef32_(pk_|pk32_)?(f32|f16|bf16)_(fp8|bf8|fp6|bf6|fp4)")
def widen(bench, mnemonic, packing, result, source, mode=DEFAULT):
    """Each part of the source in turn. Within four waves a lane's first element has every code."""
    count, format = _COUNTS[packing], FORMATS[result]
    size, result_size = count * width(source), count * format.bits
    for number in range(4 if count < 32 else 2):
        w, scales = _wave(bench, number, mode)
        part, is_high = number % _parts(size), result_size == 16 and number > 1
        w.set_vector(SOURCE, [64 * number + lane for lane in range(64)], width(source), part * size)
        operands = f"{registers(DST, _dwords(result_size))}, {registers(SOURCE, _dwords(size))}, v{SCALE}"
        w.execute(f"{mnemonic} {operands}{_op_sel(part & 1, part >> 1, is_high)}")
        codes = [split(each >> part * size, width(source), count) for each in w.vector(SOURCE, _dwords(size))]
        results = [
            join(
                [_widened(format, minifloats.values(source)[code], scale, mode) for code in own], format.bits
            )
            for own, scale in zip(codes, scales, strict=True)
        ]
        w.write(DST, results, result_size, 16 * is_high)


def _parts(size):
    return max(32 // size, 1)


def _widened(format, value, scale, mode):
    number = format.rounded(times(value, scale))
    return number.bits - (
        format is F16 and mode.fp16_overflow and math.isinf(number) and math.isfinite(value)
    )


@covers(r"v_cvt_scalef32_(sr_)?(pk_|pk32_|2xpk16_)?(fp8|bf8|fp6|bf6|fp4)_(f32|f16|bf16)")
def narrow(bench, mnemonic, stochastic, packing, result, source, mode=DEFAULT):
    """Each part of the destination in turn."""
    count, format = _COUNTS[packing], FORMATS[source]
    size, has_two = count * width(result), source == "f32" and not stochastic
    pool = [row[0] for row in samples.rows((source,), 512)]
    for number in range(4 if count < 32 else 2):
        w, scales = _wave(bench, number, mode)
        rows = [bench.random.choices(pool, k=count) for _ in range(64)]
        is_high = format.bits * count == 16 and number > 1
        sources = {SOURCE: slice(0, None, 2), SECOND: slice(1, None, 2)} if has_two else {SOURCE: slice(None)}
        bits = format.bits * count // len(sources)
        for first, chosen in sources.items():
            w.set_vector(first, [join(row[chosen], format.bits) for row in rows], bits, 16 * is_high)
        names = [registers(first, _dwords(bits)) for first in sources] + [f"v{SEED}"] * bool(stochastic)
        part = number % _parts(size)
        selects = (is_high, 0, part & 1, part >> 1) if size == 8 else (0, *[0] * len(names), part)
        w.execute(
            f"{mnemonic} {registers(DST, _dwords(size))}, {', '.join(names)}, v{SCALE}{_op_sel(*selects)}"
        )
        seeds = w.vector(SEED) if stochastic else [None] * 64
        results = [_narrowed(result, format, *lane, mode) for lane in zip(rows, scales, seeds, strict=True)]
        w.write(DST, results, size, part * size)


def _narrowed(type, format, row, scale, seed, mode):
    codes = []
    for number in map(format.number, row):
        size = number.flushed() if format is F32 and mode.flushes_input(F32) else number
        value = math.copysign(size / scale, -1 if number.bits & format.sign else 1)
        if seed is None:
            codes.append(minifloats.nearest(type, value, mode.fp16_overflow))
        else:
            codes.append(minifloats.stochastic(type, value, seed, mode.fp16_overflow, format.fraction))
            seed = minifloats.next_random(seed)
    return join(codes, width(type))
