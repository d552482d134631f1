import struct

import pytest

from tests.binary import samples
from wavetank import binary, toolchain
from wavetank.support.errors import LoadError

BASE = 0x7F12_3400_0000


def descriptor(target, directives="", vgprs=9, **options):
    text = samples.kernel(directives=directives, vgprs=vgprs)
    return toolchain.compile(text, lang="asm", target=target, **options).kernels["k"].descriptor


def test_descriptor_fields_are_those_of_the_directives():
    found = descriptor(
        "gfx1010",
        """.amdhsa_group_segment_fixed_size 1024
        .amdhsa_private_segment_fixed_size 48
        .amdhsa_kernarg_size 24
        .amdhsa_user_sgpr_dispatch_ptr 1
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_user_sgpr_private_segment_size 1
        .amdhsa_system_sgpr_private_segment_wavefront_offset 1
        .amdhsa_system_sgpr_workgroup_id_z 1
        .amdhsa_system_sgpr_workgroup_info 1
        .amdhsa_system_vgpr_workitem_id 1
        .amdhsa_float_round_mode_32 1
        .amdhsa_float_round_mode_16_64 2
        .amdhsa_float_denorm_mode_32 3
        .amdhsa_float_denorm_mode_16_64 0
        .amdhsa_dx10_clamp 0
        .amdhsa_fp16_overflow 1""",
    )
    assert (found.lds_bytes, found.scratch_bytes, found.kernarg_size) == (1024, 48, 24)
    assert found.user_sgprs == ("dispatch_ptr", "kernarg_segment_ptr", "private_segment_size")
    assert found.user_sgpr_count == 5
    assert found.group_ids == (True, False, True)
    assert found.group_info and found.private_segment and found.wgp_mode
    assert (found.wave, found.work_item_dims) == (32, 2)
    assert found.mode == 1 | 2 << 2 | 3 << 4 | 1 << 9 | 1 << 23


@pytest.mark.parametrize(
    ("target", "options", "wave", "vgprs", "wgp_mode"),
    [
        ("gfx803", {}, 64, 12, False),
        ("gfx900", {"cu_mode": True}, 64, 12, False),
        ("gfx1030", {}, 32, 16, True),
        ("gfx1100", {"wave": 64, "cu_mode": True}, 64, 12, False),
    ],
)
def test_registers_are_rounded_to_the_granule(target, options, wave, vgprs, wgp_mode):
    found = descriptor(target, **options)
    assert (found.wave, found.vgprs, found.wgp_mode) == (wave, vgprs, wgp_mode)


def test_cdna_has_an_accumulator_offset_and_preloaded_arguments():
    found = descriptor(
        "gfx942",
        """.amdhsa_accum_offset 12
        .amdhsa_user_sgpr_kernarg_preload_length 3
        .amdhsa_user_sgpr_kernarg_preload_offset 2""",
        vgprs=17,
    )
    assert (found.vgprs, found.accum_offset, found.preload_dwords, found.preload_offset) == (24, 12, 3, 2)


def test_assembly_loads_without_metadata():
    code = toolchain.compile(samples.kernel("s_nop 0"), lang="asm", target="gfx1010")
    kernel = code.kernels["k"]
    assert kernel.arguments is None
    assert code.image(0)[kernel.entry : kernel.entry + 8] == struct.pack("<II", 0xBF800000, 0xBF810000)
    assert code.functions == [("k", kernel.entry, 8)]


@pytest.mark.parametrize("version", [4, 5, 6])
def test_variables_are_initialised_and_relocated(version):
    code = samples.hip(flags=[f"-mcode-object-version={version}"])
    image, counter, where = code.image(BASE), code.variables["counter"], code.variables["where"]
    assert code.version == version
    assert struct.unpack_from("<i", image, counter.address) == (7,)
    assert struct.unpack_from("<Q", image, where.address) == (BASE + counter.address,)
    assert (counter.dtype, where.dtype) == ("int32", "uint64")


def test_a_managed_variable_points_at_its_storage():
    code = samples.hip("namespace n { __managed__ int m[2] = {3, 4}; }\n__global__ void k() { n::m[0]++; }")
    (variable,) = code.variables.values()
    image = code.image(BASE)
    assert (variable.source_name, variable.size) == ("n::m", 8)
    assert struct.unpack_from("<ii", image, variable.address) == (3, 4)
    assert struct.pack("<Q", BASE + variable.address) in image


