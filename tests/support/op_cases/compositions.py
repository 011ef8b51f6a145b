"""Rows of NumPy's functions that are built only from functions with rows in the main table.

`test_numpy_functions.py` checks them. It compiles far less, since they bring no op of their own.
"""

from functools import partial

import numpy as np
import scipy.fft
import scipy.linalg

import tfc
from support.op_cases.case import NONZERO, POSITIVE, UNIT, Bad, Case, among, between, edges
from support.op_cases.factorizations import InDouble

Row = partial(Case, ulps=64)
Real = partial(Row, kinds="iuf")
Wide = partial(Row, kinds="fc")
Exact = partial(Case, ulps=0)
Edges = partial(Case, inputs=edges, smooth=False)
Discrete = partial(Case, inputs=among(-1, 0, 1, 2, 3, np.nan), smooth=False, ulps=0, kinds="biuf")
Positions = partial(Case, inputs=among(0, 1, 2), kinds="i")
FILLED, VECTOR, MATRIX = "n + 1, m + 1", ((3,),), ((2, 3),)


def rising(random, shape, dtype):
    return np.cumsum(random.uniform(1, 1.4, shape), -1) - (0 if dtype.kind in "iu" else 2)


def with_holes(random, shape, dtype):
    values = NONZERO(random, shape, dtype)
    return np.where(random.random(shape) < 0.3, np.nan, values) if dtype.kind in "fc" else values


def holed(xp, x):
    """NaN at fixed places, which finite differences cannot move."""
    return xp.where(xp.arange(x.shape[-1]) % 3 == 1, np.nan, x)


def bad(formula, error, match, shapes=VECTOR):
    return Bad(formula, shapes, error, match)


def each(xp, names, *args, **options):
    return [getattr(xp, name)(*args, **options) for name in names.split()]


def quantiles(xp, x):
    methods = "lower higher nearest midpoint interpolated_inverted_cdf hazen weibull median_unbiased normal_unbiased"
    return [xp.quantile(x, np.array([0, 0.3, 0.5, 1], x.dtype), -1, method=method) for method in methods.split()]


def covariances(xp, x, w):
    counts = xp.arange(x.shape[1]) % 3 + 1
    return xp.cov(x, fweights=counts, aweights=abs(w.real)), xp.cov(x.T, w, rowvar=False, bias=True), xp.cov(w, ddof=2)


def sorted_parts(xp, x):
    """Only the middle element has a fixed place."""
    return xp.partition(x, 1)[:, 1], xp.take_along_axis(x, xp.argpartition(x, -2), 1)[:, -2]


ELEMENTWISE = [
    Wide("sinc", lambda xp, x: xp.sinc(x), inputs=UNIT),
    Wide("sinc-near-zero", lambda xp, x: xp.sinc(x), "m", among(0, 1e-9, -1e-4, 0.159, 0.16)),
    Row(
        "logaddexp2+heaviside+modf",
        lambda xp, x, y: (xp.logaddexp2(x, y), xp.heaviside(x, y), *xp.modf(x), xp.fix(x)),
        "m; m",
        kinds="f",
    ),
    Edges(
        "nextafter+modf-edges",
        lambda xp, x, y: (xp.nextafter(x, y + 3), *xp.modf(x), xp.heaviside(x, y)),
        "m; m",
        kinds="f",
        ulps=0,
    ),
    Edges("predicates", lambda xp, x: [*each(xp, "isposinf isneginf", x.real), *each(xp, "isreal iscomplex", x)], "m"),
    Row("ufunc.outer", lambda xp, x, y: (np.add.outer(x, y), np.not_equal.outer(y, x)), "n, m; k"),
    Row("ufunc.accumulate", lambda xp, x: (np.maximum.accumulate(x, 1), np.minimum.accumulate(x)), kinds="biuf"),
    Edges("ufunc.accumulate-edges", lambda xp, x: np.maximum.accumulate(x, 1), kinds="f"),
    Row(
        "select",
        lambda xp, x, y: xp.select([x.real > 1, y.real > 0], [x * x, y], x),
        "n, m; m",
        rejects=(bad(lambda x: tfc.select([x], [x]), tfc.DTypeError, "not bool"),),
    ),
    Row(
        "choose",
        lambda xp, x: [
            xp.choose(xp.arange(x.size) % k, [x, x * x], mode=mode)
            for k, mode in ((2, "raise"), (4, "wrap"), (4, "clip"))
        ],
        "m",
        rejects=(bad(lambda x: tfc.choose(x.astype(int) * 2, [x, x]), tfc.ArgumentError, "from 0 to 1"),),
    ),
    Real("piecewise", lambda xp, x: xp.piecewise(x, [x < 0, x > 1], [lambda v: v * v, 3, xp.sqrt]), "m"),
    Wide(
        "logspace", lambda xp, x: (xp.logspace(x, 1, 4, base=2), xp.logspace(0, 1, 3, False, x, axis=-1)), "m", POSITIVE
    ),
    Wide(
        "geomspace",
        lambda xp, x: (xp.geomspace(x, 9, 4), xp.geomspace(-x, -x[::-1], 3, False, axis=1)),
        "m",
        POSITIVE,
        rejects=(bad(lambda x: tfc.geomspace(x - 1, 2), tfc.ArgumentError, "at 0"),),
    ),
]

