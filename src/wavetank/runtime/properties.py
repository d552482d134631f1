"""A chip as AMD's HIP runtime describes it, and so as PyTorch does too."""

import functools
import hashlib
from typing import Any

from wavetank.chips import Chip
from wavetank.chips.residency import MAX_GROUP_SIZE
from wavetank.isa import images
from wavetank.semantics.scalar.hardware_registers import REAL_TIME_KHZ

PITCH_ALIGNMENT = 256
INT_MAX = 2**31 - 1

_FIRST_BUS = 2
_WIDEST_TEXEL = 16
_ASYNC_QUEUES = 8
_TIMESTAMP_KHZ = 1_000_000
_GRID_ROWS = 1 << 16
_REGISTERS_BEFORE_7 = 65536  # It counts the 256 that a wave can address, in four SIMDs of 64 lanes.
# Those of a discrete card.
_ABILITIES = (
    "canMapHostMemory concurrentKernels concurrentManagedAccess deviceOverlap fineGrainSupport "
    "globalL1CacheSupported hostNativeAtomicSupported hostRegisterSupported isLargeBar localL1CacheSupported "
    "managedMemory streamPrioritiesSupported memoryPoolsSupported memoryPoolSupportedHandleTypes "
    "canUseStreamWaitValue ipcEventSupported virtualMemoryManagementSupported"
)


def multiprocessors(chip: Chip) -> int:
    """On RDNA, HIP counts WGPs."""
    return chip.cus // chip.cus_per_wgp


def uuid(chip: Chip, gpu: int) -> str:
    """Its 16 hexadecimal digits, which HSA gives after "GPU-"."""
    return hashlib.sha256((f"{chip.name} {gpu}" if gpu else chip.name).encode()).hexdigest()[:16]


def pci_bus(gpu: int) -> int:
    """Each is function 0 of device 0 there, in domain 0."""
    return _FIRST_BUS + gpu


def pci_address(gpu: int) -> str:
    return f"0000:{pci_bus(gpu):02x}:00.0"


def _image_limits(chip: Chip, rules: int) -> dict[str, Any]:
    if not chip.has("images"):
        return {}
    side, layers = images.MAX_SIDE, images.MAX_LAYERS
    sizes = {
        "1D": side,
        "2D": (side, side),
        "3D": (side, side, layers),
        "1DLayered": (side, layers),
        "2DLayered": (side, side, layers),
    }
    limits = {f"max{use}{kind}": size for use in ("Texture", "Surface") for kind, size in sizes.items()}
    if rules > 6:
        limits["maxTexture2DLinear"] = side, side, _WIDEST_TEXEL * side  # The last is the pitch.
    return limits | {"imageSupport": 1, "maxTexture1DLinear": INT_MAX, "maxTexture1DMipmap": INT_MAX}


@functools.cache
def of(chip: Chip, rules: int = 7, gpu: int = 0) -> dict[str, Any]:
    """By the names of the members of hipDeviceProp_t, as that major of HIP gives them. Any other is zero."""
    cus = chip.cus // multiprocessors(chip)
    simds, lds = cus * chip.simds_per_cu, chip.lds_kib_per_group << 10
    vgprs = chip.vgprs_per_simd // chip.vgpr_files  # AMD's runtime leaves out a file of AGPRs.
    registers = simds * vgprs * chip.default_wave if rules > 6 else _REGISTERS_BEFORE_7
    threads = simds * chip.wave_slots * chip.default_wave
    runtime, (major, minor, stepping) = chip.isa.table("hip"), chip.isa.version
    return (
        dict.fromkeys(_ABILITIES.split(), 1)
        | _image_limits(chip, rules)
        | {
            "name": f"wavetank {chip.name}".encode()[:255],
            "uuid": (uuid(chip, gpu).encode(),),
            "pciBusID": pci_bus(gpu),
            "gcnArchName": (chip.target + runtime["suffix"]).encode(),
            "gcnArch": 100 * major + 10 * minor + stepping,
            **dict.fromkeys(
                ("cooperativeLaunch", "cooperativeMultiDeviceLaunch"), int(runtime["cooperative_launch"])
            ),
            **dict.fromkeys(("integrated", "canUseHostPointerForRegisteredMem"), int(chip.integrated)),
            "major": major,
            "minor": minor,
            "totalGlobalMem": int(chip.memory_gib * 2**30),
            "totalConstMem": INT_MAX,
            "memPitch": INT_MAX,
            **dict.fromkeys(
                ("textureAlignment", "texturePitchAlignment", "surfaceAlignment"), PITCH_ALIGNMENT
            ),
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
            "maxAvailableVgprsPerThread": chip.isa.numbers("registers")["addressable_vgprs"]
            // chip.vgpr_files,
        }
    )
