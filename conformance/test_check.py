"""`check` on correct code, where it must be silent, and on mutants of it, where it must not be.

A fixed sample runs by default, and everything on every target with WAVETANK_CHECK_ALL=1.
"""

import os
from collections import Counter

import pytest

import wavetank as wt
from conformance import mutation, piglit, piglit_exceptions
from conformance.configurations import CONFIGURATIONS
from tests.sanitizer.shadow import synchronised
from wavetank import chips

EVERYTHING = bool(os.environ.get("WAVETANK_CHECK_ALL"))
SAMPLE = 1 if EVERYTHING else 40
PIGLIT = [
    pytest.param(device, wave, path, id=f"{device}-{wave or 'default'}-{path.stem}")
    for turn, (device, wave) in enumerate(CONFIGURATIONS)
    for path in piglit.files()[5 * turn % SAMPLE :: SAMPLE]
]
BUILDS = [(device, {"wave": wave}) for device, wave in CONFIGURATIONS] + [
    ("rx6900xt", {"cu_mode": True}),
    ("rx7900xtx", {"wave": 64}),
    ("rx9070xt", {"cu_mode": True}),
    *((device, {"flags": ["-O0"]}) for device in (chips.presets() if EVERYTHING else ["rx6900xt", "mi300x"])),
]


def words(findings):
    return "\n".join(map(str, findings))


@pytest.mark.parametrize(("device", "wave", "path"), PIGLIT)
def test_piglit(device, wave, path, record_property):
    """A case with a known bug may be reported, but its repair may not."""
    program = piglit.Program(path)
    if program.skipped:
        pytest.skip(program.skipped)
    gpu = wt.Device(device, instruction_budget=10**8)
    module, real = program.compile(gpu, wave), Counter()
    for case in program.cases:
        launch, arguments, _ = piglit.prepare(module, case)
        findings = launch.check(*arguments)
        if findings and (fault := piglit_exceptions.for_case(path, case)):
            real.update({finding.kind for finding in findings})
            launch, arguments, _ = piglit.prepare(program.compile(gpu, wave, fault.edits), fault.repair(case))
            findings = launch.check(*arguments)
        assert not findings, f"{case.name}\n{words(findings)}"
    record_property("cases", len(program.cases))
    record_property("real bugs", dict(real))


@pytest.mark.parametrize(("device", "build"), BUILDS, ids=str)
def test_locks_and_look_backs(device, build):
    module = wt.Device(device, instruction_budget=10**7).compile(synchronised.SOURCE, **build)
    findings = [finding for launch in synchronised.ALL for finding in launch(module)]
    assert not findings, words(findings)


@pytest.mark.parametrize("device", chips.presets())
def test_examples(device):
    made = [call for example in mutation.EXAMPLES for call in mutation.calls(example, device)]
    assert len(made) >= len(mutation.EXAMPLES) > 0
    assert not (findings := [finding for call in made for finding in call.findings]), words(findings)


@pytest.mark.parametrize("device", chips.presets() if EVERYTHING else ["rx5700xt", "mi300x", "rx9070xt"])
def test_every_mutant_is_reported_or_harmless(device):
    verdicts = [each for example in mutation.EXAMPLES for each in mutation.verdicts(example, device)]
    print(device, dict(Counter(verdict for verdict, _ in verdicts)))
    assert [mutant for verdict, mutant in verdicts if verdict == "MISSED"] == []
    assert all(verdict == "reported" for verdict, mutant in verdicts if "s_barrier" in mutant)


# A builtin, the type of A and B, and that of C.
MATRICES = {
    "mi210": """f32_4x4x1f32 float f4; f32_16x16x4f32 float f4; f32_32x32x2f32 float f16;
        f32_32x32x8f16 h4 f16; f32_16x16x16f16 h4 f4; f64_16x16x4f64 double d4; f64_4x4x4f64 double double""",
    "mi300x": """f32_4x4x1f32 float f4; f32_16x16x4f32 float f4; f32_32x32x2f32 float f16;
        f32_32x32x8f16 h4 f16; f32_16x16x16f16 h4 f4; f32_4x4x4f16 h4 f4; f32_16x16x4f16 h4 f16;
        f64_16x16x4f64 double d4; f64_4x4x4f64 double double""",
    "mi355x": """f32_4x4x1f32 float f4; f32_32x32x2f32 float f16; f32_16x16x32_f16 h8 f4;
        f32_32x32x16_f16 h8 f16; f32_16x16x4f16 h4 f16; f64_16x16x4f64 double d4""",
    "mi100": "f32_16x16x4f32 float f4; f32_32x32x2f32 float f16; f32_32x32x8f16 h4 f16",
}
MATRIX_KERNEL = """
extern "C" __global__ void k{0}(char* data) {{
    {1} a = (({1}*)data)[threadIdx.x];
    {2} c = (({2}*)data)[threadIdx.x + 128], *out = ({2}*)(data + 16384);
    {2} d = __builtin_amdgcn_mfma_{0}(a, a, c, 0, 0, 0);
    d = __builtin_amdgcn_mfma_{0}(a, a, d, 0, 0, 0);
    out[threadIdx.x] = d;
    d = __builtin_amdgcn_mfma_{0}(*({1}*)&d, a + a, c + c, 0, 0, 0);
    out[threadIdx.x + 64] = d * d + c;
}}
"""
MATRIX_TYPES = "#include <hip/hip_runtime.h>\n" + "".join(
    f"typedef {element} {name} __attribute__((ext_vector_type({name[1:]})));\n"
    for element, name in (
        ("float", "f4"),
        ("float", "f16"),
        ("_Float16", "h4"),
        ("_Float16", "h8"),
        ("double", "d4"),
    )
)


@pytest.mark.parametrize("device", MATRICES)
def test_matrix_wait_states_agree_with_the_compiler(device):
    """Its code is clean, and is not once any long s_nop loses one wait state."""
    shapes = [entry.split() for entry in MATRICES[device].split(";")]
    gpu = wt.Device(device)
    module = gpu.compile(MATRIX_TYPES + "".join(MATRIX_KERNEL.format(*shape) for shape in shapes), lang="hip")
    for kernel in module.kernels:
        data = gpu.zeros(32768, "i1")
        assert not (findings := kernel[1, 64].check(data)), words(findings)
        shortened = list(mutation.shortened_nops(kernel))
        assert shortened
        for text, mutant in shortened:
            assert {each.kind for each in mutant[1, 64].check(data)} == {"hazard"}, (kernel.name, text)


GRID_SYNC = """#include <hip/hip_cooperative_groups.h>
__global__ void mirror(int* first, int* second) {
    auto grid = cooperative_groups::this_grid();
    first[grid.thread_rank()] += grid.thread_rank();
    grid.sync();
    second[grid.thread_rank()] = first[grid.size() - 1 - grid.thread_rank()];
    grid.sync();
    first[grid.thread_rank()] = 0;
}"""


@pytest.mark.parametrize("device", ["vega64", "rx5700xt", "rx7900xtx", "rx9070xt", "mi300x"])
def test_the_barrier_of_a_grid(device):
    gpu = wt.Device(device)
    first, second = gpu.zeros(512, "i4"), gpu.zeros(512, "i4")
    findings = gpu.compile(GRID_SYNC, lang="hip")["mirror"][4, 128].check(first, second)
    assert not findings, words(findings)
    assert second.numpy().tolist() == list(range(511, -1, -1))
