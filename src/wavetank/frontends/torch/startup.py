"""What happens at the end of PyTorch's import, and when a script first uses the device."""

import ctypes
import signal
import warnings

import torch

from wavetank.frontends.torch import (
    connection,
    distributed,
    host,
    legacy,
    places,
    releases,
    selftest,
    standins,
    traits,
)
from wavetank.frontends.torch.traits import Trait
from wavetank.session import clocks
from wavetank.session.python import attached

_LAYOUTS = ("", "Sparse", "SparseCsr", "NestedTensor", "Quantized")
# These are written for any device, but choose among kernels of a GPU's that are not there.
_WHOLE_ON_HOST = ("convolution", "convolution_backward", "ldexp.Tensor", "ldexp.out", "ldexp_")


def finish_import() -> None:
    _register_operators()
    legacy.install()
    distributed.install()
    torch._C._jit_override_can_fuse_on_gpu(False)  # TorchScript's fuser would compile with NVRTC.
    torch.backends.cudnn.m._init = lambda: False  # As in a CPU build, so that it has no version.
    warnings.filterwarnings("ignore", "PyTorch was compiled without cuDNN")  # Recurrent layers need none.


def _register_operators() -> None:
    """Now, so that a script's own registrations come after these and replace them."""
    core, declarations = torch._C, traits.declarations()

    def register(name: str, layout: str, own: Trait) -> None:
        connection.backend().wavetank_register(name.encode(), layout.encode(), ctypes.c_int64(own))

    def registered(key: str) -> set[str]:
        names = core._dispatch_get_registrations_for_dispatch_key(key)
        return {name.removeprefix("aten::") for name in names if name.startswith("aten::")}

    composite = registered("CompositeExplicitAutograd") | registered("CompositeExplicitAutogradNonFunctional")
    for layout in _LAYOUTS:
        for_cpu, for_gpu = registered(f"{layout}CPU"), registered(f"{layout}CUDA")
        if not layout:
            for_cpu -= traits.only_for_cpu(declarations)
            for_cpu |= composite.intersection(_WHOLE_ON_HOST)
            for_gpu |= {name for name, text in declarations.items() if "\n    CUDA: " in text}
        for name in sorted(for_cpu | for_gpu):
            is_generic = name in composite and name not in for_cpu
            register(
                name,
                layout,
                Trait.ONLY_METADATA if is_generic else traits.of(name, declarations.get(name, "")),
            )
    register("copy_", "", Trait.COPIES | Trait.OVERWRITES)
    connection.backend().wavetank_register_own()


def _interrupt() -> None:
    raise KeyboardInterrupt


@clocks.held
def initialize() -> None:
    """`torch._C._cuda_init`."""
    connection.do("initialize")
    backend, shared, session = connection.backend(), connection.shared(), attached.session()
    generators = [torch.Generator(f"cuda:{index}") for index in range(backend.wavetank_device_count())]
    for generator in generators:
        backend.wavetank_set_default_generator(ctypes.c_void_p(generator._cdata))
    torch.cuda.default_generators = tuple(generators)
    shared.has_fused_attention = standins.has_matrix_cores()
    host.register()
    if not releases.is_tested(torch.__version__):
        selftest.require_pass()
    if session.mode != "run":
        places.follow()
    if (choice := session.settings.operators) != "host":
        standins.register()
        shared.stands_in = choice == "kernels" or session.mode == "profile"
        shared.stands_in_when_timed = session.mode == "run"
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        torch.library.define("wavetank::interrupt", "() -> ()")
        torch.library.impl("wavetank::interrupt", "default", _interrupt)
        backend.wavetank_end_waits_on_interrupt()
    attached.at_exit(backend.wavetank_flush_log)
