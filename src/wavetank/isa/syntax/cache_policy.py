"""The cache bits, scopes and temporal hints of memory instructions as text."""

from wavetank.isa.effects import Access
from wavetank.isa.instruction import Instruction
from wavetank.isa.targets import Target

_SCOPES = ("CU", "SE", "DEV", "SYS")
_DEVICE, _SYSTEM = 2, 3
_LOAD_HINTS = {1: "NT", 2: "HT", 3: "LU", 4: "NT_RT", 5: "RT_NT", 6: "NT_HT"}
_STORE_HINTS = _LOAD_HINTS | {3: "WB", 7: "NT_WB"}
_ATOMIC_HINTS = {1: "RETURN", 2: "NT", 3: "NT_RETURN"}
_CASCADE_HINTS = {4: "CASCADE_RT", 5: "CASCADE_RT", 6: "CASCADE_NT", 7: "CASCADE_NT"}
_BYPASS = 3  # What that hint means at the scope of the system.


def cache_policy(instruction: Instruction, target: Target) -> list[str]:
    modifiers = instruction.modifiers
    if not target.has("scope_field"):
        has_scopes = target.has("scope_bits") and instruction.encoding != "SMEM"
        names = ("sc0", "nt", "sc1") if has_scopes else ("glc", "slc", "dlc", "scc")
        return [name for name in names if name in modifiers]
    hint, scope = modifiers.get("th", 0), modifiers.get("scope", 0)
    words = {
        "scale_offset": "scale_offset",
        "th": f"th:{_hint(instruction.effects.access, hint, scope)}",
        "scope": f"scope:SCOPE_{_SCOPES[scope]}",
        "nv": "nv",
    }
    return [word for name, word in words.items() if name in modifiers]


def _hint(access: Access, hint: int, scope: int) -> str:
    if access is Access.ATOMIC:
        kind, names = "ATOMIC", _ATOMIC_HINTS | (_CASCADE_HINTS if scope >= _DEVICE else {})
    else:
        kind, names = ("STORE", _STORE_HINTS) if access is Access.STORE else ("LOAD", _LOAD_HINTS)
        names = names | ({_BYPASS: "BYPASS"} if scope == _SYSTEM else {})
    return f"TH_{kind}_{names[hint]}" if hint in names else hex(hint)
