"""What the backend and the checks must know of each of PyTorch's operators."""

import enum
import importlib.util
import re
from pathlib import Path


class Trait(enum.IntFlag):
    """backend.cpp has the first four too."""

    CHECKS_EVERY_DEVICE = 1  # It does not even take a scalar that is on the CPU.
    ONLY_METADATA = 2  # It touches no element itself, so the CPU's code serves any device.
    COPIES = 4
    TAKES_CPU_TENSORS = 8  # Such as lengths.
    USES_EVERY_ELEMENT = 16  # Each element of its inputs reaches its result.
    OVERWRITES = 32  # It works in place, and reads nothing of what was there.


_METADATA = re.compile(
    r"is_set_to|set_|_nested_(tensor_(size|strides|storage_offsets)|view_from_buffer)|_nnz|_dim[IV]"
    r"|(sparse|dense)_dim|is_coalesced|_coalesced_|_sparse_co\w+_with_dims\w*|sparse_resize\w*|is_same_size"
    r"|(resize_as|copy_sparse_to)_sparse_|empty|empty_like|resize_|_efficientzerotensor|is_pinned|_pin_memory"
)
_SELECTING = re.compile(r"(where|masked_fill|nan_to_num|clone|fill|nan\w+|fmax|fmin)_?")
# Not addmm and its kin: with a beta of 0, their first argument is often `torch.empty`.
_PRODUCTS = re.compile(r"b?mm|mv|dot|equal|_(log_)?softmax|native_layer_norm|convolution")
_OVERWRITING = re.compile(r"(copy|fill|zero|uniform|normal|bernoulli|random|exponential|cauchy|geometric)_")


def declarations() -> dict[str, str]:
    """Each operator's entry in the release's own native_functions.yaml, by its name and overload."""
    spec = importlib.util.find_spec("torchgen")
    assert spec is not None and spec.origin is not None
    text = (Path(spec.origin).parent / "packaged/ATen/native/native_functions.yaml").read_text("utf-8")
    return {entry.partition("(")[0]: entry for entry in text.split("\n- func: ")[1:]}


def only_for_cpu(declared: dict[str, str]) -> set[str]:
    """Those that no GPU has, such as `histogram`."""

    def has_no_other(text: str) -> bool:
        delegate = re.search(r"\n  structured_delegate: (\S+)", text)
        keys = " ".join(re.findall(r"\n    ([\w, ]+): ", declared[delegate[1]] if delegate else text))
        return bool(re.search(r"\bCPU\b", keys)) and not re.search(r"\bCUDA\b|Composite|Generic", keys)

    return {name for name, text in declared.items() if has_no_other(text)}


def of(name: str, declaration: str) -> Trait:
    stem, signature = name.partition(".")[0], declaration.partition("\n")[0]
    if _METADATA.fullmatch(stem) or re.search(r"-> Tensor\(a\)", signature):
        return Trait.ONLY_METADATA
    traits = Trait(0) if "device_check: NoCheck" in declaration else Trait.CHECKS_EVERY_DEVICE
    if "ctc_loss" in stem or stem.startswith("_nested"):
        traits |= Trait.TAKES_CPU_TENSORS
    is_tagged = re.search(r"\n  tags:.*\b(pointwise|reduction)\b", declaration)
    if (is_tagged and not _SELECTING.fullmatch(stem)) or _PRODUCTS.fullmatch(stem):
        traits |= Trait.USES_EVERY_ELEMENT
    if _OVERWRITING.fullmatch(stem):
        traits |= Trait.OVERWRITES
    return traits
