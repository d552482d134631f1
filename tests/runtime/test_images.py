"""Images as a user meets them: from arrays and files, through OpenCL kernels, and back."""

import functools
import struct
import zlib

import numpy as np
import pytest
from PIL import Image as Picture

import wavetank as wt
from wavetank.studies import portability

SOURCE = """
kernel void copy(read_only image2d_t from, write_only image2d_t to) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imagef(to, at, read_imagef(from, at));
}
kernel void sample(read_only image2d_t image, sampler_t how, global float2 *at, float level,
                   global float4 *out) {
  out[get_global_id(0)] = read_imagef(image, how, at[get_global_id(0)], level);
}
kernel void kinds(read_only image1d_t a, read_only image1d_array_t b, read_only image1d_buffer_t c,
                  read_only image2d_array_t d, read_only image3d_t e, global float *out) {
  float found[] = {
    read_imagef(a, 3).x, read_imagef(b, (int2)(3, 1)).x, read_imagef(c, 3).x,
    read_imagef(d, (int4)(3, 2, 1, 0)).x, read_imagef(e, (int4)(3, 2, 1, 0)).x,
    get_image_width(a), get_image_array_size(b), get_image_width(c), get_image_array_size(d),
    get_image_depth(e), read_imagef(c, 9).x, read_imagef(e, (int4)(0, 0, 2, 0)).x};
  for (int i = 0; i < 12; i++) out[i] = found[i];
}
kernel void racy(write_only image2d_t to) {
  write_imagef(to, (int2)(0, 0), (float4)(1, get_group_id(0), 0, 1));
}
kernel void undefined(write_only image2d_t to) {
  local volatile float never[4];
  write_imagef(to, (int2)(get_global_id(0), 0), (float4)(1, never[get_global_id(0)], 0, 1));
}
kernel void blur_in_place(read_only image2d_t from, write_only image2d_t to, sampler_t how) {
  int x = get_group_id(0);
  write_imagef(to, (int2)(x, 0), read_imagef(from, how, (float2)(x + 1, 0.5f)));
}
"""
FLAGS = ["-cl-std=CL2.0"]
PIXELS = np.random.default_rng(0).integers(0, 256, (11, 21, 4), np.uint8)


@functools.cache
def module(chip="rx5700xt"):
    return wt.Device(chip).compile(SOURCE, lang="opencl", flags=FLAGS)


@pytest.fixture
def gpu():
    return module().device


@pytest.mark.parametrize("chip", ["rx590", "vega64", "mi210", "rx5700xt", "rx6900xt", "rx7900xtx"])
def test_every_kind_on_every_generation(chip):
    gpu, numbers, out = module(chip).device, np.arange(2 * 3 * 5, dtype=np.float32), np.zeros(12, np.float32)
    shapes = {"1d": (30,), "1d_array": (6, 5), "1d_buffer": (9,), "2d_array": (2, 3, 5), "3d": (2, 3, 5)}
    images = [gpu.image(np.resize(numbers, shape), kind=kind) for kind, shape in shapes.items()]
    module(chip)["kinds"][1, 1](*images, out)
    assert out.tolist() == [3, 8, 3, 28, 28, 30, 6, 9, 2, 2, 0, 0]


@pytest.mark.parametrize("way", ["__call__", "check", "profile"])
def test_a_copy_between_formats(gpu, way):
    """The grid is larger than the images, so some loads and stores are out of range."""
    source, target = gpu.image(PIXELS, "bgra8_unorm"), gpu.image((11, 21), "rgba32_float", tiled=False)
    outcome = getattr(module()["copy"][(3, 2), (8, 8)], way)(source, target)
    assert way != "check" or outcome == []
    assert np.array_equal(target.numpy(), PIXELS[..., [2, 1, 0, 3]] / np.float32(255))


def test_an_estimate_leaves_an_image_alone(gpu):
    target = gpu.image((11, 21))
    assert module()["copy"][(3, 2), (8, 8)].estimate(gpu.image(PIXELS), target).cycles > 0
    assert not target.numpy().any()


def test_every_srgb_value_survives_linear_light(gpu):
    bytes_ = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(4, 2)
    linear, again = gpu.image((16, 16), "rgba32f"), gpu.image((16, 16), "rgba8_srgb")
    copy = module()["copy"][(2, 2), (8, 8)]
    copy(gpu.image(bytes_, "rgba8_srgb"), linear)
    copy(linear, again)
    assert linear.numpy()[8, 0] == pytest.approx([0.2158605] * 3 + [128 / 255], rel=1e-6)
    assert np.array_equal(again.numpy(), bytes_)


