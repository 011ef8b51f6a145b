"""Ops whose derivative is not that of their body, and the call of a NumPy function.

All but `host_call` exist only for the AD passes, after which `expand` replaces them by ordinary ops.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfc.ir.dims import Shape
from tfc.ir.errors import DTypeError, ShapeError
from tfc.ir.ops.calls import require_operands
from tfc.ir.ops.careful import derivative, masked_dot, may_be_nonzero
from tfc.ir.ops.control import Bodies, results_of_one
from tfc.ir.ops.definition import defop, require
from tfc.ir.signature import parse_type
from tfc.ir.types import DTYPES, INT64, Axes, Shapes, TensorType

Rule = Callable[[Axes], Any]
FLOAT64 = DTYPES["f64"]


@dataclass(frozen=True, eq=False)
class Rules:
    """A user's rules, which are traced when a pass asks for them: a rule may call the function that it is for."""

    name: str
    # Equal keys give equal functions.
    key: Hashable
    # For the active operands, the function of the operands and a tangent of each inexact one that gives the results,
    # and a tangent of each inexact one.
    linearized: Rule
    # For the linear operands, the function of the others and of cotangents that gives theirs. None: as for the body.
    transposed: Rule | None = None
    # Whether they are tfc's own, which read nothing that may change. Then the key holds beyond one trace.
    are_fixed: bool = False

    def changed(self, how: Hashable, change: Callable[[Any], Any]) -> Rules:
        """The rules of an op whose types have been changed, by doing the same to their functions."""
        linearized, transposed = self.linearized, self.transposed
        return replace(
            self,
            key=(self.key, how),
            linearized=lambda wrt: change(linearized(wrt)),
            transposed=transposed and (lambda wrt: change(transposed(wrt))),
        )


@defop()
def custom(*operands: TensorType, bodies: Bodies, rules: Rules, shapes: Shapes, binds: Shape) -> list[TensorType]:
    """The results of its one body, with the derivative that `rules` give."""
    require(len(bodies) == 1, "it takes one region")
    return results_of_one(operands, bodies, shapes, binds)


@defop()
def adjoint(*operands: TensorType, bodies: Bodies, fixed: int) -> list[TensorType]:
    """The map, linear in all but the `fixed` operands, whose transpose is the first body. A second body is the map."""
    require(len(bodies) in (1, 2), "it takes one region or two")
    inputs = bodies[0].input_types
    require_operands(operands, inputs[:fixed] + bodies[0].output_types)
    for forward in bodies[1:]:
        require_operands(operands, forward.input_types)
        require_operands(forward.output_types, inputs[fixed:])
    return inputs[fixed:]


@defop()
def zero_map(x: TensorType, *, dtype: np.dtype, shape: Shape) -> TensorType:
    """Zeros that count as linear in `x`. A plain zero would be taken for a primal value once it left a region."""
    return TensorType(dtype, shape)


def _iteration(name: str, doc: str) -> Any:
    def type_rule(
        tolerance: TensorType, max_steps: TensorType, *operands: TensorType, bodies: Bodies, batch_rank: int
    ) -> list[TensorType]:
        require_operands([tolerance, max_steps], [TensorType(FLOAT64, ()), TensorType(INT64, ())])
        require(len(bodies) == 1, "it takes one region")
        require_operands(operands, bodies[0].input_types)
        unknowns = bodies[0].output_types
        require_operands(operands[len(operands) - len(unknowns) :], unknowns)
        return unknowns

    type_rule.__doc__ = doc
    return defop(name)(type_rule)


# The first `batch_rank` axes of the unknowns count equations that each converge on their own.
fixed_point = _iteration(
    "fixed_point", "Its last operands `x`, which solve `x = body(others, x)`, as functions of the others."
)
linear_fixed_point = _iteration(
    "linear_fixed_point", "The `v` with `v = b + body(others, v)`, for its last operands `b` and a body linear in `v`."
)


@dataclass(frozen=True)
class HostFunction:
    """The NumPy body of an extension op."""

    family: str
    body: Callable[..., Any]

    @property
    def key(self) -> Hashable:
        return self

    def __call__(
        self, arrays: Sequence[np.ndarray], parameters: str, expected: Sequence[TensorType]
    ) -> list[np.ndarray]:
        views = [array.view() for array in arrays]
        for view in views:
            view.flags.writeable = False
        returned = self.body(*views, **ast.literal_eval(parameters))
        # Copies, since the body may keep and change what it returned.
        results = [np.array(x) for x in (returned if isinstance(returned, tuple | list) else [returned])]
        hint = "Make the body and the shape rule agree."
        if [x.shape for x in results] != [type.shape for type in expected]:
            found, wanted = ([x.shape for x in side] for side in (results, expected))
            raise ShapeError(f"the body of {self.family} gave the shapes {found}, and its shape rule {wanted}", hint)
        for result, type in zip(results, expected):
            if result.dtype != type.dtype:
                raise DTypeError(
                    f"the body of {self.family} gave {result.dtype}, and its shape rule {type.dtype}", hint
                )
        return results


def _host_results(dtypes: str, shapes: Shapes) -> list[TensorType]:
    return [parse_type(f"{name}[]").with_shape(shape) for name, shape in zip(dtypes.split(), shapes, strict=True)]


@defop()
def host_call(
    *operands: TensorType, function: HostFunction, parameters: str, dtypes: str, shapes: Shapes
) -> list[TensorType]:
    """The results of a NumPy function. `parameters` is the literal of a dict of its keyword arguments."""
    return _host_results(dtypes, shapes)


host_call.reference(
    lambda *arrays, function, parameters, dtypes, shapes: function(arrays, parameters, _host_results(dtypes, shapes))
)

EXPANDED = (custom, adjoint, zero_map, fixed_point, linear_fixed_point, derivative, masked_dot, may_be_nonzero)
