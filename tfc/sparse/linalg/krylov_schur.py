"""Finds the invariant subspace of some eigenvalues, by Arnoldi's process with thick restarts. It has no derivative.

One Krylov space holds one vector of each eigenvalue, and none that its start lacks. So the search goes in rounds. Each
locks the best vectors so far, and the next starts at random beside them, until a round finds nothing better.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array, cast
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_size
from tfc.frontend.functions.creation import iota, zeros
from tfc.frontend.functions.elementwise import isfinite, maximum, minimum, sqrt, where
from tfc.frontend.transforms.branches import cond
from tfc.frontend.transforms.loops import while_loop
from tfc.ir.types import INT64, TensorType, real_dtype
from tfc.linalg.norms import norm
from tfc.sparse.linalg.operators import Product

# A pass of Gram-Schmidt that leaves less than this share of a vector has left rounding errors, and needs another.
_KEPT_SHARE = 0.7
_MAX_PASSES = 5
# For each vector that the basis holds.
_MAX_ROUNDS = 4
# About the most that the chance can be, for a round to overlook a better eigenvalue.
_RISK = 1e-4
# Of graded values, a round locks those above this share of its largest.
_GRADE = 1e-3
# A product and its Gram-Schmidt cost as much as solving the small problem, if a vector is this many times as long.
_LENGTH_OF_A_CHECK = 50


class Ritz(NamedTuple):
    """`projection @ vectors = vectors @ form`, with unitary `vectors`, and a quasi-triangular `form`."""

    values: Array
    form: Array
    vectors: Array


@dataclass(frozen=True)
class Wanted:
    count: int
    # It solves the small problem, with the best values first.
    decompose: Callable[[Array], Ritz]
    # Where values lie, along the line on which they are compared.
    place_of: Callable[[Array], Array]
    is_hermitian: bool
    # How many ends of that line are wanted.
    ends: int = 1
    # Whether they are the largest values of `B^H B`. Beside locked vectors, its rounding falls with the values that are
    # left. So a round locks only those near its largest, and the next finds smaller ones to more digits.
    is_graded: bool = False
    # Some measures of a set of values. The search reports the largest that each has been.
    extents_of: Callable[[Array], list[Array]] = lambda _: []


class Budget(NamedTuple):
    # The most vectors that the basis holds.
    capacity: int
    tolerance: Array
    max_restarts: Array


class Subspace(NamedTuple):
    """`A @ basis.T = basis.T @ form`, for as many rows as were asked for, or one more for a pair."""

    basis: Array
    form: Array
    # A lower bound of the operator's norm.
    scale: Array
    # The size of the numbers whose rounding limits the worst of the values.
    grain: Array
    has_converged: Array
    residual: Array
    restarts: Array
    # How far the operator was seen to be from its adjoint.
    asymmetry: Array
    extents: list[Array]


class _Relation(NamedTuple):
    """`A @ basis.T = basis.T @ projection + outer(rest / length, coupling)`, for the first `size` rows."""

    basis: Array
    projection: Array
    size: Array
    rest: Array
    length: Array
    coupling: Array
    # The largest coefficient so far, and the same since the round began if the values are graded.
    scale: Array
    reach: Array
    # Whether the space has been so nearly invariant that it tells nothing of what lies outside.
    has_closed: Array

    @property
    def grain(self) -> Array:
        return sqrt(self.scale) * sqrt(self.reach)


class _State(NamedTuple):
    relation: _Relation
    rounds: Array
    restarts: Array
    # The places of the values that the last round locked.
    locked: Array
    residual: Array
    asymmetry: Array
    extents: list[Array]
    has_converged: Array
    goes_on: Array


def noise(type: TensorType, seed: Any) -> Array:
    """Pseudo-random elements in (-1, 1), from the mixing function of SplitMix64."""
    bits = cast(iota(type.shape[0]) + (seed * 2**32 + 1), np.dtype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return cast((cast(cast(bits >> 33, INT64), real_dtype(type.dtype)) + 0.5) / 2**30 - 1, type.dtype)


def _orthogonalized(basis: Array, size: Array, x: Array, first: Array) -> tuple[Array, Array, Array]:
    """`x` without its parts along `basis[:size]`, its length, and those parts. The first pass starts at `first`."""
    capacity = basis._type.shape[0]

    def one_pass(state: tuple[Array, ...]) -> tuple[Array, ...]:
        x, length, parts, first, passes, _ = state
        end = measure(size, capacity)
        rows = slice(as_size(measure(first, end)), as_size(end))
        overlaps = basis[rows].conj() @ x
        x = x - overlaps @ basis[rows]
        left = norm(x)
        needs_more = (passes == 0) | ((left < _KEPT_SHARE * length) & (passes < _MAX_PASSES))
        return x, left, parts.at[rows].set(parts[rows] + overlaps), 0 * first, passes + 1, needs_more

    start = x, zeros((), real_dtype(x.dtype)), zeros(capacity, x.dtype), first, zeros((), INT64), as_array(True)
    return while_loop(lambda state: state[-1], one_pass, start)[:3]


def _padded(x: Array, capacity: int) -> Array:
    return zeros((capacity,) * x.ndim, x.dtype).at[tuple(map(slice, x.shape))].set(x)


class _Verdict(NamedTuple):
    ends_round: Array
    has_converged: Array
    # How many vectors the round would lock, and where the wanted values lie, if it has found them all.
    lockable: Array
    locked: Array
    residual: Array


class _Iteration:
    def __init__(self, product: Product, type: TensorType, wanted: Wanted, budget: Budget, is_cold: Array) -> None:
        self.product, self.type, self.wanted, self.is_cold = product, type, wanted, is_cold
        self.capacity, self.tolerance, self.max_restarts = budget
        self.dimension, self.eps = as_array(as_size(type.shape[0]), INT64), float(np.finfo(type.dtype).eps)
        self.limit, self.places = minimum(self.dimension, self.capacity), iota(self.capacity)

    def extended(self, old: _Relation) -> _Relation:
        """With one more vector."""
        size, places = old.size + 1, self.places
        vector, is_new = old.rest * (1 / old.length), places == old.size
        basis = old.basis.at[as_size(measure(old.size, self.capacity - 1))].set(vector)
        # But for rounding, the product of a Hermitian operator has parts along only the last two vectors.
        first = maximum(size - 2, 0) if self.wanted.is_hermitian else 0 * size
        rest, length, parts = _orthogonalized(basis, size, self.product(vector), first)
        projection = where(is_new, parts[:, None], old.projection)
        projection = where(is_new[:, None] & (places < old.size), old.coupling, projection)
        largest = maximum(abs(where(is_new, parts, 0) if self.wanted.is_graded else parts).max(), length)
        scale, reach = maximum(old.scale, largest), maximum(old.reach, largest)
        # With a loose tolerance, a start that is nearly an eigenvector is trusted.
        nearly = where(self.tolerance <= self.eps**0.5, self.eps**0.5, self.eps**0.85)
        has_closed = old.has_closed | (length <= nearly * reach)
        coupling = cast(where(is_new, length, 0), self.type.dtype)
        return _Relation(basis, projection, size, rest, length, coupling, scale, reach, has_closed)

    def until_check(self, state: _State) -> _Relation:
        first = state.relation.size
        steps = 1 + _LENGTH_OF_A_CHECK * first // self.dimension
        # That a random start passes a loose tolerance says little.
        is_first = self.is_cold & (state.rounds == 0) & (state.restarts == 0)
        end = where(is_first, self.limit, minimum(first + steps, self.limit))

        def goes_on(now: _Relation) -> Array:
            return (now.size == first) | ((now.size < end) & (now.length > self.eps**0.5 * now.reach))

        return while_loop(goes_on, self.extended, state.relation)

    def with_pair(self, number: Array, form: Array) -> Array:
        """A block of the real Schur form is never cut."""
        if self.wanted.is_hermitian:
            return number
        return number + ((self.places[:, None] == number) & (self.places == number - 1) & (form != 0)).any()

    def judged(self, state: _State, now: _Relation, ritz: Ritz, errors: Array) -> _Verdict:
        wanted, count, places, sizes = self.wanted, self.wanted.count, self.places, abs(ritz.values)
        floor, is_later, is_whole = self.eps * now.grain, state.rounds > 0, now.size == self.dimension
        lockable = self.with_pair(minimum(now.size, count), ritz.form)
        if wanted.is_graded:
            is_resolved = (ritz.values >= _GRADE * now.reach) | (_GRADE * now.reach <= floor)
            lockable = minimum(lockable, is_resolved.sum())
        bounds, where_now = maximum(self.tolerance * sizes, floor), wanted.place_of(ritz.values)
        # The best value outside need not converge. It must only be clear that it stays outside.
        gaps = abs(where_now[:, None] - where_now[:count]).min(1)
        share = maximum(_RISK / sqrt(cast(self.dimension, floor.dtype)), self.tolerance)
        allowed = where((places < lockable) | (gaps <= 4 * bounds), bounds, maximum(share * gaps, floor))
        is_watched = places < lockable + where(is_later & (lockable >= count), wanted.ends, 0)
        ends_round = is_whole | ~(is_watched & (errors > allowed)).any()

        is_steady = (abs(where_now - state.locked) <= 4 * bounds + 64 * (floor + self.eps * sizes))[:count].all()
        may_lack = (now.has_closed & ~self.is_cold) | (count > 1)
        is_complete = (lockable >= count) & (is_whole | where(is_later, is_steady, ~may_lack))
        residual = where(where(ends_round, places < lockable, is_watched) & ~is_whole, errors, 0).max()
        locked = where(ends_round, where(lockable >= count, where_now, np.inf), state.locked)
        return _Verdict(ends_round, ends_round & is_complete, lockable, locked, residual)

    def advanced(self, state: _State) -> _State:
        now, capacity = self.until_check(state), self.capacity
        size, is_finite = as_size(measure(now.size, capacity)), isfinite(now.scale)
        small = self.wanted.decompose(where(is_finite, now.projection[:size, :size], 0))
        ritz = Ritz(*(_padded(x, capacity) for x in small))
        coupling = (now.coupling[:, None] * ritz.vectors).sum(0)
        ends_round, has_converged, lockable, locked, residual = self.judged(state, now, ritz, abs(coupling))
        turns = ends_round | (now.size == self.limit)
        rounds, restarts = state.rounds + ends_round, state.restarts + (turns & ~ends_round)
        goes_on = is_finite & ~has_converged & (restarts < self.max_restarts) & (rounds <= _MAX_ROUNDS * capacity)

        # Until it restarts, it turns no rows.
        kept = where(ends_round, lockable, self.with_pair(as_array((self.wanted.count + capacity) // 2), ritz.form))
        rows, is_kept = as_size(measure(where(turns, kept, 0), capacity)), self.places < kept
        basis = now.basis.at[:rows].set(ritz.vectors[:size, :rows].T @ now.basis[:size])

        def beside_basis() -> tuple[Array, ...]:
            return _orthogonalized(basis, kept, noise(self.type, rounds), 0 * kept)[:2]

        rest, length = cond(ends_round & goes_on, beside_basis, lambda: (now.rest, now.length))
        relation = now._replace(
            basis=basis,
            projection=where(turns, where(is_kept[:, None] & is_kept, ritz.form, 0), now.projection),
            size=where(turns, kept, now.size),
            rest=rest,
            length=length,
            coupling=where(turns, where(is_kept & ~ends_round, coupling, 0), now.coupling),
            reach=where(ends_round & goes_on, 0, now.reach) if self.wanted.is_graded else now.reach,
        )
        asymmetry = maximum(state.asymmetry, abs(now.projection - now.projection.T.conj()).max())
        residual = where(is_finite, residual, np.nan)
        extents, has_converged = self.wanted.extents_of(small.values), has_converged & is_finite
        extents = list(map(maximum, state.extents, extents))
        return _State(relation, rounds, restarts, locked, residual, asymmetry, extents, has_converged, goes_on)


def invariant_subspace(
    product: Product, type: TensorType, start: Array | None, wanted: Wanted, budget: Budget
) -> Subspace:
    """Without a `start`, or if it is 0, the first round starts at random too."""
    capacity, real = budget.capacity, real_dtype(type.dtype)
    is_cold = as_array(True) if start is None else norm(start) == 0
    rest = noise(type, 0) if start is None else where(is_cold, noise(type, 0), start)
    none, zero, no = zeros((), INT64), zeros((), real), as_array(False)
    basis, projection = (zeros((capacity, columns), type.dtype) for columns in (type.shape[0], capacity))
    relation = _Relation(basis, projection, none, rest, norm(rest), zeros(capacity, type.dtype), zero, zero, no)
    extents = wanted.extents_of(zeros(0, type.dtype))
    first = _State(relation, none, none, zeros(capacity, real), zero, zero, extents, no, ~no)
    end = while_loop(lambda state: state.goes_on, _Iteration(product, type, wanted, budget, is_cold).advanced, first)
    last = end.relation
    return Subspace(
        last.basis,
        last.projection,
        last.scale,
        last.grain,
        end.has_converged,
        end.residual,
        end.restarts,
        end.asymmetry,
        end.extents,
    )
