"""Checking derivatives against finite differences."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array
from tfc.frontend.transforms.derivatives import jvp, vjp
from tfc.frontend.transforms.finite_differences import Line, Slopes
from tfc.ir.errors import ArgumentError, GradientCheckError
from tfc.ir.types import is_inexact

_MODES = ("fwd", "rev")


def check_grads(
    f: Callable[..., Any],
    args: Sequence[Any],
    order: int = 1,
    modes: Sequence[str] = _MODES,
    atol: float | None = None,
    rtol: float | None = None,
    eps: float | None = None,
) -> None:
    """Compare derivatives of `f` up to `order`, in each mix of `modes`, with central differences.

    Each leaf of the arguments is moved on its own, in a seeded random direction, and a difference raises
    `GradientCheckError`. By default the step is searched for, `atol` is the estimated error of the differences, and
    `rtol` follows the narrowest dtype, so no scale matters. A given `eps` or `atol` is for directions of size 1.
    """
    if order < 1 or not modes or not set(modes) <= set(_MODES):
        raise ArgumentError(
            f"check_grads got order={order} and modes={modes}", f"Use order >= 1 and modes from {_MODES}."
        )
    if not isinstance(args, tuple | list) or not _inexact_leaves(args):
        hint = "Write check_grads(f, (x,), order)."
        raise ArgumentError("check_grads takes a tuple of arguments, of which one is floating or complex", hint)
    args, f = _map_inexact(as_array, tuple(args)), functools.partial(_on_copies, f)
    precision = max((np.finfo(x.dtype) for x in _inexact_leaves((args, f(*args)))), key=lambda each: each.eps)
    with np.errstate(all="ignore"):
        _Checker(args, modes, precision, atol, rtol, eps).check(f, order, "f")


def _on_copies(f: Callable[..., Any], *args: Any) -> Any:
    """Every call must start from the same point, though `f` may change its arguments."""
    leaves, structure = pytrees.flatten(args)
    return f(*structure.unflatten(x.copy() if isinstance(x, Array | np.ndarray) else x for x in leaves))


def _inexact_leaves(tree: Any) -> list[np.ndarray]:
    return [
        x for leaf in pytrees.flatten(tree)[0] if is_inexact((x := as_array(leaf)._concrete("a point to check")).dtype)
    ]


def _map_inexact(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    leaves, structure = pytrees.flatten(tree)
    rows = zip(leaves, *(structure.flatten_up_to(other) for other in others))
    return structure.unflatten(function(*map(np.asarray, row)) if _inexact_leaves(row[0]) else row[0] for row in rows)


def _flat(tree: Any) -> np.ndarray:
    return np.concatenate([np.zeros(0), *(x.ravel() for x in _inexact_leaves(tree))])


def _unflat(vector: np.ndarray, like: Any) -> Any:
    pieces = iter(np.split(vector, np.cumsum([x.size for x in _inexact_leaves(like)])))
    return _map_inexact(
        lambda x: as_array((next(pieces) if x.dtype.kind == "c" else next(pieces).real).reshape(x.shape), x.dtype), like
    )


class _Direction(NamedTuple):
    """It moves elements of one leaf that are alike in magnitude, each in proportion to that."""

    vector: np.ndarray
    size: float
    shortest: float
    longest: float
    starts_at_zero: bool = False


class _Expected(NamedTuple):
    """For each element of the results."""

    slope: np.ndarray
    tolerance: np.ndarray
    noise_limit: np.ndarray  # The most that is added to the tolerance for rounding that the derivative itself shows.


class _Checker:
    def __init__(
        self,
        args: tuple[Any, ...],
        modes: Sequence[str],
        precision: np.finfo,
        atol: float | None,
        rtol: float | None,
        step: float | None,
    ) -> None:
        self.args, self.modes, self.precision, self.atol, self.step = args, modes, precision, atol, step
        self.point, self.eps, self.random = _flat(args), float(precision.eps), np.random.default_rng(0)
        self.rtol = self.eps ** (1 / 3) if rtol is None else rtol

    def weights(self, tree: Any) -> np.ndarray:
        """Random signs or phases, with magnitudes near 1: a weight near 0 would hide its element."""

        def like(x: np.ndarray) -> np.ndarray:
            size, turn = self.random.uniform(0.5, 1, x.shape), np.exp(2j * np.pi * self.random.uniform(size=x.shape))
            return size * (turn if x.dtype.kind == "c" else np.sign(turn.real))

        return _flat([like(x) for x in _inexact_leaves(tree)])

    def directions(self) -> Iterator[_Direction]:
        sizes = np.where(np.isfinite(self.point), abs(self.point), np.nan)
        # Zeros have no scale of their own. Steps that are too short are the easier to tell, so they start short.
        smallest, leaves = float(sizes.min(initial=1, where=sizes > 0)), _inexact_leaves(self.args)
        for leaf, end in zip(leaves, itertools.accumulate(x.size for x in leaves)):
            start, tiny = end - leaf.size, float(np.finfo(leaf.dtype).tiny)
            least = max(smallest, tiny / self.eps)
            is_left = np.zeros(sizes.shape, bool)
            is_left[start:end] = ~np.isnan(sizes[start:end])
            reach = float(sizes.max(initial=1, where=is_left))
            while is_left.any():
                size, weights = float(sizes[is_left].max()), self.weights(self.args)
                if size < tiny:
                    shortest = tiny / self.eps / least
                    yield _Direction(is_left * weights * least, least, shortest, min(reach / least / 4, 1e300), True)
                    break
                is_alike = is_left & (sizes > size * self.eps ** (1 / 6))
                # A step changes the sign only of a number so small that the function may not see it.
                longest = 1 / 4 if size > self.eps ** (1 / 3) else 1 / size / 4
                yield _Direction(np.where(is_alike, sizes, 0) * weights, size, 64 * self.eps, longest)
                is_left &= ~is_alike

    def moved(self, offset: np.ndarray) -> Any:
        return _unflat(self.point + offset, self.args)

    def scaled(self, factor: float) -> Any:
        return self.args if factor == 1 else _unflat(self.point * factor, self.args)

    def along(self, f: Callable[..., Any], vector: np.ndarray, step: float) -> np.ndarray:
        return _flat(f(*self.moved(step * vector)))

    def check(self, f: Callable[..., Any], order: int, name: str) -> None:
        value = f(*self.args)
        centre, sizes = _flat(value), [x.size for x in _inexact_leaves(value)]
        adjoint_at = functools.cache(lambda factor: vjp(f, *self.scaled(factor))[1])

        def pull_back(weights: np.ndarray, factor: float) -> Any:
            return adjoint_at(factor)(_unflat(weights * factor, value))

        # The next order is checked along one tangent and one cotangent, in which every part has its own scale.
        tangent, scale = np.zeros_like(self.point), np.zeros(centre.shape)
        for direction in self.directions():
            vector = direction.vector if self.step is None else direction.vector / direction.size
            along = functools.partial(self.along, f, vector)
            line = Line(along, centre, sizes, self.precision, direction.starts_at_zero)
            slopes = line.search(direction.shortest, direction.longest) if self.step is None else line.slopes(self.step)
            expected = self.expect(line, slopes, direction.size if self.step is None else 1)
            stretch = (line.good_step or line.first_step) / line.first_step
            tangent, scale = tangent + vector * stretch, np.fmax(scale, line.variation(slopes) * stretch)
            if "fwd" in self.modes:
                self.check_forward(f, vector, expected, f"the jvp of {name}")
            if "rev" in self.modes:
                self.check_reverse(pull_back, value, vector, expected, f"the vjp of {name}")
        if order > 1 and "fwd" in self.modes:
            tangents = _unflat(tangent, self.args)
            self.check(lambda *xs: jvp(f, xs, tangents)[1], order - 1, f"the jvp of {name}")
        if order > 1 and "rev" in self.modes:
            cotangent = _unflat(self.weights(value) * self.inverse(scale), value)
            self.check(lambda *xs: vjp(f, *xs)[1](cotangent), order - 1, f"the vjp of {name}")

    def expect(self, line: Line, slopes: Slopes, unit: float) -> _Expected:
        size = abs(slopes.value)
        if self.atol is not None:
            tolerance = self.atol * unit + self.rtol * line.peak(size)
        elif self.step is not None:
            # The step is the caller's, and so is its truncation error, unless nothing else is left of the slope.
            rounding, blur = 4 * self.eps * abs(line.centre) / self.step, np.where(slopes.error < size, 0, slopes.error)
            tolerance = self.rtol * line.peak(size) + rounding + blur
        else:
            tolerance = self.rtol * size + line.margin(slopes)
        # Where long steps found a slope that short ones did not, both are allowed.
        half = line.coarse.value / 2
        limit = line.noise_limit(slopes) if self.atol is None else np.zeros(size.shape)
        return _Expected(slopes.value + half, tolerance + abs(half) + line.coarse.error, limit)

    def inverse(self, scale: np.ndarray) -> np.ndarray:
        return np.where(scale < float(self.precision.tiny), 1, 1 / scale)

    def check_forward(self, f: Callable[..., Any], vector: np.ndarray, expected: _Expected, what: str) -> None:
        def derivative(factor: float) -> np.ndarray:
            return _flat(jvp(f, self.scaled(factor), _unflat(vector * factor, self.args))[1])

        self.compare(what, derivative(1), derivative, expected)

    def check_reverse(
        self,
        pull_back: Callable[[np.ndarray, float], Any],
        value: Any,
        vector: np.ndarray,
        expected: _Expected,
        what: str,
    ) -> None:
        """<J^H w, v> = <w, J v>. Each result is weighted so that its tolerance counts as much as any other's."""

        def terms(weights: np.ndarray, factor: float = 1) -> np.ndarray:
            return _flat(pull_back(weights, factor))[vector != 0].conj() * vector[vector != 0]

        # A result that is 0 all along has no scale, and would drown the others.
        scale = np.fmax(abs(expected.slope), expected.tolerance / self.eps ** (1 / 3))
        is_void = scale < float(self.precision.tiny)
        for is_seeded in (mask for mask in (~is_void, is_void) if mask.any()):
            weights = self.weights(value) * self.inverse(scale) * is_seeded
            if not np.isfinite(found := terms(weights)).all():  # Large weights may overflow on the way.
                found = terms(weights := weights / abs(weights).max())
            allowed, limit = ((abs(weights) * x)[is_seeded] for x in (expected.tolerance, expected.noise_limit))
            tolerance = min(allowed.sum(), 3 * np.hypot.reduce(allowed)) + 16 * self.eps * abs(found).sum()
            total = _Expected(np.vdot(weights, expected.slope).real, tolerance, limit.sum())
            self.compare(what, found.sum().real, lambda factor, w=weights: terms(w, factor).sum().real, total)

    def compare(self, what: str, found: Any, derivative: Callable[..., Any], expected: _Expected) -> None:
        """`derivative` computes `found` again, with the point and the seed multiplied by a factor."""
        excess = np.where(np.isfinite(expected.tolerance), abs(found - expected.slope) - expected.tolerance, np.nan)
        if np.any(excess > 0) and np.all(excess < expected.noise_limit + (excess <= 0)):
            # The terms of a function may cancel exactly, and those of its derivative only to their rounding. That
            # shows as a change in the derivative when the point hardly moves.
            factors = 1 + self.random.uniform(-1, 1, 16) * self.eps ** (2 / 3)
            excess -= 4 * np.max([abs(derivative(float(each)) - found) for each in factors], 0)
        if not np.all(excess <= 0):
            raise GradientCheckError(
                f"{what} is {found}, and finite differences give {expected.slope}",
                "If the function has a kink or a jump near these arguments, check it elsewhere.",
            )
