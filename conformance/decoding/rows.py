"""Rows of machine code that LLVM takes for valid, made without our tables.

Each opcode of each encoding is tried with a few sets of operands. The first instruction of each shape is a
seed, and its variants differ from it in one bit, in a few, or in the kind of a source.
"""

import random
import re

from conformance.decoding import llvm

SIZE = 20  # Room for the longest instruction, with bytes that serve as a literal or as DPP.
_TAIL = 0xFF00_1B18 * (1 << 32 | 1 << 64 | 1 << 96 | 1 << 128)
# Literal, SDWA, DPP16, DPP8, inline constants, SCC, and scalar registers of each kind.
_SOURCES = (255, 249, 250, 233, 234, 128, 193, 242, 248, 253, 4, 106, 108, 124, 125, 126)
# What LLVM marks as invalid, and what it lets pass though the manuals give it no meaning: a read-only source
# as the destination, LDS as a source of VOPD, and halves of an attribute.
_UNDEFINED = re.compile(r"/\*|^v_(cmp|readlane|s_)\w+ src_|^v_dual.*src_lds_direct|^v_interp.*attr.*op_sel")


def _vop3(*sources):
    return sum(code << 32 + 9 * index for index, code in enumerate(sources))


def _encodings(generation):
    """For each: its fixed bits, the position and count of its opcodes, and operands to try."""
    gcn = generation == 9
    sources = [(264, 272, 280), (264, 272), (264,), (), (264, 4, 6), (264, 4), (2, 4), (2,), (264, 272, 6)]
    vop3 = [_vop3(*each) for each in sources]
    lds = [
        a << 33 | b << 43 | c << 52 | d << 61 for d in (1, 0) for a in (1, 0) for b in (1, 0) for c in (1, 0)
    ]
    yield 2 << 30, 23, 96, [0x080402, 0x0402]
    yield 0xB << 28, 23, 29, [0x80002, 0x7C0002]
    yield 0x17D << 23, 8, 256, [0x80002, 0x80000, 2, 0, 0x7D, 0xC1, 0x8007D, 0x800C1]
    yield 0x17E << 23, 16, 128, [0x402]
    yield 0x17F << 23, 16, 128, [1, 0]
    yield 0, 25, 62, [32 << 17 | 16 << 9 | 264, 0]
    yield 0x3E << 25, 17, 256, [16 << 9 | 264]
    yield 0x3F << 25, 9, 256, [32 << 17 | 264, 0]
    yield (0x34 if gcn else 0x35) << 26, 16, 1024, [each | dst for each in vop3 for dst in (32, 0x7E, 0)]
    highs = (3 << 59 | 1 << 14, 0, 3 << 59, 1 << 14)
    yield 0x1A7 << 23 if gcn else 0xCC << 24, 16, 128, [each | 32 | high for each in vop3 for high in highs]
    yield 0x36 << 26, 18 - gcn, 256, [each | gds << 17 - gcn for gds in (0, 1) for each in lds]
    if gcn:
        scales = 0x1A7 << 23 | 44 << 16 | _vop3(296, 297)
        yield scales | (0x1A7 << 23 | 32 | 1 << 11 | vop3[0]) << 64, 80, 128, [0]
    else:
        y = (273 | 1 << 17 | 4 << 24) << 32
        for operands in (264 | 16 << 9, 264):
            yield 0x32 << 26 | operands | y | 18 << 41, 22, 16, [0]
        yield 0x32 << 26 | 8 << 22 | 264, 17, 32, [y | 18 << 41, y]
        yield 0xCD << 24, 16, 128, vop3[:1]
        yield 0xCE << 24, 20, 4, [1]
    yield (0x31 if gcn else 0x3E) << 26, 0, 16, [0x04030201 << 32]
    yield from _memory_of_gfx12() if generation == 12 else _memory(gcn)


