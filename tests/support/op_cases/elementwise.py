"""Rows of the functions that work on each element alone."""

import numpy as np

import tfc
from support.op_cases.case import ANY, NONZERO, POSITIVE, UNIT, Bad, Case, among, between, edges


def calling(names, shapes, inputs=ANY, suffix="", **options):
    """A row for each name. The results of names that are joined by "+" share one."""

    def row(group):
        def formula(xp, *arrays):
            results = [getattr(xp, name)(*arrays) for name in group.split("+")]
            return results[0] if len(results) == 1 else results

        return Case(group + suffix, formula, shapes, inputs, **options)

    return [row(group) for group in names.split()]


def at_edges(names, shapes, **options):
    return calling(names, shapes, edges, "-edges", smooth=False, **{"ulps": 0, **options})


ONE, TWO, STRETCHED = "m", "m; m", "n, 1; m"
WIDE, WIDE_PAIR = "5*m", "5*m; 5*m"
SHIFTS = (edges, among(0, 1, 3, 7, 8, 15, 31, 32, 63, 64, 100, -1))

CASES = [
    *calling("negative positive conjugate real imag", ONE, ulps=0),
    *calling("square exp exp2 expm1 sin cos sinh cosh tanh arctan arcsinh", ONE),
    *calling("deg2rad+radians rad2deg+degrees", ONE),
    *calling("absolute fabs sign cbrt reciprocal angle", ONE, NONZERO),
    *calling("log log2 log10 log1p sqrt", ONE, POSITIVE),
    *calling("tan arcsin arccos arctanh", ONE, UNIT),
    *calling("arccosh", ONE, between(1.2, 4)),
    *calling("floor+ceil+trunc rint round", ONE, ulps=0),
    *calling("add subtract multiply logaddexp", STRETCHED),
    *calling("divide hypot arctan2 copysign", STRETCHED, NONZERO),
    *calling("fmod remainder floor_divide divmod", TWO, (between(-9, 9), NONZERO), ulps=0),
    *calling("power float_power", TWO, POSITIVE, ulps=16),
    *calling("maximum minimum fmax+fmin", STRETCHED, ulps=0, refuses="c"),
    *at_edges("negative isnan+isinf+isfinite signbit logical_not invert nan_to_num rint", WIDE),
    *at_edges("absolute+sign floor+ceil+trunc", WIDE, kinds="iuf"),
    *at_edges("add+subtract+multiply divide divmod fmod copysign", WIDE_PAIR, kinds="iuf"),
    *at_edges("maximum+minimum fmax+fmin logaddexp", WIDE_PAIR, kinds="iuf", ulps=2),
    *at_edges("equal+not_equal logical_and+logical_or+logical_xor bitwise_and+bitwise_or+bitwise_xor", WIDE_PAIR),
    *at_edges("less+less_equal+greater+greater_equal", WIDE_PAIR, refuses="c"),
    *at_edges("isclose", WIDE_PAIR),
    *calling("left_shift+right_shift", WIDE_PAIR, SHIFTS),
    Case("power-of-numbers", lambda xp, x: (x**2, x**3, x**0.5, x**-1.0, x**0, 2.0**x), ONE, POSITIVE, "iufc"),
    Case("power-of-negatives", lambda xp, x: (x**3.0, x**-2.0), ONE, NONZERO, "if"),
    Case("with-numbers", lambda xp, x: (1 - x, x / 4, 2.5 * x + 1j), ONE),
    Case("with-a-size", lambda xp, x: (x / (x.shape[0] + 1), x * x.shape[0]), ONE, kinds="fc"),
    Case(
        "output-dtype",
        lambda xp, x, y: (xp.add(x, y, dtype=np.complex128), xp.equal(x, y, dtype=bool)),
        TWO,
        rejects=(Bad(lambda x: tfc.add(x, x, dtype=int), ((2,),), tfc.DTypeError, "add"),),
    ),
    Case(
        "where",
        lambda xp, c, x, y: xp.where(c.real > 0, x, y),
        "n, m; m; n, 1",
        ulps=0,
        rejects=(Bad(lambda c, x: tfc.where(c > 0, x, 0), ((3,), (4,)), tfc.ShapeError, "cannot broadcast"),),
    ),
    Case("clip", lambda xp, x, low: (xp.clip(x, low, 2), xp.clip(x, None, 1)), TWO, ulps=0, refuses="c"),
    Case("round-places", lambda xp, x: (xp.round(x, 1), xp.round(x, -1)), ONE, between(-40, 40), "iufc", ulps=1),
    Case("angle-degrees", lambda xp, x: xp.angle(x, deg=True), ONE, NONZERO, "fc"),
    Case("nan_to_num", lambda xp, x: xp.nan_to_num(x), ONE, ulps=0),
    Case("astype-wide", lambda xp, x: (xp.astype(x, np.complex128), xp.astype(x, bool)), ONE, ulps=0),
    Case(
        "astype-narrow",
        lambda xp, x: [x.astype(dtype) for dtype in ("i1", "u2", "i8", "u8", "f2", "f4", "c8")],
        ONE,
        between(0, 40),
        "biuf",
        smooth=False,
        ulps=0,
        rejects=(
            Bad(lambda x: (x * 1j).astype(float), ((2,),), tfc.DTypeError, "imaginary part"),
            Bad(lambda x: x.astype(str), ((2,),), tfc.DTypeError, "no dtype"),
        ),
    ),
    Case(
        "astype-wraps", lambda xp, x: [x.astype(t) for t in ("i1", "u4", "i8", "f4", "f8")], WIDE, edges, "iu", ulps=0
    ),
    Case(
        "operators",
        lambda xp, x, y: (+x * -y - abs(x), x // y, x % y, x < y),
        TWO,
        NONZERO,
        "iuf",
        rejects=(
            Bad(lambda x, y: x + y, ((3,), (4,)), tfc.ShapeError, r"add: cannot broadcast f64\[.*\] and f64\["),
            Bad(lambda x: x & x, ((3,),), tfc.DTypeError, "bitwise_and does not take float64"),
            Bad(lambda x: x.astype("i1") + 300, ((3,),), tfc.RangeError, "300 does not fit in int8"),
            Bad(lambda x: x.astype(int) ** -x.astype(int), ((3,),), tfc.ArgumentError, "negative integer power"),
        ),
    ),
    Case("stop_gradient", lambda xp, x: xp.stop_gradient(x), ONE, oracle=lambda xp, x: x, smooth=False, ulps=0),
]
