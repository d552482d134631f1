"""Code on a device, as a launch needs it. `module` has what users see of it."""

import functools
import weakref
from collections.abc import Sequence

from wavetank.binary import CodeObject, KernelInfo
from wavetank.engine.dispatch.request import Geometry
from wavetank.engine.memory.allocation import Allocation
from wavetank.engine.program import Program
from wavetank.record.inputs import Recompile
from wavetank.runtime.context import Context
from wavetank.system import packets
from wavetank.system.options import Options

_ONE_ITEM = Geometry((1, 1, 1), (1, 1, 1), dimensions=1)


class Executable:
    """Linked code objects. A fat binary has one for each source file."""

    def __init__(self, device: Context, codes: Sequence[CodeObject]) -> None:
        self.device, self.codes = device, list(codes)
        self.recompile: Recompile | None = None  # For advice.
        self._images: dict[CodeObject, Allocation] = {}

    def image(self, code: CodeObject) -> Allocation:
        """A code object's memory on the device. It is loaded, and its constructors run, on first use."""
        with self.device.lock:
            if code not in self._images:
                loader = self.device.gpu.loader
                image = loader.load(code)
                weakref.finalize(self, loader.unload, image)
                self._images[code] = image
                for info in code.kernels.values():
                    if info.kind == "init":
                        self._construct(image, info)
            return self._images[code]

    def _construct(self, image: Allocation, info: KernelInfo) -> None:
        device, descriptor = self.device, info.descriptor
        scratch = descriptor.scratch_bytes + device.stack_bytes * info.dynamic_stack
        head = packets.dispatch_head(
            _ONE_ITEM, scratch, descriptor.lds_bytes, image.address + descriptor.address
        )
        device.queue.dispatch(head, bytes(info.kernarg_size), Options(is_own=True))
        device.system.processor.drain(device.queue)


class Function:
    """A kernel of an executable."""

    def __init__(self, module: Executable, code: CodeObject, info: KernelInfo) -> None:
        self.module, self.code, self.info = module, code, info

    @property
    def name(self) -> str:
        return self.info.source_name

    @functools.cached_property
    def address(self) -> int:
        """Of its descriptor, by which a dispatch packet names it."""
        return self.module.image(self.code).address + self.info.descriptor.address

    @property
    def program(self) -> Program:
        return self.module.device.gpu.loader.kernel(self.address).program
