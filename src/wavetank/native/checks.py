"""Emits the checks of a checked build. In a normal build, callers skip all of this.

Arguments are LLVM text, type first, so that `values` can use it. `failures` has the host's side.
"""

import inspect
import linecache
import os
from pathlib import Path
from typing import NamedTuple

from wavetank.native.module import Module, Site, body
from wavetank.support import cache
from wavetank.support.errors import Error

MOST_VALUES = 4  # That a message can show.
NULL_BYTES = 4096  # A pointer below this is null, or a part of what a null pointer points to.

_FOLDER = Path(__file__).parent
_SOURCES = _FOLDER.parent.parent


def _is_chosen() -> bool:
    setting = os.environ.get("WAVETANK_CHECKED") or "0"
    if setting not in ("0", "1"):
        raise Error(f"WAVETANK_CHECKED is {setting!r}; it takes 0 or 1")
    return setting == "1"


ENABLED = _is_chosen()


class Description(NamedTuple):
    """What a check passes to the host, as lines of text. An access has no `message`: the host finds one."""

    function: str
    place: str
    source: str
    message: str  # With {} for an integer, and {:f} for the bits of a double.


# Each check is one line that calls one of these, which keeps the text short and the caller's blocks whole.
# The host's `judge` answers with the jmp_buf of the call in progress, or null if an access was right after
# all. Ctrl-C can end it without an answer, and then it is asked again.
# `find` claims to read no memory, so that LLVM asks only once for each pointer.
_HELPERS = """
declare void @wavetank.judge(ptr, ptr, i64, i64, i64, i64) nounwind
declare {{i64, i64}} @{find}(i64) nounwind willreturn speculatable memory(none)
declare void @_longjmp(ptr, i32) nounwind noreturn

define internal void @check.doubt(ptr %text, i64 %a, i64 %b, i64 %c, i64 %d) cold noinline nounwind {{
  %answer = alloca ptr
  store ptr %answer, ptr %answer
  br label %ask
ask:
  call void @wavetank.judge(ptr %answer, ptr %text, i64 %a, i64 %b, i64 %c, i64 %d)
  %buffer = load ptr, ptr %answer
  %is_missing = icmp eq ptr %buffer, %answer
  br i1 %is_missing, label %ask, label %answered
answered:
  %is_right = icmp eq ptr %buffer, null
  br i1 %is_right, label %done, label %fail
fail:
  call void @_longjmp(ptr %buffer, i32 1)
  unreachable
done:
  ret void
}}

define internal void @check.require(i1 %holds, ptr %text, i64 %a, i64 %b, i64 %c, i64 %d) alwaysinline {{
  br i1 %holds, label %done, label %fail
fail:
  call void @check.doubt(ptr %text, i64 %a, i64 %b, i64 %c, i64 %d)
  unreachable
done:
  ret void
}}

define internal void @check.access(ptr %text, i64 %pointer, i64 %offset, i64 %size) alwaysinline {{
  %bounds = call {{i64, i64}} @{find}(i64 %pointer)
  %before = extractvalue {{i64, i64}} %bounds, 0
  %room = extractvalue {{i64, i64}} %bounds, 1
  %position = add i64 %before, %offset
  %starts = call i64 @llvm.usub.sat.i64(i64 %room, i64 %size)
  %fits = icmp ult i64 %position, %starts
  br i1 %fits, label %done, label %doubt
doubt:
  call void @check.doubt(ptr %text, i64 %pointer, i64 %offset, i64 %size, i64 0)
  br label %done
done:
  ret void
}}
"""

