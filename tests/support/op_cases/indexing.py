"""Rows of the functions that read and write by position. The positions come from the data, so they are traced."""

from functools import partial

import numpy as np

import tfc
from support.op_cases.case import NEAR_ONE, Bad, Case

Exact = partial(Case, ulps=0)
VECTOR, MATRIX = ((3,),), ((2, 3),)


def positions(xp, x, size):
    """One for each element of `x`, in `[-size, size)`, with repeats."""
    ranks = xp.argsort(x.real.ravel(), stable=True)
    return (ranks * ranks + 1) % (2 * size) - size


def updated(ufunc, x, index, updates):
    result = np.array(x)
    if ufunc is None:
        result[index] = updates
    else:
        ufunc.at(result, index, updates)
    return result


def update(name, ufunc, shapes="n + 1, k + 1; m, k + 1", **options):
    return Case(
        f"at-{name}",
        lambda xp, x, u: getattr(x.at[positions(xp, u[:, 0], x.shape[0]), ::-1], name)(u),
        shapes,
        oracle=lambda xp, x, u: updated(ufunc, x, (positions(xp, u[:, 0], len(x)), slice(None, None, -1)), u),
        **options,
    )


ROWS = {"offset_dims": [1], "collapsed_slice_dims": [0], "start_index_map": [0], "index_vector_dim": 1}
ROW_UPDATES = {
    "update_window_dims": [1],
    "inserted_window_dims": [0],
    "scatter_dims_to_operand_dims": [0],
    "index_vector_dim": 1,
}


def gathering(**changes):
    return lambda x: tfc.gather(x, [[0], [1]], **{**ROWS, "slice_sizes": (1, 3), **changes})


def scattering(updates=(2, 3), **changes):
    return lambda x: tfc.scatter(x, [[0], [1]], tfc.ones(updates), **{**ROW_UPDATES, **changes})


def scatter_rows(xp, x, u):
    rows = positions(xp, u[:, 0], len(x) + 1)
    fits = (rows >= 0) & (rows < len(x))
    return updated(np.add, x, rows[fits], u[fits])


def clamped_start(xp, x, u):
    return np.clip(positions(xp, u, len(x))[0], 0, len(x) - len(u))


def segment_sums(xp, x):
    totals = np.zeros((3, x.shape[1]), np.int64 if x.dtype == bool else x.dtype)
    return updated(np.add, totals, positions(xp, x[:, 0], 3), x)


def largest_two(xp, x):
    order = np.array([sorted(range(len(row)), key=lambda i: -float(row[i]))[:2] for row in x], np.int64).reshape(-1, 2)
    return np.take_along_axis(x, order, 1), order


