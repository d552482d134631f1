"""MFMA, SMFMAC, WMMA and SWMMAC: D = A x B + C.

The operands are first put in plain order, whatever their layout. The product then takes up to 16 columns of
D at a time, so that it is a run of broadcasts and vector arithmetic, in the steps that `sums` prescribes.
"""

import functools

from wavetank.native import flow
from wavetank.native.types import f32, f64, i64
from wavetank.semantics import mode, targets
from wavetank.semantics.context import Context
from wavetank.semantics.registry import define, expand
from wavetank.semantics.vector.matrix.layouts import LAYOUTS, Layout
from wavetank.semantics.vector.matrix.operands import Accumulator, Factors, Source
from wavetank.semantics.vector.matrix.shapes import Shape
from wavetank.semantics.vector.staging import Array
from wavetank.semantics.vector.sums import Summation

_MOST_COLUMNS = 16


def _product(mnemonic: str, c: Context) -> None:
    shape, target = Shape.of(mnemonic), targets.asking(c, "matrix_cores", "matrix_sums")
    cores = target.table("matrix_cores")
    layout = LAYOUTS[cores["layout"]](shape, c.lanes, c.operands["dst"].dwords)
    by_mode = c.form.mode & mode.FP16_OVERFLOW and shape.result in cores["fp16_ovfl"].split(",")
    saturates = bool(by_mode or c.modifier("clamp"))
    rule = Summation.parse(
        target.table("matrix_sums")[shape.variant], shape.products, shape.result, saturates
    )
    sources, d = [Source(c, layout, rule, side) for side in (0, 1)], Accumulator(c, layout, rule)
    indices = sources[0].stage_indices() if shape.is_sparse else None
    multiply = functools.partial(_multiply, layout, rule, d.values, indices)
    (a, a_is_ordinary), (b, b_is_ordinary) = (source.stage(rule.types[0]) for source in sources)
    if rule.types == (f32, f64):
        is_ordinary = a_is_ordinary & b_is_ordinary & d.is_ordinary()
        with flow.when(flow.usually(is_ordinary)):
            multiply(a, b)
        with flow.when(flow.rarely(~is_ordinary)):
            multiply(*(source.stage(f64)[0] for source in sources))
    else:
        multiply(a, b)
    d.write()


def _multiply(
    layout: Layout, rule: Summation, d: Array, indices: Array | None, a: Factors, b: Factors
) -> None:
    """Rows are innermost: they wait for nothing from each other, and a dense B stays in registers."""
    n = layout.shape.size
    columns = min(n, _MOST_COLUMNS)
    with flow.count(layout.width // columns) as tile, flow.count(layout.shape.products // rule.step) as step:
        first = tile * columns
        block, ks = first // n, [step * rule.step + k for k in range(rule.step)]
        others = [] if indices else [b.read(k, first, columns) for k in ks]
        with flow.count(layout.rows) as row:
            lane, place = block * n + row, (block * layout.rows + row) * n + first % n
            if indices:
                others = [b.read(indices.read(k * n + lane).to(i64), first, columns) for k in ks]
            d.write(place, rule.add([a.read(k, lane) for k in ks], others, d.read(place, columns)))


# CDNA 1's and 2's spelling, then the later one, and then RDNA's instructions.
_MNEMONICS = """
    v_mfma_f32_{32x32x1,16x16x1,4x4x1,32x32x2,16x16x4}f32 v_mfma_f64_{16x16x4,4x4x4}f64
    v_mfma_f32_{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}{f16,bf16_1k}
    v_mfma_f32_{32x32x2,16x16x2,4x4x2,32x32x4,16x16x8}bf16
    v_mfma_i32_{32x32x4,16x16x4,4x4x4,32x32x8,16x16x16}i8

    v_mfma_f32_{32x32x1_2b,16x16x1_4b,4x4x1_16b,32x32x2,16x16x4}_f32 v_mfma_f64_{16x16x4,4x4x4_4b}_f64
    v_mfma_f32_{32x32x4_2b,16x16x4_4b,4x4x4_16b,32x32x8,16x16x16,32x32x16,16x16x32}_{f16,bf16}
    v_mfma_i32_{32x32x4_2b,16x16x4_4b,4x4x4_16b,32x32x16,16x16x32,32x32x32,16x16x64}_i8
    v_mfma_f32_{16x16x8,32x32x4}_xf32 v_mfma_f32_{16x16x32,32x32x16}_{bf8,fp8}_{bf8,fp8}
    v_mfma_{,scale_}f32_{16x16x128,32x32x64}_f8f6f4
    v_smfmac_f32_{16x16x32,32x32x16,16x16x64,32x32x32}_{f16,bf16}
    v_smfmac_i32_{16x16x64,32x32x32,16x16x128,32x32x64}_i8
    v_smfmac_f32_{16x16x64,32x32x32,16x16x128,32x32x64}_{bf8,fp8}_{bf8,fp8}

    v_{wmma_f32_16x16x16,swmmac_f32_16x16x32}_{f16,bf16,fp8_fp8,fp8_bf8,bf8_fp8,bf8_bf8}
    v_wmma_{f16_16x16x16_f16,bf16_16x16x16_bf16} v_swmmac_{f16_16x16x32_f16,bf16_16x16x32_bf16}
    v_wmma_i32_16x16x{16_iu8,16_iu4,32_iu4} v_swmmac_i32_16x16x{32_iu8,32_iu4,64_iu4}
"""
_ALIKE = targets.agreeing_on("matrix_cores", "matrix_sums", "eight_bit_floats", "mfma_f64_neg")
for name in expand(_MNEMONICS):
    emit = functools.partial(_product, name)
    define(name, emit, uses_mode="_f64_" not in name, uses_target=True, alike=_ALIKE, called=True)
