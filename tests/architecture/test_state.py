"""State belongs to objects, and decisions rest on types and fields. This reads all of the source for both."""

import ast
import functools
from pathlib import Path

import pytest

import wavetank

PACKAGE = Path(wavetank.__file__).parent

# The files in which such a use is the very job, with the reason.
REASONED = {
    "module state": {
        "native/linker.py": "Machine code is loaded into the process, once.",
        "runtime/watching.py": "A process has one wrapper, which must see devices made before it.",
        "session/children/joining.py": "A process is part of one run, which it finds on import or on a fork.",
        "session/clocks.py": "A process has one clock, which follows the devices that it has used.",
        "session/python/attached.py": "A wrapped process has one session, which its hooks must find.",
        "studies/sweeps/module_settings.py": "It tracks the user's modules, which are the process's.",
        "studies/sweeps/tracing/startup/sitecustomize.py": "It logs what the whole process reads.",
        "support/cache_folder.py": "A warning is given once in a process.",
        "toolchain/inputs.py": "A sweep must hear of every build in its worker, on any thread.",
    },
    "__name__": {
        "npu/compiler/pytorch.py": "It tells a layer's own forward from a patch, without transformers.",
        "session/clocks.py": "It wraps the functions that a module defines, and not those that it imports.",
        "session/python/startup/sitecustomize.py": "It is an import hook.",
        "studies/sweeps/functions.py": "It takes a function apart as pickle does, which goes by names.",
        "studies/sweeps/module_settings.py": "It finds the user's modules that a function reaches.",
        "studies/sweeps/tracing/startup/sitecustomize.py": "It is an import hook.",
    },
    "sys.modules": {
        "frontends/pytest_plugin.py": "It asks whether the tests use Triton, without importing it.",
        "frontends/testing.py": "It asks whether a block uses Triton, without importing it.",
        "frontends/torch/hooks.py": "It runs within PyTorch's import, and looks at how far that has come.",
        "frontends/triton/inductor.py": "It runs within Inductor's import, and changes what has loaded.",
        "frontends/triton/unwritten.py": "It patches PyTorch only if the program has imported it.",
        "runtime/foreign.py": "It asks whether the program uses PyTorch, without importing it.",
        "session/python/interpreted.py": "It looks for Triton's interpreter, without loading it.",
        "session/python/startup/sitecustomize.py": "It makes way for the user's own sitecustomize.",
        "studies/sweeps/module_settings.py": "It finds the user's modules that a function reaches.",
        "studies/sweeps/tracing/startup/sitecustomize.py": "It logs the modules that a process has loaded.",
    },
    "error text": {},
}

_WEAK = ("WeakKeyDictionary", "WeakSet", "WeakValueDictionary")
_CONTAINERS = ("dict", "list", "set", "defaultdict", "deque", "Counter", "OrderedDict")
_NAMES = ("__name__", "__qualname__", "__module__", "co_name", "co_qualname")
_TEXT_TESTS = ("startswith", "endswith", "search", "match", "fullmatch", "find")
_ERROR_NAMES = {"error", "failure", "fault"}  # Parameters that hold an exception go by these.


def word(node):
    """The last part of a name, or a string's text."""
    if isinstance(node, ast.Constant):
        return node.value
    return getattr(node, "attr", None) or getattr(node, "id", None)


def called(node):
    if not isinstance(node, ast.Call):
        return None
    return word(node.func.value if isinstance(node.func, ast.Subscript) else node.func)


def assignments(nodes):
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            yield word(node.targets[0] if isinstance(node, ast.Assign) else node.target), node.value


def decisions(nodes):
    for node in nodes:
        if isinstance(node, ast.Compare) or called(node) in _TEXT_TESTS:
            yield node
        elif isinstance(node, ast.Match):
            yield node.subject


def module_state(tree, nodes):
    """A registry that is filled on import is a constant after that, and has a constant's name."""
    yield from (node for node in nodes if isinstance(node, ast.Global))
    members = [each for node in tree.body if isinstance(node, ast.ClassDef) for each in node.body]
    yield from (value for _, value in assignments(members) if called(value) in _WEAK)
    for name, value in assignments(tree.body):
        is_container = isinstance(value, ast.Dict | ast.List | ast.Set) or called(value) in _CONTAINERS
        is_variable = name is not None and name.islower() and not name.startswith("__")
        if called(value) in _WEAK or (is_container and is_variable):
            yield value


