"""A language model, compiled for the NPU."""

import functools
import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from wavetank.npu.compiler import quantise
from wavetank.npu.compiler.layers import check_bits
from wavetank.npu.device import NPU
from wavetank.npu.errors import ModelError, OperandError
from wavetank.npu.isa.encoding import check_integer
from wavetank.npu.isa.words import Floats
from wavetank.npu.llm import generation, inert_keys
from wavetank.npu.llm.gpt2 import Gpt2
from wavetank.npu.llm.llama import Llama
from wavetank.npu.llm.network import VOCABULARY, KvCache, Network, Tokens, Weights
from wavetank.npu.llm.settings import JsonConfig
from wavetank.npu.llm.source import CONFIG, ModelFiles
from wavetank.npu.llm.tensors import Tensors
from wavetank.npu.llm.text import Vocabulary
from wavetank.support import files, progress

FAMILIES: dict[str, Callable[[JsonConfig], Network]] = {
    "gpt2": Gpt2,
    "llama": Llama,
    "mistral": Llama,
    "qwen2": Llama,
}
PROMPT_CHUNK = 512  # Tokens that go through the model together.
MAX_CALIBRATION_TOKENS = 1024
LONG_TEXT = 1 << 21  # Characters. Tokenising more takes seconds.
CALIBRATION_FILE = Path(__file__).with_name("calibration.txt")
_ANY_COUNT = (1 << 63) - 1


