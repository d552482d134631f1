"""AMD's own rocRAND binary: every instruction in it is supported."""

import os
from pathlib import Path

import pytest

from wavetank import binary, isa
from wavetank.semantics import form, handlers, splitting

LIBRARIES = sorted(Path(os.environ.get("WAVETANK_ROCRAND", "/")).glob("usr/lib/*/librocrand.so.*.*"))
pytestmark = pytest.mark.skipif(
    not LIBRARIES, reason="needs Debian's librocrand1, installed or unpacked in WAVETANK_ROCRAND"
)


def instructions(code, wave):
    image = code.image(0)
    for function in code.functions:
        address = function.address
        while address < function.address + function.size:
            instruction = isa.decode(image, address, code.target, wave)
            address += instruction.size
            yield instruction


@pytest.mark.parametrize("target", ["gfx803", "gfx900", "gfx906", "gfx90a", "gfx1030"])
def test_every_instruction_builds_a_handler(target):
    forms, count = set(), 0
    for code in binary.read(LIBRARIES[0].read_bytes(), "librocrand"):
        if code.target == target and code.kernels:
            descriptor = next(iter(code.kernels.values())).descriptor
            setting = form.Setting(isa.target(target).base, descriptor.wave, 512, 256, descriptor.mode)
            for instruction in instructions(code, descriptor.wave):
                forms.add(splitting.split(instruction, setting)[0])
                count += 1
    assert count > 30_000
    assert all(handlers.addresses(list(forms)))
