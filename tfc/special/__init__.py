"""Special functions, with SciPy's names."""

from tfc.special.bessel import i0, i0e, i1, i1e, j0, j1
from tfc.special.gammas import beta, betaln, digamma, gamma, gammaln, loggamma, polygamma, psi
from tfc.special.logarithms import expit, log_expit, logit, xlog1py, xlogy
from tfc.special.normal import erf, erfc, erfcinv, erfcx, erfinv, log_ndtr, ndtr, ndtri
from tfc.special.sums import log_softmax, logsumexp, softmax

__all__ = [
    "beta",
    "betaln",
    "digamma",
    "erf",
    "erfc",
    "erfcinv",
    "erfcx",
    "erfinv",
    "expit",
    "gamma",
    "gammaln",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "j0",
    "j1",
    "log_expit",
    "log_ndtr",
    "log_softmax",
    "loggamma",
    "logit",
    "logsumexp",
    "ndtr",
    "ndtri",
    "polygamma",
    "psi",
    "softmax",
    "xlog1py",
    "xlogy",
]
