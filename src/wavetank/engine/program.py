"""Translates a kernel's machine code to ops, as much of it as waves can reach."""

import functools
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from numpy.typing import NDArray

from wavetank import isa
from wavetank.binary import CodeObject, KernelInfo
from wavetank.code import graph, independence
from wavetank.engine.memory.allocation import Allocation, untouched
from wavetank.isa.effects import Operation
from wavetank.native import Array
from wavetank.semantics import form, handlers, mode, splitting
from wavetank.semantics.inlining import Step
from wavetank.semantics.state import OP_BYTES, OP_PARAMETERS, Op, Table
from wavetank.support.errors import Error, KernelFault

_PRELOAD_PROLOGUE = 256  # Bytes that load the arguments where the firmware cannot. We skip them, as it does.

P = ParamSpec("P")
T = TypeVar("T")
_Split = tuple[form.Form, list[int]]


def text_of(code: CodeObject, image: Allocation) -> bytes:
    """The image up to its last instruction."""
    return image.data[: max(span.stop for span in code.code)].tobytes()


class Program:
    """One kernel of a loaded code object. Addresses count from the start of the object's image."""

    def __init__(
        self,
        code: CodeObject,
        image: Allocation,
        kernel: KernelInfo,
        target: isa.Target,
        text: bytes | None = None,
    ) -> None:
        """`text` is what `text_of` gave for the image. A library's kernels share it, as it may be huge."""
        self.code, self.image, self.kernel, self.target = code, image, kernel, target
        self.entry = kernel.entry + (_PRELOAD_PROLOGUE if kernel.descriptor.preload_dwords else 0)
        # What has been decoded so far, by `Op.index`. The lists only grow.
        self.instructions: list[isa.Instruction] = []
        self.addresses: list[int] = []
        self.tables: Array[Table | None] = Array.zeros(Table | None, mode.TABLES)
        self.steps: dict[int, Step] = {}  # By position: what has been translated for the kernel's first MODE.
        self._derived: dict[object, Any] = {}
        self._indices: dict[int, int] = {}
        self._forms: dict[tuple[bytes, form.Setting], _Split] = {}
        self._start, self._end = min(span.start for span in code.code), max(span.stop for span in code.code)
        self._bytes = text or text_of(code, image)
        self._decoder = graph.Decoder(self._bytes, target, kernel.descriptor.wave)

    def derived(
        self, factory: Callable[Concatenate["Program", P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """What `factory(program, ...)` gave when it was first asked for, kept for as long as the program is.

        The factory alone is the key, so it is a class or a named function, and its other arguments, such as
        the chip, are the same in every call. A result that kept the program would delay its being freed.
        """
        if factory not in self._derived:
            self._derived[factory] = factory(self, *args, **kwargs)
        found: T = self._derived[factory]
        return found

    def table(self, index: int) -> Table:
        """The translation for a `mode.table_index`."""
        if (table := self.tables[index]) is None:
            size = self._end - self._start & ~3
            # The spare ops catch a wave that runs off the end, or a kernel that starts there.
            storage = untouched((size + _PRELOAD_PROLOGUE + 4) // 4 * OP_BYTES, "translated code")
            ops: Array[Op] = Array.over(Op, storage)
            table = self.tables[index] = Table(start=self.image.address + self._start, size=size, ops=ops)
        return table

    def op(self, table: Table, address: int) -> Op:
        return table.ops[(address - self._start) // 4]

    def address_of(self, table: Table, op: Op) -> int:
        return self._start + (op.address - table.ops.address) // OP_BYTES * 4

    def instruction_of(self, step: Step) -> isa.Instruction:
        return self.instructions[self._indices[self._start + 4 * step.position]]

    @functools.cached_property
    def _reachable(self) -> list[isa.Instruction]:
        return independence.reachable(self.entry, self.decode)

    @functools.cached_property
    def is_independent(self) -> bool:
        return independence.is_independent(self._reachable)

    @functools.cached_property
    def loads_to_lds(self) -> bool:
        return any(each.effects.direct_lds for each in self._reachable)

    def text(self, address: int) -> str:
        if address >= self._end:
            return "past the end of the code"
        return isa.text(self._bytes, address, self.target, self.kernel.descriptor.wave)

    def translate(self, table_index: int, address: int) -> None:
        """Translate from an address on, through every branch. Raises only for the first instruction.

        Whatever cannot run stays untranslated, so that it is an error only if a wave gets there.
        """
        table, descriptor = self.table(table_index), self.kernel.descriptor
        sizes = descriptor.wave, descriptor.vgprs, descriptor.accum_offset
        setting = form.Setting(self.target.name, *sizes, mode.from_table_index(table_index))
        rows = table.ops.numpy()
        found = self._untranslated(address, setting, rows["handler"])
        built = handlers.addresses([shape for shape, _ in found.values()])
        for (place, (shape, parameters)), handler in zip(found.items(), built, strict=True):
            position = (place - self._start) // 4
            padded = parameters + [0] * (OP_PARAMETERS - len(parameters))
            rows[position] = handler, self._indices[place], 0, 0, padded
            if table_index == mode.table_index(descriptor.mode):
                self.steps[position] = Step(position, shape, tuple(parameters), 0, False)

    def _untranslated(self, entry: int, setting: form.Setting, done: NDArray[Any]) -> dict[int, _Split]:
        found = {entry: self._split(entry, setting)}

        def if_new(address: int) -> isa.Instruction | None:
            if address != entry:
                if done[(address - self._start) // 4]:
                    return None
                try:
                    found[address] = self._split(address, setting)
                except Error:
                    return None
            return self.instructions[self._indices[address]]

        return {address: found[address] for address, _ in graph.reachable(entry, if_new, _in_same_mode)}

    def _split(self, address: int, setting: form.Setting) -> _Split:
        if address not in self._indices:
            self.instructions.append(self.decode(address))
            self._indices[address] = len(self.addresses)
            self.addresses.append(address)
        instruction = self.instructions[self._indices[address]]
        target = instruction.target(address)
        if not self._start <= (address + instruction.size if target is None else target) <= self._end:
            raise KernelFault("its target lies outside the code")
        key = self._bytes[address : address + instruction.size], setting
        if key not in self._forms:
            self._forms[key] = splitting.split(instruction, setting)
        return self._forms[key]

    def decode(self, address: int) -> isa.Instruction:
        if not self._start <= address < self._end:
            raise KernelFault("the wave ran past the end of the code, as s_endpgm is missing")
        return self._decoder.decode(address)


def _in_same_mode(address: int, instruction: isa.Instruction) -> list[int]:
    """What follows a change of MODE belongs to the table of the new value, which only a wave can tell."""
    return [] if instruction.effects.operation is Operation.SET_MODE else graph.onward(address, instruction)
