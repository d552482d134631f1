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
        *("registered_flags", "order_between_streams", "polls_between_queries", "relays", "registers_more"),
        *("counts_in_registered_memory", "copies_on_the_host", "a_handler_frees_it", "delays"),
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
    assert all("1 wave spinning on" in each.message for each in ran.tally.findings)


@pytest.mark.parametrize("mode", ["run", "profile"])
def test_a_fault_ends_the_other_streams_work_too(run, program, mode):
    ran = run(program, "faults_beside_another", mode=mode)
    (fault,) = ran.tally.faults
    assert ran.out == "done\n" and fault.startswith("set: out-of-bounds")


@pytest.mark.parametrize("mode", ["run", "profile"])
def test_a_program_that_polls_for_work_behind_a_fault_is_aborted(run, program, mode):
    ran = run(program, "polls_after_a_fault", mode=mode)
    assert ran.status == 128 + signal.SIGABRT and "is the pointer null?" in ran.err


@pytest.mark.parametrize("mode", MODES)
def test_a_host_function_that_waits_for_itself_is_a_deadlock(run, program, mode):
    calls = ["hipStreamSynchronize", "hipEventSynchronize", "hipMemcpyWithStream", "hipFree"]
    for seed, call in enumerate(calls, 1):
        ran = run(program, "waits_in_a_host_function", str(seed), mode=mode)
        (fault,) = ran.tally.faults
        assert fault.startswith(f"deadlock: a host function waits in {call} ") and "hipSuccess" not in ran.out
    ran = run(program, "waits_in_a_host_function", "0", mode=mode)
    assert (ran.out, ran.tally.faults) == ("hipSuccess\ndone\n", {})


@pytest.mark.parametrize(("seed", "could_race"), [(0, True), (1, True), (2, False), (3, False)])
def test_a_shared_page_beside_a_host_function_is_named_as_unchecked(run, program, seed, could_race):
    ran = run(program, "reads_registered_memory_by_a_host_function", str(seed), mode="check")
    assert (ran.out, ran.tally.findings) == ("done\n", [])
    assert ["a host function ran meanwhile" in each for each in ran.tally.unchecked] == [True] * could_race


def test_a_flag_that_nothing_sets_orders_nothing(run, program):
    assert any("race" in each.kind for each in run(program, "relays_nothing", mode="check").tally.findings)


def test_cooperative_launches_that_each_fill_the_chip_take_turns(run):
    program = hip.build_program([Path(__file__).with_name("asynchronous.hip")], "gfx900")
    ran = run(program, "cooperates_on_two_streams", mode="profile", overrides={"cus": 4})
    first, second = ran.tally.record.launches
    assert ran.out == "done\n" and second.start >= first.start + first.cycles


def test_streams_that_wait_for_the_null_stream_do_not_fill_it(run, program):
    assert run(program, "floods_beside_the_null_stream", mode="profile").out == "done\n"


@pytest.mark.parametrize(("pastime", "overlaps"), [(0, True), (1, True), (2, True), (3, False)])
def test_a_slow_host_changes_no_start_without_a_notice(run, program, pastime, overlaps):
    ran = run(program, "is_slow_between_launches", str(pastime), mode="profile")
    first, second = ran.tally.record.launches
    assert (first.start == second.start, "may differ" not in ran.err) == (overlaps, overlaps)


def test_a_poll_takes_the_devices_time_on_the_programs_clock(run, program):
    """The device starts only after half a second."""
    assert 0 < float(run(program, "times_a_poll", mode="profile").out.split()[0]) < 0.25


def test_a_query_samples_no_kernel_that_may_wait_for_later_work(run, program):
    assert run(program, "asks_before_it_sends_the_rest", mode="profile", sample=True).out == "done\n"


@pytest.mark.parametrize("mode", MODES)
def test_what_a_kernel_prints_outlives_its_program(run, program, mode):
    ran = run(program, "dies_early", mode=mode)
    assert (ran.status, ran.out) == (3, "from the device\n")


def test_a_launch_that_waits_for_another_is_not_run_again_for_advice(run, program):
    one, other = run(program, "streams_take_turns", mode="profile", advice=True).tally.record.launches
    assert any("waits for the host or another stream" in each for each in one.warnings + other.warnings)


def test_a_time_is_not_ready_while_its_kernel_is_pending(run, program):
    ran = run(program, "reads_a_time_too_soon", mode="profile")
    assert ran.out == "done\n" and "wait for the events first" in ran.err
