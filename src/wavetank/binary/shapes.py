"""The layout of a value, as plain data that can be cached, and its NumPy dtype.

A shape is a NumPy or ml_dtypes type name, ("array", shape, count) or
("struct", size, ((name, offset, shape), ...)).
"""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from wavetank.binary import names

if TYPE_CHECKING:
    import numpy

Shape = str | tuple[Any, ...]


class Parameter(NamedTuple):
    """A kernel parameter as declared. For a pointer, `shape` and `const` describe what it points to."""

    name: str | None
    type_name: str
    pointer: bool
    const: bool
    shape: Shape | None


ADDRESS = "uint64"

# fmt: off
_OPENCL_SCALARS = {
    "bool": "bool", "char": "int8", "uchar": "uint8", "short": "int16", "ushort": "uint16", "int": "int32",
    "uint": "uint32", "long": "int64", "ulong": "uint64", "half": "float16", "float": "float32",
    "double": "float64",
}
_CPP_SCALARS: dict[str, Shape] = {
    "bool": "bool", "char": "int8", "signed char": "int8", "unsigned char": "uint8", "char8_t": "uint8",
    "short": "int16", "unsigned short": "uint16", "char16_t": "uint16", "int": "int32", "wchar_t": "int32",
    "unsigned int": "uint32", "char32_t": "uint32", "long": "int64", "unsigned long": "uint64",
    "long long": "int64", "unsigned long long": "uint64", "float": "float32", "double": "float64",
    "_Float16": "float16", "half": "float16", "__bf16": "bfloat16", "std::bfloat16_t": "bfloat16",
    "std::byte": "uint8",
}
_LIBRARY_CLASSES: dict[str, Shape] = {
    "__half": "float16", "__half2": ("array", "float16", 2),
    "__hip_bfloat16": "bfloat16", "hip_bfloat16": "bfloat16", "__hip_bfloat162": ("array", "bfloat16", 2),
    "dim3": ("array", "uint32", 3),
    "complex<float>": "complex64", "complex<double>": "complex128",
}
_FP8 = {
    "e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2",
    "e4m3_fnuz": "float8_e4m3fnuz", "e5m2_fnuz": "float8_e5m2fnuz",
}
# fmt: on
_LIBRARY_CLASSES |= {f"__hip_fp8_{name}": shape for name, shape in _FP8.items()}
_LIBRARY_CLASSES |= {f"__hip_fp8x{n}_{name}": ("array", s, n) for name, s in _FP8.items() for n in (2, 4)}

_QUALIFIERS = r"(?:\s*(?:\bconst|\bvolatile|\brestrict|\bAS\d+|\bCL[a-z]+|\b_Atomic))*"
_MAX_TYPE_LENGTH = 400


def array(element: Shape | None, count: int) -> Shape | None:
    return None if element is None else ("array", element, count)


def vector(element: Shape | None, lanes: int) -> Shape | None:
    """A compiler's vector type. Three lanes take the room of four."""
    return array(element, 4 if lanes == 3 else lanes)


def library_class(name: str) -> Shape | None:
    """The shape of a HIP or C++ library class that stands for a number or a short vector."""
    if match := re.fullmatch(r"HIP_vector_type<([\w ]+), (\d{1,2})[uU]?>", name):
        element = _CPP_SCALARS.get(match[1])
        return element if match[2] == "1" else array(element, int(match[2]))
    return _LIBRARY_CLASSES.get(re.sub(r"^std::(__\w+::)?", "", name))


def from_opencl(name: str | None, type_name: str, const: bool) -> Parameter:
    """A parameter from the type name in OpenCL metadata, such as "float4*"."""
    pointer = type_name.endswith("*")
    element = type_name.removesuffix("*").strip()
    shape: Shape | None = ADDRESS if element.endswith("*") else None
    if match := re.fullmatch(r"([a-z]+)(2|3|4|8|16)?", element):
        shape = _OPENCL_SCALARS.get(match[1])
        if match[2]:
            shape = vector(shape, int(match[2]))
    return Parameter(name, f"const {type_name}" if const and pointer else type_name, pointer, const, shape)


def from_cpp(type_name: str) -> Parameter:
    """A parameter from a demangled type, such as "float const*"."""
    if len(type_name) > _MAX_TYPE_LENGTH:
        return Parameter(None, type_name, type_name.endswith(("*", "&")), False, None)
    element, _ = _unqualified(type_name)
    counts: list[str] = []
    if match := re.fullmatch(r"(.*) \([*&]\) ((?:\[\d+\])+)", element):
        element, counts, pointer = match[1], re.findall(r"\d+", match[2]), True
    elif pointer := element.endswith(("*", "&")):
        element = element[:-1]
    element, const = _unqualified(element)
    shape = _cpp_shape(element)
    for count in reversed(counts):
        shape = array(shape, int(count))
    if not counts:
        element = re.sub(r"HIP_vector_type<([\w ]+), (\d)u>", _vector_alias, element)
        type_name = f"{'const ' if const else ''}{element}{'*' if pointer else ''}"
    return Parameter(None, type_name, pointer, const, shape)


def _vector_alias(match: re.Match[str]) -> str:
    return match[1].replace("unsigned ", "u").replace(" ", "") + match[2]


def _unqualified(type_name: str) -> tuple[str, bool]:
    match = re.fullmatch(rf"(.*?)({_QUALIFIERS})\s*", type_name, re.DOTALL)
    assert match
    return match[1], "const" in match[2]


def _cpp_shape(type_name: str) -> Shape | None:
    if type_name.endswith("*"):
        return ADDRESS
    *element, last = names.split(type_name, " ")
    if match := re.fullmatch(r"vector\[(\d+)\]", last):
        return vector(_CPP_SCALARS.get(" ".join(element)), int(match[1]))
    return _CPP_SCALARS.get(type_name) or library_class(type_name)


def dtype(shape: Shape | None) -> "numpy.dtype[Any] | None":
    """None if the shape is unknown, or is one that NumPy cannot express."""
    try:
        return None if shape is None else _dtype(shape)
    except (ValueError, TypeError, OverflowError):
        return None


def _dtype(shape: Shape) -> "numpy.dtype[Any]":
    import numpy

    if isinstance(shape, str):
        if shape.startswith(("bfloat", "float8_")):
            import ml_dtypes

            return numpy.dtype(getattr(ml_dtypes, shape))  # type: ignore[no-any-return]
        return numpy.dtype(shape)
    if shape[0] == "array":
        element = _dtype(shape[1])
        return numpy.dtype((element.base, (shape[2], *element.shape)))
    _, size, members = shape
    return numpy.dtype(
        {
            "names": [name for name, _, _ in members],
            "offsets": [offset for _, offset, _ in members],
            "formats": [_dtype(member) for _, _, member in members],
            "itemsize": size,
        }
    )
