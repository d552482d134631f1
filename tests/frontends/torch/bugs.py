"""Programs with one bug each, for `wavetank check bugs.py wrong`. With `right`, none has it.

The line that a finding must name ends with the function's name.
"""

import sys

import torch
import triton
import triton.language as tl

WRONG = sys.argv[1] == "wrong"
main, side = torch.cuda.current_stream(), torch.cuda.Stream()
CASES = []


@triton.jit
def fill(out, count):
    i = tl.arange(0, 128)
    tl.store(out + i, 1.0, i < count)


@triton.jit
def double(out, source, count, SLACK: tl.constexpr):
    i = tl.arange(0, 128)
    tl.store(out + i, 2 * tl.load(source + i, i < count), i < count + SLACK)  # behind_an_operator


@torch.library.custom_op("bugs::double", mutates_args=(), device_types="cuda")
def doubled(source: torch.Tensor) -> torch.Tensor:
    double[(1,)](out := torch.empty_like(source), source, len(source), int(WRONG))
    return out


@CASES.append
def behind_an_operator():
    doubled(torch.ones(100, device="cuda"))


@CASES.append
def between_operators():
    x = torch.ones(64, device="cuda") * 2
    if not WRONG:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        return x, x + 1  # between_operators


@CASES.append
def operator_after_kernel():
    with torch.cuda.stream(side):
        fill[(1,)](x := torch.empty(64, device="cuda"), 64)
    if not WRONG:
        main.wait_stream(side)
    return x, x.sum()  # operator_after_kernel


@CASES.append
def freed_while_in_use():
    x = torch.ones(77, device="cuda")
    side.wait_stream(main)
    with torch.cuda.stream(side):
        y = x * 2
    if not WRONG:
        x.record_stream(side)
    del x
    return y, torch.zeros(77, device="cuda")  # freed_while_in_use


@CASES.append
def halves_of_one_tensor():
    x = torch.zeros(8, 8, device="cuda")
    side.wait_stream(main)
    x[:, :4] += 1
    with torch.cuda.stream(side):
        x[:, 3 if WRONG else 4 :] += 1  # halves_of_one_tensor
    return x


@CASES.append
def early_read_of_pinned_memory():
    back = torch.empty(64, pin_memory=True)
    back.copy_(torch.ones(64, device="cuda"), non_blocking=True)  # early_read_of_pinned_memory
    if not WRONG:
        main.synchronize()
    return back.sum()


@CASES.append
def left_unwritten():
    fill[(1,)](x := torch.empty(100, device="cuda"), 99 if WRONG else 100)
    return x.sum()  # left_unwritten


@CASES.append
def unwritten_after_reuse_and_conversion():
    torch.ones(10, 12, device="cuda")
    x = torch.empty(10, 12, device="cuda")
    x[:, :11] = 1
    moved = x.T.contiguous().half()
    return moved[: 12 if WRONG else 11] * 2  # unwritten_after_reuse_and_conversion


@CASES.append
def in_a_graph():
    x, graph, other = torch.ones(32, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        other.wait_stream(capturing := torch.cuda.current_stream())
        with torch.cuda.stream(other):
            x += 1
        if not WRONG:
            capturing.wait_stream(other)
        y = x * 2  # in_a_graph
        capturing.wait_stream(other)
    graph.replay()
    return graph, x, y


for case in CASES:
    kept = case()
    torch.cuda.synchronize()
