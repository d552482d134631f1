"""Seeded random tokenizer files, and chat templates, against `AutoTokenizer`."""

import functools
import json
import random

import pytest

from conformance.npu import quality
from tests.npu.llm import tiny_models
from tests.npu.llm.tiny_models import write
from wavetank.npu.llm import LanguageModel

transformers = pytest.importorskip("transformers", reason="transformers is not installed")
tokenizers = pytest.importorskip("tokenizers", reason="needs the llm extra")

CLASSES = (None, "PreTrainedTokenizerFast", "GPT2Tokenizer", "LlamaTokenizerFast", "Qwen2Tokenizer")
MARKS = ("<s>", "</s>", "<unk>", "<|endoftext|>", "<a>", "<b>", "<c>", "tide")
TEXTS = (
    "The tide's  in   1234 times,\n\n  e\u0301 \u20ac!",
    " leading <s> and</s>after <a> x<b>y <c>  <unk> <|endoftext|> tides ",
    "<s>first",
    "",
)
SPECIALS = "{{ bos_token }}|{{ eos_token }}|{{ unk_token }}|{{ pad_token }}|{{ image_token }}|"
MESSAGE = "{{ messages[0].content }}"


@functools.cache
def trained(style):
    """A tokenizer.json of the kind that GPT-2, Llama 3 or Llama 2 has."""
    tokenizer, steps = tokenizers.Tokenizer(tokenizers.models.BPE()), tokenizers.pre_tokenizers
    if style == "pieces":
        tokenizer.pre_tokenizer = steps.Metaspace()
        options = {"special_tokens": [*MARKS[:3], *(f"<0x{byte:02X}>" for byte in range(256))]}
    else:
        tokenizer.pre_tokenizer = steps.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = tokenizers.decoders.ByteLevel()
        options = {"special_tokens": list(MARKS[:3]), "initial_alphabet": steps.ByteLevel.alphabet()}
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=500, show_progress=False, **options)
    tokenizer.train_from_iterator([quality.TEXT.read_text(), *[TEXTS[0][:26]] * 50], trainer)
    if style == "digits":
        tokenizer.pre_tokenizer = steps.Sequence([steps.Digits(True), tokenizer.pre_tokenizer])
    if style == "pieces":
        normalizers, decoders = tokenizers.normalizers, tokenizers.decoders
        tokenizer.model.byte_fallback, tokenizer.pre_tokenizer = True, steps.Sequence([])
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    if style != "bytes":
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            "<s> $A", special_tokens=[("<s>", 0)]
        )
    return tokenizer.to_str()


def random_files(draw):
    def flagged(text):
        return {"content": text} | {
            key: draw.random() < 0.3 for key in ("lstrip", "rstrip", "single_word", "normalized")
        }

    def some(table):
        return {key: value for key, value in table.items() if draw.random() < 0.4}

    def specials(as_table):
        names = ("bos_token", "eos_token", "unk_token", "pad_token", "image_token")
        texts = {name: draw.choice(MARKS) for name in names}
        named = {name: draw.choice([text, text, as_table(text), None]) for name, text in texts.items()}
        return some(named | {"additional_special_tokens": draw.sample(MARKS, 2)})

    def added(first):
        marks = enumerate(draw.sample(MARKS[3:], draw.randrange(4)), first)
        return {number: flagged(text) | {"special": draw.random() < 0.5} for number, text in marks}

    style = draw.choice(["bytes", "digits", "pieces"])
    stored, classes = (
        json.loads(trained(style)),
        [*CLASSES, "CodeLlamaTokenizer"] if style == "pieces" else CLASSES,
    )
    own = [{"id": number} | token for number, token in added(500).items()]
    stored["added_tokens"] = stored["added_tokens"][:3] + own
    flags = ("add_bos_token", "add_eos_token", "add_prefix_space", "legacy", "clean_up_tokenization_spaces")
    settings = specials(lambda text: flagged(text) | {"__type": "AddedToken"})
    settings |= some({flag: draw.random() < 0.5 for flag in flags} | {"added_tokens_decoder": added(503)})
    settings |= some({"extra_special_tokens": draw.choice([[], {}, ["<b>"], {"image_token": "<c>"}])})
    settings |= {"chat_template": SPECIALS + MESSAGE, "tokenizer_class": draw.choice(classes)}
    older = some({"special_tokens_map": specials(flagged), "added_tokens": {draw.choice(MARKS[3:]): 506}})
    return {"tokenizer": stored, "tokenizer_config": settings} | older


def assert_same(folder):
    ours, theirs = LanguageModel(folder, None), transformers.AutoTokenizer.from_pretrained(folder)
    # Saved and loaded, because a token that is added again with other flags keeps its old text in decoding.
    decoder = tokenizers.Tokenizer.from_str(theirs.backend_tokenizer.to_str())
    for text in TEXTS:
        tokens = theirs(text).input_ids
        assert ours.encode(text) == tokens
        assert ours._vocabulary.decode(tokens) == decoder.decode(tokens)
        chat = theirs.apply_chat_template([{"role": "user", "content": text}], add_generation_prompt=True)
        assert ours.encode(text, chat=True) == chat["input_ids"]


@pytest.mark.parametrize("seed", range(400))
def test_random_tokenizer_files(tmp_path, seed):
    draw = random.Random(seed)
    tiny_models.make(tmp_path, draw.choice(["gpt2", "llama", "llama", "mistral", "qwen2"]))
    write(tmp_path, **random_files(draw))
    assert_same(tmp_path)


@pytest.mark.parametrize(
    "template",
    [
        "{% if tools is not none %}T{% endif %}{% if documents is none %}D{% endif %}{{ tools is defined }}",
        "{% generation %}\n  A{% set x = 1 %}\n{% endgeneration %}\n{{ x }}"
        "  {%- generation -%} B {%- endgeneration %}",
        "{{ messages | tojson }}{{ {'b': '<é>', 'a': 1} | tojson(indent=1) }}{{ 'é' | tojson(true) }}",
        "{{ strftime_now('%Y %H') }}{{ add_generation_prompt }}{{ add_bos_token }}{{ dict(a=1) }}",
        "{% set n = namespace(i=0) %}{% for m in messages * 3 %}"
        "{% set n.i = n.i + 1 %}{% break %}{% endfor %}{{ n.i }}",
        "  {% if true %}\r\n  A\r\n  {% endif %}\n{{ dict.fromkeys('ab') }}\n",
        [{"name": "tool_use", "template": "T"}, {"name": "default", "template": "D" + MESSAGE}],
        {"default": "D" + MESSAGE},
    ],
    ids=range(8),
)
def test_chat_templates(tmp_path, template):
    tiny_models.make(tmp_path, "llama")
    write(tmp_path, tokenizer_config={"chat_template": template})
    assert_same(tmp_path)
    (tmp_path / "additional_chat_templates").mkdir()
    for number, name in enumerate(["chat_template.jinja", "additional_chat_templates/default.jinja"]):
        (tmp_path / name).write_text(f"{number}{template}" if isinstance(template, str) else name)
        assert_same(tmp_path)
