"""The lowering of a norm: its elements are scaled, so that their powers stay in range."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from tfc.codegen.lowering.registry import lower_body, lowering
from tfc.codegen.lowering.writer import Tensor, Writer
from tfc.ir import ops
from tfc.ir.builder import Builder
from tfc.ir.module import Module, Value
from tfc.ir.types import Axes, TensorType, other_axes


@lowering(ops.norm)
def _norm(writer: Writer, type: TensorType, x: Tensor, divisor: Tensor, axes: Axes, order: np.ndarray) -> Tensor:
    with Builder(Module(), "norm", [x.type, divisor.type]) as builder:
        builder.location = writer.location
        elements, count = map(_widened, builder.arguments)
        result = _euclidean(elements, count, axes) if order == 2 else _general(elements, count, axes, float(order))
        formula = builder.finish([result if result.type == type else ops.convert(result, dtype=type.dtype)])
    return lower_body(writer, formula, [x, divisor])[0]


def _widened(x: Value) -> Value:
    return ops.convert(x, dtype=np.dtype(np.float32)) if x.type.dtype == np.float16 else x


def _spread(reduced: Value, like: Value, axes: Axes) -> Value:
    return ops.broadcast(reduced, shape=like.type.shape, axes=other_axes(like.type.rank, axes))


def _euclidean(x: Value, divisor: Value, axes: Axes) -> Value:
    """The factor is a power of two, so it changes no digit."""
    parts = [ops.real(x), ops.imag(x)] if x.type.dtype.kind == "c" else [x]
    # It tells the scale as well as a maximum, which takes longer. The limits leave room for the number of elements.
    size = ops.reduce_sum(reduce(ops.add, map(ops.abs, parts)), axes=axes)
    exponents = np.finfo(x.type.dtype).maxexp
    limit, step = 2.0 ** (exponents * 5 // 16), 2.0 ** (exponents * 11 // 16)
    factor = ops.select(ops.lt(size, size.like(1 / limit)), size.like(step), size.like(1))
    factor = ops.select(ops.lt(size.like(limit), size), size.like(1 / step), factor)
    scaled = [part * _spread(factor, x, axes) for part in parts]
    return ops.sqrt(ops.reduce_sum(reduce(ops.add, [y * y for y in scaled]), axes=axes) / divisor) / factor


def _general(x: Value, divisor: Value, axes: Axes, order: float) -> Value:
    sizes = ops.abs(x)
    scale = (ops.reduce_max if order > 0 else ops.reduce_min)(sizes, axes=axes)
    scale = ops.select(
        ops.and_(ops.lt(scale.like(0), scale), ops.lt(scale, scale.like(math.inf))), scale, scale.like(1)
    )
    ratios = sizes / _spread(scale, x, axes)
    powers = reduce(ops.mul, [ratios] * int(order)) if order in (3, 4) else ops.pow(ratios, ratios.like(order))
    return ops.pow(ops.reduce_sum(powers, axes=axes) / divisor, scale.like(1 / order)) * scale
