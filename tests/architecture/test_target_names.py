"""Code asks a target for a feature or a table. Only a few places may go by its name, base or generation."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

import wavetank
from wavetank import chips
from wavetank.isa.targets import FEATURES, all_tables

SOURCE = Path(wavetank.__file__).parent
MAY_USE_NAMES = ("isa/", "toolchain/", "frontends/triton/pairings.py")
NO_GPU_TARGETS = ("npu/",)

FAMILY = re.compile(r"(^|_)(rdna|cdna|gcn|gfx)\d*$", re.IGNORECASE)
# A name or the start of one, a list of those, or a pattern for them. Prose has other words too.
NAMES = re.compile(r"(\W*gfx\S*\s*)+", re.IGNORECASE)
TABLE_METHODS = ("table", "numbers", "fields", "has_table")


def is_target(node: ast.expr) -> bool:
    """Whether an expression is spelt as a target, or as a target's name."""
    match node:
        case ast.Call(func=function):
            return is_target(function)
        case ast.Attribute(value=owner, attr="name"):
            return is_target(owner)
        case ast.Name(id=word) | ast.Attribute(attr=word):
            return word.lstrip("_") in ("target", "processor", "isa") or word.endswith("_target")
    return False


def is_fixed(index: ast.expr) -> bool:
    return bool(re.fullmatch(r"-\d+|(-?\d+)?:-?\d+|-?\d+:", ast.unparse(index)))


def offence(node: ast.AST) -> str | None:
    match node:
        case ast.Constant(value=str(text)) if NAMES.fullmatch(text):
            return f"the name {text!r}"
        case ast.Name(id=word) | ast.Attribute(attr=word) if FAMILY.search(word):
            return f"the family in {word}"
        case ast.Name(id=word) | ast.Attribute(attr=word) if word in ("generation", "generation_of"):
            return "a generation"
        case ast.Attribute(value=owner, attr="base" | "features" as word) if is_target(owner):
            return f"a target's {word}"
        case ast.Subscript(value=owner, slice=part) if is_target(owner) and is_fixed(part):
            return "a part of a target's name"
        case ast.Compare(left=left, comparators=others):
            return next(filter(None, map(compared, (left, *others))), None)
    return None


def compared(node: ast.expr) -> str | None:
    """A version may be reported, and a preset be named as a default, but neither may be tested."""
    for part in ast.walk(node):
        match part:
            case ast.Attribute(value=owner, attr="version") if is_target(owner):
                return "a target's version"
            case ast.Constant(value=str(text)) if text in chips.presets():
                return f"the preset {text!r}"
    return None


def offences(text: str) -> list[str]:
    nodes = ast.walk(ast.parse(text))
    return [f"{node.lineno}: {found}" for node in nodes if (found := offence(node))]


def unknown_questions(text: str) -> Iterator[str]:
    """The features and tables that code asks for by name, and that do not exist."""
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Call(func=ast.Attribute(value=owner, attr=method), args=arguments):
                words = [each.value for each in arguments if isinstance(each, ast.Constant)]
                spelling = ast.unparse(owner)
                if method == "has" and re.search("target|chip|isa|device", spelling):
                    yield from (word for word in words if word not in FEATURES)
                elif method in TABLE_METHODS and is_target(owner):
                    yield from (word for word in words if word not in all_tables())
                elif method in ("asking", "agreeing_on"):
                    yield from (word for word in words if word not in {*FEATURES, *all_tables()})


def sources(*left_out: str) -> Iterator[tuple[str, str]]:
    for path in sorted(SOURCE.rglob("*.py")):
        if not (name := path.relative_to(SOURCE).as_posix()).startswith(left_out):
            yield name, path.read_text(encoding="utf-8")


def test_no_target_is_tested_by_its_name():
    checked = list(sources(*MAY_USE_NAMES, *NO_GPU_TARGETS))
    assert len(checked) > 200
    assert [f"{name}:{found}" for name, text in checked for found in offences(text)] == []


def test_every_feature_and_table_that_is_asked_for_exists():
    asking = ((name, text) for name, text in sources() if re.search("target|chip", text))
    assert [f"{name}: {word}" for name, text in asking for word in unknown_questions(text)] == []


@pytest.mark.parametrize(
    "sample",
    [
        'if form.target == "gfx90a": pass',
        'wide = chip.target in ("gfx90a", "gfx942")',
        'new = name.startswith("gfx1")',
        'new = re.match(r"^gfx1[01]", name)',
        'TABLE = {"gfx803": 1}',
        'OLD = "gfx803 gfx900".split()',
        'match name:\n    case "gfx1100": pass',
        "new = target.generation >= 10",
        "new = generation(name) == 11",
        "rows = TABLE[program.target.base]",
        "same = isa.target(name).base == own",
        "rows = TABLE[chip.isa.base]",
        "major = int(self.form.target[3:-2])",
        "minor = target.name[-2]",
        "new = chip.isa.version >= (10, 3, 0)",
        "cus = 2 if chip.rdna else 1",
        "flushes = c.is_cdna",
        "old = options.is_gfx8",
        'has = "wgpp" in target.features',
        'dies = 8 if chip.name == "mi300x" else 1',
    ],
)
def test_a_bad_sample_is_found(sample):
    assert offences(sample)


@pytest.mark.parametrize(
    "sample",
    [
        'cus = 2 if target.has("wgp") else 1',
        'limit = target.numbers("counter_limits")["vmcnt"]',
        'message = f"{target.name} has no images; try gfx1010"',
        "fits = code.target == device.target.name",
        "address = descriptor.base + dtype.base.itemsize",
        "major, minor, stepping = chip.isa.version",
        "target[first : first + 8] = chunk",
        'DEFAULT_CHIP = "rx5700xt"',
        '"""On gfx8, M0 is a limit."""',
    ],
)
def test_a_good_sample_passes(sample):
    assert offences(sample) == []


def test_a_misspelt_feature_or_table_is_found():
    sample = 'chip.has("wgps"), target.table("wait"), targets.has(c, "fp7"), c.has("dst"), chip.has("wgp")'
    assert list(unknown_questions(sample)) == ["wgps", "wait", "fp7"]
