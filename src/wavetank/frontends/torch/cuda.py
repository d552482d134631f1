"""Gives a wrapped script host tensors where it asks for CUDA ones.

The script is told that they are on cuda:0. PyTorch, Triton and wavetank must know better, so each answer
depends on the module that asks. A `TorchFunctionMode` would slow every operation, and is per thread.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any
from weakref import WeakSet

from wavetank.frontends.torch import device as torch_device
from wavetank.frontends.torch import unwritten
from wavetank.session.python import attached

_INSIDERS = ("torch", "triton", "wavetank", "")
_MOVER = "torch.nn.modules.module"  # It moves parameters on behalf of the script.
_PLACE = "_wavetank_place"  # On a storage: "cuda" or "cpu". What an operation returns has neither.
_PINNED = "_wavetank_pinned"
_HIP_VERSION = "7.0.0"
_MORE_FACTORIES = ("from_numpy", "frombuffer", "normal", "randint", "bartlett_window", "hann_window")
_ALIASING = ("as_tensor", "asarray")
_NEW_METHODS = ("new_empty", "new_empty_strided", "new_full", "new_ones", "new_tensor", "new_zeros")
_LEGACY_TYPES = ("Float", "Double", "Half", "BFloat16", "Byte", "Char", "Short", "Int", "Long", "Bool")

Function = Callable[..., Any]


@dataclass
class _Patches:
    """What the patches know of the script. They are on PyTorch's own classes, so a process has one."""

    torch: Any = None
    has_asked: bool = False  # A script that never asks for CUDA is told only the truth.
    has_default: bool = False  # It has made CUDA the default device.
    follows_unwritten: bool = False
    exposed: WeakSet[Any] = field(default_factory=WeakSet)  # The storages whose address it has read.


_patches = _Patches()


def is_attached() -> bool:
    return _patches.torch is not None


def exposed_storages() -> list[Any]:
    """Those whose address the script has read."""
    return list(_patches.exposed)


def is_on_host(tensor: Any) -> bool:
    """Whether a script that uses CUDA is known to have left this tensor where no GPU can reach it."""
    storage = _storage(tensor) if _patches.has_asked else None
    return getattr(storage, _PLACE, None) == "cpu" and not hasattr(storage, _PINNED) and tensor.numel() > 0


def attach() -> None:
    if attached.is_wrapped() and not is_attached():
        import torch

        _patches.torch = torch
        _patch_factories(torch)
        if attached.session().mode == "check":
            follow_unwritten()
        _patch_moves(torch)
        _patch_answers(torch)
        _patch_other_takers(torch)
        _patch_layer_norm(torch)
        _patch_modules(torch)


def follow_unwritten() -> None:
    """A test's block may be checked in a process that is not wrapped. Outside it, the patches do nothing."""
    torch: Any = sys.modules.get("torch")
    if _patches.follows_unwritten or not hasattr(torch, "Tensor"):
        return
    _patches.follows_unwritten = True
    for name in unwritten.WRITERS:
        _replace(torch.Tensor, name, unwritten.marking(getattr(torch.Tensor, name)))
    if not is_attached():
        from torch.utils._device import _device_constructors

        _device_constructors()  # It is cached, and must hold the originals.
        for name in unwritten.MAKERS:
            owner, replace = (torch.Tensor, _replace) if name in _NEW_METHODS else (torch, _replace_operator)
            replace(owner, name, unwritten.following(getattr(owner, name)))


def _script_asks(or_module: str | None = None) -> bool:
    """Whether the caller of this function's caller is outside the libraries, or is that module."""
    name = str(sys._getframe(2).f_globals.get("__name__", ""))
    return name.partition(".")[0] not in _INSIDERS or name == or_module


def _is_cuda(device: Any) -> bool:
    torch = _patches.torch
    if isinstance(device, bool) or not isinstance(device, int | str | torch.device):
        return False
    if not isinstance(device, int) and torch.device(device).type != "cuda":
        return False
    torch_device.check_index(device)
    _patches.has_asked = True
    return True


def _storage(tensor: Any) -> Any:
    with suppress(AttributeError, RuntimeError):  # Sparse tensors and wrappers have none.
        return tensor.untyped_storage()
    return None


def _place(tensor: Any) -> str | None:
    return getattr(_storage(tensor), _PLACE, None)


def _mark(tensor: Any, place: str | None) -> Any:
    if place and (storage := _storage(tensor)) is not None:
        setattr(storage, _PLACE, place)
    return tensor


def _pin(tensor: Any) -> Any:
    setattr(_storage(_mark(tensor, "cpu")), _PINNED, True)
    return tensor


def _replace(owner: Any, name: str, new: Function) -> None:
    """Pickle finds the new function under the old name."""
    functools.update_wrapper(new, getattr(owner, name))
    new.__qualname__ = name if isinstance(owner, ModuleType) else f"{owner.__name__}.{name}"
    new.__module__ = owner.__name__ if isinstance(owner, ModuleType) else owner.__module__
    setattr(owner, name, new)


