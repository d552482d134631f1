"""Matrix products, in place of hipBLASLt's and rocBLAS's."""

import struct
from typing import Any

import torch

from wavetank.frontends.torch.overloads import Given
from wavetank.frontends.torch.standins import launching, loops, stand_in
from wavetank.frontends.torch.standins.launching import C_TYPES, VECTOR_BYTES, require
from wavetank.frontends.torch.standins.loops import Each

_THIN = 4  # With no more rows or columns, a product is bound by memory, and tiles would be mostly padding.
# In units of 32, the best for the caches first.
_TILES = ((4, 4), (4, 2), (2, 4), (2, 2), (2, 1), (1, 2), (1, 1))
_ALONG_K, _ALONG_ROWS, _SINGLY = 0, 1, 2  # As in tiles.hip.


def layout(matrix: Any) -> int:
    """Of a tensor whose last two axes are a tile's rows and K."""
    is_along_k = matrix.stride(-1) == 1 or (matrix.stride(-2) != 1 and matrix.stride(-1) < matrix.stride(-2))
    dense = matrix.dim() - (1 if is_along_k else 2)
    others = [matrix.stride(axis) for axis in range(matrix.dim()) if axis != dense and matrix.shape[axis] > 1]
    sizes = [matrix.data_ptr(), *(each * matrix.itemsize for each in (matrix.shape[dense], *others))]
    is_packed = matrix.stride(dense) == 1 and not any(each % VECTOR_BYTES for each in sizes)
    return (_ALONG_K if is_along_k else _ALONG_ROWS) + (0 if is_packed else _SINGLY)


def multiply(
    result: Any, left: Any, right: Any, added: Any = None, alpha: float = 1, beta: float = 1
) -> None:
    """The others broadcast over the result's batch, which has up to two axes."""
    require(left.dtype == right.dtype and left.is_floating_point() and left.shape[-1])
    require(added is None or added.dtype == left.dtype)
    result = result[(None,) * (4 - result.dim())]
    left, right = (each.expand(*result.shape[:2], -1, -1) for each in (left, right.mT))
    added = None if added is None or not beta else added.expand(result.shape)
    if min(result.shape[2:]) <= _THIN:
        _as_dot_products(result, left, right, added, float(alpha), float(beta))
        return
    *batch, rows, columns = result.shape
    down, across = tile(rows, columns, batch[0] * batch[1], left)
    types = f"{C_TYPES[left.dtype]}, {C_TYPES[result.dtype]}"
    text = (
        f"using Arguments = Gemm<{types}>;\n"
        "DEVICE void run(const Arguments& g) "
        f"{{ gemm<{down}, {across}, {layout(left)}, {layout(right)}>(g); }}"
    )
    tensors = left, right, result if added is None else added, result
    pointers = left.data_ptr(), right.data_ptr(), 0 if added is None else added.data_ptr(), result.data_ptr()
    strides = (stride for each in tensors for stride in each.stride())
    arguments = struct.pack(
        "<4Q2d20i", *pointers, alpha, beta, *strides, rows, columns, left.shape[3], batch[1]
    )
    grid = -(-rows // (32 * down)), -(-columns // (32 * across)), batch[0] * batch[1]
    launching.launch(["tiles.hip", "gemm.hip"], text, grid, 4 * launching.wave_size(), arguments)


def tile(rows: int, columns: int, batch: int, like: Any) -> tuple[int, int]:
    """The largest whose sums fit a wave's registers, and that has work for a quarter of the chip.

    Below that, the time is that of one workgroup's way along K, which a smaller tile hardly shortens.
    """
    room = 16 * launching.wave_size() // 64 // (2 if like.dtype == torch.float64 else 1)
    for down, across in _TILES:
        groups = -(-rows // (32 * down)) * -(-columns // (32 * across)) * batch
        fits = down * across <= room and 16 * down < max(rows, 17) and 16 * across < max(columns, 17)
        if fits and 4 * groups >= launching.multiprocessors():
            break
    return down, across


def _as_dot_products(result: Any, left: Any, right: Any, added: Any, alpha: float, beta: float) -> None:
    """The larger matrix leads, so that it is read in the order of its memory."""
    sides = [("left", left[:, :, :, None]), ("right", right[:, :, None])]
    tensors = dict(sorted(sides, key=lambda side: -side[1].numel())) | {"result": result[..., None]}
    end = "team.put(result_row, alpha * team.sum(total){});".format(
        "" if added is None else " + beta * C(*added_row)"
    )
    tensors |= {} if added is None else {"added": added[..., None]}
    steps = ["C total = 0;", Each("total += left * right;"), end]
    loops.over_rows(steps, (*result.shape, left.shape[3]), [4], left.dtype, **tensors, alpha=alpha, beta=beta)


@stand_in(
    *(
        name + form
        for name in ("mm", "bmm", "addmm", "baddbmm")
        for form in ("", ".out", ".dtype", ".dtype_out")
    )
)
@stand_in("addmm_", "baddbmm_")
def _product(operator: Any, given: Given) -> Any:
    *added, left, right = (each for name, each in given.items() if torch.is_tensor(each) and name != "out")
    result = launching.results(operator, given)
    require(not any(torch._C._is_alias_of(result, each) for each in (left, right)))
    require(result.dtype == given.get("out_dtype", left.dtype))
    multiply(result, left, right, added[0] if added else None, given.get("alpha", 1), given.get("beta", 1))
    return result


@stand_in("addmv", "addmv_", "addmv.out")
def _matrix_vector(operator: Any, given: Given) -> Any:
    result, added = launching.results(operator, given), given["self"]
    require(result.dtype == given["mat"].dtype)
    multiply(
        result[:, None], given["mat"], given["vec"][:, None], added[..., None], given["alpha"], given["beta"]
    )
    return result
