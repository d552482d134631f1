"""Races between a program's streams and with its host code, and calls that fail. races.hip has the cases."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

from wavetank.frontends import hip, programs
from wavetank.session.settings import Settings

SOURCE = Path(__file__).with_name("races.hip")


def _read_cases():
    """The case that each line is part of, and what each case's comments ask for."""
    owners, expected, name = {}, {}, None
    for number, line in enumerate(SOURCE.read_text().split("\n"), 1):
        if found := re.match(r"CASE\((\w+)\)|int main", line):
            name = found[1]
            expected[name] = set()
        owners[number] = name
        if found := re.search(r"  // (race|misuse|uninitialized)$", line):
            expected[name].add((found[1], number))
    del expected[None]
    return owners, expected


OWNERS, EXPECTED = _read_cases()


@pytest.fixture(scope="module")
def program():
    return hip.build_program([SOURCE], "gfx1010")


@pytest.fixture(scope="module")
def tallies(program, tmp_path_factory):
    found = {}
    for version in ("buggy", "fixed"):
        path = tmp_path_factory.mktemp("races") / version
        with path.open("w") as out:
            outcome = programs.run([program, version], Settings(mode="check"), stdout=out, quiet=True)
        assert (outcome.status, path.read_text()) == (0, "done\n")
        found[version] = outcome.tally
    return found


def sites_by_case(tally):
    found = defaultdict(set)
    for finding in tally.findings:
        for site in finding.sites:
            if site.role != "allocation" or "allocates" in finding.message:
                found[OWNERS.get(site.line)].add((finding.kind, site.line))
    return found


@pytest.mark.parametrize("case", EXPECTED)
def test_a_bug_is_reported_on_its_lines_and_its_twin_is_clean(tallies, case):
    assert sites_by_case(tallies["buggy"])[case] == EXPECTED[case]
    assert sites_by_case(tallies["fixed"])[case] == set()


def test_nothing_else_is_reported_or_left_unchecked(tallies):
    assert not tallies["fixed"].findings
    assert not any(tally.unchecked or tally.faults for tally in tallies.values())


def finding_of(tallies, case):
    line = min(line for _, line in EXPECTED[case])
    (found,) = [each for each in tallies["buggy"].findings if line in [site.line for site in each.sites]]
    return found


def test_a_race_names_both_sides_their_streams_the_byte_and_a_fix(tallies):
    found = finding_of(tallies, "single_bytes")
    assert [site.role for site in found.sites] == [
        "write",
        "launch",
        "other write",
        "other launch",
        "allocation",
    ]
    assert "p[2 * threadIdx.x + first] = 1" in found.sites[0].text
    assert "hipMalloc(&x" in found.sites[-1].text
    assert (found.kernel, found.buffer.split(" from ")[1], found.offset) == ("fill_bytes", "hipMalloc", 126)
    assert "fill_bytes in stream 2 writes what fill_bytes in stream 1 writes" in found.message
    assert "hipStreamWaitEvent" in found.fix


@pytest.mark.parametrize(
    ("case", "offset"),
    [
        ("rows", 15),
        ("slices", 112),
        ("host_writes_a_neighbour", 7),
        ("host_copies", 36000),
        ("system_calls", 20000),
    ],
)
def test_the_byte_is_the_first_that_both_touch(tallies, case, offset):
    assert finding_of(tallies, case).offset == offset


def test_a_variable_goes_by_its_name(tallies):
    found = finding_of(tallies, "symbol")
    assert (found.buffer, found.offset) == ("the variable table", 0)
