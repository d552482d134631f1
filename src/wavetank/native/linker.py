"""Turns emitted modules into object files, caches those, and loads them into this process."""

import functools
import importlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from wavetank.native import checks, failures
from wavetank.native.module import Module
from wavetank.support import cache, progress
from wavetank.support.errors import Error

_lock = threading.RLock()
_addresses: dict[str, int] = {}


class Unit(NamedTuple):
    """One exported function. Its symbol must change whenever its code could."""

    symbol: str
    define: Callable[[Module], None]


def load(units: Sequence[Unit]) -> list[int]:
    """The address of each unit's function, built only if neither this process nor the cache has it."""
    with _lock:
        if missing := {unit.symbol: unit for unit in units if unit.symbol not in _addresses}:
            if checks.ENABLED:
                _link_checks()
            _link(_object_files(list(missing.values())))
        return [_addresses[unit.symbol] for unit in units]


def is_cached(unit: Unit) -> bool:
    """Whether `load` would find it without a build."""
    with _lock:
        return unit.symbol in _addresses or cache.read(_section(), unit.symbol) is not None


@functools.cache
def _section() -> str:
    folder = "native/" + cache.key(*_cpu(), str(_llvm().llvm_version_info))[:12]
    return f"{folder}-checked" if checks.ENABLED else folder


@functools.cache
def _link_checks() -> None:
    for name, address in failures.symbols().items():
        _llvm().add_symbol(name, address)
    _link(_object_files([Unit(checks.find_symbol(), checks.define_find)]))


def _object_files(units: list[Unit]) -> dict[str, bytes]:
    """The units' object files, and those of the shared functions that they call."""
    objects: dict[str, bytes] = {}
    with progress.task("Building native code (once)", len(units)) as task:
        for task.done, unit in enumerate(units):
            entry = cache.read(_section(), unit.symbol)
            if entry is None:
                entry = _build(unit)
                cache.write(_section(), unit.symbol, entry)
            imports, _, objects[unit.symbol] = entry.partition(b"\n")
            load([_shared_unit(name) for name in imports.decode().split()])
    return objects


def _shared_unit(name: str) -> Unit:
    module, _, qualified = name.partition(":")
    function: Any = functools.reduce(getattr, qualified.split("."), importlib.import_module(module))
    unit: Unit = function.unit
    return unit


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Hold Ctrl-C back. If it strikes as llvmlite frees an object, that is freed again later."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    caught = []
    earlier = signal.signal(signal.SIGINT, lambda *_: caught.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)
        if caught:
            signal.raise_signal(signal.SIGINT)


@_undisturbed()
def _build(unit: Unit) -> bytes:
    """A cache entry: a line of imports, then the object file."""
    llvm, machine = _llvm(), _machine()
    module = Module()
    unit.define(module)
    parsed = llvm.parse_assembly(module.text(), llvm.create_context())
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization, tuning.loop_unrolling = True, False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(parsed, passes)
    code: bytes = machine.emit_object(parsed)
    return " ".join(sorted(module.imports)).encode() + b"\n" + code


@_undisturbed()
def _link(objects: dict[str, bytes]) -> None:
    # Objects that are finalised together share pages, which keeps small functions close to each other.
    engine = _engine()
    for code in objects.values():
        engine.add_object_file(_llvm().ObjectFileRef.from_data(code))
    engine.finalize_object()
    _addresses.update({symbol: engine.get_function_address(symbol) for symbol in objects})


@functools.cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@functools.cache
@_undisturbed()
def _cpu() -> tuple[str, str]:
    """The CPU's name and features. WAVETANK_CPU names an older one, such as "haswell", to build for."""
    features = _llvm().get_host_cpu_features()
    if chosen := os.environ.get("WAVETANK_CPU"):  # A newer one must do without what this one lacks.
        return chosen, ",".join(f"-{name}" for name, present in sorted(features.items()) if not present)
    return _llvm().get_host_cpu_name(), features.flatten()


@functools.cache
def _check_cpu(name: str) -> None:
    """LLVM ends the process over a name that it cannot build for, so another process tries it."""
    import subprocess

    trial = (
        "import sys, llvmlite.binding as b; b.initialize_native_target(); b.initialize_native_asmprinter();"
        "b.Target.from_triple(b.get_process_triple()).create_target_machine(cpu=sys.argv[1])"
        ".emit_object(b.parse_assembly('define void @f() { ret void }'))"
    )
    if subprocess.run([sys.executable, "-c", trial, name], capture_output=True).returncode:
        raise Error(f"WAVETANK_CPU is {name!r}, which LLVM cannot build for; try a name such as haswell")


def _new_machine() -> Any:
    name, features = _cpu()
    if name != _llvm().get_host_cpu_name():
        _check_cpu(name)
    target = _llvm().Target.from_triple(_llvm().get_process_triple())
    return target.create_target_machine(cpu=name, features=features, opt=2, codemodel="jitdefault", jit=True)


_machine = functools.cache(_new_machine)


@functools.cache
def _engine() -> Any:
    return _llvm().create_mcjit_compiler(_llvm().parse_assembly(""), _new_machine())
