"""Loops and liveness of small kernels, whose answers can be read off their text."""

from types import SimpleNamespace

import pytest

from tests.timing import rig
from wavetank.code import graph
from wavetank.code.flow import Flow
from wavetank.code.listing import Listing
from wavetank.code.liveness import Liveness
from wavetank.isa.registers import FIRST_VGPR, numbers

MARK = "s_nop 7"


def flow_of(body, chip="rx6900xt", **build):
    (kernel,) = rig.assemble(rig.device(chip), [body], **build)
    return Flow(kernel.code, kernel.info)


def live_at_marks(body, **build):
    flow = flow_of(body, **build)
    live = Liveness(flow).before
    marks = [index for index, line in enumerate(flow.lines) if line.name == "s_nop"]
    return [set(numbers(live[index] >> FIRST_VGPR)) for index in marks]


def test_nested_loops():
    flow = flow_of(rig.looped("v_nop\n" + rig.looped("v_nop", "2")) + rig.looped("", "3"))
    assert [(len(loop.span), loop.depth, loop.innermost) for loop in flow.loops] == [
        (32, 1, False),
        (16, 2, True),
        (12, 1, True),
    ]
    assert not flow.obstacles


def test_a_loop_that_is_entered_in_its_middle():
    flow = flow_of("s_branch 2f\n1: v_nop\n2: s_cmp_eq_u32 s2, 0\ns_cbranch_scc1 1b")
    (loop,) = flow.loops
    assert (flow.lines[loop.header].name, len(loop.span)) == ("s_cmp_eq_u32", 12)


def test_a_full_write_ends_a_value():
    body = f"v_mov_b32 v1, 1\n{MARK}\nv_mov_b32 v1, 2\n{MARK}\nds_write_b32 v0, v1"
    assert live_at_marks(body) == [{0}, {0, 1}]


@pytest.mark.parametrize(
    ("wave", "vcc", "mask", "exec"), [(32, "vcc_lo", "s4", "exec_lo"), (64, "vcc", "s[4:5]", "exec")]
)
def test_a_write_under_a_branch_keeps_the_other_lanes_alive(wave, vcc, mask, exec):
    body = f"""
        v_mov_b32 v1, 1
        v_mov_b32 v2, 1
        v_mov_b32 v3, 1
        v_cmp_gt_u32 {vcc}, 7, v0
        {MARK}
        s_and_saveexec_b{wave} {mask}, {vcc}
        s_xor_b{wave} {mask}, {exec}, {mask}
        v_mov_b32 v1, 2  // One side alone writes v1, both write v2, and v3 is a temporary.
        v_mov_b32 v3, 2
        v_mov_b32 v2, v3
        s_andn2_saveexec_b{wave} {mask}, {mask}
        {MARK}
        v_mov_b32 v2, 3
        s_or_b{wave} {exec}, {exec}, {mask}
        ds_write_b64 v0, v[1:2]
    """
    assert live_at_marks(body, wave=wave) == [{0, 1}, {0, 1, 2}]


def test_lanes_that_left_a_loop_keep_their_values():
    body = f"""
        s_mov_b32 s4, 0
        1: {MARK}
        v_add_nc_u32 v2, 1, v0
        v_mov_b32 v1, v2
        v_mov_b32 v0, v2
        v_cmp_lt_u32 vcc_lo, 40, v2
        s_or_b32 s4, vcc_lo, s4
        s_andn2_b32 exec_lo, exec_lo, s4
        s_cbranch_execnz 1b
        s_or_b32 exec_lo, exec_lo, s4
        ds_write_b32 v1, v1
    """
    assert live_at_marks(body) == [{0, 1}]


@pytest.mark.parametrize(
    "partial",
    [
        "v_writelane_b32 v1, s2, 3",
        "v_mov_b32_dpp v1, v0 row_shr:1",
        "v_add_f16 v1, v0, v0",
        "ds_read_u16_d16_hi v1, v0",
        "v_mov_b32_sdwa v1, v0 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE",
        "s_mov_b32 exec_lo, 5\nv_mov_b32 v1, 0\ns_mov_b32 exec_lo, -1",
    ],
)
def test_a_partial_write_keeps_a_value_alive(partial):
    assert live_at_marks(f"v_mov_b32 v1, 1\n{MARK}\n{partial}\nds_write_b32 v0, v1") == [{0, 1}]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("v_movrels_b32 v1, v2", "indexes its registers"),
        ("s_swappc_b64 s[30:31], s[4:5]", "calls a function"),
        (".long 0xffffffff", "no instruction"),
        ("s_branch 30000", "out of its code"),
    ],
)
def test_obstacles_are_named(body, words):
    flow = flow_of(body)
    assert words in flow.obstacles[0]
    assert len(Liveness(flow).before) == len(flow)


def test_a_sparse_product_keeps_its_accumulator_alive():
    zeros = rig.lines("v_mov_b32 v{}, 0", range(8, 12))
    body = f"{zeros}{MARK}\nv_smfmac_f32_16x16x32_f16 v[8:11], v[2:3], v[4:7], v1\nds_write_b128 v0, v[8:11]"
    assert live_at_marks(body, chip="mi300x") == [{0, 8, 9, 10, 11}]


def test_a_listing_enters_a_call_that_a_flow_steps_over():
    flow = flow_of("s_call_b64 s[30:31], 1f\ns_branch 2f\n1: s_denorm_mode 0\ns_setpc_b64 s[30:31]\n2:")
    decoder = graph.Decoder(flow.image, flow.target, 32)
    found = dict(graph.reachable(flow.kernel.entry, decoder.decode))
    parts = {"addresses": list(found), "instructions": list(found.values())}
    listing = Listing(SimpleNamespace(code=flow.code, kernel=flow.kernel, target=flow.target, **parts))

    def after_call(own):
        call = next(index for index, line in enumerate(own.lines) if line.effects.is_call)
        return sorted(own.lines[index].name for index in own.after(call))

    assert after_call(flow) == ["s_branch", "s_endpgm"]
    assert after_call(listing) == ["s_branch", "s_denorm_mode", "s_endpgm", "s_setpc_b64"]
