"""Branches, hardware registers, timers, and the instructions that change nothing."""

import wavetank as wt
from tests.semantics.bench.kernel import DEFAULT_MODE
from tests.semantics.cases import covers
from tests.semantics.reference.bits import field, names

_MARK = "s_movk_i32 s20, 7"  # Shows whether a branch skipped it.
_WAITS_AND_HINTS = {
    """s_{barrier,wakeup,icache_inv,ttracedata,wait_idle,gl1_inv} s_dcache_{inv,wb}{,_vol} ds_nop
    v_{nop,clrexcp,pipeflush} buffer_{wbinvl1,wbinvl1_vol,wbl2,invl2,inv,gl0_inv,gl1_inv}
    global_{inv,wb,wbinv}""": "",
    """s_{nop,sleep,setprio,incperflevel,decperflevel,waitcnt,version,clause,inst_prefetch,ttracedata_imm}
    s_{waitcnt_depctr,delay_alu,set_inst_prefetch_distance,sleep_var}
    s_wait_{alu,loadcnt,storecnt,samplecnt,bvhcnt,expcnt,dscnt,kmcnt,loadcnt_dscnt,storecnt_dscnt}""": "1",
    "s_barrier_{signal,wait}": "-1",  # In a group of one wave. test_groups.py has several.
    "s_prefetch_{inst,data}": "s[2:3], 0x100, s4, 3",
    "s_prefetch_{inst,data}_pc_rel": "0x100, null, 3",
    "s_buffer_prefetch_data": "s[4:7], 0x100, s4, 3",
    "s_waitcnt_{vscnt,vmcnt,expcnt,lgkmcnt}": "null, 0",
    "s_atc_probe": "7, s[2:3], 0",
    "s_atc_probe_buffer": "7, s[4:7], 0",
    "s_dcache_discard{,_x2}": "s[2:3], 0",
}
_INERT = {name: operands for pattern, operands in _WAITS_AND_HINTS.items() for name in names(pattern)}


@covers(_INERT)
def inert(bench, mnemonic):
    for w in bench.waves():
        w.execute(f"{mnemonic} {_INERT[mnemonic]}")
        w.inert = True


@covers(r"s_branch|s_cbranch_(scc0|scc1|vccz|vccnz|execz|execnz)")
def branch(bench, mnemonic, condition):
    """A wave32 ignores the high halves of VCC and EXEC."""
    for mask in (0, 1, 1 << 31, 1 << 32, 1 << 63):
        for text in (
            f"{mnemonic} 1f; {_MARK}; 1:",
            f"s_cmp_lg_u32 s9, 0; s_branch 2f; 1: s_branch 3f; 2: {mnemonic} 1b; {_MARK}; 3:",
        ):
            w = bench.wave()
            w.scc = w.s[9] = mask & 1
            w.vcc, w.exec = (mask, w.exec) if "vcc" in mnemonic else (w.vcc, mask)
            w.execute(text)
            is_set = bool(w.scc if "scc" in mnemonic else mask & bench.everyone)
            if condition and is_set != condition.endswith(("1", "nz")):
                w.s[20] = 7
            w.inert = not condition


@covers(r"s_(getpc|setpc|swappc|call)_b64")
def jump(bench, mnemonic, kind):
    """s[46:47] is the address of the text, so subtracting it gives offsets."""
    w = bench.wave()
    aim = "s_add_u32 s2, s46, 16; s_addc_u32 s3, s47, 0"
    text, offset = {
        "getpc": (f"s_nop 0; {mnemonic} s[2:3]", 8),
        "call": (f"{mnemonic} s[2:3], 1f; {_MARK}; 1:", 4),
        "setpc": (f"{aim}; {mnemonic} s[2:3]; {_MARK}", 16),
        "swappc": (f"{aim}; {mnemonic} s[2:3], s[2:3]; {_MARK}", 12),
    }[kind]
    w.execute(f"{text}; s_sub_u32 s2, s2, s46; s_subb_u32 s3, s3, s47")
    w.set_scalar(2, offset, 2)
    w.scc = 0


@covers("s_endpgm")
def end(bench, mnemonic):
    """The driver never gets to store the state."""
    w = bench.wave()
    w.execute(f"{_MARK}; {mnemonic}")
    w.inert = True


