"""The special functions in mpmath, and arguments from their whole range."""

from functools import cache

import mpmath
import numpy as np
from mpmath import besseli, besselj, exp, log, mpf, pi, sqrt


def erfcx(x):
    if x > 100:
        return mpmath.fsum(mpmath.rf(0.5, k) / (-x * x) ** k for k in range(60)) / (x * sqrt(pi))
    return exp(x * x) * mpmath.erfc(x) if x > -100 else mpmath.inf


def erfc(x):
    return erfcx(x) * exp(-x * x) if x >= 0 else 2 - erfc(-x)


def erfcinv(q):
    if q > 0.01:
        return mpmath.erfinv(1 - q) if q <= 1 else -erfcinv(2 - q)
    return mpmath.findroot(lambda y: log(erfc(y) / q), sqrt(-log(q)))


def ndtr(x):
    return erfc(-x / sqrt(2)) / 2


def gammaln(x):
    return mpmath.loggamma(x) if x > 0 else log(pi / abs(mpmath.sinpi(x))) - mpmath.loggamma(1 - x)


def gamma_sign(x):
    return 1 if x > 0 else mpmath.sign(mpmath.sinpi(x))


def betaln(a, b):
    with mpmath.extraprec(max(0, mpmath.mag(a), mpmath.mag(b))):
        return gammaln(a) + gammaln(b) - gammaln(mpmath.fadd(a, b, exact=True))


def polygamma(n, x):
    if x < -20:
        fraction = mpmath.frac(x)
        cotangent = polygamma(n, fraction) - (-1) ** int(n) * polygamma(n, 1 - fraction)
        return cotangent + (-1) ** int(n) * polygamma(n, 1 - x)
    return mpmath.psi(int(n), x)


TRUTH = {
    "gamma": lambda x: gamma_sign(x) * exp(gammaln(x)),
    "gammaln": gammaln,
    "digamma": lambda x: polygamma(0, x),
    "polygamma": polygamma,
    "beta": lambda a, b: gamma_sign(a) * gamma_sign(b) * gamma_sign(mpmath.fadd(a, b, exact=True)) * exp(betaln(a, b)),
    "betaln": betaln,
    "erfc": erfc,
    "erfcx": erfcx,
    "erfinv": lambda x: mpmath.erfinv(x) if abs(x) < 0.9 else mpmath.sign(x) * erfcinv(1 - abs(x)),
    "erfcinv": erfcinv,
    "ndtr": ndtr,
    "log_ndtr": lambda x: log(ndtr(x)) if x < 0 else mpmath.log1p(-ndtr(-x)),
    "ndtri": lambda p: -sqrt(2) * erfcinv(2 * p),
    "logit": lambda p: log(p / (1 - p)),
    "log_expit": lambda x: -mpmath.log1p(exp(-x)),
    "xlogy": lambda x, y: x * log(y),
    "xlog1py": lambda x, y: x * mpmath.log1p(y),
    "i0": lambda x: besseli(0, x),
    "i1": lambda x: besseli(1, x),
    "i0e": lambda x: besseli(0, x) * exp(-abs(x)),
    "i1e": lambda x: besseli(1, x) * exp(-abs(x)),
    "j0": lambda x: besselj(0, x),
    "j1": lambda x: besselj(1, x),
}


