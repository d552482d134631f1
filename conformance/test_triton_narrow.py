"""Triton's and Gluon's products of fp8 and fp4, and loads to LDS, on the chips that have them."""

import re

import pytest

from wavetank.frontends import testing
from wavetank.frontends.triton import on

torch = pytest.importorskip("torch", reason="it needs the triton extra")
triton = pytest.importorskip("triton", reason="it needs the triton extra")
gluon = pytest.importorskip("triton.experimental.gluon")
gl = pytest.importorskip("triton.experimental.gluon.language")
tl = triton.language

pytestmark = pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
FP8 = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2}


@triton.jit
def tile(start, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return start + tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]


def operand(kind):
    """64 rows of 128 small values, whose sums are exact: the codes, and the values."""
    codes = torch.randint(16, (64, 128), dtype=torch.uint8)
    values = E2M1[codes.long()]
    return codes[:, ::2] | codes[:, 1::2] << 4 if kind == "e2m1" else values.to(FP8[kind]), values.double()


@triton.jit
def product(a, b, c):
    tl.store(tile(c, 64, 64), tl.dot(tl.load(tile(a, 64, 128)), tl.load(tile(b, 64, 128)).T))


@pytest.mark.parametrize("chip", ["mi355x", "rx9070xt"])
def test_a_product_of_fp8(chip):
    (a, left), (b, right), c = operand("e4m3"), operand("e5m2"), torch.empty(64, 64)
    with on(chip), testing.no_findings():
        compiled = product[(1,)](a, b, c)
    assert torch.equal(c.double(), left @ right.T)
    assert re.search(r"v_(mfma|wmma)\w*(f8f6f4|[fb][pf]8_[fb][pf]8)", compiled.asm["amdgcn"])


@triton.jit
def scaled_product(a, b, a_scales, b_scales, c, KIND: tl.constexpr, BYTES: tl.constexpr):
    left, right = tl.load(tile(a, 64, BYTES)), tl.load(tile(b, 64, 64))
    of_left, of_right = tl.load(tile(a_scales, 64, 4)), tl.load(tile(b_scales, 64, 4))
    tl.store(tile(c, 64, 64), tl.dot_scaled(left, of_left, KIND, right.T, of_right, "e2m1"))


@pytest.mark.parametrize(
    ("chip", "kind", "side"), [("mi355x", "e2m1", 16), ("mi355x", "e4m3", 32), ("rx9070xt", "e2m1", 16)]
)
def test_a_product_with_block_scales(chip, kind, side):
    (a, left), (b, right), c = operand(kind), operand("e2m1"), torch.empty(64, 64)
    scales = torch.randint(126, 129, (2, 64, 4), dtype=torch.uint8)
    with on(chip), testing.no_findings():
        compiled = scaled_product[(1,)](a, b, *scales, c, kind, a.shape[1], matrix_instr_nonkdim=side)
    factors = 2.0 ** (scales.double() - 127).repeat_interleave(32, 2)
    assert torch.equal(c.double(), (left * factors[0]) @ (right * factors[1]).T)
    assert (f"v_mfma_scale_f32_{side}x{side}" in compiled.asm["amdgcn"]) == (chip == "mi355x")


@gluon.jit
def through_lds(source, target, WAITS: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([4], [64], [4], [0])
    places = gl.arange(0, 1024, layout=layout)
    held = gl.allocate_shared_memory(gl.float32, [1024], gl.SwizzledSharedLayout(1, 1, 1, order=[0]))
    gl.amd.cdna4.async_copy.buffer_load_to_shared(held, source, places)
    gl.amd.cdna4.async_copy.commit_group()
    if WAITS:
        gl.amd.cdna4.async_copy.wait_group(0)
    gl.store(target + places, gl.amd.cdna4.async_copy.load_shared_relaxed(held, layout))


def test_gluon_must_wait_for_its_loads_to_lds():
    source, target = torch.randn(2, 1024)
    with on("mi355x"):
        with testing.no_findings():
            compiled = through_lds[(1,)](source, target, WAITS=True)
        assert torch.equal(source, target) and re.search(
            r"buffer_load_dwordx4 .* lds", compiled.asm["amdgcn"]
        )
        with pytest.raises(AssertionError, match="wait"), testing.no_findings():
            through_lds[(1,)](source, target, WAITS=False)
