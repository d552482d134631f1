import pytest

from wavetank.binary import bundles, in_memory
from wavetank.support.errors import LoadError


@pytest.mark.parametrize("size", range(1, 12))
def test_memory_that_ends_inside_a_compressed_bundles_header(size):
    data = (bundles.COMPRESSED + bytes([2, 0, 1, 0, 9, 0, 0, 0]))[:size]
    with pytest.raises(LoadError):
        in_memory.offer(lambda offset, length: data[offset : offset + length], "the program")
