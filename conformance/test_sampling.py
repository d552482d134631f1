"""OpenCL's image functions against PoCL: every kind of image with every sampler, and every format."""

import itertools

import numpy as np
import pytest

import wavetank as wt
from conformance.configurations import CONFIGURATIONS
from conformance.test_random_kernels import cl, queue  # noqa: F401
from wavetank import chips

POINTS = 256
# The coordinates of a point and of a texel, and the size.
KINDS = {
    "1d": ("x", (13,)),
    "1d_array": ("xy", (3, 13)),
    "2d": ("xy", (10, 13)),
    "2d_array": ("xyzw", (3, 10, 13)),
    "3d": ("xyzw", (5, 10, 13)),
}
CHANNEL_TYPES = {
    **{
        "8_unorm": "UNORM_INT8",
        "16_unorm": "UNORM_INT16",
        "8_snorm": "SNORM_INT8",
        "16_snorm": "SNORM_INT16",
    },
    **{f"{bits}_uint": f"UNSIGNED_INT{bits}" for bits in (8, 16, 32)},
    **{f"{bits}_sint": f"SIGNED_INT{bits}" for bits in (8, 16, 32)},
    **{"16_float": "HALF_FLOAT", "32_float": "FLOAT"},
}
SAMPLERS = [
    (normalized, address, filter)
    for normalized, filter in itertools.product((False, True), ("nearest", "linear"))
    for address in ("clamp_to_edge", "clamp", *["repeat", "mirrored_repeat"] * normalized)
]
SOURCE = "".join(
    f"""kernel void sample_{kind}(read_only image{kind}_t image, sampler_t how, global float4 *at) {{
          at[get_global_id(0)] = read_imagef(image, how, at[get_global_id(0)].{parts});
        }}\n"""
    for kind, (parts, _) in KINDS.items()
) + "".join(
    f"""kernel void convert_{suffix}(read_only image2d_t from, write_only image2d_t to,
                                     global {type}4 *values) {{
          int2 at = (int2)(get_global_id(0) % 16, get_global_id(0) / 16);
          write_image{suffix}(to, at, values[get_global_id(0)]);
          values[get_global_id(0)] = read_image{suffix}(from, at);
        }}\n"""
    for suffix, type in (("f", "float"), ("i", "int"), ("ui", "uint"))
)


@pytest.fixture(scope="module")
def pocl(queue):  # noqa: F811
    program = cl.Program(queue.context, SOURCE).build()
    return queue, {kernel.function_name: kernel for kernel in program.all_kernels()}


@pytest.fixture(
    scope="module", params=[each for each in CONFIGURATIONS if chips.load(each[0]).has("images")], ids=str
)
def module(request):
    device, wave = request.param
    return wt.Device(device).compile(SOURCE, lang="opencl", wave=wave)


def their_image(context, image):
    order, bits, numeric = image.format.order.upper(), image.format.bits, image.format.numeric
    format = cl.ImageFormat(
        getattr(cl.channel_order, order), getattr(cl.channel_type, CHANNEL_TYPES[f"{bits}_{numeric}"])
    )
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.create_image(context, flags, format, image.shape[-2::-1], hostbuf=image.numpy())


def on_pocl(pocl, name, *arguments):
    """What becomes of the last argument, an array."""
    queue, kernels = pocl  # noqa: F811
    result = arguments[-1].copy()
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=result)
    kernels[name](queue, (POINTS,), (64,), *arguments[:-1], buffer)
    cl.enqueue_copy(queue, result, buffer)
    return result


@pytest.mark.parametrize("kind", KINDS)
def test_samplers(pocl, module, kind):
    """A weight has eight bits, so a filter may be off by 1/512 of the texels' range along each axis."""
    rng, size, axes = np.random.default_rng(0), KINDS[kind][1], int(kind[0])
    image = module.device.image(rng.random((*size, 4), np.float32), kind=kind)
    # PoCL 3.1 does not find an array's layer as OpenCL defines it, so it gets each layer as an image.
    layers = (
        [module.device.image(each, kind=kind[:2]) for each in image.numpy()] if "array" in kind else [image]
    )
    theirs = [their_image(pocl[0].context, each) for each in layers]
    for normalized, address, filter in SAMPLERS:
        # No point lies within 1/100 of a texel's edge, where OpenCL allows either neighbour.
        sides = np.array([*size[::-1], 1, 1, 1][:4])
        points = np.floor(rng.uniform(-1.5, 2.5, (POINTS, 4)) * sides) + rng.uniform(0.01, 0.99, (POINTS, 4))
        points[: POINTS // 2] %= sides
        points[:, :axes] /= sides[:axes] if normalized else 1
        points = points.astype(np.float32)
        modes = getattr(cl.addressing_mode, address.upper()), getattr(cl.filter_mode, filter.upper())
        how = cl.Sampler(pocl[0].context, normalized, *modes)
        found = np.array([on_pocl(pocl, f"sample_{axes}d", each, how, points) for each in theirs])
        expected = found[np.clip(np.rint(points[:, axes]), 0, len(found) - 1).astype(int), range(POINTS)]
        module[f"sample_{kind}"][POINTS // 64, 64](image, wt.Sampler(filter, address, normalized), points)
        allowed = 0 if filter == "nearest" else axes / 512 + 1e-5
        assert np.abs(points - expected).max() <= allowed, (normalized, address, filter)


@pytest.mark.parametrize("channels", CHANNEL_TYPES)
def test_formats(pocl, module, channels):
    """OpenCL allows 1.5 ULPs for reading a normalized format, and 0.6 of a step for writing one."""
    rng, gpu = np.random.default_rng(0), module.device
    source, target = (gpu.image((16, 16), f"rgba{channels}") for _ in range(2))
    suffix, dtype = {"uint": ("ui", np.uint32), "sint": ("i", np.int32)}.get(
        source.format.numeric, ("f", np.float32)
    )
    if source.format.is_integer:
        values = rng.integers(0, 2**32, (POINTS, 4), np.uint32).view(dtype) >> rng.integers(
            0, 32, (POINTS, 4), dtype
        )
    else:
        values = rng.uniform(-1.5, 1.5, (POINTS, 4)).astype(dtype)
    source.write(source.format.encode(values[::-1].reshape(16, 16, 4)))
    theirs, written = [their_image(pocl[0].context, each) for each in (source, target)], target.numpy()
    expected = on_pocl(pocl, f"convert_{suffix}", *theirs, values)
    cl.enqueue_copy(pocl[0], written, theirs[1], origin=(0, 0), region=(16, 16))
    exact = (
        np.clip(values.astype(float), -("snorm" in channels), 1).reshape(written.shape) * target.format.one
    )
    module[f"convert_{suffix}"][POINTS // 64, 64](source, target, values)
    assert np.abs(target.numpy().astype(float) - written).max() <= ("norm" in channels)
    assert "norm" not in channels or np.abs(target.numpy() - exact).max() <= 0.6
    allowed = 1.5 * np.spacing(np.abs(expected)) if "norm" in channels else 0
    assert (np.abs(values - expected) <= allowed).all()
