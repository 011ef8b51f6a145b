"""What the kit checks: the op table, and sizes past its own that reach the GPU's tiles, split sums and long sorts."""

from functools import partial

import numpy as np
from support import gpu_bundle
from support.op_cases.batches import Batch, Item
from support.op_cases.case import POSITIVE, Case, Sizes

import tfc

FLOATS = tuple(map(np.dtype, ("float32", "float64", "complex64", "complex128")))
REALS = FLOATS[:2]
Exact = partial(Case, ulps=0)


def _sum(name, formula, shapes, precision=np.float64, **options):
    """NumPy sums in at least `precision`, so that its own rounding does not count against tfc."""

    def oracle(xp, *arrays):
        wide = (x.astype(np.promote_types(x.dtype, precision)) for x in arrays)
        return np.asarray(formula(xp, *wide), arrays[0].dtype)

    return Case(name, formula, shapes, oracle=oracle, ulps=32, **options)


def _advance(xp, x, force):
    return 0.5 * xp.sin(x) + force


def _scan(xp, start, forces):
    if xp is tfc:
        return tfc.scan(lambda x, force: (_advance(xp, x, force),) * 2, start, forces)[1]
    return np.array([start := _advance(xp, start, force) for force in forces])


def _counted(xp, start, forces):
    if xp is tfc:
        return tfc.fori_loop(0, forces.shape[0], lambda i, x: _advance(xp, x, forces[i]), start)
    return _scan(xp, start, forces)[-1]


def _halved(xp, x):
    if xp is tfc:
        return tfc.while_loop(lambda x: x.max() > 1e-9, lambda x: x / 2, x)
    while x.max() > 1e-9:
        x = x / 2
    return x


_PRODUCTS = [
    _sum("product", lambda _, a, b: a @ b, "n, k; k, m"),
    _sum("transposed product", lambda _, a, b: a.T @ b.T, "k, n; m, k"),
    _sum("batched contraction", lambda xp, a, b: xp.einsum("ibkl,ljbk->jbi", a, b), "n, 2, k, 3; 3, m, 2, k"),
]
# Positive terms, so that a part that is lost or added twice shows in every result.
_long_sum = partial(_sum, precision=np.longdouble, inputs=POSITIVE)
_SPLIT_SUMS = [
    _long_sum("thin product", lambda _, a, b: a @ b, "n, k; k, m"),
    _long_sum("sum of rows", lambda _, x: x.sum(1), "n, k"),
    _long_sum("sum of columns", lambda _, x: x.sum(0), "k, m"),
    _long_sum("sum of all", lambda _, x: x.sum(), "n, k"),
]
_PERMUTATIONS = [
    Exact("transpose", lambda _, x: x.T.copy(), "n, m"),
    Exact("three axes", lambda _, x: [x.transpose(2, 0, 1).copy(), x.transpose(1, 0, 2).copy()], "n, m, k"),
    Exact("short axes", lambda _, x: x.transpose(4, 2, 0, 3, 1).copy(), "2, n, 3, k, 2"),
]
_SORTS = [
    Exact("sort", lambda xp, x: [xp.sort(x, 0), xp.sort(x, 1)], "n, m"),
    Exact("argsort with ties", lambda xp, x: xp.argsort(xp.floor(4 * x), 1, stable=True), "n, m"),
]
_LOOPS = [
    Case("scan", _scan, "m; n, m"),
    Case("fori_loop", _counted, "m; n, m"),
    Exact("while_loop", _halved, "m", inputs=POSITIVE),
]


def batches(small):
    def batch(name, cases, dtypes, sizes, large_sizes):
        items = [Item(case, dtype) for case in cases for dtype in dtypes]
        return Batch(f"kernels-{name}", items, [Sizes(*each) for each in sizes + large_sizes * (not small)])

    ragged, large = [(1, 1, 1), (67, 131, 19)], [(128, 256, 64), (257, 515, 301), (1031, 1543, 67), (3, 2050, 129)]
    return [
        *(batch(f"products-{dtype}", _PRODUCTS, [dtype], ragged, large) for dtype in FLOATS),
        batch("split-sums", _SPLIT_SUMS, FLOATS, [(3, 2, 5003)], [(1, 1, 1_000_003), (17, 5, 100_003)]),
        batch("permutations", _PERMUTATIONS, FLOATS, [(33, 65, 3)], [(257, 131, 67), (2, 4099, 33)]),
        batch("sorts", _SORTS, REALS, [(3, 70, 0)], [(33, 1025, 0), (2, 100_003, 0)]),
        batch("loops", _LOOPS, REALS, [(20, 16, 0)], [(1000, 16, 0), (100, 1031, 0), (10, 100_003, 0)]),
        *gpu_bundle.BATCHES,
    ]
