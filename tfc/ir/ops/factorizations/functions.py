"""The determinant and the exponential, with their derivatives of every order as ops."""

from __future__ import annotations

import itertools

import numpy as np

from tfc.ir.ops.definition import defop
from tfc.ir.ops.factorizations.matrices import (
    for_each_matrix,
    require_finite,
    require_type,
    routine,
    scipy_linalg,
    square_sizes,
)
from tfc.ir.ops.factorizations.spectral import svd
from tfc.ir.ops.factorizations.triangular import lu
from tfc.ir.types import TensorType, real_dtype


@defop(library=True)
def slogdet(a: TensorType) -> list[TensorType]:
    """The sign of the determinant, and the logarithm of its magnitude."""
    batch, _ = square_sizes(a)
    return [a.with_shape(batch), TensorType(real_dtype(a.dtype), batch)]


@defop(library=True)
def det(a: TensorType) -> TensorType:
    """The determinant."""
    return a.with_shape(square_sizes(a)[0])


def _signed_pivots(packed: np.ndarray, swaps: np.ndarray) -> np.ndarray:
    pivots = packed.diagonal(0, -2, -1)
    return np.where(swaps == np.arange(swaps.shape[-1]), pivots, -pivots)


def _sign_and_logarithm(factors: np.ndarray) -> list[np.ndarray]:
    # Adding zero turns -0.0 into 0.0.
    return [np.sign(factors).prod(-1) + 0, np.log(abs(factors)).sum(-1)]


def _is_normal(x: np.ndarray) -> np.ndarray:
    return np.isfinite(x) & (abs(x) >= np.finfo(x.dtype).tiny)


def _product(factors: np.ndarray) -> np.ndarray:
    """The product along the last axis. It goes through logarithms where a partial product is out of range."""
    is_safe = _is_normal(factors.cumprod(-1)).all(-1)
    if is_safe.all():
        return factors.prod(-1)
    sign, logarithm = _sign_and_logarithm(factors)
    return np.where(is_safe, factors.prod(-1), sign * np.exp(logarithm))


slogdet.reference(lambda a: _sign_and_logarithm(_signed_pivots(*lu.evaluate(a)[:2])))
det.reference(lambda a: _product(_signed_pivots(*lu.evaluate(a)[:2])))


def derivative_type(a: TensorType, directions: tuple[TensorType, ...]) -> TensorType:
    square_sizes(a)
    for direction in directions:
        require_type(direction, a.dtype, *a.shape)
    return a


@defop(library=True)
def cofactor(a: TensorType, *directions: TensorType) -> TensorType:
    """The matrix of cofactors, differentiated once along each of `directions`. `a` may be singular."""
    return derivative_type(a, directions)


@for_each_matrix(cofactor)
def _cofactor(a: np.ndarray, *directions: np.ndarray) -> np.ndarray:
    require_finite("det", a)
    if not directions:
        # The errors of a small pivot cancel between these two factors. In a derivative of them they would not.
        packed, swaps, is_singular = routine("getrf", a.dtype)(a)
        determinant = _product(_signed_pivots(packed, swaps))
        if not is_singular and _is_normal(determinant):
            result = determinant * routine("getri", a.dtype)(packed, swaps)[0].T
            if np.isfinite(result).all():
                return result
    # Rows and columns are scaled first, since singular values are accurate only relative to the largest.
    wide = np.result_type(a, np.float64)
    rows = power_of_two(abs(a).max(1, keepdims=True))
    columns = power_of_two(abs(a / rows).max(0, keepdims=True))
    u, s, vh = svd.evaluate(a.astype(wide) / rows / columns)
    rotated = [u.conj().T @ (direction / rows / columns) @ vh.conj().T for direction in directions]
    # The scales come back last, as one exponent and in two steps, which keeps every product within range.
    typical = np.exp2(np.log2(np.maximum(s, np.finfo(wide).eps)).mean())
    core = _cofactor_of_diagonal(s / typical, [direction / typical for direction in rotated])
    exponents = sum(np.log2(x).sum() - np.log2(x) for x in (rows, columns)) + (len(a) - 1) * np.log2(typical)
    root = np.exp2(exponents / 2)
    return (det.evaluate(u @ vh) * (u.conj() @ core @ vh.conj()) * root * root).astype(a.dtype)


def power_of_two(magnitude: np.ndarray) -> np.ndarray:
    """The largest that is at most `magnitude`, or any for zero. Scaling by it is exact."""
    return np.ldexp(0.5, np.frexp(magnitude)[1])


