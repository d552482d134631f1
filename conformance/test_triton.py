"""Triton kernels against PyTorch, each with every check on."""

import re

import pytest

from tests.frontends.triton import test_checks
from wavetank import CompileError
from wavetank.frontends import testing
from wavetank.frontends.triton import on

torch = pytest.importorskip("torch", reason="it needs the triton extra")
triton = pytest.importorskip("triton", reason="it needs the triton extra")
tl = triton.language

CHIPS = ["mi355x", "mi300x", "mi210", "rx9070xt", "rx7900xtx"]
CHIPS += ["rx6900xt"] * triton.__version__.startswith("3.8")

pytestmark = pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")


@pytest.fixture(params=CHIPS, autouse=True)
def chip(request):
    torch.manual_seed(0)
    with on(request.param) as gpu:
        yield gpu


@triton.jit
def add(x, y, out, n, MASKED: tl.constexpr):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    total = tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n)
    if MASKED:
        tl.store(out + i, total, mask=i < n)
    else:
        tl.store(out + i, total)  # The dropped mask.


def test_vector_add():
    x, y, out = torch.randn(3, 1001)
    with testing.no_findings():
        add[(4,)](x, y, out, 1001, MASKED=True)
    assert torch.equal(out, x + y)


def test_check_finds_a_dropped_mask(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))  # A cached kernel may name another checkout's file.
    x, y, out = (torch.randn(1001) for _ in range(3))
    with pytest.raises(AssertionError, match="out-of-bounds in add") as failure, testing.no_findings():
        add[(4,)](x, y, out, 1001, MASKED=False)
    report = " ".join(str(failure.value).split())
    assert "write at offset 4004 of argument 'out'" in report and "# The dropped mask." in report


@triton.jit
def count(out):
    tl.atomic_add(out, 1.0)


def test_a_checked_block_follows_what_is_unwritten():
    with pytest.raises(AssertionError, match="uninitialized in count"), testing.no_findings():
        count[(1,)](torch.ones(1).new_empty(1))
    with testing.no_findings():
        count[(1,)](torch.empty(1).zero_())
        count[(1,)](torch.empty(1).copy_(torch.ones(1)))
        assert torch.vmap(lambda row: torch.empty_like(row).copy_(row))(torch.ones(2, 3)).sum() == 6


def test_an_atomic_on_the_last_half_of_a_storage():
    out = torch.zeros(3, dtype=torch.float16)
    count[(5,)](out[2:])
    assert out.tolist() == [0, 0, 5]


def test_each_bug_and_its_twin(chip):
    if chip.name == "mi300x":
        pytest.skip("tests/frontends/triton has this chip")
    test_checks.test_each_bug_is_found_and_told_in_tritons_terms(chip.name)
    test_checks.test_the_right_twins_are_clean(chip.name)


@triton.jit
def softmax(x, out, stride, n):
    column = tl.arange(0, 512)
    row = tl.load(x + tl.program_id(0) * stride + column, mask=column < n, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + tl.program_id(0) * n + column, powers / tl.sum(powers), mask=column < n)


def test_softmax_of_a_strided_view():
    x, out = torch.randn(20, 400)[3:, 5:386], torch.empty(17, 381)
    with testing.no_findings():
        softmax[(17,)](x, out, x.stride(0), 381)
    torch.testing.assert_close(out, torch.softmax(x, dim=1))


@triton.jit
def layer_norm(x, weight, bias, out, n, epsilon):
    column = tl.arange(0, 1024)
    place, inside = tl.program_id(0) * n + column, column < n
    row = tl.load(x + place, mask=inside, other=0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / n, 0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / n + epsilon)
    scaled = normal * tl.load(weight + column, mask=inside) + tl.load(bias + column, mask=inside)
    tl.store(out + place, scaled, mask=inside)


def test_layer_norm():
    x, out = torch.randn(2, 9, 900).bfloat16()
    weight, bias = torch.randn(2, 900).bfloat16()
    with testing.no_findings():
        layer_norm[(9,)](x, weight, bias, out, 900, 1e-5)
    expected = torch.nn.functional.layer_norm(x.float(), (900,), weight.float(), bias.float())
    torch.testing.assert_close(out, expected.bfloat16())


@triton.jit
def matmul(a, b, c, m, n, k):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(a + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0)
        right = tl.load(b + inner[:, None] * n + columns, mask=(inner[:, None] < k) & (columns < n), other=0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@pytest.mark.parametrize("chip", [*CHIPS, "mi100", "radeon8060s"], indirect=True)
def test_half_matmul(chip):
    a, b, c = torch.randn(100, 112).half(), torch.randn(112, 80).half(), torch.empty(100, 80).half()
    with testing.no_findings():
        compiled = matmul[(2, 2)](a, b, c, 100, 80, 112)
    torch.testing.assert_close(c, (a.double() @ b.double()).half())
    assert chip.name == "rx6900xt" or re.search("v_mfma|v_wmma", compiled.asm["amdgcn"])


@pytest.mark.skipif(not triton.__version__.startswith("3.8"), reason="only Triton 3.8 compiles for gfx1010")
def test_gfx1010_runs_all_but_a_half_matmul():
    with on("rx5700xt") as gpu:
        test_vector_add()
        test_layer_norm()
        with pytest.raises(CompileError, match="convert the operands to float32"):
            test_half_matmul(gpu)


@triton.jit
def causal_attention(q, k, v, out, length, scale):
    head, depth = tl.program_id(1) * length * 32, tl.arange(0, 32)[None, :]
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)
    queries = tl.load(q + head + rows[:, None] * 32 + depth)
    peak, weight = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 32), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * 64, 32):
        others = start + tl.arange(0, 32)
        place = head + others[:, None] * 32 + depth
        scores = tl.dot(queries, tl.trans(tl.load(k + place))) * scale
        scores = tl.where(others[None, :] <= rows[:, None], scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        shares, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total = tl.dot(shares.to(tl.float16), tl.load(v + place), total * fade[:, None])
        peak, weight = higher, weight * fade + tl.sum(shares, 1)
    tl.store(out + head + rows[:, None] * 32 + depth, total / weight[:, None])


def test_fused_attention():
    q, k, v, out = torch.randn(4, 2, 128, 32).half()
    with testing.no_findings():
        causal_attention[(2, 2)](q, k, v, out, 128, 32**-0.5)
    expected = torch.nn.functional.scaled_dot_product_attention(
        q.float(), k.float(), v.float(), is_causal=True
    )
    torch.testing.assert_close(out.float(), expected, atol=2e-3, rtol=2e-3)


@triton.jit
def step(x, out, SHIFT: tl.constexpr, SIZE: tl.constexpr):
    i = tl.arange(0, SIZE)
    tl.store(x + i, tl.load(x + i + SHIFT) + 1)
    tl.store(out + tl.arange(0, 1024), 7.0)


def test_spare_waves_that_load_a_small_block_do_not_race_with_its_update():
    x, out = torch.zeros(256), torch.zeros(1024)
    with testing.no_findings():
        step[(1,)](x, out, SHIFT=0, SIZE=1)
        step[(1,)](x, out, SHIFT=0, SIZE=64)
    assert x[:2].tolist() == [2, 1]
    with pytest.raises(AssertionError, match="race in step"), testing.no_findings():
        step[(1,)](x, out, SHIFT=1, SIZE=128)
