"""Rows of the functions that create, move and select elements."""

from functools import partial

import numpy as np

import tfc
from support.op_cases.case import Bad, Case

Exact = partial(Case, ulps=0)
MATRIX, CUBE = ((2, 3),), "n, m, k"


def padding(mode, shapes="n + 1, m + 1"):
    return Exact(f"pad-{mode}", lambda xp, x: xp.pad(x, ((2, 0), (1, 5)), mode), shapes)


CASES = [
    Exact(
        "reshape",
        lambda xp, x: (xp.reshape(x, (x.shape[1], x.shape[0])), x.reshape(-1, 2), xp.ravel(x)),
        "n, 2*m",
        rejects=(
            Bad(lambda x: x.reshape(4, 2), MATRIX, tfc.ShapeError, "cannot reshape"),
            Bad(lambda x: x.reshape(-1, 4), MATRIX, tfc.ShapeError, "cannot reshape"),
            Bad(lambda x: x.reshape(-1, -1), MATRIX, tfc.ShapeError, "Only one size"),
            Bad(lambda x: x.reshape(-2, -3), MATRIX, tfc.ShapeError, "negative size"),
            Bad(lambda x: x.reshape(3.0, 2), MATRIX, tfc.DTypeError, "must be an integer"),
        ),
    ),
    Exact("reshape-under-a-guard", lambda xp, x: x.reshape(2, -1), "n, n + 1"),
    Exact("reshape-columns", lambda xp, x: x.reshape(x.shape[2], x.shape[0] * x.shape[1], order="F"), CUBE),
    Exact(
        "transpose",
        lambda xp, x: xp.transpose(x, (1, -1, 0)),
        CUBE,
        rejects=(
            Bad(lambda x: x.transpose(0, 0), MATRIX, tfc.AxisError, "repeated"),
            Bad(lambda x: x.transpose([0]), MATRIX, tfc.ShapeError, "not a permutation"),
        ),
    ),
    Exact("swapaxes", lambda xp, x: (xp.swapaxes(x, 0, -1), xp.matrix_transpose(x)), CUBE),
    Exact("moveaxis", lambda xp, x: xp.moveaxis(x, (0, 1), (-1, 0)), CUBE),
    Exact(
        "squeeze",
        lambda xp, x: xp.squeeze(xp.expand_dims(x, (0, -1)), 2),
        "n, 1",
        rejects=(Bad(lambda x: x.squeeze(0), MATRIX, tfc.ShapeError, "cannot squeeze axis 0"),),
    ),
    Exact("atleast", lambda xp, x: (xp.atleast_1d(x), xp.atleast_2d(x)), ""),
    Exact(
        "broadcast_to",
        lambda xp, x: xp.broadcast_to(x, xp.broadcast_shapes(xp.shape(x), (2, 1, 3))),
        "n, 1",
        rejects=(Bad(lambda x: tfc.broadcast_to(x, (2, 1)), MATRIX, tfc.ShapeError, "cannot broadcast"),),
    ),
    Exact("broadcast_arrays", lambda xp, x, y: xp.broadcast_arrays(x, y), "n, 1; m"),
    Exact("flip", lambda xp, x: xp.flip(x)),
    Exact("flip-one-axis", lambda xp, x: (xp.flipud(x), xp.fliplr(x))),
    Exact(
        "concatenate",
        lambda xp, x, y: xp.concatenate([x, y, x], -1),
        "n, m; n, k",
        rejects=(
            Bad(lambda x: tfc.concatenate([x, x.T]), MATRIX, tfc.ShapeError, "may differ only on axis 0"),
            Bad(lambda x: tfc.concatenate([x, x[0]]), MATRIX, tfc.ShapeError, "may differ only on axis 0"),
            Bad(lambda x: tfc.concatenate([]), MATRIX, tfc.ShapeError, "at least one"),
        ),
    ),
    Exact("concatenate-flat", lambda xp, x, y: xp.concatenate([x, y], None), "n, m; k"),
    Exact(
        "stack",
        lambda xp, x, y: xp.stack([x, y], 1),
        "n, m; n, m",
        rejects=(Bad(lambda x: tfc.stack([x, x.T]), MATRIX, tfc.ShapeError, "differ"),),
    ),
    Exact("hstack+vstack", lambda xp, x, y: (xp.hstack([x, y]), xp.vstack([x, y])), "m; m"),
    Exact("unstack", lambda xp, x: xp.unstack(x, axis=1), "n, 2"),
    Exact(
        "split",
        lambda xp, x: (*xp.split(x, 2), *xp.split(x, [3])),
        "2*m",
        rejects=(Bad(lambda x: tfc.split(x, 2, 1), MATRIX, tfc.ShapeError, "2 equal parts"),),
    ),
    Exact("slice", lambda xp, x: x[1:, None, -2::-3]),
    Exact(
        "index",
        lambda xp, x: (x[-1], x[..., 1]),
        "n + 1, m + 2",
        rejects=(
            Bad(lambda x: x[2], MATRIX, tfc.IndexingError, "index 2 is out of range for axis 0"),
            Bad(lambda x: x[:, -4], MATRIX, tfc.IndexingError, "index -4 is out of range for axis 1"),
            Bad(lambda x: x[0, 0, 0], MATRIX, tfc.IndexingError, "too many"),
            Bad(lambda x: x[0.5], MATRIX, tfc.IndexingError, "not an index"),
            Bad(lambda x: x[::0], MATRIX, tfc.ArgumentError, "step"),
        ),
    ),
    Exact(
        "pad",
        lambda xp, x, fill: xp.pad(x, ((1, 2), (0, x.shape[0])), constant_values=fill),
        "n, m; ",
        rejects=(
            Bad(lambda x: tfc.pad(x, -1), MATRIX, tfc.ShapeError, "negative"),
            Bad(lambda x: tfc.pad(x, 1, "edge"), ((0,),), tfc.ShapeError, "is empty"),
            Bad(lambda x: tfc.pad(x, 1, "median"), MATRIX, tfc.UnsupportedError, "no mode 'median'"),
        ),
    ),
    Exact("pad-two-values", lambda xp, x: xp.pad(x, (1, 2), constant_values=(1, 0))),
    *map(padding, ("edge", "wrap", "reflect", "symmetric")),
    Exact(
        "diagonal",
        lambda xp, x: (xp.diagonal(x, 1, 2, 0), xp.diagonal(x, -2)),
        CUBE,
        rejects=(Bad(tfc.diagonal, ((3,),), tfc.ShapeError, "no diagonal"),),
    ),
    Exact("diag", lambda xp, x: (xp.diag(x), xp.diag(x, -2)), "n"),
    Case("trace", lambda xp, x: xp.trace(x, 1)),
    Exact("triangles", lambda xp, x: (xp.tril(x, 1), xp.triu(x, -1))),
    Exact("copies", lambda xp, x: (xp.copy(x), xp.asarray(x), xp.array([x, x], ndmin=3)), "m"),
    Exact("full", lambda xp, x, fill: (xp.full(x.shape, fill), xp.full_like(x, 1)), "m; "),
    Exact("zeros+ones", lambda xp, x: (xp.zeros((2, xp.size(x))), xp.ones(x.shape, xp.result_type(x, 1.0))), "m"),
    Exact("zeros_like+ones_like", lambda xp, x: (xp.zeros_like(x), xp.ones_like(x, shape=xp.ndim(x))), "m"),
    Exact("arange", lambda xp, x: (xp.arange(x.shape[0], dtype=x.dtype), xp.arange(x.size, 1, -3)), "m", kinds="iufc"),
    Exact("eye", lambda xp, x: (xp.eye(*x.shape, 1, x.dtype), xp.identity(x.shape[0]), xp.tri(*x.shape, -1))),
    Case("linspace", lambda xp, a, b, x: xp.linspace(a, b, x.shape[0]), "; 2; m"),
    Case("linspace-open", lambda xp, a, x: xp.linspace(a, 3, x.shape[0], False, True), "; m + 1", kinds="fc"),
    Exact("meshgrid", lambda xp, x, y: xp.meshgrid(x, y), "n; m"),
    Exact("constants", lambda xp, x: x + np.array([1, 0, 2]).astype(x.dtype), "n, 3"),
]
