"""Continuous distributions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array, cast, check
from tfc.frontend.core.sizes import as_shape
from tfc.frontend.functions.elementwise import isfinite, maximum, stop_gradient_of
from tfc.frontend.numpy.new_arrays import giving_new_arrays
from tfc.ir import ops
from tfc.ir.dims import Shape
from tfc.ir.errors import ArgumentError
from tfc.ir.types import real_dtype
from tfc.random.keys import as_key, draw_bits, dtype_of_kind, subkeys
from tfc.random.portable_math import logarithm, normal_quantile


def draw_fractions(key: Array, shape: Shape, dtype: np.dtype) -> Array:
    """The multiples of the dtype's epsilon in `[0, 1)`."""
    digits, bits = np.finfo(dtype).nmant, draw_bits(key, shape, np.dtype(f"u{dtype.itemsize}"))
    return cast(bits >> (8 * dtype.itemsize - digits), dtype) * 2.0**-digits


def draw_exponential(key: Array, shape: Shape, dtype: np.dtype) -> Array:
    """Finite and above 0."""
    return -logarithm(maximum(draw_fractions(key, shape, dtype), float(np.finfo(dtype).eps) / 2))


def draw_gumbel(key: Array, shape: Shape, dtype: np.dtype) -> Array:
    return -logarithm(draw_exponential(key, shape, dtype))


def _draw_normal(key: Array, shape: Shape, dtype: np.dtype) -> Array:
    return normal_quantile(2 * draw_fractions(key, shape, dtype) - (1 - float(np.finfo(dtype).eps) / 2))


@giving_new_arrays
def uniform(
    key: ArrayLike, shape: Any = (), dtype: DTypeLike = None, minval: ArrayLike = 0.0, maxval: ArrayLike = 1.0
) -> Array:
    """Uniform values in `[minval, maxval)`, float64 by default. They are differentiable in both bounds."""
    dtype, shape = dtype_of_kind("uniform", dtype, np.float64, "f", "real floats"), as_shape(shape)
    low = as_array(minval, dtype)
    width = as_array(maxval, dtype) - low
    fixed = stop_gradient_of(width)
    check(
        ((fixed >= 0) & isfinite(fixed)).all(), ArgumentError, "uniform: maxval - minval must be finite, and 0 or more"
    )
    message = f"uniform: bounds of {width._type} do not broadcast to the shape {shape}"
    return draw_fractions(as_key("uniform", key), shape, dtype) * stretch(width, shape, message) + low


@giving_new_arrays
def normal(key: ArrayLike, shape: Any = (), dtype: DTypeLike = None) -> Array:
    """Normal values with mean 0 and variance 1, float64 by default. Each part of a complex one has variance 1/2."""
    dtype = dtype_of_kind("normal", dtype, np.float64, "fc", "floats or complex numbers")
    source, shape = as_key("normal", key), as_shape(shape)
    if dtype.kind == "f":
        return cast(_draw_normal(source, shape, np.result_type(dtype, np.float32)), dtype)
    keys = subkeys(source, (2,))
    return bind(ops.complex, *(_draw_normal(keys[i], shape, real_dtype(dtype)) * math.sqrt(0.5) for i in range(2)))
