"""Ops that work on each element alone. Their operands have one shape: broadcasts and casts are explicit."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.ir.errors import DTypeError
from tfc.ir.ops.definition import (
    Op,
    defop,
    require,
    require_kind,
    require_same_dtype,
    require_same_shape,
)
from tfc.ir.types import BOOL, TensorType, real_dtype

NUMBER, INEXACT, FLOAT, ORDERED, BITS, ANY = "iufc", "fc", "f", "biuf", "biu", "biufc"

ResultDType = Callable[[np.dtype], np.dtype]


def _same(dtype: np.dtype) -> np.dtype:
    return dtype


def _boolean(dtype: np.dtype) -> np.dtype:
    return BOOL


def _unary(name: str, reference: Callable[..., Any], kinds: str, result: ResultDType = _same) -> Op:
    def type_rule(x: TensorType) -> TensorType:
        require_kind(x, kinds)
        return x.with_dtype(result(x.dtype))

    op = defop(name, elementwise=True)(type_rule)
    op.reference(reference)
    return op


def _binary(name: str, reference: Callable[..., Any], kinds: str, result: ResultDType = _same) -> Op:
    def type_rule(x: TensorType, y: TensorType) -> TensorType:
        require_kind(x, kinds)
        require_same_dtype(x, y)
        require_same_shape(x, y)
        return x.with_dtype(result(x.dtype))

    op = defop(name, elementwise=True)(type_rule)
    op.reference(reference)
    return op


def _scipy() -> Any:
    # SciPy takes longer to import than all of tfc, so it waits until it is needed.
    return importlib.import_module("scipy.special")


def _special(name: str, define: Callable[..., Op] = _unary) -> Op:
    return define(name, lambda *operands: getattr(_scipy(), name)(*operands).astype(operands[0].dtype), FLOAT)


def _polygamma(n: np.ndarray, x: np.ndarray) -> np.ndarray:
    """SciPy's takes a step for each unit that x lies below 0, even for n = 0. So those far below are reflected."""
    polygamma = _scipy().polygamma
    if not n.any():
        return _scipy().digamma(x).astype(x.dtype)
    is_far = (x < -1) & (x != np.floor(x))
    fraction = np.where(is_far, x - np.floor(x), x)
    result = np.array(polygamma(n, fraction), float)
    order, sign = n[is_far], (-1.0) ** n[is_far]
    result[is_far] -= sign * polygamma(order, 1 - fraction[is_far])
    result[is_far] += sign * polygamma(order, 1 - x[is_far])
    return result.astype(x.dtype)


