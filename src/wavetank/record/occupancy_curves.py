"""How occupancy would change with a kernel's VGPRs, LDS or workgroup size."""

import functools
from collections.abc import Callable, Iterable

from wavetank import chips
from wavetank.binary.descriptor import Descriptor
from wavetank.chips.residency import MAX_GROUP_SIZE
from wavetank.record.schema import Curve
from wavetank.support.errors import LaunchError

Steps = tuple[tuple[int, int], ...]


def curves(chip: chips.Chip, descriptor: Descriptor, lds_bytes: int, group_size: int) -> list[Curve]:
    """Where AGPRs have a file of their own, the VGPRs are those of each file."""
    now = {"vgprs": descriptor.vgprs // chip.vgpr_files, "lds_bytes": lds_bytes, "group_size": group_size}
    kernel = {"wave": descriptor.wave, "wgp_mode": descriptor.wgp_mode, "sgprs": descriptor.sgprs, **now}
    return [
        Curve(resource=resource, current=current, steps=list(_steps(chip, resource, **kernel)))
        for resource, current in now.items()
    ]


@functools.lru_cache(maxsize=768)  # A program launches the same few kernels again and again.
def _steps(chip: chips.Chip, resource: str, wgp_mode: bool, **kernel: int) -> Steps:
    def waves(amount: int) -> int:
        changed = kernel | {resource: amount}
        changed["vgprs"] *= chip.vgpr_files
        try:
            return chips.occupancy(chip, wgp_mode=wgp_mode, **changed).waves_per_simd
        except LaunchError:
            return 0

    wave = kernel["wave"]
    step, most = {
        "vgprs": (
            max(chip.vgpr_granule * chip.default_wave // wave // chip.vgpr_files, 1),
            chip.isa.numbers("registers")["addressable_vgprs"] // chip.vgpr_files,
        ),
        "lds_bytes": (chip.lds_granule, chip.lds_kib_per_group << 10),
        "group_size": (wave, MAX_GROUP_SIZE),
    }[resource]
    return _merged([*range(step, most, step), most], waves)


def _merged(amounts: Iterable[int], waves: Callable[[int], int]) -> Steps:
    steps: list[tuple[int, int]] = []
    for amount in amounts:
        count = waves(amount)
        if steps and steps[-1][1] == count:
            steps.pop()
        steps.append((amount, count))
    return tuple(steps)
