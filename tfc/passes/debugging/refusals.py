"""The factorisations that raise `LinAlgError` for a NaN in their matrix, and so never hand it on."""

from __future__ import annotations

from tfc.ir import ops
from tfc.ir.module import Operation, Value, full
from tfc.ir.ops import factorizations as each
from tfc.ir.types import BOOL

_TRIANGULAR = (each.cholesky, each.solve_triangular)
REFUSING = (
    *(each.svd, each.svdvals, each.eigh, each.eigvalsh, each.eig),
    *(each.qr, each.lu, each.cofactor, each.expm, *_TRIANGULAR),
)


def elements_read(operation: Operation, matrix: Value) -> Value:
    shape, attributes = matrix.type.shape, operation.attributes
    if operation.op not in _TRIANGULAR:
        return full(matrix.type.with_dtype(BOOL), True)
    row, column = (ops.broadcast(ops.iota(length=shape[i]), shape=shape, axes=(len(shape) + i,)) for i in (-2, -1))
    compare = ops.lt if attributes.get("unit_diagonal") else ops.le
    return compare(column, row) if attributes.get("lower", True) else compare(row, column)