def _arguments(name, dtype, count):
    random, info = np.random.default_rng(0), np.finfo(dtype)
    lowest, highest = info.minexp - info.nmant, info.maxexp - 0.001

    def uniform(low, high):
        return random.uniform(low, high, count)

    def binades(low, high):
        return 2 ** uniform(low, high)

    def signed(x):
        return x * random.choice([-1, 1], len(x))

    def mixed(*parts):
        return random.permutation(np.concatenate(parts))

    def positive():
        ends = binades(lowest, info.minexp + 2), binades(highest - 12, highest)
        return mixed(binades(lowest, highest), binades(-60, 60), *ends, *map(uniform, [0] * 5, (1, 3, 12, 40, 180)))

    def real():
        return np.append(signed(positive()), signed(uniform(700, 750)))

    def around_poles():
        near = [np.rint(uniform(-limit, 3)) + signed(binades(-info.nmant, -1)) for limit in (2, 180)]
        x = mixed(real(), *near, -binades(0, info.nmant), np.rint(uniform(-3000, 0)) + 0.5).astype(dtype)
        return np.where((x <= 0) & (x == np.floor(x)), 1 - x, x)

    def unit():
        tails = binades(lowest, 0), binades(lowest, info.minexp), binades(-20, 0), 1 - binades(-info.nmant, 0)
        return mixed(*tails, uniform(0, 1), uniform(0, 1), 0.5 + signed(binades(-info.nmant, -1)))

    match name:
        case "gamma" | "gammaln" | "digamma":
            return [around_poles()]
        case "polygamma":
            x, large = around_poles()[::2], np.rint(uniform(100, 1000))
            # Large orders have a finite value only near n / e.
            orders = np.append(np.rint(2 ** random.uniform(-2, 6, len(x))), large)
            return [orders, np.append(x, large * uniform(0.3, 0.5))]
        case "beta" | "betaln":
            a, b, large = around_poles(), around_poles(), binades(3, info.nmant - 8)
            a, b = np.concatenate([a, positive(), large]), np.concatenate([b, positive(), uniform(-99, 99) - large])
            a, b = a.astype(dtype), b.astype(dtype)
            is_pole = [x <= 0 and mpmath.isint(x) for x in (mpmath.fadd(*p, exact=True) for p in zip(*_exact(a, b)))]
            keep = ~np.array(is_pole) & ((b > 0) | (b != np.floor(b)))
            return [a[keep], b[keep]]
        case "erfinv":
            return [signed(unit())]
        case "erfcinv":
            return [2 * unit()]
        case "ndtri" | "logit":
            return [unit()]
        case "xlogy":
            return [signed(positive()), positive()]
        case "xlog1py":
            y = np.append(positive(), -unit()[:count])
            return [real(), y]
    return [real()]


def _exact(*arrays):
    return [list(map(mpf, x.tolist())) for x in arrays]


def true_values(name, *operands):
    with mpmath.workprec(120):
        return [TRUTH[name](*point) for point in zip(*_exact(*operands))]


@cache
def samples(name, dtype, count):
    """Arguments, `count` from each region of the range, and the true values there."""
    operands = [x.astype(dtype) for x in _arguments(name, dtype, count)]
    truth = true_values(name, *operands)
    return [operands[0].astype(int), operands[1]] if name == "polygamma" else operands, truth


def _least_scale(name, operands):
    """Beside a zero that is no float, an error counts in the last place of this."""
    x = operands[-1].astype(float)
    match name:
        case "gammaln":
            return (x < 0) / 32
        case "digamma" | "betaln" | "polygamma":
            return np.where(operands[0] == 0, 1 / 32, 0) if name == "polygamma" else np.full(len(x), 1 / 32)
        case "j0" | "j1":
            return (abs(x) > 2) / np.sqrt(np.maximum(abs(x), 2)) / 32
    return np.zeros(len(x))


def ulp_errors(name, operands, found, truth):
    info = np.finfo(found.dtype)
    with np.errstate(all="ignore"):
        rounded = np.array([float(value) for value in truth]).astype(found.dtype)
        scale = np.clip(abs(rounded), _least_scale(name, operands), info.max / 1.5).astype(found.dtype)
    errors = np.array([float(abs(x - t) / ulp) for x, t, ulp in zip(*_exact(found), truth, *_exact(np.spacing(scale)))])
    is_same = (found == rounded) & (np.signbit(found) == np.signbit(rounded))
    return np.where(is_same & (np.isinf(found) | (found == 0)), 0, np.where(np.isnan(errors), np.inf, errors))
