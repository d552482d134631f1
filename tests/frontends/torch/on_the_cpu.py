"""A script that never asks for a CUDA tensor. Under `check`, its last launch is the one bug."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_from_table(out, table):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(out + i) + tl.load(tl.load(table).to(tl.pointer_type(tl.float32)) + i))


other, out = torch.ones(64), torch.ones(64)
table = torch.tensor([other.data_ptr()])
start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
start.record()
add_from_table[(1,)](out, table)
end.record()
torch.cuda.synchronize()
assert out.tolist() == [2] * 64 and start.elapsed_time(end) > 0
add_from_table[(1,)](torch.empty(64), table)
