"""The common patterns of lanes, which the checks take a run at a time."""

from typing import Any

from wavetank.code.listing import Action
from wavetank.isa.registers import FIRST_VGPR
from wavetank.native import compiled, ops
from wavetank.native.primitives import lowest_bit
from wavetank.native.types import Type, i64, u32
from wavetank.sanitizer.shadow import races
from wavetank.sanitizer.shadow.state import (
    InstructionInfo,
    Trait,
    WaveShadow,
)
from wavetank.semantics.state import MAX_LANES

_ROW = 16  # A 16-wide tile repeats its addresses after this many lanes.
WHOLE_ROW = (1 << races.ROW) - 1


def _following(type: Type, address: Any, back: int, distance: Any) -> Any:
    """Emit the mask of those among 32 lanes whose address is `distance` past that of `back` lanes before."""
    own = ops.load(type.of(32), address, 0, "array")
    earlier = own.shuffle([max(lane - back, 0) for lane in range(32)])
    mask = (own == earlier + ops.word(distance).to(type)).reshape(u32).to(i64)
    return mask & -1 << back


@compiled
def relation(address: int, wide: bool, lanes: int, size: int) -> int:
    """With `size`, the lanes that go on where the lane before ends. With 0, those that repeat another."""
    found = 0
    for half in range(1 + (lanes >> 32 != 0)):
        if wide:
            mask = _following(i64, address + 256 * half, 1, size) & lanes >> 32 * half << 1
            if not size:
                mask |= _following(i64, address + 256 * half, _ROW, 0) & lanes >> 32 * half << _ROW
        else:
            mask = _following(u32, address + 128 * half, 1, size) & lanes >> 32 * half << 1
            if not size:
                mask |= _following(u32, address + 128 * half, _ROW, 0) & lanes >> 32 * half << _ROW
        found |= mask << 32 * half
    return found & lanes


@compiled
def run_length(following: int, lane: int) -> int:
    return min(1 + lowest_bit(~(following >> lane >> 1)), MAX_LANES - lane)


@compiled
def is_row(following: int, lane: int) -> bool:
    return (following >> lane | 1) & WHOLE_ROW == WHOLE_ROW


@compiled
def stores_plain_dwords(wave_shadow: WaveShadow, info: InstructionInfo) -> bool:
    if info.action != Action.STORE or wave_shadow.wave.access.size != 4 or info.data < FIRST_VGPR:
        return False
    if info.traits & (Trait.CONVERTS | Trait.OVERTAKEN | Trait.BLOCK):
        return False
    return not (
        wave_shadow.registers[info.data].origin
        or (info.data1 >= 0 and wave_shadow.registers[info.data1].origin)
    )
