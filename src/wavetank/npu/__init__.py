"""A small GEMM/GEMV NPU: its instruction set, its host API, its timing and a compiler for linear layers.

Each part imports only from those before it:

- `isa` has the instruction words and data formats, and `chip` the numbers of one design.
- `sim` executes a word, and times it.
- `calls` and `host` are what a host can ask of it. `program` records that, as `steps` in a `program_file`,
  and `profile` reports on it.
- `compiler` turns a linear layer, or those of a PyTorch model, into such calls.
- `device` joins it all in `NPU`.
- `llm` puts a language model on it.
- `rtl` checks a hardware build against it.
"""

import importlib.util
from collections.abc import Iterable
from typing import Any, TypeVar, cast

from wavetank.npu.compiler.layers import Linear
from wavetank.npu.device import NPU, linear
from wavetank.npu.errors import AssemblyError, Fault, HostHazard, ModelError, OperandError
from wavetank.npu.isa.assembler import assemble
from wavetank.npu.isa.disassembler import disassemble
from wavetank.npu.isa.encoding import Flags, decode, encode
from wavetank.npu.isa.words import from_bf16, to_bf16
from wavetank.npu.program import Program
from wavetank.support.errors import Error

__all__ = [
    "NPU",
    "AssemblyError",
    "Fault",
    "Flags",
    "HostHazard",
    "Linear",
    "ModelError",
    "OperandError",
    "Program",
    "assemble",
    "decode",
    "disassemble",
    "encode",
    "from_bf16",
    "linear",
    "offload",
    "to_bf16",
]

_Module = TypeVar("_Module")


def offload(
    model: _Module,
    bits: int = 8,
    *,
    npu: NPU | None = None,
    calibration: Any = None,
    skip: Iterable[str] = (),
) -> _Module:
    """Move a PyTorch model's linear layers to one NPU, in place. Returns the model.

    The layers keep their hooks and parametrisations, and follow later changes of their weights.
    `calibration` is a typical input of the model: a tensor, a tuple of arguments or a dict of keywords.
    `skip` names modules to leave on the host. Pass `npu` to read its cycles and its profile afterwards.
    """
    if importlib.util.find_spec("torch") is None:
        raise Error("offload needs PyTorch, which is not installed: pip install torch")
    from wavetank.npu.compiler import pytorch

    return cast(_Module, pytorch.offload(model, bits, npu or NPU(), calibration, skip))
