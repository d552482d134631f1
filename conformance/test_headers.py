"""Our HIP headers against AMD's HIP 7 and clang 22's maths: the same types, the same bits, the same refusals.

The bundled clang compiles both, and the simulator or the host runs them. docs/hip-headers.md has the set-up.
Triton has only AMD's core headers. For the rest, the `recorded` files have digests of what a whole HIP 7
gave, and `python -m conformance.test_headers` writes them again.
"""

import functools
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from conformance.headers import cases, declarations, microscaling, outcomes, values
from conformance.headers.header_sets import OURS, Target, find_amds
from wavetank import chips

AMDS = find_amds()
RECORDS = Path(__file__).with_name("headers")
HOST, RDNA, CDNA = Target("host"), Target("rx7900xtx", 32), Target("mi300x")
RECORDED = [RDNA, CDNA, HOST]
CDNA_4, RDNA_4 = Target("mi355x"), Target("rx9070xt", 32)
OTHERS = [
    *(Target(chip) for chip in ("rx590", "vega64", "mi100", "mi210", "mi355x")),
    *(Target(chip) for chip in ("rx5700xt", "rx7900xtx", "rx9070xt")),
    *(Target(chip, 32) for chip in ("rx5700xt", "rx6900xt", "radeon8060s", "rx9070xt")),
]
# A record's group, and the targets of its columns.
RECORDED_ON = {
    "types": RECORDED,
    "fp8": [CDNA_4, RDNA_4],
    **dict.fromkeys(("fp4", "fp6", "ocp"), (HOST, CDNA_4)),
}
TARGETS = RECORDED + (OTHERS if os.environ.get("WAVETANK_TEST_EVERY_CHIP") else [])
DEVICES = [target for target in TARGETS if not target.is_host]
GROUPS = {"core": cases.CORE, "types": cases.TYPES}
OTHER_TYPES = {
    "core": "short int uint long ulonglong float double",
    "types": "int float double __half __half2 __hip_bfloat16 __hip_bfloat162",
}


def on(targets):
    return pytest.mark.parametrize("target", targets, ids=str)


def need_amds(group):
    if not AMDS:
        pytest.skip(
            "needs HIP 7 in WAVETANK_HIP_HEADERS or Triton, and clang 22's headers in WAVETANK_CLANG_HEADERS"
        )
    if not AMDS.has(group.includes):
        pytest.skip("needs a whole HIP 7 in WAVETANK_HIP_HEADERS; test_recorded_results stands in")


def need_linker(target):
    if target.is_host and not shutil.which("g++"):
        pytest.skip("needs g++")


@functools.cache
def declared_by(headers, name):
    return declarations.functions(headers, RDNA, GROUPS[name].includes)


def is_compared(name):
    lacking = any(re.fullmatch(pattern, name) for pattern in cases.LACKING)
    return not (lacking or cases.INTERNAL.fullmatch(name) or cases.UNCOMPARED.fullmatch(name))


def calls(name):
    """Of the plain functions that AMD declares in this group's headers and not in the core."""
    found = cases.declared(each for each in declared_by(AMDS, name) if is_compared(each.name))
    return found if name == "core" else [call for call in found if call not in set_of_core_calls()]


@functools.cache
def set_of_core_calls():
    return set(calls("core"))


def all_cases(name):
    if name in microscaling.GROUPS:
        return microscaling.GROUPS[name].cases
    if name == "core":
        return list(dict.fromkeys([*calls(name), *cases.CORE.cases, *cases.REFUSED]))
    constants = declarations.macros(AMDS, RDNA, "hip_math_constants.h", r"HIP_(?!VERSION|INCLUDE)\w+")
    constants += declarations.macros(AMDS, RDNA, "hip_fp8.h", r"HIPRT_\w+")
    return list(dict.fromkeys([*calls(name), *constants, *cases.TYPES.cases, *cases.REFUSED_WITH_TYPES]))


