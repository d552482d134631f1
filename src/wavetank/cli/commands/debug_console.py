"""The console of `wavetank debug`, and the commands that it takes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.cli.arguments import parsing, values
from wavetank.cli.arguments.job import ArrayArgument
from wavetank.cli.arguments.parsing import UsageError
from wavetank.debugger import inspection
from wavetank.debugger.breakpoints import Breakpoint
from wavetank.debugger.stepping import Debugger, Stop
from wavetank.report import findings
from wavetank.report.page import Page
from wavetank.report.words import printable
from wavetank.sanitizer.findings.finding import Site

PROMPT = "(wavetank) "
HELP = """\
break 12 | FILE:12 | *0x1a00 [group X,Y,Z] [wave N]   stop before a line or an address
break finding [KIND]                                  stop after each new finding
delete [N]                                            remove one breakpoint, or all
continue                                              run every wave to the next stop
step [N]                                              execute N instructions of this wave
next                                                  step to another source line
trace [N]                                             continue for up to N instructions, and list them
print v3 | v[4:5] | s7 | exec | vcc [TYPE]            show a register; TYPE is hex, f32, i32, u16 ...
lds OFFSET [COUNT] [TYPE]                             show LDS, from a byte offset
scratch LANE OFFSET [COUNT] [TYPE]                    show a lane's private memory
memory ARG[+OFFSET] | ADDRESS [COUNT] [TYPE]          show an array argument, or device memory
where                                                 show where this wave is
list [N]                                              show its next instructions
waves                                                 list the resident waves
wave X,Y,Z N                                          select wave N of a workgroup
findings                                              show what check has found so far
quit"""
_SHORT = {"b": "break", "c": "continue", "s": "step", "n": "next", "p": "print", "x": "memory", "q": "quit"}
_ROW = 8  # Values.
_COUNT = 32  # Elements of memory, and instructions of a trace, unless a command says.


def say(text: str) -> None:
    print(printable(text, keep="\n\t"), flush=True)


def _number(text: str, least: int = 0) -> int:
    value = parsing.whole(text)
    if value is None or value < least:
        raise UsageError(f"{text!r} is not a whole number of at least {least}")
    return value


def _group(text: str) -> list[int]:
    return [_number(part) for part in text.split(",")]


def _type(word: str) -> np.dtype[Any] | None:
    return None if word.lower() == "hex" else values.dtype_named(word)


def _text(value: Any, is_hex: bool) -> str:
    if np.ndim(value):
        return ",".join(_text(part, is_hex) for part in value)
    return f"{int(value):#0{2 + 2 * value.itemsize}x}" if is_hex else str(value)


def _table(labels: Sequence[str], cells: Sequence[str]) -> None:
    width, margin = max(map(len, cells), default=0), max(map(len, labels), default=0)
    for start in range(0, len(cells), _ROW):
        say(
            f"  {labels[start]:>{margin}}: "
            + " ".join(cell.rjust(width) for cell in cells[start : start + _ROW])
        )


def _instruction(site: Site) -> str:
    return f"{site.pc:#x}  {site.instruction}" + (f"  ; {site.source}" if site.source else "")


class Console:
    def __init__(self, debugger: Debugger, arrays: Sequence[ArrayArgument]) -> None:
        self._debugger, self._arrays = debugger, arrays
        self._numbered: list[Breakpoint] = []
        self._show(debugger.stop)

    def obey(self, line: str, echo: bool) -> bool:
        """Returns whether to go on."""
        words = re.sub(r"(^|\s)#.*", "", line).split()
        if not words:
            return True
        if echo:
            say(PROMPT + " ".join(words))
        name = _SHORT.get(words[0].lower(), words[0].lower())
        if name == "quit":
            return False
        if name not in _ARITY:
            raise UsageError(f"{words[0]!r} is no command; try help")
        least, most = _ARITY[name]
        if not least <= len(words) - 1 <= most:
            forms = (row.partition("  ")[0] for row in HELP.splitlines() if row.split()[0] == name)
            raise UsageError(f"the form is: {' or '.join(forms) or name}")
        getattr(self, f"_{name}")(*words[1:])
        return True

    def _show(self, stop: Stop) -> None:
        if stop.finding:
            page = Page()
            findings.draw_one(page, stop.finding)
            page.show()
        if stop.reason == "finished" or stop.site is None:
            count = len(self._debugger.findings)
            say(f"The launch has finished, with {count or 'no'} finding{'' if count == 1 else 's'}.")
        else:
            self._place(stop.site, stop.reason)

    def _place(self, site: Site, reason: str) -> None:
        say(f"{reason.capitalize()}: {site.who}, EXEC {self._debugger.exec:#x}")
        if site.source:
            say(f"  {site.source}  {(site.text or '').strip()}")
        say(f"  {site.pc:#x}  {site.instruction}")

    def _help(self) -> None:
        say(HELP)

    def _break(self, *words: str) -> None:
        if words[0].lower() == "finding" and len(words) <= 2:
            self._debugger.break_at_findings(*(word.lower() for word in words[1:]))
            return say("Stopping at findings.")
        only: dict[str, Any] = {}
        while len(words) > 2 and words[-2].lower() in ("group", "wave"):
            is_wave = words[-2].lower() == "wave"
            only |= {"wave": _number(words[-1])} if is_wave else {"workgroup": _group(words[-1])}
            words = words[:-2]
        place = " ".join(words)
        if place.lower().startswith(("*", "0x")):
            point = self._debugger.break_at(address=_number(place.removeprefix("*")), **only)
        else:
            point = self._debugger.break_at(place, **only)
        self._numbered.append(point)
        say(f"Breakpoint {len(self._numbered)} at {point}.")

    def _delete(self, number: str | None = None) -> None:
        if number is not None and _number(number, 1) > len(self._numbered):
            raise UsageError(f"there is no breakpoint {number}")
        self._debugger.clear(None if number is None else self._numbered[_number(number) - 1])

    def _continue(self) -> None:
        self._show(self._debugger.resume())

    def _step(self, count: str = "1") -> None:
        self._show(self._debugger.step(_number(count, 1)))

    def _next(self) -> None:
        self._show(self._debugger.step_line())

    def _trace(self, count: str = str(_COUNT)) -> None:
        for each in self._debugger.trace(_number(count, 1)):
            group = ",".join(map(str, each.site.workgroup or ()))
            say(f"  {group} wave {each.site.wave}  {each.exec:08x}  {_instruction(each.site)}")
        self._show(self._debugger.stop)

    def _print(self, name: str, type: str = "hex") -> None:
        dtype = _type(type)
        value = self._debugger.register(name, dtype)
        if not re.match(r"[va][\d[]", name.lower()):
            return say(f"{name} = {_text(value, dtype is None)}")
        mask = self._debugger.exec
        cells = [_text(each, dtype is None) for each in value]
        say(
            f"{name} by lane"
            + (", with those that are switched off in brackets" if mask.bit_count() < len(cells) else "")
        )
        _table(
            [str(lane) for lane in range(len(cells))],
            [cell if mask >> lane & 1 else f"[{cell}]" for lane, cell in enumerate(cells)],
        )

    def _dump(
        self, data: NDArray[Any], name: str, offset: int, words: Sequence[str], default: Any = None
    ) -> None:
        """`words` are a count, a type, or both."""
        has_count = bool(words) and words[0][0].isdigit()
        if len(words) > 1 + has_count:
            raise UsageError("give the count before the type")
        dtype = _type(words[-1]) if len(words) > has_count else default
        shown = inspection.elements(
            data.reshape(-1).view(np.uint8),
            name,
            offset,
            _number(words[0], 1) if has_count else None,
            dtype or np.uint32,
        )
        shown = shown if has_count else shown[:_COUNT]
        _table(
            [f"+{offset + n * shown.itemsize}" for n in range(len(shown))],
            [_text(each, dtype is None) for each in shown],
        )

    def _lds(self, offset: str, *words: str) -> None:
        self._dump(self._debugger.lds(dtype=np.uint8), "LDS", _number(offset), words)

    def _scratch(self, lane: str, offset: str, *words: str) -> None:
        self._dump(self._debugger.scratch(_number(lane), dtype=np.uint8), "scratch", _number(offset), words)

    def _memory(self, place: str, *words: str) -> None:
        key, _, offset = place.partition("+")
        for number, name, array in self._arrays:
            if key in (str(number), name):
                return self._dump(array, key, _number(offset or "0"), words, array.dtype)
        if not key.lower().startswith("0x"):
            known = ", ".join(name or str(number) for number, name, _ in self._arrays)
            raise UsageError(f"{key!r} is no address and no array argument; there are {known or 'none'}")
        self._dump(
            self._debugger.memory(_number(key), dtype=np.uint8), "the buffer", _number(offset or "0"), words
        )

    def _where(self) -> None:
        self._place(self._debugger.site, self._debugger.site.role)

    def _list(self, count: str = str(_ROW)) -> None:
        for site in self._debugger.instructions(_number(count, 1)):
            say(f"  {_instruction(site)}")

    def _waves(self) -> None:
        for site in self._debugger.waves():
            say(f"  {site.who}: {site.role} at {site.place}")

    def _wave(self, group: str, wave: str) -> None:
        self._debugger.select(_group(group), _number(wave))
        self._where()

    def _findings(self) -> None:
        page = Page()
        findings.draw(page, "So far", self._debugger.findings)
        page.show()


# The fewest and the most words after each command.
_ARITY = {
    **dict.fromkeys(("help", "continue", "next", "where", "waves", "findings"), (0, 0)),
    **dict.fromkeys(("delete", "step", "trace", "list"), (0, 1)),
    **{"break": (1, 32), "print": (1, 2), "lds": (1, 3), "scratch": (2, 4), "memory": (1, 3), "wave": (2, 2)},
}
