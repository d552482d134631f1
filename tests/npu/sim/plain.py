"""A plain, slow reading of the NPU's specification, in Python numbers. It shares no code with wavetank."""

import math
import struct
from fractions import Fraction

L2_WORDS, HOST_WORDS = 114_688, 131_072
ALIGN, ACCM, SCALE, UPDATE = 32, 16, 8, 4


class PlainFault(Exception):
    """Its argument is the class of the fault."""


def ceil(a, b):
    return (a + b - 1) // b


def bits(word, high, low):
    return word >> low & (1 << high - low + 1) - 1


def value(bf16):
    return struct.unpack("<f", struct.pack("<I", bf16 << 16))[0]


def round_to(x, significand_bits):
    """To nearest, ties to even, in a format with binary32's exponents."""
    if x == 0 or math.isinf(x):
        return x
    step = Fraction(2) ** (max(math.frexp(x)[1], -125) - significand_bits)
    magnitude = round(Fraction(abs(x)) / step) * step
    return math.copysign(math.inf if magnitude >= 2**128 else float(magnitude), x)


def to_bf16(x):
    return struct.unpack("<I", struct.pack("<f", round_to(round_to(x, 24), 8)))[0] >> 16


def align(block):
    largest = max(bits(element, 14, 7) for element in block)
    integers = []
    for element in block:
        e, f = bits(element, 14, 7), bits(element, 6, 0)
        magnitude = ((f + 128 if e else f) * 4096) >> (largest - e)
        integers.append(-magnitude if element >> 15 else magnitude)
    return integers, largest


