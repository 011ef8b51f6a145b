"""tfc as a backend of quimb, and of autoray, through which quimb and cotengra call array functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc import linalg
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array
from tfc.frontend.jit.jitted import jit
from tfc.frontend.transforms.derivatives import value_and_grad
from tfc.frontend.transforms.jacobians import hvp

# autoray finds the other functions in tfc by their names.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    # With NumPy's default, a split would silently get a bond that is too large.
    "linalg.svd": functools.partial(linalg.svd, full_matrices=False),
    "scipy.linalg.expm": linalg.expm,
    "scipy.linalg.lu": linalg.lu,
    "scipy.linalg.solve_triangular": linalg.solve_triangular,
    "complex": lambda real, imag: real + 1j * imag,
    # quimb writes into the NumPy arrays that it gets.
    "to_numpy": np.array,
}


def register_functions(autoray: Any) -> None:
    for name, function in _FUNCTIONS.items():
        autoray.register_function("tfc", name, function)


class _Handler:
    """What `TNOptimizer(..., autodiff_backend="tfc")` calls."""

    to_variable = to_constant = staticmethod(as_array)

    def __init__(self, jit_fn: bool = True, device: str | None = None) -> None:
        self._prepare: Any = functools.partial(jit, target=device or "cpu") if jit_fn else lambda function: function

    def setup_fn(self, fn: Callable[[Any], Array]) -> None:
        self.value, self.value_and_grad = self._prepare(fn), self._prepare(value_and_grad(fn))
        self.hessp = self._prepare(lambda primals, tangents: hvp(fn, (primals,), (tangents,)))


def register_optimizer(optimize: Any) -> None:
    optimize._BACKEND_HANDLERS["tfc"] = _Handler
