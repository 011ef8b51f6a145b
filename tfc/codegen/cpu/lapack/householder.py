"""QR for a group of small matrices, with LAPACK's reflections and so with its signs."""

from __future__ import annotations

from tfc.codegen.cpu.lapack.arithmetic import (
    conjugate,
    conjugated,
    doubled,
    exponent_of,
    inner_product,
    is_nonzero,
    largest_part,
    like,
    minus,
    over,
    plus,
    real_part,
    times,
)
from tfc.codegen.cpu.lapack.lanes import Group, Tile
from tfc.codegen.emit.numbers import Complex, Number, choose
from tfc.codegen.emit.register import Register, maximum
from tfc.codegen.math import floats


def qr(group: Group) -> None:
    code, a, (_, n, k), (q_out, r, reflected) = group.code, group.load(0), group.code.sides, group.results
    shape, one = code.result_types[0].shape[-2:], like(group.zero, 1)
    q, scales = group.tile(*shape), group.tile(shape[1])
    for j in code.range(0, k):
        scales[j] = scale = _make_reflection(group, a, j)
        reflected[j] = is_nonzero(scale)
        _reflect(group, a, j, conjugate(scale), a, j + 1)
    for j in code.range(0, n):
        for i in code.range(0, k):
            r[i, j] = choose(i <= j, a[i, j], group.zero)
    for i, j in group.cells(q):
        q[i, j] = choose(i == j, one, group.zero)
    for step in code.range(0, k):
        j = k - 1 - step
        _reflect(group, a, j, scales[j], q, j)
    group.store(q, q_out)


def _make_reflection(group: Group, a: Tile, j: Register) -> Number:
    """Gives the `scale` of `1 - scale v v^H`. Below its first element, which is 1, `v` replaces the column."""
    code, m, head, one = group.code, a.sizes[0], a[j, j], like(group.zero, 1)
    largest = code.variable(abs(head.imag) if isinstance(head, Complex) else real_part(group.zero))
    for i in code.range(j + 1, m):
        largest.value = maximum(largest.value, largest_part(a[i, j]))
    is_needed = largest.value > 0
    # At this scale no square overflows, and none that matters underflows.
    exponent = floats.clamp(
        exponent_of(maximum(largest.value, largest_part(head))), floats.max_exponent(code.dtype) - 1
    )
    factor = doubled(real_part(one), -exponent)
    for i in code.range(j, m):
        a[i, j] = times(a[i, j], factor)
    length = floats.sqrt(real_part(inner_product(conjugated(a.column(j)), a.column(j), j, m, group.zero)))
    image = -floats.copysign(length, real_part(head))
    shift = minus(a[j, j], like(one, image))
    inverse = choose(is_needed, over(one, shift), group.zero)
    for i in code.range(j + 1, m):
        a[i, j] = times(a[i, j], inverse)
    a[j, j] = choose(is_needed, like(one, image / factor), head)
    return choose(is_needed, over(shift, -image), group.zero)


def _reflect(group: Group, a: Tile, j: Register, scale: Number, x: Tile, first: Register) -> None:
    """Apply the reflection in column `j` of `a` to the columns of `x` from `first` on."""
    m = a.sizes[0]
    for column in group.code.range(first, x.sizes[1]):
        overlap = plus(x[j, column], inner_product(conjugated(a.column(j)), x.column(column), j + 1, m, group.zero))
        weight = times(overlap, scale)
        x[j, column] = minus(x[j, column], weight)
        for i in group.code.range(j + 1, m):
            x[i, column] = minus(x[i, column], times(a[i, j], weight))
