"""Records in round numbers that are easy to check by hand."""

import dataclasses

from wavetank.record import schema as a

SOURCE = """// y += a * x
__global__ void saxpy(float a, const float* x, float* y) {
\tint i = threadIdx.x;
\ty[i] += a * x[i];
}
"""


def gpu():
    return a.Chip(
        name="toy",
        clock_mhz=2000.0,
        target="gfx1010",
        description="A toy",
        keys={"cus": 2, "l0": {"ways": 4}},
        validation="Its timing is estimated.",
    )


def launch():
    return a.Launch(
        kernel="saxpy",
        symbol="_Z5saxpyfPKfPf",
        chip=gpu(),
        grid=(4, 2, 1),
        block=(64, 1, 1),
        wave_size=32,
        mode="WGP",
        resources=a.Resources(vgprs=8, sgprs=12, agprs=0, lds_bytes=2048, scratch_bytes=16, code_bytes=24),
        occupancy=a.Occupancy(
            waves_per_simd=16,
            max_waves_per_simd=20,
            threads_per_lane=16,
            limiter="LDS",
            limits={"LDS": 16, "VGPRs": 20},
            achieved_waves_per_simd=2.5,
        ),
        cycles=5000,
        instructions=48,
        start=2000,
        queue="compute",
        counters={"valu_instructions": 16, "ipc": 0.25},
        units=[a.Unit(name="VALU", utilisation=0.25, description="vector ALUs")],
        caches=[
            a.Cache(name="L0", hits=750, misses=250, bytes_read=4096, bytes_written=1536),
            a.Cache(name="DRAM", bytes_read=3 << 20),
        ],
        stalls=[
            a.Stall(reason="issue", cycles=2000, description="issuing an instruction", productive=True),
            a.Stall(reason="vmem_wait", cycles=8000, description="waiting for global loads"),
            a.Stall(reason="barrier", cycles=0, description="waiting at a barrier"),
        ],
        code=[
            a.Instruction(
                address=0x100,
                text="v_lshlrev_b32_e32 v0, 2, v0",
                executions=16,
                cycles={"issue": 1000},
                file="/src/saxpy.hip",
                line=3,
            ),
            a.Instruction(
                address=0x104,
                text="s_waitcnt vmcnt(0)",
                executions=16,
                cycles={"issue": 500, "vmem_wait": 8000},
                file="/src/saxpy.hip",
                line=4,
            ),
            a.Instruction(
                address=0x108,
                text="v_fmac_f32_e32 v2, s0, v1",
                executions=16,
                cycles={"issue": 500},
                file="/src/saxpy.hip",
                line=4,
            ),
        ],
        timeline=a.Timeline(
            tracks=[
                a.Track(name="workgroups", group="WGP 0", spans=[a.Span("workgroup 0", 0, 4000, {"x": 0})]),
                a.Track(
                    name="SIMD 0",
                    group="WGP 0",
                    spans=[
                        a.Span("wave 1", 1000, 4000, {"share": 0.5, "ended": "normally"}),
                        a.Span("wave 0", 0, 3000),
                        a.Span("wave 2", 3000, 5000),
                    ],
                ),
            ],
            series=[a.Series(name="resident waves", points=[(0, 1.0), (1000, 2.0), (5000, 0.0)])],
            dropped=13,
        ),
        sampling=a.Sampling(workgroups=2, total_workgroups=8, uncertainty=0.03),
        warnings=["the sample is smaller than L2"],
    )


def npu_run():
    return a.NpuRun(
        name="mlp",
        chip=a.Chip(name="npu", clock_mhz=400.0, target="npu"),
        cycles=4000,
        instructions=2,
        start=400,
        counters={"macs": 3072},
        units=[a.Unit(name="GEMV", utilisation=0.75)],
        layers=[
            a.Layer(
                name="up",
                cycles=3000,
                bottleneck="weight stream",
                shape="1x32x64",
                calls=1,
                instructions=1,
                macs=2048,
                utilisation=0.5,
                busy={"GEMV": 3000},
            ),
            a.Layer(name="down", cycles=1000, bottleneck="copies", shape="1x64x16", macs=1024),
        ],
        code=[
            a.NpuInstruction(
                index=0,
                text="GEMV dst=0 src=64",
                start=0,
                cycles=3000,
                unit="GEMV",
                word=0xF000_0000_0000_0001,
                layer="up",
                bottleneck="weight stream",
            )
        ],
        timeline=a.Timeline(tracks=[a.Track(name="compute", spans=[a.Span("GEMV", 0, 3000)])]),
        warnings=["host time is left out"],
    )


