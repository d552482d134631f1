"""A small Llama learns to count, on the CPU and on "cuda". It prints the losses of each."""

import copy
import json
import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "num_key_value_heads": 4}
start = LlamaForCausalLM(LlamaConfig(vocab_size=96, num_hidden_layers=2, use_cache=False, **sizes))
batches = (torch.randint(96, (int(sys.argv[1]), 4, 1)) + torch.arange(24)) % 96


def losses(device, prepare=lambda model: model):
    model, found = copy.deepcopy(start).to(device), []
    optimizer, forward = torch.optim.AdamW(model.parameters(), 5e-3), prepare(model)
    for batch in batches.to(device):
        loss = forward(batch, labels=batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        found.append(loss.item())
    return found


found = {"cpu": losses("cpu"), "eager": losses("cuda")}
if "--compile" in sys.argv:
    found["compiled"] = losses("cuda", torch.compile)
print(json.dumps(found))
