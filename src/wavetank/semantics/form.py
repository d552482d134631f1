"""An instruction's form: what its handler's code depends on."""

from typing import NamedTuple

from wavetank.isa.instruction import Operand


class Setting(NamedTuple):
    """All that translation needs to know of a kernel."""

    target: str
    wave: int
    vgprs: int
    accum_offset: int  # AGPRs are the VGPRs from here on.
    mode: int
    shared_vgprs: int = 0  # The last so many of `vgprs`.


class Form(NamedTuple):
    """An instruction without its register numbers, constants and offsets."""

    name: str
    size: int
    wave: int
    target: str  # Empty where the handler suits them all.
    mode: int  # Only the bits that matter to it.
    operands: tuple[Operand, ...]  # `number` is the index of the parameter; a SPECIAL's code is its `value`.
    immediates: tuple[tuple[str, int], ...]  # Name and parameter index.
    modifiers: tuple[tuple[str, int], ...]
    partner: "Form | None" = None
