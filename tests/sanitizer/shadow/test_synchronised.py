"""Correct kernels come out clean. conformance/test_check.py tries them on every target."""

import functools

import pytest

from tests.sanitizer.rig import RDNA1, device, only
from tests.sanitizer.shadow import synchronised


@functools.cache
def module():
    return device(RDNA1).compile(synchronised.SOURCE)


@pytest.mark.parametrize("launch", synchronised.ALL)
def test_no_false_report(launch):
    assert launch(module()) == []


def test_a_last_block_reduction_needs_its_fence():
    race = only(synchronised.last_block(module(), "last_block_unfenced"), "race")
    assert race.buffer == "argument 'partial'"
    assert "__threadfence()" in race.fix
