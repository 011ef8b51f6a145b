"""The matrix exponential in double precision, by Al-Mohy and Higham's scaling and squaring of a Padé approximant.

The same steps on a jet give its derivatives. They are those of the block matrix that the reference takes.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import factorial, log2

import numpy as np

from tfc.codegen.cpu.lapack.arithmetic import (
    converted,
    doubled,
    exponent_of,
    is_finite,
    is_nonzero,
    largest_part,
    like,
    minus,
    over,
    plus,
    real_part,
    sum_of_parts,
    times,
)
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.jets import Jets
from tfc.codegen.cpu.lapack.matrices import Matrix
from tfc.codegen.emit.numbers import Complex, Number, choose, literal
from tfc.codegen.emit.register import BOOL, F64, I64, Register, maximum, minimum, select
from tfc.codegen.math import COMPLEX, REAL, floats

MATRICES = 8

_DEGREE = 13
# Those of the numerator. The denominator has the odd ones negated.
_COEFFICIENTS = [
    factorial(2 * _DEGREE - k) * factorial(_DEGREE) / (factorial(2 * _DEGREE) * factorial(k) * factorial(_DEGREE - k))
    for k in range(_DEGREE + 1)
]
# As logarithms: the norm up to which the approximant is exact to rounding, and its first error term over rounding.
_REACH = log2(4.25)
_FIRST_ERROR = log2(factorial(_DEGREE) ** 2 / (factorial(2 * _DEGREE) * factorial(2 * _DEGREE + 1))) + 53
# The tenth power of a matrix with a larger norm might overflow.
_MAX_EXPONENT = 100
# A sum of finite elements, each times this power of two, is finite.
_HEADROOM = -40


def expm(kernel: LapackCode) -> None:
    jets = Jets(kernel)
    n, width = jets.side, jets.side * jets.blocks
    a, x, *spare = (Matrix.dense(kernel.scratch("matrices") + i * n * width, n, width) for i in range(MATRICES))
    for (start,) in kernel.each_matrix():
        has_below, has_above = _bands(kernel, kernel.matrix(0))
        is_lower = has_below & ~has_above
        exponent, are_finite = _assemble(jets, a, is_lower)
        with kernel.when(has_below | has_above | (jets.blocks > 1)) as otherwise:
            _scale_and_square(jets, a, x, spare, is_upper=~(has_below & has_above))
            otherwise()
            for i, j in x.cells() if jets.blocks == 1 else ():
                x[i, j] = literal(kernel, 0, x.start.dtype)
                with kernel.when(i == j):
                    x[i, i] = _apply("exp", a[i, i])
        last, result = jets.block(x, jets.blocks - 1), _transposed_if(is_lower, Matrix.dense(start, n, n))
        for cell in last.cells():
            value = doubled(last[cell], exponent)
            result[cell] = converted(choose(are_finite, value, like(value, np.nan)), kernel.dtype)


def _apply(name: str, x: Number) -> Number:
    return COMPLEX[name](x) if isinstance(x, Complex) else REAL[name](x)


def _bands(kernel: LapackCode, a: Matrix) -> tuple[Register, Register]:
    """Whether it has an element below the diagonal, and one above."""
    below, above = (kernel.variable(kernel.constant(False, BOOL)) for _ in range(2))
    for i, j in a.cells():
        is_there = is_nonzero(a[i, j])
        below.value, above.value = below.value | (is_there & (i > j)), above.value | (is_there & (i < j))
    return below.value, above.value


def _transposed_if(condition: Register, a: Matrix) -> Matrix:
    down, across = map(condition.code.integer, (a.down, a.across))
    return Matrix(a.start, a.rows, a.columns, select(condition, across, down), select(condition, down, across))


def _assemble(jets: Jets, whole: Matrix, is_transposed: Register) -> tuple[Register, Register]:
    """The jet of the operands. Gives the exponent that the directions lost, and whether they are finite.

    Each is scaled to about 1, since a large one would only add squarings.
    """
    kernel, zero = jets.kernel, literal(jets.kernel, 0, whole.start.dtype)
    total, are_finite = kernel.constant(0, F64), kernel.constant(True, BOOL)
    for cell in whole.cells() if jets.blocks > 2 else ():
        whole[cell] = zero
    for position in range(len(kernel.types)):
        source, target = _transposed_if(is_transposed, kernel.matrix(position)), jets.block(whole, (1 << position) // 2)
        largest = kernel.variable(kernel.constant(0, F64))
        for cell in source.cells():
            largest.value = maximum(largest.value, largest_part(source[cell]).astype(F64))
        is_number, exponent = is_finite(largest.value), exponent_of(largest.value)
        if position:
            total, are_finite = total + exponent, are_finite & is_number
        else:
            kernel.require_finite(is_number)
        for cell in target.cells():
            x = converted(source[cell], whole.start.dtype)
            target[cell] = choose(is_number, doubled(x, -exponent) if position else x, zero)
    return total, are_finite


def _whole_steps(excess: Register) -> Register:
    return maximum(-floats.floor(-excess), 0)


def _scale_and_square(jets: Jets, a: Matrix, x: Matrix, spare: Sequence[Matrix], is_upper: Register) -> None:
    """Squaring loses nothing of the first two diagonals of a triangle, since they are set anew at each step."""
    kernel, (scaled, square, fourth, sixth, squared, _) = jets.kernel, spare
    norm = jets.log_of_norm(a, _HEADROOM)
    early = _whole_steps(select(is_upper, norm, norm - _MAX_EXPONENT))
    for cell in a.cells():
        scaled[cell] = doubled(a[cell], -early)
    for first, second, product in ((scaled, scaled, square), (square, square, fourth), (square, fourth, sixth)):
        jets.multiply(first, second, product)
    late, most = kernel.variable(kernel.constant(0, F64)), _whole_steps(norm - early - _REACH)
    with kernel.when(most > 0):
        late.value = minimum(maximum(_by_powers(jets, spare), _by_magnitudes(jets, spare, x, norm - early)), most)
    _approximate(jets, spare, late.value, x)
    steps = (early + late.value).astype(I64)
    for step in kernel.range(0, steps + 1):
        with kernel.when(step > 0):
            jets.multiply(x, x, squared)
            for i, j in x.cells():
                x[i, j] = choose(is_upper & (i > j), literal(kernel, 0, x.start.dtype), squared[i, j])
        with kernel.when(is_upper):
            _set_diagonals(kernel, a, (step - steps).astype(F64), x)


def _by_powers(jets: Jets, spare: Sequence[Matrix]) -> Register:
    """The halvings that the norms of powers ask for. Those may be far below the powers of the norm."""
    _, _, fourth, sixth, eighth, tenth = spare
    d4, d6 = jets.log_of_norm(fourth) / 4, jets.log_of_norm(sixth) / 6
    bound = jets.kernel.variable(maximum(d4, d6))
    with jets.kernel.when(bound.value > _REACH):
        jets.multiply(fourth, fourth, eighth)
        jets.multiply(fourth, sixth, tenth)
        bound.value = maximum(jets.log_of_norm(eighth) / 8, minimum(d6, jets.log_of_norm(tenth) / 10))
    return _whole_steps(bound.value - _REACH)


def _by_magnitudes(jets: Jets, spare: Sequence[Matrix], x: Matrix, norm: Register) -> Register:
    """Powers may be small by cancellation, which rounding spoils. So the first error term is bounded for `abs(a)`."""
    kernel, (a, *_, sizes, room) = jets.kernel, spare
    for cell in a.cells():
        sizes[cell] = like(element := a[cell], sum_of_parts(element))
    sums, following = (Matrix.dense(free.start, 1, a.columns) for free in (room, x))
    growth = kernel.variable(kernel.constant(0, F64))
    for cell in sums.cells():
        sums[cell] = literal(kernel, 1, a.start.dtype)
    for _ in kernel.range(0, 2 * _DEGREE + 1):
        jets.multiply(sums, sizes, following)
        largest = kernel.variable(kernel.constant(np.finfo(F64).tiny, F64))
        for cell in sums.cells():
            largest.value = maximum(largest.value, real_part(following[cell]))
        growth.value += (exponent := exponent_of(largest.value))
        shrink = doubled(kernel.constant(1, F64), -exponent)
        for cell in sums.cells():
            sums[cell] = times(following[cell], shrink)
    return _whole_steps((growth.value + 1 - norm + _FIRST_ERROR) / (2 * _DEGREE))


def _approximate(jets: Jets, spare: Sequence[Matrix], halvings: Register, x: Matrix) -> None:
    """`x = 1 + 2 (even - odd)^-1 odd`, from the even and the odd terms of the numerator, at `a / 2**halvings`."""
    a, square, fourth, sixth, high, low = spare
    one, h = literal(jets.kernel, 1, a.start.dtype), doubled(jets.kernel.constant(1, F64), -halvings)
    h2 = h * h
    weights = h2, h2 * h2, h2 * h2 * h2

    def combination(powers: list[Number], coefficients: list[float]) -> Number:
        first, second, third = (times(p, w * c) for p, w, c in zip(powers, weights, coefficients))
        return plus(plus(third, second), first)

    for parity in (1, 0):
        constant, *coefficients = _COEFFICIENTS[parity::2]
        for i, j in a.cells():
            powers = [power[i, j] for power in (square, fourth, sixth)]
            high[i, j] = combination(powers, coefficients[3:])
            low[i, j] = plus(combination(powers, coefficients[:3]), choose(i == j, like(one, constant), like(one, 0)))
        jets.multiply(sixth, high, low, weights[2], adds=True)
        if parity:
            jets.multiply(a, low, x, h)
    for cell in a.cells():
        low[cell] = minus(low[cell], x[cell])
    jets.solve(low, x)
    for i, j in a.cells():
        x[i, j] = plus(times(x[i, j], 2), choose(i == j, one, like(one, 0)))


def _set_diagonals(kernel: LapackCode, a: Matrix, exponent: Register, x: Matrix) -> None:
    """The first two of the exponential of the upper triangle `a * 2**exponent`, from their formulas."""
    for i in kernel.range(0, a.rows):
        own = doubled(a[i, i], exponent)
        x[i, i] = _apply("exp", own)
        with kernel.when(i > 0):
            other = doubled(a[i - 1, i - 1], exponent)
            is_higher = real_part(own) > real_part(other)
            high, low = choose(is_higher, own, other), choose(is_higher, other, own)
            root, gap = _apply("exp", times(high, 0.5)), minus(low, high)
            slope = choose(largest_part(gap) < float(np.finfo(F64).eps), like(gap, 1), over(_apply("expm1", gap), gap))
            x[i - 1, i] = times(times(times(doubled(a[i - 1, i], exponent), slope), root), root)
