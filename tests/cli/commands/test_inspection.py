"""The commands that run nothing: devices, occupancy and disasm."""

import json
import re
from pathlib import Path

import pytest

from wavetank import chips, toolchain

NAMES = """
namespace deep { __global__ void only(int* p) { *p = 1; } }
__global__ void twin(int* p) { *p = 2; }
__global__ void twin(float* p) { *p = 3; }
__global__ __launch_bounds__(64) void small(int* p) { *p = 4; }
"""


def test_devices_lists_the_presets(command):
    outcome = command("devices")
    assert "rx5700xt gfx1010 Radeon RX 5700 XT (RDNA1) 40" in outcome.words
    assert all(name in outcome.out for name in chips.presets())
    listed = json.loads(command("devices --json -").out)
    assert (listed["format"], listed["schema_version"]) == ("wavetank-devices", 1)
    assert [chip["name"] for chip in listed["devices"]] == chips.presets()


@pytest.mark.parametrize("name", ["rx5700xt", "mi300x"])
def test_a_printed_chip_is_a_chip_file(command, name):
    Path("mine.toml").write_text(command(f"devices {name} --set clock_mhz=1234.5").out)
    assert chips.load("mine.toml").as_dict() == chips.load(name, clock_mhz=1234.5, name="mine").as_dict()


# RDNA1 has 1,024 VGPRs a SIMD, given out in eights, and 128 KiB of LDS for a WGP's four SIMDs.
# GCN has 256, given out in fours.
@pytest.mark.parametrize(
    ("options", "expected", "step"),
    [
        (
            "--vgprs 128 --block 32",
            "8 of 20 waves per SIMD, limited by VGPRs",
            "112 VGPRs or fewer would allow 9",
        ),
        (
            "--vgprs 128 --block 64 --wave 64",
            "4 of 20 waves per SIMD, limited by VGPRs",
            "100 VGPRs or fewer would allow 5",
        ),
        (
            "--vgprs 8 --block 16,16 --lds 64KiB",
            "4 of 20 waves per SIMD, limited by LDS",
            "43,520 bytes of LDS or fewer would allow 6",
        ),
        (
            "--vgprs 100 -d vega64",
            "2 of 10 waves per SIMD, limited by VGPRs",
            "84 VGPRs or fewer would allow 3",
        ),
        ("--vgprs 8 --set wave_slots=12", "12 of 12 waves per SIMD, limited by wave slots", None),
    ],
)
def test_occupancy_of_supposed_resources(command, options, expected, step):
    words = command(f"occupancy {options}").words
    assert expected in words
    assert f"Next step {step}" in words if step else "Next step" not in words


def test_occupancy_of_a_file(command):
    outcome = command(
        "occupancy {examples}/matmul.hip -DTILE=32 --block 32,32 --lds 24k --cu-mode --json o.json"
    )
    naive, tiled = json.loads(Path("o.json").read_text())["kernels"]
    assert (naive["kernel"], naive["lds_bytes"], naive["wgp_mode"]) == ("matmul_naive", 24 << 10, False)
    assert (tiled["kernel"], tiled["lds_bytes"], tiled["waves_per_group"]) == ("matmul_tiled", 32 << 10, 32)
    assert "1,024 work-items in 32 waves, wave32, CU mode" in outcome.words


def test_kernels_are_found_by_any_name(command, refused):
    Path("names.hip").write_text(NAMES)
    for name in ("only", "deep::only", "'deep::only(int *)'", "_ZN4deep4onlyEPi"):
        assert re.findall(r"^(\w+):", command(f"disasm names.hip -k {name}").out, re.MULTILINE) == [
            "_ZN4deep4onlyEPi"
        ]
    assert "twin(int*), twin(float*)" in refused("disasm names.hip -k twin")
    assert "with --kernel: deep::only(int*), twin(int*), twin(float*)" in refused("run names.hip -g 1 -b 1")
    assert "64 work-items in 2 waves" in command("occupancy names.hip -k small").words
    assert "at most 64 work-items, not 128" in refused("occupancy names.hip -k small -b 128")


def test_disasm_shows_source_lines_and_assembles_to_the_same_bytes(command):
    listing = command("disasm {examples}/saxpy.hip").out
    assert "; saxpy.hip:7  y[i] = a * x[i] + y[i];" in listing
    assert "saxpy.hip:" not in command("disasm {examples}/saxpy.hip --no-source").out
    end = re.search(r"s_endpgm +; (0x\w+)", listing)[1]
    assert re.search(f"s_cbranch_execz .* -> {end}\n", listing)
    Path("again.s").write_text(listing)
    encodings = [
        re.findall(r"0x\w+: ([0-9A-F ]+[0-9A-F])", text)
        for text in (listing, command("disasm again.s --no-source").out)
    ]
    assert encodings[0] == encodings[1] and encodings[0][-1] == "BF810000"


def test_disasm_of_a_snippet_with_data_in_it(command):
    Path("bit.s").write_text("s_nop 0\n.long 0xffffffff\nback: s_branch back\n")
    lines = [line.split(";") for line in command("disasm bit.s --no-source").out.strip().splitlines()]
    assert [text.strip() for text, _ in lines] == ["s_nop 0", ".long 0xffffffff", "s_branch 65535"]
    assert re.fullmatch(r" (0x\w+): BF82FFFF -> \1", lines[2][1])


def test_a_binary_picks_its_chip(command, refused, saxpy):
    Path("k.hsaco").write_bytes(toolchain.compile(saxpy, target="gfx90a").data)
    outcome = command("occupancy k.hsaco")
    assert "saxpy on mi210" in outcome.out
    assert "using mi210, since k.hsaco is built for gfx90a" in outcome.err
    assert "built for gfx90a, but rx5700xt is gfx1010" in refused("disasm k.hsaco -d rx5700xt")
    assert "compiled already" in refused("disasm k.hsaco -DX")
    Path("cut.hsaco").write_bytes(Path("k.hsaco").read_bytes()[:900])
    assert "cut.hsaco" in refused("disasm cut.hsaco")


def test_source_text_cannot_drive_the_terminal(command, refused):
    Path("e.hip").write_text(
        "__global__ void k(int* p) { *p = 1; } // \x1b[2J\n#ifdef BAD\n#error \x1b[2J\n#endif\n"
    )
    assert r"// \x1b[2J" in command("disasm e.hip").out
    assert "\x1b" not in refused("disasm e.hip -D BAD")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("devices rx5700", "did you mean 'rx5700xt'"),
        ("devices --set cus=2", "--set needs a chip"),
        ("devices vega64 --set cu=2", "did you mean 'cus'"),
        ("devices vega64 --set cus", "--set takes KEY=VALUE"),
        ("devices vega64 --set cus=many", "cus must be a whole number"),
        ("occupancy", "give a kernel file, or"),
        ("occupancy --vgprs 8 -DX", "need a kernel file"),
        ("occupancy --vgprs 256 --block 1024", "cannot fit"),
        ("occupancy --vgprs 8 --lds lots", "--lds must be a number of bytes"),
        ("occupancy --vgprs 8 --wave 32 -d vega64", "waves of 64 lanes"),
        ("disasm absent.hip", "cannot read absent.hip: no such file"),
        ("disasm .", "not a regular file"),
        ("disasm {examples}/saxpy.py", "Source files must end in one of .hip"),
    ],
)
def test_bad_input(refused, line, message):
    assert message in refused(line)
