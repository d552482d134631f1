"""Advice for waves that wait: on one load at a time, at barriers, or with too few others to take over."""

from collections.abc import Iterator
from typing import NamedTuple

from wavetank.advice import barriers
from wavetank.advice.reruns import Variation
from wavetank.advice.rules.registry import NOTABLE, Suggestion, rule, worst_first
from wavetank.advice.sites import Site
from wavetank.advice.study import Study
from wavetank.advice.what_ifs import edited
from wavetank.chips import Occupancy
from wavetank.code.flow import Flow
from wavetank.code.liveness import Liveness
from wavetank.isa.effects import Event
from wavetank.timing.reasons import Reason
from wavetank.timing.what_if.changes import AFTER_LOADS, FREE, Edit
from wavetank.timing.what_if.idealisations import Idealisation

BATCH = 4  # Loads that a wave should have in flight.
_MOST_CHAINED = 3  # A longer chain of loads is a pointer chase, which cannot be batched.
_NEARLY = 0.8
_RESOURCES = {"vgprs": "vgprs", "sgprs": "sgprs", "lds": "lds_bytes"}  # By limiter.


class Batch(NamedTuple):
    """The vector memory instructions between two waits for all of a wave's loads."""

    loads: list[Site]
    stores: list[Site]
    waits: list[Site]  # The last is for all.
    after_barrier: bool


def _loads_left(study: Study, site: Site) -> int | None:
    """After a wait for loads, or for samples where those have a counter of their own."""
    left = study.outstanding(site, Event.LOAD)
    return study.outstanding(site, Event.SAMPLE) if left is None else left


def _batches(study: Study) -> Iterator[Batch]:
    batch = Batch([], [], [], False)
    for site in study.path:
        if site.memory or site.texel_bytes:
            (batch.loads if site.is_load else batch.stores).append(site)
        elif site.is_barrier:
            batch = batch._replace(after_barrier=True)
        elif batch.loads and (left := _loads_left(study, site)) is not None:
            if left < len(batch.loads) + len(batch.stores):
                batch.waits.append(site)
            if left == 0:
                yield batch
                batch = Batch([], [], [], False)


def _one_at_a_time(study: Study) -> list[Batch]:
    """Small batches that follow each other, and need not."""
    if study.share(Reason.LOAD_WAIT, Reason.STORE_WAIT) < 4 * NOTABLE:
        return []
    found = [
        batch
        for batch in _batches(study)
        if len(batch.loads) < BATCH
        and not batch.after_barrier
        and all(study.flow.chained_loads[load] <= _MOST_CHAINED for load in batch.loads)
        and not any(load.effects.is_volatile for load in batch.loads)
        and not any(store.is_atomic for store in batch.stores)
    ]
    return found if len(found) >= BATCH else []


def _batched(batches: list[Batch]) -> tuple[Variation, list[Site]]:
    """A wave waits only at every fourth. Also returns the loads."""
    partial = edited((wait for batch in batches for wait in batch.waits[:-1]), Edit(fields={"waits": 0}))
    variation = partial | edited(
        (batch.waits[-1] for batch in batches), Edit(Idealisation.BATCHED, {"paid": BATCH})
    )
    return variation, worst_first({load for batch in batches for load in batch.loads}, lambda s: s.executions)


def _counts_stores_with_loads(study: Study) -> bool:
    return study.counter(Event.STORE) == study.counter(Event.LOAD)


def _waits_for_stores(study: Study, batches: list[Batch]) -> bool:
    return _counts_stores_with_loads(study) and 2 * sum(bool(batch.stores) for batch in batches) >= len(
        batches
    )


