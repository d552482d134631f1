import numpy as np
import pytest

import wavetank as wt

SOURCE = """#include <hip/hip_runtime.h>
extern "C" __global__ void mirror(int* data, int n) {
    __shared__ int values[64];
    int t = threadIdx.x;
    values[t] = 7 * t + blockIdx.x;
    __syncthreads();
    if (t < n)
        data[64 * blockIdx.x + t] = values[63 - t];
}
"""


@pytest.fixture(scope="module")
def launch():
    return wt.Device().compile(SOURCE, lang="hip")["mirror"][2, 64]


def step_to(debugger, mnemonic):
    """Returns the instruction's operands."""
    while not debugger.site.instruction.startswith(mnemonic):
        assert debugger.step().reason == "step"
    return debugger.site.instruction.replace(",", "").split()[1:]


def test_break_at_a_line_step_and_read_lanes(launch):
    data = np.zeros(128, np.int32)
    with launch.debug(data, 40) as debugger:
        assert debugger.stop.reason == "start"
        debugger.break_at(8, workgroup=1, wave=1)
        stop = debugger.resume()
        assert (stop.reason, stop.site.line, stop.site.workgroup, stop.site.wave) == (
            "breakpoint",
            8,
            (1, 0, 0),
            1,
        )
        assert debugger.exec == 0xFF
        assert list(debugger.lds(dtype=np.int32)) == [7 * t + 1 for t in range(64)]
        address, value = step_to(debugger, "global_store")[:2]
        expected = [7 * (63 - t) + 1 for t in range(32, 40)]
        assert list(debugger.register(value, np.int32)[:8]) == expected
        assert not data[96:].any()
        debugger.step()
        assert list(debugger.memory(int(debugger.register(address)[0]), 8, np.int32)) == expected
        assert debugger.step(100).reason == "ended"
        assert debugger.resume().reason == "finished"
    assert list(data[64:104]) == [7 * (63 - t) + 1 for t in range(40)]


def test_stepping_moves_one_wave_until_it_must_wait(launch):
    with launch.debug(np.zeros(128, np.int32), 64) as debugger:
        entry = debugger.site.pc
        step_to(debugger, "s_barrier")
        assert debugger.waves()[1].pc == entry
        stop = debugger.step()
        assert (stop.site.wave, stop.site.role) == (0, "ready")
        assert debugger.lds(252)[0] == 7 * 63
        assert debugger.select(0, 1).pc > entry
        line = debugger.site.line
        assert debugger.step_line().site.line != line


def test_an_address_stops_every_wave_once(launch):
    with launch.debug(np.zeros(128, np.int32), 64) as debugger:
        debugger.break_at(address=debugger.instructions(3)[2].pc)
        stops = [debugger.resume() for _ in range(5)]
        assert [(stop.site.workgroup[0], stop.site.wave) for stop in stops[:4]] == [
            (0, 0),
            (0, 1),
            (1, 0),
            (1, 1),
        ]
        assert stops[4].reason == "finished"


def test_break_at_a_finding(launch):
    with launch.debug(np.zeros(100, np.int32), 64) as debugger:
        debugger.break_at_findings()
        stop = debugger.resume()
        assert (stop.finding.kind, stop.site.workgroup, stop.site.wave) == ("out-of-bounds", (1, 0, 0), 1)
        assert debugger.resume().reason == "finished"


def test_a_trace_has_every_instruction(launch):
    data = np.zeros(128, np.int32)
    with launch.debug(data, 40) as debugger:
        first, rest = debugger.trace(5), debugger.trace(10_000)
        assert debugger.stop.reason == "finished"
    assert (len(first), len(first + rest)) == (5, launch(data, 40).instructions)
    assert [each.exec for each in rest if "global_store" in each.site.instruction] == [2**32 - 1, 0xFF] * 2


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda debugger: debugger.break_at(3), "nearest line with some is"),
        (lambda debugger: debugger.break_at("other.hip:5"), "source.hip"),
        (lambda debugger: debugger.break_at(address=debugger.site.pc + 2), "no instruction starts"),
        (lambda debugger: debugger.break_at(5, workgroup=2), "no workgroup 2"),
        (lambda debugger: debugger.select(1), "not resident"),
        (lambda debugger: debugger.register("v200"), "there is no v200"),
        (lambda debugger: debugger.register("pc"), "no register"),
        (lambda debugger: debugger.lds(256, 1), "not all inside LDS"),
        (lambda debugger: debugger.memory(8), "in no buffer"),
        (lambda debugger: debugger.close() or debugger.register("v0"), "closed"),
    ],
)
def test_mistakes(launch, mistake, words):
    with launch.debug(np.zeros(128, np.int32), 64) as debugger, pytest.raises(wt.LaunchError, match=words):
        mistake(debugger)


def test_a_wave_passes_its_signal_and_stops_at_the_wait_of_a_split_barrier():
    data = np.zeros(64, np.int32)
    with wt.Device("rx9070xt").compile(SOURCE, lang="hip")["mirror"][1, 64].debug(data, 64) as debugger:
        step_to(debugger, "s_barrier_signal")
        step_to(debugger, "s_barrier_wait")
        assert [wave.role for wave in debugger.waves()] == ["ready", "ready"]
        step_to(debugger, "s_endpgm")
        debugger.resume()
    assert data.tolist() == [7 * (63 - t) for t in range(64)]
