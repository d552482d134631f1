"""Overruns in code that another compiler has built, which has only its symbols and DWARF to place arrays."""

import functools
import re

import pytest

from tests.sanitizer.rig import CDNA2, CDNA3, CDNA4, RDNA1, RDNA3, RDNA4, device, ints, only
from wavetank.toolchain.commands import DEVICE
from wavetank.toolchain.tools import new_workspace

SOURCE = """
#define T __builtin_amdgcn_workitem_id_x()
#define KERNEL(name) kernel void name(global int* out, int n)
#define PRIVATE int p[80], q[80]; for (int i = 0; i < 80; i++) { p[i] = out[i]; q[i] = out[80 + i]; }
#define BOTH (p[(T + n) % 80] + q[(T + n) % 80])
global int table[16] = {1}, other[16] = {2};
KERNEL(variable) {
    table[n] = 7;
    out[0] = other[n / 2];
}
KERNEL(write) {
    PRIVATE;
    p[n] = 5;
    out[200 + T] = BOTH;
}
KERNEL(read) {
    PRIVATE;
    out[200 + T] = q[n] + BOTH;
}
KERNEL(loop) {
    PRIVATE;
    for (int i = 0; i < n; i++) p[i] += q[i % 80];
    out[200 + T] = BOTH;
}
__attribute__((noinline)) int framed(global int* out, int n) {
    PRIVATE;
    p[n] = 5;
    return BOTH;
}
KERNEL(called) {
    int own[50];
    for (int i = 0; i < 50; i++) own[i] = out[i];
    out[200 + T] = framed(out, n) + own[T % 50];
}

static inline int element(private int* p, int i) { return p[i]; }
KERNEL(shadowed) {
    PRIVATE;
    int sum = element(q, T + n) + BOTH;
    { private int* p = q; p[T + n] = 1; }
    out[200 + T] = sum + BOTH;
}
KERNEL(side_by_side) {
    PRIVATE;
    int i = T + n, sum = p[i] * q[i] + q[i + 1] * p[i + 1];
    q[i] = p[i + 2];
    out[200 + T] = sum + BOTH;
}
KERNEL(pointers) {
    PRIVATE;
    private int* rows[64];
    for (int i = 0; i < 64; i++) rows[i] = out[i] ? p : q;
    rows[T + n][3] = 1;
    *rows[T + n] = rows[T][n];
    out[200 + T] = BOTH;
}
"""
OVERRUNS = {  # A right and a wrong n, and what the finding says.
    "variable": (15, 16, r"write at table\[16\], which has 16 elements"),
    "write": (79, 80, r"write at p\[80\], which has 80 elements"),
    "read": (0, -1, r"read at q\[-1\], which has 80 elements"),
    "loop": (80, 81, r"at p\[80\], which has 80 elements"),
    "called": (79, 80, r"write at p\[80\], which has 80 elements"),
}
FLAGS = ["-nogpulib", "-cl-no-stdinc", "-cl-std=CL2.0", "-g", "-gdwarf-5", "-gembed-source"]
BUILDS = [(RDNA1, 2), (CDNA2, 0), (CDNA3, 2), (RDNA3, 2)]
BUILDS += [pytest.param(*each, marks=pytest.mark.thorough) for each in ((CDNA4, 0), (RDNA4, 2))]


@functools.cache
def module(chip, level):
    flags = [DEVICE, f"-mcpu={device(chip).chip.target}", f"-O{level}", *FLAGS]
    with new_workspace() as workspace:
        source, output = workspace.write("k.cl", SOURCE.encode()), str(workspace.folder / "k.o")
        workspace.run("clang", [*flags, "-c", source, "-o", output])
        return device(chip).load(workspace.link(output))


@pytest.mark.parametrize(("chip", "level"), BUILDS)
@pytest.mark.parametrize("name", OVERRUNS)
def test_an_overrun_is_reported_and_its_twin_is_not(name, chip, level):
    right, wrong, words = OVERRUNS[name]
    launch = module(chip, level)[name][1, 1 if name == "variable" else 32]
    assert launch.check(ints(256), right) == []
    findings = launch.check(ints(256), wrong)
    assert re.search(words, only(findings[:1], "out-of-bounds").message), findings


@pytest.mark.parametrize(("chip", "level"), BUILDS)
@pytest.mark.parametrize("name", ["shadowed", "side_by_side", "pointers"])
def test_what_only_looks_like_an_overrun_is_clean(name, chip, level):
    assert module(chip, level)[name][1, 32].check(ints(256), 0) == []
