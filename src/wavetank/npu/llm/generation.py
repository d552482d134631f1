"""How a model's files say to pick each token, and when to stop."""

from collections.abc import Collection

import numpy as np

from wavetank.npu.isa.words import Floats
from wavetank.npu.llm import inert_keys
from wavetank.npu.llm.settings import JsonConfig
from wavetank.npu.llm.source import ModelFiles

_FILE = "generation_config.json"
_READ = (
    "bos_token_id",
    "eos_token_id",
    "repetition_penalty",
    "top_k",
    "top_p",
    "min_p",
    "cache_implementation",
)
# What we lack, with the value at which each does nothing.
_NEUTRAL = {
    **dict.fromkeys(("num_beams", "num_beam_groups", "num_return_sequences", "guidance_scale"), 1),
    **dict.fromkeys(("min_length", "min_new_tokens", "no_repeat_ngram_size", "penalty_alpha"), 0),
    **dict.fromkeys(("diversity_penalty", "encoder_no_repeat_ngram_size"), 0),
    **dict.fromkeys(("suppress_tokens", "begin_suppress_tokens"), []),  # noqa: RUF024  (Only compared.)
    **dict.fromkeys(("token_healing", "is_assistant", "use_mtp"), False),
    "encoder_repetition_penalty": 1,
}
_NEUTRAL_IN_SAMPLING = {"typical_p": 1, "epsilon_cutoff": 0, "eta_cutoff": 0, "top_h": None}
# Older models have these in config.json, where they count only if there is no generation_config.json.
KEYS = inert_keys.GENERATION | {*_READ, *_NEUTRAL, *_NEUTRAL_IN_SAMPLING}


class GenerationConfig:
    def __init__(self, source: ModelFiles, config: JsonConfig) -> None:
        has_file = source.find(_FILE) is not None
        self._settings = settings = source.settings(_FILE) if has_file else config
        self.ends = settings.tokens("eos_token_id")
        self.start = settings.tokens("bos_token_id")[:1]
        has_penalty = settings.get("repetition_penalty") is not None
        self._penalty = settings.number("repetition_penalty") if has_penalty else 1.0
        self.top_k = settings.optional_size("top_k", least=0) or 0
        self._top_p, self._min_p = settings.share("top_p", 1), settings.share("min_p", 0)
        self.uses_cache = settings.get("use_cache") is not False
        settings.require(_NEUTRAL)
        if settings.get("cache_implementation") == "quantized":  # The other caches hold the same values.
            settings.require({"cache_implementation": None})
        if has_file:
            settings.finish(KEYS)

    def check_sampling(self) -> None:
        self._settings.require(_NEUTRAL_IN_SAMPLING)

    def pick(
        self,
        logits: Floats,
        seen: Collection[int],
        temperature: float,
        top_k: int,
        random: np.random.Generator,
    ) -> int:
        """`logits` must have their mean, since the penalty depends on their signs."""
        scores = logits.astype(np.float64)
        repeats = scores[list(seen)]
        scores[list(seen)] = np.where(repeats < 0, repeats * self._penalty, repeats / self._penalty)
        if temperature == 0:
            return int(scores.argmax())
        candidates = (
            np.argpartition(scores, -top_k)[-top_k:] if 0 < top_k < len(scores) else np.arange(len(scores))
        )
        with np.errstate(over="ignore"):
            odds = np.exp((scores[candidates] - scores.max()) / temperature)
        if self._top_p < 1:
            rarest = np.argsort(odds)[:-1]
            odds[rarest[np.cumsum(odds[rarest]) <= (1 - self._top_p) * odds.sum()]] = 0
        odds[odds < self._min_p] = 0  # The likeliest token has odds of 1.
        return int(random.choice(candidates, p=odds / odds.sum()))
