"""A PyTorch program's work by operator and by module, and how much of it no GPU has done."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from wavetank.record.schema import Operator
from wavetank.report import words

STAND_INS = (
    "Kernels named aten:: are wavetank's stand-ins for AMD's libraries and PyTorch's own GPU code, so their "
    "times are estimates, and they get no advice. --operators host leaves them out."
)

_NAMES_SHOWN = 6


class Part(NamedTuple):
    """Some work, summed."""

    name: str
    depth: int  # In the tree of modules.
    launches: int
    forward: float  # In seconds, as are the next two.
    backward: float
    seconds: float
    arithmetic: int  # Also the host's.
    host_calls: int
    host_arithmetic: int


def summed(name: str, work: Sequence[Operator], depth: int = 0) -> Part:
    on_host = [each for each in work if each.ran_as == "host"]
    host_calls = sum(each.calls for each in on_host)
    return Part(
        name,
        depth,
        sum(each.calls for each in work) - host_calls,
        sum(each.seconds for each in work if each.phase == "forward"),
        sum(each.seconds for each in work if each.phase == "backward"),
        sum(each.seconds for each in work),
        sum(each.arithmetic for each in work),
        host_calls,
        sum(each.arithmetic for each in on_host),
    )


def _longest_first(parts: Iterable[Part]) -> list[Part]:
    return sorted(parts, key=lambda part: (-part.seconds, -part.arithmetic, part.name))


def by_operator(work: Sequence[Operator]) -> list[Part]:
    groups = defaultdict(list)
    for each in work:
        groups[each.name].append(each)
    return _longest_first(summed(name, own) for name, own in groups.items())


def place(work: Operator) -> str:
    return work.module or ("(optimizer)" if work.phase == "optimizer" else "(in no module)")


def by_module(work: Sequence[Operator]) -> list[Part]:
    """Each has its submodules' work too, and they follow it. Nothing if no work is any module's."""
    groups: defaultdict[str, list[Operator]] = defaultdict(list)
    children: defaultdict[str, set[str]] = defaultdict(set)
    for each in work if any(each.module for each in work) else ():
        parent = ""
        for name in place(each).split(".", 30):
            children[parent].add(parent := f"{parent}.{name}".removeprefix("."))
            groups[parent].append(each)

    def below(parent: str, depth: int) -> Iterator[Part]:
        for part in _longest_first(summed(path, groups[path], depth) for path in children[parent]):
            if children[part.name] != {f"{part.name}.*"} or not depth:  # A list has no work of its own.
                yield part
                yield from below(part.name, depth + 1)
            else:
                yield from below(part.name, depth)

    return list(below("", 0))


def host_share(work: Sequence[Operator]) -> float:
    whole = summed("", work)
    return whole.host_arithmetic / whole.arithmetic if whole.arithmetic else 0.0


def on_host(work: Sequence[Operator], lack: str) -> str:
    """A sentence, if any has run there. `lack` says what that means for a total: "untimed"."""
    amounts: Counter[str] = Counter()
    for each in work:
        if each.ran_as == "host":
            amounts[each.name.removeprefix("aten::")] += each.arithmetic
    if not amounts:
        return ""
    names = [name for name, _ in amounts.most_common(_NAMES_SHOWN)]
    more = f" and {len(amounts) - len(names):,} more" if len(amounts) > len(names) else ""
    is_estimate = any(each.ran_as == "kernel" and not each.seconds for each in work)
    calls = words.counted(summed("", work).host_calls, "call")
    share = ("about " if is_estimate else "") + words.percent(host_share(work))
    return (
        f"PyTorch's own operators ran on the host, {lack}: {calls} of {', '.join(names)}{more}, "
        f"with {share} of the arithmetic."
    )


def notes(work: Sequence[Operator]) -> list[str]:
    """What must stand beside a profile's total."""
    has_stand_ins = any(each.ran_as == "stand-in" for each in work)
    rest = on_host(work, "and take no time here") or ("No operator ran on the host." if work else "")
    return [*([STAND_INS] if has_stand_ins else []), *filter(None, [rest])]
