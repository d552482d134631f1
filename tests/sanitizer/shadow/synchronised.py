"""Launches each kernel of synchronised.hip under `check`, verifies its results, and returns the findings."""

from pathlib import Path

import numpy as np

from tests.sanitizer.rig import ints

SOURCE = Path(__file__).with_suffix(".hip")
GROUPS, THREADS = 6, 128


def spin_lock(module):
    total = ints(1)
    found = module["spin_lock"][GROUPS, THREADS].check(ints(1), total)
    assert total[0] == GROUPS * THREADS // module["spin_lock"].info.descriptor.wave
    return found


def ticket_lock(module):
    totals = ints(THREADS)
    found = module["ticket_lock"][GROUPS, THREADS].check(ints(2), totals)
    assert set(totals) == {GROUPS}
    return found


def lds_lock(module):
    totals = ints(GROUPS)
    found = module["lds_lock"][GROUPS, THREADS].check(totals)
    assert set(totals) == {THREADS}
    return found


def lds_flag(module):
    out = ints(32)
    found = module["lds_flag"][1, THREADS].check(out)
    assert list(out) == list(range(THREADS - 32, THREADS))
    return found


def last_block(module, name="last_block_fenced"):
    values, out = np.arange(GROUPS * THREADS, dtype=np.int32), ints(1)
    found = module[name][GROUPS, THREADS].check(values, ints(GROUPS), np.zeros(1, np.uint32), out)
    assert out[0] == values.sum()
    return found


def look_back(module):
    data = np.ones(GROUPS * THREADS, np.int32)
    found = module["look_back"][GROUPS, THREADS].check(data, ints(1), *(ints(GROUPS) for _ in range(3)))
    assert list(data) == list(range(1, data.size + 1))
    return found


def packed_look_back(module, name="packed_look_back"):
    out = ints(GROUPS)
    found = module[name][GROUPS, THREADS].check(np.zeros(GROUPS, np.uint64), out)
    assert list(out) == list(range(GROUPS))
    return found


def window_look_back(module):
    return packed_look_back(module, "window_look_back")


def float_atomics(module):
    total, largest = np.zeros(2, np.float32), np.zeros(1)
    found = module["float_atomics"][GROUPS, THREADS].check(total, largest)
    assert (total.sum(), largest[0]) == (GROUPS * THREADS, GROUPS - 1)
    return found


def same_value(module):
    return module["same_value"][GROUPS, THREADS].check(ints(1), np.zeros(2048, np.int8))


def early_return(module):
    out = ints(40)
    found = module["early_return"][1, THREADS].check(out, 40)
    assert list(out) == list(range(39, -1, -1))
    return found


def padding(module):
    sums = ints(THREADS)
    found = module["padding"][1, THREADS].check(np.zeros(THREADS, "V24"), sums, 50)
    assert list(sums) == [3 * (127 - t) + 1 + t * (t < 50) for t in range(THREADS)]
    return found


ALL = [
    spin_lock,
    ticket_lock,
    lds_lock,
    lds_flag,
    last_block,
    look_back,
    packed_look_back,
    window_look_back,
    float_atomics,
    same_value,
    early_return,
    padding,
]
