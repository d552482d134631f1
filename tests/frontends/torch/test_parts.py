"""What needs no PyTorch."""

import os
import sys

import numpy as np
import pytest

from wavetank.frontends import programs
from wavetank.frontends.torch import arithmetic
from wavetank.frontends.torch.host import philox
from wavetank.frontends.torch.server.segments import Segments
from wavetank.session.settings import Settings
from wavetank.toolchain import host

MIB = 1 << 20


@pytest.mark.parametrize(
    ("key", "step", "thread", "expected"),
    [
        (0, 0, 0, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        (2**64 - 1, 2**64 - 1, 2**64 - 1, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (0x299F31D0A4093822, 0x85A308D3243F6A88, 0x0370734413198A2E, "d16cfe09 94fdcceb 5001e420 24126ea1"),
    ],
)
def test_philox_gives_the_known_answers_of_random123(key, step, thread, expected):
    found = philox.words(key, step, np.array([thread], np.uint64))
    assert " ".join(f"{each:08x}" for each in found[:, 0]) == expected


def test_segments_are_split_joined_and_released():
    segments = Segments()
    first, second, third = (segments.take("stream", 6 * MIB, 100 * MIB) for _ in range(3))
    assert segments.reserved == 20 * MIB and segments.take("other stream", 6 * MIB, 19 * MIB) is None
    segments.give_back(first)
    segments.give_back(second)
    joined = segments.take("stream", 12 * MIB, 0)
    assert joined is not None and segments.statistics()["inactive_split_bytes"]["all"]["current"] == 2 * MIB
    segments.give_back(joined)
    segments.release("stream")
    assert segments.reserved == 20 * MIB
    segments.give_back(third)
    segments.release("stream")
    assert segments.reserved == 0


@pytest.mark.parametrize(
    ("name", "inputs", "outputs", "expected"),
    [
        ("addmm", [(5,), (2, 3), (3, 5)], [(2, 5)], 2 * 2 * 3 * 5),
        ("bmm", [(7, 2, 3), (7, 3, 5)], [(7, 2, 5)], 7 * 2 * 2 * 3 * 5),
        ("convolution", [(2, 4, 9, 9), (6, 2, 3, 3)], [(2, 6, 4, 4)], 2 * (2 * 6 * 4 * 4) * (2 * 3 * 3)),
        ("convolution", [(2, 6, 4, 4), (6, 2, 3, 3)], [(2, 2, 9, 9)], 2 * (2 * 6 * 4 * 4) * (2 * 3 * 3)),
        (
            "_scaled_dot_product_flash_attention",
            [(1, 4, 8, 16), *[(1, 2, 10, 16)] * 2],
            [],
            4 * 4 * 8 * 10 * 16,
        ),
        ("mul", [(4, 1), (5,)], [(4, 5)], 20),
        ("index_select", [(1000, 8), (2,)], [(2, 8)], 0),
    ],
)
def test_arithmetic(name, inputs, outputs, expected):
    assert arithmetic.of(name, inputs, outputs) == expected


def run_with_stand_in_for_torch(folder, version, hip, script):
    """It is imported in the order in which PyTorch is."""
    (package := folder / "torch").mkdir()
    (package / "__init__.py").write_text("from torch import version, _C, cuda\n")
    (package / "version.py").write_text(f"__version__, hip, cuda = {version!r}, {hip!r}, None\n")
    (package / "_C.py").write_text("")
    (package / "cuda.py").write_text("")
    with open(folder / "out", "w") as out:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}
        command = [sys.executable, "-c", f"import torch\n{script}"]
        outcome = programs.run(command, Settings("check"), env=environment, stdout=out, stderr=out)
    return outcome.status, (folder / "out").read_text()


@pytest.mark.skipif(not host.is_supported(), reason="it needs Linux on x86-64")
def test_a_rocm_build_is_left_alone(tmp_path):
    script = "print([name for name in vars(torch._C) if '__' not in name], torch.version.hip)"
    assert run_with_stand_in_for_torch(tmp_path, "2.13.0+rocm7.2", "7.2.1", script) == (0, "[] 7.2.1\n")
