"""Two processes share tensors and a model's gradients through Gloo. They meet in the file that is given."""

import sys

import torch
from torch import distributed


def work(rank, path):
    distributed.init_process_group("gloo", init_method=f"file://{path}", rank=rank, world_size=2)
    own, both = torch.full((2,), rank + 1.0, device="cuda"), torch.empty(2, 2, device="cuda")
    distributed.all_gather(list(both), own)
    distributed.all_reduce(own)
    assert (both.tolist(), own.tolist()) == ([[1, 1], [2, 2]], [3, 3])
    distributed.reduce_scatter(own, list(both))
    assert own.tolist() == [2 * (rank + 1)] * 2
    distributed.broadcast(sent := own if rank else torch.empty_like(own), 1)
    assert sent.tolist() == [4, 4]

    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1).cuda())
    model(torch.full((1, 2), rank + 1.0, device="cuda")).sum().backward()
    assert model.module.weight.grad.tolist() == [[1.5, 1.5]]
    distributed.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.spawn(work, (sys.argv[1],), 2)
