"""What the tokenizer classes of `transformers` put in the place of tokenizer.json's own steps.

Such a class takes only the vocabulary, the merges and the post-processor from that file.
"""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from wavetank.npu.llm.settings import JsonConfig

Json = dict[str, Any]

_SPACE = "\u2581"  # SentencePiece's mark for a space.
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
_QWEN2_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_END_OF_TEXT = "<|endoftext|>"
_LLAMA_TOKENS = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
_INFILL_TOKENS = {
    "prefix_token": f"{_SPACE}<PRE>",
    "middle_token": f"{_SPACE}<MID>",
    "suffix_token": f"{_SPACE}<SUF>",
    "eot_token": f"{_SPACE}<EOT>",
    "fill_token": "<FILL_ME>",
}


class TokenizerClass(NamedTuple):
    default_tokens: dict[str, str]
    steps: Callable[[JsonConfig], Json] | None  # None keeps the file's.


def _gpt2(settings: JsonConfig) -> Json:
    words = _BYTES | {"add_prefix_space": bool(settings.get("add_prefix_space"))}
    return {"normalizer": None, "pre_tokenizer": words, "model": {}, "decoder": _BYTES}


def _qwen2(settings: JsonConfig) -> Json:
    split = {"type": "Split", "pattern": {"Regex": _QWEN2_WORDS}, "behavior": "Isolated", "invert": False}
    steps = _gpt2(settings)
    words = {"type": "Sequence", "pretokenizers": [split, steps["pre_tokenizer"] | {"use_regex": False}]}
    return steps | {"normalizer": {"type": "NFC"}, "pre_tokenizer": words}


def _llama(settings: JsonConfig) -> Json:
    if settings.get("add_prefix_space") is False:
        return _sentence_pieces("never", strips=False)
    return _sentence_pieces("always" if settings.get("legacy") else "first", strips=True)


def _code_llama(settings: JsonConfig) -> Json:
    return _sentence_pieces("never" if settings.get("add_prefix_space") is False else "first", strips=True)


def _sentence_pieces(prepend: str, *, strips: bool) -> Json:
    decoders: list[Json] = [
        {"type": "Replace", "pattern": {"String": _SPACE}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
    ]
    if strips:
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {
        "normalizer": None,
        "pre_tokenizer": {
            "type": "Metaspace",
            "replacement": _SPACE,
            "prepend_scheme": prepend,
            "split": False,
        },
        "model": {"fuse_unk": True, "byte_fallback": True},
        "decoder": {"type": "Sequence", "decoders": decoders},
    }


PLAIN = TokenizerClass({}, None)
GPT2 = TokenizerClass(dict.fromkeys(("bos_token", "eos_token", "unk_token"), _END_OF_TEXT), _gpt2)
QWEN2 = TokenizerClass(dict.fromkeys(("eos_token", "unk_token", "pad_token"), _END_OF_TEXT), _qwen2)
LLAMA = TokenizerClass(_LLAMA_TOKENS, _llama)
CODE_LLAMA = TokenizerClass(_LLAMA_TOKENS | _INFILL_TOKENS, _code_llama)
_BY_NAME = {
    **dict.fromkeys(("TokenizersBackend", "PythonBackend", "PreTrainedTokenizer"), PLAIN),
    "GPT2Tokenizer": GPT2,
    "Qwen2Tokenizer": QWEN2,
    "LlamaTokenizer": LLAMA,
    "CodeLlamaTokenizer": CODE_LLAMA,
}


def choose(config: JsonConfig, settings: JsonConfig, stored: Json) -> TokenizerClass:
    """The class that `AutoTokenizer` takes, given config.json, tokenizer_config.json and tokenizer.json."""
    family, in_config = config.get("model_type"), config.get("tokenizer_class")
    name = settings.get("tokenizer_class") or in_config
    if family in ("mistral", "qwen2"):  # For these it overrules the name.
        return QWEN2 if family == "qwen2" else PLAIN
    if name is None:
        return GPT2 if family == "gpt2" else PLAIN
    if (kind := _BY_NAME.get(str(name).removesuffix("Fast"))) is None:
        origin = settings if settings.get("tokenizer_class") else config
        raise origin.wrong("tokenizer_class", f"one of {', '.join(_BY_NAME)}")
    steps = json.dumps(
        [stored.get(step) for step in ("normalizer", "pre_tokenizer", "post_processor", "decoder")]
    )
    return PLAIN if kind is LLAMA and '"ByteLevel"' in steps else kind
