"""`assert` and `raise` on traced values, and the errors of Python's own functions."""

import math
import pickle

import numpy as np
import pytest

import tfc


class Diverged(ArithmeticError):
    def __init__(self, step, size):
        super().__init__(f"it is {size:.1e} at step {step}")


def iterate(x):
    assert x.min() >= 0, "a density is negative"
    for step in range(100):
        x = x * x
        if x.max() > 1e6:
            raise Diverged(step, x.max())
        if x.max() < 1e-6:
            return x.sum()
    raise RuntimeError("no convergence")


@pytest.mark.parametrize(
    ("start", "error", "words", "line"),
    [
        (-1.0, AssertionError, "a density is negative", "assert x.min()"),
        (2.0, Diverged, "it is <a traced value> at step", "raise Diverged"),
        (1.0, RuntimeError, "no convergence", "raise RuntimeError"),
    ],
)
@pytest.mark.parametrize("transform", [tfc.jit, lambda f: tfc.jit(tfc.grad(f))], ids=["value", "gradient"])
def test_compiled_code_raises_the_same_class(transform, start, error, words, line):
    jitted = transform(iterate)
    assert np.isfinite(jitted(np.array([0.5, 0.1]))).all()
    with pytest.raises(error, match=words) as caught:
        jitted(np.array([0.5, start]))
    assert isinstance(caught.value, tfc.RaisedError) and line in str(caught.value.where)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), error)


def test_an_assertion_on_sizes():
    def halves(x):
        assert len(x) % 2 == 0
        return x[: len(x) // 2]

    for jitted in (tfc.jit(halves, signature="f64[n]"), tfc.jit(halves, dynamic=True)):
        assert jitted(np.ones(4)).shape == (2,)
        with pytest.raises(AssertionError):
            jitted(np.ones(3))


def test_a_handler_is_never_entered_for_a_way_that_may_not_be_taken():
    def checked(x):
        if x[0] < 0:
            raise ValueError("negative")
        return x

    def mismatched(x):
        return x @ np.ones(7) if x[0] < 0 else x[0]

    for inner, error in ((checked, tfc.TracerError), (mismatched, tfc.ShapeError)):

        def guarded(x, inner=inner):
            try:
                return inner(x)
            except (ValueError, TypeError):
                return 0 * x

        with pytest.raises(error):
            tfc.jit(guarded)(np.ones(2))


def test_a_variable_that_has_no_value():
    def sometimes(x):
        if x > 0:
            y = 2 * x
        return y

    jitted = tfc.jit(sometimes)
    assert jitted(1.5) == 3
    with pytest.raises(UnboundLocalError, match="variable y"):
        jitted(-1.0)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda x: x if x[0] > 0 else None, r"f64\[2\] or None"),
        (lambda x: x if x[0] > 0 else x[0], r"f64\[2\] or f64\[\]"),
        (lambda x: x if x[0] > 0 else x.astype(int), r"f64\[2\] or i64\[2\]"),
        (lambda x: (x, x) if x[0] > 0 else (x,), "a tuple of 2 or a tuple of 1"),
        (lambda x: len("yes" if x[0] > 0 else "no"), "'yes' or 'no'"),
        (lambda x: 1 if x > 0 else 2, "not one number"),
    ],
)
def test_ways_that_do_not_fit_together(body, words):
    with pytest.raises(tfc.Error, match=words) as caught:
        tfc.jit(body)(np.ones(2))
    assert caught.value.where.file == __file__


def test_a_container_that_data_chooses_cannot_be_changed():
    def chosen(x):
        low, high = [x], [2 * x]
        (low if x > 0 else high)[0] = 5.0
        return low[0]

    with pytest.raises(tfc.AliasError, match="which list"):
        tfc.jit(chosen)(1.0)


POINTS = (0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.5, -3.0, 1e3, -1e3, math.inf, -math.inf, math.nan)
NAMES = (
    "sin tan exp exp2 expm1 sqrt log log2 log1p asin acosh atanh cosh tanh cbrt erf erfc gamma lgamma fabs degrees"
    " isinf floor trunc"
)


@pytest.mark.parametrize("function", [*(getattr(math, name) for name in NAMES.split()), int], ids=lambda f: f.__name__)
@pytest.mark.sampled(3)
def test_math_gives_pythons_result_or_its_error(function):
    jitted = tfc.jit(function)
    for x in POINTS:
        try:
            expected = function(x)
        except (ValueError, OverflowError) as error:
            with pytest.raises(type(error)):
                jitted(x)
        else:
            assert jitted(x).item() == pytest.approx(expected, 1e-14, 0, nan_ok=True), x


@pytest.mark.parametrize("function", [math.pow, math.fmod, math.atan2, math.hypot, math.isclose, max, min])
def test_of_two_numbers(function):
    jitted = tfc.jit(function) if function not in (max, min) else tfc.jit(lambda a, b: function(np.array([a, b])))
    for a in POINTS:
        for b in POINTS:
            try:
                expected = function(a, b)
            except (ValueError, OverflowError) as error:
                with pytest.raises(type(error)):
                    jitted(a, b)
            else:
                assert jitted(a, b).item() == pytest.approx(expected, 1e-14, 0, nan_ok=True), (a, b)
