"""Random instruction streams under run, check and profile.

Registers start as a mix of pointers, descriptors, offsets and noise, so that many accesses succeed and many
just miss. The one buffer lies between two pages that cannot be touched, so a stray access ends the process.
"""

import ctypes
import functools
import mmap
import random
import re
import struct
from contextlib import suppress

import numpy as np

import wavetank as wt
from conformance.configurations import CONFIGURATIONS
from tests.timing import rig
from wavetank import isa
from wavetank.isa.encodings import layouts
from wavetank.isa.opcodes import opcodes
from wavetank.semantics import form, splitting
from wavetank.studies.tuning import objects

LENGTH, ROOM = 24, 128  # Instructions, and the dwords that are kept for them.
REGISTERS, BYTES, LDS = 32, 8 * mmap.PAGESIZE, 1024
BUFFERS, IMAGE = (0, 4, 8, 12), 16  # SGPRs.
POINTERS, OFFSETS, RESULTS = (4, 6, 8), (10, 12, 14), (16, 20, 24, 28)  # VGPRs.
NOP, MARK = struct.pack("<I", 0xBF800000), struct.pack("<I", 0xBF80000F)
# What may differ between the modes, by design.
TIMED = re.compile(r"time|getreg|sendmsg")

PROLOGUE = (
    "v_lshlrev_b32 v2, 2, v0\nv_or_b32 v2, s0, v2\nv_mov_b32 v3, s1\n"
    + rig.lines(
        "v_or_b32 v0, {}, v2\nv_mov_b32 v1, s1\nflat_load_dword v{}, v[0:1]",
        [(n << 9, n) for n in range(4, REGISTERS)],
    )
    + "s_waitcnt 0\nv_and_b32 v0, 0x1ff, v2\nv_mov_b32 v1, 0\n"
    + "s_load_dwordx16 s[16:31], s[0:1], 64\n"
    + "s_load_dwordx16 s[0:15], s[0:1], 0\ns_waitcnt 0\ns_mov_b32 m0, s14\n"
)
# The results go into the buffer, where the modes can be compared.
EPILOGUE = "s_waitcnt 0\n" + rig.lines(
    "v_or_b32 v0, {}, v2\nv_mov_b32 v1, v3\nflat_store_dword v[0:1], v{}", [(n << 9, n) for n in RESULTS]
)


