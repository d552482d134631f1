"""The chips, wave sizes and modes that a program can be run on, from where its device code came from."""

from collections.abc import Collection
from typing import NamedTuple

from wavetank import chips, isa
from wavetank.record.evidence import Origin
from wavetank.studies import portability
from wavetank.studies.portability import Variant
from wavetank.support.errors import ChipError


class Plan(NamedTuple):
    variants: list[Variant]
    limits: list[str]  # What cannot be varied, and why.


def plan(origins: Collection[Origin]) -> Plan:
    variants, limits = portability.variants(), []
    for origin in sorted(origins, key=repr):
        kept = [variant for variant in variants if _allows(origin, variant)]
        if lost := dict.fromkeys(
            each.device for each in variants if all(each.device != k.device for k in kept)
        ):
            limits.append(f"{_reason(origin)}, which leaves out {', '.join(lost)}")
        variants = kept
    if not any(origin.kind == "source" and origin.wave is None for origin in origins):
        firsts = {variant.device: variant for variant in reversed(variants)}
        if len(firsts) < len(variants):
            limits.append("the program's device code fixes its own wave size and workgroup mode on each chip")
        variants = [variant for variant in variants if firsts[variant.device] == variant]
    return Plan(variants, limits)


def _allows(origin: Origin, variant: Variant) -> bool:
    chip = chips.load(variant.device)
    if origin.kind == "images":
        return chip.has("images")
    if origin.kind == "source":
        return origin.wave in (None, *chip.isa.waves)
    if origin.kind == "triton":
        from wavetank.frontends.triton import pairings

        return chip.target in pairings.ALWAYS
    return any(_runs(target, chip) for target in origin.targets)


def _runs(target: str, chip: chips.Chip) -> bool:
    try:
        return isa.runs_on(target, chip.target)
    except ChipError:  # A target that we lack.
        return False


def _reason(origin: Origin) -> str:
    return {
        "binary": f"the program has code that is built only for {', '.join(origin.targets)}",
        "images": "a kernel takes images",
        "source": f"the program asks for wave{origin.wave}",
        "triton": "not every release of Triton compiles for every chip",
    }[origin.kind]
