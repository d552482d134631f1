"""The variables of a module that lie in memory, and where the code generator has put them."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from wavetank.binary import names
from wavetank.toolchain.provenance import ir, syntax
from wavetank.toolchain.provenance.facts import Home, Variable
from wavetank.toolchain.provenance.replay import LDS_TYPE, Replay
from wavetank.toolchain.provenance.syntax import NAME

_LDS, _MAX_MOVED = 3, 4
_MODULE_STRUCT = "@llvm.amdgcn.module.lds"


def described(name: str, home: Home, kind: syntax.Type) -> Variable:
    counts, element = [], kind
    while element.element and not element.is_vector:
        counts.append(element.length)
        element = element.element
    return Variable(name, home, kind.size, tuple(counts), element.size)


def _source_name(symbol: str) -> str:
    """A static variable's symbol has its function's name too: k(int*)::a in C++, and k.a in OpenCL."""
    name = syntax.unquoted(symbol)
    if name.startswith("llvm.amdgcn."):
        return "a shared array"
    if name.startswith(".str"):
        return "a string"
    if name.startswith("_Z"):
        return re.sub(r"^.*\)( const)?::", "", names.demangle(name)).replace("(anonymous namespace)::", "")
    return next((part for part in reversed(name.split(".")) if not part.isdecimal()), name)


def _local_name(name: str) -> str:
    """The inliner adds .i to a name, other passes more, and a number keeps two of one name apart."""
    first = syntax.unquoted(name).partition(".")[0]
    return "a private array" if first in ("ref", "agg", "tmp", "") or first.isdecimal() else first


class Variables:
    """Numbers them as they are asked for."""

    def __init__(self, module: ir.Module, replay: Replay) -> None:
        self._module, self._replay = module, replay
        self.all: list[Variable] = []
        self._numbers: dict[tuple[str, str], int | None] = {}
        self._moved: dict[str, dict[str, int]] = defaultdict(dict)
        self._lds = {
            name: number
            for name, each in module.globals.items()
            if each.space == _LDS and (number := self.of_global(name)) is not None
        }
        self._by_type = {
            f"{LDS_TYPE}{module.globals[name].row}": number for name, number in self._lds.items()
        }

    def of_global(self, name: str) -> int | None:
        if ("", name) not in self._numbers:
            self._add("", name, self._global(name))
        return self._numbers["", name]

    def of_argument(self, kernel: ir.Function, position: int, entry: int) -> int | None:
        name = syntax.local(kernel.parameters[position]) or ""
        if (kernel.name, name) not in self._numbers:
            self._add(
                kernel.name,
                name,
                Variable(_local_name(name), Home.LDS, 0, (), 1, function=entry, argument=position),
            )
        return self._numbers[kernel.name, name]

    def of_alloca(self, function: ir.Function, name: str, entry: int, offset: int | None) -> int | None:
        """`offset` is None if the frame does not hold it."""
        if (function.name, name) not in self._numbers:
            operands = function.definitions[name].operands
            is_single = len(operands) < 2 or operands[1].startswith("align")
            variable = described(_local_name(name), Home.SCRATCH, self._module.types.of(operands[0]))
            symbol = f"{function.name}.{name[1:]}"
            if is_single and offset is not None:
                self._add(function.name, name, variable._replace(function=entry, offset=offset))
            elif is_single and (moved := self._replay.lowered.globals.get(symbol)):
                copies = self._replay.lowered.types.of(moved.text).length
                self._moved[function.name][symbol] = len(self.all)
                self._add(function.name, name, variable._replace(home=Home.LDS, copies=copies))
            else:
                self._add(function.name, name, None)
        return self._numbers[function.name, name]

    def lds_of(
        self, kernel: ir.Function, reached: Iterable[ir.Function], static_bytes: int
    ) -> dict[int, tuple[int, ...]]:
        """Ask last, when its private arrays have their numbers. `reached` has all that it may run."""
        dynamic = {name: number for name, number in self._lds.items() if not self.all[number].size}
        texts = (each.text for function in (reached if dynamic else ()) for each in function.instructions)
        used = dynamic.keys() & (name for text in texts for name in re.findall(rf"@{NAME}", text))
        starts = {dynamic[name]: static_bytes for name in sorted(used)} | self.fixed_lds(kernel.name)
        found: dict[int, tuple[int, ...]] = {number: (start,) for number, start in starts.items()}
        return found | self._moved_lds(kernel.name, static_bytes)

    def fixed_lds(self, kernel: str) -> dict[int, int]:
        """LLVM gathers a kernel's own variables in one struct, and those of shared functions in another."""
        found = {}
        for name, start, kind in self._structs(kernel):
            for field, (offset, member) in enumerate(kind.fields):
                number = self._by_type.get(member, self._lds.get(ir.field_name(name, field)))
                if number is not None:
                    found[number] = start + offset
        return found

    def _structs(self, kernel: str) -> Iterator[tuple[str, int, syntax.Type]]:
        lowered, own = self._replay.lowered, f"llvm.amdgcn.kernel.{syntax.unquoted(kernel)}.lds"
        for name in (_MODULE_STRUCT, f"@{own}", f'@"{own}"'):
            struct = lowered.globals.get(name)
            if struct and (placed := re.search(r"!absolute_symbol !(\d+)", struct.text)):
                start = int(re.findall(r"i32 (\d+)", lowered.nodes[int(placed[1])])[0])
                yield name, start, lowered.types.of(struct.text)

    def _moved_lds(self, kernel: str, static_bytes: int) -> dict[int, tuple[int, ...]]:
        """Private arrays in LDS come last, in an order that no dump shows. So each has several places."""
        lowered = self._replay.lowered
        moved = {
            name: (lowered.types.of(each.text).size, int(re.findall(r", align (\d+)", each.text)[0]))
            for name, each in lowered.globals.items()
            if name.startswith(f"{kernel}.") and each.space == _LDS
        }
        ends = {0, *(start + kind.size for _, start, kind in self._structs(kernel))}
        starts: dict[str, set[int]] = defaultdict(set)
        for end, order in itertools.product(
            ends, itertools.permutations(moved) if len(moved) <= _MAX_MOVED else ()
        ):
            placed = {}
            for name in order:
                placed[name] = syntax.aligned(end, moved[name][1])
                end = placed[name] + moved[name][0]
            for name in order if end == static_bytes else ():
                starts[name].add(placed[name])
        return {
            number: tuple(sorted(starts[name]))
            for name, number in self._moved[kernel].items()
            if starts[name]
        }

    def _add(self, function: str, name: str, variable: Variable | None) -> None:
        self._numbers[function, name] = None if variable is None else len(self.all)
        self.all += [variable] if variable else []

    def _global(self, name: str) -> Variable | None:
        each = self._module.globals.get(name)
        if each is None:
            return None
        kind = self._module.types.of(each.text)
        if each.space == _LDS:
            return described(_source_name(name), Home.LDS, kind)
        symbol = self._replay.code.variables.get(syntax.unquoted(name))
        if symbol is None or self._replay.code.managed_pointer(symbol.name) is not None:
            return None
        if kind.fields and each.text.startswith("<{"):
            kind = self._whole_array(kind)
        variable = described(_source_name(name), Home.IMAGE, kind)
        return variable._replace(size=symbol.size, offset=symbol.address)

    def _whole_array(self, kind: syntax.Type) -> syntax.Type:
        """clang makes a struct of an array whose initializer ends in many zeros. The last field has those."""
        element = self._module.types.of(kind.fields[-1][1]).element
        is_array = element is not None and element.size and kind.size % element.size == 0
        return (
            kind._replace(length=kind.size // element.size, element=element) if element and is_array else kind
        )
