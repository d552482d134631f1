"""A model of `transformers` continues a prompt on the CPU, on "cuda", and compiled. It prints the tokens."""

import json
import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

name, dtype, count = sys.argv[1], sys.argv[2], int(sys.argv[3])
model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).eval()
prompt = AutoTokenizer.from_pretrained(name)("The capital of France is", return_tensors="pt")


def tokens(device):
    given = prompt.to(device)
    return (
        model.to(device).generate(**given, max_new_tokens=count, do_sample=False, pad_token_id=0)[0].tolist()
    )


found = {"cpu": tokens("cpu"), "eager": tokens("cuda")}
if "--compile" in sys.argv:
    model.forward = torch.compile(model.forward)
    found["compiled"] = tokens("cuda")
print(json.dumps(found))
