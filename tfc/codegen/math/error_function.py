"""erf."""

from __future__ import annotations

from fractions import Fraction
from math import factorial

from tfc.codegen.emit.register import Register, fma, select
from tfc.codegen.math.constants import SQRT_PI
from tfc.codegen.math.exponential import exp
from tfc.codegen.math.floats import at_most, copysign, in_double
from tfc.codegen.math.polynomials import Series, horner

# erf(x) / x - 1 for |x| < 1, in powers of x**2
_TAIL = Series(lambda n: 2 / SQRT_PI * Fraction((-1) ** n, factorial(n) * (2 * n + 1)) - (n == 0), (0, 1), 12)

# log(erfc(1 + t)) for t in [0, 5], of degree 18: a least-squares fit in mpmath at 120 Chebyshev nodes,
# weighted by erfc(1 + t), since that is how much an error here shows in erf.
_LOG_ERFC = [
    -1.8496055099332482,
    -2.638967514234788,
    -0.8431072563586866,
    -0.04156109804159179,
    0.010033825371928505,
    -0.0019779025510959767,
    0.0002373224078962554,
    2.6278094448532506e-05,
    -2.715957480596495e-05,
    9.60960724352212e-06,
    -2.0605669406249576e-06,
    1.4353832208517946e-07,
    9.713692640519622e-08,
    -5.185047792207241e-08,
    1.4849384331745716e-08,
    -2.849581657658107e-09,
    3.660080614374357e-10,
    -2.8608882469579202e-11,
    1.0305267765735484e-12,
]


@in_double
def erf(x: Register) -> Register:
    # From 6 on the result rounds to 1.
    far = 1 - exp(horner(at_most(abs(x), 6) - 1, _LOG_ERFC))
    return select(abs(x) < 1, fma(x, _TAIL(x * x), x), copysign(far, x))
