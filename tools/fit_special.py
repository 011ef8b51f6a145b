"""Rewrites `tfc/ir/fits.py`, the polynomials behind the special functions. It takes a few seconds."""

import textwrap
from pathlib import Path

import mpmath
from mpmath import besseli, besselj, bessely, erfc, exp, log, mpf, pi, sqrt

NODES = 48


def chebyshev_series(function, center, radius):
    angles = [pi * (2 * j + 1) / (2 * NODES) for j in range(NODES)]
    values = [function(center + radius * mpmath.cos(angle)) for angle in angles]
    sums = [mpmath.fdot(values, [mpmath.cos(k * angle) for angle in angles]) for k in range(NODES)]
    return [total * (2 if k else 1) / NODES for k, total in enumerate(sums)]


def in_powers(series, offset, slope):
    """The sum of `series[k] * T_k(offset + slope * v)`, in powers of v."""
    rows = [[1], [offset, slope]]
    while len(rows) < len(series):
        columns = zip([*rows[-1], 0], [0, *rows[-1]], [*rows[-2], 0, 0])
        rows.append([2 * (offset * same + slope * lower) - older for same, lower, older in columns])
    return [sum(c * row[power] for c, row in zip(series[power:], rows[power:])) for power in range(len(series))]


def fit(name, meaning, function, start, stop, error, in_pairs, center=None):
    """Of the least degree for the absolute `error`. The first `in_pairs` coefficients get twice the precision."""
    middle, radius = (mpf(start) + stop) / 2, (mpf(stop) - start) / 2
    center = float(middle) if center is None else center
    series = chebyshev_series(function, middle, radius)
    degree = next(k for k in range(NODES - 4) if sum(map(abs, series[k + 1 :])) < error)
    exact = in_powers(series[: degree + 1], (center - middle) / radius, 1 / radius)
    parts = tuple(map(float, exact)), tuple(float(c - float(c)) for c in exact[:in_pairs])
    lines = [textwrap.fill(f"{part},", 120, initial_indent=" " * 4, subsequent_indent=" " * 5) for part in parts]
    return "\n".join([f"# {meaning}, for v in [{start}, {stop}]", f"{name} = Fit(", f"    {center},", *lines, ")\n"])


def erfcx_excess(v):
    x = 1 / v - 4
    return (1 / (sqrt(pi) * erfc(x) * exp(x * x)) - x) / v


def erfcinv_of_log(logarithm):
    return mpmath.findroot(lambda y: log(erfc(y)) - logarithm, sqrt(-logarithm))


def erfinv_ratio(v):
    x = sqrt(-mpmath.expm1(-v))
    return erfcinv_of_log(log(1 - x)) / x


def scaled_i(order, x):
    return besseli(order, x) * exp(-x)


def scaled_i_slope(order, x):
    return (scaled_i(abs(order - 1), x) + scaled_i(order + 1, x)) / 2 - scaled_i(order, x)


def hankel(order, x):
    """Its modulus tends to sqrt(2 / pi), and its phase to 0."""
    return mpmath.mpc(besselj(order, x), bessely(order, x)) * sqrt(x) * mpmath.expj((2 * order + 1) * pi / 4 - x)


def bessel_fits(n):
    over_x, root = "/ x " * n, lambda v: 1 / sqrt(v)
    for name, meaning, function, *settings in [
        ("I{}_NEAR", f"i{n}(x) {over_x}at v = x**2", lambda v: besseli(n, sqrt(v)) / sqrt(v) ** n, 0, 64, 2e-18, 6, 0),
        ("I{}_FAR", f"i{n}e(x) sqrt(x) at v = 1 / x", lambda v: scaled_i(n, 1 / v) / sqrt(v), 0, 0.125, 2e-18, 1),
        (
            "I{}_SLOPE",
            f"i{n}e'(x) x**1.5 at v = 1 / x",
            lambda v: scaled_i_slope(n, 1 / v) / v**1.5,
            0,
            0.125,
            1e-18,
            0,
        ),
        ("J{}_NEAR", f"j{n}(x) {over_x}at v = x**2", lambda v: besselj(n, sqrt(v)) / sqrt(v) ** n, 0, 64, 1e-20, 7),
        (
            *("J{}_MODULUS", f"|j{n}(x) + i y{n}(x)| sqrt(x) at v = 1 / x**2"),
            *(lambda v: abs(hankel(n, root(v))), 0, 1 / 64, 4e-18, 1),
        ),
        (
            *("J{}_PHASE", f"(arg(j{n}(x) + i y{n}(x)) - x + {2 * n + 1} pi / 4) x at v = 1 / x**2"),
            *(lambda v: mpmath.arg(hankel(n, root(v))) * root(v), 0, 1 / 64, 4e-19, 1),
        ),
    ]:
        yield fit(name.format(n), meaning, function, *settings)


def fits():
    yield fit("LOG_GAMMA", "gammaln(2 + v) / v", lambda v: mpmath.loggamma(2 + v) / v, -0.5, 0.5, 1e-18, 3)
    yield fit("LOG_SINC", "log(sinc(x)) / v at v = x**2", lambda v: log(mpmath.sincpi(sqrt(v))) / v, 0, 0.25, 2e-18, 2)
    yield fit("ERFCX_EXCESS", "(1 / (sqrt(pi) erfcx(x)) - x) / v at v = 1 / (x + 4)", erfcx_excess, 0, 0.25, 2e-18, 4)
    yield fit("ERFINV_NEAR", "erfinv(x) / x at v = -log(1 - x**2)", erfinv_ratio, 0, 6.25, 1e-17, 2)
    yield fit(
        *("ERFINV_FAR", "erfcinv(q) - v**-2 at v = (-log(q))**-0.25"),
        *(lambda v: erfcinv_of_log(-(v**-4)) - v**-2, 0.19, 0.62, 3e-17, 0),
    )
    for order in (0, 1):
        yield from bessel_fits(order)


HEADER = '''"""The polynomials behind the special functions. `tools/fit_special.py` writes this file."""

from tfc.ir.approximations import Fit

# fmt: off
'''

if __name__ == "__main__":
    with mpmath.workdps(50):
        text = HEADER + "\n".join(fits())
    (Path(__file__).parents[1] / "tfc" / "ir" / "fits.py").write_text(text, encoding="utf-8")