class LanguageModel:
    """A model from a folder or the Hugging Face hub, with weights of 8 or 4 `bits` on `npu`.

    With `bits=None` it runs in float32 on the host instead, as a reference. `calibration` is text like
    the model's future input; a few paragraphs of English are built in. Layers are quantised on first use.
    A key in its files that would have no effect here is an error, unless it is one of `ignore_keys`.
    """

    def __init__(
        self,
        name_or_folder: files.PathLike,
        bits: int | None = 8,
        *,
        npu: NPU | None = None,
        calibration: str | None = None,
        ignore_keys: Iterable[str] = (),
    ) -> None:
        self.bits = None if bits is None else check_bits(bits)
        self.npu = npu or NPU()
        self._source = source = ModelFiles(
            name_or_folder, [ignore_keys] if isinstance(ignore_keys, str) else ignore_keys
        )
        self.name, config = source.name, source.settings(CONFIG)
        family = FAMILIES[config.choice("model_type", list(FAMILIES))]
        if config.get("quantization_config"):
            raise ModelError(
                f"{self.name} is not supported: it is quantised already; use its original weights"
            )
        self._network = family(config)
        self.context = self._network.context
        self._generation = generation.GenerationConfig(source, config)
        self._vocabulary = Vocabulary(source, config)
        config.finish(inert_keys.CONFIG | generation.KEYS)
        self._calibration = files.read_text(CALIBRATION_FILE) if calibration is None else calibration
        if source.is_local:  # From the hub, the weights are not fetched until there is a prompt that fits.
            _ = self._tensors

    def encode(self, text: str, *, chat: bool = False, must_fit: bool | None = None) -> list[int]:
        """The tokens of a text. With `chat`, it is a user's message in the model's chat template.

        With `must_fit`, a text is refused as soon as it is seen to overflow the context. That is the default
        for one of more than `LONG_TEXT` characters.
        """
        hint = "; to encode it all the same, pass must_fit=False" if must_fit is None else ""
        if must_fit is None:
            must_fit = isinstance(text, str) and len(text) > LONG_TEXT
        tokens, is_whole = self._vocabulary.encode(
            text, as_chat=chat, enough=self.context if must_fit else None
        )
        if must_fit and len(tokens) > self.context:
            raise self._too_long(f"{len(tokens):,}" if is_whole else f"at least {len(tokens):,}", hint)
        return tokens

    def decode(self, tokens: Sequence[int]) -> str:
        return self._vocabulary.decode(self._known(tokens))

    def logits(self, tokens: Sequence[int]) -> Floats:
        """The scores [tokens, vocabulary] of what follows each token, less their mean in each row."""
        chunks = self._hidden(self._prompt(tokens), KvCache())
        return np.concatenate([self._project(VOCABULARY, hidden) for hidden in chunks])

    def generate(
        self,
        prompt: Sequence[int],
        max_tokens: int = 40,
        *,
        temperature: float = 0.0,
        top_k: int | None = None,
        seed: int = 0,
    ) -> Iterator[int]:
        """Yield tokens until an end token (which is yielded), `max_tokens` or the end of the context.

        Temperature 0 picks the likeliest token; otherwise it draws from the `top_k` likeliest, or from all
        if that is 0. The model's files give its default, `top_p`, `min_p` and `repetition_penalty`.
        """
        tokens = self._prompt(prompt if len(prompt) else self._generation.start)
        count = min(check_integer("max_tokens", max_tokens, _ANY_COUNT, 1), self.context - len(tokens) + 1)
        if not isinstance(temperature, numbers.Real) or not 0 <= float(temperature) < math.inf:
            raise OperandError(f"temperature must be a number from 0 up, not {temperature!r}")
        random = np.random.default_rng(check_integer("seed", seed, _ANY_COUNT))
        top_k = self._generation.top_k if top_k is None else check_integer("top_k", top_k, _ANY_COUNT)
        if temperature:
            self._generation.check_sampling()
        pick = functools.partial(self._generation.pick, temperature=temperature, top_k=top_k, random=random)
        _ = self._layers  # Quantising is no part of the first token's time.
        return self._generate(tokens, count, pick)

    def stream(self, prompt: Sequence[int], tokens: Iterator[int]) -> Iterator[str]:
        """The text of generated tokens, in whole characters, as they come."""
        return self._vocabulary.stream(list(prompt), tokens)

    def _generate(
        self, prompt: Tokens, count: int, pick: Callable[[Floats, list[int]], int]
    ) -> Iterator[int]:
        cache, tokens = KvCache(), prompt.tolist()
        for _ in range(count):
            # Where tokens see later ones, a cache changes the result, so the files say whether to keep one.
            if not (self._network.is_causal or self._generation.uses_cache):
                cache = KvCache()
            last = self._hidden(np.array(tokens[cache.length :]), cache)[-1][-1:]
            tokens.append(pick(self._project(VOCABULARY, last)[0] + last[0] @ self._mean_vector, tokens))
            yield tokens[-1]
            if tokens[-1] in self._generation.ends:
                break

    def _hidden(self, tokens: Tokens, cache: KvCache) -> list[Floats]:
        _ = self._layers
        starts = range(0, len(tokens), PROMPT_CHUNK)
        if len(tokens) == 1 or not self._network.is_causal:
            return [self._network.hidden(tokens, cache, self._project)]
        with progress.task("Reading the prompt", len(tokens)) as task:
            chunks = (tokens[task.done : task.done + PROMPT_CHUNK] for task.done in starts)
            return [self._network.hidden(chunk, cache, self._project) for chunk in chunks]

    def _known(self, tokens: Sequence[int]) -> list[int]:
        if isinstance(tokens, str):
            raise ModelError("expected tokens, not text: pass it through encode() first")
        return [check_integer("a token", token, self._network.vocabulary - 1) for token in tokens]

    def _prompt(self, tokens: Sequence[int]) -> Tokens:
        if not isinstance(tokens, str) and len(tokens) > self.context:
            raise self._too_long(f"{len(tokens):,}")
        if not (known := self._known(tokens)):
            raise ModelError("the prompt is empty")
        return np.array(known)

    def _too_long(self, count: str, hint: str = "") -> ModelError:
        return ModelError(
            f"the prompt has {count} tokens, but the context of {self.name} holds {self.context:,}{hint}"
        )

    def _project(self, name: str, x: Floats) -> Floats:
        return self._layers[name](x)

    @functools.cached_property
    def _tensors(self) -> Tensors:
        tensors = Tensors(self._source, self._network.prefix)
        self._network.check(tensors)
        return tensors

    @functools.cached_property
    def _readers(self) -> dict[str, Callable[[], Weights]]:
        return self._network.load(self._tensors)

    @functools.cached_property
    def _layers(self) -> dict[str, Callable[[Floats], Floats]]:
        if self.bits is None:
            return {name: functools.partial(_on_host, *self._read(name)) for name in self._readers}
        return self._compile(self.bits)

    def _compile(self, bits: int) -> dict[str, Callable[[Floats], Floats]]:
        """Run the calibration text in float32, quantising and then dropping each layer in turn."""
        count = min(self.context, MAX_CALIBRATION_TOKENS)
        tokens = self._vocabulary.encode(self._calibration, enough=count)[0][:count]
        if len(tokens) < 3:
            raise ModelError(f"calibration needs at least 3 tokens of text, but has {len(tokens)}")
        layers: dict[str, Callable[[Floats], Floats]] = {}

        def compile_layer(name: str, x: Floats) -> Floats:
            weights, bias = self._read(name)
            its_bits, group = quantise.for_model(bits, name == VOCABULARY)
            layers[name] = self.npu.linear(
                weights, its_bits, bias=bias, group=group, calibration=x, name=name
            )
            task.done += 1
            return x if name == VOCABULARY else _on_host(weights, bias, x)

        with progress.task("Quantising", len(self._readers)) as task:
            compile_layer(VOCABULARY, self._network.hidden(self._prompt(tokens), KvCache(), compile_layer))
        return layers

    def _read(self, name: str) -> tuple[Floats, Floats | None]:
        weights, bias = self._readers[name]()
        if name != VOCABULARY:
            return weights, bias
        # Logits share a large offset, which would cost them most of BF16's precision; softmax ignores it.
        self._mean_vector = quantise.mean_row(weights)
        return weights - self._mean_vector, bias


def _on_host(weights: Floats, bias: Floats | None, x: Floats) -> Floats:
    y: Floats = x @ weights.T
    return y if bias is None else y + bias
