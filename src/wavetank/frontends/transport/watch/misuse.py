"""Findings for calls that fail, and for other misuse of the runtime's memory."""

import re

from wavetank.frontends.transport.watch.callers import Caller, ScriptCaller
from wavetank.sanitizer.between.commands import Origin
from wavetank.sanitizer.between.wording import HOST
from wavetank.sanitizer.findings.finding import Finding, Site

_FIXES = (
    ("Launch", "The kernel never ran. Mend the launch, and call hipGetLastError after each <<<>>>."),
    ("Free|Destroy|Unregister", "Release each thing once, by what the call that made it returned."),
    ("Memcpy|Memset", "Nothing was written. Mend the pointers, the size or the kind, and check the result."),
    ("", "Mend the call's arguments, and check what it returns."),
)


def of_call(caller: Caller, error: str, reason: str) -> Finding:
    message = f"{caller.name} fails with {error}" + (f": {reason}" if reason else "")
    fix = next(fix for calls, fix in _FIXES if re.search(calls, caller.name))
    return Finding("misuse", message, fix, caller.name, (caller.site("call"),))


def of_device_memory(
    caller: Caller, is_write: bool, buffer: str, offset: int, made: Origin | None
) -> Finding:
    role = "write" if is_write else "read"
    message = (
        f"{HOST} {role}s offset {offset} of {buffer}, which is device memory: "
        "that crashes unless the card has a large BAR, and waits for no kernel"
    )
    fix = "Copy it with hipMemcpy, or allocate it with hipMallocManaged or hipHostMalloc."
    return Finding("misuse", message, fix, HOST, _sites(caller, role, made), buffer, offset)


def of_unwritten_copy(caller: Origin, size: int, buffer: str, offset: int, made: Origin | None) -> Finding:
    copied = "the byte" if size == 1 else f"any of the {size:,} bytes"
    message = f"nothing has written {copied} that it copies to the host from offset {offset} of {buffer}"
    filler = "torch.zeros" if isinstance(caller, ScriptCaller) else "hipMemset"
    fix = f"Copy the buffer that the kernel writes, after the kernel; or fill this one first, with {filler}."
    return Finding("uninitialized", message, fix, caller.name, _sites(caller, "read", made), buffer, offset)


def _sites(caller: Origin, role: str, made: Origin | None) -> tuple[Site, ...]:
    return (caller.site(role), made.site("allocation")) if made else (caller.site(role),)