RELOCATED = samples.kernel(
    """s_mov_b32 s0, table@rel32@lo
    s_mov_b32 s0, table@rel32@hi
    s_mov_b32 s0, table@gotpcrel32@lo
    s_mov_b32 s0, table@gotpcrel32@hi
    s_branch far""",
    rest="""\
.section .text.far,"ax"
.p2align 2
.type far,@function
far: s_endpgm
.data
.p2align 3
.globl table
table: .quad far, zeros + 8
.size table, 16
.bss
zeros: .zero 64
.size zeros, 64""",
)


@pytest.mark.parametrize("link", [False, True])
def test_relocatable_and_linked_objects_refer_to_the_same_things(tmp_path, link):
    (code,) = binary.read(samples.assemble(RELOCATED, tmp_path, "-g"), "k.o")
    if link:
        code = toolchain.linked(code)
        assert toolchain.linked(code) is code
    assert code.relocatable != link
    image, entry = code.image(BASE), code.kernels["k"].entry
    table, zeros = code.variables["table"].address, code.variables["zeros"].address
    far = next(function.address for function in code.functions if function.name == "far")

    def target(at):
        low, high = struct.unpack_from("<i4xi", image, at)
        assert high == (-1 if low < 0 else 0)
        return at + low

    assert target(entry + 4) == table
    assert struct.unpack_from("<Q", image, target(entry + 20)) == (BASE + table,)
    assert entry + 36 + 4 * struct.unpack_from("<h", image, entry + 32)[0] == far
    assert struct.unpack_from("<QQ", image, table) == (BASE + far, BASE + zeros + 8)
    assert image[zeros : zeros + 64] == bytes(64)
    assert str(code.line(entry + 8)) == "in.s:7"


def test_an_undefined_symbol_is_named(tmp_path):
    (code,) = binary.read(
        samples.assemble(samples.kernel("s_mov_b32 s0, _Z4lostv@rel32@lo"), tmp_path), "k.o"
    )
    with pytest.raises(LoadError, match=r"uses lost\(\)"):
        code.image(0)
    with pytest.raises(LoadError, match=r"(?s)cannot link k\.o.*undefined symbol: lost\(\)"):
        toolchain.linked(code)


def lines(code, name):
    (function,) = (function for function in code.functions if function.name == name)
    return {code.line(at) for at in range(function.address, function.address + function.size, 4)}


@pytest.mark.parametrize("flags", [[], ["-gdwarf-4"], ["-g", "-gz=zlib"]])
def test_inlined_library_code_is_charged_to_the_users_line(flags):
    found = lines(samples.hip(flags=flags), "saxpy")
    text = samples.SAXPY.splitlines()
    assert {5, 6} <= {line.line for line in found}
    assert all(str(line) == f"source.hip:{line.line}" and line.text == text[line.line - 1] for line in found)


def test_the_innermost_line_of_the_users_own_header_is_given(tmp_path):
    (tmp_path / "square.h").write_text("__device__ inline float square(float x) {\n  return x * x;\n}\n")
    (tmp_path / "k.hip").write_text(
        '#include "square.h"\nextern "C" __global__ void k(float* x) { *x = square(*x); }'
    )
    code = toolchain.compile(tmp_path / "k.hip", target="gfx1010")
    square = binary.SourceLine(str(tmp_path / "square.h"), 2, "  return x * x;")
    assert square in lines(code, "k")

    # A saved binary finds its text on disk, unless that has changed.
    assert square in lines(binary.read(code.data, "k.hsaco")[0], "k")
    (tmp_path / "square.h").write_text("\nsomething else\n")
    assert binary.SourceLine(square.file, 2) in lines(binary.read(code.data, "k.hsaco")[0], "k")


def test_code_without_line_tables_has_no_lines():
    (code,) = binary.read(samples.hip(flags=["-g0"]).data, "k")
    assert lines(code, "saxpy") == {None}


def test_a_library_function_that_is_called_is_not_charged_to_its_neighbour():
    code = samples.hip(flags=["-O0"])
    called = [function.name for function in code.functions if function.name != "saxpy"]
    assert called
    assert all(line is None or line.file != "source.hip" for name in called for line in lines(code, name))
