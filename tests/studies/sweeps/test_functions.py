"""A function's digest changes with all that a worker would get, and with nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import wavetank as wt
from wavetank.studies.sweeps import functions

IMPORTS = "import argparse, collections, dataclasses, enum, functools, typing, numpy as np\n"
# Each defines f, and holds a value at {}.
SCRIPTS = {
    "attribute": "args = argparse.Namespace(n={})\ndef f(): return args.n",
    "nested helper": "def g(): return [{} for _ in 'a']\ndef f(): return (lambda: g())()",
    "closure": "def make(n): return lambda: n\nf = make({})",
    "closure like an id": "def make(n): return lambda: n\nf = make(32 * '{}')",
    "default": "def f(n={}): pass",
    "keyword default": "def f(*, n={}): pass",
    "partial": "f = functools.partial(functools.partial(print, 0), end={})",
    "function attribute": "def f(): return f.n\nf.n = {}",
    "decorator": "def g(): return {}\n@functools.wraps(g)\ndef f(): return g()",
    "method": "class A:\n def m(self): return {}\nf = A().m",
    "base class": "class A:\n def n(self): return {}\nclass B(A):\n def m(self): return self.n()\nf = B().m",
    "instance": "class A:\n def m(self): pass\na = A(); a.n = {}; f = a.m",
    "slots": "class A:\n __slots__ = ['n']\n def __call__(self): pass\nf = A(); f.n = {}",
    "class attribute": "class A:\n n = {}\n @classmethod\n def m(cls): pass\nf = A.m",
    "property": "class A:\n n = property(lambda self: {})\n def __call__(self): pass\nf = A()",
    "dataclass": "@dataclasses.dataclass\nclass A:\n n: int\na = A({})\nf = lambda: a",
    "named tuple": "class A(typing.NamedTuple):\n n: int\na = A({})\nf = lambda: a",
    "enum": "class A(enum.Enum):\n N = {}\nf = lambda: A",
    "generic": "T = typing.TypeVar('T')\nclass A(typing.Generic[T]):\n n = {}\nf = lambda: A",
    "array": "a = np.zeros(5000); a[2500] = {}\nf = lambda: a",
    "strided array": "a = np.zeros((9, 9)); a[2, 2] = {}; a = a[::2, ::2]\nf = lambda: a",
    "generator": "rng = np.random.default_rng({})\nf = lambda: rng",
    "set": "s = {{'a', 'b', 'c', 'd', ('e', {})}}\nf = lambda x: x in s or x in {{'p', 'q', 'r'}}",
    "set of objects": "class A: pass\ns = {{A(), A()}}\nfor a in s: a.n = {}\nf = lambda: s",
    "containers": "d = collections.defaultdict(list, a=collections.deque([{}]))\nf = lambda: d",
    "cycle": "a = [{}]; a.append(a)\nf = lambda: a",
    "sharing": "a = [[], []]; a.append(a[{} - 1])\nf = lambda: a",
}


def digest(script):
    names = {"__name__": "__main__"}
    exec(IMPORTS + script, names)
    return functions.pack(names["f"]).digest


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_value_counts_wherever_it_is(name):
    first, second = SCRIPTS[name].format(1), SCRIPTS[name].format(2)
    assert digest(first) != digest(second)
    assert digest(first) == digest(f"\n\nunused = 3\n{first}  # A comment")


def test_digests_are_the_same_in_every_process():
    code = (
        "from tests.studies.sweeps.test_functions import *\n"
        "for name, script in SCRIPTS.items(): print(name, digest(script.format(1)))"
    )
    root = str(Path(__file__).parents[3])
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", code], cwd=root, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    ]
    assert outputs[0].splitlines() == outputs[1].splitlines()


def test_a_tensor_counts_by_its_contents():
    torch = pytest.importorskip("torch", reason="needs the torch extra")
    tensors = [torch.full((9,), fill, dtype=torch.bfloat16) for fill in (1, 1, 2)]
    first, same, other = (functions.pack(lambda x=tensor: x).digest for tensor in tensors)
    assert first == same != other


def test_a_function_that_cannot_be_sent():
    with pytest.raises(wt.Error, match="cannot be sent to a worker"):
        digest("import threading; lock = threading.Lock()\nf = lambda: lock")
