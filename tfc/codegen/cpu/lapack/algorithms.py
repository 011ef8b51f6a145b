"""By library op: the writers of its kernels, their scratch arrays, and what can go wrong."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tfc.codegen.cpu.lapack import (
    cholesky,
    cofactors,
    determinants,
    exponential,
    factorizations,
    householder,
    partial_resolvent,
    partial_svd,
    pivoted,
    reflected,
    small,
)
from tfc.codegen.emit.register import F64, I32, I64
from tfc.ir.dims import Dim
from tfc.ir.lapack import NO_CONVERGENCE, NOT_DEFINITE, NOT_FINITE, SINGULAR, Problem
from tfc.ir.ops.factorizations.work_sizes import work_arrays
from tfc.ir.types import TensorType, real_dtype

# The dtype and the length of each, by its name.
Arrays = dict[str, tuple[np.dtype, Dim]]


class Algorithm(NamedTuple):
    by_lapack: Callable[..., None]
    # From the types of the operands.
    scratch: Callable[..., Arrays]
    # In the order of the tests.
    problems: tuple[Problem, ...]
    # For a group of small matrices.
    by_lanes: Callable[..., None] | None = None


def _of_routine(name: str, a: TensorType, *_: TensorType) -> Arrays:
    dtypes = {"integers": I32, "reals": real_dtype(a.dtype)}
    lengths = work_arrays(name, a.shape[-2], a.shape[-1], a.dtype.kind == "c")
    return {array: (dtypes.get(array, a.dtype), length) for array, length in lengths.items()}


def _with_reflections(name: str, a: TensorType) -> Arrays:
    return _of_routine(name, a) | reflected.scratch_for(a)


def _of_partial_svd(a: TensorType, count: TensorType) -> Arrays:
    return _with_reflections("svd", a) | partial_svd.scratch_for(a)


def _of_eig(a: TensorType) -> Arrays:
    n = a.shape[-1]
    more = {"reals": (real_dtype(a.dtype), 2 * n), "integers": (I32, n), "system": (np.result_type(a.dtype, 1j), n * n)}
    return _of_routine("eig", a) | more


def _of_inverse(a: TensorType) -> Arrays:
    return _of_routine("lu_solve", a) | {"work": (a.dtype, 64 * a.shape[-1] + 1)}


def _of_cofactors(a: TensorType, *directions: TensorType) -> Arrays:
    n, wide = a.shape[-1], np.result_type(a.dtype, F64)
    arrays = {name: array for name, array in _of_routine("svd", a.with_dtype(wide)).items() if name != "a"}
    matrices = (cofactors.MATRICES + len(directions)) * n * n
    return arrays | {"matrices": (wide, matrices), "vectors": (F64, cofactors.VECTORS * n)}


def _of_exponential(a: TensorType, *directions: TensorType) -> Arrays:
    n = a.shape[-1]
    matrices = exponential.MATRICES * n * n * 2 ** len(directions)
    return {"matrices": (np.result_type(a.dtype, F64), matrices), "integers": (I32, n)}


def _spectral(name: str, write: Callable[..., None], vectors: bool) -> Algorithm:
    scratch = partial(_with_reflections if vectors else _of_routine, name)
    return Algorithm(partial(write, vectors=vectors), scratch, (NOT_FINITE, NO_CONVERGENCE))


def _triangular(by_lapack: Callable[..., None], by_lanes: Callable[..., None], *problems: Problem) -> Algorithm:
    return Algorithm(by_lapack, partial(_of_routine, by_lapack.__name__), problems, by_lanes)


def _of_pivots(formula: determinants.Formula) -> Algorithm:
    by_lapack, by_lanes = (partial(write, formula) for write in (determinants.by_lapack, determinants.by_lanes))
    return Algorithm(by_lapack, partial(_of_routine, "lu_solve"), (NOT_FINITE,), by_lanes)


ALGORITHMS = {
    "svd": _spectral("svd", factorizations.svd, vectors=True),
    "svdvals": _spectral("svdvals", factorizations.svd, vectors=False),
    "partial_svd": Algorithm(partial_svd.partial_svd, _of_partial_svd, (NOT_FINITE, NO_CONVERGENCE)),
    "partial_resolvent": Algorithm(partial_resolvent.partial_resolvent, partial_resolvent.scratch_for, ()),
    "eigh": _spectral("eigh", factorizations.eigh, vectors=True),
    "eigvalsh": _spectral("eigvalsh", factorizations.eigh, vectors=False),
    "eig": Algorithm(factorizations.eig, _of_eig, (NOT_FINITE, NO_CONVERGENCE)),
    "qr": Algorithm(factorizations.qr, partial(_with_reflections, "qr"), (NOT_FINITE,), householder.qr),
    "cholesky": _triangular(factorizations.cholesky, small.cholesky, NOT_FINITE, NOT_DEFINITE),
    "cholesky_cotangent": Algorithm(
        cholesky.cotangent_by_lapack, partial(_of_routine, "solve_triangular"), (), cholesky.cotangent_by_lanes
    ),
    "lu": _triangular(factorizations.lu, small.lu, NOT_FINITE),
    "column_pivots": Algorithm(pivoted.column_pivots, partial(_of_routine, "column_pivots"), ()),
    "full_piv_lu": Algorithm(pivoted.full_piv_lu, lambda a: {"orders": (I64, sum(a.shape[-2:]))}, (NOT_FINITE,)),
    "lu_solve": _triangular(factorizations.lu_solve, small.lu_solve, SINGULAR),
    "solve_triangular": _triangular(factorizations.solve_triangular, small.solve_triangular, NOT_FINITE, SINGULAR),
    "det": _of_pivots(determinants.det),
    "slogdet": _of_pivots(determinants.slogdet),
    "cofactor": Algorithm(cofactors.cofactor, _of_cofactors, (NOT_FINITE, NO_CONVERGENCE)),
    "expm": Algorithm(exponential.expm, _of_exponential, (NOT_FINITE,)),
}

_BY_INVERSE = Algorithm(determinants.cofactor_by_lapack, _of_inverse, (NOT_FINITE,), determinants.cofactor_by_lanes)


def algorithms_for(name: str, operands: int) -> list[Algorithm]:
    """They run in turn, on the same results."""
    return [_BY_INVERSE] * (name == "cofactor" and operands == 1) + [ALGORITHMS[name]]