def _memory(gcn):
    yield (0x30 if gcn else 0x3D) << 26, 18, 256, [16 << 6 | 2, 0, 16 << 6, 2]
    registers = [
        2 << 32 | 8 << 40 | 32 << 56,
        2 << 32 | 32 << 56,
        2 << 32 | 8 << 40,
        2 << 32,
        32 << 56,
        8 << 40,
    ]
    for segment in range(3):
        bases = [0 if gcn and not segment else 0x7F if gcn else 0x7C, 4]
        operands = [
            base << 48 | each | glc for base in bases for each in registers for glc in (0, 1 << 14 + 2 * gcn)
        ]
        yield 0x37 << 26 | segment << 16 - 2 * gcn, 18, 128, operands
    yield 0x38 << 26, 18, 128, [8 << 40 | 2 << 48, 0, 2 << 48 | 1 << 16, 8 << 40 | 2 << 48 | 1 << 14]
    yield 0x3A << 26, 15, 16, [8 << 40 | 2 << 48]
    yield (
        0x3C << 26,
        18,
        256 >> gcn,
        [mask << 8 | 8 << 40 | 2 << 48 | x for mask in (1, 3, 15) for x in (0, 0x8080, 6 << 2)],
    )


def _memory_of_gfx12():
    yield 0x3D << 26, 13, 64, [16 << 6 | 2 | 8 << 57, 0, 16 << 6 | 8 << 57]
    registers = [
        32 << 32 | 2 << 64,
        8 << 55 | 2 << 64,
        32 << 32 | 8 << 55 | 2 << 64 | 1 << 52,
        32 << 32,
        8 << 55,
        0,
    ]
    for prefix in (0xEC, 0xED, 0xEE):
        yield (
            prefix << 24,
            14,
            256,
            [base | each | sve << 49 for base in (0x7C, 4) for each in registers for sve in (0, 1)],
        )
    resource = 32 << 32 | 8 << 41
    yield 0x31 << 26, 14, 256, [4 | resource | 1 << 55 | x for x in (0, 1 << 52, 1 << 62 | 2 << 64)]
    for prefix in (0x34, 0x39):
        yield prefix << 26, 14, 256, [mask << 22 | resource | x for mask in (1, 3, 15) for x in (0, 16, 6)]


def _valid(words, target, wave):
    """The rows whose text assembles to an instruction that prints the same."""
    rows = llvm.disassemble([word.to_bytes(SIZE, "little") for word in dict.fromkeys(words)], target, wave)
    texts = dict.fromkeys(text for text in rows.values() if not _UNDEFINED.search(text))
    again = llvm.disassemble(llvm.assemble(texts, target, wave), target, wave)
    return {code: text for code, text in again.items() if text in texts}


def _variants(code, rng, count):
    word, bits = int.from_bytes(code, "little"), 8 * len(code)
    word |= _TAIL >> bits << bits
    for bit in range(bits):
        yield word ^ 1 << bit
    for position in (0, 8, 32, 41, 50):
        width = 9 if position in (32, 41, 50) or not word >> 31 & 1 else 8
        for source in _SOURCES if position + width <= bits else ():
            yield word & ~((1 << width) - 1 << position) | source << position
    for _ in range(count):
        yield word ^ sum(1 << bit for bit in rng.sample(range(bits), rng.randint(2, 5)))


def _shape(text):
    """An instruction's mnemonic and form, without its numbers."""
    mnemonic, _, rest = text.partition(" ")
    return mnemonic, *re.findall(r"\bv_\w+|\boff\b|dpp8|TH_ATOMIC_RETURN|\bglc\b|\bsc0\b|\blds\b", rest)


def _first_of_each_shape(rows):
    return {_shape(text): code for code, text in reversed(rows.items())}


def generated(target, generation, wave, share=1.0):
    """Each row's bytes and LLVM's text: those of every opcode, and the variants of a seeded share of them."""
    rng = random.Random(f"{target} {wave}")
    words = (
        fixed | opcode << position | operands
        for fixed, position, count, fills in _encodings(generation)
        for opcode in range(count)
        for operands in fills
    )
    rows, varied = _valid(words, target, wave), set()
    # The first round finds the forms with DPP and SDWA, and the second varies those.
    for _ in range(2):
        seeds = {shape: code for shape, code in _first_of_each_shape(rows).items() if shape not in varied}
        varied |= seeds.keys()
        chosen = [code for code in seeds.values() if rng.random() < share]
        rows |= _valid((word for code in chosen for word in _variants(code, rng, 8)), target, wave)
    return rows
