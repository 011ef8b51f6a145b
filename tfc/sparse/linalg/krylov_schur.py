"""Finds the invariant subspace of some eigenvalues, by Arnoldi's process with thick restarts. It has no derivative.

One Krylov space holds one vector of each eigenvalue, and none that its start lacks. So the search goes in rounds. Each
locks the best vectors so far, and the next starts from noise beside them, until a round finds nothing better.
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
# About the most that the chance can be, for a round to overlook a better eigenvalue.
_RISK = 1e-4
# A product and its Gram-Schmidt cost as much as solving the small problem, if a vector is this many times as long.
_LENGTH_OF_A_CHECK = 50


class Ritz(NamedTuple):
    """`projection @ vectors = vectors @ form`, with unitary `vectors`, and a quasi-triangular `form`."""

    values: Array
    form: Array
    vectors: Array


@dataclass(frozen=True)
class Search:
    count: int
    # The most vectors that the basis holds.
    capacity: int
    # It solves the small problem, with the best values first.
    decompose: Callable[[Array], Ritz]
    # Where values lie, along the line on which they are compared.
    place_of: Callable[[Array], Array]
    is_hermitian: bool
    # How many ends of that line are wanted.
    ends: int
    tolerance: Array
    max_restarts: Array


class Subspace(NamedTuple):
    """`A @ basis.T = basis.T @ form`, for the first `size` rows: as many as were asked for, or one more for a pair."""

    basis: Array
    form: Array
    size: Array
    # A lower bound of the operator's norm.
    scale: Array
    has_converged: Array
    residual: Array
    restarts: Array
    # How far the operator was seen to be from its adjoint.
    asymmetry: Array


class _Relation(NamedTuple):
    """`A @ basis.T = basis.T @ projection + outer(rest / length, coupling)`, for the first `size` rows."""

    basis: Array
    projection: Array
    size: Array
    rest: Array
    length: Array
    coupling: Array
    scale: Array
    # Whether the space has been so nearly invariant that it tells nothing of what lies outside.
    has_closed: Array


class _State(NamedTuple):
    relation: _Relation
    rounds: Array
    restarts: Array
    # The places of the values that the last round locked.
    locked: Array
    residual: Array
    asymmetry: Array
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


class _Iteration:
    def __init__(self, product: Product, type: TensorType, search: Search, is_cold: Array) -> None:
        self.product, self.type, self.search, self.is_cold = product, type, search, is_cold
        self.dimension, self.eps = as_array(as_size(type.shape[0]), INT64), float(np.finfo(type.dtype).eps)
        self.limit = minimum(self.dimension, search.capacity)

    def extended(self, old: _Relation) -> _Relation:
        """With one more vector."""
        search, size = self.search, old.size + 1
        last = as_size(measure(old.size, search.capacity - 1))
        vector = old.rest * (1 / old.length)
        basis = old.basis.at[last].set(vector)
        # But for rounding, the product of a Hermitian operator has parts along only the last two vectors.
        first = maximum(size - 2, 0) if search.is_hermitian else 0 * size
        rest, length, parts = _orthogonalized(basis, size, self.product(vector), first)
        places = iota(search.capacity)
        projection = where(places == old.size, parts[:, None], old.projection)
        projection = where((places[:, None] == old.size) & (places < old.size), old.coupling, projection)
        scale = maximum(old.scale, maximum(abs(parts).max(), length))
        # With a loose tolerance, a start that is nearly an eigenvector is trusted.
        nearly = where(search.tolerance <= self.eps**0.5, self.eps**0.5, self.eps**0.85)
        has_closed = old.has_closed | (length <= nearly * scale)
        coupling = cast(where(places == old.size, length, 0), self.type.dtype)
        return _Relation(basis, projection, size, rest, length, coupling, scale, has_closed)

    def until_check(self, state: _State) -> _Relation:
        first = state.relation.size
        steps = 1 + _LENGTH_OF_A_CHECK * first // self.dimension
        # That noise passes a loose tolerance says little.
        is_first = self.is_cold & (state.rounds == 0) & (state.restarts == 0)
        end = where(is_first, self.limit, minimum(first + steps, self.limit))

        def goes_on(now: _Relation) -> Array:
            return (now.size == first) | ((now.size < end) & (now.length > self.eps**0.5 * now.scale))

        return while_loop(goes_on, self.extended, state.relation)

    def advanced(self, state: _State) -> _State:
        search, now = self.search, self.until_check(state)
        count, capacity, places = search.count, search.capacity, iota(search.capacity)
        size, is_finite = as_size(measure(now.size, capacity)), isfinite(now.scale)
        small = search.decompose(where(is_finite, now.projection[:size, :size], 0))
        values, form, vectors = (_padded(x, capacity) for x in small)
        coupling = (now.coupling[:, None] * vectors).sum(0)

        def with_pair(number: Any) -> Array:
            """A block of the real Schur form is never cut."""
            number = minimum(number, now.size)
            is_cut = (places[:, None] == number) & (places == number - 1) & (form != 0)
            return number if search.is_hermitian else number + is_cut.any()

        wanted, where_now = with_pair(count), search.place_of(values)
        errors, floor = abs(coupling), self.eps * now.scale
        bounds = maximum(search.tolerance * abs(values), floor)
        # The best value outside need not converge. It must only be clear that it stays outside.
        gaps = abs(where_now[:, None] - where_now[:count]).min(1)
        share = maximum(_RISK / sqrt(cast(self.dimension, floor.dtype)), search.tolerance)
        allowed = where((places < wanted) | (gaps <= 4 * bounds), bounds, maximum(share * gaps, floor))
        is_watched = places < wanted + where(state.rounds > 0, search.ends, 0)
        is_whole = now.size == self.dimension
        ends_round = is_whole | ~(is_watched & (errors > allowed)).any()

        has_moved = (abs(where_now - state.locked) > 4 * bounds + 64 * floor)[:count].any()
        may_lack = (now.has_closed & ~self.is_cold) | (count > 1)
        needs_round = (now.size < count) | where(state.rounds > 0, has_moved | ~isfinite(state.locked).all(), may_lack)
        has_converged = is_finite & ends_round & (is_whole | ~needs_round)
        is_full = now.size == self.limit
        restarts = state.restarts + (is_full & ~ends_round)
        goes_on = is_finite & ~has_converged & (restarts < search.max_restarts) & (state.rounds <= 4 * capacity)

        # Until it restarts, it turns no rows.
        turns = ends_round | is_full
        kept = where(ends_round, wanted, with_pair((count + capacity) // 2))
        rows = as_size(measure(where(turns, kept, 0), capacity))
        basis = now.basis.at[:rows].set(vectors[:size, :rows].T @ now.basis[:size])
        is_kept = places < kept

        def beside_basis() -> tuple[Array, ...]:
            return _orthogonalized(basis, kept, noise(self.type, state.rounds + 1), 0 * kept)[:2]

        rest, length = cond(ends_round & goes_on, beside_basis, lambda: (now.rest, now.length))
        relation = now._replace(
            basis=basis,
            projection=where(turns, where(is_kept[:, None] & is_kept, form, 0), now.projection),
            size=where(turns, kept, now.size),
            rest=rest,
            length=length,
            coupling=where(turns, where(is_kept & ~ends_round, coupling, 0), now.coupling),
        )
        locked = where(ends_round, where(now.size < count, np.inf, where_now), state.locked)
        residual = where(
            is_finite, where(is_watched & ((places < wanted) | ~ends_round) & ~is_whole, errors, 0).max(), np.nan
        )
        asymmetry = maximum(state.asymmetry, abs(now.projection - now.projection.T.conj()).max())
        return _State(
            relation, state.rounds + ends_round, restarts, locked, residual, asymmetry, has_converged, goes_on
        )


def invariant_subspace(product: Product, type: TensorType, start: Array | None, search: Search) -> Subspace:
    """Without a `start`, or if it is 0, the first round starts from noise too."""
    capacity, real = search.capacity, real_dtype(type.dtype)
    is_cold = as_array(True) if start is None else norm(start) == 0
    rest = noise(type, 0) if start is None else where(is_cold, noise(type, 0), start)
    none, zero, no = zeros((), INT64), zeros((), real), as_array(False)
    basis, projection = (zeros((capacity, columns), type.dtype) for columns in (type.shape[0], capacity))
    relation = _Relation(basis, projection, none, rest, norm(rest), zeros(capacity, type.dtype), zero, no)
    first = _State(relation, none, none, zeros(capacity, real), zero, zero, no, ~no)
    end = while_loop(lambda state: state.goes_on, _Iteration(product, type, search, is_cold).advanced, first)
    basis, form, size, *_, scale, _ = end.relation
    return Subspace(basis, form, size, scale, end.has_converged, end.residual, end.restarts, end.asymmetry)
