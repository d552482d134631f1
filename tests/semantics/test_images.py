"""Every image format, every sampler setting, and descriptors that are wrong."""

import itertools
import math
from dataclasses import replace

import pytest

import wavetank as wt
from tests.semantics.bench import RDNA, Bench
from tests.semantics.cases import images as cases
from tests.semantics.cases.images import VGPRS, Use, bind, draw_image, draw_sampler
from tests.semantics.reference.floats import F32
from tests.semantics.reference.formats import Format
from tests.semantics.reference.images import BORDER, EDGE, TYPES, WRAP, Image, Sampler
from wavetank.native.structs import size_of
from wavetank.semantics.memory.images.state import STAGING_BYTES, Texture
from wavetank.semantics.state import Access

RGBA8, R32 = Format("8_8_8_8", "UNORM"), Format("32", "FLOAT")
PLANE = Use("2D")
ONE_OF_EACH = ["gfx803", "gfx900", "gfx1010", "gfx1100", "gfx1201"]


def bench_of(target, lanes=None):
    return Bench(target, lanes, vgprs=VGPRS, memory=True)


@pytest.mark.parametrize("target", ONE_OF_EACH[1:])  # gfx8 numbers them as gfx9 does.
def test_every_format_is_loaded_and_stored(target):
    with bench_of(target) as bench:
        for format in cases.image_formats(bench, PLANE):
            image = draw_image(bench, PLANE, format, srgb=False)
            is_byte = format.widths[0] == 8 and format.kind == "UNORM"
            for each in [image, *[replace(image, srgb=True)] * is_byte]:
                cases.load(bench, "image_load", use=PLANE, image=each)
                cases.store(bench, "image_store", use=PLANE, image=each)


@pytest.mark.parametrize("dimension", TYPES)
def test_every_address_mode_with_every_filter(dimension):
    with bench_of("gfx1010") as bench:
        use, pairs = Use(dimension), []
        for mode, linear, unnormalized in itertools.product(range(8), (0, 1), (False, True)):
            settings = {"clamps": (mode,) * 3, "magnifies": linear, "shrinks": linear}
            sampler = replace(draw_sampler(bench), unnormalized=unnormalized, **settings)
            pairs.append((draw_image(bench, use, RGBA8), sampler))
        cases.sample(bench, "image_sample_l", use, pairs)


@pytest.mark.parametrize("target", RDNA[:-1])  # gfx12 has no packed form.
@pytest.mark.parametrize("nsa", [False, True])
def test_claim_29_scattered_address_registers_give_what_packed_ones_do(target, nsa):
    """The bench is seeded, so both forms get the same images, coordinates and expected values."""
    with bench_of(target) as bench:
        cases.sample(bench, "image_sample_l", Use("3D", nsa=nsa))
        cases.load(bench, "image_load_mip", mip=True, use=Use("2D_ARRAY", nsa=nsa))
        assert all(("[v23, v22" in wave.text) == nsa for wave in bench._waves)


def sample_one(bench, image, sampler, x, texels):
    w = bind(bench, image, exec=1)
    w.set_scalar(16, sampler.descriptor(bench.generation), 4)
    w.memory.view("u4")[: len(texels)] = texels
    Use("1D", 1).execute(bench, w, "image_sample_lz", 1, [[F32.round(x)]] * w.lanes)
    return w