def difference(case, ours, amds):
    if ours.type != amds.type or ours.traps != amds.traps:
        said = [("a trap" if each.traps else each.type or "refused") for each in (ours, amds)]
        return f"{case}: ours is {said[0]}, AMD's {said[1]}"
    for mine, theirs in zip(ours.arrays, amds.arrays, strict=True):
        if (rows := np.flatnonzero((mine != theirs).any(axis=1))).size:
            given = [each[rows[0]].tolist() for each in values.inputs(re.findall(r"\$(\w+)", case))]
            shown = [each[rows[0]][::-1].tobytes().hex() for each in (mine, theirs)]
            return (
                f"{case}: {rows.size} rows, as {rows[0]} with {given}: ours is {shown[0]}, AMD's {shown[1]}"
            )
    return None


def stand_in(target):
    """The cases that AMD's headers cannot judge on this target, and another where they can."""
    if target.chip == "rx590":
        # For gfx803, LLVM 22 drops the clamp of a saturating subtraction in AMD's conversions to fp8.
        return "fp8", Target("vega64")
    if not target.is_host and target.wave == 64 and chips.load(target.chip).has("wgp"):
        # HIP does not support this, and its shuffles stay in each half. Ours give what they give on CDNA.
        return "shfl|__reduce", Target("mi210")
    return None


def compare(group, target, chosen):
    if found := stand_in(target):
        pattern, other = found
        moved = [case for case in chosen if re.search(pattern, case)]
        chosen = [case for case in chosen if not re.search(pattern, case)]
        # The library's float reductions, among the options, take other steps on another chip.
        if moved and group in GROUPS.values():
            compare_on(group, target, other, moved)
    if chosen:
        compare_on(group, target, target, chosen)


def compare_on(group, target, amds_target, chosen):
    both = outcomes.outcomes(OURS, group, target, chosen), outcomes.outcomes(AMDS, group, amds_target, chosen)
    wrong = list(filter(None, map(difference, chosen, *both)))
    assert not wrong, f"{len(wrong)} of {len(chosen)} differ:\n" + "\n".join(wrong)


@on(TARGETS)
@pytest.mark.parametrize("name", GROUPS)
def test_values(name, target):
    need_amds(GROUPS[name])
    need_linker(target)
    compare(GROUPS[name], target, for_target(all_cases(name), target))


def for_target(chosen, target):
    """On the host, the C library's functions and the built-in variables are not the headers'."""
    if not target.is_host:
        # On gfx12, AMD's reads a register that no longer has the CU's number.
        return [case for case in chosen if (case, target.chip) != ("__smid()", "rx9070xt")]
    own = re.compile(r"half|bfloat|fp[468]|FP8|HIP|hip[A-Z]|__amd_|[a-z][1-4]\b|^m(in|ax)\(")
    trapping = re.compile(r"16(x2)?_sr\(")
    return [case for case in chosen if own.search(case) and not trapping.search(case)]


@on(dict.fromkeys([*TARGETS, CDNA_4, RDNA_4]))
@pytest.mark.parametrize("name", microscaling.GROUPS)
def test_narrow_floats(name, target):
    need_amds(group := microscaling.GROUPS[name])
    need_linker(target)
    compare(group, target, for_target(group.cases, target))


@pytest.mark.parametrize("name", ["fp4", "fp6", "ocp"])
def test_every_function_for_narrow_floats_is_compared(name):
    need_amds(group := microscaling.GROUPS[name])
    accepted = [case for case, found in outcomes.types(AMDS, group, RDNA, group.cases).items() if found]
    declared = {each.name for each in declarations.functions(AMDS, RDNA, group.includes)}
    own = {each for each in declared if re.match(r"__amd_|get_scaled|__hip_cvt_.*fp[46]", each)}
    assert len(own) >= 10 and own <= set(re.findall(r"\w+", " ".join(accepted)))


@on(DEVICES)
@pytest.mark.parametrize("name", cases.OPTIONS)
def test_macros_and_flags(name, target):
    group = cases.OPTIONS[name]
    need_amds(group)
    if "-O0" in group.flags and target.chip == "rx590":
        pytest.skip("a called function needs the toolchain's repairs on gfx803")
    compare(group, target, group.cases)