STATISTICS = [
    Row(
        "average",
        lambda xp, x, w: (
            *xp.average(x, 1, w, True),
            xp.average(x, weights=x, keepdims=True),
            *xp.average(x, 0, returned=True),
        ),
        FILLED + "; m + 1",
        POSITIVE,
        kinds="iufc",
        rejects=(
            bad(lambda x: tfc.average(x, weights=x - 1), ZeroDivisionError, "sum to zero"),
            bad(lambda x: tfc.average(x, weights=x[0]), tfc.ShapeError, "do not fit", MATRIX),
        ),
    ),
    Wide("average-two-axes", lambda xp, x, w: xp.average(x, (2, 0), w), "n + 1, m, 2; 2, n + 1", POSITIVE),
    Real("median", lambda xp, x: (xp.median(x, 1), xp.median(x, keepdims=True)), FILLED),
    Edges(
        "median-edges",
        lambda xp, x: (xp.median(x, 1), xp.nanmedian(x, 1), xp.median(x[:, :2], 1)),
        "m + 1, 3",
        kinds="f",
    ),
    Real(
        "quantile",
        lambda xp, x, q: (xp.quantile(x, 0.3, 1), xp.percentile(x, 90), xp.quantile(x, abs(q) / 7, 0, keepdims=True)),
        FILLED + "; 2",
        rejects=(
            bad(lambda x: tfc.quantile(x, 1.5), tfc.ArgumentError, "between 0 and 1"),
            bad(lambda x: tfc.quantile(x, 0.5, method="inverted_cdf"), tfc.UnsupportedError, "no quantile method"),
            bad(lambda x: np.quantile(x, 0.5, weights=x), tfc.UnsupportedError, "weights"),
        ),
    ),
    Row("quantile-methods", quantiles, "m + 1", kinds="f"),
    Row("cov", covariances, "n + 2, m + 3; m + 3", NONZERO, kinds="fc"),
    Row("corrcoef", lambda xp, x: (xp.corrcoef(x), xp.corrcoef(x[0], x[1])), "n + 2, m + 3", kinds="fc"),
    Row(
        "nan-sums",
        lambda xp, x: each(xp, "nansum nanprod nancumsum nancumprod nanmean nanvar nanstd", x, 1),
        "n, 4",
        with_holes,
        smooth=False,
    ),
    Row(
        "nan-options",
        lambda xp, x: (xp.nanvar(x, 0, ddof=1), xp.nanmax(x, 0, initial=1), xp.nanmean(x, where=x > 0)),
        "3, m",
        with_holes,
        "f",
        smooth=False,
    ),
    Real(
        "nan-extremes",
        lambda xp, x: (*each(xp, "nanmax nanmin nanmedian", x, 1), xp.nanquantile(x, 0.4, 1), xp.nanpercentile(x, 70)),
        "m + 1, 2",
        with_holes,
        smooth=False,
    ),
    Row(
        "nan-derivatives",
        lambda xp, x: [
            *each(xp, "nansum nanmean nanstd nanmax nanmedian nanargmax nanargmin", holed(xp, x)),
            xp.nanquantile(holed(xp, x), 0.3),
        ],
        "m + 3",
        kinds="f",
        rejects=(bad(lambda x: tfc.nanargmax(x * np.nan), tfc.ArgumentError, "all NaN"),),
    ),
    Row(
        "cumulative",
        lambda xp, x: (
            xp.cumulative_sum(x, axis=1, include_initial=True),
            xp.cumulative_prod(x, axis=0, include_initial=True),
        ),
        "3, m",
        rejects=(bad(tfc.cumulative_sum, tfc.ArgumentError, "needs axis", MATRIX),),
    ),
    Row(
        "histogram",
        lambda xp, x, w: (
            *xp.histogram(x, 3),
            xp.histogram(x, [-1, 0, 1.5], weights=w)[0],
            xp.histogram_bin_edges(x, 2, (0, 1)),
        ),
        "m; m",
        kinds="f",
        rejects=(
            bad(lambda x: np.histogram(x, "auto"), tfc.UnsupportedError, "no rule 'auto'"),
            bad(lambda x: np.histogram(x * np.nan), tfc.ArgumentError, "must be finite"),
        ),
    ),
    Real(
        "histogram-density",
        lambda xp, x: (xp.histogram(x, 4, (-8, 8), True)[0], *xp.histogram2d(x, x[::-1], (2, [-8, 0, 8]))),
        "m + 1",
    ),
    Discrete(
        "array_equal",
        lambda xp, x, y: (
            xp.array_equal(x, y),
            xp.array_equal(x, x),
            xp.array_equal(x, x[:], True),
            xp.array_equal(x[:1], x),
        ),
        "n; k",
    ),
]

