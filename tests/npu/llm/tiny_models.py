"""Tiny language models with random weights, written as the folders that `transformers` saves."""

import json
from contextlib import contextmanager

import ml_dtypes
import numpy as np
import pytest

WIDTH, INNER, BLOCKS, HEADS, CONTEXT, VOCABULARY = 48, 80, 2, 4, 64, 257
END = 256


def make(folder, family, *, dtype=np.float32, shards=1, **changes):
    """Write a model, and return its tensors."""
    safetensors = pytest.importorskip("safetensors.numpy", reason="needs the llm extra")
    pytest.importorskip("tokenizers", reason="needs the llm extra")
    config, shapes = _gpt2(changes) if family == "gpt2" else _llama(family, changes)
    random, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        is_gain = len(shape) == 1 and name.endswith("weight")
        tensors[name] = (
            (is_gain + 0.2 * random.standard_normal(shape)).astype(ml_dtypes.bfloat16).astype(dtype)
        )
    folder.mkdir(exist_ok=True)
    config = {
        "model_type": family,
        "vocab_size": VOCABULARY,
        "bos_token_id": END,
        "eos_token_id": END,
    } | config
    (folder / "config.json").write_text(json.dumps(config | changes))
    (folder / "tokenizer.json").write_text(json.dumps(_byte_tokenizer()))
    files = {name: f"model{index % shards or ''}.safetensors" for index, name in enumerate(tensors)}
    if shards > 1:
        files = {name: f"part-{file}" for name, file in files.items()}
        (folder / "model.safetensors.index.json").write_text(
            json.dumps({"metadata": {}, "weight_map": files})
        )
    for file in set(files.values()):
        part = {name: tensor for name, tensor in tensors.items() if files[name] == file}
        safetensors.save_file(part, str(folder / file), metadata={"format": "pt"})
    return {name: tensor.astype(np.float64) for name, tensor in tensors.items()}


def write(folder, **tables):
    for name, table in tables.items():
        (folder / f"{name}.json").write_text(json.dumps(table))


@contextmanager
def edit_tensors(folder):
    safetensors, path = pytest.importorskip("safetensors.numpy"), folder / "model.safetensors"
    tensors = {name: tensor.copy() for name, tensor in safetensors.load_file(path).items()}
    yield tensors
    path.unlink()
    safetensors.save_file(tensors, path, metadata={"format": "pt"})


def _gpt2(changes):
    shapes = {"wte.weight": (VOCABULARY, WIDTH), "wpe.weight": (CONTEXT, WIDTH)}
    parts = {"ln_1": (WIDTH,), "attn.c_attn": (WIDTH, 3 * WIDTH), "attn.c_proj": (WIDTH, WIDTH)}
    parts |= {"ln_2": (WIDTH,), "mlp.c_fc": (WIDTH, INNER), "mlp.c_proj": (INNER, WIDTH)}
    layers = {f"h.{block}.{name}": shape for block in range(BLOCKS) for name, shape in parts.items()}
    for name, shape in (layers | {"ln_f": (WIDTH,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    config = {"n_embd": WIDTH, "n_inner": INNER, "n_layer": BLOCKS, "n_head": HEADS, "n_positions": CONTEXT}
    return config, {f"transformer.{name}": shape for name, shape in shapes.items()}


def _llama(family, changes):
    shapes = {"model.embed_tokens.weight": (VOCABULARY, WIDTH), "model.norm.weight": (WIDTH,)}
    if not changes.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = (VOCABULARY, WIDTH)
    parts = {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,)}
    parts |= {f"self_attn.{name}_proj": (WIDTH if name in "qo" else WIDTH // 2, WIDTH) for name in "qkvo"}
    parts |= {"mlp.gate_proj": (INNER, WIDTH), "mlp.up_proj": (INNER, WIDTH), "mlp.down_proj": (WIDTH, INNER)}
    for block in range(BLOCKS):
        for name, shape in parts.items():
            shapes[f"model.layers.{block}.{name}.weight"] = shape
            if family == "qwen2" and name[-7:] in (".q_proj", ".k_proj", ".v_proj"):
                shapes[f"model.layers.{block}.{name}.bias"] = shape[:1]
    config = {"hidden_size": WIDTH, "intermediate_size": INNER, "num_hidden_layers": BLOCKS}
    config |= {
        "num_attention_heads": HEADS,
        "num_key_value_heads": HEADS // 2,
        "max_position_embeddings": CONTEXT,
    }
    return config, shapes


def _byte_tokenizer():
    """Each byte is its own token. A byte-level tokenizer spells the unprintable ones from U+0100 up."""
    spare = map(chr, range(256, 512))
    visible = [chr(byte) if chr(byte).isprintable() and byte != 32 else next(spare) for byte in range(256)]
    bytes_ = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": END, "content": "<end>", "special": True, **flags}],
        "normalizer": None,
        "pre_tokenizer": bytes_,
        "post_processor": None,
        "decoder": bytes_,
        "model": {"type": "BPE", "vocab": {text: byte for byte, text in enumerate(visible)}, "merges": []},
    }
