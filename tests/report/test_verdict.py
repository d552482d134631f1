import pytest

from tests.record import samples
from wavetank.report import verdict


@pytest.mark.parametrize(
    ("overhead", "valu", "resident", "bottleneck", "reason"),
    [
        (4000, 0.2, 3, "launch overhead", "80% of its time"),
        (0, 0.9, 1, "VALU", "90%"),
        (2500, 0.45, 1, "VALU", "90% of the time that waves run"),
        (0, 0.25, 2.5, "too few waves", "2.50 waves, where 16 would fit"),
        (0, 0.25, 15, "latency", 'with 80% of wave cycles, is "waiting for global loads"'),
    ],
)
def test_a_launch(overhead, valu, resident, bottleneck, reason):
    launch = samples.launch()
    launch.counters["launch_cycles"] = overhead
    launch.units[0].utilisation, launch.occupancy.achieved_waves_per_simd = valu, resident
    found = verdict.of_launch(launch)
    assert found.bottleneck == bottleneck and reason in found.reason


def test_an_npu_run_without_stalls_goes_by_its_longest_layer():
    assert verdict.of_npu_run(samples.npu_run()) == ("weight stream", "The longest layer is up, with 75%.")
