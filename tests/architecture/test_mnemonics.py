"""No code tests how a mnemonic is spelled, outside the packages that give mnemonics their meaning.

Others ask `Instruction.effects`, so that a target which renames an instruction cannot slip past them. To emit
an instruction, or to name one in a message, is no test.
"""

import ast
import functools
import re
from pathlib import Path

import pytest

import wavetank
from wavetank import isa
from wavetank.isa.targets import BASES

SOURCE = Path(wavetank.__file__).parent
ALLOWED = (
    *("isa/", "semantics/", "sanitizer/hazards/"),
    "npu/",  # It has an instruction set of its own.
    "frontends/triton/statements.py",  # It reads Triton's IR, whose operations have such names.
    "toolchain/repairs/",  # These mend the compiler's text, pseudo-instructions and all.
)

CHIP_TABLES = (
    "matrix_cycles",
)  # A chip file gives these numbers by mnemonic, and refuses one that it lacks.
HAS_A_MNEMONIC_AS_NAME = re.compile(r"(\w+\.)*(line|form|lines\[.*\])")
STRING_TESTS = {
    *("startswith", "endswith", "find", "rfind", "index", "count", "removeprefix", "removesuffix", "replace"),
    *("split", "rsplit", "partition", "rpartition"),
}
PATTERN_CALLS = {"match", "fullmatch", "search", "findall", "finditer", "sub", "subn", "compile", "fnmatch"}
LOOK_UPS = {"get", "pop", "index", "count", "__getitem__", "__contains__"}
# The start of a mnemonic in a regular expression, which may go on with a group or a class.
IN_PATTERN = re.compile(r"(?:(?<![\w.$%\\])|(?<=\\[bst]))(\[sv\]_|[a-z]+_[a-z0-9_]*)")


@functools.cache
def beginnings():
    """Of every mnemonic, from its first underscore on."""
    names = {name for base in BASES for name in isa.mnemonics(base) if "_" in name}
    return {name[:end] for name in names for end in range(name.index("_") + 1, len(name) + 1)} | {"[sv]_"}


class Scope:
    """One function, or the top of a module, with what its names are known to hold."""

    def __init__(self, nodes, constants):
        self.constants, self.holders = constants, {"mnemonic"}
        bindings = [pair for node in nodes for pair in bound(node)]
        while new := {name for name, value in bindings if self.is_mnemonic(value)} - self.holders:
            self.holders |= new

    def is_mnemonic(self, node):
        """Whether an expression gives some instruction's mnemonic, or text made from it."""
        match node:
            case ast.Name(id=name):
                return name in self.holders
            case ast.Attribute(attr="mnemonic"):
                return True
            case ast.Attribute(attr="name", value=owner):
                return bool(HAS_A_MNEMONIC_AS_NAME.fullmatch(ast.unparse(owner)))
            case ast.Subscript(value=inner) | ast.NamedExpr(value=inner) | ast.FormattedValue(value=inner):
                return self.is_mnemonic(inner)
            case ast.Call(func=ast.Attribute(attr="lower" | "upper" | "strip", value=inner)):
                return self.is_mnemonic(inner)
            case ast.JoinedStr(values=parts) | ast.Tuple(elts=parts):
                return any(map(self.is_mnemonic, parts))
        return False

    def texts(self, node):
        """The strings that an expression spells out, also by way of a constant of the module."""
        match node:
            case ast.Constant(value=str(text)):
                return [text]
            case ast.Name(id=name) if name in self.constants:
                return Scope([], {}).texts(self.constants[name])
            case ast.FormattedValue(value=inner):
                return self.texts(inner)
            case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts) | ast.Dict(keys=parts):
                return [text for part in parts for text in self.texts(part)]
            case ast.JoinedStr(values=parts) | ast.Call(func=ast.Name(id="frozenset" | "set"), args=parts):
                return [text for part in parts for text in self.texts(part)]
        return []

    def spells(self, node):
        return any(text.partition(" ")[0] in beginnings() for text in self.texts(node))

    def tests_spelling(self, node):
        match node:
            case ast.Compare(left=left, comparators=others):
                sides = [left, *others]
                if is_chip_table(others[-1]) or all(map(self.is_mnemonic, sides)):
                    return False  # Whether two instructions are the same does not depend on any spelling.
                return any(self.is_mnemonic(side) or self.spells(side) for side in sides)
            case ast.Subscript(value=table, slice=key, ctx=ast.Load()):
                return self.is_mnemonic(table) or (self.is_mnemonic(key) and not is_chip_table(table))
            case ast.Dict():
                return self.spells(node)
            case ast.Match(subject=subject):
                return self.is_mnemonic(subject)
            case ast.MatchValue(value=value):
                return self.spells(value)
            case ast.Call(func=ast.Attribute(attr=method, value=owner), args=arguments):
                return self._call_tests_spelling(method, owner, arguments)
        return False

    def _call_tests_spelling(self, method, owner, arguments):
        if method in STRING_TESTS and (self.is_mnemonic(owner) or any(map(self.spells, arguments[:1]))):
            return True
        if method in LOOK_UPS and not is_chip_table(owner) and any(map(self.is_mnemonic, arguments[:1])):
            return True
        if method not in PATTERN_CALLS:
            return False
        patterns = self.texts(arguments[0]) if arguments and ast.unparse(owner) == "re" else []
        words = {word for pattern in patterns for word in IN_PATTERN.findall(pattern)}
        return any(map(self.is_mnemonic, arguments)) or bool(words & beginnings())


