"""An iteration whose derivative is that of the equation it solves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import as_written
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array, cast
from tfc.frontend.core.trace import current_trace
from tfc.frontend.tracing.function import name_of
from tfc.frontend.tracing.staging import bind_staged, share_captures, stage
from tfc.frontend.transforms.branches import scalar_of
from tfc.frontend.transforms.convergence import settle
from tfc.frontend.transforms.derivatives import stop_gradient
from tfc.ir import ops
from tfc.ir.errors import DTypeError, EffectError
from tfc.ir.ops.custom import FLOAT64
from tfc.ir.types import INT64


def fixed_point(
    step: Callable[[Any, Any], Any], params: Any, x0: Any, *, tol: Any = 1e-10, max_steps: Any = 1000
) -> Any:
    """Iterate `x = step(params, x)` from `x0`, until the error of each leaf is within `tol` of that leaf's size.

    The derivative solves the linearised equation at the result, to the same tolerance, and keeps no steps. It raises
    `ConvergenceError` if `max_steps` steps do not reach the value, or bring the derivative no nearer.
    """
    if not callable(step):
        raise DTypeError(f"fixed_point takes a function, not a {type(step).__name__}")
    tolerance = stop_gradient(cast(scalar_of("tol", tol, "iuf"), FLOAT64))
    limit = cast(scalar_of("max_steps", max_steps, "iu"), INT64)

    def apply(x: Any) -> Any:
        """The step gets arrays of its own, since it is called more often than it has steps."""
        leaves, structure = pytrees.flatten(x)
        trace = current_trace()
        result = as_written(step)(params, structure.unflatten(leaf._snapshot() for leaf in leaves))
        for _, line in trace.written.values() if trace else ():
            raise EffectError("the step of fixed_point changes an array from outside it", "Change a copy of it.", line)
        return result

    apply.__name__ = name_of(step)
    x = settle(apply, x0, tolerance, limit)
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
