"""Says where an address lies in a tensor, and whether a kernel has left a view on purpose."""

import math
from collections.abc import Iterable

from wavetank.sanitizer.intent import Intent, Statement
from wavetank.sanitizer.shadow.intent_state import Extent
from wavetank.sanitizer.shadow.intents import NEVER, Placed


def holds(placed: Placed, address: int) -> bool:
    """As `shadow.tensors.room`."""
    offset = address - placed.address
    for stride, count in placed.steps if offset >= 0 else ():
        offset -= min(offset // stride, count - 1) * stride
    return 0 <= offset < placed.run


def nearest(candidates: Iterable[Placed], address: int) -> Placed | None:
    """One that holds the address. Otherwise, as overruns mostly go upwards, the closest that starts below."""
    return min(
        candidates,
        key=lambda each: (not holds(each, address), address < each.address, abs(address - each.address)),
        default=None,
    )


def place(placed: Placed, address: int) -> str:
    """Such as "offset 520 of argument 'x' (element [1, 30])". One that is outside comes with the bounds."""
    tensor, offset = placed.tensor, address - placed.address
    words, element = f"offset {offset} of {tensor.name}", offset // tensor.item_bytes
    if holds(placed, address):
        return f"{words} (element {_index(placed, element) or element})"
    if placed.steps or placed.run != math.prod(tensor.shape) * tensor.item_bytes:
        view = f"a view of shape {tensor.shape} with strides {tensor.strides}"
        return f"{words} (element {element} from its start), {view}"
    return f"{words} (element {element} of {math.prod(tensor.shape)}), which has {placed.run} bytes"


def _index(placed: Placed, element: int) -> list[int] | None:
    """None for a vector of neighbours, whose index is the element, and where dimensions overlap."""
    tensor = placed.tensor
    index = [0] * len(tensor.shape)
    for dimension in sorted(range(len(index)), key=tensor.strides.__getitem__, reverse=True):
        if stride := tensor.strides[dimension]:
            index[dimension] = min(element // stride, tensor.shape[dimension] - 1)
            element -= index[dimension] * stride
    return None if element or tensor.strides == (1,) else index


def is_left_on_purpose(placed: Placed, extent: Extent, statement: Statement, intent: Intent) -> bool:
    """Whether the view serves only as a pointer, as `x[0]` does when it is passed with `x.stride(0)`.

    Then the address is computed from a number that is none of the view's own strides, and the accesses end
    a whole multiple of that away from where they end in the view. A block that lacks its mask does not.
    With no access in the view, only the number's name tells a stride from an index that is too large.
    """
    tensor = placed.tensor
    told = {abs(intent.numbers.get(each, 0)) for each in statement.numbers} | intent.strides
    distances = [each * tensor.item_bytes for each in told - {0, *tensor.strides}]
    first, last = placed.address, placed.address + placed.span - 1
    far = [each for each in distances if each >= placed.span]
    if extent.first_inside == NEVER:
        named = {abs(intent.numbers[each]) for each in statement.numbers & intent.stride_arguments}
        if any(each * tensor.item_bytes in far for each in named | intent.strides):
            return True
    elif _is_repeated(extent, extent.first_inside, extent.last_inside, far):
        return True
    near = [each for each in distances if each >= placed.run]
    return bool(placed.steps) and _is_repeated(extent, first, last, near)


def _is_repeated(extent: Extent, first: int, last: int, distances: list[int]) -> bool:
    beyond = [each for each in (first - extent.first_outside, extent.last_outside - last) if each > 0]
    return bool(beyond) and all(any(not each % distance for distance in distances) for each in beyond)
