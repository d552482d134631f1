"""Small kernels for the checks.

In an assembly kernel s[0:1] holds the address of a buffer, s2 the workgroup's index, v0 the work-item's and
v1 four times that.
"""

import functools

import numpy as np

import wavetank as wt

RDNA1, RDNA2, RDNA3, GFX8, GCN, CDNA2, CDNA3 = (
    "rx5700xt",
    "rx6900xt",
    "rx7900xtx",
    "rx590",
    "vega64",
    "mi210",
    "mi300x",
)
RDNA35, RDNA4, CDNA1, CDNA4 = "radeon8060s", "rx9070xt", "mi100", "mi355x"
WAIT = "s_waitcnt vmcnt(0) lgkmcnt(0)"


@functools.cache
def device(chip, **keys):
    return wt.Device(chip, **keys)


def assemble(chip, *bodies, wave=None, cu_mode=False):
    """A kernel for each body. Semicolons part its instructions."""
    gpu = device(chip)
    wave = wave or gpu.chip.default_wave
    options = ""
    if gpu.chip.has("wgp"):
        options = f".amdhsa_wavefront_size32 {int(wave == 32)}\n"
        options += f".amdhsa_workgroup_processor_mode {int(not cu_mode)}"
    if gpu.chip.has("unified_register_file"):
        options = ".amdhsa_accum_offset 32"
    group = "s_mov_b32 s2, ttmp9" if gpu.chip.has("architected_sgprs") else ""
    text = "".join(
        f"""
        .text
        .globl k{index}
        .p2align 8
        .type k{index},@function
        k{index}:
            s_load_dwordx2 s[0:1], s[0:1], 0
            s_mov_b32 m0, -1
            {group}
            v_lshlrev_b32 v1, 2, v0
            s_waitcnt lgkmcnt(0)
            {body.replace(";", chr(10))}
            s_endpgm
        .rodata
        .p2align 6
        .amdhsa_kernel k{index}
            .amdhsa_user_sgpr_kernarg_segment_ptr 1
            .amdhsa_kernarg_size 8
            .amdhsa_group_segment_fixed_size 1024
            .amdhsa_next_free_vgpr 64
            .amdhsa_next_free_sgpr 32
            {options}
        .end_amdhsa_kernel
        """
        for index, body in enumerate(bodies)
    )
    module = gpu.compile(text, lang="asm", wave=wave)
    return [module[f"k{index}"] for index in range(len(bodies))]


def check(kernel, threads=32, groups=1, data=None):
    return kernel[groups, threads].check(np.zeros(1024, np.int32) if data is None else data)


def twins(chip, body, wrong, right, *, threads=32, groups=1, data=None, **build):
    """The findings with `wrong` in place of the body's @, and the buffer after a clean run of `right`."""
    bad, good = assemble(chip, body.replace("@", wrong), body.replace("@", right), **build)
    data = np.arange(1024, dtype=np.int32) if data is None else data
    found = check(bad, threads, groups, data.copy())
    assert check(good, threads, groups, data) == []
    return found, data


def kinds(findings):
    return sorted({finding.kind for finding in findings})


def only(findings, kind):
    assert [finding.kind for finding in findings] == [kind], "\n".join(map(str, findings))
    return findings[0]


@functools.cache
def hip(source, chip=RDNA1, level=3, **build):
    return device(chip).compile(
        "#include <hip/hip_runtime.h>\n" + source, lang="hip", flags=[f"-O{level}"], **build
    )


def ints(count):
    return np.zeros(count, np.int32)
