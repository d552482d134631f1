"""A compiled loss. Inductor tunes a backward kernel that uses its unwritten output as scratch space."""

import torch
import torch._inductor.config

torch._inductor.config.force_disable_caches = True
torch.manual_seed(0)
head, hidden = torch.nn.Linear(64, 64, bias=False).cuda(), torch.randn(4, 32, 64, device="cuda")
labels = torch.randint(64, (128,), device="cuda")


@torch.compile
def forward():
    logits = head(hidden)
    return logits, torch.nn.functional.cross_entropy(logits.view(-1, 64), labels, ignore_index=-1)


with torch.autocast("cuda", torch.bfloat16):
    logits, loss = forward()
loss.backward()
expected = (logits.float().view(-1, 64).softmax(1) - torch.eye(64, device="cuda")[labels]).T @ hidden.view(
    -1, 64
)
torch.testing.assert_close(head.weight.grad, expected / 128, atol=2e-3, rtol=0)
