"""A kernel with its launch shape."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from wavetank import chips
from wavetank.engine.dispatch.request import Geometry, Request
from wavetank.engine.memory.address_space import Allocation
from wavetank.engine.memory.overreads import Overreads
from wavetank.runtime import conversions, watching
from wavetank.runtime import geometry as shapes
from wavetank.runtime.arguments import Binding
from wavetank.support.errors import LaunchError
from wavetank.support.files import PathLike

if TYPE_CHECKING:
    from wavetank.runtime.debugging import Debugger
    from wavetank.runtime.module import Kernel
    from wavetank.runtime.profiling import Profile
    from wavetank.sanitizer.findings.finding import Finding

MAX_SCRATCH_BYTES = 1 << 20  # For each work-item.


@dataclass(frozen=True)
class Result:
    instructions: int  # Wave-instructions executed.


class Bound(NamedTuple):
    """A launch with its arguments in place."""

    request: Request
    occupancy: chips.Occupancy  # With the LDS of any __local arguments.
    arrays: list[Allocation]  # Those that the arguments point at.


class Launch:
    """Made by indexing a `Kernel`. Call it with the kernel's arguments; NumPy arrays are updated in place."""

    def __init__(self, kernel: "Kernel", geometry: Geometry, lds_bytes: int = 0) -> None:
        self.kernel, self.geometry, self.device = kernel, geometry, kernel.module.device
        self.lds_bytes = conversions.whole(lds_bytes, "lds_bytes", 0, 2**32 - 1)
        self.occupancy = self._occupancy(kernel.info.descriptor.lds_bytes + self.lds_bytes)
        shapes.check(geometry, kernel.info)

    def __repr__(self) -> str:
        return f"<wavetank.Launch {self.kernel.name}[{self.geometry.grid}, {self.geometry.block}]>"

    @watching.watched
    def __call__(self, *arguments: object) -> Result:
        with self.bind(arguments) as bound:
            return Result(
                self.device.runner.run(bound.request, bound.occupancy.resident_groups, self.device.threads)
            )

    @watching.watched
    def check(self, *arguments: object, suppress: PathLike | None = None) -> "list[Finding]":
        """Run with every check on. Returns the bugs and faults, less those in the file `suppress`."""
        from wavetank.runtime import checking

        return checking.check(self, arguments, suppress)

    def debug(self, *arguments: object) -> "Debugger":
        """A debugger, stopped at the first instruction. Use it in a `with` block: it holds the device."""
        from wavetank.runtime.debugging import Debugger

        return Debugger(self, arguments)

    @watching.watched
    def profile(self, *arguments: object, sample: bool = False, snapshot: bool = True) -> "Profile":
        """Run with the timing model. With `sample`, time as `estimate` does, but compute every output.

        Without a `snapshot` of its inputs, a profile holds less memory and can give no advice.
        """
        from wavetank.runtime import profiling

        return profiling.profile(self, arguments, sample, snapshot=snapshot)

    @watching.watched
    def estimate(self, *arguments: object, snapshot: bool = True) -> "Profile":
        """Time a sample of the workgroups, from cold caches, and leave every array unchanged."""
        from wavetank.runtime import profiling

        return profiling.estimate(self, arguments, snapshot=snapshot)

    @contextmanager
    def bind(self, arguments: Sequence[object], *, exact: bool = False) -> Iterator[Bound]:
        """Hold the device, with the arguments checked and mapped. Every way to run starts here.

        An `exact` launch may not read past an allocation, whatever the device allows.
        """
        device = self.device
        overreads = None if exact else device.overreads
        with device.lock:
            outer = device.memory.transient_count
            try:
                binding = Binding(device, self.kernel.info, self.lds_bytes, backed=overreads is not None)
                try:
                    yield self._bound(binding, arguments, overreads)
                finally:
                    binding.release()
            except KeyboardInterrupt:  # It can strike in the clean-up too.
                device.memory.release_transient(outer)
                vars(self.kernel).pop("program", None)  # It may be half translated.
                raise

    def _bound(self, binding: Binding, arguments: Sequence[object], overreads: Overreads | None) -> Bound:
        device, program, packed = self.device, self.kernel.program, binding.pack(arguments)
        sizes = binding.lds_bytes, self._scratch_bytes()
        limits = device.chip.clock_mhz, device.instruction_budget
        request = Request(program, device.memory, self.geometry, packed, *sizes, *limits, overreads=overreads)
        has_more = binding.lds_bytes != self.kernel.info.descriptor.lds_bytes + self.lds_bytes
        return Bound(
            request, self._occupancy(binding.lds_bytes) if has_more else self.occupancy, binding.arrays
        )

    def _occupancy(self, lds_bytes: int) -> chips.Occupancy:
        descriptor = self.kernel.info.descriptor
        return chips.occupancy(
            self.device.chip,
            wave=descriptor.wave,
            wgp_mode=descriptor.wgp_mode,
            vgprs=descriptor.vgprs,
            sgprs=descriptor.sgprs,
            lds_bytes=lds_bytes,
            group_size=self.geometry.group_size,
        )

    def _scratch_bytes(self) -> int:
        info = self.kernel.info
        size = info.descriptor.scratch_bytes + self.device.stack_bytes * info.dynamic_stack + 3 & ~3
        if size > MAX_SCRATCH_BYTES:
            raise LaunchError(
                f"{self.kernel.name} needs {size:,} bytes of scratch a work-item; "
                f"the limit is {MAX_SCRATCH_BYTES:,}"
            )
        return size
