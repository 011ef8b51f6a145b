"""The leading singular triplets without the others, and the solve that differentiates them.

A block Krylov space gives `a = u s vh + e`, with orthonormal vectors and `e vh^H = 0`. It serves only if the wanted
triplets are exact to rounding, and `e` is so small that it can hide no larger value. Otherwise the full SVD is taken.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.ir.ops.definition import defop
from tfc.ir.ops.factorizations.matrices import for_each_matrix, require_type, routine
from tfc.ir.ops.factorizations.perturbation import singular_resolvent
from tfc.ir.ops.factorizations.spectral import svd
from tfc.ir.types import INT64, TensorType, real_dtype

# The space grows by so many vectors at a time. It needs a few blocks more than the wanted triplets.
BLOCK, SPARE = 8, 32
# In eps, and relative to the largest value: the residual of an exact triplet, and the values that may be only rounding.
RESIDUAL, NOISE = 8, 1024
# The residuals are measured once a guess of them is this small. The guess is mostly too low.
GUESSED_RESIDUAL = 1 / 16
# In eps: the error of a difference between sums of squares. It may be this share of the last wanted square.
CANCELLATION, HARMLESS_SHARE = 256, 1e-5
# The square of `e` may be this share of the last wanted square, and so may what the inexact triplets add to it.
HIDDEN_SHARE = 0.25
# A unit vector that a projection leaves shorter than this is not yet orthogonal to the space.
LEAST_LENGTH, MAX_PROJECTIONS = 0.5, 4
# Below this share of the largest value, a value's own elements are small, and LAPACK may find it far more exactly.
GRADED_SHARE = 1e-3
MAX_CHECKS = 3
# Each pass of the solve halves its residual at least, unless the derivative must be taken as a limit.
MAX_PASSES = 64


def largest_space(side: Any) -> Any:
    """For a matrix with this smaller side. A larger one would save too little."""
    return side * 3 // (8 * BLOCK) * BLOCK


def suits(side: Any, count: Any) -> Any:
    return (count > 0) & (count + SPARE <= largest_space(side))


def safe_share(dtype: np.dtype) -> float:
    """A value above this share of the largest keeps most of its digits: 9 in double precision."""
    return float(np.finfo(dtype).eps) ** 0.42


def least_weight(dtype: np.dtype) -> float:
    """A sum of squares between this and its inverse leaves room for every product of the method."""
    return float(np.finfo(dtype).smallest_normal) ** 0.4


@defop(library=True)
def partial_svd(a: TensorType, count: TensorType, *, measures_rest: bool) -> list[TensorType]:
    """The results of `svd`, of which only the first `count` need be exact. Then how many are `known`, and the `rest`.

    Those past `known` are zeros. `rest` bounds the Frobenius norm of `a - u s vh` over `s[0]`, and with `measures_rest`
    it is that. Real vectors need not have LAPACK's signs where the sizes suit the method.
    """
    factors = svd.type_rule(a)
    require_type(count, INT64, *a.shape[:-2])
    return [*factors, count, count.with_dtype(real_dtype(a.dtype))]


@for_each_matrix(partial_svd)
def _partial_svd(a: np.ndarray, count: np.ndarray, *, measures_rest: bool) -> list[np.ndarray]:
    k, real = min(a.shape), real_dtype(a.dtype)
    if not suits(k, count) or (found := _from_krylov_space(a, int(count), measures_rest)) is None:
        return [*svd.evaluate(a), np.array(k, INT64), np.zeros((), real)]
    *leading, rest = found
    u, s, vh, known = (
        np.zeros((len(a), k), a.dtype),
        np.zeros(k, real),
        np.zeros((k, a.shape[1]), a.dtype),
        len(found[1]),
    )
    u[:, :known], s[:known], vh[:known] = leading
    return [u, s, vh, np.array(known, INT64), np.array(rest, real)]


def _weight(x: np.ndarray) -> float:
    return float((abs(x) ** 2).sum(dtype=np.float64))


def _overlaps(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`x^H y`, with no copy of `x`."""
    return (y.conj().T @ x).conj().T


def _extend(basis: np.ndarray, size: int, block: np.ndarray) -> bool:
    """Put the part of `block` that is new after the first `size` columns. False if it has too few directions."""
    for number in range(MAX_PROJECTIONS):
        # Only the last block has overlaps that are more than rounding.
        known = basis[:, 0 if number else max(size - BLOCK, 0) : size]
        packed, scales, *_ = routine("geqrf", basis.dtype)(block - known @ _overlaps(known, block))
        block = routine("orgqr", basis.dtype)(packed, scales)[0]
        if number and abs(packed.diagonal()).min() > LEAST_LENGTH:
            basis[:, size : size + BLOCK] = block
            return True
    return False


