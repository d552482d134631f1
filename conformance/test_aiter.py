"""AMD's assembly kernels for gfx950, from a checkout of ROCm/aiter, against NumPy."""

import os
from pathlib import Path

import pytest

from wavetank.frontends import programs
from wavetank.session.settings import Settings

pytestmark = pytest.mark.skipif(
    not os.environ.get("WAVETANK_AITER"), reason="needs a checkout of ROCm/aiter in WAVETANK_AITER"
)


@pytest.mark.parametrize("script", ["gemm.py", "attention.py"])
def test_every_kernel_gives_numpys_results(script):
    assert (
        programs.run([Path(__file__).with_name("aiter") / script, ""], Settings(device="mi355x")).status == 0
    )
