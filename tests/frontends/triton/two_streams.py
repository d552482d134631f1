"""Pairs of launches in two streams. Each pair's kernel has the name of what lies between them."""

import torch
import triton
import triton.language as tl


@triton.jit(repr=lambda build: build.constants["NAME"])
def copy(source, target, NAME: tl.constexpr):
    tl.store(target, tl.load(source))


def pair(name, between=lambda: None, second=(1, 2)):
    cells = torch.zeros(3, 4, device="cuda")
    torch.cuda.synchronize()
    early.record()
    copy[(1,)](cells[0], cells[1], name)
    late.record()
    between()
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side
        copy[(1,)](cells[second[0]], cells[second[1]], name)
    torch.cuda.synchronize()


main, side = torch.cuda.current_stream(), torch.cuda.Stream()
early, late = torch.cuda.Event(), torch.cuda.Event()
pair("unordered")
pair("recorded_early", lambda: side.wait_event(early))
for wait in (
    *(lambda: side.wait_stream(main), lambda: late.wait(side)),
    *(late.synchronize, main.synchronize, torch.cuda.synchronize),
):
    pair("waited", wait)
pair("waited", second=(0, 2))  # Both only read what they share.