def test_levels_are_averages_and_blend(gpu):
    image = gpu.image(np.arange(16, dtype=np.float32).reshape(4, 4), levels="all")
    assert [image.numpy(level).tolist() for level in (1, 2)] == [[[2.5, 4.5], [10.5, 12.5]], [[7.5]]]
    how, out = gpu.sampler(normalized=True, mip_filter="linear"), np.zeros(4, np.float32)
    for level, expected in ((0, 0), (1, 2.5), (1.25, 3.75), (9, 7.5)):
        module()["sample"][1, 1](image, how, np.float32([0.1, 0.1]), level, out)
        assert out.tolist() == [expected, 0, 0, 1]


def test_a_block_is_a_tile(gpu):
    tiles = np.arange(6, dtype=np.uint32).reshape(2, 3).repeat(8, 0).repeat(8, 1)
    assert gpu.image(tiles).blocks().view(np.uint32).tolist() == [[number] * 64 for number in range(6)]


def test_check_finds_bugs_through_images(gpu):
    image = gpu.image((4, 4))
    assert [found.kind for found in module()["racy"][2, 1].check(image)] == ["race"]
    assert [found.kind for found in module()["undefined"][1, 4].check(image)] == ["uninitialized"]
    assert module()["undefined"][1, 4].check(gpu.image((4, 4), "r8")) == []
    # Group 0 reads texels 0 and 1, and group 1 writes the second.
    how, noise = gpu.sampler("linear"), gpu.image(PIXELS)
    assert [found.kind for found in module()["blur_in_place"][2, 1].check(noise, noise, how)] == ["race"]


def test_an_image_moves_to_another_chip(gpu):
    assert np.array_equal(gpu.image(PIXELS).copy(module("vega64").device), PIXELS)


@pytest.mark.parametrize(
    ("given", "format", "name", "stored"),
    [
        (np.uint8([[[1, 2, 3]]]), None, "rgba8_unorm", [1, 2, 3, 255]),
        (np.int16([[[1, -2]]]), None, "rg16_snorm", [1, -2]),
        (np.array([[[0.5, -1, 2, np.nan]]]), "RGBA8", "rgba8_unorm", [128, 0, 255, 0]),
        (np.array([[[0.5, 0, 1]]]), "rgba8unorm-srgb", "rgba8_srgb", [188, 0, 255, 255]),
        (np.array([[[0.1, 7]]]), "rg16f", "rg16_float", [np.float16(0.1), 7]),
        ([[-5]], "R32i", "r32_sint", -5),
        (np.array([[258]], ">u2"), "r16ui", "r16_uint", 258),
    ],
)
def test_what_an_array_becomes(gpu, given, format, name, stored):
    image = gpu.image(given, format)
    assert (str(image.format), image.numpy()[0, 0].tolist()) == (name, stored)


def test_one_colour_fills_an_image(gpu):
    image = gpu.image((2, 3), "rgba16_float")
    image.write((0.25, 0.5, 1))
    assert image.numpy().tolist() == [[[0.25, 0.5, 1, 1]] * 3] * 2


def test_png_files(gpu, tmp_path):
    path = tmp_path / "a picture.PNG"
    gpu.image(PIXELS, "bgra8").save(path)
    assert np.array_equal(Picture.open(path), PIXELS[..., [2, 1, 0, 3]])
    assert np.array_equal(gpu.image(path, "bgra8_srgb"), PIXELS)
    gpu.image(path, "rgba16_float").save(path)
    assert np.array_equal(gpu.image(str(path), "bgra8"), PIXELS)
    grey = np.uint16([[0, 1, 65535]])
    gpu.image(grey).save(path)
    assert np.array_equal(gpu.image(path, "r16"), grey)
    Picture.fromarray(PIXELS[..., :3]).quantize(4).save(path)
    assert np.array_equal(gpu.image(path), Picture.open(path).convert("RGBA"))


