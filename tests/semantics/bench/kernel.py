"""The kernel that loads a wave's state from a record, calls one instruction, and stores the state again."""

import functools
import re
from dataclasses import dataclass

from wavetank import isa

SGPRS = 32  # Those that tests may use.
EXEC, VCC, SCC, M0, MODE, SLOT = 32, 34, 36, 37, 38, 39  # In the record, and the SGPRs that hold them.
MEMORY_BYTES = LDS_BYTES = 4096
SCRATCH_BYTES = 64  # For each lane.
DEFAULT_MODE = 0x3F0  # Compilers' choice: denormals, DX10 clamp and IEEE.
# A descriptor's last dword.
RAW_BUFFER = {8: 0x00027FAC, 9: 0x00027FAC, 10: 0x31016FAC, 11: 0x31016FAC, 12: 0x30016FAC}
_DRIVER_BYTES = 8192
_SLOT_BYTES = 128


@dataclass(frozen=True)
class Shape:
    """A machine, and how much of it the record holds."""

    target: str
    lanes: int
    vgprs: int
    agprs: int
    memory: bool

    @functools.cached_property
    def parts(self):
        """Where each lies in the record, in dwords. Those that each lane has are stored lane by lane."""
        sizes = {"s": 64, "v": self.vgprs * self.lanes, "a": self.agprs * self.lanes}
        if self.memory:
            scratch = SCRATCH_BYTES // 4 * self.lanes
            sizes |= {"scratch": scratch, "lds": LDS_BYTES // 4, "memory": MEMORY_BYTES // 4}
        parts, start = {}, 0
        for name, size in sizes.items():
            parts[name] = slice(start, start + size)
            start += size
        return parts

    @functools.cached_property
    def dwords(self):
        return max(part.stop for part in self.parts.values())

    @property
    def generation(self):
        return int(self.target[3:-2])

    @property
    def architected_scratch(self):
        return self.target in ("gfx942", "gfx950") or self.generation >= 11


def source(shape, texts):
    """Each text has a slot of its own, after the driver. A semicolon parts its instructions."""
    lines = [".text", ".globl bench", ".p2align 8", ".type bench,@function", "bench:", *_driver(shape)]
    for slot, text in enumerate(texts):
        lines += [f".org bench + {_slot_offset(slot)}", *text.split("; "), "s_setpc_b64 s[44:45]"]
    if shape.generation == 12:  # A buffer's scalar offset can no longer be a constant.
        lines = [re.sub(r"^(t?buffer_.*s\[\d+:\d+\], )0\b", r"\1null", line) for line in lines]
    return "\n".join([*lines, *_descriptor(shape), ""])


def mnemonics(shape, kernel, count):
    """What the assembler made of each text, since it accepts other names than the target's own."""
    image = bytes(kernel.code.image(0))
    for slot in range(count):
        address, found = kernel.info.entry + _slot_offset(slot), set()
        while True:
            instruction = isa.decode(image, address, shape.target, shape.lanes)
            if instruction.mnemonic == "s_setpc_b64" and instruction.operands[0].number == 44:
                break
            found |= {instruction.mnemonic, (instruction.partner or instruction).mnemonic}
            address += instruction.size
        yield found


def _slot_offset(slot):
    return _DRIVER_BYTES + slot * _SLOT_BYTES


def _driver(shape):
    """s[40:43] describes the record, and s[48:51] scratch. The VGPRs after the tests' are the driver's."""
    lane, spare = f"v{shape.vgprs}", f"v{shape.vgprs + 1}"
    all_lanes = "s_mov_b64 exec, -1" if shape.lanes == 64 else "s_mov_b32 exec_lo, -1"
    special = {EXEC: "exec_lo", EXEC + 1: "exec_hi", VCC: "vcc_lo", VCC + 1: "vcc_hi", M0: "m0"}
    arguments, group = ("s[0:1]", "s2") if shape.architected_scratch else ("s[4:5]", "s8")
    group = "ttmp9" if shape.generation == 12 else group
    yield from _scratch_setup(shape)
    yield f"s_load_dwordx2 s[40:41], {arguments}, 0"
    yield f"s_mul_i32 s46, {group}, {4 * shape.dwords}"
    yield "s_waitcnt lgkmcnt(0)"
    yield "s_add_u32 s40, s40, s46"
    yield "s_addc_u32 s41, s41, 0"
    yield f"s_mov_b32 s42, {4 * shape.dwords}"
    yield f"s_mov_b32 s43, {RAW_BUFFER[shape.generation]}"
    yield f"v_mov_b32 {lane}, v0"
    yield from _move_vectors(shape, "load")
    yield "s_load_dwordx16 s[0:15], s[40:41], 0"
    yield "s_load_dwordx16 s[16:31], s[40:41], 64"
    yield "s_load_dwordx8 s[32:39], s[40:41], 128"
    yield "s_waitcnt lgkmcnt(0)"
    yield "s_getpc_b64 s[46:47]"
    yield f".Lhere: s_mul_i32 s52, s{SLOT}, {_SLOT_BYTES}"
    yield f"s_add_u32 s52, s52, {_DRIVER_BYTES} - (.Lhere - bench)"
    yield "s_add_u32 s46, s46, s52"
    yield "s_addc_u32 s47, s47, 0"
    yield f"s_setreg_b32 hwreg(HW_REG_MODE), s{MODE}"
    yield from (f"s_mov_b32 {name}, s{number}" for number, name in special.items())
    yield f"s_cmp_lg_u32 s{SCC}, 0"
    yield "s_swappc_b64 s[44:45], s[46:47]"
    yield f"s_cselect_b32 s{SCC}, 1, 0"
    yield from (f"s_mov_b32 s{number}, {name}" for number, name in special.items())
    yield f"s_getreg_b32 s{MODE}, hwreg(HW_REG_MODE)"
    yield f"s_setreg_imm32_b32 hwreg(HW_REG_MODE), {DEFAULT_MODE}"
    yield all_lanes
    yield "s_waitcnt 0"
    for number in range(SLOT):
        yield f"v_mov_b32 {spare}, s{number}"
        yield f"buffer_store_dword {spare}, off, s[40:43], 0 offset:{4 * number}"
    yield from _move_vectors(shape, "store")
    yield "s_endpgm"


def _scratch_setup(shape):
    """As AMDGPUUsage's "Kernel Prolog" has it."""
    if shape.architected_scratch or not shape.memory:
        return
    yield from ("s_add_u32 s48, s0, s9", "s_addc_u32 s49, s1, 0", "s_mov_b64 s[50:51], s[2:3]")
    if shape.generation == 8:
        yield from ("s_mov_b32 flat_scratch_lo, s7", "s_add_u32 s6, s6, s9")
        yield "s_lshr_b32 flat_scratch_hi, s6, 8"
    elif shape.generation == 9:
        yield from ("s_add_u32 flat_scratch_lo, s6, s9", "s_addc_u32 flat_scratch_hi, s7, 0")
    else:
        yield from ("s_add_u32 s6, s6, s9", "s_addc_u32 s7, s7, 0")
        yield "s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s6"
        yield "s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s7"


def _move_vectors(shape, verb):
    """Between the record and the VGPRs, AGPRs, scratch and LDS."""
    lane, offset, address, data = (shape.vgprs + index for index in (0, 1, 2, 4))
    quad, loading = f"v[{data}:{data + 3}]", verb == "load"
    yield "s_mov_b32 m0, -1"
    for name, part in shape.parts.items():
        each = (part.stop - part.start) // shape.lanes
        if name in ("s", "memory") or not each:
            continue
        yield f"s_mov_b32 s52, {4 * part.start}"
        yield f"v_mul_u32_u24 v{offset}, {4 * each}, v{lane}"
        yield f"v_mov_b32 v{address}, v{offset}"
        for first in range(0, each, 4):
            registers = f"v[{first}:{first + 3}]" if name == "v" else quad
            record = f"buffer_{verb}_dwordx4 {registers}, v{offset}, s[40:43], s52 offen offset:{4 * first}"
            if name == "lds":
                own = [f"ds_write_b128 v{address}, {quad}" if loading else f"ds_read_b128 {quad}, v{address}"]
                own[0] += f" offset:{4 * first}"
            else:
                own = [_move_dword(shape, name, loading, first + i, f"v{data + i}") for i in range(4)]
            yield from [record, "s_waitcnt 0", *own] if loading else [*own, "s_waitcnt 0", record]


def _move_dword(shape, part, loading, index, register):
    if part == "v":
        return ""
    if part == "a":
        write, read = f"write_b32 a{index}, {register}", f"read_b32 {register}, a{index}"
        return f"v_accvgpr_{write if loading else read}"
    if shape.architected_scratch:
        store, load = f"store_dword off, {register}", f"load_dword {register}, off"
        return f"scratch_{store if loading else load}, off offset:{4 * index}"
    return f"buffer_{'store' if loading else 'load'}_dword {register}, off, s[48:51], 0 offset:{4 * index}"


def _descriptor(shape):
    vgprs = shape.vgprs + 8
    settings = {"next_free_vgpr": vgprs + shape.agprs, "next_free_sgpr": 56}
    settings |= {"kernarg_size": 8, "user_sgpr_kernarg_segment_ptr": 1, "float_denorm_mode_32": 3}
    if shape.memory:
        settings |= {"group_segment_fixed_size": LDS_BYTES, "private_segment_fixed_size": SCRATCH_BYTES}
    if shape.architected_scratch:
        settings["enable_private_segment"] = int(shape.memory)
    else:
        settings |= {"user_sgpr_private_segment_buffer": 1, "user_sgpr_flat_scratch_init": 1}
        settings["system_sgpr_private_segment_wavefront_offset"] = int(shape.memory)
    if shape.target == "gfx908":  # It has as many AGPRs as VGPRs.
        settings["next_free_vgpr"] = max(vgprs, shape.agprs)
    elif shape.target in ("gfx90a", "gfx942", "gfx950"):
        settings["accum_offset"] = vgprs
    if shape.generation >= 10:
        settings["wavefront_size32"] = int(shape.lanes == 32)
    fields = [f".amdhsa_{name} {value}" for name, value in settings.items()]
    return [".rodata", ".p2align 6", ".amdhsa_kernel bench", *fields, ".end_amdhsa_kernel"]
