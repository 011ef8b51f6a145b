"""`TFC_CHECK=nan` blames the line that first made a NaN, if that NaN reaches a result or fails a check."""

import linecache

import numpy as np
import pytest
from support.targets import TARGETS

import tfc

X = np.array([-1.0, 0.0, 4.0])
BOTH = pytest.mark.parametrize("compiled", [tfc.jit, lambda f: f], ids=["jit", "eager"])


@pytest.fixture(autouse=True)
def checking(monkeypatch):
    monkeypatch.setenv("TFC_CHECK", "nan")


def blames(text, function, *arguments):
    with pytest.raises(tfc.NanError, match=text) as caught:
        function(*arguments)
    assert isinstance(caught.value, FloatingPointError)
    assert "# here" in linecache.getline(*caught.value.where[:2]), caught.value
    assert "derivative" not in caught.value.where.function


def interpreted(f):
    """Outside `jit` only transforms are checked."""
    return lambda *xs: tfc.vmap(f)(*(np.asarray(x)[None] for x in xs))


WAYS = pytest.mark.parametrize("way", [tfc.jit, interpreted], ids=["jit", "vmap"])


def masked_and_not(x):
    safe = np.where(x > 0, np.sqrt(x), 0)
    y = np.log(x + safe)  # here
    return np.sort(np.concatenate([y, safe]) * 2) @ np.ones(6)


def in_a_loop(x):
    def step(x, i):
        early = np.sqrt(x + 10 - 100 * (i > 2))
        x = tfc.cond(i == 1, lambda x: np.arccos(x), lambda x: x, x + 0 * early)  # here
        return x, x

    return tfc.scan(step, x, np.arange(4))[0]


def in_rows(x):
    return tfc.scan(lambda total, row: (total, np.log(row)), 0.0, x)[1][:1]  # here


def with_changing_sizes(x):
    return tfc.while_loop(lambda v: v.shape[0] > 1, lambda v: np.sqrt(v)[:-1], x).sum()  # here


def by_index(x):
    y = np.zeros(4) + x[2]
    y[np.array([3, 1, 0])] = np.sqrt(x)  # here
    y[2] = np.log(x[0])
    return y[(x[2:] - 1).astype(int)]


def in_a_median(x):
    return np.median(x / x)  # here


def complex_numbers(x):
    return ((x + 0j) / (x + 0j)).real  # here


CULPRITS = {
    masked_and_not: "log",
    in_a_loop: "acos",
    in_rows: "log",
    with_changing_sizes: "sqrt",
    by_index: "sqrt",
    in_a_median: "div",
    complex_numbers: "div",
}


@WAYS
@pytest.mark.parametrize("f", CULPRITS)
def test_the_first_nan_that_reaches_a_result_is_blamed(f, way):
    blames(f"^{CULPRITS[f]} made a NaN, which reached a result", way(f), X)


@pytest.mark.parametrize("target", TARGETS)
def test_on_each_target_and_for_any_size(target):
    f = tfc.jit(in_a_loop, signature=("f64[n]",), target=target)
    blames("^acos made", f, X)
    assert f(X[:0]).shape == (0,)


def harmless(x, missing):
    return (
        np.where(x > 0, np.sqrt(x), 0),
        np.nansum(np.log(x)),
        np.sqrt(x)[1:],
        np.isnan(x / x),
        np.where(x > 0, x, np.nan),
        np.where(x < 0, 0, np.log(missing)),
        missing.sum(),
        np.sinc(x),
        np.logaddexp(x - np.inf, -np.inf),
        np.linalg.norm(x * 0),
    )


@WAYS
def test_masked_given_and_internal_nans_pass(way):
    missing = np.array([-1.0, np.nan, 1.0])
    with np.errstate(all="ignore"):
        expected = harmless(X, missing)
    for found, wanted in zip(way(harmless)(X, missing), expected, strict=True):
        np.testing.assert_allclose(np.ravel(found), np.ravel(wanted), atol=1e-15)


def steep(x):
    y = x * x * x  # here
    return np.cbrt(y).sum()


@pytest.mark.parametrize(
    "derivative",
    [
        tfc.jit(tfc.grad(steep)),
        tfc.grad(steep),
        tfc.grad(tfc.jit(steep)),
        tfc.grad(lambda x: tfc.fori_loop(0, 1, lambda _, total: total + steep(x), 0.0)),
    ],
    ids=["jit", "eager", "of-jit", "loop"],
)
def test_a_derivative_is_blamed_as_one(derivative):
    blames("^mul, in the derivative of mul, made a NaN", derivative, X)


