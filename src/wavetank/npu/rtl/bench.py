"""A run from files to files, for checking a hardware build of the NPU against this one."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.npu import program_file
from wavetank.npu.chip import NpuChip
from wavetank.npu.errors import Fault
from wavetank.npu.isa.assembler import assemble_lines
from wavetank.npu.isa.disassembler import describe, disassemble
from wavetank.npu.isa.encoding import SELECT_SHAPE, SELECT_WEIGHT, Flags, decode, encode
from wavetank.npu.isa.words import Bits, from_bf16
from wavetank.npu.rtl import images
from wavetank.npu.sim.core import Core, blame
from wavetank.npu.sim.effects import MEMORY_TITLES, Effect, MatmulEffect, StridedRegion
from wavetank.npu.sim.packets import ENGINES, Packet, PacketLayout
from wavetank.npu.steps import Push, Step, Store, play
from wavetank.report.words import counted
from wavetank.support import files, output_files, progress
from wavetank.support.errors import FileError

ASSEMBLY_SUFFIXES = (".s", ".asm", ".npu", ".txt")
RECORDING_SUFFIX = ".wtnpu"
NOBODY = -1
SHOWN_WORDS = 8
_TABLE_SELECTS = {"shape_ram": SELECT_SHAPE, "weight_ram": SELECT_WEIGHT}


class LoadedProgram(NamedTuple):
    """A program as read from a file."""

    name: str
    steps: list[Step]
    lines: list[int]  # Of each word, if the file is assembly.
    is_recording: bool = False

    @property
    def words(self) -> list[int]:
        return [step for step in self.steps if isinstance(step, int)]

    def place(self, pc: int) -> str:
        return f"{self.name}:{self.lines[pc]}" if self.lines else self.name


def read_program(path: files.PathLike) -> LoadedProgram:
    name, suffix = os.fspath(path), PurePath(path).suffix.lower()
    if suffix == RECORDING_SUFFIX:
        return LoadedProgram(name, program_file.load(path), [], is_recording=True)
    if suffix in ASSEMBLY_SUFFIXES:
        return read_assembly(path)
    if suffix not in (*images.HEX_SUFFIXES, *images.BINARY_SUFFIXES):
        raise FileError(
            f"{path}: the suffix chooses the format; a program is assembly (.s), $readmemh hex (.hex), "
            f"binary (.bin) or a recording ({RECORDING_SUFFIX})"
        )
    return LoadedProgram(name, images.read_stream(path, images.INSTRUCTIONS).view("<u8").ravel().tolist(), [])


def read_assembly(path: files.PathLike) -> LoadedProgram:
    numbered = assemble_lines(files.read_text(path), os.fspath(path))
    return LoadedProgram(os.fspath(path), [word for _, word in numbered], [line for line, _ in numbered])


def write_program(path: files.PathLike, words: list[int]) -> None:
    images.write(path, np.array(words, "<u8"), images.INSTRUCTIONS)


def export_paths(folder: Path, suffix: str) -> dict[str, Path]:
    streams = [f"{engine}_{part}" for engine in ENGINES for part in ("weights", "scales")]
    memories = [f"{name}{state}" for name in MEMORY_TITLES for state in ("", "_expected")]
    paths = {name: folder / f"{name}{suffix}" for name in ("program", *streams, *memories)}
    return paths | {"listing": folder / "listing.txt"}


def files_to_replace(folder: Path, suffix: str) -> list[output_files.Output]:
    """Those of an export that exist already."""
    return [
        (path, output_files.NPU_LISTING if name == "listing" else output_files.NPU_IMAGE)
        for name, path in export_paths(folder, suffix).items()
        if os.path.lexists(path)
    ]


class StreamFile:
    """A file of beats or of scales, from which each instruction takes what its sizes call for."""

    def __init__(self, option: str, path: files.PathLike | None, kind: images.ImageFormat) -> None:
        self.option, self.path, self.kind = option, path, kind
        self.rows = np.empty((0, 1), np.uint16) if path is None else images.read_stream(path, kind)

    def take(self, count: int) -> Bits:
        if count > len(self.rows):
            has = (
                f"there is no {self.option} file"
                if self.path is None
                else f"{self.path} has {len(self.rows):,} left"
            )
            raise Fault(f"it needs {counted(count, self.kind.noun)}, but {has}", kind="weights")
        taken, self.rows = self.rows[:count], self.rows[count:]
        return taken


class Testbench:
    """Runs one program, and remembers which instruction last wrote each word."""

    def __init__(self, chip: NpuChip, listing: LoadedProgram) -> None:
        self.core, self.listing, self.words = Core(chip), listing, listing.words
        self.memories = self.core.machine.memories
        self.feeds: dict[str, tuple[StreamFile, StreamFile]] = {}
        self.initial = {name: np.zeros_like(memory) for name, memory in self.memories.items()}
        self.loaded = {name: np.zeros(len(memory), np.bool_) for name, memory in self.memories.items()}
        self.writers = {name: np.full(len(memory), NOBODY) for name, memory in self.memories.items()}
        self._origins = {name: writers.copy() for name, writers in self.writers.items()}  # Through copies.
        self._touched = {name: np.zeros(len(memory), np.bool_) for name, memory in self.memories.items()}
        self._packets: dict[str, list[Packet]] = {engine: [] for engine in ENGINES}
        self._exported_words: list[int] = []
        self._obstacle = ""  # Why images taken before the run could not repeat it.

    def load(self, memory: str, path: files.PathLike) -> None:
        image = images.read_image(path, images.WORDS, len(self.memories[memory]))
        self.memories[memory][: len(image.rows)] = self.initial[memory][: len(image.rows)] = image.rows
        self.loaded[memory][: len(image.rows)] = image.given

    def feed(self, engine: str, beats: files.PathLike | None, scales: files.PathLike | None) -> None:
        self.feeds[engine] = (
            StreamFile(f"--{engine}-weights", beats, images.BEATS),
            StreamFile(f"--{engine}-scales", scales, images.SCALES),
        )

    def run(self) -> None:
        with progress.task("Running", len(self.words)) as task:
            try:
                for step, effect in play(self.core, self._fed_steps()):
                    if isinstance(step, int):
                        self._executed(step, effect, task.done)
                        task.done += 1
                    elif isinstance(step, Store):
                        self._stored(step, task.done)
            except Fault as fault:
                message = f"{self.listing.place(task.done)}: {fault}"
                raise Fault(message, kind=fault.kind, pc=fault.pc, word=fault.word) from None

    def leftovers(self) -> list[str]:
        return [
            f"the program left {len(feed.rows):,} of the {feed.kind.noun}s in {feed.path} unused"
            for pair in self.feeds.values()
            for feed in pair
            if len(feed.rows)
        ]

    def results(self) -> str:
        """The first words that the program sent to the host or, failing that, wrote in L2."""
        for name, memory in self.memories.items():
            if len(addresses := np.flatnonzero(self.writers[name] != NOBODY)):
                lines = [f"\nIt wrote {counted(len(addresses), 'word')} of {MEMORY_TITLES[name]}. As BF16:"]
                for address in addresses[:SHOWN_WORDS]:
                    lines.append(
                        f"  0x{address:05X} " + " ".join(f"{x:8.5g}" for x in from_bf16(memory[address]))
                    )
                if len(addresses) > SHOWN_WORDS:
                    lines.append(f"  ... --dump-{name} FILE writes them all")
                return "\n".join(lines) + "\n"
        return ""

    def writer(self, memory: str, address: int) -> str:
        pc, origin = int(self.writers[memory][address]), int(self._origins[memory][address])
        if pc == NOBODY:
            return "No instruction wrote it."
        text = f"It was last written by {self._name(pc)}"
        return text if origin in (pc, NOBODY) else f"{text}\nIts value was computed by {self._name(origin)}"

    def export(self, folder: Path, suffix: str) -> None:
        """Write all that a test bench needs to repeat the run, and the memories that it should end with."""
        if self._obstacle:
            raise FileError(f"cannot export this run: {self._obstacle}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(f"cannot make the folder {folder}: {str(error.strerror).lower()}") from None
        output_files.check(files_to_replace(folder, suffix))
        paths = export_paths(folder, suffix)
        write_program(paths["program"], self._exported_words)
        output_files.write(
            paths["listing"], output_files.NPU_LISTING, disassemble(self._exported_words).encode()
        )
        for engine, packets in self._packets.items():
            beats, scales = [packet.beats() for packet in packets], [packet.scales() for packet in packets]
            images.write(paths[f"{engine}_weights"], _joined(beats), images.BEATS)
            images.write(paths[f"{engine}_scales"], _joined(scales), images.SCALES)
        for name, memory in self.memories.items():
            images.write(paths[name], self.initial[name], images.WORDS)
            images.write(paths[f"{name}_expected"], memory, images.WORDS)

    def _name(self, pc: int) -> str:
        return f"instruction {pc} ({self.listing.place(pc)}):\n  {describe(self.words[pc])}"

    def _fed_steps(self) -> Iterator[Step]:
        for step in self.listing.steps:
            if isinstance(step, int) and self.feeds:
                try:
                    yield from self._packet_for(step)
                except Fault as fault:
                    raise blame(fault, step, self.core.tally.instructions) from None
            yield step

    def _packet_for(self, word: int) -> Iterator[Push]:
        mnemonic, fields = decode(word)
        if (engine := mnemonic.lower()) in self.feeds:
            _, n, k, g = self.core.machine.sizes(engine, fields["shape_ptr"], fields["size_ptr"])
            layout, (beats, scales) = (
                PacketLayout.of(k, n, g, bool(fields["flags"] & Flags.SCALE)),
                self.feeds[engine],
            )
            yield Push(
                engine, Packet.from_parts(layout, beats.take(layout.beats), scales.take(layout.scales))
            )

    def _executed(self, word: int, effect: Effect, pc: int) -> None:
        self._exported_words.append(word)
        if effect is not None:
            source, memory, addresses = effect.reads[0], effect.writes.memory, effect.writes.addresses()
            self.writers[memory][addresses] = pc
            self._origins[memory][addresses] = (
                pc if isinstance(effect, MatmulEffect) else self._origins[source.memory][source.addresses()]
            )
            regions: tuple[StridedRegion, ...] = (*effect.reads, effect.writes)
            for region in regions:
                self._touched[region.memory][region.addresses()] = True
        if isinstance(effect, MatmulEffect):
            self._packets[effect.engine].append(effect.packet)

    def _stored(self, store: Store, pc: int) -> None:
        if store.name in _TABLE_SELECTS:
            # Hardware has no way into its tables but MEMSET.
            for entry, (a, b, c) in zip(store.addresses.tolist(), store.rows.tolist(), strict=True):
                self._exported_words.append(
                    encode("MEMSET", select=_TABLE_SELECTS[store.name], entry=entry, a=a, b=b, c=c)
                )
            return
        if len(reused := store.addresses[self._touched[store.name][store.addresses]]) and not self._obstacle:
            self._obstacle = (
                f"before instruction {pc} the host rewrites word 0x{reused[0]:05X} of "
                f"{MEMORY_TITLES[store.name]}, which the program has used already, so no one image holds "
                "its inputs; record a shorter stretch"
            )
        self.initial[store.name][store.addresses] = store.rows
        self.loaded[store.name][store.addresses] = True
        self.writers[store.name][store.addresses] = self._origins[store.name][store.addresses] = NOBODY


def _joined(parts: list[Bits]) -> NDArray[np.uint16]:
    return np.concatenate([np.empty(0, np.uint16), *(part.ravel() for part in parts)])