def _divide(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x / y if x.dtype.kind in INEXACT else (x - np.fmod(x, y)) // y


def _complex(real: np.ndarray, imag: np.ndarray) -> np.ndarray:
    result = np.empty(real.shape, _complex_dtype(real.dtype))
    result.real, result.imag = real, imag
    return result


def _complex_dtype(dtype: np.dtype) -> np.dtype:
    require(dtype.itemsize > 2, "no complex dtype has {} parts", dtype, error=DTypeError)
    return np.result_type(dtype, 1j)


neg = _unary("neg", np.negative, NUMBER)
abs = _unary("abs", np.abs, "ifc", real_dtype)
sign = _unary("sign", np.sign, "ifc")
signbit = _unary("signbit", np.signbit, FLOAT, _boolean)
floor = _unary("floor", np.floor, FLOAT)
ceil = _unary("ceil", np.ceil, FLOAT)
rint = _unary("rint", np.rint, FLOAT)
conj = _unary("conj", np.conj, "c")
real = _unary("real", np.real, "c", real_dtype)
imag = _unary("imag", np.imag, "c", real_dtype)
complex = _binary("complex", _complex, FLOAT, _complex_dtype)

exp = _unary("exp", np.exp, INEXACT)
exp2 = _unary("exp2", np.exp2, INEXACT)
expm1 = _unary("expm1", np.expm1, INEXACT)
log = _unary("log", np.log, INEXACT)
log2 = _unary("log2", np.log2, INEXACT)
log10 = _unary("log10", np.log10, INEXACT)
log1p = _unary("log1p", np.log1p, INEXACT)
sqrt = _unary("sqrt", np.sqrt, INEXACT)
cbrt = _unary("cbrt", np.cbrt, FLOAT)
sin = _unary("sin", np.sin, INEXACT)
cos = _unary("cos", np.cos, INEXACT)
tan = _unary("tan", np.tan, INEXACT)
asin = _unary("asin", np.arcsin, INEXACT)
acos = _unary("acos", np.arccos, INEXACT)
atan = _unary("atan", np.arctan, INEXACT)
sinh = _unary("sinh", np.sinh, INEXACT)
cosh = _unary("cosh", np.cosh, INEXACT)
tanh = _unary("tanh", np.tanh, INEXACT)
asinh = _unary("asinh", np.arcsinh, INEXACT)
acosh = _unary("acosh", np.arccosh, INEXACT)
atanh = _unary("atanh", np.arctanh, INEXACT)

erf = _special("erf")
gamma = _special("gamma")
gammaln = _special("gammaln")
erfc = _special("erfc")
erfcx = _special("erfcx")
ndtr = _special("ndtr")
erfinv = _special("erfinv")
erfcinv = _special("erfcinv")
ndtri = _special("ndtri")
i0 = _special("i0")
i1 = _special("i1")
i0e = _special("i0e")
i1e = _special("i1e")
j0 = _special("j0")
j1 = _special("j1")
beta = _special("beta", _binary)
betaln = _special("betaln", _binary)
polygamma = _binary("polygamma", _polygamma, FLOAT)  # The order is a whole number, and has no derivative.

add = _binary("add", np.add, NUMBER)
sub = _binary("sub", np.subtract, NUMBER)
mul = _binary("mul", np.multiply, NUMBER)
div = _binary("div", _divide, NUMBER)  # Integers round towards zero.
fmod = _binary("fmod", np.fmod, "iuf")
pow = _binary("pow", np.power, NUMBER)
atan2 = _binary("atan2", np.arctan2, FLOAT)
hypot = _binary("hypot", np.hypot, FLOAT)
maximum = _binary("maximum", np.maximum, ORDERED)
minimum = _binary("minimum", np.minimum, ORDERED)

not_ = _unary("not", np.invert, BITS)
and_ = _binary("and", np.bitwise_and, BITS)
or_ = _binary("or", np.bitwise_or, BITS)
xor = _binary("xor", np.bitwise_xor, BITS)
shift_left = _binary("shift_left", np.left_shift, "iu")
shift_right = _binary("shift_right", np.right_shift, "iu")

eq = _binary("eq", np.equal, ANY, _boolean)
ne = _binary("ne", np.not_equal, ANY, _boolean)
lt = _binary("lt", np.less, ORDERED, _boolean)
le = _binary("le", np.less_equal, ORDERED, _boolean)

stop_gradient = _unary("stop_gradient", lambda x: x, ANY)


@defop(elementwise=True)
def select(condition: TensorType, if_true: TensorType, if_false: TensorType) -> TensorType:
    """`if_true` where `condition` holds, and `if_false` elsewhere."""
    require_kind(condition, "b")
    require_same_dtype(if_true, if_false)
    require_same_shape(if_true, if_false)
    require_same_shape(condition, if_true)
    return if_true


@defop(elementwise=True)
def convert(x: TensorType, *, dtype: np.dtype) -> TensorType:
    """A cast. Dropping an imaginary part is the job of `real`."""
    require(x.dtype.kind != "c" or dtype.kind == "c", "{} cannot become {}", x, dtype, error=DTypeError)
    return x.with_dtype(dtype)


select.reference(np.where)
convert.reference(lambda x, *, dtype: x.astype(dtype))