def decided_by(nodes, is_source):
    """The decisions on such a value, direct or through a local variable or a function of the file."""

    def has_source(node):
        return any(is_source(each) or called(each) in getters for each in ast.walk(node))

    if not any(map(is_source, nodes)):
        return
    functions, getters = [node for node in nodes if isinstance(node, ast.FunctionDef)], set()
    for function in functions:
        last = function.body[-1]
        if word(function.returns) == "str" and isinstance(last, ast.Return) and has_source(last):
            getters.add(function.name)
    yield from filter(has_source, decisions(nodes))
    for function in functions:
        inner = list(ast.walk(function))
        holders = {name for name, value in assignments(inner) if has_source(value)}
        for decision in decisions(inner):
            if any(isinstance(node, ast.Name) and node.id in holders for node in ast.walk(decision)):
                yield decision


def name_decisions(tree, nodes):
    for decision in decided_by(nodes, lambda node: word(node) in _NAMES):
        if ast.unparse(decision) != "__name__ == '__main__'":
            yield decision


def loaded_modules(tree, nodes):
    for node in nodes:
        if isinstance(node, ast.Attribute) and (word(node.value), node.attr) == ("sys", "modules"):
            yield node
        if isinstance(node, ast.ImportFrom) and node.module == "sys":
            yield from (alias for alias in node.names if alias.name == "modules")


def error_text_decisions(tree, nodes):
    errors = _ERROR_NAMES | {node.name for node in nodes if isinstance(node, ast.ExceptHandler) and node.name}

    def is_text(node):
        if isinstance(node, ast.FormattedValue):
            return word(node.value) in errors
        return called(node) in ("str", "repr") and any(word(each) in errors for each in node.args)

    return decided_by(nodes, is_text)


RULES = {
    "module state": module_state,
    "__name__": name_decisions,
    "sys.modules": loaded_modules,
    "error text": error_text_decisions,
}


def offences(text):
    """The lines that break each rule."""
    tree = ast.parse(text)
    nodes = list(ast.walk(tree))
    found = {rule: sorted({node.lineno for node in find(tree, nodes)}) for rule, find in RULES.items()}
    return {rule: lines for rule, lines in found.items() if lines}


@functools.cache
def offences_by_file():
    paths = sorted(PACKAGE.rglob("*.py"))
    return {path.relative_to(PACKAGE).as_posix(): offences(path.read_bytes()) for path in paths}


def test_the_source_keeps_the_rules_but_where_a_reason_is_given():
    unexplained = [
        f"{file}:{lines[0]}: {rule}"
        for file, found in offences_by_file().items()
        for rule, lines in found.items()
        if file not in REASONED[rule]
    ]
    assert unexplained == []
    needless = [
        (rule, file)
        for rule, files in REASONED.items()
        for file in files
        if rule not in offences_by_file().get(file, ())
    ]
    assert needless == []


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("_memories = weakref.WeakKeyDictionary()", ["module state"]),
        ("class Device:\n    ALL = WeakSet[Device]()", ["module state"]),
        ("_numbers: dict[str, int] = {}", ["module state"]),
        ("def use(new):\n    global _device\n    _device = new", ["module state"]),
        ("TABLE = {}\n__all__ = []\ndef make(self):\n    self.seen = WeakSet()", []),
        ("is_flag = type(value).__name__ == 'bool'", ["__name__"]),
        ("def f(way):\n    name = getattr(way, '__name__')\n    return name.startswith('c')", ["__name__"]),
        ("def kind(x) -> str:\n    return type(x).__name__\nis_flag = kind(y) == 'bool'", ["__name__"]),
        ("if __name__ == '__main__':\n    print(type(value).__name__)", []),
        ("is_loaded = 'torch' in sys.modules", ["sys.modules"]),
        ("from sys import modules", ["sys.modules"]),
        ("try:\n    f()\nexcept OSError as e:\n    retry = 'busy' in str(e)", ["error text"]),
        ("def f(failure):\n    text = f'{failure}'\n    return BUSY.search(text)", ["error text"]),
        ("try:\n    f()\nexcept OSError as e:\n    raise Error(str(e))", []),
    ],
)
def test_each_rule_knows_an_offence_from_what_is_like_one(text, rules):
    assert list(offences(text)) == rules
