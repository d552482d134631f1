"""Records as large as long runs leave them."""

import dataclasses

from tests.record import samples
from wavetank.record import schema as a

PATH = "/src/large.hip"


def launch(instructions=20_000, name="large"):
    """Instruction 12,345 is the hottest. Its timeline is as full as one gets."""
    code = [
        a.Instruction(
            address=0x1000 + 8 * index,
            text=f"v_fma_f32 v{index % 251}, v{index % 241}, v{index % 239}, v{index % 233}",
            executions=123_456,
            cycles={"issue": 123_456, "vmem_wait": 10**10 if index == 12_345 else 1000 * (index % 997)},
            file=PATH,
            line=1 + index // 4,
            size=8,
            counters={"lanes": 3_950_592},
            banks={f"v{index % prime}": index % prime % 4 for prime in (241, 239, 233)},
            live_vgprs=index % 200,
            live_sgprs=index % 90,
        )
        for index in range(instructions)
    ]
    tracks = [
        a.Track(
            name=f"SIMD {simd % 4}",
            group=f"WGP {simd // 4}",
            spans=[
                a.Span(
                    f"wave {400 * simd + n}.0",
                    250 * n,
                    250 * n + 4000,
                    {"workgroup": 400 * simd + n, "wave": 0},
                )
                for n in range(400)
            ],
        )
        for simd in range(80)
    ]
    for wave in range(20):
        rows = code[1600 * wave % instructions :][:1600]
        spans = [a.Span(row.text, 3 * n, 3 * n + 1, {"address": row.address}) for n, row in enumerate(rows)]
        tracks.append(a.Track(name=f"wave {wave}", group="Instructions", kind="instructions", spans=spans))
    ranges = {f"v{n}": [(row.address, row.address + 800) for row in code[n::251]] for n in range(251)}
    whole = dataclasses.replace(samples.advised(), kernel=name, cycles=104_000, code=code, live_ranges=ranges)
    whole.timeline.tracks, whole.chip.keys["vgpr_banks"] = tracks, 4
    return whole


def sources(lines=5000):
    return {PATH: "".join(f"    sum{n} += a[{n}] * b[{n}];  // <{n}>\n" for n in range(lines))}
