"""Launching a compiled kernel on the device, in one of PyTorch's streams."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from wavetank.frontends.torch import connection
from wavetank.frontends.torch.messages import Code, Launch
from wavetank.record.events import CheckEvent
from wavetank.sanitizer.findings.finding import Finding, Site
from wavetank.session.python import attached

if TYPE_CHECKING:
    from wavetank.binary import CodeObject, KernelInfo


def load(code: "CodeObject", info: "KernelInfo", parameters: list[str]) -> int:
    """Returns its number for a `Launch`. `parameters` are their names, if the code lacks them."""
    return int(connection.request("load", Code(code.data, info.name, parameters, code.sources)))


def launch(message: Launch) -> None:
    connection.locate()
    connection.request("launch", message)


def report_misuse(kernel: str, argument: str, wrong: str, fix: str) -> None:
    """Of a launch that is refused. As for a call of HIP's, `check` tells of it even if the script goes on."""
    if (session := attached.checker()) is not None:
        from wavetank.frontends.torch import places

        place = places.follow().find()
        site = Site("launch", 0, kernel, place.file, place.line, place.text)
        session.observe(
            CheckEvent([Finding("misuse", f"{argument} {wrong}", fix, kernel, (site,), argument)])
        )


@contextmanager
def borrowing(candidates: Sequence[Any]) -> Iterator[None]:
    """Within the block, a kernel in this very process may use those storages that are on the device."""
    if not (storages := [each for each in candidates if each.is_cuda and connection.is_open()]):
        yield
        return
    connection.call("hipDeviceSynchronize")
    spans = [(ctypes.c_void_p(each.data_ptr()), ctypes.c_size_t(each.nbytes())) for each in storages]
    guarded = spans if hasattr(library := connection.runtime(), "wavetank_guard_lift") else []
    for span in guarded:
        library.wavetank_guard_lift(*span)
    try:
        yield
    finally:
        for span in guarded:
            library.wavetank_guard_lower(*span)
        connection.request("take_as_written", [each.data_ptr() for each in storages])