def _replace_operator(module: ModuleType, name: str, new: Function) -> None:
    """TorchScript knows operators by identity."""
    from torch.jit._builtins import _find_builtin, _register_builtin

    if operator := _find_builtin(getattr(module, name)):
        _register_builtin(new, operator)
    _replace(module, name, new)


def _patch_factories(torch: Any) -> None:
    from torch.utils._device import _device_constructors

    known = _device_constructors()  # It is cached, and must hold the originals.
    for module in (torch, torch.fft):
        for name, function in list(vars(module).items()):
            is_like = name.endswith("_like") and not name.startswith(("_", "is_"))
            if callable(function) and (
                is_like or name in _MORE_FACTORIES or any(function is f for f in known)
            ):
                _replace_operator(module, name, _factory(function, name))
    for name in _NEW_METHODS:
        _replace(torch.Tensor, name, _factory(getattr(torch.Tensor, name), name))


def _factory(make: Function, name: str) -> Function:
    may_alias = name in _ALIASING
    if name in unwritten.MAKERS:
        make = unwritten.following(make)

    def factory(*arguments: Any, **options: Any) -> Any:
        device, given = options.get("device"), (*arguments, *options.values())
        model = next((each for each in given if isinstance(each, _patches.torch.Tensor)), None)
        if options.pop("pin_memory", None):
            return _pin(make(*arguments, **options))
        if _is_cuda(device):
            tensor = make(*arguments, **options | {"device": "cpu"})
            if may_alias and _place(model) != "cuda":
                tensor = tensor.clone()  # It may share the host's memory.
            return _mark(tensor, "cuda")
        tensor = make(*arguments, **options)
        if not _script_asks() or _place(tensor):
            return tensor
        if device is None and model is not None:
            return _mark(tensor, _place(model))
        return _mark(tensor, None if device is None and _patches.has_default else "cpu")

    return factory


def _patch_moves(torch: Any) -> None:
    convert, to_host = torch.Tensor.to, torch.Tensor.cpu

    def moved(tensor: Any, result: Any, place: str) -> Any:
        """A move between the host and a GPU is a copy, and scripts keep the original to compare with."""
        origin = _place(tensor)
        if origin != place and _patches.has_asked and not tensor.is_meta:
            result = unwritten.clone(result) if result is tensor else result
            kind = "host to device" if place == "cuda" else "device to host"
            if origin or place == "cpu":
                attached.session().count_copy(kind, result.numel() * result.element_size())
        return _mark(result, place)

    def beside(tensor: Any, result: Any, other: Any) -> Any:
        """What an operation has returned says that it is on the GPU."""
        place = _place(other) or ("cuda" if _patches.has_asked and _place(tensor) == "cpu" else None)
        return moved(tensor, result, place) if place else result

    def to(tensor: Any, *arguments: Any, **options: Any) -> Any:
        device = options.get("device", arguments[0] if arguments else None)
        if _is_cuda(device):
            if "device" in options:
                return moved(tensor, convert(tensor, *arguments, **options | {"device": "cpu"}), "cuda")
            return moved(tensor, convert(tensor, "cpu", *arguments[1:], **options), "cuda")
        result = convert(tensor, *arguments, **options)
        if isinstance(device, torch.Tensor):
            return beside(tensor, result, device) if _script_asks() else result
        if isinstance(device, str | torch.device) and torch.device(device).type == "cpu":
            return moved(tensor, result, "cpu") if _script_asks(_MOVER) else result
        return _mark(result, _place(tensor))

    def cuda(tensor: Any, device: Any = None, non_blocking: bool = False, **options: Any) -> Any:
        return to(tensor, "cuda" if device is None else device, **options)

    def cpu(tensor: Any, **options: Any) -> Any:
        result = to_host(tensor, **options)
        return moved(tensor, result, "cpu") if _script_asks(_MOVER) else result

    def type_as(tensor: Any, other: Any) -> Any:
        result = convert(tensor, other)
        return beside(tensor, result, other) if _script_asks() else result

    for function in (to, cuda, cpu, type_as):
        _replace(torch.Tensor, function.__name__, function)
    _replace(torch.Tensor, "pin_memory", lambda tensor, device=None: _pin(tensor.clone()))
    _replace(torch.Tensor, "record_stream", lambda tensor, stream: None)


def _patch_answers(torch: Any) -> None:
    tensors = torch.Tensor
    is_host, address, index = tensors.is_cpu.__get__, tensors.data_ptr, tensors.get_device

    def is_pretended(tensor: Any) -> bool:
        return _patches.has_asked and is_host(tensor) and _place(tensor) != "cpu"

    def answer(truth: Function, story: object) -> Function:
        return lambda tensor: story if _script_asks() and is_pretended(tensor) else truth(tensor)

    def data_ptr(tensor: Any) -> int:
        if _script_asks() and (storage := _storage(tensor)) is not None and is_host(tensor):
            _patches.exposed.add(storage)
        return int(address(tensor))

    for name, story in (("device", torch.device("cuda", 0)), ("is_cuda", True), ("is_cpu", False)):
        setattr(tensors, name, property(answer(getattr(tensors, name).__get__, story)))
    _replace(tensors, "get_device", answer(index, 0))
    _replace(tensors, "data_ptr", data_ptr)


