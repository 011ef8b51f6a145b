"""Rows whose results have sizes that depend on the data."""

from functools import partial

import tfc
from support.op_cases.case import Bad, Case, among

Exact = partial(Case, ulps=0)


def counts(x):
    return (x.real > 0) * 2 + (abs(x.real) > 1)


CASES = [
    Exact("mask", lambda xp, x: (x[x.real > 0], x[:, x.real.sum(0) > 0])),
    Exact("nonzero", lambda xp, x: (*xp.nonzero(x.real > 0), xp.argwhere(x), xp.flatnonzero(x), *xp.where(x[:1]))),
    Exact("traced-slice", lambda xp, x: (x[: counts(x).sum() - 3], x[counts(x).sum() // 2 :: -2]), "n"),
    Exact("unique", lambda xp, x: xp.unique(x, True, True, True), inputs=among(0, 1, 2, 5, -3), smooth=False),
    Exact("unique-distinct", lambda xp, x: xp.unique(x), "n"),
    Exact(
        "repeat",
        lambda xp, x: xp.repeat(x, counts(x[:, 0]), 0),
        "n, m + 1",
        rejects=(Bad(lambda x: tfc.repeat(x, -counts(x)), ((3,),), tfc.ShapeError, "holds -2, which is negative"),),
    ),
    Case(
        "bincount",
        lambda xp, x: (xp.bincount(counts(x)), xp.bincount(counts(x), x, 2) * 1.0),
        "n",
        kinds="biuf",
        rejects=(Bad(lambda x: tfc.bincount(-counts(x)), ((3,),), tfc.ArgumentError, "got -2"),),
    ),
]
