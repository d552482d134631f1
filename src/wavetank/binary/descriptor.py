"""The 64-byte kernel descriptor (LLVM's AMDGPUUsage, "Kernel Descriptor")."""

import struct
from dataclasses import dataclass

from wavetank.isa.targets import Table, processor

LAYOUT = struct.Struct("<III4xq20xIIIHH4x")

USER_SGPRS = (
    "private_segment_buffer",
    "dispatch_ptr",
    "queue_ptr",
    "kernarg_segment_ptr",
    "dispatch_id",
    "flat_scratch_init",
    "private_segment_size",
)


@dataclass(frozen=True)
class Descriptor:
    """What the dispatcher reads to start a kernel's waves."""

    address: int
    entry: int
    lds_bytes: int
    scratch_bytes: int  # for each work-item
    kernarg_size: int
    wave: int
    wgp_mode: bool
    vgprs: int  # as allocated; AGPRs count too
    shared_vgprs: int  # the last so many of those: the two halves of a wave64 have them in common
    sgprs: int
    accum_offset: int  # the VGPR that is AGPR 0; 0 on targets without AGPRs
    mode: int  # the initial MODE register
    user_sgprs: tuple[str, ...]
    user_sgpr_count: int
    preload_offset: int  # in dwords
    preload_dwords: int
    group_ids: tuple[bool, bool, bool]
    group_info: bool
    private_segment: bool
    work_item_dims: int
    dynamic_stack: bool
    dynamic_vgprs: bool  # its waves start with few, and allocate more with s_alloc_vgpr
    split_groups: bool  # tgsplit: a workgroup's waves may run on different CUs
    rsrc1: int
    rsrc2: int
    rsrc3: int


def parse(data: bytes, address: int, target: str) -> Descriptor:
    lds, scratch, kernarg, entry, rsrc3, rsrc1, rsrc2, properties, preload = LAYOUT.unpack(data)
    layout = processor(target).table("kernel_descriptor")
    unified = "accum_offset" in layout
    wave = 32 if "wave32" in layout and _flag(properties, 10) else 64
    vgprs = (_bits(rsrc1, 0, 6) + 1) * int(layout[f"vgpr_granule{wave}"])
    shared = 8 * _bits(rsrc3, 0, 4) if wave == 64 and "shared_vgprs_from" in layout else 0
    if shared:
        vgprs += -vgprs % int(layout["shared_vgprs_from"]) + shared
    accum_offset = (_bits(rsrc3, 0, 6) + 1) * 4 if unified else 0
    if "separate_agprs" in layout:
        accum_offset, vgprs = vgprs, 2 * vgprs
    ieee_bits = 0 if "no_ieee_mode" in layout else _flag(rsrc1, 21) << 8 | _flag(rsrc1, 23) << 9
    return Descriptor(
        address=address,
        entry=address + entry,
        lds_bytes=lds,
        scratch_bytes=scratch,
        kernarg_size=kernarg,
        wave=wave,
        wgp_mode="wgp_mode" in layout and _flag(rsrc1, 29),
        vgprs=vgprs,
        shared_vgprs=shared,
        sgprs=_sgprs(_bits(rsrc1, 6, 4), layout),
        accum_offset=accum_offset,
        mode=_bits(rsrc1, 12, 8) | ieee_bits | _flag(rsrc1, 26) << 23,
        user_sgprs=tuple(name for bit, name in enumerate(USER_SGPRS) if _flag(properties, bit)),
        user_sgpr_count=_bits(rsrc2, 1, 5),
        preload_offset=_bits(preload, 7, 9),
        preload_dwords=_bits(preload, 0, 7),
        group_ids=(_flag(rsrc2, 7), _flag(rsrc2, 8), _flag(rsrc2, 9)),
        group_info=_flag(rsrc2, 10),
        private_segment=_flag(rsrc2, 0),
        work_item_dims=min(_bits(rsrc2, 11, 2) + 1, 3),
        dynamic_stack=_flag(properties, 11),
        dynamic_vgprs="dynamic_vgprs" in layout and _flag(rsrc2, 6),
        split_groups=unified and _flag(rsrc3, 16),
        rsrc1=rsrc1,
        rsrc2=rsrc2,
        rsrc3=rsrc3,
    )


def _sgprs(field: int, layout: Table[str]) -> int:
    if "sgprs" in layout:
        return int(layout["sgprs"])  # The field is reserved: every wave gets them all.
    asked = (field + 1) * 8
    return asked + -asked % int(layout["sgpr_granule"])


def _bits(word: int, low: int, width: int) -> int:
    return word >> low & (1 << width) - 1


def _flag(word: int, bit: int) -> bool:
    return bool(word >> bit & 1)
