"""Rows of `tfc.special`."""

from functools import partial

import numpy as np

from support.op_cases.case import ANY, NONZERO, POSITIVE, Case, among

Sum = partial(Case, ulps=32, shapes="n + 1, m + 1")
Extreme = partial(Case, inputs=among(-np.inf, -800, 0, 1, 800, np.inf, np.nan), kinds="f", smooth=False)


def keeping_float16(formula):
    """SciPy has no float16 loops and widens the result, where tfc keeps the dtype."""
    return lambda xp, x: formula(xp, x.astype(float)).astype(x.dtype if x.dtype.kind == "f" else float)


def erf(xp, x):
    return xp.special.erf(x)


def expit(xp, x):
    return xp.special.expit(x)


def on_floats(name):
    """SciPy shifts integers in their own dtype, which wraps around."""
    return lambda xp, x: getattr(xp.special, name)(x if x.dtype.kind in "fc" else x.astype(float), 1)


CASES = [
    Case("erf", erf, "m", oracle=keeping_float16(erf), kinds="biuf"),
    Case("expit", expit, "m", oracle=keeping_float16(expit), kinds="biuf"),
    Extreme("expit-extremes", expit, "m", oracle=keeping_float16(expit)),
    Sum("logsumexp", lambda xp, x: xp.special.logsumexp(x, 1), kinds="iufc"),
    Case("logsumexp-weights", lambda xp, x, b: xp.special.logsumexp(x, b=b), "m + 1; m + 1", (ANY, POSITIVE), "f"),
    Case("logsumexp-sign", lambda xp, x, b: xp.special.logsumexp(x, 0, b, True, True), "2; 2", (ANY, NONZERO), "fc"),
    Extreme("logsumexp-extremes", lambda xp, x: xp.special.logsumexp(x, 1), "m + 1, 2"),
    Sum("softmax", lambda xp, x: xp.special.softmax(x, 1), oracle=on_floats("softmax")),
    Sum("log_softmax", lambda xp, x: xp.special.log_softmax(x, 1), oracle=on_floats("log_softmax")),
    Extreme("softmax-extremes", lambda xp, x: xp.special.softmax(x, 1), "m + 1, 2"),
]