def is_chip_table(node):
    return isinstance(node, ast.Attribute) and node.attr in CHIP_TABLES


def bound(node):
    """The names that a statement assigns, each with its value."""
    if isinstance(node, ast.Assign):
        pending = [(target, node.value) for target in node.targets]
    else:
        pending = [(node.target, node.value)] if isinstance(node, ast.AnnAssign | ast.NamedExpr) else []
    for target, value in pending:
        if isinstance(target, ast.Name):
            yield target.id, value
        elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            pending += zip(target.elts, value.elts, strict=False)


def offences(source):
    """The numbers of the lines that test a spelling."""
    tree = ast.parse(source)
    constants = dict(pair for statement in tree.body for pair in bound(statement))
    units = [unit for top in tree.body for unit in (top.body if isinstance(top, ast.ClassDef) else [top])]
    found = set()
    for unit in units:
        nodes = list(ast.walk(unit))
        scope = Scope(nodes, constants)
        found |= {node.lineno for node in nodes if scope.tests_spelling(node)}
    return sorted(found)


def test_no_mnemonic_is_tested_by_its_spelling():
    paths = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*.py")}
    checked = [name for name in sorted(paths) if not name.startswith(ALLOWED)]
    assert "timing/describe.py" in checked
    assert [f"{name}:{line}" for name in checked for line in offences(paths[name].read_text("utf-8"))] == []


@pytest.mark.parametrize(
    "source",
    [
        'x = instruction.mnemonic == "s_barrier"',
        "x = instruction.mnemonic != wanted",
        'x = "atomic" in each.mnemonic',
        "x = site.instruction.mnemonic in READERS",
        'x = line.name.startswith(("ds_read", "ds_load"))',
        'x = listing.lines[index].name.endswith("_f32")',
        'x = "16" in step.form.name',
        'x = instruction.mnemonic.split("_")',
        'x = instruction.mnemonic[:2] == "s_"',
        'x = "_store_" in f"{line.name}_"',
        'x = (line.name, line.size) == ("s_nop", 4)',
        "x = COSTS[instruction.mnemonic]",
        "x = COSTS.get(instruction.mnemonic, 0)",
        'x = re.search("d16|image", line.name)',
        "x = PATTERN.fullmatch(half.mnemonic)",
        'def f(line):\n    name = line.name\n    return "xchg" in name',
        'def f(i):\n    size, word = i.size, i.mnemonic\n    low = word.lower()\n    return "load" in low',
        'def f(mnemonic):\n    return "store" in mnemonic',
        'class C:\n    def f(self, i):\n        return (name := i.mnemonic) and "_rtn" in name',
        "match instruction.mnemonic:\n    case other: pass",
        'match word:\n    case "s_sleep": pass',
        'x = word == "s_endpgm"',
        'x = text.startswith("s_swappc_b64")',
        'x = text.startswith("s_waitcnt vmcnt")',
        'STOPS = frozenset({"s_barrier", "s_sleep"})\nx = word in STOPS',
        'TRAITS = {"buffer_gl0_inv": 1}',
        'MOVES = re.compile(r"[sv]_(mov|and)")',
        'WAITS = re.compile(r"^\\ts_waitcnt (.*)")',
        'STORES = "ds_write|ds_store"\nLINES = re.compile(rf"^({STORES})")',
        'FLOATS = re.compile(r"v_(?:dual_)?add")',
    ],
)
def test_each_way_to_test_a_spelling_is_found(source):
    assert offences(source)


@pytest.mark.parametrize(
    "source",
    [
        "x = instruction.effects.access is Access.ATOMIC",
        'raise Error(f"cannot time {instruction.mnemonic}")',
        'fix = "Put s_waitcnt vmcnt(0) between the two."',
        'code += word("s_nop") + word("s_branch", 3)',
        'WAITS = {Channel.VM: "s_waitcnt vmcnt(0)"}',
        "x = (first.mnemonic, first.modifiers) == (second.mnemonic, second.modifiers)",
        "x = instruction.mnemonic in chip.matrix_cycles and chip.matrix_cycles[instruction.mnemonic]",
        'x = argument.kind == "global_buffer" and kernel.name.startswith("__amd")',
        'def f(line):\n    name = line.name\ndef g(name):\n    return name == "x"',
        'CALLS = re.compile(r"atomic_load|has_s_nop")',
    ],
)
def test_other_uses_are_left_alone(source):
    assert offences(source) == []