def _from_krylov_space(a: np.ndarray, count: int, measures_rest: bool) -> tuple[Any, ...] | None:
    (m, n), most, eps, total = a.shape, largest_space(min(a.shape)), float(np.finfo(a.dtype).eps), _weight(a)
    if not least_weight(a.dtype) < total < 1 / least_weight(a.dtype):
        return None
    left, right, images = (np.empty((rows, most + BLOCK), a.dtype, order="F") for rows in (m, n, n))
    _extend(right, 0, _overlaps(a, np.random.default_rng(0).uniform(-1, 1, (m, BLOCK)).astype(a.dtype)))
    doubt, missing, checks = CANCELLATION * eps * total, total, 0
    # The mean square of a block's values. That of the last wanted one, and the square of the residual, are guesses.
    level = wanted = residual = total
    for start in range(0, most, BLOCK):
        size, new = start + BLOCK, slice(start, start + BLOCK)
        if not _extend(left, start, a @ right[:, new]):
            return None
        images[:, new] = _overlaps(a, left[:, new])
        is_new = _extend(right, size, images[:, new])
        previous, level = level, _weight(images[:, new]) / BLOCK
        missing -= level * BLOCK
        wanted, residual = (level, level) if start < count else (wanted, residual * (level / wanted) ** 2)
        if not is_new or wanted < (NOISE * eps) ** 2 * total / BLOCK:
            return None
        excess, goal = missing - doubt - HIDDEN_SHARE * wanted, (GUESSED_RESIDUAL * eps) ** 2 * total
        # Later blocks hold no more than this one, and their values are taken to fall as fast as its own.
        steps, fall = (most - size) // BLOCK, min(level / previous, 1)
        at_best = residual * (min(level / wanted, 1) * fall ** ((steps + 1) / 2)) ** (2 * steps)
        if excess > steps * BLOCK * level or (start >= count + BLOCK and at_best > goal):
            return None
        if start < count or excess > 0 or residual > goal:
            continue
        projected = _overlaps(right[:, : size + BLOCK], images[:, :size])
        in_right, s, in_left = svd.evaluate(projected[:size])
        residuals = (abs(projected[size:] @ in_left.conj().T).astype(np.float64) ** 2).sum(0)
        residual, wanted = residuals[:count].max(), float(s[count - 1]) ** 2
        if residual <= (RESIDUAL * eps * float(s[0])) ** 2:
            u, vh = left[:, :size] @ in_left.conj().T, (right[:, :size] @ in_right).conj().T
            is_measured = measures_rest or doubt > HARMLESS_SHARE * wanted
            rest = _weight(a - (u * s) @ vh) if is_measured else total - _weight(s) + doubt
            if _hides_nothing(s.astype(np.float64), count, residuals, rest, eps):
                return (u, s, vh, rest**0.5 / s[0]) if _is_as_exact(a, u, s, vh, count - 1) else None
        if (checks := checks + 1) == MAX_CHECKS:
            break
    return None


def _hides_nothing(s: np.ndarray, count: int, residuals: np.ndarray, rest: float, eps: float) -> bool:
    """The two terms bound the trace of what `e` adds to `a a^H`, relative to the gaps. Below 1, no value can cross."""
    last = s[count - 1]
    coupling = residuals[count:] / np.maximum(last**2 - s[count:] ** 2, eps * s[0] * last)
    return bool(rest <= HIDDEN_SHARE * last**2 and coupling.sum() <= HIDDEN_SHARE)


def _is_as_exact(a: np.ndarray, u: np.ndarray, s: np.ndarray, vh: np.ndarray, last: int) -> bool:
    """As the full SVD. That finds the exact zeros of a diagonal matrix, and the digits of its smallest values."""
    if s[last] >= safe_share(a.dtype) * s[0]:
        return True
    is_dense = abs(u[:, last]) @ abs(a) @ abs(vh[last]) >= GRADED_SHARE * s[0]
    return bool(is_dense and s[last] >= NOISE * np.finfo(a.dtype).eps * s[0])


@defop(library=True)
def partial_resolvent(a: TensorType, *operands: TensorType, adjoint: bool) -> list[TensorType]:
    """`singular_resolvent` for the results of `partial_svd`, whose `known` and `rest` come before `p` and `q`."""
    *fixed, known, rest, p, q = operands
    require_type(known, INT64, *a.shape[:-2])
    require_type(rest, real_dtype(a.dtype), *a.shape[:-2])
    return singular_resolvent.type_rule(a, *fixed, p, q, adjoint=adjoint)


@for_each_matrix(partial_resolvent)
def _partial_resolvent(a: np.ndarray, *operands: np.ndarray, adjoint: bool) -> list[np.ndarray]:
    """Solves for `u s vh`, with what `e` makes of each correction as the next source, until that is rounding."""
    *factors, beyond_u, beyond_v, known, rest, p, q = operands[2:]
    (u, v), (gaps, sums) = (x[:, :known] for x in factors[:2]), (x[:known] for x in factors[2:])
    y, z, of_v, sizes = np.zeros_like(p), np.zeros_like(q), np.zeros_like(gaps), np.zeros(p.shape[1], rest.dtype)

    def matters(correction: np.ndarray) -> bool:
        np.maximum(sizes, own := abs(correction).max(0), out=sizes)
        return bool((rest * own > RESIDUAL * np.finfo(a.dtype).eps * sizes).any())

    for number in range(MAX_PASSES):
        in_v = _overlaps(v, q)
        z += (outside := (q - v @ in_v) * beyond_v)
        if matters(outside):
            p = p + a @ outside
        elif number:
            break
        in_u, in_v = _overlaps(u, p), in_v * (number == 0)
        even, odd = gaps * (in_u + in_v) / 2, sums * (in_u - in_v) / 2
        y += (correction := u @ (even + odd - in_u * beyond_u) + p * beyond_u)
        of_v += even - odd
        if not matters(correction):
            break
        p, q = np.zeros_like(p), _overlaps(a, correction)
    return [y, z + v @ of_v]
