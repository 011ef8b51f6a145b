"""An iteration whose derivative is that of the equation it solves."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tfc.frontend import pytrees
from tfc.frontend.array import Array
from tfc.frontend.branches import scalar_of
from tfc.frontend.broadcasting import conform
from tfc.frontend.conversion import as_array, cast, check
from tfc.frontend.derivatives import stop_gradient
from tfc.frontend.elementwise import maximum, minimum, where
from tfc.frontend.loops import while_loop
from tfc.frontend.staging import bind_staged, share_captures, stage
from tfc.frontend.trace import current_trace
from tfc.frontend.traced import name_of
from tfc.ir import ops
from tfc.ir.errors import ConvergenceError, DTypeError, EffectError
from tfc.ir.ops.custom import FLOAT64
from tfc.ir.types import INT64, is_inexact


def fixed_point(
    step: Callable[[Any, Any], Any], params: Any, x0: Any, *, tol: Any = 1e-10, max_steps: Any = 1000
) -> Any:
    """Iterate `x = step(params, x)` from `x0`, until no element changes by more than `tol`.

    The derivative solves the linearised equation at the result, to the relative tolerance `tol`, and keeps no steps.
    Either iteration raises `ConvergenceError` after `max_steps`.
    """
    if not callable(step):
        raise DTypeError(f"fixed_point takes a function, not a {type(step).__name__}")
    tolerance = stop_gradient(cast(scalar_of("tol", tol, "iuf"), FLOAT64))
    limit = cast(scalar_of("max_steps", max_steps, "iu"), INT64)

    def apply(x: Any) -> Any:
        """The step gets arrays of its own, since it is called more often than it has steps."""
        leaves, structure = pytrees.flatten(x)
        trace = current_trace()
        result = step(params, structure.unflatten(leaf._snapshot() for leaf in leaves))
        for _, line in trace.written.values() if trace else ():
            raise EffectError("the step of fixed_point changes an array from outside it", "Change a copy of it.", line)
        return result

    def advance(state: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
        count, _, old = state
        new = apply(old)
        return count + 1, _distance(new, old), new

    advance.__name__ = name_of(step)
    start = as_array(0), as_array(math.inf), x0
    count, change, x = stop_gradient(while_loop(lambda s: (s[1] > tolerance) & (s[0] < limit), advance, start))
    hint = "Raise max_steps or tol, or damp the step. An iterate that holds NaN stops at once."
    check(change <= tolerance, ConvergenceError, "fixed_point did not converge in {0} steps", hint, [count])
    leaves, structure = pytrees.flatten(x)
    solution = list(map(as_array, leaves))

    def at_solution(unknowns: list[Array]) -> list[Array]:
        results = pytrees.flatten(apply(structure.unflatten(unknowns)))[0]
        message = "a step from the fixed point changes its sizes"
        return [conform(as_array(new, old.dtype), old._type.shape, message) for new, old in zip(results, unknowns)]

    body = stage(name_of(step), at_solution, [x._type for x in solution])
    if not any(array._trace for array in body.captured):
        return x
    captured, functions = share_captures([body])
    attributes = {"bodies": tuple(functions), "batch_rank": 0}
    return structure.unflatten(
        bind_staged(ops.fixed_point, [tolerance, limit, *captured, *solution], attributes, [body])
    )


def _distance(new: Any, old: Any) -> Array:
    """The largest change of an element, or infinity while a size changes."""
    distance = as_array(0.0)
    for a, b in zip(*(map(as_array, pytrees.flatten(tree)[0]) for tree in (new, old))):
        if a.ndim != b.ndim:
            continue  # The loop reports it.
        common = tuple(slice(minimum(m, n)) for m, n in zip(a.shape, b.shape))
        change = abs(a[common] - b[common]) if is_inexact(a.dtype) else a[common] != b[common]
        distance = maximum(distance, cast(change, FLOAT64).max(initial=0))
        for m, n in zip(a.shape, b.shape):
            distance = where(m == n, distance, math.inf)
    return distance
