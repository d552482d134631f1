import os

import pytest

from wavetank.support.errors import CompileError
from wavetank.toolchain import device_libraries

# The tests start many short Python processes, and already keep every core busy.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(scope="session")
def libraries():
    try:
        return device_libraries.find("This test", opencl=True)
    except CompileError:
        pytest.skip("AMD's device libraries are not cached and cannot be downloaded")
