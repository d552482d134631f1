"""Runs of bytes and their history, against plain arrays with an element for each byte."""

import numpy as np
import pytest

from wavetank.sanitizer.between import runs
from wavetank.sanitizer.between.clocks import Actor
from wavetank.sanitizer.between.commands import Command, Kind, Touch
from wavetank.sanitizer.between.history import Track

SIZE = 200


def mask_of(found):
    mask = np.zeros(SIZE, bool)
    for start, stop in zip(*found, strict=True):
        assert start < stop
        mask[start:stop] = True
    return mask


def random_mask(random):
    mask = np.zeros(SIZE, bool)
    for start in random.integers(SIZE, size=random.integers(1, 6)):
        mask[start : start + random.integers(1, 20)] = True
    return mask


@pytest.mark.parametrize("seed", range(20))
def test_sets_of_runs_behave_as_sets_of_bytes(seed):
    random = np.random.default_rng(seed)
    first, second = random_mask(random), random_mask(random)
    ours, theirs = runs.of_mask(first), runs.of_mask(second)
    assert (mask_of(runs.union([ours, theirs])) == first | second).all()
    assert (mask_of(runs.without(ours, theirs)[0]) == first & ~second).all()
    met = [second[start:stop].any() for start, stop in zip(*ours, strict=True)]
    assert runs.meeting(ours, theirs)[0].tolist() == np.flatnonzero(met).tolist()


def test_a_box_has_its_rows_and_nothing_between_them():
    expected = np.zeros(SIZE, bool)
    expected[8:].reshape(3, 4, 16)[:, :2, :5] = True
    assert (mask_of(runs.box(8, 5, 2, 16, 3, 64)) == expected).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_track_finds_the_last_command_that_touched_some_bytes(seed):
    random, actor, track, last = np.random.default_rng(seed), Actor(), Track(), np.zeros(SIZE, int)
    for tick in range(1, 60):
        mask = random_mask(random)
        last[mask] = tick
        track.add(
            Command(actor, tick, {}, tick, "a queue", None), Touch(None, Kind.WRITE, runs.of_mask(mask))
        )
        asked, seen = random_mask(random), int(random.integers(tick + 1))
        hit = next(track.hits(runs.of_mask(asked), seen), None)
        assert (hit.command.tick if hit else seen) == max(last[asked].max(), seen)
        assert hit is None or (asked[hit.offset] and last[hit.offset] == hit.command.tick)
