"""Races between queues, from packets and signals alone, as an HSA runtime would give them."""

import struct

import numpy as np
import pytest

from tests.system.rig import Rig, barrier
from wavetank.record.events import CheckEvent
from wavetank.system import copying
from wavetank.system.options import Mode

AND, OR = 3, 5


def races(rig):
    events = (each for each in rig.events if isinstance(each, CheckEvent) or each in rig.kernels)
    return [(each.kind, each.kernel, each.offset) for event in events for each in event.findings]


@pytest.fixture
def rig():
    return Rig(Mode.CHECK, gpus=2)


def arrays(rig):
    return rig.array(np.zeros(64, np.int64)), rig.array(np.zeros(64, np.int64), gpu=1)


@pytest.mark.parametrize("order", [None, "barrier", "either", "host", "host's signal"])
def test_kernels_on_two_gpus_race_unless_a_signal_orders_them(rig, order):
    (x, y), first, second = arrays(rig), rig.queue(0), rig.queue(1)
    done, gate = rig.launch(first, "squares", 1, 64, x), rig.system.signals.create(1)
    if order == "host":
        rig.wait(done)
    elif order is not None:
        waits = {"barrier": (AND, done), "either": (OR, gate, done), "host's signal": (AND, gate)}[order]
        rig.write(second, barrier(*waits))
    last = rig.launch(second, "twice", 1, 64, y, x)
    if order == "host's signal":
        rig.wait(done)
        gate.store(0, 0)
    rig.wait(last, done)
    assert races(rig) == ([] if order else [("race", "twice", 0)])


def test_work_that_has_ended_is_unordered_until_the_host_has_waited(rig):
    (x, y), first, second = arrays(rig), rig.queue(), rig.queue()
    done = rig.launch(first, "squares", 1, 64, x)
    rig.wait(rig.launch(second, "squares", 1, 64, y))
    assert done.value == 0
    rig.wait(rig.launch(second, "twice", 1, 64, y, x))
    assert races(rig) == [("race", "twice", 0)]


@pytest.mark.parametrize(("start", "expected"), [(256, []), (255, [("race", "squares", 255)])])
def test_a_copy_between_gpus_races_to_the_byte(rig, start, expected):
    (x, y), first, second = arrays(rig), rig.queue(0), rig.queue(1)
    done = rig.launch(first, "squares", 1, 32, x)
    copying.copy(second, y.address, x.address + start, 100, timed=False)
    rig.wait(rig.system.marker(second), done)
    assert races(rig) == expected


def test_a_packet_without_the_barrier_bit_overlaps_the_one_before_it_and_not_the_next(rig):
    (x, y), queue = arrays(rig), rig.queue()
    first = rig.launch(queue, "squares", 1, 64, x)
    packet = rig.packet(0, "twice", 1, 64, y, x)
    rig.write(queue, struct.pack("<H", 2 | 2 << 9 | 2 << 11) + packet[2:])
    rig.wait(rig.launch(queue, "twice", 1, 64, x, y), first)
    assert races(rig) == [("race", "twice", 0)]


def test_kernels_that_take_turns_by_a_flag_do_not_race(rig):
    turn, log = rig.array(np.zeros(1, np.int64)), rig.array(np.zeros(1, np.int64))
    rig.wait(*(rig.launch(rig.queue(player), "take_turns", 1, 1, turn, log, player, 3) for player in (0, 1)))
    assert (log.data[0], races(rig)) == (121212, [])


def test_history_is_dropped_once_all_work_comes_after_it(rig):
    (x, y), first, second = arrays(rig), rig.queue(), rig.queue()
    history = rig.system.check_order().detector.buffer(x)
    for lap in range(200):
        copying.copy(first, x.address + 8 * (lap % 32), y.address, 8, timed=False)
    rig.wait(rig.system.marker(second))
    while rig.system.processor.step():
        pass
    kept = [
        len(layer.ticks) for _, track, _ in history.unordered(history.tracks, {}) for layer in track.layers
    ]
    assert 32 <= sum(kept) <= 64
    rig.wait(rig.system.marker(first))
    assert not any(history.tracks.values())
