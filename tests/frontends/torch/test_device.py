"""PyTorch's device. Whole models and PyTorch's own samples are in conformance/torch."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from wavetank.frontends import programs
from wavetank.report import model
from wavetank.session.settings import Settings

pytestmark = pytest.mark.skipif(
    not (find_spec("triton") and find_spec("torch")), reason="it needs the triton extra"
)

HERE = Path(__file__).parent
BUGS = {
    "behind_an_operator": "out-of-bounds",
    "between_operators": "race",
    "operator_after_kernel": "race",
    "freed_while_in_use": "race",
    "halves_of_one_tensor": "race",
    "early_read_of_pinned_memory": "race",
    "in_a_graph": "race",
    "left_unwritten": "uninitialized",
    "unwritten_after_reuse_and_conversion": "uninitialized",
}


@pytest.mark.parametrize(
    "mode",
    [
        "run",
        pytest.param("check", marks=pytest.mark.thorough),
        pytest.param("profile", marks=pytest.mark.thorough),
    ],
)
def test_it_behaves_as_a_gpu_does(mode):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "behaviours.py"]
    outcome = programs.run(command, Settings(mode, gpus=2))
    assert (outcome.status, list(map(str, outcome.tally.findings)), outcome.tally.unchecked) == (0, [], {})


def test_each_bug_is_found_at_its_line():
    outcome = programs.run([HERE / "bugs.py", "wrong"], Settings("check"))
    found = set()
    for finding in outcome.tally.findings:
        (name,) = {mark for site in finding.sites for mark in re.findall(r"# (\w+)$", site.text or "")}
        found.add((name, finding.kind))
    assert outcome.status == 0 and found == set(BUGS.items())


def test_the_right_twins_are_clean():
    outcome = programs.run([HERE / "bugs.py", "right"], Settings("check"))
    assert (outcome.status, list(map(str, outcome.tally.findings)), outcome.tally.unchecked) == (0, [], {})


def test_a_script_that_asks_for_no_cuda_tensor_keeps_its_cpu_tensors():
    outcome = programs.run([HERE / "on_the_cpu.py"], Settings("check"))
    assert outcome.status == 0
    assert [(each.kind, each.buffer) for each in outcome.tally.findings] == [
        ("uninitialized", "argument 'out'")
    ]


def test_a_tests_own_checks_take_cuda_tensors():
    assert programs.run([HERE / "in_blocks.py"]).status == 0


@pytest.mark.thorough
def test_the_host_converts_floats_as_compiled_code_does():
    outcome = programs.run([HERE / "conversions.py"])
    assert (outcome.status, outcome.tally.launches.total()) == (0, 4 * 5)


def test_a_profile_has_the_work_by_module_operator_and_pass():
    record = programs.run([HERE / "model.py"], Settings("profile", advice=True)).tally.record
    found = {
        (each.module, each.phase, each.name, each.ran_as): (each.calls, each.arithmetic)
        for each in record.operators
    }
    block, product = "Model.blocks.*", 2 * 64**3
    assert found[f"{block}.project", "forward", "aten::mm", "stand-in"] == (2, 2 * product)
    assert found[f"{block}.project", "backward", "aten::mm", "stand-in"] == (4, 4 * product)
    assert found["", "optimizer", "aten::add_", "stand-in"] == (2, 2 * 64**2)
    for phase in ("forward", "backward"):
        assert found[block, phase, "strided_copy", "kernel"] == (2, 0)
        assert found[block, phase, "aten::cumsum", "host"] == (2, 2 * 64**2)
    assert sum(each.seconds for each in record.operators) == pytest.approx(
        sum(each.seconds for each in record.launches)
    )
    assert {each.kernel for each in record.launches if each.advice is not None} == {"strided_copy"}


def test_an_option_leaves_the_operators_on_the_host():
    record = programs.run([HERE / "model.py"], Settings("profile", operators="host")).tally.record
    assert {each.kernel for each in record.launches} == {"strided_copy"} and model.host_share(
        record.operators
    ) == 1


@pytest.mark.thorough
def test_the_stand_ins_give_the_cpus_results_and_break_no_rule():
    cases = ("gemm", "gemm_odd", "gemv", "flash", "layer_norm", "loss", "convolution", "transposed")
    outcome = programs.run([HERE / "standins.py", *cases], Settings("check", operators="kernels"))
    assert (outcome.status, list(map(str, outcome.tally.findings)), outcome.tally.host_operators) == (
        0,
        [],
        {},
    )


@pytest.mark.thorough
@pytest.mark.parametrize("operators", ["host", "kernels"])
def test_a_product_of_fp4_counts_both_values_of_a_byte(tmp_path, operators):
    (script := tmp_path / "fp4.py").write_text("""
import torch
def zeros(dtype, *shape):
    return torch.zeros(shape, dtype=torch.uint8, device="cuda").view(dtype)
factor, scale = zeros(torch.float4_e2m1fn_x2, 128, 64), zeros(torch.float8_e8m0fnu, 128 * 4)
torch._scaled_mm(factor, factor.T, scale, scale, out_dtype=torch.bfloat16)
""")
    record = programs.run([script], Settings("profile", device="mi355x", operators=operators)).tally.record
    assert sum(each.arithmetic for each in record.operators if "scaled_mm" in each.name) == 2 * 128**3