@rule("loads-in-flight")
def loads_in_flight(study: Study) -> Iterator[Suggestion]:
    if (batches := _one_at_a_time(study)) and not _waits_for_stores(study, batches):
        count = len(batches[len(batches) // 2].loads)
        yield Suggestion(
            f"A wave waits after every {'load' if count == 1 else f'{count} loads'}, "
            "and the other waves do not fill the time.",
            f"Unroll by {BATCH}, and load all {BATCH} rounds' values before using the first. "
            "Where stores come between, mark the pointers __restrict__.",
            *_batched(batches),
        )


@rule("interleaved-stores")
def interleaved_stores(study: Study) -> Iterator[Suggestion]:
    if (batches := _one_at_a_time(study)) and _waits_for_stores(study, batches):
        yield Suggestion(
            "Loads and stores alternate. This chip counts both in vmcnt, so each wait for a load also waits "
            "for the store before it.",
            f"Load {BATCH} values first and then store them all, or mark the pointers __restrict__ so that "
            "the compiler can.",
            *_batched(batches),
        )


def _roomier(study: Study) -> Iterator[tuple[int, Occupancy]]:
    """Each amount of the limiting resource at which more workgroups fit, from the greatest down."""
    now, descriptor = study.occupancy, study.kernel.descriptor
    if now.limiter not in _RESOURCES or study.geometry.group_count <= now.resident_groups:
        return
    amount, step = {
        "vgprs": (descriptor.vgprs, 4 * study.chip.vgpr_files),
        "sgprs": (descriptor.sgprs, 8),
        "lds": (study.subject.request.lds_bytes, study.chip.lds_granule),
    }[now.limiter]
    groups = now.groups_per_unit
    for less in range((amount - 1) // step * step, 0, -step):
        other = study.reruns.occupancy(**{_RESOURCES[now.limiter]: less})
        if other.groups_per_unit > groups:
            groups = other.groups_per_unit
            yield less, other


def _enough(study: Study) -> tuple[int, Occupancy, Variation] | None:
    """The mildest cut in the limiting resource that gains nearly all there is to gain."""
    steps = [
        (amount, other, Variation(resident_groups=other.resident_groups)) for amount, other in _roomier(study)
    ]
    if not steps or not study.pays(steps[-1][2]):
        return None
    low, high, goal = 0, len(steps) - 1, max(_NEARLY * study.saving(steps[-1][2]), study.least_saving)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if study.saving(steps[middle][2]) >= goal else (middle + 1, high)
    return steps[high]


def _fullest(study: Study) -> list[Site]:
    """Where the most VGPRs are live."""
    flow = Flow(study.code, study.kernel)
    live = Liveness(flow)
    sites = [site for site in study.sites if site.address in flow.indices]
    return worst_first(sites, lambda site: live.counts(flow.indices[site.address])[0])[:1]


@rule("occupancy")
def occupancy(study: Study) -> Iterator[Suggestion]:
    if (found := _enough(study)) is None:
        return
    (amount, other, variation), now, kernel = found, study.occupancy, study.kernel
    if now.limiter == "lds":
        cause = f"{study.subject.request.lds_bytes:,} bytes of LDS for each workgroup"
        change = f"Use at most {amount:,} bytes, with smaller tiles or by sharing them in a larger workgroup"
    elif now.limiter == "vgprs":
        files = study.chip.vgpr_files
        cause = f"{kernel.descriptor.vgprs // files} VGPRs{' or AGPRs' if files > 1 else ''}"
        change = f"Use at most {amount // files}, with fewer items for each work-item or less unrolling"
    else:
        cause, change = f"{kernel.descriptor.sgprs} SGPRs", f"Use at most {amount}, with fewer uniform values"
    yield Suggestion(
        f"{cause} keep the threads per lane to {now.threads_per_lane} ({now.waves_per_simd} of "
        f"{now.max_waves_per_simd} waves on a SIMD), too few to hide latency.",
        f"{change}. That makes them {other.threads_per_lane}.",
        variation,
        _fullest(study) if now.limiter == "vgprs" else (),
    )


@rule("batched-loads", refines="occupancy")
def batched_loads(study: Study) -> Iterator[Suggestion]:
    if _counts_stores_with_loads(study) or study.occupancy.limiter != "vgprs":
        return
    stores, vgprs = study.where(lambda site: site.memory and site.is_store), study.kernel.descriptor.vgprs
    loads = max((batch.loads for batch in _batches(study)), key=len, default=[])
    held = sum(each.dwords for load in loads for each in load.instruction.writes)
    if len(loads) <= 2 * BATCH or 2 * held < vgprs or 2 * len(stores) < len(loads):
        return
    left = vgprs - held + held * BATCH // len(loads)
    other = study.reruns.occupancy(vgprs=left)
    few_in_flight = edited(loads[::BATCH], AFTER_LOADS)
    yield Suggestion(
        f"A wave holds {len(loads)} loads in {held} VGPRs before it stores any, which leaves room for "
        f"{study.occupancy.threads_per_lane} threads per lane.",
        f"Interleave them: load {BATCH}, store them, and go on. On RDNA a load does not wait for earlier "
        f"stores, and about {left} VGPRs give {other.threads_per_lane} threads per lane.",
        few_in_flight | Variation(resident_groups=other.resident_groups),
        loads,
    )


@rule("barriers")
def needless_barriers(study: Study) -> Iterator[Suggestion]:
    every = [site for site in study.sites if site.is_barrier]
    if study.share(Reason.BARRIER) < NOTABLE or not every:
        return
    if not (sites := barriers.needless(study, worst_first(every, lambda site: site.stalled(Reason.BARRIER)))):
        return
    checked, count = barriers.groups_checked(study), study.geometry.group_count
    where = "any workgroup" if checked == count else f"the first {checked:,} of {count:,} workgroups"
    yield Suggestion(
        f"Waves spend {study.share(Reason.BARRIER, of=sites):.0%} of their time at a barrier that orders "
        f"nothing: without it, check finds no race in {where} on wave{study.wave}.",
        "Remove it, or use __builtin_amdgcn_wave_barrier() if the lanes of one wave share data. "
        "Then confirm with `wavetank check --portable`.",
        edited(barriers.with_signals(study, sites), FREE),
        sites,
    )
