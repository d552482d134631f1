"""The families of instructions that decode but do not run."""

import re

FAMILIES = {
    "ray tracing": r"image_bvh.*|ds_bvh_.*",
    "MSAA, coarse-gradient and horizontal-gather image": r"image_(msaa_load|gather4h|sample_(c_)?cd.*)",
    "graphics export and interpolation": (
        r"exp|export|v_interp_.*|l?ds_(param|direct)_load|s_wait_event|s_endpgm_ordered_ps_done"
        r"|global_atomic_ordered_add_b64"
    ),
    "GDS": r"ds_gws_sema_.*|ds_ordered_count|ds_(add|sub)_gs_reg_rtn",
    "named barrier": r"s_barrier_(init|join|leave)",
    "lone scale-loading": r"v_mfma_ld_scale_b32",
    "trap handler and debugger": r"s_rfe_.*|s_cbranch_cdbg.*|s_endpgm_saved|s_set(halt|kill)|s_sendmsghalt",
}


def family(mnemonic: str) -> str | None:
    return next((name for name, pattern in FAMILIES.items() if re.fullmatch(pattern, mnemonic)), None)


def reason(mnemonic: str) -> str | None:
    name = family(mnemonic)
    return name and f"{name} instructions are not simulated"
