"""PyTorch's device against a real GPU's record, PyTorch's own samples, and the CPU on whole models."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from wavetank.frontends import programs
from wavetank.report import model
from wavetank.session.settings import Settings

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RECORDED = ROOT.parent / "shared" / "cases" / "torch"
SMOL = "HuggingFaceTB/SmolLM2-135M"


def needs(*packages):
    missing = [each for each in packages if not find_spec(each)]
    return pytest.mark.skipif(bool(missing), reason=f"it needs {' and '.join(missing)}")


pytestmark = needs("torch", "triton")


@pytest.fixture
def printed(capfd):
    """Runs a command, and gives the JSON that its output ends with."""

    def run(*command, **settings):
        outcome = programs.run(command, Settings(**settings))
        output, errors = capfd.readouterr()
        assert outcome.status == 0, errors
        print(output)
        return json.loads(output[f"\n{output}".rindex("\n{") :])

    return run


def downloaded(name):
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(name, allow_patterns=["*.json", "merges.txt", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"it needs {name}: {error}")


@pytest.mark.skipif(not RECORDED.is_dir(), reason="it needs ../shared/cases")
def test_it_does_what_was_recorded_on_a_gpu(printed):
    assert printed(RECORDED / "behaviour.py") == json.loads((RECORDED / "behaviour.json").read_text())


@needs("expecttest")
@pytest.mark.parametrize(
    ("operators", "choice"),
    [
        ("host", ["--share", "0.15"]),
        ("kernels", ["--only", "^(addmm|bmm|sum|softmax|gather|cat|mul|nn.functional.(gelu|layer_norm))$"]),
    ],
)
def test_pytorchs_own_samples_agree_with_the_cpu(printed, operators, choice):
    counts = printed(HERE / "opinfo.py", "--samples", "3", *choice, operators=operators)
    counts.pop("random", None)
    assert "wrong" not in counts and counts.get("raises", 0) <= 0.02 * sum(counts.values())
    assert counts["agrees"] > 15


@pytest.mark.parametrize("device", ["rx7900xtx", "vega64", "rx9070xt", "mi100", "mi355x"])
def test_the_stand_ins_on_other_chips(device):
    rest = ["gemm_odd", "layer_norm", "loss"] if device in ("rx7900xtx", "vega64") else []
    command = [ROOT / "tests/frontends/torch/standins.py", "gemm", *rest]
    outcome = programs.run(command, Settings(device=device, operators="kernels"))
    assert (outcome.status, outcome.tally.host_operators) == (0, {})


@pytest.mark.parametrize(
    ("device", "operators"),
    [
        ("mi355x", "host"),
        ("mi210", "host"),
        ("mi355x", "kernels"),
        ("rx9070xt", "kernels"),
        ("mi300x", "kernels"),
    ],
)
def test_scaled_products(device, operators):
    script = ROOT / "conformance/torch/scaled_products.py"
    outcome = programs.run([script], Settings("check", device=device, operators=operators))
    assert (outcome.status, outcome.tally.findings) == (0, [])
    assert any("scaled_mm" in name for name in outcome.tally.host_operators) == (
        (device, operators) == ("mi355x", "host")
    )


@needs("transformers")
def test_gpt2_gives_the_cpus_tokens(printed):
    tokens = printed(HERE / "generate.py", downloaded("openai-community/gpt2"), "float32", "4")
    assert tokens["eager"] == tokens["cpu"]


@needs("transformers")
def test_the_loss_follows_the_cpus_eager_and_compiled(printed):
    losses = printed(HERE / "train.py", "6", "--compile")
    assert losses["cpu"][-1] < losses["cpu"][0]
    for way in ("eager", "compiled"):
        assert losses[way] == pytest.approx(losses["cpu"], rel=1e-4)


def test_a_compiled_backward_pass_has_no_findings():
    outcome = programs.run([HERE / "compiled.py"], Settings("check"))
    assert (outcome.status, list(map(str, outcome.tally.findings)), outcome.tally.unchecked) == (0, [], {})
    assert outcome.tally.launches.total() >= 2


@needs("transformers")
def test_a_transformers_arithmetic_is_in_simulated_kernels():
    outcome = programs.run([HERE / "forward.py", downloaded(SMOL), "128", "2"], Settings("profile"))
    operators = outcome.tally.record.operators
    assert outcome.status == 0 and model.host_share(operators) <= 0.01
    head = [each.arithmetic for each in operators if each.module.endswith("lm_head")]
    assert head == [2 * 128 * 576 * 49152]


@pytest.mark.skipif(not shutil.which("g++"), reason="it needs g++")
@needs("ninja")
def test_an_overrun_in_an_extension_is_found(tmp_path):
    right, wrong = (
        programs.run([HERE / "extension.py", tmp_path, excess], Settings("check")) for excess in "01"
    )
    assert (right.status, list(map(str, right.tally.findings))) == (0, [])
    assert {each.kind for each in wrong.tally.findings} == {"out-of-bounds"}


def test_gloos_collectives(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    outcome = programs.run([HERE / "collectives.py", tmp_path / "meeting"], Settings("check"))
    assert (outcome.status, list(map(str, outcome.tally.findings))) == (0, [])
