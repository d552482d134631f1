import dataclasses
import io

from tests.record import samples
from wavetank.record.schema import Cache, Stall, Unit
from wavetank.report import comparison
from wavetank.report.page import Page
from wavetank.report.verdict import of_launch


def rival(cycles):
    """Half the sample's instructions, a quarter of its L0 traffic, an eighth of its waiting."""
    return dataclasses.replace(
        samples.launch(),
        kernel="rival",
        cycles=cycles,
        instructions=24,
        counters={"lds_instructions": 48},
        units=[Unit(name="VALU", utilisation=0.9)],
        caches=[Cache(name="L0", bytes_read=1408), Cache(name="DRAM", bytes_read=3 << 20)],
        stalls=[
            Stall(reason="vmem_wait", cycles=1000, description="waiting for global loads"),
            Stall(reason="barrier", cycles=4800, description="waiting at a barrier"),
        ],
        code=[],
    )


def explained(first, second):
    verdict, points = comparison.explain(samples.record(), first, second)
    return [verdict, *(" ".join(point).strip() for point in points)]


def test_the_explanation_is_worked_out_from_the_profiles():
    expected = [
        "rival is 2.5 times as fast as saxpy.",
        'saxpy saturates no unit (VALU is busiest, at 25%); its main stall is "waiting for global loads", '
        "at 80% of wave cycles. The chip is far from full, with 2.50 waves per SIMD on average where 16 fit.",
        'The kernels differ most in "waiting for global loads": 500 cycles a wave against 62. '
        "In saxpy, 100% of that falls on saxpy.hip:4: y[i] += a * x[i];",
        "A wave of rival goes to LDS 3 times instead of 0.",
        "rival moves 1.38 KiB through L0 instead of 5.50 KiB, and executes 50% fewer instructions.",
        "rival is bound by VALU, which is busy for 90% of the run.",
    ]
    assert explained(samples.launch(), rival(2000)) == explained(rival(2000), samples.launch()) == expected


def test_the_other_kernel_may_win():
    sentences = explained(samples.launch(), rival(6000))
    assert sentences[0] == "saxpy is 1.20 times as fast as rival."
    assert sentences[2] == 'The kernels differ most in "waiting at a barrier": 300 cycles a wave against 0.'
    assert not any("moves" in sentence or "fewer" in sentence for sentence in sentences)


def test_it_names_the_bottleneck_that_the_profile_does():
    """The VALU works for 45% of the cycles, and so for 90% of the half that follows the overhead."""
    half = dataclasses.replace(
        rival(2000), counters={"launch_cycles": 1000}, units=[Unit(name="VALU", utilisation=0.45)]
    )
    assert of_launch(half).bottleneck == "VALU"
    assert "bound by VALU, which is busy for 90%" in explained(samples.launch(), half)[-1]
    brief = dataclasses.replace(half, counters={"launch_cycles": 1500})
    assert "bound by launch overhead, which is 75%" in explained(samples.launch(), brief)[-1]


def test_a_tie_is_called_a_tie():
    assert explained(samples.launch(), rival(5050))[0] == "saxpy and rival take about the same time."


def test_side_by_side():
    page = Page(io.StringIO())
    comparison.draw(page, samples.launch(), rival(2500))
    lines = [" ".join(line.split()) for line in page.text().splitlines()]
    assert lines[:2] == ["saxpy rival", "Time ████████████ 2.50 µs ██████······ 1.25 µs"]
    assert "waiting at a barrier ············ 0 ███████▎···· 300" in lines


def test_a_narrow_terminal_gets_no_bars():
    page = Page(io.StringIO(), width=60)
    comparison.draw(page, samples.launch(), rival(2500))
    assert page.text().splitlines()[1].split() == ["Time", "2.50", "µs", "1.25", "µs"]
