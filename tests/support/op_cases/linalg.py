"""Rows of products and norms."""

from functools import partial

import numpy as np

import tfc
from support.op_cases.case import NONZERO, Bad, Case

Sum = partial(Case, ulps=32)
MATRICES = ((2, 3), (4, 5))


def norm(order, axis, shapes="n + 1, m + 1", **options):
    def formula(xp, x):
        return xp.linalg.norm(x, order, axis)

    return Sum(f"norm-{order}-{np.size(axis)}", formula, shapes, NONZERO, **options)


CASES = [
    Sum(
        "matmul",
        lambda xp, x, y: xp.matmul(x, y),
        "n, k; k, m",
        rejects=(
            Bad(tfc.matmul, MATRICES, tfc.ShapeError, r"matmul: axes \[1\] of .* do not match"),
            Bad(tfc.matmul, ((), (2,)), tfc.ShapeError, "no scalars"),
            Bad(tfc.matmul, ((2, 1, 1), (3, 1, 1)), tfc.ShapeError, "cannot broadcast"),
        ),
    ),
    Sum("matmul-batched", lambda xp, x, y: x @ y, "2, 1, n, k; 3, k, m"),
    Sum("matmul-transposed", lambda xp, x, y: x.T @ y.T, "k, n; m, k"),
    Sum("matmul-vectors", lambda xp, x, y: (x @ y, y @ x.mT), "2, n, m; m"),
    Sum("dot", lambda xp, x, y: xp.dot(x, y), "n, k; 2, k, m"),
    Sum("inner", lambda xp, x, y: xp.inner(x, y), "n, m; k, m"),
    Sum("vdot", lambda xp, x, y: xp.vdot(x, y), "m, 2; m, 2"),
    Sum("vecdot", lambda xp, x, y: xp.vecdot(x, y, axis=0), "m, n; m, 1"),
    Case("outer", lambda xp, x, y: xp.outer(x, y), "n; m"),
    Case("kron", lambda xp, x, y: xp.kron(x, y), "n, 2; k"),
    Sum(
        "tensordot",
        lambda xp, x, y: xp.tensordot(x, y, ((2, 0), (0, 1))),
        "2, n, k; k, 2, m",
        rejects=(Bad(lambda x, y: tfc.tensordot(x, y, 1), MATRICES, tfc.ShapeError, "do not match"),),
    ),
    Sum(
        "einsum",
        lambda xp, x, y, z: xp.einsum("ij,jk,k->ki", x, y, z),
        "n, k; k, m; m",
        rejects=(
            Bad(partial(tfc.einsum, "ij,jk"), MATRICES, tfc.ShapeError, "elsewhere its labels"),
            Bad(partial(tfc.einsum, "ii,jk"), MATRICES, tfc.ShapeError, "differ in size"),
            Bad(partial(tfc.einsum, "i,jk"), MATRICES, tfc.ShapeError, "operand 0"),
            Bad(partial(tfc.einsum, "ij"), MATRICES, tfc.ShapeError, "1 terms, for 2 operands"),
            Bad(partial(tfc.einsum, "ij,kl->z"), MATRICES, tfc.ShapeError, "'z' is in no operand"),
            Bad(partial(tfc.einsum, "ij,kl->ii"), MATRICES, tfc.ShapeError, "'i' is repeated"),
            Bad(partial(tfc.einsum, "i.j,kl"), MATRICES, tfc.ShapeError, "cannot read"),
            Bad(partial(tfc.einsum, "ij,kl", optimize=[(0, 2)]), MATRICES, tfc.ArgumentError, "not a step"),
        ),
    ),
    Sum("einsum-batched", lambda xp, x, y: xp.einsum("ibk,kjb->jbi", x, y), "n, 2, k; k, m, 2"),
    Sum("einsum-diagonal", lambda xp, x, y: xp.einsum("iji,j->i", x, y), "n, k, n; k"),
    norm(None, None, "n, m", rejects=(Bad(lambda x: tfc.linalg.norm(x, 1), ((2, 2, 2),), tfc.ShapeError, "one axis"),)),
    *(norm(order, 1) for order in (0, 1, 3, -1.5, np.inf, -np.inf)),
    *(norm(order, (1, 0)) for order in ("fro", 1, -np.inf)),
]
