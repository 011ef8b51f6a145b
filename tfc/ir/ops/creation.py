"""Ops that make a tensor from no operand, and a size from a tensor."""

from __future__ import annotations

import numpy as np

from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.ops.definition import defop, require
from tfc.ir.types import INT64, TensorType


@defop()
def constant(*, value: np.ndarray) -> TensorType:
    """A real tensor that is known while tracing. The MLIR bindings cannot read a complex one back."""
    return TensorType(value.dtype, value.shape)


@defop()
def size(*, value: Dim) -> TensorType:
    """A size, as an int64 scalar."""
    return TensorType(INT64, ())


@defop()
def iota(*, length: Dim) -> TensorType:
    """0, 1, ..., `length` - 1."""
    return TensorType(INT64, (length,))


constant.reference(lambda *, value: value)
size.reference(lambda *, value: np.int64(value))
iota.reference(lambda *, length: np.arange(length, dtype=INT64))


@defop(effect=True)
def bind_size(count: TensorType, *, name: Dim, bound: Dim) -> list[TensorType]:
    """From here on, the symbol `name` is the value of `count`, clamped to `[0, bound]`: a size that depends on data."""
    require(count == TensorType(INT64, ()), "the count is {}, not an int64 scalar", count)
    require(dims.symbols([name]) == {str(name)}, "{} is not a symbol", name)
    return []


bind_size.reference(lambda count, *, name, bound: [])  # The interpreter holds the sizes.
