"""A PyTorch model's linear layers, run on the NPU. Importing this module imports PyTorch.

A layer stays the object that it was, with its hooks, parameters and attributes. Only its class changes, to a
subclass whose `forward` reads `weight` and `bias` at each call, as PyTorch's does.
"""

import functools
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch.nn.utils import parametrize

from wavetank.npu.compiler.layers import check_bits
from wavetank.npu.compiler.live_weights import LiveWeights
from wavetank.npu.errors import OperandError
from wavetank.npu.host import HostInterface
from wavetank.npu.isa.words import Floats
from wavetank.support import progress

MAX_CALIBRATION_ROWS = 4096
# The functions that we stand in for. GPT-2's Conv1D is a linear layer whose weights are [K, N].
_LINEAR = "torch.nn.modules.linear.Linear.forward"
_CONV1D = "transformers.pytorch_utils.Conv1D.forward"


class Offloaded(torch.nn.Module):  # type: ignore[misc]
    """Goes before a layer's own class."""

    _host_class: type
    _on_npu: LiveWeights

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        kind, inputs = _forward_name(self._host_class), [*arguments, *keywords.values()]
        if kind not in (_LINEAR, _CONV1D) or len(inputs) != 1:  # The class was patched, or the call is wrong.
            return super().forward(*arguments, **keywords)
        weight = self.weight.T if kind == _CONV1D else self.weight
        return _linear(inputs[0], weight, self.bias, self._on_npu)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bits={self._on_npu.bits}"

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle cannot find a class that was made at run time by its name."""
        return _new_layer, (self._host_class,), self.__getstate__()


def offload(model: Any, bits: int, npu: HostInterface, calibration: Any, skip: Iterable[str]) -> Any:
    check_bits(bits)
    if not isinstance(model, torch.nn.Module):
        raise OperandError(f"offload takes a torch.nn.Module, not {type(model).__name__}")
    names = _linear_layers(model, [skip] if isinstance(skip, str) else list(skip))
    if not names:
        raise OperandError(f"this {type(model).__name__} has no linear layer left to offload")
    samples = {} if calibration is None else _sample_inputs(model, names, calibration)
    vocabulary = model.get_output_embeddings() if hasattr(model, "get_output_embeddings") else None
    # Everything is compiled before any layer is changed, so that an error leaves the model as it was.
    moves = []
    with progress.task("Quantising", len(names)) as task:
        for task.done, (layer, name) in enumerate(names.items()):
            on_npu = LiveWeights(npu, bits, name, samples.pop(layer, None), layer is vocabulary)
            _quantise_early(layer, on_npu)
            moves.append((layer, _class_for(layer), on_npu))
    for layer, kind, on_npu in moves:
        layer.__class__, layer._on_npu = kind, on_npu
        # PyTorch's fused transformer layers read `weight` and skip `forward`, unless a module has a hook.
        layer.register_forward_pre_hook(_keep_unfused)
    return model


def _linear_layers(model: Any, skip: list[str]) -> dict[Any, str]:
    """Each layer to move, with its first name."""
    modules = dict(model.named_modules(remove_duplicate=False))
    if unknown := [name for name in skip if name not in modules]:
        raise OperandError(f"skip names {unknown[0]!r}, which is no module of this {type(model).__name__}")
    skipped = {inner for name in skip for inner in modules[name].modules()}
    names: dict[Any, str] = {}
    for name, module in modules.items():
        # Any other forward, of a subclass or set on the module, computes something else.
        is_linear = _forward_name(type(module)) in (_LINEAR, _CONV1D) and "forward" not in vars(module)
        # MultiheadAttention uses its projection's weights without calling it.
        is_called = not (name and isinstance(modules[name.rpartition(".")[0]], torch.nn.MultiheadAttention))
        if is_linear and is_called and module not in skipped:
            names.setdefault(module, name or "linear")
    return names


def _forward_name(kind: Any) -> str:
    """From the code itself, since a wrapper takes on the `__name__` of what it wraps."""
    forward = inspect.getattr_static(kind, "forward")
    if not inspect.isfunction(forward):
        return ""
    return f"{forward.__globals__.get('__name__')}.{forward.__code__.co_qualname}"


def _quantise_early(layer: Any, on_npu: LiveWeights) -> None:
    """A derived weight waits for the first call: it may be out of date, and reading it may change state."""
    weight = dict(layer.named_parameters(recurse=False)).get("weight")
    if torch.nn.parameter.is_lazy(weight):
        raise OperandError(f"{on_npu.name} is a lazy layer with no weights yet; run the model once first")
    if weight is not None:
        matrix = weight.T if _forward_name(type(layer)) == _CONV1D else weight
        on_npu.follow(_array(matrix, f"the weight of {on_npu.name}"))


def _class_for(layer: Any) -> type:
    kind: Any = type(layer)
    if not parametrize.is_parametrized(layer):
        return _offloaded_class(kind)
    # PyTorch keeps parametrisations in a class on top, which it drops when the last one is removed.
    base = _offloaded_class(parametrize.type_before_parametrizations(layer))
    return type(f"Parametrized{base.__name__}", (base,), dict(vars(kind)))


@functools.cache
def _offloaded_class(host_class: type) -> type:
    return type(f"Npu{host_class.__name__}", (Offloaded, host_class), {"_host_class": host_class})


def _new_layer(host_class: type) -> Any:
    return object.__new__(_offloaded_class(host_class))


def _keep_unfused(module: Any, arguments: Any) -> None:
    return None


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _linear(x: Any, weight: Any, bias: Any, on_npu: LiveWeights) -> Any:
    if not isinstance(x, torch.Tensor):
        raise OperandError(f"the input of {on_npu.name} must be a tensor, not {type(x).__name__}")
    if x.layout == torch.jagged:
        values = _linear(x.values(), weight, bias, on_npu)
        return torch.nested.nested_tensor_from_jagged(values, x.offsets(), x.lengths())
    if x.is_nested:
        return torch.nested.as_nested_tensor([_linear(part, weight, bias, on_npu) for part in x.unbind()])
    return _Inference.apply(x, weight, bias, on_npu)


class _Inference(torch.autograd.Function):  # type: ignore[misc]
    """It takes the parameters too, so that asking for their gradients is an error."""

    @staticmethod
    def forward(ctx: Any, x: Any, weight: Any, bias: Any, on_npu: LiveWeights) -> Any:
        name = ctx.layer_name = on_npu.name
        y = on_npu(_array(x, f"the input of {name}"), _array(weight, f"the weight of {name}"))
        if bias is not None:
            y += _array(bias, f"the bias of {name}")
        # An empty product has the type that PyTorch would give, under autocast too, or raises its error.
        empty = torch.nn.functional.linear(x.new_empty(0, 1), weight.new_empty(0, 1))
        return torch.from_numpy(y).to(x.device, empty.dtype)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise OperandError(
            f"{ctx.layer_name} is on the NPU, so it has no gradient; to train what follows it, "
            "freeze it and all before it with requires_grad_(False)"
        )


def _sample_inputs(model: Any, names: dict[Any, str], example: Any) -> dict[Any, Floats]:
    seen: dict[Any, list[Floats]] = {}

    def note(layer: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], output: Any) -> None:
        (x,) = *arguments, *keywords.values()
        for part in x.unbind() if x.is_nested else [x]:
            rows = _array(part, f"the calibration of {names[layer]}").reshape(-1, part.shape[-1])
            seen.setdefault(layer, []).append(rows[:: -(-len(rows) // MAX_CALIBRATION_ROWS) or 1].copy())

    hooks = [layer.register_forward_hook(note, with_kwargs=True, prepend=True) for layer in names]
    modes = {module: module.training for module in model.modules()}
    try:
        for module in modes:  # Not eval(), which a module may override to do what we could not undo.
            module.training = False
        with torch.no_grad():
            if isinstance(example, Mapping):
                model(**example)
            else:
                model(*(example if isinstance(example, tuple) else (example,)))
    finally:
        for hook in hooks:
            hook.remove()
        for module, training in modes.items():
            module.training = training
    samples = {layer: np.concatenate(parts) for layer, parts in seen.items()}
    return {layer: rows for layer, rows in samples.items() if len(rows) > 1}


def _array(tensor: Any, role: str) -> Floats:
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        flaw = f"a {type(tensor).__name__}, which may have arithmetic of its own"
    elif tensor.is_meta:
        flaw = "on the meta device"
    elif tensor.layout != torch.strided:
        flaw = str(tensor.layout)
    elif not tensor.is_floating_point():
        flaw = str(tensor.dtype)
    else:
        array: Floats = tensor.detach().to("cpu", torch.float32).numpy(force=True)
        return array
    raise OperandError(
        f"the NPU takes plain tensors of real floats, but {role} is {flaw}; name that layer in skip"
    )
