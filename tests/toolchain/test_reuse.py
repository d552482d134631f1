"""A kernel from the cache equals one that is compiled afresh."""

import os
from pathlib import Path

import pytest

from tests.binary.samples import kernel
from wavetank import toolchain
from wavetank.support.errors import CompileError
from wavetank.toolchain import inputs, tools

KERNEL = "\n__global__ void k(int* x) { *x = V; }\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def runs(monkeypatch):
    started, run = [], tools.Workspace.run
    monkeypatch.setattr(tools.Workspace, "run", lambda *a, **k: started.append(a[1]) or run(*a, **k))
    return started


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def value(source="src/k.hip", flags=()):
    code = toolchain.compile(source, target="gfx1010", flags=flags)
    text = code.image(0)[code.code[0].start : code.code[0].stop]
    (found,) = (number for number in (11111, 22222) if number.to_bytes(4, "little") in text)
    return found


MACRO = '#define HEADER "sub/v.h"\n#include HEADER'
PROBE = '#if __has_include({0})\n#include {0}\n#else\n#include "../last/sub/v.h"\n#endif'


@pytest.mark.parametrize(
    ("text", "flags", "later"),
    [
        (MACRO, ["-Ifirst", "-Ilast"], "first/sub/v.h"),
        (MACRO, ["-I./absent/", "-Ilast"], "absent/sub/v.h"),
        (MACRO, ["-Ilast"], "src/sub/v.h"),
        (MACRO, ["-I.", "-I", "./last"], "sub/v.h"),
        (MACRO, ["-Wp,-Ifirst", "-isystem", "last"], "first/sub/v.h"),
        (MACRO, ["@flags"], "first/sub/v.h"),
        ("", ["-include", "sub/v.h", "-Ilast"], "sub/v.h"),
        (PROBE.format("<tuned.h>"), ["-Ifirst"], "first/tuned.h"),
        (PROBE.format('"tuned.h"'), [], "src/tuned.h"),
        (
            "#include <hip/hip_complex.h>\n#ifndef V\n#define V 11111\n#endif",
            ["-Ifirst"],
            "first/hip/hip_complex.h",
        ),
    ],
    ids=range(10),
)
def test_a_header_that_appears_later_is_used(runs, text, flags, later):
    write("src/k.hip", text + KERNEL)
    write("last/sub/v.h", "#define V 11111")
    write("first/sub/other.h", "")
    write("flags", "-Ifirst -Ilast")
    assert value(flags=flags) == 11111
    write("src/report.json", "An output beside the source changes nothing.")
    runs.clear()
    assert (value(flags=flags), runs) == (11111, [])
    write(later, "#define V 22222")
    assert value(flags=flags) == 22222


def test_a_probe_through_a_macro_is_never_reused():
    write(
        "src/k.hip",
        '#define NAME "tuned.h"\n#if __has_include(NAME)\n#define V 22222\n#else\n#define V 11111\n#endif'
        + KERNEL,
    )
    assert value() == 11111
    write("src/tuned.h", "")
    assert value() == 22222


def test_nested_response_files_count():
    write("src/k.hip", KERNEL)
    write("outer", "@inner")
    for number in (11111, 22222):
        write("inner", f"-DV={number}")
        assert value(flags=["@outer"]) == number


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.hip", r'__global__ void k() { asm volatile(".include \"v.inc\""); }'),
        ("k.s", '.macro use name\n.include "\\name"\n.endm\n' + kernel("use v.inc")),
    ],
    ids=["inline", "macro"],
)
def test_files_that_the_assembler_reads_count(name, text):
    write(name, text)
    for number in (11111, 22222):
        write("v.inc", f"s_mov_b32 s0, {number}\n")
        assert value(name) == number


def test_a_header_that_is_saved_during_the_build_is_read_again(monkeypatch):
    def link_after_an_edit(workspace, *arguments):
        write("src/v.h", "#define V 22222")
        return link(workspace, *arguments)

    write("src/k.hip", '#include "v.h"' + KERNEL)
    write("src/v.h", "#define V 11111")
    link = tools.Workspace.link
    with monkeypatch.context() as patch:
        patch.setattr(tools.Workspace, "link", link_after_an_edit)
        assert value() == 11111
    assert value() == 22222


def test_a_source_that_asks_for_the_time_is_compiled_each_time(runs):
    write("src/k.hip", "#define V 11111\nconst char* built = __TIME__;" + KERNEL)
    value()
    runs.clear()
    assert value() == 11111 and "clang" in runs


def test_a_caller_learns_the_inputs_of_fresh_and_cached_builds():
    write("src/k.hip", '#include "v.h"' + KERNEL)
    write("last/v.h", "#define V 11111")
    for _ in range(2):
        with inputs.collecting() as seen:
            value(flags=["-Ilast"])
        assert seen[os.path.abspath("last/v.h")] and seen[os.path.abspath("src/v.h")] is None
        assert inputs.unchanged(seen)


def test_another_installs_hip_headers_are_refused_and_its_libraries_are_not():
    write("rocm/hip/hip_runtime.h", "#error theirs")
    write("rocm/hip/only_theirs.h", "#define V 22222")
    write("rocm/library/library.h", "#include <hip/hip_runtime.h>\n#define V 11111")
    write("src/k.hip", "#include <library/library.h>" + KERNEL)
    assert value(flags=["-I", "rocm"]) == 11111
    write("src/k.hip", "#include <hip/only_theirs.h>" + KERNEL)
    with pytest.raises(CompileError, match=r"hip/only_theirs.h from another HIP install \(rocm/\)"):
        value(flags=["-Irocm"])


def test_a_projects_own_folder_may_be_called_hip():
    write("src/hip/v.h", "#define V 11111")
    write("src/k.hip", '#include "hip/v.h"' + KERNEL)
    assert value() == 11111
