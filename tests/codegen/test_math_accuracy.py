"""Math functions against NumPy and SciPy, over their whole range and at every special value.

NumPy's accuracy depends on the CPU and the C library, and some of its results are far from the truth:
complex log1p near zero, and complex quotients near overflow. SciPy's erf is off by up to 3 ulp. So wherever
a result is beyond the bound from theirs, mpmath decides, against the same bound.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from itertools import product

import mpmath
import numpy as np
import pytest
import scipy.special
from support.targets import TARGETS

import tfc

pytestmark = [pytest.mark.filterwarnings("ignore::RuntimeWarning"), pytest.mark.xdist_group("math")]

SHARED = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
)
REAL_UNARY, REAL_BINARY = (*SHARED, "cbrt", "erf"), ("arctan2", "hypot", "power", "fmod")
COMPLEX_UNARY, COMPLEX_BINARY = (*SHARED, "absolute", "sign"), ("multiply", "divide", "power")

# A complex error is measured in the last place of the result's magnitude.
MAX_ULP = {"float32": 4, "float64": 2, "complex64": 5, "complex128": 5}

real_dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])
complex_dtypes = pytest.mark.parametrize("dtype", ["complex64", "complex128"])


def function_in(module, name: str) -> Callable:
    return getattr(module.special if name == "erf" else module, name)


target: ContextVar[str] = ContextVar("target")


@pytest.fixture(autouse=True, params=TARGETS)
def on_each_target(request):
    target.set(request.param)


@cache
def compiled(names: tuple[str, ...], target: str) -> Callable:
    def functions(*operands):
        return {name: function_in(tfc, name)(*operands) for name in names}

    return tfc.jit(functions, signature=("[n]",) * (1 if "exp" in names else 2), target=target)


def evaluate(name: str, *operands: np.ndarray) -> np.ndarray:
    """Functions of one signature are compiled together, since each compilation has a fixed cost."""
    groups = (COMPLEX_UNARY, COMPLEX_BINARY) if np.iscomplexobj(operands[0]) else (REAL_UNARY, REAL_BINARY)
    return np.asarray(compiled(groups[len(operands) - 1], target.get())(*operands)[name])


def reference(name: str, *operands: np.ndarray) -> np.ndarray:
    return function_in(scipy if name == "erf" else np, name)(*operands)


def true_values(name: str, operands: Sequence[np.ndarray], dtype: np.dtype) -> np.ndarray:
    renamed = {
        "absolute": abs,
        "multiply": operator.mul,
        "divide": operator.truediv,
        "exp2": lambda x: 2**x,
        "log2": lambda x: mpmath.log(x, 2),
        "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    }
    function = renamed.get(name) or getattr(mpmath, name.replace("arc", "a"))
    with mpmath.workprec(200):
        values = [function(*map(mpmath.mpmathify, point)) for point in zip(*(x.tolist() for x in operands))]
    return np.array([(complex if dtype.kind == "c" else float)(value) for value in values]).astype(dtype)


def parts(x: np.ndarray) -> np.ndarray:
    return np.stack([x.real, x.imag] if np.iscomplexobj(x) else [x])


def ulp_error(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Infinite unless the two have their infinities and NaN in the same places."""
    a, b = parts(actual), parts(expected)
    largest = np.where(np.isfinite(b), abs(b), 0).max(axis=0)
    ulp = np.spacing(np.minimum(largest, np.finfo(b.dtype).max / 1.5))
    errors = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, abs(a - b) / ulp)
    return np.where(np.isnan(errors), np.inf, errors).max(axis=0)


def assert_none(wrong: np.ndarray, operands: Sequence[np.ndarray], actual: np.ndarray, expected: np.ndarray):
    examples = [f"{[x[i].item() for x in operands]}: {actual[i]} for {expected[i]}" for i in np.flatnonzero(wrong)[:8]]
    assert not examples, f"{wrong.sum()} of {wrong.size} are wrong:\n" + "\n".join(examples)


