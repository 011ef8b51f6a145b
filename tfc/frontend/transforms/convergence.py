"""The loop that finds the value of a fixed point."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array, Tracer
from tfc.frontend.core.bind import value_in
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array, cast, check, weakened
from tfc.frontend.core.trace import current_trace
from tfc.frontend.functions.elementwise import isnan, minimum, where
from tfc.frontend.transforms.derivatives import stop_gradient
from tfc.frontend.transforms.loops import while_loop
from tfc.frontend.transforms.settling import FIRST_RECORD, WINDOW_DIVISOR, Path, Record, Verdict, judge
from tfc.frontend.transforms.tangents import as_primal
from tfc.ir.errors import ConvergenceError
from tfc.ir.ops.custom import FLOAT64
from tfc.ir.types import is_inexact

# Where a leaf that heads for 0 starts again, in units of the smallest normal number.
_RESTART = 16


class _State(NamedTuple):
    older: Any
    x: Any
    records: Any  # For each leaf.
    is_zero: Any  # For each leaf.
    goes_on: Any
    is_near: Any
    steps: Any
    window: Any  # The number of steps in the last.
    offset: Any  # The number of steps before it started again, if it has.
    was_jitter: Any  # Whether what started again had stopped falling by then.


def settle(step: Callable[[Any], Any], x0: Any, tolerance: Array, max_steps: Array) -> Any:
    """The limit of `x = step(x)`, without a derivative.

    An iterate that heads for 0 never comes within a share of its own size, and cannot be told from one that heads for
    1e-200. So if the steps run out on it, it starts again from just above underflow: from there it soon falls to 0, or
    rises to the answer.
    """
    leaves, structure = pytrees.flatten(x0)
    if any(as_primal(x)._is_weak for x in leaves):
        # A loop of no steps gives each Python number the dtype that the step has for it.
        x0 = while_loop(lambda _: False, step, x0)
    is_weak = [as_primal(x)._is_weak for x in pytrees.flatten(x0)[0]]

    def one_step(state: tuple[Array, Any, Any]) -> tuple[Array, Any, Any]:
        left, _, x = state
        return left - 1, x, step(x)

    def one_window(state: _State) -> _State:
        taken = state.steps - state.offset
        window, left = 1 + taken // WINDOW_DIVISOR, max_steps - taken
        # A short window at the end would give a poor estimate.
        window = where(left < 2 * window, left, window)
        _, last, x = while_loop(lambda inner: inner[0] > 0, one_step, (window, state.x, state.x))
        rows = list(zip(*(map(as_array, pytrees.flatten(tree)[0]) for tree in (state.older, state.x, last, x))))
        paths, is_steady = _comparable(rows)
        verdicts = _judged(paths, state.records, [state.window, window, tolerance, max_steps])

        records, is_zero, is_near, is_done = list(state.records), list(state.is_zero), is_steady, is_steady
        may_restart, has_nan = is_steady & (state.offset == 0), as_array(False)
        is_jitter = as_array(True)
        for i, each in verdicts.items():
            # A leaf that stays where it was put is not drawn to 0. It counts as 0 only if rounding held it up.
            tiny = float(np.finfo(paths[i][-1].dtype).tiny)
            stays = (state.offset > 0) & (each.size >= tiny) & (each.size <= 2 * _RESTART * tiny)
            records[i], is_zero[i] = each.record, each.has_underflowed | stays
            is_near, is_done = is_near & each.is_near & (state.was_jitter | ~stays), is_done & each.is_done
            may_restart, has_nan = may_restart & (each.is_near | each.heads_for_zero), has_nan | isnan(each.size)
            is_jitter = is_jitter & (each.is_near | each.has_stalled)
        is_spent, steps = window == left, state.steps + window
        restarts = is_spent & may_restart & ~is_near
        leaves, older = [row[-1] for row in rows], [row[1] for row in rows]
        for i, each in verdicts.items():
            leaves[i] = _shrunk(leaves[i], each.size, restarts & ~each.is_near & (each.size > 0))
        goes_on = restarts | ~((is_done & is_near) | is_spent | has_nan)
        older, x = map(structure.unflatten, (older, leaves))
        offset, was_jitter = where(restarts, steps, state.offset), where(restarts, is_jitter, state.was_jitter)
        return _State(older, x, records, is_zero, goes_on, is_near, steps, window, offset, was_jitter)

    one_step.__name__ = one_window.__name__ = step.__name__
    first = Record(*map(as_array, FIRST_RECORD))
    records = [first._replace(largest_size=_size(as_array(leaf))) for leaf in pytrees.flatten(x0)[0]]
    no, zero, one = as_array(False), as_array(np.int64(0)), as_array(np.int64(1))
    start = _State(x0, x0, records, [no] * len(records), max_steps > 0, no, zero, one, zero, no)
    end = stop_gradient(while_loop(lambda state: state.goes_on, one_window, start))
    hint = "Raise max_steps or tol, or damp the step. An iterate that holds NaN stops early."
    check(end.is_near, ConvergenceError, "fixed_point did not converge in {0} steps", hint, [end.steps])
    leaves = list(map(as_array, pytrees.flatten(end.x)[0]))
    leaves = [where(flag, 0, x) if is_inexact(x.dtype) else x for x, flag in zip(leaves, end.is_zero)]
    return structure.unflatten(map(weakened, leaves, is_weak))


def _size(x: Array) -> Array:
    return cast(abs(x), FLOAT64).max(initial=0)


def _shrunk(x: Array, size: Array, flag: Array) -> Array:
    limits = np.finfo(x.dtype)
    return where(flag, x / cast(where(flag, size, 1), limits.dtype) * float(_RESTART * limits.tiny), x)


def _comparable(rows: list[tuple[Array, ...]]) -> tuple[dict[int, list[Array]], Array]:
    """The paths of the inexact leaves, cut to one shape, and whether no size and no other leaf is changing."""
    paths, is_steady = {}, as_array(True)
    for i, row in enumerate(rows):
        new, path = row[-1], list(row)
        if any(x._type.shape != new._type.shape for x in row):
            common = list(new.shape)
            for x in row:
                for axis, (m, n) in enumerate(zip(x.shape, new.shape)):
                    common[axis], is_steady = minimum(common[axis], m), is_steady & (m == n)
            path = [x[tuple(map(slice, common))] for x in row]
            path = [conform(x, path[-1]._type.shape, "the iterates differ in size") for x in path]
        if is_inexact(new.dtype):
            paths[i] = [cast(x, new.dtype) for x in path]
        else:
            is_steady = is_steady & (path[-1] == path[-2]).all()
    return paths, is_steady


def _judged(paths: dict[int, list[Array]], records: list[Any], scalars: list[Array]) -> dict[int, Verdict[Array]]:
    """`judge` builds ops itself, so it is given the values behind the arrays of the loop's body."""
    trace = current_trace()
    assert trace is not None
    given = [Path(*(value_in(trace, x) for x in path)) for path in paths.values()]
    kept = [Record(*(value_in(trace, x) for x in records[i])) for i in paths]
    *windows, tolerance, max_steps = (value_in(trace, x) for x in scalars)
    with trace.builder:
        verdicts = judge(given, kept, windows, tolerance, max_steps)
    values, structure = pytrees.flatten(verdicts)
    return dict(zip(paths, structure.unflatten(Tracer(None, x, trace) for x in values)))
