"""A call whose derivative a user's rules give: what `custom_jvp`, `custom_vjp` and extension ops share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many, identity_of
from tfc.frontend.core.conversion import as_array, weakened
from tfc.frontend.core.host_calls import call_host
from tfc.frontend.core.nodes import Tape
from tfc.frontend.core.trace import Trace, current_trace, guard
from tfc.frontend.mutation.memory import is_written
from tfc.frontend.tracing.function import TracedFunction, placeholder
from tfc.frontend.tracing.retrying import in_an_attempt
from tfc.frontend.tracing.staging import is_staged, share_captures, stage, stated_shapes, unnamed
from tfc.frontend.transforms.tangents import as_seed, flat_seeds, nest_with_zeros, patterns_among, zeros_of
from tfc.ir import ops
from tfc.ir.builder import inline
from tfc.ir.errors import AdError, DTypeError, Error, ReadOnlyError, ShapeError, TracerError, UnsupportedError
from tfc.ir.module import Function, Value, literal
from tfc.ir.ops.calls import inexact_positions
from tfc.ir.ops.control import shapes_of
from tfc.ir.ops.custom import FLOAT64, Rules
from tfc.ir.relations import equal
from tfc.ir.structure import function_key
from tfc.ir.types import Axes, TensorType, is_inexact, other_axes
from tfc.passes.pipeline import flattened
from tfc.passes.regions import picked

_CLOSURE_HINT = "Pass it as an argument."
_NEEDS_VALUES = (TracerError, UnsupportedError)
_ONE = TensorType(FLOAT64, ())
# A rule may call its own function, whose rule then waits until a pass asks for it.
is_in_rule = ContextVar("is_in_rule", default=False)


class CallWithRules:
    """Subclasses give the function and its rules, on flat lists of arrays."""

    has_transpose_rule = has_fixed_rules = is_extension = False
    # The rules as the user wrote them, where their source is converted.
    written: Sequence[Any] = ()

    def __init__(self, name: str, key: Hashable, inputs: Sequence[Array]) -> None:
        self.name, self._key, self._inputs = name, key, [x._snapshot() for x in inputs]

    def run(self, inputs: list[Array]) -> Any:
        raise NotImplementedError

    def push_forward(self, inputs: list[Array], tangents: list[Array]) -> tuple[Any, Any]:
        """The result and its tangent."""
        raise NotImplementedError

    def pull_back(self, inputs: list[Array | TensorType], cotangent: Any) -> Sequence[Any]:
        raise NotImplementedError

    def result(self) -> Any:
        inputs = self._inputs
        self._outer, self._types, self._weak = current_trace(), [x._type for x in inputs], [x._is_weak for x in inputs]
        self._values = None if is_staged(inputs) else [_plain(x) for x in inputs]
        self._rule: TracedFunction | Error | None = None
        self._has_plain_primals = False
        del self._inputs
        return self._stage(inputs) if self._values is None else self._compute(inputs, self._values)

    def _run_purely(self, inputs: list[Array]) -> Any:
        result = self.run(inputs)
        for x in filter(is_written, inputs):
            message = f"the arguments of {self.name} are read-only, since its rules know nothing of a change"
            raise ReadOnlyError(message, "Change a copy.", x._place.memory.first_write)
        return result

    def _stage(self, inputs: list[Array]) -> Any:
        body = stage(self.name, self._run_purely, self._types, self._weak)
        shapes, self._binds = stated_shapes(body.function)
        self._closure, self._structure = body.captured, body.structure
        self._result_types = [type.with_shape(shape) for type, shape in zip(body.function.output_types, shapes)]
        self._operand_types = body.function.input_types
        if self._outer and self._outer.runs_once:
            may_change = self._outer.scope.rules_may_vary and not is_in_rule.get()
        else:
            may_change = not (self.has_fixed_rules or is_in_rule.get())
        key = self._key, body.structure, tuple(self._weak), may_change and self._key_of_rule()
        attributes = self._attributes(body.function, key)
        return body.structure.unflatten(bind_many(ops.custom, inputs + body.captured, attributes, uses_symbols=True))

    def _key_of_rule(self) -> Hashable:
        """What a rule closes over may have changed since a call with the same function was cached."""
        try:
            self._rule = self._trace_linearization()
            return function_key(self._linearized(()))
        except Error:
            return object()  # It comes again if a derivative reaches this call.

    def _compute(self, inputs: list[Array], plain: list[Array]) -> Any:
        """The function gets plain arrays, so it may be any Python. Its results enter the op as operands."""
        leaves, self._structure = pytrees.flatten(self._run_purely([x._snapshot() for x in plain]))
        outputs = [as_array(leaf)._snapshot() for leaf in leaves]
        if not any(x._trace for x in inputs + outputs):
            return self._structure.unflatten(outputs)
        self._closure, self._binds, self._result_types = [], (), [x._type for x in outputs]
        key = object() if is_in_rule.get() else self._trace_rule_now(inputs)
        operands, count = inputs + self._closure + outputs, len(outputs)
        body = unnamed([x._type for x in operands], lambda arguments: arguments[-count:])
        return self._structure.unflatten(
            bind_many(ops.custom, operands, self._attributes(body, key), lambda xs: xs[-count:])
        )

    def _trace_rule_now(self, inputs: list[Array]) -> Hashable:
        """Eager Python may change what the rule closes over before the derivative is taken. Returns the rule's key."""
        tapes = [x._trace for x in inputs if isinstance(x._trace, Tape)]
        try:
            with tapes[0].context.activate() if tapes else nullcontext():
                self._rule = rule = self._trace_linearization()
        except Error as error:
            self._rule = error  # It matters only if a derivative reaches this call.
            return object()
        self._closure, self._values = rule.captured, None
        return function_key(rule.function)

    def _attributes(self, body: Function, key: Hashable) -> dict[str, Any]:
        self._operand_types = body.input_types
        transposed = self._transposed if self.has_transpose_rule else None
        rules = Rules(self.name, key, self._linearized, transposed, self.has_fixed_rules and not self.is_extension)
        return {"bodies": (body,), "rules": rules, "shapes": shapes_of(self._result_types), "binds": self._binds}

    def _linearized(self, wrt: Axes) -> Function:
        count, operands = len(self._types), self._operand_types
        if any(i >= count for i in wrt):
            message = f"{self.name} closes over a value that is being differentiated, and its rule knows nothing of it"
            raise AdError(message, _CLOSURE_HINT)
        if isinstance(rule := self._rule or self._trace_linearization(), Error):
            raise rule
        own = (*range(count), *range(len(operands), len(operands) + len(inexact_positions(self._types))))
        return self._closed(rule, operands + picked(operands, inexact_positions(operands)), own, count)

    def _trace_linearization(self) -> TracedFunction:
        """Without values if that works, then with values for Python's `if`, and at last with plain arrays for NumPy."""
        count, seeds = len(self._types), picked(self._types, inexact_positions(self._types))

        def run(arguments: list[Array]) -> list[Array]:
            tangents = nest_with_zeros(arguments[count:], pytrees.flatten([0] * count)[1], self._types)
            value, tangent = self.push_forward(arguments[:count], tangents)
            results = self.checked(value)
            what = f"tangent, from the rule of {self.name},"
            return results + flat_seeds(
                what, tangent, self._structure, [x._type for x in results], patterns_among(results, self._structure)
            )

        def run_on_plain_primals(arguments: list[Array]) -> list[Array]:
            # The rule's results would be constants to a second derivative. With this factor, that is an error.
            (one,) = call_host(f"the NumPy code in the rule of {self.name}", lambda *_: 1.0, arguments[:count], [_ONE])
            return [
                x * weakened(one) if is_inexact(x.dtype) else x
                for x in run([x._snapshot() for x in values] + arguments[count:])
            ]

        values = self._values or []
        with self._in_rule():
            try:
                staged = partial(stage, f"the rule of {self.name}", run, self._types + seeds, self._weak)
                return (
                    staged() if values or not self.written else in_an_attempt(self.written[-1], staged, *self.written)
                )
            except _NEEDS_VALUES:
                if not values:
                    raise
            with suppress(*_NEEDS_VALUES):
                return self._trace_with(values, seeds, run)
            self._has_plain_primals = True
            return self._trace_with(values, seeds, run_on_plain_primals)

    def _trace_with(
        self, values: list[Array], seeds: list[TensorType], run: Callable[[list[Array]], Any]
    ) -> TracedFunction:
        trace = Trace(f"the rule of {self.name}", is_staged=False)
        arguments = [placeholder(trace, x._type, x._data, x._is_weak) for x in values]
        arguments += [placeholder(trace, type) for type in seeds]
        return TracedFunction(trace, lambda: run(arguments))

    @contextmanager
    def _in_rule(self) -> Iterator[None]:
        token = is_in_rule.set(True)
        try:
            with self._outer.active() if self._outer else nullcontext():
                yield
        finally:
            is_in_rule.reset(token)

    def _transposed(self, wrt: Axes) -> Function:
        count = len(self._types)
        if max(wrt) >= count:
            raise AdError(f"{self.name} closes over a linear value", _CLOSURE_HINT)
        fixed, seeds = other_axes(count, wrt), picked(self._result_types, inexact_positions(self._result_types))

        def run(arguments: list[Array]) -> list[Array]:
            given = dict(zip(fixed, arguments))
            cotangent = nest_with_zeros(arguments[len(fixed) :], self._structure, self._result_types)
            results = self.pull_back([given.get(i, type) for i, type in enumerate(self._types)], cotangent)
            return cotangents_for(self.name, results, self._types, wrt)

        with self._in_rule():
            rule = stage(f"the rule of {self.name}", run, picked(self._types, fixed) + seeds)
        others = self._operand_types[count:]
        end = len(fixed) + len(others)
        own = (*range(len(fixed)), *range(end, end + len(seeds)))
        return self._closed(rule, picked(self._types, fixed) + others + seeds, own, len(fixed))

    def _closed(self, rule: TracedFunction, types: list[TensorType], own: Axes, first_captured: int) -> Function:
        """`rule` on the op's operands. What it captured is either among those, or a constant."""
        positions = {identity_of(x): first_captured + i for i, x in enumerate(self._closure)}

        def captured(x: Array, arguments: list[Value]) -> Value:
            if identity_of(x) in positions:
                return arguments[positions[identity_of(x)]]
            if x._trace is not None:
                raise AdError(f"the rule of {self.name} closes over a traced {x._type}", _CLOSURE_HINT)
            return literal(x._known("a constant"))

        def call(arguments: list[Value]) -> list[Value]:
            return inline(rule.function, picked(arguments, own) + [captured(x, arguments) for x in rule.captured])

        return flattened(unnamed(types, call))

    def checked(self, value: Any) -> list[Array]:
        """The leaves of the value that a rule gives, which must be like those of the function."""
        leaves, structure = pytrees.flatten(value)
        hint = "A rule's value must match that of its function."
        if structure != self._structure:
            found, wanted = map(pytrees.sketch, (structure, self._structure))
            raise ShapeError(f"the rule of {self.name} gives a value nested as {found}, not as {wanted}", hint)
        results = list(map(as_array, leaves))
        for x, type in zip(results, self._result_types):
            message = f"the rule of {self.name} gives {x._type} for {type}"
            if (x.dtype, x.ndim) != (type.dtype, type.rank):
                raise (ShapeError if x.dtype == type.dtype else DTypeError)(message, hint)
            for size, expected in zip(x._type.shape, type.shape):
                if expected not in self._binds:
                    guard(equal(size, expected), message, hint)
        return results

    def by_adjoint(
        self,
        value: Any,
        tangents: list[Array],
        backward: Callable[[Any], Sequence[Any]],
        forward: Callable[[list[Array]], Any] | None = None,
    ) -> Any:
        """The tangent of `value`, from the linear map whose adjoint is `backward`. `forward` is that map."""
        results, structure = self.checked(value), self._structure
        types, patterns = [x._type for x in results], patterns_among(results, structure)
        slots, seeds = inexact_positions(self._types), picked(types, inexact_positions(types))
        flat = pytrees.flatten([0] * len(tangents))[1]

        def pull(seeds: list[Array]) -> list[Array]:
            cotangent = nest_with_zeros(seeds, structure, types, patterns)
            return cotangents_for(self.name, backward(cotangent), self._types, slots)

        def push(seeds: list[Array]) -> list[Array]:
            assert forward is not None
            tangent = forward(nest_with_zeros(seeds, flat, self._types))
            return flat_seeds(f"tangent, from the rule of {self.name},", tangent, structure, types, patterns)

        def pull_on_host(seeds: list[Array]) -> list[Array]:
            name, results = f"the backward rule of {self.name}", picked(self._types, slots)
            return call_host(name, lambda *arrays: pull(list(map(Array, arrays))), seeds, results)

        try:
            bodies = [stage(f"the rule of {self.name}", pull, seeds)]
        except _NEEDS_VALUES:
            if not self._has_plain_primals:
                raise
            bodies = [stage(f"the rule of {self.name}", pull_on_host, seeds)]
        if forward is not None:
            bodies.append(stage(f"the rule of {self.name}", push, picked(self._types, slots)))
        captured, functions = share_captures(bodies)
        attributes = {"bodies": tuple(functions), "fixed": len(captured)}
        moved = bind_many(ops.adjoint, captured + picked(tangents, slots), attributes)
        return nest_with_zeros(moved, structure, types, patterns)


def _plain(x: Array) -> Array:
    return Array(x._known("an argument"), None, None, x._is_weak, x._device)


def cotangents_for(name: str, results: Any, types: Sequence[TensorType], wanted: Axes) -> list[Array]:
    if not isinstance(results, tuple | list) or len(results) != len(types):
        hint = "Return a tuple, with None for an argument that gets nothing."
        raise ShapeError(
            f"the backward rule of {name} must give a cotangent for each of its {len(types)} arguments", hint
        )
    what = f"cotangent, from the rule of {name},"
    return [zeros_of(types[i]) if results[i] is None else as_seed(what, results[i], types[i]) for i in wanted]