def check_accuracy(name: str, *operands: np.ndarray) -> None:
    actual, expected, bound = (
        evaluate(name, *operands),
        reference(name, *operands),
        MAX_ULP[operands[0].dtype.name],
    )
    assert actual.dtype == expected.dtype
    disputed = ulp_error(actual, expected) > bound
    expected[disputed] = true_values(name, [x[disputed] for x in operands], expected.dtype)
    assert_none(ulp_error(actual, expected) > bound, operands, actual, expected)


def check_special(name: str, operands: Sequence[np.ndarray], expected: np.ndarray, signed=True) -> None:
    """As close as usual, with the same NaN, infinities, zeros and signs. Parts not `signed` may flip."""
    actual = evaluate(name, *operands)
    a, b = parts(actual), parts(expected)
    wrong_sign = (np.signbit(a) != np.signbit(b)) & ~np.isnan(b) & signed
    too_far = ulp_error(join(*abs(a)), join(*abs(b))) > MAX_ULP[operands[0].dtype.name]
    assert_none(too_far | (wrong_sign | ((a == 0) != (b == 0))).any(axis=0), operands, actual, expected)


def join(real: np.ndarray, imag: np.ndarray | None = None) -> np.ndarray:
    """The inverse of `parts`. Unlike `real + 1j * imag`, it keeps infinities and the signs of zeros."""
    if imag is None:
        return real
    z = real.astype(np.result_type(real, np.complex64))
    z.imag = imag
    return z


def both_signs(values: Sequence[float], dtype) -> np.ndarray:
    return np.concatenate([values, np.negative(values)]).astype(dtype)


def all_pairs(first: np.ndarray, second: np.ndarray) -> list[np.ndarray]:
    return [grid.ravel() for grid in np.meshgrid(first, second)]