@pytest.mark.parametrize(("kind", "channels"), [(2, [0, 1, 2, 3]), (4, [0, 0, 0, 1]), (6, [0, 1, 2, 3])])
def test_png_files_keep_all_sixteen_bits(gpu, tmp_path, kind, channels):
    """`kind` is PNG's colour type: RGB, grey with alpha, or RGBA."""

    def chunk(name, data):
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    stored = np.random.default_rng(0).integers(0, 65536, (3, 5, {2: 3, 4: 2, 6: 4}[kind]), np.uint16)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in stored))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 5, 3, 16, kind, 0, 0, 0))
    (path := tmp_path / "deep.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )
    expected = np.pad(stored, [(0, 0), (0, 0), (0, 1)], constant_values=65535)[..., channels]
    for format in (None, "rgba16_unorm", "rgba32_uint"):
        assert np.array_equal(gpu.image(path, format), expected)
    assert np.array_equal(gpu.image(path, "rgba8_uint"), expected >> 8)


def test_files_that_are_no_pictures(gpu, tmp_path):
    path = tmp_path / "a.png"
    gpu.image(PIXELS).save(path)
    for data, words in ((path.read_bytes()[:200], "damaged"), (b"GIF89a", "not a PNG"), (b"", "not a PNG")):
        path.write_bytes(data)
        with pytest.raises(wt.FileError, match=words):
            gpu.image(path)
    Picture.new("1", (20000, 1)).save(path)
    with pytest.raises(wt.FileError, match="the limit is 16,384"):
        gpu.image(path)
    with pytest.raises(wt.FileError, match=r"\.png or \.npy"):
        gpu.image(PIXELS).save(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda gpu: gpu.image(PIXELS, "rgb8"), "'rgb8' is not a supported image format"),
        (lambda gpu: gpu.image(PIXELS, "rgba32_unorm"), "not a supported"),
        (lambda gpu: gpu.image(PIXELS, "rg8"), "ends in 4 channels, but rg8_unorm has 2"),
        (lambda gpu: gpu.image(PIXELS, "rgba8_sint"), "stores -128 to 127"),
        (lambda gpu: gpu.image(np.zeros((2, 2))), "no image format stores float64"),
        (lambda gpu: gpu.image(np.zeros((2, 2)), "r8_uint"), "takes an array of uint8"),
        (lambda gpu: gpu.image(np.zeros((0, 2), np.uint8)), "none of them 0"),
        (lambda gpu: gpu.image(None), "takes numbers, not None"),
        (lambda gpu: gpu.image((2, 16385)), "at most 16,384 texels wide"),
        (lambda gpu: gpu.image((8192, 1024, 1024), "r8"), "at most 2,147,483,648 texels"),
        (lambda gpu: gpu.image((8, 16384, 16384), "rgba32f"), "cannot allocate"),
        (lambda gpu: gpu.image((4, 4), levels=4), "levels must be a whole number from 1 to 3"),
        (lambda gpu: gpu.image((4, 4), kind="cube"), "kind is one of"),
        (lambda gpu: gpu.image((4, 4), kind="3d"), r"has the size \(depth, height, width\)"),
        (lambda gpu: gpu.image((4, 4)).write(PIXELS), r"has the shape \(4, 4, 4\)"),
        (lambda gpu: gpu.image((4, 4)).numpy(1), "level must be"),
        (lambda gpu: gpu.sampler("cubic"), "filter is one of nearest, point, linear"),
        (lambda gpu: gpu.sampler(address="repeat"), "needs normalized coordinates"),
        (lambda gpu: gpu.sampler(max_lod=float("nan")), "max_lod is a number"),
        (lambda gpu: wt.Device("mi300x").image((4, 4)), r"mi300x \(gfx942\) has no image instructions"),
        (lambda gpu: module()["racy"][1, 1](PIXELS), r"takes an image from gpu.image"),
        (lambda gpu: module()["racy"][1, 1](gpu.image((4,))), 'kind="2d", not a 1d image'),
        (lambda gpu: module()["racy"][1, 1](module("vega64").device.image((4, 4))), "another device"),
        (lambda gpu: module()["blur_in_place"][1, 1](*[gpu.image((4, 4))] * 3), "takes a sampler"),
    ],
)
def test_bad_input(gpu, make, words):
    with pytest.raises(wt.Error, match=words):
        make(gpu)


def test_a_freed_image(gpu):
    image = gpu.image((4, 4))
    image.free()
    with pytest.raises(wt.LaunchError, match="the image has been freed"):
        module()["racy"][1, 1](image)


def test_a_portable_check_leaves_out_chips_without_images():
    names = [variant.device for variant in portability.variants_for([wt.Device().image((4, 4))])]
    without = ("mi300x", "mi355x")
    assert names == [variant.device for variant in portability.variants() if variant.device not in without]


def test_an_image_serves_as_a_hip_texture_and_a_surface():
    gpu = wt.Device("rx5700xt")
    source = """
    __global__ void between(hipTextureObject_t from, hipSurfaceObject_t to) {
      surf2Dwrite(tex2D<float>(from, threadIdx.x + 1.0f, 1.0f), to, 4 * threadIdx.x, 0);
    }"""
    image, means = gpu.image(np.float32([[0, 4, 8], [2, 6, 10]])), gpu.image((1, 2), "r32_float")
    gpu.compile(source, lang="hip")["between"][1, 2](image.texture(gpu.sampler("linear")), means)
    assert means.numpy().tolist() == [[3, 7]]
    assert (
        image.texture(how := gpu.sampler("linear")).copy().descriptor[12:16].tolist()
        == how.descriptor_for(gpu.target).tolist()
    )
    with pytest.raises(wt.LaunchError, match="takes a sampler"):
        image.texture("linear")
