"""Rows of the gamma, error and Bessel functions of `tfc.special`, and of its logarithms."""

import numpy as np

from support.op_cases.case import ANY, POSITIVE, Case, between
from support.op_cases.special import keeping_float16


def of_reals(*names, shapes="m", inputs=ANY, kinds="if", **options):
    """One row for relatives that compute in float64. Their derivatives have much in common, which compiles once."""

    def formula(xp, *arrays):
        return [getattr(xp.special, name)(*arrays) for name in names]

    def oracle(xp, *arrays):
        dtype = arrays[0].dtype if arrays[0].dtype.kind == "f" else float
        return [wide.astype(dtype) for wide in formula(xp, *(x.astype(float) for x in arrays))]

    return Case("-".join(names), formula, shapes, inputs, kinds, oracle=oracle, **options)


def polygamma(xp, x):
    return xp.special.polygamma(np.array([[0], [1], [4]]), x)


def weighted_logarithms(xp, x, y):
    return [xp.special.xlogy(x, y).astype(x.dtype), xp.special.xlog1py(x, y).astype(x.dtype)]


# Both sides of the point at which Bessel functions change their method.
WIDE = between(-12, 12)

CASES = [
    of_reals("gamma", "gammaln", "loggamma", "digamma", inputs=between(2.5, 4)),
    of_reals("beta", "betaln", shapes="m; m", inputs=between(2, 3), ulps=16),
    Case("polygamma", polygamma, "m", between(-2.4, -2.1), "f", oracle=keeping_float16(polygamma)),
    of_reals("erfc", "erfcx", "ndtr", "log_ndtr", "log_expit"),
    of_reals("erfinv", "erfcinv", "ndtri", "logit", inputs=between(0.05, 0.9), kinds="f"),
    of_reals("i0", "i1", "i0e", "i1e", inputs=WIDE),
    of_reals("j0", "j1", inputs=WIDE),
    Case("xlogy-xlog1py", weighted_logarithms, "m; m", (ANY, POSITIVE), "fc"),
]
