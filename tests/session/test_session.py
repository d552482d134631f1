import pickle
from dataclasses import replace

import numpy as np
import pytest

import wavetank as wt
from wavetank.frontends import testing
from wavetank.record import schema, tally
from wavetank.session.python import attached, spool
from wavetank.session.session import Session
from wavetank.session.settings import Settings
from wavetank.system import copying


def new_session(mode="run", **settings):
    said = []
    return Session(Settings(mode, **settings), say=said.append), said


@pytest.mark.parametrize(
    ("targets", "chip"),
    [
        ([], "rx5700xt"),
        (["gfx90a", "gfx1010"], "rx5700xt"),
        (["gfx1250", "gfx90a"], "mi210"),
        (["gfx1250"], "rx5700xt"),
        (["gfx1201"], "rx9070xt"),
    ],
)
def test_the_chip_is_one_that_the_program_supports_and_is_named(targets, chip):
    session, said = new_session()
    assert session.device(targets).name == chip
    assert session.device(["gfx803"]).name == chip
    assert len(said) == 1 and f"using {chip}" in said[0]


def test_a_chosen_chip_wins_and_needs_no_notice():
    session, said = new_session(device="vega64", overrides={"cus": 32})
    assert (session.device(["gfx90a"]).name, session.device().chip.cus, said) == ("vega64", 32, [])


def test_one_bug_in_many_launches_and_processes_is_one_finding(saxpy):
    session, _ = new_session("check")
    for room in (60, 63):
        with session.process() as own:
            for _ in range(2):
                launch, arguments = saxpy(own.device(), room)
                own.perform(launch, arguments)
    found = [(each.sites[0].role, each.count) for each in session.tally.findings]
    assert found == [("read", 2 * 4 + 2 * 1), ("write", 2 * 4 + 2 * 1)]
    assert session.tally.launches == {("saxpy", "rx5700xt"): 4}


def test_a_fault_in_a_queue_is_raised_and_kept(saxpy):
    session, _ = new_session()
    gpu = session.device()
    gpu.system.listeners.append(session.observe)
    launch, arguments = saxpy(gpu, 60)
    with pytest.raises(wt.KernelFault):
        launch.send(arguments, session.options(launch))
    assert ["out-of-bounds" in message for message in session.tally.faults] == [True]


def test_a_kernel_that_reads_a_timer_switches_timing_on(saxpy):
    session, said = new_session(device="rx5700xt")
    launch, arguments = saxpy(session.device())
    session.perform(launch, arguments)
    assert not session.timing and not said
    source = """__global__ void chase(volatile int* p, long* out) {
        long start = clock64();
        out[1] = p[p[0]];
        __threadfence();
        out[0] = clock64() - start;
    }"""
    out = np.zeros(2, np.int64)
    session.perform(session.device().compile(source, "hip")["chase"][1, 1], (np.zeros(1, np.int32), out))
    assert "chase reads a timer" in said[0]
    chip = session.device().chip
    assert out[0] > chip.dram_latency_ns * chip.clock_mhz / 1000


@pytest.mark.parametrize("mode", ["run", "check", "profile"])
def test_events_see_launches_and_copies_once_timing_is_on(saxpy, mode):
    session, _ = new_session(mode)
    gpu = session.device()
    system, (launch, arguments) = gpu.system, saxpy(gpu)
    system.listeners.append(session.observe)
    queue = system.queue(gpu.gpu, "s")
    session.start_timing()
    copying.submit(queue, "host to device", 1 << 20, (None, None), lambda: None, session.timing)
    copied = system.marker(queue)
    with launch.bind(arguments) as bound:
        queue.dispatch(bound.head, bound.arguments, session.options(launch))
        system.wait(launched := system.marker(queue))
    assert 0 < copied.cycle < launched.cycle - gpu.chip.launch_cycles
    assert len(session.tally.record.launches) == len(session.tally.record.copies) == (mode == "profile")


def test_a_long_programs_record_stops_growing_and_loses_no_time(saxpy):
    launch, arguments = saxpy(wt.Device())
    full = launch.profile(*arguments).record.launches[0]
    copy = schema.Copy(kind="fill", chip=full.chip, bytes=3, cycles=5)
    total, sizes = tally.Tally(), []
    for number in range(1, 10_001):
        entry = replace(full, start=number * 20_000, cycles=20_000 if number == 7000 else number)
        total.add_record(schema.Record(launches=[entry], copies=[copy]))
        if number % 5000 == 0:
            sizes.append(len(pickle.dumps(total)))
    launches, copies = total.record.launches, total.record.copies
    assert sizes[1] < 1.01 * sizes[0]
    assert sum(each.calls for each in launches) == sum(each.calls for each in copies) == 10_000
    assert sum(each.cycles for each in launches) == 10_000 * 10_001 // 2 + 13_000
    assert sum(each.counters["issue_cycles"] for each in launches) == 10_000 * full.counters["issue_cycles"]
    assert sum(each.bytes for each in copies) == 30_000
    assert [each.cycles for each in launches if each.code] == [20_000]


