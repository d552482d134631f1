"""The code on one GPU, by the addresses that dispatch packets name."""

import functools

import numpy as np

from wavetank import chips
from wavetank.binary import CodeObject, KernelInfo
from wavetank.engine.dispatch import abi
from wavetank.engine.dispatch.request import Geometry
from wavetank.engine.memory.address_space import AddressSpace
from wavetank.engine.memory.allocation import Allocation
from wavetank.engine.program import Program, text_of
from wavetank.support.errors import LaunchError
from wavetank.system import packets

MAX_SCRATCH_BYTES = 1 << 20  # For each work-item.
_SHAPES_KEPT = 256
_UNSTATED_BYTES = 4096  # Of the arguments of a kernel whose descriptor gives no size.
_ALWAYS_OURS = ("hidden_hostcall_buffer", "hidden_queue_ptr")


class Shape:
    """What a dispatch packet says besides its addresses. Many packets of a kernel share one."""

    def __init__(
        self, chip: chips.Chip, info: KernelInfo, geometry: Geometry, scratch: int, lds: int
    ) -> None:
        if scratch > MAX_SCRATCH_BYTES:
            raise LaunchError(
                f"{info.source_name} needs {scratch:,} bytes of scratch a work-item; "
                f"the limit is {MAX_SCRATCH_BYTES:,}"
            )
        self.geometry, self.scratch_bytes, self.lds_bytes = geometry, scratch, lds
        self.occupancy = occupancy(chip, info, geometry, lds)


def occupancy(chip: chips.Chip, info: KernelInfo, geometry: Geometry, lds_bytes: int) -> chips.Occupancy:
    descriptor = info.descriptor
    return chips.occupancy(
        chip,
        wave=descriptor.wave,
        wgp_mode=descriptor.wgp_mode,
        vgprs=descriptor.vgprs,
        sgprs=descriptor.sgprs,
        lds_bytes=lds_bytes,
        group_size=geometry.group_size,
    )


class LoadedKernel:
    def __init__(self, chip: chips.Chip, program: Program) -> None:
        self.info, self.program, self._chip = (info := program.kernel), program, chip
        self._offsets = abi.offset_spans(info)
        starts, stops = zip(
            *[(each.start, each.stop) for each in self._offsets if each.stop] or [(0, 0)], strict=True
        )
        self._all_offsets = slice(min(starts), max(stops))
        self._shapes: dict[bytes, Shape] = {}
        kinds = (*_ALWAYS_OURS, "hidden_printf_buffer") if program.code.hides_printf else _ALWAYS_OURS
        hidden = (each for each in info.stated_arguments or () if each.kind in kinds)
        self._ours = [slice(each.offset, each.offset + each.size) for each in hidden]

    def arguments(self, memory: AddressSpace, address: int) -> bytes:
        """A program that fills in no hidden arguments may leave no room for them.

        Where the descriptor states no size, as GCC's do, a kernel may read more than its metadata says.
        """
        size = self.info.kernarg_size
        is_stated = self.info.descriptor.kernarg_size or self.info.stated_arguments
        if (is_stated or not memory.holding(address)) and (data := memory.read(address, size)) is not None:
            return data
        room = len(holder.bytes_from(address)) if (holder := memory.holding(address)) else 0
        own = (each.offset + each.size for each in self.info.stated_arguments or () if not each.hidden)
        if room < max(own, default=size if self.info.stated_arguments is None else 0):
            name = self.info.source_name
            raise LaunchError(
                f"the {size:,} bytes of arguments for {name} at {address:#x} lie in no allocation"
            )
        return (memory.read(address, min(room, size if is_stated else _UNSTATED_BYTES)) or b"").ljust(
            size, b"\0"
        )

    def without_services(self, arguments: bytes) -> bytes:
        """AMD's runtime answers hostcalls on a thread, whose speed would change a kernel's cycles."""
        for span in self._ours:
            if any(pointer := arguments[span]):
                arguments = arguments[: span.start] + bytes(len(pointer)) + arguments[span.stop :]
        return arguments

    def shape(self, packet: bytes, arguments: bytes) -> Shape:
        key = packet[: packets.SHAPE.size] + arguments[self._all_offsets]
        if (shape := self._shapes.get(key)) is None:
            if len(self._shapes) == _SHAPES_KEPT:
                self._shapes.clear()
            shape = self._shapes[key] = self._read_shape(packet, arguments)
        return shape

    def _read_shape(self, packet: bytes, arguments: bytes) -> Shape:
        _, setup, width, height, depth, x, y, z, scratch, lds = packets.SHAPE.unpack_from(packet)
        left, top, front = (int.from_bytes(arguments[span], "little") for span in self._offsets)
        geometry = Geometry((x, y, z), (width, height, depth), (left, top, front), setup & 3)
        if not all((geometry.dimensions, *geometry.items, *geometry.block)):
            raise LaunchError(
                f"a packet for {self.info.source_name} has a grid of {geometry.items} work-items in "
                f"workgroups of {geometry.block}, in {geometry.dimensions} dimensions; none of those can be 0"
            )
        return Shape(self._chip, self.info, geometry, scratch + -scratch % 4, lds)


class _Image:
    def __init__(self, code: CodeObject) -> None:
        self.code, self.text = code, b""
        self.used: set[int] = set()  # The addresses of the kernels that have been asked for.

    @functools.cached_property
    def kernels(self) -> dict[int, KernelInfo]:
        """By the offsets of their descriptors."""
        return {info.descriptor.address: info for info in self.code.kernels.values()}


class Loader:
    def __init__(self, chip: chips.Chip, memory: AddressSpace, gpu: int) -> None:
        self._chip, self._memory, self._gpu = chip, memory, gpu
        self._images: dict[Allocation, _Image] = {}
        self._kernels: dict[int, LoadedKernel] = {}

    def load(self, code: CodeObject) -> Allocation:
        """Put a linked code object in memory. A kernel's address is this one's plus its descriptor's."""
        data = np.zeros(code.image_bytes, np.uint8)
        image = self._memory.map(f"the code and variables of {code.name}", data, True, gpu=self._gpu)
        try:
            code.lay_out(data.data, image.address)
        except BaseException:
            self._memory.release(image)
            raise
        self.adopt(code, image)
        return image

    def adopt(self, code: CodeObject, image: Allocation) -> None:
        """One that is in memory already."""
        self._images[image] = _Image(code)

    def drop(self, image: Allocation) -> None:
        """Its memory is the caller's to release."""
        for address in self._images.pop(image).used:
            self._kernels.pop(address, None)

    def unload(self, image: Allocation) -> None:
        """The garbage collector may call this at any time."""
        self.drop(image)
        self._memory.abandon(image)

    def forget(self, address: int) -> None:
        """Drop a kernel's translation, which Ctrl-C may have left half made."""
        self._kernels.pop(address, None)

    def kernel(self, address: int) -> LoadedKernel:
        if (kernel := self._kernels.get(address)) is None:
            image = self._memory.holding(address)
            loaded = self._images.get(image) if image else None
            if image is None or loaded is None or address - image.address not in loaded.kernels:
                raise LaunchError(f"a packet names {address:#x}, which is no kernel's descriptor on this GPU")
            loaded.used.add(address)
            info = loaded.kernels[address - image.address]
            loaded.text = loaded.text or text_of(loaded.code, image)
            program = Program(loaded.code, image, info, self._chip.isa, loaded.text)
            kernel = self._kernels[address] = LoadedKernel(self._chip, program)
        return kernel
