"""Python's numbers, types and containers mean under a transform what they mean without one, or raise."""

import contextlib
import copy
import dataclasses
import inspect
import math
import numbers
import operator
import pickle
from collections.abc import Iterable, Sized

import numpy as np
import pytest
import scipy.optimize
import scipy.special

import tfc

X = np.array([2.0, 3.0, 5.0])


@pytest.mark.parametrize("signature", [None, ("f64[k]", "i64[]")])
def test_an_integer_that_outgrows_64_bits_raises(signature):
    f = tfc.jit(lambda x, n: x / n**3, signature=signature)
    assert f(X, 2_000_000).tolist() == (X / 8e18).tolist()
    with pytest.raises(tfc.RangeError, match=r"n\*\*3"):
        f(X, 3_000_000)


OPERATORS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.truediv]
OPERATORS += [operator.pow, operator.lshift, operator.rshift, lambda a, b: -a, lambda a, b: abs(a)]
EDGES = [0, 1, -1, 2, 3, -7, 62, 63, 64, 2**31, 3037000500, 2**62, 2**63 - 1, -(2**63)]


@pytest.mark.sampled(5)
@pytest.mark.parametrize("function", OPERATORS)
def test_integers_give_pythons_result_or_raise(function):
    f = tfc.jit(lambda a, b: function(a, b))
    for a in EDGES:
        for b in EDGES if function not in (operator.pow, operator.lshift) else EDGES[:9]:
            try:
                expected = function(a, b)
            except (ZeroDivisionError, ValueError):
                expected = None
            is_float_power = function is operator.pow and b < 0
            if expected is None or is_float_power or (type(expected) is int and not -(2**63) <= expected < 2**63):
                with pytest.raises(tfc.Error):
                    f(a, b)
            else:
                assert f(a, b).item() == (expected if type(expected) is int else pytest.approx(expected, rel=1e-15))


def test_a_counter_that_grows():
    halves = lambda count: tfc.fori_loop(1, count, lambda i, s: s + 1 / 2**i, 0.0)  # noqa: E731
    assert float(halves(60)) == float(tfc.jit(halves)(60)) == 1
    for run in (halves, tfc.jit(halves), lambda n: tfc.fori_loop(0, n, lambda _, p: p * 2, 1)):
        with pytest.raises(tfc.RangeError):
            run(70)


def test_small_steps_from_a_counter_need_no_check():
    f = tfc.jit(
        lambda v: tfc.fori_loop(1, v.shape[0], lambda i, s: s + (2 * i - 1) * v.shape[0] % 7, 0.0), dynamic=True
    )
    assert "overflows" not in f.lower(X).text("ad")


def test_floats_raise_where_pythons_do_or_turn_complex():
    for function, bad in ((lambda t: 1 / t, 0.0), (lambda t: t**0.5, -4.0), (lambda t: t**-1, 0.0)):
        f = tfc.jit(function)
        assert float(f(4.0)) == function(4.0)
        with pytest.raises(tfc.Error):
            f(bad)


def test_a_bool_is_an_integer():
    def counted(a, p, q):
        return a * (p + q) - (-p) + ((a.shape[0] > 1) + (a.shape[0] > 2)), p & q, a[0] * ((p > 0.5) + (q < 2))

    for options in ({}, {"dynamic": True}, {"signature": ("f64[n]", "bool[]", "bool[]")}):
        for found, expected in zip(tfc.jit(counted, **options)(X, True, True), counted(X, True, True)):
            np.testing.assert_array_equal(np.asarray(found), np.asarray(expected), strict=True)
    assert tfc.jit(lambda p, q: p + q)(np.True_, np.True_).item() is True
    with pytest.raises(tfc.DTypeError, match="logical_not"):
        tfc.jit(lambda p: ~p)(True)


def kinds(*values):
    classes = (int, float, bool, complex, np.ndarray, np.floating, np.integer, numbers.Real, numbers.Integral)
    return np.array([[np.isscalar(x), *(isinstance(x, cls) for cls in classes)] for x in values])