@covers("v_illegal|s_code_end")
def illegal(bench, mnemonic):
    w = bench.wave()
    w.execute(mnemonic)
    w.error = wt.KernelFault, "illegal instruction"


@covers("s_barrier_signal_isfirst|s_alloc_vgpr")
def turned_down(bench, mnemonic):
    """A wave that is alone has no barrier, and one that was launched with its VGPRs gets no more."""
    w = bench.wave()
    w.scc = 1
    w.execute(f"{mnemonic} {-1 if 'barrier' in mnemonic else 64}")
    w.scc = 0


@covers("s_get_barrier_state")
def barrier_state(bench, mnemonic):
    w = bench.wave()
    w.execute(f"{mnemonic} s1, -1")
    w.s[1] = 1 << 4 | 1


@covers("s_trap")
def trap(bench, mnemonic):
    for number, error in {2: (wt.KernelFault, "trapped"), 3: (wt.UnsupportedInstruction, "debugger")}.items():
        w = bench.wave()
        w.execute(f"{mnemonic} {number}")
        w.error = error


@covers("s_sendmsg")
def message(bench, mnemonic):
    """The only one that compute kernels send frees their VGPRs, just before they end."""
    w = bench.wave()
    w.execute(f"{mnemonic} sendmsg(MSG_INTERRUPT)")
    w.error = wt.UnsupportedInstruction, "messages"
    if bench.generation >= 11:
        w = bench.wave()
        w.execute(f"{mnemonic} sendmsg(MSG_DEALLOC_VGPRS)")


@covers(r"s_cbranch_([ig]_fork|join)")
def fork_and_join(bench, mnemonic, kind):
    """Each path records its EXEC and its turn. The one with fewer lanes goes first."""
    aim = "s_add_u32 s24, s46, 28; s_addc_u32 s25, s47, 0"
    fork = "s_cbranch_g_fork s[22:23], s[24:25]" if kind == "g_fork" else "s_cbranch_i_fork s[22:23], 1f"
    path = "s_mov_b64 s[{0}:{1}], exec; s_lshl_b32 s9, s9, 4; s_or_b32 s9, s9, {2}"
    text = f"{aim}; {fork}; {path.format(10, 11, 1)}; s_branch 2f; 1: {path.format(12, 13, 2)}"
    text += "; 2: s_cbranch_join s8; s_mov_b64 s[24:25], 0; s_mov_b64 s[2:3], 0"
    for exec, passing in ((-1, -1), (-1, 0), (-1, 0xFF), (-1, ~0xFF), (0xFF, 0x0F0F), (0xF0, 0xFF)):
        w = bench.wave(exec)
        w.set_scalar(8, 0, 2)
        w.set_scalar(22, passing, 2)
        w.execute(text)
        paths = [(12, 2, w.exec & passing), (10, 1, w.exec & ~passing)]
        paths = sorted((path for path in paths if path[2]), key=lambda path: path[2].bit_count())
        for register, mark, lanes in paths:
            w.set_scalar(register, lanes, 2)
            w.s[9], w.exec = w.s[9] << 4 | mark, lanes
        if len(paths) == 2:  # The stack entry is the second path's EXEC, and then its PC.
            w.set_scalar(0, paths[1][2], 2)
        w.s[2:4], w.s[24:26], w.scc = 0, 0, 1


@covers(r"s_subvector_loop_(?:begin|end)")
def subvector_loop(bench, mnemonic):
    """The body runs for each half of the wave that has a lane on, with the other half off."""
    body = "s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s2, exec_lo; s_mov_b32 s3, exec_hi"
    for exec in (0, 0x5, 0x3 << 32, 0x3 << 32 | 0x5):
        w = bench.wave()
        w.exec = exec
        w.execute(f"s_subvector_loop_begin s0, 2f; 1: {body}; s_subvector_loop_end s0, 1b; 2:")
        for half in (exec & 0xFFFFFFFF, exec >> 32 << 32):
            if half:
                w.s[4:6] = w.s[2:4]
                w.set_scalar(2, half, 2)
                w.s[0] = exec & 0xFFFFFFFF if exec >> 32 else 0