SIGNALS = [
    Row(
        "diff-extended",
        lambda xp, x: (xp.diff(x, 2, prepend=0, append=x[:, :1]), xp.ediff1d(x, x[:1], x[-1:])),
        kinds="iufc",
    ),
    Row(
        "gradient",
        lambda xp, x, t: (
            *xp.gradient(x),
            xp.gradient(x, 0.5, axis=0, edge_order=2),
            *xp.gradient(x, 2, t, edge_order=2),
        ),
        "n + 3, m + 3; m + 3",
        (NONZERO, rising),
        kinds="iufc",
        rejects=(bad(lambda x: np.gradient(x, edge_order=2), tfc.ShapeError, "at least 3 points", MATRIX),),
    ),
    Row(
        "trapezoid",
        lambda xp, x, t: (xp.trapezoid(x, dx=0.1), xp.trapezoid(x, t, axis=0), xp.trapezoid(x, x)),
        "n, m; n",
        kinds="ifc",
    ),
    Row(
        "interp",
        lambda xp, x, t, y: xp.interp(x.real, t.real, y, right=7),
        "n, k; m + 1; m + 1",
        (between(-2, 4), rising, NONZERO),
        kinds="iufc",
        rejects=(bad(lambda x: np.interp(x, x, x[1:]), tfc.ShapeError, "equally long"),),
    ),
    Real(
        "interp-periodic",
        lambda xp, x, t, y: xp.interp(x, t, y, period=7.5),
        "m; 3; 3",
        (between(-9, 9), rising, NONZERO),
    ),
    Edges(
        "interp-edges",
        lambda xp, x, y: (xp.interp(x, [-1, 0, 0.5, 0.5, 2.5], y), xp.interp(x, [1], y[:1])),
        "m; 5",
        kinds="f",
    ),
    Row("unwrap", lambda xp, x: (xp.unwrap(x), xp.unwrap(x, 3, 0, period=4)), inputs=between(-9, 9), kinds="if"),
    Row(
        "convolve",
        lambda xp, x, y: [xp.convolve(x, y, mode) for mode in ("full", "same", "valid")],
        "n + 1; m + 1",
        rejects=(
            bad(lambda x: np.convolve(x, x[:0]), tfc.ShapeError, "empty"),
            bad(lambda x: np.convolve(x, x, "wrap"), tfc.ArgumentError, "mode is"),
        ),
    ),
    Row(
        "correlate",
        lambda xp, x, y: [xp.correlate(x, y), xp.correlate(x, y, "same"), xp.correlate(y, x, "same")],
        "n + 1; m + 1",
    ),
    Edges(
        "convolve-edges",
        lambda xp, x, y: xp.convolve(abs(x), abs(y)),
        "m + 1; 2",
        inputs=(NONZERO, among(1, np.inf)),
        kinds="f",
    ),
    Exact(
        "sliding_window_view",
        lambda xp, x: (xp.sliding_window_view(x, (1, 2)), xp.sliding_window_view(x, 2, -1)),
        "n + 1, m + 2",
        oracle=lambda xp, x: (
            np.lib.stride_tricks.sliding_window_view(x, (1, 2)),
            np.lib.stride_tricks.sliding_window_view(x, 2, -1),
        ),
        rejects=(bad(lambda x: np.lib.stride_tricks.sliding_window_view(x, 4), tfc.ShapeError, "does not fit"),),
    ),
    Row("polyval", lambda xp, p, x: (xp.polyval(p, x), xp.polyval([2, 0, -1], x)), "k + 1; n, m", UNIT, kinds="iufc"),
    Row(
        "polynomial-algebra",
        lambda xp, p, q: (*each(xp, "polyadd polysub polymul", p, q), xp.polyder(p, 2), xp.polyint(p, 2, q[:1])),
        "m + 1; k + 1",
        NONZERO,
        "ifc",
    ),
    Row("vander", lambda xp, x: (xp.vander(x, 3), xp.vander(x[:4], increasing=True)), "m"),
    Row(
        "polyfit",
        lambda xp, x, y: (
            xp.polyfit(x, y, 2),
            *xp.polyfit(x, y[:, 0], 1, w=x + 9, cov=True),
            *xp.polyfit(x, y, 1, full=True)[:4],
        ),
        "m + 4; m + 4, 2",
        (rising, NONZERO),
        kinds="f",
        ulps=4096,
    ),
    Row(
        "roots",
        lambda xp, p: xp.prod(1j - xp.roots(p).astype(complex)).astype(np.result_type(p.dtype, 1j)),
        "4",
        NONZERO,
        kinds="fc",
        rejects=(bad(lambda x: np.roots(x - 1), tfc.ArgumentError, "leading coefficient"),),
    ),
    Row(
        "cross",
        lambda xp, x, y: (xp.cross(x, y), xp.cross(x.T, y, axisa=0, axisc=0)),
        "n, 3; 3",
        kinds="iufc",
        rejects=(bad(lambda x: np.cross(x, x), tfc.ShapeError, "length 2 or 3", ((4,),)),),
    ),
    Row(
        "matvec+vecmat",
        lambda xp, a, x: (xp.matvec(a, x), xp.vecmat(x, a.mT)),
        "k, n, m; k, m",
        oracle=lambda xp, a, x: ((a @ x[..., None])[..., 0], (x.conj()[:, None] @ a.mT)[:, 0]),
        kinds="iufc",
    ),
]

