"""The extension for images and samplers."""

import struct

from wavetank.chips import Chip
from wavetank.frontends.hsa import images
from wavetank.frontends.hsa.copy_queues import CopyQueues
from wavetank.frontends.hsa.images import KINDS, Images, Triple
from wavetank.frontends.hsa.process import U32, Process, call, u32, u64
from wavetank.frontends.transport import transfers
from wavetank.frontends.transport.extents import End, Extent
from wavetank.frontends.transport.wire import CallError, require
from wavetank.isa.images import BLOCK_BYTES, MAX_LAYERS, MAX_SIDE
from wavetank.runtime.images import Sampler, descriptors
from wavetank.runtime.images.descriptors import View
from wavetank.system.queue import Queue

_DESCRIPTION, _PAIR, _TRIPLE = struct.Struct("<I4x4Q2I"), struct.Struct("<2I"), struct.Struct("<3I")
_LINEAR = 1  # Of the layouts.
_LAST_TYPE, _LAST_ORDER = 15, 19
_FIRST_ATTRIBUTE, _FIRST_COUNT = 0x3000, 0x3009
_FILTERS = ("nearest", "linear")
_ADDRESS_MODES = ("repeat", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")


def attributes(chip: Chip | None) -> dict[int, bytes]:
    """Of an agent, as in AMD's runtime. The host, and a chip with no images, have zeros."""
    plane = MAX_SIDE, MAX_SIDE
    sizes = [(MAX_SIDE,), (MAX_SIDE,), (descriptors.MAX_BUFFER_BYTES,), *[plane] * 4, (*plane, MAX_LAYERS)]
    # The layers of an array; a kernel's images to read and to write, and its samplers; a pitch's alignment.
    values = [*sizes, (MAX_LAYERS,), (128,), (64,), (16,), (BLOCK_BYTES,)]
    has_images = chip is not None and chip.isa.has("images")
    return {
        number: u32(*each) if has_images else bytes(4 * len(each))
        for number, each in enumerate(values, _FIRST_ATTRIBUTE)
    }


@call("hsa_amd_image_get_info_max_dim")
def largest(process: Process, agent: int, attribute: U32, out: int) -> None:
    require(attribute < _FIRST_COUNT)
    process.answer(out, attribute, attributes(process.chip if process.topology.agent(agent).is_gpu else None))


def _check_format(geometry: int, channel_type: int, order: int) -> None:
    require(geometry < len(KINDS) and channel_type <= _LAST_TYPE and order <= _LAST_ORDER)


@call("hsa_ext_image_get_capability")
def get_capability(process: Process, agent: int, geometry: U32, address: int, out: int) -> None:
    is_gpu, numbers = (
        process.topology.agent(agent).is_gpu,
        _PAIR.unpack(process.client.read(address, _PAIR.size)),
    )
    _check_format(geometry, *numbers)
    format = images.format_of(process.chip.isa, geometry, *numbers)
    process.client.give_int(out, images.capability(format) if format and is_gpu else 0)


@call("hsa_ext_image_get_capability_with_layout")
def get_linear_capability(
    process: Process, agent: int, geometry: U32, address: int, layout: U32, out: int
) -> None:
    require(layout == _LINEAR)
    get_capability(process, agent, geometry, address, out)


def _described(
    process: Process, agent: int, address: int, permission: int, pitches: tuple[int, int] | None
) -> View:
    is_gpu = process.topology.agent(agent).is_gpu
    geometry, width, height, depth, layers, *numbers = _DESCRIPTION.unpack(
        process.client.read(address, _DESCRIPTION.size)
    )
    require(1 <= permission <= 3)
    _check_format(geometry, *numbers)
    format, kind = images.format_of(process.chip.isa, geometry, *numbers), KINDS[geometry]
    if format is None or not is_gpu:
        raise CallError("IMAGE_FORMAT_UNSUPPORTED")
    size = width, 1 if kind[0] == "1" else height, depth if kind == "3d" else layers if "array" in kind else 1
    return images.lay_out(process.chip.isa, kind, format, size, pitches)


def _alignment(image: View) -> int:
    return image.format.texel_bytes if image.kind == "1d_buffer" else BLOCK_BYTES


@call("hsa_ext_image_data_get_info")
def get_size(process: Process, agent: int, description: int, permission: U32, out: int) -> None:
    image = _described(process, agent, description, permission, None)
    process.client.write(out, u64(image.layout.nbytes, _alignment(image)))


@call("hsa_ext_image_data_get_info_with_layout")
def get_linear_size(
    process: Process,
    agent: int,
    description: int,
    permission: U32,
    layout: U32,
    pitch: int,
    slice_pitch: int,
    out: int,
) -> None:
    require(layout == _LINEAR)
    image = _described(process, agent, description, permission, (pitch, slice_pitch))
    process.client.write(out, u64(image.layout.nbytes, _alignment(image)))


def _keep(process: Process, words: bytes, out: int) -> int:
    """The host and kernels both read a descriptor where its handle points."""
    require(out)
    offset = process.arena.take(1)
    process.arena.write(offset, words)
    process.client.give_word(out, process.arena.address + offset)
    return process.arena.address + offset


def _create(process: Process, image: View, data: int, out: int) -> None:
    unit = _alignment(image)
    require(data and not data % unit, reason=f"the image's data must start at a multiple of {unit} bytes")
    image = image._replace(address=data)
    process.part(Images).by_handle[_keep(process, descriptors.describe(image).tobytes(), out)] = image
    if block := process.blocks.find(data):
        process.blocks.registry.expose(block)
        if image.layout.tiled and block.allocation.address == data:
            block.allocation.texel_at = image.layout.texel_at


@call("hsa_ext_image_create")
def create(process: Process, agent: int, description: int, data: int, permission: U32, out: int) -> None:
    _create(process, _described(process, agent, description, permission, None), data, out)


@call("hsa_ext_image_create_with_layout")
def create_linear(
    process: Process,
    agent: int,
    description: int,
    data: int,
    permission: U32,
    layout: U32,
    pitch: int,
    slice_pitch: int,
    out: int,
) -> None:
    require(layout == _LINEAR)
    _create(process, _described(process, agent, description, permission, (pitch, slice_pitch)), data, out)


def _find(process: Process, agent: int, handle: int) -> View:
    process.topology.gpu(agent)
    return process.part(Images).find(handle)


@call("hsa_ext_image_destroy")
def destroy(process: Process, agent: int, handle: int) -> None:
    _find(process, agent, handle)
    del process.part(Images).by_handle[handle]
    process.arena.give_back(handle - process.arena.address, 1)


def _triple(process: Process, address: int) -> Triple:
    return _TRIPLE.unpack(process.client.read(address, _TRIPLE.size))


def _region(process: Process, image: View, address: int) -> tuple[End, Extent]:
    corner, size = _triple(process, address), _triple(process, address + _TRIPLE.size)
    return images.end(image, corner, size), images.extent_of(image, size)


def _queue(process: Process, agent: int) -> Queue:
    return process.begin(process.part(CopyQueues).take(process.topology.gpu(agent), "the copies of images"))


def _copy(process: Process, agent: int, to: End, source: End, extent: Extent) -> None:
    if extent.size:
        transfers.copy(process, queue := _queue(process, agent), to, source, extent)
        process.wait_for([queue])


def _in_memory(image: View, address: int, pitch: int, slice_pitch: int, extent: Extent) -> End:
    """A pitch that is too small stands for the least. A 1D array's rows are its slices."""
    require(address)
    pitch = max(pitch, extent.width, slice_pitch if image.kind == "1d_array" else 0)
    return End(address, pitch, max(slice_pitch, pitch * extent.height))


@call("hsa_ext_image_import")
def upload(
    process: Process, agent: int, source: int, pitch: int, slice_pitch: int, handle: int, region: int
) -> None:
    to, extent = _region(process, image := _find(process, agent, handle), region)
    _copy(process, agent, to, _in_memory(image, source, pitch, slice_pitch, extent), extent)


@call("hsa_ext_image_export")
def download(
    process: Process, agent: int, handle: int, to: int, pitch: int, slice_pitch: int, region: int
) -> None:
    source, extent = _region(process, image := _find(process, agent, handle), region)
    _copy(process, agent, _in_memory(image, to, pitch, slice_pitch, extent), source, extent)


@call("hsa_ext_image_copy")
def copy(
    process: Process, agent: int, source_handle: int, corner: int, handle: int, to_corner: int, shape: int
) -> None:
    to, source, size = (
        _find(process, agent, handle),
        _find(process, agent, source_handle),
        _triple(process, shape),
    )
    converts = {to.format.numeric, source.format.numeric} == {"srgb", "unorm"}
    require(not converts, "NotSupported", "a copy that converts to or from sRGB is not simulated")
    require(to.format == source.format, reason="the two images differ in their formats")
    ends = (
        images.end(to, _triple(process, to_corner), size),
        images.end(source, _triple(process, corner), size),
    )
    _copy(process, agent, *ends, images.extent_of(to, size))


@call("hsa_ext_image_clear")
def clear(process: Process, agent: int, handle: int, colour: int, region: int) -> None:
    to, extent = _region(process, image := _find(process, agent, handle), region)
    pattern = images.texel(image.format, process.client.read(colour, 4 if image.format.order == "d" else 16))
    if extent.size:
        transfers.fill(process, queue := _queue(process, agent), to, pattern, extent)
        process.wait_for([queue])


@call("hsa_ext_sampler_create", "hsa_ext_sampler_create_v2")
def create_sampler(process: Process, agent: int, description: int, out: int) -> None:
    process.topology.gpu(agent)
    count = 5 if process.name.endswith("v2") else 3
    is_normalized, filter, *numbers = struct.unpack(f"<{count}I", process.client.read(description, 4 * count))
    require(is_normalized <= 1 and filter < len(_FILTERS) and max(numbers) < len(_ADDRESS_MODES))
    # Only normalized coordinates can repeat. AMD's HIP asks for it regardless, on axes that an image lacks.
    modes = (
        mode if is_normalized or "clamp" in mode else "clamp_to_edge"
        for mode in map(_ADDRESS_MODES.__getitem__, numbers)
    )
    sampler = Sampler(_FILTERS[filter], tuple(modes), bool(is_normalized), mip_filter="none")
    process.part(Images).samplers.add(_keep(process, sampler.descriptor_for(process.chip.isa).tobytes(), out))


@call("hsa_ext_sampler_destroy")
def destroy_sampler(process: Process, agent: int, handle: int) -> None:
    process.topology.gpu(agent)
    require(
        handle in process.part(Images).samplers, reason=f"{handle:#x} is no sampler, or it has been destroyed"
    )
    process.part(Images).samplers.remove(handle)
    process.arena.give_back(handle - process.arena.address, 1)
