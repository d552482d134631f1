"""Texture and surface objects. One is the address of its descriptors, laid out for AMD's device library."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wavetank.engine.memory import written
from wavetank.frontends.hip.interface import CONSTANTS, ENUMS
from wavetank.frontends.hip.process import Process
from wavetank.frontends.hip.textures import arrays, formats
from wavetank.frontends.transport.block import Block
from wavetank.frontends.transport.wire import CallError, require
from wavetank.isa.images import BLOCK_BYTES, MAX_LEVELS, MAX_SIDE
from wavetank.runtime.images import Sampler, descriptors
from wavetank.runtime.images.descriptors import View
from wavetank.runtime.images.layout import SurfaceLayout

if TYPE_CHECKING:
    from wavetank.runtime import Device

ARRAY, MIPMAPPED, LINEAR, PITCHED = ENUMS["hipResourceType"].values()

_ADDRESS_MODES = ("repeat", "clamp_to_edge", "mirrored_repeat", "clamp")  # As hipTextureAddressMode.
_FILTERS = ("nearest", "linear")


@dataclass
class Object:
    """With the structs that it was made from, in the runtime's forms. A surface has only the first."""

    block: Block
    resource: Any
    sampling: Any = None
    view: Any = None


class Objects:
    def __init__(self, process: Process) -> None:
        self.by_handle: dict[int, Object] = {}

    def reset(self, device: "Device") -> None:
        gpu = device.gpu.number
        self.by_handle = {
            key: each for key, each in self.by_handle.items() if each.block.allocation.gpu != gpu
        }


def find(process: Process, handle: int, is_texture: bool = True) -> Object:
    found = process.part(Objects).by_handle.get(handle)
    if found is None or (found.sampling is not None) != is_texture:
        what = "texture" if is_texture else "surface"
        raise CallError(reason=f"{handle:#x} is no {what} object, or it has been destroyed")
    return found


def create(process: Process, words: bytes, resource: Any, sampling: Any = None, view: Any = None) -> int:
    block = arrays.allocate(process, len(words))
    allocation = block.allocation
    allocation.bytes_from(allocation.address).data[:] = words
    written.mark(allocation, 0, len(words))
    process.part(Objects).by_handle[allocation.address] = Object(block, resource, sampling, view)
    return allocation.address


def release(process: Process, gone: Object) -> None:
    """Once its device is idle. Another thread may have been first."""
    table, handle = process.part(Objects).by_handle, gone.block.allocation.address
    if table.get(handle) is gone:
        del table[handle]
        process.blocks.release(gone.block)


def surface_words(process: Process, resource: Any) -> bytes:
    require(resource.resType == ARRAY, reason="a surface's resource must be an array")
    array = arrays.find(process, resource.res.array.array)
    is_allowed = array.flags & arrays.FOR_SURFACES or not array.flags
    require(is_allowed, reason="the array was made with flags, but without hipArraySurfaceLoadStore")
    image = View(process.device.target, array.address, array.format, array.kind, array.layout, array.levels)
    return descriptors.describe(image).tobytes()


def texture_words(process: Process, resource: Any, sampling: Any, view: Any) -> bytes:
    kind, parts = resource.resType, resource.res
    require(kind in (ARRAY, MIPMAPPED, LINEAR, PITCHED), reason=f"{kind} is no hipResourceType")
    require(view is None or kind in (ARRAY, MIPMAPPED), reason="only an array can have a resource view")
    if kind == LINEAR:
        image, sampler = _of_linear(process, parts.linear, sampling), Sampler()
    elif kind == PITCHED:
        image, sampler = _of_pitched(process, parts.pitch2D, sampling), _sampler(process, sampling, None)
    else:
        array = arrays.find(process, parts.array.array, is_mipmapped=kind == MIPMAPPED)
        image, sampler = _of_array(process, array, sampling, view), _sampler(process, sampling, array)
    return descriptors.texture_object(
        descriptors.describe(image), sampler.descriptor_for(image.target)
    ).tobytes()


def _check_memory(process: Process, address: int, size: int) -> None:
    """The errors are AMD's."""
    require(address, reason="its pointer is null")
    error = "InvalidChannelDescriptor" if process.rules > 6 else "InvalidValue"
    require(not address % BLOCK_BYTES, error, f"a texture must start at a multiple of {BLOCK_BYTES} bytes")
    if (block := process.blocks.find(address)) is None:
        process.blocks.check_alive(address)
        raise CallError(reason="the pointer is not into memory that HIP allocated")
    if size > (room := len(block.bytes_from(address))):
        raise CallError(
            "OutOfMemory", f"the texture has {size:,} bytes, but {block.allocation.name} only {room:,}"
        )
    process.blocks.registry.expose(block)


