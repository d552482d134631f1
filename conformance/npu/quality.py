"""Perplexity and top-1 agreement of a quantised model against the same model in float32."""

from pathlib import Path

import numpy as np
import pytest

from wavetank.npu import ModelError
from wavetank.npu.llm import LanguageModel

MODELS = ("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct")
TEXT = Path(__file__).with_name("evaluation.txt")
WINDOW = 512


def load(name, bits):
    for module in ("huggingface_hub", "safetensors", "tokenizers"):
        pytest.importorskip(module, reason="needs the llm extra")
    try:
        return LanguageModel(name, bits)
    except ModelError as error:
        if "did not give its config.json" in str(error):
            pytest.skip(f"{name} cannot be downloaded")
        raise


def score(model, text):
    """The model's perplexity on the text, and its first choice after each token, teacher-forced."""
    tokens = model.encode(text)
    losses, choices = [], []
    for start in range(0, len(tokens) - 1, WINDOW):
        window = tokens[start : start + WINDOW + 1]
        logits = model.logits(window[:-1])
        logits -= logits.max(axis=1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(logits)), window[1:]])
        choices.append(logits.argmax(axis=1))
    return float(np.exp(np.concatenate(losses).mean())), np.concatenate(choices)
