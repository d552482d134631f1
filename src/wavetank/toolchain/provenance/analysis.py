"""Works out the facts about a code object, from its recording and a replay of it."""

from collections.abc import Iterator

from wavetank import binary, isa
from wavetank.binary import CodeObject
from wavetank.toolchain.provenance import ir, mir, replay, syntax, unset
from wavetank.toolchain.provenance.accesses import Accesses, Context, Mismatch
from wavetank.toolchain.provenance.facts import Function
from wavetank.toolchain.provenance.lookups import Lookups
from wavetank.toolchain.provenance.machine import MachineCode, MachineFunction
from wavetank.toolchain.provenance.overflows import Overflows
from wavetank.toolchain.provenance.recording import Recording
from wavetank.toolchain.provenance.variables import Variables

# What IR of a form that we do not know raises. The verdict then says that its arrays were not checked.
UNREADABLE = (LookupError, ValueError, RecursionError)
_STACK_ALIGNMENT = 16  # A function whose frame needs more rounds the stack pointer up.


class Analysis:
    """Raises ToolFailed."""

    def __init__(self, code: CodeObject, recording: Recording, target: isa.Target) -> None:
        self._code, self._recording = code, recording
        self._module = ir.Module(ir.with_named_allocas(recording.module))
        self._replay = replay.run(self._module, recording, code.target)
        self._machine = MachineCode(self._replay.code, target)
        self.variables = Variables(self._module, self._replay)
        placed = {each.name: each for each in code.functions}
        self._placed = {
            name: placed[syntax.unquoted(name)]
            for name in self._module.functions
            if syntax.unquoted(name) in placed
        }
        self._entries = {name: each.address for name, each in self._placed.items()}
        self._callees = {name: self._called_by(each) for name, each in self._module.functions.items()}
        # Buffer instructions address scratch by the wave, and scratch instructions by the work-item.
        is_by_item = any(" SCRATCH_" in each.get(replay.FINAL, "") for each in self._replay.dumps.values())
        self._stack_unit = 1 if is_by_item or target.has("architected_scratch") else self._machine.wave

    def functions(self) -> Iterator[tuple[int, Function | None]]:
        """Each by its address. One for which the replay has made other code has no facts."""
        ours, theirs = self._code.image(0), self._replay.code.image(0)
        for name, placed in self._placed.items():
            span = slice(placed.address, placed.address + placed.size)
            try:
                is_same = ours[span] == theirs[span]
                yield (
                    placed.address,
                    self._function(self._module.functions[name], placed) if is_same else None,
                )
            except (Mismatch, *UNREADABLE):
                yield placed.address, None

    def _function(self, function: ir.Function, placed: binary.Function) -> Function:
        dumps = self._replay.dumps.get(placed.name, {})
        if replay.FINAL not in dumps or replay.UNMERGED not in dumps:
            raise Mismatch
        final, unmerged, lowered = dumps[replay.FINAL], dumps[replay.UNMERGED], self._replay.lowered
        machine = MachineFunction(self._machine, placed, final)
        frame = mir.frame(dumps.get(replay.UNSHARED, unmerged), unmerged, final)
        context = Context(
            self._module,
            self.variables,
            self._entries,
            frame.offsets,
            function.name in self._reached(function),
        )
        accesses = Accesses(function, machine, context)
        found, calls = accesses.accesses(unmerged), dict(accesses.calls())
        reached = [function, *(self._module.functions[name] for name in self._reached(function))]
        kernel = self._code.kernels.get(placed.name)
        return Function(
            found,
            calls,
            dict(Overflows(lowered, lowered.functions[function.name], function).steps(machine)),
            dict(Lookups(self._module, function, machine)),
            tuple(dict.fromkeys(unset.within(self._module, function, self._recording.unset))),
            self.variables.lds_of(function, reached, kernel.descriptor.lds_bytes) if kernel else {},
            self._stack_unit,
            frame.alignment if frame.alignment > _STACK_ALIGNMENT else 1,
        )

    def _called_by(self, function: ir.Function) -> set[str]:
        functions = self._module.functions
        callees = {each.callee for each in function.instructions if each.callee}
        if any(callee.startswith("%") for callee in callees):
            return {name for name, each in functions.items() if not each.is_kernel}
        return callees & functions.keys()

    def _reached(self, function: ir.Function) -> set[str]:
        pending, seen = [function.name], set[str]()
        while pending:
            new = self._callees[pending.pop()] - seen
            seen |= new
            pending += new
        return seen
