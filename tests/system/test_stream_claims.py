"""What AMD's slides say about DCC, the clients of L2 and the copy queue."""

from pathlib import Path

import numpy as np
import pytest

import wavetank as wt

SAXPY = Path(__file__).parents[2] / "examples" / "saxpy.hip"
SIDE = 64
KERNELS = """
#define PIXEL (int2)(get_global_id(0), get_global_id(1))
kernel void tiles(write_only image2d_t out) { write_imagef(out, PIXEL, PIXEL.x / 255.0f); }
kernel void scattered(write_only image2d_t out) {
    int2 pixel = PIXEL % 8 * 8 + PIXEL / 8;  // Each lane of a group is in another tile.
    write_imagef(out, pixel, pixel.x / 255.0f);
}
kernel void copy(read_only image2d_t in, write_only image2d_t out) {
    write_imagef(out, PIXEL, read_imagef(in, PIXEL));
}
"""
BLOCKS = SIDE * SIDE * 4 // 256


def kernel(gpu, name, wave=64, block=(8, 8)):
    return gpu.compile(KERNELS, lang="opencl", wave=wave)[name].ndrange((SIDE, SIDE), block)


def image(gpu, format="rgba8_unorm", **options):
    return gpu.image((SIDE, SIDE), format, **options)


def kinds(gpu):
    record = gpu.clock.record
    rows = sorted([*record.launches, *record.copies, *record.commands], key=lambda row: row.start)
    return [getattr(row, "kind", "launch") for row in rows]


def presented_bytes(gpu):
    return gpu.clock.record.commands[-1].details["bytes_displayed"]


@pytest.mark.parametrize(
    ("chip", "expected"),
    [
        ("vega64", ["clear", "decompress", "launch", "render fill", "decompress", "present"]),
        ("rx5700xt", ["clear", "launch", "render fill", "present"]),
    ],
)
def test_claim_32_vega_decompresses_before_a_shader_write_and_before_present(libraries, chip, expected):
    gpu = wt.Device(chip)
    stream, target = gpu.stream(), image(gpu)
    stream.clear(target, 0.5)
    stream.launch(kernel(gpu, "tiles"), target)
    stream.fill(target, 1, box=(0, 0, SIDE, 8))
    stream.present(target)
    assert kinds(gpu) == expected
    # A tile of the ramp has 4 x 64 x 3 bits and the headers, which take 4 sectors. A flat one takes 1.
    assert presented_bytes(gpu) == (256 * BLOCKS if chip == "vega64" else 32 * (4 * (BLOCKS - 8) + 8))


@pytest.mark.parametrize("chip", ["vega64", "rx5700xt"])
def test_claim_32_shaders_read_what_the_render_backends_compressed(libraries, chip):
    def bytes_read(dcc):
        gpu = wt.Device(chip)
        stream, source = gpu.stream(), image(gpu, dcc=dcc)
        stream.clear(source, 0.5)
        counters = stream.launch(kernel(gpu, "copy"), source, image(gpu, dcc=False)).counters
        assert kinds(gpu) == ["clear", "launch"]
        assert counters.get("dcc_bytes_saved", 0) == dcc * BLOCKS * (256 - 32)
        return counters["dram_bytes_read"]

    assert bytes_read(False) - bytes_read(True) == BLOCKS * (256 - 64)  # DRAM moves 64 B at least.


def stores(name, format="rgba8_unorm", **launch):
    gpu = wt.Device("rx5700xt")
    stream, target = gpu.stream(), image(gpu, format)
    stream.clear(target)
    profile = stream.launch(kernel(gpu, name, **launch), target)
    return profile, profile.counters["l2_bytes_read"] + profile.counters["l2_bytes_written"], target.numpy()


def test_claim_33_whole_tiles_move_fewer_bytes_than_scattered_stores(libraries):
    (tiles, few, picture), (scattered, many, same) = stores("tiles"), stores("scattered")
    np.testing.assert_array_equal(picture, same)
    assert (tiles.counters["dcc_partial_writes"], tiles.counters["l2_bytes_written"]) == (0, BLOCKS * 4 * 32)
    assert scattered.counters["dcc_partial_writes"] == SIDE * SIDE
    assert many > 50 * few
    assert scattered.cycles > tiles.cycles


@pytest.mark.parametrize(
    ("format", "wave", "block", "whole", "partial"),
    [
        ("rgba8_unorm", 64, (8, 8), BLOCKS, 0),
        ("rgba8_unorm", 32, (8, 8), 0, 2 * BLOCKS),
        ("rgba16_float", 32, (8, 8), 2 * BLOCKS, 0),
        ("rgba8_unorm", 64, (64, 1), 0, 8 * BLOCKS),
    ],
)
def test_claim_33_a_block_is_4_bytes_a_pixel_in_wave64_and_8_in_wave32(
    libraries, format, wave, block, whole, partial
):
    counters = stores("tiles", format, wave=wave, block=block)[0].counters
    assert (counters["dcc_whole_writes"], counters["dcc_partial_writes"]) == (whole, partial)


