"""MINRES (Paige and Saunders), for a Hermitian system that may be indefinite. It has no derivative."""

from __future__ import annotations

from typing import NamedTuple

from tfc.frontend.core.array import Array
from tfc.frontend.functions.creation import zeros, zeros_like
from tfc.frontend.functions.elementwise import hypot, where
from tfc.frontend.transforms.loops import while_loop
from tfc.ir.types import INT64
from tfc.linalg.norms import norm
from tfc.sparse.linalg.operators import Product


class _State(NamedTuple):
    x: Array
    # Its sign is that of the rotations.
    residual: Array
    steps: Array
    # Each pair holds the last two, the older first.
    vectors: tuple[Array, Array]
    directions: tuple[Array, Array]
    cosines: tuple[Array, Array]
    sines: tuple[Array, Array]
    coupling: Array


def _over(x: Array, length: Array) -> Array:
    return x * (1 / where(length > 0, length, 1))


def minres(product: Product, b: Array, goal: Array, max_steps: Array, max_length: Array) -> tuple[Array, Array, Array]:
    """The solution, the length of its residual, and the number of steps. It gives up once it is `max_length` long."""

    def step(state: _State) -> _State:
        (previous, vector), (c0, c1), (s0, s1), beta = state.vectors, state.cosines, state.sines, state.coupling
        image = product(vector) - beta * previous
        alpha = (vector.conj() @ image).real
        rest = image - alpha * vector
        following = norm(rest)
        # The new column of the tridiagonal matrix, after the rotations so far.
        far, near, diagonal = s0 * beta, c1 * c0 * beta + s1 * alpha, c1 * alpha - s1 * c0 * beta
        pivot = hypot(diagonal, following)
        cosine, sine = diagonal / pivot, following / pivot
        direction = (vector - near * state.directions[1] - far * state.directions[0]) * (1 / pivot)
        return _State(
            state.x + cosine * state.residual * direction,
            -sine * state.residual,
            state.steps + 1,
            (vector, _over(rest, following)),
            (state.directions[1], direction),
            (c1, cosine),
            (s1, sine),
            following,
        )

    def goes_on(state: _State) -> Array:
        return (abs(state.residual) > goal) & (state.steps < max_steps) & (norm(state.x) <= max_length)

    length, nothing = norm(b), zeros_like(b)
    zero, vectors = zeros_like(length), (nothing, _over(b, length))
    first = _State(nothing, length, zeros((), INT64), vectors, (nothing,) * 2, (zero + 1,) * 2, (zero,) * 2, zero)
    end = while_loop(goes_on, step, first)
    return end.x, abs(end.residual), end.steps
