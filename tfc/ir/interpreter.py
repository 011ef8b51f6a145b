"""Running a function with the NumPy reference of each op."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.direct import Call, direct_call
from tfc.ir.errors import Error
from tfc.ir.module import Function, Operation
from tfc.ir.ops import Op
from tfc.ir.ops.control import shapes_of
from tfc.ir.signature import match_arguments
from tfc.ir.types import Shapes, TensorType


@np.errstate(all="ignore")  # As in compiled code, which cannot warn.
def evaluate(op: Op, arrays: Sequence[np.ndarray], attributes: Mapping[str, Any]) -> list[np.ndarray]:
    result = op.evaluate(*arrays, **attributes)
    return [np.asarray(array) for array in result] if op.has_result_list else [np.asarray(result)]


class _Step(NamedTuple):
    operation: Operation
    operands: list[int]
    results: list[int]
    last_uses: list[int]
    is_symbolic: bool
    bodies: list[Plan]
    # For an op whose sizes are all static, and that has no bodies.
    direct: Call | None


class Plan:
    """A function that holds only ordinary ops, read once for any number of runs."""

    def __init__(self, function: Function) -> None:
        self.input_types, self.output_types = function.input_types, function.output_types
        self._function = function  # It owns the ops, whose lines an error may need.
        slots = {value: i for i, value in enumerate(function.arguments)}
        self._steps: list[_Step] = []
        last_step: dict[int, _Step] = {}
        for operation in function.operations():
            operands = [slots[operand] for operand in operation.operands]
            results = [slots.setdefault(result, len(slots)) for result in operation.results]
            is_symbolic = bool(dims.symbols(operation.op.sizes_in(operation.attributes)))
            bodies, direct = list(map(Plan, operation.bodies)), None if is_symbolic else _direct(operation)
            self._steps.append(_Step(operation, operands, results, [], is_symbolic, bodies, direct))
            last_step.update(dict.fromkeys(operands, self._steps[-1]))
        self._results = [slots[result] for result in function.results]
        for slot in last_step.keys() - self._results:
            last_step[slot].last_uses.append(slot)
        self._unset = [None] * (len(slots) - len(self.input_types))
        self._symbolic_axes = _bare_symbols(shapes_of(self.input_types))

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        if [(array.dtype, array.shape) for array in arrays] == self.input_types:
            return self.run(arrays, {})
        actual = [TensorType(array.dtype, array.shape) for array in arrays]
        return self.run(arrays, match_arguments([str(i) for i in range(len(arrays))], self.input_types, actual))

    @np.errstate(all="ignore")
    def run(self, arrays: Sequence[np.ndarray], outer: Mapping[str, Dim]) -> list[np.ndarray]:
        sizes = {**outer, **{name: arrays[i].shape[axis] for name, i, axis in self._symbolic_axes}}
        values: list[Any] = [*arrays, *self._unset]
        read = values.__getitem__
        for step in self._steps:
            operation, operands, results, last_uses, _, _, direct = step
            try:
                if direct is None:
                    _store(values, results, _perform(step, list(map(read, operands)), sizes))
                elif operation.op.has_result_list:
                    _store(values, results, direct(*map(read, operands)))
                else:
                    values[results[0]] = np.asarray(direct(*map(read, operands)))
            except Error as error:
                error.place_at(operation.source)
                raise
            for slot in last_uses:
                values[slot] = None
        return list(map(read, self._results))


def _direct(operation: Operation) -> Call | None:
    op, types = operation.op, [operand.type for operand in operation.operands]
    is_plain = not op.has_bodies and op is not ops.bind_size and all(type.is_static for type in types)
    return direct_call(op, types, operation.attributes) if is_plain else None


def _store(values: list[Any], slots: list[int], results: Sequence[Any]) -> None:
    for slot, result in zip(slots, results):
        values[slot] = np.asarray(result)


def _bare_symbols(shapes: Shapes) -> list[tuple[str, int, int]]:
    sizes = ((size, i, axis) for i, shape in enumerate(shapes) for axis, size in enumerate(shape))
    return [(str(size), i, axis) for size, i, axis in sizes if dims.symbols([size]) == {str(size)}]


def _perform(step: _Step, operands: list[np.ndarray], sizes: dict[str, Dim]) -> list[np.ndarray]:
    op, attributes = step.operation.op, step.operation.attributes
    if step.bodies:
        results = evaluate(op, operands, attributes | {"bodies": [_Body(plan, sizes) for plan in step.bodies]})
        found = {name: results[i].shape[axis] for name, i, axis in _bare_symbols(attributes["shapes"])}
        sizes.update((str(name), found[str(name)]) for name in attributes["binds"])
        return results
    if op is ops.bind_size:
        bound = dims.substitute(attributes["bound"], sizes)
        sizes[str(attributes["name"])] = dims.minimum(max(int(operands[0]), 0), bound)
        return []
    return evaluate(op, operands, op.substitute(attributes, sizes) if step.is_symbolic else attributes)


class _Body:
    def __init__(self, plan: Plan, sizes: Mapping[str, Dim]) -> None:
        self._plan, self._sizes = plan, sizes
        self.input_types, self.output_types = plan.input_types, plan.output_types

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._plan.run(arrays, self._sizes)

    def size(self, dim: Dim) -> int:
        return operator.index(dims.substitute(dim, self._sizes))  # type: ignore[arg-type]

    def with_sizes(self, sizes: Mapping[str, int]) -> _Body:
        return _Body(self._plan, {**self._sizes, **sizes}) if sizes else self


def interpret(function: Function, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The results of a function that holds no calls and no derivative requests."""
    return Plan(function)(arrays)