ARRANGEMENTS = [
    Exact(
        "stacks",
        lambda xp, x, y: (
            xp.dstack([x, x]),
            xp.column_stack([x, y]),
            xp.atleast_3d(y),
            xp.append(x, y),
            xp.diagflat(y, 1),
        ),
        "n, m; n",
    ),
    Exact(
        "block",
        lambda xp, x, y: (xp.block([[x, y], [y, x]]), xp.block([x[0, 0], y[0]])),
        "n + 1, m + 1; n + 1, k",
        rejects=(bad(lambda x: np.block([[x], x]), tfc.ShapeError, "equally deep"),),
    ),
    Exact(
        "splits",
        lambda xp, x: (*xp.array_split(x, 3, 1), *xp.hsplit(x, [1]), *xp.vsplit(x, [2]), *xp.dsplit(x, 2)),
        "n, m, 2",
    ),
    Exact(
        "turns",
        lambda xp, x: (xp.rot90(x), xp.rot90(x, -2, (2, 0)), xp.rollaxis(x, 2), xp.rollaxis(x, 0, 3)),
        "n, m, k",
    ),
    Exact(
        "insert",
        lambda xp, x: (
            xp.insert(x, 1, x[:, 0], 1),
            xp.insert(x, [-1, 0, 0], 1),
            xp.insert(x, [0], x, 0),
            xp.insert(x, slice(0, None, 2), 0, 1),
        ),
        FILLED,
        rejects=(bad(lambda x: np.insert(x, 4, 0), tfc.IndexingError, "out of range"),),
    ),
    Exact(
        "delete",
        lambda xp, x: (
            xp.delete(x, -1, 1),
            xp.delete(x, [0, 0]),
            xp.delete(x, slice(1, None, 2), 0),
            xp.delete(x, x[0].real > 0, 1),
        ),
        FILLED,
        rejects=(bad(lambda x: np.delete(x, 3), tfc.IndexingError, "out of range"),),
    ),
    Exact("resize", lambda xp, x: xp.resize(x, (2, 3)), "n"),
    Discrete(
        "trim_zeros", lambda xp, x: [xp.trim_zeros(x, ends) for ends in ("fb", "f", "b")], "m", inputs=among(0, 0, 1)
    ),
    Exact("compress", lambda xp, x: (xp.compress(x[0, 1:].real > 0, x, 1), xp.extract(x.real > 0, x)), "n + 1, m"),
    Row(
        "apply_along_axis",
        lambda xp, x: xp.apply_along_axis(lambda v, s: xp.outer(v, v) * s, 1, x, 2),
        "n + 1, m, k + 1",
        kinds="ifc",
    ),
    Exact(
        "partition",
        sorted_parts,
        "n, m + 2",
        kinds="iuf",
        rejects=(bad(lambda x: np.partition(x, 3), tfc.ArgumentError, "out of range"),),
    ),
    Discrete("lexsort", lambda xp, x, y: xp.lexsort((x, y)), "n, m; n, m"),
    Discrete(
        "sort-descending",
        lambda xp, x: (xp.sort(x, descending=True), xp.argsort(x, descending=True)),
        kinds="i",
        oracle=lambda xp, x: (-np.sort(-x), np.argsort(-x, stable=True)),
    ),
    Discrete(
        "digitize",
        lambda xp, x: (xp.digitize(x, [0, 1, 1, 2.5]), xp.digitize(x, [2, 1, 0], right=True)),
        "m",
        rejects=(bad(lambda x: np.digitize(x, [0, 2, 1]), tfc.ArgumentError, "rise throughout"),),
    ),
    Discrete("unique-rows", lambda xp, x: xp.unique(x, True, True, True, axis=0), "m, 2", inputs=among(0, 1)),
    Discrete(
        "unique-named",
        lambda xp, x: (*xp.unique_all(x), *xp.unique_counts(x), *xp.unique_inverse(x), xp.unique_values(x)),
        "m",
        oracle=lambda xp, x: [np.unique(x, True, True, True, equal_nan=False)[i] for i in (0, 1, 2, 3, 0, 3, 0, 2, 0)],
    ),
    Discrete(
        "sets", lambda xp, x, y: each(xp, "isin union1d intersect1d setdiff1d setxor1d", x, y), "m; n", kinds="biufc"
    ),
    Positions(
        "flat-positions",
        lambda xp, i: (
            *xp.unravel_index(i + 3, (2, 4), "F"),
            xp.ravel_multi_index((i, i - 1), (3, 2), ("raise", "wrap")),
            *xp.ix_(i, i > 0),
        ),
        "m + 1",
        rejects=(bad(lambda x: np.unravel_index(x.astype(int) + 3, (2, 2)), tfc.ArgumentError, "out of range"),),
    ),
    Positions(
        "index-arrays",
        lambda xp, x: (
            *xp.tril_indices_from(x, 1),
            *xp.triu_indices_from(x),
            *xp.diag_indices_from(x @ x.T),
            xp.indices(x.shape),
        ),
        oracle=lambda xp, x: (
            *np.tril_indices_from(x, 1),
            *np.triu_indices_from(x),
            *np.diag_indices(len(x)),
            np.indices(x.shape),
        ),
    ),
    Positions(
        "triangle-indices", lambda xp, x: (*xp.tril_indices(3), *xp.triu_indices(3, 1, 4), *xp.diag_indices(2, 3)), "1"
    ),
]


def with_factors(xp, a):
    la = scipy.linalg if xp.linalg is np.linalg else xp.linalg
    definite = a @ a.conj().T + 4 * xp.eye(3, dtype=a.dtype)
    return la.cho_solve(la.cho_factor(definite), a), la.lu_solve(la.lu_factor(definite), a), la.block_diag(a, a)


def beyond_numpys_transforms(xp, x):
    fft = scipy.fft if xp.fft is np.fft else xp.fft
    y = fft.idctn(fft.dstn(fft.idst(fft.dct(x, n=fft.next_fast_len(13)), n=fft.prev_fast_len(13))))
    y = fft.idstn(fft.dctn(fft.idct(fft.dst(y))))
    return fft.hfft2(fft.ihfftn(y)), fft.hfftn(fft.ihfft2(y))


OF_SCIPY = [
    InDouble("factors", with_factors, "3, 3", ulps=64),
    InDouble("cosines", beyond_numpys_transforms, FILLED, ulps=64),
]

CASES = [*ELEMENTWISE, *STATISTICS, *SIGNALS, *ARRANGEMENTS, *OF_SCIPY]
