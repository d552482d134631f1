"""Finds barriers that a launch can do without, by checking it with each of them removed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wavetank.advice.sites import Site
from wavetank.advice.study import Study
from wavetank.engine.program import Program
from wavetank.isa.effects import Barrier
from wavetank.sanitizer.checked_run import CheckedRun
from wavetank.support.errors import Error

_S_NOP = np.frombuffer((0xBF800000).to_bytes(4, "little"), np.uint8)  # On every target.
_GROUPS = 4  # At a time. The first few usually show that a barrier is needed, but not that it is needless.
_MOST_CHECKED = 60_000_000  # Wave-instructions.
_MOST_TRIED = 6  # Source lines.


def groups_checked(study: Study) -> int:
    """All the workgroups, or the first so many of a very long launch."""
    count = study.geometry.group_count
    return min(count, max(_GROUPS, count * _MOST_CHECKED // max(study.reruns.instructions, 1)))


def needless(study: Study, barriers: Sequence[Site]) -> list[Site]:
    """Those that can all go together. The copies of one source line go or stay as one."""
    lines: defaultdict[object, list[Site]] = defaultdict(list)
    for site in barriers:
        lines[study.code.line(site.address) or site.address].append(site)
    gone: list[Site] = []
    # A kernel that has races already gives no evidence.
    if _is_clean(study, gone, _GROUPS):
        for sites in list(lines.values())[:_MOST_TRIED]:
            if all(_is_clean(study, gone + sites, groups) for groups in (_GROUPS, groups_checked(study))):
                gone += sites
    return gone


def with_signals(study: Study, waits: Sequence[Site]) -> list[Site]:
    """Where a barrier is two instructions, its signal is the one that a wave passed last before its wait."""
    found = dict.fromkeys(waits)
    for path in study.paths:
        signal = None
        for site, _ in path:
            if site.effects.barrier == Barrier.ARRIVE:
                signal = site
            elif signal and site in waits:
                found[signal] = None
    return list(found)


def _is_clean(study: Study, without: Sequence[Site], groups: int) -> bool:
    request = study.reruns.request_on(study.subject.inputs.copy())
    old = request.program
    for site in with_signals(study, without):
        old.image.data[site.address :][: len(_S_NOP)] = _S_NOP
    request = replace(request, program=Program(old.code, old.image, old.kernel, old.target))
    try:
        with CheckedRun(request, _GROUPS, study.chip, request.scratch_bytes, silent=True) as run:
            run.execution.plan.group_count = run.checker.scheduler.stop = min(
                groups, study.geometry.group_count
            )
            run.finish()
            return not run.findings()
    except Error:
        return False
