"""Small assembly kernels, and the rates that they reach.

In each kernel s[0:1] holds the address of a buffer, s2 an integer argument, s10 the workgroup's index and v0
the work-item's.
"""

import functools

import numpy as np

import wavetank as wt

SHORT, LONG = 8, 40  # Two run lengths. A rate is the slope between them.
RDNA, GCN = "rx5700xt", "vega64"


@functools.cache
def device(chip=RDNA, **keys):
    return wt.Device(chip, **keys)


def assemble(gpu, bodies, *, wave=None, vgprs=128, lds=0, cu_mode=False):
    """A kernel for each body."""
    chip = gpu.chip
    wave = wave or chip.default_wave
    options = ""
    if chip.has("wgp"):
        options = (
            f".amdhsa_wavefront_size32 {int(wave == 32)}\n.amdhsa_workgroup_processor_mode {int(not cu_mode)}"
        )
    if chip.has("unified_register_file"):
        options = f".amdhsa_accum_offset {vgprs}"
    group = "ttmp9" if chip.has("architected_sgprs") else "s2"
    code = "".join(
        f"""
        .text
        .globl k{index}
        .p2align 8
        .type k{index},@function
        k{index}:
            s_mov_b32 s10, {group}
            s_load_dwordx4 s[0:3], s[0:1], 0
            s_mov_b32 m0, -1
            s_waitcnt lgkmcnt(0)
            {body}
            s_endpgm
        .size k{index}, .-k{index}
        .rodata
        .p2align 6
        .amdhsa_kernel k{index}
            .amdhsa_user_sgpr_kernarg_segment_ptr 1
            .amdhsa_kernarg_size 16
            .amdhsa_group_segment_fixed_size {lds}
            .amdhsa_next_free_vgpr {vgprs}
            .amdhsa_next_free_sgpr {102 if chip.has("wgp") else 32}
            {options}
        .end_amdhsa_kernel
        """
        for index, body in enumerate(bodies)
    )
    kernels = "".join(
        f"""
  - {{.name: k{index}, .symbol: k{index}.kd, .kernarg_segment_size: 16, .kernarg_segment_align: 8,
     .group_segment_fixed_size: {lds}, .private_segment_fixed_size: 0, .wavefront_size: {wave},
     .sgpr_count: 32, .vgpr_count: {vgprs}, .max_flat_workgroup_size: 1024,
     .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}},
             {{.offset: 8, .size: 4, .value_kind: by_value}}]}}"""
        for index in range(len(bodies))
    )
    document = f"---\namdhsa.version: [1, 2]\namdhsa.kernels:{kernels}\n...\n"
    metadata = f".amdgpu_metadata\n{document}.end_amdgpu_metadata\n"
    module = gpu.compile(code + "\n" + metadata, lang="asm", wave=wave)
    return [module[f"k{index}"] for index in range(len(bodies))]


def profile(kernel, *, groups=1, threads=32, data=None, number=0):
    data = np.zeros(1 << 16, np.uint32) if data is None else data
    return kernel[groups, threads].profile(data, np.int32(number))


def run(gpu, body, *, groups=1, threads=None, data=None, number=0, **build):
    (kernel,) = assemble(gpu, [body], **build)
    threads = threads or build.get("wave") or gpu.chip.default_wave
    return profile(kernel, groups=groups, threads=threads, data=data, number=number)


def repeated(body, count):
    return f"\n.rept {count}\n{body}\n.endr\n"


def lines(template, values):
    """The template once for each value or tuple of values."""
    return "".join(template.format(*np.atleast_1d(value)) + "\n" for value in values)


def looped(body, label="1"):
    """The body, s2 times."""
    return f"{label}:\n{body}\ns_sub_u32 s2, s2, 1\ns_cmp_lg_u32 s2, 0\ns_cbranch_scc1 {label}b\n"


def cycles_each(gpu, body, *, setup="", groups=1, threads=None, data=None, **build):
    """The cycles that one more repeat of the body adds to a launch."""
    kernels = assemble(gpu, [setup + repeated(body, count) for count in (SHORT, LONG)], **build)
    threads = threads or build.get("wave") or gpu.chip.default_wave
    short, long = (profile(kernel, groups=groups, threads=threads, data=data) for kernel in kernels)
    return (long.cycles - short.cycles) / (LONG - SHORT)


def fmas(count, first=16):
    """FMAs on `count` accumulators, whose sources lie in different banks."""
    return lines("v_fma_f32 v{0}, v{0}, s4, 1.0", range(first, first + count))


def spans(profile, track):
    """The spans of the timeline's tracks whose names start so, in the order of time, each with its track."""
    tracks = profile.record.launches[0].timeline.tracks
    found = [(span, each) for each in tracks if each.name.startswith(track) for span in each.spans]
    return sorted(found, key=lambda pair: pair[0].start)


def issue_cycles(profile, mnemonic):
    """When the first wave issued each instruction that starts so."""
    return [span.start for span, _ in spans(profile, "wave 0 ") if span.name.startswith(mnemonic)]


def utilisation(profile, unit):
    return next(each.utilisation for each in profile.record.launches[0].units if each.name == unit)


def stalled(profile, reason):
    return profile.counters[f"{reason}_cycles"]
