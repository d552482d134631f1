"""What the checks are told of instructions whose names give no hint of it."""

from tests.sanitizer.rig import CDNA3, RDNA2, RDNA3, WAIT, assemble, kinds, only, twins
from wavetank.code.flow import Flow
from wavetank.sanitizer.shadow.instruction_info import InstructionTable
from wavetank.sanitizer.shadow.state import Trait


def last_traits(chip, *instructions):
    (kernel,) = assemble(chip, "; ".join(instructions))
    table = InstructionTable()
    table.extend(Flow(kernel.code, kernel.info))
    return table.rows["traits"][-1 - len(instructions) : -1].tolist()


def test_the_answer_to_a_message_needs_a_wait():
    body = "s_sendmsg_rtn_b32 s4, sendmsg(MSG_RTN_GET_REALTIME); @; v_mov_b32 v2, s4"
    found, _ = twins(RDNA3, body, "s_nop 0", "s_waitcnt lgkmcnt(0)")
    assert "Put s_waitcnt lgkmcnt(0) between" in only(found, "missing-wait").fix


def test_a_load_that_is_used_only_after_a_change_of_mode_can_race():
    body = f"""
        global_store_dword v1, v0, s[0:1]; @
        v_xor_b32 v3, 128, v1; global_load_dword v2, v3, s[0:1]; {WAIT}
        s_denorm_mode 0; global_store_dword v1, v2, s[0:1] offset:1024
    """
    found, _ = twins(RDNA2, body, "s_nop 0", "s_waitcnt_vscnt null, 0; s_barrier; buffer_gl0_inv", threads=64)
    assert kinds(found) == ["race"]


def test_buffer_inv_acquires_at_the_scope_of_its_bits():
    both = Trait.INVALIDATES_L0 | Trait.INVALIDATES_L1
    assert last_traits(CDNA3, "buffer_inv", "buffer_inv sc0", "buffer_inv sc1") == [
        0,
        Trait.INVALIDATES_L0,
        both,
    ]


def test_the_scalar_unit_can_invalidate_l1():
    assert last_traits(RDNA2, "s_gl1_inv") == [Trait.INVALIDATES_L1]


def test_a_compare_and_swap_of_floats_is_one():
    bits, floats = last_traits(
        RDNA2, *(f"global_atomic_{f}cmpswap v4, v1, v[2:3], s[0:1] glc" for f in ("", "f"))
    )
    assert floats == bits and floats & Trait.COMPARES
