"""The principal square root and logarithm, with their derivatives of every order as ops.

Both work on the triangle of Schur's form, in double precision. Neither divides by a difference of eigenvalues, so equal
ones and defective matrices need no care.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tfc.ir.errors import LinAlgError
from tfc.ir.lapack import NO_CONVERGENCE
from tfc.ir.ops.definition import defop
from tfc.ir.ops.factorizations.functions import derivative_type, power_of_two
from tfc.ir.ops.factorizations.matrices import for_each_matrix, require_finite, routine, scipy_linalg
from tfc.ir.types import TensorType

# Within this distance of the identity, Gauss's rule with so many points gives the logarithm and its derivatives.
_NEAR_IDENTITY, _POINTS = 0.25, 10
_LARGEST_SENSITIVITY = 1e-2


@defop(library=True)
def sqrtm(a: TensorType, *directions: TensorType) -> TensorType:
    """The principal square root, differentiated once along each of `directions`."""
    return derivative_type(a, directions)


@defop(library=True)
def logm(a: TensorType, *directions: TensorType) -> TensorType:
    """The principal logarithm, differentiated once along each of `directions`."""
    return derivative_type(a, directions)


@for_each_matrix(sqrtm)
def _sqrtm(a: np.ndarray, *directions: np.ndarray) -> np.ndarray:
    t, q = _schur("sqrtm", a)
    values, noise = t.diagonal(), _noise_of_eigenvalues(a, a.dtype)
    # Rounding gives a semidefinite matrix eigenvalues just below 0, which must not make its root complex.
    is_small = abs(values) <= noise
    is_singular = (is_small & (values.real <= 0) if a.dtype.kind == "f" else values == 0).any()
    _require_real_result("sqrtm", a, values[~is_small])
    if directions and is_small.any():
        raise LinAlgError("sqrtm: the matrix is singular, so its root has no derivative", "Add a multiple of eye(n).")
    if not is_singular:
        return _transformed(_root, a.dtype, t, q, directions)
    # With the zeros apart from each other, the recurrence would find a root that is not the principal one.
    t, q, *_ = routine("trsen", t.dtype)(is_small, t, q, job="N")
    nullity = int(is_small.sum())
    if abs(t[:nullity, :nullity]).max() > 2 * _rounding(a, a.dtype):
        raise LinAlgError("sqrtm: the eigenvalue 0 is defective, so the matrix has no principal square root")
    return _transformed(lambda t: _singular_root(t, nullity), a.dtype, t, q, ())


@for_each_matrix(logm)
def _logm(a: np.ndarray, *directions: np.ndarray) -> np.ndarray:
    t, q = _schur("logm", a)
    if not t.diagonal().all():
        raise LinAlgError("logm: the matrix is singular, so it has no logarithm", "Add a multiple of eye(n).")
    _require_real_result("logm", a, t.diagonal())
    return _transformed(_logarithm, a.dtype, t, q, directions)


def _rounding(a: np.ndarray, dtype: np.dtype) -> float:
    """A bound on the norm of the errors that `a` and its Schur form have in this precision."""
    size = scipy_linalg().norm(a.ravel().astype(np.complex128))
    return float(np.finfo(dtype).eps) * size + 4 * len(a) * float(np.finfo(np.float64).eps) * size


def _noise_of_eigenvalues(a: np.ndarray, dtype: np.dtype) -> float:
    """Those of a triangular matrix are exact."""
    return _rounding(a, dtype) if np.tril(a, -1).any() and np.triu(a, 1).any() else 0.0


def _schur(name: str, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`a = q @ t @ q^H`, with `t` upper triangular and complex."""
    require_finite(name, a)
    # Only the real form tells for sure which eigenvalues are real.
    is_real = not a.imag.any()
    try:
        t, q = scipy_linalg().schur(a.real.astype(np.float64) if is_real else a.astype(np.complex128))
    except np.linalg.LinAlgError:
        raise LinAlgError(f"{name}: the iteration did not converge", NO_CONVERGENCE.hint) from None
    if is_real:
        t, q = _without_blocks(t, q)
    values = t.diagonal()
    # Rounding must not choose the side of the cut, least of all one side for each of two equal eigenvalues.
    is_on_cut = (values.real < 0) & (abs(values.imag) <= np.minimum(_noise_of_eigenvalues(a, t.dtype), -values.real))
    np.fill_diagonal(t, np.where(is_on_cut, values.real, values))
    if noise := _noise_of_eigenvalues(a, a.dtype):
        _require_clear_sides(name, t, noise)
    return t, q


def _require_clear_sides(name: str, t: np.ndarray, noise: float) -> None:
    """Rounding splits a defective eigenvalue widely. With its parts on both sides of the cut, no digit is right."""
    values = t.diagonal()
    is_left = values.real < -noise
    if not (is_left & (values.imag < 0)).any() or not (is_left & (values.imag >= 0)).any():
        return
    count = int(is_left.sum())
    left = routine("trsen", t.dtype)(is_left, t, t, job="N", wantq=False)[0][:count, :count]
    # An error in the matrix of the size `noise` moves the square root, relative to itself, by about this much.
    sensitivity = noise * (abs(_root(left)).max() / abs(left).max()) ** 2
    if not sensitivity < _LARGEST_SENSITIVITY:
        message = (
            f"{name}: a nearly defective eigenvalue lies on the negative axis, so rounding would decide the result"
        )
        raise LinAlgError(message, "Turn the matrix away from that axis, as in a * exp(0.1j).")


