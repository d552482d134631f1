"""Floats in the SALU, and the transcendentals that the VALU computes for a scalar.

Each gives the bits of its vector counterpart, so it is that operation on a source that all lanes share.
"""

import functools

from wavetank.native.types import u32
from wavetank.semantics import vector  # noqa: F401  It defines the counterparts.
from wavetank.semantics.context import Context
from wavetank.semantics.registry import DEFINITIONS, expand
from wavetank.semantics.vector.valu import Operation

_SALU = """
    {add,sub,mul,min,max,min_num,max_num,minimum,maximum,fmac,ceil,floor,trunc,rndne}_{f16,f32} fma{ak,mk}_f32
    cvt_{f32_i32,f32_u32,i32_f32,u32_f32,f16_f32,f32_f16,pk_rtz_f16_f32}
    cmp_{lt,eq,le,gt,lg,ge,o,u,nge,nlg,ngt,nle,neq,nlt}_{f16,f32}
"""
_PSEUDO_SCALAR = "{exp,log,rcp,rsq,sqrt}_{f16,f32}"


def _emit(operation: Operation, c: Context) -> None:
    dwords, flags = operation.compute(c)
    if flags is None:
        c.set_scalar("dst", dwords[0][0].view(u32))
    else:
        c.set_scc(flags.splat(c.lanes)[0])


def _like(name: str, counterpart: str) -> None:
    definition = DEFINITIONS[counterpart]
    assert isinstance(definition.emit, Operation)
    DEFINITIONS[name] = definition._replace(name=name, emit=functools.partial(_emit, definition.emit))


for prefix, names in (("s", _SALU), ("v_s", _PSEUDO_SCALAR)):
    for name in expand(names):
        _like(f"{prefix}_{name}", f"v_{name}")


def _high_half(c: Context) -> None:
    c.operands["src0"] = c.operands["src0"]._replace(op_sel=True)
    DEFINITIONS["s_cvt_f32_f16"].emit(c)


DEFINITIONS["s_cvt_hi_f32_f16"] = DEFINITIONS["s_cvt_f32_f16"]._replace(
    name="s_cvt_hi_f32_f16", emit=_high_half
)
