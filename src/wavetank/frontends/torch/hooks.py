"""What a wrapped process calls, in this order, while it imports PyTorch."""

import os
import sys
from pathlib import Path

from wavetank.frontends.torch import releases


def claim_cuda() -> None:
    """Before `torch._C`. If it fails, a script that asks for a GPU stops with the reason."""
    from wavetank.frontends.hip import library as hip_library
    from wavetank.frontends.torch import connection, library
    from wavetank.session import clocks
    from wavetank.support.errors import Error

    version = sys.modules.get("torch.version")
    if version is None or version.hip or connection.is_claimed():  # A ROCm build brings AMD's own runtime.
        return
    try:
        if reason := _obstacle(version.__version__):
            raise Error(reason)
        runtime = Path(os.environ[hip_library.VARIABLE], hip_library.PLAIN_NAME)
        backend = clocks.held(library.load)(Path(str(version.__file__)).parent, runtime)
    except (Error, OSError) as error:
        is_tested = releases.is_tested(version.__version__)
        connection.fail(str(error) if is_tested else f"{error}\n{releases.GET_TESTED}")
    else:
        backend.wavetank_claim_cuda()
        connection.open_backend(backend)


def _obstacle(release: str) -> str | None:
    from wavetank.frontends.hip import library as hip_library
    from wavetank.toolchain import host

    if not host.is_supported():
        return "it needs Linux on x86-64. Triton's kernels still take CPU tensors"
    if releases.number(release) < releases.OLDEST:
        return f"PyTorch {release} is too old"
    if hip_library.VARIABLE not in os.environ:
        return "this build of PyTorch needs wavetank's own HIP runtime; run it without --runtime rocm"
    return None


def bind() -> None:
    """Before `torch.cuda`, which takes its classes from `torch._C`."""
    from wavetank.frontends.torch import connection

    if connection.is_claimed() and "torch.cuda" not in sys.modules:
        from wavetank.frontends.torch import bindings

        bindings.install()


def attach() -> None:
    """After all of `torch`."""
    from wavetank.frontends.torch import connection
    from wavetank.session import clocks
    from wavetank.session.python import attached

    if connection.is_open():
        from wavetank.frontends.torch import startup

        clocks.held(startup.finish_import)()
    elif not connection.is_claimed() and getattr(sys.modules.get("torch.version"), "hip", True) is None:
        attached.session().notice('PyTorch was imported before wavetank could reach it, so it has no "cuda"')
