"""One training step of a small transformer layer. Run it with `wavetank profile`."""

import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(128, 4, 256, dropout=0, batch_first=True).to("cuda")
optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
tokens, wanted = torch.randn(2, 4, 32, 128).cuda()

with torch.autocast("cuda", torch.bfloat16):
    loss = torch.nn.functional.mse_loss(layer(tokens), wanted)
loss.backward()
optimizer.step()
print(f"{torch.cuda.get_device_name()}: a loss of {loss.item():.3f}")
