"""`check_grads` tells right derivatives from wrong ones, whatever the scales."""

import numpy as np
import pytest

import tfc

V = np.array([0.7, -1.3, 2.1])
SCALES = [1e-150, 1e-9, 1.0, 1e9, 1e150]


def skewed(y, factor=1.01):
    """`y`, with its derivative multiplied by `factor`."""
    fixed = tfc.stop_gradient(y)
    return fixed + factor * (y - fixed)


def assert_tells(f, *args, factor=1.01, order=1, **options):
    """`f` takes a function that it applies to one of its terms."""
    tfc.check_grads(lambda *xs: f(lambda y: y, *xs), args, order, **options)
    for mode in ("fwd", "rev"):
        with pytest.raises(tfc.GradientCheckError):
            tfc.check_grads(lambda *xs: f(lambda y: skewed(y, factor), *xs), args, order, [mode], **options)


def test_a_small_custom_rule():
    f = tfc.custom_jvp(lambda t: 1e-9 * t * t)
    f.defjvp(lambda primals, tangents: (f(*primals), 3e-9 * primals[0] * tangents[0]))
    with pytest.raises(tfc.GradientCheckError):
        tfc.check_grads(f, (1.0,), 1)


@pytest.mark.sampled(10)
@pytest.mark.parametrize("factor", [0, 1.001])
@pytest.mark.parametrize("scale", SCALES)
def test_scales(scale, factor):
    for f, args in [
        (lambda s, x: scale * s(tfc.sin(x)), [V]),
        (lambda s, x: s(tfc.sin(x / scale)), [V * scale]),
        (lambda s, x: s(x * x), [V * scale]),
        (lambda s, x: s(tfc.exp(1j * x / scale)), [V * (1 + 2j) * scale]),
        (lambda s, x: s(tfc.tanh(x / scale)), [0.0]),
        (lambda s, x: {"a": tfc.sin(x), "b": scale * s(x**3)}, [V]),
        (lambda s, x: tfc.stack([tfc.sin(x), scale * s(x**3)]), [V]),
        (lambda s, x, y: x * x + s(tfc.log(y)), [1.5, scale]),
        (lambda s, x, y: (x + y / scale, scale * s(y * x)), [V, scale]),
        (lambda s, x: tfc.log(x[0]) + s(tfc.log(x[1])) + x[2], [np.array([1 / scale, scale, 0])]),
        (lambda s, x: tfc.log(x[0]) + s(tfc.exp(x[1])), [np.array([scale, 0])]),
    ]:
        assert_tells(f, *args, factor=factor)


@pytest.mark.parametrize(
    ("f", "x"),
    [(tfc.exp, 1e-150), (tfc.sin, 1e-150), (tfc.sin, 1e7), (lambda x: tfc.sqrt(x - 1), 1 + 1e-7), (tfc.log, 1e-300)],
)
def test_the_functions_scale_is_not_that_of_its_argument(f, x):
    assert_tells(lambda s, x: s(f(x)), x)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("constant", [1e4, 1e8, 1e12])
def test_a_large_constant(constant):
    for f in (tfc.square, tfc.sin, lambda x: tfc.exp(x).sum()):
        assert_tells(lambda s, x, f=f: constant + s(f(x)), V, factor=1.5)
    assert_tells(lambda s, x, y: constant * x * x + s(y * y), 1.0, 1.0, factor=1.5)
    tfc.check_grads(lambda x: (constant + x) - constant, (V,), 2)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_second_order(scale):
    def f(skew, x):
        square = tfc.custom_jvp(lambda u: u * u)
        square.defjvp(lambda primals, tangents: (square(*primals), 2 * skew(primals[0]) * tangents[0]))
        return square(x / scale) * 1e-30 + x * 1e-28 / scale

    assert_tells(f, V * scale, order=2)


def test_float32():
    for scale in (1e-15, 1, 1e15):
        assert_tells(lambda s, x, scale=scale: s(tfc.sin(x / scale)) * scale, np.float32(V * scale), factor=1.1)
    assert_tells(lambda s, x, y: x + s(tfc.log(y)), np.float32(1), np.float64(1e-150), factor=1.5)
    assert_tells(lambda s, x: 1e3 + s(x * x), np.float32(V), factor=1.5)


ZERO_SLOPES = {
    "constant": (lambda x: 0 * x + 3, V),
    "square": (lambda x: x * x, 0 * V),
    "cube": (lambda x: x * x * x, 0 * V),
    "top": (lambda x: tfc.sin(x) - 1, np.pi / 2 + 0 * V),
    "one": (lambda x: tfc.sin(x) ** 2 + tfc.cos(x) ** 2, V),
    "noise": (lambda x: tfc.sin(x) ** 2 + tfc.cos(x) ** 2 - 1, V),
    "thirds": (lambda x: 0.1 * x + 0.2 * x - 0.3 * x, V),
    "norm": (lambda x: tfc.linalg.norm(x / tfc.linalg.norm(x)), V),
    "floor": (tfc.floor, V),
    "clipped": (lambda x: tfc.maximum(x - 2.2, 0), V),
    "dead zone": (lambda x: tfc.sign(x) * tfc.maximum(abs(x) - 3, 0), V),
}


@pytest.mark.sampled(11)
@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
@pytest.mark.parametrize("name", ZERO_SLOPES)
def test_a_right_derivative_of_zero_passes(name, scale):
    f, x = ZERO_SLOPES[name]
    tfc.check_grads(lambda x: f(x / scale) * scale, (x * scale,), 2)


@pytest.mark.parametrize("name", ZERO_SLOPES)
def test_a_wrong_derivative_where_it_should_be_zero(name):
    f, x = ZERO_SLOPES[name]
    for mode in ("fwd", "rev"):
        with pytest.raises(tfc.GradientCheckError):
            tfc.check_grads(lambda x: 1e-20 * (f(x) + 1e-6 * (x - tfc.stop_gradient(x))), (x,), 1, [mode])


@pytest.mark.slow
def test_cancellation_in_the_function_is_no_fault():
    for f in (
        lambda x: tfc.exp(x) - 1,
        lambda x: tfc.log(1 + x),
        lambda x: 1 - tfc.cos(x),
        lambda x: tfc.sin(x + np.pi / 2) - 1,
    ):
        for x in (0.0, 1e-150, 1e-12, 1e-8, 1e-4):
            tfc.check_grads(f, (x,), 2)


def test_a_jump_is_reported():
    with pytest.raises(tfc.GradientCheckError, match="kink or a jump"):
        tfc.check_grads(lambda x: x + tfc.floor(x), (1.0,), 1)


def test_elements_that_are_not_finite_stay_where_they_are():
    assert_tells(lambda s, x: s(tfc.sin(x[:2])), np.array([1, 2, np.nan, np.inf]))


def test_given_tolerances_and_steps():
    def wrong(x):
        return skewed(tfc.sin(x))

    for options in ({"rtol": 0.05}, {"atol": 0.05}, {"atol": 0.05, "rtol": 0, "eps": 1e-3}):
        tfc.check_grads(wrong, (V,), 1, **options)
    for options in ({"rtol": 1e-4}, {"atol": 1e-4}, {"atol": 0}, {"eps": 1e-4}):
        assert_tells(lambda s, x: s(tfc.sin(x)), V, **options)
    assert_tells(lambda s, x: 1e-9 * s(tfc.sin(x)), V, eps=1e-4)
    tfc.check_grads(lambda x: x**3, (0.0,), 1, eps=1e-4)
    with pytest.raises(tfc.GradientCheckError):
        tfc.check_grads(tfc.sin, (V,), 1, eps=0.5)
