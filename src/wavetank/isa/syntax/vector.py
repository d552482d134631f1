"""Vector ALU, matrix and interpolation instructions as text."""

from collections.abc import Mapping

from wavetank.isa import dpp_controls
from wavetank.isa.encodings import layouts
from wavetank.isa.instruction import Instruction, Kind, Operand, Scalar
from wavetank.isa.opcodes import Form, Slot
from wavetank.isa.syntax.operands import as_printed, assemble, bit_list, plain, values
from wavetank.isa.targets import Target

_SHORT = ("VOP1", "VOP2", "VOPC")
_OMOD = ("", "mul:2", "mul:4", "div:2")
_DST_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE")
_PARAMETERS = ("p10", "p20", "p0")


def line(instruction: Instruction, form: Form, target: Target) -> str:
    modifiers = instruction.modifiers
    parts = []
    shown = []
    for slot in form.slots:
        operand = instruction.operand(slot.role)
        if operand is None:
            if slot.type != "mask":
                parts.append(_attribute(slot, modifiers))
        elif not (slot.type == "mask" and instruction.encoding == "VOPD"):
            parts.append(_operand(operand, slot, form, _shows_halves(instruction, form, target)))
            shown.append(operand)
    sources = [operand for operand in shown if operand.role.startswith("src")]
    if "sdwa" in modifiers:
        extras = _output(modifiers) + _selects(shown, modifiers)
    elif instruction.encoding == "VOP3PX2":
        extras = _scale_selects(instruction, [False]) + _packed(instruction, sources, form, target)
    elif instruction.encoding == "VOP3P":
        extras = _packed(instruction, sources, form, target)
    elif instruction.encoding == "VOP3":
        extras = (
            (["high"] if "high" in modifiers else [])
            + _bitop3(modifiers)
            + _op_sel(instruction, sources, form)
            + values(modifiers, "byte_sel")
            + _output(modifiers)
        )
    elif instruction.encoding == "VINTERP":
        extras = _output(modifiers) + _op_sel(instruction, sources, form)
        extras.append(f"wait_exp:{modifiers.get('wait_exp', 0)}")
    elif instruction.encoding == "LDSDIR":
        extras = [f"{name}:{modifiers.get(name, 0)}" for name, *_ in layouts(target)["LDSDIR"].modifiers]
    else:
        extras = []
    extras += _dpp(modifiers, form, target)
    return assemble(instruction.mnemonic + _suffix(instruction, form, target), parts, extras)


def _has_dpp(modifiers: Mapping[str, int]) -> bool:
    return "dpp_ctrl" in modifiers or "dpp8" in modifiers


def _suffix(instruction: Instruction, form: Form, target: Target) -> str:
    modifiers = instruction.modifiers
    long = instruction.encoding in ("VOP3", "VOP3P")
    if not form.slots:
        return ""
    if "sdwa" in modifiers:
        return "" if form.encoding == "VOPC" and not target.has("sdwa_sdst") else "_sdwa"
    if _has_dpp(modifiers):
        return "_e64_dpp" if long else "" if form.encoding == "VOPC" else "_dpp"
    if "suffix" in form.traits or (form.encoding in _SHORT and "no_vop3" not in form.traits):
        return "_e64" if long else "_e32"
    return ""


def _shows_halves(instruction: Instruction, form: Form, target: Target) -> bool:
    """Where LLVM has no such syntax, we still use it for a high half that nothing else would show."""
    if form.encoding == "VOP3P" or target.has("true16_syntax"):
        return form.encoding != "VOP3P"
    return instruction.encoding in _SHORT and any(operand.op_sel for operand in instruction.operands)


def _operand(operand: Operand, slot: Slot, form: Form, shows_halves: bool) -> str:
    text = plain(operand, slot if "wmma" in form.traits and operand.dwords < 8 else as_printed(slot, form))
    if slot.file.startswith("v") and operand.kind is Kind.SGPR and operand.number != Scalar.NULL:
        expected = "VGPR_32" if operand.dwords == 1 else f"VReg_{32 * operand.dwords}"
        text += f"/*Invalid register, operand has '{expected}' register class*/"
    if form.encoding == "VOP3P" and "mix" not in form.traits:
        return text
    if slot.width == 16 and operand.kind is Kind.VGPR and shows_halves:
        text += ".h" if operand.op_sel else ".l"
    if operand.abs:
        text = f"|{text}|"
    if operand.neg:
        # A minus sign would become part of a number.
        return f"neg({text})" if text[0] in "-0123456789" else f"-{text}"
    return f"sext({text})" if operand.sext else text


