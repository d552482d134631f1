import json
import sys

import ml_dtypes
import numpy as np
import pytest

from tests.npu.llm import tiny_models
from tests.npu.llm.tiny_models import BLOCKS, CONTEXT, END, HEADS, INNER, VOCABULARY, WIDTH
from wavetank.npu import ModelError, OperandError
from wavetank.npu.llm import LanguageModel
from wavetank.support.errors import Error

TOKENS = list(b"A tiny model reads this line.")


def attention(queries, keys, values):
    """One head, one token at a time."""
    rows = []
    for position, query in enumerate(queries):
        odds = np.exp(keys[: position + 1] @ query / np.sqrt(len(query)))
        rows.append(odds @ values[: position + 1] / odds.sum())
    return np.array(rows)


def plain_gpt2(tensors, tokens):
    t = {name.removeprefix("transformer."): tensor for name, tensor in tensors.items()}

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * t[f"{name}.weight"] + t[f"{name}.bias"]

    def layer(x, name):
        return x @ t[f"{name}.weight"] + t[f"{name}.bias"]

    x = t["wte.weight"][tokens] + t["wpe.weight"][: len(tokens)]
    for h in (f"h.{block}" for block in range(BLOCKS)):
        parts = np.hsplit(layer(norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn"), 3 * HEADS)
        x = x + layer(
            np.hstack([attention(*parts[head::HEADS]) for head in range(HEADS)]), f"{h}.attn.c_proj"
        )
        y = layer(norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc")
        x = x + layer(y / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (y + 0.044715 * y**3))), f"{h}.mlp.c_proj")
    return norm(x, "ln_f") @ t["wte.weight"].T


def plain_llama(tensors, tokens):
    t = {name.removeprefix("model.").removesuffix(".weight"): tensor for name, tensor in tensors.items()}

    def norm(x, name):
        return x / np.sqrt((x**2).mean(1, keepdims=True) + 1e-6) * t[name]

    def turn(head):
        real, imaginary = np.hsplit(head, 2)
        z = (real + 1j * imaginary) * np.exp(1j * np.outer(range(len(head)), 1e4 ** -(np.arange(6) / 6)))
        return np.hstack([z.real, z.imag])

    x = t["embed_tokens"][tokens]
    for h in (f"layers.{block}" for block in range(BLOCKS)):
        y = norm(x, f"{h}.input_layernorm")
        q, k, v = (np.hsplit(y @ t[f"{h}.self_attn.{n}_proj"].T, 4 if n == "q" else 2) for n in "qkv")
        heads = [attention(turn(q[head]), turn(k[head // 2]), v[head // 2]) for head in range(HEADS)]
        x = x + np.hstack(heads) @ t[f"{h}.self_attn.o_proj"].T
        gate, up = (
            norm(x, f"{h}.post_attention_layernorm") @ t[f"{h}.mlp.{n}_proj"].T for n in ("gate", "up")
        )
        x = x + (gate / (1 + np.exp(-gate)) * up) @ t[f"{h}.mlp.down_proj"].T
    return norm(x, "norm") @ t["lm_head"].T


@pytest.mark.parametrize(("bits", "error"), [(None, 1e-5), (8, 0.04), (4, 0.5)])
@pytest.mark.parametrize(("family", "plain"), [("gpt2", plain_gpt2), ("llama", plain_llama)])
def test_logits(tmp_path, family, plain, bits, error):
    expected = plain(tiny_models.make(tmp_path, family, dtype=ml_dtypes.bfloat16, shards=2), TOKENS)
    expected -= expected.mean(axis=1, keepdims=True)
    found = LanguageModel(tmp_path, bits).logits(TOKENS)
    assert found.dtype == np.float32
    assert np.linalg.norm(found - expected) < error * np.linalg.norm(expected)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_the_kv_cache_changes_no_token(tmp_path, family, monkeypatch):
    tiny_models.make(tmp_path, family, eos_token_id=None)
    model = LanguageModel(tmp_path, None)
    new = list(model.generate(TOKENS, 1000))
    assert len(TOKENS + new) == CONTEXT + 1
    monkeypatch.setattr("wavetank.npu.llm.model.PROMPT_CHUNK", 7)
    assert model.logits((TOKENS + new)[:-1]).argmax(axis=1)[len(TOKENS) - 1 :].tolist() == new


def test_every_linear_layer_runs_as_instructions(tmp_path):
    tiny_models.make(tmp_path, "gpt2", eos_token_id=None)
    model = LanguageModel(tmp_path, 8)
    assert len(list(model.generate(TOKENS, 3))) == 3
    profile = model.npu.profile()
    block = 4 * WIDTH * WIDTH + 2 * WIDTH * INNER
    assert profile.counters["macs"] == 2 * ((len(TOKENS) + 2) * BLOCKS * block + 3 * WIDTH * VOCABULARY)
    assert (profile.counters["gemm"], profile.layers[-1].name) == (2 * 4 * BLOCKS, "vocabulary")


def test_sampling_and_stopping(tmp_path):
    tiny_models.make(tmp_path, "llama", eos_token_id=None)
    model = LanguageModel(tmp_path, None)
    greedy = list(model.generate(TOKENS, 12))
    first, again, other = (list(model.generate(TOKENS, 12, temperature=2, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert list(model.generate(TOKENS, 12, temperature=2, top_k=1)) == greedy
    assert list(model.generate([], 3)) == list(model.generate([END], 3))
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [greedy[2]]}))
    assert list(LanguageModel(tmp_path, None).generate(TOKENS, 12)) == greedy[: greedy.index(greedy[2]) + 1]
    with pytest.raises(OperandError, match="temperature"):
        model.generate(TOKENS, temperature=float("nan"))


def test_text(tmp_path):
    tiny_models.make(tmp_path, "gpt2")
    model = LanguageModel(tmp_path)
    assert model.encode("añ €") == list("añ €".encode())
    assert list(model.stream([65], iter([*"añ €".encode(), END]))) == ["a", "ñ", " ", "€"]
    with pytest.raises(ModelError, match="no chat template"):
        model.encode("hi", chat=True)
    template = "{% for m in messages %}[{{ m.content }}]{{ eos_token }}{% endfor %}"
    settings = {"chat_template": template, "eos_token": {"content": "<end>"}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    assert model.encode("hi", chat=True) == [*b"[hi]", END]


def test_a_prompt_past_the_context(tmp_path):
    tiny_models.make(tmp_path, "gpt2")
    with pytest.raises(ModelError, match=r"the prompt has 65 tokens, but the context of .* holds 64"):
        LanguageModel(tmp_path).generate([1] * 65)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"model_type": "bert"},
            "not supported: its model_type is 'bert', and wavetank runs only gpt2, llama",
        ),
        ({"hidden_act": "mish"}, "its hidden_act is 'mish'"),
        ({"rope_scaling": {"type": "yarn"}}, "its rope_type is 'yarn'"),
        ({"quantization_config": {"bits": 4}}, "quantised already"),
        ({"hidden_size": "big"}, "hidden_size in config.json .* must be a whole number"),
        ({"num_hidden_layers": 1_000_000}, "lacks the tensor layers.2"),
        ({"intermediate_size": 96}, r"has shape \(80, 48\), but config.json implies \(96, 48\)"),
        ({"num_key_value_heads": 3}, "a multiple of num_key_value_heads"),
    ],
)
def test_unsupported_models(tmp_path, changes, message):
    tiny_models.make(tmp_path, "llama", **changes)
    with pytest.raises(ModelError, match=message):
        LanguageModel(tmp_path).logits(TOKENS)


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_damaged_and_missing_files(tmp_path, file):
    tiny_models.make(tmp_path, "gpt2")
    (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:-40])
    with pytest.raises(ModelError, match=file):
        LanguageModel(tmp_path)
    (tmp_path / file).unlink()
    with pytest.raises(ModelError, match=f"has no {file}"):
        LanguageModel(tmp_path)


def test_a_missing_folder_or_extra(tmp_path, monkeypatch):
    with pytest.raises(ModelError, match="there is no folder"):
        LanguageModel(tmp_path / "absent")
    tiny_models.make(tmp_path, "gpt2")
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(Error, match="llm extra"):
        LanguageModel(tmp_path)


def test_chat_without_the_extra(tmp_path, monkeypatch):
    tiny_models.make(tmp_path, "gpt2")
    tiny_models.write(tmp_path, tokenizer_config={"chat_template": "x"})
    for module in ("jinja2", "jinja2.ext", "jinja2.sandbox"):
        monkeypatch.setitem(sys.modules, module, None)
    model = LanguageModel(tmp_path)
    assert model.encode("a") == [97]
    with pytest.raises(Error, match=r"need jinja2, .* llm extra"):
        model.encode("a", chat=True)


class Counting:
    """A tokenizer that notes how much text it was given."""

    def __init__(self, tokenizer):
        self.tokenizer, self.characters = tokenizer, 0

    def encode(self, text, **options):
        self.characters += len(text)
        return self.tokenizer.encode(text, **options)


def test_a_long_prompt_is_refused_from_its_start_and_without_weights(tmp_path, monkeypatch):
    tiny_models.make(tmp_path, "gpt2")
    tiny_models.write(tmp_path, tokenizer_config={"chat_template": "{{ messages[0].content }}"})
    monkeypatch.setattr("wavetank.npu.llm.tensors.Tensors.read", None)
    model = LanguageModel(tmp_path)
    counting = model._vocabulary._tokenizer = Counting(model._vocabulary._tokenizer)
    for chat in False, True:
        with pytest.raises(
            ModelError, match=r"at least .* tokens, but the context .* holds 64.*must_fit=False"
        ):
            model.encode("word " * 6_000_000, chat=chat)
    assert counting.characters < 20_000
    with pytest.raises(ModelError, match="has 1,000,000,000,000 tokens"):
        model.generate(range(10**12))
    with pytest.raises(ModelError, match="has 65 tokens"):
        model.encode("a" * 65, must_fit=True)
    assert len(model.encode("a" * 64, must_fit=True)) == 64
    assert len(model.encode("a" * 9000)) == 9000
    monkeypatch.setattr("wavetank.npu.llm.model.LONG_TEXT", 100)
    assert len(model.encode("a" * 9000, must_fit=False)) == 9000


def test_a_long_text_of_few_tokens_fits(tmp_path):
    tiny_models.make(tmp_path, "gpt2")
    tiny_models.write(tmp_path, tokenizer_config={"added_tokens_decoder": {256: {"content": "ab" * 100}}})
    assert LanguageModel(tmp_path).encode("ab" * 100 * 64, must_fit=True) == [END] * 64


def test_only_the_start_of_a_long_calibration_is_tokenised(tmp_path):
    tiny_models.make(tmp_path, "gpt2")
    model = LanguageModel(tmp_path, calibration="a tide " * 200_000)
    counting = model._vocabulary._tokenizer = Counting(model._vocabulary._tokenizer)
    assert (model.logits(TOKENS) == LanguageModel(tmp_path, calibration="a tide " * 10).logits(TOKENS)).all()
    assert counting.characters < 20_000
