"""Vector atomics. Lanes that share an address take their turns from the lowest up."""

from tests.semantics import samples
from tests.semantics.bench.wave import registers
from tests.semantics.cases import covers
from tests.semantics.paths import Path
from tests.semantics.reference.bits import join
from tests.semantics.reference.floats import DEFAULT
from tests.semantics.reference.memory import Atomic, read, write

_LDS = "(?:pk_)?add|r?sub|cond_sub|sub_clamp|inc|dec|(?:min|max)(?:_num)?|and|x?or"
_LDS += "|mskor|cmpst|cmpstore|wrap|condxchg32|wrxchg|storexchg"


def draw(atomic, generator):
    """The old value and the data. They are often equal, which is where comparisons turn."""
    values = []
    for _ in range(1 + atomic.operands):
        halves = [generator.choice(samples.rows((atomic.type,), 128))[0] for _ in range(1 + atomic.packed)]
        fresh = join(halves, 16) if atomic.packed else halves[0]
        values.append(values[0] if values and generator.random() < 0.3 else fresh)
    return values


@covers(rf"(?:flat|global|buffer)_atomic_(?!ordered)\w+|ds_(?:{_LDS})(?:_rtn)?_b?[buif]\d\d")
def atomic(bench, mnemonic):
    paths = Path.all(bench, mnemonic)
    if mnemonic.startswith("ds_"):
        return sweep(bench, mnemonic, paths[0], "_rtn" in mnemonic)
    for path in paths[: 2 if mnemonic.startswith("flat") else 1]:
        sweep(bench, mnemonic, path, returns=not (bench.target == "gfx908" and "add_f" in mnemonic))
    # Not returning is the same for them all, so a few do in a quick run. csub always returns.
    if "csub" not in mnemonic and (bench.depth > 1 or "_add" in mnemonic):
        sweep(bench, mnemonic, paths[-1] if paths[-1].space == "memory" else paths[0], returns=False)


def sweep(bench, mnemonic, path, returns, mode=DEFAULT):
    atomic = Atomic.of(mnemonic)._replace(in_lds=path.space == "lds", target=bench.target)
    if (bench.target, path.kind) == ("gfx1201", "flat"):  # "Float Memory Atomics": it never flushes.
        atomic = atomic._replace(in_lds=False)
    size, dwords, count = atomic.size, atomic.size // 4, atomic.operands
    dst = 4 if path.kind == "buffer" else 12
    if path.kind == "ds":
        data, flag = ", ".join(registers(4 + dwords * i, dwords) for i in range(count)), ""
    else:
        data, flag = registers(4, dwords * count), bench.returns
    text = path.text(mnemonic, registers(dst, dwords) * returns, data, flag * returns)
    for w, offsets in path.patterns(size, aligned=True, chosen=slice(0, None, 5 if bench.depth == 1 else 3)):
        path.aim(w, offsets)
        w.mode, rows = mode.bits, [draw(atomic, bench.random) for _ in offsets]
        for lane, row in enumerate(rows):
            write(path.data(w, lane), offsets[lane], size, row[0])
        w.set_vector(4, [join(row[1:], 8 * size) for row in rows], 8 * size * count)
        w.execute(text)
        old = {}
        for lane in w.active:
            memory = path.data(w, lane)
            old[lane] = read(memory, offsets[lane], size)
            write(memory, offsets[lane], size, atomic.apply(old[lane], rows[lane][1:], mode))
        if returns:
            w.write(dst, old, 8 * size)


@covers(r"ds_\w+_src2_\w+")
def second_address(bench, mnemonic):
    """The data is in LDS too, a signed number of dwords away: in the offset, or in the address's top bits."""
    atomic = Atomic.of(mnemonic)
    for distance, in_address in ((256, False), (-256, False), (128, True), (-128, True)):
        for w in (bench.wave(), bench.wave(bench.some_lanes())):
            offsets = [1024 + atomic.size * lane for lane in range(w.lanes)]
            rows = [draw(atomic, bench.random) for _ in offsets]
            for offset, (old, data) in zip(offsets, rows, strict=True):
                write(w.lds, offset, atomic.size, old)
                write(w.lds, offset + 4 * distance, atomic.size, data)
            w.m0 = -1
            w.set_vector(12, [offset | distance * in_address << 17 for offset in offsets])
            w.execute(f"{mnemonic} v12 offset:{0x8000 if in_address else distance & 0x7FFF}")
            for lane in w.active:
                write(w.lds, offsets[lane], atomic.size, atomic.apply(rows[lane][0], rows[lane][1:]))


@covers(r"ds_(append|consume)")
def counter(bench, mnemonic, verb):
    """LLVM puts the counter's address in M0."""
    for w in bench.waves():
        w.m0 = 256
        w.execute(f"{mnemonic} v1 offset:8")
        old = read(w.lds, 264, 4)
        write(w.lds, 264, 4, old + len(w.active) * (1 if verb == "append" else -1))
        w.write(1, [old] * w.lanes)
