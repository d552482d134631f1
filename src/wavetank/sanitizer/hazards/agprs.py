"""The wait states around moves to and from AGPRs, where those are a file of their own, as on CDNA 1."""

from collections.abc import Callable

from wavetank.code.listing import Line
from wavetank.isa.instruction import Kind
from wavetank.isa.registers import EXEC, VGPRS


def written(line: Line) -> int:
    """The AGPR that a move writes."""
    return 0 if line.is_matrix else _agprs(line, "dst")


def is_move(line: Line) -> bool:
    return bool(written(line) or _read(line))


def _read(line: Line) -> int:
    return 0 if line.is_matrix else _agprs(line, "src0")


def _agprs(line: Line, *roles: str) -> int:
    return line.role(*(x.role for x in line.instruction.operands if x.role in roles and x.kind is Kind.AGPR))


def _valu_writes(line: Line) -> int:
    return line.writes if line.is_valu and not line.is_matrix else 0


_FRESH = "an AGPR that v_accvgpr_write has just written"

# As those of `wait_states`.
DEPENDENCIES: dict[str, tuple[str, Callable[[Line], int], Callable[[Line], int]]] = {
    "vgpr_to_agpr": (
        "v_accvgpr_write reads a VGPR that a VALU instruction has just written",
        _valu_writes,
        lambda line: line.sources & VGPRS if written(line) else 0,
    ),
    "exec_to_agpr": (
        "v_accvgpr_write follows a VALU write of EXEC",
        lambda line: _valu_writes(line) & EXEC,
        lambda line: EXEC if written(line) else 0,
    ),
    "agpr_to_c": (
        f"a matrix instruction accumulates on {_FRESH}",
        written,
        lambda line: _agprs(line, "src2") if line.is_matrix else 0,
    ),
    "agpr_to_factor": (
        f"a matrix instruction multiplies {_FRESH}",
        written,
        lambda line: _agprs(line, "src0", "src1") if line.is_matrix else 0,
    ),
    "agpr_to_vgpr": (f"v_accvgpr_read reads {_FRESH}", written, _read),
    "agpr_to_memory": (
        "a memory instruction reads a VGPR that v_accvgpr_read has just written",
        lambda line: line.results if _read(line) else 0,
        lambda line: line.sources if line.is_vmem or line.is_lds else 0,
    ),
}
