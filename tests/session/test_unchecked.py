"""Each way in which a script can run a kernel is checked, or else named."""

import json
from dataclasses import replace

import numpy as np
import pytest

import wavetank as wt
from wavetank.cli import main
from wavetank.frontends import testing
from wavetank.runtime import Launch
from wavetank.session.python import attached, scripts
from wavetank.session.python.accounting import ScriptSession
from wavetank.session.settings import Settings

RACY = "__global__ void k(int* p) { *p = blockIdx.x; }"
GAP = "a part of it was too large"


@pytest.fixture
def session():
    with attached.using(ScriptSession(Settings("check"))) as checking:
        yield checking


@pytest.fixture
def gaps(monkeypatch):
    """Every launch has something that the checks left out."""
    send = Launch.send
    monkeypatch.setattr(Launch, "send", lambda *arguments: replace(send(*arguments), unchecked=[GAP]))


def racy(groups=2):
    return wt.Device().compile(RACY, "hip")["k"][groups, 1], np.zeros(1, np.int32)


@pytest.mark.parametrize(
    "way", [lambda launch, out: launch.estimate(out), lambda launch, out: launch.debug(out).close(), wt.tune]
)
def test_what_only_studies_a_launch_checks_it_and_changes_nothing(session, way):
    launch, out = racy()
    way(launch, out)
    assert [each.kind for each in session.tally.findings] == ["race"]
    assert (session.tally.launches.total(), session.tally.unchecked, out[0]) == (1, {}, 0)


def test_a_profile_within_a_cycle_budget_is_checked(session):
    launch, out = racy()
    with testing.cycle_budget(1e9):
        launch.profile(out)
    assert [each.kind for each in session.tally.findings] == ["race"]


def test_an_estimate_that_is_too_large_to_check_is_named(session, monkeypatch):
    monkeypatch.setattr(scripts, "MAX_ESTIMATED_INSTRUCTIONS", 1)
    launch, out = racy()
    launch.estimate(out)
    assert [each.partition(",")[0] for each in session.tally.unchecked] == ["k was only estimated"]


def test_an_error_that_the_script_catches_is_named_unless_nothing_ran(session, monkeypatch):
    launch, out = racy()
    with pytest.raises(wt.LaunchError):
        launch()
    assert not session.tally.unchecked

    def refuse(*arguments):
        raise wt.UnsupportedInstruction("it is not simulated")

    monkeypatch.setattr(Launch, "send", refuse)
    with pytest.raises(wt.UnsupportedInstruction):
        launch(out)
    assert session.tally.unchecked == {"k was stopped part way: it is not simulated": 1}


def test_a_launchs_own_check_warns_of_its_gaps(gaps):
    launch, out = racy(1)
    with pytest.warns(wt.UncheckedWarning, match=GAP) as caught:
        findings = launch.check(out)
    assert (findings, findings.unchecked, caught[0].filename) == ([], (GAP,), __file__)


def test_a_block_fails_for_a_gap_and_warns_if_it_is_empty(gaps):
    launch, out = racy(1)
    with pytest.raises(AssertionError, match=GAP), testing.no_findings():
        launch(out)
    with pytest.warns(wt.UncheckedWarning, match="nothing was checked"), testing.no_findings():
        pass


@pytest.mark.parametrize(
    ("options", "status", "verdict"),
    [("-g 1", 3, "incomplete"), ("-g 1 --allow-unchecked", 0, "incomplete"), ("-g 2", 1, "findings")],
)
def test_the_command_shows_a_gap_in_every_form(gaps, tmp_path, monkeypatch, capsys, options, status, verdict):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.hip").write_text(RACY)
    with pytest.raises(SystemExit) as stop:
        main(f"check k.hip -b 1 -a i32[1] --json out.json --sarif out.sarif {options}".split())
    shown, report = capsys.readouterr().out, json.loads((tmp_path / "out.json").read_text())
    assert stop.value.code == status and GAP in shown and "no findings" not in shown
    assert (report["verdict"], report["unchecked"]) == (verdict, [{"message": GAP, "count": 1}])
    (invocation,) = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["invocations"]
    (notification,) = invocation["toolExecutionNotifications"]
    assert not invocation["executionSuccessful"] and GAP in notification["message"]["text"]