@pytest.mark.parametrize("slack", [100, 1 << 20])
def test_a_journal_that_is_cut_short_keeps_all_before_the_cut(tmp_path, monkeypatch, slack):
    monkeypatch.setattr(spool, "_SLACK_BYTES", slack)
    folder = spool.Spool(tmp_path)
    journal = folder.new_journal()
    for _ in range(100):
        journal.count_launch("k", "mi210", 7)
    (path,) = tmp_path.iterdir()
    assert path.stat().st_size < max(2000, slack)
    whole, entry = path.read_bytes(), pickle.dumps(("count_copy", ("fill", 1)))
    for cut in range(len(entry)):
        path.write_bytes(whole + entry[:cut])
        (read,) = folder.take_tallies()
        assert read.instructions == {("k", "mi210"): 700}


@pytest.mark.parametrize("mode", ["run", "check", "profile"])
def test_each_way_that_a_script_launches_is_covered_and_runs_once(saxpy, mode):
    session, _ = new_session(mode)
    with attached.using(session):
        gpu = wt.Device()
        launch, (a, x, y, n) = saxpy(gpu)
        x, stream = gpu.array(x), gpu.stream("mine")
        assert launch(a, x, y, n).instructions > 0
        assert launch.profile(a, x, y, n).cycles > gpu.chip.launch_cycles
        assert launch.check(a, x, y, n) == []
        stream.upload(x, x.numpy())
        assert stream.launch(launch, a, x, y, n).cycles > gpu.chip.launch_cycles
        gpu.stream(timed=False).launch(launch, a, x, y, n)
    assert (y == 1 + 5 * 2).all()
    assert session.tally.launches.total() == 5
    assert session.tally.copies == {"host to device": 2, "device to host": 1}
    if mode == "profile":
        record = session.tally.record
        assert (len(record.launches), len(record.copies)) == (5, 3)
        assert [each.queue for each in record.launches].count("mine") == 1


def test_the_commands_of_an_image_are_in_a_scripts_profile():
    session, _ = new_session("profile")
    with attached.using(session):
        gpu, pixels = wt.Device("vega64"), np.zeros((8, 8, 4), np.uint8)
        image, stream = gpu.image(pixels), gpu.stream()
        stream.present(image)
        stream.upload(image, pixels)
    assert session.tally.copied_bytes == {"host to device": pixels.nbytes}
    assert len(session.tally.record.copies) == 1
    assert "present" in [each.kind for each in session.tally.record.commands]


def test_a_profiled_launch_is_checked_too():
    session, _ = new_session("check")
    with attached.using(session):
        racy = wt.Device().compile("__global__ void k(int* p) { *p = blockIdx.x; }", "hip")["k"][2, 1]
        racy.profile(np.zeros(1, np.int32))
    assert [each.kind for each in session.tally.findings] == ["race"]


def test_the_users_chip_and_macros_reach_a_script():
    session, said = new_session(device="vega64", overrides={"cus": 32}, defines={"N": 7})
    out = np.zeros(1, np.int32)
    with attached.using(session):
        gpu = wt.Device("rx6900xt", cus=8, clock_mhz=1000)
        gpu.compile("__global__ void k(int* p) { *p = N; }", "hip", defines={"N": 1})["k"][1, 1](out)
    assert (gpu.name, gpu.chip.cus, gpu.chip.clock_mhz, out[0]) == ("vega64", 32, 1000, 7)
    assert said == ["using vega64 in place of the script's rx6900xt"]
    assert wt.Device("rx6900xt").name == "rx6900xt"


def test_a_cycle_budget_is_exact(saxpy):
    launch, arguments = saxpy(wt.Device())
    cycles = launch.profile(*arguments).cycles
    with testing.cycle_budget({"rx5700xt": cycles}) as spent:
        saxpy(wt.Device())[0](*arguments)
    assert spent.cycles == cycles
    for budget, message in [
        (cycles - 1, f"{cycles:,} cycles on rx5700xt"),
        ({"mi210": 1}, "no cycle budget"),
    ]:
        with pytest.raises(AssertionError, match=message), testing.cycle_budget(budget):
            saxpy(wt.Device())[0](*arguments)
    with pytest.raises(AssertionError, match="no kernel was launched"), testing.cycle_budget(10):
        pass
