"""Checking derivatives against finite differences."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfc.frontend import pytrees
from tfc.frontend.array import Array
from tfc.frontend.conversion import as_array
from tfc.frontend.derivatives import jvp, vjp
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

    The directions are random and seeded. The defaults of `eps` and the tolerances follow the narrowest dtype.
    A difference raises `GradientCheckError`.
    """
    if order < 1 or not modes or not set(modes) <= set(_MODES):
        raise ArgumentError(
            f"check_grads got order={order} and modes={modes}", f"Use order >= 1 and modes from {_MODES}."
        )
    if not isinstance(args, tuple | list) or not _inexact_leaves(args):
        hint = "Write check_grads(f, (x,), order)."
        raise ArgumentError("check_grads takes a tuple of arguments, of which one is floating or complex", hint)
    args, f = _map_inexact(as_array, tuple(args)), functools.partial(_on_copies, f)
    resolution = max(np.finfo(x.dtype).eps for x in _inexact_leaves((args, f(*args))))
    step = float(resolution) ** (1 / 3) if eps is None else eps
    tolerance = float(resolution) ** (1 / 3)
    _Checker(modes, step, tolerance if atol is None else atol, tolerance if rtol is None else rtol).check(
        f, args, order, "f"
    )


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


class _Checker:
    def __init__(self, modes: Sequence[str], step: float, atol: float, rtol: float) -> None:
        self.modes, self.step, self.atol, self.rtol = modes, step, atol, rtol
        self.random = np.random.default_rng(0)

    def direction(self, tree: Any) -> Any:
        def like(x: np.ndarray) -> np.ndarray:
            real, imag = self.random.normal(size=(2, *x.shape))
            return np.asarray(real + 1j * imag if x.dtype.kind == "c" else real, x.dtype)

        return _map_inexact(like, tree)

    def check(self, f: Callable[..., Any], args: tuple[Any, ...], order: int, name: str) -> None:
        tangents = self.direction(args)
        ahead, behind = (
            _flat(f(*_map_inexact(lambda x, t, h=h: as_array(x + h * t), args, tangents)))
            for h in (self.step, -self.step)
        )
        expected = (ahead - behind) / (2 * self.step)
        if "fwd" in self.modes:
            found = _flat(jvp(f, args, tangents)[1])
            self.compare(f"the jvp of {name}", found, expected, np.abs(expected).max(initial=0))
            if order > 1:
                self.check(lambda *xs: jvp(f, xs, tangents)[1], args, order - 1, f"the jvp of {name}")
        if "rev" in self.modes:
            value, pull_back = vjp(f, *args)
            cotangent = self.direction(value)
            # <J^H w, v> = <w, J v>, to within the size of the terms, which may cancel.
            found, terms = (
                np.vdot(_flat(pull_back(cotangent)), _flat(tangents)).real,
                _flat(cotangent).conj() * expected,
            )
            self.compare(f"the vjp of {name}", found, terms.sum().real, np.linalg.norm(terms))
            if order > 1:
                self.check(lambda *xs: vjp(f, *xs)[1](cotangent), args, order - 1, f"the vjp of {name}")

    def compare(self, what: str, found: Any, expected: Any, scale: Any) -> None:
        if not np.all(np.abs(found - expected) <= self.atol + self.rtol * scale):
            raise GradientCheckError(
                f"{what} is {found}, and finite differences give {expected}",
                "If the function has a kink or a jump near these arguments, check it elsewhere.",
            )
