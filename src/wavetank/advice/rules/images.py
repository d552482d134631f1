"""Advice on images: the path that a read takes through the texture unit, and compressed writes."""

from collections.abc import Iterator

from wavetank.advice.reruns import Variation
from wavetank.advice.rules.registry import Suggestion, rule, worst_first
from wavetank.advice.rules.shape import SAME_OUTPUTS, rebuilt, reshaped
from wavetank.advice.sites import Site
from wavetank.advice.study import Study
from wavetank.advice.what_ifs import edited
from wavetank.engine.memory.surface import BLOCK_BYTES
from wavetank.isa.effects import Event
from wavetank.semantics.state import MAX_LANES
from wavetank.timing.costs import Use
from wavetank.timing.what_if.changes import Edit
from wavetank.timing.what_if.idealisations import Idealisation

_TILE = 8, 8, 1


@rule("point-samples")
def point_samples(study: Study) -> Iterator[Suggestion]:
    if sites := [site for site in study.sites if site.usage[Use.POINT_SAMPLES] == 1]:
        yield Suggestion(
            "A sample takes one texel for each lane, so it passes through the filter for nothing.",
            "Load the texel by its integer coordinates: read_imagef(image, int2) with no sampler. "
            "Clamp them yourself where they can leave the image.",
            edited(sites, Edit(Idealisation.AS_LOAD)),
            worst_first(sites, lambda site: site.executions),
        )


def _ahead_of_chains(study: Study) -> Iterator[Site]:
    """Samples that a wave waits for only because a later load, which others need, counts behind them."""
    samples: list[Site] = []
    for site in study.path:
        if site.effects.sampled:
            samples.append(site)
        elif study.outstanding(site, Event.LOAD) == 0:
            samples = []
        elif study.flow.chained_loads[site] > 1:
            yield from samples


@rule("loads-behind-samples")
def loads_behind_samples(study: Study) -> Iterator[Suggestion]:
    loads = [site for site in study.sites if site.usage[Use.BEHIND_SAMPLES]]
    if not loads or not study.chip.texture_latency:
        return
    loads = worst_first(loads, lambda site: site.total(Use.BEHIND_SAMPLES))
    passed = edited((site for site in study.sites if site.effects.sampled), Edit(Idealisation.PASSED))
    yield Suggestion(
        f"A load waits {loads[0].usage[Use.BEHIND_SAMPLES]:.0f} cycles for earlier samples, since a CU "
        "returns both in order.",
        "Keep loads apart from samples: do the loads first, or give them a loop or a kernel of their own.",
        passed | edited(_ahead_of_chains(study), Edit(Idealisation.OVERLAPPED)),
        loads,
    )


@rule("whole-blocks", refines="wave-size")
def whole_blocks(study: Study) -> Iterator[Suggestion]:
    partial = study.counts.get("dcc_partial_writes", 0)
    stores = study.where(lambda site: site.is_store and site.texel_bytes) if partial else []
    # No wave has the lanes to fill a block of smaller texels.
    stores = [site for site in stores if site.texel_bytes * MAX_LANES >= BLOCK_BYTES]
    if not stores or not study.chip.dcc_shader_writes:
        return
    stores = worst_first(stores, lambda site: site.executions)
    size = stores[0].texel_bytes
    message = (
        f"{partial / (partial + study.counts['dcc_whole_writes']):.0%} of the writes to compressed images "
        f"cover only part of a {BLOCK_BYTES}-byte block, which must then be read, expanded and written again."
    )
    needs_wave64 = size * study.wave < BLOCK_BYTES
    change = "Let each workgroup of 8 x 8 write a tile of 8 x 8 texels"
    change += f", as wave64 (--wave 64): a block holds 64 texels of {size} bytes." if needs_wave64 else "."
    code, geometry = rebuilt(study, 64) if needs_wave64 else None, next(reshaped(study, _TILE), None)
    if (code or geometry) and (code or not needs_wave64):
        yield Suggestion(message, f"{change} {SAME_OUTPUTS}", Variation(geometry=geometry, code=code), stores)
    yield Suggestion(message, change, Variation(whole_blocks=True), stores)
