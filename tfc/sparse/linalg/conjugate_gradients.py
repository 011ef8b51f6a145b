"""`cg`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array
from tfc.frontend.debugging.callbacks import callback as call_back
from tfc.frontend.functions.creation import zeros_like
from tfc.frontend.transforms.loops import while_loop
from tfc.sparse.linalg.operators import divided, real_inner
from tfc.sparse.linalg.systems import DEFAULT_RTOL, Method, Progress, System, Task

_HINT = "Raise maxiter or rtol, or give a preconditioner. The operator must be Hermitian and positive definite."


class _State(NamedTuple):
    x: Array
    residual: Array
    direction: Array
    squares: Array  # Of the residual.
    weight: Array  # The same in the preconditioner's metric, one step ago.
    steps: Array


def _descend(report: Callable[[Array], None] | None, task: Task) -> Progress:
    """It works on a residual of norm 1, whose squares cannot leave the range of the dtype."""
    scale = task.left

    def step(old: _State) -> _State:
        steepest = task.preconditioner(old.residual) if task.preconditioner else old.residual
        weight = real_inner(old.residual, steepest) if task.preconditioner else old.squares
        direction = steepest + weight / old.weight * old.direction
        image = task.product(direction)
        length = weight / real_inner(direction, image)
        x, residual = old.x + length * direction, old.residual - length * image
        if report:
            report(task.x + scale * x)
        return _State(x, residual, direction, real_inner(residual, residual), weight, old.steps + 1)

    zero, one = zeros_like(task.residual), as_array(1, scale.dtype)
    start = _State(zero, divided(task.residual, scale), zero, one, one, as_array(np.int64(0)))
    end = while_loop(lambda state: (state.squares > task.goal**2) & (state.steps < task.budget), step, start)
    return Progress(scale * end.x, end.steps, end.steps)


def cg_method(report: Callable[[Array], None] | None = None) -> Method:
    return Method("cg", (), partial(_descend, report), _HINT, is_hermitian=True)


def cg(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: Any = DEFAULT_RTOL,
    atol: Any = 0.0,
    maxiter: Any = None,
    M: Any = None,
    callback: Callable[[Any], Any] | None = None,
) -> tuple[Any, int]:
    """`x, 0` with `A x = b`, by conjugate gradients, for a Hermitian and positive definite `A`.

    `A` and the preconditioner `M` are matrices or functions. It raises `ConvergenceError` unless `maxiter` steps bring
    the norm of `b - A x` within `max(rtol * norm(b), atol)`. The derivative is that of the solution.
    """
    system = System("cg", A, b, x0, M, callback)
    report = callback and (lambda x: call_back(callback, system.matrix.domain.unflatten(x)))
    return system.solve(cg_method(report), cg_method(), rtol, atol, maxiter)
