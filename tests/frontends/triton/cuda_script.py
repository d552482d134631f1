"""Run under wavetank by test_triton.py. It is written as for a GPU, and each assertion holds on one."""

import io
import pickle
import threading

import pytest
import torch
import triton
import triton.language as tl

before = torch.ones(4)
assert (before * 2).device.type == "cpu" and torch.cuda.is_available() and torch.version.hip
gpu = torch.device("cuda", torch.cuda.current_device())

made = [
    torch.zeros(4, device="cuda"),
    torch.randn(4, device=0, generator=torch.Generator(device="cuda")),
    torch.tensor([1.0], device="cuda:0"),
    torch.empty_like(before, device=gpu),
    before.new_ones(4, device=gpu),
    before.type(torch.cuda.HalfTensor),
    before.cuda(non_blocking=True),
    before.to("cuda", torch.float16),
    before.to(device=gpu) * 2,
    torch.ones(4, pin_memory=True).pin_memory().to(gpu)[1:],
    torch.nn.Linear(2, 2).cuda().weight,
    torch.nn.Linear(2, 2, device=gpu).to(gpu).weight,
]
with torch.device("cuda"):
    made.append(torch.ones(4))
thread = threading.Thread(target=lambda: made.append(torch.ones(4, device="cuda")))
thread.start()
thread.join()
assert len(made) == 14
for tensor in made:
    assert tensor.is_cuda and tensor.device == gpu and not tensor.cpu().is_cuda
assert not before.is_cuda and made[0].cuda() is made[0] and before.cpu() is before
assert torch.nn.Linear(2, 2).cuda().cpu().weight.is_cpu
before.cuda().zero_()
made[0].cpu().add_(1)
assert before.sum() == 4 and made[0].sum() == 0
with pytest.raises(Exception, match=r"cuda:1|device ordinal"):
    torch.ones(1, device="cuda:1")

saved = io.BytesIO()
torch.save(made[0], saved)
saved.seek(0)
assert torch.equal(torch.load(saved, map_location="cuda"), made[0])
assert pickle.loads(pickle.dumps(torch.zeros)) is torch.zeros
with torch.autocast("cuda"):
    assert (made[-1][None] @ made[-1][:, None]).dtype == torch.float16
bias = torch.zeros(2, dtype=torch.float16, device=gpu, requires_grad=True)
torch.nn.functional.layer_norm(bias.new_ones(3000, 2), (2,), bias.new_ones(2), bias).sum().backward()
assert bias.grad.tolist() == [3000, 3000]  # A sum in float16 stops at 2048.
torch.cuda.manual_seed_all(1)
assert torch.cuda.get_device_properties(gpu).gcnArchName.startswith("gfx")


@triton.autotune([triton.Config({"PASSES": passes}) for passes in (30, 1, 10)], key=[], restore_value=["x"])
@triton.jit
def raise_by(x, table, amount, PASSES: tl.constexpr):
    """More passes give the same result, later."""
    place = tl.arange(0, 64)
    value = tl.load(x + place)
    for _ in range(PASSES):
        value = tl.load(x + place + (value > 1e9))
    other = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.store(x + place, value + amount[0] * amount[1] * tl.load(other + place))


x, other = torch.zeros(64, device="cuda"), torch.arange(64.0, device="cuda")
table = torch.tensor([other.data_ptr()], device="cuda")
raise_by[(1,)](x, table, (0.5, -4))
assert torch.equal(x, other * -2) and raise_by.best_config.kwargs == {"PASSES": 1}
raise_by[(0,)](x, table, (0.5, -4))

start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
torch.cuda.synchronize()
with torch.cuda.stream(torch.cuda.Stream()):
    start.record()
    raise_by[(1,)](x, table, (0.5, -4))
    end.record()
torch.cuda.synchronize()
print(start.elapsed_time(end), triton.testing.do_bench(lambda: raise_by[(1,)](x, table, (0.5, -4))))
