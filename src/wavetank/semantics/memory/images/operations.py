"""The image opcodes. The words of a mnemonic say what its address holds."""

import functools
from collections.abc import Callable
from typing import Any

from wavetank.isa.instruction import Instruction, Kind
from wavetank.native import ops
from wavetank.native.types import i64
from wavetank.native.values import Value
from wavetank.semantics import targets
from wavetank.semantics.context import Context
from wavetank.semantics.memory import atomics, places, transfer
from wavetank.semantics.memory.images import sampling, unfiltered
from wavetank.semantics.memory.images.descriptors import ASKED, number_of
from wavetank.semantics.memory.images.state import MAX_ADDRESSES, Use, texture_of
from wavetank.semantics.registry import define, expand
from wavetank.semantics.state import SGPR_OFFSET, VGPR_OFFSET

_SGPRS = 124  # M0, the null register and EXEC come next.
_BY_WORD = {
    "sample": Use.SAMPLES,
    "gather4": Use.SAMPLES | Use.GATHER,
    "lod": Use.SAMPLES | Use.GIVES_LOD,
    "resinfo": Use.LEVEL | Use.LEVEL_ONLY,
    "mip": Use.LEVEL,
    "l": Use.LEVEL,
    "cl": Use.CLAMP,
    "o": Use.OFFSET,
    "b": Use.BIAS,
    "c": Use.COMPARE,
    "d": Use.GRADIENTS,
    "g16": Use.HALF_GRADIENTS,
    "pck": Use.PACKED,
    "sgn": Use.SIGNED,
}
_BY_MODIFIER = {
    "a16": Use.HALF_ADDRESSES,
    "d16": Use.HALF_DATA,
    "unorm": Use.UNNORMALIZED,
    "da": Use.LAYERED,
    "r128": Use.SHORT_DESCRIPTOR,
}
# By their names in `atomics.ATOMICS`, less the width.
_ATOMICS = {
    **{"swap": "swap_b", "cmpswap": "cmpswap_b", "and": "and_b", "or": "or_b", "xor": "xor_b"},
    **{"add": "add_u", "sub": "sub_u", "inc": "inc_u", "dec": "dec_u"},
    **{"smin": "min_i", "smax": "max_i", "umin": "min_u", "umax": "max_u"},
    **{"fmin": "min_f", "fmax": "max_f", "fcmpswap": "cmpswap_f"},
    **{f"{action}_uint": f"{action}_u" for action in ("add", "sub", "inc", "dec", "min", "max")},
    **{
        "min_int": "min_i",
        "max_int": "max_i",
        "add_flt": "add_f",
        "min_flt": "min_num_f",
        "max_flt": "max_num_f",
    },
    **{"pk_add_f16": "pk_add_f16", "pk_add_bf16": "pk_add_bf16"},
}


def _use(c: Context) -> int:
    words = c.form.name.split("_")
    use = sum(_BY_WORD.get(word, 0) for word in words)
    use |= sum(bit for name, bit in _BY_MODIFIER.items() if c.modifier(name))
    if c.modifier("d16") and not targets.has(c, "unpacked_d16"):
        use |= Use.PAIRED_DATA
    if c.modifier("a16") and targets.has(c, "r128_a16"):
        use |= Use.HALF_GRADIENTS
    # CDNA's only sample has no gradients: AMD's libraries use it in place of image_sample_lz.
    if use & Use.SAMPLES and not {"l", "lz", "d"} & set(words) and targets.has(c, "extended_image_insts"):
        use |= Use.QUADS
    return use


def _describe(c: Context) -> None:
    texture: Any = texture_of(c.wave.access)
    texture.use, texture.dmask, texture.lanes = _use(c), c.modifier("dmask"), c.exec
    texture.target = number_of(targets.asking(c, *ASKED))
    texture.stated_dimension = c.modifier("dim") if targets.has(c, "image_dim") else -1
    texture.image = _sgprs(c, "base")
    if c.has("sampler"):
        texture.sampler = _sgprs(c, "sampler")
    role = "data" if c.has("data") else "dst"
    texture.data, texture.data_dwords = c.wave.address + c.vgpr_offset(role), c.operands[role].dwords
    for index, address in enumerate(_address_registers(c)):
        texture.registers[index] = address


