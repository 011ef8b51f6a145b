"""The derivative transforms: their arguments, their nesting, and their meeting with `jit`."""

import dataclasses
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfc

V = np.array([0.5, -1.0, 2.0])


@dataclasses.dataclass
class Params:
    w: object
    b: object


def close(found, expected):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(np.asarray(found), expected, rtol=1e-13, atol=1e-15)


def forward(f):
    return lambda x: tfc.jvp(f, (x,), (1.0,))[1]


def transposed(f):
    return lambda x: tfc.linear_transpose(tfc.linearize(f, x)[1], x)(1.0)[0]


@pytest.fixture(params=["eager", "static", "symbolic"])
def run(request):
    return lambda f, *args: (f if request.param == "eager" else tfc.jit(f, dynamic=request.param == "symbolic"))(*args)


def test_argnums_pytrees_and_aux(run):
    def loss(p, x, k, *, shift):
        return tfc.sum(p["layer"].w * x * x) * k + p["layer"].b + shift, {"x": 2 * x, "size": x.shape[0]}

    def everything(p, x):
        both = tfc.value_and_grad(loss, (1, 0, -2), has_aux=True)(p, x, 2, shift=1.0)
        return both, tfc.grad(loss, 1, has_aux=True)(p, x, 2, shift=1.0)[0]

    ((value, aux), (dx, dp, again)), alone = run(everything, {"layer": Params(V, 3.0), "unused": V, "none": None}, V)
    close(value, 2 * (V**3).sum() + 4)
    for found, expected in [(aux["x"], 2 * V), (aux["size"], 3), (dp["layer"].w, 2 * V * V), (dp["layer"].b, 1)]:
        close(found, expected)
    for gradient in (dx, again, alone):
        close(gradient, 4 * V * V)
    close(dp["unused"], np.zeros(3))
    assert dp["none"] is None


def test_aux_may_hold_anything_and_carries_outer_derivatives():
    assert tfc.grad(lambda x: (x, ("label", None)), has_aux=True)(1.0)[1] == ("label", None)
    close(tfc.grad(lambda y: tfc.grad(lambda x: (x, x * x * y), has_aux=True)(y)[1])(2.0), 12)


def test_jvp_vjp_linearize_and_transpose_agree(run):
    def f(x, y, k):
        return {"a": tfc.sin(x) * y * k, "i": tfc.argmax(x), "c": 1.0}

    def everything(x, y, t):
        _, push = tfc.linearize(f, x, y, 2)
        seed = {"c": 1.0, "i": 0, "a": t}
        adjoint = tfc.linear_transpose(lambda dx, dy: push(dx, dy, 0)["a"], x, y)(t)
        return tfc.jvp(f, (x, y, 2), (t, 1.0, 0))[1], push(t, 1.0, 0), tfc.vjp(f, x, y, 2)[1](seed), adjoint

    t = np.array([1.0, 2.0, 3.0])
    along, pushed, pulled, adjoint = run(everything, V, 3.0, t)
    for tangent in (along, pushed):
        close(tangent["a"], 6 * np.cos(V) * t + 2 * np.sin(V))
        assert tangent["i"] == 0 and tangent["c"] == 0
    for cotangents in (pulled, adjoint):
        close(cotangents[0], 6 * np.cos(V) * t)
        close(cotangents[1], 2 * np.sin(V) @ t)
    assert pulled[2] == 0


def test_reverse_mode_is_the_hermitian_adjoint(run):
    def everything(z, x):
        return [
            tfc.grad(lambda z: tfc.abs(z) ** 2)(z),
            tfc.grad(lambda z: z * z)(z),
            forward(lambda z: z * z)(z),
            tfc.linear_transpose(lambda u: u * z, z)(1j)[0],
            tfc.grad(lambda x: tfc.imag(x * z))(x),
        ]

    z = 3 + 4j
    results = run(everything, z, 2.0)
    close([result.item() for result in results], [2 * z, 2 * z.conjugate(), 2 * z, 1j * z.conjugate(), 4])
    assert results[-1].dtype == np.float64


def test_a_gradient_has_the_dtype_of_its_argument(run):
    gradients = run(tfc.grad(lambda x, y, s: tfc.sum(x * y * s), (0, 1, 2)), V.astype("f2"), V.astype("f4"), 2.0)
    assert [gradient.dtype for gradient in gradients] == [np.float16, np.float32, np.float64]


def test_every_nesting_to_fourth_order(run):
    def everything(x):
        results = []
        for transforms in orders:
            f = lambda x: tfc.sin(2 * x) * x  # noqa: E731
            for transform in transforms:
                f = transform(f)
            results.append(f(x))
        return results

    orders = [*itertools.product([tfc.grad, forward], repeat=3), (transposed, forward, transposed), [tfc.grad] * 4]
    orders += [(forward, tfc.grad, transposed, forward)]
    s, c = np.sin(0.6), np.cos(0.6)
    exact = {3: -12 * s - 8 * 0.3 * c, 4: -32 * c + 16 * 0.3 * s}
    close([float(result) for result in run(everything, 0.3)], [exact[len(order)] for order in orders])


def test_perturbations_are_not_confused(run):
    def everything(x):
        return [
            [
                outer(lambda x, d=inner: x * d(lambda y: x + y)(x))(x),
                outer(lambda x, d=inner: x * d(lambda y: x * y)(2.0))(x),
            ]
            for outer, inner in itertools.product([tfc.grad, forward], repeat=2)
        ]

    assert np.asarray(tfc.asarray(run(everything, 3.0))).tolist() == [[1, 6]] * 4


