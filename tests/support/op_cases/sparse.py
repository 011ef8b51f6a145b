"""Rows of the sparse products. `tests/sparse` has the matrices themselves."""

import tfc
from support.op_cases.case import Bad, Case
from tfc.frontend.core.bind import bind
from tfc.ir import ops


def wrapped_band(values, columns):
    """Two entries in each row. With one column they are duplicates, and those of some rows descend."""
    rows = values.shape[0]
    indices = (tfc.arange(rows)[:, None] + tfc.asarray([0, 1])) % columns
    parts = values.reshape(2 * rows), indices.reshape(2 * rows), 2 * tfc.arange(rows + 1)
    return tfc.sparse.csr_array(parts, shape=(rows, columns))


def dense_band(xp, values, columns):
    matrix, rows = xp.zeros((len(values), columns), values.dtype), xp.arange(len(values))
    xp.add.at(matrix, (rows[:, None], (rows[:, None] + [0, 1]) % columns), values)
    return matrix


def sampled(_, x, y):
    """No function of the frontend emits it, but only the transpose of a product."""
    x, y = tfc.asarray(x), tfc.asarray(y)
    band = wrapped_band(tfc.ones((y.shape[0], 2), x.dtype), x.shape[0])
    return bind(ops.sampled_dot, band.indices, band.indptr, y, x.conj()).reshape(y.shape[0], 2)


def dense_sampled(xp, x, y):
    rows = xp.arange(len(y))[:, None]
    return (y @ x.conj().T)[rows, (rows + xp.arange(2)) % len(x)]


MISMATCH = Bad(lambda values, x: wrapped_band(values, 3) @ x, ((2, 2), (4,)), tfc.ShapeError, "does not match")

CASES = [
    Case(
        "sparse_dot",
        lambda _, values, x: wrapped_band(values, x.shape[0]) @ x,
        "n, 2; m + 1, k",
        oracle=lambda xp, values, x: dense_band(xp, values, len(x)) @ x,
        rejects=(MISMATCH,),
    ),
    # The derivatives of the first row hold those of this one.
    Case("sampled_dot", sampled, "m + 1, k; n, k", oracle=dense_sampled, kinds="c", smooth=False),
]
