"""What the Python side of PyTorch's device, and Triton, ask of the simulator."""

from collections import defaultdict
from contextlib import ExitStack
from typing import Any

from wavetank.binary import CodeObject
from wavetank.engine.dispatch import abi
from wavetank.frontends.hip.binaries import Function
from wavetank.frontends.hip.dispatches import Dispatch
from wavetank.frontends.hip.graphs import works
from wavetank.frontends.hip.graphs.capture import Captures
from wavetank.frontends.hip.process import Process
from wavetank.frontends.hip.queues import Stream
from wavetank.frontends.torch.messages import Code, Launch, Place
from wavetank.frontends.torch.server.allocator import Allocator
from wavetank.frontends.transport.watch.callers import ScriptCaller
from wavetank.record.events import Event, KernelEvent, Scope
from wavetank.record.evidence import Origin
from wavetank.record.tally import Tally
from wavetank.runtime import Device, Kernel, properties


class Requests:
    def __init__(self, process: Process) -> None:
        self._process, self._allocator = process, process.part(Allocator)
        self._codes: list[Code] = []
        self._functions: dict[tuple[int, Device], Function] = {}
        self._measurements: list[tuple[ExitStack, list[int]]] = []
        # The host operators of each capture, by the stream in which it began.
        self.captured: defaultdict[Stream, list[int]] = defaultdict(list)

    def properties(self, ordinal: int) -> dict[str, Any]:
        device = self._process.device_at(ordinal)
        return properties.of(device.chip, gpu=device.gpu.number)

    def locate(self, place: Place) -> None:
        process = self._process
        process.script_lines[process.thread] = ScriptCaller("", (), place.file, place.line, place.text)
        process.scopes[process.thread] = Scope(place.module, place.phase)
        self._allocator.makes_dummies = place.makes_dummies

    def leave_out_of_report(self) -> None:
        self._process.at_end.callback(setattr, self._process.session, "tally", Tally())

    # Kernels.

    def load(self, code: Code) -> int:
        if code.parameters and (inspector := self._process.session.inspector):  # A stand-in names none.
            inspector.add_origin(Origin("triton"))
        self._codes.append(code)
        return len(self._codes) - 1

    def launch(self, given: Launch) -> None:
        process = self._process
        stream = process.stream(given.stream)
        kernel = (function := self._function(given.kernel, stream.device)).kernel
        launch = kernel[given.grid, given.block, given.lds_bytes]
        if given.is_cooperative:
            launch.check_cooperative()
        arguments = abi.with_offset(
            kernel.info, given.arguments.ljust(kernel.info.kernarg_size, b"\0"), (0, 0, 0)
        )
        scope = process.scope or Scope()
        if given.arithmetic is not None:
            scope = scope._replace(stands_in=True, arithmetic=given.arithmetic)
        head, process.name = launch.packet_head(), "launch"
        dispatch = Dispatch(0, function, launch, head, arguments, given.is_cooperative, scope, given.intent)
        if capture := process.part(Captures).of_stream.get(stream):
            capture.check()
            capture.add(stream, works.of_dispatch(process, dispatch))
        else:
            dispatch.send(process, process.enter(stream))

    def launches(self) -> int:
        return sum(
            each.calls for each in self._process.session.tally.record.operators if each.ran_as == "kernel"
        )

    def _function(self, number: int, device: Device) -> Function:
        if (number, device) not in self._functions:
            data, symbol, parameters, sources = self._codes[number]
            code = CodeObject(data, symbol, sources)
            info = next(each for each in code.kernels.values() if each.name == symbol)
            kernel = Kernel(device.load(code), code, info.named(parameters) if parameters else info)
            self._functions[number, device] = Function(kernel)
        return self._functions[number, device]

    # Benchmarks. The device is idle when each of these two comes.

    def start_measuring(self, cause: str, is_trial: bool) -> None:
        """A trial stays out of the tally, but for its faults and under `check`."""
        process, cycles, stack = self._process, list[int](), ExitStack()
        session, listeners = process.session, process.system.listeners

        def listen(event: Event) -> None:
            cycles.append(event.cycles or 0)
            if not is_trial or process.is_checked or (isinstance(event, KernelEvent) and event.fault):
                earlier(event)

        earlier, listeners[0] = listeners[0], listen
        stack.callback(listeners.__setitem__, 0, earlier)
        stack.enter_context(session.timed(cause))
        if session.inspector is not None:  # Trials differ from chip to chip, and are no results.
            stack.enter_context(session.inspector.paused())
        for device in process.devices:
            device.flush_caches()
        self._measurements.append((stack, cycles))

    def stop_measuring(self) -> float:
        """The seconds of all kernels and copies since."""
        stack, cycles = self._measurements.pop()
        stack.close()
        return sum(cycles) / (self._process.system.chip.clock_mhz * 1e6)

    # Memory.

    def statistics(self, ordinal: int) -> dict[str, Any]:
        return self._allocator.segments[self._gpu(ordinal)].statistics()

    def reset_peaks(self, ordinal: int) -> None:
        self._allocator.segments[self._gpu(ordinal)].reset_peaks()

    def reset_sums(self, ordinal: int) -> None:
        self._allocator.segments[self._gpu(ordinal)].reset_sums()

    def empty_cache(self) -> None:
        self._allocator.empty_cache()

    def fraction(self, ordinal: int, new: float | None = None) -> float:
        if new is not None:
            self._allocator.fractions[self._gpu(ordinal)] = new
        return self._allocator.fractions.get(self._gpu(ordinal), 1.0)

    def take_as_written(self, addresses: list[int]) -> None:
        """A kernel that has run in the script's own process may have written these."""
        for allocation in filter(None, map(self._process.system.memory.holding, addresses)):
            allocation.written = None

    def _gpu(self, ordinal: int) -> int:
        return self._process.device_at(ordinal).gpu.number

    # Graphs.

    def begin_capture(self, stream: int, pool: int) -> None:
        self._allocator.capture_pools[self._process.stream(stream)] = pool
        self._allocator.live_pools[pool] += 1

    def end_capture(self, stream: int, most: int) -> list[int]:
        """So many of its host operators. Ask again for the rest."""
        self._allocator.capture_pools.pop(found := self._process.stream(stream), None)
        nodes, self.captured[found] = self.captured[found][:most], self.captured[found][most:]
        return nodes

    def release_pool(self, pool: int) -> None:
        self._allocator.live_pools[pool] -= 1