def _without_blocks(t: np.ndarray, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The complex form, from the real one. That has a block `[[a, b], [c, a]]` with `b c < 0` for a conjugate pair."""
    t, q = t.astype(np.complex128), q.astype(np.complex128)
    for i in np.flatnonzero(t.diagonal(-1)):
        pair, (b, c) = slice(i, i + 2), np.sqrt(abs(np.array([t[i, i + 1], t[i + 1, i]])))
        # Its first column is an eigenvector of the block.
        turn = np.array([[b, 1j * c], [1j * c, b]]) / np.hypot(b, c)
        t[pair] = turn.conj().T @ t[pair]
        t[:, pair], q[:, pair] = t[:, pair] @ turn, q[:, pair] @ turn
    return np.triu(t), q


def _require_real_result(name: str, a: np.ndarray, values: np.ndarray) -> None:
    if a.dtype.kind == "f" and ((values.real < 0) & (values.imag == 0)).any():
        message = f"{name}: the real matrix has a negative eigenvalue, so the result would be complex"
        raise LinAlgError(message, "A dtype cannot depend on values. Pass a + 0j.")


def _transformed(
    function: Callable[[np.ndarray], np.ndarray],
    dtype: np.dtype,
    t: np.ndarray,
    q: np.ndarray,
    directions: Sequence[np.ndarray],
) -> np.ndarray:
    if not np.isfinite(directions).all():
        return np.full(t.shape, np.nan, dtype)
    result = q @ _derivative(function, t, [q.conj().T @ x @ q for x in directions]) @ q.conj().T
    return (result if dtype.kind == "c" else result.real).astype(dtype)


def _derivative(
    function: Callable[[np.ndarray], np.ndarray], t: np.ndarray, directions: Sequence[np.ndarray]
) -> np.ndarray:
    """`f([[t, e], [0, t]])` has the derivative along `e` in its corner, and that matrix is triangular again."""
    if not directions:
        return function(t)
    (first, *rest), zero = directions, np.zeros_like(t)
    own, wanted = power_of_two(abs(first).max()), power_of_two(abs(t.diagonal()).max())
    doubled = np.block([[t, first / own * wanted], [zero, t]])
    result = _derivative(function, doubled, [np.block([[x, zero], [zero, x]]) for x in rest])
    return result[: len(t), len(t) :] / wanted * own


def _root(t: np.ndarray) -> np.ndarray:
    """Of a regular triangle, from those of its two diagonal blocks."""
    if len(t) <= 1:
        return np.sqrt(t)
    half, root = len(t) // 2, np.zeros_like(t)
    root[:half, :half], root[half:, half:] = first, second = _root(t[:half, :half]), _root(t[half:, half:])
    root[:half, half:] = _sylvester(first, second, t[:half, half:])
    return root


def _sylvester(left: np.ndarray, right: np.ndarray, c: np.ndarray) -> np.ndarray:
    """`x` with `left @ x + x @ right = c`, for two upper triangles."""
    x, scale, is_perturbed = routine("trsyl", c.dtype)(left, right, c)
    if not is_perturbed:
        return x / scale
    # LAPACK raises the divisors that are far below the largest element, though they are exact here.
    for j, shift in enumerate(right.diagonal()):
        x[:, j] = _over(left + shift * np.eye(len(left)), c[:, j] - x[:, :j] @ right[:j, j])
    return x


def _over(upper: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`upper^-1 b`."""
    return routine("trtrs", upper.dtype)(upper, b)[0]


def _singular_root(t: np.ndarray, nullity: int) -> np.ndarray:
    """Of a triangle whose leading block of that size counts as 0."""
    root = np.zeros_like(t)
    if nullity < len(t):
        root[nullity:, nullity:] = rest = _root(t[nullity:, nullity:])
        root[:nullity, nullity:] = _sylvester(root[:nullity, :nullity], rest, t[:nullity, nullity:])
    return root


def _logarithm(t: np.ndarray) -> np.ndarray:
    """Square roots bring `t` near the identity, where `log(1 + x)` is the integral of `x / (1 + s x)` from 0 to 1."""
    logarithms, identity, roots = np.log(t.diagonal()), np.eye(len(t)), 0
    while _NEAR_IDENTITY < np.linalg.norm(t - identity, 1) < np.inf:
        t, roots = _root(t), roots + 1
    # Only the diagonal would cancel.
    x = np.triu(t, 1) + np.diag(np.expm1(logarithms * 0.5**roots))
    points, weights = np.polynomial.legendre.leggauss(_POINTS)
    integral = sum(weight / 2 * _over(identity + (point + 1) / 2 * x, x) for point, weight in zip(points, weights))
    return np.triu(integral, 1) / 0.5**roots + np.diag(logarithms)
