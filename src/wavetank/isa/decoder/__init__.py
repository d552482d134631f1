"""Bytes to instructions."""

from collections.abc import Callable

from wavetank.isa.decoder import graphics, image, matrix, memory, scalar, vector, vop3
from wavetank.isa.decoder.reader import Bytes, InstructionSet, Reader, Undecodable
from wavetank.isa.instruction import Instruction, Pipe
from wavetank.isa.opcodes import Opcode

__all__ = ["Bytes", "InstructionSet", "Undecodable", "read"]


def _packed_or_matrix(reader: Reader) -> Instruction:
    return matrix.product(reader) if reader.opcode.form.pipe is Pipe.MATRIX else vop3.vop3p(reader)


_FAMILIES: dict[str, Callable[[Reader], Instruction]] = {
    **dict.fromkeys(("SOP1", "SOP2", "SOPC", "SOPK", "SOPP"), scalar.alu),
    "SMEM": scalar.memory,
    **dict.fromkeys(("VOP1", "VOP2", "VOPC"), vector.short),
    "VOPD": vector.dual,
    "VOP3": vop3.vop3,
    "VOP3P": _packed_or_matrix,
    "VOP3PX2": matrix.scaled_mfma,
    "VINTERP": vop3.vinterp,
    "DS": memory.lds,
    **dict.fromkeys(("FLAT", "GLOBAL", "SCRATCH"), memory.flat),
    **dict.fromkeys(("MUBUF", "MTBUF"), memory.buffer),
    "MIMG": image.image,
    "EXP": graphics.export,
    **dict.fromkeys(("VINTRP", "LDSDIR"), graphics.interpolation),
}


def read(data: Bytes, offset: int, isa: InstructionSet, wave: int) -> tuple[Instruction, Opcode]:
    """The instruction at `offset` and its row of the tables. Raises `Undecodable`."""
    reader = Reader(data, offset, isa, wave)
    return _FAMILIES[reader.encoding](reader), reader.opcode