def test_isinstance_answers_as_for_numpy():
    def asked(a, n, t, p):
        return kinds(a, a.shape[0], a.shape[0] > 2, a.sum(), a[0, ...], a.argmax(), n, n / 2, n > 1, t, t * 1j, p)

    f = tfc.jit(asked)
    for size in (3, 4, 5):
        arguments = np.ones(size), 2, 0.5, True
        assert f(*arguments).tolist() == asked(*arguments).tolist()
    assert tfc.grad(lambda t: t * (2 if isinstance(t, float) else 3))(1.0) == 2
    assert tfc.jit(lambda a: isinstance(a, tfc.Array))(X)


def test_type_answers_as_for_numpy():
    f = tfc.jit(lambda a, t: a * (2 if type(a.shape[0]) is int else 3) * (5 if type(t) in (int, float) else 7))
    for size in (3, 4, 5):
        assert f(np.ones(size), 0.5).tolist() == [10] * size


def test_other_questions_get_pythons_answers():
    def asked(a, t, flag):
        return a * hasattr(t, "__len__") + hasattr(a, "__len__") + 10 * (flag is True)

    f = tfc.jit(asked)
    assert [f(X, 0.5, flag).tolist() for flag in (True, False, True)] == [[11] * 3, [1] * 3, [11] * 3]
    assert "hasattr" not in globals() and "type" not in globals()


def test_a_scalar_is_not_iterable_and_a_symbolic_array_is():
    def asked(a, t):
        values = (a, a.sum(), t, a.shape[0], [t])
        return np.array([[np.iterable(x), isinstance(x, Iterable), isinstance(x, float | Sized)] for x in values])

    assert tfc.jit(asked, signature=("f64[n]", None))(X, 0.5).tolist() == asked(X, 0.5).tolist()


def test_the_text_of_a_size_is_its_number():
    gains = {"n3": 2.0, "4": 3.0}
    f = tfc.jit(lambda a: a.sum() * gains.get(f"n{a.shape[0]}", 1) * gains.get(str(a.shape[0]), 1), dynamic=True)
    assert [f(np.ones(size)) for size in (2, 3, 4)] == [2, 6, 12]


def test_a_traced_float_has_no_text_but_can_be_printed(capsys):
    gains = {"k2.0": 2.0, "2.0": 3.0, "k2": 4.0, "2": 5.0}
    for keyed in (
        lambda k: gains.get(f"k{k}", 1),
        lambda k: gains.get(str(k), 1),
        lambda k: np.log(gains.get(str(k), 1)),
    ):
        with pytest.raises(tfc.TracerError, match="no value yet"):
            tfc.jit(keyed)(2.0)
        assert tfc.jit(keyed)(2) == keyed(2)
    assert tfc.jit(lambda k: print(f"k is {k}", k) or k)(2) == 2
    assert capsys.readouterr().out.count("traced") == 2


@pytest.mark.parametrize(
    "transform", [tfc.jit, tfc.grad, lambda f: tfc.jit(lambda v: tfc.fori_loop(0, 1, lambda *_: f(v), 0.0))]
)
def test_a_refusal_that_is_caught_by_chance_is_raised(transform):
    def by_chance(v):
        try:
            return v.__array__()[0] * v[1]
        except TypeError:
            return v[1]

    def on_purpose(v):
        with contextlib.suppress(tfc.TracerError):
            return v.__array__()[0] * v[1]
        return v[1]

    with pytest.raises(tfc.TracerError, match="a NumPy array"):
        transform(by_chance)(X)
    assert np.array_equal(transform(on_purpose)(X), transform(lambda v: v[1])(X))


def test_a_deep_copy_of_a_computed_variable_keeps_its_derivative():
    v = tfc.variable(X)
    (copy.deepcopy({"squares": v**2})["squares"] + copy.deepcopy(v)).sum().backward()
    assert v.grad.tolist() == (2 * X).tolist()


def test_a_number_stays_a_number():
    assert tfc.jit(lambda x, z: x * z.real + z.conjugate().imag)(np.ones(2, "f4"), 2 + 1j).dtype == np.float32
    assert tfc.jit(lambda n: len([0] * n))(3) == 3
    for function in (lambda n: n.real**3, lambda n: tfc.zeros(1, "i1").fill(n / 2)):
        with pytest.raises(tfc.RangeError):
            tfc.jit(function)(3_000_000)