def test_stop_gradient_stops_every_order(run):
    def f(x):
        return x * x * tfc.stop_gradient({"x": x})["x"]

    results = run(lambda x: [f(x), tfc.grad(f)(x), forward(tfc.grad(f))(x), tfc.grad(tfc.grad(tfc.grad(f)))(x)], 3.0)
    assert [float(result) for result in results] == [27, 18, 6, 0]


def test_the_side_of_a_where_that_is_not_chosen_contributes_zero(run):
    def f(x):
        return tfc.sum(tfc.where(x > 0, tfc.sqrt(x) * tfc.log(x), 0.0))

    def everything(x):
        return tfc.grad(f)(x), tfc.jvp(tfc.grad(f), (x,), (x * 0 + 1,))[1], tfc.grad(lambda x: tfc.grad(f)(x).sum())(x)

    first, *seconds = run(everything, np.array([-1.0, 0.0, 4.0]))
    close(first, [0, 0, np.log(4) / 4 + 0.5])
    for second in seconds:
        close(second, [0, 0, -np.log(4) / 32])


def test_python_control_flow_outside_jit():
    def root(a):
        x = a
        while abs(x * x - a) > 1e-14:
            x = (x + a / x) / 2
        return x if a > 1 else -x

    close(tfc.grad(root)(4.0), 0.25)
    close(forward(root)(0.25), -1)
    close(tfc.grad(lambda x: x ** int(x))(3.5), 3 * 3.5**2)


def test_a_pullback_is_reusable_and_ignores_later_changes():
    x, scale = V.copy(), V.copy()
    for f in (lambda x, s: x * x * s, tfc.jit(lambda x, s: x * x * s)):
        x[:] = scale[:] = V
        value, pull_back = tfc.vjp(lambda x, f=f: f(x, scale), x)
        x[:] = scale[:] = 0
        close(value, V**3)
        for seed in (1.0, 2.0):
            close(pull_back(np.full(3, seed))[0], 2 * seed * V * V)


def test_grad_of_jit_compiles_once_for_all_sizes():
    f = tfc.jit(lambda x, k: (tfc.sum(x**3) * k, tfc.sum(x > 0)), signature=("f64[n]", "i64[]"))
    for n in (3, 0, 1, 8):
        x = np.arange(n) + 1.0
        close(tfc.grad(lambda x: f(2 * x, 2)[0])(x), 48 * x * x)
        assert f.compile_count == 2  # The function, and its adjoint.


@pytest.mark.sampled(4)
@pytest.mark.parametrize(("outer", "inner"), [*itertools.product([tfc.grad, forward], repeat=2)])
def test_second_derivatives_through_jit(outer, inner):
    f = lambda x: tfc.sin(x) * x  # noqa: E731
    for second in (outer(inner(tfc.jit(f))), outer(tfc.jit(inner(f)))):
        close(second(0.3), 2 * np.cos(0.3) - 0.3 * np.sin(0.3))


def test_a_jitted_closure_over_a_differentiated_value():
    box = {}
    scaled = tfc.jit(lambda y: box["x"] * box["x"] * y)

    def f(x):
        box["x"] = x
        return scaled(2.0)

    assert [float(tfc.grad(f)(x)) for x in (3.0, 5.0)] == [12, 20]


def test_a_where_outside_a_jitted_call_hides_its_nan():
    slope = tfc.jit(tfc.grad(lambda x: tfc.sum(x * tfc.sqrt(x))), signature="f64[n]")
    close(tfc.grad(lambda x: tfc.sum(tfc.where(x > 0, slope(x), 0.0)))(np.array([-1.0, 4.0])), [0, 0.375])


def test_a_pullback_through_a_jitted_gradient_can_be_compiled():
    _, pull_back = tfc.vjp(tfc.jit(tfc.grad(lambda x: tfc.sum(x**3)), signature="f64[n]"), V)
    close(tfc.jit(pull_back, signature="f64[m]")(np.ones(3))[0], 6 * V)


@pytest.mark.parametrize("f", [tfc.sin, lambda x: x * x, lambda x: x + 1, lambda x: 1 / x, lambda x: 1.0])
def test_only_a_linear_function_has_a_transpose(f):
    with pytest.raises(tfc.NonLinearError, match=r"tfc\.vjp"):
        tfc.linear_transpose(f, 1.0)(1.0)


@pytest.mark.parametrize("x", [V, V.astype(np.float32), V + 1j * V[::-1]], ids=lambda x: str(x.dtype))
def test_check_grads_accepts_right_derivatives(x):
    calls = []
    tfc.check_grads(
        lambda p, k: calls.append(k) or {"y": tfc.sin(p.w) * tfc.abs(p.w) * p.b * k}, (Params(x, 0.5), 2), 2
    )
    assert set(calls) == {2}


@pytest.mark.parametrize("mode", ["fwd", "rev"])
def test_check_grads_finds_a_wrong_derivative_at_its_order(mode):
    def wrong_at_second_order(x):
        fixed = tfc.stop_gradient(x)
        return fixed * fixed + 2 * fixed * (x - fixed)

    tfc.check_grads(wrong_at_second_order, (V,), 1, modes=[mode])
    with pytest.raises(tfc.GradientCheckError, match=r"of the \w+ of f"):
        tfc.check_grads(wrong_at_second_order, (V,), 2, modes=[mode])
    for wrong in (lambda x: x + 1e-3 * tfc.stop_gradient(x), lambda x: x * np.nan):
        with pytest.raises(tfc.GradientCheckError):
            tfc.check_grads(wrong, (V,), 1, modes=[mode])
