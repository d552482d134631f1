"""Occupancy against the remarks of the bundled clang.

LLVM counts waves and bytes, where the hardware takes whole workgroups and granules of LDS. So each workgroup
here has a wave for every SIMD, and asks for whole granules.
"""

import re

import pytest

from wavetank import chips
from wavetank.binary import CodeObject
from wavetank.toolchain.tools import new_workspace

SIMDS = 4  # Of a CU, or on RDNA of a WGP.
VGPRS = (1, 24, 25, 41, 64, 65, 73, 84, 85, 96, 97, 120, 121, 128, 129, 145, 169, 193, 217, 241, 256)
FLAGS = (
    "-target amdgcn-amd-amdhsa -nogpulib -cl-no-stdinc -O1 "
    "-Rpass-analysis=kernel-resource-usage -fno-caret-diagnostics -fno-show-source-location"
)
REMARK = re.compile(r"(?:Function Name|Occupancy \[waves/SIMD\]): (\w+)")


def kernel(index, size, registers, lds):
    clobbers = ", ".join(f'"{name}"' for name in registers)
    return f"""
    kernel __attribute__((reqd_work_group_size({size}, 1, 1))) void k{index}(void) {{
        local volatile char tile[{lds}];
        tile[0] = 0;
        __asm volatile("" ::: {clobbers});
    }}"""


def demands(chip):
    """The last register of each file that a kernel uses, and its bytes of LDS."""
    granule, most = chip.lds_granule, chip.lds_kib_per_group << 10
    yield from (([f"v{count - 1}"], granule) for count in VGPRS)
    yield from ((["v0"], most // share // granule * granule) for share in (1, 1.9, 2, 3, 4, 5, 7, 12))
    if chip.has("agprs"):
        yield from (([f"v{v}", f"a{a}"], granule) for v in (3, 63, 128, 255) for a in (0, 63, 64, 255))


@pytest.mark.parametrize(
    ("name", "wave", "keys"),
    [
        ("mi100", 64, {}),
        ("mi355x", 64, {}),
        *((name, wave, {}) for name in ("radeon8060s", "rx9070xt") for wave in (32, 64)),
        *(
            pytest.param(*case, marks=pytest.mark.thorough)
            for case in [
                *((name, 64, {}) for name in ("vega64", "mi210", "mi300x")),
                *((name, 32, {}) for name in ("rx5700xt", "rx6900xt", "rx7900xtx")),
                ("rx9070xt", 32, {"target": "gfx1200"}),
                *(("radeon8060s", 32, {"target": f"gfx115{step}"}) for step in (0, 2, 3)),
                *(("rx7900xtx", 32, {"target": f"gfx110{step}"}) for step in (1, 2, 3)),
            ]
        ),
    ],
)
def test_occupancy_is_what_clang_reports(name, wave, keys):
    chip, size = chips.load(name, **keys), SIMDS * wave
    source = "".join(kernel(index, size, names, int(lds)) for index, (names, lds) in enumerate(demands(chip)))
    with new_workspace() as workspace:
        output = str(workspace.folder / "kernels.o")
        files = ["-c", workspace.write("kernels.cl", source.encode()), "-o", output]
        wave_flags = ["-mwavefrontsize64"] if wave > chip.default_wave else []
        arguments = [*FLAGS.split(), f"-mcpu={chip.target}", *wave_flags, *files]
        remarks = workspace.run("clang", arguments, filters=[lambda text: " ".join(REMARK.findall(text))])
        kernels = CodeObject(workspace.link_object(output), "kernels").kernels
    reported = dict(re.findall(r"(k\d+) (\d+)", remarks))
    found = {}
    for symbol, info in kernels.items():
        own = {
            key: getattr(info.descriptor, key) for key in ("wave", "wgp_mode", "vgprs", "sgprs", "lds_bytes")
        }
        found[symbol] = chips.occupancy(chip, group_size=size, **own).waves_per_simd
    assert len(set(found.values())) >= 6
    assert found == {symbol: int(reported[symbol]) for symbol in found}