def saxpy(gpu, n):
    return gpu.compile(SAXPY)["saxpy"][n // 256, 256], 2.0, gpu.zeros(n), gpu.zeros(n), n


@pytest.mark.parametrize(
    ("chip", "flushed_after"),
    [("rx590", ["host to device", "write", "clear"]), ("vega64", ["host to device"]), ("rx5700xt", [])],
)
def test_claim_34_only_what_is_no_client_of_l2_needs_a_flush(chip, flushed_after):
    gpu = wt.Device(chip)
    stream, work = gpu.stream(), saxpy(gpu, 4096)
    stream.launch(*work)
    stream.upload(gpu.zeros(64), 1)
    stream.write(gpu.zeros(1), 1)
    stream.clear(image(gpu))
    again = stream.launch(*work).counters
    order = kinds(gpu)
    assert [order[index - 1] for index, kind in enumerate(order) if kind == "L2 flush"] == flushed_after
    # The first flush writes y back, and the second launch must fetch x and y again.
    assert gpu.clock.counters["l2_flush_bytes"] == (4 * 4096 if flushed_after else 0)
    assert again["dram_bytes_read"] // 4096 == (8 if flushed_after else 0)


@pytest.mark.parametrize(("chip", "flushes"), [("vega64", 1), ("rx5700xt", 0)])
def test_claim_34_a_download_needs_a_flush_only_for_dirty_lines(chip, flushes):
    gpu = wt.Device(chip)
    stream, work = gpu.stream(), saxpy(gpu, 4096)
    stream.launch(*work)
    stream.download(work[2])
    assert gpu.clock.counters["l2_flushes"] == 0
    stream.download(work[3])
    stream.download(work[3])
    assert gpu.clock.counters["l2_flushes"] == flushes


def test_writes_to_one_buffer_share_a_flush_until_a_kernel_runs():
    gpu = wt.Device("vega64")
    stream, work = gpu.stream(), saxpy(gpu, 256)
    for _ in range(2):
        stream.upload(work[3], 1)
        stream.upload(work[3], 2)
        stream.launch(*work)
    upload, flush = "host to device", "L2 flush"
    # The second time, the kernel's dirty lines must leave before the new data comes.
    assert kinds(gpu) == [upload, flush, upload, "launch", flush, upload, upload, "launch"]


def test_an_upload_replaces_only_its_own_lines_on_rdna():
    gpu = wt.Device("rx5700xt")
    stream, work = gpu.stream(), saxpy(gpu, 4096)
    stream.launch(*work)
    stream.upload(work[2], 1)
    assert stream.launch(*work).counters["dram_bytes_read"] // 4096 == 4


def test_claim_35_an_upload_on_a_second_stream_overlaps_a_kernel():
    def run(streams):
        gpu = wt.Device("rx5700xt")
        queues = [gpu.stream() for _ in range(streams)]
        kernel = queues[0].launch(*saxpy(gpu, 4096)).cycles
        upload = queues[-1].upload(gpu.zeros(4096), 1).cycles
        return gpu.clock.cycles, kernel, upload

    together, kernel, upload = run(2)
    assert (together, run(1)[0]) == (max(kernel, upload), kernel + upload)


def test_claim_35_pcie_4_doubles_the_rate():
    def rate(chip):
        gpu = wt.Device(chip)
        short, long = (gpu.stream().upload(gpu.zeros(n), 1).cycles for n in (1 << 18, 1 << 20))
        return 4 * 3 * 2**18 / (long - short) * gpu.chip.clock_mhz / 1000

    assert rate("rx5700xt") / rate("vega64") == pytest.approx(2, rel=0.001)
    assert 12 < rate("vega64") < 16 * 8 / 8 * 128 / 130  # 16 lanes of 8 GT/s, in a 128b/130b code.


def sectors(block):
    """The scheme of docs/streams.md, for texels by channels."""
    spreads = block.max(axis=0).astype(object) - block.min(axis=0).astype(object)
    bits = sum(8 * block.itemsize + 6 + len(block) * int(spread).bit_length() for spread in spreads)
    return min(-(-bits // 256), 8)


@pytest.mark.parametrize(
    ("format", "dtype", "channels"),
    [("r8_uint", "u1", 1), ("rgba8_uint", "u1", 4), ("rg16_uint", "u2", 2), ("rgba32_uint", "u4", 4)],
)
def test_a_compressed_size_follows_from_the_contents(format, dtype, channels):
    gpu, rng = wt.Device("rx5700xt"), np.random.default_rng(0)
    source, target = image(gpu, format), image(gpu, format)
    blocks = source.blocks().view(dtype).reshape(len(source.blocks()), -1, channels)
    for block in blocks:
        block[...] = rng.integers(0, 1 << int(rng.integers(0, 8 * block.itemsize + 1)), block.shape) + 100
    stream = gpu.stream()
    stream.copy(target, source)
    stream.present(target)
    assert len(set(map(sectors, blocks))) > 4
    assert presented_bytes(gpu) == 32 * sum(map(sectors, blocks))
    stream.upload(target, 0)
    stream.present(target)
    assert presented_bytes(gpu) == target.nbytes


def test_an_estimate_leaves_an_image_as_it_was_and_a_sampled_launch_does_not(libraries):
    gpu = wt.Device("rx5700xt")
    stream, target = gpu.stream(), image(gpu)
    assert kernel(gpu, "tiles").estimate(target).counters["dcc_whole_writes"] == BLOCKS
    stream.present(target)
    assert presented_bytes(gpu) == 256 * BLOCKS
    stream.launch(kernel(gpu, "tiles"), target, sample=True)
    stream.present(target)
    assert presented_bytes(gpu) == 4 * 32 * BLOCKS


def test_outside_a_stream_vega_expands_each_block_that_a_shader_writes(libraries):
    gpu = wt.Device("vega64")
    gpu.stream().clear(target := image(gpu))
    assert kernel(gpu, "tiles").profile(target).counters["dcc_bytes_added"] == BLOCKS * (32 + 256)
