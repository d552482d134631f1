"""What becomes of a case with one set of headers: it is refused, or has a type and traps or gives values.

A case is a C++ expression. Each `$type` in it is one more input, as an lvalue in memory, and `i` is the row.
"""

import ctypes
import functools
import hashlib
import itertools
import re
import subprocess
import tempfile
from typing import NamedTuple

import numpy as np

import wavetank as wt
from conformance.headers import values
from conformance.headers.header_sets import OURS
from wavetank.toolchain import device_libraries

_INPUT = re.compile(r"\$(\w+)")
_BLOCK = 256
_RESULT_BYTES = 128
_GROUP, _ITEM = "__builtin_amdgcn_workgroup_id_x()", "__builtin_amdgcn_workitem_id_x()"
# Which of two NaNs arithmetic passes on depends on the order that the compiler gives the operands.
_ARITHMETIC = re.compile(r" [-+*/]=? |[aA]dd|[sS]ub|mul|div|fma|hipC|dot")
_SUPPORT = """
using schar = signed char; using uchar = unsigned char; using ushort = unsigned short; using uint = unsigned;
using ulong = unsigned long; using longlong = long long; using ulonglong = unsigned long long;
namespace cooperative_groups {} namespace cg = cooperative_groups;
// Six words of a vector, without its padding.
template <class T> __attribute__((host, device)) ulong3 unpadded(T packed) {
  ulong3 words;
  return __builtin_memcpy(&words, &packed, sizeof words), words;
}
template <class T> [[deprecated]] __attribute__((host, device)) void type_is() {}
"""


class Outcome(NamedTuple):
    type: str | None  # None if it does not compile
    traps: bool = False
    arrays: tuple[np.ndarray, ...] = ()  # The result, and what is left of the inputs: a row of bytes each.

    def digest(self):
        if self.type is None or self.traps:
            return "trap" if self.traps else "-"
        return hashlib.sha1(b"".join([self.type.encode(), *self.arrays])).hexdigest()[:6]


def types(headers, group, target, cases):
    """Each case's type, or None. Nothing runs."""
    found = dict.fromkeys(cases)
    head = headers.preamble(group.includes) + _SUPPORT + "#line 1\n"
    where = "" if target.is_host else "__device__"
    # A template's error is reported for its first use only, so the rest is tried until all of it compiles.
    while cases:
        lines = [
            f"{where} void case{number}(unsigned i{_parameters(case)}) "
            f"{{ (void)({_body(case)}); type_is<std::decay_t<decltype({_body(case)})>>(); }}"
            for number, case in enumerate(cases)
        ]
        quiet = ("-fsyntax-only", "-ferror-limit=0", "-fno-caret-diagnostics", "-fno-spell-checking")
        done = headers.clang(target, head + "\n".join(lines), *group.flags, *quiet)
        if done.returncode == 0:
            named = re.findall(
                r"^<stdin>:(\d+):\d+: warning: 'type_is<(.*)>' is dep", done.stderr, re.MULTILINE
            )
            return found | {cases[int(line) - 1]: name for line, name in named}
        refused = _lines_with_errors(done.stderr)
        assert refused, done.stderr
        cases = [case for line, case in enumerate(cases, 1) if line not in refused]
    return found


def _lines_with_errors(messages):
    reports = re.split(r"^(?=\S+ (?:error|warning): )", messages, flags=re.MULTILINE)
    errors = (report for report in reports if re.match(r"\S+ error: ", report))
    return {int(line) for report in errors for line in re.findall(r"^<stdin>:(\d+):", report, re.MULTILINE)}


def outcomes(headers, group, target, cases):
    """Yields each case's outcome, in order."""
    found = types(headers, group, target, cases)
    accepted = {case: number for number, case in enumerate(filter(found.get, cases))}
    functions = [_function(number, case, found[case], target) for case, number in accepted.items()]
    text = headers.preamble(group.includes) + _SUPPORT + "".join(functions)
    call = (_on_host if target.is_host else _on_device)(headers, group, target, text)
    for case in cases:
        yield _run(call, accepted[case], case, found[case]) if case in accepted else Outcome(None)


def _run(call, number, case, result_type):
    given = _INPUT.findall(case)
    inputs = [each.view("u1") for each in values.inputs(given)]
    rows = len(inputs[0]) if inputs else _BLOCK
    result, size = np.zeros(rows * _RESULT_BYTES, "u1"), np.zeros(1, "u4")
    try:
        call(f"case{number}", rows, size, result, *inputs)
    except wt.KernelFault as fault:
        assert "trap" in str(fault), f"{case}: {fault}"
        return Outcome(result_type, traps=True)
    arrays = (result[: rows * int(size[0])].reshape(rows, int(size[0])), *inputs)
    if _ARITHMETIC.search(case):
        for array, name in zip(arrays, [values.alias(result_type), *given], strict=True):
            values.merge_nans(array, name)
    return Outcome(result_type, False, arrays)


def _parameters(case):
    return "".join(f", char* in{number}" for number in range(case.count("$")))


def _body(case):
    numbers = itertools.count()
    return _INPUT.sub(lambda match: f"(({match[1]}*)in{next(numbers)})[i]", case)


def _function(number, case, result_type, target):
    opening, each_row = "__global__", f"unsigned i = {_GROUP} * {_BLOCK} + {_ITEM};"
    if target.is_host:
        opening, each_row = "", "for (unsigned i = 0; i < rows; ++i)"
    keep = "__builtin_memcpy(out + i * sizeof result, &result, *size = sizeof result);"
    statements = f"{_body(case)};" if result_type == "void" else f"auto result = ({_body(case)}); {keep}"
    parameters = f"unsigned rows, unsigned* size, char* out{_parameters(case)}"
    return f'extern "C" {opening} void case{number}({parameters}) {{ {each_row} {{ {statements} }} }}\n'


def _build(headers, group, target, text, path):
    libraries = None if target.is_host else device_libraries.find("the cases call OCML", opencl=False)
    done = headers.clang(target, text, *group.flags, "-w", "-g0", "-o", path, libraries=libraries)
    assert done.returncode == 0, done.stderr
    return path


_device = functools.cache(wt.Device)


def _on_device(headers, group, target, text):
    with tempfile.TemporaryDirectory() as folder:
        module = _device(target.chip).load(_build(headers, group, target, text, f"{folder}/cases.o"))
    return lambda name, rows, *arrays: module[name][rows // _BLOCK, _BLOCK](np.uint32(rows), *arrays)


def _on_host(headers, group, target, text):
    with tempfile.TemporaryDirectory() as folder:
        code = _build(headers, group, target, text, f"{folder}/cases.o")
        # This has the conversions to bfloat16 that an older libgcc lacks.
        support = _build(OURS, group, target, OURS.preamble(["hip_bf16.h"]), f"{folder}/support.o")
        subprocess.run(["g++", "-shared", "-zmuldefs", code, support, "-o", f"{folder}/cases.so"], check=True)
        library = ctypes.CDLL(f"{folder}/cases.so")
    return lambda name, rows, *arrays: library[name](
        rows, *(ctypes.c_void_p(each.ctypes.data) for each in arrays)
    )
