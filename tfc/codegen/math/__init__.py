"""Math functions expanded into plain arithmetic, since IREE's own are missing or inaccurate in float64.

Operands are float32 or float64, and the result has the same precision. Real results are within about
one unit in the last place, complex ones within a few of their magnitude. Kernels must keep denormals.
"""

from __future__ import annotations

from collections.abc import Callable

from tfc.codegen.emit.numbers import Complex
from tfc.codegen.emit.register import Register
from tfc.codegen.math import (
    complex_arithmetic,
    complex_exponential,
    complex_inverse,
    complex_logarithm,
    error_function,
    exponential,
    floats,
    hyperbolic,
    inverse_trigonometric,
    logarithm,
    powers,
    remainder,
    trigonometric,
)

REAL: dict[str, Callable[..., Register]] = {
    "exp": exponential.exp,
    "exp2": exponential.exp2,
    "expm1": exponential.expm1,
    "log": logarithm.log,
    "log2": logarithm.log2,
    "log10": logarithm.log10,
    "log1p": logarithm.log1p,
    "sqrt": floats.sqrt,
    "cbrt": powers.cbrt,
    "hypot": powers.hypot,
    "pow": powers.power,
    "fmod": remainder.fmod,
    "sin": trigonometric.sin,
    "cos": trigonometric.cos,
    "tan": trigonometric.tan,
    "asin": inverse_trigonometric.asin,
    "acos": inverse_trigonometric.acos,
    "atan": inverse_trigonometric.atan,
    "atan2": inverse_trigonometric.atan2,
    "sinh": hyperbolic.sinh,
    "cosh": hyperbolic.cosh,
    "tanh": hyperbolic.tanh,
    "asinh": hyperbolic.asinh,
    "acosh": hyperbolic.acosh,
    "atanh": hyperbolic.atanh,
    "erf": error_function.erf,
}

COMPLEX: dict[str, Callable[..., Complex | Register]] = {
    "mul": complex_arithmetic.multiply,
    "div": complex_arithmetic.divide,
    "abs": complex_arithmetic.absolute,
    "sign": complex_arithmetic.sign,
    "sqrt": complex_arithmetic.sqrt,
    "exp": complex_exponential.exp,
    "exp2": complex_exponential.exp2,
    "expm1": complex_exponential.expm1,
    "sin": complex_exponential.sin,
    "cos": complex_exponential.cos,
    "tan": complex_exponential.tan,
    "sinh": complex_exponential.sinh,
    "cosh": complex_exponential.cosh,
    "tanh": complex_exponential.tanh,
    "log": complex_logarithm.log,
    "log2": complex_logarithm.log2,
    "log10": complex_logarithm.log10,
    "log1p": complex_logarithm.log1p,
    "pow": complex_logarithm.power,
    "asin": complex_inverse.asin,
    "acos": complex_inverse.acos,
    "atan": complex_inverse.atan,
    "asinh": complex_inverse.asinh,
    "acosh": complex_inverse.acosh,
    "atanh": complex_inverse.atanh,
}
