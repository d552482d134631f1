"""printf and assert. Expected text is what C's printf gives."""

import ctypes
import struct
import sys

import numpy as np
import pytest

import wavetank as wt
from wavetank import chips
from wavetank.engine.services.formatting import render

HIP = r"""
__global__ void hello(const char* name, float x) {
  printf("%d: %s|%5.2f|%-4lld|%c%%\n", threadIdx.x, threadIdx.x ? name : "first", x, -1LL, 'z');
}
__global__ void indirect(const char* format) { printf(format, 7, 2.5); }
__global__ void checked(int limit) { assert(threadIdx.x < limit); }
"""
HELLO = "0: first| 1.50|-1  |z%\n1: a longer name| 1.50|-1  |z%\n"


def text(string):
    return np.frombuffer(string.encode() + b"\0", np.int8)


@pytest.mark.parametrize("device", chips.presets())
def test_hip_printf_and_assert(device, capsys):
    module = wt.Device(device).compile(HIP, lang="hip")
    module["hello"][1, 2](text("a longer name"), 1.5)
    module["indirect"][1, 1](text("%03d %e\n"))
    module["checked"][1, 4](4)
    assert capsys.readouterr().out == HELLO + "007 2.500000e+00\n"
    with pytest.raises(wt.KernelFault, match=r"trapped.*threadIdx.x < limit") as caught:
        module["checked"][1, 4](3)
    assert caught.value.source == "source.hip:6"


def test_bytes_come_out_as_they_are(capfdbinary):
    source = r"""__global__ void k(const char* s, const char* all) {
      printf("%c%c|%4s|%.1s|", s[0], s[1], s, s);
      printf("%.*s", 5000, all);
    }"""
    wt.Device().compile(source, lang="hip")["k"][1, 1](text("é"), text("x" * 6000))
    assert capfdbinary.readouterr().out == "é|  é|".encode() + b"\xc3|" + b"x" * 5000


def test_hip_prints_more_than_opencls_buffer_holds(capsys):
    source = """__global__ void k(const char* s) { printf("%d%.1s", blockIdx.x == 1099, s); }"""
    wt.Device().compile(source, lang="hip")["k"][1100, 64](text("x" * 1000))  # Records of 68 MiB.
    assert capsys.readouterr() == ("0x" * 64 * 1099 + "1x" * 64, "")


@pytest.mark.parametrize("device", ["rx5700xt", "mi300x", "rx590"])
@pytest.mark.usefixtures("libraries")
def test_hostcall_printf_as_hipcc_builds_it(device, capsys):
    module = wt.Device(device).compile(HIP, lang="hip", flags=["-mprintf-kind=hostcall"])
    assert "hidden_hostcall_buffer" in [each.kind for each in module["hello"].info.arguments]
    module["hello"][1, 2](text("a longer name"), 1.5)
    module["indirect"][1, 1](text("long " * 40 + "%d\n"))
    assert sorted(capsys.readouterr().out.splitlines()) == [*HELLO.splitlines(), "long " * 40 + "7"]


@pytest.mark.parametrize("device", chips.presets())
@pytest.mark.usefixtures("libraries")
def test_opencl_printf(device, capsys):
    source = r"""
    kernel void k(float x, char c) {
      printf("a:b\t%d %s %hhd %lu %.1f|%v3hlx|%2.1v2hlf|%v2hhd\n", (int)get_global_id(0), "text", c, -1UL, x,
             (uint3)(10, 11, 12), (float2)(x, -x), (char2)(c, 1));
    }"""
    wt.Device(device).compile(source, lang="opencl")["k"][1, 2](0.5, -3)
    line = "a:b\t{} text -3 18446744073709551615 0.5|a,b,c|0.5,-0.5|-3,1\n"
    assert capsys.readouterr().out == line.format(0) + line.format(1)


@pytest.mark.usefixtures("libraries")
def test_opencl_strings_of_every_length(capsys):
    source = r"""kernel void k(int x) {
      printf("%s %d|", "four", x);
      printf("%s,%s,%s %d", "five5", "", "eight888", x);
    }"""
    wt.Device().compile(source, lang="opencl")["k"][1, 1](65)
    assert capsys.readouterr().out == "four 65|five5,,eight888 65"


@pytest.mark.skipif(sys.platform != "linux", reason="compares with the C library of Linux")
def test_conversions_match_the_c_library():
    snprintf, room = ctypes.CDLL(None).snprintf, ctypes.create_string_buffer(1024)
    kinds = ("d", "hhd", "lx", "X", "o", "hu", "li")
    integers = [(kind, ctypes.c_long(n)) for n in (0, -5, 300, 2**33) for kind in kinds]
    reals = [
        (kind, ctypes.c_double(x))
        for x in (0.0, -0.0, 1.5, -1234.5678, 1e-9, 1e22, float("inf"), float("nan"))
        for kind in "feEgGaA"
    ]
    for kind, value in integers + reals:
        data = struct.pack("<q" if isinstance(value, ctypes.c_long) else "<d", value.value)
        for options in ("", "8", "-8", "+08", " .3", "#", "#12.0", "012.4", ".0"):
            format = f"[%{options}{kind}]"
            snprintf(room, len(room), format.encode(), value)
            assert render(format, lambda is_string, data=data: data) == room.value.decode(), (format, value)
