"""Arrays, textures and surfaces. textures.hip has the cases, and checks their results itself."""

import re
from pathlib import Path

import pytest

from wavetank import toolchain
from wavetank.frontends import hip
from wavetank.support.errors import CompileError

SOURCE = Path(__file__).with_name("textures.hip")
BUGS = {
    (found[1], number)
    for number, line in enumerate(SOURCE.read_text().split("\n"), 1)
    if (found := re.search(r"  // (race|uninitialized|out-of-bounds)$", line))
}


@pytest.fixture(scope="module")
def program():
    return hip.build_program([SOURCE], "gfx1010")


@pytest.mark.parametrize("mode", ["run", "check", pytest.param("profile", marks=pytest.mark.thorough)])
def test_copies_fetches_and_stores_give_what_the_formulas_do(run, program, mode):
    ran = run(program, "right", mode=mode)
    assert (ran.status, ran.out) == (0, "done\n")
    assert not (ran.tally.faults or ran.tally.findings or ran.tally.unchecked)


@pytest.mark.thorough
@pytest.mark.parametrize("target", ["gfx803", "gfx1100", "gfx1201"])
def test_other_generations_give_the_same(run, target):
    assert run(hip.build_program([SOURCE], target), "right")[:2] == (0, "done\n")


def test_a_reference_in_a_module(run, program, tmp_path):
    source, module = tmp_path / "module.hip", tmp_path / "module.co"
    source.write_text(
        'texture<float> line; extern "C" __global__ void third(float* x) { *x = tex1Dfetch(line, 2); }'
    )
    module.write_bytes(toolchain.compile(source, target="gfx1010").data)
    assert run(program, "module", module)[:2] == (0, "done\n")


def test_wrong_shapes_and_stale_handles_are_errors(run, program):
    ran = run(program, "errors")
    assert ran[:2] == (0, "done\n")
    assert "a texel has 1, 2 or 4 alike" in ran.err


def test_a_chip_with_no_images_has_no_arrays(run, program):
    ran = run(program, "lacking", device="mi300x")
    assert ran[:2] == (0, "done\n")
    assert "mi300x (gfx942) has no image instructions" in ran.err


def test_a_fetch_does_not_compile_for_such_a_chip(tmp_path):
    source = tmp_path / "fetch.hip"
    source.write_text("__global__ void f(float* x, hipTextureObject_t t) { *x = tex1D<float>(t, 0); }")
    with pytest.raises(CompileError, match="this target has no image instructions"):
        hip.build_program([source], "gfx942")


def test_texels_that_only_share_a_tile_or_have_no_weight_are_no_findings(run, program):
    ran = run(program, "clean", mode="check")
    assert (ran.status, ran.out, list(ran.tally.findings)) == (0, "done\n", [])


def test_check_finds_races_unwritten_texels_and_freed_arrays(run, program):
    findings = run(program, "buggy", mode="check").tally.findings
    assert any("hipMalloc3DArray (texel 0, 3) was never written" in each.message for each in findings)
    sites = ((each.kind, site) for each in findings for site in each.sites)
    assert {
        (kind, site.line) for kind, site in sites if not re.search("launch|allocation", site.role)
    } == BUGS
