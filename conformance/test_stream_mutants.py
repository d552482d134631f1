"""Takes each host synchronisation and event wait out of correct programs with several streams, in turn.

Every mutant must be reported as a race, unless its line says why the wait is needless. Then it must be clean.
"""

import os
import re
from pathlib import Path

import pytest

from wavetank.frontends import hip, programs
from wavetank.session.settings import Settings

FOLDER = Path(__file__).with_name("streams")
WAIT = re.compile(r"hip\w+(Synchronize|WaitEvent|Query)\(")


def checked(program, folder, **environment):
    with (folder / "out").open("w") as out:
        settings, variables = Settings(mode="check"), os.environ | environment
        outcome = programs.run([program], settings, env=variables, stdout=out, quiet=True)
    return outcome, (folder / "out").read_text()


@pytest.mark.parametrize("source", sorted(FOLDER.glob("*.hip")), ids=lambda path: path.stem)
def test_each_wait_that_is_needed_is_missed(source, tmp_path):
    program = hip.build_program([source], "gfx1010", flags=["-include", str(FOLDER / "mutate.h")])
    lines = enumerate(source.read_text().splitlines(), 1)
    waits = {f"{source.name}:{number}": line for number, line in lines if WAIT.search(line)}
    whole, printed = checked(program, tmp_path)
    assert (whole.status, whole.tally.findings, list(whole.tally.unchecked)) == (0, [], [])
    assert set(re.findall(r"waits at (.*)", printed)) == waits.keys()
    for place, line in waits.items():
        kinds = {finding.kind for finding in checked(program, tmp_path, WITHOUT=place)[0].tally.findings}
        assert kinds == set() if "// Needless: " in line else "race" in kinds, place


def test_a_verdict_does_not_depend_on_when_the_runtimes_own_thread_starts(tmp_path):
    """Its first steps touch the heap, here on a guarded page, while the program goes on."""
    source = FOLDER / "columns.hip"
    program = hip.build_program([source], "gfx1010", flags=["-include", str(FOLDER / "mutate.h")])
    line = 1 + source.read_text().splitlines().index("    hipStreamSynchronize(left);")
    for _ in range(30):
        outcome, _ = checked(program, tmp_path, WITHOUT=f"{source.name}:{line}")
        assert [finding.kind for finding in outcome.tally.findings] == ["race"]
