"""The .wtnpu format: MAGIC, then one Zstandard frame that holds a MessagePack map.

The map has "version", "packets" and "steps". A packet is [outputs, blocks, groups, bytes], stored once
however often it is pushed. A step is an instruction word, ["push", engine, packet number],
["store", name, 32-bit addresses, rows], ["layer", name, shape] or ["sync"]. All bytes are little-endian.
"""

from typing import Any

import msgpack
import numpy as np
import zstandard

from wavetank.npu.isa.encoding import SIZE_BITS, check_integer, check_word
from wavetank.npu.isa.words import WORD_ELEMENTS
from wavetank.npu.sim.counters import LayerLabel
from wavetank.npu.sim.effects import HOST, L2
from wavetank.npu.sim.packets import Packet, PacketLayout, check_engine
from wavetank.npu.steps import Push, Step, Store, Synchronize
from wavetank.support import files, output_files
from wavetank.support.errors import FileError

MAGIC = b"wavetank-npu\0"
VERSION = 1
MAX_BYTES = 4 << 30
_KIND = output_files.Kind("a recorded NPU program", MAGIC)
_ROWS = {
    HOST: ("<u2", WORD_ELEMENTS),
    L2: ("<u2", WORD_ELEMENTS),
    "shape_ram": ("<u4", 3),
    "weight_ram": ("<u4", 3),
}


def save(steps: list[Step], path: files.PathLike) -> None:
    numbers: dict[Packet, int] = {}
    plain = [_plain(step, numbers) for step in steps]
    packets = [[*packet.layout, packet.to_bytes()] for packet in numbers]
    body = msgpack.packb({"version": VERSION, "packets": packets, "steps": plain}, unicode_errors="replace")
    if len(body) > MAX_BYTES:
        raise FileError(
            f"cannot write {path}: the program has {len(body):,} bytes; the limit is {MAX_BYTES:,}"
        )
    output_files.write(path, _KIND, MAGIC + zstandard.ZstdCompressor(write_checksum=True).compress(body))


def load(path: files.PathLike) -> list[Step]:
    return parse(files.read_bytes(path, MAX_BYTES), str(path))


def parse(data: bytes, name: str) -> list[Step]:
    if not data.startswith(MAGIC):
        raise FileError(f"{name} is not a recorded NPU program")
    try:
        frame = data[len(MAGIC) :]
        check_integer("its size", zstandard.frame_content_size(frame), MAX_BYTES)
        document = msgpack.unpackb(zstandard.ZstdDecompressor().decompress(frame))
        if document["version"] > VERSION:
            raise FileError(
                f"{name} has format version {document['version']}, and this release reads up to {VERSION}; "
                "upgrade wavetank to open it"
            )
        packets = [_packet(*packet) for packet in document["packets"]]
        return [_step(step, packets) for step in document["steps"]]
    except (zstandard.ZstdError, msgpack.UnpackException, ValueError, TypeError, LookupError) as error:
        raise FileError(f"{name} is damaged or cut short ({error})") from None


def _plain(step: Step, numbers: dict[Packet, int]) -> Any:
    if isinstance(step, Push):
        return ["push", step.engine, numbers.setdefault(step.packet, len(numbers))]
    if isinstance(step, Store):
        return ["store", step.name, step.addresses.astype("<u4").tobytes(), step.rows.tobytes()]
    if isinstance(step, LayerLabel):
        return ["layer", *step]
    return ["sync"] if isinstance(step, Synchronize) else step


def _packet(outputs: int, blocks: int, groups: int, data: bytes) -> Packet:
    layout = PacketLayout(
        check_integer("a packet's outputs", outputs, len(data), 1),
        check_integer("a packet's blocks", blocks, len(data), 1),
        check_integer("a packet's groups", groups, len(data)),
    )
    if layout.size != len(data):
        raise ValueError("a packet has the wrong length")
    return Packet.from_bytes(layout, data)


def _step(plain: Any, packets: list[Packet]) -> Step:
    match plain:
        case int():
            return check_word(plain)
        case ["push", engine, int(number)]:
            return Push(check_engine(engine), packets[number])
        case ["store", str(name), bytes(places), bytes(data)]:
            dtype, width = _ROWS[name]
            addresses = np.frombuffer(places, "<u4").astype(np.int64)
            rows = np.frombuffer(data, dtype).reshape(len(addresses), width)
            check_integer("a table value", rows.max(initial=0), (1 << SIZE_BITS) - 1)
            return Store(name, addresses, rows)
        case ["layer", str(name), str(shape)]:
            return LayerLabel(name, shape)
        case ["sync"]:
            return Synchronize()
    raise ValueError("a step is of no known kind")
