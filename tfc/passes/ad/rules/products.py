"""Tangents of products and of running products.

A partial product may be out of range though the derivative that it is part of is not. Where that may be so, a branch
multiplies mantissas, and applies their exponents afterwards. Scaling by powers of two is exact, and has no derivative.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from tfc.ir import dims, ops
from tfc.ir.builder import build
from tfc.ir.constants import is_zero
from tfc.ir.module import Value
from tfc.ir.types import INT64, Axes, other_axes
from tfc.passes.ad.rules.formulas import cast, equals, is_below, is_complex, positions, shifted, spread, unless
from tfc.passes.ad.zero import ZERO, Tangent
from tfc.passes.regions import types_of

_WIDE = np.dtype(np.float64)


def tangent_of_product(x: Value, dx: Value, axes: Axes) -> Value:
    # Each element's derivative is the product before it times the product after it. Nothing is divided, so
    # zeros are no special case.
    x, dx = _merged_last(x, axes), _merged_last(dx, axes)
    axis = x.type.rank - 1
    before, after = _before_and_after(x, axis)
    if dims.is_nonnegative(3 - x.type.shape[axis]):
        others = before * after  # Each partial product is a derivative itself.
    else:
        is_plain = ops.or_(_never_grows(x), _everywhere(ops.and_(_is_moderate(before), _is_moderate(after))))
        others = _either(is_plain, lambda x, *sides: sides[0] * sides[1], _others_by_mantissas, x, before, after)
    return ops.reduce_sum(dx * others, axes=(axis,))


def _merged_last(x: Value, axes: Axes) -> Value:
    kept, shape = other_axes(x.type.rank, axes), x.type.shape
    moved = ops.transpose(x, permutation=kept + tuple(sorted(axes)))
    return ops.reshape(moved, shape=(*(shape[i] for i in kept), dims.product(shape[i] for i in axes)))


def _before_and_after(x: Value, axis: int) -> tuple[Value, Value]:
    position = positions(x.type, axis)
    last = ops.broadcast(ops.size(value=x.type.shape[axis] - 1), shape=x.type.shape, axes=())
    at_start, at_end = (cast(ops.eq(position, end), x.type.dtype) for end in (position.like(0), last))
    before = ops.recurrence(shifted(x, axis, 1, 1), at_start, axis=axis, backward=False)
    return before, ops.recurrence(x, at_end, axis=axis, backward=True)


def _others_by_mantissas(x: Value, *_: Value) -> Value:
    axis = x.type.rank - 1
    exponents = _steps(_running_exponents(x, axis), axis)
    before, after = _before_and_after(_scaled(x, -exponents), axis)
    whole = spread(ops.reduce_sum(exponents, axes=(axis,)), x.type, (axis,))
    return _scaled(before * after, whole - exponents)


def tangent_of_recurrence(y: Value, a: Value, b: Value, da: Tangent, db: Tangent, axis: int, backward: bool) -> Value:
    if backward:
        sources = db + shifted(da * y, axis, -1, 0) if isinstance(da, Value) else db
        return ops.recurrence(a, sources, axis=axis, backward=True)
    if not (isinstance(da, Value) and isinstance(db, Value) and _is_long_product(a, b, axis)):
        return _forward(axis, y, a, b, da, db)
    is_plain = ops.or_(_never_grows(a), _everywhere(_is_moderate(y, reach=0.5)))
    return _either(is_plain, partial(_forward, axis), partial(_forward_by_mantissas, axis), y, a, b, da, db)


def _is_long_product(a: Value, b: Value, axis: int) -> bool:
    """Whether it has the form of `cumprod`, which seeds a recurrence with its first factor."""
    seed = b.produced_by(ops.select)
    is_seeded = seed is not None and seed.operands[1] == a and is_zero(seed.operands[2])
    return is_seeded and not dims.is_nonnegative(2 - a.type.shape[axis])


def _forward(axis: int, y: Value, a: Value, b: Value, da: Tangent, db: Tangent) -> Value:
    sources = db + da * shifted(y, axis, 1, 0) if isinstance(da, Value) else db
    return ops.recurrence(a, sources, axis=axis, backward=False)


def _forward_by_mantissas(axis: int, y: Value, a: Value, b: Value, da: Value, db: Value) -> Value:
    """No one scale suits all results in both modes. So the small, the moderate and the large each get their own."""
    levels, reach = _running_exponents(a, axis), np.finfo(a.type.dtype).maxexp - 6
    exponents = _steps(levels, axis)
    mantissas = _scaled(a, -exponents)
    earlier = shifted(ops.recurrence(mantissas, _scaled(b, -levels), axis=axis, backward=False), axis, 1, 0)
    # Reverse mode must bring a finite number to a zero, even from a result that would be far out of range without it.
    zeros = cast(equals(a, 0), INT64)
    is_past_zero = ops.lt(zeros.like(0), ops.recurrence(zeros.like(1), zeros, axis=axis, backward=False))
    shown = ops.select(is_past_zero, _clamped(levels, 1.75 * reach // 1), levels)
    bands = ops.select(is_below(levels, reach), levels.like(0), _clamped(levels, reach))
    tangent: Tangent = ZERO
    for band in (-reach, 0, reach):
        sources = da * _scaled(earlier, band - exponents) + _scaled(db, band - levels)
        moved = ops.recurrence(mantissas, sources, axis=axis, backward=False)
        tangent += unless(ops.ne(bands, bands.like(band)), _scaled(moved, shown - band))
    assert isinstance(tangent, Value)
    return tangent


def _either(condition: Value, if_true: Callable[..., Value], if_false: Callable[..., Value], *operands: Value) -> Value:
    types = types_of(operands)
    bodies = build(types, lambda xs: [if_false(*xs)]), build(types, lambda xs: [if_true(*xs)])
    return ops.switch(cast(condition, INT64), *operands, bodies=bodies, shapes=(operands[0].type.shape,), binds=())[0]


def _everywhere(holds: Value) -> Value:
    return ops.reduce_min(holds, axes=tuple(range(holds.type.rank)))


def _never_grows(x: Value) -> Value:
    """Then a partial product underflows only if all that it is part of does."""
    size = ops.abs(x)
    return _everywhere(ops.le(size, size.like(1)))


def _is_moderate(x: Value, reach: float = 1) -> Value:
    smallest = float(np.finfo(x.type.dtype).tiny) ** reach
    return ops.and_(is_below(x, 1 / smallest), ops.not_(is_below(x, smallest)))


def _running_exponents(x: Value, axis: int) -> Value:
    """The exponent nearest to each running product, in which zeros, infinities and NaN count as 1."""
    size = ops.log2(ops.abs(ops.stop_gradient(x)))
    size = cast(ops.select(is_below(size, np.inf), size, size.like(0)), _WIDE)
    return ops.rint(ops.recurrence(size.like(1), size, axis=axis, backward=False))


def _steps(levels: Value, axis: int) -> Value:
    return levels - shifted(levels, axis, 1, 0)


def _clamped(exponent: Value, limit: float) -> Value:
    return ops.minimum(ops.maximum(exponent, exponent.like(-limit)), exponent.like(limit))


def _scaled(x: Value, exponent: Value) -> Value:
    """`x * 2**exponent`, in two finite steps. So 0 stays 0, and a number near 1 can reach either end of the range."""
    if is_complex(x):  # A complex product would turn an infinity into NaN.
        return ops.complex(_scaled(ops.real(x), exponent), _scaled(ops.imag(x), exponent))
    exponent = _clamped(exponent, 2 * (np.finfo(x.type.dtype).maxexp - 2))
    half = ops.floor(exponent * 0.5)
    return x * ops.exp2(cast(half, x.type.dtype)) * ops.exp2(cast(exponent - half, x.type.dtype))