def test_the_tape_names_the_op():
    with pytest.raises(tfc.NanError, match=r"^mul made a NaN"):
        steep(tfc.variable(X)).backward()


@pytest.mark.xfail(strict=True, raises=AssertionError, reason="a tape keeps no lines")
def test_the_tape_names_the_line():
    blames("made a NaN", lambda: steep(tfc.variable(X)).backward())


@BOTH
def test_forward_mode(compiled):
    def f(x):
        return np.cbrt(x * x * x)  # here

    blames("in the derivative of cbrt, made", compiled(lambda x: tfc.jvp(f, (x,), (x + 2,))), X)


@BOTH
def test_a_value_is_not_blamed_as_a_derivative(compiled):
    def f(x):
        return np.log(x + 0.5).sum()  # here

    blames("^log made", compiled(tfc.value_and_grad(f)), X)


def spectral(x):
    w, v = np.linalg.eigh(np.diag(x * 0 + x[2]))
    return ((v * w**2) @ v.T).sum()


@BOTH
@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: np.where(x > 0, np.sqrt(x), 0).sum(), [0, 0, 0.25]),
        (lambda x: (np.sqrt(abs(x)) @ np.diag([0.0, 0, 1])).sum(), [0, 0, 0.25]),
        (spectral, [0, 0, 24]),
    ],
    ids=["where", "masks", "limit"],
)
def test_what_derivatives_mask_passes(f, expected, compiled):
    assert np.allclose(compiled(tfc.grad(f))(X), expected)


def root(x):
    return np.sqrt(x)  # here


@pytest.mark.parametrize(
    "part",
    [tfc.jit(root), tfc.checkpoint(root), lambda x: tfc.fori_loop(0, 1, lambda _, x: root(x), x)],
    ids=["jit", "checkpoint", "loop"],
)
def test_a_derivative_outside_jit_is_checked_as_a_whole(part):
    assert tfc.grad(lambda x: np.where(x > 0, part(x), 0).sum())(X).tolist() == [0, 0, 0.25]
    blames("^sqrt made a NaN", tfc.grad(lambda x: part(x).sum()), X)
    blames("^sqrt made a NaN", part if isinstance(part, tfc.Jitted) else tfc.vmap(part), X)


@WAYS
def test_a_nan_that_fails_a_check(way):
    def solve(a):
        return tfc.fixed_point(lambda a, x: np.sqrt(a + x), a, 1.0)  # here

    blames(r"^sqrt made a NaN, which failed a check: fixed_point did not converge in \d+", way(solve), -9.0)


@WAYS
def test_a_nan_that_fails_a_factorisation(way):
    def f(x):
        return np.linalg.eigh(np.outer(x, np.sqrt(x)) + np.outer(np.sqrt(x), x))[0]  # here

    blames("^sqrt made a NaN", way(f), X)


def test_a_triangle_that_is_not_read_passes():
    a = np.array([[4.0, -1.0], [1.0, 9.0]])
    factor = interpreted(lambda a: np.linalg.cholesky(np.sqrt(a)))  # here
    assert np.isfinite(factor(a)).all()
    blames("cholesky takes no NaN", factor, a.T)


def test_another_failure_keeps_its_error():
    with pytest.raises(tfc.IndexingError):
        tfc.jit(lambda x, i: np.where(x > 0, np.sqrt(x), 0)[i])(X, np.array(3))


def test_callbacks_run_once_before_the_error():
    seen = []

    def f(x):
        tfc.debug.callback(seen.append, 1)
        x = tfc.fori_loop(0, 1, lambda _, x: (tfc.debug.callback(seen.append, 2), x)[1], x)
        return np.log(x[0])  # here

    blames("^log made", tfc.grad(f), X)
    assert seen == [1, 2]


def test_caches_tell_the_modes_apart_and_off_adds_nothing(monkeypatch):
    for mode in ("", "nan", ""):
        monkeypatch.setenv("TFC_CHECK", mode)
        compiled = tfc.jit(tfc.grad(steep))
        assert ("blame" in compiled.lower(X).text("ad")) == bool(mode)
        for f in (compiled, tfc.grad(steep)):
            if mode:
                blames("made a NaN", f, X)
            else:
                assert np.isnan(f(X)[1])


@pytest.mark.parametrize("transform", [tfc.jit, tfc.grad, tfc.vmap])
def test_an_unknown_value_is_an_error(transform, monkeypatch):
    monkeypatch.setenv("TFC_CHECK", "inf")
    with pytest.raises(tfc.ArgumentError, match="TFC_CHECK is 'inf'"):
        transform(lambda x: x.sum())(X)
