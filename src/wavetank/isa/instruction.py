"""A decoded instruction, in terms that are the same on every target."""

from collections.abc import Mapping
from enum import Enum, IntEnum
from typing import NamedTuple

from wavetank.isa.effects import Effects


class Kind(Enum):
    """Where an operand lives."""

    VGPR = "vgpr"
    AGPR = "agpr"
    SGPR = "sgpr"  # Any scalar register; `Scalar` numbers the named ones.
    CONSTANT = "constant"  # Inline or literal.
    SPECIAL = "special"  # A read-only source; see `Special`.


class Scalar(IntEnum):
    """Numbers of the named scalar registers. Targets encode them differently; these are gfx10's."""

    VCC = 106
    TTMP = 108
    M0 = 124
    NULL = 125
    EXEC = 126
    # gfx10 has no operand code for those below.
    FLAT_SCRATCH = 128
    XNACK_MASK = 130
    TBA = 132
    TMA = 134
    SCC = 136  # Only in `implicit_reads` and `implicit_writes`.


class Special(IntEnum):
    """Read-only sources, by their operand code."""

    SHARED_BASE = 235
    SHARED_LIMIT = 236
    PRIVATE_BASE = 237
    PRIVATE_LIMIT = 238
    POPS_EXITING_WAVE_ID = 239
    VCCZ = 251
    EXECZ = 252
    SCC = 253
    LDS_DIRECT = 254


class Select(IntEnum):
    """The part of a dword that an SDWA operand uses."""

    BYTE_0 = 0
    BYTE_1 = 1
    BYTE_2 = 2
    BYTE_3 = 3
    WORD_0 = 4
    WORD_1 = 5
    DWORD = 6


class Pipe(Enum):
    """The hardware that executes an instruction, and its rate class there."""

    SALU = "salu"
    BRANCH = "branch"  # Anything that may change the PC.
    CONTROL = "control"  # Waits, barriers, hints and messages: they need no execution unit.
    SMEM = "smem"
    VALU = "valu"
    VALU_64 = "valu_64"  # 64-bit integer shifts and compares.
    VALU_QUARTER = "valu_quarter"  # 32-bit integer multiplies and the like.
    TRANS = "trans"
    DOUBLE = "double"
    DOUBLE_TRANS = "double_trans"
    MATRIX = "matrix"
    LDS = "lds"
    VMEM = "vmem"
    EXPORT = "export"


class Operand(NamedTuple):
    """One register, register tuple or constant, with the modifiers that apply to it alone.

    Roles, whatever the encoding:

    dst               The result, also of a load, a returning atomic, or v_readlane (an SGPR).
    sdst              A vector instruction's lane mask: a compare's result or a carry, VCC if implied.
    src0, src1, src2  ALU inputs. Implied ones are listed too: the VCC of v_cndmask and of a carry, and
                      the accumulator of v_fmac, are src2. v_fmamk and v_fmaak are src0 * src1 + src2.
                      SOPK's register is src0 where it is read and dst where it is written.
    scale0, scale1    The block scales of a matrix product's A and B.
    addr              The address VGPRs of a memory instruction.
    base              Its scalar base: SMEM's sbase, FLAT's saddr, a buffer's or an image's descriptor.
    soffset           Its scalar offset.
    data, data1       What a store or an atomic sends.

    An image also has a sampler and, if its addresses are not sequential, addr1, addr2 and so on.
    An operand that is switched off is absent.

    A constant in a slot of several elements (a matrix's src2, packed f32) has the value of one element.
    A 16-bit constant keeps its whole dword where op_sel or SDWA picks a part of it. NULL has its slot's
    `dwords`, but is no part of EXEC.
    """

    role: str
    kind: Kind
    number: int = 0  # The first register, or a `Special`.
    dwords: int = 1
    value: int = 0  # A constant's unsigned bits at the operand's width: 1.0 as f16 is 0x3c00.
    literal: bool = False
    neg: bool = False  # For packed math, of the low half.
    neg_hi: bool = False
    abs: bool = False
    sext: bool = False
    op_sel: bool = False  # The high half: by op_sel, or as the ".h" of a true 16-bit register.
    op_sel_hi: bool = False
    select: Select = Select.DWORD
    bits: tuple[int, int] | None = None  # The position and width of its field; None if implied.
    code: int = 0  # A constant as it is encoded: its operand code, or the dword of a literal.


class Instruction(NamedTuple):
    """What one instruction does, apart from how it is printed."""

    mnemonic: str  # As LLVM spells it on this target, without _e32, _e64, _sdwa or _dpp.
    encoding: str  # SOP2, VOP3, DS, GLOBAL, MUBUF and so on.
    size: int  # In bytes, with any literal.
    pipe: Pipe
    effects: Effects
    operands: tuple[Operand, ...]
    # Fields that are no operand, by LLVM's names: simm16 (unsigned), offset (in bytes, signed where the
    # field is), offset0, offset1, clamp, omod, glc, dpp_ctrl, dpp8, dst_unused and so on. A missing one is 0,
    # except that dpp_ctrl and dpp8 are present exactly in those forms.
    modifiers: Mapping[str, int]
    implicit_reads: tuple[Scalar, ...] = ()  # EXEC, VCC, M0, SCC and FLAT_SCRATCH, where no operand has them.
    implicit_writes: tuple[Scalar, ...] = ()
    partner: "Instruction | None" = None  # The Y half of a VOPD pair, whose X half this is.

    def operand(self, role: str) -> Operand | None:
        return next((operand for operand in self.operands if operand.role == role), None)

    def target(self, address: int) -> int | None:
        """Where a direct branch or call at that address leads."""
        distance = self.modifiers.get("branch")
        return None if distance is None else address + self.size + distance

    @property
    def halves(self) -> tuple["Instruction", ...]:
        """Itself, and the other half if it is a VOPD pair."""
        return (self, self.partner) if self.partner else (self,)

    @property
    def reads(self) -> tuple[Operand, ...]:
        own = tuple(operand for operand in self.operands if operand.role not in ("dst", "sdst"))
        return own + self.partner.reads if self.partner else own

    @property
    def writes(self) -> tuple[Operand, ...]:
        own = tuple(operand for operand in self.operands if operand.role in ("dst", "sdst"))
        return own + self.partner.writes if self.partner else own
