from pathlib import Path

import numpy as np
import pytest

SAXPY = Path(__file__).parents[2] / "examples" / "saxpy.hip"


@pytest.fixture
def saxpy():
    """Gives a launch of 64 work-items on a device, and its arguments, with `room` elements in y."""

    def make(gpu, room=64):
        arguments = 2.0, np.ones(64, np.float32), np.ones(room, np.float32), 64
        return gpu.compile(SAXPY)["saxpy"][1, 64], arguments

    return make
