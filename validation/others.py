"""Our versions of mixbench, clpeak, perftest and rocprofiler-compute's vcopy."""

import re

import numpy as np

from validation import typed_buffers
from validation.bench import GIGA, Prediction, kernel, rate, roofline_seconds
from validation.measurements import Row

# By clpeak's name: the type in HIP and in NumPy, and the unit that sets the peak.
TYPES = {
    "float": ("float", np.float32, "valu"),
    "half": ("_Float16", np.float16, "valu"),
    "double": ("double", np.float64, "double"),
    "int": ("int", np.int32, "multiply"),
}
STEPS = 2048
# The fourth dword of a buffer descriptor for 32-bit data, by whether formats are unified.
FORMATS = {False: 0x00027FAC, True: 0x21016FAC}


def mixbench(row: Row) -> Prediction:
    gpu, iters, count = row.gpu(), int(row["iters"]), 2**25
    name, one = {"f32": ("float", np.float32(1)), "half2": ("Half2", np.ones(2, np.float16))}[row["type"]]
    launch = kernel(gpu, "intensity", "mixbench", TYPE=name, ITERS=iters)[16384, 256]
    seconds = launch.estimate(gpu.zeros(4 * count // one.itemsize, one.dtype), one).seconds
    return rate(4 * count, seconds, roofline_seconds(gpu, 4 * count, count * (iters + 0.5)))


def clpeak(row: Row) -> Prediction:
    gpu = row.gpu()
    test, vector = row.parameter.split(";")
    element = vector.rstrip("0123456789")
    width = int(vector.removeprefix(element) or 1)
    name, dtype, unit = TYPES[element]
    depth = STEPS // 2 if element == "int" else STEPS
    defines = {"TYPE": name, "WIDTH": width, "STEPS": depth} | ({"NARROW": 1} if "24bit" in test else {})
    if "bandwidth" in test:
        count = 2**29
        threads = count // width // 16
        arrays = gpu.zeros(count, dtype), gpu.zeros(threads, dtype)
        launches = (
            kernel(gpu, "peak", variant, **defines)[threads // 256, 256] for variant in ("near", "far")
        )
        seconds = min(launch.estimate(*arrays).seconds for launch in launches)
        return rate(4 * count, seconds, roofline_seconds(gpu, 4 * count))
    groups = gpu.chip.cus // gpu.chip.cus_per_wgp * (512 if element == "double" else 2048)
    launch = kernel(gpu, "peak", "compute", **defines)[groups, 256]
    seconds = launch.estimate(gpu.zeros(groups * 256, dtype), 4).seconds
    target = gpu.chip.target
    packs = width > 1 and (
        target != "gfx803" if element == "half" else element == "float" and target == "gfx90a"
    )
    steps = groups * 256 * depth
    ideal = roofline_seconds(gpu, 0, steps / (2 if packs else 1), "valu" if "24bit" in test else unit)
    return rate(2 * steps, seconds, ideal)


def perftest(row: Row) -> Prediction:
    if row.parameter.startswith("Buffer<"):
        return typed_buffers.perftest(row, row.gpu())
    gpu, pattern = row.gpu(), row.parameter.split()[-1]
    digit = re.search(r"(?:Load|float)(\d)", row.parameter)
    width = int(digit[1]) if digit else 1
    defines = {
        "WIDTH": width,
        "RAW": int(row.parameter.startswith("ByteAddress")),
        "PATTERN": ("uniform", "linear", "random").index(pattern),
    }
    # The wave size was not recorded. The `fit` rows are too quick for wave32 to hide the latency of a load.
    launch = kernel(gpu, "buffers", "loads", wave=64, **defines)[4096, 256]
    skew = 4 * ("unaligned" in row.parameter)
    arrays = np.zeros(4096, np.uint32), np.zeros(1, np.float32)
    seconds = launch.estimate(*arrays, 256, 0, skew, FORMATS[gpu.chip.has("unified_formats")]).seconds
    # The data is in the first cache, so the roofline is drawn at that cache's peak.
    ideal = 2**28 * width / (gpu.chip.cus * gpu.chip.vector_banks * gpu.chip.clock_mhz * 1e6)
    return Prediction(30e3 * seconds, 30e3 * ideal)


def vcopy(row: Row) -> Prediction:
    gpu, count = row.gpu(), int(row["n"])
    launch = kernel(gpu, "copy", "copy")[count // 256, 256]
    arrays = gpu.zeros(count, np.float64), gpu.zeros(count, np.float64)
    profile = [launch.profile(*arrays, count) for _ in range(int(row["launch"]) + 1)][-1]
    seconds = profile.seconds
    if row["launch"] == "0":
        # The counters logged with these runs show that the first, alone, ends by writing back all of L2.
        dirty = 8 * count - profile.counters["dram_bytes_written"]
        seconds += dirty / (gpu.chip.dram_gbps * gpu.chip.dram_write_efficiency * GIGA)
    return Prediction(1e9 * seconds, 1e9 * roofline_seconds(gpu, 16 * count))
