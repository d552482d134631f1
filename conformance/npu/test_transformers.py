"""Real models, in float32 on the host and under `offload`, against `transformers`."""

import copy

import numpy as np
import pytest

from conformance.npu import quality
from wavetank.npu import NPU, offload
from wavetank.npu.llm.model import CALIBRATION_FILE

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
prune = pytest.importorskip("torch.nn.utils.prune")
transformers = pytest.importorskip("transformers", reason="transformers is not installed")


def theirs(name):
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()


def logits(model, tokens):
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0].numpy()


def centred(scores):
    return scores - scores.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("name", [*quality.MODELS, "distilbert/distilgpt2"])
def test_real_models(name):
    ours, model, text = quality.load(name, None), theirs(name), quality.TEXT.read_text()
    tokenizer, tokens = transformers.AutoTokenizer.from_pretrained(name), ours.encode(text)
    assert tokens == tokenizer(text).input_ids
    awkward = "x =  12   345\n\n  7<|endoftext|> é\u0301<|im_end|>\t"
    assert ours.encode(awkward) == tokenizer(awkward).input_ids
    np.testing.assert_allclose(ours.logits(tokens[:128]), centred(logits(model, tokens[:128])), atol=2e-3)
    expected = model.generate(torch.tensor([tokens[:12]]), max_new_tokens=12, do_sample=False)[0, 12:]
    assert list(ours.generate(tokens[:12], 12)) == expected.tolist()
    if tokenizer.chat_template:
        chat = tokenizer.apply_chat_template([{"role": "user", "content": "Hi"}], add_generation_prompt=True)
        assert ours.encode("Hi", chat=True) == chat["input_ids"]


@pytest.mark.parametrize("name", quality.MODELS)
def test_offload(name):
    encode, model, npu = quality.load(name, None).encode, theirs(name), NPU()
    tokens = encode(quality.TEXT.read_text())[:256]
    expected = logits(model, tokens)
    offload(model, npu=npu, calibration=torch.tensor([encode(CALIBRATION_FILE.read_text())]))
    found = logits(model, tokens)
    assert (found.argmax(axis=1) == expected.argmax(axis=1)).mean() >= 0.93
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)
    assert npu.profile().layers[-1].name == "lm_head"
    assert not any(type(module).__name__ in ("Linear", "Conv1D") for module in model.modules())


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("distilbert/distilgpt2", {"input_ids": [[464, 20013, 2058, 287, 290, 262]]}),
        ("distilbert/distilbert-base-uncased", {"input_ids": [[101, 1996, 10401, 3310, 1999, 102]]}),
        ("google-t5/t5-small", {"input_ids": [[37, 19235, 639, 16, 1]], "decoder_input_ids": [[0, 316, 7]]}),
    ],
)
def test_offload_follows_what_is_done_to_a_real_model(name, inputs):
    try:
        host = transformers.AutoModel.from_pretrained(name)
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
    inputs, npu = {key: torch.tensor(value) for key, value in inputs.items()}, NPU()
    model = copy.deepcopy(host)
    names = [name for name, layer in host.named_modules() if type(layer).__name__ in ("Linear", "Conv1D")]

    def output(each):
        with torch.no_grad():
            return each(**inputs).last_hidden_state

    def assert_follows(change):
        before = output(host)
        for each in host, model:
            change(each)
        expected = output(host)
        assert (output(model) - expected).norm() < min(0.05 * expected.norm(), (before - expected).norm() / 3)

    state = copy.deepcopy(host.state_dict())
    for each in host, model:
        each.get_submodule(names[0]).register_forward_hook(lambda _, x, y: y / 2)
    offload(model, npu=npu, calibration=inputs)
    assert_follows(lambda each: each.get_submodule(names[-1]).weight.data.neg_())
    assert_follows(lambda each: each.load_state_dict(state))
    assert_follows(lambda each: prune.l1_unstructured(each.get_submodule(names[-2]), "weight", 0.9))
    assert sorted(layer.name for layer in npu.profile().layers) == sorted(names)
