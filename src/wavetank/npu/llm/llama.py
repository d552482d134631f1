"""Llama and its relatives: rotary positions, RMSNorm, grouped-query attention and a gated MLP."""

import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from wavetank.npu.isa.words import Floats
from wavetank.npu.llm.network import (
    ACTIVATIONS,
    AttentionMask,
    KvCache,
    Network,
    Project,
    Tokens,
    Weights,
    attend,
)
from wavetank.npu.llm.settings import JsonConfig
from wavetank.npu.llm.tensors import Shape, Tensors

_FULL, _SLIDING = "full_attention", "sliding_attention"


class _Defaults(NamedTuple):
    """What `transformers` takes for keys that are missing."""

    vocabulary: int
    inner: int
    shared_heads: int | None
    context: int


_DEFAULTS = {
    "llama": _Defaults(32_000, 11_008, None, 2048),
    "mistral": _Defaults(32_000, 14_336, 8, 131_072),
    "qwen2": _Defaults(151_936, 22_016, 32, 32_768),
}


class _Fused(NamedTuple):
    """Projections of one input. They run as one layer, so that the input is copied in once."""

    inputs: int
    outputs: dict[str, int]
    has_bias: bool


class Llama(Network):
    prefix, embedding_name = "model.", "embed_tokens.weight"

    def __init__(self, config: JsonConfig) -> None:
        family = config.get("model_type")
        defaults, width = _DEFAULTS[family], config.size("hidden_size", 4096)
        super().__init__(config, defaults.vocabulary, width, ties_embeddings=False)
        self.blocks, self.heads = config.size("num_hidden_layers", 32), config.size("num_attention_heads", 32)
        self.shared_heads = config.optional_size("num_key_value_heads", defaults.shared_heads) or self.heads
        self.channels = config.optional_size("head_dim") or width // self.heads
        if self.heads % self.shared_heads:
            raise config.wrong("num_attention_heads", "a multiple of num_key_value_heads")
        if self.channels % 2 or not self.channels:
            raise config.wrong("head_dim", "even")
        self.context = config.size("max_position_embeddings", defaults.context)
        self.epsilon = config.number("rms_norm_eps", 1e-6)
        self.activation = ACTIVATIONS[config.choice("hidden_act", list(ACTIVATIONS), "silu")]
        self.frequencies = _frequencies(config, self.channels, self.context)
        self.window, self.sliding_blocks = _windows(config, family, self.blocks, self.context)
        if self.window and self.sliding_blocks and not self.is_causal:
            raise config.wrong("is_causal", "true where there is a sliding window")
        inner = config.size("intermediate_size", defaults.inner)
        queries, keys = self.heads * self.channels, self.shared_heads * self.channels
        qkv_bias, o_bias, mlp_bias = _biases(config, family)
        self._fused = {
            "qkv": _Fused(
                width, {"self_attn.q": queries, "self_attn.k": keys, "self_attn.v": keys}, qkv_bias
            ),
            "o": _Fused(queries, {"self_attn.o": width}, o_bias),
            "gate_up": _Fused(width, {"mlp.gate": inner, "mlp.up": inner}, mlp_bias),
            "down": _Fused(inner, {"mlp.down": width}, mlp_bias),
        }

    def hidden(self, tokens: Tokens, cache: KvCache, project: Project) -> Floats:
        x = self.embeddings[tokens]
        angles = (
            np.arange(cache.length, cache.length + len(x), dtype=np.float32)[:, None, None] * self.frequencies
        )
        cos, sin, turning = np.cos(angles), np.sin(angles), self.heads + self.shared_heads
        for block in range(self.blocks):
            name = f"layers.{block}"
            mixed = project(f"{name}.qkv", self._norm(f"{name}.input_layernorm", x))
            heads = mixed.reshape(len(x), -1, self.channels)
            turned = _rotate(heads[:, :turning], cos, sin)
            cached = cache.extend(block, turned[:, self.heads :], heads[:, turning:])
            reach = AttentionMask(self.is_causal, self.window if block in self.sliding_blocks else None)
            attended = attend(turned[:, : self.heads], cached, 1 / math.sqrt(self.channels), reach)
            x = x + project(f"{name}.o", attended)
            both = project(f"{name}.gate_up", self._norm(f"{name}.post_attention_layernorm", x))
            gate, up = both.reshape(len(x), 2, -1).swapaxes(0, 1)
            x = x + project(f"{name}.down", self.activation(gate) * up)
        cache.length += len(tokens)
        return self._norm("norm", x)

    def _norm(self, name: str, x: Floats) -> Floats:
        result: Floats = x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + self.epsilon) * self.norms[name]
        return result

    def _norm_names(self) -> Iterator[str]:
        yield "norm"
        for block in range(self.blocks):
            yield from (f"layers.{block}.input_layernorm", f"layers.{block}.post_attention_layernorm")

    def _shapes(self) -> Iterator[tuple[str, Shape]]:
        for name in self._norm_names():
            yield f"{name}.weight", (self.width,)
        for block, fused in itertools.product(range(self.blocks), self._fused.values()):
            for part, outputs in fused.outputs.items():
                yield f"layers.{block}.{part}_proj.weight", (outputs, fused.inputs)
                if fused.has_bias:
                    yield f"layers.{block}.{part}_proj.bias", (outputs,)

    def _load_blocks(self, tensors: Tensors) -> dict[str, Callable[[], Weights]]:
        self.norms = {name: tensors.read(f"{name}.weight") for name in self._norm_names()}
        return {
            f"layers.{block}.{layer}": functools.partial(_read, tensors, block, fused)
            for block in range(self.blocks)
            for layer, fused in self._fused.items()
        }


