"""A chip as HIP describes it: hipDeviceProp_t and the device attributes."""

import functools
import hashlib
import re
from typing import Any

from wavetank.chips import Chip
from wavetank.chips.residency import MAX_GROUP_SIZE
from wavetank.frontends.hip import interface
from wavetank.semantics.scalar.hardware_registers import REAL_TIME_KHZ as REAL_TIME_KHZ

PITCH_ALIGNMENT = 256
INT_MAX = 2**31 - 1

_ASYNC_QUEUES = 8
_TIMESTAMP_KHZ = 1_000_000
_GRID_ROWS = 1 << 16
_REGISTERS_BEFORE_7 = 65536  # It counts the 256 that a wave can address, in four SIMDs of 64 lanes.
# Those of a discrete card, less what is not simulated: images, pools, IPC and launches on several devices.
_ABILITIES = (
    "canMapHostMemory concurrentKernels concurrentManagedAccess deviceOverlap fineGrainSupport "
    "globalL1CacheSupported hostNativeAtomicSupported hostRegisterSupported isLargeBar localL1CacheSupported "
    "managedMemory streamPrioritiesSupported"
)
# AMD's runtime declares these attributes, but does not answer for them.
_UNANSWERED = re.compile(
    r"Unused\d|Luid|MaxSurface(?!1D$).*|MaxTexture(.*Layered|2D(Gather|Linear|Mipmap)|3DAlt)|MaxThreadsDim"
    r"|SingleToDouble.*|TccDriver|ClockInstructionRate"
)
_SINCE_7 = ("NumberOfXccs", "MaxAvailableVgprsPerThread", "PciChipId", "HostNumaId")
_LACKING_IN_ARCH = ("hasFunnelShift", "hasSyncThreadsExt", "hasSurfaceFuncs", "hasDynamicParallelism")
# Attributes whose names differ from those of their properties by more than case.
_PROPERTY_OF = {
    "ComputeCapabilityMajor": "major",
    "ComputeCapabilityMinor": "minor",
    "MaxPitch": "memPitch",
    "MaxRegistersPerBlock": "regsPerBlock",
    "MaxRegistersPerMultiprocessor": "regsPerMultiprocessor",
    "MaxSharedMemoryPerBlock": "sharedMemPerBlock",
    "PhysicalMultiProcessorCount": "multiProcessorCount",
    "TotalConstantMemory": "totalConstMem",
}


def multiprocessors(chip: Chip) -> int:
    """On RDNA, HIP counts WGPs."""
    return chip.cus // chip.cus_per_wgp


@functools.cache
def of(chip: Chip, rules: int = 7) -> dict[str, Any]:
    """By the names of the members of hipDeviceProp_t, as that major of HIP gives them. Any other is zero."""
    cus = chip.cus // multiprocessors(chip)
    simds, lds = cus * chip.simds_per_cu, chip.lds_kib_per_group << 10
    registers = simds * chip.vgprs_per_simd * chip.default_wave if rules > 6 else _REGISTERS_BEFORE_7
    threads = simds * chip.wave_slots * chip.default_wave
    runtime, (major, minor, stepping) = chip.isa.table("hip"), chip.isa.version
    return dict.fromkeys(_ABILITIES.split(), 1) | {
        "name": f"wavetank {chip.name}".encode()[:255],
        "uuid": (hashlib.sha256(chip.name.encode()).hexdigest()[:16].encode(),),
        "gcnArchName": (chip.target + runtime["suffix"]).encode(),
        "gcnArch": 100 * major + 10 * minor + stepping,
        "cooperativeLaunch": int(runtime["cooperative_launch"]),
        "major": major,
        "minor": minor,
        "arch": tuple(
            int(name not in _LACKING_IN_ARCH) for name, *_ in interface.ctype("hipDeviceArch_t")._fields_
        ),
        "totalGlobalMem": int(chip.memory_gib * 2**30),
        "totalConstMem": INT_MAX,
        "memPitch": INT_MAX,
        **dict.fromkeys(("textureAlignment", "texturePitchAlignment", "surfaceAlignment"), PITCH_ALIGNMENT),
        **dict.fromkeys(
            ("sharedMemPerBlock", "sharedMemPerBlockOptin", "maxSharedMemoryPerMultiProcessor"), lds
        ),
        "sharedMemPerMultiprocessor": lds if rules > 6 else lds * multiprocessors(chip),
        **dict.fromkeys(("regsPerBlock", "regsPerMultiprocessor"), registers),
        "clockRate": round(chip.clock_mhz * 1000),
        "clockInstructionRate": _TIMESTAMP_KHZ,
        "wallClockRate": REAL_TIME_KHZ,
        "warpSize": chip.default_wave,
        "maxThreadsPerBlock": MAX_GROUP_SIZE,
        "maxThreadsDim": (MAX_GROUP_SIZE,) * 3,
        "maxGridSize": (INT_MAX, _GRID_ROWS, _GRID_ROWS),
        "multiProcessorCount": multiprocessors(chip),
        "maxThreadsPerMultiProcessor": threads,
        "maxBlocksPerMultiProcessor": threads // (chip.default_wave if rules > 6 else MAX_GROUP_SIZE),
        **dict.fromkeys(("l2CacheSize", "persistingL2CacheMaxSize"), chip.l2_kib << 10),
        "memoryBusWidth": chip.dram_bus_bits,
        "memoryClockRate": min(round(chip.dram_gbps * 1e6 * 8 / (2 * chip.dram_bus_bits)), INT_MAX),
        "asyncEngineCount": _ASYNC_QUEUES,
        "numberOfXccs": chip.dies,
        "maxAvailableVgprsPerThread": chip.isa.numbers("registers")["addressable_vgprs"],
    }


def packed(chip: Chip, structure: str, rules: int) -> bytes:
    kind, values = interface.ctype(structure), of(chip, rules)
    return bytes(kind(**{name: values[name] for name, _ in kind._fields_ if name in values}))


@functools.cache
def attributes(chip: Chip, rules: int) -> dict[int, int]:
    values = {name.lower(): value for name, value in of(chip, rules).items() if isinstance(value, int)}
    for axis, block, grid in zip("xyz", of(chip)["maxThreadsDim"], of(chip)["maxGridSize"], strict=True):
        values |= {f"maxblockdim{axis}": block, f"maxgriddim{axis}": grid}
    values["unifiedaddressing"] = 1  # Though the property of that name is 0.
    found = {}
    for attribute, number in interface.ENUMS["hipDeviceAttribute_t"].items():
        name = attribute.removeprefix("hipDeviceAttribute")
        if not _UNANSWERED.fullmatch(name) and (rules > 6 or name not in _SINCE_7):
            found[number] = min(values.get(_PROPERTY_OF.get(name, name).lower(), 0), INT_MAX)
    return found
