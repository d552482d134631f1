"""Where a script's device code comes from, and how the user's options change what it compiles."""

import os
from typing import Any

from wavetank import binary, toolchain
from wavetank.record.evidence import Origin
from wavetank.runtime import Device
from wavetank.session.settings import Settings
from wavetank.support import files


def compile_options(
    settings: Settings, device: Device, source: object, lang: str | None = None, **given: Any
) -> tuple[dict[str, Any], Origin]:
    """The rest is as the script gave it to `Device.compile`. Returns keywords to add to that."""
    added = {"defines": {**(given.get("defines") or {}), **settings.defines}} if settings.defines else {}
    if str(lang or toolchain.SUFFIXES.get(os.path.splitext(str(source))[1].lower())).lower() == "asm":
        return added, Origin("binary", (device.target.name,))
    origin = Origin("source", wave=given.get("wave"))
    if origin.wave is None and settings.wave in device.chip.isa.waves:
        return added | {
            "wave": settings.wave,
            "cu_mode": settings.cu_mode or given.get("cu_mode", False),
        }, origin
    return added, origin


def origin_of_binary(source: Any) -> Origin:
    """Of what `Device.load` has taken. Only Triton's launcher gives it a code object."""
    if isinstance(source, binary.CodeObject):
        return Origin("triton")
    is_data = isinstance(source, bytes | bytearray | memoryview)
    data = bytes(source) if is_data else files.read_bytes(source, binary.MAX_BINARY_BYTES)
    return Origin("binary", tuple(sorted({code.target for code in binary.read(data, "the binary")})))
