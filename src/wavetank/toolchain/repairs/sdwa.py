"""Finds code in which LLVM 22's SDWA pass could go wrong, so that it is compiled without that pass.

The pass folds the shifts and masks that pick a byte or a word into the instructions that use them. Where one
pick feeds another, it keeps the first one's sign extension, and takes two equal picks for one (llvm-project
pull request 218512). It also extends v_ashrrev_i16's sign into the upper half, which should be zero (198491).
"""

import re
from typing import NamedTuple

PASS = "si-peephole-sdwa"
WITHOUT_PASS = ["-mllvm", "-amdgpu-sdwa-peephole=0"]

_CONSTANT = re.compile(r"(%\d+):\w+ = [SV]_MOV_B32(?:_e32)? (\d+)\b")
_CANDIDATE = re.compile(
    r"(%\d+):\w+ = (?:[a-z]+ )*V_(AND_B32|BFE_[IU]32|[AL]SH[LR]REV_[BI](?:16|32))(_opsel)?_e(?:32|64) (.*)"
)
_FIELDS = {(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16)}  # Offsets and widths that SDWA can select.
_MASKS: dict[str | int, int] = {0xFF: 8, 0xFFFF: 16}


class _Pick(NamedTuple):
    source: str | int
    offset: int
    width: int
    is_signed: bool = False
    inserts: bool = False  # It moves the low bits into the field, and not the field down.


def is_at_risk(dump: str) -> bool:
    """From a function's dump before the pass."""
    constants = {register: int(value) for register, value in _CONSTANT.findall(dump)}
    picks: dict[str | int, _Pick] = {}
    for result, name, has_modifiers, text in _CANDIDATE.findall(dump):
        words = re.findall(r"%[\w.]+|(?<![\w!.])\d+", text.partition(", implicit")[0])
        operands = [constants.get(word, word) if word[0] == "%" else int(word) for word in words]
        if pick := _pick(name, operands[1::2] if has_modifiers else operands):
            picks[result] = pick
            if name == "ASHRREV_I16" and not has_modifiers and _upper_half_is_read(result, dump):
                return True
    return any(_clash(picks[outer.source], outer) for outer in picks.values() if outer.source in picks)


def _pick(name: str, operands: list[str | int]) -> _Pick | None:
    first, second, third = [*operands, "", ""][:3]
    if name == "AND_B32":
        mask, source = (first, second) if first in _MASKS else (second, first)
        return _Pick(source, 0, _MASKS[mask]) if mask in _MASKS else None
    if name.startswith("BFE"):
        is_field = (second, third) in _FIELDS
        return _Pick(first, int(second), int(third), name == "BFE_I32") if is_field else None
    if isinstance(first, int) and (first, width := int(name[-2:]) - first) in _FIELDS and first:
        return _Pick(second, first, width, name.startswith("A"), name.startswith("LSHL"))
    return None


def _clash(inner: _Pick, outer: _Pick) -> bool:
    if inner.inserts != outer.inserts:
        return False
    is_repeated = outer.offset > 0 and (inner.offset, inner.width) == (outer.offset, outer.width)
    is_within = outer.offset + outer.width <= inner.width
    return is_repeated or (is_within and inner.is_signed and not outer.is_signed)


def _upper_half_is_read(register: str, dump: str) -> bool:
    users = re.findall(rf"= (?:[a-z]+ )*(\w+) .*{register}\b", dump)
    return any(not re.search(r"[BFIU]16_e(32|64)$", name) for name in users)
