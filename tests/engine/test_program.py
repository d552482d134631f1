"""What a program keeps for other layers, and which of its kernels' workgroups are independent."""

import pytest

from tests.timing import rig


def program_of(body, chip="rx7900xtx"):
    (kernel,) = rig.assemble(rig.device(chip), [body])
    return kernel.program


def test_what_is_derived_is_made_once_for_each_program_and_factory():
    def named(program, suffix):
        return [program.kernel.name + suffix]

    first, second = program_of("s_nop 0"), program_of("s_nop 1")
    assert first.derived(named, "!") == ["k0!"]
    assert first.derived(named, "!") is first.derived(named, "!") is not second.derived(named, "!")
    assert first.derived(lambda program: 7) == 7


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("global_load_b32 v1, v0, s[0:1]", True),
        ("global_load_b32 v1, v0, s[0:1] slc dlc", True),  # A streaming load still hits in the CU's cache.
        ("global_atomic_add_u32 v0, v1, s[0:1]", True),
        ("s_branch 1f\ns_sleep 1\n1:", True),
        ("s_cbranch_scc0 1f\ns_sleep 1\n1:", False),
        ("s_denorm_mode 0\nglobal_load_b32 v1, v0, s[0:1] glc", False),
        ("global_atomic_add_u32 v1, v0, v1, s[0:1] glc", False),
        ("s_sendmsg_rtn_b32 s4, sendmsg(MSG_RTN_GET_REALTIME)", False),
        ("s_swappc_b64 s[30:31], s[4:5]", False),
    ],
)
def test_workgroups_are_independent_unless_they_can_see_each_others_progress(body, expected):
    assert program_of(body).is_independent is expected
