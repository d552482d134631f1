"""Builds extension.cu in a folder, and calls it in a stream and in a graph, and once with an excess."""

import shutil
import sys
from pathlib import Path

import torch
from torch.utils import cpp_extension

folder, excess = sys.argv[1], int(sys.argv[2])
if not (source := Path(folder, "extension.cu")).exists():
    shutil.copy(Path(__file__).with_suffix(".cu"), source)
cpp_extension.load("sample", [str(source)], build_directory=folder, is_python_module=False)

values = torch.arange(100) % 3
with torch.cuda.stream(torch.cuda.Stream()):
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        squares, total = torch.ops.sample.squares(values.to("cuda", dtype), 0)
        assert squares.tolist() == (values**2).tolist() and total.item() == 99

given = torch.zeros(100, device="cuda")
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    squares, total = torch.ops.sample.squares(given + 1, 0)
given.fill_(2)
graph.replay()
assert (squares + total).tolist() == [309] * 100
torch.ops.sample.squares(given, excess)