CASES = [
    Exact(
        "take",
        lambda xp, x, v: (x[positions(xp, v, x.shape[0])], xp.take(x, positions(xp, v, 9), 0, mode="clip")),
        "n + 1, m; k",
        rejects=(
            Bad(lambda x: x[[0, 3]], VECTOR, tfc.IndexingError, "index 3 is out of range for axis 0"),
            Bad(lambda x: x[[0.5]], VECTOR, tfc.IndexingError, r"f64\[1\] is not an index"),
            Bad(lambda x: x["a"], VECTOR, tfc.IndexingError, "is not an index"),
            Bad(lambda x: x[[0, 1], [0, 1, 2]], MATRIX, tfc.IndexingError, "cannot broadcast"),
            Bad(lambda x: x[[True, False]], VECTOR, tfc.IndexingError, "does not match axis 0"),
            Bad(lambda x: tfc.take(x, [0], 2), MATRIX, tfc.AxisError, "axis 2"),
            Bad(lambda x: x.at[0].get(mode="drop"), VECTOR, tfc.ArgumentError, "raise, clip, fill"),
            Bad(lambda x: x.take_rows([0]), VECTOR, tfc.ShapeError, "takes a matrix"),
            Bad(lambda x: x[0].index_select(0, [0]), VECTOR, tfc.AxisError, "with 0 axes"),
            Bad(lambda x: x[0].take_axis(-1, [0]), VECTOR, tfc.AxisError, "with 0 axes"),
            Bad(lambda x: x.index_select(0, [[0]]), VECTOR, tfc.ShapeError, "list of positions"),
        ),
    ),
    Exact(
        "take-methods",
        lambda xp, x: (
            x.take_axis(-1, [1, 0]),
            x.take_rows([-1]),
            x.take_cols([0, 0]),
            x.take_block([0], [1, -1]),
            x.index_select(0, []),
        ),
        "n + 1, m + 2",
        oracle=lambda xp, x: (x[:, [1, 0]], x[[-1]], x[:, [0, 0]], x[np.ix_([0], [1, -1])], x[:0]),
    ),
    Exact(
        "take-methods-on-three-axes",
        lambda xp, x: (x.take_rows([-1, 0]), x.take_cols([0, 0]), x.take_block([0, 0, -1], [1, -1])),
        "n + 1, m + 2, 2",
        oracle=lambda xp, x: (x[[-1, 0]], x[:, [0, 0]], x[[0, 0, -1]][:, [1, -1]]),
    ),
    Exact("take_along_axis", lambda xp, x: xp.take_along_axis(x, xp.argsort(x.real, 0, stable=True), 0)),
    update(
        "set",
        None,
        ulps=0,
        rejects=(
            Bad(lambda x: x.at[[0, 1]].set(tfc.ones(3)), VECTOR, tfc.ShapeError, "cannot broadcast the values"),
            Bad(lambda x: x.at[0].set(1j), VECTOR, tfc.DTypeError, "cannot hold"),
        ),
    ),
    update("add", np.add),
    # Its second derivative is slow to compile for a symbolic count of updates, which test_indexing.py covers.
    update("multiply", np.multiply, "n + 1, 2; 7, 2", inputs=NEAR_ONE),
    update("min", np.minimum, refuses="c"),
    update("max", np.maximum, refuses="c"),
    Exact(
        "gather",
        lambda xp, x, v: xp.gather(x, positions(xp, v, 9)[:, None], **ROWS, slice_sizes=(1, x.shape[1] // 2)),
        "n + 1, m; k",
        oracle=lambda xp, x, v: x[np.clip(positions(xp, v, 9), 0, len(x) - 1), : x.shape[1] // 2],
        rejects=(
            Bad(gathering(offset_dims=[2]), MATRIX, tfc.AxisError, r"offset_dims \[2\] has an axis outside"),
            Bad(gathering(offset_dims=[]), MATRIX, tfc.ShapeError, "one entry for each axis"),
            Bad(gathering(collapsed_slice_dims=[0, 0]), MATRIX, tfc.AxisError, "repeats an axis"),
            Bad(gathering(collapsed_slice_dims=[1, 0], offset_dims=[]), MATRIX, tfc.ShapeError, "is not sorted"),
            Bad(gathering(start_index_map=[0, 1]), MATRIX, tfc.ShapeError, "2 entries, for index vectors of 1"),
            Bad(gathering(index_vector_dim=3), MATRIX, tfc.AxisError, "index_vector_dim is 3"),
            Bad(gathering(slice_sizes=(1,)), MATRIX, tfc.ShapeError, "slice_sizes has 1 entries"),
            Bad(gathering(slice_sizes=(2, 3)), MATRIX, tfc.ShapeError, "must be 1 on axis 0"),
            Bad(gathering(slice_sizes=(1, 4)), MATRIX, tfc.ShapeError, "does not fit"),
            Bad(gathering(operand_batching_dims=[0]), MATRIX, tfc.ShapeError, "share an axis"),
            Bad(gathering(start_indices_batching_dims=[1]), MATRIX, tfc.ShapeError, "holds index_vector_dim"),
            Bad(gathering(start_indices_batching_dims=[0]), MATRIX, tfc.ShapeError, "sizes of operand_batching_dims"),
        ),
    ),
    Case(
        "scatter",
        lambda xp, x, u: xp.scatter(x, positions(xp, u[:, 0], x.shape[0] + 1), u, **ROW_UPDATES),
        "n + 1, k + 1; m, k + 1",
        oracle=scatter_rows,
        rejects=(
            Bad(scattering(combine="mean"), MATRIX, tfc.ArgumentError, "combine is 'mean'"),
            Bad(scattering(updates=(3, 3)), MATRIX, tfc.ShapeError, "one window for each"),
            Bad(scattering(updates=(2,)), MATRIX, tfc.ShapeError, "give 2 axes"),
            Bad(scattering(updates=(2, 4)), MATRIX, tfc.ShapeError, "does not fit"),
            Bad(scattering(inserted_window_dims=[2]), MATRIX, tfc.AxisError, "inserted_window_dims"),
        ),
    ),
    Exact(
        "dynamic_slice",
        lambda xp, x, u: xp.dynamic_slice(x, [positions(xp, u, x.shape[0])[0]], u.shape),
        "n + m + 1; m + 1",
        oracle=lambda xp, x, u: x[clamped_start(xp, x, u) :][: len(u)],
        rejects=(Bad(lambda x: tfc.dynamic_slice(x, [0], [1, 1]), MATRIX, tfc.ShapeError, "a start and a size"),),
    ),
    Exact(
        "dynamic_update_slice",
        lambda xp, x, u: xp.dynamic_update_slice(x, u, positions(xp, u, x.shape[0])[:1]),
        "n + m + 1; m + 1",
        oracle=lambda xp, x, u: updated(None, x, clamped_start(xp, x, u) + np.arange(len(u)), u),
        rejects=(Bad(lambda x: tfc.dynamic_update_slice(x, tfc.ones(4), [0]), VECTOR, tfc.ShapeError, "does not fit"),),
    ),
    Case(
        "segment_sum",
        lambda xp, x: xp.segment_sum(x, positions(xp, x[:, 0], 3), 3),
        "n, m + 1",
        oracle=segment_sums,
        rejects=(Bad(lambda x: tfc.segment_sum(x, [0, 1], 2), VECTOR, tfc.ShapeError, "leading sizes"),),
    ),
    Exact(
        "searchsorted",
        lambda xp, a, v: [xp.searchsorted(xp.sort(a), v, side) for side in ("left", "right")],
        "5; m",
        refuses="c",
    ),
    Exact("searchsorted in a symbolic size", lambda xp, a, v: xp.searchsorted(xp.sort(a), v), "n; m", kinds="f"),
    Exact("roll", lambda xp, x: (xp.roll(x, 2), xp.roll(x, (x.shape[1], -4), (0, 1)))),
    Exact("tile+repeat", lambda xp, x: (xp.tile(x, (2, 1, x.shape[0] % 3)), xp.repeat(x, 2, 0))),
    Exact(
        "top_k",
        lambda xp, x: xp.top_k(x, 2),
        "n, m + 2",
        kinds="biuf",
        oracle=largest_two,
        rejects=(Bad(lambda x: tfc.top_k(x, 4), VECTOR, tfc.ShapeError, "k is 4"),),
    ),
    Exact(
        "update_slice",
        lambda xp, x, u: (x.at[1:, -1].set(u), x.at[1:].set(x[:-1])),
        "n + 1, m + 1; n",
        oracle=lambda xp, x, u: (updated(None, x, np.s_[1:, -1], u), updated(None, x, np.s_[1:], x[:-1])),
        rejects=(Bad(lambda x: x.at[1:].set(x), VECTOR, tfc.ShapeError, "cannot broadcast the values"),),
    ),
    Exact(
        "update_slice-with-gaps",
        lambda xp, x, u: x.at[::-2, 1::3].set(u[::2, 1::3]),
        "n, m; n, m",
        oracle=lambda xp, x, u: updated(None, x, np.s_[::-2, 1::3], u[::2, 1::3]),
    ),
]
