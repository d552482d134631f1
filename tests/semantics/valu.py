"""Writes one vector instruction with any operands and modifiers, and says what it should do to a wave."""

import re
from dataclasses import dataclass, field, replace

from tests.semantics import samples
from tests.semantics.bench import CDNA, kernel
from tests.semantics.bench.wave import registers
from tests.semantics.reference import approximate, arithmetic, bits, convert, division, integer, minifloats
from tests.semantics.reference.floats import DEFAULT, Mode
from tests.semantics.reference.operation import HIDDEN, OPERATIONS, Setting, evaluate, width
from tests.semantics.spelling import present

FAMILIES = (approximate, arithmetic, convert, division, integer)  # Importing them fills OPERATIONS.
SELECTS = {f"BYTE_{i}": (8 * i, 8) for i in range(4)} | {
    "WORD_0": (0, 16),
    "WORD_1": (16, 16),
    "DWORD": (0, 32),
}
_OMODS = {1: "", 2: " mul:2", 4: " mul:4", 0.5: " div:2"}
# On gfx9 the older 16-bit instructions clear the high half, and these keep it: LLVM's zeroesHigh16BitsOfDest.
_KEEPS_ON_GFX9 = (
    r"v_(mad|mac|madak|madmk|fma|div_fixup|m..3)_[fiu]16|v_(add|sub)_i16|v_cvt_(pk|sr)_(fp8|bf8|b?f16)_f32"
    r"|v_ashr_pk_.*"
)


@dataclass(frozen=True)
class Operand:
    """A register of file v or s, or a constant, which has its text as its file."""

    number: int = 0
    file: str = "v"
    value: int | None = None
    neg: bool = False
    abs: bool = False
    high: bool = False
    select: str = "DWORD"
    sext: bool = False


def constant(text, value, **modifiers):
    return Operand(file=str(text), value=value, **modifiers)


@dataclass(frozen=True)
class Use:
    """A source that `sources` leaves out is a VGPR of its own."""

    mnemonic: str
    suffix: str = ""  # _e64, _sdwa, _dpp or _e64_dpp.
    dst: Operand = Operand()
    sources: dict = field(default_factory=dict)
    clamp: bool = False
    omod: float = 1
    mode: Mode = DEFAULT
    unused: str = "PAD"
    dpp: object = None


def source(index, **modifiers):
    return Operand(4 + 2 * index, **modifiers)


def operation_of(target, mnemonic):
    if target == "gfx803":  # Later targets put "co" in the names of these, and gave the names to new ones.
        mnemonic = re.sub(r"^(v_(add|sub|subrev))_u32", r"\1_co_u32", mnemonic)
    own = (approximate.ON_CDNA if target in CDNA else {}) | minifloats.ON_TARGET.get(target, {})
    return own.get(mnemonic) or OPERATIONS[mnemonic]


def sweep(bench, use, count=512, **changes):
    """Waves that try `count` sets of inputs, and then waves with lanes switched off."""
    instruction = Instruction(bench, replace(use, **changes))
    rows = samples.rows(instruction.sampled_types, count * bench.depth)
    lanes = bench.lanes
    for start in range(0, len(rows), lanes):
        instruction.apply(bench.wave(), rows[start : start + lanes])
    for exec in (bench.some_lanes(), 0):
        instruction.apply(bench.wave(exec), bench.random.sample(rows, lanes))


def issue_together(w, halves):
    """A VOPD pair, in which both read before either writes."""
    texts = [half.text.replace("v_", "v_dual_", 1).removesuffix(", vcc_lo") for half in halves]
    w.execute(" :: ".join(texts))
    for half, results in [(half, half.results(w)) for half in halves]:
        half.store(w, *results)