def _sgprs(c: Context, role: str) -> Value:
    address: Value = c.wave.address + SGPR_OFFSET + 4 * c.sgpr_number(role)
    return address


def _address_registers(c: Context) -> list[Value]:
    """The last register runs on, since on GCN only the descriptor knows how long the address is."""
    offsets = [c.vgpr_offset("addr")]
    for index in range(c.modifier("scattered")):
        number = c.immediate(f"scattered{index // 4}").to(i64) >> 8 * (index % 4) & 0xFF
        offsets.append(VGPR_OFFSET + 4 * c.lanes * number)
    offsets += [offsets[-1] + 4 * c.lanes * extra for extra in range(1, MAX_ADDRESSES)]
    return [c.wave.address + offset for offset in offsets[:MAX_ADDRESSES]]


def _call(work: Callable[[Any, Any], bool], c: Context) -> None:
    _describe(c)
    c.require(work(c.wave, c.op))
    if c.modifier("first_shared_vgpr"):  # The work has written only the active lanes' copies.
        c.write(c.dwords("dst"))


def _atomic(name: str, c: Context) -> None:
    operands = 2 if "cmpswap" in name else 1
    width = "" if name in atomics.ATOMICS else 32 * c.modifier("dmask").bit_count() // operands
    atomic = atomics.ATOMICS[f"{name}{width}"]
    _describe(c)
    c.require(unfiltered.locate(c.wave, atomic.size))
    access = c.wave.access
    addresses = ops.load(i64.of(c.lanes), access.addresses.address)
    place = places.Device(c, addresses, atomic.size, access.lanes.to(c.mask_type))
    found = atomics.update(atomic, place)
    if c.has("dst"):
        c.write(transfer.only_in(place, found))


def _refuse(instruction: Instruction, target: str) -> str | None:
    mnemonic, modifiers = instruction.mnemonic, instruction.modifiers
    dmask, data = modifiers.get("dmask", 0), instruction.operand("data")
    if modifiers.get("tfe") or modifiers.get("lwe"):
        return "partially resident textures (tfe and lwe) are not simulated"
    descriptors = filter(None, map(instruction.operand, ("base", "sampler")))
    if any(each.kind is not Kind.SGPR or each.number + each.dwords > _SGPRS for each in descriptors):
        return "its descriptors do not lie in SGPRs"
    if "atomic" in mnemonic and data:
        legal = (3, 15) if "cmpswap" in mnemonic else (1, 3)
        if mnemonic.endswith(("_flt", "f16")) and dmask != 1:
            return "its dmask must be 0x1"
        if dmask not in legal or data.dwords != dmask.bit_count():
            return f"its dmask must be {legal[0]:#x} or {legal[1]:#x}, with a register for each bit"
    if "gather" in mnemonic and dmask.bit_count() != 1:
        return "a gather's dmask must name one component"
    return None


_WORK = {
    "image_load{,_mip}{,_pck,_pck_sgn}": unfiltered.load,
    "image_store{,_mip}{,_pck}": unfiltered.store,
    "image_get_resinfo": unfiltered.measure,
    "image_{sample,gather4}{,_c}{,_cl,_l,_lz,_b,_b_cl}{,_o}": sampling.sample,
    "image_sample{,_c}_d{,_cl}{,_o}{,_g16} image_get_lod": sampling.sample,
}
for names, work in _WORK.items():
    for mnemonic in expand(names):
        define(mnemonic, functools.partial(_call, work), uses_target=True, refuse=_refuse)
for action, name in _ATOMICS.items():
    emit = functools.partial(_atomic, name)
    define(
        f"image_atomic_{action}",
        emit,
        uses_target=True,
        uses_mode=name.endswith(("f", "f16")),
        refuse=_refuse,
    )
