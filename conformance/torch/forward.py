"""One forward pass of a model of `transformers`: its name, how many tokens, and how many layers."""

import sys

import torch
from transformers import AutoModelForCausalLM

name, count, layers = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
model = AutoModelForCausalLM.from_pretrained(name).eval()
del model.model.layers[layers:]
torch.manual_seed(0)
tokens = torch.randint(model.config.vocab_size, (1, count))
with torch.no_grad():
    assert model.to("cuda")(tokens.cuda()).logits.cpu().isfinite().all()
