"""A chip as `torch.cuda.get_device_properties` describes it."""

import functools
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from wavetank.frontends.torch import connection

if TYPE_CHECKING:
    from wavetank.chips import Chip

# PyTorch's names, and HIP's.
_NAMES = {
    "major": "major",
    "minor": "minor",
    "total_memory": "totalGlobalMem",
    "multi_processor_count": "multiProcessorCount",
    "warp_size": "warpSize",
    "max_threads_per_block": "maxThreadsPerBlock",
    "max_threads_per_multi_processor": "maxThreadsPerMultiProcessor",
    "regs_per_multiprocessor": "regsPerMultiprocessor",
    "shared_memory_per_block": "sharedMemPerBlock",
    "shared_memory_per_block_optin": "sharedMemPerBlockOptin",
    "shared_memory_per_multiprocessor": "sharedMemPerMultiprocessor",
    "L2_cache_size": "l2CacheSize",
    "clock_rate": "clockRate",
    "memory_clock_rate": "memoryClockRate",
    "memory_bus_width": "memoryBusWidth",
    "is_integrated": "integrated",
    "is_multi_gpu_board": "isMultiGpuBoard",
    "pci_bus_id": "pciBusID",
    "pci_device_id": "pciDeviceID",
    "pci_domain_id": "pciDomainID",
}


class DeviceProperties(SimpleNamespace):
    """It is a plain object so that Inductor can pickle it for its workers."""


def of_chip(chip: "Chip", found: dict[str, Any] | None = None) -> DeviceProperties:
    from wavetank.runtime import properties

    found = found or properties.of(chip)
    return DeviceProperties(
        name=chip.description or chip.name,
        gcnArchName=found["gcnArchName"].decode(),
        uuid=found["uuid"][0].decode(),
        **{name: found.get(member, 0) for name, member in _NAMES.items()},
    )


@functools.cache
def of_device(ordinal: int) -> DeviceProperties:
    return of_chip(connection.chip(), connection.request("properties", ordinal))
