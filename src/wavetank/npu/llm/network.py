"""What every decoder shares: attention over a KV cache, and the seam at which linear layers plug in."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.npu.isa.words import Floats
from wavetank.npu.llm.settings import JsonConfig
from wavetank.npu.llm.tensors import Shape, Tensors

VOCABULARY = "vocabulary"
_HEAD = "lm_head.weight"
_QUERIES_AT_ONCE = 512  # It bounds the memory of attention's scores.

Tokens = NDArray[np.int64]
Weights = tuple[Floats, Floats | None]  # [N, K], and the bias.
Project = Callable[[str, Floats], Floats]  # Applies the linear layer of that name.


def _gelu_tanh(x: Floats) -> Floats:
    result: Floats = 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return result


def _gelu(x: Floats) -> Floats:
    result: Floats = 0.5 * x * (1 + np.vectorize(math.erf, otypes=[np.float32])(x / math.sqrt(2)))
    return result


def _silu(x: Floats) -> Floats:
    with np.errstate(over="ignore"):
        result: Floats = x / (1 + np.exp(-x))
    return result


ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "gelu_new": _gelu_tanh,
    "gelu_pytorch_tanh": _gelu_tanh,
    "gelu": _gelu,
    "silu": _silu,
    "swish": _silu,
    "relu": lambda x: np.maximum(x, 0),
}


class AttentionMask(NamedTuple):
    """The tokens that one attends to: all, or only itself and earlier ones, perhaps within a window."""

    is_causal: bool
    window: int | None = None


class KvCache:
    """The keys and values of the tokens so far, for each block."""

    def __init__(self) -> None:
        self.length = 0
        self._blocks: dict[int, Floats] = {}  # [keys or values, head, position, channel]

    def extend(self, block: int, keys: Floats, values: Floats) -> Floats:
        """Add [tokens, head, channel] after `length`, and return all so far."""
        count, heads, channels = keys.shape
        end, store = self.length + count, self._blocks.get(block)
        if store is None or store.shape[2] < end:
            grown = np.empty((2, heads, max(end, 2 * self.length), channels), np.float32)
            if store is not None:
                grown[:, :, : self.length] = store[:, :, : self.length]
            store = self._blocks[block] = grown
        store[0, :, self.length : end] = keys.swapaxes(0, 1)
        store[1, :, self.length : end] = values.swapaxes(0, 1)
        return store[:, :, :end]


def attend(queries: Floats, cached: Floats, scale: float, reach: AttentionMask) -> Floats:
    """The attention of the last tokens [tokens, head, channel]; heads may share a cached head."""
    positions = np.arange(cached.shape[2])[-len(queries) :]
    parts = (slice(start, start + _QUERIES_AT_ONCE) for start in range(0, len(queries), _QUERIES_AT_ONCE))
    return np.concatenate([_attend(queries[part], positions[part], cached, scale, reach) for part in parts])


def _attend(queries: Floats, positions: Tokens, cached: Floats, scale: float, reach: AttentionMask) -> Floats:
    keys, values = cached
    count, (shared, length, channels) = len(queries), keys.shape
    grouped = queries.swapaxes(0, 1).reshape(shared, -1, channels) * np.float32(scale)
    scores = (grouped @ keys.swapaxes(1, 2)).reshape(-1, count, length)
    if reach.is_causal and (positions[0] < length - 1 or reach.window):
        age = positions[:, None] - np.arange(length)
        scores += np.where((age < 0) | (age >= (reach.window or length)), np.float32(-np.inf), np.float32(0))
    scores -= scores.max(axis=-1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=-1, keepdims=True)
    mixed: Floats = scores.reshape(shared, -1, length) @ values
    return mixed.reshape(-1, count, channels).swapaxes(0, 1).reshape(count, -1)


class Network(ABC):
    """The host's share of a model, in float32: everything but its linear layers.

    Making one reads only the configuration. It runs once it has been given its tensors by `load`.
    """

    prefix: str  # Of its tensors' names, under a head.
    embedding_name: str
    context: int

    def __init__(self, config: JsonConfig, vocabulary: int, width: int, ties_embeddings: bool) -> None:
        self.vocabulary, self.width = config.size("vocab_size", vocabulary), width
        self.is_causal = config.flag("is_causal", True)
        self._ties_embeddings = config.flag("tie_word_embeddings", ties_embeddings)
        config.require({"add_cross_attention": False, "is_encoder_decoder": False, "pruned_heads": {}})

    def check(self, tensors: Tensors) -> None:
        tables = [(name, (self.vocabulary, self.width)) for name in dict.fromkeys(self._tables(tensors))]
        tensors.check(itertools.chain(tables, self._shapes()))

    def load(self, tensors: Tensors) -> dict[str, Callable[[], Weights]]:
        """Read what the host keeps. Returns a reader for each linear layer."""
        embeddings, head = self._tables(tensors)
        self.embeddings = tensors.read(embeddings)

        def vocabulary() -> Weights:
            return self.embeddings if head == embeddings else tensors.read(head), None

        return {VOCABULARY: vocabulary} | self._load_blocks(tensors)

    @abstractmethod
    def hidden(self, tokens: Tokens, cache: KvCache, project: Project) -> Floats:
        """The input of the vocabulary projection for these tokens, which follow those in the cache."""

    @abstractmethod
    def _shapes(self) -> Iterator[tuple[str, Shape]]:
        """Every tensor but the embeddings and the head."""

    @abstractmethod
    def _load_blocks(self, tensors: Tensors) -> dict[str, Callable[[], Weights]]: ...

    def _tables(self, tensors: Tensors) -> tuple[str, str]:
        """The tensors of the embeddings and of the head. Tying only supplies one that is not stored."""
        if not self._ties_embeddings or (_HEAD in tensors and self.embedding_name in tensors):
            return self.embedding_name, _HEAD
        stored = _HEAD if _HEAD in tensors else self.embedding_name
        return stored, stored
