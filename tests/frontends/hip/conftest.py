import os
from pathlib import Path
from typing import NamedTuple

import pytest

from wavetank.frontends import hip, programs
from wavetank.record.tally import Tally
from wavetank.session.settings import Settings
from wavetank.toolchain import host

HERE = Path(__file__).parent


class Ran(NamedTuple):
    status: int
    out: str
    err: str
    tally: Tally


@pytest.fixture(scope="session", autouse=True)
def _host():
    if not host.is_supported():
        pytest.skip("HIP programs need Linux on x86-64")
    if host.find().compiler is None and "WAVETANK_HOST_CXX" not in os.environ:
        pytest.skip("with no g++, the first link takes minutes; set WAVETANK_HOST_CXX=bundled to accept that")


@pytest.fixture(scope="session")
def kernels():
    return hip.build_program([HERE / "kernels.hip"], "gfx1010")


@pytest.fixture
def run(capfd):
    """Runs a program as `wavetank run` does."""

    def run(*command, **settings):
        capfd.readouterr()
        outcome = programs.run(command, Settings(**settings))
        return Ran(outcome.status, *capfd.readouterr(), outcome.tally)

    return run