@covers("s_getreg_b32")
def get_register(bench, mnemonic):
    for offset, size in ((0, 32), (2, 5), (9, 1)):
        w = bench.wave()
        w.mode = 0x2B6
        w.execute(f"{mnemonic} s1, hwreg(HW_REG_MODE, {offset}, {size})")
        w.s[1] = field(0x2B6, offset, size)
    for exec, vcc in ((0, 1), (1, 0)):
        w = bench.wave(exec)
        w.vcc = vcc
        scc = "HW_REG_STATE_PRIV, 9" if bench.generation == 12 else "HW_REG_STATUS, 0"
        w.execute(f"{mnemonic} s1, hwreg({scc}, 1); {mnemonic} s2, hwreg(HW_REG_STATUS, 9, 2)")
        w.s[1], w.s[2] = w.scc, (not exec) | (not vcc) << 1


@covers(r"s_setreg(_imm32|)_b32")
def set_register(bench, mnemonic, literal):
    for offset, size, value in ((0, 4, 0xFFFFFFF9), (4, 2, 0xFFFFFF01), (8, 2, 0xFFFFFF00)):
        w = bench.wave()
        w.s[1] = value
        w.execute(f"{mnemonic} hwreg(HW_REG_MODE, {offset}, {size}), {hex(value) if literal else 's1'}")
        w.mode = DEFAULT_MODE & ~((1 << size) - 1 << offset) | field(value, 0, size) << offset


@covers(r"s_(round|denorm)_mode")
def set_mode(bench, mnemonic, part):
    w, shift = bench.wave(), 0 if part == "round" else 4
    w.execute(f"{mnemonic} 6")
    w.mode = DEFAULT_MODE & ~(15 << shift) | 6 << shift


@covers("s_setvskip")
def vector_skip(bench, mnemonic):
    for bit in (3, 4, 35):
        w = bench.wave()
        w.s[1], w.s[2] = 8, bit
        w.execute(f"{mnemonic} s1, s2; v_mov_b32 v1, 9; {_MARK}")
        w.s[20] = 7
        if bit % 32 == 3:
            w.mode |= 1 << 28
        else:
            w.v[1] = 9


@covers(r"s_set_gpr_idx_(on|off|idx|mode)")
def indexing(bench, mnemonic, kind):
    """test_indexing.py has the effect on vector instructions."""
    w = bench.wave()
    w.mode, w.m0 = w.mode | (kind == "off") << 27, 0x12345678
    w.execute(f"{mnemonic} " + {"on": "s1, 9", "off": "", "idx": "s1", "mode": "9"}[kind])
    if kind in ("on", "idx"):
        w.m0 = w.m0 & ~0xFF | w.scalar(1) & 0xFF
    if kind in ("on", "mode"):
        w.m0 = w.m0 & ~0xF000 | 0x9000
    w.mode = DEFAULT_MODE | (kind == "on") << 27


@covers(r"s_memtime|s_memrealtime|s_sendmsg_rtn_b(32|64)")
def timer(bench, mnemonic, size):
    """Time starts near 0, and a loop that waits for it to move on ends."""
    dwords = 1 if size == "32" else 2
    read = (
        mnemonic
        + (" s{0}" if dwords == 1 else " s[{0}:{1}]")
        + ", sendmsg(MSG_RTN_GET_REALTIME)" * bool(size)
    )
    w = bench.wave()
    again = (
        f"1: {read.format(2, 3)}; s_waitcnt 0; s_sub_u32 s2, s2, s0; s_cmp_eq_u32 s2, 0; s_cbranch_scc1 1b"
    )
    w.execute(f"{read.format(0, 1)}; {again}")
    w.allow_scalar(0, range(1 << 31), dwords)
    w.allow_scalar(2, range(1, 1 << 24), dwords)
    w.scc = 0


@covers("s_get_waveid_in_workgroup")
def wave_id(bench, mnemonic):
    """test_groups.py has later waves."""
    w = bench.wave()
    w.execute(f"{mnemonic} s1")
    w.s[1] = 0


@covers(r"ds_gws_(?:init|barrier)")
def global_barrier(bench, mnemonic):
    """A barrier for one wave lets it through. test_groups.py has several."""
    w = bench.wave()
    w.m0 = w.v[2] = 0
    w.execute(f"ds_gws_init v2 gds; s_waitcnt 0; ds_gws_barrier v2 gds; s_waitcnt 0; {_MARK}")
    w.s[20] = 7
