import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from wavetank.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def words(self):
        """The output with its alignment and line breaks taken out."""
        return " ".join(self.out.split())


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs a command line in this process, in an empty folder. {examples} stands for that folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main([word.replace("{examples}", str(EXAMPLES)) for word in shlex.split(line)])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def refused(command):
    """The message of a command line that must fail as bad input."""

    def run(line):
        outcome = command(line)
        assert (outcome.status, outcome.out) == (2, ""), outcome
        return outcome.err

    return run


@pytest.fixture
def saxpy(tmp_path):
    """A copy of the example, for tests that might harm it."""
    return Path(shutil.copy(EXAMPLES / "saxpy.hip", tmp_path))
