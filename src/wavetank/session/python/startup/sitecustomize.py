"""Runs first in every Python process of a wrapped program, whose PYTHONPATH starts with this folder.

It loads nothing until the process imports something that can launch a kernel. It may meet any Python,
with or without wavetank, so it needs only the standard library.
"""

import importlib
import os
import sys

# After the module on the left has been imported, `attach` of the one on the right is called.
_HOOKS = {
    "torch": "wavetank.frontends.torch.cuda",
    "triton": "wavetank.frontends.triton",
    "wavetank.npu.device": "wavetank.session.python.npu_runs",
    "wavetank.runtime.watching": "wavetank.session.python.attached",
}
# The ways into the simulator. Their functions, and all of wavetank's imports, hold the program's clocks.
_HELD = {
    f"wavetank.{package}{module}"
    for package, modules in {
        "": "chips debugger.stepping support.progress report",
        "runtime.": "arrays context device launch module profiling",
        "runtime.images.": "image",
        "runtime.streams.": "stream timeline",
        "npu.": "calls compiler.layers compiler.pytorch device host llm.model profile",
        "frontends.": "torch.device triton.launcher",
        "studies.": "comparing portability products tuning.api",
    }.items()
    for module in modules.split()
}
_CLOCKS = "wavetank.session.clocks"


def _attach(name: str) -> None:
    try:
        importlib.import_module("wavetank")
    except ImportError:
        sys.stderr.write(f"wavetank: {sys.executable} lacks wavetank, so its {name} is left alone\n")
    else:
        importlib.import_module(_HOOKS[name]).attach()


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        is_ours = name.startswith("wavetank.") and name not in (_CLOCKS, _CLOCKS.rpartition(".")[0])
        if name not in _HOOKS and not is_ours:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _Finder))
        specs = (finder.find_spec(name, path, target) for finder in others)  # type: ignore[arg-type]
        spec = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None and spec.origin is not None:
            loader, execute = spec.loader, spec.loader.exec_module

            def execute_and_attach(module):  # type: ignore[no-untyped-def]
                execute(module)
                if module.__name__ != name:  # Some loaders serve many modules.
                    return
                if name in _HELD:
                    importlib.import_module(_CLOCKS).hold_in(module)
                if name in _HOOKS:
                    _attach(name)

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
        sys.meta_path.insert(0, _Finder())  # type: ignore[arg-type]
    _give_way()
