"""A loss over a pytree, as the function of one real vector that SciPy's optimisers take."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.conversion import ArrayLike, borrow
from tfc.frontend.core.patterns import pattern_positions
from tfc.frontend.jit.jitted import Jitted, jit
from tfc.frontend.transforms.derivatives import require_inexact, value_and_grad
from tfc.frontend.transforms.tangents import patterns_among
from tfc.ir.errors import ArgumentError, DTypeError, ShapeError
from tfc.ir.types import other_axes

# The objectives of one jitted loss share a compile, so that a model can grow between optimisations.
_gradients: weakref.WeakKeyDictionary[Jitted, dict[bool, Jitted]] = weakref.WeakKeyDictionary()


def scipy_objective(
    f: Callable[..., Any], x0: Any, *, has_aux: bool = False
) -> tuple[Objective, np.ndarray, Callable[[ArrayLike], Any]]:
    """`(fun, flat_x0, unflatten)`, for `scipy.optimize.minimize(fun, flat_x0, jac=True)`.

    `f(x, *args)` is a real scalar, or with `has_aux` a pair of that and anything. `x` is a pytree like `x0`.
    `unflatten` makes such a pytree, of NumPy arrays, from a vector. A complex element is two entries of the vector.
    """
    require_inexact("scipy_objective", x0)
    objective = Objective(_compiled_gradient(f, has_aux), x0, has_aux)
    return objective, _flattened(x0), objective.unflatten


class Objective:
    """From a vector, and the further arguments of the loss, to a float and a vector."""

    def __init__(self, value_and_grad: Jitted, x0: Any, has_aux: bool) -> None:
        self.value_and_grad, self._has_aux = value_and_grad, has_aux
        leaves, self._structure = pytrees.flatten(x0)
        if not leaves:
            raise ArgumentError("x0 holds no array", "Pass an array, or a pytree of arrays.")
        self._patterns = patterns_among(leaves, self._structure)
        leaves = [leaf for i, leaf in enumerate(leaves) if i not in self._patterns]
        self._types = [(x.dtype, x.shape) for x in map(borrow, leaves)]
        self._ends = np.cumsum([_flattened(leaf).size for leaf in leaves])

    def __call__(self, flat: ArrayLike, *args: Any) -> tuple[float, np.ndarray]:
        result, gradient = self.value_and_grad(self.unflatten(flat), *args)
        value = result[0] if self._has_aux else result
        if value.dtype.kind == "c":
            raise DTypeError(f"the loss is {value.dtype}, and only a real one can be minimised", "Return its .real.")
        return float(value), _flattened(gradient)

    def unflatten(self, flat: ArrayLike) -> Any:
        vector = borrow(flat)
        if vector.dtype.kind == "c":
            raise DTypeError(f"the vector is {vector.dtype}", "Pass a real one, such as flat_x0.")
        if vector.shape != (self._ends[-1],):
            raise ShapeError(f"the vector has the shape {vector.shape}, and x0 holds {self._ends[-1]} real numbers")
        parts = np.split(np.ascontiguousarray(vector, np.float64), self._ends[:-1])
        pairs = zip(parts, self._types)
        arrays = (part.view(_widest(dtype)).astype(dtype).reshape(shape) for part, (dtype, shape) in pairs)
        positions = range(self._structure.num_leaves)
        return self._structure.unflatten(self._patterns[i] if i in self._patterns else next(arrays) for i in positions)


def _widest(dtype: np.dtype) -> np.dtype:
    return np.promote_types(dtype, np.float64)


def _flattened(tree: Any) -> np.ndarray:
    leaves, structure = pytrees.flatten(tree)
    arrays = (borrow(leaves[i]) for i in other_axes(len(leaves), pattern_positions(structure)))
    return np.concatenate([x.astype(_widest(x.dtype)).ravel().view(np.float64) for x in arrays])


def _compiled_gradient(f: Callable[..., Any], has_aux: bool) -> Jitted:
    if not isinstance(f, Jitted):
        return jit(value_and_grad(f, has_aux=has_aux))
    gradient = jit(value_and_grad(f.function, has_aux=has_aux), **f.options)
    return _gradients.setdefault(f, {}).setdefault(has_aux, gradient)
