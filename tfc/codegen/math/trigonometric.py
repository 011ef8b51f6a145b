"""sin, cos and tan."""

from __future__ import annotations

from fractions import Fraction
from math import factorial

from tfc.codegen.emit.register import Register, fma, select
from tfc.codegen.math.floats import has_sign_bit, in_double, negate_if
from tfc.codegen.math.pairs import Pair, select_pair
from tfc.codegen.math.polynomials import Series
from tfc.codegen.math.quadrants import reduce_angle

_SQUARES = (0, 0.617)
# (sin(r) - r) / r**3 and (cos(r) - 1 + r**2 / 2) / r**4, in powers of r**2
_SINE_TAIL = Series(lambda n: Fraction((-1) ** (n + 1), factorial(2 * n + 3)), _SQUARES, 6)
_COSINE_TAIL = Series(lambda n: Fraction((-1) ** n, factorial(2 * n + 4)), _SQUARES, 5)


def near_zero(reduced: Pair) -> tuple[Pair, Pair]:
    """The sine and the cosine of an angle of at most pi/4."""
    r, square = reduced.high, reduced.high * reduced.high
    minus_half = r * -0.5
    parabola = fma(minus_half, r, 1)
    parabola_error = fma(minus_half, r, 1 - parabola)
    # The low part of the angle enters through the derivatives.
    sine = Pair(r, fma(square * r, _SINE_TAIL(square), reduced.low * parabola))
    cosine = Pair(parabola, fma(square * square, _COSINE_TAIL(square), fma(-r, reduced.low, parabola_error)))
    return sine, cosine


def _in_quadrant(x: Register) -> tuple[Pair, Pair, Register]:
    """sin(r), cos(r) and k, where |x| = r + k pi/2."""
    reduced, quadrant = reduce_angle(abs(x))
    return *near_zero(reduced), quadrant


def sin_and_cos(x: Register) -> tuple[Register, Register]:
    """For float64 only."""
    sine_pair, cosine_pair, quadrant = _in_quadrant(x)
    sine, cosine, odd = sine_pair.rounded(), cosine_pair.rounded(), (quadrant & 1) != 0
    return (
        negate_if(((quadrant & 2) != 0) ^ has_sign_bit(x), select(odd, cosine, sine)),
        negate_if(((quadrant + 1) & 2) != 0, select(odd, sine, cosine)),
    )


@in_double
def sin(x: Register) -> Register:
    return sin_and_cos(x)[0]


@in_double
def cos(x: Register) -> Register:
    return sin_and_cos(x)[1]


@in_double
def tan(x: Register) -> Register:
    sine, cosine, quadrant = _in_quadrant(x)
    odd = (quadrant & 1) != 0
    ratio = select_pair(odd, cosine, sine) / select_pair(odd, sine, cosine)
    return negate_if(odd ^ has_sign_bit(x), ratio.rounded())
