"""How a model's files are read. conformance/npu holds the same rules to `transformers` itself."""

import json
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tests.npu.llm import tiny_models
from tests.npu.llm.test_llm import TOKENS, plain_llama
from tests.npu.llm.tiny_models import END, edit_tensors, write
from wavetank.npu import ModelError
from wavetank.npu.llm import LanguageModel

MESSAGE = "{{ messages[0].content }}"


def logits(folder, tokens=TOKENS):
    return LanguageModel(folder, None).logits(tokens)


def assert_plain(folder, tensors):
    expected = plain_llama(tensors, TOKENS)
    np.testing.assert_allclose(logits(folder), expected - expected.mean(axis=1, keepdims=True), atol=1e-4)


def test_a_stored_head_wins_over_tying(tmp_path):
    tensors = tiny_models.make(tmp_path, "llama", tie_word_embeddings=True)
    embeddings = tensors["model.embed_tokens.weight"]
    assert_plain(tmp_path, tensors | {"lm_head.weight": embeddings})
    with edit_tensors(tmp_path) as stored:
        stored["lm_head.weight"] = -embeddings
    assert_plain(tmp_path, tensors | {"lm_head.weight": -embeddings})
    with edit_tensors(tmp_path) as stored:
        del stored["model.embed_tokens.weight"]
    assert_plain(
        tmp_path, tensors | dict.fromkeys(["lm_head.weight", "model.embed_tokens.weight"], -embeddings)
    )


def test_the_configuration_says_whether_there_are_biases(tmp_path):
    tensors = tiny_models.make(tmp_path, "qwen2", model_type="llama")
    with pytest.warns(UserWarning, match="_proj.bias' and 5 more"):
        assert_plain(tmp_path, tensors)
    for changes in {"attention_bias": True}, {"mlp_bias": True}, {"model_type": "qwen2"}:
        tiny_models.make(tmp_path, "llama", **changes)
        with pytest.raises(ModelError, match=r"lacks the tensor .*bias"):
            LanguageModel(tmp_path)


def test_a_tensor_stored_twice_and_an_adapter(tmp_path):
    tiny_models.make(tmp_path, "llama")
    with edit_tensors(tmp_path) as stored:
        stored["norm.weight"] = 2 * stored["model.norm.weight"]
    with pytest.raises(ModelError, match="twice"):
        LanguageModel(tmp_path)
    write(tmp_path, adapter_config={})
    with pytest.raises(ModelError, match="has an adapter"):
        LanguageModel(tmp_path)


@pytest.mark.parametrize(
    ("family", "changes", "reaches"),
    [
        ("mistral", {}, False),
        ("mistral", {"sliding_window": None}, True),
        ("mistral", {"layer_types": ["full_attention"]}, True),
        ("qwen2", {"max_window_layers": 0}, True),
        ("qwen2", {"use_sliding_window": True}, True),
        ("qwen2", {"use_sliding_window": True, "max_window_layers": 0}, False),
    ],
)
def test_whether_a_token_reaches_4096_back(tmp_path, monkeypatch, family, changes, reaches):
    monkeypatch.setattr(tiny_models, "BLOCKS", 1)
    tiny_models.make(tmp_path, family, max_position_embeddings=5000, **changes)
    first, second = (logits(tmp_path, [token] + [7] * 4096)[-2:] for token in (1, 2))
    assert (first != second).any(axis=1).tolist() == [True, reaches]


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize("is_causal", [True, False])
def test_whether_a_token_sees_later_ones(tmp_path, monkeypatch, family, is_causal):
    monkeypatch.setattr("wavetank.npu.llm.model.PROMPT_CHUNK", 2)
    tiny_models.make(tmp_path, family, is_causal=is_causal)
    assert (logits(tmp_path, [1, 2, 3])[0] == logits(tmp_path, [1, 2, 4])[0]).all() == is_causal


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        ("config", "final_logit_softcapping", 30.0),
        ("config", "auto_map", {"AutoModelForCausalLM": "own.Model"}),
        ("config", "sliding_window", 8),
        ("config", "rope_interleaved", True),
        ("config", "layer_types", ["full_attention", "linear_attention"]),
        ("config", "tie_word_embeddings", "false"),
        ("config", "rope_scaling", {"factor": 2.0}),
        ("config", "no_repeat_ngram_size", 2),
        ("generation_config", "num_beams", 4),
        ("generation_config", "stop_strings", ["."]),
        ("generation_config", "suppress_tokens", [3]),
        ("generation_config", "eos_token_id", "2"),
        ("tokenizer_config", "split_special_tokens", True),
        ("tokenizer_config", "tokenizer_class", "BertTokenizer"),
        ("tokenizer_config", "fast_tokenizer_files", ["tokenizer.4.0.json"]),
        ("special_tokens_map", "padding_side", "left"),
    ],
)
def test_a_key_that_would_be_ignored_is_an_error(tmp_path, file, key, value):
    tiny_models.make(tmp_path, "llama")
    expected = logits(tmp_path)
    table = json.loads((tmp_path / "config.json").read_text()) if file == "config" else {}
    write(tmp_path, **{file: table | {key: value}})
    with pytest.raises(ModelError, match=f"{key} in {file}.json|{file}.json has {key}"):
        LanguageModel(tmp_path)
    assert (LanguageModel(tmp_path, None, ignore_keys=[key]).logits(TOKENS) == expected).all()


