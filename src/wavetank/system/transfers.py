"""What copies and graphics commands cost, with the flushes and decompressions that they need."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.chips import Chip, links
from wavetank.engine.memory.allocation import Allocation
from wavetank.engine.memory.surface import BLOCK_BYTES, PLAIN, SECTOR_BYTES
from wavetank.record.events import CommandEvent, CopyEvent, CopyKind
from wavetank.support.errors import LaunchError
from wavetank.system.clock import Interval
from wavetank.system.gpu import Gpu
from wavetank.system.queue import Queue
from wavetank.timing import durations

Blocks = NDArray[np.bool_] | slice  # Some of an image's.


def lone_cycles(chip: Chip, kind: CopyKind, size: int) -> int:
    """Of a copy that is in no stream, which leaves the caches alone."""
    if kind in ("device to device", "fill"):
        return chip.launch_cycles + durations.dram_cycles(chip, 0 if kind == "fill" else size, size)
    return durations.peer_cycles(chip, size) if kind == "peer to peer" else durations.pcie_cycles(chip, size)


class Transfers:
    """Books commands for a queue, on the engines and the caches of its GPU or of another.

    What a command writes to a compressed image must be in memory already.
    """

    def __init__(self, queue: Queue, gpu: Gpu | None = None) -> None:
        self._queue, self._gpu, self._chip = queue, gpu or queue.gpu, queue.gpu.chip

    def copy(
        self, kind: CopyKind, size: int, source: Allocation | None, target: Allocation | None
    ) -> Interval:
        if kind == "host to device":
            return self._owning(target)._upload(kind, size, target)
        if kind == "device to host":
            owner = self._owning(source)
            owner._before_download(source)
            return owner._copy(kind, "download", durations.pcie_cycles(self._chip, size), size)
        if kind == "peer to peer":
            sender = self._owning(source)
            sender._before_download(source)
            return self._owning(target)._receive(sender._gpu, size, target)
        if kind not in ("device to device", "fill"):
            raise LaunchError(f"{kind!r} is no kind of copy")
        return self._owning(target)._with_a_kernel(kind, size, source, target)

    def _owning(self, buffer: Allocation | None) -> "Transfers":
        return Transfers(self._queue, self._gpu.peers[buffer.gpu]) if buffer else self

    def _with_a_kernel(
        self, kind: CopyKind, size: int, source: Allocation | None, target: Allocation | None
    ) -> Interval:
        """The driver has kernels of its own for these."""
        self._gpu.flushed_for.clear()
        read = 0 if kind == "fill" else _moved(source, size)
        self._store(target, slice(None), self._chip.dcc_shader_writes)
        written = _moved(target, size)
        cycles = durations.dram_cycles(self._chip, read, written)
        if self._gpu.timed_runs:
            self._gpu.timed_runs[0].simulation.occupy_dram(cycles)
        self._overwrite(target, size)
        saved = (size if kind == "fill" else 2 * size) - read - written
        return self._copy(kind, "compute", self._chip.launch_cycles + cycles, size, saved)

    def _upload(self, kind: CopyKind, size: int, target: Allocation | None) -> Interval:
        self._store(target, slice(None), False)
        with self._writing("the copy engine", self._chip.copy_engine_in_l2, target, size):
            return self._copy(kind, "upload", durations.pcie_cycles(self._chip, size), size)

    def _receive(self, sender: Gpu, size: int, target: Allocation | None) -> Interval:
        self._store(target, slice(None), False)
        with self._writing("the copy engine", self._chip.copy_engine_in_l2, target, size):
            route = sender.number, self._gpu.number
            interval = self._cross(sender, durations.peer_cycles(self._chip, size, route))
            self._tell_of_copy("peer to peer", size, interval, route=route)
            return interval

    def _cross(self, sender: Gpu, cycles: int) -> Interval:
        """Take the xGMI link, or else both GPUs' PCIe slots at once, after what kernels have sent there."""
        queue, receiver = self._queue, self._gpu
        route = sender.number, receiver.number
        start = queue.ready if queue.is_immediate else max(queue.time, sender.links.free_from(*route))
        engine = f"link to {receiver.number}"
        if not links.between(self._chip, *route).is_xgmi:
            engine = "download"
            start = sender.engines.gap(engine, start, cycles)
            while (later := receiver.engines.gap("upload", start, cycles)) > start:
                start = sender.engines.gap(engine, later, cycles)
            receiver.engines.book("upload", start, cycles, 1, min(queue.time, receiver.clock.host))
        queue.time = start
        interval = queue.book(engine, cycles, gpu=sender)
        if not queue.is_immediate:
            sender.links.hold_until(*route, interval.end)
        return interval

    def _before_download(self, source: Allocation | None) -> None:
        if not self._chip.copy_engine_in_l2:
            if source:
                self.decompress(source, "a download")
            if self._dirty_bytes(source):
                self._flush("the copy engine reads around L2", invalidate=False)

    def write(self, target: Allocation, size: int) -> Interval:
        """The data comes with the command, over the link."""
        chip = self._chip
        with self._writing("the command processor", chip.command_processor_in_l2, target, size):
            cycles = chip.command_cycles + durations.link_cycles(chip, size)
            return self._command("write", "command processor", cycles, size)

    def render(self, kind: str, target: Allocation, blocks: Blocks, pixels: int, partial: Blocks) -> Interval:
        """The render backends write some blocks of an image. They read the `partial` ones first."""
        read = _stored_bytes(target, partial)
        self._store(target, blocks, True)
        size, written = len(_keys(target)[blocks]) * BLOCK_BYTES, _stored_bytes(target, blocks)
        with self._writing("a render backend", self._chip.render_backend_in_l2, target, size):
            cycles = durations.render_cycles(self._chip, pixels, read, written)
            return self._command(kind, "compute", cycles, read + written, dcc_bytes_saved=size - written)

    def barrier(self) -> Interval:
        return self._command("barrier", "command processor", self._chip.command_cycles)

    def before_shader_write(self, image: Allocation) -> None:
        if not self._chip.dcc_shader_writes:
            self.decompress(image, "a shader write")

    def after_sample(self, image: Allocation) -> None:
        """A sampled launch leaves no keys, so the image is taken to be written all over."""
        self._store(image, slice(None), self._chip.dcc_shader_writes)

    def present(self, image: Allocation) -> Interval:
        """The display is no client of L2 on any chip, so the picture's dirty lines go to memory."""
        if not self._chip.dcc_present:
            self.decompress(image, "present")
        dirty = 0
        if caches := self._gpu.caches:
            from wavetank.timing.memory import clients

            dirty = clients.write_back(caches, image)
        size = _moved(image, image.size)
        cycles = self._chip.command_cycles + durations.dram_cycles(self._chip, written=dirty)
        details = {"bytes_displayed": size, "dcc_bytes_saved": image.size - size}
        return self._command("present", "command processor", cycles, dirty, **details)

    def decompress(self, image: Allocation, before: str) -> None:
        """The render backends rewrite each compressed block as it stands."""
        if image.surface is None or not image.surface.compressed_blocks:
            return
        blocks = image.surface.keys < PLAIN
        read, written = _stored_bytes(image, blocks), image.surface.compressed_blocks * BLOCK_BYTES
        image.surface.keys[:] = PLAIN
        cycles = durations.render_cycles(self._chip, written // image.surface.texel_bytes, read, written)
        with self._writing("a render backend", self._chip.render_backend_in_l2, image, written):
            self._command("decompress", "compute", cycles, read + written, reason=f"before {before}")

    def _store(self, target: Allocation | None, blocks: Blocks, compressed: bool) -> None:
        """Set the keys of blocks that have just been written."""
        if target and target.surface:
            target.surface.keys[blocks] = 0 if compressed else PLAIN
            _repack(target)

    @contextmanager
    def _writing(self, who: str, in_l2: bool, target: Allocation | None, size: int) -> Iterator[None]:
        """A write around L2 needs one flush. It must come first if dirty lines could land on the new data."""
        reason = f"{who} writes around L2"
        needed = not in_l2 and target not in self._gpu.flushed_for
        first = needed and self._dirty_bytes(target) > 0
        if first:
            self._flush(reason, invalidate=True)
        yield
        if needed and not first:
            self._flush(reason, invalidate=True)
        if target and in_l2:
            self._gpu.flushed_for.discard(target)
        elif target:
            self._gpu.flushed_for.add(target)
        self._overwrite(target, size)

    def _overwrite(self, target: Allocation | None, size: int) -> None:
        if target and size >= target.size and (caches := self._gpu.caches):
            from wavetank.timing.memory import clients

            clients.forget(caches, target)

    def _dirty_bytes(self, buffer: Allocation | None) -> int:
        if (caches := self._gpu.caches) is None:
            return 0
        from wavetank.timing.memory import clients

        return clients.dirty_bytes(caches, buffer)

    def _flush(self, reason: str, invalidate: bool) -> None:
        size = 0
        if caches := self._gpu.caches:
            from wavetank.timing.memory import clients

            size = clients.flush(caches) if invalidate else clients.write_back(caches)
        cycles = self._chip.l2_flush_cycles + durations.dram_cycles(self._chip, written=size)
        self._command("L2 flush", "L2", cycles, size, reason=reason)

    def _copy(self, kind: CopyKind, engine: str, cycles: int, size: int, saved: int = 0) -> Interval:
        interval = self._queue.book(engine, cycles, gpu=self._gpu)
        self._tell_of_copy(kind, size, interval, dcc_bytes_saved=saved)
        return interval

    def _tell_of_copy(self, kind: CopyKind, size: int, interval: Interval, **details: Any) -> None:
        queue, times = self._queue, (interval.start, interval.cycles)
        queue.gpu.emit(CopyEvent(self._chip, queue.name, kind, size, *times, gpu=queue.gpu.number, **details))

    def _command(
        self, kind: str, engine: str, cycles: int, size: int = 0, **details: int | float | str
    ) -> Interval:
        queue, interval = self._queue, self._queue.book(engine, cycles, gpu=self._gpu)
        event = CommandEvent(self._chip, queue.name, kind, size, interval.start, cycles, details)
        event.gpu = queue.gpu.number
        queue.gpu.emit(event)
        return interval


def _moved(buffer: Allocation | None, size: int) -> int:
    """What crosses the bus for so many of a buffer's bytes."""
    if buffer is None or buffer.surface is None:
        return size
    _repack(buffer)
    return math.ceil(size * buffer.surface.stored_bytes / buffer.size)


def _keys(image: Allocation) -> NDArray[np.uint8]:
    return image.surface.keys if image.surface else np.full(image.size // BLOCK_BYTES, PLAIN, np.uint8)


def _stored_bytes(image: Allocation, blocks: Blocks) -> int:
    return int(_keys(image)[blocks].sum(dtype=np.int64)) * SECTOR_BYTES


def _repack(image: Allocation) -> None:
    if image.surface and image.surface.compressed_blocks:
        from wavetank.timing.memory import surfaces

        surfaces.repack(image, image.surface)
