"""A test's own checks on CUDA tensors, in a process that `wavetank run` has wrapped."""

import pytest
import torch
import triton
import triton.language as tl

from wavetank.frontends.testing import cycle_budget, no_findings
from wavetank.frontends.triton import on


@triton.jit
def add_from_table(out, table):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(out + i) + tl.load(tl.load(table).to(tl.pointer_type(tl.float32)) + i))


other = torch.ones(64, device="cuda")
table = torch.tensor([other.data_ptr()], device="cuda")
with no_findings():
    add_from_table[(1,)](out := other * 2, table)
with cycle_budget(100_000) as spent, on("mi210"):
    add_from_table[(1,)](out, table)
assert out.tolist() == [4] * 64 and spent.cycles
with pytest.raises(AssertionError, match="uninitialized"), no_findings():
    add_from_table[(1,)](torch.empty(64, device="cuda"), table)
with pytest.raises(AssertionError, match="only `wavetank check` checks those"), no_findings():
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        add_from_table[(1,)](out, table)
    graph.replay()
with pytest.raises(AssertionError, match="order of PyTorch's streams"), no_findings():
    add_from_table[(1,)](out, table)
    with torch.cuda.stream(torch.cuda.Stream()):
        add_from_table[(1,)](out, table)
