"""What the ops on stacks of matrices share: their type checks, and the way to LAPACK."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from tfc.ir import dims
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import DTypeError, LinAlgError
from tfc.ir.lapack import NOT_FINITE, PREFIXES, Problem, full_name
from tfc.ir.ops.definition import Op, require
from tfc.ir.ops.factorizations.work_sizes import require_fit
from tfc.ir.types import TensorType

Reference = Callable[..., Any]


def matrix_sizes(a: TensorType) -> tuple[Shape, Dim, Dim, Dim]:
    """The batch axes, the rows, the columns, and the smaller of those two."""
    require(a.dtype.char in PREFIXES, "takes single or double precision, not {}", a, error=DTypeError)
    require(a.rank >= 2, "{} is not a matrix", a)
    rows, columns = a.shape[-2:]
    return a.shape[:-2], rows, columns, dims.minimum(rows, columns)


def square_sizes(a: TensorType) -> tuple[Shape, Dim]:
    batch, rows, columns, _ = matrix_sizes(a)
    require(rows == columns, "{} is not square", a)
    return batch, rows


def require_type(x: TensorType, dtype: np.dtype, *shape: Dim) -> None:
    wanted = TensorType(dtype, shape)
    require(x == wanted, "an operand is {}, not {}", x, wanted)


def scipy_linalg() -> Any:
    # SciPy takes longer to import than all of tfc, so it waits until it is needed.
    return importlib.import_module("scipy.linalg")


@cache
def routine(name: str, dtype: np.dtype) -> Any:
    return getattr(scipy_linalg().lapack, full_name(name, dtype))


@lru_cache(maxsize=4096)
def workspace(name: str, dtype: np.dtype, *sizes: int, **options: int) -> int:
    """The length of work array that a routine asks for."""
    length = routine(f"{name}_lwork", dtype)(*sizes, **options)[0].real
    # LAPACK answers in the routine's own precision, which may have rounded the length down.
    return max(math.ceil(length * (1 + 2**-22)), 1)


def require_zero(info: int, name: str, problem: Problem) -> None:
    if info:
        raise LinAlgError(f"{name}: {problem.message.format(info)}", problem.hint)


def require_finite(name: str, a: np.ndarray) -> None:
    """LAPACK promises nothing for such input, not even to return."""
    require_zero(not np.isfinite(a).all(), name, NOT_FINITE)


def for_each_matrix(op: Op) -> Callable[[Reference], Reference]:
    """Give `op` its reference, from a function of one matrix of each stack. Empty matrices give zeros."""

    def register(function: Reference) -> Reference:
        @op.reference
        def _(*operands: np.ndarray, **attributes: Any) -> Any:
            require_fit(op.name, operands[0])
            batch, is_empty = operands[0].shape[:-2], not operands[0].size
            if not batch and not is_empty:
                return function(*operands, **attributes)
            types: Any = op.infer([TensorType(x.dtype, x.shape) for x in operands], attributes)
            stacks = [np.zeros(type.shape, type.dtype) for type in types]
            for index in () if is_empty else np.ndindex(batch):
                results = function(*(x[index] for x in operands), **attributes)
                for stack, result in zip(stacks, results if op.has_result_list else [results]):
                    stack[index] = result
            return stacks if op.has_result_list else stacks[0]

        return function

    return register
