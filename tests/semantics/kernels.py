"""Small whole kernels in assembly, for what a bench cannot do: several waves, and initial registers."""

from tests.semantics.bench import FROM_CDNA2, RDNA, device


def source(target, text, lanes=None, **settings):
    """s[0:1] points at the arguments, s2 is the group's number, and v0 the work-item's."""
    settings = {"next_free_vgpr": 16, "next_free_sgpr": 16, "user_sgpr_kernarg_segment_ptr": 1, **settings}
    settings |= {"kernarg_size": 8} | ({"accum_offset": 16} if target in FROM_CDNA2 else {})
    settings |= {"wavefront_size32": int(lanes != 64)} if target in RDNA else {}
    fields = [f".amdhsa_{name} {value}" for name, value in settings.items()]
    text = f"s_mov_b32 s2, ttmp9; {text}" if target == "gfx1201" else text
    code = [".text", ".globl k", ".p2align 8", ".type k,@function", "k:", *text.split("; "), "s_endpgm"]
    return "\n".join([*code, ".rodata", ".p2align 6", ".amdhsa_kernel k", *fields, ".end_amdhsa_kernel", ""])


def assemble(target, text, lanes=None, **settings):
    return device(target).compile(source(target, text, lanes, **settings), lang="asm", wave=lanes)["k"]


def _address(offsets):
    """Of bytes in the first argument, which must not cross 4 GiB."""
    base = "s_load_dwordx2 s[14:15], s[0:1], 0; s_waitcnt 0"
    return f"{base}; v_mad_u32_u24 v14, {offsets}, 1, s14; v_mov_b32 v15, s15"


def load(offsets, register):
    return f"{_address(offsets)}; flat_load_dword {register}, v[14:15]; s_waitcnt 0"


def store(offsets, register):
    return f"{_address(offsets)}; flat_store_dword v[14:15], {register}; s_waitcnt 0"
