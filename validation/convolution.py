"""One application in many configurations, on two cards that are not presets. Nothing is fitted to it."""

import csv
import math
import random
from pathlib import Path

import numpy as np

import wavetank as wt
from validation import compilers
from validation.bench import KERNELS, Prediction, roofline_seconds
from validation.measurements import Row

CARDS = {"MI250X": "mi250x", "W7800": "w7800"}
# No compiler was recorded, but dates were. The MI250X ran on LUMI in December 2023, whose ROCm was 5.2, and
# the W7800 in April 2025, before ROCm 6.4. These are the nearest releases of clang. The W7800's logged
# compile times rise up to tiles of 9 and fall from 12, so it stopped unrolling a step sooner than clang 18.
CLANG = {"MI250X": ["clang-14"], "W7800": ["clang-18", "-mllvm", "-pragma-unroll-threshold=12000"]}
CONFIGURATIONS, SEED = 50, 0
SIZE, FILTER = 4096, 15
_DEFINES = {
    "BLOCK_X": "block_size_x",
    "BLOCK_Y": "block_size_y",
    "TILE_X": "tile_size_x",
    "TILE_Y": "tile_size_y",
    "READ_ONLY": "read_only",
    "PADDING": "use_padding",
    "USE_LDS": "use_shmem",
}


def read(folder: Path) -> list[Row]:
    rows = []
    for device, name in CARDS.items():
        with open(folder / f"convolution-{name}.csv", newline="", encoding="utf-8-sig") as stream:
            drawn = random.Random(SEED).sample(list(csv.DictReader(stream)), CONFIGURATIONS)
        for number, fields in enumerate(drawn):
            parameter = ";".join(f"{define}={fields[column]}" for define, column in _DEFINES.items())
            source = "AutoTuningAssociation/benchmark_hub"
            rows.append(
                Row(
                    number,
                    device,
                    "convolution",
                    parameter,
                    float(fields["median_ms"]),
                    "ms",
                    None,
                    source,
                    "check",
                )
            )
    return rows


def convolution(row: Row) -> Prediction:
    gpu = wt.Device(Path(__file__).with_name("chips") / f"{CARDS[row.device]}.toml")
    defines = {define: int(row[define]) for define in _DEFINES}
    # The W7800 ran another version of the kernel, which always goes through LDS and leaves its edges unset.
    defines["USE_LDS"] |= row.device == "W7800"
    defines["ZERO_FILL"] = int(row.device != "W7800")
    block = defines["BLOCK_X"], defines["BLOCK_Y"]
    cover = block[0] * defines["TILE_X"], block[1] * defines["TILE_Y"]
    grid = tuple(math.ceil(SIZE / extent) for extent in cover)
    code = compilers.build(KERNELS / "convolution.hip", CLANG[row.device], gpu.chip.target, defines)
    launch = gpu.load(code)["convolution"][grid, block]
    # Workgroups on the edge read past the input, whose values then go unused.
    inputs = (SIZE + FILTER + cover[1]) * (SIZE + FILTER)
    profile = launch.estimate(gpu.zeros(SIZE * SIZE, np.float32), gpu.zeros(inputs, np.float32))
    return Prediction(
        1e3 * profile.seconds, 1e3 * roofline_seconds(gpu, 8 * SIZE**2, (SIZE * FILTER) ** 2 / 2)
    )
