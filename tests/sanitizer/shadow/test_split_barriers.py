"""Only what a wave did before its signal is ordered before what others do after their wait."""

import numpy as np
import pytest

from tests.sanitizer.rig import RDNA4, assemble, check, kinds, only, twins

SIGNAL, MEET, DRAIN = "s_barrier_signal -1", "s_barrier_wait -1", "s_wait_dscnt 0"
BARRIER = f"{SIGNAL}; {MEET}"
WRITE = f"ds_store_b32 v1, v0; {DRAIN}"
READ = f"v_xor_b32 v2, 128, v1; ds_load_b32 v3, v2; {DRAIN}"
OUTPUT = "global_store_b32 v1, v3, s[0:1]"
SWAPPED = [item ^ 32 for item in range(64)]


def only_wave(wave, code):
    """For a group of two waves."""
    test = f"v_readfirstlane_b32 s8, v0; s_cmp_eq_u32 s8, {32 * wave}"
    return f"{test}; s_cbranch_scc0 9f; {code}; 9:"


@pytest.mark.parametrize(
    "wrong",
    [
        f"{SIGNAL}; {WRITE}; {MEET}; {READ}",
        f"{WRITE}; {SIGNAL}; {READ}; {MEET}",
        f"ds_store_b32 v1, v0; {SIGNAL}; {DRAIN}; {MEET}; {READ}",
    ],
    ids=["write after the signal", "read before the wait", "counter after the signal"],
)
def test_nothing_between_the_halves_is_ordered(wrong):
    found, data = twins(RDNA4, f"@; {OUTPUT}", wrong, f"{WRITE}; {BARRIER}; {READ}", threads=64)
    assert kinds(found) == ["race"]
    assert data[:64].tolist() == SWAPPED


def test_a_write_in_flight_at_the_signal_names_its_counter():
    body = f"ds_store_b32 v1, v0; @; {BARRIER}; {READ}; {OUTPUT}"
    found, _ = twins(RDNA4, body, "s_wait_kmcnt 0", DRAIN, threads=64)
    assert "Put s_wait_dscnt 0x0 before the barrier" in only(found, "race").fix


@pytest.mark.parametrize("reader", [0, 1])
def test_a_read_before_its_signal_races_with_a_write_before_the_other_s_wait(reader):
    """The two are in different intervals of their waves, and the value is used."""
    read, write = only_wave(reader, f"{READ}; {OUTPUT}"), only_wave(1 - reader, "ds_store_b32 v1, v1")
    body = f"{WRITE}; {BARRIER}; {read}; {SIGNAL}; @"
    found, _ = twins(RDNA4, body, f"{write}; {MEET}", f"{MEET}; {write}", threads=64)
    assert kinds(found) == ["race"]


@pytest.mark.parametrize("slow", [0, 1])
def test_a_wave_keeps_its_last_barrier_while_another_is_ahead(slow):
    """The slow wave sleeps between its halves until the other has passed and signalled again."""
    nap = only_wave(slow, "s_sleep 1; s_sleep 1; s_sleep 1")
    second = f"ds_store_b32 v1, v0 offset:256; {DRAIN}"
    body = f"""{WRITE}; {BARRIER}; {second}; {SIGNAL}; {nap}
        v_xor_b32 v2, 128, v1; ds_load_b32 v3, v2 offset:@; {DRAIN}; {MEET}; {BARRIER}; {OUTPUT}"""
    found, data = twins(RDNA4, body, "256", "0", threads=64)
    assert kinds(found) == ["race"]
    assert data[:64].tolist() == SWAPPED


def test_double_buffering_with_work_between_the_halves():
    body = f"""s_mov_b32 s4, 0; v_mov_b32 v5, 0
        1: ds_store_b32 v1, v0; {DRAIN}; {SIGNAL}; v_add_nc_u32 v5, 1, v5; {MEET}; {READ}
        v_add_nc_u32 v5, v3, v5; v_xor_b32 v1, @, v1
        s_add_co_u32 s4, s4, 1; s_cmp_lt_u32 s4, 10; s_cbranch_scc1 1b; global_store_b32 v1, v5, s[0:1]"""
    found, data = twins(RDNA4, body, "0", "256", threads=64)
    assert kinds(found) == ["race"]
    assert data[:64].tolist() == [10 * (item + 1) for item in SWAPPED]


@pytest.mark.parametrize(
    ("halves", "words", "fix"),
    [
        (MEET, "has not signalled", SIGNAL),
        (f"{SIGNAL}; {BARRIER}", "twice", MEET),
        (f"{BARRIER}; {SIGNAL}", "ends without waiting", MEET),
    ],
)
def test_halves_that_do_not_pair_up(halves, words, fix):
    (kernel,) = assemble(RDNA4, f"{halves}; global_store_b32 v1, v0, s[0:1]")
    data = np.zeros(64, np.int32)
    finding = only(check(kernel, 64, data=data), "barrier-divergence")
    assert words in finding.message and fix in finding.fix and finding.count == 2
    assert data.tolist() == list(range(64))
    assert check(kernel, 32) == []  # A group of one wave has no barrier.


def test_a_wave_may_end_in_place_of_a_signal_but_not_go_round_it():
    body = f"{only_wave(0, '@')}; {BARRIER}; 8: global_store_b32 v1, v0, s[0:1]"
    found, _ = twins(RDNA4, body, "s_branch 8f", "s_endpgm", threads=64)
    assert "goes round" in only(found, "barrier-divergence").message


@pytest.mark.parametrize(
    "wait", [f"s_wait_kmcnt 0; s_cselect_b32 s4, 1, 0; {MEET}", f"{MEET}; s_cselect_b32 s4, 1, 0"]
)
def test_whether_a_signal_was_the_first_takes_a_wait(wait):
    body = "s_barrier_signal_isfirst -1; @; v_mov_b32 v3, s4; global_store_b32 v1, v3, s[0:1]"
    found, data = twins(RDNA4, body, f"s_cselect_b32 s4, 1, 0; {MEET}", wait, threads=64)
    assert "s_wait_kmcnt 0x0" in only(found, "missing-wait").fix
    assert data[0] + data[32] == 1
