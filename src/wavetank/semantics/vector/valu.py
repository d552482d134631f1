"""Wraps a lane's arithmetic in all that vector instructions share, so that an operation is a line or two."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto

from wavetank.isa.instruction import Instruction, Scalar
from wavetank.native.types import Type, boolean
from wavetank.native.values import Value
from wavetank.semantics import floats, mode, signature, targets
from wavetank.semantics.context import Context
from wavetank.semantics.registry import DEFINITIONS, define
from wavetank.semantics.vector import dpp, results, sources

Function = Callable[..., Value | tuple[Value, Value]]


class Trait(Flag):
    NONE = 0
    CONTEXT = auto()  # The function takes the Context before its sources.
    PACKED = auto()  # It is applied to both halves of each operand.
    FLUSHES = auto()  # Denormals are flushed whatever MODE says.
    RAW_INPUTS = auto()  # Input denormals are kept whatever MODE says.
    SELECTS = auto()  # The result is one of the inputs, so it is not flushed again.
    NEAREST = auto()  # The rounding mode does not apply.
    KEEPS_HIGH = auto()  # With mad_keeps_high_half, the other half of a 16-bit destination stays.
    WRITES_EXEC = auto()
    USES_TARGET = auto()  # Beyond the features in `_ALIKE`.


_ALIKE = targets.agreeing_on("keeps_high_half", "mad_keeps_high_half", "min_max_denorm_modes")


@dataclass(frozen=True)
class Operation:
    types: signature.Signature
    function: Function
    traits: Trait

    def __call__(self, c: Context) -> None:
        # Both halves of a VOPD pair read their sources before either writes.
        commits = [self.prepare(c)]
        if form := c.form.partner:
            partner = DEFINITIONS[form.name].emit
            assert isinstance(partner, Operation)
            commits.append(partner.prepare(c.for_partner(form)))
        for commit in commits:
            commit()

    def prepare(self, c: Context) -> Callable[[], None]:
        lanes = dpp.written_lanes(c)
        dwords, flags = self.compute(c)

        def commit() -> None:
            if dwords:
                c.write(dwords, lanes)
            if flags is not None and c.has("sdst"):
                c.set_scalar("sdst", c.ballot(flags) & lanes)
            if flags is not None and Trait.WRITES_EXEC in self.traits:
                c.set_sgpr(Scalar.EXEC, c.ballot(flags) & lanes)

        return commit

    def compute(self, c: Context) -> tuple[list[Value], Value | None]:
        """The destination's dwords, and a flag for each lane if it gives a mask."""
        return self._packed(c) if Trait.PACKED in self.traits else self._plain(c)

    def _plain(self, c: Context) -> tuple[list[Value], Value | None]:
        values = self._apply(c, lambda role, type: sources.fetch(c, role, type))
        if self.types.results[0] == boolean:
            return [], values[0]
        dwords = results.place(c, values[0], Trait.KEEPS_HIGH in self.traits)
        return dwords, values[1] if len(values) > 1 else None

    def _packed(self, c: Context) -> tuple[list[Value], None]:
        (low,) = self._apply(c, lambda role, type: sources.fetch_half(c, role, type, False))
        (high,) = self._apply(c, lambda role, type: sources.fetch_half(c, role, type, True))
        return [floats.pair(low, high)] if low.type.bits == 16 else [low, high], None

    def _apply(self, c: Context, fetch: Callable[[str, Type], Value]) -> list[Value]:
        inputs = [self._input(c, fetch(f"src{index}", type)) for index, type in enumerate(self.types.sources)]
        returned = self.function(c, *inputs) if Trait.CONTEXT in self.traits else self.function(*inputs)
        values = list(returned) if isinstance(returned, tuple) else [returned]
        type = self.types.results[0]
        if type != boolean:
            by_mode = mode.flushes_outputs(c.form.mode, type)
            flush = Trait.FLUSHES in self.traits or (
                by_mode and (Trait.SELECTS not in self.traits or bool(c.modifier("omod")))
            )
            values[0] = results.finish(c, values[0].splat(c.lanes), type, flush)
        return values

    def _input(self, c: Context, value: Value) -> Value:
        if Trait.FLUSHES in self.traits and value.type.is_float:
            return floats.flush(value)
        is_raw = Trait.RAW_INPUTS in self.traits or (
            Trait.SELECTS in self.traits and not targets.has(c, "min_max_denorm_modes")
        )
        return value if is_raw else sources.flushed(c, value)


def refuse_reserved_dpp(instruction: Instruction, target: str) -> str | None:
    reserved = dpp.is_used(instruction.modifiers) and dpp.route_of(instruction.modifiers) is None
    return "its DPP control is a reserved value" if reserved else None


def valu(names: str, types: str, function: Function, traits: Trait = Trait.NONE) -> None:
    """Define an operation by what it does in one lane.

    A mask among the sources is src2, or VCC; a mask among the results goes to sdst if there is one.
    """
    parsed = signature.parse(types)
    result = parsed.results[0]
    has_floats = any(type.is_float for type in parsed.results + parsed.sources)
    define(
        names,
        Operation(parsed, function, traits),
        uses_mode=has_floats,
        uses_target=(result.bits == 16 and Trait.PACKED not in traits)
        or bool(traits & (Trait.SELECTS | Trait.USES_TARGET)),
        alike=() if Trait.USES_TARGET in traits else _ALIKE,
        rounds=result if result.is_float and Trait.NEAREST not in traits else None,
        refuse=refuse_reserved_dpp,
    )
