"""What a rule is, and how the rules' suggestions become ranked advice."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from wavetank.advice.reruns import Variation
from wavetank.advice.sites import Site
from wavetank.advice.study import Study
from wavetank.binary.lines import SourceLine
from wavetank.isa.effects import Control
from wavetank.record.schema import Advice
from wavetank.support import progress

NOTABLE = 0.05  # A smaller share of the wave cycles, or of a unit's time, is no reason for a rerun.
_LINES_NAMED = 4


class Suggestion(NamedTuple):
    message: str  # What is wrong.
    change: str  # What to do.
    variation: Variation  # The same, for a rerun.
    sites: Sequence[Site] = ()  # Where, the worst first; none if it concerns the whole kernel.


Rule = Callable[[Study], Iterator[Suggestion]]
RULES: dict[str, Rule] = {}

_REFINES: dict[str, str] = {}


def rule(name: str, refines: str = "") -> Callable[[Rule], Rule]:
    """Register a generator of suggestions. The first of them that pays becomes the rule's advice.

    That takes the place of any from the rule that it `refines`, which says the same less exactly.
    """
    _REFINES[name] = refines
    return lambda function: RULES.setdefault(name, function)


def worst_first(sites: Iterable[Site], weight: Callable[[Site], float]) -> list[Site]:
    return sorted(sites, key=lambda site: (-weight(site), site.address))


def advise(study: Study) -> list[Advice]:
    """The greatest saving first."""
    found: list[Advice] = []
    if study.cycles - study.chip.launch_cycles < study.least_saving:
        return found
    with progress.task(f"Measuring advice for {study.kernel.source_name}", len(RULES)) as task:
        for task.done, (name, suggest) in enumerate(RULES.items()):
            if paying := next((each for each in suggest(study) if study.pays(each.variation)), None):
                found.append(_advice(study, name, paying))
    refined = {_REFINES[advice.rule] for advice in found}
    return sorted(
        (each for each in found if each.rule not in refined), key=lambda advice: -advice.cycles_saved
    )


def _advice(study: Study, name: str, suggestion: Suggestion) -> Advice:
    addresses = [site.address for site in suggestion.sites]
    places = [where for address in addresses if (where := study.code.line(address))]
    first, message = places[0] if places else _declaration(study), suggestion.message
    if first and (others := sorted({each.line for each in places if each.file == first.file} - {first.line})):
        named = ", ".join(map(str, others[:_LINES_NAMED])) + (
            " and more" if len(others) > _LINES_NAMED else ""
        )
        message += f" The saving includes line{'s' if len(others) > 1 else ''} {named}."
    return Advice(
        rule=name,
        message=message,
        change=suggestion.change,
        cycles_saved=study.saving(suggestion.variation),
        file=first.file if first else None,
        line=first.line if first else None,
        address=addresses[0] if addresses else None,
    )


def _declaration(study: Study) -> SourceLine | None:
    """The line that names the kernel. Unlike its last instruction, its first may be inlined."""
    ends = (study.code.line(site.address) for site in study.sites if site.effects.control is Control.END)
    if (end := next(filter(None, ends), None)) is None:
        return None
    name = study.kernel.source_name.partition("<")[0].rpartition("::")[2]
    lines = (study.code.source(end.file) or "").split("\n")[: end.line]
    named = [number for number, text in enumerate(lines, 1) if re.search(rf"\b{re.escape(name)}\s*\(", text)]
    return SourceLine(end.file, named[-1]) if named else end
