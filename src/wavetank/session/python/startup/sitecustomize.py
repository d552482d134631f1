"""Runs first in every Python process of a wrapped program, whose PYTHONPATH starts with this folder.

It loads nothing until the process imports something that can launch a kernel. It may meet any Python,
with or without wavetank, so it needs only the standard library. In a process that has started without it,
`import wavetank` calls `watch`.
"""

import importlib
import importlib.util
import os
import sys

# After the module on the left has been imported, `attach` of each one on the right is called.
_HOOKS = {
    "torch": "wavetank.frontends.torch.hooks wavetank.frontends.triton.unwritten",
    "torch._inductor.compile_fx": "wavetank.frontends.triton.inductor",
    "torch._inductor.config": "wavetank.frontends.triton.inductor",
    "torch._inductor.runtime.benchmarking": "wavetank.frontends.triton.inductor",
    "torch._inductor.runtime.triton_heuristics": "wavetank.frontends.triton.inductor",
    "torch.utils.cpp_extension": "wavetank.frontends.torch.extensions",
    "torchvision": "wavetank.frontends.torch.vision",
    "triton": "wavetank.frontends.triton",
    "triton.runtime.interpreter": "wavetank.session.python.interpreted",
    "wavetank.npu.device": "wavetank.session.python.npu_runs",
    "wavetank.runtime.watching": "wavetank.session.python.attached",
}
# Before one of these is loaded, that function of PyTorch's front end is called.
_AHEAD = {"torch._C": "claim_cuda", "torch.cuda": "bind"}
# A test's own process gets no more than these, and so neither do those that it starts.
_GUEST_HOOKS = ("triton.runtime.interpreter", "wavetank.runtime.watching")
# The ways into the simulator. Their functions, and all of wavetank's imports, hold the program's clocks.
_HELD = {
    f"wavetank.{package}{module}"
    for package, modules in {
        "": "chips debugger.stepping support.progress report",
        "runtime.": "arrays context device launch module profiling",
        "runtime.images.": "image",
        "runtime.streams.": "stream timeline",
        "npu.": "calls compiler.layers compiler.pytorch device host llm.model profile",
        "frontends.": "triton.launcher",
        "studies.": "comparing portability products tuning.api",
    }.items()
    for module in modules.split()
}
_CLOCKS = "wavetank.session.clocks"
# Under `check --portable` each build must get the same inputs, so these start from a constant.
_SEEDED = ("random", "numpy.random", "torch") if os.environ.get("WAVETANK_FIXED_SEEDS") else ()


def _seed(name: str) -> None:
    module = sys.modules[name]
    if name == "numpy.random" and hasattr(module, "bit_generator"):  # Where `default_rng()` gets its seed.
        module.bit_generator.randbits = importlib.import_module("random").Random(0).getrandbits
    seed = getattr(getattr(module, "default_generator", None), "manual_seed", getattr(module, "seed", None))
    if seed is not None:  # A program's own module may have one of these names.
        seed(0)


def _attach(name: str, folder: str) -> None:
    try:
        importlib.import_module("wavetank")
    except ImportError:
        _report_lack(name, folder)
    else:
        for module in _HOOKS[name].split():
            importlib.import_module(module).attach()


def _report_lack(name: str, folder: str) -> None:
    if name in ("torch", "triton"):
        sys.stderr.write(f"wavetank: {sys.executable} lacks wavetank, so its {name} is left alone\n")
    if name == "triton":  # PyTorch's own operators would not be checked in any case.
        try:
            with open(os.path.join(folder, f"{os.getpid()}-triton.unchecked"), "xb") as file:
                file.write(os.fsencode(f"{sys.executable} has Triton but lacks wavetank; install it there"))
        except OSError:
            pass


def _attach_once_imported(name: str, folder: str) -> None:
    """Triton imports wavetank in the middle of its own import, whose end only its spec is told of."""
    spec = sys.modules[name].__spec__
    if spec is None or not getattr(spec, "_initializing", False):
        _attach(name, folder)
        return

    def set_attribute(self: object, key: str, value: object) -> None:
        object.__setattr__(self, key, value)
        if key == "_initializing" and not value:
            object.__setattr__(self, "__class__", usual)
            if name in sys.modules:
                _attach(name, folder)

    usual = type(spec)
    spec.__class__ = type(usual.__name__, (usual,), {"__setattr__": set_attribute})


def watch(folder: str, is_guest: bool = False) -> None:
    hooked = [name for name in _HOOKS if name in _GUEST_HOOKS or not is_guest]
    sys.meta_path.insert(0, _Finder(folder, hooked))  # type: ignore[arg-type]
    if "random" in _SEEDED and "random" in sys.modules and __name__ == "sitecustomize":  # By a .pth file.
        _seed("random")
    for name in [name for name in hooked if sys.modules.get(name)]:
        _attach_once_imported(name, folder)


class _Finder:
    def __init__(self, folder: str, hooked: "list[str]") -> None:
        self.wavetank_session, self._hooked = folder, hooked
        self._overtaken: list[object] = []

    def lead(self) -> None:
        """pytest's finder goes first, and claims all the modules of a plug-in's package, such as ours."""
        place = sys.meta_path.index(self)  # type: ignore[arg-type]
        self._overtaken += sys.meta_path[:place]
        sys.meta_path.insert(0, sys.meta_path.pop(place))

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name in _AHEAD and "torch" in self._hooked and importlib.util.find_spec("wavetank"):
            getattr(importlib.import_module("wavetank.frontends.torch.hooks"), _AHEAD[name])()
        is_ours = name.startswith("wavetank.") and name not in (_CLOCKS, _CLOCKS.rpartition(".")[0])
        if name not in self._hooked and name not in _SEEDED and not is_ours:
            return None
        others = [finder for finder in sys.meta_path if not isinstance(finder, _Finder)]
        if is_ours:  # Those that we have overtaken are asked last.
            others.sort(key=lambda finder: finder in self._overtaken)
        specs = (finder.find_spec(name, path, target) for finder in others)  # type: ignore[arg-type]
        spec = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None and spec.origin is not None:
            loader, execute = spec.loader, spec.loader.exec_module

            def execute_and_attach(module):  # type: ignore[no-untyped-def]
                execute(module)
                if module.__name__ != name:  # Some loaders serve many modules.
                    return
                if name in _SEEDED:
                    _seed(name)
                if name in _HELD:
                    importlib.import_module(_CLOCKS).hold_in(module)
                if name in self._hooked:
                    _attach(name, self.wavetank_session)

            if is_ours:
                execute_and_attach = importlib.import_module(_CLOCKS).held(execute_and_attach)
            loader.exec_module = execute_and_attach  # type: ignore[method-assign]
        return spec


def _give_way() -> None:
    """Leave the path as the program would have it, and run the sitecustomize that this one hides."""
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    own = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if __name__ == "sitecustomize":
    if os.environ.get("WAVETANK_SESSION"):
        watch(os.environ["WAVETANK_SESSION"])
    _give_way()