def test_the_edges_of_filtering():
    line, nan, one, two = Image("1D", R32, (4, 1, 1), tiled=False), 0x7FC00000, F32.round(1), F32.round(2)
    linear, point = Sampler(magnifies=1, unnormalized=True), Sampler(unnormalized=True)
    rows = [
        (linear, 1.5, [nan, two, nan, nan], two),  # A texel with no weight does not count.
        (linear, 0.5 + 0.3, [0, one], F32.round(77 / 256)),  # A weight has eight bits.
        (point, 0.999, [one, two], two),  # So has the coordinate of a point sample.
        (point, 0.5, [1], 0),  # A denormal is flushed.
        (point, 0.5, [0x80000000], 0x80000000),
        (point, math.nan, [two], two),
        (point, math.inf, [0, 0, 0, two], two),
        (point, -1e30, [two], two),
        (replace(point, clamps=(BORDER,) * 3, border=2), 1e30, [], one),
        (Sampler((WRAP,) * 3), 65536.75, [0, 0, 0, two], two),
    ]
    with bench_of("gfx1010") as bench:
        for sampler, x, texels, expected in rows:
            sample_one(bench, line, sampler, x, texels).write(0, [expected])


@pytest.mark.parametrize("target", ONE_OF_EACH)
def test_a_descriptor_of_zeros_reads_zeros_and_drops_writes(target):
    with bench_of(target) as bench:
        for mnemonic in ("image_load", "image_sample_lz", "image_get_resinfo", "image_store"):
            w = bench.wave()
            w.set_scalar(8, 0, 12)
            PLANE.execute(bench, w, mnemonic, 4, [[0] * (2 - ("resinfo" in mnemonic))] * w.lanes)
            if "store" not in mnemonic:
                w.write(0, [0] * w.lanes, 128)


@pytest.mark.parametrize("target", ["gfx900", "gfx1010"])
def test_a_wrong_descriptor_is_named(target):
    image, fault, refusal = Image("2D", RGBA8, (8, 8, 1)), wt.KernelFault, wt.UnsupportedInstruction
    # The first bit, the width and the value of a field. The sampler follows the image's 256 bits.
    flaws = [
        ([(124, 4, 0)], fault, "has the type 0"),
        ([(108, 4, 2)], fault, "base level 2"),
        ([(96, 3, 2)], fault, "dst_sel 2"),
        ([(0, 40, 1 << 30)], fault, "out-of-bounds 4-byte read at 0x4000000000"),
        ([(256 + 29, 2, 3)], fault, "filter mode 3"),
        ([(124, 4, 11)], refusal, "cube maps"),
        ([(52, 8, 169)], refusal, "image format 169"),
        ([(116, 5, 27)], refusal, "tiling mode 27"),
        ([(64, 12, 4095), (78, 14, 16383), (124, 4, 10), (128, 13, 8191)], refusal, "the limit is"),
        ([(256, 3, BORDER), (256 + 126, 2, 3)], refusal, "border colours"),
        ([(256 + 9, 3, 4), (256 + 86, 2, 3)], refusal, "anisotropic filtering (16:1)"),
    ]
    with bench_of(target) as bench:
        for fields, *error in flaws:
            w = bench.wave()
            bits = (
                image.descriptor(target, w.address) | Sampler((EDGE,) * 3).descriptor(bench.generation) << 256
            )
            for first, width, value in fields:
                bits = bits & ~((1 << width) - 1 << first) | value << first
            w.set_scalar(8, bits, 12)
            PLANE.execute(bench, w, "image_sample", 4, [[0, 0]] * w.lanes)
            w.error = tuple(error)
        w = bind(bench, replace(image, format=Format("16", "UINT")))
        Use("2D", 1).execute(bench, w, "image_atomic_add", 1, [[0, 0]] * w.lanes)
        w.error = fault, "as wide as a texel, which here has 2 bytes"
        w = bind(bench, image)
        PLANE.execute(bench, w, "image_load", 5, [[0, 0]] * w.lanes, " tfe")
        w.error = refusal, "partially resident"


def test_the_working_space_fits_in_an_access():
    assert STAGING_BYTES + size_of(Texture) <= 4 * len(Access().data)


def test_the_longest_scattered_address():
    with bench_of("gfx1030") as bench:
        cases.sample(bench, "image_sample_c_d_cl_o", Use("3D", nsa=True))
        assert "v13, v12]" in bench._waves[0].text
