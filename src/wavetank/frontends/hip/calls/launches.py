"""Kernel launches, in each of HIP's spellings."""

import ctypes
import operator
from typing import Any

from wavetank.frontends.hip import dispatches
from wavetank.frontends.hip.dispatches import Shape
from wavetank.frontends.hip.interface import CONSTANTS, ENUMS, ctype
from wavetank.frontends.hip.lending import Lender
from wavetank.frontends.hip.process import HANDLERS, Process, call
from wavetank.frontends.transport.wire import CallError, require
from wavetank.runtime import properties

_MOST_ATTRIBUTES = 1024
_ANY_ORDER = CONSTANTS["hipExtAnyOrderLaunch"]


@call("hipLaunchKernel", "hipLaunchCooperativeKernel", "hipExtLaunchKernel")
def launch_kernel(process: Process, kernel: int, *rest: int) -> None:
    arguments, lds, stream, start, stop, flags = (*rest[6:], 0, 0, 0)[:6]
    require(all(event in process.streams.events for event in (start, stop) if event))
    _launch(process, kernel, (*rest[:6], lds), stream, arguments, 0, start, stop, flags)


@call(
    "hipModuleLaunchKernel",
    "hipModuleLaunchCooperativeKernel",
    "hipExtModuleLaunchKernel",
    "hipHccModuleLaunchKernel",
)
def launch_function(process: Process, function: int, *rest: int) -> None:
    stream, arguments, extra, start, stop, flags = (*rest[7:], 0, 0, 0, 0)[:6]
    if process.name == "hipModuleLaunchKernel" and process.rules > 5:
        limits = properties.of(process.device.chip)["maxGridSize"]
        if any(map(operator.gt, rest[:3], limits)):
            raise CallError(reason=f"the grid {rest[:3]} passes this call's limit of {limits}")
    require(function, "InvalidHandle")
    _launch(process, function, rest[:7], stream, arguments, extra, start, stop, flags)


def _launch(
    process: Process,
    handle: int,
    shape: Shape,
    stream: int,
    pointers: int,
    extra: int,
    start: int,
    stop: int,
    flags: int,
) -> None:
    name = process.name
    found = process.stream_for_kernel(
        stream, "ContextIsDestroyed" if "hipLaunchCooperative" in name else "InvalidValue"
    )
    dispatch = dispatches.prepare(
        process, found.device, handle, shape, pointers, extra, "Cooperative" in name
    )
    if start:
        HANDLERS["hipEventRecord"](process, start, stream)
    if process.recorder is not None:
        process.recorder(dispatch)
    else:
        (dispatch.in_any_order() if flags & _ANY_ORDER else dispatch).send(process, process.enter(found))
    if stop:
        HANDLERS["hipEventRecord"](process, stop, stream)


@call("hipLaunchKernelExC")
def launch_configured(process: Process, address: int, kernel: int, arguments: int) -> None:
    require(kernel, "InvalidDeviceFunction")
    require(address, "InvalidConfiguration")
    given = process.structure("hipLaunchConfig_t", address)
    name = "hipLaunchCooperativeKernel" if _is_cooperative(process, given) else "hipLaunchKernel"
    shape = (*sides(given.gridDim), *sides(given.blockDim))
    process.call_as(name, kernel, *shape, arguments, given.dynamicSmemBytes, given.stream)


@call("hipDrvLaunchKernelEx")
def launch_function_configured(
    process: Process, address: int, function: int, arguments: int, extra: int
) -> None:
    given = process.structure("HIP_LAUNCH_CONFIG", address)
    name = "hipModuleLaunchCooperativeKernel" if _is_cooperative(process, given) else "hipModuleLaunchKernel"
    process.call_as(name, function, *spelled_shape(given), given.hStream, arguments, extra)


def sides(dim3: Any) -> Shape:
    return dim3.x, dim3.y, dim3.z


def spelled_shape(given: Any) -> Shape:
    """Of a struct of the driver's, which has a member for each side."""
    return (
        *(getattr(given, f"{part}Dim{axis}") for part in ("grid", "block") for axis in "XYZ"),
        given.sharedMemBytes,
    )


def _is_cooperative(process: Process, launch: Any) -> bool:
    """The other attributes are hints."""
    require(launch.numAttrs <= _MOST_ATTRIBUTES)
    size = ctypes.sizeof(ctype("hipLaunchAttribute"))
    given = [process.structure("hipLaunchAttribute", launch.attrs + size * i) for i in range(launch.numAttrs)]
    for each in given:
        if each.id not in ENUMS["hipLaunchAttributeID"].values():
            raise CallError(reason=f"{each.id} is no launch attribute of HIP's")
    return any(
        each.id == CONSTANTS["hipLaunchAttributeCooperative"] and each.val.cooperative for each in given
    )


@call("__hipKernelName")
def kernel_name(process: Process, out: int, kernel: int) -> None:
    name = process.binaries.origin(kernel, "InvalidDeviceFunction")[1]
    process.client.give_word(out, process.part(Lender).lend(name, name.encode() + b"\0"))