def _read(tensors: Tensors, block: int, fused: _Fused) -> Weights:
    def joined(kind: str) -> Floats:
        return np.concatenate([tensors.read(f"layers.{block}.{part}_proj.{kind}") for part in fused.outputs])

    return joined("weight"), joined("bias") if fused.has_bias else None


def _rotate(heads: Floats, cos: Floats, sin: Floats) -> Floats:
    half = heads.shape[-1] // 2
    first, second = heads[..., :half], heads[..., half:]
    return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def _biases(config: JsonConfig, family: str) -> tuple[bool, bool, bool]:
    """Whether there is one for queries, keys and values, for attention's output, and in the MLP."""
    if family == "llama":
        attention = config.flag("attention_bias", False)
        return attention, attention, config.flag("mlp_bias", False)
    config.require({"attention_bias": family == "qwen2", "mlp_bias": False})
    return family == "qwen2", False, False


def _frequencies(config: JsonConfig, channels: int, context: int) -> Floats:
    # The older section replaces the newer one whole, with its rope_theta.
    older, newer = config.section("rope_scaling"), config.section("rope_parameters")
    rope = older if older.table else newer
    theta = rope.number("rope_theta", config.number("rope_theta", 10_000))
    kind = rope.choice("rope_type", ("default", "linear", "llama3"), rope.get("type", "default"))
    frequencies = theta ** -(np.arange(0, channels, 2) / channels)
    if kind == "linear":
        frequencies = frequencies / rope.number("factor")
    elif kind == "llama3":
        # Slow channels are slowed by the whole factor, fast ones not at all, and those between are blended.
        key = "original_max_position_embeddings"
        turns = config.size(key, rope.size(key, context)) * frequencies / (2 * math.pi)
        low, high = rope.number("low_freq_factor"), rope.number("high_freq_factor")
        if high < low:
            raise rope.wrong("high_freq_factor", "at least low_freq_factor")
        kept = np.interp(turns, [low, high], [0, 1])
        frequencies = frequencies * (kept + (1 - kept) / rope.number("factor"))
    config.require({"partial_rotary_factor": 1, "rope_interleaved": False, "use_mrope": False})
    rope.require({"partial_rotary_factor": 1})
    rope.finish()
    return frequencies.astype(np.float32)


def _windows(
    config: JsonConfig, family: str, blocks: int, context: int
) -> tuple[int | None, Collection[int]]:
    """The sliding window, and the blocks that have it."""
    window = config.optional_size("sliding_window", None if family == "llama" else 4096)
    first = 0
    if family == "qwen2":
        window = window if config.flag("use_sliding_window", False) else None
        first = config.size("max_window_layers", 28, least=0)
    elif family == "llama":
        if window and window < context:  # `transformers` would apply it in its KV cache alone.
            config.require({"sliding_window": None})
        window = None
    if (kinds := config.get("layer_types")) is None:
        return window, range(first, blocks)
    allowed = (_FULL, _SLIDING) if window else (_FULL,)
    if not isinstance(kinds, list) or len(kinds) != blocks or any(kind not in allowed for kind in kinds):
        raise config.wrong("layer_types", f"a list with {' or '.join(allowed)} for each layer")
    return window, {block for block, kind in enumerate(kinds) if kind == _SLIDING}
