import signal
from pathlib import Path

import pytest

from wavetank.frontends import hip

MODES = ["run", "check", "profile"]


@pytest.fixture(scope="module")
def program():
    return hip.build_program([Path(__file__).with_name("asynchronous.hip")], "gfx1010")


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "case",
    [
        *("kernel_waits_for_host", "streams_take_turns", "kernel_waits_for_a_copy", "host_polls"),
        *("allocates_meanwhile", "another_thread_frees_it", "atomics_with_the_host", "host_functions"),
        *("registered_flags", "order_between_streams"),
    ],
)
def test_a_correct_program_ends_with_its_results(run, program, case, mode):
    ran = run(program, case, mode=mode)
    assert (ran.status, ran.out, ran.tally.findings, ran.tally.faults) == (0, "done\n", [], {})


def test_kernels_that_wait_for_each_other_are_timed_in_full_when_a_sample_is_asked_for(run, program):
    ran = run(program, "streams_take_turns", mode="profile", sample=True)
    assert ran.out == "done\n"
    assert all("timed in full" in launch.warnings[0] for launch in ran.tally.record.launches)


def test_memory_that_a_stream_will_free_can_be_allocated_again(run, program):
    assert run(program, "frees_in_order", mode="profile", overrides={"memory_gib": 0.125}).out == "done\n"


def test_more_commands_than_a_queue_holds(run, program):
    ran = run(program, "floods_a_stream", mode="profile")
    assert (ran.out, ran.tally.copies["fill"]) == ("done\n", 20_001)


@pytest.mark.parametrize("mode", MODES)
def test_the_hosts_pauses_change_no_bit_and_no_cycle(run, program, mode):
    """The kernels draw tickets from one counter, so any change in how they overlap would show."""

    def outcome(seed):
        ran = run(program, "pipeline", str(seed), mode=mode)
        record = ran.tally.record
        return ran.out, [(each.queue, each.start, each.cycles) for each in (*record.launches, *record.copies)]

    first = outcome(0)
    assert sorted(first[0].split()[0]) == ["1"] * 40 + ["2"] * 40 + ["3"] * 40
    assert outcome(1) == outcome(2) == first


def test_kernels_that_take_turns_overlap_in_the_record(run, program):
    one, other = run(program, "streams_take_turns", mode="profile").tally.record.launches
    assert one.start == other.start and one.queue != other.queue
    assert one.cycles == pytest.approx(other.cycles, rel=0.1)


@pytest.mark.parametrize("mode", MODES)
def test_a_programs_work_ends_before_it_does(run, program, mode):
    assert run(program, "exits_early", mode=mode).out == "done\nfrom the device\n"


def test_kernels_that_wait_for_each_other_in_vain_are_a_finding(run, program):
    ran = run(program, "waits_for_each_other", mode="check")
    assert (ran.out, {each.kind for each in ran.tally.findings}) == ("done\n", {"deadlock"})


@pytest.mark.parametrize("mode", ["run", "profile"])
def test_a_fault_ends_the_other_streams_work_too(run, program, mode):
    ran = run(program, "faults_beside_another", mode=mode)
    (fault,) = ran.tally.faults
    assert ran.out == "done\n" and fault.startswith("set: out-of-bounds")


@pytest.mark.parametrize("mode", ["run", "profile"])
def test_a_program_that_polls_for_work_behind_a_fault_is_aborted(run, program, mode):
    ran = run(program, "polls_after_a_fault", mode=mode)
    assert ran.status == 128 + signal.SIGABRT and "is the pointer null?" in ran.err
