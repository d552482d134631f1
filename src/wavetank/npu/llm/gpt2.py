"""GPT-2: learned positions, LayerNorm and a two-layer MLP."""

import functools
import math
from collections.abc import Callable, Iterator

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


class Gpt2(Network):
    prefix, embedding_name = "transformer.", "wte.weight"

    def __init__(self, config: JsonConfig) -> None:
        def size(key: str, alias: str, default: int) -> int:
            """Llama's name for a size wins over GPT-2's own."""
            return config.size(alias, config.size(key, default))

        super().__init__(config, 50257, size("n_embd", "hidden_size", 768), ties_embeddings=True)
        width, self.heads = self.width, size("n_head", "num_attention_heads", 12)
        if width % self.heads:
            raise config.wrong("n_embd", "a multiple of n_head")
        self.blocks = size("n_layer", "num_hidden_layers", 12)
        self.context = size("n_positions", "max_position_embeddings", 1024)
        self.epsilon = config.number("layer_norm_epsilon", 1e-5)
        self.activation = ACTIVATIONS[config.choice("activation_function", list(ACTIVATIONS), "gelu_new")]
        self.scale = 1 / math.sqrt(width // self.heads) if config.flag("scale_attn_weights", True) else 1.0
        self.scales_by_depth = config.flag("scale_attn_by_inverse_layer_idx", False)
        inner = config.optional_size("n_inner") or 4 * width
        self._linears = {
            "attn.c_attn": (width, 3 * width),
            "attn.c_proj": (width, width),
            "mlp.c_fc": (width, inner),
            "mlp.c_proj": (inner, width),
        }

    def hidden(self, tokens: Tokens, cache: KvCache, project: Project) -> Floats:
        x = self.embeddings[tokens] + self.positions[cache.length : cache.length + len(tokens)]
        for block in range(self.blocks):
            name = f"h.{block}"
            mixed = project(f"{name}.attn.c_attn", self._norm(f"{name}.ln_1", x))
            queries, keys, values = mixed.reshape(len(x), 3, self.heads, -1).swapaxes(0, 1)
            scale = self.scale / (block + 1) if self.scales_by_depth else self.scale
            attended = attend(
                queries, cache.extend(block, keys, values), scale, AttentionMask(self.is_causal)
            )
            x = x + project(f"{name}.attn.c_proj", attended)
            inner = self.activation(project(f"{name}.mlp.c_fc", self._norm(f"{name}.ln_2", x)))
            x = x + project(f"{name}.mlp.c_proj", inner)
        cache.length += len(tokens)
        return self._norm("ln_f", x)

    def _norm(self, name: str, x: Floats) -> Floats:
        gain, offset = self.norms[name]
        centred = x - x.mean(axis=-1, keepdims=True)
        result: Floats = centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self.epsilon)
        return result * gain + offset

    def _norm_names(self) -> Iterator[str]:
        yield "ln_f"
        for block in range(self.blocks):
            yield from (f"h.{block}.ln_1", f"h.{block}.ln_2")

    def _shapes(self) -> Iterator[tuple[str, Shape]]:
        yield "wpe.weight", (self.context, self.width)
        for name in self._norm_names():
            yield from ((f"{name}.weight", (self.width,)), (f"{name}.bias", (self.width,)))
        for block in range(self.blocks):
            for part, shape in self._linears.items():
                yield from ((f"h.{block}.{part}.weight", shape), (f"h.{block}.{part}.bias", shape[1:]))

    def _load_blocks(self, tensors: Tensors) -> dict[str, Callable[[], Weights]]:
        def read(name: str) -> tuple[Floats, Floats]:
            return tensors.read(f"{name}.weight").T, tensors.read(f"{name}.bias")

        self.positions = tensors.read("wpe.weight")
        self.norms = {name: read(name) for name in self._norm_names()}
        names = (f"h.{block}.{part}" for block in range(self.blocks) for part in self._linears)
        return {name: functools.partial(read, name) for name in names}
