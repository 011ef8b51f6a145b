"""Determinants from the pivots of `lu`, and the cofactors of regular matrices from the inverse."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfc.codegen.cpu.lapack import small
from tfc.codegen.cpu.lapack.arithmetic import (
    doubled,
    exponent_of,
    is_finite,
    largest_part,
    like,
    plus,
    real_part,
    times,
)
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.lanes import Group, Tile
from tfc.codegen.cpu.lapack.matrices import Matrix
from tfc.codegen.emit.numbers import Complex, Number, NumberVariable, choose, literal
from tfc.codegen.emit.register import I64, Register, select
from tfc.codegen.math import complex_arithmetic, floats, logarithm


class Pivots(NamedTuple):
    packed: Matrix | Tile
    swap_at: Callable[[Register], Register]
    side: Register
    one: Number

    def signed(self, step: Register) -> Number:
        pivot = self.packed[step, step]
        return choose(self.swap_at(step) == step, pivot, times(pivot, -1))


# The results of an op, from the pivots of its operand.
Formula = Callable[[Pivots], list[Number]]


def det(pivots: Pivots) -> list[Number]:
    """The exponents are kept apart, so that no partial product is out of range."""
    code, zero = pivots.side.code, like(pivots.one, 0)
    product, exponent = NumberVariable(pivots.one), code.variable(real_part(zero))

    def mantissa(x: Number) -> Number:
        exponent.value += (own := exponent_of(x))
        return doubled(x, -own)

    for step in code.range(0, pivots.side):
        product.value = mantissa(times(product.value, mantissa(pivots.signed(step))))
    return [plus(doubled(product.value, exponent.value), zero)]  # Adding zero turns -0.0 into 0.0.


def slogdet(pivots: Pivots) -> list[Number]:
    code, zero = pivots.side.code, like(pivots.one, 0)
    sign, total = NumberVariable(pivots.one), code.variable(real_part(zero))
    for step in code.range(0, pivots.side):
        pivot = pivots.signed(step)
        if isinstance(pivot, Complex):
            sign.value, size = times(sign.value, complex_arithmetic.sign(pivot)), complex_arithmetic.absolute(pivot)
        else:
            sign.value, size = sign.value * select(abs(pivot) > 0, floats.copysign(1, pivot), pivot), abs(pivot)
        total.value += logarithm.log(size)
    return [plus(sign.value, zero), total.value]


def pivots_of(kernel: LapackCode, a: Matrix) -> Pivots:
    """It factorises `a` in place."""
    swaps = kernel.scratch("integers")
    kernel.call("getrf", a.rows, a.rows, *a.argument, swaps)
    return Pivots(a, lambda step: swaps[step].astype(I64) - 1, a.rows, literal(kernel, 1, a.start.dtype))


def _pivots_of_group(group: Group, packed: Tile, swaps: Tile) -> Pivots:
    return Pivots(packed, swaps.__getitem__, packed.sizes[0], like(group.zero, 1))


def by_lapack(formula: Formula, kernel: LapackCode) -> None:
    for results in kernel.each_matrix():
        for result, value in zip(results, formula(pivots_of(kernel, kernel.load(0, kernel.scratch("a"))))):
            result.store(value)


def by_lanes(formula: Formula, group: Group) -> None:
    for result, value in zip(group.results, formula(_pivots_of_group(group, *small.factorize(group)))):
        result[()] = value


def _is_normal(x: Number) -> Register:
    return is_finite(x) & (largest_part(x) >= float(np.finfo(real_part(x).dtype).tiny))


def cofactor_by_lapack(kernel: LapackCode) -> None:
    """The errors of a small pivot cancel between the two factors. If one is out of range, it starts with NaN."""
    n = kernel.sides[0]
    for (start,) in kernel.each_matrix():
        a, result = kernel.load(0, kernel.scratch("a")), Matrix.dense(start, n, n)
        (determinant,) = det(pivots_of(kernel, a))
        kernel.call("getri", n, *a.argument, kernel.scratch("integers"), *kernel.work("work"))
        is_good = kernel.variable(_is_normal(determinant))
        for i, j in result.cells():
            result[i, j] = x = times(a[j, i], determinant)
            is_good.value &= is_finite(x)
        with kernel.when(~is_good.value & (n > 0)):
            result[0, 0] = like(determinant, np.nan)


def cofactor_by_lanes(group: Group) -> None:
    """As `cofactor_by_lapack`."""
    code, (packed, swaps), (result,), n = group.code, small.factorize(group), group.results, group.code.sides[0]
    (determinant,) = det(_pivots_of_group(group, packed, swaps))
    order, is_good = small.order_of(group, swaps), code.variable(_is_normal(determinant))
    for x, first in small.each_panel(group, code.types[0].shape[-1]):
        for i, j in group.cells(x):
            x[i, j] = choose(order[i] == first + j, like(group.zero, 1), group.zero)
        for lower in (True, False):
            small.substitute(group, packed, x, lower, lower, adjoint=False)
        for i, j in group.cells(x):
            result[first + j, i] = element = times(x[i, j], determinant)
            is_good.value &= is_finite(element)
    with code.when((~is_good.value).any() & (n > 0)):
        result[0, 0] = choose(is_good.value, result[0, 0], like(determinant, np.nan))
