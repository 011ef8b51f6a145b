"""`while_loop`, `fori_loop` and `scan`. A carried array may change its sizes from step to step."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tfc.frontend import pytrees
from tfc.frontend.array import Array
from tfc.frontend.branches import scalar_of
from tfc.frontend.broadcasting import conform
from tfc.frontend.conversion import as_array, cast, result_type, weakened
from tfc.frontend.measured import measure
from tfc.frontend.sizes import as_dim, as_shape, is_size
from tfc.frontend.staging import bind_staged, share_captures, stage
from tfc.frontend.tangents import as_primal
from tfc.frontend.trace import current_scope
from tfc.frontend.traced import Traced, name_of
from tfc.ir import dims, ops
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import ArgumentError, DTypeError, ShapeError
from tfc.ir.ops.control import Loop, shapes_of
from tfc.ir.symbols import bound_in
from tfc.ir.types import INT64, TensorType

# From the carry and the leaves of one row, to the next carry and the row of results.
Step = Callable[[Any, list[Array]], tuple[Any, Any]]


class _Carry:
    """The types that a carry has in every step, which tracing finds by trying."""

    def __init__(self, init: Any) -> None:
        leaves, self.structure = pytrees.flatten(init)
        self.initial = list(map(as_primal, leaves))
        self.types, self.weak = [x._type for x in self.initial], [x._is_weak for x in self.initial]
        self.varying: Shape = ()

    def trace(self, name: str, step: Step, rows: Sequence[TensorType]) -> Traced:
        """Trace `step` until the carry that it gives fits the carry that it takes."""
        count, given = len(self.types), list[Array]()

        def run(arguments: list[Array]) -> tuple[list[Array], Any]:
            carry, row = step(self.structure.unflatten(arguments[:count]), arguments[count:])
            given[:] = self._leaves_of(name, carry)
            return [cast(x, result_type(x, type.dtype)) for x, type in zip(given, self.types)], row

        while True:
            body = stage(name, run, [*self.types, *rows], self.weak)
            if not self._widen_dtypes(name, given) and not self._free_sizes(given):
                return body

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
        """Axes keep one symbol for as long as they change alike. Returns whether anything changed."""
        changes = dict.fromkeys(pair for x, type in zip(given, self.types) for pair in zip(type.shape, x._type.shape))
        symbols: dict[tuple[Dim, Dim], Dim] = {}
        for old, new in changes:
            keeps = old not in symbols.values() if old in self.varying else old == new
            symbols[old, new] = old if keeps else current_scope().new_symbol()
        added = tuple(symbol for (old, _), symbol in symbols.items() if symbol != old)
        self.types = [
            t.with_shape(map(symbols.__getitem__, zip(t.shape, x._type.shape))) for x, t in zip(given, self.types)
        ]
        self.varying += added
        return bool(added)

    def run(
        self, bodies: list[Traced], steps: Dim, wholes: Sequence[Array] = (), reverse: bool = False
    ) -> tuple[Any, Any]:
        (captured, functions), count = share_captures(bodies), len(self.types)
        rows, local = functions[0].output_types[count:], bound_in(functions[0]) | dims.symbols(self.varying)
        if ragged := [type for type in rows if local & dims.symbols(type.shape)]:
            hint = "Pad it to one size, or concatenate it to the carry."
            raise ShapeError(f"scan cannot stack a {ragged[0]} whose size may differ from step to step", hint)
        finals = {str(name): current_scope().new_symbol() for name in self.varying}
        shapes = shapes_of([type.substitute(finals) for type in self.types] + [type.stacked(steps) for type in rows])
        loop = Loop(
            tuple(functions), len(captured), count, steps, reverse, self.varying, (), shapes, tuple(finals.values())
        )
        operands = [*captured, *(cast(x, type.dtype) for x, type in zip(self.initial, self.types)), *wholes]
        results = bind_staged(ops.while_ if bodies[1:] else ops.scan, operands, loop._asdict(), bodies)
        carry = self.structure.unflatten(map(weakened, results, self.weak))
        return carry, bodies[0].structure.child(1).unflatten(results[count:])


def _require_functions(name: str, *functions: Any) -> None:
    if stray := [each for each in functions if not callable(each)]:
        raise DTypeError(f"{name} needs a function where it was given a {type(stray[0]).__name__}")


def while_loop(cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any) -> Any:
    """`val = body_fun(val)` for as long as `cond_fun(val)`. It can be differentiated in both modes."""
    _require_functions("while_loop", cond_fun, body_fun)
    carry = _Carry(init_val)
    body = carry.trace(name_of(body_fun), lambda value, _: (body_fun(value), None), ())

    def holds(leaves: list[Array]) -> Array:
        return scalar_of("the condition of while_loop", cond_fun(carry.structure.unflatten(leaves)), "b")

    return carry.run([body, stage(name_of(cond_fun), holds, carry.types, carry.weak)], current_scope().new_symbol())[0]


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any, *, unroll: Any = None) -> Any:
    """`val = body_fun(i, val)` for each `i` in `range(lower, upper)`. The bounds may be traced. `unroll` is ignored."""
    _require_functions("fori_loop", body_fun)
    first, last = (scalar_of("a bound of fori_loop", bound, "iu") for bound in (lower, upper))
    start = weakened(cast(first, INT64))  # As Python's `range` gives, whatever the dtype of the bounds.

    def advance(state: tuple[Array, Any]) -> tuple[Array, Any]:
        return state[0] + 1, body_fun(*state)

    advance.__name__ = name_of(body_fun)
    if not all(is_size(bound) or x._data is not None for bound, x in ((lower, first), (upper, last))):
        return while_loop(lambda state: state[0] < last, advance, (start, init_val))[1]
    carry = _Carry((start, init_val))
    body = carry.trace(advance.__name__, lambda state, _: (advance(state), None), ())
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
    leaves, structure = pytrees.flatten(xs)
    wholes = list(map(as_array, leaves))
    steps = _steps(wholes, length)
    message = f"scan takes {steps} steps, and was given {', '.join(str(x._type) for x in wholes)}"
    wholes = [conform(x, (steps, *x._type.shape[1:]), message) for x in wholes]

    def step(value: Any, row: list[Array]) -> tuple[Any, Any]:
        result = f(value, structure.unflatten(row))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise DTypeError(f"{name_of(f)} must return a pair", "Return (carry, y), with None for no y.")
        return result[0], result[1]

    carry = _Carry(init)
    body = carry.trace(name_of(f), step, [x._type.with_shape(x._type.shape[1:]) for x in wholes])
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