def record():
    copy = a.Copy(kind="host to device", chip=gpu(), bytes=4096, cycles=2000, start=0, queue="copy")
    return a.Record(
        launches=[launch()],
        copies=[copy],
        npu_runs=[npu_run()],
        sources={"/src/saxpy.hip": SOURCE},
        wavetank_version="0.1.0",
    )


def advised():
    """The launch, with the fields that version 1 files may lack."""
    whole = launch()
    whole.chip.keys |= {"vgpr_banks": 4, "l0_kib": 16, "l0_line": 128}
    whole.advice = [
        a.Advice(
            rule="coalescing",
            message="Its loads are scattered.",
            cycles_saved=2000,
            change="Let neighbouring lanes read neighbouring elements.",
            file="/src/saxpy.hip",
            line=3,
            address=0x100,
        )
    ]
    whole.what_ifs = [
        a.WhatIf(name="l0_misses", description="without L0 misses", cycles=4000, cycles_saved=1000)
    ]
    whole.occupancy.curves = [a.Curve(resource="vgprs", current=64, steps=[(48, 20), (64, 16), (256, 4)])]
    whole.roofline = a.Roofline(
        arithmetic=[a.Work(name="f32", amount=50_000, peak_per_cycle=40.0)],
        memory=[a.Work(name="DRAM", amount=3 << 20, peak_per_cycle=1024.0)],
    )
    whole.live_ranges = {"v0": [(0x100, 0x100)], "v1": [(0x104, 0x108)]}
    for row, live in zip(whole.code, (1, 3, 2), strict=True):
        row.size, row.live_vgprs, row.live_sgprs = 4, live, 5
    first, _, last = whole.code
    first.counters = {"lanes": 384, "lds_cycles": 32, "lds_conflict_cycles": 16}
    # Lanes 0 and 1 share an address, and lane 2 wants another row of the same bank.
    first.lds_access = a.LdsAccess(
        size=4, banks=32, lanes_per_phase=32, broadcast=True, offsets=[[0, 0, 128, 4, None]]
    )
    last.counters = {"lanes": 512, "requests": 64, "bytes": 2048, "first_misses": 16, "latency": 3200}
    last.banks, last.target = {"v1": 1, "v5": 1}, 0x104
    issue = a.Span("s_waitcnt vmcnt(0)", 2400, 2401, {"address": 0x104})
    spans = [a.Span("vmem_wait", 2000, 2400, {"address": 0x104}), issue]
    whole.timeline.tracks.append(
        a.Track(name="wave 0", group="Instructions", kind="instructions", spans=spans)
    )
    return whole


def program():
    """The record, with commands, a repeat of its launch, and one entry for 100 more."""
    whole = record()
    outline = dataclasses.replace(launch(), code=[], stalls=[], units=[], caches=[], timeline=a.Timeline())
    whole.launches = [
        advised(),
        dataclasses.replace(outline, start=8010, cycles=2000),
        dataclasses.replace(outline, start=10_010, cycles=193_000, calls=100),
    ]
    whole.commands = [
        a.Command(
            kind="L2 flush", chip=gpu(), start=7000, cycles=10, bytes=1024, details={"before": "present"}
        ),
        a.Command(kind="decompress", chip=gpu(), start=7010, cycles=1000, bytes=8192),
    ]
    # The program lasts for 203,010 cycles.
    whole.advice = [a.Advice(rule="copy-queue", message="Uploads hold up kernels.", cycles_saved=101_505)]
    (run,) = whole.npu_runs
    run.layers[0].weight_bytes = 1024
    run.roofline = a.Roofline(
        arithmetic=[a.Work(name="GEMV", amount=6144, peak_per_cycle=256.0)],
        memory=[a.Work(name="weight stream", amount=1024, peak_per_cycle=20.0)],
    )
    return whole


def with_every_text(text, value):
    """A record with each of its strings replaced."""
    if isinstance(value, str):
        return text
    if isinstance(value, list):
        return [with_every_text(text, item) for item in value]
    if isinstance(value, dict):
        return {text + key: with_every_text(text, item) for key, item in value.items()}
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return dataclasses.replace(
            value, **{name: with_every_text(text, item) for name, item in fields.items() if item is not None}
        )
    return value
