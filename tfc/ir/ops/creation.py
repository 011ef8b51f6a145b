"""Ops that make a tensor from no operand."""

from __future__ import annotations

import numpy as np

from tfc.ir.dims import Dim
from tfc.ir.ops.definition import defop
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
