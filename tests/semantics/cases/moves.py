"""Moves between lanes, between register files, and to registers that M0 picks."""

from tests.semantics.cases import covers
from tests.semantics.reference.bits import field, reverse, split


@covers("v_readfirstlane_b32")
def read_first_lane(bench, mnemonic):
    for w in [*bench.waves(), bench.wave(1 << bench.lanes - 1)]:
        w.execute(f"{mnemonic} s1, v2")
        w.s[1] = w.v[2][min(w.active, default=0)]


@covers(r"v_(read|write)lane_b32")
def one_lane(bench, mnemonic, verb):
    for selector in ("s2", "m0", "17"):
        for w in bench.waves():
            lane = {"s2": w.scalar(2), "m0": w.m0, "17": 17}[selector] % w.lanes
            if verb == "read":
                w.execute(f"{mnemonic} s2, v3, {selector}")
                w.s[2] = w.v[3][lane]
            else:
                w.execute(f"{mnemonic} v3, s2, {selector}")
                w.v[3][lane] = w.s[2]


@covers(r"v_permlane(x?)16(_var)?_b32")
def permute_rows(bench, mnemonic, across, by_lane):
    for fetch_inactive, zero in ((0, 0), (0, 1), (1, 0), (1, 1)):
        for w in bench.waves():
            w.execute(
                f"{mnemonic} v{zero}, v1, {'v2' if by_lane else 's2, s3'} op_sel:[{fetch_inactive},{zero}]"
            )
            data, active = w.vector(1), w.active
            selects = w.vector(2) if by_lane else split(w.scalar(2, 2), 4, 16) * 4
            for lane in active:
                source = (lane & 48 ^ 16 * bool(across)) + selects[lane] % 16
                if fetch_inactive or source in active:
                    w.v[zero][lane] = data[source]
                elif zero:
                    w.v[zero][lane] = 0


@covers(r"v_permlane(16|32)_swap_b32")
def swap_rows(bench, mnemonic, distance):
    """The manual has only a whole wave. `fi` and `bound_ctrl` mean what they do for v_permlane16_b32."""
    distance = int(distance)
    for flags in ("", " bound_ctrl:1", " fi:1"):
        for w in bench.waves():
            w.execute(f"{mnemonic} v1, v2{flags}")
            old, active = {number: w.vector(number) for number in (1, 2)}, w.active
            for lane in active:
                own, other = (1, 2) if lane // distance % 2 else (2, 1)
                if "fi" in flags or lane ^ distance in active:
                    w.v[own][lane] = old[other][lane ^ distance]
                elif flags:
                    w.v[own][lane] = 0


@covers(r"v_bitop3_b(16|32)")
def truth_table(bench, mnemonic, size):
    """The tables are the manual's examples, and two with no symmetry."""
    tables = {
        0xEA: lambda a, b, c: a & b | c,
        0xFE: lambda a, b, c: a | b | c,
        0x96: lambda a, b, c: a ^ b ^ c,
        0x02: lambda a, b, c: ~a & ~b & c,
        0xCA: lambda a, b, c: a & b | ~a & c,
    }
    for table, function in tables.items():
        for w in bench.waves():
            high = 16 * (size == "16" and table == 0xCA)
            w.execute(f"{mnemonic} v1, v1, v2, v3 bitop3:{table}" + " op_sel:[0,1,0,1]" * bool(high))
            results = map(function, w.vector(1), [b >> high for b in w.vector(2)], w.vector(3))
            w.write(1, list(results), int(size), high)


@covers("v_permlane64_b32")
def swap_halves(bench, mnemonic):
    for w in bench.waves():
        w.execute(f"{mnemonic} v1, v1")
        w.inert = w.lanes == 32
        if w.lanes == 64:
            w.write(1, w.vector(1)[32:] + w.vector(1)[:32])


@covers(r"ds_(b?)permute(_fi)?_b32")
def permute(bench, mnemonic, backward, fetches_inactive):
    """Before gfx12, RDNA permutes each half of a wave64 alone: LLVM's supportsWaveWideBPermute."""
    span = 32 if bench.generation in (10, 11) else bench.lanes
    for dst, offset in ((0, 0), (2, 20), (1, 260)):
        for w in bench.waves():
            w.execute(f"{mnemonic} v{dst}, v1, v2 offset:{offset}")
            data, results, active = w.vector(2), [0] * w.lanes, w.active
            for lane in active:
                other = lane // span * span + (int(w.v[1][lane]) + offset) // 4 % span
                if not backward:
                    results[other] = data[lane]
                elif other in active or fetches_inactive:
                    results[lane] = data[other]
            w.write(dst, results)


def swizzled(lane, offset, generation):
    low, mask = lane & 31, offset & 31
    if offset >= 0xE000 and generation > 8:
        low = reverse(low, 5) >> mask.bit_count() | low & mask
    elif offset >= 0xC000 and generation > 8:
        rotation = field(offset, 5, 5) * (-1 if offset & 0x400 else 1)
        low = low & mask | low + rotation & ~mask & 31
    elif offset & 0x8000:
        low = low & ~3 | field(offset, 2 * (low % 4), 2)
    else:
        low = (low & mask | field(offset, 5, 5)) ^ field(offset, 10, 5)
    return lane & 32 | low


@covers("ds_swizzle_b32")
def swizzle(bench, mnemonic):
    offsets = [0x801B, 0x80E5, 0x401F, 0x1CD9]
    for offset in offsets + [0xE000, 0xE010, 0xE01F, 0xC020, 0xC421, 0xC0A3] * (bench.generation > 8):
        for w in bench.waves():
            w.execute(f"{mnemonic} v1, v1 offset:{offset}")
            data, active = w.vector(1), w.active
            sources = [swizzled(lane, offset, bench.generation) for lane in range(w.lanes)]
            w.write(1, [data[source] if source in active else 0 for source in sources])


@covers("v_swap_b32")
def swap(bench, mnemonic):
    for other in (1, 2):
        for w in bench.waves():
            w.execute(f"{mnemonic} v1, v{other}")
            first, second = w.vector(1), w.vector(other)
            w.write(1, second)
            w.write(other, first)


@covers("v_swap_b16")
def swap_16(bench, mnemonic):
    for other, one, two in ((2, 0, 0), (2, 0, 16), (2, 16, 0), (1, 0, 16)):
        for w in bench.waves():
            w.execute(f"{mnemonic} v1.{'lh'[one // 16]}, v{other}.{'lh'[two // 16]}")
            first, second = [a >> one for a in w.vector(1)], [a >> two for a in w.vector(other)]
            w.write(1, second, 16, one)
            w.write(other, first, 16, two)


@covers(r"v_(?:movrel(s|d|sd|sd_2)|swaprel)_b32")
def relative_move(bench, mnemonic, relative):
    for index in (0, 1, 9):
        source, dst = {"s": (index, 0), "d": (0, index), "sd": (index, index)}.get(relative, (index, 5))
        for w in bench.waves():
            w.m0 = index if relative in ("s", "d", "sd") else dst << 16 | source | 0x8000FC00
            w.execute(f"{mnemonic} v2, v4")
            moved, old = w.vector(4 + source), w.vector(2 + dst)
            w.write(2 + dst, moved)
            if relative is None:
                w.write(4 + source, old)
