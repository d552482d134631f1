import os

import pytest

from wavetank.support.errors import CompileError
from wavetank.toolchain import device_libraries

# The tests start many short Python processes, and already keep every core busy.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# Or else what a test finds on stderr would depend on the cache, and on the speed of the host.
os.environ["WAVETANK_PROGRESS"] = "0"


@pytest.fixture(scope="session")
def libraries():
    try:
        return device_libraries.find("This test", opencl=True)
    except CompileError:
        pytest.skip("AMD's device libraries are not cached and cannot be downloaded")
