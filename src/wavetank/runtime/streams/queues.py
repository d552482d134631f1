"""The timed side of a stream: what each command costs, and the flushes and decompressions that it needs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.memory.address_space import Allocation
from wavetank.engine.memory.surface import BLOCK_BYTES, PLAIN, SECTOR_BYTES
from wavetank.record import schema
from wavetank.runtime.streams.clock import Clock, EngineName, Interval
from wavetank.support.errors import LaunchError
from wavetank.timing import queues

if TYPE_CHECKING:
    from wavetank.runtime.profiling import Profile

Blocks = NDArray[np.bool_] | slice  # Some of an image's.


class Queue:
    """Its users hold the device's lock, and have already changed the memory that a command writes."""

    def __init__(self, clock: Clock, name: str) -> None:
        self._clock, self._chip, self._name, self._end = clock, clock.device.chip, name, 0

    @property
    def ready(self) -> int:
        """The first cycle in which another command could start."""
        return max(self._end, self._clock.host)

    def wait(self, cycle: int) -> None:
        self._end = max(self._end, cycle)

    def book(self, engine: EngineName, cycles: int, share: float = 1) -> Interval:
        interval = self._clock.book(engine, self._end, cycles, share)
        self._end = interval.end
        return interval

    def launch(self, timed: "Profile | schema.Launch") -> Interval:
        launch = timed if isinstance(timed, schema.Launch) else timed.record.launches[0]
        interval = self.book("compute", launch.cycles, self._clock.share_of(launch))
        launch.start, launch.queue = interval.start, self._name
        self._clock.flushed_for.clear()
        sources = {}
        if not isinstance(timed, schema.Launch):
            timed.start, sources = interval.start, timed.record.sources
        self._clock.counters["dcc_bytes_saved"] += int(launch.counters.get("dcc_bytes_saved", 0))
        self._clock.add(schema.Record(launches=[launch], sources=sources))
        return interval

    def copy(self, kind: str, size: int, source: Allocation | None, target: Allocation | None) -> Interval:
        if kind == "host to device":
            return self._upload(size, target)
        if kind == "device to host":
            return self._download(size, source)
        if kind not in ("device to device", "fill"):
            raise LaunchError(f"{kind!r} is no kind of copy")
        # The driver does these with a kernel of its own.
        self._clock.flushed_for.clear()
        read = 0 if kind == "fill" else self._moved(source, size)
        self._store(target, slice(None), self._chip.dcc_shader_writes)
        cycles = self._chip.launch_cycles + queues.dram_cycles(self._chip, read, self._moved(target, size))
        self._overwrite(target, size)
        return self._copy(kind, "compute", cycles, size)

    def _upload(self, size: int, target: Allocation | None) -> Interval:
        self._store(target, slice(None), False)
        with self._writing("the copy engine", self._chip.copy_engine_in_l2, target, size):
            return self._copy("host to device", "upload", queues.pcie_cycles(self._chip, size), size)

    def _download(self, size: int, source: Allocation | None) -> Interval:
        if not self._chip.copy_engine_in_l2:
            if source:
                self.decompress(source, "a download")
            if self._dirty_bytes(source):
                self._flush("the copy engine reads around L2", invalidate=False)
        return self._copy("device to host", "download", queues.pcie_cycles(self._chip, size), size)

    def write(self, target: Allocation, size: int) -> Interval:
        """The data comes with the command, over the link."""
        chip = self._chip
        with self._writing("the command processor", chip.command_processor_in_l2, target, size):
            cycles = chip.command_cycles + queues.link_cycles(chip, size)
            return self._command("write", "command processor", cycles, size)

    def render(self, kind: str, target: Allocation, blocks: Blocks, pixels: int, partial: Blocks) -> Interval:
        """The render backends write some blocks of an image. They read the `partial` ones first."""
        read = _stored_bytes(target, partial)
        self._store(target, blocks, True)
        size, written = len(_keys(target)[blocks]) * BLOCK_BYTES, _stored_bytes(target, blocks)
        self._clock.counters["dcc_bytes_saved"] += size - written
        with self._writing("a render backend", self._chip.render_backend_in_l2, target, size):
            cycles = queues.render_cycles(self._chip, pixels, read, written)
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
        if caches := self._clock.caches:
            from wavetank.timing.memory import clients

            dirty = clients.write_back(caches, image)
        size = self._moved(image, image.size)
        cycles = self._chip.command_cycles + queues.dram_cycles(self._chip, written=dirty)
        details = {"bytes_displayed": size, "dcc_bytes_saved": image.size - size}
        return self._command("present", "command processor", cycles, dirty, **details)

    def decompress(self, image: Allocation, before: str) -> None:
        """The render backends rewrite each compressed block as it stands."""
        if image.surface is None or not image.surface.compressed_blocks:
            return
        blocks = image.surface.keys < PLAIN
        read, written = _stored_bytes(image, blocks), image.surface.compressed_blocks * BLOCK_BYTES
        image.surface.keys[:] = PLAIN
        cycles = queues.render_cycles(self._chip, written // image.surface.texel_bytes, read, written)
        self._clock.counters["decompressions"] += 1
        with self._writing("a render backend", self._chip.render_backend_in_l2, image, written):
            self._command("decompress", "compute", cycles, read + written, reason=f"before {before}")

    def _store(self, target: Allocation | None, blocks: Blocks, compressed: bool) -> None:
        """Set the keys of blocks that have just been written."""
        if target and target.surface:
            target.surface.keys[blocks] = 0 if compressed else PLAIN
            _repack(target)

    def _moved(self, buffer: Allocation | None, size: int) -> int:
        """What crosses the bus for so many of a buffer's bytes. What DCC spares is counted."""
        if buffer is None or buffer.surface is None:
            return size
        _repack(buffer)
        moved = math.ceil(size * buffer.surface.stored_bytes / buffer.size)
        self._clock.counters["dcc_bytes_saved"] += size - moved
        return moved

    @contextmanager
    def _writing(self, who: str, in_l2: bool, target: Allocation | None, size: int) -> Iterator[None]:
        """A write around L2 needs one flush. It must come first if dirty lines could land on the new data."""
        reason = f"{who} writes around L2"
        needed = not in_l2 and target not in self._clock.flushed_for
        first = needed and self._dirty_bytes(target) > 0
        if first:
            self._flush(reason, invalidate=True)
        yield
        if needed and not first:
            self._flush(reason, invalidate=True)
        if target and in_l2:
            self._clock.flushed_for.discard(target)
        elif target:
            self._clock.flushed_for.add(target)
        self._overwrite(target, size)

    def _overwrite(self, target: Allocation | None, size: int) -> None:
        if target and size >= target.size and (caches := self._clock.caches):
            from wavetank.timing.memory import clients

            clients.forget(caches, target)

    def _dirty_bytes(self, buffer: Allocation | None) -> int:
        if (caches := self._clock.caches) is None:
            return 0
        from wavetank.timing.memory import clients

        return clients.dirty_bytes(caches, buffer)

    def _flush(self, reason: str, invalidate: bool) -> None:
        size = 0
        if caches := self._clock.caches:
            from wavetank.timing.memory import clients

            size = clients.flush(caches) if invalidate else clients.write_back(caches)
        self._clock.counters.update(l2_flushes=1, l2_flush_bytes=size)
        cycles = self._chip.l2_flush_cycles + queues.dram_cycles(self._chip, written=size)
        self._command("L2 flush", "L2", cycles, size, reason=reason)

    def _copy(self, kind: str, engine: EngineName, cycles: int, size: int) -> Interval:
        interval, chip = self.book(engine, cycles), self._clock.chip
        row = schema.Copy(
            kind=kind, chip=chip, bytes=size, cycles=cycles, start=interval.start, queue=self._name
        )
        if engine != "compute":
            self._clock.counters[f"{engine}_bytes"] += size
        self._clock.add(schema.Record(copies=[row]))
        return interval

    def _command(
        self, kind: str, engine: EngineName, cycles: int, size: int = 0, **details: int | str
    ) -> Interval:
        interval, chip = self.book(engine, cycles), self._clock.chip
        row = schema.Command(
            kind=kind, chip=chip, bytes=size, cycles=cycles, start=interval.start, queue=self._name
        )
        row.details.update(details)
        self._clock.add(schema.Record(commands=[row]))
        return interval


def _keys(image: Allocation) -> NDArray[np.uint8]:
    return image.surface.keys if image.surface else np.full(image.size // BLOCK_BYTES, PLAIN, np.uint8)


def _stored_bytes(image: Allocation, blocks: Blocks) -> int:
    return int(_keys(image)[blocks].sum(dtype=np.int64)) * SECTOR_BYTES


def _repack(image: Allocation) -> None:
    if image.surface and image.surface.compressed_blocks:
        from wavetank.timing.memory import surfaces

        surfaces.repack(image, image.surface)
