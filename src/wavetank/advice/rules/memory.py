"""Advice on what vector memory instructions ask for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from wavetank.advice.reruns import Variation
from wavetank.advice.rules.registry import NOTABLE, Suggestion, rule, worst_first
from wavetank.advice.sites import Access, Site
from wavetank.advice.study import Study
from wavetank.advice.what_ifs import COALESCED, edited
from wavetank.isa.effects import Atomic
from wavetank.timing.costs import Use
from wavetank.timing.reasons import Reason
from wavetank.timing.what_if.changes import FREE, Edit, thinned
from wavetank.timing.what_if.idealisations import Idealisation

MEMORY_STALLS = Reason.LOAD_WAIT, Reason.STORE_WAIT, Reason.VMEM_QUEUE
_FEWEST_ADDRESSES = 8  # With fewer, an access is a broadcast of a few values and not a scattered one.
_LEAST_REUSE = 4
_EXCHANGES = (Atomic.SWAP, Atomic.COMPARE_SWAP)  # Several of these cannot be combined into one.


def _sites(study: Study) -> list[Site]:
    """Those that reach device memory, the most requests first; none if memory holds nothing up."""
    found = study.where(lambda site: site.memory) if study.share(*MEMORY_STALLS) >= NOTABLE else []
    return worst_first(found, lambda site: site.total(Use.REQUESTS))


def _lines(study: Study, access: Access) -> tuple[int, int]:
    """The cache lines that an access touches, and the fewest that could hold its bytes."""
    ends = np.concatenate([access.addresses, access.addresses + access.size - 1])
    wanted = len(np.unique(access.addresses)) * access.size
    return len(np.unique(ends // study.line_bytes)), -(-wanted // study.line_bytes)


def _runs(access: Access) -> list[tuple[int, int]]:
    """The start and the bytes of each stretch of adjacent elements."""
    breaks = np.flatnonzero(np.diff(access.addresses) != access.size) + 1
    return [(int(run[0]), len(run) * access.size) for run in np.split(access.addresses, breaks)]


def _typical(site: Site) -> Access:
    """Among those with the most lanes, one that is not from the first workgroup, which is often special."""
    return max(reversed(site.memory), key=lambda access: len(access.lanes))


def _is_scattered(study: Study, site: Site) -> bool:
    access = _typical(site)
    lines, fewest = _lines(study, access)
    whole_lines = all(length >= study.line_bytes for _, length in _runs(access))
    return lines >= 2 * fewest and not whole_lines and len(np.unique(access.addresses)) >= _FEWEST_ADDRESSES


@rule("coalescing")
def coalescing(study: Study) -> Iterator[Suggestion]:
    sites = [site for site in _sites(study) if _is_scattered(study, site)]
    if not sites:
        return
    access = _typical(sites[0])
    (lines, fewest), run = _lines(study, access), _runs(access)[0][1]
    steps, counts = np.unique(np.diff(access.addresses), return_counts=True)
    stride = abs(int(steps[counts.argmax()])) if 2 * counts.max() > counts.sum() else None
    if stride is None:
        pattern = "at scattered addresses"
        change = "Sort or bin the indices, so that neighbouring lanes share lines."
    elif stride <= access.size:
        pattern = f"in stretches of {run} bytes"
        change = f"Make the workgroup {study.line_bytes // access.size} wide, to cover whole lines."
    elif stride < study.line_bytes:
        pattern = f"{stride} bytes apart"
        change = (
            "Store each field in an array of its own, or let neighbouring lanes take neighbouring elements."
        )
    else:
        pattern = f"{stride:,} bytes apart"
        change = (
            "Let threadIdx.x step through the array's last index. "
            "If another access needs the present order, pass the data through a tile in LDS."
        )
    verb = "load from" if sites[0].is_load else "store to" if sites[0].is_store else "update"
    yield Suggestion(
        f"Lanes {verb} {study.array(access)} {pattern}, so a wave touches {lines} cache lines where "
        f"{fewest} would do.",
        change,
        edited(sites, COALESCED),
        sites,
    )


def _misalignment(study: Study, site: Site) -> int:
    """The bytes by which long stretches mostly start past a line, or 0."""
    runs = [run for access in site.memory[::4] for run in _runs(access)]
    late = [start % study.line_bytes for start, length in runs if length >= study.line_bytes]
    late = sorted(filter(None, late))
    return late[len(late) // 2] if 2 * len(late) >= len(runs) else 0


def _is_stencil(site: Site, sites: Sequence[Site]) -> bool:
    """Whether another instruction takes the same elements in other lanes. They cannot both be aligned."""
    own = site.memory[-1].addresses
    return any(
        0 < abs(int(access.addresses[0] - own[0])) < site.memory[-1].size * len(own) // 4
        for other in sites
        for access in other.memory
        if access.group == site.memory[-1].group
    )


@rule("alignment")
def alignment(study: Study) -> Iterator[Suggestion]:
    every = _sites(study)
    sites = [site for site in every if _misalignment(study, site) and not _is_stencil(site, every)]
    if sites:
        line = study.line_bytes
        yield Suggestion(
            f"A wave's elements of {study.array(_typical(sites[0]))} start {_misalignment(study, sites[0])} "
            f"bytes into a {line}-byte cache line, so they straddle one line more than they need.",
            f"Make the array's offset and the length of its rows multiples of {line} bytes.",
            edited(sites, Edit(Idealisation.ALIGNED)),
            sites,
        )


def _reuse(accesses: Sequence[Access]) -> float:
    """How many times a workgroup loads each element."""
    last = max(access.group for access in accesses)
    addresses = np.concatenate([access.addresses for access in accesses if access.group == last])
    return len(addresses) / len(np.unique(addresses))


@rule("reuse")
def reuse(study: Study) -> Iterator[Suggestion]:
    arrays = defaultdict(list)
    for site in _sites(study):
        if site.is_load and not site.effects.is_volatile:
            arrays[study.array(site.memory[0])].append(site)
    times = {name: _reuse([each for site in sites for each in site.memory]) for name, sites in arrays.items()}
    if not (names := [name for name in arrays if times[name] >= _LEAST_REUSE]):
        return
    loads = [site for name in names for site in arrays[name]]
    # Offsets into a tile are constants, so the arithmetic on addresses goes with the loads.
    variation = edited(study.flow.addressing(loads), thinned(1 / min(times[name] for name in names)))
    for name in names:
        variation |= edited(
            arrays[name], thinned(1 / times[name], Idealisation.STAGED | Idealisation.COALESCED)
        )
    counts = " and ".join(f"of {name} {times[name]:.0f} times" for name in names[:2])
    yield Suggestion(
        f"A workgroup loads each element {counts}.",
        "Load a tile into LDS (__shared__) once, with neighbouring lanes on neighbouring elements, "
        "wait at a barrier, and let the work-items read it from there.",
        variation,
        loads,
    )


@rule("spills")
def spills(study: Study) -> Iterator[Suggestion]:
    if not study.counts["vmem_scratch_requests"]:
        return
    sites = worst_first(study.where(lambda site: site.scratch), lambda site: site.executions)
    kernel, size = study.kernel, study.kernel.descriptor.scratch_bytes
    if 8 * kernel.vgpr_spills > size:  # Most of it, at 4 bytes each.
        message = f"The compiler kept to {kernel.vgprs} VGPRs, and spilled {kernel.vgpr_spills} to scratch."
        change = (
            f"Allow it more with __launch_bounds__({study.geometry.group_size}) and no amdgpu_waves_per_eu "
            "or amdgpu_num_vgpr, or keep fewer values live at once."
        )
    else:
        message = (
            f"Each work-item keeps {size:,} bytes of private arrays or stack in scratch, which is memory."
        )
        change = (
            "Index private arrays with constants (#pragma unroll), or move them to LDS. "
            "Inline calls, and compile with -O2 or more."
        )
    if sites:
        yield Suggestion(message, change, edited([*sites, *study.flow.addressing(sites)], FREE), sites)


@rule("atomics")
def atomics(study: Study) -> Iterator[Suggestion]:
    sites = [
        site
        for site in _sites(study)
        if site.is_atomic and site.effects.atomic not in _EXCHANGES and _reuse(site.memory) >= _LEAST_REUSE
    ]
    if sites:
        merged = Variation()
        for site in sites:
            lanes = _reuse(site.memory[-1:])
            merged |= edited(
                [site], thinned(lanes / _reuse(site.memory), Idealisation.THINNED | Idealisation.MERGED)
            )
        yield Suggestion(
            f"A workgroup makes {_reuse(sites[0].memory):.0f} or more atomics on each address of "
            f"{study.array(sites[0].memory[0])}, and L2 does them one after another.",
            "Combine them in registers and LDS first, and make one atomic for each workgroup and address.",
            merged,
            sites,
        )