def _attribute(slot: Slot, modifiers: Mapping[str, int]) -> str:
    if slot.type == "attr":
        return f"attr{modifiers['attr']}.{'xyzw'[modifiers['attr_chan']]}"
    number = modifiers["slot"]
    return _PARAMETERS[number] if number < len(_PARAMETERS) else f"invalid_param_{number}"


def _output(modifiers: Mapping[str, int]) -> list[str]:
    return (["clamp"] if "clamp" in modifiers else []) + (
        [_OMOD[modifiers["omod"]]] if "omod" in modifiers else []
    )


def _bitop3(modifiers: Mapping[str, int]) -> list[str]:
    table = modifiers.get("bitop3", 0)
    return [f"bitop3:{table if table <= 10 else hex(table)}"] if table else []


def _scale_selects(instruction: Instruction, rest: list[bool]) -> list[str]:
    scales = instruction.operands[-2:]
    low, high = [each.op_sel for each in scales], [each.op_sel_hi for each in scales]
    return ([bit_list("op_sel", low + rest)] if any(low) else []) + [bit_list("op_sel_hi", high + rest)]


def _selects(operands: list[Operand], modifiers: Mapping[str, int]) -> list[str]:
    words = []
    for operand in operands:
        if operand.role in ("src0", "src1"):
            words.append(f"{operand.role}_sel:{operand.select.name}")
        elif operand.role == "dst" and "dst_unused" in modifiers:
            words += [f"dst_sel:{operand.select.name}", f"dst_unused:{_DST_UNUSED[modifiers['dst_unused']]}"]
    return words


def _dpp(modifiers: Mapping[str, int], form: Form, target: Target) -> list[str]:
    if "dpp8" in modifiers:
        words = [f"dpp8:[{','.join(str(modifiers['dpp8'] >> 3 * lane & 7) for lane in range(8))}]"]
    elif "dpp_ctrl" in modifiers:
        words = [dpp_controls.name(modifiers["dpp_ctrl"], form, target) or "/* Invalid dpp_ctrl value */"]
        words += [f"{name}:{modifiers.get(name, 0):#x}" for name in ("row_mask", "bank_mask")]
    else:
        return []
    return words + [f"{name}:1" for name in ("bound_ctrl", "fi") if name in modifiers]


def _op_sel(instruction: Instruction, sources: list[Operand], form: Form) -> list[str]:
    modifiers = instruction.modifiers
    if instruction.mnemonic == "v_cndmask_b16" or not instruction.operands:
        return []
    if "permlane" in form.traits and form.encoding == "VOP1":
        return values(modifiers, "bound_ctrl", "fi")
    if "permlane" in form.traits:
        bits = ["fi" in modifiers, "bound_ctrl" in modifiers]
    else:
        bits = [operand.op_sel for operand in sources]
        if "byte_select" in form.traits:
            bits.append("op_sel2" in modifiers)
        elif "accumulates" in form.traits:
            bits.append(instruction.operands[-1].op_sel)
        result = instruction.operands[0]
        if result.role == "dst" or (result.role == "sdst" and not _has_dpp(modifiers)):
            bits.append(result.op_sel)
    return [bit_list("op_sel", bits)] if any(bits) else []


def _has_narrow_elements(form: Form) -> bool:
    """The dot products of bytes and nibbles have no halves to select."""
    return form.slots[1].type == "b32" and form.slots[1].dwords == 1


def _packed(instruction: Instruction, sources: list[Operand], form: Form, target: Target) -> list[str]:
    modifiers = instruction.modifiers
    if "mfma" in form.traits or "smfmac" in form.traits:
        words = [f"{name}:{value}" for name, value in modifiers.items()]
        if "blgp" in modifiers and form.slots[0].type == "f64" and target.has("mfma_f64_neg"):
            words[-1] = bit_list("neg", [bool(modifiers["blgp"] >> n & 1) for n in range(3)])
        return words
    if "loads_scales" in form.traits:
        return _scale_selects(instruction, [])
    mix = "mix" in form.traits
    # Each list with the value that goes without saying.
    lists = []
    if not form.traits.isdisjoint(("packed", "mix", "op_sel")) and not _has_narrow_elements(form):
        lists.append(("op_sel", [operand.op_sel for operand in sources], False))
        lists.append(("op_sel_hi", [operand.op_sel_hi for operand in sources], not mix))
    if not mix:
        lists.append(("neg_lo", [operand.neg for operand in sources], False))
        lists.append(("neg_hi", [operand.neg_hi for operand in sources], False))
    words = [bit_list(name, bits) for name, bits, usual in lists if (not usual) in bits]
    return values(modifiers, "index_key") + words + _output(modifiers)