# It gives the pointer's offset in its allocation, and one more than that allocation's size. A pointer that
# lies in none has the whole address space, and a null pointer has nothing.
_FIND = """
@wavetank.allocations = external global [3 x i64]

define {{i64, i64}} @{find}(i64 %pointer) nounwind {{
start:
  %count = load volatile i64, ptr @wavetank.allocations
  br label %search
search:
  %low = phi i64 [1, %start], [%next, %search]
  %left = phi i64 [%count, %start], [%rest, %search]
  %half = lshr i64 %left, 1
  %middle = add i64 %low, %half
  %probe = getelementptr [3 x i64], ptr @wavetank.allocations, i64 %middle
  %probed = load volatile i64, ptr %probe
  %is_before = icmp ule i64 %probed, %pointer
  %next = select i1 %is_before, i64 %middle, i64 %low
  %rest = sub i64 %left, %half
  %goes_on = icmp ugt i64 %rest, 1
  br i1 %goes_on, label %search, label %found
found:
  %first.at = getelementptr [3 x i64], ptr @wavetank.allocations, i64 %next, i64 0
  %end.at = getelementptr [3 x i64], ptr @wavetank.allocations, i64 %next, i64 1
  %reach.at = getelementptr [3 x i64], ptr @wavetank.allocations, i64 %next, i64 2
  %first = load volatile i64, ptr %first.at
  %end = load volatile i64, ptr %end.at
  %reach = load volatile i64, ptr %reach.at
  %offset = sub i64 %pointer, %first
  %span = sub i64 %reach, %first
  %is_known = icmp ult i64 %offset, %span
  %size = sub i64 %end, %first
  %size.1 = add i64 %size, 1
  %is_null = icmp slt i64 %pointer, {null}
  %anywhere = select i1 %is_null, i64 0, i64 9223372036854775807
  %before = select i1 %is_known, i64 %offset, i64 %pointer
  %room = select i1 %is_known, i64 %size.1, i64 %anywhere
  %one = insertvalue {{i64, i64}} poison, i64 %before, 0
  %both = insertvalue {{i64, i64}} %one, i64 %room, 1
  ret {{i64, i64}} %both
}}
"""


def find_symbol() -> str:
    """Of the one function that all checked code shares. The linker loads it first."""
    return f"find_{cache.code_key(__file__)}"


def define_find(module: Module) -> None:
    module.symbols[find_symbol()] = _FIND.format(find=find_symbol(), null=NULL_BYTES)


def require(condition: object, message: str, *values: object) -> None:
    """Emit a check that a boolean holds. The values are 64-bit integers for the message."""
    padded = [*map(str, values), *["i64 0"] * (MOST_VALUES - len(values))]
    body().add(f"call void @check.require({condition}, {_describe(message)}, {', '.join(padded)})")


def access(pointer: object, offset: object, size: object) -> None:
    """Emit a check that a pointer is not null, and that an access stays in the allocation that it lies in."""
    body().add(f"call void @check.access({_describe('')}, {pointer}, {offset}, {size})")


def _describe(message: str) -> str:
    """A pointer to a `Description` of the check in hand."""
    function, file, line = _site()
    path = Path(file)
    # Checkouts with the same source share cached code, so it must not hold the path of one of them.
    name = path.relative_to(_SOURCES).as_posix() if path.is_relative_to(_FOLDER.parent) else path.name
    text = "\n".join(Description(function, f"{name}:{line}", linecache.getline(file, line).strip(), message))
    symbols, symbol = body().module.symbols, f"@check.{cache.key(text)}"
    if "check" not in symbols:
        symbols["check"] = _HELPERS.format(find=find_symbol())
    if symbol not in symbols:
        data = text.encode() + b"\0"
        escaped = "".join(f"\\{byte:02x}" for byte in data)
        symbols[symbol] = f'{symbol} = private constant [{len(data)} x i8] c"{escaped}"'
    return f"ptr {symbol}"


def _site() -> Site:
    """The line of the innermost emitter outside this package, or else of the compiled statement."""
    frame = inspect.currentframe()
    while frame and frame is not body().compiler:
        if os.path.dirname(frame.f_code.co_filename) != str(_FOLDER):
            return Site(frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return body().site