def output(row, weights, scales, g, aligned, old):
    """One result's bits, from a row of 16-bit elements, its weights, and its scales' bits or None."""
    t = 0.0
    for start in range(0, len(row), 32):
        block = row[start : start + 32]
        a, e = align(block) if aligned else ([x - 65536 * (x >> 15) for x in block], 146)
        p = sum(x * w for x, w in zip(a, weights[start:], strict=False))
        scale = 1 if scales is None else Fraction(value(scales[start // g if g else 0]))
        term = p * Fraction(2) ** (e - 146) * scale
        assert Fraction(float(term)) == term
        t += float(term)
    return to_bf16(t if old is None else t + value(old))


def packet(weights, scale_bits):
    data = bytearray()
    for row in weights:
        padded = [*row, *[0] * (-len(row) % 32)]
        data += bytes(
            low & 15 | (high & 15) << 4 for low, high in zip(padded[::2], padded[1::2], strict=True)
        )
    for row in scale_bits or ():
        data += struct.pack(f"<{len(row)}H", *row)
    return bytes(data)


def require(condition, kind):
    if not condition:
        raise PlainFault(kind)


def require_finite(elements):
    require(all(math.isfinite(value(element)) for element in elements), "value")


class Plain:
    def __init__(self):
        self.memory = [{}, {}]  # By direction bit: the words that are not zero.
        self.tables = [[(0, 0, 0)] * 64, [(0, 0, 0)] * 64]
        self.queues = [[], []]  # By opcode.
        self.now = 0
        self.copies = []  # Each copy's end, and the ranges that it reads and writes.

    @property
    def cycles(self):
        return max([self.now, *(end for end, _, _ in self.copies)])

    def word(self, side, address):
        require(address < (HOST_WORDS, L2_WORDS)[side], "address")
        return self.memory[side].get(address, [0] * 8)

    def row(self, address, count):
        return [element for index in range(ceil(count, 8)) for element in self.word(1, address + index)][
            :count
        ]

    def step(self, word):
        opcode = bits(word, 63, 60)
        require(opcode <= 3, "encoding")
        (self.product, self.product, self.memcpy, self.memset)[opcode](word)

    def wait(self, reads, writes):
        def meet(these, those):
            return any(s == t and a <= d and c <= b for s, a, b in these for t, c, d in those)

        for end, its_reads, its_writes in self.copies:
            if meet(reads + writes, its_writes) or meet(writes, its_reads):
                self.now = max(self.now, end)

    def memset(self, word):
        select = bits(word, 59, 58)
        require(not word & 1 and select != 2 and not (select == 3 and bits(word, 57, 0)), "encoding")
        if select == 3:
            self.tables = [[(0, 0, 0)] * 64, [(0, 0, 0)] * 64]
        else:
            self.tables[select][bits(word, 57, 52)] = (
                bits(word, 51, 35),
                bits(word, 34, 18),
                bits(word, 17, 1),
            )
        self.now += 1

    def memcpy(self, word):
        source, target, aux = bits(word, 59, 59), bits(word, 58, 58), bits(word, 23, 7)
        dest, src = bits(word, 57, 41), bits(word, 40, 24)
        require(source or target, "encoding")
        x, y, z = self.tables[0][bits(word, 6, 1)]
        require(x and y and z, "shape")
        width = ceil(x, 8)
        pitches = [width, width * y] * 2
        if aux:
            pitches = struct.unpack("<4I", struct.pack("<8H", *self.word(1, aux)))
        places = [(plane, row, index) for plane in range(z) for row in range(y) for index in range(width)]
        taken = [src + plane * pitches[1] + row * pitches[0] + index for plane, row, index in places]
        given = [dest + plane * pitches[3] + row * pitches[2] + index for plane, row, index in places]
        data = [self.word(source, address) for address in taken]
        self.word(target, max(given))
        require(len(set(given)) == len(given), "address")
        self.memory[target].update(zip(given, data, strict=True))

        reads = [(source, min(taken), max(taken))] + [(1, aux, aux)] * bool(aux)
        writes = [(target, min(given), max(given))]
        self.wait(reads, writes)
        end = self.cycles + 1 + (len(data) if source and target else ceil(16 * len(data), 10))
        self.copies.append((end, reads, writes))
        self.now = self.now + 1 if word & 1 else end

    def product(self, word):
        opcode, dest, src, flags = (
            bits(word, 63, 60),
            bits(word, 59, 43),
            bits(word, 42, 26),
            bits(word, 25, 20),
        )
        require(not flags & 3 and not bits(word, 7, 7) and not bits(word, 2, 0), "encoding")
        (x, y, z), (k, n, g) = self.tables[0][bits(word, 13, 8)], self.tables[1][bits(word, 19, 14)]
        m, blocks = y * z, ceil(k, 32)
        require(x and m and n and x == k and g % 32 == 0 and (opcode == 1 or m == 1), "shape")
        rows = [self.row(src + row * ceil(k, 8), k) for row in range(m)]
        olds = [self.row(dest + row * ceil(n, 8), n) for row in range(m)]
        groups = (ceil(k, g) if g else 1) if flags & SCALE else 0
        queue = self.queues[opcode]
        require(queue and len(queue[0]) == n * (16 * blocks + 2 * groups), "weights")
        nibbles = [(byte >> shift & 15 ^ 8) - 8 for byte in queue[0][: 16 * n * blocks] for shift in (0, 4)]
        scales = struct.unpack(f"<{n * groups}H", queue[0][16 * n * blocks :])
        require_finite(scales)
        for row, old in zip(rows, olds, strict=True):
            require_finite((row if flags & ALIGN else []) + (old if flags & ACCM else []))

        for index, (row, old) in enumerate(zip(rows, olds, strict=True)):
            results = [
                output(
                    row,
                    nibbles[32 * blocks * j : 32 * blocks * (j + 1)],
                    scales[groups * j : groups * (j + 1)] or None,
                    g,
                    flags & ALIGN,
                    old[j] if flags & ACCM else None,
                )
                for j in range(n)
            ] + [0] * 7
            for part in range(ceil(n, 8)):
                self.memory[1][dest + index * ceil(n, 8) + part] = results[8 * part : 8 * part + 8]
        if flags & UPDATE:
            self.tables[0][bits(word, 13, 8)] = n, y, z

        self.wait([(1, src, src + m * ceil(k, 8) - 1)], [(1, dest, dest + m * ceil(n, 8) - 1)])
        lanes = bits(word, 6, 3).bit_count() or 4
        gemm = blocks * ceil(n, 8 * lanes) * (m + 62 + 8 * lanes) - 1
        traffic = m * (ceil(k, 8) + ceil(n, 8) * (2 if flags & ACCM else 1))
        self.now += 1 + max(
            gemm if opcode else blocks * ceil(n, lanes) + 5, ceil(len(queue.pop(0)), 20), traffic
        )
