"""A jitted function that one trace uses again and again is traced once more, as a function that the trace calls."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.rule_sets import current_rules
from tfc.frontend.core.static import static_key
from tfc.frontend.core.trace import Trace
from tfc.frontend.environment.watch import Watch
from tfc.frontend.jit.inlining import call_in_place
from tfc.frontend.jit.parameters import FlatCall
from tfc.frontend.mutation.layouts import strides_of
from tfc.frontend.tracing.changes import TrackedArguments
from tfc.frontend.tracing.function import TracedFunction, name_of, placeholder
from tfc.ir.errors import EffectError
from tfc.ir.symbols import all_bound_symbols


class _Callee(NamedTuple):
    traced: TracedFunction
    watch: Watch


def _is_passed(x: Array) -> bool:
    """Python's integers and booleans often steer a function, so they stay what they are."""
    return not (x._is_weak and x.dtype.kind in "biu")


def _key(function: Callable[..., Any], flat: FlatCall) -> Hashable | None:
    if any(x._trace and not _is_passed(x) for x in flat.arrays):
        return None
    looks = (
        (x._type, x._is_weak, x._data is None, strides_of(leaf))
        if _is_passed(x)
        else (x._type, x._known("an argument").item())
        for x, leaf in zip(flat.arrays, flat.leaves)
    )
    nesting = flat.structure, pytrees.exact_keys(flat.structure), tuple(flat.call.traced), tuple(flat.specs)
    return function, nesting, static_key(flat.call.static), current_rules(), *looks


def call_in_trace(trace: Trace, jitted: Any, flat: FlatCall, arguments: dict[str, Any], names: list[str]) -> Any:
    """The first use runs in place, and so do all those of a function that does more than compute its results."""
    function, known = jitted.function, trace.scope.callees
    if not trace.runs_once or (key := _key(jitted, flat)) is None:
        return call_in_place(function, flat, arguments, names)
    # An entry is a callee, or tells whether one is worth trying.
    if known.get(key) is True:
        known[key] = _traced_apart(function, flat, list(arguments), names) or False
    if isinstance(callee := known.get(key), _Callee) and callee.watch.holds():
        return callee.traced.nest(callee.traced.call([x._snapshot() for x in flat.arrays if _is_passed(x)]))
    result = call_in_place(function, flat, arguments, names)
    # The caller's Python may go on to use a result that is known, and a call would hide its value.
    known[key] = key not in known and all(x._data is None and not x._is_weak for x in pytrees.flatten(result)[0])
    return result


def _traced_apart(function: Callable[..., Any], flat: FlatCall, keys: list[str], names: list[str]) -> _Callee | None:
    watch = Watch(function, *flat.call.static.values())
    if watch.may_vary or watch.unwatched or watch.may_log or watch.advanced:
        return None
    trace, leaves, arrays = Trace(name_of(function), is_staged=True), list(flat.leaves), list(flat.arrays)
    for i, x in enumerate(flat.arrays):
        if _is_passed(x):
            leaves[i] = arrays[i] = placeholder(trace, x._type, is_weak=x._is_weak)
            arrays[i]._strides = strides_of(flat.leaves[i])
    own = [x for x in arrays if x._trace is trace]

    def run() -> Any:
        arguments = dict(zip(keys, flat.structure.unflatten(leaves)))
        tracked = TrackedArguments(arguments, own)
        result = call_in_place(function, flat._replace(leaves=leaves, arrays=arrays), arguments, names)
        if tracked.collect()[0] or any(x._value in trace.augmented for x in own):
            raise EffectError("it changes its arguments")
        return result

    try:
        with watch.tracing():
            traced = TracedFunction(trace, run)
    except Exception:  # Its Python may need the value of an argument. A real error comes again in place.
        watch.restore()
        return None
    if watch.is_spent:
        watch.restore()
        return None
    # A size that depends on data has one name for one value.
    is_closed = not any(x._trace for x in traced.captured) and not all_bound_symbols(traced.function)
    return _Callee(traced, watch) if is_closed else None