def _cofactor_of_diagonal(s: np.ndarray, directions: list[np.ndarray]) -> np.ndarray:
    """Leibniz's formula. Each direction, and the result, takes one row, and the other rows give their `s`."""
    n, count = len(s), len(directions) + 1
    *taken, last = np.indices((n,) * count, sparse=True)
    factors, is_distinct = np.broadcast_to(s, (n,) * count), np.ones((n,) * count, bool)
    for row in taken:
        factors = np.where(row == last, 1, factors)
    for first, second in itertools.combinations([*taken, last], 2):
        is_distinct &= first != second
    before, after = np.ones((2, *factors.shape))
    before[..., 1:], after[..., :-1] = factors[..., :-1].cumprod(-1), factors[..., :0:-1].cumprod(-1)[..., ::-1]
    others = np.where(is_distinct, before * after, 0)
    result = np.zeros((n, n), np.result_type(s, *directions))
    for columns in itertools.permutations(range(count)):
        sign = (-1) ** sum(first > second for first, second in itertools.combinations(columns, 2))
        operands = [item for row, x in enumerate(directions) for item in (x, [row, columns[row]])]
        term = np.einsum(others, range(count), *operands, list(dict.fromkeys([count - 1, columns[-1]])))
        result += sign * (term if term.ndim == 2 else np.diag(term))
    return result


@defop(library=True)
def expm(a: TensorType, *directions: TensorType) -> TensorType:
    """The matrix exponential, differentiated once along each of `directions`."""
    return derivative_type(a, directions)


@for_each_matrix(expm)
def _expm(a: np.ndarray, *directions: np.ndarray) -> np.ndarray:
    require_finite("expm", a)
    below, above = scipy_linalg().bandwidth(a)
    if below and not above:
        return _expm(a.T, *(x.T for x in directions)).T
    if not directions:
        return _expm_of_upper(a) if above and not below else scipy_linalg().expm(a)
    if not np.isfinite(directions).all():
        return np.full_like(a, np.nan)
    if below and (ratios := _balancing(a)) is not None:
        return _expm(a * ratios, *(x * ratios for x in directions)) / ratios
    # f([[a, e], [0, a]]) has the derivative of f along e in its corner. A large e would only add squarings.
    first, *rest = directions
    scale, zero = power_of_two(abs(first).max()).astype(real_dtype(a.dtype)), np.zeros_like(a)
    doubled = _expm(np.block([[a, first / scale], [zero, a]]), *(np.block([[x, zero], [zero, x]]) for x in rest))
    return doubled[: len(a), len(a) :] * scale


def _balancing(a: np.ndarray) -> np.ndarray | None:
    """The factors of a similarity by powers of two, if one shrinks `a` much. Without it a derivative loses digits."""
    balanced, (scales, _) = scipy_linalg().matrix_balance(a, permute=False, separate=True)
    is_useful = abs(balanced).max() < abs(a).max() / 16 and scales.max() / scales.min() < np.finfo(a.dtype).max ** 0.25
    return (scales / scales[:, None]).astype(real_dtype(a.dtype)) if is_useful else None


def _expm_of_upper(a: np.ndarray) -> np.ndarray:
    """Scaling and squaring, with the first two diagonals set from their formulas at each step (Al-Mohy and Higham).

    SciPy does the same, with a formula that cancels. So it gets a matrix too small to need squaring.
    """
    largest = max(abs(a.real).max(), abs(a.imag).max())
    steps = max(int(np.frexp(largest)[1] + np.frexp(np.linalg.norm(a / largest, 1))[1]), 0)
    result, rows = scipy_linalg().expm(_halved(a, steps)), np.arange(len(a))
    for step in range(steps, -1, -1):
        result = result if step == steps else np.triu(result @ result)
        diagonal = _halved(a.diagonal(), step)
        result[rows, rows] = np.exp(diagonal)
        result[rows[:-1], rows[1:]] = _times_slope_of_exp(_halved(a.diagonal(1), step), diagonal[:-1], diagonal[1:])
    return result


def _halved(x: np.ndarray, times: int) -> np.ndarray:
    return x * 0.5 ** (times // 2) * 0.5 ** (times - times // 2)


def _times_slope_of_exp(factor: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`factor * (exp(x) - exp(y)) / (x - y)`."""
    is_x_higher = x.real > y.real
    root, gap = np.exp(np.where(is_x_higher, x, y) / 2), np.where(is_x_higher, y - x, x - y)
    slope = np.where(abs(gap) < np.finfo(gap.dtype).eps, 1, np.expm1(gap) / gap)
    return factor * slope * root * root
