"""Boxes of tiled images, against an image whose texels are read whole."""

import numpy as np
import pytest

from wavetank.engine.memory.allocation import Allocation
from wavetank.frontends.transport import texels
from wavetank.frontends.transport.block import Block
from wavetank.frontends.transport.extents import Extent
from wavetank.runtime.images.layout import SurfaceLayout
from wavetank.sanitizer.between import runs


@pytest.mark.parametrize("tiled", [True, False])
@pytest.mark.parametrize("size", [1, 2, 4, 8, 16])
def test_a_box_is_stored_read_and_named_where_its_texels_lie(size, tiled):
    layout = SurfaceLayout(75, 43, 3, 2, size, tiled)
    memory = np.zeros(layout.nbytes, np.uint8)
    block, extent = Block("device", Allocation("image", memory, 4096, 0)), Extent(19 * size, 9, 2)
    box = np.random.default_rng(size).integers(1, 256, extent[::-1], np.uint8)
    end = texels.end(4096, layout, 1, (5 * size, 7, 1))
    end.store(block, extent, box)

    expected = np.zeros((3, 21, 37 * size), np.uint8)
    expected[1:, 7:16, 5 * size : 24 * size] = box
    assert np.array_equal(layout.read(memory, 1).reshape(expected.shape), expected)
    assert np.array_equal(end.view(block, extent), box)
    written = runs.of_mask(memory != 0)
    assert np.array_equal(np.array(end.spans(extent)) + end.address - 4096, written)
    assert layout.texel_at(int(written.stops[-1]) - 1) == "texel 23, 15, 2 of level 1"
