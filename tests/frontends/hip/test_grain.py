"""Which of HIP's memory is fine-grained, as a dropped float atomic on gfx90a shows."""

from wavetank.frontends import hip

# Each is made in turn as `p`, with three pages.
MEMORY = {
    "hipMalloc(&p, size)": False,
    "hipExtMallocWithFlags((void**)&p, size, hipDeviceMallocFinegrained)": True,
    "hipHostMalloc(&p, size)": True,
    "hipHostMalloc(&p, size, hipHostMallocMapped)": True,
    "hipHostMalloc(&p, size, hipHostMallocMapped | hipHostMallocNonCoherent)": False,
    "p = (float*)aligned_alloc(4096, size), hipHostRegister(p, size, 0)": True,
    "hipMallocManaged(&p, size)": True,
    "hipMallocManaged(&p, size), hipMemAdvise(p, size, hipMemAdviseSetCoarseGrain, 0)": False,
    "hipMallocManaged(&p, size), hipMemAdvise(p, 4096, hipMemAdviseSetCoarseGrain, 0)": True,
    "hipMallocManaged(&p, size), hipMemAdvise(p + 1100, 4, hipMemAdviseSetCoarseGrain, 0)": False,
    "hipMallocManaged(&p, size), hipMemAdvise(p, size, hipMemAdviseSetCoarseGrain, 0),"
    "hipMemAdvise(p + 1024, 4096, hipMemAdviseUnsetCoarseGrain, 0)": True,
}


def test_unsafe_atomics_are_reported_on_fine_grained_memory_and_safe_ones_nowhere(run, tmp_path):
    kernels = [
        f"__global__ void unsafe{n}(float* p) {{ unsafeAtomicAdd(p + 1024, 1.0f); }}"
        for n in range(len(MEMORY))
    ]
    steps = [
        f"{make}, hipMemset(p, 0, size), unsafe{n}<<<1, 64>>>(p), safe<<<1, 64>>>(p), hipDeviceSynchronize();"
        for n, make in enumerate(MEMORY)
    ]
    lines = [
        "#include <hip/hip_runtime.h>\n#include <cstdlib>",
        "__global__ void safe(float* p) { atomicAdd(p, 1.0f), atomicAdd((double*)p + 1, 1.0); }",
        *kernels,
        *("int main() { float* p; size_t size = 3 * 4096;", *steps, "}"),
    ]
    (tmp_path / "main.hip").write_text("\n".join(lines))
    ran = run(hip.build_program([tmp_path / "main.hip"], "gfx90a"), mode="check", device="mi210")
    expected = [(f"unsafe{n}", "fault", 4096) for n, is_fine in enumerate(MEMORY.values()) if is_fine]
    assert [
        (each.kernel.partition("(")[0], each.kind, each.offset) for each in ran.tally.findings
    ] == expected