def samples(dtype, count: int, seed: int) -> np.ndarray:
    """`count` finite non-zero numbers from each region where some function changes its method."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    smallest, overflow = info.minexp - info.nmant, np.log(float(info.max))
    magnitudes = [
        2 ** rng.uniform(smallest, info.maxexp - 0.001, count),
        2 ** rng.uniform(smallest, info.minexp + 2, count),
        info.max * rng.uniform(0.2, 1, count),
        2 ** rng.uniform(-60, 60, count),
        1 + rng.choice([-1, 1], count) * 2 ** rng.uniform(-info.nmant, -1, count),
        rng.uniform(0, 1, count),
        rng.uniform(0, 8, count),
        rng.uniform(0, 1.5 * overflow, count),
        rng.uniform(overflow - 2, overflow + 2, count),
    ]
    return rng.permutation(np.concatenate(magnitudes) * rng.choice([-1, 1], 9 * count)).astype(dtype)


def complex_samples(dtype, count: int, seed: int) -> np.ndarray:
    return join(*(samples(np.finfo(dtype).dtype, count, 2 * seed + part) for part in range(2)))


def real_specials(dtype) -> np.ndarray:
    info = np.finfo(dtype)
    largest_odd = 2.0 ** (info.nmant + 1) - 1
    extremes = [info.smallest_subnormal, info.smallest_normal, largest_odd, largest_odd + 1, info.max]
    return both_signs([0, 0.5, 1, 2, 2.5, 3, *extremes, np.inf, np.nan], dtype)


def complex_grid(values: Sequence[float], dtype) -> np.ndarray:
    line = both_signs(values, np.finfo(dtype).dtype)
    return join(*all_pairs(line, line))


@real_dtypes
@pytest.mark.parametrize("name", REAL_UNARY)
def test_real_unary(name, dtype):
    check_accuracy(name, samples(dtype, 5000, seed=0))


@real_dtypes
@pytest.mark.parametrize("name", REAL_UNARY)
def test_real_unary_special_values(name, dtype):
    x = real_specials(dtype)
    check_special(name, [x], reference(name, x))


@real_dtypes
@pytest.mark.parametrize("name", ["arctan2", "hypot", "power"])
def test_real_binary(name, dtype):
    check_accuracy(name, samples(dtype, 20_000, seed=1), samples(dtype, 20_000, seed=2))


@real_dtypes
@pytest.mark.parametrize("name", REAL_BINARY)
def test_real_binary_special_pairs(name, dtype):
    operands = all_pairs(real_specials(dtype), real_specials(dtype))
    check_special(name, operands, reference(name, *operands))


@real_dtypes
def test_fmod_is_exact(dtype):
    x, y = samples(dtype, 5000, seed=3), samples(dtype, 5000, seed=4)
    np.testing.assert_array_equal(evaluate("fmod", x, y), np.fmod(x, y))
    near_multiples = y * np.arange(len(y), dtype=dtype)
    np.testing.assert_array_equal(evaluate("fmod", near_multiples, y), np.fmod(near_multiples, y))


@real_dtypes
def test_power_with_results_across_the_range(dtype):
    rng, info = np.random.default_rng(5), np.finfo(dtype)
    base = np.concatenate([abs(samples(dtype, 5000, seed=6)), rng.uniform(0.7, 1.42, 20_000).astype(dtype)])
    base = base[base != 1]
    exponent = (rng.uniform(info.minexp - info.nmant, info.maxexp, len(base)) / np.log2(base)).astype(dtype)
    check_accuracy("power", base, exponent)
    check_accuracy("power", -base, np.round(exponent))


def near_multiples_of_half_pi(dtype) -> np.ndarray:
    """The first multiples, and from every binade a number that continued fractions put very close to one."""
    info = np.finfo(dtype)
    points = list(np.arange(1, 2000) * (np.pi / 2))
    with mpmath.workprec(1400):
        for exponent in range(-info.nmant, info.maxexp - info.nmant):
            rest, previous, denominator = mpmath.ldexp(2 / mpmath.pi, exponent), 0, 1
            while denominator < 2 ** (info.nmant + 1):
                rest = 1 / mpmath.frac(rest)
                previous, denominator = denominator, int(rest) * denominator + previous
            points.append(previous * 2.0**exponent)
    return both_signs(points, dtype)


@real_dtypes
def test_angles_near_multiples_of_half_pi(dtype):
    angles = near_multiples_of_half_pi(dtype)
    for name in ("sin", "cos", "tan"):
        check_accuracy(name, angles)


@real_dtypes
def test_exact_cases_are_exact(dtype):
    def check(name, *operands, expected):
        actual = evaluate(name, *(np.array(x, dtype) for x in operands))
        np.testing.assert_array_equal(actual, np.array(expected, dtype), err_msg=name)

    info = np.finfo(dtype)
    k, n = np.arange(info.minexp - info.nmant, info.maxexp), np.arange(-200, 200)
    check("exp2", k, expected=np.ldexp(1.0, k))
    check("log2", np.ldexp(1.0, k), expected=k)
    check("power", np.full(len(k), 2), k, expected=np.ldexp(1.0, k))
    check("log10", [10**i for i in range(11)], expected=range(11))
    check("cbrt", n**3, expected=n)
    check("hypot", 3 * n, 4 * n, expected=5 * abs(n))
    for name in ("exp", "cos", "cosh"):
        check(name, [0, -0.0], expected=[1, 1])

    powers = [(a, b, a**b) for a, b in product(range(-99, 100), range(54)) if abs(a**b) < 2 ** (info.nmant + 1)]
    bases, exponents, results = zip(*powers)
    check("power", bases, exponents, expected=results)
    x = samples(dtype, 2000, seed=7)
    check("power", x, np.ones_like(x), expected=x)


@complex_dtypes
@pytest.mark.parametrize("name", COMPLEX_UNARY)
def test_complex_unary(name, dtype):
    z = complex_samples(dtype, 1000, seed=8)
    if name == "exp2" and dtype == "complex64":
        # Like NumPy, exp2 rounds the angle y ln 2, but to float64. Its equal is NumPy's complex128 result.
        actual, expected = evaluate(name, z), np.exp2(z.astype(complex)).astype(dtype)
        assert_none(ulp_error(actual, expected) > MAX_ULP[dtype], [z], actual, expected)
    else:
        check_accuracy(name, z)


@complex_dtypes
@pytest.mark.parametrize("name", ["log", "log1p", "arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"])
def test_complex_near_branch_points(name, dtype):
    offsets = complex_samples(dtype, 200, seed=9)
    offsets = offsets[abs(offsets) < 1]
    check_accuracy(name, np.concatenate([offsets + point for point in (1, -1, 1j, -1j)]))


@complex_dtypes
@pytest.mark.parametrize("name", COMPLEX_UNARY)
def test_complex_special_values_and_branch_cuts(name, dtype):
    z = complex_grid([0, 0.5, 1, 2, 4, np.inf, np.nan], dtype)
    expected = reference(name, z)
    if name == "expm1":
        # C has no such function, and NumPy's makes NaN of inf * 0.
        expected = np.where(np.isfinite(z), expected, np.exp(z) - 1)

    # C leaves a sign open where it would depend on the value of a NaN or of an infinite angle.
    real_angle, imag_angle = (
        name in ("sin", "cos", "tan"),
        name in ("exp", "exp2", "expm1", "sinh", "cosh", "tanh"),
    )
    unknown = np.isnan(parts(z)) | (np.isinf(parts(z)) & [[real_angle], [imag_angle]])
    stand_ins = [join(*np.where(unknown, value, parts(z))) for value in (1, -1, 3, -3)]
    signs = np.signbit([parts(reference(name, stand_in)) for stand_in in stand_ins])
    check_special(name, [z], expected, signed=(signs == signs[0]).all(axis=0))


@complex_dtypes
def test_complex_multiply(dtype):
    a, b = complex_samples(dtype, 2000, seed=10), complex_samples(dtype, 2000, seed=11)
    # Whether an overflowing product holds a NaN depends, in NumPy, on whether the CPU has fma.
    in_range = np.isfinite(abs(a) * abs(b))
    check_accuracy("multiply", a[in_range], b[in_range])
    assert not np.isfinite(abs(evaluate("multiply", a, b))[np.isinf(abs(a / 2) * abs(b / 2))]).any()


@complex_dtypes
def test_complex_divide(dtype):
    check_accuracy("divide", complex_samples(dtype, 2000, seed=12), complex_samples(dtype, 2000, seed=13))


@complex_dtypes
@pytest.mark.parametrize("name", ["multiply", "divide"])
def test_complex_arithmetic_special_pairs(name, dtype):
    z = complex_grid([0, 1, 2, np.inf, np.nan], dtype)
    operands = all_pairs(z, z)
    check_special(name, operands, reference(name, *operands))


@complex_dtypes
def test_complex_power(dtype):
    z = complex_samples(dtype, 1000, seed=14)
    rng = np.random.default_rng(15)
    logarithm = rng.uniform(-1, 1, len(z)) + 1j * rng.uniform(-1, 1, len(z))
    check_accuracy("power", z, (logarithm / np.log(z.astype(complex))).astype(dtype))


@pytest.mark.parametrize(
    "dtype",
    [
        "complex64",
        pytest.param(
            "complex128",
            marks=pytest.mark.xfail(
                raises=AssertionError, reason="as in NumPy, w log z is rounded, which costs about |w log z| ulp"
            ),
        ),
    ],
)
def test_complex_power_with_large_exponents(dtype):
    rng = np.random.default_rng(16)
    z, w = (rng.uniform(-limit, limit, (500, 2)).view(complex).ravel().astype(dtype) for limit in (3, 15))
    check_accuracy("power", z, w)


@complex_dtypes
def test_complex_integer_powers(dtype):
    z, n = all_pairs(complex_grid([0, 1, 2, 3], dtype), np.arange(11).astype(dtype))
    np.testing.assert_array_equal(evaluate("power", z, n), z**n)
    z, n = all_pairs(complex_grid([0.3, 0.9, 1.1], dtype), np.arange(-99, 100).astype(dtype))
    check_accuracy("power", z, n)


@complex_dtypes
def test_complex_power_special_pairs(dtype):
    z = complex_grid([0, 1, np.inf, np.nan], dtype)
    zeros = z[z == 0]
    for operands in (all_pairs(zeros, z), all_pairs(z, np.array([0, -0.0, 1, 2, 3], dtype))):
        check_special("power", operands, reference("power", *operands))
    cut = all_pairs(join(*all_pairs(np.array([-2], dtype).real, both_signs([0], float))), np.array([0.25], dtype))
    check_special("power", cut, reference("power", *cut))
