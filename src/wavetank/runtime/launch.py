"""A kernel with its launch shape."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from wavetank.engine.dispatch import abi
from wavetank.engine.dispatch.request import Geometry
from wavetank.engine.memory.allocation import Allocation
from wavetank.record.events import KernelEvent
from wavetank.runtime import checking, watching
from wavetank.runtime import geometry as shapes
from wavetank.runtime.arguments import Binding
from wavetank.runtime.code import Function
from wavetank.runtime.watching import Call
from wavetank.sanitizer.intent import Intent
from wavetank.support.errors import LaunchError
from wavetank.support.files import PathLike
from wavetank.support.numbers import whole
from wavetank.system import dispatching, loader, packets
from wavetank.system.options import Mode, Options, always
from wavetank.system.queue import Queue

if TYPE_CHECKING:
    from wavetank.debugger.stepping import Debugger
    from wavetank.runtime.profiling import Profile
    from wavetank.sanitizer.checked_run import CheckedRun

RUN, CHECK = Options(Mode.RUN), Options(Mode.CHECK)


@dataclass(frozen=True)
class Result:
    instructions: int  # Wave-instructions executed.


class Bound(NamedTuple):
    """A launch with its arguments in place."""

    head: bytes  # Of its packet.
    arguments: bytes
    arrays: list[Allocation]  # Those that the arguments point at.


class Launch:
    """Made by indexing a `Kernel`. Call it with the kernel's arguments; NumPy arrays are updated in place."""

    def __init__(self, kernel: Function, geometry: Geometry, lds_bytes: int = 0) -> None:
        self.kernel, self.geometry, self.device = kernel, geometry, kernel.module.device
        self.lds_bytes = whole(lds_bytes, "lds_bytes", 0, 2**32 - 1)
        self._all_lds = kernel.info.descriptor.lds_bytes + self.lds_bytes
        self.occupancy = loader.occupancy(self.device.chip, kernel.info, geometry, self._all_lds)
        shapes.check(geometry, kernel.info)
        self.intent: Intent | None = None  # A front end sets it for the next `check`.
        self._has_offset = any(geometry.offset)
        self._head: tuple[object, bytes] = None, b""

    def __repr__(self) -> str:
        return f"<wavetank.Launch {self.kernel.name}[{self.geometry.grid}, {self.geometry.block}]>"

    @watching.watched(Call.RUN)
    def __call__(self, *arguments: object) -> Result:
        return Result(self.send(arguments, RUN).instructions)

    @watching.watched(Call.CHECK)
    def check(self, *arguments: object, suppress: PathLike | None = None) -> checking.Findings:
        """Run with every check on. Returns the bugs and faults, less those in the file `suppress`."""
        from wavetank.sanitizer.findings import suppressions

        rules = [] if suppress is None else suppressions.read(suppress)
        event = self.send(arguments, CHECK)
        return checking.delivered(suppressions.split(list(event.findings), rules)[0], event.unchecked)

    @watching.watched(Call.STUDY)
    def debug(self, *arguments: object) -> "Debugger":
        """A debugger, stopped at the first instruction. Use it in a `with` block: it holds the device."""
        from wavetank.debugger.stepping import Debugger

        return Debugger(self._paused(arguments))

    @watching.watched(Call.PROFILE)
    def profile(self, *arguments: object, sample: bool = False, snapshot: bool = True) -> "Profile":
        """Run with the timing model. With `sample`, time as `estimate` does, but compute every output.

        Without a `snapshot` of its inputs, a profile holds less memory and can give no advice.
        """
        return self.time(arguments, Mode.SAMPLE if sample else Mode.PROFILE, snapshot)

    @watching.watched(Call.ESTIMATE)
    def estimate(self, *arguments: object, snapshot: bool = True) -> "Profile":
        """Time a sample of the workgroups, from cold caches, and leave every array unchanged."""
        return self.time(arguments, Mode.ESTIMATE, snapshot)

    def time(
        self, arguments: Sequence[object], mode: Mode, snapshot: bool, queue: Queue | None = None
    ) -> "Profile":
        from wavetank.runtime.profiling import Profile

        return Profile(self.send(arguments, Options(mode, keeps_inputs=always if snapshot else None), queue))

    def send(self, arguments: Sequence[object], options: Options, queue: Queue | None = None) -> KernelEvent:
        """Put its packet in an immediate queue, by default the device's own, and wait for it."""
        device = self.device
        queue = queue or device.queue
        with self.bind(arguments, options.mode is Mode.CHECK) as bound:
            if options.mode.is_timed:
                options = replace(options, arrays=bound.arrays, recompile=self.kernel.module.recompile)
            elif self.intent is not None:
                options = replace(options, intent=self.intent)
            if queue.name is None and queue.strand is None:  # Work in no stream waits for all streams.
                device.system.processor.learn_all()
            queue.dispatch(bound.head, bound.arguments, options)
            device.system.processor.drain(queue)
            return queue.take_result()

    def check_cooperative(self) -> None:
        """All of its workgroups must be on the chip at once."""
        if (wanted := self.geometry.group_count) > (room := self.occupancy.resident_groups):
            raise LaunchError(
                f"a cooperative launch of {self.kernel.name} can have {room:,} programs "
                f"on {self.device.name}, not {wanted:,}"
            )

    def packet_head(self, lds_bytes: int | None = None) -> bytes:
        """Its packet, up to the arguments' address. `lds_bytes` includes the static part."""
        key = lds_bytes, self.device.gpu.stack_bytes
        if key != self._head[0]:
            info, lds_bytes = self.kernel.info, self._all_lds if lds_bytes is None else lds_bytes
            scratch = info.descriptor.scratch_bytes + self.device.stack_bytes * info.dynamic_stack + 3 & ~3
            loader.Shape(self.device.chip, info, self.geometry, scratch, lds_bytes)  # It may refuse them.
            self._head = key, packets.dispatch_head(self.geometry, scratch, lds_bytes, self.kernel.address)
        return self._head[1]

    @contextmanager
    def bind(self, arguments: Sequence[object], exact: bool = False) -> Iterator[Bound]:
        """Hold the device, with the arguments checked and mapped.

        An `exact` launch may not read past an allocation, whatever the device allows.
        """
        device, kernel = self.device, self.kernel
        with device.lock:
            outer, address = device.memory.transient_count, 0
            try:
                address, backed = kernel.address, not exact and device.gpu.overreads is not None
                binding = Binding(device, kernel.info, self.lds_bytes, backed)
                try:
                    packed = binding.pack(arguments)
                    if self._has_offset:
                        packed = abi.with_offset(kernel.info, packed, self.geometry.offset)
                    yield Bound(self.packet_head(binding.lds_bytes), packed, binding.arrays)
                finally:
                    binding.release()
            except KeyboardInterrupt:  # It can strike in the clean-up too.
                device.system.processor.abort()
                device.memory.release_transient(outer)
                device.gpu.loader.forget(address)
                raise

    @contextmanager
    def _paused(self, arguments: Sequence[object]) -> "Iterator[CheckedRun]":
        """A checked dispatch that its user resumes, in place of the command processor."""
        from wavetank.sanitizer.checked_run import CheckedRun

        gpu = self.device.gpu
        with self.bind(arguments, exact=True) as bound:
            address = gpu.memory.stage(bound.arguments)
            try:
                request, shape = dispatching.decode(gpu, packets.dispatch(bound.head, address), exact=True)
            finally:
                gpu.memory.unstage(address)
            with CheckedRun(request, shape.occupancy.resident_groups, gpu.chip, gpu.stack_bytes) as run:
                yield run