@pytest.mark.parametrize("name", GROUPS)
def test_arguments_of_other_types(name):
    need_amds(GROUPS[name])
    chosen = cases.mistyped(calls(name), OTHER_TYPES[name])
    ours, amds = (outcomes.types(headers, GROUPS[name], RDNA, chosen) for headers in (OURS, AMDS))
    wrong = [
        f"{case}: ours is {ours[case]}, AMD's {amds[case]}" for case in chosen if ours[case] != amds[case]
    ]
    assert not wrong, f"{len(wrong)} of {len(chosen)} differ:\n" + "\n".join(wrong)


@on(DEVICES)
@pytest.mark.parametrize("name", GROUPS)
def test_the_refusals_are_amds(name, target):
    need_amds(GROUPS[name])
    refused = cases.REFUSED if name == "core" else cases.REFUSED_WITH_TYPES
    assert [
        case for case, found in outcomes.types(AMDS, GROUPS[name], target, refused).items() if found
    ] == []


@pytest.mark.parametrize("name", GROUPS)
def test_every_function_is_compared_or_lacking(name):
    need_amds(GROUPS[name])
    chosen = [*all_cases("core"), *(all_cases(name) if name != "core" else ())]
    accepted = [case for case, found in outcomes.types(AMDS, GROUPS[name], RDNA, chosen).items() if found]
    used = set(re.findall(r"\w+", " ".join(accepted)))
    amds, ours = ({each.name for each in declared_by(headers, name)} for headers in (AMDS, OURS))
    amds, ours = ({each for each in names if not each.startswith("operator")} for names in (amds, ours))
    assert len(amds) > 400
    assert sorted(filter(is_compared, amds - used)) == []
    # What AMD's lack, and what we are said to lack, is not declared, so it does not compile.
    public = {each for each in ours if not cases.OUR_INTERNAL.fullmatch(each)}
    assert sorted(public - amds) == []
    assert [each for each in public for pattern in cases.LACKING if re.fullmatch(pattern, each)] == []


def group_of(name):
    return (GROUPS | microscaling.GROUPS)[name]


def record_of(name):
    return RECORDS / f"recorded_{name}.txt"


@pytest.mark.parametrize(
    ("name", "target"),
    [(name, target) for name, targets in RECORDED_ON.items() for target in targets],
    ids=str,
)
def test_recorded_results(name, target):
    need_linker(target)
    group, targets = group_of(name), RECORDED_ON[name]
    rows = [
        line.split(" ", len(targets)) for line in record_of(name).read_text().splitlines() if line[0] != "#"
    ]
    recorded = {row[-1]: row[targets.index(target)] for row in rows}
    refused = cases.REFUSED_WITH_TYPES if name == "types" else []
    assert set(group.cases + refused) <= set(recorded), "there are new cases to record"
    chosen = for_target(list(recorded), target)
    found = outcomes.outcomes(OURS, group, target, chosen)
    assert [
        case for case, outcome in zip(chosen, found, strict=True) if outcome.digest() != recorded[case]
    ] == []


def record(name):
    chosen = all_cases(name)
    columns = []
    for target in RECORDED_ON[name]:
        here = for_target(chosen, target)
        digests = (outcome.digest() for outcome in outcomes.outcomes(AMDS, group_of(name), target, here))
        columns.append(dict(zip(here, digests, strict=True)))
    text = (AMDS.folders[0] / "hip" / "hip_version.h").read_text()
    version = ".".join(re.findall(r"define HIP_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", text))
    targets = ", ".join(map(str, RECORDED_ON[name]))
    head = f"# Digests of what HIP {version} gives on {targets}. - is refused, and . not tried."
    lines = [" ".join([*(column.get(case, ".") for column in columns), case]) for case in chosen]
    record_of(name).write_text("\n".join([head, *lines, ""]))


if __name__ == "__main__":
    for each in sys.argv[1:] or RECORDED_ON:
        record(each)
