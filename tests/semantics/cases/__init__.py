"""The value case of every mnemonic, a module for each family. A case adds waves to a bench."""

import importlib
import re

# What each family's bench needs.
FAMILIES = {
    "scalar": {"vgprs": 4},
    "control": {},
    "vector": {},
    "packed": {},
    "moves": {},
    "matrix": {"vgprs": 80},
    "minifloats": {"vgprs": 68},
    "scalar_memory": {"vgprs": 4, "memory": True},
    "transfers": {"memory": True},
    "atomics": {"memory": True},
    "typed": {"memory": True},
    "images": {"vgprs": 24, "memory": True},
}
_CASES = []


def covers(pattern):
    """A regular expression, or a collection of names. The case gets the bench, the name, and the groups."""

    def register(case):
        text = pattern if isinstance(pattern, str) else "|".join(pattern)
        _CASES.append((re.compile(text), case))
        return case

    return register


def family_of(mnemonic):
    """None if it has no case."""
    found = _find(mnemonic)
    return found and found[1].__module__.rpartition(".")[2]


def add(bench, mnemonic):
    match, case = _find(mnemonic)
    bench.subject = mnemonic
    case(bench, mnemonic, *match.groups())


def _find(mnemonic):
    found = [(match, case) for pattern, case in _CASES if (match := pattern.fullmatch(mnemonic))]
    assert len(found) <= 1, f"{mnemonic} has several cases"
    return found[0] if found else None


for _family in FAMILIES:
    importlib.import_module(f"{__name__}.{_family}")