COMMON = {
    "_name_or_path": "a/b",
    "architectures": ["ForCausalLM"],
    "attention_dropout": 0.0,
    "hidden_act": "silu",
    "initializer_range": 0.02,
    "pad_token_id": 0,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1e6,
    "rope_scaling": None,
    "torch_dtype": "bfloat16",
    "transformers_version": "4.43.0",
    "use_cache": True,
}
LLAMA_3 = {"rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}


@pytest.mark.parametrize(
    ("family", "config", "generation", "tokenizer"),
    [
        (
            "llama",
            {"pretraining_tp": 1, "attention_bias": False},
            {"max_length": 4096},
            {
                "tokenizer_class": "LlamaTokenizer",
                "legacy": False,
                "sp_model_kwargs": {},
                "add_bos_token": True,
            },
        ),
        (
            "llama",
            {
                "mlp_bias": False,
                "head_dim": 12,
                "rope_scaling": LLAMA_3 | {"original_max_position_embeddings": 8192},
            },
            {"eos_token_id": [1, 2], "temperature": 0.6, "top_p": 0.9},
            {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": True},
        ),
        (
            "mistral",
            {"sliding_window": None},
            {"_from_model_config": True},
            {"spaces_between_special_tokens": False, "use_default_system_prompt": False, "pad_token": None},
        ),
        (
            "qwen2",
            {
                "sliding_window": 32768,
                "use_sliding_window": False,
                "max_window_layers": 21,
                "use_mrope": False,
            },
            {"repetition_penalty": 1.1, "temperature": 0.7, "top_p": 0.8, "top_k": 20},
            {
                "errors": "replace",
                "split_special_tokens": False,
                "unk_token": None,
                "model_max_length": 131072,
            },
        ),
    ],
    ids=["Llama 2", "Llama 3", "Mistral", "Qwen2.5"],
)
def test_the_keys_of_popular_models(tmp_path, family, config, generation, tokenizer):
    tiny_models.make(tmp_path, family, **COMMON | config)
    write(tmp_path, generation_config=generation | {"do_sample": True}, tokenizer_config=tokenizer)
    assert len(list(LanguageModel(tmp_path, None).generate(TOKENS, 1, temperature=1))) == 1


def test_end_tokens_come_from_one_file(tmp_path):
    tiny_models.make(tmp_path, "llama", eos_token_id=list(range(257)))
    assert len(list(LanguageModel(tmp_path, None).generate(TOKENS, 5))) == 1
    write(tmp_path, generation_config={})
    assert len(list(LanguageModel(tmp_path, None).generate(TOKENS, 5))) == 5


def test_the_repetition_penalty(tmp_path):
    tensors, tokens = tiny_models.make(tmp_path, "llama"), list(TOKENS)
    with edit_tensors(tmp_path) as stored:  # An offset that all logits share changes what is penalised.
        stored["lm_head.weight"] += 1
        tensors["lm_head.weight"] += 1
    write(tmp_path, generation_config={"repetition_penalty": 1.3})
    for _ in range(30):
        scores = plain_llama(tensors, tokens)[-1]
        for token in set(tokens):
            scores[token] *= 1.3 if scores[token] < 0 else 1 / 1.3
        tokens.append(scores.argmax())
    assert list(LanguageModel(tmp_path, None).generate(TOKENS, 30)) == tokens[len(TOKENS) :]


@pytest.mark.parametrize("limit", [{"top_k": 1}, {"top_p": 0.001}, {"min_p": 1}], ids=str)
def test_the_files_limit_sampling(tmp_path, limit):
    tiny_models.make(tmp_path, "llama")
    write(tmp_path, generation_config=limit)
    model = LanguageModel(tmp_path, None)
    greedy = list(model.generate(TOKENS, 8))
    assert list(model.generate(TOKENS, 8, temperature=2)) == greedy
    assert (list(model.generate(TOKENS, 8, temperature=2, top_k=0)) != greedy) == ("top_k" in limit)
    write(tmp_path, generation_config={"typical_p": 0.5})
    assert list(LanguageModel(tmp_path, None).generate(TOKENS, 8)) == greedy
    with pytest.raises(ModelError, match="typical_p"):
        LanguageModel(tmp_path, None).generate(TOKENS, temperature=1)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ([{"name": "tool_use", "template": "T"}, {"name": "default", "template": "D" + MESSAGE}], "D<é"),
        ("{% if tools is not none or documents is not none %}T{% endif %}" + MESSAGE, "<é"),
        ("{% generation %}A{% endgeneration %}" + MESSAGE, "A<é"),
        ("{{ messages[0] | tojson }}", '{"role": "user", "content": "<é"}'),
    ],
)
def test_chat_templates(tmp_path, template, expected):
    tiny_models.make(tmp_path, "llama")
    write(tmp_path, tokenizer_config={"chat_template": template})
    assert LanguageModel(tmp_path).encode("<é", chat=True) == list(expected.encode())
    (tmp_path / "chat_template.jinja").write_text("file")
    assert LanguageModel(tmp_path).encode("<é", chat=True) == list(b"file")


