"""A tokenizer's four files as one tokenizer.json, put together as `transformers` does it."""

from typing import Any

from wavetank.npu.llm import inert_keys, tokenizer_classes
from wavetank.npu.llm.settings import JsonConfig
from wavetank.npu.llm.source import ModelFiles
from wavetank.npu.llm.tokenizer_classes import CODE_LLAMA, QWEN2, Json

SETTINGS_FILE = "tokenizer_config.json"
_STANDARD = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_EXTRA, _ADDITIONAL = "extra_special_tokens", "additional_special_tokens"  # One list's new and old names.
_FLAGS = ("single_word", "lstrip", "rstrip")
_LACKING = ("split_special_tokens", "fix_mistral_regex", "sanitize_control_tokens", "do_lower_case")


class TokenizerFiles:
    def __init__(self, source: ModelFiles, config: JsonConfig) -> None:
        self._source, self._stored = source, source.table("tokenizer.json")
        self._settings = settings = source.settings(SETTINGS_FILE, required=False)
        self.kind = tokenizer_classes.choose(config, settings, self._stored)
        self.chat_template = settings.get("chat_template")
        # Newer files list every added token here, and then the two older files do not count.
        self._is_new = settings.get("added_tokens_decoder") is not None
        self._older = JsonConfig({}, "", "", frozenset())
        if not self._is_new:
            self._older = source.settings("special_tokens_map.json", required=False)
        self._named, (self._extra, self._late_extra) = self._named_tokens(), self._extra_tokens()
        self._older.finish()
        settings.require(dict.fromkeys(_LACKING, False))
        is_bpe = self.kind.steps or "merges" in self._stored.get("model", {})
        if settings.get("clean_up_tokenization_spaces") and not is_bpe:  # BPE's text is never cleaned.
            settings.require({"clean_up_tokenization_spaces": False})
        settings.require({"clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output": False})
        settings.finish(inert_keys.TOKENIZER)

    @property
    def special_tokens(self) -> dict[str, str]:
        return {key: token["content"] for key, token in self._named.items()}

    def merged(self) -> Json:
        # A long prompt must be refused, never cut short.
        whole: Json = self._stored | {"truncation": None, "padding": None}
        if self.kind.steps:
            steps, model = self.kind.steps(self._settings), self._stored["model"]
            bpe = {"type": "BPE", "vocab": model["vocab"], "merges": model.get("merges", [])}
            whole |= steps | {"model": bpe | steps["model"], "added_tokens": []}
        whole["added_tokens"] = _numbered(self._added_tokens(whole.get("added_tokens", [])), whole["model"])
        if self.kind is CODE_LLAMA:
            whole["model"]["unk_token"] = self.special_tokens.get("unk_token")
            whole["post_processor"] = _starting_with(
                self.special_tokens.get("bos_token"), whole["added_tokens"]
            )
        return whole

    def _named_tokens(self) -> dict[str, Json]:
        """The older file wins, but for the names that the model itself makes up."""
        named: Json = dict.fromkeys(_STANDARD) | self.kind.default_tokens
        if padding := self._stored.get("padding"):
            named["pad_token"] = named["pad_token"] or padding["pad_token"]
        newer, older = _by_name(self._settings), _by_name(self._older)
        own = {key: value for key, value in newer.items() if key not in _STANDARD and isinstance(value, str)}
        named |= newer | older | own | _own_names(self._settings) | _own_names(self._older)
        return {key: _token(value) for key, value in named.items() if value is not None}

    def _extra_tokens(self) -> tuple[list[Json], list[Json]]:
        """The special tokens with no name: those that added_tokens.json can refer to, and the rest."""
        newer, older = self._settings, self._older
        first, additional, late = newer.get(_EXTRA), newer.get(_ADDITIONAL), older.get(_ADDITIONAL)
        first = first if first or additional is None else additional
        if lists := [each for each in (first, older.get(_EXTRA)) if isinstance(each, list)]:
            return [_token(value) for each in lists for value in each], []
        return [], [_token(value) for value in (late if late is not None else additional or [])]

    def _added_tokens(self, present: list[Json]) -> list[Json]:
        """In the order in which they are added. A later token changes the flags of one with its text."""
        named = set(self.special_tokens.values())
        tokens = list(map(_listed, present))
        for token in self._listed_tokens():
            tokens.append(token | {"special": token["special"] or token["content"] in named})
        specials = [*self._named.values(), *self._extra, *self._late_extra]
        known = {token["content"] for token in tokens}
        for token in specials:
            if token["content"] not in known and token not in tokens:
                tokens.append(token)
        if self.kind is QWEN2:
            tokens += [_token(token["content"]) for token in specials]
        return tokens

    def _listed_tokens(self) -> list[Json]:
        if self._is_new:
            numbered = {int(key): token for key, token in self._settings.get("added_tokens_decoder").items()}
        else:
            # A name whose value is a table in tokenizer_config.json does not make a token special here.
            plain = (
                key
                for key in _STANDARD
                if key in self._older.table or isinstance(self._settings.get(key), str)
            )
            special = {self.special_tokens.get(key) for key in plain} | {
                token["content"] for token in self._extra
            }
            older = self._source.table("added_tokens.json", required=False)
            numbered = {
                number: {"content": text, "special": text in special} for text, number in older.items()
            }
            numbered |= {token["id"]: token for token in self._stored.get("added_tokens", [])}
        return [_listed(numbered[number]) for number in sorted(numbered)]


def _by_name(settings: JsonConfig) -> Json:
    named = {key: settings.get(key) for key in settings.table if key.endswith("_token")}
    return {key: value for key, value in named.items() if not isinstance(value, bool)}  # As add_bos_token is.


def _own_names(settings: JsonConfig) -> Json:
    tables = (settings.get("model_specific_special_tokens"), settings.get(_EXTRA))
    return {key: value for table in tables if isinstance(table, dict) for key, value in table.items()}


def _listed(token: Json) -> Json:
    if not isinstance(token["content"], str):
        raise TypeError(f"a token's content is {token['content']!r:.60}")
    special = token.get("special", False)
    flags = {flag: token.get(flag, False) for flag in _FLAGS}
    return {
        "content": token["content"],
        "special": special,
        "normalized": token.get("normalized", not special),
        **flags,
    }


def _token(value: Any) -> Json:
    """A special token, from its text or its table."""
    return _listed((value if isinstance(value, dict) else {"content": value}) | {"special": True})


def _numbered(tokens: list[Json], model: Json) -> list[Json]:
    """A token keeps its number in the vocabulary, or else takes the next one, whatever the files say."""
    vocabulary = model["vocab"]
    numbers = (
        dict(vocabulary)
        if isinstance(vocabulary, dict)
        else {text: n for n, (text, _) in enumerate(vocabulary)}
    )
    added: dict[str, Json] = {}
    for token in tokens:
        if text := token["content"]:
            added[text] = token | {"id": numbers.setdefault(text, len(numbers))}
    return list(added.values())


def _starting_with(text: str | None, added: list[Json]) -> Json | None:
    """The post-processor that puts one token before every text."""
    if text is None:
        return None
    numbers = [token["id"] for token in added if token["content"] == text]
    single = [{"SpecialToken": {"id": text, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    return {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {text: {"id": text, "ids": numbers, "tokens": [text]}},
    }
