"""The live registers of a kernel and of the functions that it calls, by address."""

from collections.abc import Iterable

from wavetank.binary import CodeObject, KernelInfo
from wavetank.code.flow import Flow
from wavetank.code.liveness import Liveness
from wavetank.isa.registers import FIRST_VGPR, numbers


class LiveRanges:
    def __init__(self, code: CodeObject, kernel: KernelInfo, reached: Iterable[int]) -> None:
        """`reached` has addresses of instructions. A function is analysed if its first is among them."""
        self.counts: dict[int, tuple[int, int]] = {}  # VGPRs and SGPRs.
        self.ranges: dict[str, list[tuple[int, int]]] = {}
        self._add(Flow(code, kernel))
        others = set(reached) - self.counts.keys()
        for entry in sorted(others & {function.address for function in code.functions}):
            self._add(Flow(code, kernel, entry))

    def _add(self, flow: Flow) -> None:
        liveness = Liveness(flow)
        self.counts |= {address: liveness.counts(index) for index, address in enumerate(flow.addresses)}
        since: dict[int, int] = {}
        previous = 0
        for index, live in enumerate([*liveness.before, 0]):
            for number in numbers((live ^ previous) >> FIRST_VGPR):
                if number in since:
                    stretch = since.pop(number), flow.addresses[index - 1]
                    self.ranges.setdefault(_name(number, flow), []).append(stretch)
                else:
                    since[number] = flow.addresses[index]
            previous = live


def _name(number: int, flow: Flow) -> str:
    first_agpr = flow.descriptor.accum_offset
    return f"a{number - first_agpr}" if 0 < first_agpr <= number else f"v{number}"
