"""One step of a small model, with a kernel of its own that is far too slow."""

import torch
import triton
import triton.language as tl


@triton.jit
def strided_copy(out, source):
    for start in range(0, 4096, 64):
        i = (start + tl.arange(0, 64)) * 65 % 4096
        tl.store(out + i, tl.load(source + i))


class Shuffle(torch.autograd.Function):
    @staticmethod
    def forward(context, source):
        strided_copy[(1,)](out := torch.empty_like(source), source, num_warps=1)
        return out

    backward = forward


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.project = torch.nn.Linear(64, 64, bias=False)

    def forward(self, x):
        return Shuffle.apply(self.project(x).cumsum(0))


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = torch.nn.ModuleList([Block(), Block()])

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x


model = Model().cuda()
model(torch.ones(64, 64).cuda().requires_grad_()).backward(torch.ones(64, 64).cuda())
torch.optim.SGD(model.parameters(), 0.1).step()
