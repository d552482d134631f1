"""Which memory is fine-grained, by the rules of AMD's runtime (ROCm/clr, hip_memory.cpp)."""

from wavetank.engine.memory.allocation import Allocation
from wavetank.frontends.hip.interface import CONSTANTS
from wavetank.frontends.transport.block import Kind
from wavetank.semantics.state import PAGE_BYTES

Stretches = tuple[tuple[int, int], ...]

_COHERENT = sum(CONSTANTS[f"hipHostMalloc{name}"] for name in ("Coherent", "Mapped", "NumaUser"))
_REGISTER_COARSE = 8  # hipExtHostRegisterCoarseGrained.


def is_fine(kind: Kind, flags: int) -> bool:
    """Of a new block."""
    if kind == "pinned":
        return not flags or bool(flags & _COHERENT and not flags & CONSTANTS["hipHostMallocNonCoherent"])
    if kind == "registered":
        return not flags & _REGISTER_COARSE
    if kind == "device":
        return flags in (CONSTANTS["hipDeviceMallocFinegrained"], CONSTANTS["hipDeviceMallocUncached"])
    return kind == "managed"


def advised(allocation: Allocation, address: int, size: int, is_fine: bool) -> Stretches:
    """What is fine-grained after advice on a range, which the driver applies to whole pages."""
    end = address + size
    start = max(address - address % PAGE_BYTES - allocation.address, 0)
    stop = min(end + -end % PAGE_BYTES - allocation.address, allocation.size)
    before = [(low, min(high, start)) for low, high in allocation.fine_grained if low < start]
    after = [(max(low, stop), high) for low, high in allocation.fine_grained if high > stop]
    return (*before, (start, stop), *after) if is_fine else (*before, *after)
