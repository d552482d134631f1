"""The declared types of parameters and variables."""

from collections.abc import Iterable, Iterator
from typing import Any

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE

from wavetank.binary import shapes
from wavetank.binary.dwarf import follow, text, value
from wavetank.binary.shapes import Parameter, Shape

_POINTERS = {"DW_TAG_pointer_type", "DW_TAG_reference_type", "DW_TAG_rvalue_reference_type"}
_RECORDS = {"DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type"}
_ALIASES = {
    "DW_TAG_typedef",
    "DW_TAG_const_type",
    "DW_TAG_volatile_type",
    "DW_TAG_restrict_type",
    "DW_TAG_atomic_type",
}
# By DW_ATE number.
_ENCODINGS = {2: "bool", 3: "complex", 4: "float", 5: "int", 6: "int", 7: "uint", 8: "uint", 16: "uint"}
_MAX_SCALAR_BYTES = 8


def extract(units: Iterable[CompileUnit]) -> dict[str, Any]:
    functions, variables = {}, {}
    for unit in units:
        for entry in _members(unit.get_top_DIE()):
            if entry.tag == "DW_TAG_subprogram" and value(entry, "low_pc") is not None:
                functions[_symbol(entry)] = [_parameter(child) for child in _formal_parameters(entry)]
            elif entry.tag == "DW_TAG_variable":
                variables[_symbol(entry)] = shape_of(entry)
    return {"functions": functions, "variables": variables}


def _members(scope: DIE) -> Iterator[DIE]:
    for entry in scope.iter_children():
        if entry.tag == "DW_TAG_namespace":
            yield from _members(entry)
        else:
            yield entry


def _origin(entry: DIE, attribute: str) -> DIE:
    """A definition leaves out what its declaration already says."""
    earlier = follow(entry, "abstract_origin") or follow(entry, "specification")
    return entry if earlier is None or value(entry, attribute) is not None else _origin(earlier, attribute)


def _declared(entry: DIE, attribute: str) -> DIE | None:
    return follow(_origin(entry, attribute), attribute)


def name_of(entry: DIE) -> str:
    return text(value(_origin(entry, "name"), "name"))


def shape_of(variable: DIE) -> Shape | None:
    return _shape(_declared(variable, "type"))


def _symbol(entry: DIE) -> str:
    return text(value(_origin(entry, "linkage_name"), "linkage_name")) or name_of(entry)


def _formal_parameters(function: DIE) -> Iterator[DIE]:
    for entry in (follow(function, "abstract_origin") or function).iter_children():
        if entry.tag == "DW_TAG_formal_parameter":
            yield entry


def _parameter(entry: DIE) -> Parameter:
    declared = _declared(entry, "type")
    kind, const = _resolve(declared)
    pointer = kind is not None and kind.tag in _POINTERS
    if kind is not None and pointer:
        kind, const = _resolve(follow(kind, "type"))
    return Parameter(name_of(entry) or None, _spell(declared), pointer, const, _shape(kind))


def _resolve(kind: DIE | None) -> tuple[DIE | None, bool]:
    """The type behind typedefs and qualifiers, and whether it is const."""
    if kind is None or kind.tag not in _ALIASES:
        return kind, False
    inner, const = _resolve(follow(kind, "type"))
    return inner, const or kind.tag == "DW_TAG_const_type"


def _spell(kind: DIE | None) -> str:
    if kind is None:
        return "void"
    if name := name_of(kind):
        return name
    if kind.tag in _RECORDS:
        return "struct"
    inner = _spell(follow(kind, "type"))
    if kind.tag in _POINTERS:
        return f"{inner}*"
    if kind.tag == "DW_TAG_array_type":
        return inner + "".join(f"[{count}]" for count in _counts(kind))
    return f"const {inner}" if kind.tag == "DW_TAG_const_type" and not inner.endswith("*") else inner


def _shape(kind: DIE | None) -> Shape | None:
    kind, _ = _resolve(kind)
    if kind is None:
        return None
    if kind.tag in _POINTERS:
        # LDS and scratch pointers have 32 bits. They are DWARF address spaces 3 and 5.
        return "uint32" if value(kind, "address_class") in (3, 5) else shapes.ADDRESS
    if kind.tag == "DW_TAG_base_type":
        return _scalar(kind)
    if kind.tag == "DW_TAG_enumeration_type":
        return _shape(follow(kind, "type")) or f"int{8 * value(kind, 'byte_size', 4)}"
    if kind.tag == "DW_TAG_array_type":
        shape = _shape(follow(kind, "type"))
        for count in reversed(_counts(kind)):
            shape = (shapes.vector if value(kind, "GNU_vector") else shapes.array)(shape, count)
        return shape
    if kind.tag in _RECORDS:
        return shapes.library_class(name_of(kind)) or _record(kind)
    return None


def _scalar(kind: DIE) -> Shape | None:
    family, size = _ENCODINGS.get(value(kind, "encoding")), value(kind, "byte_size", 0)
    if name_of(kind) == "__bf16":
        return "bfloat16"
    if family is None or size > _MAX_SCALAR_BYTES * (2 if family == "complex" else 1):
        return f"V{size}"
    return family if family == "bool" else f"{family}{8 * size}"


def _counts(kind: DIE) -> list[int]:
    bounds = [child for child in kind.iter_children() if child.tag == "DW_TAG_subrange_type"]
    return [value(bound, "count", value(bound, "upper_bound", -1) + 1) for bound in bounds]


def _record(kind: DIE) -> Shape | None:
    size = value(kind, "byte_size")
    if size is None:
        return None
    members: dict[str, tuple[str, int, Shape]] = {}
    for entry in kind.iter_children():
        if entry.tag not in ("DW_TAG_member", "DW_TAG_inheritance") or value(entry, "declaration"):
            continue
        offset, shape = value(entry, "data_member_location", 0), _shape(follow(entry, "type"))
        if shape is None or value(entry, "bit_size") is not None or not isinstance(offset, int):
            return f"V{size}"  # NumPy has no bit fields, so the record is plain bytes.
        # The members of a base class or of an anonymous struct count as the record's own.
        unnamed_record = not name_of(entry) and shape[0] == "struct"
        parts: Any = shape[2] if unnamed_record else [(name_of(entry) or "base", 0, shape)]
        for name, inner, part in parts:
            unique = f"{name}@{offset + inner}" if name in members else name
            members[unique] = (unique, offset + inner, part)
    return ("struct", size, tuple(members.values()))
