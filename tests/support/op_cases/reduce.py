"""Rows of reductions, cumulative functions and sorting."""

from functools import partial

import numpy as np

import tfc
from support.op_cases.case import NEAR_ONE, Bad, Case, among, between, edges

FILLED, CUBE = "n + 1, m + 1", "n, m, k"
Sum = partial(Case, ulps=32)
Ordered = partial(Case, ulps=0, refuses="c")
Edges = partial(Case, inputs=edges, smooth=False)
MATRIX, EMPTY = ((2, 3),), ((0, 3),)


def factors(random, shape, dtype):
    """Magnitudes near 1, so that a long product neither overflows nor vanishes."""
    return (NEAR_ONE if dtype.kind == "c" else between(0.9, 1.1, signed=True))(random, shape, dtype)


CASES = [
    Sum("sum", lambda xp, x: xp.sum(x), inputs=between(0, 1)),
    Sum(
        "sum-rows",
        lambda xp, x: xp.sum(x, -1),
        rejects=(
            Bad(lambda x: x.sum(2), MATRIX, tfc.AxisError, "axis 2 is out of range"),
            Bad(lambda x: x.sum((0, -2)), MATRIX, tfc.AxisError, "repeated"),
            Bad(lambda x: x.sum(0.0), MATRIX, tfc.DTypeError, "must be an integer"),
        ),
    ),
    Sum("sum-outer-axes", lambda xp, x: x.sum((0, 2), keepdims=True), CUBE),
    Sum("sum-options", lambda xp, x: xp.sum(x, 0, x.dtype, initial=1, where=x.real > 0)),
    Sum("prod", lambda xp, x: xp.prod(x, 1), inputs=factors),
    Sum("prod-two-axes", lambda xp, x: xp.prod(x, (0, 2)), "n, m, 2", factors),
    Ordered(
        "max",
        lambda xp, x: xp.max(x, 1),
        "n, m + 1",
        rejects=(Bad(lambda x: x.max(0), EMPTY, tfc.ShapeError, "is empty"),),
    ),
    Ordered("min", lambda xp, x: (xp.min(x, 0, keepdims=True), xp.min(x)), FILLED),
    Ordered("max-options", lambda xp, x: xp.max(x, 0, initial=0, where=x < 1)),
    Edges("max+min-edges", lambda xp, x: (x.max(1), x.min(1)), "m, 3", refuses="c"),
    Ordered("ptp", lambda xp, x: xp.ptp(x, 1), FILLED),
    Case("any+all", lambda xp, x: (xp.any(x, 0), xp.all(x, 1)), "m, 2", among(0, 1, np.nan)),
    Case("count_nonzero", lambda xp, x: xp.count_nonzero(x, 1), inputs=among(0, -0.0, 2, np.nan)),
    Case("allclose", lambda xp, x, y: (xp.allclose(x, x), xp.allclose(x, y)), "m; m"),
    Sum("mean", lambda xp, x: xp.mean(x, 1)),
    Sum("mean-where", lambda xp, x: xp.mean(x, 1, where=xp.arange(x.shape[1]) < 2, keepdims=True)),
    Sum("var", lambda xp, x: xp.var(x, 1, ddof=1)),
    Sum("std", lambda xp, x: xp.std(x, 0)),
    Ordered(
        "argmax",
        lambda xp, x: xp.argmax(x, 1),
        FILLED,
        rejects=(Bad(tfc.argmax, EMPTY, tfc.ShapeError, "is empty"),),
    ),
    Ordered("argmin", lambda xp, x: xp.argmin(x, keepdims=True), FILLED),
    Edges("argmax-edges", lambda xp, x: x.argmax(1), "m, 3", refuses="c"),
    Sum("cumsum", lambda xp, x: xp.cumsum(x, 1)),
    Sum("cumsum-columns", lambda xp, x: x.cumsum(0, x.dtype)),
    Sum("cumprod", lambda xp, x: xp.cumprod(x, 1), inputs=factors),
    Edges("cumsum+cumprod-edges", lambda xp, x: (x.cumsum(1), x.cumprod(1)), "m, 3", kinds="iuf", ulps=0),
    Case(
        "diff",
        lambda xp, x: xp.diff(x, 2, 0),
        rejects=(Bad(lambda x: tfc.diff(x, -1), MATRIX, tfc.ArgumentError, "negative"),),
    ),
    Case("sort", lambda xp, x: xp.sort(x, stable=True), ulps=0),
    Case("argsort", lambda xp, x: xp.argsort(x, 0, stable=True)),
    Edges("argsort-edges", lambda xp, x: xp.argsort(x, None, stable=True), "m, 3"),
]
