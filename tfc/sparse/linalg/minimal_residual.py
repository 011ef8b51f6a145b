"""`gmres`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.sizes import as_dim
from tfc.frontend.core.trace import guard
from tfc.frontend.debugging.callbacks import callback as call_back
from tfc.frontend.rules.closures import Closure, Opened, call_function
from tfc.frontend.tracing.staging import unnamed
from tfc.frontend.transforms.loops import fori_loop
from tfc.ir import dims
from tfc.ir.builder import inline
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError
from tfc.ir.module import Value
from tfc.ir.relations import at_most
from tfc.passes.ad.krylov import gmres_cycle
from tfc.sparse.linalg.systems import DEFAULT_RTOL, Method, Progress, System, Task

DEFAULT_RESTART = 20
_HINT = "Raise restart, maxiter or rtol, or give a preconditioner. The operator must not be singular."
# From the solution after a cycle, the relative residual after each of its steps, and their number.
Report = Callable[[Array, Array, Array], None]


def _one_cycle(restart: Dim, counts_steps: bool, report: Report | None, task: Task) -> Progress:
    """The preconditioner is on the right, so that what is made small is the true residual."""
    precondition, closure = task.preconditioner or (lambda x: x), Closure()
    product = Opened("gmres", lambda xs: task.product(precondition(xs[0])), [task.residual._type], closure)
    length = dims.minimum(restart, task.residual._type.shape[0])

    def cycle(values: list[Value]) -> list[Value]:
        residual, scale, goal, budget, *fixed = values
        apply = lambda fixed, x: inline(product.function, [x, *fixed])[0]  # noqa: E731
        return list(gmres_cycle(apply, fixed, residual, scale, goal, length, budget)[:3])

    budget = task.budget if counts_steps else as_array(np.int64(2**62))
    operands = [task.residual, task.left, task.goal, budget, *closure.arrays]
    combination, steps, history = call_function(unnamed([x._type for x in operands], cycle), operands)
    correction = precondition(combination)
    if report:
        report(task.x + correction, history * (task.left / task.size), steps)
    return Progress(correction, steps, steps if counts_steps else as_array(np.int64(1)))


def gmres_method(restart: Dim = DEFAULT_RESTART, counts_steps: bool = False, report: Report | None = None) -> Method:
    """Its budget counts cycles, unless it `counts_steps`."""
    return Method("gmres", (restart, counts_steps), partial(_one_cycle, restart, counts_steps, report), _HINT)


def gmres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: Any = DEFAULT_RTOL,
    atol: Any = 0.0,
    restart: Any = None,
    maxiter: Any = None,
    M: Any = None,
    callback: Callable[[Any], Any] | None = None,
    callback_type: str | None = None,
) -> tuple[Any, int]:
    """`x, 0` with `A x = b`, by GMRES, which starts again after every `restart` steps.

    `A` and the preconditioner `M` are matrices or functions. It raises `ConvergenceError` unless `maxiter` such cycles
    bring the norm of `b - A x` within `max(rtol * norm(b), atol)`. The derivative is that of the solution.
    """
    if callback_type not in (None, "x", "pr_norm", "legacy"):
        raise ArgumentError(f"the callback_type of gmres is {callback_type!r}", "Choose 'x', 'pr_norm' or 'legacy'.")
    length = DEFAULT_RESTART if restart is None else as_dim(restart)
    guard(at_most(1, length), f"the restart of gmres is {length}, and must be positive", error=ArgumentError)
    system = System("gmres", A, b, x0, M, callback)

    def report(x: Array, residuals: Array, steps: Array) -> None:
        assert callback is not None
        if callback_type == "x":
            call_back(callback, system.matrix.domain.unflatten(x))
        else:
            fori_loop(0, steps, lambda i, _: call_back(callback, residuals[i]), None)

    counts_steps = callback is not None and callback_type in (None, "legacy")
    method = gmres_method(length, counts_steps, report if callback else None)
    return system.solve(method, gmres_method(length, counts_steps), rtol, atol, maxiter)
