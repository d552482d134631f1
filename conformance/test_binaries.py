"""AMD's own binaries: every instruction in them is supported."""

import os
from pathlib import Path

import pytest

from wavetank import binary, isa
from wavetank.semantics import form, handlers, splitting

_LONGEST = 24  # Bytes of an instruction.


def found(variable, pattern):
    """In Debian's packages, which are installed or unpacked there."""
    return sorted(Path(os.environ.get(variable, "/")).glob(pattern))


def spans(code):
    """Where the instructions are. A kernel in assembly may state no size."""
    sized = [range(each.address, each.address + each.size) for each in code.functions if each.size]
    return sized or code.code


def distinct_instructions(code, wave, seen):
    """Those whose bytes are not in `seen`, where they are put."""
    image = bytes(code.image(0))
    for span in spans(code):
        address = span.start
        while address < span.stop:
            size = 4
            while size <= _LONGEST and image[address : address + size] not in seen:
                size += 4
            if size > _LONGEST:
                instruction = isa.decode(image, address, code.target, wave)
                seen.add(image[address : address + (size := instruction.size)])
                yield instruction
            address += size


def count_supported(paths, target):
    """How many distinct instructions the files have for the target. Each must have a handler."""
    forms, seen = set(), {32: set(), 64: set()}
    for path in paths:
        for code in binary.read(path.read_bytes(), path.name, lambda name: name == target):
            if code.target == target and code.kernels:
                descriptor = next(iter(code.kernels.values())).descriptor
                setting = form.Setting(isa.target(target).base, descriptor.wave, 512, 256, descriptor.mode)
                listed = distinct_instructions(code, descriptor.wave, seen[descriptor.wave])
                forms.update(splitting.split(each, setting)[0] for each in listed)
    assert all(handlers.addresses(list(forms)))
    return sum(map(len, seen.values()))


@pytest.mark.parametrize("target", ["gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx1030"])
def test_rocrand(target):
    if not (paths := found("WAVETANK_ROCRAND", "usr/lib/*/librocrand.so.*.*")):
        pytest.skip("needs Debian's librocrand1, installed or unpacked in WAVETANK_ROCRAND")
    assert count_supported(paths[:1], target) > 10_000


@pytest.mark.parametrize("target", ["gfx908", "gfx1151", "gfx1201"])
def test_rocblas(target):
    if not (paths := found("WAVETANK_ROCBLAS", "usr/lib/*/librocblas.so.5.*")):
        pytest.skip("needs Debian's librocblas5, installed or unpacked in WAVETANK_ROCBLAS")
    paths += found("WAVETANK_ROCBLAS", f"usr/lib/*/rocblas/*/library/*{target}*co")
    assert count_supported(paths, target) > 100_000


def test_aiter():
    if not (paths := found("WAVETANK_AITER", "hsa/gfx950/**/*.co")):
        pytest.skip("needs a checkout of ROCm/aiter in WAVETANK_AITER")
    assert count_supported(paths, "gfx950") > 100_000