def _patch_other_takers(torch: Any) -> None:
    from torch.utils._device import DeviceContext

    enter_device, enter_autocast, load = DeviceContext.__init__, torch.autocast.__init__, torch.load

    def default_device(context: Any, device: Any) -> None:
        _patches.has_default |= (is_cuda := _is_cuda(device))
        enter_device(context, "cpu" if is_cuda else device)

    def autocast(context: Any, device_type: str, dtype: Any = None, *arguments: Any, **options: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        enter_autocast(context, device_type, dtype, *arguments, **options)

    def load_to_host(f: Any, map_location: Any = None, *arguments: Any, **options: Any) -> Any:
        """A checkpoint may have been saved from a GPU."""
        to_host = map_location is None or _is_cuda(map_location)
        return load(f, "cpu" if to_host else map_location, *arguments, **options)

    _replace(DeviceContext, "__init__", default_device)
    _replace(torch.autocast, "__init__", autocast)
    _replace(torch, "load", load_to_host)


def _patch_layer_norm(torch: Any) -> None:
    """On the CPU it sums 16-bit gradients in 16 bits, which makes a poor reference. A GPU uses float32."""
    narrow = torch.layer_norm

    def layer_norm(
        input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, *more: Any, **options: Any
    ) -> Any:
        if not (_patches.has_asked and getattr(input, "dtype", None) in (torch.float16, torch.bfloat16)):
            return narrow(input, normalized_shape, weight, bias, *more, **options)
        weight, bias = (None if each is None else each.float() for each in (weight, bias))
        return narrow(input.float(), normalized_shape, weight, bias, *more, **options).to(input.dtype)

    _replace_operator(torch, "layer_norm", layer_norm)


def _patch_modules(torch: Any) -> None:
    generator = torch.Generator

    class AnyGenerator(type(generator)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, generator)

    class Generator(generator, metaclass=AnyGenerator):  # type: ignore[misc, valid-type]
        def __new__(cls, device: Any = "cpu") -> Any:
            return generator("cpu" if _is_cuda(device) else device)

    random = {
        **dict.fromkeys(["manual_seed", "manual_seed_all"], torch.default_generator.manual_seed),
        "get_rng_state": lambda device="cuda": torch.get_rng_state(),
        "set_rng_state": lambda new_state, device="cuda": torch.set_rng_state(new_state),
    }
    _pretend(torch.cuda, torch_device.INTERFACE | _legacy_types(torch) | random)
    if hasattr(torch, "accelerator"):
        shared = {
            name: each for name, each in torch_device.INTERFACE.items() if hasattr(torch.accelerator, name)
        }
        shared["current_accelerator"] = lambda check_available=False: torch.device("cuda")
        _pretend(torch.accelerator, shared | {"current_device_index": lambda: 0})
    ranges = dict.fromkeys(["range_push", "range_pop", "mark"], lambda *arguments: 0)
    _pretend(torch.cuda.nvtx, ranges | {"range": lambda *arguments, **options: nullcontext()})
    _pretend(torch.version, {"hip": torch.version.hip or _HIP_VERSION})
    _pretend(torch, {"Generator": Generator})


def _legacy_types(torch: Any) -> dict[str, Function]:
    """torch.cuda.FloatTensor and its like, which make a tensor and which `Tensor.type` takes."""
    convert, names = torch.Tensor.type, [f"{name}Tensor" for name in _LEGACY_TYPES]

    def maker(name: str) -> Function:
        return lambda *arguments: getattr(torch, name)(*arguments).cuda()

    def retype(tensor: Any, dtype: Any = None, *arguments: Any, **options: Any) -> Any:
        if (name := spellings.get(dtype)) is None:
            return convert(tensor, dtype, *arguments, **options)
        return convert(tensor, getattr(torch, name)).cuda()

    makers = {name: maker(name) for name in names}
    spellings = {key: name for name in names for key in (makers[name], f"torch.cuda.{name}")}
    _replace(torch.Tensor, "type", retype)
    return makers


def _pretend(module: ModuleType, stories: dict[str, object]) -> None:
    """Scripts find these among the module's attributes, and the libraries what was there."""

    def attribute(name: str) -> property:
        def get(module: ModuleType) -> object:
            if name in vars(module) and vars(module)[name] is not originals.get(name):
                return vars(module)[name]  # Someone has replaced it since.
            return stories[name] if _script_asks() or name not in originals else originals[name]

        return property(get, lambda module, value: vars(module).update({name: value}))

    originals = {name: vars(module)[name] for name in stories if name in vars(module)}
    module.__class__ = type("module", (type(module),), {name: attribute(name) for name in stories})