def test_tokens_from_the_files_beside_tokenizer_json(tmp_path):
    tiny_models.make(tmp_path, "llama")
    settings = {"chat_template": "{{ bos_token }}" + MESSAGE}
    write(
        tmp_path,
        tokenizer_config=settings,
        special_tokens_map={"bos_token": "<end>"},
        added_tokens={"<x>": 257},
    )
    assert LanguageModel(tmp_path).encode("<x>", chat=True) == [END, 257]
    write(tmp_path, tokenizer_config=settings | {"added_tokens_decoder": {257: {"content": "<y>"}}})
    assert LanguageModel(tmp_path).encode("<x><y>", chat=True) == [*b"<x>", 257]


def test_a_tokenizer_class_has_steps_of_its_own(tmp_path):
    tiny_models.make(tmp_path, "gpt2")
    write(tmp_path, tokenizer_config={"add_prefix_space": True})
    assert LanguageModel(tmp_path).encode("a") == list(b" a")
    tiny_models.make(tmp_path, "qwen2")
    write(tmp_path, tokenizer_config={})
    assert LanguageModel(tmp_path).encode("e\u0301") == list("é".encode())


@pytest.mark.parametrize("settings", [{"bos_token": 5}, {"added_tokens_decoder": [1]}, {"eos_token": {}}])
def test_damaged_tokens(tmp_path, settings):
    tiny_models.make(tmp_path, "gpt2")
    write(tmp_path, tokenizer_config=settings)
    with pytest.raises(ModelError, match="is damaged"):
        LanguageModel(tmp_path)


def test_two_models_are_never_mixed(tmp_path, monkeypatch):
    tensors = tiny_models.make(tmp_path / "tiny", "llama")
    monkeypatch.chdir(tmp_path)
    early, late = LanguageModel("tiny", None), LanguageModel("tiny", None)
    monkeypatch.chdir(tmp_path / "tiny")
    assert early.logits(TOKENS).argmax(1).tolist() == plain_llama(tensors, TOKENS).argmax(1).tolist()
    with edit_tensors(tmp_path / "tiny") as stored:
        stored["lm_head.weight"] = np.float64(2) * stored["lm_head.weight"]
    with pytest.raises(ModelError, match="changed while"):
        late.logits(TOKENS)


class Hub:
    """Stands in for the client. Its commits are folders, and it copies their files into a cache."""

    def __init__(self, root):
        self.root, self.newest, self.fetched = root, "first", []
        self.constants = SimpleNamespace(HF_HUB_OFFLINE=False)

    def try_to_load_from_cache(self, name, filename, revision="first"):
        return str(path) if (path := self.root / "cache" / revision / filename).exists() else None

    def hf_hub_download(self, name, filename, revision=None):
        commit = revision or self.newest
        if not (self.root / commit / filename).exists():
            error = OSError("not found")
            error.response = SimpleNamespace(status_code=404)
            if commit == "first":
                raise error
            raise OSError("as through a mirror") from error
        self.fetched.append(filename)
        (self.root / "cache" / commit).mkdir(parents=True, exist_ok=True)
        return shutil.copy(self.root / commit / filename, self.root / "cache" / commit)


def test_a_hub_model_is_its_newest_commit_and_only_that(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub := Hub(tmp_path))
    tiny_models.make(tmp_path / "first", "gpt2")
    tiny_models.make(tmp_path / "second", "llama")
    model = LanguageModel("some/model", None)
    with pytest.raises(ModelError, match="holds 64"):
        model.generate([1] * 65)
    assert "model.safetensors" not in hub.fetched
    hub.newest = "second"
    assert (model.logits(TOKENS) == logits(tmp_path / "first")).all()
    assert (logits("some/model") == logits(tmp_path / "second")).all()
