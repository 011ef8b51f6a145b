"""The derivative of each elementwise function against mpmath, over the whole range of floats."""

from functools import cache

import numpy as np
import pytest
from support.exact_derivatives import assert_derivatives, exact, in_every_mode

import tfc

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def calling(names):
    return {name: lambda xp, x, name=name: getattr(xp, name)(x) for name in names.split()}


SHARED = calling("exp exp2 expm1 log log2 log10 log1p sqrt reciprocal sin cos tan asin acos atan sinc") | {
    **calling("sinh cosh tanh asinh acosh atanh"),
    **{f"x**{p}": lambda xp, x, p=p: x**p for p in (3, -2, 0.25, -1.5)},
    **{f"{c}**x": lambda xp, x, c=c: c**x for c in (0.125, 10.0)},
    **{f"{c}/x": lambda xp, x, c=c: c / x for c in (2.0**-100, 2.0**100)},
}
SIDES = (2.0**-100, -3.0, 2.0**100)
FORMULAS = {
    "f": SHARED
    | calling("cbrt")
    | {"erf": lambda xp, x: xp.special.erf(x), "expit": lambda xp, x: xp.special.expit(x)}
    | {f"hypot(x,{c})": lambda xp, x, c=c: xp.hypot(x, c) for c in SIDES}
    | {f"atan2(x,{c})": lambda xp, x, c=c: xp.atan2(x, c) for c in SIDES}
    | {f"atan2({c},x)": lambda xp, x, c=c: xp.atan2(c, x) for c in SIDES}
    | {"logaddexp": lambda xp, x: xp.logaddexp(x, 0.5), "logaddexp2": lambda xp, x: xp.logaddexp2(-3.0, x)},
    "c": SHARED | calling("angle sign") | {"abs": lambda xp, x: abs(x)},
}


@cache
def points(dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    overflow = np.log(float(info.max))

    def line(count):
        magnitudes = [
            2 ** np.linspace(info.minexp + 2, info.maxexp - 0.5, 3 * count) * rng.uniform(0.5, 1, 3 * count),
            2 ** rng.uniform(-40, 40, count),
            1 + rng.choice([-1, 1], count) * 2 ** rng.uniform(-info.nmant, -1, count),
            rng.uniform(0, 4, count),
            rng.uniform(4, 30, count),
            rng.uniform(0, 1.5 * overflow, count),
        ]
        return np.concatenate(magnitudes)

    if np.dtype(dtype).kind == "f":
        return np.concatenate([line(3), -line(3)]).astype(dtype)
    turned = line(2) * np.exp(2j * np.pi * rng.uniform(size=16))
    real, imag = (rng.permutation(line(2)) * rng.choice([-1, 1], 16) for _ in range(2))
    return np.concatenate([turned, real + 1j * imag, [1 + 20j, 20 + 1j, 1 + 1e-5j, 1e-5 + 1j]]).astype(dtype)


def angle_of(name, x):
    """What a function rounds before it takes its sine. If that is large, even its value is arbitrary."""
    return x.real if name == "sinc" else x.imag if name in ("exp2", "0.125**x", "10.0**x") else 0


@cache
def expected(name, dtype):
    x = points(dtype)
    has_value = np.isfinite(np.asarray(FORMULAS[x.dtype.kind][name](tfc, tfc.asarray(x))))
    counts = has_value & (abs(angle_of(name, x)) < 8)
    table = np.full((3, len(x)), np.nan, complex)
    table[:, counts] = exact(FORMULAS[x.dtype.kind][name], x[counts])
    return table


# Each has a rule or a kernel that differs from the others in kind. Compiling all would take minutes.
COMPILED = {"float64": ("tanh", "atan", "asin", "x**-1.5", "hypot(x,-3.0)"), "complex128": ("tan", "acosh")}
INFLECTION = pytest.mark.xfail(
    raises=AssertionError, reason="near 0 the second derivative is a difference of two numbers near 1/4"
)


def cases():
    for dtype in ("float32", "float64", "complex64", "complex128"):
        for name in FORMULAS[np.dtype(dtype).kind]:
            yield pytest.param(name, dtype, marks=[INFLECTION] * (name == "expit"))


@pytest.mark.sampled(23)
@pytest.mark.parametrize(("name", "dtype"), list(cases()))
def test_eager(name, dtype):
    found = in_every_mode(FORMULAS[np.dtype(dtype).kind][name])(points(dtype))
    assert_derivatives(found, expected(name, dtype), points(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_expit_away_from_its_inflection(dtype):
    x, kept = points(dtype), abs(points(dtype)) > 0.01
    assert_derivatives(in_every_mode(FORMULAS["f"]["expit"])(x[kept]), expected("expit", dtype)[:, kept], x[kept])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", COMPILED)
def test_compiled(dtype):
    x, formulas = points(dtype), FORMULAS[np.dtype(dtype).kind]
    function = tfc.jit(lambda x: [in_every_mode(formulas[name])(x) for name in COMPILED[dtype]], signature=("[n]",))
    for name, found in zip(COMPILED[dtype], function(x)):
        assert_derivatives(found, expected(name, dtype), x)


@pytest.mark.parametrize(("name", "slope"), [("asin", np.inf), ("acos", -np.inf), ("atanh", np.inf)])
def test_slope_at_the_ends_of_the_domain(name, slope):
    assert [tfc.grad(getattr(tfc, name))(x) for x in (-1.0, 1.0)] == [slope, slope]