@functools.cache
def bench(name, wave):
    """A device, a kernel with room for a stream, where that starts, and the guarded buffer."""
    gpu = wt.Device(name, instruction_budget=3000, threads=1)
    body = PROLOGUE + "s_nop 15\n" + rig.repeated("s_nop 0", ROOM) + EPILOGUE
    (kernel,) = rig.assemble(gpu, [body], wave=wave, vgprs=64, lds=LDS)
    pages = mmap.mmap(-1, BYTES + 2 * mmap.PAGESIZE)
    whole = np.frombuffer(pages, np.uint32)
    for offset in (0, BYTES + mmap.PAGESIZE):
        assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(whole.ctypes.data + offset), mmap.PAGESIZE, 0)
    buffer = gpu.memory.map("the buffer", whole[mmap.PAGESIZE // 4 :][: BYTES // 4], persistent=True)
    return gpu, kernel, kernel.code.image(0).index(MARK, kernel.info.entry), buffer


def contents(rng, address, is_rdna):
    """The SGPRs come from its start, and VGPR n from byte 512 n on."""
    noise = np.random.default_rng(rng.getrandbits(32))
    data, lanes = noise.integers(0, 2**32, BYTES // 4, np.uint32), np.arange(128)

    def offset():
        return rng.choice((0, 0, 0, 64, BYTES - 512, BYTES - 128, BYTES - 16, LDS - 128, -4))

    for first in BUFFERS:
        start = address + offset() * (first > 0)
        flags = rng.choice((0x31016FAC if is_rdna else 0x27FAC,) * 3 + (rng.getrandbits(32),))
        data[first : first + 4] = start & 0xFFFFFFFF, start >> 32, rng.choice((BYTES, 64, 2**32 - 1)), flags
    format = rng.randrange(1, 64) if is_rdna else rng.randrange(1, 15) | rng.choice((0, 4, 7)) << 6
    start, kind = address >> 8 | format << 52, rng.randrange(8, 14) << 28 | 0xFAC
    data[IMAGE : IMAGE + 8] = start & 0xFFFFFFFF, start >> 32, rng.getrandbits(20) & 0x3C01F, kind, 0, 0, 0, 0
    for number in (*POINTERS, *OFFSETS):
        wide = lanes * rng.choice((0, 4, 4, 8)) + offset() * rng.randrange(2) + address * (number in POINTERS)
        data[128 * number :][:256] = *(wide & 0xFFFFFFFF), *(wide >> 32 & 0xFFFFFFFF)
    return data


def aimed(rng, word, decoded):
    """With its addresses in registers that hold some, and its results in others."""
    for operand in decoded.operands:
        is_wide, unit = operand.dwords == 2 and decoded.encoding != "MUBUF", 1
        if operand.role == "addr":
            number = rng.choice(POINTERS if is_wide else OFFSETS)
        elif operand.role == "base" and operand.bits:
            number, unit = (
                IMAGE if operand.dwords == 8 else rng.choice(BUFFERS),
                1 << max(7 - operand.bits[1], 0),
            )
        elif operand.role == "soffset":
            number = IMAGE + 4  # It holds zero.
        elif operand.role in ("dst", "sdst"):
            number = rng.choice(RESULTS) + 8 * (operand.kind is isa.Kind.SGPR)
        else:
            continue
        if operand.bits and operand.kind in (isa.Kind.VGPR, isa.Kind.SGPR) and rng.random() < 0.9:
            position, mask = operand.bits[0], (1 << operand.bits[1]) - 1
            word = word & ~(mask << position) | (number // unit & mask) << position
    return word


def field(rng, name, width):
    if name == "simm16":
        return rng.choice((rng.randrange(-3, 8) & 0xFFFF, rng.getrandbits(16)))
    if width < 5:
        return rng.getrandbits(width) * (rng.random() < 0.3 or name in ("seg", "dmask"))
    if name == "offset" and rng.random() < 0.7:
        return rng.choice((0, 0, 4, 16))
    if rng.random() < 0.12:
        return rng.choice(
            (rng.getrandbits(width), (1 << width) - 1, 0x7D % (1 << width), 0xFA % (1 << width))
        )
    return rng.randrange(0, REGISTERS if width > 5 else 8, rng.choice((1, 2, 2))) + 256 * (
        width == 9 and rng.random() < 0.6
    )


def instruction(rng, target, setting):
    """The bytes of one that the simulator accepts. Encodings that reach memory are the likeliest."""
    tables = opcodes(target)
    every = [each for each in layouts(target).values() if each.prefix and tables.get(each.name)]
    layout = rng.choice(every + [each for each in every if each.name in ("FLAT", "MUBUF", "DS")] * 2)
    numbers = list(tables[layout.name]) + list(tables["GLOBAL"]) * (layout.name == "FLAT")
    for _ in range(40):
        word = rng.getrandbits(96) << 8 * layout.size
        for name, (position, width) in layout.fields.items():
            value = rng.choice(numbers) if name.startswith("op") and width > 3 else field(rng, name, width)
            word = word & ~((1 << width) - 1 << position) | value % (1 << width) << position
        shift = 32 - len(layout.prefix)
        data = (word & ~(2**32 - (1 << shift)) | int(layout.prefix, 2) << shift).to_bytes(24, "little")
        with suppress(wt.Error):
            word = aimed(rng, int.from_bytes(data, "little"), isa.decode(data, 0, target, setting.wave))
            data = word.to_bytes(len(data), "little")
            decoded = isa.decode(data, 0, target, setting.wave)
            splitting.split(decoded, setting)
            return data[: decoded.size]
    return NOP


def stream(rng: random.Random):
    gpu, kernel, start, buffer = bench(*rng.choice(CONFIGURATIONS))
    descriptor, initial = kernel.info.descriptor, contents(rng, buffer.address, gpu.chip.has("wgp"))
    setting = form.Setting(
        gpu.target.base, descriptor.wave, descriptor.vgprs, descriptor.accum_offset, descriptor.mode
    )
    items = rng.choice((descriptor.wave, descriptor.wave, 5, 128))
    code, address = {}, start
    for _ in range(LENGTH):
        code[address] = instruction(rng, gpu.target, setting)
        address += len(code[address])

    def attempt(way):
        """What it left in the buffer, or its error."""
        buffer.data[:] = initial
        launch = gpu.load(objects.patched(kernel.code, kernel.info, code, 0, 0))["k0"][1, items]
        try:
            result = getattr(launch, way)(np.uint64(buffer.address), np.int32(0))
        except wt.Error as error:
            return error
        str(result)
        return buffer.data.tobytes()

    # Each fault is tried in every mode, and is then taken out, so that what follows it runs too.
    while isinstance(plain := attempt("__call__"), wt.Error):
        attempt("check"), attempt("profile")
        pc = getattr(plain, "pc", None) or int(re.findall(r"at (0x\w+)|$", str(plain))[0] or "0", 16)
        left = [place for place in code if code[place][:4] != NOP]
        culprit = pc if pc in left else left[-1]
        code[culprit] = NOP * (len(code[culprit]) // 4)
    attempt("check")
    timed, text = attempt("profile"), isa.disassemble(b"".join(code.values()), gpu.target, descriptor.wave)
    if (
        items <= descriptor.wave
        and not TIMED.search(" ".join(text))
        and not isinstance(timed, wt.UnsupportedInstruction)
    ):
        assert timed == plain, "\n".join([f"run and profile differ on {gpu.name}:", *text])


CASES = [stream]
