"""Advice on LDS: bank conflicts, alignment, WGP mode, values that each work-item reads, and shuffles."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from wavetank.advice import banks
from wavetank.advice.reruns import Variation
from wavetank.advice.rules.registry import NOTABLE, Suggestion, rule, worst_first
from wavetank.advice.sites import Site
from wavetank.advice.study import Study
from wavetank.advice.what_ifs import NO_CONFLICTS, edited
from wavetank.isa import opcodes
from wavetank.isa.effects import Event, Operation
from wavetank.isa.instruction import Pipe
from wavetank.timing.costs import Use
from wavetank.timing.reasons import Reason
from wavetank.timing.what_if.changes import FREE, Edit, thinned
from wavetank.timing.what_if.idealisations import Idealisation

ITEMS = 4  # For each work-item, along each axis.
_CROWDED = 0.5
_SHUFFLES = (Operation.PULL_LANES, Operation.PUSH_LANES)
_LEAST_DWORDS_PER_OPERATION = 0.6  # A 4 x 4 tile of a matrix product reads 0.5 for each FMA.


def _wasteful(study: Study, waste: Use) -> list[Site]:
    """The sites that lose LDS cycles in this way, the worst first; none if they lose few in all."""

    def lost(site: Site) -> float:
        return site.total(waste)

    sites = worst_first(study.where(lost), lost)
    return sites if sum(map(lost, sites)) >= NOTABLE * study.counts["lds_busy"] * study.chip.cus else []


@rule("lds-conflicts")
def lds_conflicts(study: Study) -> Iterator[Suggestion]:
    sites = _wasteful(study, Use.LDS_CONFLICT_CYCLES)
    if not sites:
        return
    worst = sites[0]
    ways = worst.usage[Use.LDS_CYCLES] / (worst.usage[Use.LDS_CYCLES] - worst.usage[Use.LDS_CONFLICT_CYCLES])
    if worst.is_load or worst.is_store:
        pattern, change = banks.remedy(study.chip, worst.lds, worst.is_load)
    else:
        pattern = "Atomics of lanes on one address, or on one bank, take turns."
        change = "Keep several copies of the counters, chosen by lane, or add up in registers first."
    message = f"An LDS access has a {ways:.3g}-way bank conflict. {pattern}".strip()
    yield Suggestion(message, change, edited(sites, NO_CONFLICTS), sites)


@rule("lds-alignment")
def lds_alignment(study: Study) -> Iterator[Suggestion]:
    sites = _wasteful(study, Use.LDS_MISALIGNED_CYCLES)
    if not sites:
        return
    size = sites[0].lds[0].size if sites[0].lds else 16
    name, unit = sites[0].instruction.mnemonic, 1 << (size - 1).bit_length()
    yield Suggestion(
        f"{name} is not aligned to {unit} bytes, so LDS serves its lanes one by one.",
        f"Align the array to {unit} bytes and pad its rows to a multiple of that, or use narrower accesses.",
        edited(sites, Edit(Idealisation.ALIGNED)),
        sites,
    )


@rule("cu-mode")
def cu_mode(study: Study) -> Iterator[Suggestion]:
    if (busy := study.busy("lds_path")) >= _CROWDED:
        yield Suggestion(
            f"In WGP mode, two CUs share one path to LDS, which is busy for {busy:.0%} of the time.",
            "Compile for CU mode (-mcumode, --cu-mode or cu_mode=True), in which each CU has its own. "
            "A workgroup must then fit on one CU.",
            Variation(chip={"lds_wgp_dwords": 0}),
        )


def _readers(site: Site) -> float:
    """How many work-items of a workgroup read each value."""
    rounds = defaultdict(list)
    for access in site.lds:
        rounds[access.group, access.repeat].append(access.addresses)
    reads = [np.concatenate(each) for each in rounds.values()]
    return sum(map(len, reads)) / max(sum(len(np.unique(each)) for each in reads), 1)


@rule("items-per-thread")
def items_per_thread(study: Study) -> Iterator[Suggestion]:
    if study.share(Reason.LDS_WAIT, Reason.LDS_QUEUE) < NOTABLE:
        return
    reads = study.where(lambda site: site.is_load and site.lds and _readers(site) >= ITEMS)
    dwords = sum(site.executions * each.dwords for site in reads for each in site.instruction.writes)
    operations = sum(site.executions for site in study.sites if site.is_valu)
    if dwords <= _LEAST_DWORDS_PER_OPERATION * operations or any(s.pipe is Pipe.MATRIX for s in study.sites):
        return
    # A workgroup that computes more also fills its tiles less often for each result.
    fills = study.where(lambda site: site.is_store and site.lds)
    fills += [source for site in fills for source, role in study.flow.sources[site] if source.memory]
    moved = [*reads, *fills]
    reads = worst_first(reads, lambda site: site.executions)
    yield Suggestion(
        f"Work-items read {dwords / operations:.1f} dwords of LDS for each vector operation, "
        f"and {_readers(reads[0]):.0f} of them read each value.",
        f"Let each work-item compute {ITEMS} results, or {ITEMS} x {ITEMS} of a matrix, so that it uses each "
        f"value {ITEMS} times from a register. That takes more VGPRs and code, and leaves fewer workgroups.",
        edited([*moved, *study.flow.addressing(moved)], thinned(1 / ITEMS)),
        reads,
    )


@rule("shuffle-xor")
def shuffle_xor(study: Study) -> Iterator[Suggestion]:
    sites = [site for site in study.sites if site.effects.operation in _SHUFFLES]
    # Where the lane comes from memory, no fixed pattern can stand in.
    sites = [site for site in sites if not study.flow.is_loaded(site, "addr")]
    if not sites or study.share(Reason.LDS_WAIT, Reason.LDS_QUEUE) < NOTABLE:
        return
    patterns = (
        "row_xmask (0x160 + mask) for masks below 16, and __builtin_amdgcn_permlanex16 for 16"
        if study.chip.has("dpp_row_share")
        else "quad_perm, row_half_mirror, row_mirror and row_bcast"
    )
    if _swaps_lanes(study):
        patterns += ", and __builtin_amdgcn_permlane16_swap and permlane32_swap for 16 and 32"
    yield Suggestion(
        "A shuffle goes through the LDS crossbar (ds_bpermute), as every __shfl function does.",
        "Exchange lanes in a fixed XOR pattern (ShuffleXor), which the VALU does as it reads an operand: "
        f"use __builtin_amdgcn_mov_dpp with {patterns}.",
        edited([*sites, *_waits_after(study, sites), *study.flow.addressing(sites)], FREE),
        worst_first(sites, lambda site: site.executions),
    )


def _swaps_lanes(study: Study) -> bool:
    tables = opcodes.opcodes(study.chip.isa).values()
    return any(
        form.effects.operation is Operation.SWAP_LANES for table in tables for _, form in table.values()
    )


def _waits_after(study: Study, shuffles: list[Site]) -> Iterator[Site]:
    """Those that have nothing to wait for but these."""
    own, others = False, False
    for site in study.path:
        if site.pipe in (Pipe.LDS, Pipe.SMEM, Pipe.VMEM):
            own, others = own or site in shuffles, others or site not in shuffles
        elif any(study.outstanding(site, event) is not None for event in (Event.LDS, Event.LOAD)):
            if own and not others and not site.stalled(Reason.LOAD_WAIT, Reason.SMEM_WAIT):
                yield site
            own, others = False, False
