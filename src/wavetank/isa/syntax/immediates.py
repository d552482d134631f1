"""The symbolic forms of the scalar instructions' 16-bit immediates."""

from collections.abc import Callable
from string import digits

from wavetank.isa import counters
from wavetank.isa.targets import Target

_GS_OPERATIONS = {1: "CUT", 2: "EMIT", 3: "EMIT_CUT"}
_DELAYS = (
    "NO_DEP",
    *(f"VALU_DEP_{n}" for n in (1, 2, 3, 4)),
    *(f"TRANS32_DEP_{n}" for n in (1, 2, 3)),
    "FMA_ACCUM_CYCLE_1",
    *(f"SALU_CYCLE_{n}" for n in (1, 2, 3)),
)
_SKIPS = ("SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4")
_VERSIONS = {0: "GFX7", 4: "GFX10", 6: "GFX11", 9: "GFX12"}
_VERSION_BITS = {0x2000: "W64", 0x4000: "W32", 0x8000: "MDP"}


def _number(value: int, target: Target) -> str:
    return str(value) if value <= 64 else hex(value)


def _waitcnt(value: int, target: Target) -> str:
    counts = counters.waits(value, target) or counters.unpack(value, target)
    return " ".join(f"{name}({count})" for name, count in counts.items())


def _name(target: Target, table: str, number: int) -> str:
    """What a table calls a number, or nothing."""
    return next((name for name, each in target.numbers(table).items() if each == number), "")


def _hwreg(value: int, target: Target) -> str:
    number, position, width = value & 63, value >> 6 & 31, (value >> 11) + 1
    known = _name(target, "hardware_registers", number)
    name = f"HW_REG_{known}" if known else str(number)
    return f"hwreg({name})" if (position, width) == (0, 32) else f"hwreg({name}, {position}, {width})"


def _message(value: int, target: Target) -> str:
    parts = {name: field.of(value) for name, field in target.fields("message_fields").items()}
    number, operation, stream = parts["message"], parts.get("operation", 0), parts.get("stream", 0)
    name = _name(target, "messages", number)
    if name in ("GS", "GS_DONE") and operation in _GS_OPERATIONS:
        return f"sendmsg(MSG_{name}, GS_OP_{_GS_OPERATIONS[operation]}, {stream})"
    if name == "SYSMSG" and not stream and (system := _name(target, "system_messages", operation)):
        return f"sendmsg(MSG_SYSMSG, SYSMSG_OP_{system})"
    if name not in ("", "GS", "SYSMSG") and not operation and not stream:
        return "sendmsg(MSG_GS_DONE, GS_OP_NOP)" if name == "GS_DONE" else f"sendmsg(MSG_{name})"
    if value == number | operation << 4 | stream << 8:
        return f"sendmsg({number}, {operation}, {stream})"
    return str(value)


def _depctr(value: int, target: Target) -> str:
    fields = target.fields("depctr")
    if value & ~sum(field.mask << field.first for field in fields.values()):
        return hex(value)
    counts = [(name, field.of(value), field.mask) for name, field in fields.items()]
    waits = [entry for entry in counts if entry[1] < entry[2]]
    return " ".join(f"depctr_{name}({count})" for name, count, _ in waits or counts)


def _delay(value: int, target: Target) -> str:
    fields = (
        ("instid0", value & 15, _DELAYS),
        ("instskip", value >> 4 & 7, _SKIPS),
        ("instid1", value >> 7 & 15, _DELAYS),
    )
    parts = [
        f"{field}({names[n] if n < len(names) else f'/* invalid {field.rstrip(digits)} value */'})"
        for field, n, names in fields
        if n
    ]
    return " | ".join(parts) or "0"


def _gpr_idx(value: int, target: Target) -> str:
    if value > 15:
        return hex(value)
    names = [name for n, name in enumerate(("SRC0", "SRC1", "SRC2", "DST")) if value >> n & 1]
    return f"gpr_idx({','.join(names)})"


def _version(value: int, target: Target) -> str:
    if value & 0x1F00:
        return hex(value)
    number = value & 0xFF
    text = f"UC_VERSION_{_VERSIONS[number]}" if number in _VERSIONS else str(number)
    for bit, name in _VERSION_BITS.items():
        if value & bit:
            text = (f"({text})" if "|" in text else text) + f"|UC_VERSION_{name}_BIT"
    return text


STYLES: dict[str, Callable[[int, Target], str]] = {
    "hex": lambda value, _: hex(value),
    "branch": lambda value, _: str(value),
    "decimal": lambda value, _: str(value),
    "signed": lambda value, target: str(value - 0x10000) if value >= 0xFFF0 else _number(value, target),
    "optional": lambda value, _: str(value or ""),
    "number": _number,
    "waitcnt": _waitcnt,
    "hwreg": _hwreg,
    "message": _message,
    "depctr": _depctr,
    "delay": _delay,
    "gpr_idx": _gpr_idx,
    "version": _version,
}
