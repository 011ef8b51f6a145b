"""A call whose derivative a user's rules give: what `custom_jvp`, `custom_vjp` and extension ops share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from tfc.frontend import pytrees
from tfc.frontend.array import Array
from tfc.frontend.bind import bind_many, identity_of
from tfc.frontend.conversion import as_array
from tfc.frontend.recording import Tape
from tfc.frontend.staging import is_staged, share_captures, stage, stated_shapes, unnamed
from tfc.frontend.tangents import as_seed, flat_seeds, nest_with_zeros, zeros_of
from tfc.frontend.trace import Trace, current_trace, guard
from tfc.frontend.traced import Traced, placeholder
from tfc.ir import ops
from tfc.ir.builder import inline
from tfc.ir.dims import Shape
from tfc.ir.errors import AdError, DTypeError, ShapeError, TracerError
from tfc.ir.module import Function, Value, literal
from tfc.ir.ops.calls import inexact_positions
from tfc.ir.ops.control import shapes_of
from tfc.ir.ops.custom import Rules
from tfc.ir.relations import equal
from tfc.ir.types import Axes, TensorType, is_inexact, other_axes
from tfc.passes.pipeline import flattened
from tfc.passes.regions import picked

_CLOSURE_HINT = "Pass it as an argument."


class RuledCall:
    """Subclasses give the function and its rules, on flat lists of arrays."""

    has_transpose_rule = False

    def __init__(self, name: str, key: Hashable, inputs: Sequence[Array]) -> None:
        self.name, self._key, self._inputs = name, key, list(inputs)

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
        # A rule may need values for Python's `if`. The tape's derivatives are cached, so they must not depend on any.
        self._values = None if is_staged(inputs) or any(isinstance(x._trace, Tape) for x in inputs) else inputs
        del self._inputs
        return self._stage(inputs) if is_staged(inputs) else self._compute(inputs)

    def _stage(self, inputs: list[Array]) -> Any:
        body = stage(self.name, self.run, self._types, self._weak)
        self._closure = body.captured
        attributes = self._attributes(body.function, body.structure, *stated_shapes(body.function))
        return body.structure.unflatten(bind_many(ops.custom, inputs + body.captured, attributes, uses_symbols=True))

    def _compute(self, inputs: list[Array]) -> Any:
        """The function gets plain arrays, so it may be any Python. Its results enter the op as operands."""
        plain = [Array(x._known("an argument"), None, None, x._is_weak, x._device) for x in inputs]
        leaves, structure = pytrees.flatten(self.run(plain))
        outputs, self._closure = list(map(as_array, leaves)), []
        if not any(x._trace for x in inputs + outputs):
            return structure.unflatten(outputs)
        body = unnamed([x._type for x in inputs + outputs], lambda arguments: arguments[len(inputs) :])
        attributes = self._attributes(body, structure, shapes_of(body.output_types), ())
        return structure.unflatten(bind_many(ops.custom, inputs + outputs, attributes, lambda xs: xs[len(inputs) :]))

    def _attributes(self, body: Function, structure: pytrees.Structure, shapes: Any, binds: Shape) -> dict[str, Any]:
        self._operand_types, self._structure, self._binds = body.input_types, structure, binds
        self._result_types = [type.with_shape(shape) for type, shape in zip(body.output_types, shapes)]
        key = self._key, structure, tuple(self._weak)
        rules = Rules(self.name, key, self._linearized, self._transposed if self.has_transpose_rule else None)
        return {"bodies": (body,), "rules": rules, "shapes": shapes, "binds": binds}

    def _linearized(self, wrt: Axes) -> Function:
        count = len(self._types)
        if max(wrt) >= count:
            message = f"{self.name} closes over a value that is being differentiated, and its rule knows nothing of it"
            raise AdError(message, _CLOSURE_HINT)
        slots = inexact_positions(self._types)

        def run(arguments: list[Array]) -> list[Array]:
            tangents = nest_with_zeros(arguments[count:], pytrees.flatten([0] * count)[1], self._types)
            value, tangent = self.push_forward(arguments[:count], tangents)
            results = self.checked(value)
            what = f"tangent, from the rule of {self.name},"
            return results + flat_seeds(what, tangent, self._structure, [x._type for x in results])

        rule = self._trace_rule(run, self._types + picked(self._types, slots), self._weak, self._values)
        operands = self._operand_types
        tangents = picked(operands, inexact_positions(operands))
        return self._closed(
            rule, operands + tangents, (*range(count), *range(len(operands), len(operands) + len(slots))), count
        )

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

        rule, others = self._trace_rule(run, picked(self._types, fixed) + seeds), self._operand_types[count:]
        end = len(fixed) + len(others)
        own = (*range(len(fixed)), *range(end, end + len(seeds)))
        return self._closed(rule, picked(self._types, fixed) + others + seeds, own, len(fixed))

    def _trace_rule(
        self, run: Callable[[list[Array]], Any], types: list[TensorType], weak: Sequence[bool] = (), values: Any = None
    ) -> Traced:
        with self._outer.active() if self._outer else nullcontext():
            try:
                return stage(f"the rule of {self.name}", run, types, weak)
            except TracerError:
                if values is None:
                    raise
            trace = Trace(f"the rule of {self.name}", is_staged=False)
            arguments = [placeholder(trace, x._type, x._data, x._is_weak) for x in values]
            arguments += [placeholder(trace, type) for type in types[len(values) :]]
            return Traced(trace, lambda: run(arguments))

    def _closed(self, rule: Traced, types: list[TensorType], own: Axes, first_captured: int) -> Function:
        """`rule` on the op's operands. What it captured is either among those, or a constant."""
        positions = {identity_of(x): first_captured + i for i, x in enumerate(self._closure)}

        def captured(x: Array, arguments: list[Value]) -> Value:
            if identity_of(x) in positions:
                return arguments[positions[identity_of(x)]]
            if x._trace is not None:
                raise AdError(f"the rule of {self.name} closes over a traced {x._type}", _CLOSURE_HINT)
            return literal(np.asarray(x))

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
        types, structure, slots = (
            [x._type for x in self.checked(value)],
            self._structure,
            inexact_positions(self._types),
        )
        flat = pytrees.flatten([0] * len(tangents))[1]

        def pull(seeds: list[Array]) -> list[Array]:
            return cotangents_for(self.name, backward(nest_with_zeros(seeds, structure, types)), self._types, slots)

        def push(seeds: list[Array]) -> list[Array]:
            assert forward is not None
            tangent = forward(nest_with_zeros(seeds, flat, self._types))
            return flat_seeds(f"tangent, from the rule of {self.name},", tangent, structure, types)

        bodies = [stage(f"the rule of {self.name}", pull, [type for type in types if is_inexact(type.dtype)])]
        if forward is not None:
            bodies.append(stage(f"the rule of {self.name}", push, picked(self._types, slots)))
        captured, functions = share_captures(bodies)
        attributes = {"bodies": tuple(functions), "fixed": len(captured)}
        return nest_with_zeros(bind_many(ops.adjoint, captured + picked(tangents, slots), attributes), structure, types)


def cotangents_for(name: str, results: Any, types: Sequence[TensorType], wanted: Axes) -> list[Array]:
    if not isinstance(results, tuple | list) or len(results) != len(types):
        hint = "Return a tuple, with None for an argument that gets nothing."
        raise ShapeError(
            f"the backward rule of {name} must give a cotangent for each of its {len(types)} arguments", hint
        )
    what = f"cotangent, from the rule of {name},"
    return [zeros_of(types[i]) if results[i] is None else as_seed(what, results[i], types[i]) for i in wanted]
