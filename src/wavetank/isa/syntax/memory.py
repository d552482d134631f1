"""LDS, flat, buffer, image and export instructions as text."""

from collections.abc import Mapping

from wavetank.isa import formats
from wavetank.isa.instruction import Instruction, Scalar
from wavetank.isa.opcodes import Form
from wavetank.isa.syntax.cache_policy import cache_policy
from wavetank.isa.syntax.operands import assemble, plain, register, values
from wavetank.isa.syntax.swizzle import swizzle
from wavetank.isa.targets import Target

_DIMENSIONS = ("1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY")
_DEFAULT_FORMAT = 1


def _flags(modifiers: Mapping[str, int], *names: str) -> list[str]:
    return [name for name in names if name in modifiers]


def lds(instruction: Instruction, form: Form, target: Target) -> str:
    modifiers = instruction.modifiers
    words = values(modifiers, "offset", "offset0", "offset1")
    if words and instruction.mnemonic == "ds_swizzle_b32":
        words = [f"offset:{swizzle(modifiers['offset'], target)}"]
    return assemble(
        instruction.mnemonic, list(map(register, instruction.operands)), words + _flags(modifiers, "gds")
    )


def flat(instruction: Instruction, form: Form, target: Target) -> str:
    modifiers = instruction.modifiers
    texts = {operand.role: register(operand) for operand in instruction.operands}
    if any(slot.role == "addr" for slot in form.slots):
        texts.setdefault("addr", "off")
    base = instruction.operand("base")
    if (
        base
        and base.number == Scalar.EXEC
        and base.dwords == 2
        and "addr" in texts
        and "lds" not in modifiers
    ):
        texts["base"] += "/*Invalid register, operand has 'SReg_64_XEXEC_XNULL' register class*/"
    if instruction.encoding != "FLAT" and form.slots:
        texts.setdefault("base", "off")
    words = values(modifiers, "offset") + cache_policy(instruction, target)
    if "lds=always" not in form.traits:
        words += _flags(modifiers, "lds")
    parts = [texts[role] for role in ("dst", "addr", "data", "base") if role in texts]
    return assemble(instruction.mnemonic, parts, words)


def buffer(instruction: Instruction, form: Form, target: Target) -> str:
    modifiers = instruction.modifiers
    if not form.slots:
        return assemble(
            instruction.mnemonic, [], cache_policy(instruction, target) if "scoped" in form.traits else []
        )
    parts = []
    for slot in form.slots:
        if operand := instruction.operand(slot.role):
            parts.append(plain(operand, slot))
        elif slot.role == "addr":
            parts.append("off")
    words = _format(modifiers, target) if instruction.encoding == "MTBUF" else []
    words += _flags(modifiers, "idxen", "offen") + values(modifiers, "offset")
    if "lds=always" in form.traits:
        words += ["lds", *cache_policy(instruction, target)]
    else:
        words += cache_policy(instruction, target) + _flags(modifiers, "lds", "tfe")
    return assemble(instruction.mnemonic, parts, words)


def _format(modifiers: Mapping[str, int], target: Target) -> list[str]:
    if not target.has("unified_formats"):
        dfmt, nfmt = modifiers.get("dfmt", 0), modifiers.get("nfmt", 0)
        names = [f"BUF_DATA_FORMAT_{formats.DATA_FORMATS[dfmt]}"] if dfmt != _DEFAULT_FORMAT else []
        names += [f"BUF_NUM_FORMAT_{formats.NUMBER_FORMATS[nfmt]}"] if nfmt else []
        return [f"format:[{','.join(names)}]"] if names else []
    number = modifiers.get("format", 0)
    pairs = formats.pairs(target)
    if number == _DEFAULT_FORMAT:
        return []
    if number >= len(pairs):
        return [f"format:{number}"]
    dfmt, nfmt = pairs[number]
    return [
        f"format:[BUF_FMT_{formats.DATA_FORMATS[dfmt]}{f'_{formats.NUMBER_FORMATS[nfmt]}' if number else ''}]"
    ]


def image(instruction: Instruction, form: Form, target: Target) -> str:
    modifiers = instruction.modifiers
    addresses = [register(operand) for operand in instruction.operands if operand.role.startswith("addr")]
    texts = {operand.role: register(operand) for operand in instruction.operands}
    if len(addresses) > 1:
        texts["addr"] = f"[{', '.join(addresses)}]"
    parts = [texts[slot.role] for slot in form.slots]
    if "bvh" in form.traits:
        return assemble(instruction.mnemonic, parts, _flags(modifiers, "a16"))
    words = [f"dmask:{modifiers['dmask']:#x}"] if "dmask" in modifiers else []
    if target.has("image_dim"):
        words.append(f"dim:SQ_RSRC_IMG_{_DIMENSIONS[modifiers.get('dim', 0)]}")
    words += _flags(modifiers, "unorm") + cache_policy(instruction, target)
    return assemble(
        instruction.mnemonic, parts, words + _flags(modifiers, "r128", "a16", "tfe", "lwe", "da", "d16")
    )


def export(instruction: Instruction, form: Form, target: Target) -> str:
    modifiers = instruction.modifiers
    texts = {operand.role: register(operand) for operand in instruction.operands}
    name = f"{instruction.mnemonic} {_export_target(modifiers.get('target', 0), target)}"
    parts = [texts.get(f"src{channel}", "off") for channel in range(4)]
    return assemble(name, parts, _flags(modifiers, "done", "compr", "vm", "row_en"))


def _export_target(number: int, target: Target) -> str:
    for name, text in target.table("export_targets").items():
        first, _, count = text.partition(":")
        if 0 <= (index := number - int(first)) < int(count or 1):
            return f"{name}{index}" if count else name
    return f"invalid_target_{number}"
