"""Products of fp8 and fp4 matrices with the chip's own formats, against float64; and what a chip refuses."""

import pytest
import torch
from torch.nn import functional

ARCH = torch.cuda.get_device_properties(0).gcnArchName.partition(":")[0]
OCP, FNUZ = (torch.float8_e4m3fn, torch.float8_e5m2), (torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)
(E4M3, E5M2), (FOREIGN, _) = (FNUZ, OCP) if ARCH == "gfx942" else (OCP, FNUZ)
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
M, N, K = 48, 80, 384
ONE = torch.ones((), device="cuda")


def matrix(rows, dtype, depth=K):
    """On the GPU, and its values."""
    if dtype != torch.float4_e2m1fn_x2:
        codes = torch.randn(rows, depth).to(dtype)
        return codes.cuda(), codes.double()
    codes = torch.randint(16, (rows, depth), dtype=torch.uint8)
    return (codes[:, ::2] | codes[:, 1::2] << 4).cuda().view(dtype), E2M1[codes.long()].double()


def assert_near(found, expected):
    """But for the rounding to its type, and for sums that keep 13 bits of their largest term."""
    relative, absolute = torch.finfo(found.dtype).eps, expected.abs().max().item() * 2**-13
    torch.testing.assert_close(found.cpu().double(), expected, rtol=relative, atol=absolute)


def by_tensor():
    for types, depth in (((E4M3, E4M3), K), ((E5M2, E4M3), 48)):
        (a, left), (b, right) = matrix(M - 1, types[0], depth), matrix(N, types[1], depth)
        found = torch._scaled_mm(a, b.T, ONE / 2, ONE * 3, out_dtype=torch.float32)
        assert_near(found, left @ right.T * 1.5)


def by_row():
    (a, left), (b, right) = matrix(M, E4M3), matrix(N, E4M3)
    rows, columns, bias = torch.rand(M, 1), torch.rand(1, N), torch.randn(N).bfloat16()
    found = torch.empty(M, N, dtype=torch.bfloat16, device="cuda")
    torch._scaled_mm(a, b.T, rows.cuda(), columns.cuda(), bias.cuda(), out=found)
    assert_near(found, left @ right.T * rows * columns + bias)


def by_block(dtype):
    (a, left), (b, right) = matrix(M, dtype), matrix(N, dtype)
    exponents = [torch.randint(-3, 3, (rows, K // 32)) for rows in (M, N)]
    scales = [(each + 127).to(torch.uint8).cuda().view(torch.float8_e8m0fnu) for each in exponents]
    kind = functional.ScalingType.BlockWise1x32
    found = functional.scaled_mm(a, b.T, scales[0], kind, scales[1], kind)
    factors = [2.0 ** each.repeat_interleave(32, 1) for each in exponents]
    assert_near(found, (left * factors[0]) @ (right * factors[1]).T)


def refusals():
    a, foreign = matrix(N, E4M3)[0], matrix(N, FOREIGN)[0]
    for message, arguments in {
        "NOT_SUPPORTED": (foreign, foreign.T, ONE, ONE, None, None, torch.float16),
        "divisible by 16": (a, a[:-1].T, ONE, ONE),
        "Invalid scaling": (a, a.T, ONE.expand(2), ONE),
        "Bias is not": (a, a.T, ONE, ONE, ONE.expand(N), None, torch.float32),
    }.items():
        with pytest.raises(RuntimeError, match=message):
            torch._scaled_mm(*arguments)


torch.manual_seed(0)
if ARCH not in ("gfx942", "gfx950", "gfx1201"):
    with pytest.raises(RuntimeError, match="no fp8 instructions"):
        by_tensor()
    raise SystemExit
by_tensor(), by_row(), refusals()
if ARCH == "gfx950":
    by_block(E4M3), by_block(torch.float4_e2m1fn_x2)
else:
    with pytest.raises(NotImplementedError, match="only supported on gfx950"):
        by_block(E4M3)
