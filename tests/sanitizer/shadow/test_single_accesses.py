"""Misaligned scalar accesses, and float atomics on fine-grained memory."""

import numpy as np
import pytest

from tests.sanitizer.rig import (
    CDNA2,
    CDNA3,
    GCN,
    GFX8,
    RDNA2,
    RDNA3,
    WAIT,
    assemble,
    check,
    device,
    hip,
    only,
    twins,
)

BUFFER = "s_mov_b64 s[8:9], s[0:1]; s_mov_b32 s10, 4096; s_mov_b32 s11, 0x20000"


@pytest.mark.parametrize(
    ("chip", "body", "wrong", "right", "words"),
    [
        (RDNA3, "s_add_u32 s0, s0, @; s_load_b64 s[0:1], s[0:1], 0", "1", "4", "1 from its base"),
        (GCN, "s_load_dword s4, s[0:1], @", "6", "8", "2 from its immediate offset"),
        (GCN, "s_mov_b32 s5, @; s_load_dword s4, s[0:1], s5", "3", "4", "3 from its SGPR offset"),
        (GCN, "s_store_dword s2, s[0:1], @", "2", "4", "is 2 lower"),
        (RDNA3, "s_add_u32 s0, s0, @; s_load_b32 s4, s[0:1], @", "2", "4", "is 4 lower"),
        # These add the parts up first, so 2 and 2 make an aligned address.
        (GFX8, "s_add_u32 s0, s0, @; s_load_dword s4, s[0:1], 2", "1", "2", "is 3 lower"),
        (
            GCN,
            f"{BUFFER}; s_mov_b32 s5, @; s_buffer_load_dword s4, s[8:11], s5 offset:2",
            "0",
            "2",
            "2 lower",
        ),
    ],
)
def test_a_scalar_address_loses_its_low_bits(chip, body, wrong, right, words):
    found, _ = twins(chip, f"{body}; {WAIT}", wrong, right)
    assert words in only(found, "fault").message


def test_code_that_picks_its_byte_from_the_dword_means_it():
    load = f"s_mov_b32 s5, 5; s_load_dword s4, s[0:1], s5; {WAIT}"
    bodies = f"{load}; s_lshl_b32 s5, s5, 3; s_lshr_b32 s4, s4, s5", f"{load}; s_lshl_b32 s5, s2, 3"
    meant, unrelated = assemble(GCN, *bodies)
    assert check(meant) == []
    only(check(unrelated), "fault")


def test_a_uniform_read_through_a_cast_pointer():
    source = """__global__ void header(const char* __restrict__ p, int* __restrict__ out, int at) {
        *out = *(const int*)(p + at);
    }"""
    launch, data = hip(source, RDNA3)["header"][1, 1], np.zeros(16, np.int8)
    assert "no more aligned" in only(launch.check(data, np.zeros(1, np.int32), 2), "fault").fix
    assert launch.check(data, np.zeros(1, np.int32), 4) == []


@pytest.mark.parametrize(
    ("chip", "atomic", "is_dropped"),
    [
        (CDNA2, "global_atomic_add_f32 v1, v0, s[0:1]", True),
        (CDNA2, f"{BUFFER}; buffer_atomic_pk_add_f16 v0, v1, s[8:11], 0 offen", True),
        (CDNA2, "global_atomic_add v1, v0, s[0:1]", False),
        (CDNA3, "global_atomic_add_f32 v1, v0, s[0:1]", False),
        (RDNA2, "global_atomic_fmax v1, v0, s[0:1]", True),
        (RDNA3, "global_atomic_add_f32 v1, v0, s[0:1]", True),
    ],
)
def test_only_the_lanes_in_fine_grained_memory_lose_their_atomics(chip, atomic, is_dropped):
    (kernel,), gpu = assemble(chip, atomic), device(chip)
    array = gpu.zeros(1024, np.int32)
    assert check(kernel, data=array) == []
    array.allocation.fine_grained = ((8, 16), (16, 20), (120, 4096))
    found = [(each.kind, each.offset, each.count) for each in check(kernel, data=array)]
    assert found == ([("fault", 8, 5)] if is_dropped else [])
