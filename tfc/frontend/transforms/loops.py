"""`while_loop`, `fori_loop` and `scan`. A carried array may change its sizes from step to step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import as_written
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array, cast, result_type, weakened, with_magnitude
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_dim, as_shape, is_size, largest_magnitude
from tfc.frontend.core.trace import current_scope
from tfc.frontend.mutation.layouts import UNKNOWN, Strides
from tfc.frontend.tracing.bodies import constants_of, without_effects
from tfc.frontend.tracing.carry import CarriedChanges
from tfc.frontend.tracing.function import TracedFunction, name_of
from tfc.frontend.tracing.operands import strides_for_part
from tfc.frontend.tracing.staging import bind_staged, share_captures, stage
from tfc.frontend.transforms.branches import scalar_of
from tfc.frontend.transforms.tangents import as_primal
from tfc.ir import dims, ops
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import ArgumentError, DTypeError, ShapeError
from tfc.ir.ops.control import Loop, shapes_of
from tfc.ir.symbols import bound_in
from tfc.ir.types import BOOL, INT64, TensorType

# From the carry and one row, to the next carry and the row of results.
Step = Callable[[Any, Any], tuple[Any, Any]]


# No loop lasts for this many steps.
MANY_STEPS = 2**56


def with_free_sizes(
    types: Sequence[TensorType], given: Sequence[TensorType], varying: Shape
) -> tuple[list[TensorType], Shape]:
    """The types of a carry that a step has `given` others, and its new symbols. Axes that change alike share one."""
    changes = dict.fromkeys(pair for new, old in zip(given, types) for pair in zip(old.shape, new.shape))
    symbols: dict[tuple[Dim, Dim], Dim] = {}
    for old, new in changes:
        keeps = old not in symbols.values() if old in varying else old == new
        symbols[old, new] = old if keeps else current_scope().new_symbol()
    added = tuple(symbol for (old, _), symbol in symbols.items() if symbol != old)
    return [t.with_shape(map(symbols.__getitem__, zip(t.shape, new.shape))) for new, t in zip(given, types)], added


class _Carry:
    """The types that a carry has in every step, which tracing finds by trying."""

    def __init__(self, function: Any, init: Any, xs: Any = None, has_counter: bool = False) -> None:
        self.function, self.changes = function, CarriedChanges(init, xs, has_counter)
        leaves, self.structure = pytrees.flatten(init)
        self.count, self.initial = len(leaves), list(map(as_primal, leaves))
        for x in self.initial:
            x._is_weak &= x.dtype != BOOL  # So that `~done` keeps its meaning for arrays.
        self.types, self.weak = [x._type for x in self.initial], [x._is_weak for x in self.initial]
        self.strides = list(map(strides_for_part, leaves))
        self.varying: Shape = ()

    def trace(self, what: str, step: Step, rows: Sequence[TensorType]) -> TracedFunction:
        with constants_of(self.function):
            return self._fit(f"the body of {what}", step, rows)

    def _fit(self, what: str, step: Step, rows: Sequence[TensorType]) -> TracedFunction:
        """Trace `step` until the carry that it gives fits the carry that it takes."""
        name, changes, given, strides = name_of(self.function), self.changes, list[Array](), list[Strides]()

        def run(arguments: list[Array]) -> tuple[list[Array], Any, list[Array]]:
            extras = arguments[self.count : len(self.types)]
            inputs, taken = (
                changes.enter(arguments[: self.count], extras),
                changes.rows.for_body(arguments[len(self.types) :]),
            )
            carry, row = step(changes.value_of(inputs), *taken.values)
            given[:], strides[:] = self._leaves_of(name, carry), map(strides_for_part, pytrees.flatten(carry)[0])
            following, changed_rows = changes.leave(inputs, extras, carry, taken)
            given.extend(following)
            return [cast(x, result_type(x, type.dtype)) for x, type in zip(given, self.types)], row, changed_rows

        while True:
            row_strides = [strides_for_part(x) if type.rank else None for x, type in zip(changes.rows.leaves, rows)]
            padded = self.strides + [None] * (len(self.types) - self.count)
            trace = partial(stage, name, run, [*self.types, *rows], self.weak, padded + row_strides)
            body = without_effects(what, self.function, trace)
            is_unfit = self._widen_dtypes(name, given) or self._free_sizes(given)
            if not self._loosen_layouts(body, strides) | self._add_extras() | is_unfit:
                return body

    def _loosen_layouts(self, body: TracedFunction, given: list[Strides]) -> bool:
        """Returns whether the trace may have relied on a layout that the carry does not keep."""
        changed = [i for i, (old, new) in enumerate(zip(self.strides, given)) if old is None and new is UNKNOWN]
        for i in changed:
            self.strides[i] = UNKNOWN
        return bool(changed) and body.trace.scope.uses_layouts

    def _add_extras(self) -> bool:
        extras = self.changes.grow()
        self.initial += extras
        self.types += [x._type for x in extras]
        self.weak += [False] * len(extras)
        return bool(extras)

    def trace_condition(self, function: Callable[[Any], Any]) -> TracedFunction:
        def holds(arguments: list[Array]) -> Array:
            inputs = self.changes.enter(arguments[: self.count], extras := arguments[self.count :])
            result = scalar_of("the condition of while_loop", as_written(function)(self.changes.value_of(inputs)), "b")
            self.changes.require_unchanged(inputs, extras)
            return result

        trace = partial(stage, name_of(function), holds, self.types, self.weak, self.strides)
        return without_effects("the condition of while_loop", function, trace)

    def _leaves_of(self, name: str, carry: Any) -> list[Array]:
        leaves, structure = pytrees.flatten(carry)
        if structure != self.structure:
            found, wanted = map(pytrees.sketch, (structure, self.structure))
            raise ShapeError(f"{name} takes a carry nested as {wanted}, and gives {found}", "Return the same nesting.")
        arrays = list(map(as_primal, leaves))
        for x, type in zip(arrays, self.types):
            if x.ndim != type.rank:
                hint = "A carry may change its sizes, but not its number of axes. Broadcast the first value."
                raise ShapeError(f"{name} takes a carry of {type}, and gives {x._type}", hint)
        return arrays

    def _widen_dtypes(self, name: str, given: list[Array]) -> bool:
        """A Python number takes the dtype that the body gives it. Returns whether anything changed."""
        before = list(self.types), list(self.weak)
        for i, (x, type) in enumerate(zip(given, self.types)):
            dtype = result_type(x, type.dtype.type(0).item() if self.weak[i] else type.dtype)
            if (dtype != type.dtype and not self.weak[i]) or (dtype != x.dtype and not x._is_weak):
                hint = "Give the first value that dtype, or convert the result with .astype()."
                raise DTypeError(f"{name} takes a carry of {type}, and gives {x._type}", hint)
            self.types[i], self.weak[i] = type.with_dtype(dtype), self.weak[i] and x._is_weak
        return before != (self.types, self.weak)

    def _free_sizes(self, given: list[Array]) -> bool:
        """Returns whether anything changed."""
        self.types, added = with_free_sizes(self.types, [x._type for x in given], self.varying)
        self.varying += added
        return bool(added)

    def run(
        self, bodies: list[TracedFunction], steps: Dim, wholes: Sequence[Array] = (), reverse: bool = False
    ) -> tuple[Any, Any]:
        (captured, functions), count = share_captures(bodies), len(self.types)
        pieces, local = functions[0].output_types[count:], bound_in(functions[0]) | dims.symbols(self.varying)
        if ragged := [type for type in pieces if local & dims.symbols(type.shape)]:
            hint = "Pad it to one size, or concatenate it to the carry."
            raise ShapeError(f"scan cannot stack a {ragged[0]} whose size may differ from step to step", hint)
        finals = {str(name): current_scope().new_symbol() for name in self.varying}
        shapes = shapes_of([type.substitute(finals) for type in self.types] + [type.stacked(steps) for type in pieces])
        loop = Loop(
            tuple(functions), len(captured), count, steps, reverse, self.varying, (), shapes, tuple(finals.values())
        )
        operands = [*captured, *(cast(x, type.dtype) for x, type in zip(self.initial, self.types)), *wholes]
        results = bind_staged(ops.while_ if bodies[1:] else ops.scan, operands, loop._asdict(), bodies)
        carry, nesting = list(map(weakened, results, self.weak)), bodies[0].structure.child(1)
        for x, strides in zip(carry, self.strides):
            x._strides = strides
        rows, changed_rows = results[count:][: nesting.num_leaves], results[count:][nesting.num_leaves :]
        leaves = self.changes.finish(self.function, carry[: self.count], carry[self.count :], changed_rows)
        return self.structure.unflatten(leaves), nesting.unflatten(rows)


def _require_functions(name: str, *functions: Any) -> None:
    if stray := [each for each in functions if not callable(each)]:
        raise DTypeError(f"{name} needs a function where it was given a {type(stray[0]).__name__}")


def while_loop(cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any) -> Any:
    """`val = body_fun(val)` for as long as `cond_fun(val)`. It can be differentiated in both modes."""
    _require_functions("while_loop", cond_fun, body_fun)
    return _while("while_loop", _Carry(body_fun, init_val), cond_fun, body_fun)


def _while(what: str, carry: _Carry, holds: Callable[[Any], Any], advance: Callable[[Any], Any]) -> Any:
    body = carry.trace(what, lambda value, _: (as_written(advance)(value), None), ())
    return carry.run([body, carry.trace_condition(holds)], current_scope().new_symbol())[0]


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any, *, unroll: Any = None) -> Any:
    """`val = body_fun(i, val)` for each `i` in `range(lower, upper)`. The bounds may be traced. `unroll` is ignored."""
    _require_functions("fori_loop", body_fun)
    first, last = (scalar_of("a bound of fori_loop", bound, "iu") for bound in (lower, upper))
    start = weakened(cast(first, INT64))  # As Python's `range` gives, whatever the dtype of the bounds.

    known = [is_size(bound) or x._data is not None for bound, x in ((lower, first), (upper, last))]
    reach = [largest_magnitude(as_dim(bound)) if is_known else 2**63 for bound, is_known in zip((lower, upper), known)]
    carry, last = _Carry(body_fun, (start, init_val), has_counter=True), last._snapshot()

    def advance(state: tuple[Array, Any]) -> tuple[Array, Any]:
        counter = with_magnitude(state[0], min(max(reach), reach[0] + MANY_STEPS))
        return weakened(as_array(counter) + 1), as_written(body_fun)(*state)

    if not all(known):
        return _while("fori_loop", carry, lambda state: state[0] < last, advance)[1]
    body = carry.trace("fori_loop", lambda state, _: (advance(state), None), ())
    return carry.run([body], as_shape(dims.maximum(as_dim(upper) - as_dim(lower), 0))[0])[0][1]


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
    unroll: Any = 1,
) -> tuple[Any, Any]:
    """`carry, y = f(carry, x)` for each row `x` of `xs`. Returns the last carry and the stacked `y`.

    `length` may be symbolic or traced. `unroll` is ignored.
    """
    _require_functions("scan", f)
    wholes = [as_array(leaf)._snapshot() for leaf in pytrees.flatten(xs)[0]]
    steps = _steps(wholes, length)
    message = f"scan takes {steps} steps, and was given {', '.join(str(x._type) for x in wholes)}"
    wholes = [conform(x, (steps, *x._type.shape[1:]), message) for x in wholes]

    def step(value: Any, row: Any) -> tuple[Any, Any]:
        result = as_written(f)(value, row)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise DTypeError(f"{name_of(f)} must return a pair", "Return (carry, y), with None for no y.")
        return result[0], result[1]

    carry = _Carry(f, init, xs)
    body = carry.trace("scan", step, [x._type.with_shape(x._type.shape[1:]) for x in wholes])
    return carry.run([body], steps, wholes, bool(reverse))


def _steps(wholes: Sequence[Array], length: Any) -> Dim:
    if any(x.ndim == 0 for x in wholes):
        raise ShapeError("scan cannot take rows of a scalar", "Close over it instead.")
    if length is None:
        if not wholes:
            raise ArgumentError("scan has neither xs nor a length")
        return wholes[0]._type.shape[0]
    if isinstance(length, Array) and length._data is None:
        return measure(cast(scalar_of("the length of scan", length, "iu"), INT64))
    return as_shape(as_dim(length))[0]
