"""Splits an instruction into a form, which has one handler, and the parameters that the handler reads."""

from wavetank.isa import targets
from wavetank.isa.instruction import Instruction, Kind, Operand, Pipe, Scalar, Special
from wavetank.isa.registers import FIRST_VGPR, RegisterUse
from wavetank.semantics import left_out, mode
from wavetank.semantics.form import Form, Setting
from wavetank.semantics.registry import DEFINITIONS, Definition
from wavetank.semantics.state import DISCARD, SGPR_OFFSET, VGPR_OFFSET
from wavetank.support.errors import KernelFault, UnsupportedInstruction

_IMMEDIATES = frozenset({"offset", "offset0", "offset1", "simm16", "branch"})
# These steer caches and waits, so they change an instruction's timing and never its result.
_TIMING_ONLY = frozenset({"glc", "slc", "dlc", "sc0", "sc1", "scc", "nt", "nv", "scope", "th"})
_ZERO_MATTERS = frozenset({"dpp_ctrl", "dpp8"})
_SCALAR_PIPES = (Pipe.SALU, Pipe.BRANCH, Pipe.CONTROL, Pipe.SMEM)


def definition_of(instruction: Instruction) -> Definition:
    definition = DEFINITIONS.get(instruction.mnemonic.replace("v_dual_", "v_"))
    if definition is None:
        raise UnsupportedInstruction(left_out.reason(instruction.mnemonic) or "it is not simulated")
    return definition


def split(instruction: Instruction, setting: Setting) -> tuple[Form, list[int]]:
    """Raises an error, whose message is only the cause, for an instruction that cannot run."""
    parameters: list[int] = []
    return _form(instruction, setting, parameters), parameters


def _form(instruction: Instruction, setting: Setting, parameters: list[int]) -> Form:
    is_vector = instruction.pipe not in _SCALAR_PIPES
    target = targets.target(setting.target)
    if is_vector and setting.mode & mode.VSKIP and target.has("vskip"):
        return Form("v_nop", instruction.size, setting.wave, "", 0, (), (), ())
    definition = definition_of(instruction)
    if definition.refuse and (reason := definition.refuse(instruction, setting.target)):
        raise UnsupportedInstruction(reason)
    scattered = [each for each in instruction.operands if each.role[:4] == "addr" and each.role != "addr"]
    own = [each for each in instruction.operands if each not in scattered]
    if instruction.effects.block:  # A kernel need only have those of the 32 registers that move.
        own = [each._replace(dwords=1) if each.role in ("dst", "data") else each for each in own]
    operands = tuple(_operand(each, setting, parameters) for each in own)
    immediates, modifiers = [], [("scattered", len(scattered))] if scattered else []
    # An image's address may have more registers than an op has parameters, so their numbers go four to one.
    for first in range(0, len(scattered), 4):
        immediates.append((f"scattered{first // 4}", len(parameters)))
        numbers = bytes(_vgpr_number(each, setting) for each in scattered[first : first + 4])
        parameters.append(int.from_bytes(numbers, "little"))
    for name, value in sorted(instruction.modifiers.items()):
        if name in _IMMEDIATES and name not in definition.static:
            immediates.append((name, len(parameters)))
            parameters.append(value & 0xFFFFFFFF)
        elif name in _ZERO_MATTERS or (
            value and name not in _TIMING_ONLY and name not in instruction.effects.waits
        ):
            modifiers.append((name, value))
    if setting.shared_vgprs and _may_write_shared(instruction, setting):
        modifiers.append(("first_shared_vgpr", setting.vgprs - setting.shared_vgprs))
    is_indexed = instruction.encoding.startswith("VOP") and target.has("vgpr_index_mode")
    indexing = setting.mode & mode.GPR_INDEXING if is_indexed else 0
    return Form(
        definition.name,
        instruction.size,
        setting.wave,
        _representative(definition, setting.target),
        (_float_mode(instruction, setting) if definition.uses_mode else 0) | indexing,
        operands,
        tuple(immediates),
        tuple(modifiers),
        instruction.partner and _form(instruction.partner, setting, parameters),
    )


def _float_mode(instruction: Instruction, setting: Setting) -> int:
    bits = setting.mode & mode.FLOAT_BITS
    if targets.target(setting.target).has("ieee_mode"):
        return bits
    return bits & ~mode.IEEE | mode.DX10_CLAMP | (mode.OMOD_ALWAYS if "omod" in instruction.modifiers else 0)


def _may_write_shared(instruction: Instruction, setting: Setting) -> bool:
    written = RegisterUse(instruction, setting.wave, setting.accum_offset).results
    return instruction.effects.relative or written >> FIRST_VGPR + setting.vgprs - setting.shared_vgprs != 0


def _representative(definition: Definition, target: str) -> str:
    """The base whose handler a target shares."""
    if not definition.uses_target:
        return ""
    groups = (*definition.alike, *((base,) for base in targets.BASES))
    return next(group[0] for group in groups if any(targets.are_relatives(each, target) for each in group))


def _operand(operand: Operand, setting: Setting, parameters: list[int]) -> Operand:
    kind, slot, code = operand.kind, len(parameters), 0
    if kind is Kind.SPECIAL:
        if operand.number in (Special.LDS_DIRECT, Special.POPS_EXITING_WAVE_ID):
            raise UnsupportedInstruction("its source belongs to pixel shaders")
        code = operand.number
    elif kind is Kind.SGPR and operand.number == Scalar.NULL and operand.role in ("dst", "sdst"):
        parameters.append(SGPR_OFFSET + 4 * DISCARD)
    elif kind is Kind.CONSTANT or (kind is Kind.SGPR and operand.number == Scalar.NULL):
        kind = Kind.CONSTANT
        parameters += [operand.value & 0xFFFFFFFF, operand.value >> 32 & 0xFFFFFFFF][: operand.dwords]
    elif kind is Kind.SGPR:
        parameters.append(SGPR_OFFSET + 4 * operand.number)
    else:
        kind = Kind.VGPR
        parameters.append(VGPR_OFFSET + 4 * setting.wave * _vgpr_number(operand, setting))
    modifiers = operand.neg, operand.neg_hi, operand.abs, operand.sext, operand.op_sel, operand.op_sel_hi
    return Operand(operand.role, kind, slot, operand.dwords, code, False, *modifiers, operand.select)


def _vgpr_number(operand: Operand, setting: Setting) -> int:
    first = setting.accum_offset if operand.kind is Kind.AGPR else 0
    if first + operand.number + operand.dwords > setting.vgprs:
        last, file = operand.number + operand.dwords - 1, operand.kind.name
        raise KernelFault(
            f"it uses {file[0].lower()}{last}, "
            f"but the kernel's descriptor allocates {max(setting.vgprs - first, 0)} {file}s"
        )
    return first + operand.number
