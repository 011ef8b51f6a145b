"""Choosing among several arrays, or several functions, element by element."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike, as_array, check, promote
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.functions.creation import zeros_like
from tfc.frontend.functions.elementwise import where
from tfc.frontend.functions.manipulation import ravel, stack
from tfc.frontend.indexing.bounds import as_indices, check_mode
from tfc.frontend.indexing.masks import flatnonzero
from tfc.frontend.indexing.selection import take
from tfc.ir.errors import ArgumentError, DTypeError, ShapeError
from tfc.ir.types import BOOL


@numpy_function
def select(condlist: Sequence[ArrayLike], choicelist: Sequence[ArrayLike], default: ArrayLike = 0) -> Array:
    """The choice of the first condition that holds, or else `default`."""
    conditions = [as_array(condition) for condition in condlist]
    if not conditions or len(conditions) != len(choicelist):
        raise ArgumentError(f"select has {len(conditions)} conditions for {len(choicelist)} choices")
    if stray := [condition for condition in conditions if condition.dtype != BOOL]:
        raise DTypeError(f"a condition of select is {stray[0]._type}, not bool")
    *choices, result = promote(*choicelist, default)
    for condition, choice in zip(reversed(conditions), reversed(choices)):
        result = where(condition, choice, result)
    return result


@numpy_function
def choose(a: ArrayLike, choices: Sequence[ArrayLike], *, mode: str = "raise") -> Array:
    """`choices[a[i]][i]` for each position `i`. `mode` may also be "wrap" or "clip"."""
    check_mode(mode, "raise", "wrap", "clip")
    which, count = as_indices(a), len(choices)
    if mode == "raise":
        check(((which >= 0) & (which < count)).all(), ArgumentError, f"choose takes numbers from 0 to {count - 1}")
    which, options = which % count if mode == "wrap" else which.clip(0, count - 1), promote(*choices)
    return select([which == i for i in range(count)], options, options[0])


@numpy_function
def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    """Each function, or constant, on the elements for which its condition holds. One more serves the rest."""
    values = as_array(x)
    conditions = as_array(condlist, BOOL)
    masks = [conditions] if conditions.ndim == values.ndim else list(conditions)
    if len(funclist) == len(masks) + 1:
        masks.append(~stack(masks).any(0))
    if len(funclist) != len(masks):
        raise ArgumentError(f"piecewise has {len(funclist)} functions for {len(masks)} conditions")
    result = zeros_like(values)
    for mask, piece in zip(masks, funclist):
        result = result.at[mask].set(
            as_array(piece(values[mask], *args, **kw) if callable(piece) else piece, values.dtype)
        )
    return result


@numpy_function
def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None) -> Array:
    """The slices along an axis for which `condition` holds. Those past its end are left out."""
    if (mask := as_array(condition)).ndim != 1:
        raise ShapeError(f"the condition of compress is a vector, not {mask._type}")
    return take(a, flatnonzero(mask), axis)


@numpy_function
def extract(condition: ArrayLike, arr: ArrayLike) -> Array:
    """The elements for which `condition` holds, with both flattened."""
    return compress(ravel(condition), arr)
