"""The lane patterns that `dpp_ctrl` can choose on each target."""

from wavetank.isa.opcodes import Form
from wavetank.isa.targets import Target

# The low four bits of these are an amount.
_SHIFTS = {0x100: "row_shl", 0x110: "row_shr", 0x120: "row_ror"}
_SHARES = {0x150: "row_share", 0x160: "row_xmask"}
_ROW_NEWBCAST = 0x150

_MIRRORS = {0x140: "row_mirror", 0x141: "row_half_mirror"}
_WAVE_SHIFTS = {0x130: "wave_shl:1", 0x134: "wave_rol:1", 0x138: "wave_shr:1", 0x13C: "wave_ror:1"}
_BROADCASTS = {0x142: "row_bcast:15", 0x143: "row_bcast:31"}


def is_wide(form: Form, target: Target) -> bool:
    """Whether it counts as a 64-bit operation. Before DPP had any, a conversion to f64 did not."""
    only_sources = target.has("dpp_broadcasts") and not target.has("dpp64")
    return any(slot.dwords > 1 for slot in form.slots if not (only_sources and slot.role == "dst"))


def name(control: int, form: Form, target: Target) -> str | None:
    """A pattern in LLVM's words, or None if the opcode cannot have it."""
    group, amount = control & ~15, control & 15
    if group == _ROW_NEWBCAST and target.has("dpp64"):
        return f"row_newbcast:{amount}"
    if is_wide(form, target):
        return None
    if control < 0x100:
        return f"quad_perm:[{','.join(str(control >> 2 * lane & 3) for lane in range(4))}]"
    if group in _SHIFTS and amount:
        return f"{_SHIFTS[group]}:{amount}"
    if group in _SHARES and target.has("dpp_row_share"):
        return f"{_SHARES[group]}:{amount}"
    if control in _WAVE_SHIFTS and target.has("dpp_wavefront_shifts"):
        return _WAVE_SHIFTS[control]
    if control in _BROADCASTS and target.has("dpp_broadcasts"):
        return _BROADCASTS[control]
    return _MIRRORS.get(control)
