"""wavetank occupancy."""

import dataclasses
import math
from typing import TYPE_CHECKING, Annotated, Any

from wavetank.cli.arguments import options, parsing
from wavetank.cli.arguments.parsing import UsageError
from wavetank.cli.views import outputs
from wavetank.support import output_files

if TYPE_CHECKING:
    from wavetank.binary import KernelInfo
    from wavetank.chips import Chip
    from wavetank.cli.views.occupancy import Case

DEFAULT_BLOCK = 256


@options.grouped
def occupancy(
    file: Annotated[
        str | None, options.argument("FILE", "A source file or a binary. Without one, give --vgprs.")
    ] = None,
    *,
    chip: options.ChipOptions,
    kernel: Annotated[
        str | None, options.option("--kernel", "-k", metavar="NAME", help="Only this kernel.")
    ] = None,
    block: Annotated[
        str | None,
        options.option(
            "--block",
            "-b",
            metavar="X[,Y[,Z]]",
            help="Work-items in a workgroup. Default: 256, if the kernel allows.",
        ),
    ] = None,
    lds: options.Lds = "0",
    vgprs: Annotated[
        int | None, options.option("--vgprs", metavar="N", help="Suppose this many VGPRs.")
    ] = None,
    sgprs: Annotated[
        int | None, options.option("--sgprs", metavar="N", help="Suppose this many SGPRs.")
    ] = None,
    build: options.BuildOptions,
    json: options.Json = None,
) -> None:
    """Show how many waves fit on a SIMD, and what limits them."""
    from wavetank import chips
    from wavetank.cli.arguments import kernel_file
    from wavetank.cli.views import occupancy as occupancy_view

    size = None if block is None else math.prod(parsing.dimensions(block, "--block"))
    dynamic_lds = parsing.byte_count(lds, "--lds")
    if file is None:
        if vgprs is None:
            raise UsageError("give a kernel file, or the resources to suppose: --vgprs 64 --lds 16KiB")
        if (
            kernel is not None
            or dataclasses.replace(build, wave=None, cu_mode=False) != options.BuildOptions()
        ):
            raise UsageError("--kernel, -D, -I, -O and --flag need a kernel file")
        device = chips.load(chip.device or options.DEFAULT_CHIP, **parsing.overrides(chip.overrides))
        inputs: list[str] = []
        wave = device.default_wave if build.wave is None else build.wave
        wgp_mode = device.has("wgp") and not build.cu_mode
        cases = [occupancy_view.Case(None, size or DEFAULT_BLOCK, wave, wgp_mode, 0, 0, dynamic_lds)]
    else:
        module = kernel_file.load(file, chip, build)
        device, inputs = module.device.chip, [file, *kernel_file.sources(module)]
        cases = [_case(device, item.info, size, dynamic_lds) for item in kernel_file.kernels(module, kernel)]
    supposed: dict[str, Any] = {
        name: count for name, count in (("vgprs", vgprs), ("sgprs", sgprs)) if count is not None
    }
    results = [(case, case.on(device)) for case in (case._replace(**supposed) for case in cases)]

    output_files.check([outputs.json_report(json)], [*inputs, chip.device])
    rows = [case._asdict() | dataclasses.asdict(result) for case, result in results]
    outputs.write_json(json, "occupancy", {"device": device.name, "kernels": rows})
    if json != outputs.STDOUT:
        occupancy_view.show(device, results)


def _case(chip: "Chip", info: "KernelInfo", size: int | None, dynamic_lds: int) -> "Case":
    from wavetank.cli.views.occupancy import Case

    required = info.required_group_size and math.prod(info.required_group_size)
    size = size or required or min(DEFAULT_BLOCK, info.max_group_size)
    if size > info.max_group_size or (required and size != required):
        allowed = f"exactly {required}" if required else f"at most {info.max_group_size}"
        raise UsageError(f"{info.source_name} is compiled for workgroups of {allowed} work-items, not {size}")
    descriptor = info.descriptor
    lds_bytes = descriptor.lds_bytes + dynamic_lds
    return Case(
        info.source_name,
        size,
        descriptor.wave,
        descriptor.wgp_mode,
        descriptor.vgprs // chip.vgpr_files,
        descriptor.sgprs,
        lds_bytes,
    )
