import mmap
import os
import sys

import numpy as np
import pytest

if sys.platform != "linux":
    pytest.skip("shared pages need Linux", allow_module_level=True)

from wavetank.frontends.transport import pages

PAGE = mmap.PAGESIZE


@pytest.mark.parametrize("start, stop", [(0, 8 * PAGE), (5, 7 * PAGE + 9), (PAGE + 1, PAGE + 3)])
def test_clearing_changes_only_its_own_bytes(start, stop):
    view = pages.File.create(8 * PAGE).view()
    view[:] = 7
    pages.clear(view[start:stop])
    assert np.flatnonzero(view == 0).tolist() == list(range(start, stop))


def test_clearing_new_memory_takes_no_pages_but_for_its_ends():
    file = pages.File.create(64 * PAGE)
    view = file.view()
    view[:10] = view[-10:] = 7
    pages.clear(view[5:-5])
    assert os.fstat(file.number).st_blocks * 512 == 2 * PAGE
    assert view.tolist() == [7] * 5 + [0] * (64 * PAGE - 10) + [7] * 5
