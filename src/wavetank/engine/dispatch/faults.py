"""Turns a stopped wave into an error that says what happened, to whom, and where."""

from wavetank.engine.dispatch.request import Request, Triple
from wavetank.isa.instruction import Scalar
from wavetank.semantics.memory.images import descriptors
from wavetank.semantics.state import SCRATCH_MEMORY, SCRATCH_MEMORY_SIZE, Fault, Wave
from wavetank.support.errors import Error, KernelFault

_NULL_REACH = 1 << 34


def explain(request: Request, wave: Wave, last_words: str) -> Error:
    """The error for a FAULTED wave."""
    if wave.fault in (Fault.READ, Fault.WRITE, Fault.LDS_READ, Fault.LDS_WRITE):
        cause, buffer, offset = _bad_access(request, wave)
        error = report(KernelFault, request, wave, cause, wave.fault_lane)
        assert isinstance(error, KernelFault)
        error.buffer, error.offset, error.is_bad_address = buffer, offset, True
        return error
    if wave.fault is Fault.BAD_DESCRIPTOR:
        kind, cause = descriptors.explain(wave.detail)
        return report(kind, request, wave, cause, wave.fault_lane)
    trap = last_words.strip().rpartition("\n")[2]
    causes = {
        Fault.MISALIGNED_ATOMIC: f"a {wave.access.size}-byte atomic at {wave.detail:#x} is misaligned",
        Fault.WILD_JUMP: f"a jump to {wave.detail & 2**64 - 1:#x}, where there is no instruction",
        Fault.TRAP: f"it trapped: {trap}" if trap else "it trapped, as a failed assertion or an abort does",
        Fault.ILLEGAL: "it reached an illegal instruction; is s_endpgm missing?",
        Fault.UNSIGNALLED_WAIT: "it waits at a barrier that it has not signalled, and so would wait for ever",
    }
    return report(KernelFault, request, wave, causes[wave.fault], wave.fault_lane)


def _bad_access(request: Request, wave: Wave) -> tuple[str, str | None, int | None]:
    """The cause, the buffer and the byte offset in it."""
    address, size = wave.detail, wave.access.size
    action = f"{size}-byte {'read' if wave.fault in (Fault.READ, Fault.LDS_READ) else 'write'}"
    if wave.fault in (Fault.LDS_READ, Fault.LDS_WRITE):
        offset = address - (address >> 31 << 32)
        hint = "" if wave.lds_size else "; dynamic LDS is the third item of [grid, block, lds_bytes]"
        return (
            f"out-of-bounds {action} at offset {offset} of LDS, which has {wave.lds_size} bytes{hint}",
            "LDS",
            offset,
        )
    if 0 <= address - SCRATCH_MEMORY < SCRATCH_MEMORY_SIZE:
        return _bad_scratch(request, wave, action)
    return bad_address(request, address, size, wave.fault is Fault.WRITE)


def bad_address(request: Request, address: int, size: int, store: bool) -> tuple[str, str | None, int | None]:
    """Why an access to device memory failed, with the buffer and the byte offset in it."""
    action = f"{size}-byte {'write' if store else 'read'}"
    if freed := request.memory.freed(address):
        offset = address - freed.address
        cause = f"out-of-bounds {action} at offset {offset} of {freed.name}, which has been freed"
        return cause, freed.name, offset
    allocation = request.memory.nearest(address)
    if allocation is None:
        hint = "; is the pointer null?" if abs(address) < _NULL_REACH else ""
        return f"out-of-bounds {action} at {address & 2**64 - 1:#x}, which is in no buffer{hint}", None, None
    allocation = allocation.view_near(address)
    name, offset = allocation.name, address - allocation.address
    if denial := allocation.denial(request.gpu, address, store):
        return f"{action} at offset {offset} of {name}, {denial}", name, offset
    if store and not allocation.data.flags.writeable:
        return f"{action} at offset {offset} of {name}, which is a read-only array", name, offset
    item = allocation.data.itemsize
    element = f" (element {offset // item} of {allocation.data.size})" if item > 1 else ""
    return (
        f"out-of-bounds {action} at offset {offset} of {name}{element}, which has {allocation.size} bytes",
        name,
        offset,
    )


def _bad_scratch(request: Request, wave: Wave, action: str) -> tuple[str, str, int]:
    swizzled = wave.detail - wave.scratch.start
    swizzled -= (swizzled + 2**31) >> 32 << 32  # Offsets wrap at 32 bits.
    offset = swizzled // (4 * wave.lane_count) * 4 + swizzled % 4
    cause = f"out-of-bounds {action} at offset {offset} of scratch, "
    cause += f"which has {request.scratch_bytes} bytes a work-item"
    if request.program.kernel.dynamic_stack and offset > 0:
        cause += "; if the stack has overflowed, raise the device's stack_bytes"
    return cause, "scratch", offset


def report(
    kind: type[Error], request: Request, wave: Wave | None, cause: str, lane: int | None = None
) -> Error:
    """An error that names the kernel and, given a wave, the work-item, source line and instruction."""
    program = request.program
    lines = [f"{program.kernel.source_name}: {cause}"]
    if wave is None:
        return kind(lines[0])
    group, address = wave.group, program.address_of(wave.table, wave.op)
    item, place = _work_item(wave, lane), (group.x, group.y, group.z)
    geometry = request.geometry
    overall = tuple(
        o + g * b + i for o, g, b, i in zip(geometry.offset, place, geometry.block, item, strict=True)
    )
    lines.append(f"  in work-item {item} of workgroup {place}, global id {overall}")
    if source := program.code.line(address):
        lines.append(f"  at {source}" + (f": {source.text.strip()}" if source.text else ""))
    lines.append(f"  at {address:#x}: {program.text(address)}")
    if issubclass(kind, KernelFault):
        return kind(
            "\n".join(lines),
            work_item=item,
            workgroup=place,
            pc=address,
            source=str(source) if source else None,
        )
    return kind("\n".join(lines))


def _work_item(wave: Wave, lane: int | None) -> Triple:
    """The lane's id in its group; without a lane, the first active one's."""
    if lane is None:
        active = (wave.sgpr[Scalar.EXEC] | wave.sgpr[Scalar.EXEC + 1] << 32) & (1 << wave.lane_count) - 1
        lane = max((active & -active).bit_length() - 1, 0)
    rest, x = divmod(wave.index * wave.lane_count + lane, wave.group.width)
    return x, rest % wave.group.height, rest // wave.group.height
