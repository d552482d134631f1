"""Translates a kernel's machine code to ops, as much of it as waves can reach."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from wavetank import isa
from wavetank.binary import CodeObject, KernelInfo
from wavetank.code import independence
from wavetank.engine.memory.address_space import Allocation, untouched
from wavetank.native import Array
from wavetank.semantics import form, handlers, mode
from wavetank.semantics.inlining import Step
from wavetank.semantics.registry import DEFINITIONS
from wavetank.semantics.state import OP_BYTES, OP_PARAMETERS, Op, Table
from wavetank.support.errors import Error, KernelFault

_PRELOAD_PROLOGUE = 256  # Bytes that load the arguments where the firmware cannot. We skip them, as it does.

P = ParamSpec("P")
T = TypeVar("T")


class Program:
    """One kernel of a loaded code object. Addresses count from the start of the object's image."""

    def __init__(self, code: CodeObject, image: Allocation, kernel: KernelInfo, target: isa.Target) -> None:
        self.code, self.image, self.kernel, self.target = code, image, kernel, target
        self.entry = kernel.entry + _PRELOAD_PROLOGUE * bool(kernel.descriptor.preload_dwords)
        # What has been decoded so far, by `Op.index`. The lists only grow.
        self.instructions: list[isa.Instruction] = []
        self.addresses: list[int] = []
        self.tables: Array[Table | None] = Array.zeros(Table | None, mode.TABLES)
        self.steps: dict[int, Step] = {}  # By position: what has been translated for the kernel's first MODE.
        self._derived: dict[object, Any] = {}
        self._indices: dict[int, int] = {}
        self._decoded: dict[bytes, isa.Instruction] = {}
        self._forms: dict[tuple[bytes, form.Setting], tuple[form.Form, list[int]]] = {}
        self._start, self._end = min(span.start for span in code.code), max(span.stop for span in code.code)
        self._bytes = image.data[: self._end].tobytes()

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

    @functools.cached_property
    def is_independent(self) -> bool:
        return independence.is_independent(self)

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
        setting = form.Setting(self.target.base, *sizes, mode.from_table_index(table_index))
        found = {address: self._split(address, setting)}
        pending, rows = self._successors(address), table.ops.numpy()
        done = rows["handler"]
        while pending:
            if (following := pending.pop()) not in found and not done[(following - self._start) // 4]:
                with suppress(Error):
                    found[following] = self._split(following, setting)
                    pending += self._successors(following)
        built = handlers.addresses([shape for shape, _ in found.values()])
        for (place, (shape, parameters)), handler in zip(found.items(), built, strict=True):
            position = (place - self._start) // 4
            padded = parameters + [0] * (OP_PARAMETERS - len(parameters))
            rows[position] = handler, self._indices[place], 0, 0, padded
            if table_index == mode.table_index(descriptor.mode):
                self.steps[position] = Step(position, shape, tuple(parameters), 0, False)

    def _split(self, address: int, setting: form.Setting) -> tuple[form.Form, list[int]]:
        if address not in self._indices:
            self.instructions.append(self.decode(address))
            self._indices[address] = len(self.addresses)
            self.addresses.append(address)
        instruction = self.instructions[self._indices[address]]
        if (
            not self._start
            <= address + instruction.size + instruction.modifiers.get("branch", 0)
            <= self._end
        ):
            raise KernelFault("its target lies outside the code")
        key = self._bytes[address : address + instruction.size], setting
        if key not in self._forms:
            self._forms[key] = form.split(instruction, setting)
        return self._forms[key]

    def decode(self, address: int) -> isa.Instruction:
        """No encoding is the start of another, so bytes that decoded once decode the same way again."""
        if not self._start <= address < self._end:
            raise KernelFault("the wave ran past the end of the code, as s_endpgm is missing")
        for size in (4, 8):
            if known := self._decoded.get(self._bytes[address : address + size]):
                return known
        instruction = isa.decode(self._bytes, address, self.target, self.kernel.descriptor.wave)
        self._decoded[self._bytes[address : address + instruction.size]] = instruction
        return instruction

    def _successors(self, address: int) -> list[int]:
        instruction = self.instructions[self._indices[address]]
        following = address + instruction.size
        definition = DEFINITIONS.get(instruction.mnemonic)
        goes_on = not (definition and definition.ends_flow)
        targets = [following + instruction.modifiers["branch"]] if "branch" in instruction.modifiers else []
        return targets + [following] * goes_on
