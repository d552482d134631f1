"""The variables that a kernel may use, and where they lie."""

import copy
from collections.abc import Iterator
from typing import Any

from wavetank.binary import shapes
from wavetank.binary.frames import FrameArray
from wavetank.code.listing import Decoded
from wavetank.toolchain import provenance
from wavetank.toolchain.provenance.facts import Home, Variable


class Arrays:
    """Of another compiler's code, those that have a symbol, and then the private ones that its DWARF places.

    LLVM's DWARF gives LDS variables no address.
    """

    def __init__(self, program: Decoded) -> None:
        self._kernel = program.kernel
        self.provenance = known = provenance.of(program.code, program.target)
        function = known.function(program.kernel.entry) if known else None
        self._lds = function.lds if function else {}
        self.variables = known.variables if known else [*_symbols(program), *_in_frames(program)]
        self._arguments = {
            number: each.argument
            for number, each in enumerate(self.variables)
            if each.argument >= 0 and each.function == self._kernel.entry
        }
        self._lds = self._lds | dict.fromkeys(self._arguments, (0,))

    def in_launch(self, arguments: bytes, lds_bytes: int) -> "Arrays":
        """With the LDS of an OpenCL kernel's `local` pointers, each of which reaches to the next."""
        if not self._arguments:
            return self
        slots = self._kernel.quick_arguments or []
        starts = {
            position: int.from_bytes(arguments[each.offset : each.offset + 4], "little")
            for position, each in enumerate(slots)
            if each.kind == "dynamic_shared_pointer"
        }
        own = copy.copy(self)
        own.variables, own._lds = list(self.variables), dict(self._lds)
        for number, position in self._arguments.items():
            start, dtype = starts.get(position, 0), slots[position].dtype
            size = min((each for each in starts.values() if each > start), default=lds_bytes) - start
            shape: dict[str, Any] = (
                {"counts": (size // dtype.itemsize,), "element": dtype.itemsize} if dtype is not None else {}
            )
            own.variables[number] = self.variables[number]._replace(size=size, **shape)
            own._lds[number] = (start,)
        return own

    def starts(self, number: int) -> tuple[int, ...]:
        """In the image, its frame or LDS. None if the kernel lacks it, and several if it may be at either."""
        variable = self.variables[number]
        return self._lds.get(number, ()) if variable.home == Home.LDS else (variable.offset,)

    def is_placed(self, number: int) -> bool:
        """Whether it has one place, which is the same for all work-items and all calls."""
        variable = self.variables[number]
        return (
            variable.function in (0, self._kernel.entry) and variable.copies == len(self.starts(number)) == 1
        )

    def holding(self, home: Home, offset: int) -> Iterator[tuple[Variable, int]]:
        """Each variable at an offset, with the offset in it. Private ones may share their place."""
        for number, variable in enumerate(self.variables):
            if variable.home == home and self.is_placed(number):
                inside = offset - self.starts(number)[0]
                if inside >= 0 and (inside < variable.size or not variable.size):
                    yield variable, inside


def _symbols(program: Decoded) -> Iterator[Variable]:
    code = program.code
    for symbol in code.variables.values():
        if code.managed_pointer(symbol.name) is None:
            dtype = symbol.dtype if code.has_quick_lines else None
            counts, element = ((), symbol.size) if dtype is None else (dtype.shape, dtype.base.itemsize)
            yield Variable(symbol.source_name, Home.IMAGE, symbol.size, counts, element, symbol.address)


def _in_frames(program: Decoded) -> Iterator[Variable]:
    descriptor = program.kernel.descriptor
    arrays = program.code.frames.arrays if descriptor.scratch_bytes or descriptor.dynamic_stack else ()
    return filter(None, map(of_frame, arrays))


def of_frame(array: FrameArray) -> Variable | None:
    dtype = shapes.dtype(array.shape)
    if dtype is None or not dtype.itemsize:
        return None
    size, element = dtype.itemsize, dtype.base.itemsize
    return Variable(array.name, Home.SCRATCH, size, dtype.shape, element, array.offset, array.function)


def element(variable: Variable, offset: int) -> str:
    """What lies at a byte of it, or beyond it, as the source would write that: tile[3][0]."""
    if not variable.counts or not variable.element:
        return variable.name if offset == 0 else f"byte {offset} of {variable.name}"
    number, inner = offset // variable.element, []
    for count in reversed(variable.counts[1:]):
        number, index = divmod(number, count or 1)
        inner.append(index)
    indices = "".join(f"[{index}]" for index in (number, *reversed(inner)))
    return (
        f"element {indices} of {variable.name}" if variable.name.startswith("a ") else variable.name + indices
    )


def extent(variable: Variable) -> str:
    """Its size, in the units that `element` uses."""
    if not variable.counts or not variable.size:
        return f"{variable.size} bytes"
    return f"{' x '.join(map(str, variable.counts))} element{'' if variable.counts == (1,) else 's'}"
