"""The private arrays that debug information places in functions' frames, and the columns of instructions."""

from collections.abc import Iterable, Iterator
from typing import Any

from elftools.dwarf.compileunit import CompileUnit
from elftools.dwarf.die import DIE
from elftools.dwarf.dwarf_expr import DWARFExprParser

from wavetank.binary import dwarf_lines, dwarf_types
from wavetank.binary.dwarf import follow, ranges, value

_FUNCTIONS = ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine")
_NAMED = ("DW_TAG_variable", "DW_TAG_formal_parameter")
_IN_FRAME, _IN_REGISTER = 0x91, 0x90  # DW_OP_fbreg and DW_OP_regx.
_IN_SPACE = ["DW_OP_swap", "DW_OP_xderef"]
_FIRST_SGPR = 32


def extract(units: Iterable[CompileUnit]) -> dict[str, Any]:
    """As `frames.Frames` takes it."""
    scopes, columns = list[Any](), list[Any]()
    for unit in units:
        functions = (each for each in unit.iter_DIEs() if each.tag == _FUNCTIONS[0] and value(each, "low_pc"))
        found = [scope for each in functions for scope in _scopes(each, each)]
        if any(array for *_, names in found for array in names.values()):
            scopes += found
            columns += dwarf_lines.columns(unit)
    return {"scopes": scopes, "columns": sorted(columns)}


def _scopes(scope: DIE, function: DIE) -> Iterator[tuple[Any, ...]]:
    """Outer ones first."""
    children = list(scope.iter_children())
    names = {dwarf_types.name_of(each): _array(each, function) for each in children if each.tag in _NAMED}
    if any(names.values()):
        names |= dict.fromkeys(names.keys() & set(_inner_names(follow(scope, "abstract_origin") or scope)))
    yield list(ranges(scope)), scope.tag in _FUNCTIONS, names
    for child in children:
        if child.tag in ("DW_TAG_lexical_block", _FUNCTIONS[1]):
            yield from _scopes(child, function)


def _inner_names(scope: DIE) -> Iterator[str]:
    """Such a name may hide an outer array's in a block that an inlined copy leaves out."""
    for block in (each for each in scope.iter_children() if each.tag == "DW_TAG_lexical_block"):
        yield from (dwarf_types.name_of(each) for each in block.iter_children() if each.tag in _NAMED)
        yield from _inner_names(block)


def _array(variable: DIE, function: DIE) -> tuple[Any, ...] | None:
    offset = _operand(variable, "location", _IN_FRAME)
    shape = None if offset is None else dwarf_types.shape_of(variable)
    if shape is None or shape[0] != "array":
        return None
    base = _operand(function, "frame_base", _IN_REGISTER)
    register = None if base is None else base - _FIRST_SGPR
    return dwarf_types.name_of(variable), shape, value(function, "low_pc"), offset, register


def _operand(entry: DIE, attribute: str, opcode: int) -> int | None:
    """Of an expression that is this one operation, perhaps with an address space."""
    code = value(entry, attribute)
    if not isinstance(code, list) or code[:1] != [opcode]:
        return None
    first, *rest = DWARFExprParser(entry.cu.structs).parse_expr(code)
    return int(first.args[0]) if not rest or [each.op_name for each in rest[1:]] == _IN_SPACE else None
