"""Finds an opcode under whatever name a target has for it, so that a renamed one stays in a test.

conformance/test_decode.py holds this against LLVM's assembler, which takes the old names too.
"""

import functools
import re

from tests.semantics.reference.bits import names
from wavetank import isa
from wavetank.isa import tables
from wavetank.isa.targets import BASES

_TABLES = ("scalar", "vector", "compare", "matrix", "dual", "lds", "memory", "image", "graphics")
# Names that changed with the opcode's number or operands, and so have rows of their own.
_ON_OTHER_ROWS = [
    (r"v_(min|max)_f64", r"v_\1_num_f64"),
    (r"v_(add|sub|subrev)_([ui]\d\d)", r"v_\1_nc_\2"),
    (r"v_(add|sub|subrev)_co_u32", r"v_\1_u32"),
    (r"v_addc(_co)?_u32", "v_add_co_ci_u32"),
    (r"v_subb(rev|)(_co)?_u32", r"v_sub\1_co_ci_u32"),
    (r"v_cvt_pkrtz_f16_f32", "v_cvt_pk_rtz_f16_f32"),
    (r"v_fma_legacy_f32", "v_fma_dx9_zero_f32"),
    (r"v_dot2c_f32_f16", "v_dot2acc_f32_f16"),
    (r"v_dot(4|8)_i32_i(\d)", r"v_dot\1_i32_iu\2"),
    (r"ds_cmpst(_\w+)", r"ds_cmpstore\1"),
    (r"v_mul_lo_i32", "v_mul_lo_u32"),
]


@functools.cache
def _synonyms():
    found = {}
    for heading, rows in tables.sections(*_TABLES):
        for first, *rest in rows:
            spellings = [first, *(word.partition("=")[2] for word in rest[: rest.index(":")] if "=" in word)]
            for encoding in heading.partition(":")[0].lower().split():
                for same in zip(*(names(each.replace("*", encoding)) for each in spellings), strict=True):
                    for name in same:
                        found.setdefault(name, set()).update(same)
    return found


def _product(name):
    """From gfx942 on, an MFMA's name has the number of its blocks, and bf16 means what bf16_1k did."""
    found = re.fullmatch(r"(v_mfma_\w+?_\d+x\d+x\d+)(?:_\d+b)?_?(f16|f32|f64|i8|bf16)(?:_1k)?", name)
    return found and found.groups()


def spelled(target, name):
    """The target's name for the opcode that some target calls `name`, or None if it lacks it."""
    assert name in _synonyms(), f"no target has {name}"
    own = _mnemonics(target)
    others = [re.sub(old, new, name) for old, new in _ON_OTHER_ROWS if re.fullmatch(old, name)]
    others += [each for each in own if _product(each) == _product(name)] if _product(name) else []
    return next((each for each in [name, *sorted(_synonyms()[name]), *others] if each in own), None)


@functools.cache
def _mnemonics(target):
    return isa.mnemonics(target)


def present(target, text):
    """Those of the opcodes in `text` that a target has, under its own names."""
    return list(dict.fromkeys(filter(None, (spelled(target, name) for name in text.split()))))


def everything():
    return sorted({name for base in BASES for name in _mnemonics(base)})
