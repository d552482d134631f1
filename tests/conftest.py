import pytest

from wavetank.support.errors import CompileError
from wavetank.toolchain import device_libraries


@pytest.fixture(scope="session")
def libraries():
    try:
        return device_libraries.find("This test", opencl=True)
    except CompileError:
        pytest.skip("AMD's device libraries are not cached and cannot be downloaded")