class Instruction:
    def __init__(self, bench, use):
        if "dot2acc" not in use.mnemonic:  # That may only be half of a VOPD pair.
            (mnemonic,) = present(bench.target, use.mnemonic)
            use = replace(use, mnemonic=mnemonic)
        self.bench, self.use, self.operation = bench, use, operation_of(bench.target, use.mnemonic)
        operation = self.operation
        self.types = {i: type for i, type in enumerate(operation.sources) if type not in (*HIDDEN, "mask")}
        self.sampled_types = tuple(self.types.values())
        self.sources = {index: use.sources.get(index, source(index)) for index in self.types}
        if operation.accumulates:
            self.sources[max(self.types)] = use.dst
        if operation.literal is not None and operation.literal not in use.sources:
            value = 0xC2F7 if width(operation.results[0]) == 16 else 0xC05EDCBA
            self.sources[operation.literal] = constant(hex(value), value)
        self.is_long = "e64" in use.suffix
        self.writes_exec = use.mnemonic.startswith("v_cmpx")
        self.writes_mask = "mask" in operation.results and not (self.writes_exec and bench.generation >= 10)
        self.mask_out, self.mask_in = (0, 2) if self.is_long else (kernel.VCC, kernel.VCC)
        self.text = self._text()

    def apply(self, w, rows):
        self.set_inputs(w, rows)
        w.execute(self.text)
        self.store(w, *self.results(w))
        w.inert = self.use.mnemonic.startswith("v_cmpx_t")  # From gfx10 on it writes only EXEC, as it was.

    def set_inputs(self, w, rows):
        w.mode = self.use.mode.bits
        for (index, type), column in zip(self.types.items(), zip(*rows, strict=True), strict=True):
            operand = self.sources[index]
            shift, size = self._field(operand, type)
            if operand.file == "v":
                w.set_vector(operand.number, column, size, shift)
            elif operand.file == "s":
                w.set_scalar(operand.number, self.bench.random.choice(column) << shift, _dwords(type))

    def results(self, w):
        """Each result in every lane, and the lanes that take part."""
        use, lanes = self.use, w.active
        columns = [self._read(w, index, type) for index, type in enumerate(self.operation.sources)]
        if use.dpp:
            columns[0], lanes = use.dpp.fetch(columns[0], w.exec)
        for index, operand in self.sources.items():
            sign = 1 << width(self.types[index]) - 1
            if operand.abs or operand.neg:
                columns[index] = [a & ~(sign * operand.abs) ^ sign * operand.neg for a in columns[index]]
        generation = (
            self.bench.generation if self.operation.selects or self.bench.generation == 12 else 0
        )  # Others share a cache.
        setting = Setting(generation, use.mode, use.clamp, use.omod)
        rows = [evaluate(self.operation, setting, row) for row in zip(*columns, strict=True)]
        return list(zip(*rows, strict=True)), lanes

    def store(self, w, results, lanes):
        for type, values in zip(self.operation.results, results, strict=True):
            if type != "mask":
                self._write(w, type, values, lanes)
                continue
            passed = [lane for lane in lanes if values[lane]]
            for number in [self.mask_out] * self.writes_mask + [kernel.EXEC] * self.writes_exec:
                w.set_mask(number, passed)

    def _field(self, operand, type):
        shift, size = SELECTS[operand.select]
        return shift + 16 * operand.high, width(type) if size == 32 else min(size, width(type))

    def _read(self, w, index, type):
        if type in ("mask", "vcc"):
            return bits.split(w.scalar(self.mask_in if type == "mask" else kernel.VCC, 2), 1, w.lanes)
        if type in HIDDEN:
            return range(w.lanes) if type == "lane" else [None] * w.lanes
        operand = self.sources[index]
        if operand.file == "v":
            values = w.vector(operand.number, _dwords(type))
        else:
            values = [
                w.scalar(operand.number, _dwords(type)) if operand.file == "s" else operand.value
            ] * w.lanes
        shift, size = self._field(operand, type)
        if operand.sext:
            return [bits.signed(value >> shift, size) % (1 << width(type)) for value in values]
        mask = (1 << size) - 1
        return [value >> shift & mask for value in values]

    def _write(self, w, type, values, lanes):
        use, size = self.use, width(type)
        if use.suffix == "_sdwa":
            shift, selected = SELECTS[use.dst.select]
            if use.unused == "SEXT":
                values, selected = [bits.signed(value, selected) for value in values], 32 - shift
            clears, size = use.unused != "PRESERVE", selected if use.unused == "SEXT" else min(size, selected)
        else:
            shift, generation = 16 * use.dst.high, self.bench.generation
            keeps = generation >= 10 or (generation == 9 and re.fullmatch(_KEEPS_ON_GFX9, use.mnemonic))
            clears = size < 32 and not keeps
        if clears:
            w.set_vector(use.dst.number, [0] * w.lanes, lanes=lanes)
        w.set_vector(use.dst.number, values, size, shift, lanes)

    def _text(self):
        use, operation, bench = self.use, self.operation, self.bench
        mask_out, mask_in = (bench.mask(0), bench.mask(2)) if self.is_long else (bench.vcc, bench.vcc)
        has_dst = operation.results[0] != "mask"
        printed = list(self.sources.items())[: -1 if operation.accumulates else None]
        operands = [self._operand(use.dst, operation.results[0])] if has_dst else []
        operands += [mask_out] * self.writes_mask
        operands += [self._operand(operand, self.types[index]) for index, operand in printed]
        operands += [mask_in] * ("mask" in operation.sources)
        text = f"{use.mnemonic}{use.suffix} {', '.join(operands)}"
        halves = [operand.high for operand in (*self.sources.values(), use.dst)]
        if any(halves) and bench.generation < 11:
            text += f" op_sel:[{','.join(str(int(half)) for half in halves)}]"
        text += " clamp" * use.clamp + _OMODS[use.omod]
        if use.suffix == "_sdwa":
            text += f" dst_sel:{use.dst.select} dst_unused:UNUSED_{use.unused}" * has_dst
            text += "".join(f" src{index}_sel:{operand.select}" for index, operand in printed)
        return f"{text} {use.dpp}" if use.dpp else text

    def _operand(self, operand, type):
        text = (
            registers(operand.number, _dwords(type), operand.file) if operand.value is None else operand.file
        )
        if self.bench.generation >= 11 and operand.file == "v" and self._is_half(type):
            text += ".h" if operand.high else ".l"
        for name in ("sext", "abs", "neg"):
            text = f"{name}({text})" if getattr(operand, name) else text
        return text

    def _is_half(self, type):
        mnemonic = self.use.mnemonic
        if "class" in mnemonic:
            return mnemonic.endswith("16")
        return width(type) == 16 or (mnemonic.startswith("v_align") and width(type) == 8)


def _dwords(type):
    return max(width(type) // 32, 1)
