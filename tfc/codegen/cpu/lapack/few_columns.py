"""`a^H x` for a few columns `x`, on the threads of the pool. The BLAS would spend a third of the time packing `a`."""

from __future__ import annotations

from functools import cache

import numpy as np

from tfc.codegen.cpu.jumps import given
from tfc.codegen.cpu.lapack.arithmetic import conjugate, parts
from tfc.codegen.cpu.lapack.code import LapackCode
from tfc.codegen.cpu.lapack.matrices import Matrix
from tfc.codegen.cpu.matrix_kernel import accumulate_product
from tfc.codegen.cpu.pointers import Pointer, pointer_at
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.numbers import Complex, NumberVariable, literal
from tfc.codegen.emit.register import I64, ceildiv, minimum, select
from tfc.ir.types import real_dtype

# From so many elements of `a` on, a second thread pays.
_SHARED_ELEMENTS = 1 << 15


def _at_a_time(dtype: np.dtype) -> int:
    """The columns of `a` whose sums stay in registers."""
    return 2 if dtype.kind == "c" else 6


def multiply_adjoint(kernel: LapackCode, a: Matrix, x: Matrix, into: Matrix, width: int, packed: Pointer) -> None:
    """All are dense. `x` has `width` columns, and `packed` has room for it."""
    reals = packed.cast(real_dtype(kernel.dtype))
    for row, column in x.cells():
        for place, part in enumerate(each := parts(x[row, column])):
            reals[(row * len(each) + place) * width + column] = part
    name, text = _routine(kernel.dtype, width, kernel.has_fma)
    kernel.sharing.helpers[name] = text
    shares = select(a.rows * a.columns >= _SHARED_ELEMENTS, ceildiv(a.columns, _at_a_time(kernel.dtype)), 1)
    job = [a.start.address(), a.rows, a.columns, packed.address(), into.start.address()]
    kernel.sharing.run(name, shares, kernel.local_memory(0).address(), job)


@cache
def _routine(dtype: np.dtype, width: int, has_fma: bool) -> tuple[str, str]:
    code, name, step = Code(), f"@few_columns_{dtype}_{width}", _at_a_time(dtype)
    code.has_fma = has_fma
    mine, shares, _, start, rows, columns, packed, result = arguments = given(code, 8)
    a, x = Matrix.dense(pointer_at(start, dtype), rows, columns), pointer_at(packed, real_dtype(dtype))
    groups, count = ceildiv(columns, step), 2 if dtype.kind == "c" else 1
    for group in code.range(groups * mine // shares, groups * (mine + 1) // shares):
        # Those past the end repeat the last one.
        own = [minimum(group * step + i, columns - 1) for i in range(step)]
        sums = [NumberVariable(literal(code, 0, dtype, width)) for _ in own]
        for row in code.range(0, rows):
            real, *imag = ((x + (row * count + place) * width).load(width) for place in range(count))
            for column, total in zip(own, sums):
                vector = Complex(real, *imag) if imag else real
                total.value = accumulate_product(conjugate(a[row, column]), vector, total.value)
        for column, total in zip(own, sums):
            (pointer_at(result, dtype) + column).store(total.value, offsets=code.vector(range(width), I64) * columns)
    return name, code.as_helper(f"{name}({', '.join(f'{each}: i64' for each in arguments)})")
