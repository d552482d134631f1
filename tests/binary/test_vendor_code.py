"""What vendor libraries bring: unusual metadata, and more debug information than a launch can wait for."""

import struct
import subprocess

import numpy as np
import pytest

import wavetank as wt
from tests.binary import samples
from wavetank import binary
from wavetank.binary import debug
from wavetank.runtime.arguments import RawArguments
from wavetank.toolchain import paths

UNIT = """struct Scale {{ int by; }};
extern "C" __attribute__((amdgpu_kernel)) void {name}(int* out, Scale scale, int at) {{
  out[at] = __sync_val_compare_and_swap(out, 0, 1) + scale.by;
}}
"""


def test_metadata_may_have_integer_keys():
    data = samples.hip('extern "C" __global__ void k(int* out) { *out = 7; }', "gfx90a").data
    old, new = b"\xb1.sgpr_spill_count\0", b"\xaf." + b"x" * 14 + b"\x81\x03\x20"  # {".xxx": {3: 32}}
    assert old in data
    out = np.zeros(1, np.int32)
    wt.Device("mi210").load(data.replace(old, new))["k"][1, 1](out)
    assert out[0] == 7


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Two compilation units, with compressed debug sections."""
    folder = tmp_path_factory.mktemp("library")
    for name in ("first", "second"):
        (folder / f"{name}.cpp").write_text(UNIT.format(name=name))
    target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1010", "-nogpulib", "-nostdinc"]
    for command in (
        ["clang", *target, "-O2", "-g", "-c", "first.cpp", "second.cpp"],
        ["ld.lld", "-shared", "--compress-debug-sections=zlib", "first.o", "second.o", "-o", "library.co"],
    ):
        subprocess.run([paths.zig(), *command], cwd=folder, check=True)
    return (folder / "library.co").read_bytes()


@pytest.fixture
def reads(monkeypatch):
    """Each part of the debug information that is asked for."""
    asked, read = [], debug.DebugInfo._read
    monkeypatch.setattr(debug.DebugInfo, "_read", lambda *given: asked.append(given[1:]) or read(*given))
    return asked


def test_packed_arguments_never_need_it(library, reads):
    gpu = wt.Device()
    out, launch = gpu.zeros(2, np.int32), gpu.load(library)["second"][1, 1]
    arguments = RawArguments(struct.pack("<Q2i", out.address, 5, 1))
    launch(arguments)
    assert launch.profile(arguments).counters["waves"] == 1
    assert out.numpy().tolist() == [1, 6]
    assert not reads


def test_only_a_fault_reads_much_of_it_and_then_one_unit(library, reads, monkeypatch):
    monkeypatch.setattr(debug, "SMALL_BYTES", 0)
    out, launch = np.zeros(2, np.int32), wt.Device().load(library)["second"][1, 1]
    launch(out, np.int32(5), np.int32(1))
    assert not launch.check(out, np.int32(5), np.int32(1))
    assert out.tolist() == [1, 6]
    assert not reads
    with pytest.raises(wt.KernelFault, match=r"second.cpp:3: out\[at\]"):
        launch(out, np.int32(5), np.int32(2))
    assert [part for part, _ in reads] == ["index", "lines"]
    assert reads[1][1] > 0


def test_a_value_that_needs_its_type_gets_it(library, reads, monkeypatch):
    monkeypatch.setattr(debug, "SMALL_BYTES", 0)
    out = np.zeros(2, np.int32)
    wt.Device().load(library)["first"][1, 1](out, {"by": 5}, 1)
    assert out.tolist() == [1, 5]
    assert reads == [("index", None), ("types", 0)]


def test_units_one_by_one_give_what_all_at_once_do(library, monkeypatch):
    def lines():
        (code,) = binary.read(library, "library")
        found = [code.line(address) for span in code.code for address in span[::4]]
        return found, [code.source(each.file) for each in found if each]

    whole = lines()
    assert {str(each) for each in whole[0]} >= {"first.cpp:3", "second.cpp:3"}
    monkeypatch.setattr(debug, "SMALL_BYTES", 0)
    assert lines() == whole
