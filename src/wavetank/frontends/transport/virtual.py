"""Virtual memory: addresses are reserved, physical memory is made, and the one is mapped to the other."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wavetank.engine.memory.allocation import untouched
from wavetank.frontends.transport import pages
from wavetank.frontends.transport.access import Access, Rights
from wavetank.frontends.transport.block import Kind
from wavetank.frontends.transport.blocks import needing_room
from wavetank.frontends.transport.pages import File
from wavetank.frontends.transport.process import Process
from wavetank.frontends.transport.reservations import Nature, Reservation
from wavetank.frontends.transport.spans import Spans
from wavetank.frontends.transport.wire import CallError, Order, require
from wavetank.semantics.state import PAGE_BYTES

if TYPE_CHECKING:
    from wavetank.runtime import Device

GRANULE = PAGE_BYTES  # As AMD's driver has it.

_USER_SPACE = 1 << 47
_TAGS: dict[Kind, str] = {"device": "gpu", "pinned": "host"}


@dataclass(eq=False)
class Physical:
    """It lasts while the program holds its handle, or has it mapped."""

    handle: int
    file: File
    kind: Kind
    gpu: int
    details: object  # The API's.
    is_fine: bool = False
    is_imported: bool = False
    holds: int = 1
    is_used: bool = False  # It may have been written through a mapping that has gone.
    is_exported: bool = False
    mappings: "list[Mapping]" = field(default_factory=list)


@dataclass(eq=False)
class Mapping:
    span: range
    physical: Physical
    access: Access = field(default_factory=Access)

    @property
    def nature(self) -> Nature:
        return Nature(self.access, self.physical.kind, self.physical.gpu, self.physical.is_fine)


class Virtual:
    def __init__(self, process: Process) -> None:
        self._process, self._blocks, self._memory = process, process.blocks, process.system.memory
        self._reservations: Spans[Reservation] = Spans()
        self._mappings: Spans[Mapping] = Spans()
        self._physical: dict[int, Physical] = {}
        process.at_end.callback(self._close_files)

    # Addresses.

    def reserve(self, size: int, alignment: int = 0, wish: int = 0) -> int:
        require(0 < size < _USER_SPACE > alignment, "OutOfMemory", f"cannot reserve {size:,} bytes")
        with needing_room():
            data = untouched(size, "reserved addresses")
        address, is_ours = self._addresses(size, max(alignment, GRANULE), wish)
        span = range(address, address + size)
        self._reservations.add(span, Reservation(self._process, span, data, is_ours))
        self._blocks.reserved.add(span, span)
        return address

    def _addresses(self, size: int, alignment: int, wish: int) -> tuple[int, bool]:
        """A wish to go on from another reservation is refused, since a range cannot lie in two."""
        client, memory = self._process.client, self._memory
        if wish and not wish % alignment and not self._reservations.meeting(wish - 1, wish + size + 1):
            is_ours = memory.reserve_again(wish, size)
            if (is_ours or memory.is_for_programs(wish, size)) and self._try(wish, size, is_ours):
                return wish, is_ours
        if (address := memory.reserve(size, alignment)) and self._try(address, size, True):
            return address, True
        start = client.reserve(0, size + alignment)
        require(start, "OutOfMemory", f"the program has no room to reserve {size:,} bytes")
        address = start + -start % alignment
        for first, stop in ((start, address), (address + size, start + size + alignment)):
            if first < stop:
                client.order(Order.UNMAP, first, stop - first)
        return address, False

    def _try(self, address: int, size: int, is_ours: bool) -> bool:
        if (given := self._process.client.reserve(address, size)) != address:
            self._give_back(given, size, False)
            if is_ours:
                self._memory.unreserve(address)
        return given == address

    def _give_back(self, address: int, size: int, is_ours: bool) -> None:
        if address:
            self._process.client.order(Order.UNMAP, address, size)
        if is_ours:
            self._memory.unreserve(address)

    def free(self, address: int, size: int, if_in_use: str = "InvalidValue") -> None:
        found = self._reservations.at(address)
        if found is None or found.span != range(address, address + size):
            raise CallError(reason=f"no reservation of {size:,} bytes starts at {address:#x}")
        if self._mappings.meeting(address, address + size):
            raise CallError(if_in_use, f"memory is still mapped in the reservation at {address:#x}")
        self._reservations.remove(address)
        self._blocks.reserved.remove(address)
        self._give_back(address, size, found.is_ours)

    # Physical memory.

    def create(
        self, kind: Kind, size: int, gpu: int, details: object = None, is_fine: bool = False
    ) -> Physical:
        self._blocks.require_room(kind, size, gpu, self._process.name)
        with needing_room():
            file = File.create(size, f"{_TAGS[kind]}{gpu}")
        self._blocks.count(kind, size, gpu)
        physical = self._keep(file, kind, gpu, details)
        physical.is_fine = is_fine
        return physical

    def _keep(self, file: File, kind: Kind, gpu: int, details: object) -> Physical:
        handle = next(self._process.handles)
        physical = self._physical[handle] = Physical(handle, file, kind, gpu, details)
        return physical

    def physical(self, handle: int) -> Physical:
        found = self._physical.get(handle)
        if found is None or not found.holds:
            raise CallError(reason=f"{handle:#x} is no handle of memory, or one that has been released")
        return found

    def retain(self, address: int) -> Physical:
        physical = self.mapping(address).physical
        physical.holds += 1
        return physical

    def release(self, physical: Physical) -> None:
        physical.holds -= 1
        self._collect(physical)

    def _collect(self, physical: Physical) -> None:
        if not (physical.holds or physical.mappings) and physical.handle in self._physical:
            del self._physical[physical.handle]
            physical.file.close()
            if not physical.is_imported:
                self._blocks.count(physical.kind, -physical.file.size, physical.gpu)

    def export(self, physical: Physical) -> int:
        """Returns a file descriptor of the program's."""
        theirs = self._process.client.give_file(physical.file.number)
        require(theirs >= 0, "OutOfMemory", "the program has too many open files")
        physical.is_exported = self._process.is_linked = True
        self._share(physical)
        return theirs

    def take(self, theirs: int, gpu: int, details: object = None) -> Physical:
        """Import by a descriptor of the program's. It is this GPU's if the system lacks its owner."""
        number = self._process.client.take_file(theirs) if 0 <= theirs < 2**31 else None
        file = None if number is None else File.adopt(number)
        for kind, tag in _TAGS.items():
            if file is not None and file.tag.startswith(tag) and (owner := file.tag[len(tag) :]).isdigit():
                physical = self._keep(file, kind, int(owner) if int(owner) < self._gpus else gpu, details)
                physical.is_imported = physical.is_exported = self._process.is_linked = True
                return physical
        raise CallError(reason=f"{theirs} is no file descriptor of exported memory")

    @property
    def _gpus(self) -> int:
        return len(self._process.devices)

    def _share(self, physical: Physical) -> None:
        """It can be written in ways that its mappings do not see."""
        for mapping in physical.mappings:
            self._reservation(mapping.span).share(mapping.span)

    # Mappings.

    def mapping(self, address: int) -> Mapping:
        if (found := self._mappings.at(address)) is None:
            raise CallError(reason=f"no memory is mapped at {address:#x}")
        return found

    def mappings_from(self, address: int) -> list[Mapping]:
        """The one that has the address, and those that follow it without a gap."""
        found = [self.mapping(address)]
        while following := self._mappings.at(found[-1].span.stop):
            found.append(following)
        return found

    def whole_mappings(self, address: int, size: int) -> list[Mapping]:
        """Those that make up just this range."""
        found, stop = self._mappings.meeting(address, address + size), address + size
        is_whole = found and (found[0].span.start, found[-1].span.stop) == (address, stop)
        if not is_whole or sum(len(each.span) for each in found) != size:
            raise CallError(reason=f"the {size:,} bytes at {address:#x} are not one or more whole mappings")
        return found

    def map(self, address: int, size: int, physical: Physical, offset: int = 0) -> None:
        """Nothing can use it until it is given access."""
        span, reservation, file = (
            range(address, address + size),
            self._reservations.at(address),
            physical.file,
        )
        require(
            size and not (address | size | offset) % GRANULE, reason=f"it maps multiples of {GRANULE} bytes"
        )
        if reservation is None or span.stop > reservation.span.stop:
            raise CallError(reason=f"the {size:,} bytes at {address:#x} do not lie in one reservation")
        require(offset + size <= file.size, reason=f"the handle has only {file.size:,} bytes")
        require(not self._mappings.meeting(address, span.stop), reason="memory is mapped there already")
        with needing_room():
            file.show_in(reservation.part(span), offset)
        if not self._process.client.map(file.number, address, size, offset, replaces=True):
            pages.detach(reservation.part(span))
            raise CallError("OutOfMemory", "the program has too many mappings")
        self._mappings.add(span, mapping := Mapping(span, physical))
        physical.mappings.append(mapping)
        reservation.change(span, mapping.nature, is_blank=not physical.is_used)
        physical.is_used = True
        if physical.is_exported or len(physical.mappings) > 1:
            self._share(physical)

    def unmap(self, mappings: list[Mapping]) -> None:
        for mapping in mappings:
            span = mapping.span
            if self._mappings.at(span.start) is not mapping:
                continue  # Another thread was first.
            self._mappings.remove(span.start)
            (reservation := self._reservation(span)).change(span, None)
            pages.detach(reservation.part(span))
            self._process.client.reserve(span.start, len(span), replaces=True)
            mapping.physical.mappings.remove(mapping)
            self._collect(mapping.physical)

    def set_access(self, mappings: list[Mapping], rights: Rights) -> None:
        for mapping in mappings:
            access = mapping.access.granting(rights)
            if access != mapping.access and self._mappings.at(mapping.span.start) is mapping:
                mapping.access = access
                self._reservation(mapping.span).change(mapping.span, mapping.nature)

    def _reservation(self, span: range) -> Reservation:
        found = self._reservations.at(span.start)
        assert found is not None
        return found

    def reset(self, device: "Device") -> None:
        for physical in [each for each in self._physical.values() if each.gpu == device.gpu.number]:
            physical.holds = 0
            self.unmap(list(physical.mappings))
            self._collect(physical)

    def _close_files(self) -> None:
        for physical in self._physical.values():
            physical.file.close()
