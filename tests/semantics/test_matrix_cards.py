"""Results that real cards gave: a Radeon PRO W7900 (gfx1100), and an R9700 or an RX 9070 XT (gfx1201).

AMD published them with rocjitsu (ROCm/rocm-systems, MIT licence), with the recipes of their inputs: A is in
v0-v7, B in v8-v15, C in v16-v23, D in v24-v31 and the sparse indices in v32.
"""

import numpy as np
import pytest

from tests.semantics.bench import Bench

_PAIRS = np.array([4, 8, 12, 9, 13, 14], np.uint32)
_INTEGERS = [0, 1, 0xFFFFFFFF, 0x7FFFFFFF, 0x80000000, 0x7FFFF000, 0x80001000, 0x12345678]
_FLOATS = [0, 1, 0x80000000, 0x3F800001, 0xBF800001, 0x43800001, 0xC3800001, 0x80000001]
_SIGNED = "neg_lo:[1,1,0] clamp"
# The factors' bits and their first magnitude that is not finite, and D's words by their number.
CAPTURES = {
    ("gfx1201", 64, "v_swmmac_f32_16x16x32_f16 v[29:32], v[0:1], v[8:11], v32", 16, 0x7C00): {
        **{0: 0x4BABAEDF, 1: 0xC99A6A3E, 2: 0xCA32BE36, 14: 0x3FCD1B4E, 31: 0x4B1E663A, 32: 0x4953A408},
        **{63: 0x464EEFD2, 96: 0xC8334F46, 159: 0xCB818BBB, 192: 0x4A0EBEA4, 254: 0xED4DC8D4},
    },
    ("gfx1201", 64, "v_swmmac_f32_16x16x32_f16 v[24:27], v[0:1], v[8:11], v32 index_key:2", 16, 0x7C00): {
        **{0: 0xCC879066, 255: 0x47832038}
    },
    ("gfx1201", 64, "v_wmma_f32_16x16x16_fp8_fp8 v[24:27], v0, v8, v[16:19]", 8, 0x7F): {
        **{0: 0xC69085F6, 1: 0xC74056E1, 5: 0xC6A4DD9F, 8: 0xC77FC235, 31: 0x460115A6, 32: 0xC32B5CC0},
        **{95: 0x45C136E6, 128: 0xC5A8BBAC, 191: 0x460383B6, 224: 0x45AB0417, 255: 0xC3260A6A},
    },
    ("gfx1201", 32, "v_wmma_f32_16x16x16_bf8_bf8 v[24:31], v[0:1], v[8:9], v[16:23]", 8, 0x7C): {
        **{0: 0x49D2FF7E, 1: 0x4A48145D, 3: 0xCB0D3AC1, 10: 0xC4C33E95, 31: 0xCB0C3C82, 63: 0x4C23B99B},
        **{95: 0x48DDC9CB, 159: 0xCC6C8E41, 192: 0x4C7CD405, 254: 0x4B1961FF, 255: 0x4A201F5F},
    },
    (
        "gfx1100",
        64,
        "v_wmma_f16_16x16x16_f16 v[24:27], v[0:7], v[8:15], v[16:19] op_sel:[0,0,1]",
        16,
        0x7C00,
    ): {
        **{0: 0x7C000000, 1: 0xFC000001, 9: 0x68BD0001, 26: 0x76AE0001, 64: 0xF3990001, 71: 0xEC150001},
        **{115: 0xE1F30001, 163: 0xDCF50001, 199: 0x64930001, 221: 0xD4230000, 237: 0x6E3F0001},
    },
    ("gfx1100", 32, f"v_wmma_i32_16x16x16_iu8 v[24:31], v[0:3], v[8:11], v[16:23] {_SIGNED}", 0, 0): {
        **{0: 0x80003F12, 4: 0x800025B4, 7: 0x7FFFE382, 8: 0x800048F1, 9: 0x80007BDB, 13: 0x7FFFE2EE},
        **{15: 0x7FFF9638, 63: 0x7FFFFFFF, 127: 0x80000000, 191: 0x7FFFEDC9, 254: 0x80004453},
    },
    ("gfx1201", 32, f"v_swmmac_i32_16x16x64_iu4 v[24:31], v[0:1], v[8:11], v32 {_SIGNED}", 0, 0): {
        **{0: 0x1B, 1: 0x7FFFFFFF, 3: 0xFFFFFF00, 4: 0x8000107E, 10: 0x12345682, 14: 0x80000000},
        **{15: 0x7FFFEF33, 64: 0x123456CC, 128: 0x7FFFF007, 191: 0x7FFFFFFF, 255: 0xFFFFFF91},
    },
}


def xorshift(state, count):
    for _ in range(count):
        state ^= state << 13 & 0xFFFFFFFF
        state ^= state >> 17
        state ^= state << 5 & 0xFFFFFFFF
        yield state


def inputs(lanes, bits, limit):
    noise = np.array(list(xorshift(0x12056F10 if bits else 0x12056101, 33 * lanes)), np.uint32).reshape(
        33, -1
    )
    words = np.array(_FLOATS if bits else _INTEGERS, np.uint32)[noise >> 24 & 7]
    words[:16] = noise[:16]
    if bits:
        factors, sign = words[:16].view(f"u{bits // 8}"), 1 << bits - 1
        factors[:] = factors & sign | (factors & sign - 1) % limit
    words[32] = sum(_PAIRS[(noise[32] >> shift & 15) % 6] << shift for shift in range(0, 32, 4))
    return words


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda capture: capture[2].split()[0])
def test_matrix_products(capture):
    target, lanes, text, bits, limit = capture
    with Bench(target, lanes, vgprs=36) as bench:
        w = bench.wave()
        w.v[:33] = inputs(lanes, bits, limit)
        if target == "gfx1100":
            w.v[:16] = np.tile(w.v[:16, :16], lanes // 16)
        w.execute(text)
        first = int(text.split("[")[1].split(":")[0])
        words = [CAPTURES[capture].get(word, range(2**32)) for word in range(256)]
        for start in range(0, 256, lanes):
            w.set_vector(first + start // lanes, words[start : start + lanes])


@pytest.mark.parametrize(("target", "result"), [("gfx1100", 0x6402), ("gfx1201", 0x6401)])
def test_a_tiny_negative_addend_breaks_a_tie_only_on_rdna4(target, result):
    """1024 + 1.5, less the smallest denormal."""
    with Bench(target) as bench:
        w = bench.wave()
        w.v[1], w.v[2], w.v[3] = 0x3E006400, 0x3C003C00, 0x8001
        w.execute("v_dot2_f16_f16 v0.l, v1, v2, v3.l")
        w.write(0, [result] * w.lanes, 16)


def test_a_sparse_product_negates_b_by_the_half_of_a():
    with Bench("gfx1201", vgprs=36) as bench:
        w = bench.wave()
        w.v[:8], w.v[8:16], w.v[24:32], w.v[32] = 0xBC003C00, 0x42004000, 0xBF000000, 0xEEDDC988
        w.execute("v_swmmac_f32_16x16x32_f16 v[24:31], v[0:3], v[8:15], v32 index_key:1 neg_hi:[0,1,0]")
        w.v[24:32] = 0x422E0000
