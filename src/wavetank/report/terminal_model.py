"""The terminal view of a PyTorch program's operators and modules."""

from collections.abc import Sequence

from wavetank.record.schema import Operator
from wavetank.report import model, terminal_parts, words
from wavetank.report.page import Column, Page

LISTED_OPERATORS, LISTED_MODULES = 16, 30


def draw(page: Page, work: Sequence[Operator]) -> None:
    whole, modules = model.summed("", work), model.by_module(work)
    if any(each.ran_as != "kernel" for each in work):
        operators = model.by_operator(work)
        page.title("Operators")
        shown = [(each.name.removeprefix("aten::"), each) for each in operators[:LISTED_OPERATORS]]
        _table(page, "operator", shown, whole)
        terminal_parts.more(page, len(operators) - len(shown), "operator")
    if modules:
        page.title("Modules", "(each with its submodules; * is all the members of a list)")
        ranked = sorted(modules, key=lambda part: (-part.seconds, -part.arithmetic, part.depth))
        kept = {part.name for part in ranked[:LISTED_MODULES]}
        _table(page, "module", [(_label(each), each) for each in modules if each.name in kept], whole)
        terminal_parts.more(page, len(modules) - len(kept), "module")


def _label(part: model.Part) -> str:
    names = part.name.split(".")
    return "  " * part.depth + ".".join(names[-2:] if names[-1] == "*" and part.depth > 1 else names[-1:])


def _table(page: Page, title: str, parts: list[tuple[str, model.Part]], whole: model.Part) -> None:
    def time(seconds: float) -> str:
        return words.duration(seconds) if seconds else ""

    def figures(part: model.Part) -> dict[str, str]:
        passes = {"forward": time(part.forward), "backward": time(part.backward)} if whole.backward else {}
        return {
            **(passes or {"launches": words.number(part.launches) if part.launches else ""}),
            "time": time(part.seconds),
            "share": words.percent(part.seconds / whole.seconds) if part.seconds else "",
            "FLOP": words.brief(part.arithmetic) if part.arithmetic else "",
            **({"on host": _on_host(part)} if whole.host_calls else {}),
        }

    columns = [Column(title, least=12), *(Column(name, right=True) for name in figures(whole))]
    page.table(columns, ((label, *figures(part).values()) for label, part in parts))


def _on_host(part: model.Part) -> str:
    """Its calls there, and their share of its arithmetic."""
    share = f", {part.host_arithmetic / part.arithmetic:.0%}" if part.host_arithmetic else ""
    return words.number(part.host_calls) + share if part.host_calls else ""
