import numpy as np
import pytest
from PIL import Image as Picture

KERNELS = """
kernel void shift(read_only image2d_t from, sampler_t how, write_only image2d_t to) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imagef(to, at, read_imagef(from, how, (float2)(at.x + 1.5f, at.y + 0.5f) / 8));
}
kernel void invert(global uchar *bytes) { bytes[get_global_id(0)] ^= 255; }
"""
PIXELS = np.random.default_rng(0).integers(0, 256, (8, 8, 4), np.uint8)
SHIFT = "shift.cl --kernel shift --grid 1 --block 8,8"
SAMPLER = "--arg 'Sampler(linear, repeat, normalized, lod_bias=-1)'"


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    (tmp_path / "shift.cl").write_text(KERNELS)
    Picture.fromarray(PIXELS).save(tmp_path / "in put.png")
    np.save(tmp_path / "in.npy", PIXELS)


@pytest.mark.parametrize(
    ("verb", "source"),
    [("run", "'in put.png'"), ("check", "'rgba16f+mips=in put.png'"), ("profile", "in.npy")],
)
def test_a_picture_in_and_a_picture_out(command, verb, source):
    outcome = command(f"{verb} {SHIFT} --arg {source} {SAMPLER} --arg 'rgba8[8,8]' --save to=out.png")
    assert outcome.status == 0, outcome
    assert np.array_equal(Picture.open("out.png"), np.roll(PIXELS, -1, axis=1))


def test_a_fill_and_the_summary(command):
    line = f"run {SHIFT} --arg 'rgba8[8,8]=1,0,0.2,1' {SAMPLER} --arg 'rgba32f[8,8]' --save 2=out.npy"
    assert "2 to f32[8,8,4] yes 0 1 1 0 0.2 1" in command(line).words
    assert np.array_equal(np.load("out.npy"), np.tile(np.float32([1, 0, 0.2, 1]), (8, 8, 1)))


def test_a_pointer_takes_a_picture_as_bytes(command):
    command("run shift.cl --kernel invert --grid 1 --block 256 --arg 'in put.png' --save 0=out.png")
    assert np.array_equal(Picture.open("out.png"), ~PIXELS)


def test_bad_input(refused):
    for arguments, words in [
        (f"--arg 7 {SAMPLER} --arg 'r8[8,8]'", "takes an image, such as in.png"),
        ("--arg in.npy --arg 7 --arg 'r8[8,8]'", "takes a sampler, such as"),
        ("--arg 'rgb8[8,8]'", "'rgb8' is not a supported image format"),
        ("--arg rgba8", "needs a size or a file"),
        ("--arg 'rgba8[8,99999]'", "at most 16,384 texels wide"),
        ("--arg missing.png", "cannot read missing.png"),
        ("--arg in.npy --arg 'sampler(cubic)'", "'cubic' is no setting of a sampler"),
        (f"--arg 'in put.png' {SAMPLER} --arg 'r8[8,8]' --save 'to=in put.png'", "would replace the input"),
    ]:
        assert words in " ".join(refused(f"run {SHIFT} {arguments}").split())