@dataclasses.dataclass
class Scaled:
    a: float
    scale = 1


def test_an_attribute_beside_the_fields():
    f = tfc.jit(lambda p: p.a * p.scale)
    for scale in (5, 6, 0.5, np.array(3.0), None):
        p = Scaled(2.0)
        if scale is not None:
            p.scale = scale
        assert float(f(p)) == 2 * p.scale == 2 * float(tfc.grad(lambda p: p.a * p.scale)(p).a)


def test_equal_keys_of_different_type():
    f = tfc.jit(lambda d: sum(k * v for k, v in d.items()))
    for make in (np.int8, lambda v: np.array([v], np.int8)):
        assert [f({key: make(100)}).item() for key in (2, 2, 2.0, 2, 2.0)] == [-56, -56, 200, -56, 200]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_is_not_taken_for_an_array():
    m = np.matrix([[1.0, 2.0], [3.0, 4.0]])
    for run in (lambda: tfc.jit(lambda a: a * a)(m), lambda: tfc.grad(lambda a: (m * a).sum())(np.eye(2))):
        with pytest.raises(tfc.DTypeError, match="matrix"):
            run()
    assert tfc.asarray(m).tolist() == m.tolist()


@pytest.mark.parametrize(
    "leak", [lambda v: np.array([v[0] ** 2, v[1] ** 2]), lambda v: math.exp(v[0]), np.asarray, np.sort_complex]
)
def test_the_tape_drops_no_term(leak):
    v = tfc.variable([1.0, 2.0])
    with pytest.raises((tfc.TracerError, tfc.UnsupportedError), match=r"test_python_values\.py"):
        leak(v)
    assert math.exp(v[0].item()) == math.e and np.asarray(v.detach()).tolist() == [1, 2] and f"{v[1]:.1f}" == "2.0"
    with tfc.no_grad():
        assert float(v[0]) == 1


def residuals(x):
    return np.stack([10 * (x[1] - x[0] ** 2), 1 - x[0]])


@pytest.mark.sampled(5)
@pytest.mark.parametrize("method", ["L-BFGS-B", "SLSQP", "BFGS", "TNC", "CG", "trust-constr", "Newton-CG", "trust-ncg"])
def test_scipy_minimises_with_compiled_results(method):
    f, hessian = (
        tfc.jit(transform(lambda x: (residuals(x) ** 2).sum())) for transform in (tfc.value_and_grad, tfc.hessian)
    )
    options = {"hess": hessian} if method.startswith(("trust", "Newton")) else {}
    found = scipy.optimize.minimize(f, np.array([0.5, 0.5]), jac=True, method=method, tol=1e-10, **options)
    np.testing.assert_allclose(found.x, 1, atol=1e-3)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("method", ["lm", "trf", "dogbox"])
def test_scipy_fits_with_compiled_results(method):
    found = scipy.optimize.least_squares(tfc.jit(residuals), np.zeros(2), tfc.jit(tfc.jacfwd(residuals)), method=method)
    np.testing.assert_allclose(found.x, 1)


@pytest.mark.parametrize(
    "function", [scipy.special.dawsn, scipy.special.gammaln, scipy.special.logsumexp, np.sort_complex, np.spacing]
)
def test_an_array_with_values_goes_where_numpys_does(function):
    np.testing.assert_array_equal(function(tfc.asarray(X)), function(X))


@tfc.custom_jvp
def ruled(x):
    return x * 2


def test_every_public_function_pickles():
    for module in (tfc, tfc.linalg, tfc.fft, tfc.special, tfc.interop, tfc.distributed):
        names = getattr(module, "__all__", [name for name in vars(module) if not name.startswith("_")])
        for function in filter(inspect.isroutine, (getattr(module, name) for name in names)):
            assert pickle.loads(pickle.dumps(function)) is function
    for f in (tfc.jit(tfc.tanh), tfc.vmap(tfc.grad(tfc.sin)), tfc.jit(ruled), tfc.custom_vjp(tfc.exp)):
        assert pickle.loads(pickle.dumps(f))(X).tolist() == f(X).tolist()
