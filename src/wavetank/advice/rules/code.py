"""Advice on instruction fetch."""

from collections.abc import Iterator

from wavetank.advice.reruns import Variation
from wavetank.advice.rules.registry import NOTABLE, Suggestion, rule, worst_first
from wavetank.advice.sites import Site
from wavetank.advice.study import Study
from wavetank.advice.what_ifs import edited
from wavetank.code.fetch_window import most_bytes
from wavetank.timing.cost_table import CODE_BASE
from wavetank.timing.reasons import Reason
from wavetank.timing.what_if.changes import Edit


def _fetch(site: Site) -> int:
    return site.stalled(Reason.FETCH)


@rule("code-size")
def code_size(study: Study) -> Iterator[Suggestion]:
    size, room = sum(site.instruction.size for site in study.sites), study.chip.icache_kib
    if size > room << 10 and study.share(Reason.FETCH) >= NOTABLE:
        yield Suggestion(
            f"Waves run through {size / 1024:.0f} KiB of code, and the instruction cache holds {room} KiB.",
            "Unroll less (#pragma unroll 4), take fewer items for each work-item, or stop inlining large "
            f"functions, until the hot code is under {room} KiB.",
            Variation(perfect=frozenset(["icache"])),
            worst_first(study.sites, _fetch)[:1],
        )


def _short_loops(study: Study) -> Iterator[list[Site]]:
    """Those that the fetch window could hold, once `tune` has aligned them."""
    most = most_bytes(study.chip)
    for site in study.sites:
        if 0 < (size := -site.instruction.modifiers.get("branch", 0)) <= most:
            end = site.address + site.instruction.size
            yield [each for each in study.sites if end - size <= each.address < end]


@rule("loop-alignment")
def loop_alignment(study: Study) -> Iterator[Suggestion]:
    if not study.chip.fetch_survives_branch or study.share(Reason.FETCH) < NOTABLE:
        return
    loops = [loop for loop in _short_loops(study) if study.share(Reason.FETCH, of=loop) >= NOTABLE / 2]
    if not loops:
        return
    variation = Variation()
    for loop in loops:
        variation |= edited(
            loop, Edit(fields={"code": CODE_BASE + loop[0].address & -study.chip.icache_line})
        )
    worst = max(loops, key=lambda loop: sum(map(_fetch, loop)))
    yield Suggestion(
        f"A loop of {sum(site.instruction.size for site in worst)} bytes does not stay in the wave's fetch "
        "window, so each round fetches it again.",
        f"Run `wavetank tune`, which starts it on a {study.chip.icache_line}-byte line.",
        variation,
        worst[:1],
    )
