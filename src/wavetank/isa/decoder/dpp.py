"""The DPP dword, which follows a vector instruction whose src0 asks for it."""

from wavetank.isa import dpp_controls
from wavetank.isa.decoder.reader import Reader

_DPP8, _DPP8_FETCH_INACTIVE, _DPP16 = CODES = (233, 234, 250)


def extend(reader: Reader) -> dict[str, int]:
    """Read the DPP dword, after which src0 is the real source. Returns the instruction's modifiers."""
    code = reader["src0"]
    extension = "DPP16" if code == _DPP16 else "DPP8"
    if extension not in reader.isa.layouts or not _has_dpp(reader):
        raise reader.refuse(extension)
    reader.extend(extension, 8 * reader.size)
    modifiers = reader.modifiers()
    control = "dpp_ctrl" if code == _DPP16 else "dpp8"
    modifiers[control] = reader[control]
    if code == _DPP8_FETCH_INACTIVE:
        modifiers["fi"] = 1
    return modifiers


def _has_dpp(reader: Reader) -> bool:
    form, target = reader.opcode.form, reader.isa.target
    if "no_dpp" in form.traits or any(slot.type[0] == "k" for slot in form.slots):
        return False
    takes_pairs = target.has("dpp64") and reader.encoding != "VOPC"
    return takes_pairs or not dpp_controls.is_wide(form, target)
