"""Tiny random models, with their files changed in many ways, against `transformers`."""

import json

import numpy as np
import pytest

from tests.npu.llm import tiny_models
from tests.npu.llm.tiny_models import edit_tensors, write
from wavetank.npu import ModelError
from wavetank.npu.llm import LanguageModel, inert_keys

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
transformers = pytest.importorskip("transformers", reason="transformers is not installed")

pytestmark = pytest.mark.filterwarnings("ignore:.*has no place")
FAMILIES = ("gpt2", "llama", "mistral", "qwen2")
TOKENS = list(range(40, 60))
LLAMA_3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
MIXED = ["sliding_attention", "full_attention"]


def theirs(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def results(model, tokens=TOKENS):
    prompt = torch.tensor([tokens])
    with torch.no_grad():
        logits = model(prompt).logits[0].numpy()
    options = {"max_new_tokens": 12, "do_sample": False, "return_dict_in_generate": False}
    new = model.generate(prompt, attention_mask=torch.ones_like(prompt), **options)[0, len(tokens) :]
    return logits - logits.mean(axis=1, keepdims=True), new.tolist()


def assert_same(folder, tokens=TOKENS, expected=None):
    ours, (logits, new) = LanguageModel(folder, None), expected or results(theirs(folder), tokens)
    np.testing.assert_allclose(ours.logits(tokens), logits, atol=1e-3)
    assert list(ours.generate(tokens, 12)) == new


def assert_same_or_refused(folder):
    """Returns whether they were compared."""
    try:
        LanguageModel(folder, None)
    except ModelError:
        return False
    try:
        expected = results(theirs(folder))
    except Exception:  # It has no answer to differ from.
        return False
    assert_same(folder, expected=expected)
    return True


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        *((family, {}) for family in FAMILIES),
        *((family, {"is_causal": False, "sliding_window": None}) for family in FAMILIES),
        ("llama", {"is_causal": False, "use_cache": False}),
        ("gpt2", {"activation_function": "gelu", "scale_attn_by_inverse_layer_idx": True}),
        ("gpt2", {"activation_function": "relu", "scale_attn_weights": False}),
        ("gpt2", {"num_attention_heads": 2, "num_hidden_layers": 1}),
        ("llama", {"tie_word_embeddings": True, "rope_theta": 500.0, "hidden_act": "swish"}),
        ("llama", {"rope_scaling": LLAMA_3}),
        ("llama", {"rope_scaling": LLAMA_3 | {"original_max_position_embeddings": 48}}),
        ("llama", {"rope_scaling": LLAMA_3, "original_max_position_embeddings": 16}),
        ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 99.0}}),
        ("llama", {"rope_parameters": {"rope_theta": 99.0}, "rope_theta": 7.0}),
        (
            "llama",
            {"rope_parameters": {"rope_theta": 99.0}, "rope_scaling": {"type": "linear", "factor": 4.0}},
        ),
        ("llama", {"num_hidden_layers": 1}),
        ("mistral", {"sliding_window": 5}),
        ("mistral", {"sliding_window": 5, "layer_types": MIXED, "head_dim": 12}),
        ("qwen2", {"sliding_window": 5, "max_window_layers": 0}),
        ("qwen2", {"sliding_window": 5, "use_sliding_window": True}),
        ("qwen2", {"sliding_window": 5, "use_sliding_window": True, "max_window_layers": 1}),
        ("qwen2", {"sliding_window": 5, "use_sliding_window": True, "layer_types": MIXED}),
        ("qwen2", {"repetition_penalty": 1.7}),
    ],
    ids=str,
)
def test_configurations(tmp_path, family, changes):
    tiny_models.make(tmp_path, family, **changes)
    assert_same(tmp_path)


@pytest.mark.parametrize("changes", [{}, {"is_causal": False, "sliding_window": None}], ids=str)
def test_a_prompt_longer_than_mistrals_default_window(tmp_path, changes):
    tiny_models.make(tmp_path, "mistral", max_position_embeddings=8192, **changes)
    assert_same(tmp_path, np.random.default_rng(0).integers(0, 256, 4200).tolist())


