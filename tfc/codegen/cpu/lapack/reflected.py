"""Factorisations of middling size: the steps of LAPACK's drivers, with the reflections applied by tfc's own routine."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tfc.codegen.cpu.lapack import bidiagonal
from tfc.codegen.cpu.lapack.arithmetic import largest_part, like
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.matrices import Matrix, runs
from tfc.codegen.cpu.lapack.reflections import MAX_ROWS, Reflections, packed_length
from tfc.codegen.cpu.pointers import Pointer
from tfc.codegen.emit.numbers import choose, literal
from tfc.codegen.emit.register import BOOL, I64, Register, minimum, select
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.types import TensorType, real_dtype

_LEAST_SIDE = 16
# The columns that LAPACK factors at a time in `qr`.
_PANEL = 32
_ELEMENTS_IN_CACHE = 1 << 18
_LANES = 8


def may_suit(a: TensorType) -> bool:
    return all(not isinstance(side, int) or _LEAST_SIDE <= side <= MAX_ROWS for side in a.shape[-2:])


def scratch_for(a: TensorType) -> dict[str, tuple[np.dtype, Dim]]:
    if not may_suit(a):
        return {}
    rows, columns = a.shape[-2:]
    least, most = dims.minimum(rows, columns), dims.maximum(rows, columns)
    packed = packed_length(dims.minimum(most, MAX_ROWS), dims.minimum(least, MAX_ROWS))
    return {"packed": (a.dtype, packed), "scales": (a.dtype, 2 * least), "band": (real_dtype(a.dtype), least)}


def has_suitable_size(kernel: LapackCode) -> Register:
    m, n, k = kernel.sides
    return (k >= _LEAST_SIDE) & (m <= MAX_ROWS) & (n <= MAX_ROWS)


def needs_no_scaling(kernel: LapackCode, a: Matrix, is_lower: bool = False) -> Register:
    """A driver first scales a matrix whose squares would leave the range of floats. This is well within its limits."""
    least = float(np.finfo(kernel.dtype).smallest_normal) ** 0.25
    is_large, is_huge = (kernel.variable(kernel.constant(False, BOOL, _LANES)) for _ in range(2))
    for column in kernel.range(0, a.columns):
        for row, _, mask in runs(column if is_lower else 0, a.rows, _LANES):
            size = largest_part(a.at(row, column).load(_LANES, mask))
            is_large.value, is_huge.value = is_large.value | (size > least), is_huge.value | (size > 1 / least)
    return is_large.value.any() & ~is_huge.value.any()


def _reflections(kernel: LapackCode) -> Reflections:
    return Reflections(kernel, kernel.sharing, kernel.scratch("packed"))


def _from_row(a: Matrix, row: Register | int, columns: Register) -> Matrix:
    return a.block(row, 0, a.rows - row, columns)


def eigh(kernel: LapackCode, a: Matrix, w: Pointer, work: list[Pointer | Register]) -> Register:
    """The vectors replace `a`. Gives `info`."""
    n, band, scales, q = a.rows, kernel.scratch("band"), kernel.scratch("scales"), _reflections(kernel)
    kernel.call("sytrd", "L", n, *a.argument, w, band, scales, *kernel.work("work"))
    q.pack(_from_row(a, 1, n - 1), scales)
    info = kernel.call("stedc", "I", n, w, band, *a.argument, *work, dtype=kernel.dtype)
    q.apply(_from_row(a, 1, n))
    return info


def suits_svd(kernel: LapackCode, a: Matrix) -> Register:
    """From 11 to 6 on, `gesdd` first takes a QR or an LQ, which decides the signs of real vectors.

    Complex ones get their phases later. For those that step pays only further on, while the matrix stays in the cache.
    """
    m, n, k = kernel.sides
    longest = 11 * k // 6 - 1
    if kernel.dtype.kind == "c":
        longest = select(m * n <= _ELEMENTS_IN_CACHE, 4 * k, longest)
    return (m + n - k <= longest) & needs_no_scaling(kernel, a)


def svd(kernel: LapackCode, a: Matrix, s: Pointer, u: Matrix, vh: Matrix) -> Register:
    """Gives `info`."""
    (m, n, k), band, scales = kernel.sides, kernel.scratch("band"), kernel.scratch("scales")
    with kernel.when(bidiagonal.suits(a)) as otherwise:
        bidiagonal.bidiagonalize(kernel, a, s, band, scales)
        otherwise()
        kernel.call("gebrd", m, n, *a.argument, s, band, scales, scales + k, *kernel.work("work"))
    left, right, work = u, vh, kernel.scratch("work")
    if kernel.dtype.kind == "c":
        reals = kernel.scratch("reals")
        left, right, work = Matrix.dense(reals, k, k), Matrix.dense(reals + k * k, k, k), reals + 2 * k * k
    side, integers = select(m < n, kernel.integer(ord("L")), ord("U")), kernel.scratch("integers")
    info = kernel.call("bdsdc", side, "I", k, s, band, *left.argument, *right.argument, work, integers, work, integers)
    # The reflections on the side of the band's second diagonal start one place further on.
    ways = (a, left, u, (m < n).astype(I64)), (a.transposed, right.transposed, vh.transposed, (m >= n).astype(I64))
    for is_right, (vectors, square, result, shift) in enumerate(ways):
        for row, column in _cells_in_order(result):
            real = square[minimum(row, k - 1), column]
            result[row, column] = like(literal(kernel, 0, kernel.dtype), select(row < k, real, 0))
        (q := _reflections(kernel)).pack(
            _from_row(vectors, shift, k - shift), scales + is_right * k, conjugates=bool(is_right)
        )
        q.apply(_from_row(result, shift, k))
    return info


def _cells_in_order(x: Matrix) -> Iterator[tuple[Register, ...]]:
    return x.cells() if x.is_column_major else (cell[::-1] for cell in x.transposed.cells())


def factor_qr(kernel: LapackCode, a: Matrix, scales: Pointer) -> None:
    """As `geqrf`."""
    (m, n, k), q = kernel.sides, _reflections(kernel)
    with kernel.blas_threads(is_small=True):
        for first in kernel.range(0, k, _PANEL):
            panel = a.block(first, first, m - first, width := minimum(k - first, _PANEL))
            kernel.call("geqrf", panel.rows, width, *panel.argument, scales + first, *kernel.work("work"))
            q.pack(panel, scales + first, adjoint=True)
            q.apply(a.block(first, first + width, m - first, n - first - width))


def form_q(kernel: LapackCode, a: Matrix, scales: Pointer) -> None:
    """As `orgqr`."""
    (q := _reflections(kernel)).pack(a, scales)
    one = literal(kernel, 1, kernel.dtype)
    for row, column in a.cells():
        a[row, column] = choose(row == column, one, like(one, 0))
    q.apply(a, is_identity=True)
