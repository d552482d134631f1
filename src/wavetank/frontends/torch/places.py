"""Where each piece of work comes from: its line of the script, its module, and its pass.

The stack tells, so no hook is put on any module, which would change what `torch.compile` traces.
"""

import atexit
import bisect
import ctypes
import functools
import linecache
import os
import re
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

import torch

from wavetank.frontends.torch import connection, library
from wavetank.frontends.torch.messages import Place
from wavetank.session import clocks

_REMEMBERED = 200_000  # Places of the forward pass, for the backward pass.
_TORCH = os.path.dirname(torch.__file__) + os.sep
_OPTIMIZERS = os.path.join(_TORCH, "optim", "")
_GRAPHS = os.path.join(_TORCH, "cuda", "graphs.py")
_LIBRARIES = (_TORCH, f"{Path(__file__).parents[2]}{os.sep}", "<frozen")
_TRITON = re.compile(r"/triton/(runtime|compiler|testing)\b")


class _Thread(threading.local):
    told: Place | None = None


class _Places:
    def __init__(self) -> None:
        self._thread = _Thread()
        self._paths: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        # Each place, with the number that autograd's next node had when the thread came there.
        self._numbers: list[int] = []
        self._forward: list[Place] = []
        self.callback = library.Locate(clocks.held(self._tell))

    def _tell(self) -> None:
        if (place := self.find()) == self._thread.told:
            return
        self._thread.told = place
        with suppress(RuntimeError):  # After a fault, the call that follows fails too.
            connection.request("locate", place)

    def find(self) -> Place:
        place = self._on_stack(sys._getframe())
        if (node := torch._C._current_autograd_node()) is None:
            self._remember(place)
            return place
        index = bisect.bisect_right(self._numbers, node._sequence_nr())
        made = self._forward[index] if index < len(self._forward) else Place()
        return (place if place.file else made)._replace(module=place.module or made.module, phase="backward")

    def _remember(self, place: Place) -> None:
        """A node's first kernel comes after the node has taken its number."""
        number = torch._C._autograd._get_sequence_nr()
        if not self._numbers or number > self._numbers[-1]:
            self._numbers.append(number)
            self._forward.append(place)
        if len(self._numbers) > 2 * _REMEMBERED:
            del self._numbers[:_REMEMBERED], self._forward[:_REMEMBERED]

    def _on_stack(self, frame: FrameType | None) -> Place:
        calling, own, modules, phase = torch.nn.Module._call_impl.__code__, None, [], ""
        makes_dummies = False
        while frame is not None:
            if (code := frame.f_code) is calling:
                modules.append(frame)
            elif own is None and not _is_library(code.co_filename):
                own = frame
            elif code.co_filename.startswith(_OPTIMIZERS):
                phase = "optimizer"
            elif code.co_filename == _GRAPHS and own is None and not modules:
                makes_dummies = True
            frame = frame.f_back
        module = self._path(modules) if modules else ""
        phase = "forward" if modules else phase
        if own is None:
            return Place(module=module, phase=phase)
        file, line = own.f_code.co_filename, own.f_lineno
        return Place(file, line, linecache.getline(file, line).rstrip() or None, module, phase, makes_dummies)

    def _path(self, calls: list[FrameType]) -> str:
        """Of the innermost module that is part of the outermost. Libraries wrap functions in others."""
        if (outermost := calls[-1].f_locals["self"]) not in self._paths:
            self._name(outermost, type(getattr(outermost, "_orig_mod", outermost)).__name__, set())
        return next(filter(None, (self._paths.get(each.f_locals["self"]) for each in calls)))

    def _name(self, module: Any, path: str, seen: set[int]) -> None:
        """The members of a list that are all of one class share a name."""
        self._paths[module] = path
        seen.add(id(module))
        children = dict(module.named_children())
        are_alike = all(map(str.isdecimal, children)) and len({type(each) for each in children.values()}) == 1
        for name, child in children.items():
            if id(child) not in seen:
                own = "*" if are_alike else f"{name}:{type(child).__name__}" if name.isdecimal() else name
                self._name(child, path if name == "_orig_mod" else f"{path}.{own}", seen)


@functools.lru_cache(4096)
def _is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES) or bool(_TRITON.search(file))


@functools.cache
def follow() -> _Places:
    """From now on, the backend and the HIP runtime call back before each piece of work."""
    places = _Places()
    connection.shared().locate = places.callback
    hook = ctypes.c_void_p.in_dll(connection.runtime(), "wavetank_before_work")
    hook.value = ctypes.cast(places.callback, ctypes.c_void_p).value

    def stop() -> None:
        connection.shared().locate, hook.value = library.Locate(), None

    atexit.register(stop)
    return places