@pytest.mark.parametrize("family", FAMILIES)
def test_each_key_of_the_configuration_class(tmp_path, family):
    """Left out, null, and with another value."""
    tiny_models.make(tmp_path, family)
    own = json.loads((tmp_path / "config.json").read_text())
    full = transformers.AutoConfig.from_pretrained(tmp_path).to_dict()
    compared = 0
    for key, value in full.items():
        other = not value if isinstance(value, bool) else value // 2 if isinstance(value, int) else None
        other = value * 30 if isinstance(value, float) else other
        for config in {k: v for k, v in own.items() if k != key}, own | {key: None}, own | {key: other}:
            if config != own:
                write(tmp_path, config=config)
                compared += assert_same_or_refused(tmp_path)
    assert compared >= 25


@pytest.mark.parametrize("family", FAMILIES)
def test_defaults_are_those_of_the_configuration_class(family):
    from wavetank.npu.llm.model import FAMILIES as NETWORKS
    from wavetank.npu.llm.settings import JsonConfig

    network = NETWORKS[family](JsonConfig({"model_type": family}, "config.json", family, frozenset()))
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family))
    shapes = {name: tuple(tensor.shape) for name, tensor in model.base_model.state_dict().items()}
    assert shapes.pop(network.embedding_name) == (network.vocabulary, network.width)
    assert dict(network._shapes()) == shapes
    assert network.context == model.config.max_position_embeddings


@pytest.mark.parametrize("family", FAMILIES)
def test_inert_keys_change_nothing(tmp_path, family):
    tiny_models.make(tmp_path, family)
    own, compared = json.loads((tmp_path / "config.json").read_text()), 0
    for key in sorted(inert_keys.CONFIG):
        for value in True, 2:
            write(tmp_path, config=own | {key: value})
            compared += assert_same_or_refused(tmp_path)
    assert compared >= len(inert_keys.CONFIG)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("stored", ["both", "head", "bare", "biases", "buffers"])
def test_stored_tensors(tmp_path, family, stored):
    tiny_models.make(tmp_path, family, tie_word_embeddings=True)
    with edit_tensors(tmp_path) as tensors:
        (embeddings,) = (name for name in tensors if "wte" in name or "embed" in name)
        if stored in ("both", "head"):
            tensors["lm_head.weight"] = tensors[embeddings][::-1].copy()
        if stored == "head":
            del tensors[embeddings]
        for name in list(tensors):
            if stored == "bare":
                tensors[name.partition(".")[2]] = tensors.pop(name)
            elif stored == "biases" and name.endswith("_proj.weight"):
                tensors.setdefault(name.replace("weight", "bias"), tensors[name][:, 0].copy())
        if stored == "buffers":
            tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = np.ones(6, np.float32)
    assert_same(tmp_path)


def test_each_key_of_the_generation_class(tmp_path):
    tiny_models.make(tmp_path, "llama")
    compared = 0
    for key in transformers.GenerationConfig().to_dict():
        for value in True, 3, 1.7, [3]:
            write(tmp_path, generation_config={key: value})
            compared += assert_same_or_refused(tmp_path)
    assert compared >= 40


def test_where_end_tokens_come_from(tmp_path):
    tiny_models.make(tmp_path, "llama", eos_token_id=None)
    new = results(theirs(tmp_path))[1]
    tiny_models.make(tmp_path, "llama", eos_token_id=new[1], repetition_penalty=1.01)
    assert_same(tmp_path)
    for generation in {}, {"eos_token_id": new[4]}, {"eos_token_id": [256, new[3]]}:
        write(tmp_path, generation_config=generation)
        assert_same(tmp_path)


@pytest.mark.parametrize(
    "settings",
    [{"top_k": 4}, {"top_k": 0, "top_p": 0.3}, {"top_k": 0, "min_p": 0.3}, {"top_k": 9, "top_p": 0.7}],
    ids=str,
)
def test_the_odds_of_sampling(tmp_path, settings):
    tiny_models.make(tmp_path, "llama")
    write(tmp_path, generation_config=settings | {"do_sample": True, "repetition_penalty": 1.5})
    options = {
        "max_new_tokens": 1,
        "temperature": 0.8,
        "output_scores": True,
        "return_dict_in_generate": True,
    }
    odds = theirs(tmp_path).generate(torch.tensor([TOKENS]), **options).scores[0][0].softmax(0).numpy()
    ours = LanguageModel(tmp_path, None)
    draws = [next(ours.generate(TOKENS, 1, temperature=0.8, seed=seed)) for seed in range(1000)]
    assert set(draws) == set(np.flatnonzero(odds))
    np.testing.assert_allclose(np.bincount(draws, minlength=len(odds)) / 1000, odds, atol=0.05)