def _of_linear(process: Process, given: Any, sampling: Any) -> View:
    format = formats.as_read(formats.of_channels(given.desc), sampling)
    require(format.numeric != "srgb", reason="linear memory cannot be read as sRGB")
    least, most = format.texel_bytes, descriptors.MAX_BUFFER_BYTES
    size = given.sizeInBytes
    require(least <= size <= most, reason=f"a linear texture has {least} to {most:,} bytes, not {size:,}")
    _check_memory(process, given.devPtr, size)
    layout = SurfaceLayout(size // least, 1, 1, 1, least, tiled=False)
    return View(process.device.target, given.devPtr, format, "1d_buffer", layout)


def _of_pitched(process: Process, given: Any, sampling: Any) -> View:
    format = formats.as_read(formats.of_channels(given.desc), sampling)
    width, height, pitch, size = given.width, given.height, given.pitchInBytes, format.texel_bytes
    fits = 0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE
    require(fits, reason=f"a texture has sides of 1 to {MAX_SIDE:,} texels, not {width:,} and {height:,}")
    require(not pitch % BLOCK_BYTES, reason=f"the pitch {pitch:,} is no multiple of {BLOCK_BYTES} bytes")
    require(pitch >= width * size or not pitch, reason="a row is wider than its pitch")
    layout = SurfaceLayout(width, height, 1, 1, size, tiled=False, pitch=pitch // size)
    _check_memory(process, given.devPtr, (layout.padded(0)[1] * (height - 1) + width) * size)
    image = View(process.device.target, given.devPtr, format, "2d", layout)
    if not image.takes_pitch:
        lack = f"{image.target.name}'s descriptors cannot state a pitch of {pitch:,} bytes for that width"
        raise CallError("NotSupported", f"{lack}; use the one that hipMallocPitch gives for it")
    return image


def _of_array(process: Process, array: arrays.Array, sampling: Any, view: Any) -> View:
    format, levels, layers = array.format, array.levels, range(array.layout.layers)
    if view is not None and view.format:
        format = formats.of_view(view.format)
        require(
            format.texel_bytes == array.format.texel_bytes, reason="the view's texels are of another size"
        )
    # AMD's runtime reads only a view's format, so programs leave zeros in the rest and mean all of it.
    if view is not None and array.is_mipmapped and (view.firstMipmapLevel or view.lastMipmapLevel):
        levels = _part(levels, view.firstMipmapLevel, view.lastMipmapLevel, 1, "levels")
    if view is not None and array.flags & arrays.LAYERED and (view.firstLayer or view.lastLayer):
        faces = arrays.FACES if array.flags & arrays.CUBEMAP else 1
        layers = _part(layers, view.firstLayer, view.lastLayer, faces, "layers")
    # AMD's headers count eight faces to a layer. Only code built with ours gets a later HIP's rules.
    if array.flags & arrays.CUBEMAP and array.flags & arrays.LAYERED and process.rules == process.major:
        raise CallError("NotSupported", "layered cubemaps work only in code that wavetank hipcc built")
    format = formats.as_read(format, sampling)
    return View(process.device.target, array.address, format, array.kind, array.layout, levels, layers)


def _part(whole: range, first: int, last: int, unit: int, what: str) -> range:
    count = len(whole) // unit
    require(first <= last < count, reason=f"the view has the {what} {first} to {last}, of {count}")
    return whole[first * unit : (last + 1) * unit]


def _sampler(process: Process, given: Any, array: arrays.Array | None) -> Sampler:
    _check_abilities(process, given, array)
    is_cube = array is not None and bool(array.flags & arrays.CUBEMAP)
    is_normalized, filter = bool(given.normalizedCoords) or is_cube, _filter(given.filterMode)
    modes = ("clamp_to_edge",) if is_cube else _address_modes(process, given, array)
    if array is None or not array.is_mipmapped:
        return Sampler(filter, modes, is_normalized, mip_filter="none")
    least, most = (_level(each, 0) for each in (given.minMipmapLevelClamp, given.maxMipmapLevelClamp))
    return Sampler(
        filter,
        modes,
        is_normalized,
        _filter(given.mipmapFilterMode),
        min_lod=least,
        max_lod=most or MAX_LEVELS,  # AMD's runtime ignores it, so programs leave it 0.
        lod_bias=_level(given.mipmapLevelBias, -MAX_LEVELS),
    )


def _check_abilities(process: Process, given: Any, array: arrays.Array | None) -> None:
    require(given.maxAnisotropy <= 1, "NotSupported", "anisotropic filtering is not simulated")
    target = process.device.target
    if array and array.kind == "3d" and given.filterMode and not target.has("extended_image_insts"):
        raise CallError("NotSupported", f"{target.name} cannot filter in three dimensions")
    if any(given.borderColor) and CONSTANTS["hipAddressModeBorder"] in given.addressMode:
        process.session.notice("a texture's border is zeros: as in AMD's runtime, borderColor has no effect")


def _address_modes(process: Process, given: Any, array: arrays.Array | None) -> tuple[str, ...]:
    """Before HIP 7, the first axis's serves for all. Only normalized coordinates can repeat."""
    axes = 1 if process.rules < 7 else int(array.kind[0]) if array else 2
    numbers = given.addressMode[:axes]
    require(all(0 <= each < len(_ADDRESS_MODES) for each in numbers), reason="it has an unknown address mode")
    modes = (_ADDRESS_MODES[number] for number in numbers)
    return tuple(mode if given.normalizedCoords or "clamp" in mode else "clamp_to_edge" for mode in modes)


def _filter(number: int) -> str:
    require(number in (0, 1), reason=f"{number} is no hipTextureFilterMode")
    return _FILTERS[number]


def _level(given: float, least: int) -> float:
    require(not math.isnan(given), reason="its bias or a limit of its levels is NaN")
    return min(max(given, least), MAX_LEVELS)
